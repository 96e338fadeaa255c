//! Compares the elements of two arrays.

use crate::{Number, Scalar, number::smallest_normal};
use serde::{Deserialize, Serialize};

/// The elements of a block are looked at only if its bytes differ.
const BLOCK: usize = 1024;

/// When an actual element counts as the expected one.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Rule {
    Bitwise,
    /// Bit for bit, except that any NaN stands for any other.
    Identical,
    /// As numbers: the two zeros are equal, and a NaN equals nothing.
    Numeric,
    Close {
        absolute: f64,
        relative: f64,
        nans_match: bool,
        /// Whether zero may stand for a subnormal number.
        flush: bool,
    },
    Within {
        distance: u64,
        signed: bool,
    },
}

/// Devices may add in different orders, and approximate functions differently.
fn usual_tolerance(element: Scalar) -> f64 {
    match element {
        Scalar::F64 => 1e-12,
        Scalar::F32 => 1e-4,
        Scalar::F16 => 2e-3,
        Scalar::BF16 => 1.6e-2,
        _ => 0.0,
    }
}

/// The lower quartile of the distinct sizes that a launch wrote, which a mask such as -1e30 does not
/// raise. A sum that cancels is only as exact as its terms, which this stands for.
fn typical_size(element: Scalar, before: &[u8], after: &[u8]) -> f64 {
    let width = element.bytes() as usize;
    let pairs = before.chunks_exact(width).zip(after.chunks_exact(width));
    let written = pairs.filter(|(old, new)| old != new);
    let sizes = written.map(|(_, new)| Number::load(element, new).to_f64().abs());
    let mut sizes: Vec<f64> = sizes.filter(|it| it.is_finite() && *it > 0.0).collect();
    sizes.sort_unstable_by(f64::total_cmp);
    sizes.dedup();
    sizes.get(sizes.len() / 4).copied().unwrap_or(0.0)
}

impl Rule {
    /// For the results of one launch on two devices, in a buffer that held `before`. `tolerance`
    /// replaces the usual ones for floats.
    pub fn between_devices(
        tolerance: Option<f64>,
        element: Scalar,
        before: &[u8],
        after: [&[u8]; 2],
    ) -> Self {
        let relative = tolerance.unwrap_or_else(|| usual_tolerance(element));
        let size = |after| typical_size(element, before, after);
        match element.is_float() {
            false => Self::Bitwise,
            true if relative == 0.0 => Self::Identical,
            true => Self::Close {
                absolute: relative * f64::min(size(after[0]), size(after[1])),
                relative,
                nans_match: true,
                flush: false,
            },
        }
    }

    #[inline]
    fn accepts(self, actual: Number, expected: Number) -> bool {
        match self {
            Self::Numeric if actual.ty().is_float() => actual.to_f64() == expected.to_f64(),
            Self::Bitwise | Self::Numeric => actual.bits() == expected.bits(),
            Self::Identical => {
                actual.bits() == expected.bits()
                    || actual.to_f64().is_nan() && expected.to_f64().is_nan()
            }
            Self::Within { distance, signed } => apart(actual, expected, signed) <= distance,
            Self::Close {
                absolute,
                relative,
                nans_match,
                flush,
            } => {
                let (a, e) = (actual.to_f64(), expected.to_f64());
                if a.is_nan() || e.is_nan() {
                    nans_match && a.is_nan() && e.is_nan()
                } else if a.is_infinite() || e.is_infinite() {
                    a == e
                } else {
                    (a - e).abs() <= absolute + relative * e.abs()
                        || (flush && a == 0.0 && e.abs() < smallest_normal(actual.ty()))
                }
            }
        }
    }

    /// Whether every value is accepted for itself.
    fn is_reflexive(self) -> bool {
        match self {
            Self::Bitwise | Self::Identical | Self::Within { .. } => true,
            Self::Numeric => false,
            Self::Close { nans_match, .. } => nans_match,
        }
    }

    /// Ranks failures. A NaN is worse than any difference.
    fn error(self, actual: Number, expected: Number) -> f64 {
        if !actual.ty().is_float() {
            let signed = !matches!(self, Self::Within { signed: false, .. });
            return apart(actual, expected, signed) as f64;
        }
        match (actual.to_f64() - expected.to_f64()).abs() {
            error if error.is_nan() => f64::INFINITY,
            error => error,
        }
    }
}

fn apart(a: Number, b: Number, signed: bool) -> u64 {
    match signed {
        true => a.to_i64().abs_diff(b.to_i64()),
        false => a.bits().abs_diff(b.bits()),
    }
}

/// An element that fails, by its flat index.
#[derive(Clone, Copy, Debug)]
pub struct Miss {
    pub index: usize,
    pub actual: Number,
    pub expected: Number,
    pub error: f64,
}

#[derive(Clone, Copy, Debug)]
pub struct Misses {
    pub count: usize,
    pub first: Miss,
    pub worst: Miss,
}

/// How the elements of two tensors differ.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Difference {
    pub element_count: usize,
    pub mismatch_count: usize,
    pub first: Element,
    pub worst: Element,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Element {
    pub flat_index: usize,
    pub index: Vec<usize>,
    /// As text, since JSON has no NaN.
    pub actual: String,
    pub expected: String,
}

impl Difference {
    pub fn new(misses: Misses, shape: &[usize]) -> Self {
        Self {
            element_count: shape.iter().product(),
            mismatch_count: misses.count,
            first: Element::new(misses.first, shape),
            worst: Element::new(misses.worst, shape),
        }
    }
}

impl Element {
    fn new(miss: Miss, shape: &[usize]) -> Self {
        let mut index = vec![0; shape.len()];
        let mut rest = miss.index;
        for (place, extent) in index.iter_mut().zip(shape).rev() {
            (*place, rest) = (rest % extent, rest / extent);
        }
        Self {
            flat_index: miss.index,
            index,
            actual: miss.actual.to_string(),
            expected: miss.expected.to_string(),
        }
    }
}

/// Each side is an element type and the bytes of equally many elements. `None` if all pass.
pub fn compare(
    rule: Rule,
    (actual_type, actual): (Scalar, &[u8]),
    (expected_type, expected): (Scalar, &[u8]),
) -> Option<Misses> {
    let [actual_width, expected_width] = [actual_type, expected_type].map(|it| it.bytes() as usize);
    let same_bytes_pass = actual_type == expected_type && rule.is_reflexive();
    let blocks = (actual.chunks(BLOCK * actual_width)).zip(expected.chunks(BLOCK * expected_width));
    let mut misses: Option<Misses> = None;
    for (block, (actual, expected)) in blocks.enumerate() {
        if same_bytes_pass && actual == expected {
            continue;
        }
        let pairs = (actual.chunks_exact(actual_width)).zip(expected.chunks_exact(expected_width));
        for (index, (actual, expected)) in (block * BLOCK..).zip(pairs) {
            let actual = Number::load(actual_type, actual);
            let expected = Number::load(expected_type, expected);
            if rule.accepts(actual, expected) {
                continue;
            }
            let miss = Miss {
                index,
                actual,
                expected,
                error: rule.error(actual, expected),
            };
            let misses = misses.get_or_insert(Misses {
                count: 0,
                first: miss,
                worst: miss,
            });
            misses.count += 1;
            if miss.error > misses.worst.error {
                misses.worst = miss;
            }
        }
    }
    misses
}

#[cfg(test)]
mod tests {
    use super::*;
    use Scalar::{F16, F32, F64, I8};

    fn close(nans_match: bool, flush: bool) -> Rule {
        Rule::Close {
            absolute: 0.0,
            relative: 0.25,
            nans_match,
            flush,
        }
    }

    #[test]
    fn the_rules_treat_special_values_as_the_language_says() {
        let (nan, infinity) = (f64::NAN, f64::INFINITY);
        for (rule, actual, expected, passes) in [
            (close(true, false), nan, nan, true),
            (close(false, false), nan, nan, false),
            (close(true, false), 1.0, nan, false),
            (close(true, false), infinity, infinity, true),
            (close(true, false), 1.0, infinity, false),
            (close(true, false), 3.0, 4.0, true),
            (close(true, false), 4.0, 3.0, false),
            (close(true, false), 0.0, 1e-5, false),
            (close(true, true), 0.0, 1e-5, true),
            (close(true, true), 0.0, 1e-4, false),
            (Rule::Numeric, -0.0, 0.0, true),
            (Rule::Numeric, nan, nan, false),
        ] {
            let accepted = rule.accepts(Number::float(F16, actual), Number::float(F64, expected));
            assert_eq!(accepted, passes, "{rule:?} {actual} {expected}");
        }
        assert!(!Rule::Bitwise.accepts(Number::float(F32, -0.0), Number::float(F32, 0.0)));
        let [top, bottom] = [0x7F, 0x80].map(|bits| Number::from_bits(I8, bits));
        for signed in [false, true] {
            let distance = 1;
            assert_eq!(
                Rule::Within { distance, signed }.accepts(top, bottom),
                !signed
            );
        }
    }

    #[test]
    fn it_counts_and_finds_the_first_and_the_worst() {
        let expected = vec![0; 5000];
        let mut actual = expected.clone();
        (actual[1500], actual[4097], actual[4999]) = (2, 0xF0, 9);
        let misses = compare(Rule::Bitwise, (I8, &actual), (I8, &expected)).unwrap();
        assert_eq!((misses.count, misses.first.index), (3, 1500));
        assert_eq!((misses.worst.index, misses.worst.error), (4097, 16.0));
        let nan = f32::NAN.to_le_bytes();
        assert!(compare(close(false, false), (F32, &nan), (F32, &nan)).is_some());
    }
}
