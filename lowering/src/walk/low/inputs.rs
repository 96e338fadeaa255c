//! What a launch gives a `low.kernel.def`: its coordinates, its arguments and its storage.

use super::{
    forms::{self, Fields},
    memory::address_of,
    registers::{Register, Segment},
    wave::Wave,
};
use crate::emit::{
    Emitter,
    machine::Coordinate::{self, Workgroup, WorkgroupCount, Workitem},
};
use loom_dialects::{AttrValue, Field, Kind, Op, Scalar, Ty, Value};

/// The most private memory that the `storage` of one lane may take.
const SCRATCH_BYTES: u64 = 1 << 17;

/// An `i32` or an `i64`. A buffer is its address.
pub fn argument(e: &Emitter, index: usize) -> Value {
    let held = e.machine().argument(e, index);
    match e.machine().signature().arguments[index].ty {
        Some(_) => held,
        None => address_of(e, held),
    }
}

/// The size and the alignment of a `storage`, and whether it lies in workgroup memory.
fn storage_of(line: Op) -> Option<(i64, u64, bool)> {
    let mut fields = Fields::of(line)?;
    let (bytes, alignment) = (fields.take("byte_length")?, fields.take("byte_alignment")?);
    let alignment = u64::try_from(alignment).ok()?;
    let is_shared = match line.results().next()?.ty().to_string().as_str() {
        "low.storage<workgroup>" => true,
        "low.storage<private>" | "low.storage<scratch>" => false,
        _ => return None,
    };
    let fits =
        (0..=i32::MAX.into()).contains(&bytes) && alignment.is_power_of_two() && alignment <= 256;
    (fits && fields.is_empty()).then_some((bytes, alignment, is_shared))
}

impl Wave<'_, '_> {
    pub fn input(
        &mut self,
        e: &Emitter,
        line: Op,
        name: &str,
        read: &[Register],
    ) -> Option<Vec<Register>> {
        if !self.function.is(Kind::KernelDef) {
            return None;
        }
        let result = match (name, read) {
            ("resource<hal_binding>", []) => self.binding(e, line)?,
            ("storage" | "storage.reserve", []) => self.storage(e, line)?,
            ("storage_address" | "storage.address", &[Register::Storage(start)]) => {
                let mut fields = Fields::of(line)?;
                let offset = i32::try_from(fields.take("offset").unwrap_or(0)).ok()?;
                fields
                    .is_empty()
                    .then(|| Register::of(e, e.i32(start + i64::from(offset))))?
            }
            (_, &[Register::Segment(segment)]) => self.segment_load(e, line, name, segment)?,
            (_, []) if !line.is_set(Field::Options) => {
                self.live_in(e, name.strip_prefix("live_in<amdgpu.")?.strip_suffix('>')?)?
            }
            _ => return None,
        };
        Some(vec![result])
    }

    fn binding(&self, e: &Emitter, line: Op) -> Option<Register> {
        let options = line.attr(Field::Options)?.decode();
        let AttrValue::Dict(entries) = &options else {
            return None;
        };
        let is_buffer = matches!(options.get("source_type")?, AttrValue::Word(it) if it == "buffer" || it == "hal.buffer");
        let mut buffers = self
            .function
            .body()
            .arguments()
            .filter(|it| it.ty() == Ty::Buffer);
        let buffer = buffers.nth(usize::try_from(options.get("index")?.int()?).ok()?)?;
        (is_buffer && entries.len() == 2).then(|| Register::of(e, argument(e, buffer.position())))
    }

    fn storage(&mut self, e: &Emitter, line: Op) -> Option<Register> {
        let (bytes, alignment, is_shared) = storage_of(line)?;
        if is_shared {
            let offset = self.walk.kernel.reserve(line, bytes as u64, alignment);
            return Some(Register::Storage(offset as i64));
        }
        // Each has its place in the order of the text, which is not the order of the jumps.
        let (mut start, mut total) = (0, 0u64);
        self.function.walk(&mut |op| {
            let storage = op.is(Kind::LowInstruction).then(|| storage_of(op));
            if let Some((bytes, alignment, false)) = storage.flatten() {
                total = total.next_multiple_of(alignment);
                if op == line {
                    start = total as i64;
                }
                total += bytes as u64;
            }
        });
        (total <= SCRATCH_BYTES).then_some(())?;
        let allocate = || e.machine().private_memory(&e.prologue(), total, 16);
        self.scratch.get_or_insert_with(allocate);
        Some(Register::Storage(start))
    }

    /// The grid is the launch's own, so what the launch region says of it is not folded in.
    fn coordinate(&mut self, e: &Emitter, coordinate: Coordinate) -> Value {
        if let Workitem(_) = coordinate {
            let form = self.walk.coordinate(e, coordinate);
            return self.walk.integers.low_word(&e.prologue(), &form);
        }
        let ask = || self.walk.asked_coordinate(&e.prologue(), coordinate);
        *self.coordinates.entry(coordinate).or_insert_with(ask)
    }

    fn live_in(&mut self, e: &Emitter, name: &str) -> Option<Register> {
        let (parts, bits): (&[Coordinate], i64) = match name {
            "kernarg_segment_ptr" => return Some(Register::Segment(Segment::Arguments)),
            "dispatch_ptr" => return Some(Register::Segment(Segment::Dispatch)),
            "workgroup_id.x" | "cluster_id_x" => (&[Workgroup(0)], 0),
            "workgroup_id.y" | "cluster_id_y" => (&[Workgroup(1)], 0),
            "workgroup_id.z" => (&[Workgroup(2)], 0),
            "cluster_id_yz" => (&[Workgroup(1), Workgroup(2)], 16),
            "workitem_id.x" => (&[Workitem(0)], 0),
            "workitem_id.y" => (&[Workitem(1)], 0),
            "workitem_id.z" => (&[Workitem(2)], 0),
            "workitem_id.packed.xy" => (&[Workitem(0), Workitem(1)], 10),
            "workitem_id.packed.xyz" => (&[Workitem(0), Workitem(1), Workitem(2)], 10),
            _ => return None,
        };
        let placed = (0..)
            .zip(parts)
            .map(|(n, it)| e.shli(self.coordinate(e, *it), e.i32(n * bits)));
        Some(Register::of(e, placed.reduce(|a, b| e.ori(a, b))?))
    }

    fn segment_load(
        &mut self,
        e: &Emitter,
        line: Op,
        name: &str,
        segment: Segment,
    ) -> Option<Register> {
        let width = name.strip_prefix("s_load_")?.strip_suffix("_offset_only")?;
        let (bytes, _) = forms::width(width).filter(|it| it.0 >= 4)?;
        let mut fields = Fields::of(line)?;
        let start = u32::try_from(fields.take("offset").unwrap_or(0)).ok()?;
        (fields.is_empty() && start % 4 == 0).then_some(())?;
        let offsets = (start..start.checked_add(bytes)?).step_by(4);
        let words = offsets.map(|offset| match segment {
            Segment::Arguments => argument_word(e, offset),
            Segment::Dispatch => self.dispatch_word(e, offset),
        });
        Some(Register::Words(
            e.vector_of(&words.collect::<Option<Vec<_>>>()?),
        ))
    }

    /// The sizes in HSA's packet: those of the workgroup in 16 bits, and then those of the grid.
    fn dispatch_word(&mut self, e: &Emitter, offset: u32) -> Option<Value> {
        let size = e.machine().signature().workgroup_size?.map(i64::from);
        match offset {
            4 => Some(e.i32(size[0] | size[1] << 16)),
            8 => Some(e.i32(size[2])),
            12 | 16 | 20 => {
                let axis = offset as usize / 4 - 3;
                Some(e.muli(self.coordinate(e, WorkgroupCount(axis)), e.i32(size[axis])))
            }
            _ => None,
        }
    }
}

/// Padding reads as 0.
fn argument_word(e: &Emitter, offset: u32) -> Option<Value> {
    let arguments = &e.machine().signature().arguments;
    let holder = arguments
        .iter()
        .position(|it| (it.offset..it.offset + it.size).contains(&offset));
    let Some(index) = holder else {
        return (offset < crate::abi::argument_bytes(arguments)).then(|| e.i32(0));
    };
    let whole = argument(e, index);
    let shift = e.int_like(whole, 8 * i64::from(offset - arguments[index].offset));
    Some(e.resize(e.shrui(whole, shift), Scalar::I32, false))
}
