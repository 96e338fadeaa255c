//! Reads a document, and checks what the views rely on.

use crate::json::{fields, from_fields, pick, rows, text};
use serde_json::Value;
use std::collections::HashSet;

pub const KIND: &str = "loom.compile_report";
pub const SCHEMA_VERSION: u64 = 0;

/// The names of an entry. The first that it has is the one to display.
pub const ENTRY_NAMES: [&str; 4] = [
    "source_function",
    "target_export",
    "function",
    "target_export_symbol",
];

const ENVELOPE_CONTEXT: [&str; 7] = [
    "run_id",
    "candidate_id",
    "candidate_index",
    "case",
    "benchmark",
    "sample_id",
    "sample_index",
];

/// Why a report cannot be read or compared.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum ReportError {
    /// It is not JSON.
    #[error("not JSON ({0}); `loom-compile --compile-report=details` writes a report")]
    Syntax(String),
    /// Another version of the tools wrote it.
    #[error(
        "{path} is {found}, and this version reads {expected}; regenerate the report with the matching loom-compile"
    )]
    Schema {
        /// `kind` or `schema_version`.
        path: &'static str,
        /// What it says.
        found: String,
        /// What it should say.
        expected: String,
    },
    /// A field is missing or wrong.
    #[error("{path}: {problem}")]
    Malformed {
        /// Such as `entries.rows[0].code_byte_count`.
        path: String,
        /// What is wrong there.
        problem: &'static str,
    },
    /// The two reports are not of the same thing.
    #[error("the reports cannot be compared:{}", .0.iter().flat_map(|it| ["\n  ", it]).collect::<String>())]
    Incomparable(Vec<String>),
}

type Checked = Result<(), ReportError>;

/// A valid document, and what it came in.
#[derive(Clone, Debug)]
pub struct Report {
    pub(crate) document: Value,
    /// Such as the path of its file.
    pub(crate) source: String,
    pub(crate) container_kind: &'static str,
    pub(crate) envelope_context: Option<Value>,
}

impl Report {
    pub(crate) fn direct(document: Value) -> Self {
        Self {
            document,
            source: "-".into(),
            container_kind: "direct",
            envelope_context: None,
        }
    }

    /// Reads a document: alone, in the envelope of a benchmark, or as the library serializes it.
    pub fn parse(source: &str, bytes: &[u8]) -> Result<Self, ReportError> {
        let outer = serde_json::from_slice(bytes)
            .map_err(|error| ReportError::Syntax(error.to_string()))?;
        Self::from_json(source, outer)
    }

    /// [`Report::parse`], for a value.
    pub fn from_json(source: &str, mut outer: Value) -> Result<Self, ReportError> {
        let is_envelope = outer["type"] == "compile_report";
        let envelope_context = is_envelope.then(|| pick(&outer, &ENVELOPE_CONTEXT));
        let (container_kind, document) = match () {
            () if is_envelope => ("benchmark_envelope", outer["compile_report"].take()),
            () if outer["kind"].is_null() && outer["document"].is_object() => {
                ("library", outer["document"].take())
            }
            () => ("direct", outer),
        };
        validate(&document)?;
        Ok(Self {
            document,
            source: source.into(),
            container_kind,
            envelope_context,
        })
    }

    pub fn into_json(self) -> Value {
        self.document
    }

    pub(crate) fn entries(&self) -> &[Value] {
        rows(&self.document["entries"])
    }

    pub(crate) fn has_succeeded(&self) -> bool {
        self.document["status"]["code"] == 0
    }

    pub(crate) fn config(&self) -> Value {
        from_fields(
            rows(&self.document["config_bindings"])
                .iter()
                .map(|row| (text(&row["key"]), row["value"].clone())),
        )
    }

    /// The rows of a top-level table that belong to an entry, with their positions.
    pub(crate) fn rows_of<'a>(
        &'a self,
        table: &str,
        entry: &'a Value,
    ) -> impl Iterator<Item = (usize, &'a Value)> + use<'a> {
        rows(&self.document[table])
            .iter()
            .enumerate()
            .filter(move |it| belongs(it.1, entry))
    }
}

pub fn entry_name(entry: &Value) -> &str {
    ENTRY_NAMES
        .iter()
        .find_map(|key| entry[key].as_str())
        .unwrap_or_default()
}

pub fn belongs(row: &Value, entry: &Value) -> bool {
    row["function"].is_string()
        && ["function", "source_function"]
            .iter()
            .any(|key| entry[key] == row["function"])
}

fn require(holds: bool, path: impl FnOnce() -> String, problem: &'static str) -> Checked {
    holds.then_some(()).ok_or_else(|| ReportError::Malformed {
        path: path(),
        problem,
    })
}

pub fn validate(document: &Value) -> Checked {
    require(
        document.is_object(),
        || "report".into(),
        "expected an object",
    )?;
    for (path, expected) in [
        ("kind", Value::from(KIND)),
        ("schema_version", SCHEMA_VERSION.into()),
    ] {
        if document[path] != expected {
            let found = document
                .get(path)
                .map_or("missing".into(), Value::to_string);
            return Err(ReportError::Schema {
                path,
                found,
                expected: expected.to_string(),
            });
        }
    }
    require(
        document["mode"] == "summary" || document["mode"] == "details",
        || "mode".into(),
        "expected \"summary\" or \"details\"",
    )?;
    require(
        document["status"]["code"].is_u64(),
        || "status.code".into(),
        "expected a count",
    )?;
    require(
        document["entries"]["count"].is_u64(),
        || "entries".into(),
        "expected a table",
    )?;
    fields(document).try_for_each(|(key, value)| check_tree(key, value, &|| key.clone()))?;

    let mut seen = HashSet::new();
    for (index, entry) in rows(&document["entries"]).iter().enumerate() {
        let path = || format!("entries.rows[{index}]");
        require(!entry_name(entry).is_empty(), path, "the entry has no name")?;
        require(
            seen.insert(pick(entry, &ENTRY_NAMES).to_string()),
            path,
            "another entry has the same identity",
        )?;
    }
    for (index, binding) in rows(&document["config_bindings"]).iter().enumerate() {
        let path = || format!("config_bindings.rows[{index}]");
        require(
            binding["key"].is_string() && binding["value"].is_string(),
            path,
            "expected strings for key and value",
        )?;
        require(
            seen.insert(binding["key"].to_string()),
            path,
            "the key is bound twice",
        )?;
    }
    for (index, row) in rows(&document["residency_constraints"]).iter().enumerate() {
        let path = || format!("residency_constraints.rows[{index}]");
        check_constraint(row, path)?;
        require(
            seen.insert(format!("{}{}", row["function"], row["name"])),
            path,
            "the constraint is listed twice",
        )?;
    }
    Ok(())
}

/// The rules that hold wherever a key appears.
fn check_tree(key: &str, value: &Value, path: &dyn Fn() -> String) -> Checked {
    let is_signed = ["stride", "offset", "delta", "_min_", "_max_"]
        .iter()
        .any(|it| key.contains(it));
    let is_count = key == "count"
        || ["_count", "_bytes", "units", "_tier", "_percent"]
            .iter()
            .any(|it| key.ends_with(it));
    match value {
        Value::Null => return Ok(()),
        _ if is_count && key != "workgroup_count" => {
            return require(
                value.is_u64() || (is_signed && value.is_i64()),
                path,
                "expected a count",
            );
        }
        Value::Array(items) => {
            return items.iter().enumerate().try_for_each(|(index, item)| {
                check_tree("", item, &|| format!("{}[{index}]", path()))
            });
        }
        _ => require(key != "rows", path, "expected an array")?,
    }
    if let Some(count) = value["count"]
        .as_u64()
        .filter(|_| key == "entries" || value["rows"].is_array())
    {
        require(
            count == rows(value).len() as u64,
            || path() + ".count",
            "it is not the number of rows",
        )?;
        for (index, row) in rows(value).iter().enumerate() {
            let is_placed = row.is_object() && row.get("index").is_none_or(|it| *it == index);
            require(
                is_placed,
                || format!("{}.rows[{index}]", path()),
                "expected an object whose index is its position",
            )?;
        }
    }
    fields(value)
        .try_for_each(|(key, value)| check_tree(key, value, &|| format!("{}.{key}", path())))
}

fn check_constraint(row: &Value, path: impl Fn() -> String + Copy) -> Checked {
    let (units, reduction) = (
        row["units"].as_u64(),
        row["reduction_units_to_next_better_tier"].as_u64(),
    );
    let kinds = ["fixed_limit", "pooled_resource", "unconstrained_resource"];
    require(
        row["name"].is_string() && kinds.iter().any(|it| row["kind"] == *it),
        path,
        "expected a name and a known kind",
    )?;
    require(
        row["limiting"].is_null() || row["limiting"].is_boolean(),
        path,
        "limiting is neither true nor false",
    )?;
    require(
        units.is_some() == row["rounded_units"].is_u64(),
        path,
        "units and rounded_units come together",
    )?;
    require(
        row["kind"] != "fixed_limit" || units.is_none(),
        path,
        "a fixed limit has no units",
    )?;
    let is_sound =
        reduction.is_none_or(|it| it > 0 && Some(it) <= units && row["limiting"] == true);
    require(
        is_sound,
        path,
        "a reduction is positive, at most the units, and only on a limiting row",
    )
}
