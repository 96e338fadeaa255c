//! What a kernel does to each of its allocations, as far as that is known before it runs.
//!
//! It decides how much shadow an allocation gets, and finds the reads of workgroup memory that a
//! barrier parts from every write. Those cannot race, and are most of what a tiled kernel does.

use crate::{emit::machine::AddressSpace, walk::memory::space_of};
use loom_dialects::{
    Block, Dialect, Field, Kind, Literal, Op, Region, Scalar, Trait, Ty, Value,
    words::{AccessKind, Ordering, Scope, Space, Word},
};
use loom_passes::Facts;
use loom_sanitizer::SanitizerAccess;
use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::{SmallVec, smallvec};

const MOST_OPS_TO_A_STORE: usize = 32;

/// What an op does to the memory of one operand.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Touch {
    pub reads: bool,
    pub writes: bool,
    pub atomic: bool,
}

impl Touch {
    const READ: Self = Self::plain(false);
    const WRITE: Self = Self::plain(true);

    const fn plain(writes: bool) -> Self {
        Self {
            reads: !writes,
            writes,
            atomic: false,
        }
    }

    pub fn access(self) -> SanitizerAccess {
        match (self.atomic, self.reads, self.writes) {
            (true, ..) => SanitizerAccess::Atomic,
            (_, true, true) => SanitizerAccess::ReadWrite,
            (_, _, true) => SanitizerAccess::Write,
            _ => SanitizerAccess::Read,
        }
    }
}

/// The buffers and views that `op` accesses, or says that it does.
pub fn touches(op: Op) -> SmallVec<[(Value, Touch); 2]> {
    use Kind::*;
    let (read, write) = (
        |field| (op.value(field), Touch::READ),
        |field| (op.value(field), Touch::WRITE),
    );
    match (op.kind(), op.optional(Field::View)) {
        (Some(BufferLoadI8U), _) => smallvec![read(Field::Buffer)],
        (Some(BufferStoreI8 | BufferFill), _) => smallvec![write(Field::Buffer)],
        (Some(BufferCopy), _) => smallvec![read(Field::Buffer), write(Field::Other)],
        (Some(BufferCompare), _) => smallvec![read(Field::Buffer), read(Field::Other)],
        (Some(KernelAsyncCopy | KernelAsyncCopyMask | KernelAsyncGather), _)
        | (Some(KernelAsyncGatherMask), _) => {
            smallvec![read(Field::Source), write(Field::Destination)]
        }
        (Some(ViewSubview | ViewPrefetch) | None, _) | (_, None) => SmallVec::new(),
        (Some(kind), Some(view)) if kind.dialect() == Dialect::Sanitizer => {
            let touch = Touch {
                reads: AccessKind::of(op) != AccessKind::Write,
                writes: AccessKind::of(op) != AccessKind::Read,
                atomic: op.literal(Field::Atomic).and_then(Literal::int) == Some(1),
            };
            smallvec![(view, touch)]
        }
        (Some(kind), Some(view)) => {
            let (writes, atomic) = (op.optional(Field::Value).is_some(), op.is_set(Field::Scope));
            let reads = !writes || atomic && kind != ViewAtomicStore;
            smallvec![(
                view,
                Touch {
                    reads,
                    writes,
                    atomic
                }
            )]
        }
    }
}

/// Who has met once `op` is passed, if it orders accesses to workgroup memory.
pub fn barrier_scope(op: Op) -> Option<Scope> {
    use Kind::*;
    let scope = match op.kind()? {
        KernelBarrier | SanitizerRaceSync => Scope::of(op),
        KernelBarrierWait => (op.value(Field::Source).defining_op())
            .filter(|it| it.is(KernelBarrierArrive))
            .map_or(Scope::Workgroup, Scope::of),
        BufferAllocaInit if Space::of(op) == Space::Workgroup => Scope::Workgroup,
        _ if op.has(Trait::WorkgroupCollective) => Scope::Workgroup,
        _ => return None,
    };
    Some(scope.min(Scope::Workgroup))
}

/// Whether `read` is a load of an element that a store then replaces. Whatever races with the load
/// races with the store, so shadow memory need not hear of both.
pub fn is_overwritten(read: Op) -> bool {
    let element = |op: Op| (op.value(Field::View), op.terms(Field::Indices));
    let is_passive = |op: &Op| {
        let is_pure = op.has(Trait::NoMemoryEffect) && op.region_count() == 0;
        op.is(Kind::ViewLoad) || is_pure && barrier_scope(*op).is_none()
    };
    let mut later = std::iter::successors(read.next(), |it| it.next()).take(MOST_OPS_TO_A_STORE);
    read.is(Kind::ViewLoad)
        && (later.find(|it| !is_passive(it)))
            .is_some_and(|it| it.is(Kind::ViewStore) && element(it) == element(read))
}

/// The ordering and the scope of an atomic or a fence.
pub fn synchronization(op: Op) -> Option<(Ordering, Scope)> {
    let ordering = Ordering::find(op).or(Ordering::at(op, Field::SuccessOrdering))?;
    (!op.is_set(Field::Space) && op.is_set(Field::Scope)).then(|| (ordering, Scope::of(op)))
}

#[derive(Clone, Copy, Debug)]
pub struct Usage {
    /// The size of the smallest element that it is accessed by.
    pub granule: u32,
    pub written: bool,
    /// Whether an access other than a store has to be remembered.
    pub has_readers: bool,
    pub has_atomics: bool,
    /// Whether it may be written in a way that shadow memory does not see.
    pub is_filled: bool,
}

impl Usage {
    const UNUSED: Self = Self {
        granule: 8,
        written: false,
        has_readers: false,
        has_atomics: false,
        is_filled: false,
    };
    /// All that shadow memory sees.
    const ANY: Self = Self {
        granule: 1,
        written: true,
        has_readers: true,
        has_atomics: true,
        is_filled: false,
    };

    fn join(self, other: Self) -> Self {
        Self {
            granule: self.granule.min(other.granule),
            written: self.written || other.written,
            has_readers: self.has_readers || other.has_readers,
            has_atomics: self.has_atomics || other.has_atomics,
            is_filled: self.is_filled || other.is_filled,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum Root {
    Known(Value),
    /// Any allocation in this space.
    Any(AddressSpace),
}

impl Root {
    fn meets(self, other: Self) -> bool {
        self == other || matches!(self, Self::Any(_)) || matches!(other, Self::Any(_))
    }
}

/// The accesses to workgroup memory since the last barrier, on any path.
#[derive(Clone, Default)]
struct Open {
    written: FxHashSet<Root>,
    reads: FxHashSet<(Root, Op)>,
}

impl Open {
    /// Whether that added anything.
    fn include(&mut self, other: &Self) -> bool {
        let before = self.written.len() + self.reads.len();
        self.written.extend(&other.written);
        self.reads.extend(&other.reads);
        self.written.len() + self.reads.len() > before
    }
}

#[derive(Default)]
pub struct Survey {
    usages: FxHashMap<Root, Usage>,
    /// The reads of workgroup memory in the kernel's own body, and whether each may meet a write.
    reads: FxHashMap<Op, bool>,
    /// What each loop passes from one trip to the next.
    carried: FxHashMap<Op, Open>,
    has_changed: bool,
    pub has_workgroup_memory: bool,
    pub has_subgroup_barriers: bool,
    /// Whether atomics or fences may order what barriers do not.
    pub synchronizes: bool,
}

impl Survey {
    pub fn of(kernel: Op, facts: &Facts) -> Self {
        let mut survey = Self::default();
        for parameter in kernel.body().arguments() {
            survey.add(Root::Known(parameter), Usage::UNUSED);
        }
        loop {
            survey.block(facts, kernel.body(), &mut Open::default());
            if !std::mem::take(&mut survey.has_changed) {
                break;
            }
        }
        let (mut acquires, mut releases) = (false, false);
        let functions = kernel.parent().into_iter().flat_map(|it| it.body().ops());
        for symbol in functions.filter(|it| *it == kernel || it.is(Kind::FuncDef)) {
            symbol.walk(&mut |op| {
                survey.has_workgroup_memory |=
                    is_allocation(op) && Space::of(op) == Space::Workgroup;
                survey.has_subgroup_barriers |=
                    barrier_scope(op).is_some_and(|it| it < Scope::Workgroup);
                if let Some((ordering, _)) = synchronization(op) {
                    acquires |= !matches!(ordering, Ordering::Relaxed | Ordering::Release);
                    releases |= !matches!(ordering, Ordering::Relaxed | Ordering::Acquire);
                }
            });
        }
        survey.synchronizes = acquires && releases;
        survey
    }

    /// Of a parameter, or of the result of an allocation.
    pub fn usage(&self, root: Value, space: AddressSpace) -> Usage {
        let own = self.usages.get(&Root::Known(root));
        let unnamed = [space, AddressSpace::Generic].map(|it| self.usages.get(&Root::Any(it)));
        (unnamed.into_iter().flatten()).fold(*own.unwrap_or(&Usage::ANY), |all, it| all.join(*it))
    }

    /// Whether some write names no allocation.
    pub fn has_unnamed_writes(&self) -> bool {
        (self.usages.iter()).any(|(root, usage)| matches!(root, Root::Any(_)) && usage.written)
    }

    /// Whether `op` is a read of workgroup memory that cannot race.
    pub fn is_quiet(&self, op: Op) -> bool {
        self.reads.get(&op) == Some(&false)
    }

    fn add(&mut self, root: Root, usage: Usage) {
        let known = self.usages.entry(root).or_insert(usage);
        *known = known.join(usage);
    }

    fn block(&mut self, facts: &Facts, block: Block, open: &mut Open) {
        for op in block.ops() {
            let blocks = op.regions().filter_map(Region::entry);
            match op.kind() {
                Some(Kind::ScfFor | Kind::ScfWhile) => {
                    let mut inside = open.clone();
                    inside.include(self.carried.entry(op).or_default());
                    for block in blocks {
                        self.block(facts, block, &mut inside);
                        open.include(&inside);
                    }
                    self.has_changed |= self.carried.entry(op).or_default().include(&inside);
                }
                // Invocations may take different arms at once.
                _ if op.region_count() > 0 => blocks.for_each(|block| {
                    let mut inside = open.clone();
                    self.block(facts, block, &mut inside);
                    open.include(&inside);
                }),
                _ => self.op(facts, op, open),
            }
        }
    }

    fn op(&mut self, facts: &Facts, op: Op, open: &mut Open) {
        let locate = |value: Value| {
            let memory = facts.memory(value);
            let space = space_of(memory.space);
            (memory.root.map_or(Root::Any(space), Root::Known), space)
        };
        if barrier_scope(op) == Some(Scope::Workgroup) {
            *open = Open::default();
        }
        if is_allocation(op) {
            let usage = Usage {
                is_filled: op.is(Kind::BufferAllocaInit),
                ..Usage::UNUSED
            };
            self.add(Root::Known(op.result(0)), usage);
        }
        // What a callee does is not looked into, and a promise may name the wrong root.
        if op.is(Kind::FuncCall) || op.is(Kind::BufferAssumeSameRoot) {
            let is_memory = |it: &Value| it.ty() == Ty::Buffer || it.ty().as_view().is_some();
            for (root, _) in op.declared_operands().filter(is_memory).map(locate) {
                self.add(root, Usage::ANY);
                self.write(root, open);
            }
        }
        for (value, touch) in touches(op) {
            let (root, space) = locate(value);
            let is_transfer = op.optional(Field::Destination).is_some();
            let usage = Usage {
                granule: value.ty().element().map_or(1, Scalar::bytes),
                written: touch.writes,
                has_readers: touch.atomic || touch.reads && touch.writes,
                has_atomics: touch.atomic,
                is_filled: is_transfer && touch.writes,
            };
            self.add(root, usage);
            match space {
                AddressSpace::Global | AddressSpace::Constant | AddressSpace::Private => {}
                _ if touch.writes => self.write(root, open),
                _ if touch.atomic || open.written.iter().any(|it| it.meets(root)) => {
                    self.contest(root, op)
                }
                _ => {
                    self.reads.entry(op).or_insert(false);
                    open.reads.insert((root, op));
                }
            }
        }
    }

    fn write(&mut self, root: Root, open: &mut Open) {
        open.written.insert(root);
        for (other, read) in open.reads.extract_if(|it| it.0.meets(root)) {
            self.contest(other, read);
        }
    }

    fn contest(&mut self, root: Root, read: Op) {
        self.reads.insert(read, true);
        let usage = Usage {
            has_readers: true,
            ..Usage::UNUSED
        };
        self.add(root, usage);
    }
}

fn is_allocation(op: Op) -> bool {
    op.is(Kind::BufferAlloca) || op.is(Kind::BufferAllocaInit)
}
