//! What the model says of a launch.

use crate::{
    code::{self, Op},
    replay::{Cycles, Replayed, SIMDS, replay},
    sample::Sampled,
};
use loom_processors::timing::Timing;
use loom_report::isa::Unit;
use serde::{Deserialize, Serialize};
use std::{fmt, iter::Sum};

/// The least doubt of a time, as a factor: on a processor that is validated, and on another.
const DOUBT: [f64; 2] = [1.25, 1.5];
/// The factors of the latencies of memory, and of the cycles of LDS, at the two ends.
const FAST: [f64; 2] = [0.7, 0.75];
const SLOW: [f64; 2] = [1.4, 1.33];
/// A part that is busy for this share of a launch is its bound.
const SATURATED: f64 = 0.7;
/// One time is surely below another at this ratio, or at the second if that holds at both ends too.
const CLEAR_RATIOS: [f64; 2] = [0.9, 0.98];

/// What limits a launch.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Bound {
    Dram,
    /// The bandwidth of a cache.
    Cache,
    Matrix,
    Vector,
    Scalar,
    Lds,
    /// No part is saturated, and the waves wait for memory or for results.
    Latency,
    /// The same, but they wait for each other.
    Barriers,
    /// It takes longer to start than to run.
    Launch,
}

impl fmt::Display for Bound {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Dram => f.write_str("DRAM"),
            Self::Lds => f.write_str("LDS"),
            other => f.write_str(&format!("{other:?}").to_lowercase()),
        }
    }
}

/// The share of the launch for which each part is busy.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Utilization {
    pub dram: f64,
    pub cache: f64,
    pub matrix: f64,
    pub vector: f64,
    pub scalar: f64,
    pub lds: f64,
}

/// An estimated time and its uncertainty, in nanoseconds.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Span {
    pub estimated_ns: f64,
    /// Where the real time is thought to lie.
    pub low_ns: f64,
    pub high_ns: f64,
    /// With short latencies and a fast LDS, and with the opposite. Compare like with like.
    pub fast_end_ns: f64,
    pub slow_end_ns: f64,
}

impl Span {
    /// Whether it is shorter by more than the model can get wrong between two kernels.
    pub fn is_surely_below(&self, other: &Self) -> bool {
        let ratio = self.estimated_ns / other.estimated_ns;
        let at_ends = [
            self.fast_end_ns / other.fast_end_ns,
            self.slow_end_ns / other.slow_end_ns,
        ];
        ratio < CLEAR_RATIOS[0]
            || at_ends
                .iter()
                .chain([&ratio])
                .all(|it| *it < CLEAR_RATIOS[1])
    }
}

/// That of launches which follow one another.
impl Sum for Span {
    fn sum<I: Iterator<Item = Self>>(spans: I) -> Self {
        spans.fold(Self::default(), |a, b| Self {
            estimated_ns: a.estimated_ns + b.estimated_ns,
            low_ns: a.low_ns + b.low_ns,
            high_ns: a.high_ns + b.high_ns,
            fast_end_ns: a.fast_end_ns + b.fast_end_ns,
            slow_end_ns: a.slow_end_ns + b.slow_end_ns,
        })
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Estimate {
    #[serde(flatten)]
    pub time: Span,
    pub bound: Bound,
    /// The time of the bytes that DRAM must move, or of the multiply-adds at their peak rate, whichever
    /// is longer, over the estimate.
    pub roofline_share: f64,
    pub utilization: Utilization,
    pub dram_bytes: u64,
    /// Those that a processor of four SIMDs holds at once, and their waves on each SIMD.
    pub resident_workgroups: usize,
    pub waves_per_simd: f64,
    pub traced_workgroups: usize,
    /// Those of the whole launch.
    pub cycles: Cycles,
    /// The address and the cycles of each instruction that has some.
    #[serde(skip)]
    pub instructions: Vec<(u64, Cycles)>,
}

fn varied(timing: &Timing, [memory, lds]: [f64; 2]) -> Timing {
    let mut timing = *timing;
    let latencies = [
        &mut timing.l0_latency,
        &mut timing.scalar_cache_latency,
        &mut timing.l2_latency,
        &mut timing.last_cache_latency,
        &mut timing.dram_latency,
        &mut timing.store_latency,
    ];
    latencies.into_iter().for_each(|it| it.0 *= memory);
    let rates = [
        &mut timing.lds_round,
        &mut timing.lds_path32,
        &mut timing.lds_path64,
        &mut timing.lds_path128,
    ];
    rates.into_iter().for_each(|it| it.0 *= lds);
    timing
}

fn nanoseconds(replayed: &Replayed, timing: &Timing) -> f64 {
    timing.launch_ns.0 + replayed.cycles / timing.clock_ghz.0
}

fn utilization(replayed: &Replayed, ops: &[Op], cycles: f64) -> Utilization {
    let busy = |unit| {
        let own = (ops.iter().zip(&replayed.issues)).filter(|it| it.0.cost.unit == unit);
        own.fold(0.0, |sum, (op, issues)| sum + op.cost.busy * issues) / cycles
    };
    Utilization {
        dram: replayed.dram / cycles,
        cache: replayed.caches / cycles,
        matrix: busy(Unit::Matrix),
        vector: busy(Unit::Vector).max(busy(Unit::Transcendental)),
        scalar: busy(Unit::Scalar),
        lds: replayed.lds / cycles,
    }
}

fn bound(busy: &Utilization, cycles: &Cycles, timing: &Timing) -> Bound {
    let arithmetic = (
        match timing.has_matrix_pipe {
            true => busy.matrix.max(busy.vector),
            false => busy.matrix + busy.vector,
        },
        match busy.matrix > busy.vector {
            true => Bound::Matrix,
            false => Bound::Vector,
        },
    );
    let others = [
        (busy.dram, Bound::Dram),
        (busy.cache, Bound::Cache),
        (busy.scalar, Bound::Scalar),
        (busy.lds, Bound::Lds),
    ];
    let busiest = (others.into_iter()).fold(arithmetic, |a, b| if b.0 > a.0 { b } else { a });
    let launch = timing.launch_ns.0 * timing.clock_ghz.0;
    match busiest {
        (SATURATED.., part) => part,
        _ if 2.0 * launch > cycles.total() => Bound::Launch,
        _ if cycles.barrier > cycles.memory + cycles.lds + cycles.dependence => Bound::Barriers,
        _ => Bound::Latency,
    }
}

impl Sampled<'_> {
    /// The estimated time alone, with other figures than the processor's own.
    pub fn nanoseconds(&self, timing: &Timing) -> f64 {
        let ops = code::ops(self.kernel, timing);
        nanoseconds(&replay(self, &ops, timing), timing)
    }

    fn span(&self, estimated_ns: f64, timing: &Timing) -> Span {
        let [fast_end_ns, slow_end_ns] =
            [FAST, SLOW].map(|it| self.nanoseconds(&varied(timing, it)));
        let doubt = DOUBT[usize::from(!timing.is_validated)];
        Span {
            estimated_ns,
            low_ns: fast_end_ns.min(estimated_ns / doubt),
            high_ns: slow_end_ns.max(estimated_ns * doubt),
            fast_end_ns,
            slow_end_ns,
        }
    }

    pub fn estimate(&self, timing: &Timing) -> Estimate {
        let (ops, placement) = (code::ops(self.kernel, timing), self.placement);
        let replayed = replay(self, &ops, timing);
        let time = self.span(nanoseconds(&replayed, timing), timing);
        let total = time.estimated_ns * timing.clock_ghz.0;
        let mut cycles = Cycles::default();
        replayed.ops.iter().for_each(|it| cycles += *it);
        cycles.start += (total - cycles.total()).max(0.0);
        let utilization = utilization(&replayed, &ops, total);
        // At the roofline, every processor has as much to do as every other.
        let evenly = placement.all as f64 / (placement.own as f64 * timing.processors.0);
        let products = ops.iter().zip(&replayed.issues);
        let products: f64 = products
            .map(|(op, issues)| op.cost.arithmetic * issues)
            .sum();
        let transfer = self.reuse.least_dram_bytes / timing.dram_gb_s.0 / time.estimated_ns;
        let spent = ops.iter().map(|it| it.address).zip(replayed.ops);
        let waves = placement.resident * self.samples[0].waves.len();
        Estimate {
            time,
            bound: bound(&utilization, &cycles, timing),
            roofline_share: transfer.max(products * evenly / total),
            utilization,
            dram_bytes: self.reuse.dram_bytes as u64,
            resident_workgroups: placement.resident,
            waves_per_simd: waves as f64 / SIMDS as f64,
            traced_workgroups: self.samples.len(),
            cycles,
            instructions: spent.filter(|it| it.1.total() > 0.0).collect(),
        }
    }
}
