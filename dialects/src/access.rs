//! The parts of a Loom op, by their ODS names.
//!
//! These accessors expect verified IR. Those that return no `Option` panic on an op that lacks the
//! part, which is a fault of the caller and never of the input.

use crate::{
    Attr, Block, Dialect, Field, Flags, Kind, Lanewise, Literal, Op, Region, Term, Terms, Text,
    Trait, Value,
    ops::{Arity, structural},
};
use smallvec::SmallVec;
use std::ops::Range;

impl Op {
    pub fn is(self, kind: Kind) -> bool {
        self.kind() == Some(kind)
    }

    /// False for an op of another dialect.
    pub fn has(self, wanted: Trait) -> bool {
        self.kind().is_some_and(|kind| kind.has(wanted))
    }

    /// Whether the op is one of this dialect of Loom's.
    pub fn is_in(self, dialect: Dialect) -> bool {
        self.kind().is_some_and(|kind| kind.dialect() == dialect)
    }

    pub fn lanewise(self) -> Option<Lanewise> {
        self.kind()?.def().lanewise
    }

    /// The name in Loom text, or MLIR's for an op of another dialect.
    pub fn name(&self) -> &str {
        self.kind()
            .map_or_else(|| self.mlir_name(), |kind| kind.name())
    }

    /// How many operands ODS declares. Those after them are only mentioned by types and predicates.
    pub fn declared_operand_count(self) -> usize {
        let mentions = self.named_attr(structural::MENTIONS).and_then(Attr::int);
        (self.operand_count()).saturating_sub(mentions.unwrap_or(0) as usize)
    }

    pub fn declared_operands(self) -> impl ExactSizeIterator<Item = Value> {
        self.operands().take(self.declared_operand_count())
    }

    /// The positions of a group's operands. Empty if the op has no such group.
    pub fn operand_range(self, field: Field) -> Range<usize> {
        let Some(def) = self.kind().map(Kind::def) else {
            return 0..0;
        };
        let groups = def.operands;
        let Some(index) = groups.iter().position(|group| group.field == field) else {
            return 0..0;
        };
        if groups[..=index].iter().all(|it| it.arity == Arity::One) {
            return index..index + 1;
        }
        if def.has_segments() {
            let sizes = self.named_attr(structural::SEGMENTS).and_then(Attr::i32s);
            let sizes = sizes.expect("a verified op has its segment sizes");
            let start = sizes[..index].iter().sum::<i32>() as usize;
            return start..start + sizes[index] as usize;
        }
        let end = self.declared_operand_count() + index + 1 - groups.len();
        match groups[index].arity {
            Arity::One => end - 1..end,
            _ => index..end,
        }
    }

    pub fn values(self, field: Field) -> SmallVec<[Value; 4]> {
        (self.operand_range(field).map(|index| self.operand(index))).collect()
    }

    pub fn optional(self, field: Field) -> Option<Value> {
        self.operand_range(field).next().map(|it| self.operand(it))
    }

    pub fn value(self, field: Field) -> Value {
        self.optional(field).unwrap_or_else(|| self.lacks(field))
    }

    /// A list that mixes literals and values, such as the subscripts of `%v[%row, 0]`.
    pub fn terms(self, field: Field) -> Terms {
        let mut values = self.values(field).into_iter().map(Term::Value);
        let Some(literals) = self.named_attr(structural::literals_of(field)) else {
            return values.collect();
        };
        (literals.i64s().unwrap_or_default().into_iter())
            .filter_map(|literal| match literal {
                Term::DYNAMIC => values.next(),
                _ => Some(Term::Literal(literal)),
            })
            .collect()
    }

    /// The keys and values of `{key = %value : T, ...}`.
    pub fn named_operands(self) -> Vec<(Text, Value)> {
        let keys = self.attr(Field::Names).and_then(Attr::elements);
        (keys.into_iter().flatten().filter_map(Attr::text))
            .zip(self.values(Field::Named))
            .collect()
    }

    pub fn attr(self, field: Field) -> Option<Attr> {
        self.named_attr(field.name())
    }

    pub fn set_attr(self, field: Field, value: Attr) {
        self.set_named_attr(field.name(), Some(value));
    }

    pub fn remove_attr(self, field: Field) {
        self.set_named_attr(field.name(), None);
    }

    /// Whether an attribute, such as the keyword `public`, is present.
    pub fn is_set(self, field: Field) -> bool {
        self.attr(field).is_some()
    }

    pub fn int(self, field: Field) -> Option<i64> {
        self.attr(field)?.int()
    }

    /// A list of integers. Empty if it is absent.
    pub fn ints(self, field: Field) -> Vec<i64> {
        let elements = self.attr(field).and_then(Attr::elements);
        elements
            .into_iter()
            .flatten()
            .filter_map(Attr::int)
            .collect()
    }

    pub fn literal(self, field: Field) -> Option<Literal> {
        self.attr(field)?.literal()
    }

    /// A string, a word, or the name of the symbol that an attribute refers to.
    pub fn text(self, field: Field) -> Option<Text> {
        self.attr(field)?.text()
    }

    /// [`Op::text`] of an attribute that the op must have.
    pub fn word(self, field: Field) -> Text {
        self.text(field).unwrap_or_else(|| self.lacks(field))
    }

    pub fn flags(self) -> Flags {
        (self
            .attr(Field::Flags)
            .and_then(|it| Flags::parse(it.as_str()?)))
        .unwrap_or_default()
    }

    /// The name that the op defines, without its `@`.
    pub fn symbol_name(self) -> Option<Text> {
        self.text(Field::SymName)
    }

    /// Whether the op defines the symbol of this name.
    pub fn is_named(self, name: &str) -> bool {
        (self.attr(Field::SymName)).is_some_and(|it| it.as_str() == Some(name))
    }

    pub fn named_region(self, field: Field) -> Option<Region> {
        let regions = self.kind()?.def().regions;
        Some(self.region(regions.iter().position(|it| *it == field)?))
    }

    /// The entry block of a region, if the op has the region and the region has a block.
    pub fn block(self, field: Field) -> Option<Block> {
        self.named_region(field)?.entry()
    }

    /// The entry block of `body`, or the block of a `builtin.module`.
    pub fn body(self) -> Block {
        let block = match self.kind() {
            Some(_) => self.block(Field::Body),
            None => self.region(0).entry(),
        };
        block.unwrap_or_else(|| self.lacks(Field::Body))
    }

    /// The values that stand for the results in a signature: see `Loom_SymbolOp`.
    pub fn returns(self) -> Vec<Value> {
        self.block(Field::Returns)
            .into_iter()
            .flat_map(Block::arguments)
            .collect()
    }

    /// The symbol, such as a kernel, whose regions hold this op.
    pub fn enclosing_symbol(self) -> Option<Op> {
        std::iter::successors(self.parent(), |op| op.parent()).find(|op| op.has(Trait::Symbol))
    }

    /// The symbol of this name in a module. It searches the whole module: index one for many uses.
    pub fn find_symbol(self, name: &str) -> Option<Op> {
        self.body().ops().find(|op| op.is_named(name))
    }

    pub(crate) fn lacks(self, field: Field) -> ! {
        panic!("`{}` has no `{}`", self.name(), field.name())
    }
}

impl Value {
    /// The literal of the constant op that defines this value. For a vector it is every lane's.
    pub fn constant(self) -> Option<Literal> {
        let op = self
            .defining_op()
            .filter(|op| op.has(Trait::ConstantLike))?;
        op.literal(Field::Value)
    }
}
