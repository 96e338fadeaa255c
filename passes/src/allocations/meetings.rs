//! Where the invocations of a kernel are together, so that a barrier may be added.

use super::{Functions, blocks_of, is_loop, joined, reaches};
use crate::{Entry, Facts, Uniformity};
use loom_dialects::{
    Block, Field, Flags, Kind, Op, Trait, Value,
    words::{Ordering, Scope, Space},
};
use rustc_hash::FxHashSet;

/// Whether the whole workgroup meets at `op`, and its accesses to workgroup memory are ordered.
pub fn is_workgroup_barrier(op: Op) -> bool {
    op.is(Kind::KernelBarrier)
        && Scope::of(op) == Scope::Workgroup
        && Ordering::of(op) == Ordering::AcqRel
}

/// What decides a result of a branch or a loop, or an argument that a loop carries.
fn sources(control: Op, value: Value) -> Vec<Value> {
    let position = (0..control.result_count())
        .find(|it| joined(control, *it).contains(&value))
        .expect("every argument but the counter is carried");
    let ends = blocks_of(control).filter_map(Block::last);
    let mut sources: Vec<_> = ends.map(|it| it.values(Field::Values)[position]).collect();
    if is_loop(&control) {
        sources.push(control.values(Field::Inits)[position]);
    }
    match control.kind() {
        Some(Kind::ScfFor) => sources.extend(control.operands().take(3)),
        Some(Kind::ScfWhile) => sources.extend(test_of(control)),
        _ => sources.push(control.operand(0)),
    }
    sources
}

fn test_of(the_loop: Op) -> Option<Value> {
    Some(the_loop.block(Field::Test)?.last()?.operand(0))
}

pub struct Meetings<'a> {
    pub facts: Facts,
    pub functions: Functions<'a>,
    /// The most in one workgroup.
    pub subgroups: i64,
}

impl<'a> Meetings<'a> {
    pub fn new(kernel: Op, entry: Entry, functions: Functions<'a>) -> Self {
        let size = entry.workgroup_size.iter().map(|it| it.high);
        let size = size.fold(1, i64::saturating_mul).min(1024) as u32;
        Self {
            facts: Facts::of(kernel),
            functions,
            subgroups: size.div_ceil(entry.subgroup_size).into(),
        }
    }

    /// Whether the program itself has at least `scope` meet somewhere in `control`.
    pub fn holds_meeting(&self, control: Op, scope: Uniformity) -> bool {
        use Kind::*;
        reaches(control, self.functions, |op| match op.kind() {
            Some(KernelBarrier | KernelBarrierArrive) => {
                Scope::of(op) == Scope::Workgroup
                    || scope == Uniformity::Subgroup
                    || self.subgroups == 1
            }
            Some(
                KernelWorkgroupReduce
                | KernelWorkgroupScan
                | KernelWorkgroupVoteAny
                | KernelWorkgroupVoteAll
                | KernelWorkgroupVoteCount,
            ) => true,
            Some(BufferAllocaInit) => Space::of(op) == Space::Workgroup,
            _ => false,
        })
    }

    /// Whether all invocations of `scope` have the same value. In a program with no race, plain loads
    /// from one address agree.
    fn is_shared(&self, value: Value, scope: Uniformity) -> bool {
        let scope = if self.subgroups == 1 {
            Uniformity::Subgroup
        } else {
            scope
        };
        let (mut pending, mut seen) = (vec![value], FxHashSet::default());
        while let Some(value) = pending.pop() {
            if self.facts.uniformity(value) <= scope || !seen.insert(value) {
                continue;
            }
            let Some(op) = value
                .defining_op()
                .or(value.block().and_then(Block::parent_op))
            else {
                return false;
            };
            match op.kind() {
                Some(Kind::ScfFor) if value == op.body().argument(0) => {
                    pending.extend([Field::Lower, Field::Step].map(|it| op.value(it)));
                    continue;
                }
                Some(Kind::ScfFor | Kind::ScfWhile | Kind::ScfIf | Kind::ScfSwitch) => {
                    pending.extend(sources(op, value));
                    continue;
                }
                Some(Kind::ViewLoad | Kind::VectorLoad) => {
                    let space = self.facts.memory(op.value(Field::View)).space;
                    if op.flags().has(Flags::VOLATILE)
                        || !(space.is_global() || space == Space::Workgroup)
                    {
                        return false;
                    }
                }
                _ if op.has(Trait::NoMemoryEffect)
                    && op.operand_count() > 0
                    && op.region_count() == 0 => {}
                _ => return false,
            }
            pending.extend(op.operands());
        }
        true
    }

    /// Whether all invocations of `scope` that reach a branch, a loop or a selection go the same way.
    /// The language asks that of whatever is around a barrier.
    pub fn is_joint(&self, control: Op, scope: Uniformity) -> bool {
        let is_shared = |value| self.is_shared(value, scope);
        self.holds_meeting(control, scope)
            || match control.kind() {
                Some(Kind::ScfFor) => {
                    let [lower, upper, step] = [0, 1, 2].map(|index| control.operand(index));
                    self.facts.trips(lower, upper, step).exact().is_some()
                        || [lower, upper, step].into_iter().all(is_shared)
                }
                Some(Kind::ScfWhile) => test_of(control).is_some_and(is_shared),
                Some(Kind::ScfIf | Kind::ScfSwitch | Kind::ScfSelect | Kind::ScfLookup) => {
                    is_shared(control.operand(0))
                }
                _ => true,
            }
    }
}
