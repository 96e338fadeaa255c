//! The totals of one kernel.

use super::{Analysis, Rows, dispatch_workitems};
use crate::{
    isa::{self, Direction, Family, File, Mix, Move, Peak, Wait},
    json::{fields, from_fields, grouped, merged, object},
    model::residency::{Constraint, Kind, LDS, Residency},
};
use serde_json::Value;

/// The sections of a report of one kernel, under the flat names of an entry's row.
pub fn flattened(sections: &Value) -> Value {
    let flat = fields(sections).flat_map(|(section, value)| {
        let renamed = |rename: &dyn Fn(&str) -> String| {
            fields(value)
                .map(|(key, it)| (rename(key), it.clone()))
                .collect()
        };
        match section.as_str() {
            "emission" | "schedule" => renamed(&str::to_owned),
            "memory" => renamed(&|key| key.replace("_bytes", "_memory_bytes")),
            "allocation" => renamed(&|key| format!("allocation_{key}")),
            _ => vec![(section.clone(), value.clone())],
        }
    });
    from_fields(flat)
}

pub fn wait_summary(waits: &[&Wait]) -> Value {
    let full = || waits.iter().filter(|it| it.target == 0);
    object! {
        "action_count": waits.len(),
        "explicit_action_count": 0,
        "planned_action_count": waits.len(),
        "full_drain_count": full().count(),
        "partial_wait_count": waits.len() - full().count(),
        "drained_count": waits.iter().map(|it| it.drained()).sum::<u64>(),
        "max_drained_count": waits.iter().map(|it| it.drained()).fold(0, u64::max),
        "max_outstanding_before": waits.iter().map(|it| it.outstanding).fold(0, u64::max),
        "max_full_drain_outstanding_before": full().map(|it| it.outstanding).fold(0, u64::max),
    }
}

fn constraint_row(residency: &Residency, constraint: &Constraint) -> Value {
    let [unit, allocation_scope, pool_scope] = match constraint.name {
        _ if constraint.kind == Kind::Fixed => [None; 3],
        LDS => ["bytes", "workgroup", "occupancy domain"].map(Some),
        _ => ["registers", "subgroup", "SIMD"].map(Some),
    };
    let (pool, units) = (constraint.pool, constraint.units);
    object! {
        "name": constraint.name,
        "kind": match constraint.kind {
            Kind::Pooled => "pooled_resource",
            Kind::Unconstrained => "unconstrained_resource",
            Kind::Fixed => "fixed_limit",
        },
        "unit": unit,
        "allocation_scope": allocation_scope,
        "pool_scope": pool_scope,
        "pool_units": pool.map(|it| it.units),
        "allocation_granularity": pool.map(|it| it.granule),
        "units": units,
        "rounded_units": units.zip(pool).map(|(units, pool)| units.next_multiple_of(pool.granule)),
        "independent_tier": constraint.tier,
        "limiting": residency.is_limiting(constraint),
        "reduction_units_to_next_better_tier": constraint.reduction,
        "growth_units_within_tier": constraint.cliff.zip(units).map(|(cliff, units)| cliff.0 - units - 1),
    }
}

fn residency_summary(residency: &Residency) -> Value {
    let limiters: Vec<_> = residency.limiters().collect();
    let unique =
        limiters
            .first()
            .filter(|it| limiters.len() == 1 && it.reduction.is_some())
            .map(|limiter| {
                let worse = limiter.cliff.zip(limiter.units).map(|((cliff, tier), units)| {
            object! {"tier": tier, "cliff_units": cliff, "additional_units": cliff - units}
        });
                object! {
                    "name": limiter.name,
                    "units": limiter.units,
                    "reduction_units_to_next_better_tier": limiter.reduction,
                    "next_worse": worse,
                }
            });
    object! {
        "max_subgroups_per_simd": residency.max_waves,
        "resident_subgroups_per_simd": residency.tier,
        "occupancy_percent": residency.occupancy_percent(),
        "limiting_resource": residency.limiting_resource(),
        "residency": object! {
            "best_tier": residency.max_waves,
            "current_tier": residency.tier,
            "limiting_resource_count": residency.tier.map(|_| limiters.len()),
            "next_better_tier": residency.next_tier,
            "unavailable_reasons": residency.tier.is_none().then(|| residency.unavailable_reasons.clone()),
            "unique_limiting_resource": unique,
        },
    }
}

impl Analysis<'_> {
    /// Returns the kernel's sections, and adds its rows.
    pub(super) fn sections(&self, rows: &mut Rows) -> Value {
        let function = &self.kernel.symbol;
        let is_cdna = self.limits.is_some_and(|it| it.default_wave_size == 64);
        let waits = isa::waits(&self.program, is_cdna);
        let moves = isa::moves(&self.program, &self.kernel.ops);
        let peaks = isa::peaks(&self.program);
        if let Some(residency) = &self.residency {
            rows.add(
                "residency_constraints",
                function,
                residency
                    .constraints
                    .iter()
                    .map(|it| constraint_row(residency, it)),
            );
        }
        let by_counter = grouped(&waits, |it| it.counter).into_iter();
        rows.add(
            "wait_counter_rows",
            function,
            by_counter.map(|it| object! {"counter": it[0].counter, "summary": wait_summary(&it)}),
        );
        let by_reason = grouped(&waits, |it| (it.counter, it.reason)).into_iter();
        rows.add("wait_reason_summary_rows", function, by_reason.map(|it| object! {"counter": it[0].counter, "reason": it[0].reason, "summary": wait_summary(&it)}));
        if self.is_detailed() {
            self.add_code_rows(rows, &waits, &moves, &peaks);
        }

        let everything = 0..self.program.code.len();
        let (fixed, dynamic) = self.mixes(everything);
        let vector_peak = peaks.iter().find(|it| it.file == File::Vector);
        object! {
            "emission": self.emission(),
            "memory": object! {"private_bytes": self.code.private_bytes, "local_bytes": self.code.local_bytes},
            "allocation": self.allocation(),
            "schedule": object! {"register_pressure_peak_live_units": vector_peak.map_or(0, |it| it.registers.len())},
            "static_instruction_mix": fixed.to_json(),
            "dynamic_instruction_mix": dynamic.as_ref().map(Mix::to_json),
            "economics": dynamic.map(|mix| self.economics(&mix)),
            "target_resources": self.target_resources(&peaks),
            "move_causes": self.move_causes(&moves),
            "wait_plan": wait_summary(&waits.iter().collect::<Vec<_>>()),
            "target_insertions": self.insertions(),
        }
    }

    /// The static mix of some instructions and, if every count is proved, the dynamic one.
    pub(super) fn mixes(
        &self,
        instructions: impl IntoIterator<Item = usize>,
    ) -> (Mix, Option<Mix>) {
        let (mut fixed, mut dynamic) = (Mix::default(), Some(Mix::default()));
        for index in instructions {
            fixed.add(&self.program.code[index], 1);
            match (&mut dynamic, self.executions[index]) {
                (Some(mix), Some(times)) => mix.add(&self.program.code[index], times),
                _ => dynamic = None,
            }
        }
        (fixed, dynamic)
    }

    fn emission(&self) -> Value {
        let code = &self.program.code;
        let pairs = || code.iter().filter(|it| it.parts.len() > 1);
        object! {
            "instruction_count": code.len(),
            "coissued_instruction_count": pairs().count(),
            "coissued_component_count": pairs().map(|it| it.parts.len()).sum::<usize>(),
            "code_byte_count": self.code.bytes,
            "code_storage_byte_count": self.code.storage_bytes,
        }
    }

    fn allocation(&self) -> Value {
        let totals = object! {"spill_count": self.code.vector_spills, "scalar_spill_count": self.code.scalar_spills};
        // Only the trace tells a spill from an access to a private array.
        if !self.code.is_traced && self.code.vector_spills != Some(0) {
            return totals;
        }
        let slots = self.spill_slots();
        let traffic = |direction| {
            let classes = slots
                .iter()
                .flatten()
                .map(|it| self.program.code[*it].class);
            let bytes: Vec<_> = classes
                .filter(|it| it.direction == Some(direction))
                .filter_map(|it| it.bytes)
                .collect();
            (bytes.len(), bytes.iter().sum::<u64>())
        };
        let (stores, reloads) = (traffic(Direction::Store), traffic(Direction::Load));
        merged(
            totals,
            object! {
                "materialized_spill_storage_count": slots.len(),
                "materialized_spill_storage_bytes": slots.iter().map(|it| self.slot_bytes(it)).sum::<u64>(),
                "materialized_spill_store_count": stores.0,
                "materialized_spill_store_bytes": stores.1,
                "materialized_reload_count": reloads.0,
                "materialized_reload_bytes": reloads.1,
            },
        )
    }

    fn economics(&self, mix: &Mix) -> Value {
        let dispatch = dispatch_workitems(self.kernel).and_then(|workitems| mix.times(workitems));
        object! {
            "operations": object! {"per_workitem": mix.operations(), "dispatch": dispatch.as_ref().map(Mix::operations)},
            "memory": object! {"per_workitem_issued": mix.issued_memory(), "dispatch_issued": dispatch.as_ref().map(Mix::issued_memory)},
        }
    }

    fn target_resources(&self, peaks: &[Peak]) -> Value {
        let file = |file: File, registers: Option<u64>| {
            let live = peaks
                .iter()
                .find(|it| it.file == file)
                .map_or(0, |it| it.registers.len());
            Some(object! {
                "register_class": file.name(),
                "final": object! {"register_count": registers?},
                "scheduled_pressure": object! {"peak_live_units": live, "basis": "final_code_liveness"},
            })
        };
        let own = object! {
            "scalar": file(File::Scalar, self.code.scalar_registers),
            "vector": file(File::Vector, self.code.vector_registers),
            "accumulator": file(File::Accumulator, self.code.accumulator_registers),
            "subgroup_size": self.kernel.subgroup_size,
        };
        merged(own, self.residency.as_ref().map(residency_summary).into())
    }

    fn move_causes(&self, moves: &[Move]) -> Value {
        let causes = grouped(moves, |it| it.cause);
        let totals = |moves: &[&Move]| object! {"packet_count": moves.len(), "unit_count": moves.iter().map(|it| it.units).sum::<u64>()};
        let rows = || {
            causes
                .iter()
                .map(|it| merged(object! {"cause": it[0].cause}, totals(it)))
                .collect::<Vec<_>>()
        };
        // Some causes need the trace.
        let details = object! {"kind_count": self.is_detailed().then_some(causes.len()), "causes": self.is_detailed().then(rows)};
        merged(totals(&causes.concat()), details)
    }

    fn insertions(&self) -> Value {
        let inserted = self
            .program
            .code
            .iter()
            .zip(&self.executions)
            .filter(|it| it.0.class.family == Family::Insertion);
        let counts: Vec<_> = inserted.map(|it| *it.1).collect();
        let exact = counts.iter().flatten().count();
        object! {
            "static_packet_count": counts.len(),
            "exact_dynamic_packet_count": exact,
            "unknown_dynamic_packet_count": counts.len() - exact,
            "dynamic_packet_count": counts.iter().try_fold(0u64, |sum, it| sum.checked_add((*it)?)),
        }
    }
}
