//! CPU instruction sets.

use crate::{MatrixUnit, Processor};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Isa {
    /// What a kernel means here, unless a GPU is imitated. Its name is that of `cpu:x86-64-v3`.
    pub processor: Processor,
    /// These three are LLVM's.
    pub triple: &'static str,
    pub model: &'static str,
    pub features: &'static str,
    /// The vector registers that a matrix product keeps its sums in, which is half of them.
    pub accumulator_bytes: usize,
}

/// Any subgroup size and any lane layout would do, so these are the ones that programs expect.
pub const fn cpu(name: &'static str, satisfies: &'static [&'static str]) -> Processor {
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

pub static PORTABLE: [Isa; 5] = [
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

/// WebAssembly, whose code comes from the lowering for CPUs. Its atomics are plain accesses.
pub static WASM: Isa = Isa {
    processor: cpu("simd128", &[]),
    triple: "wasm32-unknown-unknown",
    model: "mvp",
    features: "+simd128,+bulk-memory,+bulk-memory-opt,+multivalue,+mutable-globals,\
        +nontrapping-fptoint,+sign-ext",
    accumulator_bytes: 128,
};

/// What the CPU of the compiling machine is called, with all its features.
pub const NATIVE: &str = "native";

/// The portable instruction sets that this machine has, the richest first.
pub fn of_this_machine() -> &'static [&'static str] {
    #[cfg(target_arch = "x86_64")]
    {
        macro_rules! has {
            ($($feature:tt)*) => { $(is_x86_feature_detected!($feature))&&* };
        }
        let lacking = match has!("avx2" "bmi2" "f16c" "fma") {
            true if has!("avx512bw" "avx512cd" "avx512dq" "avx512vl") => 0,
            true => 1,
            false => 2,
        };
        &["x86-64-v4", "x86-64-v3", "x86-64"][lacking..]
    }
    #[cfg(not(target_arch = "x86_64"))]
    match std::env::consts::ARCH {
        "aarch64" => &["aarch64"],
        _ => &[],
    }
}
