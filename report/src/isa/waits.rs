//! What each wait drains, and what needs it. The code generator keeps no record of either, so the
//! counters are replayed.

use super::{Decoded, Direction, Family, Program, operands::integer};
use smallvec::{SmallVec, smallvec};

/// A counter of the hardware.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Counter {
    Load,
    Store,
    Local,
    Scalar,
    /// Up to gfx11, workgroup memory and scalar loads share one.
    LocalAndScalar,
    Other(&'static str),
}

pub struct Wait {
    pub at: usize,
    pub counter: &'static str,
    pub reason: &'static str,
    /// How many may stay outstanding.
    pub target: u64,
    /// Within the block.
    pub outstanding: u64,
    pub producer: Option<usize>,
    pub consumer: Option<usize>,
}

impl Wait {
    pub fn drained(&self) -> u64 {
        self.outstanding.saturating_sub(self.target)
    }
}

fn targets(wait: &Decoded) -> SmallVec<[(Counter, u64); 2]> {
    let count = wait.parts[0]
        .operands
        .last()
        .and_then(|it| integer(it))
        .unwrap_or(0) as u64;
    let named = |word: &&str| {
        let (name, count) = word.strip_suffix(')')?.split_once('(')?;
        let known = [
            ("vmcnt", Counter::Load),
            ("lgkmcnt", Counter::LocalAndScalar),
        ];
        Some((known.iter().find(|it| it.0 == name)?.1, count.parse().ok()?))
    };
    match wait.mnemonic() {
        "s_waitcnt" => wait.parts[0].operands.iter().filter_map(named).collect(),
        "s_waitcnt_vmcnt" | "s_wait_loadcnt" => smallvec![(Counter::Load, count)],
        "s_waitcnt_vscnt" | "s_wait_storecnt" => smallvec![(Counter::Store, count)],
        "s_waitcnt_lgkmcnt" => smallvec![(Counter::LocalAndScalar, count)],
        "s_wait_dscnt" => smallvec![(Counter::Local, count)],
        "s_wait_kmcnt" => smallvec![(Counter::Scalar, count)],
        "s_wait_loadcnt_dscnt" => {
            smallvec![(Counter::Load, count >> 8), (Counter::Local, count & 63)]
        }
        "s_wait_storecnt_dscnt" => {
            smallvec![(Counter::Store, count >> 8), (Counter::Local, count & 63)]
        }
        "s_wait_xcnt" => smallvec![(Counter::Other("x"), count)],
        "s_wait_tensorcnt" => smallvec![(Counter::Other("tensor"), count)],
        "s_wait_asynccnt" => smallvec![(Counter::Other("async"), count)],
        _ => SmallVec::new(),
    }
}

struct Replay<'a, 'code> {
    program: &'a Program<'code>,
    /// Stores have no counter of their own.
    counts_stores_as_loads: bool,
    /// The memory instructions that no wait has drained, in the order of the code.
    pending: Vec<usize>,
}

impl Replay<'_, '_> {
    fn counts(&self, counter: Counter, index: usize) -> bool {
        let instruction = &self.program.code[index];
        let family = instruction.class.family;
        let is_vector = matches!(
            family,
            Family::Global | Family::Buffer | Family::Flat | Family::Private
        );
        let is_local = matches!(family, Family::Local | Family::Flat);
        let returns = instruction.class.direction == Some(Direction::Load)
            || instruction.writes().next().is_some();
        match counter {
            Counter::Load => is_vector && (returns || self.counts_stores_as_loads),
            Counter::Store => is_vector && !returns,
            Counter::Local => is_local,
            Counter::Scalar => family == Family::ScalarMemory,
            Counter::LocalAndScalar => is_local || family == Family::ScalarMemory,
            Counter::Other(_) => false,
        }
    }

    fn wait(&mut self, at: usize, counter: Counter, target: u64) -> Wait {
        let Program { code, flow, .. } = self.program;
        let block = &flow.blocks[flow.block_of(at)].code;
        let mut drained: Vec<_> = self
            .pending
            .iter()
            .copied()
            .filter(|it| self.counts(counter, *it))
            .collect();
        let outstanding = drained.iter().filter(|it| block.contains(it)).count() as u64;
        drained.truncate(drained.len().saturating_sub(target as usize));
        self.pending.retain(|it| drained.binary_search(it).is_err());

        let waits_again = |index: &usize| {
            code[*index].class.family == Family::Wait
                && targets(&code[*index]).iter().any(|it| it.0 == counter)
        };
        let mut covered = (at + 1..block.end).take_while(|it| !waits_again(it));
        let need =
            covered.find_map(|index| Some((index, self.need(at, counter, &drained, index)?)));
        let producer = need.and_then(|it| it.1.1).or(drained.last().copied());
        let is_scalar = producer.is_some_and(|it| code[it].class.family == Family::ScalarMemory);
        Wait {
            at,
            counter: match counter {
                Counter::Load => "vmem_load",
                Counter::Store => "vmem_store",
                Counter::Scalar => "smem",
                Counter::LocalAndScalar if is_scalar => "smem",
                Counter::Local | Counter::LocalAndScalar => "lds",
                Counter::Other(name) => name,
            },
            reason: need.map_or("amdgpu.unknown", |it| it.1.0),
            target,
            outstanding,
            producer,
            consumer: need.map(|it| it.0),
        }
    }

    /// Why the instruction at `index` needs the wait at `at`, and for which producer.
    fn need(
        &self,
        at: usize,
        counter: Counter,
        drained: &[usize],
        index: usize,
    ) -> Option<(&'static str, Option<usize>)> {
        let Program { code, flow, .. } = self.program;
        let consumer = &code[index];
        if consumer.mnemonic().starts_with("s_barrier") {
            return Some(("amdgpu.barrier", None));
        } else if consumer.mnemonic() == "s_endpgm" {
            return Some(("amdgpu.program_exit", None));
        } else if consumer.class.family == Family::Cache {
            return Some(("amdgpu.memory_effect", None));
        }
        let mut carried = consumer
            .reads()
            .flat_map(|it| it.numbers())
            .filter_map(|register| self.program.carried_writer(register, index));
        if let Some(producer) = carried.find(|it| self.counts(counter, *it)) {
            return Some(("amdgpu.loop_carried_derived_ssa_use", Some(producer)));
        }
        drained.iter().rev().find_map(|&producer| {
            let is_result = |registers| code[producer].writes().any(|it| it.overlaps(registers));
            let reason = if consumer.reads().any(is_result) {
                match flow.innermost(flow.block_of(at)) {
                    Some(inner) if !inner.contains(flow.block_of(producer)) => {
                        "amdgpu.loop_entry_derived_ssa_use"
                    }
                    _ => "amdgpu.ssa_use",
                }
            } else if consumer.writes().any(is_result) {
                "amdgpu.read_result_reuse"
            } else {
                return None;
            };
            Some((reason, Some(producer)))
        })
    }
}

/// One wait for each counter that an instruction names.
pub fn waits(program: &Program, counts_stores_as_loads: bool) -> Vec<Wait> {
    let mut replay = Replay {
        program,
        counts_stores_as_loads,
        pending: Vec::new(),
    };
    let mut waits = Vec::new();
    for (index, instruction) in program.code.iter().enumerate() {
        if instruction.class.family == Family::Wait {
            waits.extend(
                targets(instruction)
                    .into_iter()
                    .map(|(counter, target)| replay.wait(index, counter, target)),
            );
        } else if instruction.class.family.memory_name().is_some() {
            replay.pending.push(index);
        }
    }
    waits
}
