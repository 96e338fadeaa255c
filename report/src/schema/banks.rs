//! How the banks of workgroup memory serve its instructions.

use super::{
    memory::{PacketIdentity, Proofs},
    record::records,
    table::Location,
};

records! {
    /// Of one packet.
    pub struct BankService {
        proof: String,
        classification: String,
        unknown_reason: String,
        model: BankModel,
        address: BankAddresses,
        phase_required_rounds: Vec<u64>,
        required_rounds: u64,
        uncontended_rounds: u64,
        extra_rounds: u64,
        maximum_request_multiplicity: u64,
    }

    pub struct BankAddresses {
        proofs..Proofs,
        base_residue_proof: String,
        base_residue_count: u64,
    }

    pub struct BankModel {
        key: String,
        revision: String,
        evidence: String,
        request_policy: String,
        wave_size: u64,
        bank_count: u64,
        bank_word_bytes: i64,
        packet_bytes: i64,
        phase_lane_counts: Vec<usize>,
        ..unknown
    }

    pub struct Rounds {
        required_round_count: u64,
        uncontended_round_count: u64,
        extra_round_count: u64,
    }

    pub struct BankSummary {
        unmodeled_packet_count: u64,
        modeled_packet_count: u64,
        exact_packet_count: u64,
        unknown_packet_count: u64,
        structural: StaticRounds,
        dynamic: DynamicRounds,
        ..unknown
    }

    /// With each exact packet counted once.
    pub struct StaticRounds {
        conflict_free_packet_count: u64,
        conflicted_packet_count: u64,
        maximum_request_multiplicity: u64,
        rounds..Rounds,
        ..unknown
    }

    /// With each exact packet counted as often as it runs, if that is proved.
    pub struct DynamicRounds {
        exact_packet_count: u64,
        unknown_packet_count: u64,
        packet_count: u64,
        rounds..Rounds,
        ..unknown
    }

    /// The packets of one identity.
    pub struct BankGroup {
        identity..PacketIdentity,
        location: Location,
        wave_size: u64,
        model: BankModel,
        unknown_evidence: MissingProof,
        summary: BankSummary,
        stand_in: StandIn,
        conflict: Conflict,
        ..unknown
    }

    pub struct MissingProof {
        reason: String,
        mixed_reasons: bool,
        ..unknown
    }

    /// For packets without a model: the service of a plain instruction at each address.
    pub struct StandIn {
        model: BankModel,
        packet_count: u64,
        rounds..Rounds,
        ..unknown
    }

    /// What the first wave asks for in a conflicted packet.
    pub struct Conflict {
        packet_bytes: i64,
        phase_required_rounds: Vec<u64>,
        phases: Vec<Vec<LaneRequest>>,
    }

    pub struct LaneRequest {
        lane: u64,
        address: i64,
    }

    pub struct PitchSearch {
        source_root: String,
        outcome: String,
        reason: String,
        element_bytes: i64,
        current: Pitch,
        best: Pitch,
        /// A better one than any that keeps residency, and the waves per SIMD without it and with it.
        costly: Pitch,
        current_tier: u64,
        costly_tier: u64,
        stand_in_packet_count: u64,
    }

    pub struct Pitch {
        pitch_bytes: i64,
        pitch_elements: i64,
        extra_round_count: u64,
        buffer_bytes: u64,
    }
}
