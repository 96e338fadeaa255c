//! The ODS records as JSON, from which the package generates its builder.

use loom_dialects::{
    Kind, Trait,
    ops::{AttrDef, Group},
    spelling::{Element, Part, Spelling},
};
use pyo3::prelude::*;
use serde_json::{Value, json};

fn group(group: &Group) -> Value {
    json!({
        "name": group.field.name(),
        "constraint": format!("{:?}", group.constraint),
        "arity": format!("{:?}", group.arity),
    })
}

fn attribute(attribute: &AttrDef) -> Value {
    json!({
        "name": attribute.field.name(),
        "shape": format!("{:?}", attribute.shape),
        "words": attribute.words,
        "optional": attribute.optional,
    })
}

/// Each is whether a space comes before it, its sort, and what it is of.
fn elements(kind: Kind, elements: &[Element]) -> Value {
    let def = kind.def();
    let one = |element: &Element| {
        let (sort, subject) = match &element.part {
            Part::Literal(text) => ("literal", json!(text)),
            Part::Operands(group) => ("operands", json!(group.field.name())),
            Part::Attribute(it) => ("attribute", json!(it.field.name())),
            Part::Types {
                operands,
                results,
                is_list,
            } => {
                let operands = Vec::from_iter(operands.iter().map(|it| it.name()));
                let sort = if *is_list { "types" } else { "type" };
                (sort, json!([operands, results]))
            }
            Part::Params(region) => ("params", json!(def.regions[*region].name())),
            Part::Region(region) => ("region", json!(def.regions[*region].name())),
            Part::Piece(piece) => ("piece", json!(format!("{piece:?}"))),
            Part::Optional(inner) => ("optional", self::elements(kind, inner)),
        };
        json!([element.space_before, sort, subject])
    };
    elements.iter().map(one).collect()
}

fn op(kind: Kind) -> Value {
    let (def, spelling) = (kind.def(), Spelling::of(kind));
    json!({
        "name": def.name,
        "summary": def.summary,
        "description": def.description,
        "is_symbol": kind.has(Trait::Symbol),
        "is_lanewise": def.lanewise.is_some(),
        "operands": Value::from_iter(def.operands.iter().map(group)),
        "results": Value::from_iter(def.results.iter().map(group)),
        "attributes": Value::from_iter(def.attributes.iter().map(attribute)),
        "dictionary": Value::from_iter(spelling.dictionary.iter().map(|it| it.field.name())),
        "regions": Value::from_iter(def.regions.iter().map(|it| it.name())),
        "successors": def.successors,
        "spelling": elements(kind, &spelling.variants[0]),
    })
}

#[pyfunction]
pub fn ops() -> String {
    Value::from_iter(Kind::ALL.iter().copied().map(op)).to_string()
}
