//! Who holds which element of a matrix, and what a repack moves.

use super::record::records;

records! {
    /// An op has at most one of the two.
    pub struct Layout {
        native_contraction: Contraction,
        native_transition: Transition,
    }

    pub struct Contraction {
        tile: Tile,
        participants: u64,
        lhs: Role,
        rhs: Role,
        accumulator: Role,
        result: Role,
        ..unknown
    }

    pub struct Tile {
        blocks: u64,
        m: i64,
        n: i64,
        k: i64,
        ..unknown
    }

    pub struct Role {
        evidence: String,
        element_bits: u64,
        registers_per_participant: u64,
        payload_elements_per_participant: u64,
        physical_positions: u64,
        logical_coordinates: u64,
        owners_per_coordinate: Extremes,
        ..unknown
    }

    pub struct Extremes {
        minimum: u64,
        maximum: u64,
        ..unknown
    }

    pub struct Transition {
        source_role: String,
        destination_role: String,
        source_type: String,
        destination_type: String,
        destination_positions: u64,
        participant_changes: u64,
        local_position_changes: u64,
        destination_positions_per_source: Extremes,
        source_owner_factors: Vec<OwnerFactor>,
        ..unknown
    }

    /// A term of a source's dimension: `multiplier * (destination / divisor % modulus)`.
    pub struct OwnerFactor {
        destination_dimension: String,
        source_owner_dimension: String,
        divisor: i64,
        modulus: i64,
        multiplier: i64,
        ..unknown
    }
}

/// The dimensions of an [`OwnerFactor`]: a lane, and a position among its elements.
pub const DIMENSIONS: [&str; 2] = ["participant", "position"];
