//! The values that types and predicates mention.
//!
//! An op's *own values* are its results and then the arguments of its regions' entry blocks. A
//! mention is stored as a reference: `i` for operand `i`, and `-1 - k` for own value `k`. A value
//! from outside is kept alive, and follows replacement and cloning, as an extra operand after the
//! declared ones. The attribute `slots` has a reference for each dynamic slot in the types of the
//! own values, in order. A predicate is stored as `[name, arguments...]`, where an argument is an
//! integer, or a reference in a one-element `array<i32>`.
//!
//! The arguments of a later block are the own values of the `cfg.bind` that starts the block.

use crate::{Attr, Block, Ctx, Field, Kind, Op, Term, Terms, Ty, Value, ops::structural};
pub use loom_core::Relation;
use smallvec::SmallVec;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Predicate {
    pub relation: Relation,
    pub spelling: &'static str,
    pub arguments: Terms,
}

impl Predicate {
    /// `None` if `spelling` names no relation.
    pub fn new(spelling: &str, arguments: Terms) -> Option<Self> {
        let (spelling, relation) = (Relation::SPELLINGS.into_iter()).find(|it| it.0 == spelling)?;
        Some(Self {
            relation,
            spelling,
            arguments,
        })
    }

    /// The same predicate over other values.
    pub fn map(&self, mut replace: impl FnMut(Value) -> Value) -> Self {
        let arguments = self.arguments.iter().map(|it| it.map(&mut replace));
        Self {
            arguments: arguments.collect(),
            ..*self
        }
    }
}

impl std::fmt::Display for Predicate {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        let arguments: Vec<_> = (self.arguments.iter())
            .map(|argument| match argument {
                Term::Literal(literal) => literal.to_string(),
                Term::Value(value) => format!("%{}", value.name().as_deref().unwrap_or("?")),
            })
            .collect();
        write!(f, "{}({})", self.spelling, arguments.join(", "))
    }
}

impl Value {
    /// The value's type, with the values that it mentions. A slot that nothing binds, which the
    /// verifier rejects, reads as the value itself.
    pub fn ty(self) -> Ty {
        let mut slots = None;
        self.mlir_type().to_loom(|| {
            let slots = slots.get_or_insert_with(|| self.slots().unwrap_or_default().into_iter());
            slots.next().unwrap_or(self)
        })
    }

    fn slots(self) -> Option<SmallVec<[Value; 4]>> {
        let binder = self.binder()?;
        let own = binder.own_values();
        let earlier = own.iter().take_while(|value| **value != self);
        let skipped = earlier.map(|value| value.mlir_type().slot_count()).sum();
        (binder.named_attr(structural::SLOTS)?.i32s()?.into_iter())
            .skip(skipped)
            .take(self.mlir_type().slot_count())
            .map(|reference| binder.resolve(reference, &own))
            .collect()
    }

    /// The op that has this value among its own.
    pub fn binder(self) -> Option<Op> {
        self.defining_op().or_else(|| {
            let block = self.block()?;
            match block.is_entry() {
                true => block.parent_op(),
                false => block.first().filter(|op| op.is(Kind::CfgBind)),
            }
        })
    }

    /// Gives the value another type, and binds what the type mentions. A later block's argument
    /// needs its `cfg.bind` first.
    pub fn set_ty(self, ty: &Ty) {
        let mlir_type = self.ctx().ty(ty);
        match self.binder() {
            Some(binder) if mlir_type.slot_count() + self.mlir_type().slot_count() > 0 => {
                let types: Vec<Ty> = (binder.own_values().into_iter())
                    .map(|own| if own == self { ty.clone() } else { own.ty() })
                    .collect();
                binder.set_mentions(&types, &binder.predicates());
            }
            _ => self.set_mlir_type(mlir_type),
        }
    }
}

impl Op {
    /// The results, and then the arguments of each region's entry block.
    pub fn own_values(self) -> SmallVec<[Value; 4]> {
        let bound = self.parent_block().filter(|_| self.is(Kind::CfgBind));
        let blocks = self.regions().filter_map(|it| it.entry()).chain(bound);
        self.results()
            .chain(blocks.flat_map(Block::arguments))
            .collect()
    }

    fn resolve(self, reference: i32, own: &[Value]) -> Option<Value> {
        match usize::try_from(reference) {
            Ok(index) => (index < self.operand_count()).then(|| self.operand(index)),
            Err(_) => own.get((-1 - reference) as usize).copied(),
        }
    }

    /// The list of an assumption or a `where` clause.
    pub fn predicates(self) -> Vec<Predicate> {
        self.decode_predicates().unwrap_or_default()
    }

    /// `None` if the attribute is malformed.
    pub(crate) fn decode_predicates(self) -> Option<Vec<Predicate>> {
        let Some(stored) = self.attr(Field::Predicates) else {
            return Some(Vec::new());
        };
        let own = self.own_values();
        let argument = |stored: Attr| match stored.int() {
            Some(literal) => Some(Term::Literal(literal)),
            None => self
                .resolve(*stored.i32s()?.first()?, &own)
                .map(Term::Value),
        };
        (stored.elements()?)
            .map(|predicate| {
                let mut parts = predicate.elements()?;
                let spelling = parts.next()?.text()?;
                Predicate::new(&spelling, parts.map(argument).collect::<Option<_>>()?)
            })
            .collect()
    }

    /// Whether `slots` has exactly one valid reference for each slot.
    pub(crate) fn slots_are_bound(self) -> bool {
        let own = self.own_values();
        let needed: usize = own.iter().map(|it| it.mlir_type().slot_count()).sum();
        match self.named_attr(structural::SLOTS).map(Attr::i32s) {
            None => needed == 0,
            Some(None) => false,
            Some(Some(references)) => {
                references.len() == needed
                    && references
                        .iter()
                        .all(|it| self.resolve(*it, &own).is_some())
            }
        }
    }

    pub fn set_predicates(self, predicates: &[Predicate]) {
        let types: Vec<Ty> = self.own_values().into_iter().map(Value::ty).collect();
        self.set_mentions(&types, predicates);
    }

    /// Sets the type of each own value, and the predicates, at once. Both may mention own values,
    /// so this is how an op gets types that name its own results or arguments.
    pub fn set_mentions(self, types: &[Ty], predicates: &[Predicate]) {
        let ctx = self.ctx();
        let own = self.own_values();
        let mut operands: Vec<Value> = self.declared_operands().collect();
        let stored = Mentions::of(&own, types, predicates).store(ctx, &mut operands);
        for (value, ty) in own.iter().zip(types) {
            value.set_mlir_type(ctx.ty(ty));
        }
        self.set_operands(&operands);
        for (name, value) in stored {
            self.set_named_attr(name, value);
        }
    }
}

/// A value as an op sees it, even one that has not been made yet.
#[derive(Clone, Copy)]
pub(crate) enum Mention {
    /// The position among the op's own values.
    Own(usize),
    Outer(Value),
}

/// An argument of a predicate.
#[derive(Clone, Copy)]
pub(crate) enum Argument<T> {
    Literal(i64),
    Value(T),
}

/// All that the types and the predicates of one op mention.
#[derive(Default)]
pub(crate) struct Mentions {
    pub slots: Vec<Mention>,
    /// The spelling and the arguments of each.
    pub predicates: Vec<(&'static str, Vec<Argument<Mention>>)>,
}

impl Mentions {
    pub fn of(own: &[Value], types: &[Ty], predicates: &[Predicate]) -> Self {
        let mention = |value: Value| {
            let position = own.iter().position(|it| *it == value);
            position.map_or(Mention::Outer(value), Mention::Own)
        };
        let argument = |term: &Term| match *term {
            Term::Literal(literal) => Argument::Literal(literal),
            Term::Value(value) => Argument::Value(mention(value)),
        };
        Self {
            slots: types.iter().flat_map(Ty::mentions).map(mention).collect(),
            predicates: (predicates.iter())
                .map(|it| (it.spelling, it.arguments.iter().map(argument).collect()))
                .collect(),
        }
    }

    /// Appends the outer values to the declared operands, and returns the attributes that refer to
    /// them. `None` is an attribute that the op must lack.
    pub fn store(&self, ctx: Ctx, operands: &mut Vec<Value>) -> [(&'static str, Option<Attr>); 3] {
        let declared = operands.len();
        // A predicate speaks of a declared operand itself. A slot takes an operand of its own, so
        // that changing a loop's bound, say, leaves the types alone.
        let mut refer = |mention: Mention, first: usize| match mention {
            Mention::Own(index) => -1 - index as i32,
            Mention::Outer(value) => {
                let found = operands[first..].iter().position(|it| *it == value);
                found.map(|index| first + index).unwrap_or_else(|| {
                    operands.push(value);
                    operands.len() - 1
                }) as i32
            }
        };

        let slots: Vec<i32> = self.slots.iter().map(|it| refer(*it, declared)).collect();
        let predicates: Vec<Attr> = (self.predicates.iter())
            .map(|(spelling, arguments)| {
                let mut parts = vec![ctx.string(spelling)];
                parts.extend(arguments.iter().map(|argument| match *argument {
                    Argument::Literal(literal) => ctx.int(literal),
                    Argument::Value(mention) => ctx.i32s(&[refer(mention, 0)]),
                }));
                ctx.array(&parts)
            })
            .collect();

        let count = operands.len() - declared;
        let count = (count > 0).then(|| ctx.int(count as i64));
        let slots = (!slots.is_empty()).then(|| ctx.i32s(&slots));
        let predicates = (!predicates.is_empty()).then(|| ctx.array(&predicates));
        [
            (structural::MENTIONS, count),
            (structural::SLOTS, slots),
            (Field::Predicates.name(), predicates),
        ]
    }
}
