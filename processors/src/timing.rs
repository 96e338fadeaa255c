//! What the timing model knows of an AMD GPU. Each figure has its source, or says that it has none.

/// Where a figure comes from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Source {
    Published(&'static str),
    /// A guess. No source was found.
    Assumed,
    /// Chosen by `scripts/check timing --fit`, on the published times of one series of SGEMMs.
    Fitted,
}

use Source::{Assumed, Fitted, Published};

const CALCULATOR: Source = Published("ROCm/amd_matrix_instruction_calculator");
const TRACES: Source = Published("tinygrad's sqtt_enc.py, from thread traces of a 7900 XTX");
const MESA: Source = Published("Mesa, aco_statistics.cpp");
const LATENCIES: Source = Published("Chips and Cheese, Latency Testing is Hard");
const HALO: Source = Published("Chips and Cheese, on Strix Halo");
const H3: Source = Published("zacharydenton/h3-hrx, docs/attention-int8-45.md");
const HRXDB: Source = Published("zacharydenton/hrxdb, results/README.md");
const HRX_RS: Source = Published("zacharydenton/hrx-rs, scripts/CACHE-RESIDENCY.md");
const PYHIP: Source = Published("tingqli/pyhip, docs/mem_latency.md, of an MI308X");
const SHEET: Source = Published("AMD's product sheet");

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Figure(pub f64, pub Source);

macro_rules! timing {
    ($($(#[$comment:meta])* $name:ident,)*) => {
        /// Times are in cycles, unless the name has a unit. A *processor* has four SIMDs: it is a
        /// workgroup processor of RDNA, or a compute unit of CDNA.
        #[derive(Clone, Copy, Debug, PartialEq)]
        pub struct Timing {
            /// The product whose clock and memory these are.
            pub product: &'static str,
            /// Whether its estimates have been compared with times from hardware.
            pub is_validated: bool,
            /// Vector instructions run while a matrix instruction does.
            pub has_matrix_pipe: bool,
            /// Stores have a wait counter of their own.
            pub has_store_counter: bool,
            $($(#[$comment])* pub $name: Figure,)*
        }

        impl Timing {
            pub fn figures(&mut self) -> Vec<(&'static str, &mut Figure)> {
                vec![$((stringify!($name), &mut self.$name),)*]
            }
        }
    };
}

timing! {
    clock_ghz,
    processors,
    /// What a launch costs beside its workgroups.
    launch_ns,
    /// From a free place until the first instruction of the workgroup that takes it.
    workgroup_start,
    /// Between two instructions of one wave.
    issue,
    /// How long 32 lanes hold the vector unit.
    vector_cycles,
    /// The same for a multiply-add of `f32` at its best, in a pair or packed.
    multiply_add_cycles,
    /// What the result of a vector instruction takes beyond that.
    vector_delay,
    /// How many times slower these are than a plain vector instruction.
    integer_multiply_factor,
    integer64_factor,
    float64_factor,
    transcendental_factor,
    transcendental_delay,
    scalar_latency,
    branch,
    taken_branch,
    barrier,
    /// Multiply-adds in a cycle, by the bits of a factor.
    matrix32_rate,
    matrix16_rate,
    matrix8_rate,
    matrix4_rate,
    matrix_delay,
    /// The accesses that one SIMD may have waiting for LDS, and likewise for the first cache.
    queue_length,
    lds_latency,
    /// One round of the 32 banks.
    lds_round,
    /// How long 32 lanes hold their SIMD's path to LDS, by the bits of each.
    lds_path32,
    lds_path64,
    lds_path128,
    /// How many times slower LDS is in WGP mode.
    wgp_lds_factor,
    /// The first cache, of one compute unit.
    l0_bytes,
    l0_latency,
    /// For each line of 128 bytes.
    l0_line,
    scalar_cache_latency,
    l2_bytes,
    l2_latency,
    /// To one processor.
    l2_bytes_per_cycle,
    last_cache_bytes,
    last_cache_latency,
    last_cache_gb_s,
    dram_latency,
    dram_gb_s,
    store_latency,
}

const KIB: f64 = 1024.0;
const MIB: f64 = KIB * KIB;

pub(crate) const GFX1100: Timing = Timing {
    product: "Radeon RX 7900 XTX",
    is_validated: true,
    has_matrix_pipe: false,
    has_store_counter: true,
    clock_ghz: Figure(2.2, Fitted),
    processors: Figure(48.0, SHEET),
    launch_ns: Figure(2000.0, Assumed),
    workgroup_start: Figure(100.0, Assumed),
    issue: Figure(1.0, TRACES),
    vector_cycles: Figure(1.0, TRACES),
    multiply_add_cycles: Figure(0.5, MESA),
    vector_delay: Figure(4.0, TRACES),
    integer_multiply_factor: Figure(4.0, MESA),
    integer64_factor: Figure(2.0, MESA),
    float64_factor: Figure(16.0, Assumed),
    transcendental_factor: Figure(4.0, TRACES),
    transcendental_delay: Figure(6.0, TRACES),
    scalar_latency: Figure(2.0, TRACES),
    branch: Figure(3.0, TRACES),
    taken_branch: Figure(10.0, TRACES),
    barrier: Figure(12.0, TRACES),
    // It has no such instruction.
    matrix32_rate: Figure(32.0, Assumed),
    matrix16_rate: Figure(128.0, CALCULATOR),
    matrix8_rate: Figure(128.0, CALCULATOR),
    matrix4_rate: Figure(256.0, CALCULATOR),
    matrix_delay: Figure(2.0, TRACES),
    queue_length: Figure(8.0, TRACES),
    lds_latency: Figure(31.0, TRACES),
    lds_round: Figure(1.0, Assumed),
    lds_path32: Figure(1.0, TRACES),
    lds_path64: Figure(4.0, TRACES),
    lds_path128: Figure(6.0, TRACES),
    wgp_lds_factor: Figure(1.2, Fitted),
    l0_bytes: Figure(32.0 * KIB, Assumed),
    l0_latency: Figure(80.0, Assumed),
    l0_line: Figure(1.0, Assumed),
    scalar_cache_latency: Figure(40.0, Assumed),
    l2_bytes: Figure(6.0 * MIB, Assumed),
    l2_latency: Figure(220.0, Assumed),
    l2_bytes_per_cycle: Figure(64.0, Assumed),
    last_cache_bytes: Figure(96.0 * MIB, Assumed),
    last_cache_latency: Figure(375.0, LATENCIES),
    last_cache_gb_s: Figure(2400.0, Assumed),
    dram_latency: Figure(785.0, TRACES),
    // The product sheet has 960.
    dram_gb_s: Figure(850.0, Assumed),
    store_latency: Figure(325.0, TRACES),
};

/// A figure of one processor, taken for another.
const fn borrowed(figure: Figure) -> Figure {
    Figure(figure.0, Assumed)
}

/// Its SIMDs are taken to be gfx1100's.
pub(crate) const GFX1151: Timing = Timing {
    product: "Radeon 8060S",
    clock_ghz: Figure(2.5, H3),
    processors: Figure(20.0, HALO),
    l2_bytes: Figure(2.0 * MIB, HALO),
    last_cache_bytes: Figure(32.0 * MIB, HRX_RS),
    last_cache_latency: borrowed(GFX1100.last_cache_latency),
    last_cache_gb_s: Figure(829.0, HRX_RS),
    dram_latency: borrowed(GFX1100.dram_latency),
    dram_gb_s: Figure(233.0, HRXDB),
    store_latency: borrowed(GFX1100.store_latency),
    ..GFX1100
};

/// But for the matrix instructions, its SIMDs are taken to be gfx1100's.
pub(crate) const GFX1201: Timing = Timing {
    product: "Radeon RX 9070 XT",
    is_validated: false,
    clock_ghz: Figure(2.7, Assumed),
    processors: Figure(32.0, Assumed),
    matrix16_rate: Figure(256.0, CALCULATOR),
    matrix8_rate: Figure(512.0, CALCULATOR),
    matrix4_rate: Figure(1024.0, Assumed),
    l2_bytes: Figure(8.0 * MIB, Assumed),
    last_cache_bytes: Figure(64.0 * MIB, Assumed),
    last_cache_gb_s: Figure(2000.0, Assumed),
    dram_gb_s: Figure(580.0, Assumed),
    ..GFX1151
};

pub(crate) const GFX942: Timing = Timing {
    product: "Instinct MI300X",
    is_validated: false,
    has_matrix_pipe: true,
    has_store_counter: false,
    clock_ghz: Figure(2.1, Assumed),
    processors: Figure(304.0, Assumed),
    launch_ns: Figure(2000.0, Assumed),
    workgroup_start: Figure(100.0, Assumed),
    issue: Figure(4.0, Assumed),
    vector_cycles: Figure(2.0, Assumed),
    multiply_add_cycles: Figure(1.0, Assumed),
    vector_delay: Figure(0.0, Assumed),
    integer_multiply_factor: Figure(4.0, Assumed),
    integer64_factor: Figure(2.0, Assumed),
    float64_factor: Figure(1.0, Assumed),
    transcendental_factor: Figure(4.0, Assumed),
    transcendental_delay: Figure(0.0, Assumed),
    scalar_latency: Figure(4.0, Assumed),
    branch: Figure(4.0, Assumed),
    taken_branch: Figure(16.0, Assumed),
    barrier: Figure(12.0, Assumed),
    matrix32_rate: Figure(32.0, Assumed),
    matrix16_rate: Figure(256.0, CALCULATOR),
    matrix8_rate: Figure(512.0, Assumed),
    // It has no such instruction.
    matrix4_rate: Figure(512.0, Assumed),
    matrix_delay: Figure(0.0, Assumed),
    queue_length: Figure(8.0, Assumed),
    lds_latency: Figure(52.0, PYHIP),
    lds_round: Figure(1.0, Assumed),
    lds_path32: Figure(2.0, PYHIP),
    lds_path64: Figure(4.0, PYHIP),
    lds_path128: Figure(8.0, PYHIP),
    // It has no such mode.
    wgp_lds_factor: Figure(1.0, Assumed),
    l0_bytes: Figure(32.0 * KIB, Assumed),
    l0_latency: Figure(120.0, Assumed),
    l0_line: Figure(2.0, Assumed),
    scalar_cache_latency: Figure(40.0, Assumed),
    // Each of its eight dies has 4 MiB, which the model takes for one cache.
    l2_bytes: Figure(32.0 * MIB, Assumed),
    l2_latency: Figure(220.0, Assumed),
    l2_bytes_per_cycle: Figure(64.0, Assumed),
    last_cache_bytes: Figure(256.0 * MIB, Assumed),
    last_cache_latency: Figure(500.0, Assumed),
    last_cache_gb_s: Figure(12_000.0, Assumed),
    dram_latency: Figure(800.0, PYHIP),
    dram_gb_s: Figure(4200.0, Assumed),
    store_latency: Figure(400.0, Assumed),
};
