//! This machine's CPU, beside the portable instruction sets.

use crate::{
    Target,
    foreign::{self, LlvmTarget},
};
use loom_processors::cpu::{Isa, NATIVE, PORTABLE, cpu, of_this_machine};
use std::sync::LazyLock;

static HOST: LazyLock<Isa> = LazyLock::new(|| {
    let [triple, model, features] = foreign::host();
    let has = |feature| features.split(',').any(|it| it == feature);
    let accumulator_bytes = if has("+avx512f") { 1024 } else { 256 };
    let satisfies: &[_] = match triple.split('-').next() {
        Some("riscv64") if has("+v") => &["riscv64-v"],
        _ => of_this_machine(),
    };
    // Their conversion to bf16 flushes subnormals.
    let inexact = if triple.starts_with("x86_64") {
        ",-avx512bf16,-avxneconvert"
    } else {
        ""
    };
    let mut features: Vec<_> = features.split(',').collect();
    features.sort_unstable();
    let features = (features.join(",") + inexact).leak();
    Isa {
        processor: cpu(NATIVE, satisfies),
        triple: triple.leak(),
        model: model.leak(),
        features,
        accumulator_bytes,
    }
});

/// This machine's, with all its features.
pub fn host() -> &'static Isa {
    &HOST
}

pub fn all() -> impl Iterator<Item = &'static Isa> {
    std::iter::once(host()).chain(&PORTABLE)
}

pub fn named(name: &str) -> Option<&'static Isa> {
    match name {
        NATIVE => Some(host()),
        _ => PORTABLE.iter().find(|it| it.processor.name == name),
    }
}

pub fn of(target: &Target) -> &'static Isa {
    target.cpu.expect("the target is a CPU")
}

pub fn is_host(isa: &Isa) -> bool {
    isa.processor.name == NATIVE
}

/// Whether this machine can run its code.
pub fn runs_here(isa: &Isa) -> bool {
    is_host(isa) || HOST.processor.satisfies.contains(&isa.processor.name)
}

pub fn llvm_target(isa: &Isa) -> LlvmTarget {
    LlvmTarget {
        triple: isa.triple.into(),
        processor: isa.model.into(),
        features: isa.features.into(),
        skipped_passes: Vec::new(),
        shielded_passes: Vec::new(),
    }
}

/// All that code for this machine depends on, for the key of a cache.
pub fn host_description() -> String {
    format!("{} {} {}", HOST.triple, HOST.model, HOST.features)
}
