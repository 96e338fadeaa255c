//! Counts of instructions and of the bytes that they name.

use super::{Decoded, Direction, Family};
use serde_json::{Map, Value};

macro_rules! counts {
    ($($variant:ident $name:literal),* $(,)?) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
        pub enum Count { $($variant),* }
        const NAMES: &[&str] = &[$($name),*];
    };
}

counts! {
    ScalarAlu "scalar_alu_count", VectorAlu "vector_alu_count", Matrix "matrix_count",
    Mfma "mfma_count", Smfmac "smfmac_count", Wmma "wmma_count", Swmmac "swmmac_count",
    Dot "dot_count", Branch "branch_count", ExecutionBarrier "execution_barrier_count",
    Barrier "barrier_count", Control "control_count", Conversion "conversion_count",
    Cache "cache_count", Move "register_move_count", Unknown "unknown_count",

    GlobalLoad "global_load_count", GlobalStore "global_store_count",
    BufferLoad "buffer_load_count", BufferStore "buffer_store_count", Flat "flat_memory_count",
    Local "local_memory_count", ScalarMemory "scalar_memory_count",
    Private "private_memory_count", Atomic "atomic_count",

    ReadBytes "memory_read_byte_count", WriteBytes "memory_write_byte_count",
    ReadUnknown "memory_read_unknown_width_count", WriteUnknown "memory_write_unknown_width_count",

    GlobalRead "global_load_byte_count", GlobalWrite "global_store_byte_count",
    BufferRead "buffer_load_byte_count", BufferWrite "buffer_store_byte_count",
    FlatRead "flat_read_byte_count", FlatWrite "flat_write_byte_count",
    LocalRead "local_read_byte_count", LocalWrite "local_write_byte_count",
    ScalarRead "scalar_read_byte_count", ScalarWrite "scalar_write_byte_count",
    PrivateRead "private_read_byte_count", PrivateWrite "private_write_byte_count",
}

#[derive(Clone)]
pub struct Mix([u64; NAMES.len()]);

impl Default for Mix {
    fn default() -> Self {
        Self([0; NAMES.len()])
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

    fn fields(&self, first: Count, last: Count) -> Map<String, Value> {
        (first as usize..=last as usize)
            .map(|index| (NAMES[index].into(), self.0[index].into()))
            .collect()
    }

    /// As an instruction mix.
    pub fn to_json(&self) -> Value {
        self.fields(Count::ScalarAlu, Count::WriteUnknown).into()
    }

    pub fn operations(&self) -> Value {
        self.fields(Count::ScalarAlu, Count::Unknown).into()
    }

    pub fn issued_memory(&self) -> Value {
        let (read, written) = (self.get(Count::ReadBytes), self.get(Count::WriteBytes));
        let totals = [
            ("read_bytes", read),
            ("write_bytes", written),
            ("total_bytes", read.saturating_add(written)),
            ("read_unknown_width_count", self.get(Count::ReadUnknown)),
            ("write_unknown_width_count", self.get(Count::WriteUnknown)),
        ];
        let mut fields: Map<_, _> = totals
            .into_iter()
            .map(|(key, value)| (key.into(), value.into()))
            .collect();
        fields.extend(self.fields(Count::GlobalLoad, Count::Atomic));
        fields.extend(self.fields(Count::GlobalRead, Count::PrivateWrite));
        fields.into()
    }
}
