//! Generates a typed builder for each op from ODS.

use loom_toolchain::ods::{Arity, Attribute, Group, Ods, Op, camel_case};
use std::{collections::BTreeSet, fs};

/// One part of an op, as a parameter of its function or as a method of its builder.
struct Part {
    name: String,
    /// `None` for a keyword, which takes no value.
    ty: Option<String>,
    /// The call on the draft, with the parameter under its own name.
    call: String,
    is_optional: bool,
}

fn identifier(name: &str) -> String {
    let keywords = [
        "else", "for", "if", "match", "ref", "return", "type", "while", "yield",
    ];
    let name = name.replace('.', "_");
    if keywords.contains(&name.as_str()) {
        format!("r#{name}")
    } else {
        name
    }
}

fn part(name: &str, ty: &str, method: &str, is_optional: bool) -> Part {
    let (field, name) = (camel_case(name), identifier(name));
    let call = method
        .replace("FIELD", &format!("Field::{field}"))
        .replace("IT", &name);
    Part {
        name,
        ty: (!ty.is_empty()).then(|| ty.into()),
        call,
        is_optional,
    }
}

fn operand(group: &Group) -> Part {
    let (ty, method) = match group.arity {
        Arity::One | Arity::Optional => ("Value<'c, 'a>", "values(FIELD, &[IT])"),
        Arity::Variadic => ("&[Value<'c, 'a>]", "values(FIELD, IT)"),
        Arity::Terms => ("&[Term<'c, 'a>]", "terms(FIELD, IT)"),
    };
    part(&group.name, ty, method, group.arity == Arity::Optional)
}

fn result(group: &Group) -> Part {
    let (ty, method) = match group.arity {
        Arity::One | Arity::Optional => ("impl Into<Typed<'c, 'a>>", "results(&[IT.into()])"),
        Arity::Variadic | Arity::Terms => ("&[Typed<'c, 'a>]", "results(IT)"),
    };
    part(&group.name, ty, method, group.arity == Arity::Optional)
}

fn attribute(attribute: &Attribute) -> Option<Part> {
    let (ty, value) = match attribute.shape.as_str() {
        "Predicates" => return None,
        "Enum" => (attribute.enumeration.as_deref()?, "IT.word().into()"),
        "Flags" => return Some(part(&attribute.name, "&[Flag]", "flags(IT)", true)),
        "Unit" => ("", "AttrValue::Unit"),
        "Integer" => ("i64", "IT.into()"),
        "Integers" => (
            "&[i64]",
            "AttrValue::Array(IT.iter().map(|it| (*it).into()).collect())",
        ),
        "Real" => ("f64", "AttrValue::Float(IT)"),
        "Literal" => ("impl Into<Literal>", "IT.into().value()"),
        "String" | "Word" => ("&str", "IT.into()"),
        "Symbol" => ("&str", "AttrValue::Symbol(IT.into())"),
        "Bytes" => ("&[u8]", "AttrValue::Bytes(IT.into())"),
        "Array" | "Dict" | "Family" | "Any" => {
            ("Attribute<'c>", "AttrValue::Foreign(handles::attr(IT))")
        }
        other => panic!("no builder takes the shape `{other}`"),
    };
    Some(part(
        &attribute.name,
        ty,
        &format!("attribute(FIELD, {value})"),
        attribute.is_optional,
    ))
}

fn parts(op: &Op, is_inferred: bool) -> Vec<Part> {
    let mut parts = Vec::from_iter(op.operands.iter().map(operand));
    parts.extend(op.attributes.iter().filter_map(attribute));
    if op.successors != Some(0) {
        parts.push(part(
            "successors",
            "&[BlockRef<'c, 'a>]",
            "successors(IT)",
            false,
        ));
    }
    if op.has_variadic_regions {
        parts.push(part("regions", "usize", "regions(IT)", false));
    }
    parts.extend(op.results.iter().filter(|_| !is_inferred).map(result));
    parts
}

fn builder(op: &Op) -> String {
    let short = &op.name[op.dialect.len() + 1..];
    let (function, ty, kind) = (identifier(short), camel_case(short), camel_case(&op.name));
    let is_single = |groups: &[Group]| groups.first().is_some_and(|it| it.arity == Arity::One);
    let has_one_result = op.results.len() == 1 && is_single(&op.results);
    let is_inferred = has_one_result
        && is_single(&op.operands)
        && op.traits.iter().any(|it| it == "SameOperandsAndResultType");
    let (optional, required): (Vec<_>, Vec<_>) = parts(op, is_inferred)
        .into_iter()
        .partition(|it| it.is_optional);
    let parameter = |part: &Part| {
        part.ty
            .iter()
            .map(|ty| format!("{}: {ty}, ", part.name))
            .collect::<String>()
    };
    let parameters: String = required.iter().map(parameter).collect();
    let mut calls: String = required.iter().map(|it| format!(".{}", it.call)).collect();
    if is_inferred {
        calls += &format!(".result_like({})", required[0].name);
    }
    let method = |part: &Part| {
        let (name, parameter, call) = (&part.name, parameter(part), &part.call);
        format!(
            "/// Sets `{name}`.\n#[inline] pub fn {name}(self, {parameter}) -> Self {{ Self(self.0.{call}) }}\n"
        )
    };
    let methods: String = optional.iter().map(method).collect();
    let (built, finish) = match has_one_result {
        true => ("Value<'c, 'a>", "value"),
        false => ("OperationRef<'c, 'a>", "operation"),
    };
    let doc = format!("`{}`: {}.\n\n{}", op.name, op.summary, op.description);
    format!(
        "#[doc = {doc:?}]
        #[inline] pub fn {function}<'c, 'a>({parameters}) -> {ty}Op<'c, 'a> {{ {ty}Op(Draft::new(Kind::{kind}){calls}) }}
        /// A `{name}` that is still to be built.
        #[must_use] pub struct {ty}Op<'c, 'a>(Draft<'c, 'a>);
        impl<'c, 'a> {ty}Op<'c, 'a> {{
            {methods}
            /// Appends the op to a block.
            #[inline] pub fn build(self, block: BlockRef<'c, 'a>, location: Location<'c>) -> Result<{built}, Error> {{
                self.0.{finish}(block, location)
            }}
        }}\n",
        name = op.name,
    )
}

fn enumeration<'a>(
    doc: &str,
    name: &str,
    words: impl Iterator<Item = &'a String> + Clone,
) -> String {
    let cases: String = (words
        .clone()
        .map(|it| format!("/// `{it}`\n{},\n", camel_case(it))))
    .collect();
    format!(
        "/// {doc}
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)] #[non_exhaustive]
        pub enum {name} {{ {cases} }}
        impl {name} {{ fn word(self) -> &'static str {{ {:?}[self as usize] }} }}\n",
        Vec::from_iter(words),
    )
}

fn main() {
    let ods = Ods::read("../dialects/ods");
    let mut source = String::new();
    for (name, attribute) in ods.enumerations() {
        let doc = format!("A word of the attribute `{}`.", attribute.name);
        source += &enumeration(&doc, name, attribute.words.iter());
    }
    let attributes = ods.ops.iter().flat_map(|op| &op.attributes);
    let flags = BTreeSet::from_iter(
        attributes
            .filter(|it| it.shape == "Flags")
            .flat_map(|it| &it.words),
    );
    source += &enumeration(
        "A flag, as in `scalar.addf<nnan>`.",
        "Flag",
        flags.iter().copied(),
    );
    for ops in ods.ops.chunk_by(|a, b| a.dialect == b.dialect) {
        let (name, builders) = (&ops[0].dialect, ops.iter().map(builder).collect::<String>());
        let module = identifier(name);
        source +=
            &format!("/// The ops of `{name}`.\npub mod {module} {{ use super::*;\n{builders}}}\n");
    }
    fs::write(loom_toolchain::out_dir().join("ops.rs"), source).expect("OUT_DIR is writable");
}
