//! The trace of one whole workgroup, in the form that is replayed.

use crate::{
    code::{Counter, Kind, Op},
    launch::{Error, Launch},
    records::{self, Record, Stream},
};
use rustc_hash::FxHashMap;

/// On a step: it is a branch, and was taken.
pub const TAKEN: u32 = 1 << 31;

pub struct Line {
    pub stream: Stream,
    /// The same for the same line of another workgroup that has the same part of the buffer.
    pub key: u64,
}

/// Where a stream is first met.
#[derive(Clone, Copy)]
pub struct Entrance {
    pub wave: usize,
    /// Of that wave, with its hints.
    pub instructions: usize,
}

#[derive(Default)]
pub struct Workgroup {
    /// The steps of each wave. A step is the index of an op. That of an access to LDS is followed by
    /// its rounds, and that of any other access by a count and so many indices into `lines`.
    pub waves: Vec<Vec<u32>>,
    pub lines: Vec<Line>,
    /// For each stream.
    pub entrances: Vec<Option<Entrance>>,
    pub steps: u64,
}

pub fn mix(a: u64, b: u64) -> u64 {
    let product = (a.rotate_left(29) ^ b).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    (product ^ product >> 32).wrapping_add(1)
}

#[derive(Clone, Copy, Default)]
struct Cursor {
    /// The position of the last step, and its op.
    step: Option<(usize, usize)>,
    instructions: usize,
}

impl Workgroup {
    /// `trace` is of one workgroup.
    pub fn read(trace: &[u8], of: (&Launch, u32), ops: &[Op]) -> Result<Self, Error> {
        let mut indices = vec![None; ops.last().map_or(0, |it| it.address as usize / 4 + 1)];
        (ops.iter().enumerate())
            .for_each(|(index, op)| indices[op.address as usize / 4] = Some(index));
        let mut group = Self {
            entrances: Stream::all(of.0).map(|_| None).collect(),
            ..Self::default()
        };
        let mut origins = vec![None; group.entrances.len()];
        let mut numbers = FxHashMap::<(Stream, u64), u32>::default();
        let (mut cursors, mut current) = (Vec::<Cursor>::new(), 0);
        records::read(trace, of, |record| {
            if let Record::Wave { wave, .. } = record {
                current = wave;
                cursors.resize(cursors.len().max(wave + 1), Cursor::default());
                group.waves.resize(cursors.len(), Vec::new());
            }
            let cursor = cursors.get_mut(current).ok_or(Error::Trace)?;
            let steps = &mut group.waves[current];
            let last = cursor.step.map(|(position, op)| (position, ops[op].kind));
            match (record, last) {
                (Record::Instruction { address }, _) => {
                    let index = indices.get(address as usize / 4).copied().flatten();
                    let index = index.ok_or(Error::Trace)?;
                    if let Some((position, op)) = cursor.step.take()
                        && ops[op].kind == Kind::Branch
                        && index != op + 1
                    {
                        steps[position] |= TAKEN;
                    }
                    cursor.instructions += 1;
                    if ops[index].kind != Kind::Hint {
                        cursor.step = Some((steps.len(), index));
                        steps.push(index as u32);
                        steps.extend(matches!(ops[index].kind, Kind::Access(_)).then_some(0));
                        group.steps += 1;
                    }
                }
                (Record::Lds(rounds), Some((position, Kind::Access(Counter::Lds)))) => {
                    steps[position + 1] += rounds;
                }
                (
                    Record::Lines {
                        stream,
                        first,
                        distances,
                    },
                    Some((
                        position,
                        Kind::Access(Counter::Load | Counter::Store | Counter::Scalar),
                    )),
                ) => {
                    let (wave, instructions) = (current, cursor.instructions);
                    let entrance = &mut group.entrances[stream.0];
                    if entrance.is_none_or(|it| instructions < it.instructions) {
                        *entrance = Some(Entrance { wave, instructions });
                    }
                    let origin = *origins[stream.0].get_or_insert(first);
                    let earlier = position + 2..steps.len();
                    for line in distances.iter().map(|it| first.wrapping_add_signed(*it)) {
                        let number = *numbers.entry((stream, line)).or_insert_with(|| {
                            let key = mix(stream.0 as u64, line.wrapping_sub(origin));
                            group.lines.push(Line { stream, key });
                            group.lines.len() as u32 - 1
                        });
                        if !steps[earlier.clone()].contains(&number) {
                            steps.push(number);
                            steps[position + 1] += 1;
                        }
                    }
                }
                // A flat access to LDS costs what one that has no lines does.
                _ => {}
            }
            Ok(())
        })?;
        let has_ended = |it: &Cursor| it.step.is_some_and(|(_, op)| ops[op].kind == Kind::End);
        match !cursors.is_empty() && cursors.iter().all(has_ended) {
            true => Ok(group),
            false => Err(Error::Trace),
        }
    }
}
