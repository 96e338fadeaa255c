//! NVIDIA GPUs.

use crate::{MatrixUnit, Processor};

pub struct Gpu {
    pub processor: Processor,
    /// Ten times its compute capability.
    capability: u32,
    /// Ten times the first version of PTX that has it, which the oldest drivers can load.
    pub ptx_version: u32,
}

const fn gpu(
    (name, satisfies): (&'static str, &'static [&'static str]),
    capability: u32,
    ptx_version: u32,
    workgroup_kibibytes: u64,
) -> Gpu {
    let processor = Processor {
        name,
        satisfies,
        subgroup_sizes: &[32],
        workgroup_bytes: workgroup_kibibytes << 10,
        matrix: Some(MatrixUnit::Mma),
        borrows_layouts: true,
        has_wgp_mode: false,
    };
    Gpu {
        processor,
        capability,
        ptx_version,
    }
}

/// The oldest first.
pub static GPUS: &[Gpu] = &[
    gpu(("sm_80", &[]), 80, 70, 163),
    gpu(("sm_86", &["sm_80"]), 86, 71, 99),
    gpu(("sm_89", &["sm_86", "sm_80"]), 89, 78, 99),
    gpu(("sm_90", &["sm_89", "sm_86", "sm_80"]), 90, 78, 227),
    gpu(
        ("sm_120", &["sm_90", "sm_89", "sm_86", "sm_80"]),
        120,
        87,
        99,
    ),
];

impl Gpu {
    pub fn of(processor: &Processor) -> &'static Self {
        let row = GPUS.iter().find(|it| it.processor.name == processor.name);
        row.expect("the processor is NVIDIA's")
    }
}

/// The newest processor whose PTX runs on a GPU of this compute capability.
pub fn for_capability(major: u32, minor: u32) -> Option<&'static Processor> {
    let runs = |gpu: &&Gpu| (gpu.capability / 10, gpu.capability % 10) <= (major, minor);
    GPUS.iter().rfind(runs).map(|it| &it.processor)
}
