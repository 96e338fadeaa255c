//! `show`, as one page that needs no other file. Everything from the report passes through
//! [`escape`].

use super::{
    entry::{EntryView, Figures, rows_of},
    main_cost::{estimate_of, main_cost},
    page::{access, duration, place, say},
    show::bank_groups,
    suggest::findings,
};
use crate::{
    Report,
    json::text,
    model::bank::{BANKS, WORD_BYTES},
    schema::{
        BankGroup, Conflict, Cycles, Entry, LaneRequest, Row, TimeEstimate, get, items, real,
    },
};
use std::collections::{BTreeSet, HashMap};

fn escape(text: &str) -> String {
    [
        ("&", "&amp;"),
        ("<", "&lt;"),
        (">", "&gt;"),
        ("\"", "&quot;"),
    ]
    .iter()
    .fold(text.to_owned(), |text, (bare, safe)| {
        text.replace(bare, safe)
    })
}

fn element(tag: &str, content: &str) -> String {
    format!("<{tag}>{}</{tag}>", escape(content))
}

fn figures(figures: &Figures) -> String {
    let (facts, analysis) = (&figures.artifact_facts, &figures.compiler_analysis);
    let figures = [
        (facts.instruction_count, "instructions"),
        (facts.code_byte_count, "code bytes"),
        (analysis.vector_register_count, "vector registers"),
        (analysis.scalar_register_count, "scalar registers"),
        (analysis.allocation_spill_count, "spills"),
        (facts.local_memory_bytes, "LDS bytes"),
        (facts.private_memory_bytes, "private bytes"),
        (analysis.occupancy_percent, "% occupancy"),
    ];
    let cards: String = figures
        .into_iter()
        .filter_map(|(figure, name)| Some(format!("<div><b>{}</b>{name}</div>", figure?)))
        .collect();
    format!("<div class=figures>{cards}</div>")
}

/// A bar whose parts are the uses of some cycles. `total` would fill it.
fn cycles_bar(cycles: &Cycles, total: f64) -> String {
    let parts = cycles
        .parts()
        .into_iter()
        .enumerate()
        .filter(|it| it.1.1 > 0.0);
    let parts = parts.map(|(number, (name, cycles))| {
        let percent = 100.0 * cycles / total;
        format!(
            "<i class=use{number} style=\"width:{percent:.1}%\" title=\"{percent:.1}% {name}\"></i>"
        )
    });
    format!("<b class=cycles>{}</b>", String::from_iter(parts))
}

fn estimate(estimate: &TimeEstimate) -> String {
    let time = |nanoseconds| duration(real(nanoseconds));
    let cards = [
        (time(&estimate.estimated_ns), "estimated"),
        (
            format!("{} to {}", time(&estimate.low_ns), time(&estimate.high_ns)),
            "its uncertainty",
        ),
        (text(&estimate.bound), "bound"),
        (
            format!("{:.0}%", 100.0 * real(&estimate.roofline_share)),
            "of the roofline",
        ),
    ];
    let cards = cards.map(|(figure, name)| format!("<div>{}{name}</div>", element("b", &figure)));
    let grid = Vec::from_iter(
        items(estimate.workgroup_count.as_ref())
            .iter()
            .map(u64::to_string),
    );
    let caveat = if estimate.validated == Some(true) {
        ""
    } else {
        " It is not validated for that GPU."
    };
    let basis = format!(
        "For {} workgroups on the {}. This comes from a model, and nothing was measured.{caveat}",
        grid.join(" x "),
        text(&estimate.product),
    );
    let mut html = format!(
        "<h3>Estimated time</h3>{}<div class=figures>{}</div>",
        element("p", &basis),
        cards.concat()
    );
    if let Some(cycles) = &estimate.cycles {
        let uses = cycles
            .parts()
            .into_iter()
            .enumerate()
            .map(|(number, (name, part))| {
                format!(
                    " <i class=\"key use{number}\"></i> {:.0}% {name}",
                    100.0 * part / cycles.total()
                )
            });
        html += &format!(
            "<p>{}{}</p>",
            cycles_bar(cycles, cycles.total()),
            String::from_iter(uses)
        );
    }
    html
}

/// What stands beside a source line: its share of the estimated cycles, and their uses.
fn line_cycles(estimate: &TimeEstimate, file: &Option<String>, line: u64) -> String {
    let total = estimate.cycles.as_ref().map_or(0.0, Cycles::total);
    let mut lines = items(estimate.lines.as_ref()).iter();
    let own = lines.find(|it| it.file == *file && it.line == Some(line));
    match own
        .and_then(|it| it.cycles.as_ref())
        .filter(|it| it.total() >= 0.005 * total)
    {
        Some(cycles) => format!(
            "<span>{:.0}%</span>{}",
            100.0 * cycles.total() / total,
            cycles_bar(cycles, total)
        ),
        None => "<span></span><b class=cycles></b>".into(),
    }
}

fn residency(entry: &Entry, figures: &Figures) -> String {
    let Some(residency) = &figures.residency else {
        return String::new();
    };
    let most = get!(entry.target_resources.max_subgroups_per_simd).map_or(1, |it| 1.max(*it));
    let mut html = String::from(
        "<h3>Residency</h3><table class=residency><tr><th>Resource<th>Used<th>Allocated<th>Pool<th colspan=2>Waves per SIMD that it allows",
    );
    for (name, row) in &residency.resources.0 {
        let usage = match row.units.is_some() {
            true => [
                say!("{} {}", row.units, row.unit),
                text(row.rounded_units),
                say!("{} per {}", row.pool_units, row.pool_scope),
            ]
            .map(|it| element("td", &it))
            .concat(),
            false => "<td colspan=3>".into(),
        };
        let (class, mark) = if row.is_limiting() {
            (" class=limiting", " (limiting)")
        } else {
            ("", "")
        };
        let percent = row
            .independent_tier
            .unwrap_or(0)
            .min(most)
            .saturating_mul(100)
            / most;
        let tier = element("td", &(text(row.independent_tier) + mark));
        html += &format!(
            "<tr{class}>{}{usage}<td><div class=bar><i style=\"width:{percent}%\"></i></div>{tier}",
            element("td", name)
        );
    }
    html += "</table>";
    if let Some(requirements) = residency.requirements() {
        let tier = text(figures.compiler_analysis.residency_next_better_tier);
        html += &element("p", &format!("For {tier} waves, reduce {requirements}."));
    }
    for reason in items(residency.unavailable_reasons.as_ref()) {
        html += &element("p", &format!("Exact residency is unavailable: {reason}."));
    }
    html
}

/// A row for each lane and a column for each bank, with the lanes of a phase together.
fn conflict(group: &Row<BankGroup>, picture: &Conflict) -> String {
    const CELL: usize = 11;
    const MARGIN: usize = 26;
    let words = (picture.packet_bytes.unwrap_or(0).clamp(0, 16) + WORD_BYTES - 1) / WORD_BYTES;
    let words_of = |lane: &LaneRequest| {
        let first = lane.address.unwrap_or(0).div_euclid(WORD_BYTES);
        (first..first + words).map(|word| (word, word.rem_euclid(BANKS as i64) as usize))
    };
    let label = |x: usize, y: usize, anchor: &str, content: &str| {
        format!(
            "<text x={x} y={y} text-anchor={anchor}>{}</text>",
            escape(content)
        )
    };
    let mut shapes: String = (0..BANKS)
        .step_by(4)
        .map(|bank| {
            label(
                MARGIN + bank * CELL + CELL / 2,
                22,
                "middle",
                &bank.to_string(),
            )
        })
        .collect();
    shapes += &(label(MARGIN, 9, "start", "bank") + &label(0, 22, "start", "lane"));
    let (mut top, width) = (MARGIN, BANKS * CELL);
    for (lanes, rounds) in items(picture.phases.as_ref())
        .iter()
        .zip(items(picture.phase_required_rounds.as_ref()))
        .filter(|it| !it.0.is_empty())
    {
        let wanted: BTreeSet<_> = lanes.iter().flat_map(words_of).collect();
        shapes += &format!(
            "<rect class=phase x={MARGIN} y={top} width={width} height={} />",
            lanes.len() * CELL
        );
        shapes += &label(
            MARGIN + width + 5,
            top + 9,
            "start",
            &format!("{rounds} rounds"),
        );
        for lane in lanes {
            shapes += &label(MARGIN - 4, top + 9, "end", &text(lane.lane));
            for (word, bank) in words_of(lane) {
                let is_shared = wanted
                    .iter()
                    .any(|other| other.1 == bank && other.0 != word);
                let title = element(
                    "title",
                    &format!("lane {}, word {word}, bank {bank}", text(lane.lane)),
                );
                shapes += &format!(
                    "<rect class={} x={} y={top} width=10 height=10>{title}</rect>",
                    if is_shared { "clash" } else { "free" },
                    MARGIN + bank * CELL
                );
            }
            top += CELL;
        }
        top += 5;
    }
    let caveat = if group.model.is_none() {
        " (unmodeled: drawn as a plain instruction)"
    } else {
        ""
    };
    let caption = format!(
        "{} {}{caveat}{}",
        access(&group.function, group),
        text(&group.packet),
        place(&group.location)
    );
    format!(
        "<figure>{}<svg role=img aria-label=\"lanes by banks\" width={} height={top}>{shapes}</svg></figure>",
        element("figcaption", &caption),
        MARGIN + width + 64
    )
}

impl Report {
    /// The source and the instructions. Each line of both carries the index of its source line.
    fn side_by_side(&self, entry: &Entry) -> String {
        let document = &self.document;
        let instructions: Vec<_> = rows_of(get!(document.instruction_rows.rows), entry).collect();
        if instructions.is_empty() {
            return "<p>Source and instructions need a details report for a GPU.</p>".into();
        }
        let lines = items(get!(document.source_lines.rows));
        let indices: HashMap<_, _> = lines
            .iter()
            .enumerate()
            .map(|(index, line)| ((&line.file, line.line), index))
            .collect();
        let mut counts = vec![0; lines.len()];
        let mut code = String::new();
        for (position, row) in instructions.iter().enumerate() {
            if position == 0 || row.block != instructions[position - 1].block {
                let runs = row
                    .execution_count
                    .map_or("trip count unproved".into(), |it| {
                        format!("runs up to {it}x")
                    });
                code += &format!(
                    "<div class=part>block {}, {runs}</div>",
                    row.block.unwrap_or(0)
                );
            }
            let index = row
                .location
                .as_ref()
                .and_then(|it| indices.get(&(&it.file, it.line)))
                .inspect(|index| counts[**index] += 1);
            let (link, number) = index
                .map(|index| {
                    (
                        format!(" data-line={index}"),
                        lines[*index].line.unwrap_or(0).to_string(),
                    )
                })
                .unwrap_or_default();
            code += &format!(
                "<div{link}><span>{:x}</span><span>{number}</span>{}</div>",
                row.offset.unwrap_or(0),
                element("code", &text(&row.text))
            );
        }
        let (mut source, estimate) = (String::new(), estimate_of(document, entry));
        for (index, line) in lines.iter().enumerate() {
            let number = line.line.unwrap_or(0);
            let follows = lines[..index].last().is_some_and(|previous| {
                previous.file == line.file && previous.line == number.checked_sub(1)
            });
            if !follows {
                source += &format!("<div class=part>{}</div>", escape(&text(&line.file)));
            }
            let emitted = if counts[index] > 0 {
                format!("{}x", counts[index])
            } else {
                String::new()
            };
            source += &format!(
                "<div data-line={index}><span>{number}</span><span>{emitted}</span>{}{}</div>",
                estimate
                    .map(|it| line_cycles(it, &line.file, number))
                    .unwrap_or_default(),
                element("code", &text(&line.text))
            );
        }
        format!(
            "<h3>Source and instructions</h3><p>Click a line on either side to find its counterparts.</p><div class=panes><div class=\"pane source\">{source}</div><div class=\"pane isa\">{code}</div></div>"
        )
    }

    pub fn to_html(&self) -> String {
        let mut body = element("h1", "Loom compile report");
        let document = &self.document;
        let context = say!(
            "{} {} ({}), {}, status {}",
            document.target_family,
            document.target_key,
            document.target_config,
            document.mode,
            document.status.name
        );
        body += &element("p", &context);
        let findings = findings(document);
        for entry in document.entries() {
            let (name, view) = (entry.name(), EntryView::of(document, entry).figures);
            body += &(element("h2", name) + &figures(&view));
            body.extend(estimate_of(document, entry).map(estimate));
            let cost = main_cost(document, entry);
            body.extend(cost.map(|it| element("p", &format!("Main cost: {}", it.text))));
            for finding in findings.iter().filter(|it| it.entry == name) {
                let confidence = if finding.is_experimental() {
                    " (experimental)"
                } else {
                    ""
                };
                body += &format!(
                    "<p class=finding>{}{confidence} {}</p>",
                    element("b", finding.id),
                    escape(&finding.action)
                );
            }
            body += &residency(entry, &view);
            let groups = bank_groups(document).iter().filter(|it| entry.owns(it));
            let pictures: String = groups
                .filter_map(|it| Some(conflict(it, it.conflict.as_ref()?)))
                .collect();
            if !pictures.is_empty() {
                body += "<h3>Bank conflicts</h3><p>The first wave, one box for each phase. A red word shares its bank with another word of its phase.</p>";
                body += &format!("<div class=conflicts>{pictures}</div>");
            }
            body += &self.side_by_side(entry);
        }
        let open = if document.entries().is_empty() {
            " open"
        } else {
            ""
        };
        body += &format!(
            "<details{open}><summary>All figures</summary>{}</details>",
            element("pre", &self.show().to_text())
        );
        include_str!("page.html").replacen("<!-- report -->", &body, 1)
    }
}
