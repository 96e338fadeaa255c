//! Reads the traces that `emulator/hsaco_emu/trace.py` describes.

use crate::launch::{Error, Launch};
use loom_report::model::{bank::Model, lanes::Active};
use rustc_hash::FxHashMap;

pub const LINE_BYTES: u64 = 128;

const ACCESS: u32 = 2 << 30;
const WAVE: u32 = 3 << 30;
const LDS: u32 = 3;
const SCRATCH: u32 = 4;

/// The loads or the stores of one buffer. After the arguments come two more buffers: all other
/// global memory, such as the arguments themselves, and scratch memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Stream(pub usize);

impl Stream {
    pub fn all(launch: &Launch) -> impl Iterator<Item = Self> + use<> {
        (0..2 * (launch.buffers.len() + 2)).map(Self)
    }

    pub fn buffer(self) -> usize {
        self.0 / 2
    }

    pub fn is_store(self) -> bool {
        self.0 % 2 == 1
    }
}

pub enum Record<'a> {
    /// What follows is of this wave.
    Wave {
        group: usize,
        wave: usize,
    },
    Instruction {
        address: u64,
    },
    /// The rounds that the banks need for an access of the last instruction.
    Lds(u32),
    /// The lines of an access of the last instruction: `first`, plus each distance.
    Lines {
        stream: Stream,
        first: u64,
        distances: &'a [i64],
    },
}

/// The lanes of the last access of an instruction.
#[derive(Default)]
struct Pattern {
    mask: u64,
    /// From the first active lane, for each lane.
    distances: Vec<i64>,
    /// The position of the first lane within a line or a word, for which the rest was worked out.
    alignment: Option<u64>,
    rounds: u32,
    lines: Vec<i64>,
}

impl Pattern {
    fn active(&self) -> impl Iterator<Item = i64> {
        let lanes = self.distances.iter().enumerate();
        lanes
            .filter(|it| self.mask >> it.0 & 1 == 1)
            .map(|it| *it.1)
    }

    fn rounds(&mut self, first: u64, bytes: u32, is_store: bool) -> u32 {
        let alignment = first % 4;
        if self.alignment.replace(alignment) != Some(alignment) {
            let model = Model::plain(self.distances.len() as u32, bytes.into(), is_store);
            let addresses = Vec::from_iter(self.distances.iter().map(|it| it + alignment as i64));
            let (wave_size, mask) = (model.wave_size, self.mask);
            let rounds = model.rounds(&addresses, Active { wave_size, mask });
            self.rounds = rounds.iter().sum::<u64>() as u32;
        }
        self.rounds
    }

    fn lines(&mut self, first: u64, bytes: u32) -> &[i64] {
        let alignment = first % LINE_BYTES;
        if self.alignment.replace(alignment) != Some(alignment) {
            let ends = (self.active()).flat_map(|it| [it, it.wrapping_add(i64::from(bytes) - 1)]);
            let line = |it: i64| (it.wrapping_add(alignment as i64)).div_euclid(LINE_BYTES as i64);
            self.lines = ends.map(line).collect();
            self.lines.sort_unstable();
            self.lines.dedup();
        }
        &self.lines
    }
}

struct Words<'a>(std::slice::Iter<'a, [u8; 4]>);

impl Words<'_> {
    fn next(&mut self) -> Option<u32> {
        self.0.next().copied().map(u32::from_le_bytes)
    }

    fn wide(&mut self) -> Result<u64, Error> {
        let (low, high) = self.next().zip(self.next()).ok_or(Error::Trace)?;
        Ok(u64::from(low) | u64::from(high) << 32)
    }
}

/// The argument that starts nearest below `address` and reaches it, or else the buffer after them.
fn buffer_at(address: u64, starts: &[u64], launch: &Launch) -> usize {
    let distances =
        (starts.iter().zip(&launch.buffers).enumerate()).filter_map(|(index, (start, buffer))| {
            let distance = address.checked_sub(*start)?;
            (distance < buffer.as_ref()?.length).then_some((distance, index))
        });
    distances.min().map_or(starts.len(), |it| it.1)
}

pub fn read(
    trace: &[u8],
    (launch, wave_size): (&Launch, u32),
    mut visit: impl FnMut(Record) -> Result<(), Error>,
) -> Result<(), Error> {
    let mut words = Words(trace.as_chunks().0.iter());
    if words.next() != Some(launch.buffers.len() as u32) {
        return Err(Error::Trace);
    }
    let starts: Vec<_> = (launch.buffers.iter().map(|_| words.wide())).collect::<Result<_, _>>()?;
    let mut patterns = FxHashMap::<u32, Pattern>::default();
    let (mut instruction, mut wave) = (0, 0);
    let in_a_row = Vec::from_iter(0..32);
    while let Some(word) = words.next() {
        if word < ACCESS {
            instruction = word;
            let address = 4 * u64::from(word);
            visit(Record::Instruction { address })?;
            continue;
        }
        if word >= WAVE {
            wave = (word & 0xff) as usize;
            let group = ((word - WAVE) >> 8) as usize;
            visit(Record::Wave { group, wave })?;
            continue;
        }
        let (space, is_store, bytes) = (word >> 12 & 0xf, word >> 8 & 1 == 1, word & 0xff);
        let (first, pattern) = (words.wide()?, patterns.entry(instruction).or_default());
        if word >> 16 & 1 == 1 {
            (pattern.mask, pattern.alignment) = (words.wide()?, None);
            pattern.distances.resize(wave_size as usize, 0);
            for (lane, distance) in pattern.distances.iter_mut().enumerate() {
                if pattern.mask >> lane & 1 == 1 {
                    *distance = words.wide()? as i64;
                }
            }
        }
        let stream = |buffer| Stream(2 * buffer + usize::from(is_store));
        visit(match space {
            _ if pattern.distances.is_empty() || !(1..=64).contains(&bytes) => Err(Error::Trace)?,
            LDS => Record::Lds(pattern.rounds(first, bytes.min(16), is_store)),
            // The same word of every lane lies together.
            SCRATCH => {
                let per_word = u64::from(wave_size / 32);
                Record::Lines {
                    stream: stream(starts.len() + 1),
                    first: ((wave as u64) << 32) + first / 4 * per_word,
                    distances: &in_a_row[..(bytes.div_ceil(4) * wave_size / 32) as usize],
                }
            }
            _ => Record::Lines {
                stream: stream(buffer_at(first, &starts, launch)),
                first: first / LINE_BYTES,
                distances: pattern.lines(first, bytes),
            },
        })?;
    }
    Ok(())
}
