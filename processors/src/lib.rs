//! The table of processors. This is the only place that knows them by name: all other code asks for
//! a capability.
//!
//! This crate serves the compiler's own crates, and its interface may change in any release.

pub mod amd;
pub mod cpu;
pub mod nvidia;
pub mod timing;
pub mod vulkan;

/// All that decides what a kernel means on a processor. Its family's row has the rest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Processor {
    pub name: &'static str,
    /// The other processors and generic families whose programs it runs.
    pub satisfies: &'static [&'static str],
    /// The default first.
    pub subgroup_sizes: &'static [u32],
    /// The most that one workgroup can have.
    pub workgroup_bytes: u64,
    pub matrix: Option<MatrixUnit>,
    /// It expands the matrix instructions of other processors, with their lane layouts.
    pub borrows_layouts: bool,
    /// Two compute units pair up as a workgroup processor, unless the target asks for CU mode.
    pub has_wgp_mode: bool,
}

impl Processor {
    /// Whether it stands for a family, on each member of which its code runs.
    pub fn is_generic(&self) -> bool {
        self.satisfies.contains(&self.name)
    }
}

/// A generation of matrix hardware.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum MatrixUnit {
    /// RDNA3: every 16 lanes hold the whole of each factor.
    Wmma11,
    /// RDNA4.
    Wmma12,
    /// gfx1250.
    Wmma125,
    /// CDNA2 to CDNA4.
    Mfma2,
    Mfma3,
    Mfma4,
    /// NVIDIA's `mma.sync`, from sm_80 on.
    Mma,
    /// Vulkan's, for subgroups of 8 and 16, whose lanes hold a row or a column each.
    Cooperative,
}

impl MatrixUnit {
    /// What the names of its instructions start with, after AMD's `v_`.
    pub fn mnemonic(self) -> &'static str {
        match self {
            Self::Wmma11 | Self::Wmma12 | Self::Wmma125 => "wmma",
            Self::Mfma2 | Self::Mfma3 | Self::Mfma4 => "mfma",
            Self::Mma | Self::Cooperative => "mma",
        }
    }

    /// Whether integer factors may be unsigned, and integer sums may saturate.
    pub fn has_integer_modes(self) -> bool {
        matches!(
            self,
            Self::Wmma11 | Self::Wmma12 | Self::Mma | Self::Cooperative
        )
    }
}

/// Every processor that code can be compiled for, but for this machine's own CPU.
pub fn all() -> impl Iterator<Item = &'static Processor> {
    let nvidia = nvidia::GPUS.iter().map(|it| &it.processor);
    let cpus = cpu::PORTABLE.iter().chain([&cpu::WASM]);
    (amd::targets().chain(nvidia).chain([&vulkan::BASE])).chain(cpus.map(|it| &it.processor))
}

/// The processors that satisfy `wanted`, for a message.
pub fn names(wanted: impl Fn(&Processor) -> bool) -> String {
    Vec::from_iter(all().filter(|it| wanted(it)).map(|it| it.name)).join(", ")
}
