//! An op's spelling as the reference shows it.

use crate::spelling::{Element, Part, Piece, Spelling};
use loom_dialects::{
    Field, Kind,
    ops::{Arity, AttrDef, AttrShape, Group},
};

/// Each way to write the op, with what is optional in `⟦ ⟧`. Empty if Loom text cannot name it.
pub fn synopsis(kind: Kind) -> Vec<String> {
    if matches!(
        kind,
        Kind::CfgBind | Kind::LowInstruction | Kind::LowReturn | Kind::LowBr | Kind::LowCondBr
    ) {
        return Vec::new();
    }
    let results = Vec::from_iter(kind.def().results.iter().map(group)).join(", ");
    let assignment = if results.is_empty() { "" } else { " = " };
    let spelling = Spelling::of(kind);
    (spelling.variants.iter())
        .map(|it| {
            format!(
                "{results}{assignment}{}{}",
                kind.name(),
                elements(spelling, it, false)
            )
        })
        .collect()
}

fn group(group: &Group) -> String {
    match group.arity {
        Arity::One | Arity::Optional => format!("%{}", group.field.name()),
        Arity::Variadic | Arity::Terms => format!("%{}…", group.field.name()),
    }
}

fn attribute(def: &AttrDef) -> String {
    let name = def.field.name();
    match def.shape {
        _ if def.field == Field::SymName => "@name".to_owned(),
        AttrShape::Unit => name.to_owned(),
        AttrShape::Symbol => format!("@{name}"),
        AttrShape::String => format!("\"{name}\""),
        AttrShape::Dict => "{…}".to_owned(),
        AttrShape::Array | AttrShape::Integers | AttrShape::Predicates => format!("[{name}…]"),
        _ => name.to_uppercase(),
    }
}

/// Within an optional group, an optional attribute is not marked again.
fn elements(spelling: &Spelling, elements: &[Element], is_optional: bool) -> String {
    let part = |part: &Part| match part {
        Part::Literal(text) => (*text).to_owned(),
        Part::Operands(operands) => group(operands),
        Part::Attribute(def)
            if def.optional && !is_optional && def.shape != AttrShape::Predicates =>
        {
            format!("⟦{}⟧", attribute(def))
        }
        Part::Attribute(def) => attribute(def),
        Part::Types { is_list, .. } => String::from(if *is_list { "T…" } else { "T" }),
        Part::Params(_) => "(%p: T…)".to_owned(),
        Part::Region(_) => "{…}".to_owned(),
        Part::Piece(Piece::Attrs) => {
            let keys = spelling
                .dictionary
                .iter()
                .map(|it| format!("{} = …", it.field.name()));
            let entries = Vec::from_iter(keys).join(", ");
            match spelling.dictionary.iter().all(|it| it.optional) {
                true => format!("⟦{{{entries}}}⟧"),
                false => format!("{{{entries}}}"),
            }
        }
        Part::Piece(other) => piece(*other).to_owned(),
        Part::Optional(inner) => format!("⟦{}⟧", self::elements(spelling, inner, true)),
    };
    let spaced = |it: &Element| [if it.space_before { " " } else { "" }, &part(&it.part)].concat();
    elements.iter().map(spaced).collect()
}

fn piece(piece: Piece) -> &'static str {
    match piece {
        Piece::Assembly | Piece::Attrs => "{…}",
        Piece::Carried => "%x = %init : T…",
        Piece::CaseSuccessors => "^label…",
        Piece::Cases => "{ case N {…}… default {…} }",
        Piece::Compared => "() or [actual(%x: T…), expected(%y: T…)]",
        Piece::Declared => "⟦%value:⟧ T",
        Piece::DescribedParams => "(%p: T [{access = read}]…)",
        Piece::FirstType => "T",
        Piece::Induction => "%i",
        Piece::Named => "{key = %x : T…}",
        Piece::Passed => "%x: T…",
        Piece::Properties => "key = value…",
        Piece::Ranges => "align(N) %bytes…",
        Piece::Returns => "T…",
        Piece::Rows => "{ N = (%x…)… } default(%x…)",
        Piece::Successor => "^label",
        Piece::Unroll => "⟦unroll⟦(%factor)⟧⟧",
        Piece::Workload => "(%p: T…)",
    }
}
