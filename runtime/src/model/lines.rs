//! Lays the cycles of instructions to source lines.

use loom_compiler::Artifact;
use loom_timing::{Cycles, Estimate};
use serde::{Deserialize, Serialize};
use std::collections::{BTreeMap, HashMap};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Line {
    pub file: String,
    pub line: u64,
    pub cycles: Cycles,
}

/// `entry` is the address of the kernel. An instruction that the report traces to no line is in none.
pub(super) fn of(estimate: &Estimate, artifact: &Artifact, entry: u64) -> Vec<Line> {
    let rows = (artifact.report()).and_then(|it| it.json()["instruction_rows"]["rows"].as_array());
    let places = rows.into_iter().flatten().filter_map(|row| {
        let location = &row["location"];
        let place = (location["file"].as_str()?, location["line"].as_u64()?);
        Some((entry + row["offset"].as_u64()?, place))
    });
    let (places, mut sums) = (HashMap::<_, _>::from_iter(places), BTreeMap::new());
    for (address, cycles) in &estimate.instructions {
        if let Some(place) = places.get(address) {
            *sums.entry(*place).or_insert(Cycles::default()) += *cycles;
        }
    }
    let mut lines = Vec::from_iter(sums.into_iter().map(|((file, line), cycles)| Line {
        file: file.into(),
        line,
        cycles,
    }));
    lines.sort_by(|a, b| b.cycles.total().total_cmp(&a.cycles.total()));
    lines
}
