//! Drives the walks and passes that turn a linked module into one that is ready to lower.

use crate::{
    Decisions, Facts, Moment, Profile, allocations, banks, check, dce, mark, pipeline,
    rewrite::{self, Leftovers, Steps, Task},
    session::{Job, Session},
    structurize, symbols,
    target::{Place, Target},
};
use loom_dialects::{Diagnostic, Diagnostics, Kind, Op, Text, limits::INLINE_DEPTH};
use rustc_hash::FxHashSet;

/// Specializes `roots` for a target, in place, and removes what they no longer reach.
///
/// A root is a kernel, a command program or a host function. Afterwards its body is one block of
/// structured ops, with no template, configuration or target query, no loop policy, and no call but
/// to `noinline` and imported functions. A kernel that a root launches has its launch region
/// specialized. After a failure the module is fit only to be dropped.
pub fn specialize(
    module: Op,
    roots: &[String],
    profile: &Profile,
    decisions: &mut Decisions,
) -> Result<(), Diagnostics> {
    specialize_observed(module, roots, profile, decisions, &mut |_, _| ())
}

/// [`specialize`], with `observer` called around each step, by the name of its pass.
pub fn specialize_observed(
    module: Op,
    roots: &[String],
    profile: &Profile,
    decisions: &mut Decisions,
    observer: &mut dyn FnMut(&'static str, Moment),
) -> Result<(), Diagnostics> {
    mark::check(module, profile)?;
    let mut driver = Driver::new(&module, Some(profile), decisions);
    driver.observer = Some(observer);
    driver.specialize(roots)
}

/// The providers that can still win somewhere. `None` if that cannot be told.
pub(crate) fn survey(
    module: Op,
    roots: &[String],
    profile: Option<&Profile>,
) -> Option<FxHashSet<Text>> {
    let scratch = module.scratch_copy();
    let mut decisions = Decisions::default();
    let copy = Op::of_module(&scratch);
    let mut driver = Driver::new(&copy, profile, &mut decisions);
    driver.session.winners = Some(FxHashSet::default());
    driver.session.add_roots(roots).ok()?;
    let steps = Steps {
        is_final: false,
        ..Steps::ALL
    };
    while let Some(mut job) = driver.session.next_job() {
        job.is_launch_only = false;
        driver.rewrite(&mut job, steps, None).ok()?;
    }
    driver.session.winners
}

/// Takes each entry of a session through the steps.
pub(crate) struct Driver<'a> {
    session: Session<'a>,
    observer: Option<&'a mut dyn FnMut(&'static str, Moment)>,
    /// The entries whose bodies have been specialized.
    finished: FxHashSet<Op>,
}

impl<'a> Driver<'a> {
    pub fn new(module: &'a Op, profile: Option<&'a Profile>, decisions: &'a mut Decisions) -> Self {
        Self {
            session: Session::new(module, profile, decisions),
            observer: None,
            finished: FxHashSet::default(),
        }
    }

    pub fn specialize(&mut self, roots: &[String]) -> Result<(), Diagnostics> {
        let kept = self.session.add_roots(roots)?;
        let mut errors = Vec::new();
        while let Some(mut job) = self
            .session
            .next_job()
            .filter(|_| !self.session.has_overflowed)
        {
            self.finished
                .extend((!job.is_launch_only).then_some(job.op));
            match self.run(&mut job) {
                Err(error) => errors.push(error),
                Ok(()) if job.is_launch_only || self.session.has_unbound() => {}
                Ok(()) => errors.extend(self.step("loom-check", |this| {
                    let is_root = roots.iter().any(|it| job.op.is_named(it));
                    let found = check::check(job.op, is_root, &job.facts(), &this.session.symbols);
                    this.session.decisions.sift(found)
                })),
            }
        }
        // A missing value is the cause of whatever else went wrong.
        self.session.check_bound()?;
        errors.extend(self.session.device_recursion());
        Diagnostics(errors).into_result()?;
        self.step("loom-prune", |this| {
            symbols::prune(this.session.module, &kept, |_| true)
        });
        Ok(allocations::separate(self.session.module)?)
    }

    /// Whether [`Driver::specialize`] has left no kernel or function as it was written.
    pub fn has_finished_all(&self) -> bool {
        let has_code = |op: &Op| op.is(Kind::KernelDef) || op.is(Kind::FuncDef);
        let symbols = self.session.module.body().ops();
        symbols
            .filter(has_code)
            .all(|op| self.finished.contains(&op))
    }

    /// Runs some steps of the walk on `roots`, until they have nothing left to decide.
    pub fn apply(&mut self, roots: &[String], steps: Steps) -> Result<(), Diagnostics> {
        self.session.add_roots(roots)?;
        while let Some(mut job) = self.session.next_job() {
            let mut leftovers = self.rewrite(&mut job, steps, None)?;
            leftovers.has_deferred |= leftovers.has_blind_loop && steps.fold;
            while leftovers.has_deferred {
                let seeds = job.facts();
                leftovers = self.rewrite(&mut job, steps, Some(&seeds))?;
            }
        }
        Ok(())
    }

    fn step<T>(&mut self, name: &'static str, work: impl FnOnce(&mut Self) -> T) -> T {
        self.observer
            .iter_mut()
            .for_each(|it| it(name, Moment::Before));
        let outcome = work(self);
        self.observer
            .iter_mut()
            .for_each(|it| it(name, Moment::After));
        outcome
    }

    fn run(&mut self, job: &mut Job) -> Result<(), Diagnostic> {
        let mut seeds = None;
        let mut has_projected = false;
        // Each round after the first settles one more level of calls or of loops.
        for round in 0..=INLINE_DEPTH.most {
            let leftovers = self.rewrite(job, Steps::ALL, seeds.as_ref())?;
            self.step("loom-dce", |_| dce::eliminate(job.op));
            let may_fold_more = leftovers.has_blind_loop && round == 0;
            let mut is_done = !leftovers.has_deferred && !may_fold_more;
            if leftovers.has_pipeline && !leftovers.has_deferred {
                self.step("loom-pipeline", |this| {
                    pipeline::apply(
                        job.op,
                        || job.facts(),
                        &this.session.symbols,
                        this.session.decisions,
                    )
                })?;
                is_done = false;
            }
            if is_done && leftovers.carries_vector && !std::mem::replace(&mut has_projected, true) {
                is_done = !self.step("loom-project-banks", |this| {
                    banks::project(job.op, this.session.decisions)
                });
            }
            if is_done {
                return Ok(());
            }
            seeds = Some(job.facts());
        }
        Err(job
            .op
            .error(INLINE_DEPTH.exceeded("too many decisions wait for one another")))
    }

    /// One walk over an entry.
    fn rewrite(
        &mut self,
        job: &mut Job,
        steps: Steps,
        seeds: Option<&Facts>,
    ) -> Result<Leftovers, Diagnostic> {
        let entry = job.op;
        let mut target = match job.target {
            Some(target) => target,
            None => Target::of(entry, &self.session.symbols, self.session.profile)?,
        };
        match job.is_launch_only {
            true => structurize::balance_loops(entry)?,
            false => self.session.structurize(entry)?,
        }
        let leftovers = self.step("loom-specialize", |this| {
            let (source, is_original) = this.session.set_aside(entry);
            let (place, is_launch_only) = (job.place, job.is_launch_only);
            let task = Task {
                source,
                entry,
                place,
                target: &mut target,
                steps,
                seeds,
                is_launch_only,
            };
            let leftovers = rewrite::rebuild(&mut this.session, task);
            if !is_original && leftovers.is_ok() {
                source.erase();
            }
            leftovers
        })?;
        crate::edit::mark_rewritten(entry);
        job.target = Some(target);
        if let Some(known) = target.entry().filter(|_| {
            job.place == Place::Device && steps.is_final && self.session.profile.is_some()
        }) {
            known.store(entry);
        }
        Ok(leftovers)
    }
}
