//! How often each block runs, from the scalar counters of the loops in the final code. Nothing here
//! depends on how the code generator has reshaped the source's loops.

use super::{Decoded, File, Program, Registers, flow::Loop, operands::integer};
use std::collections::BTreeMap;

/// A loop that runs for longer than this many scalar steps counts as unproved.
const MOST_STEPS: usize = 1 << 20;

/// The condition code, as a register after the scalar ones.
const SCC: usize = 128;

/// The scalar registers that hold known constants.
type Known = BTreeMap<usize, u32>;

#[derive(Clone, Copy)]
enum Input {
    Register(usize),
    Literal(u32),
}

type Compute = fn(u32, u32) -> u32;

/// What an instruction does to one scalar register. Without a function, it makes it unknown.
struct Step {
    result: usize,
    value: Option<(Compute, [Input; 2])>,
}

fn comparison(name: &str) -> Option<Compute> {
    Some(match name {
        "eq_i32" | "eq_u32" => |a, b| u32::from(a == b),
        "lg_i32" | "lg_u32" => |a, b| u32::from(a != b),
        "lt_u32" => |a, b| u32::from(a < b),
        "le_u32" => |a, b| u32::from(a <= b),
        "gt_u32" => |a, b| u32::from(a > b),
        "ge_u32" => |a, b| u32::from(a >= b),
        "lt_i32" => |a, b| u32::from((a as i32) < b as i32),
        "le_i32" => |a, b| u32::from(a as i32 <= b as i32),
        "gt_i32" => |a, b| u32::from(a as i32 > b as i32),
        "ge_i32" => |a, b| u32::from(a as i32 >= b as i32),
        _ => return None,
    })
}

fn value(instruction: &Decoded) -> Option<(Compute, [Input; 2])> {
    let name = instruction.mnemonic().strip_prefix("s_")?;
    let input = |index| {
        let operand = instruction.operand(index);
        if let Some(registers) = Registers::parse(operand) {
            return Some(Input::Register(registers.numbers().start));
        }
        let is_short = name.contains("k_") && name.ends_with("i32");
        integer(operand).map(|it| {
            Input::Literal(if is_short {
                it as i16 as u32
            } else {
                it as u32
            })
        })
    };
    let (compute, [a, b]): (Compute, _) = match name {
        "mov_b32" | "movk_i32" => (|a, _| a, [1, 1]),
        "add_i32" | "add_u32" | "add_co_i32" | "add_co_u32" => (u32::wrapping_add, [1, 2]),
        "sub_i32" | "sub_u32" | "sub_co_i32" | "sub_co_u32" => (u32::wrapping_sub, [1, 2]),
        "addk_i32" | "addk_co_i32" => (u32::wrapping_add, [0, 1]),
        _ => (
            comparison(name.strip_prefix("cmp_").or(name.strip_prefix("cmpk_"))?)?,
            [0, 1],
        ),
    };
    Some((compute, [input(a)?, input(b)?]))
}

fn steps(instruction: &Decoded) -> Vec<Step> {
    let name = instruction.mnemonic();
    let scalars = instruction
        .writes()
        .filter(|it| it.file == File::Scalar)
        .flat_map(Registers::numbers);
    let mut steps: Vec<_> = scalars
        .map(|result| Step {
            result,
            value: value(instruction),
        })
        .collect();
    let keeps_condition = ["s_mul", "s_cselect", "s_pack", "s_sext", "s_brev"]
        .iter()
        .any(|it| name.starts_with(it));
    if name.starts_with("s_cmp") {
        steps.push(Step {
            result: SCC,
            value: value(instruction),
        });
    } else if instruction.class.family == super::Family::ScalarAlu && !keeps_condition {
        steps.push(Step {
            result: SCC,
            value: None,
        });
    }
    steps
}

fn run(known: &mut Known, step: &Step) {
    let read = |input| match input {
        Input::Register(register) => known.get(&register).copied(),
        Input::Literal(literal) => Some(literal),
    };
    match step
        .value
        .and_then(|(compute, [a, b])| Some(compute(read(a)?, read(b)?)))
    {
        Some(value) => known.insert(step.result, value),
        None => known.remove(&step.result),
    };
}

fn common<'a>(mut all: impl Iterator<Item = &'a Known>) -> Known {
    let first = all.next().cloned().unwrap_or_default();
    all.fold(first, |mut known, other| {
        known.retain(|register, value| other.get(register) == Some(value));
        known
    })
}

struct Counting<'a, 'code> {
    program: &'a Program<'code>,
    /// Of each block.
    steps: Vec<Vec<Step>>,
    /// What holds at the end of each block, in every iteration.
    at_end: Vec<Option<Known>>,
}

impl Counting<'_, '_> {
    fn propagate(&mut self) {
        let flow = &self.program.flow;
        for &block in &flow.order {
            let mut known = common(
                flow.blocks[block]
                    .predecessors
                    .iter()
                    .filter_map(|it| self.at_end[*it].as_ref()),
            );
            for inside in flow
                .loops
                .iter()
                .filter(|it| it.header == block)
                .flat_map(|it| &it.blocks)
            {
                self.steps[*inside]
                    .iter()
                    .for_each(|step| _ = known.remove(&step.result));
            }
            self.steps[block]
                .iter()
                .for_each(|step| run(&mut known, step));
            self.at_end[block] = Some(known);
        }
    }

    /// The block that leaves the loop, and how many times it runs.
    fn trips(&self, counted: &Loop) -> Option<(usize, u64)> {
        let flow = &self.program.flow;
        let leaves = |block: &&usize| {
            flow.blocks[**block]
                .successors
                .iter()
                .any(|it| !counted.contains(*it))
        };
        let [&exit] = counted.blocks.iter().filter(leaves).collect::<Vec<_>>()[..] else {
            return None;
        };
        let always_runs = |block: usize| {
            counted
                .latches
                .iter()
                .all(|latch| flow.dominates(block, *latch))
                && flow
                    .innermost(block)
                    .is_some_and(|it| it.header == counted.header)
        };
        let branch = self.program.code[flow.blocks[exit].code.end - 1].mnemonic();
        let taken_on: u32 = branch
            .strip_prefix("s_cbranch_scc")
            .filter(|_| always_runs(exit))?
            .parse()
            .ok()?;
        let stays_on = taken_on ^ u32::from(!counted.contains(flow.blocks[exit].successors[0]));

        // One iteration, in which whatever runs only sometimes makes its results unknown.
        let (mut body, mut test) = (Vec::new(), 0);
        for &block in flow.order.iter().filter(|it| counted.contains(**it)) {
            let is_certain = always_runs(block);
            body.extend(self.steps[block].iter().map(|step| Step {
                result: step.result,
                value: step.value.filter(|_| is_certain),
            }));
            if block == exit {
                test = body.len();
            }
        }
        let needed = feeding_condition(&body);
        let slice = |steps: &'_ [Step]| -> Vec<Step> {
            steps
                .iter()
                .filter(|it| needed[it.result])
                .map(|it| Step { ..*it })
                .collect()
        };
        let (before, after) = (slice(&body[..test]), slice(&body[test..]));
        let entries = flow.blocks[counted.header]
            .predecessors
            .iter()
            .filter(|it| !counted.contains(**it));
        let mut known = common(entries.filter_map(|it| self.at_end[*it].as_ref()));
        for trips in 1..=MOST_STEPS / (before.len() + after.len()).max(1) {
            before.iter().for_each(|step| run(&mut known, step));
            if *known.get(&SCC)? != stays_on {
                return Some((exit, trips as u64));
            }
            after.iter().for_each(|step| run(&mut known, step));
        }
        None
    }
}

/// The registers that the condition code depends on.
fn feeding_condition(body: &[Step]) -> [bool; SCC + 1] {
    let (mut needed, mut open) = ([false; SCC + 1], vec![SCC]);
    while let Some(register) = open.pop() {
        if register <= SCC && !std::mem::replace(&mut needed[register], true) {
            let inputs = body
                .iter()
                .filter(|it| it.result == register)
                .filter_map(|it| it.value)
                .flat_map(|it| it.1);
            open.extend(inputs.filter_map(|input| match input {
                Input::Register(register) => Some(register),
                Input::Literal(_) => None,
            }));
        }
    }
    needed
}

/// How many times a wave runs each instruction, if it enters both arms of every branch. `None` in a
/// loop whose trip count is not proved.
pub fn executions(program: &Program) -> Vec<Option<u64>> {
    let flow = &program.flow;
    let mut counts = vec![Some(0u64); flow.blocks.len()];
    flow.order.iter().for_each(|block| counts[*block] = Some(1));
    if !flow.is_regular {
        counts.fill(None);
    } else if !flow.loops.is_empty() {
        let steps = flow.blocks.iter().map(|block| {
            program.code[block.code.clone()]
                .iter()
                .flat_map(steps)
                .collect()
        });
        let mut counting = Counting {
            program,
            steps: steps.collect(),
            at_end: vec![None; flow.blocks.len()],
        };
        counting.propagate();
        for counted in &flow.loops {
            let trips = counting.trips(counted);
            for &block in &counted.blocks {
                let runs = trips.map(|(exit, trips)| {
                    trips - u64::from(block != exit && flow.dominates(exit, block))
                });
                counts[block] = counts[block]
                    .zip(runs)
                    .and_then(|(outer, runs)| outer.checked_mul(runs));
            }
        }
    }
    flow.blocks
        .iter()
        .zip(counts)
        .flat_map(|(block, count)| block.code.clone().map(move |_| count))
        .collect()
}
