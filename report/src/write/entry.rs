//! The totals of one kernel.

use super::{
    Analysis,
    code::move_cause,
    dispatch_workitems,
    mix::{economics, instruction_mix},
    rows::add_to_table,
};
use crate::{
    evidence::Direction,
    isa::{self, Family, File, Mix, Move, Peak, Wait},
    json::grouped,
    model::residency::{Constraint, Kind, LDS, Residency},
    schema::{
        Allocation, Cliff, ConstraintKind, ConstraintRow, Document, Emission, FinalRegisters,
        Insertions, Limiter, MoveCauses, RegisterFile, Schedule, ScheduledPressure, Sections,
        Storage, TargetResources, Tiers, WaitGroup, WaitSummary, new,
    },
};

fn wait_summary(waits: &[&Wait]) -> WaitSummary {
    let full = || waits.iter().filter(|it| it.target == 0);
    new!(WaitSummary {
        action_count: waits.len(),
        explicit_action_count: 0u64,
        planned_action_count: waits.len(),
        full_drain_count: full().count(),
        partial_wait_count: waits.len() - full().count(),
        drained_count: waits.iter().map(|it| it.drained()).sum::<u64>(),
        max_drained_count: waits.iter().map(|it| it.drained()).fold(0, u64::max),
        max_outstanding_before: waits.iter().map(|it| it.outstanding).fold(0, u64::max),
        max_full_drain_outstanding_before: full().map(|it| it.outstanding).fold(0, u64::max),
    })
}

fn constraint_row(residency: &Residency, constraint: &Constraint) -> ConstraintRow {
    let [unit, allocation_scope, pool_scope] = match constraint.name {
        _ if constraint.kind == Kind::Fixed => [None; 3],
        LDS => ["bytes", "workgroup", "occupancy domain"].map(Some),
        _ => ["registers", "subgroup", "SIMD"].map(Some),
    };
    let (pool, units) = (constraint.pool, constraint.units);
    let cliff = constraint.cliff.map(|it| it.0);
    new!(ConstraintRow {
        name: constraint.name,
        kind: match constraint.kind {
            Kind::Pooled => ConstraintKind::PooledResource,
            Kind::Unconstrained => ConstraintKind::UnconstrainedResource,
            Kind::Fixed => ConstraintKind::FixedLimit,
        },
        unit: unit,
        allocation_scope: allocation_scope,
        pool_scope: pool_scope,
        pool_units: pool.map(|it| it.units),
        allocation_granularity: pool.map(|it| it.granule),
        units: units,
        rounded_units: units
            .zip(pool)
            .map(|(units, pool)| units.next_multiple_of(pool.granule)),
        independent_tier: constraint.tier,
        limiting: residency.is_limiting(constraint),
        reduction_units_to_next_better_tier: constraint.reduction,
        growth_units_within_tier: cliff.zip(units).map(|(cliff, units)| cliff - units - 1),
    })
}

fn limiter(constraint: &Constraint) -> Limiter {
    let worse = |((cliff, tier), units): ((u64, u64), u64)| {
        new!(Cliff {
            tier: tier,
            cliff_units: cliff,
            additional_units: cliff - units
        })
    };
    new!(Limiter {
        name: constraint.name,
        units: constraint.units,
        reduction_units_to_next_better_tier: constraint.reduction,
        next_worse: constraint.cliff.zip(constraint.units).map(worse),
    })
}

fn residency_summary(residency: &Residency) -> TargetResources {
    let limiters: Vec<_> = residency.limiters().collect();
    let unique = match limiters[..] {
        [only] if only.reduction.is_some() => Some(limiter(only)),
        _ => None,
    };
    let reasons = residency.unavailable_reasons.iter();
    let reasons: Vec<_> = reasons.map(|it| it.to_string()).collect();
    new!(TargetResources {
        max_subgroups_per_simd: residency.max_waves,
        resident_subgroups_per_simd: residency.tier,
        occupancy_percent: residency.occupancy_percent(),
        limiting_resource: residency.limiting_resource(),
        residency: new!(Tiers {
            best_tier: residency.max_waves,
            current_tier: residency.tier,
            limiting_resource_count: residency.tier.map(|_| limiters.len()),
            next_better_tier: residency.next_tier,
            unavailable_reasons: residency.tier.is_none().then_some(reasons),
            unique_limiting_resource: unique,
        }),
    })
}

impl Analysis<'_> {
    /// Returns the kernel's sections, and adds its rows.
    pub(super) fn sections(&self, document: &mut Document) -> Sections {
        let function = &self.kernel.symbol;
        let is_cdna = self.limits.is_some_and(|it| it.default_wave_size == 64);
        let waits = isa::waits(&self.program, is_cdna);
        let moves = isa::moves(&self.program, &self.kernel.ops);
        let peaks = isa::peaks(&self.program);
        if let Some(residency) = &self.residency {
            let rows = residency
                .constraints
                .iter()
                .map(|it| constraint_row(residency, it));
            add_to_table(&mut document.residency_constraints, function, rows);
        }
        let group = |waits: Vec<&Wait>| {
            new!(WaitGroup {
                counter: waits[0].counter,
                summary: wait_summary(&waits)
            })
        };
        let by_counter = grouped(&waits, |it| it.counter).into_iter().map(group);
        add_to_table(&mut document.wait_counter_rows, function, by_counter);
        let by_reason = grouped(&waits, |it| (it.counter, it.reason)).into_iter();
        let by_reason = by_reason.map(|waits| {
            new!(WaitGroup {
                reason: waits[0].reason,
                ..group(waits)
            })
        });
        add_to_table(&mut document.wait_reason_summary_rows, function, by_reason);
        if self.is_detailed() {
            self.add_code_rows(document, &waits, &moves, &peaks);
        }

        let everything = 0..self.program.code.len();
        let (fixed, dynamic) = self.mixes(everything);
        let vector_peak = peaks.iter().find(|it| it.file == File::Vector);
        new!(Sections {
            emission: self.emission(),
            memory: new!(Storage {
                private_bytes: self.code.private_bytes,
                local_bytes: self.code.local_bytes
            }),
            allocation: self.allocation(),
            schedule: new!(Schedule {
                register_pressure_peak_live_units: vector_peak.map_or(0, |it| it.registers.len())
            }),
            static_instruction_mix: instruction_mix(&fixed),
            dynamic_instruction_mix: dynamic.as_ref().map(instruction_mix),
            economics: dynamic.map(|mix| economics(&mix, dispatch_workitems(self.kernel))),
            target_resources: self.target_resources(&peaks),
            move_causes: self.move_causes(&moves),
            wait_plan: wait_summary(&waits.iter().collect::<Vec<_>>()),
            target_insertions: self.insertions(),
        })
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

    fn emission(&self) -> Emission {
        let code = &self.program.code;
        let pairs = || code.iter().filter(|it| it.parts.len() > 1);
        new!(Emission {
            instruction_count: code.len(),
            coissued_instruction_count: pairs().count(),
            coissued_component_count: pairs().map(|it| it.parts.len()).sum::<usize>(),
            code_byte_count: self.code.bytes,
            code_storage_byte_count: self.code.storage_bytes,
        })
    }

    fn allocation(&self) -> Allocation {
        let totals = new!(Allocation {
            spill_count: self.code.vector_spills,
            scalar_spill_count: self.code.scalar_spills
        });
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
        new!(Allocation {
            materialized_spill_storage_count: slots.len(),
            materialized_spill_storage_bytes: slots
                .iter()
                .map(|it| self.slot_bytes(it))
                .sum::<u64>(),
            materialized_spill_store_count: stores.0,
            materialized_spill_store_bytes: stores.1,
            materialized_reload_count: reloads.0,
            materialized_reload_bytes: reloads.1,
            ..totals
        })
    }

    fn target_resources(&self, peaks: &[Peak]) -> TargetResources {
        let file = |file: File, registers: Option<u64>| {
            let live = peaks
                .iter()
                .find(|it| it.file == file)
                .map_or(0, |it| it.registers.len());
            Some(new!(RegisterFile {
                register_class: file.name(),
                r#final: new!(FinalRegisters {
                    register_count: registers?
                }),
                scheduled_pressure: new!(ScheduledPressure {
                    peak_live_units: live,
                    basis: "final_code_liveness"
                }),
            }))
        };
        let residency = self.residency.as_ref().map(residency_summary);
        new!(TargetResources {
            scalar: file(File::Scalar, self.code.scalar_registers),
            vector: file(File::Vector, self.code.vector_registers),
            accumulator: file(File::Accumulator, self.code.accumulator_registers),
            subgroup_size: self.kernel.subgroup_size,
            ..residency.unwrap_or_default()
        })
    }

    fn move_causes(&self, moves: &[Move]) -> MoveCauses {
        // Some causes need the trace.
        let causes = self.is_detailed().then(|| {
            let groups = grouped(moves, |it| it.cause);
            Vec::from_iter(groups.iter().map(|moves| move_cause(moves)))
        });
        new!(MoveCauses {
            packet_count: moves.len(),
            unit_count: moves.iter().map(|it| it.units).sum::<u64>(),
            kind_count: causes.as_ref().map(Vec::len),
            causes: causes,
        })
    }

    fn insertions(&self) -> Insertions {
        let inserted = self
            .program
            .code
            .iter()
            .zip(&self.executions)
            .filter(|it| it.0.class.family == Family::Insertion);
        let counts: Vec<_> = inserted.map(|it| *it.1).collect();
        let exact = counts.iter().flatten().count();
        new!(Insertions {
            static_packet_count: counts.len(),
            exact_dynamic_packet_count: exact,
            unknown_dynamic_packet_count: counts.len() - exact,
            dynamic_packet_count: counts
                .iter()
                .try_fold(0u64, |sum, it| sum.checked_add((*it)?)),
        })
    }
}
