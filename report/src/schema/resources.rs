//! Registers, and what limits the waves that a SIMD holds.

use super::record::records;

records! {
    pub struct TargetResources {
        scalar: RegisterFile,
        vector: RegisterFile,
        accumulator: RegisterFile,
        subgroup_size: u64,
        max_subgroups_per_simd: u64,
        resident_subgroups_per_simd: u64,
        occupancy_percent: u64,
        limiting_resource: String,
        residency: Tiers,
    }

    pub struct RegisterFile {
        register_class: String,
        r#final: FinalRegisters,
        scheduled_pressure: ScheduledPressure,
    }

    pub struct FinalRegisters {
        register_count: u64,
    }

    pub struct ScheduledPressure {
        peak_live_units: u64,
        basis: String,
    }

    /// A tier is a number of resident waves.
    pub struct Tiers {
        best_tier: u64,
        current_tier: u64,
        limiting_resource_count: u64,
        next_better_tier: u64,
        unavailable_reasons: Vec<String>,
        unique_limiting_resource: Limiter,
    }

    pub struct Limiter {
        name: String,
        units: u64,
        reduction_units_to_next_better_tier: u64,
        next_worse: Cliff,
    }

    pub struct Cliff {
        tier: u64,
        cliff_units: u64,
        additional_units: u64,
    }

    /// One resource, and the tier that it allows on its own.
    pub struct ConstraintRow {
        name: String,
        kind: ConstraintKind,
        unit: String,
        allocation_scope: String,
        pool_scope: String,
        pool_units: u64,
        allocation_granularity: u64,
        units: u64,
        rounded_units: u64,
        independent_tier: u64,
        limiting: bool,
        reduction_units_to_next_better_tier: u64,
        growth_units_within_tier: u64,
        ..unknown
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, serde::Serialize, serde::Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ConstraintKind {
    PooledResource,
    UnconstrainedResource,
    FixedLimit,
}

impl ConstraintRow {
    pub fn is_limiting(&self) -> bool {
        self.limiting == Some(true)
    }
}
