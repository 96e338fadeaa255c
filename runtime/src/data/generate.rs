//! The generators of checks. Each writes its elements straight into a tensor's memory.

use super::random::Stream;
use crate::{Number, Result, Scalar, error::refuse};
use loom_devices::number::real;
use loom_dialects::Literal;
use std::thread;

/// The bytes that are worth a thread. Page faults are most of their cost.
const BYTES_PER_THREAD: usize = 16 << 20;
/// A repeated pattern is copied in blocks of about this size, which stay in the cache.
const BLOCK_BYTES: usize = 64 << 10;

/// Calls `write` on parts of `bytes`, each a whole number of `unit`s, with the part's first byte.
fn in_parallel(bytes: &mut [u8], unit: usize, write: impl Fn(usize, &mut [u8]) + Sync) {
    let worth = bytes.len() / BYTES_PER_THREAD;
    if worth < 2 {
        return write(0, bytes);
    }
    let threads = thread::available_parallelism().map_or(1, |cores| worth.min(cores.get()));
    let size = bytes.len().div_ceil(threads).next_multiple_of(unit);
    thread::scope(|scope| {
        for (index, part) in bytes.chunks_mut(size).enumerate() {
            let write = &write;
            scope.spawn(move || write(index * size, part));
        }
    });
}

/// Repeats the first `period` bytes to the end.
fn repeat(bytes: &mut [u8], mut period: usize) {
    while period < BLOCK_BYTES && 2 * period <= bytes.len() {
        bytes.copy_within(..period, period);
        period *= 2;
    }
    let (block, rest) = bytes.split_at_mut(period);
    in_parallel(rest, period, |_, part| {
        for copy in part.chunks_mut(period) {
            copy.copy_from_slice(&block[..copy.len()]);
        }
    });
}

pub(crate) fn fill(bytes: &mut [u8], value: Number) {
    let width = value.ty().bytes() as usize;
    if let Some(first) = bytes.get_mut(..width) {
        value.store(first);
        repeat(bytes, width);
    }
}

fn whole(ty: Scalar, literal: Literal) -> Result<i64> {
    Ok(Number::of_literal(ty, literal)?.to_i64())
}

/// Element i is `offset + (i mod period) * step`.
pub(crate) fn iota(
    bytes: &mut [u8],
    ty: Scalar,
    [offset, step]: [Literal; 2],
    period: Option<usize>,
) -> Result<()> {
    let width = ty.bytes() as usize;
    let count = (bytes.len() / width).min(period.unwrap_or(usize::MAX));
    if count == 0 {
        return Ok(());
    }
    let first_period = &mut bytes[..count * width];
    if ty.is_float() {
        let (offset, step) = (real(offset), real(step));
        tabulate(first_period, width, |i| {
            Number::float(ty, offset + i as f64 * step)
        });
    } else {
        let (offset, step) = (whole(ty, offset)?, whole(Scalar::I64, step)?);
        let last = i128::from(offset) + (count as i128 - 1) * i128::from(step);
        if Number::integer(ty, last).is_err() {
            refuse!(
                "element {} is {last}, which is out of range for {ty}",
                count - 1
            );
        }
        tabulate(first_period, width, |i| {
            Number::from_bits(
                ty,
                offset.wrapping_add((i as i64).wrapping_mul(step)) as u64,
            )
        });
    }
    repeat(bytes, count * width);
    Ok(())
}

fn tabulate(bytes: &mut [u8], width: usize, element: impl Fn(usize) -> Number + Sync) {
    in_parallel(bytes, width, |start, part| {
        for (index, place) in (start / width..).zip(part.chunks_exact_mut(width)) {
            element(index).store(place);
        }
    });
}

/// One draw for each element. For integers the range includes `high`.
pub(crate) fn uniform(
    bytes: &mut [u8],
    ty: Scalar,
    seed: u64,
    [low, high]: [Literal; 2],
) -> Result<()> {
    let mut stream = Stream::new(seed);
    let places = bytes.chunks_exact_mut(ty.bytes() as usize);
    if ty.is_float() {
        let (low, high) = (real(low), real(high));
        if high < low {
            refuse!("the range from {low} to {high} is empty");
        }
        for place in places {
            Number::float(ty, low + stream.unit() * (high - low)).store(place);
        }
        return Ok(());
    }
    let (low, high) = (whole(ty, low)?, whole(ty, high)?);
    if high < low {
        refuse!("the range from {low} to {high} is empty");
    }
    let Some(count) = high.abs_diff(low).checked_add(1) else {
        refuse!("a range may not cover all of i64");
    };
    for place in places {
        Number::from_bits(ty, (low as u64).wrapping_add(stream.word() % count)).store(place);
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;
    use Literal::{Float, Int};
    use Scalar::{F32, I8, I32, I64};

    fn made(ty: Scalar, count: usize, make: impl FnOnce(&mut [u8]) -> Result<()>) -> Vec<f64> {
        let width = ty.bytes() as usize;
        let mut bytes = vec![0; count * width];
        make(&mut bytes).unwrap();
        let elements = bytes.chunks(width).map(|it| Number::load(ty, it).to_f64());
        elements.collect()
    }

    #[test]
    fn random_values_are_those_that_the_language_fixes() {
        assert_eq!(Stream::new(1).word(), 0x6509_4A0A_B526_FA3A);
        let integers = made(I32, 4, |it| uniform(it, I32, 1, [Int(0), Int(31)]));
        assert_eq!(integers, [26.0, 15.0, 13.0, 22.0]);
        let floats = made(F32, 4, |it| uniform(it, F32, 1, [Float(-1.0), Float(1.0)]));
        let expected = [-0.21065402f32, 0.5578874, 0.83037144, 0.6682302];
        assert_eq!(floats, expected.map(f64::from));
    }

    #[test]
    fn a_period_repeats_to_any_length() {
        for (count, period) in [(0, 3), (2, 3), (7, 1), (50_001, 7), (50_001, 20_000)] {
            let steps = [Int(5), Int(-3)];
            let actual = made(I32, count, |it| iota(it, I32, steps, Some(period)));
            let expected = (0..count).map(|i| 5.0 - 3.0 * (i % period) as f64);
            assert!(actual.into_iter().eq(expected), "{count} {period}");
        }
    }

    #[test]
    fn the_parts_of_a_large_tensor_join() {
        let mut bytes = vec![0; 2 * BYTES_PER_THREAD + BLOCK_BYTES * 3];
        bytes[..3].copy_from_slice(&[1, 2, 3]);
        repeat(&mut bytes, 3);
        assert!(bytes[3..] == bytes[..bytes.len() - 3]);
    }

    #[test]
    fn nothing_wraps() {
        assert!(iota(&mut [0; 128], I8, [Int(0), Int(1)], None).is_ok());
        assert!(iota(&mut [0; 129], I8, [Int(0), Int(1)], None).is_err());
        assert!(uniform(&mut [0; 8], I8, 0, [Int(0), Int(128)]).is_err());
        assert!(uniform(&mut [0; 8], I8, 0, [Int(1), Int(0)]).is_err());
        assert!(uniform(&mut [0; 8], I64, 0, [Int(i64::MIN), Int(i64::MAX)]).is_err());
    }
}
