//! Chooses the workgroups that stand for a launch, and has them traced.

use crate::{
    code::{self, Op},
    launch::{Error, Kernel, Launch, Probe, Request, Tracer},
    records::{self, LINE_BYTES, Record, Stream},
    reuse::{History, Reuse, Usage},
    workgroup::{Entrance, Workgroup, mix},
};
use loom_processors::timing::Timing;
use loom_report::model::residency::{self, Limits};
use rustc_hash::FxHashSet;
use std::cmp::Reverse;

/// A workgroup that runs more instructions has no estimate.
const LONGEST_WORKGROUP: u64 = 60_000_000;
/// More workgroups are traced until their steps add up to the first, or to the second if they differ.
const SAMPLED_STEPS: [u64; 2] = [300_000, 3_000_000];
/// A straggler has more than so many times the steps of every sample.
const STRAGGLING: u64 = 2;
const MOST_SAMPLES: usize = 16;
/// A probe ends this long after a wave has met its last buffer, or after `LONGEST_PROBE`.
const PROBE_MARGIN: usize = 48;
const LONGEST_PROBE: usize = 1500;
/// The accesses to a buffer that tell which part of it a workgroup uses.
const TELLING_ACCESSES: u8 = 4;
const PROBED_ROUNDS: usize = 4;
const FEWEST_PROBES: usize = 512;
const MOST_PROBES: usize = 4096;

/// How the workgroups of a launch fill a processor.
#[derive(Clone, Copy)]
pub(crate) struct Placement {
    /// The SIMDs over which the waves of one workgroup spread.
    pub simds: usize,
    /// Those that one processor holds at once.
    pub resident: usize,
    /// Those that the busiest processor runs, and those of the launch.
    pub own: u64,
    pub all: u64,
}

/// All that an estimate needs of a launch.
pub struct Sampled<'k> {
    pub(crate) kernel: &'k Kernel,
    pub(crate) placement: Placement,
    /// The longest first.
    pub(crate) samples: Vec<Workgroup>,
    pub(crate) reuse: Reuse,
    /// The first or the last workgroup as a launch of its own, if it is far longer than the samples.
    pub(crate) straggler: Option<Box<Self>>,
}

fn place(kernel: &Kernel, launch: &Launch, timing: &Timing) -> Option<Placement> {
    let usage = residency::Usage {
        workitems: Some(launch.workgroup.iter().map(|it| u64::from(*it)).product()),
        ..kernel.usage
    };
    let limits = Limits::of(kernel.gpu.processor.name)?;
    let (domain, count) = residency::whole_workgroups(&limits, &usage)?;
    (count > 0).then_some(Placement {
        simds: domain.simds as usize,
        resident: (count * 4 / domain.simds) as usize,
        own: launch.workgroups().div_ceil(timing.processors.0 as u64),
        all: launch.workgroups(),
    })
}

/// Workgroups that spread evenly over every axis, however few of them are taken. They start at the
/// middle of the grid, and move on each axis by another irrational share of it.
fn spread(launch: &Launch) -> Vec<[u32; 3]> {
    const STRIDES: [f64; 3] = [0.618_033_988_7, 0.414_213_562_4, 0.732_050_807_6];
    let mut chosen = Vec::new();
    for turn in 0..8 * MOST_SAMPLES {
        let group = [0, 1, 2].map(|axis| {
            ((0.5 + turn as f64 * STRIDES[axis]).fract() * f64::from(launch.grid[axis])) as u32
        });
        if chosen.len() < MOST_SAMPLES && !chosen.contains(&group) {
            chosen.push(group);
        }
    }
    chosen
}

/// Whether each round after the first meets about as many new parts, so that they can stand for all.
fn is_steady(parts: &[u64], round: usize) -> bool {
    let mut seen = FxHashSet::default();
    let new = parts
        .chunks(round)
        .map(|parts| parts.iter().filter(|it| seen.insert(**it)).count());
    let later = &Vec::from_iter(new)[1..];
    later.iter().max().unwrap_or(&0) - later.iter().min().unwrap_or(&0) <= round / 8
}

struct Sampler<'a, T> {
    of: (&'a Launch, u32),
    tracer: &'a mut T,
}

impl<T: Tracer> Sampler<'_, T> {
    fn whole(&mut self, group: [u32; 3], ops: &[Op]) -> Result<Workgroup, T::Error> {
        let trace = self.tracer.trace(&Request {
            groups: vec![group],
            probe: None,
            limit: LONGEST_WORKGROUP,
        })?;
        Ok(Workgroup::read(&trace, self.of, ops)?)
    }

    /// Work that is done once, such as a tail or a final sum, is mostly given to an end of the grid.
    /// Beside samples that are long themselves, it is not looked for.
    fn straggler(
        &mut self,
        samples: &[Workgroup],
        ops: &[Op],
    ) -> Result<Option<Workgroup>, T::Error> {
        let (longest, sampled) = (samples[0].steps, &spread(self.of.0)[..samples.len()]);
        let ends = [[0; 3], self.of.0.grid.map(|it| it - 1)].into_iter();
        let ends = ends.filter(|it| longest < SAMPLED_STEPS[0] && !sampled.contains(it));
        let ends: Result<Vec<_>, _> = ends.map(|it| self.whole(it, ops)).collect();
        let long = ends?
            .into_iter()
            .filter(|it| it.steps > STRAGGLING * longest);
        Ok(long.max_by_key(|it| it.steps))
    }

    fn samples(&mut self, ops: &[Op]) -> Result<Vec<Workgroup>, T::Error> {
        let mut samples = Vec::<Workgroup>::new();
        for group in spread(self.of.0) {
            let steps = || samples.iter().map(|it| it.steps);
            let differ = 20 * steps().min().unwrap_or(0) < 19 * steps().max().unwrap_or(0);
            if samples.len() >= 2 && steps().sum::<u64>() >= SAMPLED_STEPS[usize::from(differ)] {
                break;
            }
            samples.push(self.whole(group, ops)?);
        }
        samples.sort_by_key(|it| Reverse(it.steps));
        Ok(samples)
    }

    /// For each stream, the part of it that each of the first `count` workgroups uses. One that is not
    /// seen has a part to itself.
    fn parts(&mut self, model: &Workgroup, count: usize) -> Result<Vec<Vec<u64>>, T::Error> {
        let is_near = |it: &Entrance| it.instructions <= LONGEST_PROBE;
        let entrances = Vec::from_iter(model.entrances.iter().map(|it| it.filter(is_near)));
        let near = || entrances.iter().flatten();
        let mut waves = Vec::from_iter(near().map(|it| it.wave));
        waves.sort_unstable();
        waves.dedup();
        let instructions = near().map(|it| it.instructions).max().unwrap_or(0) + PROBE_MARGIN;
        let positions = 0..count as u64;
        let trace = self.tracer.trace(&Request {
            groups: positions.map(|it| self.of.0.workgroup_at(it)).collect(),
            probe: Some(Probe {
                waves,
                instructions,
            }),
            limit: LONGEST_WORKGROUP,
        })?;
        let mut seen = vec![vec![(0, 0); count]; entrances.len()];
        let mut current = (0, 0);
        records::read(&trace, self.of, |record| {
            match record {
                Record::Wave { group, wave } => current = (group, wave),
                Record::Lines {
                    stream,
                    first,
                    distances,
                } if entrances[stream.0].is_some_and(|it| it.wave == current.1) => {
                    let (accesses, part) = seen[stream.0].get_mut(current.0).ok_or(Error::Trace)?;
                    if *accesses < TELLING_ACCESSES {
                        let lines = distances.iter().map(|it| first.wrapping_add_signed(*it));
                        (*accesses, *part) = (*accesses + 1, lines.fold(*part, mix));
                    }
                }
                _ => {}
            }
            Ok(())
        })?;
        let scratch = self.of.0.buffers.len() + 1;
        let parts = Stream::all(self.of.0).zip(seen).map(|(stream, seen)| {
            let part = |((accesses, part), position)| match accesses {
                1.. if stream.buffer() != scratch => part,
                _ => position,
            };
            seen.into_iter().zip(0..).map(part).collect()
        });
        Ok(parts.collect())
    }
}

impl<'k> Sampled<'k> {
    /// It adds the launch to `history`.
    pub fn of<T: Tracer>(
        (kernel, launch): (&'k Kernel, &Launch),
        history: &mut History,
        tracer: &mut T,
    ) -> Result<Self, T::Error> {
        let timing = Kernel::timing_of(kernel.gpu.processor.name)?;
        let placement = place(kernel, launch, timing).ok_or(Error::TooLarge)?;
        let of = (launch, kernel.usage.wave_size);
        let mut sampler = Sampler { of, tracer };
        let ops = code::ops(kernel, timing);
        let samples = sampler.samples(&ops)?;
        let straggler = sampler.straggler(&samples, &ops)?;
        let round = (placement.resident * timing.processors.0 as usize).min(MOST_PROBES / 2);
        let whole_rounds =
            |count: usize| placement.all.min((count / round * round) as u64) as usize;
        let few = whole_rounds((PROBED_ROUNDS * round).clamp(FEWEST_PROBES, MOST_PROBES));
        let mut parts = sampler.parts(&samples[0], few)?;
        if few < whole_rounds(MOST_PROBES) && !parts.iter().all(|it| is_steady(it, round)) {
            parts = sampler.parts(&samples[0], whole_rounds(MOST_PROBES))?;
        }
        let mut usages = Vec::from_iter(parts.into_iter().map(|parts| Usage { bytes: 0.0, parts }));
        for line in samples.iter().flat_map(|it| &it.lines) {
            usages[line.stream.0].bytes += LINE_BYTES as f64 / samples.len() as f64;
        }
        let reuse = Reuse::of((launch, round), usages, timing, history);
        let alone = |workgroup| Self {
            kernel,
            placement: Placement {
                own: 1,
                all: 1,
                ..placement
            },
            samples: vec![workgroup],
            reuse: reuse.clone(),
            straggler: None,
        };
        Ok(Self {
            kernel,
            placement,
            samples,
            straggler: straggler.map(alone).map(Box::new),
            reuse,
        })
    }
}
