//! Changes to bytes, and to bytecode beneath its checksum.

use super::{EDGES, changes, pick};
use fastrand::Rng;

/// The magic and MLIR's version.
const HEADER: usize = 5;
/// The sections of a file never ask for alignment, which would set this bit of their id.
const IS_ALIGNED: u8 = 0x80;

pub fn damage(bytes: &mut Vec<u8>, random: &mut Rng) {
    if bytes.is_empty() {
        return;
    }
    let at = random.usize(..bytes.len());
    let end = bytes.len().min(at + random.usize(1..9));
    match random.u8(..12) {
        0..=2 => bytes[at] ^= 1 << random.u8(..8),
        // The next or the previous value of a one-byte integer, which may hold a flag.
        3..=5 => bytes[at] = bytes[at].wrapping_add(*pick(random, &[2, 4, 254, 252])),
        6 => bytes[at] = *pick(random, bytes),
        7 => bytes[at] = random.u8(..),
        8 => _ = bytes.splice(at..=at, integer(pick(random, &EDGES).cast_unsigned())),
        9 => _ = bytes.drain(at..end),
        10 => {
            let (piece, to) = (bytes[at..end].to_vec(), random.usize(..bytes.len()));
            bytes.splice(to..to, piece);
        }
        _ => {
            let edge = integer(pick(random, &EDGES).cast_unsigned());
            bytes[at..].iter_mut().zip(edge).for_each(|it| *it.0 = it.1);
        }
    }
}

/// Damages some sections, and mostly gives the file the lengths and the checksum that fit them.
pub fn bytecode(seed: &[u8], random: &mut Rng) -> Vec<u8> {
    let mut header = seed[..HEADER].to_vec();
    let producer = seed[HEADER..].iter().position(|it| *it == 0);
    let mut sections = sections(&seed[HEADER + producer.expect("it has a producer") + 1..]);
    for _ in 0..changes(random) {
        let count = sections.len();
        let (first, second) = (random.usize(..count), random.usize(..count));
        let larger = std::cmp::max_by_key(first, second, |it| sections[*it].1.len());
        damage(&mut sections[larger].1, random);
    }
    let with_length = |(id, body): (u8, Vec<u8>)| [vec![id], integer(body.len() as u64), body];
    let mut body: Vec<u8> = sections
        .into_iter()
        .flat_map(with_length)
        .flatten()
        .collect();
    match random.u8(..50) {
        0 => header[HEADER - 1] = random.u8(..16),
        1 | 2 => damage(&mut body, random),
        _ => {}
    }
    let producer = match random.u8(..10) {
        0 => "MLIR22".into(),
        _ => format!(
            "loom crc32={:08x}",
            crc32fast::hash(&[&header[..], &body].concat())
        ),
    };
    let mut file = [&header, producer.as_bytes(), &[0], &body].concat();
    if random.u8(..50) == 0 {
        damage(&mut file, random);
    }
    file
}

/// The id and the contents of each.
fn sections(mut bytes: &[u8]) -> Vec<(u8, Vec<u8>)> {
    let mut sections = Vec::new();
    while let [id, rest @ ..] = bytes {
        assert_eq!(id & IS_ALIGNED, 0);
        let width = rest[0].trailing_zeros() as usize + 1;
        let digits = rest[..width].iter().rev();
        let length = digits.fold(0, |sum, it| sum << 8 | usize::from(*it)) >> width;
        sections.push((*id, rest[width..][..length].to_vec()));
        bytes = &rest[width + length..];
    }
    sections
}

/// In MLIR's encoding, where the trailing zeros of the first byte count the bytes that follow.
fn integer(value: u64) -> Vec<u8> {
    match (1..=8).find(|width| value >> (7 * width) == 0) {
        Some(width) => ((value << 1 | 1) << (width - 1)).to_le_bytes()[..width].to_vec(),
        None => [&[0], &value.to_le_bytes()[..]].concat(),
    }
}
