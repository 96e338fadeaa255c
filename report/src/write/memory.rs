//! The rows of a kernel's memory instructions: traffic, geometry, banks and missing facts.

use super::{
    Analysis, Rows,
    banks::{self, Bank},
    packets::Packet,
};
use crate::{
    isa::{Direction, Family},
    json::{grouped, merged, object, pick},
    model::{
        geometry::{Geometry, LaneTerm},
        lanes::Proof,
    },
};
use serde_json::Value;

/// What the summaries over all kernels need.
#[derive(Default)]
pub struct Totals {
    is_traced: bool,
    banks: Vec<Bank>,
    geometries: Vec<Proof<Geometry>>,
}

impl Totals {
    pub fn to_json(&self) -> Value {
        object! {
            "bank_service": self.is_traced.then(|| banks::summary(&self.banks.iter().collect::<Vec<_>>())),
            "subgroup_access": self.is_traced.then(|| geometry_summary(&self.geometries.iter().collect::<Vec<_>>())),
        }
    }
}

fn geometry_summary(all: &[&Proof<Geometry>]) -> Value {
    let exact: Vec<_> = all.iter().copied().flatten().collect();
    let dense = exact.iter().filter(|it| it.is_dense()).count();
    object! {
        "modeled_packet_count": all.len(),
        "exact_packet_count": exact.len(),
        "unknown_packet_count": all.len() - exact.len(),
        "structural": (!exact.is_empty()).then(|| object! {
            "dense_packet_count": dense,
            "gapped_packet_count": exact.len() - dense,
            "overlapping_packet_count": exact.iter().filter(|it| it.is_overlapping()).count(),
        }),
    }
}

fn access_json(packet: &Packet, proof: &Proof<Geometry>) -> Value {
    let geometry = proof.as_ref().ok();
    let active = packet.access.and_then(|it| it.active.ok());
    let terms = geometry.and_then(|it| it.terms.as_deref());
    let stride = match terms {
        Some([only]) if Some(only.modulus) == active.map(|it| it.wave_size.into()) => {
            Some(only.byte_stride)
        }
        _ => None,
    };
    let term = |it: &LaneTerm| object! {"divisor": it.divisor, "modulus": it.modulus, "byte_stride": it.byte_stride};
    let address = object! {
        "lane_mapping": geometry.map(|_| match terms {
            None => "table",
            Some([]) => "uniform",
            Some(_) => stride.map_or("digit-terms", |_| "linear"),
        }),
        "subgroup_size": active.map(|it| it.wave_size),
        "active_lane_count": active.map(|it| it.mask.count_ones()),
        "per_lane_packet_bytes": packet.bytes,
        "linear_lane_stride_bytes": stride,
        "lane_terms": terms.map(|terms| terms.iter().map(term).collect::<Value>()),
    };
    object! {
        "proof": geometry.map_or("unknown", |_| "exact"),
        "unknown_reason": proof.as_ref().err().copied(),
        "address": merged(banks::proofs(packet), address),
        "geometry": geometry.map(|it| object! {
            "interval_coverage": if it.is_dense() { "dense" } else { "gapped" },
            "subgroup_requested_bytes": it.requested,
            "subgroup_unique_bytes": it.unique,
            "subgroup_span_bytes": it.span,
            "maximum_adjacent_lane_delta_bytes": it.largest_adjacent_delta,
            "maximum_uncovered_gap_bytes": it.largest_gap,
            "distinct_lane_address_count": it.distinct_addresses,
            "contiguous_region_count": it.regions,
        }),
    }
}

fn traffic(packets: &[&Packet]) -> Value {
    let count = |wanted: &dyn Fn(&Packet) -> bool| packets.iter().filter(|it| wanted(it)).count();
    let bytes = |unless: Direction, times: &dyn Fn(&Packet) -> Option<u64>| {
        let mut moving = packets.iter().filter(|it| it.direction != unless);
        moving.try_fold(0u64, |sum, it| {
            sum.checked_add(it.bytes?.checked_mul(times(it)?)?)
        })
    };
    let is_vector = |it: &Packet| it.is_scalar() == Some(false);
    object! {
        "packet_count": packets.len(),
        "load_packet_count": count(&|it| it.direction == Direction::Load),
        "store_packet_count": count(&|it| it.direction == Direction::Store),
        "scalar_packet_count": count(&|it| it.is_scalar() == Some(true)),
        "vector_packet_count": count(&is_vector),
        "contiguous_vector_packet_count": count(&|it| is_vector(it) && !it.has_two_addresses()),
        "strided_vector_packet_count": count(&|it| is_vector(it) && it.has_two_addresses()),
        "issued_read_byte_count": bytes(Direction::Store, &|_| Some(1)),
        "issued_write_byte_count": bytes(Direction::Load, &|_| Some(1)),
        "exact_dynamic_packet_count": count(&|it| it.executions.is_some()),
        "unknown_dynamic_packet_count": count(&|it| it.executions.is_none()),
        "dynamic_packet_count": packets.iter().try_fold(0u64, |sum, it| sum.checked_add(it.executions?)),
        "dynamic_issued_read_byte_count": bytes(Direction::Store, &|it| it.executions),
        "dynamic_issued_write_byte_count": bytes(Direction::Load, &|it| it.executions),
    }
}

/// Each array of traffic, the key that its packets must have, and the keys that it is grouped by.
const TRAFFIC: [(&str, &str, &[&str]); 4] = [
    (
        "roots",
        "source_root",
        &["source_root", "source_root_argument_index", "memory_space"],
    ),
    (
        "arguments",
        "source_root_argument_index",
        &["source_root", "source_root_argument_index", "memory_space"],
    ),
    (
        "argument_packets",
        "source_root_argument_index",
        &[
            "source_root",
            "source_root_argument_index",
            "memory_space",
            "operation",
            "packet",
            "strategy",
        ],
    ),
    (
        "strategies",
        "strategy",
        &["memory_space", "operation", "packet", "strategy"],
    ),
];

impl Analysis<'_> {
    /// Adds the rows, and returns the kernel's summaries.
    pub(super) fn describe_memory(&self, rows: &mut Rows, totals: &mut Totals) -> Value {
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

        let row = |((packet, bank), geometry): (
            (&Packet, &Option<Bank>),
            &Option<Proof<Geometry>>,
        )| {
            merged(
                packet.identity(),
                object! {
                    "location": packet.location(),
                    "instruction_offset": self.code.instructions[packet.at].offset,
                    "address_form": self.address_form(packet),
                    "element_bytes": packet.access.map(|it| it.element_bytes),
                    "vector_lanes": packet.access.map(|it| it.vector_lanes),
                    "issued_read_byte_count": if packet.direction == Direction::Store { Some(0) } else { packet.bytes },
                    "issued_write_byte_count": if packet.direction == Direction::Load { Some(0) } else { packet.bytes },
                    "execution_count": packet.executions,
                    "bank_service": bank.as_ref().map(|it| it.to_json(packet)),
                    "subgroup_access": geometry.as_ref().map(|it| access_json(packet, it)),
                },
            )
        };
        rows.add(
            "memory_rows",
            function,
            packets.iter().zip(&banks).zip(&geometries).map(row),
        );
        for (name, required, keys) in TRAFFIC {
            let members = packets
                .iter()
                .filter(|it| !it.identity()[required].is_null());
            let groups = grouped(members, |it| pick(&it.identity(), keys).to_string());
            rows.add(
                name,
                function,
                groups
                    .iter()
                    .map(|it| merged(pick(&it[0].identity(), keys), traffic(it))),
            );
        }
        rows.add("missing_facts", function, self.missing_facts(&packets));

        let banked = || {
            packets
                .iter()
                .zip(&banks)
                .filter_map(|(packet, bank)| Some((packet, bank.as_ref()?)))
        };
        let groups = grouped(banked(), |it| it.0.identity().to_string());
        rows.add(
            "bank_service_groups",
            function,
            groups
                .iter()
                .map(|it| banks::group(it, self.kernel.subgroup_size)),
        );
        let buffers = grouped(banked(), |it| it.0.access.and_then(|it| it.root_name()));
        rows.add(
            "pitch_searches",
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
            format!("{}{}", it.0.identity(), access_json(it.0, it.1))
        });
        rows.add("subgroup_access_groups", function, variants.iter().map(|members| {
            let (packet, geometry) = members[0];
            let summary = geometry_summary(&members.iter().map(|it| it.1).collect::<Vec<_>>());
            merged(packet.identity(), object! {"location": packet.location(), "summary": summary, "access": access_json(packet, geometry)})
        }));

        let own = Totals {
            is_traced: true,
            banks: banked().map(|it| it.1.clone()).collect(),
            geometries: shaped().map(|it| it.1.clone()).collect(),
        };
        let summaries = own.to_json();
        totals.is_traced = true;
        totals.banks.extend(own.banks);
        totals.geometries.extend(own.geometries);
        summaries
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
    fn missing_facts(&self, packets: &[Packet]) -> Vec<Value> {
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
            merged(
                packet.identity(),
                object! {"location": packet.location(), "general_path": path, "packet_count": members.len(), "assume": assume},
            )
        };
        lines.into_iter().map(row).collect()
    }
}
