//! The findings for AMD GPUs.

use super::{
    page::{fill, place},
    show_text::{requirements, variant},
    suggest::{Cited, Finding},
};
use crate::{
    Report,
    document::{belongs, entry_name},
    json::{grouped, pick, text},
    model::{
        bank::UNVALIDATED,
        residency::{LDS, Limits},
    },
};
use serde_json::Value;

/// How many rows of one kind a finding cites.
const MOST_CITED: usize = 4;

fn same(a: &Value, b: &Value, keys: &[&str]) -> bool {
    keys.iter().all(|key| a[key] == b[key])
}

impl Report {
    pub(super) fn amdgpu_findings(&self, limits: &Limits) -> Vec<Finding> {
        let mut findings = Vec::new();
        for entry in self.cited("entries.rows") {
            findings.extend(
                self.copy_waits(&entry)
                    .into_iter()
                    .chain(self.serial_waits(&entry)),
            );
        }
        for entry in self.cited("entries.rows") {
            let own = [
                self.scratch(&entry),
                self.residency_cliff(&entry),
                lone_subgroup(&entry),
                wave_size(&entry, limits),
            ];
            findings.extend(own.into_iter().flatten());
        }
        findings.extend(self.fragment_expansions());
        findings.extend(self.bank_conflicts());
        findings.extend(self.missing_facts());
        findings
    }

    fn own<'a>(
        &'a self,
        path: &'a str,
        entry: &Cited<'a>,
    ) -> impl Iterator<Item = Cited<'a>> + use<'a> {
        let entry = entry.value;
        self.cited(path)
            .filter(move |row| belongs(row.value, entry))
    }

    fn copy_waits(&self, entry: &Cited) -> Option<Finding> {
        let is_copy_wait = |it: &Cited| {
            it.get("counter") == "vmem_load"
                && it.get("target_count") == 0
                && it.get("consumer_move_cause") == "branch_edge"
                && it.get("in_loop") == true
        };
        let waits: Vec<_> = self
            .own("wait_action_rows.rows", entry)
            .filter(is_copy_wait)
            .collect();
        let action = "A loop that reads ahead waits for all of its loads before it copies the values that it carries, so the source's depth does not prove overlap. Check that the back edge is steady, then vary the unroll factor and the recurrence schedule at a fixed depth, and measure. outstanding_before counts within the block: a wait with 0 may still be needed.";
        let finding = Finding::new(
            "amdgpu.pipeline_copy_waits",
            entry_name(entry.value),
            action,
        );
        (self.has_pipelined_loop(entry.value) && !waits.is_empty()).then(|| {
            waits.iter().take(MOST_CITED).fold(finding, |finding, it| {
                finding.citing(
                    it,
                    &[
                        "reason",
                        "outstanding_before",
                        "consumer_descriptor_key",
                        "producer_value",
                    ],
                )
            })
        })
    }

    fn serial_waits(&self, entry: &Cited) -> Vec<Finding> {
        let finding = |row: Cited| {
            let (id, share, change) =
                match (row.get("counter").as_str()?, row.get("reason").as_str()?) {
                    ("vmem_load", "amdgpu.memory_source_reuse") => (
                        "amdgpu.vmem_source_reuse_serialization",
                        4,
                        "Stage the loads and keep their addresses independent",
                    ),
                    ("lds", "amdgpu.ssa_use") => (
                        "amdgpu.lds_ssa_use_serialization",
                        5,
                        "Issue independent reads of workgroup memory before using any of them",
                    ),
                    _ => return None,
                };
            let drains = row.count("summary.full_drain_count");
            let is_dominant = drains >= row.count("summary.action_count").div_ceil(2)
                && drains >= entry.count("wait_plan.full_drain_count").div_ceil(share);
            let action = format!(
                "{drains} waits drain the whole counter. {change}, then compare the waits, the registers and the measured time."
            );
            (drains >= 8 && is_dominant).then(|| {
                let finding = Finding::new(id, entry_name(entry.value), action)
                    .citing(&row, &["summary.full_drain_count", "summary.action_count"]);
                finding.citing(entry, &["wait_plan.full_drain_count"])
            })
        };
        self.own("wait_reason_summary_rows.rows", entry)
            .filter_map(finding)
            .collect()
    }

    fn scratch(&self, entry: &Cited) -> Option<Finding> {
        const SPILLS: [&str; 3] = [
            "allocation_spill_count",
            "allocation_materialized_spill_storage_bytes",
            "allocation_materialized_reload_bytes",
        ];
        let name = entry_name(entry.value);
        if SPILLS.iter().any(|it| entry.count(it) > 0) {
            let largest = self
                .own("pressure_origin_rows.rows", entry)
                .find(|it| it.get("register_class") == "amdgpu.vgpr");
            let hint = largest.as_ref().map(|it| {
                fill(
                    " The largest group at the peak is {live_units} registers from {semantic_tag}",
                    it.value,
                ) + &place(it.value)
                    + "."
            });
            let action = format!(
                "Registers are spilt to scratch memory. Shorten live ranges: a smaller tile, less unrolling or a smaller pipeline depth.{} Recheck and measure.",
                hint.unwrap_or_default()
            );
            let finding = Finding::new("amdgpu.spill_traffic", name, action).citing(entry, &SPILLS);
            return Some(largest.iter().fold(finding, |finding, it| {
                finding.citing(it, &["live_units", "sample_value"])
            }));
        }
        let action = "Each workitem has private memory. Cut that storage, or index it only by constants so that it can live in registers. Recheck and measure.";
        (entry.count("private_memory_bytes") > 0).then(|| {
            Finding::new("amdgpu.private_memory", name, action)
                .citing(entry, &["private_memory_bytes"])
        })
    }

    fn residency_cliff(&self, entry: &Cited) -> Option<Finding> {
        let requirements = requirements(&self.residency_view(entry.value)?)?;
        let tiers = fill(
            "from {current_tier} to {next_better_tier}",
            entry.get("target_resources.residency"),
        );
        let action = format!(
            "Reduce {requirements}, to go {tiers} resident waves per SIMD in the model. Recompile to confirm it; only a benchmark shows whether it helps."
        );
        let finding = Finding::new("amdgpu.residency_cliff", entry_name(entry.value), action)
            .citing(
                entry,
                &[
                    "target_resources.residency.current_tier",
                    "target_resources.residency.next_better_tier",
                ],
            );
        let limiters = self
            .own("residency_constraints.rows", entry)
            .filter(|it| it.get("limiting") == true);
        Some(limiters.fold(finding, |finding, it| {
            finding.citing(
                &it,
                &["name", "units", "reduction_units_to_next_better_tier"],
            )
        }))
    }

    fn fragment_expansions(&self) -> Vec<Finding> {
        let fragments = self
            .cited("source_low.memory.subgroup_access_groups")
            .filter(|it| text(it.get("strategy")).starts_with("fragment"));
        let sources = grouped(fragments, |it| {
            pick(
                it.value,
                &["function", "source_op", "source_root", "location"],
            )
            .to_string()
        });
        let finding = |variants: Vec<Cited>| {
            let packets = |variants: &[Cited]| {
                variants.iter().fold(0u64, |sum, it| {
                    sum.saturating_add(it.count("summary.modeled_packet_count"))
                })
            };
            let is_scalar_and_exact = |it: &Cited| {
                it.get("strategy") == "fragment_scalar" && it.get("access.proof") == "exact"
            };
            (packets(&variants) >= 16 && variants.iter().all(is_scalar_and_exact)).then_some(())?;
            let first = variants[0].value;
            let entry = self
                .cited("entries.rows")
                .find(|entry| belongs(first, entry.value))?;
            let repairs = crate::json::items(entry.get("move_causes.causes"))
                .iter()
                .any(|it| it["cause"] == "operand_bank_materialization");
            let lead = if repairs {
                "Look at register placement first: confirm that the entry's operand_bank_materialization moves belong to these accesses before changing the memory layout. "
            } else {
                ""
            };
            let action = format!(
                "{lead}{}{} became {} one-element instructions ({}). Try a layout in which a lane's elements are neighbours. Wider is not better in itself: a wider form with worse dispersion needs a measured win.",
                fill("{source_op} of {source_root}", first),
                place(first),
                packets(&variants),
                variant(first),
            );
            let finding = Finding::new(
                "amdgpu.fragment_packet_expansion",
                entry_name(entry.value),
                action,
            )
            .experimental(true);
            Some(
                variants
                    .iter()
                    .take(MOST_CITED)
                    .fold(finding, |finding, it| {
                        finding.citing(
                            it,
                            &[
                                "summary.modeled_packet_count",
                                "access.address.per_lane_packet_bytes",
                                "access.geometry",
                            ],
                        )
                    }),
            )
        };
        sources.into_iter().filter_map(finding).collect()
    }

    fn bank_conflicts(&self) -> Vec<Finding> {
        // Each group has one of the two.
        let places = ["summary.structural", "stand_in"];
        let groups = self.cited("source_low.memory.bank_service_groups");
        let extra =
            |group: &Cited, rounds: &str| group.count(&format!("{rounds}.extra_round_count"));
        let mut conflicted: Vec<_> = groups
            .filter_map(|group| {
                places
                    .into_iter()
                    .find(|it| extra(&group, it) > 0)
                    .map(|rounds| (group, rounds))
            })
            .collect();
        conflicted.sort_by_key(|(group, rounds)| std::cmp::Reverse(extra(group, rounds)));
        conflicted
            .iter()
            .map(|(group, rounds)| self.bank_conflict(group, rounds))
            .collect()
    }

    fn bank_conflict(&self, group: &Cited, rounds: &str) -> Finding {
        const BUFFER: [&str; 2] = ["function", "source_root"];
        let is_modeled = group.get("model").is_object();
        let model = if is_modeled {
            "model"
        } else {
            "stand_in.model"
        };
        let mut action = format!(
            "{}{} needs {} of bank service, at {} bytes per lane.",
            fill("{packet} of {source_root}", group.value),
            place(group.value),
            fill(
                "{required_round_count} rounds instead of {uncontended_round_count}",
                group.get(rounds)
            ),
            group.get(model)["packet_bytes"],
        );
        if !is_modeled {
            action += " This instruction has no model: the rounds are those of a plain one at each of its addresses.";
        }
        let cited = [
            "required_round_count",
            "uncontended_round_count",
            "extra_round_count",
        ]
        .map(|it| format!("{rounds}.{it}"));
        let mut finding = Finding::new(
            if is_modeled {
                "amdgpu.lds_bank_service"
            } else {
                "amdgpu.lds_unmodeled_service"
            },
            text(group.get("function")),
            "",
        )
        .experimental(!is_modeled || group.get("model.evidence") == UNVALIDATED)
        .citing(
            group,
            &[
                "source_root",
                "packet",
                &cited[0],
                &cited[1],
                &cited[2],
                &format!("{model}.packet_bytes"),
                &format!("{model}.evidence"),
            ],
        );

        let search = self
            .cited("source_low.memory.pitch_searches")
            .find(|it| same(it.value, group.value, &BUFFER));
        match search.filter(|it| it.get("outcome") == "found") {
            Some(search) => {
                action += &fill(
                    " Change the row pitch of {source_root} from {current.pitch_bytes} bytes ({current.pitch_elements} elements) to {best.pitch_bytes} bytes ({best.pitch_elements} elements), in every writer and reader, and its size to {best.buffer_bytes} bytes. That is the smallest pitch proved best for all of its loads and stores that keeps residency: extra rounds go from {current.extra_round_count} to {best.extra_round_count}.",
                    search.value,
                );
                if search.count("stand_in_packet_count") > 0 && is_modeled {
                    action += " The search judged instructions that have no model as plain ones.";
                }
                finding = finding.citing(
                    &search,
                    &[
                        "best.pitch_bytes",
                        "best.pitch_elements",
                        "best.buffer_bytes",
                        "best.extra_round_count",
                    ],
                );
            }
            None => {
                action += " Try a pitch, padding or lane mapping that keeps the width, in every writer and reader."
            }
        }
        for search in self
            .cited("source_low.memory.pitch_searches")
            .filter(|it| same(it.value, group.value, &BUFFER))
        {
            if search.get("reason") == "better-pitches-lose-residency" {
                action += " A better pitch exists, but the buffer would outgrow this residency.";
            }
            finding = finding.citing(&search, &["reason"]);
        }
        let incomplete = self
            .cited("source_low.memory.bank_service_groups")
            .filter(|it| {
                same(it.value, group.value, &BUFFER) && it.get("unknown_evidence").is_object()
            });
        let incomplete: Vec<_> = incomplete.collect();
        if is_modeled && !incomplete.is_empty() {
            action +=
                " The evidence lists the accesses to the buffer that are unknown or unmodeled.";
            finding = incomplete.iter().fold(finding, |finding, it| {
                finding.citing(
                    it,
                    &[
                        "packet",
                        "summary.unknown_packet_count",
                        "summary.unmodeled_packet_count",
                    ],
                )
            });
        }
        let memory = self
            .cited("residency_constraints.rows")
            .find(|it| same(it.value, group.value, &["function"]) && it.get("name") == LDS);
        if let Some(memory) = memory.filter(|it| it.get("growth_units_within_tier").is_u64()) {
            action += &fill(
                " At this launch and register use, {growth_units_within_tier} bytes of growth fit before residency drops; space saved in another buffer can pay for more.",
                memory.value,
            );
            finding = finding.citing(&memory, &["units", "growth_units_within_tier"]);
        }
        Finding {
            action: action + " Then check pressure, total LDS size, residency and measured time.",
            ..finding
        }
    }

    fn missing_facts(&self) -> Vec<Finding> {
        let wants = grouped(self.cited("source_low.memory.missing_facts"), |it| {
            pick(it.value, &["function", "general_path", "assume"]).to_string()
        });
        let finding = |rows: Vec<Cited>| {
            let first = rows[0].value;
            let (id, what) = match first["general_path"] == "wide_address" {
                true => (
                    "amdgpu.wide_addressing",
                    "computes a 64-bit address in each lane, since its offset is not known to fit 32 bits",
                ),
                false => (
                    "amdgpu.narrow_access",
                    "moves its elements in narrow instructions, since they are not known to go together",
                ),
            };
            let others = if rows.len() > 1 {
                format!(" So do {} more lines.", rows.len() - 1)
            } else {
                String::new()
            };
            let action = format!(
                "{}{} {what}.{others} If it holds for every launch, state `index.assume` with [{}] before the value is used, and use its result. A false assumption makes the kernel undefined. Recheck and measure.",
                fill("{source_op} of {source_root}", first),
                place(first),
                text(&first["assume"]),
            );
            rows.iter().take(MOST_CITED).fold(
                Finding::new(id, text(&first["function"]), action),
                |finding, it| {
                    finding.citing(it, &["location.line", "packet", "packet_count", "assume"])
                },
            )
        };
        wants.into_iter().map(finding).collect()
    }
}

fn lone_subgroup(entry: &Cited) -> Option<Finding> {
    let cited = [
        "workload.workgroup_size.flat",
        "target_resources.subgroup_size",
        "static_instruction_mix.barrier_count",
    ];
    let [workitems, lanes, barriers] = cited.map(|it| entry.get(it).as_u64());
    let action = "The workgroup is one subgroup, and its code has barriers. Use subgroup operations instead, then recheck and measure.";
    (workitems? <= lanes? && barriers? > 0).then(|| {
        Finding::new(
            "amdgpu.single_subgroup_workgroup_communication",
            entry_name(entry.value),
            action,
        )
        .citing(entry, &cited)
    })
}

fn wave_size(entry: &Cited, limits: &Limits) -> Option<Finding> {
    let (lanes, default) = (
        entry.get("target_resources.subgroup_size").as_u64()?,
        limits.default_wave_size,
    );
    let action = format!(
        "The kernel runs in wave{lanes}, and the processor's default is wave{default}. Benchmark the default too."
    );
    (lanes != u64::from(default)).then(|| {
        Finding::new(
            "amdgpu.nondefault_wave_size",
            entry_name(entry.value),
            action,
        )
        .citing(entry, &["target_resources.subgroup_size"])
    })
}
