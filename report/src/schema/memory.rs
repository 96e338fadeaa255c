//! The traffic of memory instructions, which are called packets, and the bytes that a wave touches.

use super::{record::records, table::Location};

/// The `general_path` of a [`MissingFact`] whose `assume` lists buffers that may overlap.
pub const ORDERED_LOAD: &str = "ordered_load";

records! {
    pub struct PacketIdentity {
        source_op: String,
        source_op_kind: u64,
        source_root: String,
        source_root_argument_index: u64,
        memory_space: String,
        operation: String,
        packet: String,
        strategy: String,
    }

    /// The packets that share some fields of their identity.
    pub struct Traffic {
        identity..PacketIdentity,
        packet_count: u64,
        load_packet_count: u64,
        store_packet_count: u64,
        scalar_packet_count: u64,
        vector_packet_count: u64,
        contiguous_vector_packet_count: u64,
        strided_vector_packet_count: u64,
        issued_read_byte_count: u64,
        issued_write_byte_count: u64,
        exact_dynamic_packet_count: u64,
        unknown_dynamic_packet_count: u64,
        dynamic_packet_count: u64,
        dynamic_issued_read_byte_count: u64,
        dynamic_issued_write_byte_count: u64,
    }

    /// A line that takes a general path, and the predicates that would spare it that.
    pub struct MissingFact {
        identity..PacketIdentity,
        location: Location,
        general_path: String,
        packet_count: u64,
        assume: String,
    }

    /// The packets that have one identity and one geometry.
    pub struct AccessGroup {
        identity..PacketIdentity,
        location: Location,
        summary: AccessSummary,
        access: SubgroupAccess,
        ..unknown
    }

    pub struct AccessSummary {
        modeled_packet_count: u64,
        exact_packet_count: u64,
        unknown_packet_count: u64,
        structural: AccessShapes,
        ..unknown
    }

    pub struct AccessShapes {
        dense_packet_count: u64,
        gapped_packet_count: u64,
        overlapping_packet_count: u64,
        ..unknown
    }

    pub struct SubgroupAccess {
        proof: String,
        unknown_reason: String,
        address: LaneAddresses,
        geometry: WaveGeometry,
        ..unknown
    }

    /// How the addresses and the active lanes were proved.
    pub struct Proofs {
        lane_address_proof: String,
        active_lane_proof: String,
    }

    pub struct LaneAddresses {
        proofs..Proofs,
        lane_mapping: String,
        subgroup_size: u64,
        active_lane_count: u64,
        per_lane_packet_bytes: u64,
        linear_lane_stride_bytes: i64,
        lane_terms: Vec<LaneDigit>,
        ..unknown
    }

    /// `byte_stride * (lane / divisor % modulus)`
    pub struct LaneDigit {
        divisor: i64,
        modulus: i64,
        byte_stride: i64,
        ..unknown
    }

    pub struct WaveGeometry {
        interval_coverage: String,
        subgroup_requested_bytes: i64,
        subgroup_unique_bytes: i64,
        subgroup_span_bytes: i64,
        maximum_adjacent_lane_delta_bytes: i64,
        maximum_uncovered_gap_bytes: i64,
        distinct_lane_address_count: u64,
        contiguous_region_count: u64,
        ..unknown
    }
}
