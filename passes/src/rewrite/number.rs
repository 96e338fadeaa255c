//! Value numbering: one op for each constant, and for each pure computation in scope.

use super::Rewriter;
use crate::facts::Fact;
use loom_dialects::{
    Attr, Block, Builder, Field, Literal, Loc, Op, Region, Trait, Ty, Type, Value,
};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

/// The constants of an entry. They wait in a block of their own, and go to its start at the end.
pub(super) struct Constants {
    block: Block,
    by_bits: FxHashMap<(Type, u64), Value>,
}

impl Constants {
    pub fn new(region: Region) -> Self {
        Self {
            block: region.add_empty_block(),
            by_bits: FxHashMap::default(),
        }
    }

    pub fn builder(&self, loc: Loc) -> Builder {
        Builder::at_end(self.block, loc)
    }

    pub fn move_to_start(&self, block: Block) {
        let first = block.first();
        self.block.ops().for_each(|op| op.move_to(block, first));
        self.block.discard();
    }
}

fn bits(literal: Literal) -> u64 {
    match literal {
        Literal::Float(value) => value.to_bits(),
        _ => literal.int().unwrap_or_default() as u64,
    }
}

#[derive(Clone, PartialEq, Eq, Hash)]
struct Key {
    kind: Option<loom_dialects::Kind>,
    attributes: Attr,
    results: SmallVec<[Type; 1]>,
    operands: SmallVec<[Value; 3]>,
}

#[derive(Default)]
pub(super) struct Numbering {
    ops: FxHashMap<Key, Op>,
    /// Each key that an open region has set, with the op that it had before.
    shadowed: Vec<(Key, Option<Op>)>,
    depth: usize,
}

#[must_use]
pub(super) struct Scope(usize);

impl Numbering {
    pub fn open(&mut self) -> Scope {
        self.depth += 1;
        Scope(self.shadowed.len())
    }

    pub fn close(&mut self, scope: Scope) {
        self.depth -= 1;
        for (key, outer) in self.shadowed.drain(scope.0..).rev() {
            match outer {
                Some(outer) => self.ops.insert(key, outer),
                None => self.ops.remove(&key),
            };
        }
    }

    fn insert(&mut self, key: Key, op: Op) {
        match self.depth {
            0 => _ = self.ops.insert(key, op),
            _ => {
                let outer = self.ops.insert(key.clone(), op);
                self.shadowed.push((key, outer));
            }
        }
    }
}

impl Rewriter<'_, '_> {
    pub(super) fn constant(&mut self, literal: Literal, ty: &Ty, loc: Loc) -> Value {
        let key = (loc.ctx().ty(ty), bits(literal));
        *self.constants.by_bits.entry(key).or_insert_with(|| {
            let builder = Builder::at_end(self.constants.block, loc);
            let value = builder.constant(literal, ty);
            self.facts
                .define(value, Fact::of_literal(literal, ty.element()));
            value
        })
    }

    /// Maps a constant op to the entry's own, and says whether it could.
    pub(super) fn pools(&mut self, op: Op) -> bool {
        let Some(literal) = op
            .literal(Field::Value)
            .filter(|_| self.steps.number && op.operand_count() == 0)
        else {
            return false;
        };
        let result = op.result(0);
        let value = match self
            .constants
            .by_bits
            .get(&(result.mlir_type(), bits(literal)))
        {
            Some(value) => *value,
            None => self.constant(literal, &result.ty(), op.loc()),
        };
        self.mapping.insert(result, value);
        true
    }

    /// The earlier op that computes the same, in which case `op` is erased; or else `op`.
    pub(super) fn number(&mut self, op: Op) -> Op {
        if !op.has(Trait::NoMemoryEffect) || op.result_count() == 0 {
            return op;
        }
        let key = Key {
            kind: op.kind(),
            attributes: op.attributes(),
            results: op.results().map(Value::mlir_type).collect(),
            operands: op.operands().collect(),
        };
        let earlier = self.numbering.ops.get(&key).copied();
        // A guard may prove more of the new value than is known of the old one, as that it fits
        // 32 bits. Then the new op stays, to carry that fact.
        let knows_as_much = |earlier: &Op| {
            earlier.results().zip(op.results()).all(|(old, new)| {
                self.facts.range(old).is_within(self.facts.range(new))
                    && self
                        .facts
                        .divisor(old)
                        .is_multiple_of(self.facts.divisor(new))
            })
        };
        match earlier.filter(knows_as_much) {
            Some(earlier) => {
                op.erase();
                earlier
            }
            None => {
                self.numbering.insert(key, op);
                op
            }
        }
    }
}
