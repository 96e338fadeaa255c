//! Turns blocks, jumps and early exits into `scf` ops, so that all later stages see one block.
//!
//! Code is laid out along the dominator tree. A node with one way in is emitted where that edge is.
//! Any other follows its dominator, or follows the loop that it is an exit of, so that invocations
//! meet again before it runs. A jump to such a node only records the node's number and its
//! arguments; the enclosing branches and loops pass these on, and a test of the number guards the
//! node wherever another destination is possible.

mod balance;
mod entries;
mod graph;

use crate::edit::{self, Values};
pub(crate) use balance::balance_loops;
use graph::{End, Graph, Id, Shape};
use loom_dialects::{
    Block, Builder, Diagnostic, Field, Kind, Loc, Mapping, Op, Region, Ty, Value,
    limits::{BLOCKS, SPECIALIZED_NESTING},
    words::IntPredicate,
};
use rustc_hash::FxHashMap;
use std::collections::{BTreeMap, BTreeSet};

/// The number that stands for the end of the body.
const RETURN: Id = u32::MAX as Id;

type Result<T> = std::result::Result<T, Diagnostic>;

/// A value that is on its way to a later node.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Slot {
    /// The number of the destination.
    Destination,
    /// A parameter of a node, or a result of the body.
    Parameter(Id, usize),
    /// A value that is used after the loop that defines it, by its position in `Emitter::escaping`.
    Escaping(Id, usize),
}

/// Where control may be headed at the end of some emitted code.
#[derive(Clone, Default)]
struct Flow {
    destinations: BTreeSet<Id>,
    slots: BTreeMap<Slot, Value>,
}

pub(crate) fn structurize(symbol: Op) -> Result<()> {
    // Machine instructions keep their jumps, which move the whole wave.
    let Some(entry) = symbol
        .block(Field::Body)
        .filter(|_| !symbol.is_set(Field::Isa))
    else {
        return Ok(());
    };
    balance_loops(symbol)?;
    if entry.next().is_none() && !graph::holds_exit(symbol) {
        return Ok(());
    }
    let mut graph = Graph::of(symbol)?;
    if let Some(node) = graph.nodes.get(BLOCKS.most as usize) {
        return Err(node
            .origin
            .error(BLOCKS.exceeded("this body has too many jumps and exits")));
    }
    let shape = Shape::of(&mut graph);
    let region = entry.region();
    let old = region.add_empty_block();
    entry.ops().for_each(|op| op.move_to(old, None));

    let mut emitter = Emitter::new(symbol, &graph, &shape, region);
    let flow = emitter.node(0, entry, Values::new())?;
    let builder = Builder::at_end(entry, emitter.loc);
    let slots = Vec::from_iter((0..symbol.returns().len()).map(|it| Slot::Parameter(RETURN, it)));
    let results = emitter.read(&flow, &slots, entry, 0)?;
    let end = match symbol.kind() {
        Some(Kind::KernelDef) => Kind::KernelReturn,
        Some(Kind::TemplateDef) => Kind::TemplateReturn,
        Some(Kind::CommandProgramDef) => Kind::CommandReturn,
        _ => Kind::FuncReturn,
    };
    builder.op(end).values(Field::Values, results).finish();
    region.blocks().skip(1).for_each(Block::discard);
    Ok(())
}

struct Emitter<'a> {
    symbol: Op,
    graph: &'a Graph,
    shape: &'a Shape,
    /// Holds each new block until the op that it belongs to exists.
    region: Region,
    /// How many new blocks are around each new block.
    depths: FxHashMap<Block, u64>,
    loc: Loc,
    mapping: Mapping,
    /// The node that defines each value.
    homes: FxHashMap<Value, Id>,
    /// The nodes that are emitted after the branch that ends each node, and after each loop.
    after_node: Vec<Vec<Id>>,
    after_loop: Vec<Vec<Id>>,
    is_emitted_at_edge: Vec<bool>,
    /// For each loop, the values that it defines for the code after it.
    escaping: Vec<Vec<Value>>,
}

impl<'a> Emitter<'a> {
    fn new(symbol: Op, graph: &'a Graph, shape: &'a Shape, region: Region) -> Self {
        let count = graph.nodes.len();
        let mut emitter = Self {
            symbol,
            graph,
            shape,
            region,
            depths: FxHashMap::default(),
            loc: symbol.loc().with_notes(&Default::default()),
            mapping: Mapping::default(),
            homes: symbol.body().arguments().map(|it| (it, 0)).collect(),
            after_node: vec![Vec::new(); count],
            after_loop: vec![Vec::new(); count],
            is_emitted_at_edge: vec![false; count],
            escaping: vec![Vec::new(); count],
        };
        for &id in &shape.order {
            let (node, dominator) = (&graph.nodes[id], shape.dominator[id]);
            let defined = node
                .ops
                .iter()
                .flat_map(|op| op.results())
                .chain(node.parameters.iter().copied());
            emitter.homes.extend(defined.map(|value| (value, id)));
            match shape.loops_left(dominator, id).last() {
                _ if id == 0 => {}
                Some(header) => emitter.after_loop[header].push(id),
                None if shape.forward_edges[id] == 1 => emitter.is_emitted_at_edge[id] = true,
                None => emitter.after_node[dominator].push(id),
            }
            node.each_use(&mut |value| {
                let home = emitter.homes.get(&value).copied().unwrap_or(id);
                for header in shape.loops_left(home, id) {
                    if !emitter.escaping[header].contains(&value) {
                        emitter.escaping[header].push(value);
                    }
                }
            });
        }
        emitter
    }

    fn builder(&self, block: Block) -> Builder {
        Builder::at_end(block, self.loc)
    }

    /// A new block for node `id`, which will be in a region of an op in `outer`.
    fn block_within(&mut self, outer: Block, id: Id) -> Result<Block> {
        let depth = self.depths.get(&outer).map_or(1, |it| it + 1);
        if depth > SPECIALIZED_NESTING.most {
            let message = SPECIALIZED_NESTING.exceeded("jumps and exits nest too deep");
            return Err(self.graph.nodes[id].origin.error(message));
        }
        let block = self.region.add_empty_block();
        self.depths.insert(block, depth);
        Ok(block)
    }

    /// The value that a slot stands for.
    fn original(&self, slot: Slot) -> Option<Value> {
        match slot {
            Slot::Destination => None,
            Slot::Parameter(RETURN, index) => Some(self.symbol.returns()[index]),
            Slot::Parameter(id, index) => Some(self.graph.nodes[id].parameters[index]),
            Slot::Escaping(header, index) => Some(self.escaping[header][index]),
        }
    }

    /// The type of a slot, which still names old values.
    fn unbound_type(&self, slot: Slot) -> Ty {
        self.original(slot).map_or(Ty::INDEX, Value::ty)
    }

    /// The type of one of `slots`, for use in code that `at` dominates. It may name others of them,
    /// whose values `value_at` gives by position.
    fn type_of(
        &self,
        slot: Slot,
        slots: &[Slot],
        value_at: impl Fn(usize) -> Value,
        at: Id,
    ) -> Result<Ty> {
        let is_fellow = |other: Slot| match (slot, other) {
            (Slot::Parameter(a, _), Slot::Parameter(b, _))
            | (Slot::Escaping(a, _), Slot::Escaping(b, _)) => a == b,
            _ => false,
        };
        let is_escaping = |other| matches!(other, Slot::Escaping(..));
        let current = |named: Value| {
            let carried = |suits: &dyn Fn(Slot) -> bool| {
                let position = slots
                    .iter()
                    .position(|it| suits(*it) && self.original(*it) == Some(named));
                position.map(&value_at)
            };
            let home = self
                .homes
                .get(&named)
                .filter(|it| self.shape.dominates(**it, at));
            (carried(&is_fellow).or(home.map(|_| self.mapping.get(named))))
                .or_else(|| carried(&is_escaping))
        };
        let ty = self.unbound_type(slot);
        match ty.mentions().all(|it| current(it).is_some()) {
            true => Ok(ty.map(|it| current(it).unwrap_or(it))),
            false => Err(self.graph.nodes[at].origin.error(format!(
                "a value of type {ty} cannot cross unstructured control flow that defines what its type names"
            ))),
        }
    }

    /// The types of `values`, which hold `slots`.
    fn types_of(&self, slots: &[Slot], values: &[Value], at: Id) -> Result<Vec<Ty>> {
        slots
            .iter()
            .map(|it| self.type_of(*it, slots, |it| values[it], at))
            .collect()
    }

    /// The value in each slot, or a filler where this flow needs none.
    fn read(&self, flow: &Flow, slots: &[Slot], block: Block, at: Id) -> Result<Values> {
        let mut values: Vec<_> = slots.iter().map(|it| flow.slots.get(it).copied()).collect();
        // What a type names has a type that names nothing.
        let mut missing: Vec<_> = (0..slots.len())
            .filter(|it| values[*it].is_none())
            .collect();
        missing.sort_by_key(|it| self.unbound_type(slots[*it]).mentions().next().is_some());
        for index in missing {
            let value_at = |it: usize| values[it].expect("it has been filled");
            let ty = self.type_of(slots[index], slots, value_at, at)?;
            let message = || format!("a value of type {ty} cannot cross unstructured control flow");
            let filler = edit::filler(&self.builder(block), &ty);
            values[index] =
                Some(filler.ok_or_else(|| self.graph.nodes[at].origin.error(message()))?);
        }
        Ok(values.into_iter().flatten().collect())
    }

    /// Emits a node and all that it dominates.
    fn node(&mut self, id: Id, block: Block, arguments: Values) -> Result<Flow> {
        if self.shape.innermost[id] != Some(id) {
            return self.straight(id, block, &arguments);
        }
        let outside = self.shape.dominator[id];
        let test = self.block_within(block, id)?;
        let mut slots: Vec<Slot> = (0..arguments.len())
            .map(|it| Slot::Parameter(id, it))
            .collect();
        let parameters = &self.graph.nodes[id].parameters;
        let current: Values = parameters
            .iter()
            .map(|it| test.add_argument(it.mlir_type(), it.loc()))
            .collect();
        let mut flow = self.straight(id, test, &current)?;
        let again = self.is_headed_for(&flow, id, test)?;
        slots.extend(
            flow.slots
                .keys()
                .filter(|it| !matches!(it, Slot::Parameter(owner, _) if *owner == id)),
        );

        let types: Vec<Ty> = slots.iter().map(|it| self.unbound_type(*it)).collect();
        let forwarded = self.read(&flow, &slots, test, outside)?;
        let end = self
            .builder(test)
            .op(Kind::ScfCondition)
            .value(Field::Condition, again);
        end.values(Field::Values, forwarded).finish();
        for ty in &types[arguments.len()..] {
            test.add_argument(self.loc.ctx().ty(ty), self.loc);
        }
        let mut start = Flow::default();
        start.slots.extend(slots.iter().copied().zip(arguments));
        let inits = self.read(&start, &slots, block, outside)?;
        let op = self
            .builder(block)
            .op(Kind::ScfWhile)
            .values(Field::Inits, inits)
            .results(types)
            .finish();
        test.move_to(op.region(0), None);
        let body = op.region(1).add_empty_block();
        let passed: Values = op
            .results()
            .map(|it| body.add_argument(it.mlir_type(), self.loc))
            .collect();
        edit::end_with_yield(&self.builder(body), passed);
        let own = op.own_values();
        let lists = own
            .chunks(slots.len().max(1))
            .map(|values| self.types_of(&slots, values, outside));
        op.set_mentions(&lists.collect::<Result<Vec<_>>>()?.concat(), &[]);

        flow.destinations.remove(&id);
        flow.slots.clear();
        for (slot, result) in slots.into_iter().zip(op.results()) {
            match slot {
                Slot::Escaping(header, index) if header == id => {
                    self.mapping.insert(self.escaping[id][index], result)
                }
                Slot::Parameter(owner, _) if owner == id => {}
                _ => _ = flow.slots.insert(slot, result),
            }
        }
        self.follow(flow, self.after_loop[id].clone(), block, outside)
    }

    /// [`Self::node`], without the loop that the node may head.
    fn straight(&mut self, id: Id, block: Block, arguments: &[Value]) -> Result<Flow> {
        let node = &self.graph.nodes[id];
        (node.parameters.iter().zip(arguments))
            .for_each(|(old, new)| self.mapping.insert(*old, *new));
        let builder = self.builder(block);
        node.ops
            .iter()
            .for_each(|op| _ = builder.clone_op(*op, &mut self.mapping));
        let flow = match &node.end {
            End::Unreachable => Flow::default(),
            End::Return(values) => self.jump(id, RETURN, values, block)?,
            End::Jump(target, values) => self.jump(id, *target, values, block)?,
            End::Enter(header, values) => {
                let slots =
                    Vec::from_iter((0..values.len()).map(|it| Slot::Parameter(*header, it)));
                let given = slots
                    .iter()
                    .zip(values)
                    .filter_map(|(slot, it)| Some((*slot, self.mapping.get((*it)?))));
                let flow = Flow {
                    slots: given.collect(),
                    ..Flow::default()
                };
                let values = self.read(&flow, &slots, block, id)?;
                self.jump(id, *header, &values, block)?
            }
            End::Branch(selector, _) | End::Switch(selector, ..) => {
                let selector = self.mapping.get(*selector);
                let mut arms = Vec::new();
                for target in node.successors() {
                    let arm = self.block_within(block, *target)?;
                    arms.push((arm, self.jump(id, *target, &[], arm)?));
                }
                let cases = if let End::Switch(_, cases, _) = &node.end {
                    Some(&cases[..])
                } else {
                    None
                };
                self.join(selector, cases, arms, block, id)?
            }
        };
        self.follow(flow, self.after_node[id].clone(), block, id)
    }

    fn jump(&mut self, from: Id, to: Id, values: &[Value], block: Block) -> Result<Flow> {
        let arguments: Values = values.iter().map(|it| self.mapping.get(*it)).collect();
        if to != RETURN
            && self.is_emitted_at_edge[to]
            && self.shape.dominator[to] == from
            && !self.shape.dominates(to, from)
        {
            return self.node(to, block, arguments);
        }
        let mut flow = Flow::default();
        flow.destinations.insert(to);
        flow.slots
            .insert(Slot::Destination, self.builder(block).index(to as i64));
        flow.slots.extend(
            arguments
                .into_iter()
                .enumerate()
                .map(|(index, it)| (Slot::Parameter(to, index), it)),
        );
        for header in (to != RETURN)
            .then(|| self.shape.loops_left(from, to))
            .into_iter()
            .flatten()
        {
            for (index, value) in self.escaping[header].iter().enumerate() {
                if self.shape.dominates(self.homes[value], from) {
                    flow.slots
                        .insert(Slot::Escaping(header, index), self.mapping.get(*value));
                }
            }
        }
        Ok(flow)
    }

    fn is_headed_for(&self, flow: &Flow, id: Id, block: Block) -> Result<Value> {
        let destination = self.read(flow, &[Slot::Destination], block, 0)?[0];
        let builder = self.builder(block);
        let test = builder
            .op(Kind::IndexCmp)
            .set(Field::Predicate, IntPredicate::Eq)
            .value(Field::Lhs, destination);
        Ok(test
            .value(Field::Rhs, builder.index(id as i64))
            .finish_as(&Ty::I1))
    }

    /// Emits each of `nodes` that control may be headed for, in order.
    fn follow(&mut self, mut flow: Flow, nodes: Vec<Id>, block: Block, at: Id) -> Result<Flow> {
        for id in nodes {
            if !flow.destinations.remove(&id) {
                continue;
            }
            let parameters = 0..self.graph.nodes[id].parameters.len();
            let arguments = parameters
                .filter_map(|it| flow.slots.remove(&Slot::Parameter(id, it)))
                .collect();
            if flow.destinations.is_empty() {
                flow = self.node(id, block, arguments)?;
                continue;
            }
            let is_taken = self.is_headed_for(&flow, id, block)?;
            let (taken, skipped) = (self.block_within(block, id)?, self.region.add_empty_block());
            let arms = vec![(taken, self.node(id, taken, arguments)?), (skipped, flow)];
            flow = self.join(is_taken, None, arms, block, at)?;
        }
        Ok(flow)
    }

    /// Makes an `scf.if`, or with `cases` an `scf.switch`, that yields the slots of its arms.
    fn join(
        &self,
        selector: Value,
        cases: Option<&[i64]>,
        arms: Vec<(Block, Flow)>,
        block: Block,
        at: Id,
    ) -> Result<Flow> {
        let slots: BTreeSet<Slot> = arms
            .iter()
            .flat_map(|it| it.1.slots.keys().copied())
            .collect();
        let slots = Vec::from_iter(slots);
        let types = slots.iter().map(|it| self.unbound_type(*it));
        let builder = self.builder(block);
        let start = match cases {
            None => builder.op(Kind::ScfIf).value(Field::Condition, selector),
            Some(cases) => {
                let ctx = builder.ctx();
                let keys = ctx.array(&cases.iter().map(|it| ctx.int(*it)).collect::<Vec<_>>());
                builder
                    .op(Kind::ScfSwitch)
                    .value(Field::Selector, selector)
                    .attr(Field::Cases, keys)
            }
        };
        let op = start.regions(arms.len()).results(types).finish();
        op.set_mentions(&self.types_of(&slots, &op.own_values(), at)?, &[]);
        let mut joined = Flow::default();
        for ((arm, flow), region) in arms.into_iter().zip(op.regions()) {
            let values = self.read(&flow, &slots, arm, at)?;
            edit::end_with_yield(&self.builder(arm), values);
            arm.move_to(region, None);
            joined.destinations.extend(flow.destinations);
        }
        joined.slots = slots.into_iter().zip(op.results()).collect();
        Ok(joined)
    }
}
