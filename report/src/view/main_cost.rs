//! What takes most of a kernel's time: by the timing model if the report has an estimate, and else by
//! a count of its instructions.

use super::{entry::rows_of, page::duration, show::bank_groups};
use crate::{
    evidence::Instruction,
    isa::{Cost, Decoded, Unit},
    json::{grouped, text},
    schema::{Cycles, Document, Entry, InstructionRow, TimeEstimate, get, items, real},
};
use loom_processors::{amd::Gpu, timing::Timing};
use serde::Serialize;

const SIMDS: f64 = 4.0;
const LINE_BYTES: f64 = 128.0;

#[derive(Serialize)]
pub struct MainCost {
    pub entry: String,
    /// `estimate` or `count`.
    basis: &'static str,
    pub text: String,
}

/// That of the kernel's longest launch.
pub fn estimate_of<'a>(document: &'a Document, entry: &Entry) -> Option<&'a TimeEstimate> {
    let all = items(get!(document.time_estimates.rows)).iter();
    let own = all.filter(|it| it.entry.as_deref() == Some(entry.name()));
    own.max_by(|a, b| real(&a.estimated_ns).total_cmp(&real(&b.estimated_ns)))
}

fn largest<T>(items: impl IntoIterator<Item = (T, f64)>) -> Option<(T, f64)> {
    items.into_iter().max_by(|a, b| a.1.total_cmp(&b.1))
}

fn estimated(estimate: &TimeEstimate) -> Option<String> {
    let cycles = estimate.cycles.as_ref()?;
    let (position, most) = largest(cycles.parts().iter().map(|it| it.1).enumerate())?;
    let lines = items(estimate.lines.as_ref()).iter();
    let part = |cycles: &Option<Cycles>| cycles.as_ref().map_or(0.0, |it| it.parts()[position].1);
    let line = largest(lines.map(|it| (it, part(&it.cycles)))).filter(|it| it.1 > 0.0);
    let place = line.map(|(it, _)| format!(", most at {}:{}", text(&it.file), text(it.line)));
    let caveat = if estimate.validated == Some(true) {
        ""
    } else {
        " (not validated)"
    };
    Some(format!(
        "the bound is {}, at an estimated {} on the {}{caveat} and {:.0}% of the roofline. {:.0}% of the cycles are spent {}{}.",
        text(&estimate.bound),
        duration(real(&estimate.estimated_ns)),
        text(&estimate.product),
        100.0 * real(&estimate.roofline_share),
        100.0 * most / cycles.total(),
        cycles.parts()[position].0,
        place.unwrap_or_default(),
    ))
}

/// The processor's own figures, or those of the most alike that has some.
fn timing_for(processor: &str) -> Option<&'static Timing> {
    let own = Gpu::find(processor)?;
    let modeled = loom_processors::amd::targets()
        .map(Gpu::of)
        .filter(|it| it.timing.is_some());
    let likeness = |it: &&Gpu| {
        let (a, b) = (it.processor, own.processor);
        (
            a.name == b.name,
            a.matrix == b.matrix,
            a.has_wgp_mode == b.has_wgp_mode,
        )
    };
    modeled.max_by_key(likeness)?.timing
}

struct Counter<'a> {
    document: &'a Document,
    entry: &'a Entry,
    timing: &'static Timing,
    wave_size: u32,
}

impl Counter<'_> {
    /// How many times its bank conflicts make the accesses of a row's op slower.
    fn conflicts(&self, row: &InstructionRow) -> f64 {
        let groups = bank_groups(self.document).iter();
        let mut own = groups.filter(|it| self.entry.owns(it) && it.location == row.location);
        let ratio = own.find_map(|group| {
            let rounds = get!(group.summary.structural)?;
            Some(
                rounds.required_round_count? as f64 / rounds.uncontended_round_count?.max(1) as f64,
            )
        });
        ratio.unwrap_or(1.0)
    }

    /// The part that an instruction occupies, and a SIMD's cycles for it when every SIMD does the same.
    fn cycles(&self, row: &InstructionRow) -> Option<(&'static str, f64)> {
        let instruction = Instruction {
            offset: 0,
            text: row.text.clone()?,
            source: None,
            is_spill: false,
        };
        let decoded = Decoded::of(&instruction);
        let cost = Cost::of(&decoded, self.timing, self.wave_size);
        let bytes = decoded.class.bytes.unwrap_or(0).max(4) as f64 * f64::from(self.wave_size);
        Some(match cost.unit {
            Unit::Matrix => ("matrix instructions", cost.busy),
            Unit::Vector | Unit::Transcendental => ("vector arithmetic", cost.busy),
            Unit::Scalar => ("scalar arithmetic", cost.busy),
            Unit::Lds => (
                "workgroup memory",
                cost.busy
                    .max(2.0 * self.conflicts(row) * bytes / LINE_BYTES),
            ),
            Unit::Memory => (
                "global memory",
                bytes * SIMDS / self.timing.l2_bytes_per_cycle.0,
            ),
            Unit::None => return None,
        })
    }

    fn counted(&self) -> Option<String> {
        let (document, entry) = (self.document, self.entry);
        let rows = Vec::from_iter(rows_of(get!(document.instruction_rows.rows), entry));
        // A loop whose trips are not known is taken to outweigh the rest.
        let has_open_loop = rows.iter().any(|it| it.execution_count.is_none());
        let costs = rows.iter().filter_map(|row| {
            let times = match has_open_loop {
                true => row.execution_count.is_none().then_some(1)?,
                false => row.execution_count?,
            };
            let (part, cycles) = self.cycles(row)?;
            Some((part, &row.location, cycles * times as f64))
        });
        let costs = Vec::from_iter(costs);
        let sum = |costs: &[&(_, _, f64)]| costs.iter().map(|it| it.2).sum::<f64>();
        let parts = grouped(&costs, |it| it.0);
        let (members, most) =
            largest(parts.iter().map(|it| (it, sum(it)))).filter(|it| it.1 > 0.0)?;
        let placed = members.iter().copied().filter(|it| it.1.is_some());
        let lines = grouped(placed, |it| it.1.as_ref().map(|it| (&it.file, it.line)));
        let line = largest(lines.iter().map(|it| (it[0].1, sum(it)))).and_then(|it| it.0.as_ref());
        let place = line.map(|it| format!(", most at {}:{}", text(&it.file), text(it.line)));
        Some(format!(
            "{}, with {:.0}% of the busy cycles{}{}. This is a count, which sees no waits and no DRAM: `loom-benchmark --device=model` does.",
            members[0].0,
            100.0 * most / parts.iter().map(|it| sum(it)).sum::<f64>(),
            if has_open_loop { " of its loops" } else { "" },
            place.unwrap_or_default(),
        ))
    }
}

pub fn main_cost(document: &Document, entry: &Entry) -> Option<MainCost> {
    let counted = || {
        let counter = Counter {
            document,
            entry,
            timing: timing_for(document.target_key.as_deref()?)?,
            wave_size: (*get!(entry.target_resources.subgroup_size)?).clamp(32, 64) as u32,
        };
        Some(("count", counter.counted()?))
    };
    let estimate = estimate_of(document, entry).and_then(estimated);
    let (basis, text) = estimate.map(|it| ("estimate", it)).or_else(counted)?;
    let entry = entry.name().into();
    Some(MainCost { entry, basis, text })
}
