//! Gathers the parts of an op, and binds what its types and predicates mention.

use super::{Flag, Predicate, Term, Typed};
use crate::{Error, handles};
use loom_dialects::{AttrValue, Builder, Field, Flags, Kind, Op, OpBuilder, Ty};
use melior::ir::{BlockRef, Location, OperationRef, Value};

type Step = Box<dyn FnOnce(OpBuilder) -> Result<OpBuilder, Error>>;

/// An op's parts can be stored only once its place, and so its context, is known.
pub struct Draft<'c, 'a> {
    kind: Kind,
    /// Each with the field that it sets, if any.
    steps: Vec<(Option<Field>, Step)>,
    /// The steps hold handles, which must not outlive what they stand for.
    borrowed: std::marker::PhantomData<Value<'c, 'a>>,
}

impl<'c, 'a> Draft<'c, 'a> {
    pub fn new(kind: Kind) -> Self {
        Self {
            kind,
            steps: Vec::new(),
            borrowed: <_>::default(),
        }
    }

    fn then(mut self, step: impl FnOnce(OpBuilder) -> Result<OpBuilder, Error> + 'static) -> Self {
        self.steps.push((None, Box::new(step)));
        self
    }

    /// A field that is set again keeps the later value.
    fn set(mut self, field: Field, step: impl FnOnce(OpBuilder) -> OpBuilder + 'static) -> Self {
        let step: (_, Step) = (Some(field), Box::new(|op| Ok(step(op))));
        match self.steps.iter_mut().find(|it| it.0 == Some(field)) {
            Some(earlier) => *earlier = step,
            None => self.steps.push(step),
        }
        self
    }

    pub fn values(self, field: Field, values: &[Value<'c, 'a>]) -> Self {
        let values = Vec::from_iter(values.iter().copied().map(handles::value));
        self.set(field, move |op| op.values(field, values))
    }

    pub fn terms(self, field: Field, terms: &[Term<'c, 'a>]) -> Self {
        let terms = Vec::from_iter(terms.iter().map(Term::handle));
        self.set(field, move |op| op.terms(field, &terms))
    }

    pub fn attribute(self, field: Field, value: AttrValue) -> Self {
        self.set(field, move |op| op.set(field, value))
    }

    pub fn flags(self, flags: &[Flag]) -> Self {
        let flags = flags.iter().filter_map(|it| Flags::parse(it.word()));
        let flags = flags.fold(Flags::NONE, |all, one| all | one);
        self.set(Field::Flags, move |op| op.flags(flags))
    }

    pub fn successors(self, blocks: &[BlockRef<'c, 'a>]) -> Self {
        let blocks = Vec::from_iter(blocks.iter().copied().map(handles::block));
        self.then(|op| Ok(blocks.into_iter().fold(op, OpBuilder::successor)))
    }

    pub fn regions(self, count: usize) -> Self {
        self.then(move |op| Ok(op.regions(count)))
    }

    pub fn results(self, types: &[Typed<'c, 'a>]) -> Self {
        let types: Result<Vec<Ty>, _> = types.iter().map(Typed::bound).collect();
        self.then(|op| Ok(op.results(types?)))
    }

    pub fn result_like(self, operand: Value<'c, 'a>) -> Self {
        let ty = handles::value(operand).ty();
        self.then(move |op| Ok(op.result(&ty)))
    }

    fn finish(self, block: BlockRef, location: Location) -> Result<Op, Error> {
        let loc = handles::loc(location);
        if !loc.ctx().knows(self.kind) {
            return Err(Error::Misplaced(
                "`register` has not been called on this context",
            ));
        }
        let start = Builder::at_end(handles::block(block), loc).op(self.kind);
        Ok(self
            .steps
            .into_iter()
            .try_fold(start, |op, (_, step)| step(op))?
            .finish())
    }

    pub fn operation(
        self,
        block: BlockRef<'c, 'a>,
        location: Location<'c>,
    ) -> Result<OperationRef<'c, 'a>, Error> {
        Ok(handles::op_in(block, self.finish(block, location)?))
    }

    pub fn value(
        self,
        block: BlockRef<'c, 'a>,
        location: Location<'c>,
    ) -> Result<Value<'c, 'a>, Error> {
        Ok(handles::value_in(
            block,
            self.finish(block, location)?.result(0),
        ))
    }
}

/// Appends an argument to a block of one of Loom's ops. Its type may mention earlier arguments.
///
/// # Errors
/// If the type lacks values, or the block is not in one of Loom's ops.
pub fn add_argument<'c, 'a>(
    block: BlockRef<'c, 'a>,
    ty: impl Into<Typed<'c, 'a>>,
    location: Location<'c>,
) -> Result<Value<'c, 'a>, Error> {
    let (ty, own, loc) = (
        ty.into().bound()?,
        handles::block(block),
        handles::loc(location),
    );
    let holder = own.parent_op().filter(|op| op.kind().is_some());
    let holder = holder.ok_or(Error::Misplaced("the block is not in one of Loom's ops"))?;
    // The arguments of a later block are bound by the op that starts it.
    let binder = match own.first().filter(|op| op.is(Kind::CfgBind)) {
        _ if own.is_entry() => holder,
        Some(binder) => binder,
        None if ty.mentions().next().is_some() => {
            Builder::at_start(own, loc).op(Kind::CfgBind).finish()
        }
        None => {
            return Ok(handles::value_in(
                block,
                own.add_argument(loc.ctx().ty(&ty), loc),
            ));
        }
    };
    let mut types = Vec::from_iter(binder.own_values().into_iter().map(|it| it.ty()));
    let predicates = binder.predicates();
    let argument = own.add_argument(loc.ctx().ty(&ty), loc);
    let position = binder.own_values().iter().position(|it| *it == argument);
    types.insert(position.expect("the op binds its arguments"), ty);
    binder.set_mentions(&types, &predicates);
    Ok(handles::value_in(block, argument))
}

/// Sets the `where` clause of a symbol, or what an `assume` promises.
///
/// # Errors
/// If the op takes no predicates.
pub fn set_predicates<'c, 'a>(
    op: OperationRef<'c, 'a>,
    predicates: &[Predicate<'c, 'a>],
) -> Result<(), Error> {
    let op = handles::op(op);
    let mut attributes = op.kind().into_iter().flat_map(|kind| kind.def().attributes);
    if !attributes.any(|it| it.field == Field::Predicates) {
        return Err(Error::Misplaced("the op takes no predicates"));
    }
    op.set_predicates(&Vec::from_iter(predicates.iter().map(Predicate::handle)));
    Ok(())
}
