//! What is known about each value: one analysis, which selection, folding and lowering all ask.
//!
//! The table is filled by a forward walk. A value's own fact holds wherever the value is visible.
//! What a branch condition adds holds only in the branch, and is undone when the walk leaves it.
//! [`Facts::of`] walks finished IR; specialization drives the same rules while it builds new IR.

mod arithmetic;
mod assume;
mod control;
mod coordinates;
mod entry;
mod fact;
mod infer;
mod interval;
mod prove;
mod range;
mod table;
mod walk;
mod words;

pub(crate) use coordinates::Geometry;
pub use entry::Entry;
pub(crate) use fact::{Detail, Fact};
pub use fact::{Fragment, Memory, Uniformity};
pub use interval::Interval;
pub(crate) use prove::Proof;
pub use range::Range;
pub(crate) use walk::Yielded;

use loom_dialects::{Attr, Block, Op, Scalar, Term, Text, Ty, Value};
use rustc_hash::FxHashMap;

/// The facts about the values in one symbol, such as a kernel.
#[derive(Default)]
pub struct Facts {
    known: table::Table,
    /// The facts that the open branches have replaced, oldest first.
    replaced: Vec<(Value, Fact)>,
    /// The ranges that hold only in a branch, for the queries that come after the walk.
    in_branch: FxHashMap<(Block, Value), Range>,
    /// The alignment of each piece of read-only data in the module, gathered on first use.
    rodata: Option<FxHashMap<Text, u64>>,
    pub(crate) geometry: Geometry,
}

impl Facts {
    /// Analyses a kernel, a function or a command program. The answers hold until the IR changes.
    pub fn of(symbol: Op) -> Self {
        let geometry = Entry::of(symbol).map(Geometry::from);
        Self::with_geometry(symbol, geometry.unwrap_or_default())
    }

    /// The same for a kernel that is not specialized yet, and will be launched like this.
    pub fn of_entry(kernel: Op, entry: Entry) -> Self {
        Self::with_geometry(kernel, entry.into())
    }

    /// The values that an integer may have. For a vector, those of all its lanes.
    pub fn range(&self, value: Value) -> Range {
        let Some(fact) = self.known.get(&value) else {
            return self.fact(value).range;
        };
        match fact.anchor {
            Some((anchor, offset)) if !self.replaced.is_empty() => {
                shifted_into(fact.range, self.range(anchor), offset)
            }
            _ => fact.range,
        }
    }

    /// [`Facts::range`], with what the branches around `op` say.
    pub fn range_at(&self, value: Value, op: Op) -> Range {
        let mut range = self.range(value);
        let anchor = self.known.get(&value).and_then(|fact| fact.anchor);
        let outward = |block: &Block| block.parent_op()?.parent_block();
        for block in std::iter::successors(op.parent_block(), outward) {
            if let Some(narrower) = self.in_branch.get(&(block, value)) {
                range = range.narrowed(*narrower);
            }
            if let Some((anchor, offset)) = anchor
                && let Some(narrower) = self.in_branch.get(&(block, anchor))
            {
                range = shifted_into(range, *narrower, offset);
            }
        }
        range
    }

    /// A positive number that divides the value, read as signed. It is 2^62 for zero.
    pub fn divisor(&self, value: Value) -> u64 {
        self.known.get(&value).map_or(1, Fact::positive_divisor)
    }

    pub fn uniformity(&self, value: Value) -> Uniformity {
        (self.known.get(&value)).map_or(Uniformity::Varying, |fact| fact.uniformity)
    }

    /// Where a buffer or a view lies.
    pub fn memory(&self, value: Value) -> Memory {
        match self.detail(value) {
            Detail::Memory(memory) => memory,
            _ => Memory::UNKNOWN,
        }
    }

    /// `None` for a plain vector, and where fragments of different roles or shapes have met.
    pub fn fragment(&self, value: Value) -> Option<Fragment> {
        match self.detail(value) {
            Detail::Fragment(fragment) => Some(fragment),
            _ => None,
        }
    }

    /// The attribute that an encoding value equals.
    pub fn encoding(&self, value: Value) -> Option<Attr> {
        match self.detail(value) {
            Detail::Encoding(spec) => Some(spec),
            _ => None,
        }
    }

    pub(crate) fn detail(&self, value: Value) -> Detail {
        (self.known.get(&value)).map_or(Detail::None, |fact| fact.detail)
    }

    pub(crate) fn constant(&self, value: Value) -> Option<i64> {
        self.range(value).constant()
    }

    /// The earlier value that this one is a constant away from, and the constant.
    pub(crate) fn anchor(&self, value: Value) -> Option<(Value, i64)> {
        self.known.get(&value)?.anchor
    }

    /// The value's fact in a form that names no other value, so that it holds in a copy of the IR.
    pub(crate) fn portable(&self, value: Value) -> Option<Fact> {
        let mut fact = self.known.get(&value)?.clone().unrelated();
        if let Detail::Memory(memory) = &mut fact.detail {
            (memory.root, memory.noalias) = (None, false);
        }
        Some(fact)
    }

    /// What is known of an integer, in words. `None` for another type.
    pub(crate) fn describe(&self, value: Value) -> Option<String> {
        let scalar = element_of(value).filter(|it| !it.is_float())?;
        let fact = self.fact(value);
        let mut text = match fact.range == Range::of_type(scalar) && scalar != Scalar::I1 {
            true => Range::FULL.to_string(),
            false => fact.range.to_string(),
        };
        if fact.constant().is_none() && fact.divisor > 1 {
            text += &format!(", a multiple of {}", fact.divisor);
        }
        Some(text)
    }

    /// The value's fact where the walk stands.
    pub(crate) fn fact(&self, value: Value) -> Fact {
        match self.known.get(&value) {
            Some(fact) if fact.anchor.is_none() || self.replaced.is_empty() => fact.clone(),
            Some(fact) => Fact {
                range: self.range(value),
                ..fact.clone()
            }
            .tightened(),
            None => Fact::within(element_of(value).map_or(Range::FULL, Range::of_type))
                .with_uniformity(Uniformity::Varying),
        }
    }

    /// The fact for a new value that equals `term`. It always has an anchor or is a constant.
    pub(crate) fn copy_of(&self, term: impl Into<Operand>) -> Fact {
        match term.into().0 {
            Term::Literal(literal) => Fact::exactly(literal),
            Term::Value(value) => {
                let mut fact = self.fact(value);
                fact.anchor.get_or_insert((value, 0));
                fact
            }
        }
    }

    pub(crate) fn define(&mut self, value: Value, fact: Fact) {
        self.known.insert(value, fact);
    }

    /// Replaces a fact until the innermost open branch closes.
    pub(crate) fn refine(&mut self, value: Value, fact: Fact) {
        let old = self.fact(value);
        let old = self.known.insert(value, fact).unwrap_or(old);
        self.replaced.push((value, old));
    }

    pub(crate) fn open_branch(&self) -> Branch {
        Branch(self.replaced.len())
    }

    pub(crate) fn close_branch(&mut self, branch: Branch) {
        for (value, fact) in self.replaced.drain(branch.0..).rev() {
            self.known.insert(value, fact);
        }
    }
}

/// Marks the refinements to undo at the end of a region.
#[must_use]
pub(crate) struct Branch(usize);

/// A value or a literal, in the place of either.
pub(crate) struct Operand(Term);

impl From<Value> for Operand {
    fn from(value: Value) -> Self {
        Self(Term::Value(value))
    }
}

impl From<Term> for Operand {
    fn from(term: Term) -> Self {
        Self(term)
    }
}

/// The part of `range` that `anchor + offset` allows.
fn shifted_into(range: Range, anchor: Range, offset: i64) -> Range {
    let shifted = anchor.wide().plus(Interval::exactly(offset));
    range.wide().meet(shifted).clamped(range)
}

/// The type of a scalar, or of the lanes of a vector.
pub(crate) fn element_of(value: Value) -> Option<Scalar> {
    match value.mlir_type().to_loom(|| value) {
        Ty::Scalar(scalar) => Some(scalar),
        ty => Some(ty.as_vector()?.element),
    }
}
