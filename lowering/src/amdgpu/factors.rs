//! Loads each factor from workgroup memory a few products before the first that needs it.
//!
//! The scheduler loads all of a stage's factors at once where registers allow, and each at the last
//! moment where they do not. The first takes registers for nothing, and the second waits for every load.

use super::{WORKGROUP, batches};
use crate::foreign::ir::{Function, Value, intrinsic_of, is_plain_access, is_pure, operands};
use inkwell::values::{InstructionOpcode::*, InstructionValue};
use rustc_hash::FxHashSet;

/// Of a function whose products are MFMAs.
pub const SETTING: &str = "loom-leads-factors";

#[derive(Clone, Copy)]
struct Pace {
    /// The products by which a load leads. They take about as long as it does.
    lead: usize,
    /// What may pass the scheduling barriers, in LLVM's bits.
    passing: i64,
}

/// Scalar and transcendental instructions, and accesses to global memory.
const UNRELATED: i64 = 0x474;
const VECTOR_INSTRUCTIONS: i64 = 2;

const OF_MFMA: Pace = Pace {
    lead: 3,
    passing: UNRELATED | VECTOR_INSTRUCTIONS,
};
/// For factors that the halves of a wave join. Joining one early would take twice its registers. For
/// other WMMAs the scheduler's own order is as good.
const OF_JOINED: Pace = Pace {
    lead: 1,
    passing: UNRELATED,
};

type Instruction<'a> = InstructionValue<'a>;

fn is_product(instruction: Instruction) -> bool {
    intrinsic_of(instruction).is_some_and(|it| it.contains(".mfma.") || it.contains(".wmma."))
}

fn is_stage_load(instruction: Instruction) -> bool {
    instruction.get_opcode() == Load
        && is_plain_access(instruction)
        && Value::operand_of(instruction, 0).and_then(Value::address_space) == Some(WORKGROUP)
}

/// Takes `root` and all that it needs out of `left`, with each instruction after its operands.
fn take<'a>(root: Instruction<'a>, left: &mut FxHashSet<Instruction<'a>>) -> Vec<Instruction<'a>> {
    let (mut taken, mut pending) = (Vec::new(), vec![(root, false)]);
    while let Some((instruction, is_ready)) = pending.pop() {
        if is_ready {
            taken.push(instruction);
        } else if left.remove(&instruction) {
            pending.push((instruction, true));
            pending.extend(operands(instruction).filter_map(|it| Some((it.instruction()?, false))));
        }
    }
    taken
}

/// `stretch` only loads from workgroup memory and computes, and `end` follows it.
fn order<'a>(
    function: Function<'a>,
    stretch: &[Instruction<'a>],
    end: Instruction<'a>,
    Pace { lead, passing }: Pace,
) {
    let products = Vec::from_iter(stretch.iter().copied().filter(|it| is_product(*it)));
    let mut left = FxHashSet::from_iter(stretch.iter().copied());
    let loads = |product: &Instruction<'a>| {
        Vec::from_iter(
            take(*product, &mut left)
                .into_iter()
                .filter(|it| is_stage_load(*it)),
        )
    };
    let loads = Vec::from_iter(products.iter().map(loads));
    if loads.iter().skip(lead + 1).all(Vec::is_empty) {
        return;
    }
    let mut left = FxHashSet::from_iter(stretch.iter().copied());
    let mut place =
        |root| (take(root, &mut left).into_iter()).for_each(|it| function.move_before(it, end));
    let fence = || {
        let b = function.at(end);
        b.perform("llvm.amdgcn.sched.barrier", &[b.int(32, passing)]);
    };
    for (number, product) in products.iter().enumerate() {
        let first = if number == 0 { 0 } else { number + lead };
        let due = Vec::from_iter(loads.iter().take(number + lead + 1).skip(first).flatten());
        if !due.is_empty() {
            if number > 0 {
                fence();
            }
            due.into_iter().for_each(|it| place(*it));
            fence();
        }
        place(*product);
    }
    stretch.iter().copied().for_each(place);
}

pub fn lead(function: Function) {
    // A kernel that gives up its batches for a spill gives up this order too.
    if !function.has_setting(batches::SETTING) {
        return;
    }
    let is_mfma = function.has_setting(SETTING);
    for block in function.blocks() {
        let instructions = Vec::from_iter(block.get_instructions());
        for part in instructions.split_inclusive(|it| !is_pure(*it) && !is_stage_load(*it)) {
            let (end, stretch) = part.split_last().expect("a part has its end");
            let joins = |it: &Instruction| intrinsic_of(*it) == Some("llvm.amdgcn.permlane64");
            if stretch.iter().any(|it| is_product(*it)) && (is_mfma || stretch.iter().any(joins)) {
                order(
                    function,
                    stretch,
                    *end,
                    if is_mfma { OF_MFMA } else { OF_JOINED },
                );
            }
        }
    }
}
