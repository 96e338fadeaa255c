//! Lays the cycles of instructions to source lines.

use loom_compiler::Artifact;
use loom_evidence::LineTable;
use loom_timing::{Cycles, Estimate};
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Line {
    pub file: String,
    pub line: u64,
    pub cycles: Cycles,
}

/// An instruction that has no line in the code's table is in none.
pub(super) fn of(estimate: &Estimate, artifact: &Artifact) -> Vec<Line> {
    let (table, mut sums) = (LineTable::of(artifact.bytes()), BTreeMap::new());
    for (address, cycles) in &estimate.instructions {
        if let Some(place) = table.at(*address) {
            *sums
                .entry((&place.file, place.line))
                .or_insert(Cycles::default()) += *cycles;
        }
    }
    let mut lines = Vec::from_iter(sums.into_iter().map(|((file, line), cycles)| Line {
        file: file.into(),
        line: line.into(),
        cycles,
    }));
    lines.sort_by(|a, b| b.cycles.total().total_cmp(&a.cycles.total()));
    lines
}
