//! Turns the ODS records into the enums and tables of `crate::ops` and `crate::words`.

use loom_toolchain::ods::{Attribute, Group, Ods, Op, camel_case};
use std::collections::BTreeSet;

fn slice(items: impl Iterator<Item = String>) -> String {
    format!("&[{}]", items.collect::<Vec<_>>().join(", "))
}

fn field(name: &str) -> String {
    format!("Field::{}", camel_case(name))
}

fn group(group: &Group) -> String {
    format!(
        "Group {{ field: {}, constraint: Constraint::{}, arity: Arity::{:?} }}",
        field(&group.name),
        group.constraint,
        group.arity,
    )
}

fn attribute(attribute: &Attribute) -> String {
    format!(
        "AttrDef {{ field: {}, shape: AttrShape::{}, words: &{:?}, optional: {} }}",
        field(&attribute.name),
        attribute.shape,
        attribute.words,
        attribute.is_optional,
    )
}

fn row(op: &Op) -> String {
    let traits = slice(op.traits.iter().map(|name| format!("Trait::{name}")));
    let lanewise =
        (op.lanewise.as_ref()).map_or("None".into(), |it| format!("Some(Lanewise::{it})"));
    let row = [
        ("name", format!("{:?}", op.name)),
        ("dialect", format!("Dialect::{}", camel_case(&op.dialect))),
        ("aliases", format!("&{:?}", op.aliases)),
        ("summary", format!("{:?}", op.summary)),
        ("description", format!("{:?}", op.description)),
        ("spelling", format!("{:?}", op.spelling)),
        ("traits", format!("Traits::of({traits})")),
        ("lanewise", lanewise),
        ("operands", slice(op.operands.iter().map(group))),
        ("results", slice(op.results.iter().map(group))),
        ("attributes", slice(op.attributes.iter().map(attribute))),
        ("regions", slice(op.regions.iter().map(|name| field(name)))),
        ("variadic_regions", op.has_variadic_regions.to_string()),
        ("successors", format!("{:?}", op.successors)),
    ];
    let row = row.map(|(key, value)| format!("{key}: {value}"));
    format!("\nOpDef {{ {} }}", row.join(", "))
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

/// A case for each name, in their order.
fn cases<'a>(names: impl IntoIterator<Item = &'a String>) -> Vec<(String, String)> {
    let named = |name: &String| (camel_case(name), name.clone());
    names.into_iter().map(named).collect()
}

fn field_names(op: &Op) -> impl Iterator<Item = &String> {
    let groups = op.operands.iter().chain(&op.results).map(|it| &it.name);
    (groups.chain(op.attributes.iter().map(|it| &it.name))).chain(&op.regions)
}

pub fn ops(ods: &Ods) -> String {
    let ops = &ods.ops;
    let kinds = cases(ops.iter().map(|op| &op.name));
    let dialects = cases(BTreeSet::from_iter(ops.iter().map(|op| &op.dialect)));
    let fields = cases(BTreeSet::from_iter(ops.iter().flat_map(field_names)));
    let lanewise = BTreeSet::from_iter(ops.iter().flat_map(|op| &op.lanewise));
    let lanewise = Vec::from_iter(
        lanewise
            .into_iter()
            .map(|it| (it.clone(), it.to_lowercase())),
    );
    let literals = Vec::from_iter(fields.iter().map(|(_, name)| format!("static_{name}")));
    let types = "The types that a value may have.";
    [
        format!("static OPS: &[OpDef] = {};\n", slice(ops.iter().map(row))),
        format!("static LITERALS: &[&str] = &{literals:?};\n"),
        enumeration("One of Loom's ops.", "Kind", "name", &kinds),
        enumeration("One of Loom's dialects.", "Dialect", "name", &dialects),
        enumeration("The ODS name of a part of an op.", "Field", "name", &fields),
        enumeration(
            "What an op does to each lane.",
            "Lanewise",
            "name",
            &lanewise,
        ),
        enumeration(types, "Constraint", "summary", &ods.constraints),
    ]
    .concat()
}

pub fn words(ods: &Ods) -> String {
    let one = |(name, attribute): (&str, &Attribute)| {
        let doc = format!("A word of the attribute `{}`.", attribute.name);
        let cases = enumeration(&doc, name, "name", &cases(&attribute.words));
        format!("{cases}word!({name}, {});\n", field(&attribute.name))
    };
    ods.enumerations().into_iter().map(one).collect()
}
