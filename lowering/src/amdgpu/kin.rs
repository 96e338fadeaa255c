//! Code for a processor that LLVM 22.1 lacks is generated for a relative, and then labelled as its own.
//!
//! `shim/kin.cpp` changes the instructions that differ. `scripts/check kin` compares the result with
//! what a newer LLVM assembles for the processor itself.

use loom_processors::amd::Gpu;
use object::{LittleEndian as LE, elf::FileHeader64};
use std::mem::offset_of;

/// The pass that joins accesses to workgroup memory at two distant addresses.
pub const JOINING_PASS: &str = "si-load-store-opt";

/// Where a kernel descriptor says that clamping gives zero for a NaN. That is always so where there
/// is no IEEE mode, and the bit means something else.
const CLAMP_BIT: (usize, u8) = (50, 1 << 5);
const MODE_DIRECTIVES: [&str; 2] = [".amdhsa_dx10_clamp ", ".amdhsa_ieee_mode "];

pub fn target_name(processor: &str) -> String {
    format!("amdgcn-amd-amdhsa--{processor}")
}

/// The attributes of a function that tell the shim what to change.
pub fn attributes(gpu: &Gpu) -> impl Iterator<Item = &'static str> {
    let wanted = [
        (gpu.writes_through, "loom-writes-through"),
        (gpu.has_moved_medians, "loom-moved-medians"),
        (gpu.lacks_two_addresses, "loom-single-addresses"),
    ];
    wanted.into_iter().filter_map(|it| it.0.then_some(it.1))
}

pub fn label_header(gpu: &Gpu, object: &mut [u8]) {
    let Some(kin) = gpu.kin else { return };
    let flags = offset_of!(FileHeader64<LE>, e_flags);
    object[flags] = kin.machine;
    // The version of a family's instruction set.
    object[flags + 3] = gpu.processor.is_generic().into();
}

pub fn label_descriptor(gpu: &Gpu, descriptor: &mut [u8]) {
    if gpu.has_moved_medians {
        descriptor[CLAMP_BIT.0] &= !CLAMP_BIT.1;
    }
}

pub fn label_assembly(gpu: &Gpu, text: Vec<u8>) -> Vec<u8> {
    let Some(kin) = gpu.kin else { return text };
    let [theirs, own] = [kin.name, gpu.processor.name].map(target_name);
    let text = String::from_utf8_lossy(&text);
    let lines = text.split_inclusive('\n').filter_map(|line| {
        let is_any = |keys: [&str; 2]| keys.iter().any(|key| line.trim_start().starts_with(key));
        if is_any([".amdgcn_target ", "amdhsa.target:"]) {
            return Some(line.replace(&theirs, &own));
        }
        if !gpu.has_moved_medians {
            return Some(line.into());
        }
        // The assembler takes the old names of other minima and maxima. All have their old opcodes.
        let line = line.replace("v_dual_min_f32 ", "v_dual_min_num_f32 ");
        (!is_any(MODE_DIRECTIVES)).then(|| line.replace("v_dual_max_f32 ", "v_dual_max_num_f32 "))
    });
    String::from_iter(lines).into_bytes()
}
