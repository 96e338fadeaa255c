//! The control-flow graph of a body, with its dominators and loops.
//!
//! An early exit is an edge too, and a structured op that holds one is taken apart into nodes.

use crate::edit::{self, Values};
use loom_dialects::{
    Block, Builder, Diagnostic, Field, Kind, Literal, Op, Trait, Ty, Value, words::IntPredicate,
};
use rustc_hash::FxHashMap;
use std::iter::successors;

/// A position in [`Graph::nodes`].
pub(super) type Id = usize;

pub(super) enum End {
    Return(Values),
    Unreachable,
    Jump(Id, Values),
    /// A jump that gives only some parameters. The others will not be read.
    Enter(Id, Vec<Option<Value>>),
    /// An `i1`, and the nodes for true and false.
    Branch(Value, [Id; 2]),
    /// An `index`, its keys, and the node for each and for the rest.
    Switch(Value, Vec<i64>, Vec<Id>),
}

pub(super) struct Node {
    /// The values that a jump to the node gives.
    pub parameters: Values,
    pub ops: Vec<Op>,
    pub end: End,
    /// The op to blame.
    pub origin: Op,
    /// If it comes from a region, the node that enters the region.
    host: Option<Id>,
}

impl Node {
    pub fn successors(&self) -> &[Id] {
        match &self.end {
            End::Return(_) | End::Unreachable => &[],
            End::Jump(target, _) | End::Enter(target, _) => std::slice::from_ref(target),
            End::Branch(_, targets) => targets,
            End::Switch(_, _, targets) => targets,
        }
    }

    /// Visits each value that the node uses, and those that their types name.
    pub fn each_use(&self, visit: &mut impl FnMut(Value)) {
        let visit = &mut |value: Value| {
            value.ty().mentions().for_each(&mut *visit);
            visit(value);
        };
        (self.parameters.iter()).for_each(|it| it.ty().mentions().for_each(&mut *visit));
        self.ops.iter().for_each(|op| edit::each_use(*op, visit));
        match &self.end {
            End::Return(values) | End::Jump(_, values) => values.iter().copied().for_each(visit),
            End::Enter(_, values) => values.iter().flatten().copied().for_each(visit),
            End::Branch(value, _) | End::Switch(value, ..) => visit(*value),
            End::Unreachable => {}
        }
    }
}

pub(super) fn holds_exit(op: Op) -> bool {
    let mut found = false;
    op.walk(&mut |it| found |= it.has(Trait::Exits) || it.is(Kind::FuncUnreachable));
    found
}

/// Node 0 is the entry.
#[derive(Default)]
pub(super) struct Graph {
    pub nodes: Vec<Node>,
    blocks: FxHashMap<Block, Id>,
    /// The [`Node::host`] of new nodes.
    host: Option<Id>,
}

/// What the terminator of a structured op's region becomes.
type Yield<'a> = &'a dyn Fn(&mut Graph, Id, Op) -> End;

impl Graph {
    pub fn of(symbol: Op) -> Result<Self, Diagnostic> {
        let mut graph = Self::default();
        let blocks: Vec<Block> = symbol.body().region().blocks().collect();
        for block in &blocks {
            let parameters = block.arguments().filter(|_| !block.is_entry());
            let id = graph.add(parameters.collect(), block.first().unwrap_or(symbol));
            graph.blocks.insert(*block, id);
        }
        for (id, block) in blocks.into_iter().enumerate() {
            graph.fill(id, block, &|_, _, _| End::Unreachable)?;
        }
        Ok(graph)
    }

    pub fn add(&mut self, parameters: Values, origin: Op) -> Id {
        self.nodes.push(Node {
            parameters,
            ops: Vec::new(),
            end: End::Unreachable,
            origin,
            host: self.host,
        });
        self.nodes.len() - 1
    }

    /// Puts the ops of `block` into node `id` and the nodes that follow from it.
    fn fill(&mut self, mut id: Id, block: Block, on_yield: Yield) -> Result<(), Diagnostic> {
        for op in block.ops() {
            let targets: Vec<Id> = op.successors().map(|it| self.blocks[&it]).collect();
            self.nodes[id].end = match op.kind() {
                Some(Kind::CfgBind) => continue,
                Some(Kind::CfgBr) => End::Jump(targets[0], op.values(Field::Values)),
                Some(Kind::CfgCondBr) => End::Branch(op.operand(0), [targets[0], targets[1]]),
                Some(Kind::CfgSwitch) => End::Switch(op.operand(0), op.ints(Field::Cases), targets),
                Some(Kind::FuncUnreachable) => End::Unreachable,
                Some(Kind::ScfYield | Kind::ScfCondition) => on_yield(self, id, op),
                _ if op.has(Trait::Terminator) => End::Return(op.values(Field::Values)),
                _ if holds_exit(op) => {
                    let after = self.add(op.results().collect(), op);
                    let outer = self.host.replace(id);
                    self.nodes[id].end = self.take_apart(op, after)?;
                    self.host = outer;
                    id = after;
                    continue;
                }
                _ => {
                    self.nodes[id].ops.push(op);
                    continue;
                }
            };
        }
        Ok(())
    }

    /// A node for a region's block, or one that ends in `otherwise` if the region is empty.
    fn arm(
        &mut self,
        op: Op,
        index: usize,
        otherwise: End,
        on_yield: Yield,
    ) -> Result<Id, Diagnostic> {
        let id = self.add(Values::new(), op);
        match op.region(index).entry().filter(|it| it.first().is_some()) {
            Some(block) => self.fill(id, block, on_yield)?,
            None => self.nodes[id].end = otherwise,
        }
        Ok(id)
    }

    /// Makes nodes of an op that is or holds an exit, and returns how control enters them.
    fn take_apart(&mut self, op: Op, after: Id) -> Result<End, Diagnostic> {
        let leave = |_: &mut Self, _, end: Op| End::Jump(after, end.values(Field::Values));
        Ok(match op.kind() {
            Some(Kind::FuncExit | Kind::KernelExit) => End::Branch(
                op.operand(0),
                [self.arm(op, 0, End::Return(Values::new()), &leave)?, after],
            ),
            Some(Kind::ScfIf | Kind::ScfSwitch) => {
                let arms = (0..op.region_count())
                    .map(|it| self.arm(op, it, End::Jump(after, Values::new()), &leave));
                let arms = arms.collect::<Result<Vec<Id>, _>>()?;
                match op.is(Kind::ScfIf) {
                    true => End::Branch(op.operand(0), [arms[0], arms[1]]),
                    false => End::Switch(op.operand(0), op.ints(Field::Cases), arms),
                }
            }
            Some(Kind::ScfWhile) => {
                let test = op.region(0).entry().unwrap_or(op.body());
                let head = self.add(test.arguments().collect(), op);
                self.host = Some(head);
                let body = self.add(op.body().arguments().collect(), op);
                self.fill(body, op.body(), &|_, _, end| {
                    End::Jump(head, end.values(Field::Values))
                })?;
                self.fill(head, test, &|graph, _, end| {
                    End::Branch(
                        end.operand(0),
                        [body, after].map(|it| graph.edge(it, end.values(Field::Values), op)),
                    )
                })?;
                End::Jump(head, op.values(Field::Inits))
            }
            Some(Kind::ScfFor)
                if op.declared_operand_count() == 3 + op.result_count()
                    && !op.is_set(Field::Unroll) =>
            {
                self.counted_loop(op, after)?
            }
            Some(Kind::ScfFor) => {
                return Err(op.error("a loop that has a policy cannot hold an early exit"));
            }
            _ => return Err(op.error(format!("`{}` cannot hold an early exit", op.name()))),
        })
    }

    /// A node that only passes values on.
    fn edge(&mut self, target: Id, values: Values, origin: Op) -> Id {
        let id = self.add(Values::new(), origin);
        self.nodes[id].end = End::Jump(target, values);
        id
    }

    fn counted_loop(&mut self, op: Op, after: Id) -> Result<End, Diagnostic> {
        let block = op.body();
        let position = block.argument(0);
        // These ops lie outside the loop, which is about to go, only to be copied from.
        let builder = Builder::before(op).with_loc(op.loc().with_notes(&Default::default()));
        let ty = position.ty();
        let binary =
            |kind, lhs, rhs| (builder.op(kind).value(Field::Lhs, lhs)).value(Field::Rhs, rhs);
        let is_below = |lhs, rhs| {
            (binary(Kind::IndexCmp, lhs, rhs).set(Field::Predicate, IntPredicate::Slt))
                .finish_as(&Ty::I1)
        };
        let test = is_below(position, op.operand(1));
        let (before_advance, step) = (op.previous(), op.operand(2));
        // A step that would overflow leads to the largest position instead, and so ends the loop.
        let mut start = position;
        if step.constant().and_then(Literal::int) != Some(1) {
            let largest = builder.constant(Literal::Int(i64::MAX), &ty);
            let last = binary(Kind::IndexSub, largest, step).finish_as(&ty);
            start = match ty == Ty::INDEX {
                true => binary(Kind::IndexMin, position, last).finish_as(&ty),
                false => (binary(Kind::ScfSelect, position, last))
                    .value(Field::Condition, is_below(position, last))
                    .finish_as(&ty),
            };
        }
        let next = binary(Kind::IndexAdd, start, step).finish_as(&ty);
        let advance = successors(before_advance.and_then(Op::next), |it| it.next());
        let advance: Vec<Op> = advance.take_while(|it| *it != op).collect();

        let head = self.add(block.arguments().collect(), op);
        self.host = Some(head);
        let body = self.add(Values::new(), op);
        let done = self.edge(after, block.arguments().skip(1).collect(), op);
        self.nodes[head].ops.extend(test.defining_op());
        self.nodes[head].end = End::Branch(test, [body, done]);
        self.fill(body, block, &|graph, last, end| {
            graph.nodes[last].ops.extend(&advance);
            End::Jump(
                head,
                [next]
                    .into_iter()
                    .chain(end.values(Field::Values))
                    .collect(),
            )
        })?;
        Ok(End::Jump(
            head,
            [op.operand(0)]
                .into_iter()
                .chain(op.values(Field::Inits))
                .collect(),
        ))
    }
}

/// The dominators and the loops of a graph. Nodes that the entry does not reach are in neither.
pub(super) struct Shape {
    /// The nodes in reverse postorder.
    pub order: Vec<Id>,
    rank: Vec<usize>,
    pub dominator: Vec<Id>,
    /// The number of edges to each node that do not close a loop.
    pub forward_edges: Vec<usize>,
    /// The header of the innermost loop that holds each node. A header is in its own loop.
    pub innermost: Vec<Option<Id>>,
    /// For a header, the header of the loop around its loop.
    pub outer: Vec<Option<Id>>,
}

impl Shape {
    /// It first gives each loop of the graph one entry.
    pub fn of(graph: &mut Graph) -> Self {
        Self::of_reducible(graph).unwrap_or_else(|| {
            graph.join_entries(reverse_postorder(graph).into_iter().collect());
            Self::of_reducible(graph).expect("each loop has one entry")
        })
    }

    fn of_reducible(graph: &Graph) -> Option<Self> {
        let count = graph.nodes.len();
        let order = reverse_postorder(graph);
        let mut rank = vec![usize::MAX; count];
        let mut predecessors = vec![Vec::new(); count];
        for (position, id) in order.iter().enumerate() {
            rank[*id] = position;
            graph.nodes[*id]
                .successors()
                .iter()
                .for_each(|it| predecessors[*it].push(*id));
        }
        let mut shape = Self {
            order: order.clone(),
            rank,
            dominator: vec![0; count],
            forward_edges: vec![0; count],
            innermost: vec![None; count],
            outer: vec![None; count],
        };
        // In a reducible graph the forward edges alone decide dominance, so one pass does.
        for id in order.iter().copied().skip(1) {
            let forward = || {
                predecessors[id]
                    .iter()
                    .copied()
                    .filter(|it| shape.rank[*it] < shape.rank[id])
            };
            let (edges, common) = (
                forward().count(),
                forward().reduce(|a, b| shape.common_dominator(a, b)),
            );
            (shape.forward_edges[id], shape.dominator[id]) = (edges, common.unwrap_or(0));
        }
        for header in order.into_iter().rev() {
            let mut pending: Vec<Id> = predecessors[header].clone();
            pending.retain(|it| shape.rank[*it] >= shape.rank[header]);
            if pending.iter().any(|it| !shape.dominates(header, *it)) {
                return None;
            }
            if !pending.is_empty() {
                shape.innermost[header] = Some(header);
            }
            while let Some(id) = pending.pop() {
                match shape.loops(id).last() {
                    Some(top) if top == header => {}
                    Some(top) => {
                        shape.outer[top] = Some(header);
                        pending.extend(&predecessors[top]);
                    }
                    None => {
                        shape.innermost[id] = Some(header);
                        pending.extend(&predecessors[id]);
                    }
                }
            }
        }
        shape.keep_regions_in_loops(graph);
        Some(shape)
    }

    /// The region of an exit never comes back to its loop. It still runs in its own trip, among the
    /// lanes that leave then.
    fn keep_regions_in_loops(&mut self, graph: &Graph) {
        for (id, node) in graph.nodes.iter().enumerate() {
            let Some(around) = node.host.and_then(|host| self.innermost[host]) else {
                continue;
            };
            match self.loops_left(id, around).last() {
                Some(top) => self.outer[top] = Some(around),
                None => self.innermost[id] = Some(around),
            }
        }
    }

    fn common_dominator(&self, mut a: Id, mut b: Id) -> Id {
        while a != b {
            match self.rank[a] > self.rank[b] {
                true => a = self.dominator[a],
                false => b = self.dominator[b],
            }
        }
        a
    }

    pub fn dominates(&self, a: Id, b: Id) -> bool {
        self.common_dominator(a, b) == a
    }

    /// The headers of the loops that hold a node, the innermost first.
    pub fn loops(&self, id: Id) -> impl Iterator<Item = Id> {
        successors(self.innermost[id], |it| self.outer[*it])
    }

    /// The loops that hold `from` and not `to`, the innermost first.
    pub fn loops_left(&self, from: Id, to: Id) -> impl Iterator<Item = Id> {
        self.loops(from)
            .take_while(move |header| self.loops(to).all(|it| it != *header))
    }
}

fn reverse_postorder(graph: &Graph) -> Vec<Id> {
    let mut is_seen = vec![false; graph.nodes.len()];
    let (mut order, mut path) = (Vec::new(), vec![(0, 0)]);
    is_seen[0] = true;
    while let Some((id, edge)) = path.pop() {
        let Some(&next) = graph.nodes[id].successors().get(edge) else {
            order.push(id);
            continue;
        };
        path.push((id, edge + 1));
        if !std::mem::replace(&mut is_seen[next], true) {
            path.push((next, 0));
        }
    }
    order.reverse();
    order
}
