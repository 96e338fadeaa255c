//! The rows of a kernel's memory instructions: traffic, geometry, banks and missing facts.

use super::{
    Analysis,
    banks::{self, Bank},
    packets::Packet,
    rows::{add_rows, length},
};
use crate::{
    evidence::Direction,
    isa::Family,
    json::grouped,
    model::{
        geometry::{Geometry, LaneTerm},
        lanes::Proof,
    },
    schema::{
        AccessGroup, AccessShapes, AccessSummary, LaneAddresses, LaneDigit, Memory, MemoryRow,
        MemorySummaries, MissingFact, PacketIdentity, SourceLow, SubgroupAccess, Traffic,
        WaveGeometry, new,
    },
};

/// What the summaries over all kernels need.
#[derive(Default)]
pub struct Totals {
    banks: Vec<Bank>,
    geometries: Vec<Proof<Geometry>>,
}

impl Totals {
    fn summaries(&self) -> MemorySummaries {
        new!(MemorySummaries {
            bank_service: banks::summary(&Vec::from_iter(&self.banks)),
            subgroup_access: geometry_summary(&Vec::from_iter(&self.geometries)),
        })
    }

    /// Adds the summaries and the counts, once all kernels have added their rows.
    pub fn complete(&self, memory: Memory) -> Memory {
        Memory {
            summaries: self.summaries(),
            root_count: length(&memory.roots),
            argument_count: length(&memory.arguments),
            argument_packet_count: length(&memory.argument_packets),
            strategy_count: length(&memory.strategies),
            bank_service_group_count: length(&memory.bank_service_groups),
            subgroup_access_group_count: length(&memory.subgroup_access_groups),
            pitch_search_count: length(&memory.pitch_searches),
            missing_fact_count: length(&memory.missing_facts),
            ..memory
        }
    }
}

fn geometry_summary(all: &[&Proof<Geometry>]) -> AccessSummary {
    let exact: Vec<_> = all.iter().copied().flatten().collect();
    let dense = exact.iter().filter(|it| it.is_dense()).count();
    new!(AccessSummary {
        modeled_packet_count: all.len(),
        exact_packet_count: exact.len(),
        unknown_packet_count: all.len() - exact.len(),
        structural: (!exact.is_empty()).then(|| new!(AccessShapes {
            dense_packet_count: dense,
            gapped_packet_count: exact.len() - dense,
            overlapping_packet_count: exact.iter().filter(|it| it.is_overlapping()).count(),
        })),
    })
}

fn describe_access(packet: &Packet, proof: &Proof<Geometry>) -> SubgroupAccess {
    let geometry = proof.as_ref().ok();
    let active = packet.access.and_then(|it| it.active.ok());
    let terms = geometry.and_then(|it| it.terms.as_deref());
    let stride = match terms {
        Some([only]) if Some(only.modulus) == active.map(|it| it.wave_size.into()) => {
            Some(only.byte_stride)
        }
        _ => None,
    };
    let term = |it: &LaneTerm| {
        new!(LaneDigit {
            divisor: it.divisor,
            modulus: it.modulus,
            byte_stride: it.byte_stride
        })
    };
    let address = new!(LaneAddresses {
        proofs: banks::proofs(packet),
        lane_mapping: geometry.map(|_| match terms {
            None => "table",
            Some([]) => "uniform",
            Some(_) => stride.map_or("digit-terms", |_| "linear"),
        }),
        subgroup_size: active.map(|it| it.wave_size),
        active_lane_count: active.map(|it| it.mask.count_ones()),
        per_lane_packet_bytes: packet.bytes,
        linear_lane_stride_bytes: stride,
        lane_terms: terms.map(|terms| terms.iter().map(term).collect::<Vec<_>>()),
    });
    new!(SubgroupAccess {
        proof: geometry.map_or("unknown", |_| "exact"),
        unknown_reason: proof.as_ref().err().copied(),
        address: address,
        geometry: geometry.map(|it| new!(WaveGeometry {
            interval_coverage: if it.is_dense() { "dense" } else { "gapped" },
            subgroup_requested_bytes: it.requested,
            subgroup_unique_bytes: it.unique,
            subgroup_span_bytes: it.span,
            maximum_adjacent_lane_delta_bytes: it.largest_adjacent_delta,
            maximum_uncovered_gap_bytes: it.largest_gap,
            distinct_lane_address_count: it.distinct_addresses,
            contiguous_region_count: it.regions,
        })),
    })
}

fn traffic(identity: PacketIdentity, packets: &[&Packet]) -> Traffic {
    let count = |wanted: &dyn Fn(&Packet) -> bool| packets.iter().filter(|it| wanted(it)).count();
    let bytes = |unless: Direction, times: &dyn Fn(&Packet) -> Option<u64>| {
        let mut moving = packets.iter().filter(|it| it.direction != unless);
        moving.try_fold(0u64, |sum, it| {
            sum.checked_add(it.bytes?.checked_mul(times(it)?)?)
        })
    };
    let is_vector = |it: &Packet| it.is_scalar() == Some(false);
    new!(Traffic {
        identity: identity,
        packet_count: packets.len(),
        load_packet_count: count(&|it| it.direction == Direction::Load),
        store_packet_count: count(&|it| it.direction == Direction::Store),
        scalar_packet_count: count(&|it| it.is_scalar() == Some(true)),
        vector_packet_count: count(&is_vector),
        contiguous_vector_packet_count: count(&|it| is_vector(it) && !it.has_two_addresses()),
        strided_vector_packet_count: count(&|it| is_vector(it) && it.has_two_addresses()),
        issued_read_byte_count: bytes(Direction::Store, &|_| Some(1)),
        issued_write_byte_count: bytes(Direction::Load, &|_| Some(1)),
        exact_dynamic_packet_count: count(&|it| it.executions.is_some()),
        unknown_dynamic_packet_count: count(&|it| it.executions.is_none()),
        dynamic_packet_count: packets
            .iter()
            .try_fold(0u64, |sum, it| sum.checked_add(it.executions?)),
        dynamic_issued_read_byte_count: bytes(Direction::Store, &|it| it.executions),
        dynamic_issued_write_byte_count: bytes(Direction::Load, &|it| it.executions),
    })
}

/// The traffic of each group of packets. `shared` gives the fields that a packet has in common with
/// its group, or `None` if it is in none.
fn traffic_by(
    packets: &[Packet],
    shared: impl Fn(PacketIdentity) -> Option<PacketIdentity>,
) -> Vec<Traffic> {
    let members = packets
        .iter()
        .filter_map(|packet| Some((shared(packet.identity())?, packet)));
    let row = |members: Vec<(PacketIdentity, &Packet)>| {
        let packets: Vec<_> = members.iter().map(|it| it.1).collect();
        traffic(members[0].0.clone(), &packets)
    };
    grouped(members, |it| it.0.clone())
        .into_iter()
        .map(row)
        .collect()
}

fn add_traffic(memory: &mut Memory, function: &str, packets: &[Packet]) {
    let buffer = |all: PacketIdentity| {
        new!(PacketIdentity {
            source_root: all.source_root,
            source_root_argument_index: all.source_root_argument_index,
            memory_space: all.memory_space,
        })
    };
    let instruction = |all| PacketIdentity {
        source_op: None,
        source_op_kind: None,
        ..all
    };
    let strategy = |all| PacketIdentity {
        source_root: None,
        source_root_argument_index: None,
        ..instruction(all)
    };
    let is_argument = |it: &PacketIdentity| it.source_root_argument_index.is_some();

    let rows = traffic_by(packets, |it| it.source_root.is_some().then(|| buffer(it)));
    add_rows(&mut memory.roots, function, rows);
    let rows = traffic_by(packets, |it| is_argument(&it).then(|| buffer(it)));
    add_rows(&mut memory.arguments, function, rows);
    let rows = traffic_by(packets, |it| is_argument(&it).then(|| instruction(it)));
    add_rows(&mut memory.argument_packets, function, rows);
    let rows = traffic_by(packets, |it| Some(strategy(it)));
    add_rows(&mut memory.strategies, function, rows);
}

impl Analysis<'_> {
    /// Adds the rows, and returns the kernel's summaries.
    pub(super) fn describe_memory(
        &self,
        source: &mut SourceLow,
        totals: &mut Totals,
    ) -> MemorySummaries {
        let function = &self.kernel.symbol;
        let packets = self.packets();
        let banks: Vec<_> = packets
            .iter()
            .map(|it| (it.family == Family::Local).then(|| self.bank(it)))
            .collect();
        let has_lanes = |it: &Packet| {
            it.access.is_some() && !matches!(it.family, Family::ScalarMemory | Family::Private)
        };
        let geometries: Vec<_> = packets
            .iter()
            .map(|it| has_lanes(it).then(|| it.geometry()))
            .collect();

        let rows = packets.iter().zip(&banks).zip(&geometries);
        let rows = rows.map(|((packet, bank), geometry)| {
            self.memory_row(packet, bank.as_ref(), geometry.as_ref())
        });
        add_rows(&mut source.memory_rows, function, rows);
        let memory = source.memory.get_or_insert_default();
        add_traffic(memory, function, &packets);
        add_rows(
            &mut memory.missing_facts,
            function,
            self.missing_facts(&packets),
        );

        let banked = || {
            packets
                .iter()
                .zip(&banks)
                .filter_map(|(packet, bank)| Some((packet, bank.as_ref()?)))
        };
        let groups = grouped(banked(), |it| it.0.identity());
        add_rows(
            &mut memory.bank_service_groups,
            function,
            groups
                .iter()
                .map(|it| banks::group(it, self.kernel.subgroup_size)),
        );
        let buffers = grouped(banked(), |it| it.0.access.and_then(|it| it.root_name()));
        add_rows(
            &mut memory.pitch_searches,
            function,
            buffers.iter().filter_map(|it| self.search_pitch(it)),
        );

        // The banks say all about a plain access to workgroup memory.
        let is_listed =
            |it: &Packet| it.family != Family::Local || it.access.is_some_and(|it| it.is_fragment);
        let shaped = || {
            packets.iter().zip(&geometries).filter_map(|(packet, it)| {
                Some((packet, it.as_ref().filter(|_| is_listed(packet))?))
            })
        };
        let variants = grouped(shaped(), |it| {
            (it.0.identity(), describe_access(it.0, it.1))
        });
        let rows = variants.iter().map(|members| {
            let (packet, geometry) = members[0];
            new!(AccessGroup {
                identity: packet.identity(),
                location: packet.place(),
                summary: geometry_summary(&members.iter().map(|it| it.1).collect::<Vec<_>>()),
                access: describe_access(packet, geometry),
            })
        });
        add_rows(&mut memory.subgroup_access_groups, function, rows);

        let own = Totals {
            banks: banked().map(|it| it.1.clone()).collect(),
            geometries: shaped().map(|it| it.1.clone()).collect(),
        };
        let summaries = own.summaries();
        totals.banks.extend(own.banks);
        totals.geometries.extend(own.geometries);
        summaries
    }

    fn memory_row(
        &self,
        packet: &Packet,
        bank: Option<&Bank>,
        geometry: Option<&Proof<Geometry>>,
    ) -> MemoryRow {
        let bytes = |unless| match packet.direction == unless {
            true => Some(0),
            false => packet.bytes,
        };
        new!(MemoryRow {
            identity: packet.identity(),
            location: packet.place(),
            instruction_offset: self.code.instructions[packet.at].offset,
            address_form: self.address_form(packet),
            element_bytes: packet.access.map(|it| it.element_bytes),
            vector_lanes: packet.access.map(|it| it.vector_lanes),
            issued_read_byte_count: bytes(Direction::Store),
            issued_write_byte_count: bytes(Direction::Load),
            execution_count: packet.executions,
            bank_service: bank.map(|it| it.describe(packet)),
            subgroup_access: geometry.map(|it| describe_access(packet, it)),
        })
    }

    fn address_form(&self, packet: &Packet) -> &'static str {
        let has_no_base = self.program.code[packet.at].parts[0]
            .operands
            .contains(&"off");
        match packet.family {
            Family::Global if has_no_base => "vector_address_64",
            Family::Flat => "vector_address_64",
            Family::Global | Family::Buffer => "scalar_base_vector_offset_32",
            Family::ScalarMemory => "scalar_address",
            _ => "offset_32",
        }
    }

    /// The source lines whose instructions show a general path, and for which an `assume` is known.
    fn missing_facts(&self, packets: &[Packet]) -> Vec<MissingFact> {
        let wants = packets
            .iter()
            .filter_map(|packet| Some((packet, packet.access?)))
            .flat_map(|(packet, access)| {
                let is_wide = packet.family == Family::Global
                    && self.address_form(packet) == "vector_address_64";
                let whole = (access.element_bytes * access.vector_lanes as i64).min(16) as u64;
                let is_narrow =
                    packet.has_two_addresses() || packet.bytes.is_some_and(|bytes| bytes < whole);
                let cases = [
                    ("wide_address", is_wide, &access.for_narrow_offset),
                    ("narrow_access", is_narrow, &access.for_wide_access),
                ];
                cases
                    .into_iter()
                    .filter_map(move |(path, is_taken, assume)| {
                        Some((packet, path, assume.as_deref().filter(|_| is_taken)?))
                    })
            });
        let lines = grouped(wants, |it| {
            (it.0.op.and_then(|op| op.place.as_ref()), it.1, it.2)
        });
        let row = |members: Vec<(&Packet, &str, &str)>| {
            let (packet, path, assume) = members[0];
            new!(MissingFact {
                identity: packet.identity(),
                location: packet.place(),
                general_path: path,
                packet_count: members.len(),
                assume: assume
            })
        };
        lines
            .into_iter()
            .map(row)
            .chain(self.ordered_loads(packets))
            .collect()
    }
}
