//! Reads a document, and checks what the views rely on.

use crate::{
    json::{fields, to_json},
    schema::{
        ConstraintKind, ConstraintRow, Container, Document, EnvelopeContext, KIND, Row,
        SCHEMA_VERSION, Table, Workload, get, items, key,
    },
};
use serde::Deserialize;
use serde_json::{Map, Value};
use std::collections::HashSet;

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
    /// The document as it was read or written, with the fields that the schema lacks.
    json: Value,
    pub(crate) document: Document,
    /// Such as the path of its file.
    pub(crate) source: String,
    pub(crate) container_kind: &'static str,
    pub(crate) envelope_context: Option<EnvelopeContext>,
}

impl Report {
    pub(crate) fn written(document: Document) -> Self {
        Self::direct(to_json(&document), document)
    }

    pub(crate) fn direct(json: Value, document: Document) -> Self {
        Self {
            json,
            document,
            source: "-".into(),
            container_kind: "direct",
            envelope_context: None,
        }
    }

    /// Reads a document: alone, in the envelope of a benchmark, or as the library serializes it.
    pub fn parse(source: &str, bytes: &[u8]) -> Result<Self, ReportError> {
        let bytes = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes);
        let outer = serde_json::from_slice(bytes)
            .map_err(|error| ReportError::Syntax(error.to_string()))?;
        Self::from_json(source, outer)
    }

    /// [`Report::parse`], for a value.
    pub fn from_json(source: &str, outer: Value) -> Result<Self, ReportError> {
        let container = match outer.is_object() {
            true => Container::deserialize(&outer).unwrap_or_default(),
            false => Container::default(),
        };
        let is_envelope = container.r#type.is_some_and(|it| it == "compile_report");
        let envelope_context =
            is_envelope.then(|| EnvelopeContext::deserialize(&outer).unwrap_or_default());
        let (container_kind, json) = match container.document {
            _ if is_envelope => ("benchmark_envelope", container.compile_report.into()),
            Some(inner) if container.kind.is_none() && inner.is_object() => ("library", inner),
            _ => ("direct", outer),
        };
        Ok(Self {
            document: validate(&json)?,
            json,
            source: source.into(),
            container_kind,
            envelope_context,
        })
    }

    pub fn into_json(self) -> Value {
        self.json
    }
}

/// Checks only that each field has its type.
pub fn read(json: &Value) -> Result<Document, ReportError> {
    require(json.is_object(), || "report".into(), "expected an object")?;
    Document::deserialize(json).map_err(|_| {
        let path = misfit(json, &|whole| Document::deserialize(&whole).is_ok());
        ReportError::Malformed {
            path: path.trim_start_matches('.').into(),
            problem: "the value does not have the field's type",
        }
    })
}

/// The path to the first value that spoils `value`. `fits` tries another value in its place.
///
/// serde loses the path inside a flattened struct. But every field may be absent, so each child can
/// be tried alone.
fn misfit(value: &Value, fits: &dyn Fn(Value) -> bool) -> String {
    let below = |step: String, child: &Value, fits: &dyn Fn(Value) -> bool| {
        (!fits(child.clone())).then(|| step + &misfit(child, fits))
    };
    let path = match value {
        Value::Object(children) if fits(Map::new().into()) => {
            children.iter().find_map(|(key, child)| {
                let fits = |alone| fits(Value::from_iter([(key, alone)]));
                below(format!(".{key}"), child, &fits)
            })
        }
        Value::Array(children) if fits(Value::Array(Vec::new())) => {
            children.iter().enumerate().find_map(|(index, child)| {
                let fits = |alone| fits(Value::Array(vec![alone]));
                below(format!("[{index}]"), child, &fits)
            })
        }
        _ => None,
    };
    path.unwrap_or_default()
}

fn require(holds: bool, path: impl FnOnce() -> String, problem: &'static str) -> Checked {
    holds.then_some(()).ok_or_else(|| ReportError::Malformed {
        path: path(),
        problem,
    })
}

pub fn validate(json: &Value) -> Result<Document, ReportError> {
    require(json.is_object(), || "report".into(), "expected an object")?;
    for (path, expected) in [
        (key!(Document, kind), Value::from(KIND)),
        (key!(Document, schema_version), SCHEMA_VERSION.into()),
    ] {
        if json[path] != expected {
            return Err(ReportError::Schema {
                path,
                found: json.get(path).map_or("missing".into(), Value::to_string),
                expected: expected.to_string(),
            });
        }
    }
    fields(json).try_for_each(|(key, value)| check_tree(key, value, &|| key.clone()))?;
    let document = read(json)?;
    require(
        matches!(document.mode.as_deref(), Some("summary" | "details")),
        || key!(Document, mode).into(),
        "expected \"summary\" or \"details\"",
    )?;
    require(
        get!(document.status.code).is_some(),
        || key!(Document, status.code).into(),
        "expected a count",
    )?;
    require(
        get!(document.entries.count).is_some(),
        || key!(Document, entries).into(),
        "expected a table",
    )?;
    check_rows(&document)?;
    Ok(document)
}

fn check_rows(document: &Document) -> Checked {
    let mut seen = HashSet::new();
    for (index, entry) in document.entries().iter().enumerate() {
        let path = || format!("{}[{index}]", key!(Document, entries.rows));
        require(!entry.name().is_empty(), path, "the entry has no name")?;
        require(
            seen.insert(entry.names()),
            path,
            "another entry has the same identity",
        )?;
    }
    let mut seen = HashSet::new();
    let bindings = items(get!(document.config_bindings.rows));
    for (index, binding) in bindings.iter().enumerate() {
        let path = || format!("{}[{index}]", key!(Document, config_bindings.rows));
        require(
            binding.key.is_some() && binding.value.is_some(),
            path,
            "expected strings for key and value",
        )?;
        require(seen.insert(&binding.key), path, "the key is bound twice")?;
    }
    let mut seen = HashSet::new();
    let constraints = items(get!(document.residency_constraints.rows));
    for (index, row) in constraints.iter().enumerate() {
        let path = || format!("{}[{index}]", key!(Document, residency_constraints.rows));
        check_constraint(row, path)?;
        require(
            seen.insert((&row.function, &row.name)),
            path,
            "the constraint is listed twice",
        )?;
    }
    Ok(())
}

const COUNT: &str = key!(Table<()>, count);
const ROWS: &str = key!(Table<()>, rows);
const INDEX: &str = key!(Row<()>, index);

/// The rules that hold wherever a key appears, in the schema or not.
fn check_tree(key: &str, value: &Value, path: &dyn Fn() -> String) -> Checked {
    let is_signed = ["stride", "offset", "delta", "_min_", "_max_"]
        .iter()
        .any(|it| key.contains(it));
    let is_count = key == COUNT
        || ["_count", "_bytes", "units", "_tier", "_percent"]
            .iter()
            .any(|it| key.ends_with(it));
    match value {
        Value::Null => return Ok(()),
        _ if is_count && key != key!(Workload, workgroup_count) => {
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
        _ => require(key != ROWS, path, "expected an array")?,
    }
    let rows = value[ROWS].as_array();
    if let Some(count) = value[COUNT]
        .as_u64()
        .filter(|_| key == key!(Document, entries) || rows.is_some())
    {
        require(
            count == items(rows).len() as u64,
            || format!("{}.{COUNT}", path()),
            "it is not the number of rows",
        )?;
        for (index, row) in items(rows).iter().enumerate() {
            let is_placed = row.is_object() && row.get(INDEX).is_none_or(|it| *it == index);
            require(
                is_placed,
                || format!("{}.{ROWS}[{index}]", path()),
                "expected an object whose index is its position",
            )?;
        }
    }
    fields(value)
        .try_for_each(|(key, value)| check_tree(key, value, &|| format!("{}.{key}", path())))
}

fn check_constraint(row: &ConstraintRow, path: impl Fn() -> String + Copy) -> Checked {
    let (units, reduction) = (row.units, row.reduction_units_to_next_better_tier);
    require(
        row.name.is_some() && row.kind.is_some(),
        path,
        "expected a name and a known kind",
    )?;
    require(
        units.is_some() == row.rounded_units.is_some(),
        path,
        "units and rounded_units come together",
    )?;
    require(
        row.kind != Some(ConstraintKind::FixedLimit) || units.is_none(),
        path,
        "a fixed limit has no units",
    )?;
    require(
        reduction.is_none_or(|it| it > 0 && Some(it) <= units && row.is_limiting()),
        path,
        "a reduction is positive, at most the units, and only on a limiting row",
    )
}
