//! Which cache serves each buffer.
//!
//! Workgroups whose first accesses to a buffer are to the same lines are taken to use the same part
//! of it. Those that are resident together, a *round*, fetch such a part once and all wait for it. A
//! later round finds it in the smallest cache that holds all that was touched in between.

use crate::{
    launch::{Buffer, Launch},
    records::Stream,
    workgroup::mix,
};
use loom_processors::timing::Timing;
use rustc_hash::FxHashMap;

/// Where a line comes from that the first cache lacks.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Level {
    L2,
    LastCache,
    Dram,
}

impl Level {
    /// The one that still has a line after so many other bytes.
    pub fn after(bytes: f64, timing: &Timing) -> Self {
        match bytes {
            _ if bytes <= timing.l2_bytes.0 => Self::L2,
            _ if bytes <= timing.last_cache_bytes.0 => Self::LastCache,
            _ => Self::Dram,
        }
    }
}

/// What earlier launches have left in the caches. At first they are empty.
#[derive(Default)]
pub struct History {
    /// What a launch touched, and `bytes` before that launch.
    touched: Vec<(Buffer, f64)>,
    /// All that the launches have touched.
    bytes: f64,
}

impl History {
    fn level_of(&self, buffer: &Buffer, timing: &Timing) -> Level {
        let holds = |old: &Buffer| {
            old.allocation == buffer.allocation
                && (old.offset..old.offset + old.length).contains(&buffer.offset)
        };
        let last = self.touched.iter().rfind(|it| holds(&it.0));
        last.map_or(Level::Dram, |it| Level::after(self.bytes - it.1, timing))
    }
}

/// What the samples and the probes show of one stream.
pub struct Usage {
    /// Those that one workgroup touches, on average.
    pub bytes: f64,
    /// The part that each of the launch's first workgroups uses.
    pub parts: Vec<u64>,
}

/// How the lines of a stream reach a workgroup that touches them for the first time.
#[derive(Clone, Default)]
pub struct Supply {
    /// The share that it waits for from each [`Level`].
    pub waits: [f64; 3],
    /// The share that each level sends for it. That is less where workgroups fetch together.
    pub traffic: [f64; 3],
    parts: Vec<u64>,
    /// Every workgroup has the same part.
    is_common: bool,
}

impl Supply {
    /// What tells the lines of the workgroup at this position from those of others.
    pub fn salt(&self, position: u64) -> u64 {
        let count = self.parts.len() as u64;
        match self.is_common {
            true => 0,
            false => mix(self.parts[(position % count) as usize], position / count),
        }
    }
}

#[derive(Clone)]
pub struct Reuse {
    /// For each stream.
    pub supplies: Vec<Supply>,
    /// What DRAM moves, and what it would if no byte moved twice.
    pub dram_bytes: f64,
    pub least_dram_bytes: f64,
}

/// Counts of workgroups.
#[derive(Clone, Copy, Default)]
struct Tally {
    waits: [f64; 3],
    fetches: [f64; 3],
    /// The fetches of a part that no earlier workgroup had.
    first_fetches: f64,
}

/// Plays the probed workgroups round by round. Their second half stands for those that were not probed.
fn tally(usages: &[Usage], cold: &[Level], counts: (u64, usize), timing: &Timing) -> Vec<Tally> {
    let (workgroups, round) = counts;
    let probed = usages[0].parts.len();
    let half = probed.div_ceil(round) / 2;
    let later = probed - half * round;
    let later_weight = 1.0 + (workgroups - probed as u64) as f64 / later as f64;
    let mut tallies = vec![Tally::default(); usages.len()];
    let (mut last_rounds, mut sizes) = (FxHashMap::default(), Vec::<f64>::new());
    for (number, start) in (0..probed).step_by(round).enumerate() {
        let weight = if number < half { 1.0 } else { later_weight };
        let mut users = FxHashMap::<(usize, u64), f64>::default();
        for (stream, usage) in usages.iter().enumerate().filter(|it| it.1.bytes > 0.0) {
            for part in &usage.parts[start..probed.min(start + round)] {
                *users.entry((stream, *part)).or_default() += 1.0;
            }
        }
        sizes.push(users.keys().map(|it| usages[it.0].bytes).sum());
        for (key, count) in users {
            let (last, tally) = (last_rounds.insert(key, number), &mut tallies[key.0]);
            let level = last.map_or(cold[key.0], |last: usize| {
                Level::after(sizes[last..number].iter().sum(), timing)
            });
            tally.waits[level as usize] += weight * count;
            tally.fetches[level as usize] += weight;
            tally.first_fetches += if last.is_none() { weight } else { 0.0 };
        }
    }
    tallies
}

impl Tally {
    /// A buffer has room for only `parts` parts, so any more first fetches are reuse that the probes
    /// did not see.
    fn limit(&mut self, parts: f64, (cold, again): (Level, Level)) {
        let excess = self.first_fetches - parts;
        if excess <= 0.0 {
            return;
        }
        // A small excess is the lines that neighbours share at their edges.
        let again = if excess < parts / 2.0 {
            Level::L2
        } else {
            again
        };
        let (from, to) = (cold as usize, (again as usize).min(cold as usize));
        let waits = self.waits[from] * excess / self.fetches[from];
        self.fetches[from] -= excess;
        self.fetches[to] += excess;
        self.waits[from] -= waits;
        self.waits[to] += waits;
        self.first_fetches = parts;
    }
}

impl Reuse {
    /// `round` workgroups are resident at once. If some were not probed, more than a round were.
    pub fn of(
        (launch, round): (&Launch, usize),
        usages: Vec<Usage>,
        timing: &Timing,
        history: &mut History,
    ) -> Self {
        let buffer_of = |stream: Stream| launch.buffers.get(stream.buffer()).copied().flatten();
        let cold = Vec::from_iter(Stream::all(launch).map(|stream| match buffer_of(stream) {
            None if stream.buffer() > launch.buffers.len() => Level::L2,
            Some(buffer) if !stream.is_store() => history.level_of(&buffer, timing),
            _ => Level::Dram,
        }));
        let tallies = tally(&usages, &cold, (launch.workgroups(), round), timing);
        let mut reuse = Self {
            supplies: Vec::new(),
            dram_bytes: 0.0,
            least_dram_bytes: 0.0,
        };
        let (workgroups, before) = (launch.workgroups() as f64, history.bytes);
        for ((stream, usage), mut tally) in Stream::all(launch).zip(usages).zip(tallies) {
            let cold = cold[stream.0];
            if let Some(buffer) = buffer_of(stream).filter(|_| usage.bytes > 0.0) {
                // It shares the cache with the other buffers.
                let again = Level::after(2.0 * buffer.length as f64, timing);
                tally.limit(buffer.length as f64 / usage.bytes, (cold, again));
                let length = (tally.first_fetches * usage.bytes) as u64;
                history.touched.push((Buffer { length, ..buffer }, before));
                history.bytes += length as f64;
            }
            reuse.dram_bytes += tally.fetches[Level::Dram as usize] * usage.bytes;
            if cold == Level::Dram {
                reuse.least_dram_bytes += tally.first_fetches * usage.bytes;
            }
            reuse.supplies.push(Supply {
                waits: tally.waits.map(|it| it / workgroups),
                traffic: tally.fetches.map(|it| it / workgroups),
                is_common: usage.parts.iter().all(|it| *it == usage.parts[0]),
                parts: usage.parts,
            });
        }
        reuse
    }
}
