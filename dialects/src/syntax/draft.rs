//! What the text of an op says, and how that is stored.

use crate::{
    Attr, Ctx, EncodingRole, Field, Kind, Op, Scalar, Term, Trait, Ty, Value,
    mentions::Mentions,
    ops::{Arity, Constraint, Group, structural},
};

/// The parser fills one to make an op. The printer fills one to see that it has left nothing out.
#[derive(Default)]
pub struct Draft {
    pub operands: Vec<(Field, Value)>,
    /// The op's list of terms, with [`Term::DYNAMIC`] for each value.
    pub literals: Vec<i64>,
    pub attributes: Vec<(Field, Attr)>,
    pub mentions: Mentions,
}

impl Draft {
    /// The op's operands, and the dictionary of its attributes.
    pub fn store(&self, ctx: Ctx, kind: Kind) -> (Vec<Value>, Attr) {
        let def = kind.def();
        let (mut operands, mut sizes) = (Vec::new(), Vec::new());
        for group in def.operands {
            let before = operands.len();
            let given = self.operands.iter().filter(|it| it.0 == group.field);
            operands.extend(given.map(|it| it.1));
            sizes.push((operands.len() - before) as i32);
        }

        let mut entries = Vec::from_iter(self.attributes.iter().map(|it| (it.0.name(), it.1)));
        if def.has_segments() {
            entries.push((structural::SEGMENTS, ctx.i32s(&sizes)));
        }
        let has_literals = self.literals.iter().any(|it| *it != Term::DYNAMIC);
        let terms = (def.operands.iter()).find(|it| has_literals && it.arity == Arity::Terms);
        let key = terms.map(|group| structural::literals_of(group.field));
        entries.extend(key.map(|key| (key, ctx.i64s(&self.literals))));
        for (name, value) in self.mentions.store(ctx, &mut operands) {
            entries.extend(value.map(|it| (name, it)));
        }
        (operands, ctx.dict(&entries))
    }
}

/// The type that the place of a layout in a type implies.
pub const LAYOUT: Ty = Ty::Encoding(Some(EncodingRole::Layout));

/// The type of an operand or a result whose type is not written. An operand that is defined further
/// up may have any other.
pub fn implied_type(group: &Group) -> Ty {
    match group.constraint {
        Constraint::Offset => Ty::OFFSET,
        Constraint::I1 => Ty::I1,
        Constraint::I32 => Ty::I32,
        Constraint::I64 => Scalar::I64.into(),
        Constraint::Buffer => Ty::Buffer,
        _ => Ty::INDEX,
    }
}

/// The results that come after the `written` ones, and that the op always has.
pub fn implied_results(kind: Kind, written: usize) -> impl Iterator<Item = Ty> {
    let groups = kind.def().results.iter().skip(written);
    groups.filter(|it| it.arity == Arity::One).map(implied_type)
}

/// The position of the region whose arguments are the results of a signature.
pub fn returns_region(kind: Kind) -> Option<usize> {
    (kind.def().regions.iter()).position(|it| *it == Field::Returns)
}

/// How many arguments of a loop's first region come before the carried ones.
pub fn induction_count(kind: Kind) -> usize {
    usize::from(kind == Kind::ScfFor)
}

/// Whether the last op of a block makes an implicit terminator needless.
pub fn is_ended(last: Option<Op>) -> bool {
    last.is_some_and(|op| op.has(Trait::Terminator))
}
