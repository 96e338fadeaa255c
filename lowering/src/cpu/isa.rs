//! The table of CPU instruction sets.

use crate::{
    Processor,
    foreign::{self, LlvmTarget},
    matrix::MatrixUnit,
};
use std::sync::LazyLock;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Isa {
    /// What a kernel means here, unless a GPU is imitated. Its name is that of `cpu:x86-64-v3`.
    pub processor: Processor,
    triple: &'static str,
    model: &'static str,
    features: &'static str,
    /// The vector registers that a matrix product keeps its sums in, which is half of them.
    pub(super) accumulator_bytes: usize,
}

const HOST_NAME: &str = "native";

/// Any subgroup size and any lane layout would do, so these are the ones that programs expect.
const fn cpu(name: &'static str, satisfies: &'static [&'static str]) -> Processor {
    Processor {
        name,
        satisfies,
        subgroup_sizes: &[32, 64],
        workgroup_bytes: 1 << 20,
        matrix: Some(MatrixUnit::Wmma11),
        borrows_layouts: true,
        has_wgp_mode: false,
    }
}

const X86_64: Isa = Isa {
    processor: cpu("x86-64", &[]),
    triple: "x86_64-unknown-linux-gnu",
    model: "x86-64",
    features: "",
    accumulator_bytes: 128,
};

pub(super) static PORTABLE: [Isa; 5] = [
    X86_64,
    Isa {
        processor: cpu("x86-64-v3", &["x86-64"]),
        model: "x86-64-v3",
        accumulator_bytes: 256,
        ..X86_64
    },
    Isa {
        processor: cpu("x86-64-v4", &["x86-64-v3", "x86-64"]),
        model: "x86-64-v4",
        features: "-prefer-256-bit",
        accumulator_bytes: 1024,
        ..X86_64
    },
    Isa {
        processor: cpu("aarch64", &[]),
        triple: "aarch64-unknown-linux-gnu",
        model: "generic",
        features: "+neon",
        accumulator_bytes: 256,
    },
    Isa {
        processor: cpu("riscv64-v", &[]),
        triple: "riscv64-unknown-linux-gnu",
        model: "generic-rv64",
        features: "+m,+a,+f,+d,+c,+v,+zfhmin,+zvfhmin",
        accumulator_bytes: 256,
    },
];

static HOST: LazyLock<Isa> = LazyLock::new(|| {
    let [triple, model, features] = foreign::host();
    let has = |feature| features.split(',').any(|it| it == feature);
    let accumulator_bytes = if has("+avx512f") { 1024 } else { 256 };
    let satisfies: &[_] = match triple.split('-').next() {
        Some("x86_64")
            if ["+avx512bw", "+avx512cd", "+avx512dq", "+avx512vl"]
                .into_iter()
                .all(has) =>
        {
            &["x86-64-v4", "x86-64-v3", "x86-64"]
        }
        Some("x86_64") if ["+avx2", "+bmi2", "+f16c", "+fma"].into_iter().all(has) => {
            &["x86-64-v3", "x86-64"]
        }
        Some("x86_64") => &["x86-64"],
        Some("aarch64") => &["aarch64"],
        Some("riscv64") if has("+v") => &["riscv64-v"],
        _ => &[],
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
        processor: cpu(HOST_NAME, satisfies),
        triple: triple.leak(),
        model: model.leak(),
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

    pub(crate) fn named(name: &str) -> Option<&'static Self> {
        match name {
            HOST_NAME => Some(Self::host()),
            _ => PORTABLE.iter().find(|it| it.processor.name == name),
        }
    }

    pub(crate) fn is_host(&self) -> bool {
        self.processor.name == HOST_NAME
    }

    /// Whether this machine can run its code.
    pub fn runs_here(&self) -> bool {
        self.is_host() || HOST.processor.satisfies.contains(&self.processor.name)
    }

    pub(crate) fn llvm_target(&self) -> LlvmTarget {
        LlvmTarget {
            triple: self.triple.into(),
            processor: self.model.into(),
            features: self.features.into(),
            skipped_passes: Vec::new(),
            shielded_passes: Vec::new(),
        }
    }
}

/// All that code for this machine depends on, for the key of a cache.
pub fn host_description() -> String {
    format!("{} {} {}", HOST.triple, HOST.model, HOST.features)
}
