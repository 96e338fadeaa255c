//! The unit that an instruction occupies, and for how long.

use super::{Decoded, Family};
use loom_processors::timing::Timing;

/// A part of a SIMD that takes one instruction at a time.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Unit {
    Vector,
    Transcendental,
    Matrix,
    Scalar,
    Lds,
    Memory,
    /// Waits, hints and the like.
    None,
}

/// In cycles. What memory adds depends on the addresses, and is not here.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Cost {
    pub unit: Unit,
    pub busy: f64,
    /// From its issue to its result.
    pub latency: f64,
    /// What its multiply-adds would take at the processor's peak rate.
    pub arithmetic: f64,
}

const TRANSCENDENTALS: [&str; 7] = ["exp", "log", "rcp", "rsq", "sqrt", "sin", "cos"];

/// The cycles of `v_wmma_f32_16x16x16_f16` and its like.
fn matrix_cycles(mnemonic: &str, timing: &Timing) -> f64 {
    let mut words = mnemonic.split('_').skip_while(|it| !it.contains('x'));
    let digits = |word: &str| {
        let word = word.trim_start_matches(char::is_alphabetic);
        let length = word.bytes().take_while(u8::is_ascii_digit).count();
        word[..length].parse::<f64>().unwrap_or(0.0)
    };
    let products: f64 = words.next().unwrap_or("").split('x').map(digits).product();
    let rate = match words.last().map_or(16.0, digits) as u32 {
        4 => timing.matrix4_rate,
        8 => timing.matrix8_rate,
        16 => timing.matrix16_rate,
        _ => timing.matrix32_rate,
    };
    products / rate.0
}

impl Cost {
    pub fn of(instruction: &Decoded, timing: &Timing, wave_size: u32) -> Self {
        let halves = f64::from(wave_size / 32);
        let plain = |unit, busy| Self {
            unit,
            busy,
            latency: busy,
            arithmetic: 0.0,
        };
        match instruction.class.family {
            Family::Matrix => {
                let busy = matrix_cycles(instruction.mnemonic(), timing);
                Self {
                    latency: busy + timing.matrix_delay.0,
                    arithmetic: busy,
                    ..plain(Unit::Matrix, busy)
                }
            }
            Family::Local => {
                let path = match instruction.class.bytes.unwrap_or(4) {
                    ..=4 => timing.lds_path32,
                    5..=8 => timing.lds_path64,
                    _ => timing.lds_path128,
                };
                plain(Unit::Lds, path.0 * halves)
            }
            Family::Global | Family::Buffer | Family::Flat | Family::Private => {
                let words = instruction.class.bytes.unwrap_or(4).div_ceil(4);
                plain(Unit::Memory, words as f64 * halves * timing.l0_line.0)
            }
            Family::Wait
            | Family::Insertion
            | Family::Control
            | Family::Cache
            | Family::Barrier
            | Family::Branch
            | Family::Unknown => plain(Unit::None, timing.issue.0),
            _ if instruction.mnemonic().starts_with("v_") => {
                Self::of_vector(instruction, timing, halves)
            }
            _ => Self {
                latency: timing.scalar_latency.0,
                ..plain(Unit::Scalar, timing.issue.0)
            },
        }
    }

    fn of_vector(instruction: &Decoded, timing: &Timing, halves: f64) -> Self {
        let name = &instruction.mnemonic()[2..];
        let has = |words: &[&str]| words.iter().any(|it| name.contains(it));
        let starts = |words: &[&str]| words.iter().any(|it| name.starts_with(it));
        let (mut unit, mut delay) = (Unit::Vector, timing.vector_delay.0);
        let factor = if has(&["_f64"]) {
            timing.float64_factor.0
        } else if TRANSCENDENTALS.contains(&name.split('_').next().unwrap_or("")) {
            (unit, delay) = (Unit::Transcendental, timing.transcendental_delay.0);
            timing.transcendental_factor.0
        } else if starts(&[
            "mul_lo_u32",
            "mul_hi_u32",
            "mul_hi_i32",
            "mad_u64",
            "mad_i64",
        ]) && !has(&["24"])
            || starts(&["mad_co_"])
        {
            timing.integer_multiply_factor.0
        } else if has(&["_b64", "_u64", "_i64"]) {
            timing.integer64_factor.0
        } else {
            1.0
        };
        // Where waves of 32 issue in pairs, a wave of 64 uses both halves of the unit for these.
        let is_float = name.ends_with("_f32") || name.ends_with("_f16");
        let is_paired = !timing.has_matrix_pipe
            && factor == 1.0
            && (starts(&["mov_b32", "cndmask_b32"])
                || is_float && starts(&["add", "sub", "mul", "fma", "min", "max", "dot2"]));
        let busy = timing.vector_cycles.0 * factor * if is_paired { 1.0 } else { halves };
        let multiply_adds = (instruction.parts.iter()).filter(|part| {
            let name = part.mnemonic;
            name.contains("_fma") || name.contains("_dot")
        });
        let peak = multiply_adds.count() as f64 * halves * timing.multiply_add_cycles.0;
        Self {
            unit,
            busy,
            latency: busy + delay,
            arithmetic: peak.min(busy),
        }
    }
}
