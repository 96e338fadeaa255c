//! How the ops of the source were expanded.

use super::{
    native,
    rows::{add_rows, add_to_table},
};
use crate::{
    evidence::{Kernel, ReportMode},
    isa::{Class, Family, Part},
    json::grouped,
    schema::{Selection, SelectionSummary, SourceLow, new},
};

pub fn add(kernel: &Kernel, mode: ReportMode, source: &mut SourceLow) {
    let summaries = grouped(&kernel.ops, |op| op.kind).into_iter().map(|ops| {
        new!(SelectionSummary {
            source_op: ops[0].name,
            source_op_kind: ops[0].kind,
            selection: "rule",
            selected_op_count: ops.len(),
            emitted_low_op_count: ops.iter().map(|op| op.emitted).sum::<u64>(),
            maximum_emitted_low_op_count: ops.iter().map(|op| op.emitted).max(),
        })
    });
    add_to_table(&mut source.selection_summaries, &kernel.symbol, summaries);
    if mode != ReportMode::Details {
        return;
    }
    let mut instructions = vec![Vec::new(); kernel.ops.len()];
    let code = kernel.code.as_ref().filter(|code| code.is_traced);
    for instruction in code.iter().flat_map(|code| &code.instructions) {
        if let Some(op) = instruction.source {
            instructions[op].push(&*instruction.text);
        }
    }
    let selections = kernel.ops.iter().zip(instructions).map(|(op, texts)| {
        let mut mnemonics = texts.iter().map(|text| Part::parse(text).mnemonic);
        let matrix = mnemonics.find(|it| Class::of(it).family == Family::Matrix);
        let layout = op.native.as_deref().map(native::describe);
        new!(Selection {
            source_op: op.name,
            selection: "rule",
            descriptor_key: matrix.map(|it| format!("amdgpu.{it}")),
            emitted_low_op_count: op.emitted,
            instruction_count: code.map(|_| texts.len()),
            value: &op.value,
            location: op.place.as_ref(),
            layout: layout.unwrap_or_default(),
        })
    });
    add_rows(&mut source.rows, &kernel.symbol, selections);
}
