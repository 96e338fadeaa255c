//! Turns the ODS records into the enums and tables of `crate::ops`.

use serde_json::Value as Json;
use std::{collections::BTreeSet, fs, path::Path, process::Command};

/// Every record, as `llvm-tblgen --dump-json` gives them.
struct Records(Json);

impl Records {
    fn load(prefix: &Path) -> Self {
        println!("cargo:rerun-if-changed=ods");
        let output = Command::new(prefix.join("bin/llvm-tblgen"))
            .args(["--dump-json", "ods/Loom.td", "-Iods", "-I"])
            .arg(prefix.join("include"))
            .output()
            .expect("llvm-tblgen is installed");
        assert!(
            output.status.success(),
            "{}",
            String::from_utf8_lossy(&output.stderr)
        );
        Self(serde_json::from_slice(&output.stdout).expect("llvm-tblgen writes JSON"))
    }

    fn of_class(&self, class: &str) -> impl Iterator<Item = &Json> {
        list(&self.0["!instanceof"][class])
            .iter()
            .map(|name| &self.0[text(name)])
    }

    fn follow(&self, reference: &Json) -> &Json {
        &self.0[text(&reference["def"])]
    }

    /// The record and the name of each entry of a dag.
    fn entries<'a>(&'a self, dag: &'a Json) -> impl Iterator<Item = (&'a Json, &'a str)> {
        list(&dag["args"])
            .iter()
            .map(|entry| (self.follow(&entry[0]), text(&entry[1])))
    }

    fn loom_name(&self, op: &Json) -> String {
        let dialect = &self.follow(&op["opDialect"])["loomName"];
        format!("{}.{}", text(dialect), text(&op["opName"]))
    }
}

fn text(json: &Json) -> &str {
    json.as_str().expect("the field is a string")
}

fn list(json: &Json) -> &[Json] {
    json.as_array().expect("the field is a list")
}

fn derives_from(record: &Json, class: &str) -> bool {
    list(&record["!superclasses"]).contains(&class.into())
}

/// A record's name without the project's prefix.
fn short_name(record: &Json) -> &str {
    text(&record["!name"]).trim_start_matches("Loom_")
}

fn camel_case(name: &str) -> String {
    name.split(['.', '_'])
        .map(|word| word[..1].to_uppercase() + &word[1..])
        .collect()
}

fn slice(items: impl Iterator<Item = String>) -> String {
    format!("&[{}]", items.collect::<Vec<_>>().join(", "))
}

/// Writes each op's table row, and notes the names that the rows use.
struct Rows<'a> {
    records: &'a Records,
    fields: BTreeSet<&'a str>,
    lanewise: BTreeSet<&'a str>,
}

impl<'a> Rows<'a> {
    fn field(&mut self, name: &'a str) -> String {
        self.fields.insert(name);
        format!("Field::{}", camel_case(name))
    }

    fn group(&mut self, (record, name): (&'a Json, &'a str)) -> String {
        let arity = match short_name(record) {
            "Terms" => "Terms",
            _ if derives_from(record, "Variadic") => "Variadic",
            _ if derives_from(record, "Optional") => "Optional",
            _ => "One",
        };
        let constraint = match arity {
            "One" => record,
            _ => self.records.follow(&record["baseType"]),
        };
        format!(
            "Group {{ field: {}, constraint: Constraint::{}, arity: Arity::{arity} }}",
            self.field(name),
            short_name(constraint),
        )
    }

    fn attribute(&mut self, (record, name): (&'a Json, &'a str)) -> String {
        let optional = record["isOptional"] == 1;
        let base = if optional {
            self.records.follow(&record["baseAttr"])
        } else {
            record
        };
        format!(
            "AttrDef {{ field: {}, shape: AttrShape::{}, words: &{}, optional: {optional} }}",
            self.field(name),
            text(&base["loomShape"]),
            base["loomWords"],
        )
    }

    fn op(&mut self, op: &'a Json) -> String {
        let records = self.records;
        let (attributes, operands): (Vec<_>, Vec<_>) = records
            .entries(&op["arguments"])
            .partition(|(record, _)| derives_from(record, "Attr"));
        let traits = list(&op["traits"])
            .iter()
            .map(|name| format!("Trait::{}", short_name(records.follow(name))));
        let lanewise = match text(&op["lanewise"]) {
            "" => "None".to_owned(),
            name => {
                self.lanewise.insert(name);
                format!("Some(Lanewise::{name})")
            }
        };
        let is_variadic = |dag: &Json, class| {
            (records.entries(dag)).any(|(record, _)| derives_from(record, class))
        };
        let successors = match is_variadic(&op["successors"], "VariadicSuccessor") {
            true => None,
            false => Some(records.entries(&op["successors"]).count()),
        };
        let row = [
            ("name", format!("{:?}", records.loom_name(op))),
            ("aliases", format!("&{}", op["aliases"])),
            ("summary", op["summary"].to_string()),
            ("spelling", op["spelling"].to_string()),
            ("traits", format!("Traits::of({})", slice(traits))),
            ("lanewise", lanewise),
            (
                "operands",
                slice(operands.into_iter().map(|entry| self.group(entry))),
            ),
            (
                "results",
                slice(
                    records
                        .entries(&op["results"])
                        .map(|entry| self.group(entry)),
                ),
            ),
            (
                "attributes",
                slice(attributes.into_iter().map(|entry| self.attribute(entry))),
            ),
            (
                "regions",
                slice(
                    records
                        .entries(&op["regions"])
                        .map(|(_, name)| self.field(name)),
                ),
            ),
            (
                "variadic_regions",
                is_variadic(&op["regions"], "VariadicRegion").to_string(),
            ),
            ("successors", format!("{successors:?}")),
        ];
        let row = row.map(|(key, value)| format!("{key}: {value}"));
        format!("\nOpDef {{ {} }}", row.join(", "))
    }
}

/// An enum whose cases each have a string, which `method` returns and the case's doc repeats.
fn enumeration(doc: &str, name: &str, method: &str, cases: &[(String, String)]) -> String {
    let variants: String = (cases.iter())
        .map(|(case, text)| format!("#[doc = {:?}] {case},\n", format!("`{text}`")))
        .collect();
    let all = slice(cases.iter().map(|(case, _)| format!("Self::{case}")));
    let texts = slice(cases.iter().map(|(_, text)| format!("{text:?}")));
    format!(
        "/// {doc}
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub enum {name} {{\n{variants}}}
        impl {name} {{
            pub const ALL: &[Self] = {all};
            pub fn {method}(self) -> &'static str {{
                static TEXTS: &[&str] = {texts};
                TEXTS[self as usize]
            }}
        }}\n"
    )
}

pub fn generate(prefix: &Path, destination: &Path) {
    let records = Records::load(prefix);
    let mut ops: Vec<&Json> = records.of_class("Loom_Op").collect();
    ops.sort_by_key(|op| records.loom_name(op));
    let mut rows = Rows {
        records: &records,
        fields: BTreeSet::new(),
        lanewise: BTreeSet::new(),
    };
    let table = slice(ops.iter().map(|op| rows.op(op)));

    let named = |name: &str| (camel_case(name), name.to_owned());
    let kinds: Vec<_> = ops.iter().map(|op| named(&records.loom_name(op))).collect();
    let fields: Vec<_> = rows.fields.iter().map(|name| named(name)).collect();
    let lanewise: Vec<_> = (rows.lanewise.iter())
        .map(|name| (name.to_string(), name.to_lowercase()))
        .collect();
    let constraints: Vec<_> = (records.of_class("Loom_Type"))
        .map(|record| (short_name(record).into(), text(&record["summary"]).into()))
        .collect();
    let source = [
        format!("static OPS: &[OpDef] = {table};\n"),
        enumeration("One of Loom's ops.", "Kind", "name", &kinds),
        enumeration("The ODS name of a part of an op.", "Field", "name", &fields),
        enumeration(
            "What an op does to each lane.",
            "Lanewise",
            "name",
            &lanewise,
        ),
        enumeration(
            "The types that a value may have.",
            "Constraint",
            "summary",
            &constraints,
        ),
    ];
    fs::write(destination, source.concat()).expect("OUT_DIR is writable");
}
