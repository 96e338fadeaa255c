//! The answer to `vector.fragment.size`, which specialization needs before there is a kernel to lower.

use crate::matrix::{Format, MatrixInstruction, Operand, instructions_of};
use loom_dialects::words::MatrixElement;
use loom_passes::FragmentQuery;
use loom_processors::MatrixUnit;
use std::collections::BTreeSet;

/// Whether the instruction has such elements in that role.
fn takes(instruction: &MatrixInstruction, role: Operand, element: MatrixElement) -> bool {
    use MatrixElement::*;
    if role == Operand::Accumulator {
        return instruction.accumulator.name() == element.name();
    }
    instruction.format
        == match element {
            F32 => Format::F32,
            F16 => Format::F16,
            Bf16 => Format::BF16,
            F8E4M3 | F8E5M2 => Format::F8,
            I8 => Format::I8,
            I4 => Format::I4,
            I32 => return false,
        }
}

/// The units whose fragments a kernel may have, as `walk::layouts` chooses among them.
fn units(query: &FragmentQuery) -> Vec<MatrixUnit> {
    let native =
        |name: &str| loom_processors::all().find(|it| it.name == name && !it.borrows_layouts);
    let pinned = query.written_for.and_then(|name| native(name)?.matrix);
    match (pinned, native(query.processor)) {
        (Some(unit), _) => vec![unit],
        (None, Some(processor)) => Vec::from_iter(processor.matrix),
        (None, None) => {
            let peers = loom_processors::all()
                .filter(|it| it.subgroup_sizes.contains(&query.subgroup_size));
            let mut units = Vec::from_iter(peers.filter_map(|it| it.matrix));
            units.dedup();
            units
        }
    }
}

/// A processor that borrows layouts takes the least size, which holds no copies and no padding.
pub fn answer(query: FragmentQuery) -> Result<i64, String> {
    let (role, lanes) = (Operand::from(query.role), query.subgroup_size);
    let instructions = units(&query)
        .into_iter()
        .flat_map(|it| instructions_of(Some(it), lanes));
    let instructions = Vec::from_iter(instructions.filter(|it| takes(it, role, query.element)));
    let fitting = instructions
        .iter()
        .filter(|it| it.shape(role) == query.shape);
    if let Some(size) = fitting.map(|it| it.layout(role).elements.len()).min() {
        return Ok(size as i64);
    }
    let spelled = |[rows, columns]: [i64; 2]| format!("{rows}x{columns}");
    let mut message = format!(
        "{} in wave{lanes} has no {} {} fragment of `{}`",
        query.written_for.unwrap_or(query.processor),
        spelled(query.shape),
        query.role,
        query.element
    );
    let shapes = BTreeSet::from_iter(instructions.iter().map(|it| it.shape(role)));
    if !shapes.is_empty() {
        let shapes = Vec::from_iter(shapes.into_iter().map(spelled));
        message.push_str(&format!("; it has {}", shapes.join(", ")));
    }
    Err(message)
}
