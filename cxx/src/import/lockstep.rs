//! The lanes of an AMD wave run each instruction together, and HIP code relies on that when it passes
//! data through `__shared__` memory with no barrier. A CPU runs one lane after another up to the next
//! collective. So it gets a subgroup fence between each two accesses whose order may matter.

use loom_dialects::{
    Block, Builder, Field, Kind, Op, Trait, Ty, Value,
    words::{Scope, Space},
};
use loom_passes::Facts;

/// An access that may be to workgroup memory.
#[derive(Clone, Copy, PartialEq)]
struct Access {
    op: Op,
    /// The allocation, if it is known.
    root: Option<Value>,
    writes: bool,
}

impl Access {
    fn conflicts_with(&self, other: &Self) -> bool {
        let are_apart = self.root.zip(other.root).is_some_and(|(a, b)| a != b);
        // The trips of a loop that only stores are left in any order.
        let is_repeated = self.op == other.op && !self.op.has(Trait::Call);
        (self.writes || other.writes) && !are_apart && !is_repeated
    }
}

fn is_shared(op: Op) -> bool {
    op.is(Kind::BufferAlloca) && Space::of(op) == Space::Workgroup
}

pub fn keep(module: Op) {
    let mut has_shared = false;
    module.walk(&mut |op| has_shared |= is_shared(op));
    for symbol in module.body().ops().filter(|_| has_shared) {
        if symbol.is(Kind::KernelDef) || symbol.is(Kind::FuncDef) {
            order(symbol.body(), &Facts::of_source(symbol), &mut Vec::new());
        }
    }
}

fn accesses(op: Op, facts: &Facts) -> Vec<Access> {
    if op.has(Trait::NoMemoryEffect)
        || op.has(Trait::Pure)
        || op.regions().next().is_some()
        || op.has(Trait::Terminator)
    {
        return Vec::new();
    }
    let is_storage = |it: &Value| it.ty() == Ty::Buffer || it.ty().as_view().is_some();
    let memories = op.operands().filter(is_storage).map(|it| facts.memory(it));
    let shared =
        memories.filter(|it| !matches!(it.space, Space::Global | Space::Private | Space::Constant));
    let writes = !matches!(op.kind(), Some(Kind::ViewLoad | Kind::VectorLoad));
    let is_allocation = |it: &Value| it.defining_op().is_some_and(is_shared);
    Vec::from_iter(shared.map(|it| Access {
        op,
        root: it.root.filter(is_allocation),
        writes,
    }))
}

/// `pending` holds the accesses since the last barrier or fence.
fn order(block: Block, facts: &Facts, pending: &mut Vec<Access>) {
    for op in Vec::from_iter(block.ops()) {
        if op.is(Kind::KernelBarrier)
            || op.is(Kind::BufferFence) && Scope::of(op) == Scope::Subgroup
        {
            pending.clear();
        }
        let own = accesses(op, facts);
        if own
            .iter()
            .any(|it| pending.iter().any(|earlier| it.conflicts_with(earlier)))
        {
            let fence = Builder::before(op)
                .op(Kind::BufferFence)
                .set(Field::Scope, Scope::Subgroup);
            fence.set(Field::Ordering, "acq_rel").finish();
            pending.clear();
        }
        pending.extend(own);
        // Any access in a loop may have been made in its last trip.
        if op.is(Kind::ScfFor) || op.is(Kind::ScfWhile) {
            op.walk(&mut |inner| pending.extend(accesses(inner, facts)));
        }
        // Any region may be passed over.
        for inner in op.regions().flat_map(|it| it.blocks()) {
            let mut after = pending.clone();
            order(inner, facts, &mut after);
            after.retain(|it| !pending.contains(it));
            pending.extend(after);
        }
    }
}
