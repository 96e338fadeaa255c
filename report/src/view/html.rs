//! `show`, as one page that needs no other file. Everything from the report passes through
//! [`escape`].

use super::{
    page::{access, fill, place},
    show_text::requirements,
};
use crate::{
    Report,
    document::{belongs, entry_name},
    json::{at, count, fields, items, rows, text},
    model::bank::{BANKS, WORD_BYTES},
};
use serde_json::Value;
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

fn figures(view: &Value) -> String {
    let figures = [
        ("artifact_facts.instruction_count", "instructions"),
        ("artifact_facts.code_byte_count", "code bytes"),
        (
            "compiler_analysis.vector_register_count",
            "vector registers",
        ),
        (
            "compiler_analysis.scalar_register_count",
            "scalar registers",
        ),
        ("compiler_analysis.allocation_spill_count", "spills"),
        ("artifact_facts.local_memory_bytes", "LDS bytes"),
        ("artifact_facts.private_memory_bytes", "private bytes"),
        ("compiler_analysis.occupancy_percent", "% occupancy"),
    ];
    let known = figures.iter().filter(|it| !at(view, it.0).is_null());
    let cards: String = known
        .map(|(path, name)| format!("<div>{}{name}</div>", element("b", &text(at(view, path)))))
        .collect();
    format!("<div class=figures>{cards}</div>")
}

fn residency(entry: &Value, view: &Value) -> String {
    let residency = &view["residency"];
    if residency.is_null() {
        return String::new();
    }
    let most = count(at(entry, "target_resources.max_subgroups_per_simd")).max(1);
    let mut html = String::from(
        "<h3>Residency</h3><table class=residency><tr><th>Resource<th>Used<th>Allocated<th>Pool<th colspan=2>Waves per SIMD that it allows",
    );
    for (name, row) in fields(&residency["resources"]) {
        let usage = match row["units"].is_u64() {
            true => [
                "{units} {unit}",
                "{rounded_units}",
                "{pool_units} per {pool_scope}",
            ]
            .map(|it| element("td", &fill(it, row)))
            .concat(),
            false => "<td colspan=3>".into(),
        };
        let (class, mark) = if row["limiting"] == true {
            (" class=limiting", " (limiting)")
        } else {
            ("", "")
        };
        let percent = count(&row["independent_tier"])
            .min(most)
            .saturating_mul(100)
            / most;
        let tier = element("td", &(text(&row["independent_tier"]) + mark));
        html += &format!(
            "<tr{class}>{}{usage}<td><div class=bar><i style=\"width:{percent}%\"></i></div>{tier}",
            element("td", name)
        );
    }
    html += "</table>";
    if let Some(requirements) = requirements(residency) {
        html += &element(
            "p",
            &(fill(
                "For {compiler_analysis.residency_next_better_tier} waves, reduce ",
                view,
            ) + &requirements
                + "."),
        );
    }
    html + &items(&residency["unavailable_reasons"])
        .iter()
        .map(|it| {
            element(
                "p",
                &format!("Exact residency is unavailable: {}.", text(it)),
            )
        })
        .collect::<String>()
}

/// A row for each lane and a column for each bank, with the lanes of a phase together.
fn conflict(group: &Value) -> String {
    const CELL: usize = 11;
    const MARGIN: usize = 26;
    let picture = &group["conflict"];
    let words = (count(&picture["packet_bytes"]).min(16) as i64 + WORD_BYTES - 1) / WORD_BYTES;
    let words_of = |lane: &Value| {
        let first = lane["address"].as_i64().unwrap_or(0).div_euclid(WORD_BYTES);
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
    for (phase, rounds) in items(&picture["phases"])
        .iter()
        .zip(items(&picture["phase_required_rounds"]))
        .filter(|it| !items(it.0).is_empty())
    {
        let lanes = items(phase);
        let wanted: BTreeSet<_> = lanes.iter().flat_map(words_of).collect();
        shapes += &format!(
            "<rect class=phase x={MARGIN} y={top} width={width} height={} />",
            lanes.len() * CELL
        );
        shapes += &label(
            MARGIN + width + 5,
            top + 9,
            "start",
            &format!("{} rounds", text(rounds)),
        );
        for lane in lanes {
            shapes += &label(MARGIN - 4, top + 9, "end", &text(&lane["lane"]));
            for (word, bank) in words_of(lane) {
                let is_shared = wanted
                    .iter()
                    .any(|other| other.1 == bank && other.0 != word);
                let title = element(
                    "title",
                    &format!("lane {}, word {word}, bank {bank}", text(&lane["lane"])),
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
    let caveat = if group["model"].is_null() {
        " (unmodeled: drawn as a plain instruction)"
    } else {
        ""
    };
    let caption = format!(
        "{} {}{caveat}{}",
        access(group),
        text(&group["packet"]),
        place(group)
    );
    format!(
        "<figure>{}<svg role=img aria-label=\"lanes by banks\" width={} height={top}>{shapes}</svg></figure>",
        element("figcaption", &caption),
        MARGIN + width + 64
    )
}

impl Report {
    /// The source and the instructions. Each line of both carries the index of its source line.
    fn side_by_side(&self, entry: &Value) -> String {
        let instructions: Vec<_> = self
            .rows_of("instruction_rows", entry)
            .map(|it| it.1)
            .collect();
        if instructions.is_empty() {
            return "<p>Source and instructions need a details report for a GPU.</p>".into();
        }
        let lines = rows(&self.document["source_lines"]);
        let key = |place: &Value| (text(&place["file"]), count(&place["line"]));
        let indices: HashMap<_, _> = lines
            .iter()
            .enumerate()
            .map(|(index, line)| (key(line), index))
            .collect();
        let mut counts = vec![0; lines.len()];
        let mut code = String::new();
        for (position, row) in instructions.iter().enumerate() {
            if position == 0 || row["block"] != instructions[position - 1]["block"] {
                let runs = row["execution_count"]
                    .as_u64()
                    .map_or("trip count unproved".into(), |it| {
                        format!("runs up to {it}x")
                    });
                code += &format!(
                    "<div class=part>block {}, {runs}</div>",
                    count(&row["block"])
                );
            }
            let index = indices
                .get(&key(&row["location"]))
                .inspect(|index| counts[**index] += 1);
            let (link, number) = index
                .map(|index| {
                    (
                        format!(" data-line={index}"),
                        count(&lines[*index]["line"]).to_string(),
                    )
                })
                .unwrap_or_default();
            code += &format!(
                "<div{link}><span>{:x}</span><span>{number}</span>{}</div>",
                count(&row["offset"]),
                element("code", &text(&row["text"]))
            );
        }
        let mut source = String::new();
        for (index, line) in lines.iter().enumerate() {
            if index == 0
                || key(line)
                    != (
                        key(&lines[index - 1]).0,
                        key(&lines[index - 1]).1.saturating_add(1),
                    )
            {
                source += &format!("<div class=part>{}</div>", escape(&text(&line["file"])));
            }
            let emitted = if counts[index] > 0 {
                format!("{}x", counts[index])
            } else {
                String::new()
            };
            source += &format!(
                "<div data-line={index}><span>{}</span><span>{emitted}</span>{}</div>",
                count(&line["line"]),
                element("code", &text(&line["text"]))
            );
        }
        format!(
            "<h3>Source and instructions</h3><p>Click a line on either side to find its counterparts.</p><div class=panes><div class=\"pane source\">{source}</div><div class=\"pane isa\">{code}</div></div>"
        )
    }

    pub fn to_html(&self) -> String {
        let mut body = element("h1", "Loom compile report");
        body += &element(
            "p",
            &fill(
                "{target_family} {target_key} ({target_config}), {mode}, status {status.name}",
                &self.document,
            ),
        );
        let findings = self.findings();
        for entry in self.entries() {
            let (name, view) = (entry_name(entry), self.entry_view(entry));
            body += &(element("h2", name) + &figures(&view));
            for finding in findings.iter().filter(|it| it.entry == name) {
                let confidence = if finding.is_experimental {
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
            let conflicts = self
                .groups("bank_service")
                .iter()
                .filter(|it| it["conflict"].is_object() && belongs(it, entry));
            let pictures: String = conflicts.map(conflict).collect();
            if !pictures.is_empty() {
                body += "<h3>Bank conflicts</h3><p>The first wave, one box for each phase. A red word shares its bank with another word of its phase.</p>";
                body += &format!("<div class=conflicts>{pictures}</div>");
            }
            body += &self.side_by_side(entry);
        }
        let open = if self.entries().is_empty() {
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
