//! Makes ops.

use crate::{
    Attr, AttrValue, Block, Ctx, Field, Flags, Kind, Literal, Loc, Mapping, Op, Predicate, Term,
    Ty, Type, Value, ir::OpState, ops::structural,
};
use smallvec::SmallVec;

/// A place to put new ops, and the location that they get.
#[derive(Clone, Copy, Debug)]
pub struct Builder {
    block: Block,
    before: Option<Op>,
    pub loc: Loc,
}

impl Builder {
    pub fn at_end(block: Block, loc: Loc) -> Self {
        let before = None;
        Self { block, before, loc }
    }

    /// Inserts before the op that is first in the block now.
    pub fn at_start(block: Block, loc: Loc) -> Self {
        let before = block.first();
        Self { block, before, loc }
    }

    /// Inserts before `op`, with its location.
    pub fn before(op: Op) -> Self {
        Self {
            block: op.parent_block().expect("the op is in a block"),
            before: Some(op),
            loc: op.loc(),
        }
    }

    /// Inserts before the op that follows `op` now, with the location of `op`.
    pub fn after(op: Op) -> Self {
        let before = op.next();
        Self {
            before,
            ..Self::before(op)
        }
    }

    pub fn with_loc(self, loc: Loc) -> Self {
        Self { loc, ..self }
    }

    pub fn ctx(&self) -> Ctx {
        self.loc.ctx()
    }

    pub fn block(&self) -> Block {
        self.block
    }

    /// Moves `op` here, from wherever it is.
    pub fn insert(&self, op: Op) -> Op {
        op.move_to(self.block, self.before);
        op
    }

    /// Inserts a deep copy of `op` over mapped operands, and maps its values to the copy's.
    pub fn clone_op(&self, op: Op, mapping: &mut Mapping) -> Op {
        self.insert(mapping.clone_op(op))
    }

    /// Starts a Loom op.
    pub fn op(&self, kind: Kind) -> OpBuilder {
        OpBuilder {
            at: *self,
            kind,
            operands: SmallVec::new(),
            attributes: SmallVec::new(),
            results: SmallVec::new(),
            successors: Vec::new(),
            predicates: Vec::new(),
            regions: kind.def().regions.len(),
        }
    }

    /// A constant of a scalar type, or a vector with the literal in every lane.
    pub fn constant(&self, literal: Literal, ty: &Ty) -> Value {
        let kind = Kind::constant_of(ty).expect("the type is a scalar or a vector");
        self.op(kind).set(Field::Value, literal).finish_as(ty)
    }

    pub fn index(&self, value: i64) -> Value {
        self.constant(Literal::Int(value), &Ty::INDEX)
    }

    /// An op of another dialect, by its MLIR name, with `regions` empty regions.
    pub fn foreign(
        &self,
        name: &str,
        operands: &[Value],
        attributes: &[(&str, Attr)],
        results: &[Type],
        regions: usize,
    ) -> Op {
        let state = OpState {
            loc: self.loc,
            operands,
            attributes,
            results,
            successors: &[],
            regions,
        };
        self.insert(state.create_foreign(name))
    }

    /// A terminator of another dialect that has successors.
    pub fn foreign_branch(
        &self,
        name: &str,
        operands: &[Value],
        attributes: &[(&str, Attr)],
        successors: &[Block],
    ) -> Op {
        let state = OpState {
            loc: self.loc,
            operands,
            attributes,
            results: &[],
            successors,
            regions: 0,
        };
        self.insert(state.create_foreign(name))
    }
}

impl Kind {
    /// The op that holds a constant of this type.
    pub fn constant_of(ty: &Ty) -> Option<Self> {
        match ty {
            Ty::Scalar(scalar) if scalar.is_address() => Some(Self::IndexConstant),
            Ty::Scalar(_) => Some(Self::ScalarConstant),
            _ => ty.as_vector().map(|_| Self::VectorConstant),
        }
    }
}

/// The parts of a new Loom op, given in any order.
///
/// Its regions start with no block. [`crate::Region::add_block`] gives them one, and binds what the
/// types of its arguments mention.
#[must_use]
pub struct OpBuilder {
    at: Builder,
    kind: Kind,
    operands: SmallVec<[(Field, Value); 6]>,
    attributes: SmallVec<[(&'static str, Attr); 4]>,
    results: SmallVec<[Ty; 1]>,
    successors: Vec<Block>,
    predicates: Vec<Predicate>,
    regions: usize,
}

impl OpBuilder {
    /// Appends an operand to a group.
    pub fn value(mut self, field: Field, value: Value) -> Self {
        self.operands.push((field, value));
        self
    }

    pub fn values(self, field: Field, values: impl IntoIterator<Item = Value>) -> Self {
        values.into_iter().fold(self, |op, it| op.value(field, it))
    }

    /// Sets a list of literals and values.
    pub fn terms(mut self, field: Field, terms: &[Term]) -> Self {
        if terms.iter().any(|term| term.value().is_none()) {
            let ctx = self.at.ctx();
            let literals: Vec<i64> = (terms.iter())
                .map(|term| match *term {
                    Term::Literal(literal) => literal,
                    Term::Value(_) => Term::DYNAMIC,
                })
                .collect();
            let name = structural::literals_of(field);
            self.attributes.push((name, ctx.i64s(&literals)));
        }
        self.values(field, terms.iter().filter_map(|term| term.value()))
    }

    /// Sets an attribute, or leaves it out if it is `None`.
    pub fn attr(mut self, field: Field, value: impl Into<Option<Attr>>) -> Self {
        self.attributes
            .extend(value.into().map(|it| (field.name(), it)));
        self
    }

    /// Sets an attribute from plain data. A `&str` is a string, which is also how enums and words
    /// are stored; a symbol is an [`AttrValue::Symbol`].
    pub fn set(self, field: Field, value: impl Into<AttrValue>) -> Self {
        let value = self.at.ctx().attr(&value.into());
        self.attr(field, value)
    }

    pub fn flags(self, flags: Flags) -> Self {
        match flags {
            Flags::NONE => self,
            _ => self.set(Field::Flags, flags.to_string().as_str()),
        }
    }

    /// Takes the attributes of `op` that this kind of op has too, apart from its predicates.
    pub fn attrs_of(self, op: Op) -> Self {
        (self.kind.def().attributes.iter())
            .filter(|def| def.field != Field::Predicates)
            .fold(self, |new, def| new.attr(def.field, op.attr(def.field)))
    }

    pub fn result(mut self, ty: &Ty) -> Self {
        self.results.push(ty.clone());
        self
    }

    pub fn results(mut self, types: impl IntoIterator<Item = Ty>) -> Self {
        self.results.extend(types);
        self
    }

    pub fn successor(mut self, block: Block) -> Self {
        self.successors.push(block);
        self
    }

    pub fn predicates(self, predicates: Vec<Predicate>) -> Self {
        Self { predicates, ..self }
    }

    /// The number of regions, for an op that has any number.
    pub fn regions(self, regions: usize) -> Self {
        Self { regions, ..self }
    }

    pub fn finish(mut self) -> Op {
        let (ctx, def) = (self.at.ctx(), self.kind.def());
        let mut operands = SmallVec::<[Value; 6]>::new();
        let mut sizes = SmallVec::<[i32; 6]>::new();
        for group in def.operands {
            let before = operands.len();
            let given = self.operands.iter().filter(|it| it.0 == group.field);
            operands.extend(given.map(|it| it.1));
            sizes.push((operands.len() - before) as i32);
        }
        assert_eq!(
            operands.len(),
            self.operands.len(),
            "`{}` lacks a group",
            def.name
        );
        if def.has_segments() {
            self.attributes
                .push((structural::SEGMENTS, ctx.i32s(&sizes)));
        }
        let results: SmallVec<[Type; 2]> = self.results.iter().map(|ty| ctx.ty(ty)).collect();
        let state = OpState {
            loc: self.at.loc,
            operands: &operands,
            attributes: &self.attributes,
            results: &results,
            successors: &self.successors,
            regions: self.regions,
        };
        let op = self.at.insert(state.create(self.kind));
        let is_dependent = self.results.iter().any(|ty| ty.mentions().next().is_some());
        if is_dependent || !self.predicates.is_empty() {
            op.set_mentions(&self.results, &self.predicates);
        }
        op
    }

    /// Finishes an op that has one result, and returns the result.
    pub fn finish_as(self, ty: &Ty) -> Value {
        self.result(ty).finish().result(0)
    }
}

impl crate::Region {
    /// Appends a block. If it is the entry block, the op binds what the types mention; give an op's
    /// regions their entry blocks in order. Types that mention the new arguments themselves are set
    /// afterwards, with [`Op::set_mentions`].
    pub fn add_block(self, arguments: &[(Ty, Loc)]) -> Block {
        let op = self.parent_op();
        let ctx = op.ctx();
        let is_dependent = arguments.iter().any(|it| it.0.mentions().next().is_some());
        let earlier = (is_dependent && self.entry().is_none()).then(|| {
            let types: Vec<Ty> = op.own_values().into_iter().map(Value::ty).collect();
            (types, op.predicates())
        });
        let block = self.add_empty_block();
        for (ty, loc) in arguments {
            block.add_argument(ctx.ty(ty), *loc);
        }
        let own_types = arguments.iter().map(|it| it.0.clone());
        if let Some((mut types, predicates)) = earlier {
            types.extend(own_types);
            op.set_mentions(&types, &predicates);
        } else if is_dependent {
            let bind = Builder::at_end(block, op.loc()).op(Kind::CfgBind).finish();
            bind.set_mentions(&own_types.collect::<Vec<_>>(), &[]);
        }
        block
    }
}
