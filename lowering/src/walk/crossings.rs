//! Where a kernel may pass data through global memory across a barrier on workgroup memory.
//!
//! That is a race, since such a barrier orders only its own space. Real kernels have it all the same,
//! and upstream's code waits for their stores. So where one buffer is stored before such a barrier and
//! loaded after it, the barrier orders global memory too. All others stay as cheap as they are written.

use super::{memory::space_of, sanitize::touches, symbols::Symbols};
use crate::emit::machine::AddressSpace;
use loom_dialects::{
    Block, Field, Kind, Op, Region, Ty, Value,
    words::{Scope, Space},
};
use loom_passes::Facts;
use rustc_hash::{FxHashMap, FxHashSet};

#[derive(Default)]
pub struct Crossings {
    barriers: FxHashSet<Op>,
    loads: FxHashSet<Op>,
    /// The loads that a barrier on global memory may order after a store.
    ordered_loads: FxHashSet<Op>,
}

impl Crossings {
    pub fn of(kernel: Op, facts: &Facts, symbols: &Symbols) -> Self {
        let mut search = Search {
            facts,
            symbols,
            found: Self::default(),
            carried: FxHashMap::default(),
            has_changed: !barriers_reached(kernel, symbols).is_empty(),
        };
        while std::mem::take(&mut search.has_changed) {
            search.block(kernel.body(), &mut Stores::default());
        }
        let mut found = search.found;
        let callees = found
            .barriers
            .iter()
            .filter_map(|it| callee_of(*it, symbols));
        let inner = Vec::from_iter(callees.flat_map(|it| barriers_reached(it, symbols)));
        found.barriers.extend(inner);
        found
    }

    pub fn is_crossed(&self, barrier: Op) -> bool {
        self.barriers.contains(&barrier)
    }

    /// Whether `load` races with any store of another invocation that it finds.
    pub fn is_unordered(&self, load: Op) -> bool {
        self.loads.contains(&load) && !self.ordered_loads.contains(&load)
    }
}

/// An access to global memory.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Access {
    /// `None` if it may be any argument.
    root: Option<Value>,
    is_atomic: bool,
}

impl Access {
    fn conflicts(self, other: Self) -> bool {
        !(self.is_atomic && other.is_atomic)
            && self.root.zip(other.root).is_none_or(|(a, b)| a == b)
    }
}

/// What has been passed since a store.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Since {
    Nothing,
    /// The last of some barriers on workgroup memory, or a call that may hold one.
    Barrier(Op),
    GlobalBarrier,
}

/// The stores so far, on any path.
type Stores = FxHashSet<(Access, Since)>;

fn is_barrier(op: Op) -> bool {
    op.is(Kind::KernelBarrier) || op.is(Kind::KernelBarrierWait)
}

fn callee_of(op: Op, symbols: &Symbols) -> Option<Op> {
    symbols.function(&op.is(Kind::FuncCall).then(|| op.word(Field::Callee))?)
}

/// Those in `root`, and in the functions that it reaches by calls.
fn barriers_reached(root: Op, symbols: &Symbols) -> Vec<Op> {
    let (mut pending, mut seen, mut barriers) = (vec![root], FxHashSet::default(), Vec::new());
    while let Some(function) = pending.pop() {
        function.walk(&mut |op| {
            barriers.extend(is_barrier(op).then_some(op));
            pending.extend(callee_of(op, symbols).filter(|it| seen.insert(*it)));
        });
    }
    barriers
}

/// All invocations of the workgroup meet.
fn pass(stores: &mut Stores, barrier: Since) {
    let passed = stores.iter().map(|&(store, since)| match since {
        Since::GlobalBarrier => (store, since),
        Since::Nothing | Since::Barrier(_) => (store, barrier),
    });
    *stores = passed.collect();
}

/// Some invocations may order their accesses to global memory.
fn may_order(stores: &mut Stores) {
    let ordered = Vec::from_iter(stores.iter().map(|it| (it.0, Since::GlobalBarrier)));
    stores.extend(ordered);
}

struct Search<'a> {
    facts: &'a Facts,
    symbols: &'a Symbols,
    found: Crossings,
    /// What each loop passes from one trip to the next.
    carried: FxHashMap<Op, Stores>,
    has_changed: bool,
}

impl Search<'_> {
    fn block(&mut self, block: Block, stores: &mut Stores) {
        for op in block.ops() {
            let blocks = op.regions().filter_map(Region::entry);
            match op.kind() {
                Some(Kind::ScfFor | Kind::ScfWhile) => {
                    let mut inside = stores.clone();
                    inside.extend(self.carried.get(&op).into_iter().flatten());
                    for block in blocks {
                        self.block(block, &mut inside);
                        stores.extend(&inside);
                    }
                    let carried = self.carried.entry(op).or_default();
                    self.has_changed |= !inside.is_subset(carried);
                    carried.extend(inside);
                }
                _ if op.region_count() > 0 => {
                    let before = stores.clone();
                    for block in blocks {
                        let mut inside = before.clone();
                        self.block(block, &mut inside);
                        stores.extend(inside);
                    }
                }
                Some(Kind::FuncCall | Kind::LowInvoke) => self.call(op, stores),
                _ if is_barrier(op) => barrier(op, stores),
                _ => self.accesses(op, stores),
            }
        }
    }

    fn global_access(&self, place: Value, is_atomic: bool) -> Option<Access> {
        let memory = self.facts.memory(place);
        let root = memory.root;
        let is_global = matches!(
            space_of(memory.space),
            AddressSpace::Global | AddressSpace::Generic
        );
        (is_global && memory.space != Space::Constant).then_some(Access { root, is_atomic })
    }

    fn accesses(&mut self, op: Op, stores: &mut Stores) {
        for (place, touch) in touches(op) {
            let Some(access) = self.global_access(place, touch.atomic) else {
                continue;
            };
            if touch.reads {
                self.load(op, access, stores);
            }
            if touch.writes {
                stores.insert((access, Since::Nothing));
            }
        }
    }

    /// A callee may store and load all that it is given, on either side of its barriers.
    fn call(&mut self, call: Op, stores: &mut Stores) {
        let is_memory = |value: &Value| value.ty() == Ty::Buffer || value.ty().as_view().is_some();
        let places = call.declared_operands().filter(is_memory);
        let accesses = Vec::from_iter(places.filter_map(|it| self.global_access(it, false)));
        let touch_all = |search: &mut Self, stores: &mut Stores| {
            for &access in &accesses {
                search.load(call, access, stores);
                stores.insert((access, Since::Nothing));
            }
        };
        touch_all(self, stores);
        let callee = callee_of(call, self.symbols);
        if callee.is_some_and(|it| !barriers_reached(it, self.symbols).is_empty()) {
            // Its barriers may be skipped, or be those of a subgroup.
            let before = stores.clone();
            pass(stores, Since::Barrier(call));
            stores.extend(before);
            may_order(stores);
            touch_all(self, stores);
        }
    }

    fn load(&mut self, op: Op, load: Access, stores: &Stores) {
        for (_, since) in stores.iter().filter(|it| it.0.conflicts(load)) {
            match *since {
                Since::Nothing => {}
                Since::Barrier(barrier) => {
                    self.found.barriers.insert(barrier);
                    self.found.loads.insert(op);
                }
                Since::GlobalBarrier => _ = self.found.ordered_loads.insert(op),
            }
        }
    }
}

fn barrier(op: Op, stores: &mut Stores) {
    let stated = match op.optional(Field::Source) {
        Some(phase) => phase.defining_op().filter(|it| it.is_set(Field::Space)),
        None => Some(op),
    };
    // A wait whose arrival is not known orders everything.
    let (space, scope) = stated.map_or((Space::Global, Scope::Workgroup), |it| {
        (Space::of(it), Scope::of(it))
    });
    match (space == Space::Workgroup, scope >= Scope::Workgroup) {
        (true, true) => pass(stores, Since::Barrier(op)),
        (true, false) => {}
        (false, true) => pass(stores, Since::GlobalBarrier),
        (false, false) => may_order(stores),
    }
}
