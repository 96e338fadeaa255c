//! Finds the fastest configuration that passes its checks.
//!
//! First it tries every combination of the [`Sweep`]s. Then, for the best of those, it tries each of the
//! compiler's own choices alone, and at last those that surely gain, together. The model's variants are
//! checked on the CPU, so the emulator checks the machine code of each that is about to be chosen.

mod delegate;
mod journal;
mod scratch;
mod survey;
mod sweep;
mod trial;
mod variant;
mod workers;

pub use delegate::{Delegate, judge_job};
pub use journal::JOURNAL;
pub use sweep::{Settings, Sweep};
pub use trial::Subject;
pub use variant::{Time, Variant, Verdict};

use crate::{
    DeviceKind, Result,
    check::{Cause, hint},
    device::target::{parse_target, with_choices},
    error::refuse,
};
use journal::Journal;
use loom_compiler::DiskCache;
use loom_lowering::{CHOICE_PREFIX, Choice, Target};
use scratch::Scratch;
use std::{
    collections::BTreeSet,
    num::NonZeroUsize,
    path::PathBuf,
    time::{Duration, Instant},
};
use survey::Survey;
use variant::best;

/// A real device keeps the rest of the budget for timing.
const CHECKING_SHARE: f64 = 0.6;
/// What the emulator has for a variant, however little is left of the budget.
const LEAST_EMULATION: Duration = Duration::from_secs(10);
/// A choice with more values is tried at so many, evenly spaced.
const MOST_VALUES: usize = 4;

pub struct Search {
    pub sweeps: Vec<Sweep>,
    pub tries_choices: bool,
    pub budget: Option<Duration>,
    /// The variants that are judged at once.
    pub jobs: NonZeroUsize,
    /// Where artifacts and verdicts are kept, for a later search to go on from.
    pub state: Option<PathBuf>,
}

pub enum Progress {
    /// So many variants have a verdict, of so many that are planned.
    Judged(usize, usize),
    /// The same for the turns of a comparison.
    Timed(usize, usize),
    /// The emulator checks the best so far.
    Emulating,
}

pub struct Ranking {
    pub target: String,
    /// Those that have a time come first: the chosen one, and then the others from the fastest on.
    pub variants: Vec<Variant>,
    /// The variants whose verdict is an earlier search's.
    pub resumed: usize,
    /// Those that the budget left no time for.
    pub untried: usize,
    /// The emulator did not finish checking the chosen variant in time.
    pub is_unconfirmed: bool,
}

struct Tuner<'a> {
    subject: &'a Subject<'a>,
    search: &'a Search,
    start: Instant,
    journal: Journal,
    delegate: Option<Delegate>,
    ranking: Ranking,
    /// The variants that have a verdict, or that there was no time for.
    planned: BTreeSet<Settings>,
    progress: &'a mut dyn FnMut(Progress),
}

impl Tuner<'_> {
    fn deadline(&self, share: f64) -> Option<Instant> {
        self.start.checked_add(self.search.budget?.mul_f64(share))
    }

    fn find(&self, settings: &Settings) -> Option<&Variant> {
        self.ranking
            .variants
            .iter()
            .find(|it| it.settings == *settings)
    }

    /// Gives verdicts and times to new variants. `base` is what they are compared with.
    fn try_all(&mut self, variants: &[Settings], base: Option<&Settings>) -> Result<()> {
        let variants = Vec::from_iter(
            variants
                .iter()
                .filter(|it| self.planned.insert((*it).clone())),
        );
        let is_real = self.subject.options.modeled.is_none();
        let known = base.and_then(|it| match &self.find(it)?.verdict {
            Verdict::Passed { code, .. } => Some(code.clone()),
            _ => None,
        });
        let share = if is_real && base.is_none() {
            CHECKING_SHARE
        } else {
            1.0
        };
        let (deadline, end) = (self.deadline(share), self.deadline(1.0));
        let (ranking, mut new) = (&mut self.ranking, Vec::new());
        let (first, planned) = (
            ranking.variants.len(),
            ranking.variants.len() + variants.len(),
        );
        // That a choice changes nothing is no verdict on a variant of a sweep, which needs a time.
        let is_enough = |it: &Verdict| base.is_some() || !matches!(it, Verdict::SameCode);
        for settings in variants.iter().map(|it| (*it).clone()) {
            match self.journal.find(&settings).filter(is_enough) {
                Some(verdict) => ranking.variants.push(Variant { settings, verdict }),
                None => new.push(settings),
            }
        }
        ranking.resumed += variants.len() - new.len();
        (self.progress)(Progress::Judged(ranking.variants.len(), planned));
        let ended = |variant| {
            self.journal.add(ranking.variants.push_mut(variant))?;
            (self.progress)(Progress::Judged(ranking.variants.len(), planned));
            Ok(())
        };
        let (new, jobs) = ((new, known.as_deref()), self.search.jobs.get());
        match &mut self.delegate {
            Some(delegate) => delegate.judge(new, deadline, ended)?,
            None => workers::judge(self.subject, new, (jobs, deadline), ended)?,
        }
        ranking.untried += planned - ranking.variants.len();
        let has_passed = |it: &Variant| matches!(it.verdict, Verdict::Passed { .. });
        if !is_real || !ranking.variants[first..].iter().any(has_passed) {
            return Ok(());
        }
        let all = ranking.variants.iter_mut().enumerate();
        let compared = all.filter(|(index, it)| {
            (*index >= first || Some(&it.settings) == base) && has_passed(it)
        });
        workers::measure(
            self.subject,
            compared.map(|it| it.1).collect(),
            end,
            |turn, turns| {
                (self.progress)(Progress::Timed(turn, turns));
            },
        )
    }

    /// Runs the cases of a modeled variant on the emulator, and drops it if it fails them.
    fn survives_emulation(&mut self, settings: &Settings) -> Result<bool> {
        let Some(subject) = self.subject.emulated() else {
            return Ok(true);
        };
        (self.progress)(Progress::Emulating);
        let end = self
            .deadline(1.0)
            .map(|it| it.max(Instant::now() + LEAST_EMULATION));
        let found = workers::judge_one(&subject, (settings.clone(), None), end)?;
        let failed = match found.map(|it| it.verdict) {
            Some(Verdict::Dropped(mut failure)) if failure.cause != Cause::Timeout => {
                failure.message += ", as machine code on the emulator";
                Variant {
                    settings: settings.clone(),
                    verdict: Verdict::Dropped(failure),
                }
            }
            verdict => {
                self.ranking.is_unconfirmed = matches!(verdict, None | Some(Verdict::Dropped(_)));
                return Ok(true);
            }
        };
        self.journal.add(&failed)?;
        self.ranking.variants.retain(|it| it.settings != *settings);
        self.ranking.variants.push(failed);
        Ok(false)
    }

    /// The best of the variants so far, with the choices that gain.
    fn choose(&mut self, target: Target) -> Result<Option<Settings>> {
        let base = loop {
            match best(self.ranking.variants.iter()).map(|it| it.settings.clone()) {
                None => return Ok(None),
                Some(base) if self.survives_emulation(&base)? => break base,
                Some(_) => {}
            }
        };
        if !self.search.tries_choices || !self.subject.runs_gpu_code() || self.ranking.untried > 0 {
            return Ok(Some(base));
        }
        loop {
            let chosen = self.with_best_choices(target, base.clone())?;
            if chosen == base || self.survives_emulation(&chosen)? {
                return Ok(Some(chosen));
            }
        }
    }

    /// The best of `rivals`, if it is surely faster than `base`.
    fn winner(&self, base: &Settings, rivals: &[Settings]) -> Option<Settings> {
        let rival = best(rivals.iter().filter_map(|it| self.find(it)))?;
        let gains = rival.time()?.is_surely_below(self.find(base)?.time()?);
        gains.then(|| rival.settings.clone())
    }

    /// For each choice that is still open, `base` with each of its other values.
    fn alternatives(&self, target: Target, base: &Settings) -> Result<Vec<Vec<Settings>>> {
        let own = with_choices(target, base)?;
        let is_open = |key: &String| {
            !base.contains_key(key) && !self.subject.options.config.contains_key(key)
        };
        let is_checked = self
            .subject
            .checked
            .iter()
            .any(|it| it.expectation_count > 0);
        let open = own.choices().into_iter().filter(|it| is_open(&it.key));
        let alternatives = open.map(|Choice { key, values }| {
            let step = values.len().div_ceil(MOST_VALUES).max(1);
            let all = values.into_iter().rev().step_by(step).map(|(value, _)| {
                Settings::from_iter(base.clone().into_iter().chain([(key.clone(), value)]))
            });
            // Another wave size may give other results, so only a check can allow it.
            let is_safe = |other: Target| is_checked || other.subgroup_size == own.subgroup_size;
            all.filter(|it| {
                target
                    .with_choices(it)
                    .is_ok_and(|it| it != own && is_safe(it))
            })
            .collect()
        });
        Ok(alternatives.collect())
    }

    fn with_best_choices(&mut self, target: Target, base: Settings) -> Result<Settings> {
        let alternatives = self.alternatives(target, &base)?;
        self.try_all(&alternatives.concat(), Some(&base))?;
        let winners = Vec::from_iter(alternatives.iter().filter_map(|it| self.winner(&base, it)));
        let Some(best) = self.winner(&base, &winners) else {
            return Ok(base);
        };
        let together = [Settings::from_iter(winners.into_iter().flatten())];
        if together[0] != best {
            self.try_all(&together, Some(&best))?;
        }
        Ok(self.winner(&best, &together).unwrap_or(best))
    }
}

fn check_sweeps(
    subject: &Subject,
    sweeps: &[Sweep],
    survey: &Survey,
    target: Target,
) -> Result<()> {
    for (position, Sweep { key, values }) in sweeps.iter().enumerate() {
        if subject.options.config.contains_key(key) {
            refuse!("`{key}` is both bound and swept");
        } else if sweeps[..position].iter().any(|it| it.key == *key) {
            refuse!("`{key}` is swept twice");
        } else if !key.starts_with(CHOICE_PREFIX) && !survey.keys.contains(key) {
            let hint = hint(key, &survey.keys);
            refuse!("the sources declare no config value `@{key}`{hint}");
        }
        for value in values {
            let settings = Settings::from([(key.clone(), value.clone())]);
            with_choices(target, &settings)?;
        }
        let is_of_gpus = key
            .strip_prefix(CHOICE_PREFIX)
            .is_some_and(|it| it != "wave_size");
        if is_of_gpus && !subject.runs_gpu_code() {
            refuse!("`{key}` changes nothing that `cpu` runs");
        }
    }
    Ok(())
}

/// `subject` has at least one sample to time. It fails only if no variant can be tried. A `delegate`
/// judges the variants in the place of [`Search::jobs`] workers, but times none.
///
/// It forks: see [`Worker::start`](crate::Worker::start).
pub fn run(
    mut subject: Subject,
    search: &Search,
    delegate: Option<Delegate>,
    mut progress: impl FnMut(Progress),
) -> Result<Ranking> {
    let (start, variants) = (Instant::now(), sweep::variants(&search.sweeps)?);
    if subject.options.device == DeviceKind::Emulator {
        refuse!("the emulator's time says nothing of a GPU's: `model` estimates that");
    }
    let survey = Survey::of(&subject)?;
    let target = parse_target(&survey.target)?;
    check_sweeps(&subject, &search.sweeps, &survey, target)?;
    let temporary;
    let state = match &search.state {
        Some(folder) => folder,
        None => {
            temporary = Scratch::new()?;
            temporary.path()
        }
    };
    // Each variant would give the same warnings.
    (subject.options.warn, subject.options.cache) =
        (None, Some(DiskCache::at(state.join("cache"))));
    let mut tuner = Tuner {
        subject: &subject,
        search,
        start,
        journal: Journal::open(state, survey.identity)?,
        delegate,
        ranking: Ranking {
            target: survey.target,
            variants: Vec::new(),
            resumed: 0,
            untried: 0,
            is_unconfirmed: false,
        },
        planned: BTreeSet::new(),
        progress: &mut progress,
    };
    tuner.try_all(&variants, None)?;
    let chosen = tuner.choose(target)?;
    let mut ranking = tuner.ranking;
    let rank = |it: &Variant| match it.time() {
        Some(_) if Some(&it.settings) == chosen.as_ref() => 0.0,
        time => time.map_or(f64::INFINITY, Time::nanoseconds),
    };
    (ranking.variants).sort_by(|a, b| {
        rank(a)
            .total_cmp(&rank(b))
            .then(a.settings.cmp(&b.settings))
    });
    Ok(ranking)
}
