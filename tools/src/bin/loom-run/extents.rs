//! `--grid` and `--block`.

use anyhow::{Result, ensure};
use loom_runtime::Program;

/// A missing axis is 1.
pub fn parse(text: &str) -> Result<[u32; 3]> {
    ensure!(text.split(',').count() <= 3, "there are three axes");
    let mut extents = [1; 3];
    for (extent, word) in extents.iter_mut().zip(text.split(',')) {
        *extent = word.parse()?;
    }
    Ok(extents)
}

/// Gives values to the configuration that a C or C++ kernel with no launch attributes has for its
/// extents. A key stays as it is if it has a value, or if a source spells it, and so may define it.
pub fn bind(program: &mut Program, kernel: &str, grid: Option<[u32; 3]>, block: Option<[u32; 3]>) {
    // The grid of the launch may be empty, and that of the code may not.
    let grid = grid.map(|counts| counts.map(|it| it.max(1)));
    for (group, extents) in [("workgroup_count", grid), ("workgroup_size", block)] {
        let keys = ["x", "y", "z"].map(|axis| format!("{kernel}.{group}.{axis}"));
        let is_begun = program.config.contains_key(&keys[0]);
        let Some(extents) = extents.or(is_begun.then_some([1; 3])) else {
            continue;
        };
        for (key, extent) in keys.into_iter().zip(extents) {
            let mut texts = program.sources.iter().map(|it| it.contents());
            if !texts.any(|it| it.windows(key.len()).any(|it| it == key.as_bytes())) {
                program.config.entry(key).or_insert(extent.to_string());
            }
        }
    }
}
