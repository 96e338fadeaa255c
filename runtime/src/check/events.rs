//! The sanitizer reports of a sample, and `check.expect.event`, which asks for some.

use crate::{DeviceKind, Result, error::refuse};
use loom_compiler::{SanitizerAccess, SanitizerCheck, SanitizerReport, SanitizerReports};
use loom_dialects::{Attr, AttrValue, Diagnostic, Field, Op};
use serde::Serialize;
use serde_json::{Value, json};
use std::cell::Cell;

/// Each field that a pattern may name, after the group that it stands in.
const FIELDS: [(&str, &str); 4] = [
    (
        "",
        "type severity driver site_id source_file line function operation",
    ),
    ("asan", "access access_length site_id"),
    ("ubsan", "check operand0 operand1 site_id"),
    (
        "tsan",
        "check memory current_access prior_access access_length memory_address current_site_id \
         prior_site_id prior_line current_atomic prior_atomic",
    ),
];

struct Event {
    report: SanitizerReport,
    launch: Op,
    is_expected: Cell<bool>,
}

#[derive(Default)]
pub(crate) struct Events {
    events: Vec<Event>,
    dropped: u64,
    last_launch: Option<Op>,
}

fn word(case: impl Serialize) -> Value {
    serde_json::to_value(case).expect("an enum is plain data")
}

/// A report under upstream's names.
fn fields(report: &SanitizerReport) -> Value {
    let (site, id) = (&report.site, report.site_id);
    let (group, details) = match (report.check, &report.address, &report.race) {
        (_, _, Some(race)) => {
            let details = json!({
                "check": word(report.check),
                "memory": word(race.memory_space),
                "current_access": word(race.current_access),
                "prior_access": word(race.prior_access),
                "access_length": race.access_bytes,
                "memory_address": race.memory_address,
                "current_site_id": id,
                "prior_site_id": race.prior_site_id,
                "prior_line": race.prior_site.start[0],
                "current_atomic": race.current_access == SanitizerAccess::Atomic,
                "prior_atomic": race.prior_access == SanitizerAccess::Atomic,
            });
            ("tsan", details)
        }
        (SanitizerCheck::UninitializedRead, Some(address), _) => {
            let details = json!({
                "check": word(report.check),
                "memory": word(address.memory_space),
                "current_access": word(address.access),
                "access_length": address.access_bytes,
                "memory_address": address.fault_address,
                "current_site_id": id,
                "current_atomic": address.access == SanitizerAccess::Atomic,
            });
            ("tsan", details)
        }
        (_, Some(address), _) => {
            let (access, bytes) = (word(address.access), address.access_bytes);
            (
                "asan",
                json!({"access": access, "access_length": bytes, "site_id": id}),
            )
        }
        (check, ..) => {
            let [a, b] = [0, 1].map(|it| report.operands.get(it).map_or(0, |it| it.cast_signed()));
            (
                "ubsan",
                json!({"check": word(check), "operand0": a, "operand1": b, "site_id": id}),
            )
        }
    };
    json!({
        "type": format!("{group}_report"),
        "severity": "error",
        "site_id": id,
        "source_file": site.source_name,
        "line": site.start[0],
        "function": site.function,
        "operation": site.operation,
        group: details,
    })
}

/// Adds a JSON pointer and the wanted value for each entry of a group.
fn read_pattern(
    group: &str,
    entries: &[(String, AttrValue)],
    pattern: &mut Vec<(String, Value)>,
) -> Result<()> {
    let known = FIELDS.iter().find(|it| it.0 == group).map_or("", |it| it.1);
    for (key, value) in entries {
        let is_group = group.is_empty() && FIELDS[1..].iter().any(|it| it.0 == key);
        let wanted = match value {
            AttrValue::Dict(inner) if is_group => {
                pattern.push(("/type".into(), format!("{key}_report").into()));
                read_pattern(key, inner, pattern)?;
                continue;
            }
            _ if !known.split(' ').any(|it| it == key) => {
                let known = known.replace(' ', ", ");
                refuse!("an event has no field `{key}` here, where there are {known}")
            }
            AttrValue::Bool(truth) => json!(truth),
            AttrValue::Int(number) => json!(number),
            AttrValue::String(text) | AttrValue::Word(text) => json!(text),
            _ => refuse!("`{key}` must be a number, a string or a truth value"),
        };
        let slash = if group.is_empty() { "" } else { "/" };
        pattern.push((format!("{slash}{group}/{key}"), wanted));
    }
    Ok(())
}

impl Events {
    pub fn add(&mut self, launch: Op, found: SanitizerReports) {
        self.dropped += found.dropped;
        self.last_launch = Some(launch);
        self.events
            .extend(found.reports.into_iter().map(|report| Event {
                report,
                launch,
                is_expected: Cell::new(false),
            }));
    }

    /// Why a `check.expect.event` fails. If it holds, the events that it names are expected.
    pub fn judge(&self, op: Op, device: DeviceKind) -> Result<Option<String>> {
        let provider = op.word(Field::Provider);
        if provider != "device" {
            refuse!("there is no provider of events `{provider}`; there is `device`");
        }
        let mut entries = match op.attr(Field::Options).map(Attr::decode) {
            Some(AttrValue::Dict(entries)) => entries,
            _ => Vec::new(),
        };
        let count = entries.extract_if(.., |it| it.0 == "count").next();
        let Some(count @ 0..) = count.map_or(Some(1), |it| it.1.int()) else {
            refuse!("`count` must be a number that is not negative");
        };
        let mut pattern = Vec::new();
        read_pattern("", &entries, &mut pattern)?;
        let is_wanted = |event: &&Event| {
            let fields = fields(&event.report);
            pattern
                .iter()
                .all(|(pointer, wanted)| match pointer.as_str() {
                    // These run, or imitate, what upstream's driver would.
                    "/driver" => {
                        *wanted == device.to_string()
                            || *wanted == "amdgpu"
                                && matches!(
                                    device,
                                    DeviceKind::Cpu | DeviceKind::Emulator | DeviceKind::Hip
                                )
                    }
                    _ => fields.pointer(pointer) == Some(wanted),
                })
        };
        let matching: Vec<_> = self.events.iter().filter(is_wanted).collect();
        let (found, total, dropped) = (matching.len(), self.events.len(), self.dropped);
        if dropped > 0 {
            return Ok(Some(format!(
                "events cannot be counted, since {dropped} were dropped"
            )));
        }
        if found as i64 != count {
            let hint = match self.last_launch {
                Some(_) => "",
                None => "; no kernel ran with a sanitizer that reports",
            };
            return Ok(Some(format!(
                "{found} of {total} events match, and not {count}{hint}"
            )));
        }
        matching.iter().for_each(|it| it.is_expected.set(true));
        Ok(None)
    }

    /// Whether a report that ends its launch has come, and no expectation has asked for it so far.
    pub fn has_ended_a_launch(&self) -> bool {
        let mut open = self.events.iter().filter(|it| !it.is_expected.get());
        open.any(|it| it.report.check != SanitizerCheck::UninitializedRead)
    }

    /// The reports that no expectation asks for, each with the op that launched its kernel.
    pub fn unexpected(&self) -> Vec<(Op, Diagnostic)> {
        let open = self.events.iter().filter(|it| !it.is_expected.get());
        let open: Vec<_> = open.collect();
        let errors = crate::explain_reports(open.iter().map(|it| &it.report), self.dropped);
        let launch_of = |error: &Diagnostic| {
            let first = open.iter().find(|it| it.report.message == error.message);
            first.map(|it| it.launch).or(self.last_launch)
        };
        let placed = errors
            .into_iter()
            .filter_map(|it| Some((launch_of(&it)?, it)));
        placed.collect()
    }
}
