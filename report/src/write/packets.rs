//! Joins the memory instructions of the final code to the accesses of the source.

use super::Analysis;
use crate::{
    evidence::{Access, Address, Direction, Place, SourceOp},
    isa::{Family, packet_name},
    model::{
        bank::{Model, Service},
        geometry::Geometry,
        lanes::{Lanes, Proof},
    },
    schema::{PacketIdentity, new},
};

const UNJOINED: &str = "packet-selection-unproven";

/// One memory instruction.
pub struct Packet<'a> {
    pub at: usize,
    pub name: String,
    pub family: Family,
    pub direction: Direction,
    pub bytes: Option<u64>,
    pub executions: Option<u64>,
    pub op: Option<&'a SourceOp>,
    pub access: Option<&'a Access>,
}

impl Address {
    pub(super) fn with_pitch(&self, pitch: i64) -> Lanes {
        self.rows.times(pitch).plus(&self.bytes)
    }

    /// The first byte and the length of each stretch of neighbouring elements.
    fn runs(&self, pitch: i64, element_bytes: i64) -> Vec<(i64, i64)> {
        let mut starts: Vec<_> = self
            .elements
            .iter()
            .map(|[rows, bytes]| rows.wrapping_mul(pitch).wrapping_add(*bytes))
            .collect();
        starts.sort_unstable();
        starts.dedup();
        let runs = starts.chunk_by(|a, b| b.wrapping_sub(*a) == element_bytes);
        runs.map(|run| (run[0], run.len() as i64 * element_bytes))
            .collect()
    }
}

impl Access {
    pub(super) fn root_name(&self) -> Option<&str> {
        self.root.as_ref().map(|root| &*root.name)
    }
}

impl Packet<'_> {
    pub fn has_two_addresses(&self) -> bool {
        self.name.starts_with("ds_read2") || self.name.starts_with("ds_write2")
    }

    /// The plainest instruction that asks the banks for the same, or for what one of two addresses
    /// does.
    pub fn stand_in_name(&self) -> String {
        match self.has_two_addresses() {
            true => self.name.replace("2st64_", "_").replace("2_", "_"),
            false => self
                .name
                .replace("b16_d16_hi", "b16")
                .replace("_i16", "_u16"),
        }
    }

    /// Whether it moves one element in each lane, if that is known.
    pub fn is_scalar(&self) -> Option<bool> {
        Some(
            (self.bytes? >> u32::from(self.has_two_addresses())) as i64
                <= self.access?.element_bytes,
        )
    }

    pub fn strategy(&self) -> &'static str {
        match (
            self.access.is_some_and(|it| it.is_fragment),
            self.is_scalar(),
        ) {
            (_, None) => "unattributed",
            (true, Some(true)) => "fragment_scalar",
            (true, Some(false)) => "fragment_vector",
            (false, Some(true)) => "scalar",
            (false, Some(false)) => "vector",
        }
    }

    pub fn memory_space(&self) -> &'static str {
        match self.family {
            Family::Local => "workgroup",
            Family::Private => "private",
            Family::Flat => "generic",
            _ => "global",
        }
    }

    pub fn identity(&self) -> PacketIdentity {
        let root = self.access.and_then(|it| it.root.as_ref());
        new!(PacketIdentity {
            source_op: self.op.map(|op| op.name),
            source_op_kind: self.op.map(|op| op.kind),
            source_root: root.map(|it| &*it.name),
            source_root_argument_index: root.and_then(|it| it.argument_index),
            memory_space: self.memory_space(),
            operation: self.direction.name(),
            packet: format!("amdgpu.{}", self.name),
            strategy: self.strategy(),
        })
    }

    pub fn place(&self) -> Option<&Place> {
        self.op.and_then(|op| op.place.as_ref())
    }

    /// The source's access and its address, if both are known.
    pub fn address(&self) -> Proof<(&Access, &Address)> {
        let access = self.access.ok_or(UNJOINED)?;
        access.active?;
        Ok((access, access.address.as_ref().map_err(|reason| *reason)?))
    }

    pub fn geometry(&self) -> Proof<Geometry> {
        let (access, address) = self.address()?;
        let bytes = self
            .bytes
            .filter(|_| !self.has_two_addresses())
            .ok_or("packet-effect-width-unknown")?;
        Geometry::prove(
            &address.with_pitch(address.pitch),
            bytes as i64,
            access.active?,
        )
    }
}

impl<'a> Analysis<'a> {
    /// The memory instructions, but for spills and for the loads of the kernel's arguments.
    pub(super) fn packets(&self) -> Vec<Packet<'a>> {
        let packet = |(at, instruction): (usize, &crate::isa::Decoded)| {
            let (class, op) = (instruction.class, self.source_of(at));
            let direction = class.direction.filter(|_| !instruction.raw.is_spill)?;
            let access = op.and_then(|op| op.access.as_deref());
            let access =
                access.filter(|it| it.direction == direction || it.direction == Direction::Atomic);
            (class.family != Family::ScalarMemory || access.is_some()).then(|| Packet {
                at,
                name: packet_name(instruction.mnemonic()),
                family: class.family,
                direction,
                bytes: class.bytes,
                executions: self.executions[at],
                op,
                access,
            })
        };
        self.program
            .code
            .iter()
            .enumerate()
            .filter_map(packet)
            .collect()
    }

    /// The service of a packet, at its own pitch or at another.
    pub(super) fn serve(
        &self,
        packet: &Packet,
        model: &Model,
        pitch: Option<i64>,
    ) -> Proof<Service> {
        let (access, address) = packet.address()?;
        let pitch = pitch.unwrap_or(address.pitch);
        let lanes = address.with_pitch(pitch);
        let starts = self.starts(access, (address, pitch), &lanes, model.packet_bytes)?;
        model.prove(&lanes, &starts, access.active?)
    }

    /// What an instruction of this width may add to the address of an access.
    fn starts(
        &self,
        access: &Access,
        (address, pitch): (&Address, i64),
        lanes: &Lanes,
        width: i64,
    ) -> Proof<Vec<i64>> {
        let runs = address.runs(pitch, access.element_bytes);
        let pieces = runs.iter().flat_map(|(start, bytes)| {
            (0..bytes / width).map(move |piece| start.wrapping_add(piece * width))
        });
        let starts: Vec<_> = pieces.collect();
        if !starts.is_empty() {
            return Ok(starts);
        }
        // The code generator has joined neighbouring accesses, and one of them must begin it.
        let own = runs.first().ok_or(UNJOINED)?.0;
        let start = own.wrapping_sub(lanes.known[0].wrapping_add(own).rem_euclid(width));
        let wanted = lanes.shifted(start);
        let begins_it = |other: &Access| {
            let Ok(theirs) = &other.address else {
                return false;
            };
            let at = |[rows, bytes]: &[i64; 2]| rows.wrapping_mul(pitch).wrapping_add(*bytes);
            let first = theirs.rows.known[0]
                .wrapping_mul(pitch)
                .wrapping_add(theirs.bytes.known[0]);
            let mut fitting = theirs
                .elements
                .iter()
                .map(at)
                .filter(|it| it.wrapping_add(first) == wanted.known[0]);
            fitting.any(|it| theirs.with_pitch(pitch).shifted(it) == wanted)
        };
        let others = self.kernel.ops.iter().filter_map(|op| op.access.as_deref());
        let mut neighbours = others
            .filter(|it| it.direction == access.direction && it.root_name() == access.root_name());
        neighbours
            .any(begins_it)
            .then(|| vec![start])
            .ok_or(UNJOINED)
    }
}
