//! The table of CPU instruction sets.

use crate::foreign::{self, LlvmTarget};
use std::sync::LazyLock;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Isa {
    /// As in `cpu:x86-64-v3`.
    pub name: &'static str,
    triple: &'static str,
    processor: &'static str,
    features: &'static str,
    /// The vector registers that a matrix product keeps its sums in, which is half of them.
    pub(super) accumulator_bytes: usize,
}

const X86_64: Isa = Isa {
    name: "x86-64",
    triple: "x86_64-unknown-linux-gnu",
    processor: "x86-64",
    features: "",
    accumulator_bytes: 128,
};

static PORTABLE: [Isa; 5] = [
    X86_64,
    Isa {
        name: "x86-64-v3",
        processor: "x86-64-v3",
        accumulator_bytes: 256,
        ..X86_64
    },
    Isa {
        name: "x86-64-v4",
        processor: "x86-64-v4",
        features: "-prefer-256-bit",
        accumulator_bytes: 1024,
        ..X86_64
    },
    Isa {
        name: "aarch64",
        triple: "aarch64-unknown-linux-gnu",
        processor: "generic",
        features: "+neon",
        accumulator_bytes: 256,
    },
    Isa {
        name: "riscv64-v",
        triple: "riscv64-unknown-linux-gnu",
        processor: "generic-rv64",
        features: "+m,+a,+f,+d,+c,+v,+zfhmin,+zvfhmin",
        accumulator_bytes: 256,
    },
];

static HOST: LazyLock<Isa> = LazyLock::new(|| {
    let [triple, processor, features] = foreign::host();
    let has = |feature| features.split(',').any(|it| it == feature);
    let accumulator_bytes = if has("+avx512f") { 1024 } else { 256 };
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
        name: "native",
        triple: triple.leak(),
        processor: processor.leak(),
        features,
        accumulator_bytes,
    }
});

impl Isa {
    /// This machine's, with all its features.
    pub fn host() -> &'static Self {
        &HOST
    }

    pub fn all() -> impl Iterator<Item = &'static Self> {
        std::iter::once(Self::host()).chain(&PORTABLE)
    }

    pub(crate) fn llvm_target(&self) -> LlvmTarget {
        LlvmTarget {
            triple: self.triple.into(),
            processor: self.processor.into(),
            features: self.features.into(),
            skipped_passes: &[],
        }
    }
}

/// All that code for this machine depends on, for the key of a cache.
pub fn host_description() -> String {
    format!("{} {} {}", HOST.triple, HOST.processor, HOST.features)
}
