//! Gives each loop one entry. Where a loop has several, a new node takes all jumps to them and their
//! arguments, and passes control on by a number.

use super::graph::{End, Graph, Id};
use crate::edit::Values;
use loom_dialects::{Builder, Kind};
use std::collections::BTreeSet;

type Nodes = BTreeSet<Id>;

/// The nodes of `within` that one or more of `edges` lead to from `start`.
fn reached(start: Id, within: &Nodes, edges: &[Vec<Id>]) -> Nodes {
    let (mut found, mut pending) = (Nodes::new(), vec![start]);
    while let Some(id) = pending.pop() {
        let next = edges[id].iter().filter(|it| within.contains(it));
        pending.extend(next.filter(|it| found.insert(**it)));
    }
    found
}

impl Graph {
    /// `live` holds the nodes that the entry reaches.
    pub fn join_entries(&mut self, mut live: Nodes) {
        let mut regions = vec![live.clone()];
        while let Some(mut region) = regions.pop() {
            let (mut forward, mut backward) = self.edges(&live);
            while let Some(&start) = region.first() {
                let mut cycle =
                    &reached(start, &region, &forward) & &reached(start, &region, &backward);
                region.retain(|it| *it != start && !cycle.contains(it));
                let is_entry = |id: &Id| backward[*id].iter().any(|it| !cycle.contains(it));
                match Vec::from_iter(cycle.iter().copied().filter(is_entry))[..] {
                    [] => continue,
                    [header] => _ = cycle.remove(&header),
                    ref entries => {
                        let first_new = self.nodes.len();
                        self.add_header(entries);
                        live.extend(first_new..self.nodes.len());
                        (forward, backward) = self.edges(&live);
                    }
                }
                regions.push(cycle);
            }
        }
    }

    /// The successors and the predecessors of each node, among `live`.
    fn edges(&self, live: &Nodes) -> (Vec<Vec<Id>>, Vec<Vec<Id>>) {
        let mut backward = vec![Vec::new(); self.nodes.len()];
        for &id in live {
            (self.nodes[id].successors().iter()).for_each(|it| backward[*it].push(id));
        }
        let forward = self.nodes.iter().map(|it| it.successors().to_vec());
        (forward.collect(), backward)
    }

    fn add_header(&mut self, entries: &[Id]) {
        let origin = self.nodes[entries[0]].origin;
        // These constants lie among the old ops, which are about to go. A `cfg.bind` must stay the first of its block.
        let builder = match origin.is(Kind::CfgBind) {
            true => Builder::after(origin),
            false => Builder::before(origin),
        };
        let builder = builder.with_loc(origin.loc().with_notes(&Default::default()));
        let (selector, old_count) = (builder.index(0), self.nodes.len());
        let mut parameters = Values::from_slice(&[selector]);
        let mut starts = Vec::new();
        for &entry in entries {
            starts.push(parameters.len());
            parameters.append(&mut self.nodes[entry].parameters);
        }
        let header = self.add(parameters.clone(), origin);
        let keys = (0..entries.len() as i64 - 1).collect();
        self.nodes[header].end = End::Switch(selector, keys, entries.to_vec());

        let enter = |graph: &mut Self, target: Id, values: &[_]| {
            let Some(choice) = entries.iter().position(|it| *it == target) else {
                return target;
            };
            let (edge, number) = (
                graph.add(Values::new(), origin),
                builder.index(choice as i64),
            );
            let mut arguments = vec![None; parameters.len()];
            arguments[0] = Some(number);
            for (argument, value) in arguments[starts[choice]..].iter_mut().zip(values) {
                *argument = Some(*value);
            }
            graph.nodes[edge].ops.extend(number.defining_op());
            graph.nodes[edge].end = End::Enter(header, arguments);
            edge
        };
        for id in 0..old_count {
            self.nodes[id].end = match std::mem::replace(&mut self.nodes[id].end, End::Unreachable)
            {
                End::Jump(target, values) if entries.contains(&target) => {
                    End::Jump(enter(self, target, &values), Values::new())
                }
                End::Branch(on, targets) => End::Branch(on, targets.map(|it| enter(self, it, &[]))),
                End::Switch(on, keys, targets) => {
                    let targets = targets.into_iter().map(|it| enter(self, it, &[]));
                    End::Switch(on, keys, targets.collect())
                }
                other => other,
            };
        }
    }
}
