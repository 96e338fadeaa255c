//! Register moves, by the cause that their pattern shows.

use super::{Class, Family, Program, Registers};
use crate::evidence::SourceOp;

pub struct Move {
    pub at: usize,
    pub cause: &'static str,
    /// The registers that it writes.
    pub units: u64,
}

/// Whether the instruction at `at` is the last in its loop to write registers that the next
/// iteration reads.
fn is_carried(program: &Program, registers: Registers, at: usize) -> bool {
    let Some(inner) = program.flow.innermost(program.flow.block_of(at)) else {
        return false;
    };
    let start = program.flow.blocks[inner.header].code.start;
    let first_touch = program.code.iter().take(at + 1).skip(start).find_map(|it| {
        let is_read = it.reads().any(|it| it.overlaps(registers));
        (is_read || it.writes().any(|it| it.overlaps(registers))).then_some(is_read)
    });
    first_touch == Some(true)
        && program.carried_writer(registers.numbers().start, start) == Some(at)
}

/// Each half of a pair is a move of its own. Moves of the execution mask are none.
pub fn moves(program: &Program, ops: &[SourceOp]) -> Vec<Move> {
    let mut moves = Vec::new();
    for block in &program.flow.blocks {
        let joins = block
            .successors
            .iter()
            .any(|it| program.flow.blocks[*it].predecessors.len() > 1);
        let is_work = |index: &usize| {
            let family = program.code[*index].class.family;
            !matches!(
                family,
                Family::Move
                    | Family::ScalarAlu
                    | Family::Wait
                    | Family::Insertion
                    | Family::Branch
                    | Family::Control
            )
        };
        let last_work = block.code.clone().rfind(is_work);
        for at in block.code.clone() {
            let instruction = &program.code[at];
            let source_op = instruction.raw.source.map(|it| ops[it].name);
            for (index, part) in instruction.parts.iter().enumerate() {
                let family = if index == 0 {
                    instruction.class.family
                } else {
                    Class::of(part.mnemonic).family
                };
                let (Family::Move, Some(to), Some(from)) =
                    (family, part.writes.first(), part.operands.get(1))
                else {
                    continue;
                };
                let cause = match (Registers::parse(from), source_op) {
                    (None, _) if from.starts_with(char::is_alphabetic) => continue,
                    (None, _) => "constant_materialization",
                    (Some(from), _) if from.file != to.file => "operand_bank_materialization",
                    _ if joins && last_work < Some(at) => "branch_edge",
                    _ if is_carried(program, *to, at) => "branch_edge",
                    (_, Some("vector.slice" | "vector.extract" | "vector.deinterleave")) => {
                        "low_slice"
                    }
                    (
                        _,
                        Some(
                            "vector.concat"
                            | "vector.from_elements"
                            | "vector.insert"
                            | "vector.interleave"
                            | "vector.fragment.repack",
                        ),
                    ) => "low_concat",
                    _ => "unknown",
                };
                moves.push(Move {
                    at,
                    cause,
                    units: to.numbers().len() as u64,
                });
            }
        }
    }
    moves
}
