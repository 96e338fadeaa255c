//! Counts of instructions and of the bytes that they name.

use super::{Decoded, Direction, Family};

#[derive(Clone, Copy)]
pub enum Count {
    ScalarAlu,
    VectorAlu,
    Matrix,
    Mfma,
    Smfmac,
    Wmma,
    Swmmac,
    Dot,
    Branch,
    ExecutionBarrier,
    Barrier,
    Control,
    Conversion,
    Cache,
    Move,
    Unknown,
    GlobalLoad,
    GlobalStore,
    BufferLoad,
    BufferStore,
    Flat,
    Local,
    ScalarMemory,
    Private,
    Atomic,
    ReadBytes,
    WriteBytes,
    ReadUnknown,
    WriteUnknown,
    GlobalRead,
    GlobalWrite,
    BufferRead,
    BufferWrite,
    FlatRead,
    FlatWrite,
    LocalRead,
    LocalWrite,
    ScalarRead,
    ScalarWrite,
    PrivateRead,
    PrivateWrite,
}

const COUNTS: usize = Count::PrivateWrite as usize + 1;

#[derive(Clone)]
pub struct Mix([u64; COUNTS]);

impl Default for Mix {
    fn default() -> Self {
        Self([0; COUNTS])
    }
}

impl Mix {
    pub fn get(&self, count: Count) -> u64 {
        self.0[count as usize]
    }

    fn bump(&mut self, count: Count, by: u64) {
        self.0[count as usize] = self.get(count).saturating_add(by);
    }

    /// Dot products, conversions and moves count as ALU instructions too.
    pub fn add(&mut self, instruction: &Decoded, times: u64) {
        use Count::*;
        let (class, name) = (instruction.class, instruction.mnemonic());
        let alu = if name.starts_with('s') {
            ScalarAlu
        } else {
            VectorAlu
        };
        let by_direction = |load, store| match class.direction {
            Some(Direction::Load) => Some(load),
            Some(Direction::Store) => Some(store),
            _ => None,
        };
        let (first, second) = match class.family {
            Family::ScalarAlu | Family::VectorAlu => (Some(alu), None),
            Family::Dot => (Some(alu), Some(Dot)),
            Family::Conversion => (Some(alu), Some(Conversion)),
            Family::Move => (Some(alu), Some(Move)),
            Family::Matrix => {
                let kinds = [
                    ("v_mfma", Mfma),
                    ("v_smfmac", Smfmac),
                    ("v_wmma", Wmma),
                    ("v_swmmac", Swmmac),
                ];
                (
                    Some(Matrix),
                    kinds
                        .iter()
                        .find(|it| name.starts_with(it.0))
                        .map(|it| it.1),
                )
            }
            Family::Global => (by_direction(GlobalLoad, GlobalStore), None),
            Family::Buffer => (by_direction(BufferLoad, BufferStore), None),
            Family::Flat => (Some(Flat), None),
            Family::Local => (Some(Local), None),
            Family::ScalarMemory => (Some(ScalarMemory), None),
            Family::Private => (Some(Private), None),
            Family::Branch => (Some(Branch), None),
            Family::Barrier => (Some(Barrier), Some(ExecutionBarrier)),
            Family::Wait | Family::Insertion | Family::Control => (Some(Control), None),
            Family::Cache => (Some(Cache), None),
            Family::Unknown => (Some(Unknown), None),
        };
        for count in first.into_iter().chain(second) {
            self.bump(count, times);
        }
        let Some(direction) = class.direction else {
            return;
        };
        let [read, write] = match class.family {
            Family::Global => [GlobalRead, GlobalWrite],
            Family::Buffer => [BufferRead, BufferWrite],
            Family::Flat => [FlatRead, FlatWrite],
            Family::Local => [LocalRead, LocalWrite],
            Family::ScalarMemory => [ScalarRead, ScalarWrite],
            _ => [PrivateRead, PrivateWrite],
        };
        if direction == Direction::Atomic {
            self.bump(Atomic, times);
        }
        for (unless, own, total, unknown) in [
            (Direction::Store, read, ReadBytes, ReadUnknown),
            (Direction::Load, write, WriteBytes, WriteUnknown),
        ] {
            match class.bytes {
                _ if direction == unless => {}
                Some(bytes) => [own, total]
                    .into_iter()
                    .for_each(|it| self.bump(it, bytes.saturating_mul(times))),
                None => self.bump(unknown, times),
            }
        }
    }

    pub fn times(&self, factor: u64) -> Option<Self> {
        self.0
            .iter()
            .all(|it| it.checked_mul(factor).is_some())
            .then(|| Self(self.0.map(|it| it * factor)))
    }
}
