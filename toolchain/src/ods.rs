//! Loom's ODS records as plain data, for the build scripts that generate code from them.

use std::{collections::BTreeMap, path::Path};
use tblgen::{Error, Record, TableGenParser};

pub struct Op {
    /// As in Loom text, such as `scalar`.
    pub dialect: String,
    /// As in Loom text, such as `scalar.addf`.
    pub name: String,
    pub aliases: Vec<String>,
    pub summary: String,
    /// Empty if the op has none.
    pub description: String,
    pub spelling: String,
    /// Without the prefix `Loom_`.
    pub traits: Vec<String>,
    pub lanewise: Option<String>,
    pub operands: Vec<Group>,
    pub results: Vec<Group>,
    pub attributes: Vec<Attribute>,
    pub regions: Vec<String>,
    /// Whether the last region stands for one or more.
    pub has_variadic_regions: bool,
    /// `None` for any number.
    pub successors: Option<usize>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Arity {
    One,
    Optional,
    Variadic,
    Terms,
}

/// A named run of operands or results.
pub struct Group {
    pub name: String,
    pub constraint: String,
    pub arity: Arity,
}

pub struct Attribute {
    pub name: String,
    pub shape: String,
    pub words: Vec<String>,
    /// The name of its enum, if it holds one of the words.
    pub enumeration: Option<String>,
    pub is_optional: bool,
}

pub struct Ods {
    /// Sorted by name.
    pub ops: Vec<Op>,
    /// The name and the summary of each constraint on types.
    pub constraints: Vec<(String, String)>,
}

impl Ods {
    /// Reads `Loom.td` in a folder. A mistake in the records stops the build.
    pub fn read(folder: &str) -> Self {
        println!("cargo:rerun-if-changed={folder}");
        Self::parse(folder).unwrap_or_else(|error| panic!("{folder}/Loom.td: {error}"))
    }

    fn parse(folder: &str) -> Result<Self, Error> {
        let records = TableGenParser::new()
            .add_include_directory(folder)
            .add_include_directory(&crate::llvm_prefix().join("include").to_string_lossy())
            .add_source_file(&Path::new(folder).join("Loom.td").to_string_lossy())
            .parse()?;
        let ops = records.all_derived_definitions("Loom_Op").map(op);
        let mut ops = ops.collect::<Result<Vec<_>, _>>()?;
        ops.sort_by(|a, b| a.name.cmp(&b.name));
        let constraints = (records.all_derived_definitions("Loom_Type"))
            .map(|record| Ok((short_name(record)?, record.string_value("summary")?)))
            .collect::<Result<_, Error>>()?;
        Ok(Self { ops, constraints })
    }

    /// Each enum, by the first of its attributes that has all its words.
    pub fn enumerations(&self) -> BTreeMap<&str, &Attribute> {
        let mut found = BTreeMap::<&str, &Attribute>::new();
        for attribute in self.ops.iter().flat_map(|op| &op.attributes) {
            if let Some(name) = &attribute.enumeration {
                let known = found.entry(name).or_insert(attribute);
                if attribute.words.len() > known.words.len() {
                    *known = attribute;
                }
            }
        }
        found
    }
}

/// `scalar.addf` gives `ScalarAddf`.
pub fn camel_case(name: &str) -> String {
    name.split(['.', '_'])
        .map(|word| word[..1].to_uppercase() + &word[1..])
        .collect()
}

fn short_name(record: Record) -> Result<String, Error> {
    Ok(record.name()?.trim_start_matches("Loom_").into())
}

fn strings(record: Record, field: &str) -> Result<Vec<String>, Error> {
    let items = record.list_of_strings_value(field)?;
    Ok(items.into_iter().map(String::from).collect())
}

/// The name and the record of each entry of a dag.
fn entries<'a>(op: Record<'a>, field: &str) -> Result<Vec<(String, Record<'a>)>, Error> {
    (op.dag_value(field)?.args())
        .map(|(name, value)| Ok((name.unwrap_or_default().into(), value.try_into()?)))
        .collect()
}

fn group((name, record): (String, Record)) -> Result<Group, Error> {
    let arity = match record.name()? {
        "Loom_Terms" => Arity::Terms,
        _ if record.subclass_of("Variadic") => Arity::Variadic,
        _ if record.subclass_of("Optional") => Arity::Optional,
        _ => Arity::One,
    };
    let constraint = match arity {
        Arity::One => short_name(record)?,
        _ => short_name(record.def_value("baseType")?)?,
    };
    Ok(Group {
        name,
        constraint,
        arity,
    })
}

fn attribute((name, record): (String, Record)) -> Result<Attribute, Error> {
    let is_optional = record.bit_value("isOptional")?;
    let base = match is_optional {
        true => record.def_value("baseAttr")?,
        false => record,
    };
    Ok(Attribute {
        name,
        shape: base.string_value("loomShape")?,
        words: strings(base, "loomWords")?,
        enumeration: base.string_value("loomEnum").ok(),
        is_optional,
    })
}

fn op(record: Record) -> Result<Op, Error> {
    let dialect = record.def_value("opDialect")?.string_value("loomName")?;
    let (attributes, operands): (Vec<_>, Vec<_>) =
        (entries(record, "arguments")?.into_iter()).partition(|it| it.1.subclass_of("Attr"));
    let groups = |entries: Vec<_>| entries.into_iter().map(group).collect::<Result<_, _>>();
    let (regions, successors) = (entries(record, "regions")?, entries(record, "successors")?);
    let has_any_successors = (successors.iter()).any(|it| it.1.subclass_of("VariadicSuccessor"));
    let lines = record.str_value("description")?.trim().lines();
    Ok(Op {
        name: format!("{dialect}.{}", record.str_value("opName")?),
        dialect,
        aliases: strings(record, "aliases")?,
        summary: record.string_value("summary")?,
        description: Vec::from_iter(lines.map(str::trim)).join(" "),
        spelling: record.string_value("spelling")?,
        traits: (record.list_of_defs_value("traits")?.into_iter())
            .map(short_name)
            .collect::<Result<_, _>>()?,
        lanewise: Some(record.string_value("lanewise")?).filter(|it| !it.is_empty()),
        operands: groups(operands)?,
        results: groups(entries(record, "results")?)?,
        attributes: attributes
            .into_iter()
            .map(attribute)
            .collect::<Result<_, _>>()?,
        has_variadic_regions: regions.iter().any(|it| it.1.subclass_of("VariadicRegion")),
        regions: regions.into_iter().map(|it| it.0).collect(),
        successors: (!has_any_successors).then_some(successors.len()),
    })
}
