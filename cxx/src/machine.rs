//! The processor that a unit is read for, and the macros that tell a unit of it.

use loom_processors::{Processor, amd::Gpu};

/// What a unit can learn of its target.
#[derive(Clone, Copy)]
pub struct Machine {
    pub processor: &'static Processor,
    pub subgroup_size: u32,
    /// A workgroup stays on one compute unit.
    pub cu_mode: bool,
    /// A CPU runs the code, whatever processor it imitates.
    pub is_cpu: bool,
}

/// What the names start with of the macros and the builtins that differ between AMD's processors.
const PREFIXES: [&str; 7] = [
    "__builtin_amdgcn_ds_bpermute",
    "__gfx",
    "__GFX",
    "__amdgcn_processor__",
    "__amdgcn_target_id__",
    "__AMDGCN_WAVEFRONT_SIZE",
    "__AMDGCN_CUMODE__",
];

/// Whether a text may mean something else for another of AMD's processors.
pub fn asks_for_processor(text: &str) -> bool {
    PREFIXES.iter().any(|it| text.contains(it))
}

impl Machine {
    pub(crate) fn is_amd(&self) -> bool {
        Gpu::find(self.processor.name).is_some()
    }

    /// The most lanes among which `ds_bpermute` moves words.
    pub(crate) fn permuted_lanes(&self) -> u32 {
        match Gpu::find(self.processor.name) {
            Some(gpu) if !gpu.has_wide_permute => 32,
            _ => 64,
        }
    }

    /// A header with the macros that hipcc defines for the processor.
    pub(crate) fn header(&self) -> String {
        if !self.is_amd() {
            return String::new();
        }
        let (name, lanes) = (self.processor.name, self.subgroup_size);
        let identifier = name.replace('-', "_");
        // The last two characters of an exact name are its minor version and its stepping.
        let major = (name.split_once('-')).map_or(&name[..name.len() - 2], |it| it.0);
        let cu_mode = u8::from(self.cu_mode || !self.processor.has_wgp_mode);
        let macros = [
            "__AMD__ 1".into(),
            "__AMDGPU__ 1".into(),
            "__AMDGCN__ 1".into(),
            format!("__{identifier}__ 1"),
            format!("__{}__ 1", major.to_uppercase()),
            format!("__amdgcn_processor__ \"{identifier}\""),
            format!("__amdgcn_target_id__ \"{name}\""),
            format!("__AMDGCN_CUMODE__ {cu_mode}"),
            format!("__AMDGCN_WAVEFRONT_SIZE__ {lanes}"),
            format!("__AMDGCN_WAVEFRONT_SIZE {lanes}"),
        ];
        macros.map(|it| format!("#define {it}\n")).concat()
    }
}
