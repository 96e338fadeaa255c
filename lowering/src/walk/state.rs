//! What the functions of one kernel share while it is lowered.

use super::{calls::Callee, crossings::Crossings, memory::Stages, symbols::Symbols};
use crate::{c_abi::Prototype, emit::machine::Machine, matrix::MatrixInstruction};
use loom_dialects::{Op, Text};
use loom_passes::Entry;
use loom_processors::Processor;
use rustc_hash::FxHashMap;
use std::cell::{Cell, OnceCell, RefCell};

/// The functions that host code may call, by their names in the source.
pub type Prototypes = FxHashMap<Text, Prototype>;

pub struct KernelState<'a> {
    /// Set for the functions that run on the host, and in no kernel.
    pub host: Option<&'a Prototypes>,
    pub symbols: &'a Symbols,
    pub machine: &'a dyn Machine,
    pub processor: &'static Processor,
    pub entry: Entry,
    /// The end of the workgroup memory that is laid out so far.
    pub(super) workgroup_bytes: Cell<u64>,
    /// An atomic on a byte or a half updates its whole word, so workgroup memory must end with one.
    pub(super) has_sub_word_atomics: Cell<bool>,
    /// The offset of each allocation that has its place before the walk.
    planned: FxHashMap<Op, u64>,
    /// The op that first took workgroup memory past the processor's limit.
    pub(super) overflowing: Cell<Option<Op>>,
    matrix_instructions: OnceCell<Vec<MatrixInstruction>>,
    pub private_bytes: Cell<u64>,
    /// Whether a loop carries an allocation, so that pointers travel with a [`Buffer::tag`].
    pub tags_pointers: bool,
    pub(super) crossings: Crossings,
    pub(super) stages: Stages,
    /// See [`Arrangement::band`](crate::arrangement::Arrangement::band).
    pub(super) band: u32,
    last_tag: Cell<i64>,
    pub callees: RefCell<Vec<Callee>>,
    /// The functions whose bodies are being lowered.
    pub active: RefCell<Vec<Op>>,
}

impl<'a> KernelState<'a> {
    pub fn new(
        symbols: &'a Symbols,
        machine: &'a dyn Machine,
        processor: &'static Processor,
        entry: Entry,
    ) -> Self {
        Self {
            host: None,
            symbols,
            machine,
            processor,
            entry,
            workgroup_bytes: Cell::new(0),
            has_sub_word_atomics: Cell::new(false),
            planned: FxHashMap::default(),
            overflowing: Cell::new(None),
            matrix_instructions: OnceCell::new(),
            private_bytes: Cell::new(0),
            tags_pointers: false,
            crossings: Crossings::default(),
            stages: Stages::default(),
            band: 1,
            last_tag: Cell::new(0),
            callees: RefCell::default(),
            active: RefCell::default(),
        }
    }

    /// Gives an allocation its place before the walk.
    pub(super) fn plan(&mut self, allocation: Op, offset: u64, bytes: u64) {
        self.planned
            .insert(allocation, self.occupy(allocation, offset, bytes));
    }

    /// The offset of workgroup memory for `op`.
    pub fn reserve(&self, op: Op, bytes: u64, alignment: u64) -> u64 {
        self.planned.get(&op).copied().unwrap_or_else(|| {
            let start = self
                .workgroup_bytes
                .get()
                .checked_next_multiple_of(alignment);
            self.occupy(op, start.unwrap_or(u64::MAX), bytes)
        })
    }

    /// Returns `start`, or 0 past the limit: the walk goes on, to find the whole size.
    fn occupy(&self, op: Op, start: u64, bytes: u64) -> u64 {
        self.workgroup_bytes
            .update(|end| end.max(start.saturating_add(bytes)));
        if self.workgroup_bytes.get() > self.processor.workgroup_bytes {
            self.overflowing.set(self.overflowing.get().or(Some(op)));
            return 0;
        }
        start
    }

    pub fn has_workgroup_memory(&self) -> bool {
        self.workgroup_bytes.get() > 0
    }

    /// The first of `count` tags that are not in use.
    pub fn new_tags(&self, count: u64) -> i64 {
        self.last_tag.replace(self.last_tag.get() + count as i64) + 1
    }

    pub fn matrix_instructions(&self) -> &[MatrixInstruction] {
        self.matrix_instructions
            .get_or_init(|| self.machine.matrix_instructions())
    }

    pub fn subgroup_size(&self) -> u32 {
        self.entry.subgroup_size
    }

    /// No workgroup has more.
    pub fn most_subgroups(&self) -> u32 {
        1024 / self.subgroup_size().min(32)
    }

    /// The invocations in a workgroup, unless the launch decides them.
    pub fn workgroup_size(&self) -> Option<u32> {
        Some(self.entry.fixed_workgroup_size()?.iter().product())
    }

    /// Whether no subgroup has a lane without an invocation.
    pub fn has_full_subgroups(&self) -> bool {
        self.workgroup_size()
            .is_some_and(|size| size.is_multiple_of(self.subgroup_size()))
    }
}
