//! What a kernel reads of its grid, and so the grids that its code is right for.

use crate::{Entry, Range, symbols::Symbols};
use loom_dialects::{Kind, Op, Text, words::Axis};
use rustc_hash::FxHashMap;

/// What a kernel may ask of its grid, by axis. Specialization folds such questions away.
#[derive(Clone, Copy, Debug, Default)]
pub struct GridReads {
    /// Where a workgroup lies in it.
    pub position: [bool; 3],
    /// How many workgroups it has.
    pub count: [bool; 3],
}

impl GridReads {
    /// By the kernel's symbol. `module` is linked, and not yet specialized.
    pub fn of_each_kernel(module: Op) -> FxHashMap<Text, Self> {
        let symbols = Symbols::of(module);
        let kernels = module.body().ops().filter(|op| op.is(Kind::KernelDef));
        kernels
            .filter_map(|it| Some((it.symbol_name()?, Self::of(it, &symbols))))
            .collect()
    }

    fn of(kernel: Op, symbols: &Symbols) -> Self {
        use Kind::*;
        let mut reads = Self::default();
        symbols.walk_reached(kernel, &mut |op| {
            let axes = match op.kind() {
                Some(KernelWorkgroupId | KernelWorkitemDispatchId | KernelClusterId) => {
                    &mut reads.position
                }
                Some(KernelWorkgroupCount | KernelClusterCount) => &mut reads.count,
                // What it prints is ordered by its workgroups.
                Some(KernelPrint) => return reads.position = [true; 3],
                _ => return,
            };
            axes[Axis::of(op).index()] = true;
        });
        reads
    }

    /// The workgroup counts for which code that was specialized for `entry` is right.
    pub fn valid_counts(&self, entry: &Entry) -> [Range; 3] {
        [0, 1, 2].map(|axis| match (self.count[axis], self.position[axis]) {
            (true, _) => entry.workgroup_count[axis],
            (false, true) => Range::new(1, entry.workgroup_count[axis].high),
            (false, false) => Range::FULL,
        })
    }
}
