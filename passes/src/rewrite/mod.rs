//! Specializes one entry in a single forward walk.
//!
//! The walk reads the old body and builds a new one. Each new op gets its facts at once, and is then
//! folded or matched with an equal one. A call is inlined by walking the callee's body, and a loop
//! is unrolled by walking its body again, so every later op sees the facts that these reveal. Dead
//! branches and losing providers are never visited, and the time is linear in the result.

mod branch;
mod fold;
mod inline;
mod number;
mod query;
mod real_calls;
mod schedule;
mod shorthand;
mod unroll;

use crate::{
    Facts,
    edit::{self, Values},
    facts::{Detail, Fact},
    session::Session,
    symbols::A_PIPELINE,
    target::{Place, Target},
};
use loom_dialects::{
    Block, Builder, Diagnostic, Dialect, Field, Kind, Literal, Loc, Mapping, Op, Region, Term,
    Trait, Ty, Value,
    evaluate::integer_literal,
    limits::{self, SPECIALIZED_NESTING, SPECIALIZED_SIZE},
};
use number::{Constants, Numbering};

/// The parts of the walk that are switched on.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Steps {
    pub fold: bool,
    pub select: bool,
    pub inline: bool,
    pub unroll: bool,
    pub number: bool,
    /// Whether no more facts will come from outside, so that what is undecided is an error.
    pub is_final: bool,
}

impl Steps {
    pub const ALL: Self = Self {
        fold: true,
        select: true,
        inline: true,
        unroll: true,
        number: true,
        is_final: true,
    };
}

/// What a walk leaves for later ones.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Leftovers {
    /// A loop carries an integer, whose facts the walk did not know.
    pub has_blind_loop: bool,
    /// A decision waits for those facts.
    pub has_deferred: bool,
    pub has_pipeline: bool,
    pub carries_vector: bool,
}

/// A body that is being inlined.
struct Frame {
    callee: Op,
    call: Loc,
}

pub(crate) struct Rewriter<'a, 'p> {
    session: &'a mut Session<'p>,
    steps: Steps,
    /// The op that receives the new body.
    entry: Op,
    place: Place,
    target: Target,
    /// The facts of the old body, which know what loops carry.
    seeds: Option<&'a Facts>,
    facts: Facts,
    mapping: Mapping,
    /// Where new ops go.
    block: Block,
    /// How many regions of the new body are around that block.
    depth: u64,
    frames: Vec<Frame>,
    constants: Constants,
    numbering: Numbering,
    /// The one `target.subgroup.size`, while the size is not known.
    subgroup_size: Option<Value>,
    visited: u64,
    leftovers: Leftovers,
}

type Result<T> = std::result::Result<T, Diagnostic>;

/// One entry to rebuild.
pub(crate) struct Task<'a> {
    /// Holds the old regions.
    pub source: Op,
    /// Has the same signature, and empty regions.
    pub entry: Op,
    pub place: Place,
    pub target: &'a mut Target,
    pub steps: Steps,
    pub seeds: Option<&'a Facts>,
    /// Whether a kernel's body is left as it is.
    pub is_launch_only: bool,
}

pub(crate) fn rebuild(session: &mut Session, task: Task) -> Result<Leftovers> {
    let Task { source, entry, .. } = task;
    let mut leftovers = Leftovers::default();
    let mut mapping = Mapping::default();
    let keeps_body = task.is_launch_only || source.is_set(Field::Isa);
    for (from, to) in source.regions().zip(entry.regions()) {
        match from.entry() {
            Some(old) if !keeps_body || old != source.body() => {
                edit::copy_arguments(old, to, &mut mapping);
            }
            _ => to.take_body(from),
        }
    }
    for field in [Field::Workload, Field::Body] {
        let Some((old, block)) = source.block(field).zip(entry.block(field)) else {
            continue;
        };
        let mut facts = Facts::default();
        facts.geometry = task.target.geometry;
        facts.define_parameters(entry, block);
        let mut rewriter = Rewriter {
            session,
            steps: task.steps,
            entry,
            place: if field == Field::Workload {
                Place::Launch
            } else {
                task.place
            },
            target: *task.target,
            seeds: task.seeds,
            facts,
            mapping,
            block,
            depth: 0,
            frames: Vec::new(),
            constants: Constants::new(block.region()),
            numbering: Numbering::default(),
            subgroup_size: None,
            visited: 0,
            leftovers,
        };
        for (old, new) in old.arguments().zip(block.arguments()) {
            if rewriter.facts.constant(new).is_some() && !branch::is_mentioned(entry, new) {
                let constant = rewriter.known(new);
                rewriter.mapping.insert(old, constant);
            }
        }
        rewriter.whole_block(old)?;
        rewriter.constants.move_to_start(block);
        if let Some(config) = block.last().filter(|it| it.is(Kind::KernelLaunchConfig)) {
            let profile = rewriter.session.profile;
            task.target
                .launch(config, profile, |it| rewriter.facts.range(it))?;
        }
        (mapping, leftovers) = (rewriter.mapping, rewriter.leftovers);
    }
    Ok(leftovers)
}

impl Rewriter<'_, '_> {
    /// The location of a copy of `op`.
    fn loc(&self, op: Op) -> Loc {
        (self.frames.last()).map_or(op.loc(), |frame| op.loc().inlined_at(frame.call))
    }

    fn builder(&self, op: Op) -> Builder {
        Builder::at_end(self.block, self.loc(op))
    }

    /// Whether the new code lies in no branch or loop.
    fn is_at_top(&self) -> bool {
        self.block.parent_op() == Some(self.entry)
    }

    /// A builder for ops that stand at `op` and do not take its names and comments.
    fn unnamed_builder(&self, op: Op) -> Builder {
        Builder::at_end(self.block, self.loc(op).with_notes(&Default::default()))
    }

    fn get(&self, old: Value) -> Value {
        self.mapping.get(old)
    }

    fn get_all(&self, old: Values) -> Values {
        old.into_iter().map(|it| self.get(it)).collect()
    }

    fn map_all(&mut self, old: impl Iterator<Item = Value>, new: &[Value]) {
        old.zip(new)
            .for_each(|(old, new)| self.mapping.insert(old, *new));
    }

    /// Whether a later walk will know more here, so that a decision may wait. If so, asks for one.
    fn defer(&mut self) -> bool {
        let is_first_look = self.seeds.is_none() || !self.frames.is_empty();
        let may_learn = self.leftovers.has_blind_loop && is_first_look;
        self.leftovers.has_deferred |= may_learn;
        may_learn
    }

    /// Rebuilds a block with its terminator.
    fn whole_block(&mut self, old: Block) -> Result<()> {
        old.ops().try_for_each(|op| self.op(op))
    }

    /// Rebuilds the ops of a block in the current one, and returns what the block yields.
    fn splice(&mut self, old: Block) -> Result<Values> {
        edit::body_ops(old).try_for_each(|op| self.op(op))?;
        Ok(self.get_all(edit::yielded(old)))
    }

    /// Runs `fill` with new ops going to `block`, where what it learns and numbers stays.
    fn within<T>(&mut self, block: Block, fill: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        if self.depth == SPECIALIZED_NESTING.most {
            let message = SPECIALIZED_NESTING.exceeded("inlined regions nest too deep");
            return Err(block.region().parent_op().error(message));
        }
        self.depth += 1;
        let outer = std::mem::replace(&mut self.block, block);
        let (branch, scope) = (self.facts.open_branch(), self.numbering.open());
        let outcome = fill(self);
        self.numbering.close(scope);
        self.facts.close_branch(branch);
        self.block = outer;
        self.depth -= 1;
        outcome
    }

    fn spend(&mut self, op: Op) -> Result<()> {
        self.visited += 1;
        if self.visited <= SPECIALIZED_SIZE.most {
            return Ok(());
        }
        let name = self.entry.word(Field::SymName);
        self.session.has_overflowed = true;
        let message = SPECIALIZED_SIZE.exceeded(format!("'@{name}' grows too large here"));
        Err(self.loc(op).error(message))
    }

    fn op(&mut self, op: Op) -> Result<()> {
        use Kind::*;
        self.spend(op)?;
        match op.kind() {
            Some(IndexConstant | ScalarConstant | VectorConstant) if self.pools(op) => {}
            Some(ScfIf | ScfSwitch) => self.branch(op)?,
            Some(ScfFor) => self.counted_loop(op)?,
            Some(ScfWhile) => self.while_loop(op)?,
            Some(FuncCall | CommandProgramLaunch) => self.call(op)?,
            Some(TemplateApply | TemplateCall) => self.application(op)?,
            Some(ConfigGet) => self.config(op),
            Some(GlobalLoad) if self.steps.fold => self.global(op),
            Some(LowInvoke) if self.steps.select => self.invocation(op)?,
            Some(TargetSubgroupSize) if self.steps.fold || self.steps.select => {
                self.subgroup_size(op)
            }
            Some(VectorFragmentSize) if self.steps.fold => self.fragment_size(op)?,
            Some(ViewAlloca) if self.steps.fold => self.view_allocation(op),
            Some(
                BufferRestrictBegin | BufferRestrictEnd | ScalarDuplicate | VectorDuplicateAll
                | ViewDuplicateAll,
            ) if self.steps.fold => {
                let operands = self.get_all(op.declared_operands().collect());
                self.map_all(op.results(), &operands);
            }
            Some(ScalarConstexpr) if self.steps.fold => {
                let source = self.get(op.operand(0));
                match source
                    .defining_op()
                    .is_some_and(|it| it.has(Trait::ConstantLike))
                {
                    true => self.map_all(op.results(), &[source]),
                    false => self.plain(op),
                }
            }
            Some(KernelLaunch) => {
                let name = op.word(Field::Callee);
                let callee = self.session.symbols.get(&name);
                if self.steps.is_final && callee.is_some_and(|it| it.is_in(Dialect::Pipeline)) {
                    return Err(self.loc(op).error(format!("'@{name}' is {A_PIPELINE}")));
                }
                self.session.launch(&name);
                self.plain(op);
            }
            _ if op.region_count() > 0 => {
                let copy = self.shell(op);
                for (from, to) in op.regions().zip(copy.regions()) {
                    if let Some((old, new)) = from.entry().zip(to.entry()) {
                        self.within(new, |this| this.whole_block(old))?;
                    }
                }
            }
            _ => self.plain(op),
        }
        Ok(())
    }

    /// Copies an op with the entry blocks of its regions, which are left empty.
    fn shell(&mut self, op: Op) -> Op {
        let copy = self.mapping.clone_without_regions(op);
        copy.move_to(self.block, None);
        if !self.frames.is_empty() {
            copy.set_loc(self.loc(op));
        }
        let regions = op.regions().zip(copy.regions());
        for (old, region) in
            regions.filter_map(|(from, to): (Region, Region)| Some((from.entry()?, to)))
        {
            edit::copy_arguments(old, region, &mut self.mapping);
        }
        if edit::has_dependent_types(copy) {
            make_types_static(copy);
        }
        copy
    }

    /// Copies an op that has no regions.
    fn plain(&mut self, op: Op) {
        let copy = self.shell(op);
        if copy.has(Trait::Terminator) || copy.is(Kind::FuncCall) {
            self.fit_operands(copy);
        }
        let results = self.settle(copy);
        self.map_all(op.results(), &results);
    }

    /// Takes the newest op through facts, folding and numbering, and returns its values. The op
    /// may be gone afterwards.
    fn settle(&mut self, op: Op) -> Values {
        self.facts.infer(op);
        if self.steps.fold
            && let Some(results) = self.fold(op)
        {
            op.erase();
            return results;
        }
        let kept = match self.steps.number {
            true => self.number(op),
            false => op,
        };
        kept.results().map(|it| self.known(it)).collect()
    }

    /// The constant that an integer is known to be, or else the value.
    fn known(&mut self, value: Value) -> Value {
        let constant = self.steps.fold.then(|| self.as_constant(value));
        constant.flatten().unwrap_or(value)
    }

    fn as_constant(&mut self, value: Value) -> Option<Value> {
        let constant = self.facts.constant(value)?;
        let ty = value.ty();
        let element = Kind::constant_of(&ty)
            .and(ty.element())
            .filter(|it| !it.is_float())?;
        let is_spellable = constant >= 0 || element != loom_dialects::Scalar::Offset;
        (is_spellable && ty.mentions().next().is_none() && self.facts.detail(value) == Detail::None)
            .then(|| self.constant(integer_literal(constant, element), &ty, value.loc()))
    }

    fn integer(&mut self, value: i64, ty: &Ty, near: Op) -> Value {
        let unnamed = near.loc().with_notes(&Default::default());
        self.constant(Literal::Int(value), ty, unnamed)
    }

    /// Builds `lhs op rhs`, of the type of `lhs`.
    fn binary(&mut self, kind: Kind, lhs: Value, rhs: Value, near: Op) -> Value {
        let op = self
            .unnamed_builder(near)
            .op(kind)
            .value(Field::Lhs, lhs)
            .value(Field::Rhs, rhs);
        self.settle(op.result(&lhs.ty()).finish())[0]
    }

    /// The fact of a value that a loop defines: what an analysis of the old body found, if any.
    fn carried_fact(&mut self, old: Value, init: Value) -> Fact {
        self.leftovers.carries_vector |= init.ty().as_vector().is_some();
        if let Some(fact) = self.seeds.and_then(|seeds| seeds.portable(old)) {
            return fact;
        }
        self.leftovers.has_blind_loop |= init.mlir_type().scalar().is_some_and(|it| !it.is_float());
        self.facts.cautious(init)
    }

    /// Refines each value that an op passes on to the type that receives it. One side may have
    /// become static while the other still names a value.
    fn fit_operands(&mut self, op: Op) {
        let (field, receivers): (Field, Vec<Value>) = match (op.kind(), op.parent()) {
            (Some(Kind::ScfYield | Kind::ScfCondition), Some(parent)) => {
                (Field::Values, parent.results().collect())
            }
            (Some(Kind::ScfFor | Kind::ScfWhile), _) => (Field::Inits, op.results().collect()),
            (Some(Kind::FuncReturn | Kind::TemplateReturn), _) => {
                (Field::Values, self.entry.returns())
            }
            (Some(Kind::FuncCall), _) => {
                let callee = self.session.symbols.get(&op.word(Field::Callee));
                (
                    Field::Arguments,
                    callee.iter().flat_map(|it| it.body().arguments()).collect(),
                )
            }
            _ => return,
        };
        let positions = op.operand_range(field);
        for (position, receiver) in positions.clone().zip(&receivers) {
            let value = op.operand(position);
            if value.mlir_type() == receiver.mlir_type() {
                continue;
            }
            let given = |mention: Value| match receivers.iter().position(|it| *it == mention) {
                Some(sibling) => op.operand(positions.start + sibling),
                None => mention,
            };
            let ty = receiver.ty().map(given);
            let kind = if ty.as_view().is_some() {
                Kind::ViewRefine
            } else {
                Kind::VectorRefine
            };
            let refine = Builder::before(op)
                .op(kind)
                .value(Field::Source, value)
                .result(&ty)
                .finish();
            self.facts.infer(refine);
            op.set_operand(position, refine.result(0));
        }
    }
}

/// Writes each constant that the types of an op mention as a literal. A vector that would be too
/// large stays as it is, so that nothing is done for each of its lanes before it is refused.
fn make_types_static(op: Op) {
    let mut types = edit::own_types(op);
    let mut has_changed = false;
    for ty in &mut types {
        if ty.as_vector().and_then(limits::oversized).is_some() {
            continue;
        }
        let Ty::Shaped(shaped) = ty else {
            continue;
        };
        for dim in shaped.dims.iter_mut().filter(|it| it.value().is_some()) {
            if let Some(extent) = dim.constant().filter(|it| *it >= 0) {
                (*dim, has_changed) = (Term::Literal(extent), true);
            }
        }
    }
    if has_changed {
        op.set_mentions(&types, &op.predicates());
    }
}
