//! `ref` and `ptr` in host functions.
//!
//! Each is a pointer that holds one reference to its object. The program gives up that of a `ref`,
//! and the walk gives up that of a `ptr` after its last use. A `ptr` that is a function's parameter
//! holds none, since the caller has one. Each cell of a view of pointers holds one too, until it is
//! overwritten or the block that allocated it ends.

use super::{
    Linear, Lowered, Outcome, Walk,
    ledger::{CELL_BYTES, Ledger, read, write},
    unsupported,
};
use crate::{
    c_abi::{self, objects},
    emit::Emitter,
};
use loom_dialects::{Block, Field, Kind, Op, Trait, Value};
use rustc_hash::FxHashMap;

pub fn is_handle(value: &Value) -> bool {
    value.ty().managed().is_some()
}

pub fn is_owner(value: &Value) -> bool {
    is_handle(value) && !is_borrowed(value)
}

fn is_borrowed(value: &Value) -> bool {
    value.ty().managed().is_some_and(|it| !it.is_owner)
}

fn holds_pointers(value: &Value) -> bool {
    (value.ty().as_view()).is_some_and(|it| it.pointers().is_some())
}

/// Whether the op allocates, reads or writes a view of pointers.
pub fn is_on_cells(op: Op) -> bool {
    match op.kind() {
        Some(Kind::ViewLoad) => op.result(0).mlir_type().scalar().is_none(),
        Some(Kind::ViewStore) => op.operand(0).mlir_type().scalar().is_none(),
        kind => kind == Some(Kind::ViewAlloca) && holds_pointers(&op.result(0)),
    }
}

/// When the pointers that a block defines end.
#[derive(Default)]
pub struct Lifetimes {
    /// The pointers that an op of the block is the last to use.
    ending: FxHashMap<Op, Vec<Value>>,
}

impl Lifetimes {
    pub fn of(block: Block) -> Self {
        let is_signature = block.parent_op().is_some_and(|it| it.has(Trait::Symbol));
        let arguments = block.arguments().filter(|_| !is_signature);
        let results = block.ops().flat_map(Op::results);
        let pointers = Vec::from_iter(arguments.chain(results).filter(is_borrowed));
        let mut lifetimes = Self::default();
        let Some(first) = block.first().filter(|_| !pointers.is_empty()) else {
            return lifetimes;
        };
        let unused = |it: &Value| (*it, it.defining_op().unwrap_or(first));
        let mut last_users = FxHashMap::from_iter(pointers.iter().map(unused));
        for op in block.ops() {
            op.walk(&mut |inner| {
                for operand in inner.operands() {
                    last_users.entry(operand).and_modify(|last| *last = op);
                }
            });
        }
        for pointer in pointers {
            let ending = lifetimes.ending.entry(last_users[&pointer]);
            ending.or_default().push(pointer);
        }
        lifetimes
    }
}

impl Walk<'_> {
    fn ledger(&self) -> &Ledger {
        self.ledger
            .as_ref()
            .expect("a function with a handle has one")
    }

    /// Notes that `handle` has come with a reference.
    pub(super) fn gain(&mut self, e: &Emitter, handle: Value) {
        let object = self.number(e, handle);
        self.ledger().enter(e, object);
    }

    /// Notes that the reference of `handle` goes elsewhere, and returns its object.
    pub(super) fn part_with(&mut self, e: &Emitter, handle: Value) -> Value {
        let object = self.number(e, handle);
        self.ledger().strike(e, object);
        object
    }

    fn retained(&mut self, e: &Emitter, object: Value) -> Value {
        objects::retain(e, object);
        self.ledger().enter(e, object);
        object
    }

    /// The pointers that a loop or a terminator passes on become new values, with references of
    /// their own.
    pub(super) fn retain_passed(&mut self, e: &Emitter, op: Op) {
        let passed = match op.has(Trait::Terminator) {
            true => op.values(Field::Values),
            false => op.values(Field::Inits),
        };
        for pointer in passed.into_iter().filter(is_borrowed) {
            let object = self.number(e, pointer);
            self.retained(e, object);
        }
    }

    /// Settles the references once `op` has been lowered, or just before a terminator is.
    pub(super) fn settle_references(
        &mut self,
        e: &Emitter,
        op: Op,
        lifetimes: &Lifetimes,
    ) -> Outcome {
        if op.is(Kind::ScfSelect) || op.is(Kind::ScfLookup) {
            for chosen in op.results().filter(is_borrowed) {
                let object = self.number(e, chosen);
                self.retained(e, object);
            }
        }
        for pointer in lifetimes.ending.get(&op).into_iter().flatten() {
            objects::release(e, self.part_with(e, *pointer));
        }
        match op.parent_block().filter(|_| op.has(Trait::Terminator)) {
            Some(block) => self.empty_cells(e, block, op),
            None => Ok(()),
        }
    }

    fn empty_cells(&mut self, e: &Emitter, block: Block, end: Op) -> Outcome {
        for allocation in block.ops().filter(|it| it.is(Kind::ViewAlloca)) {
            if end.declared_operands().any(|it| holds_pointers(&it)) {
                let why = "a view of pointers cannot leave the region that allocates one";
                return Err(unsupported(allocation, why));
            }
            self.ledger().close_view(e, allocation);
        }
        Ok(())
    }

    fn bytes_of_cells(&mut self, e: &Emitter, extents: &[Linear]) -> Linear {
        let product = |all, extent| self.integers.product(e, &all, extent);
        extents.iter().fold(CELL_BYTES.into(), product)
    }

    /// The address of the cell that `op` accesses.
    fn cell(&mut self, e: &Emitter, op: Op) -> Outcome<Value> {
        if op.is_set(Field::Flags) || op.is_set(Field::CacheScope) {
            return Err(unsupported(
                op,
                "an access to a pointer takes no flag and no cache hint",
            ));
        }
        let (view, subscripts) = (self.view(op.value(Field::View)), self.subscripts(op));
        let bytes = self.position(e, &view, &subscripts, true).times(CELL_BYTES);
        Ok(self.start_of(e, &view.buffer.advanced(&bytes)))
    }

    /// An op of `ref`, or one that allocates, reads or writes a view of pointers.
    pub(super) fn handle_op(&mut self, e: &Emitter, op: Op, kind: Kind) -> Outcome {
        let mut operand = |position| self.number(e, op.operand(position));
        let result = match kind {
            Kind::RefNull => c_abi::null(e),
            Kind::RefCompareNull => c_abi::is_null(e, operand(0)),
            Kind::RefCompareEq => c_abi::is_same(e, operand(0), operand(1)),
            Kind::RefBorrow | Kind::RefDuplicate => {
                let object = operand(0);
                self.retained(e, object)
            }
            Kind::RefRelease if is_borrowed(&op.operand(0)) => return Ok(()),
            Kind::RefRelease => {
                objects::release(e, self.part_with(e, op.operand(0)));
                return Ok(());
            }
            Kind::ViewAlloca => return self.allocate_cells(e, op),
            Kind::ViewLoad => {
                let object = read(e, self.cell(e, op)?);
                self.retained(e, object)
            }
            Kind::ViewStore => {
                let (new, cell) = (operand(0), self.cell(e, op)?);
                objects::retain(e, new);
                let old = read(e, cell);
                write(e, new, cell);
                objects::release(e, old);
                return Ok(());
            }
            _ => unreachable!("`{}` takes no handle", op.name()),
        };
        self.bind(op.result(0), Lowered::Number(result));
        Ok(())
    }

    fn allocate_cells(&mut self, e: &Emitter, op: Op) -> Outcome {
        let ty = op.result(0).ty();
        let dims = &ty.as_view().expect("the result is a view").dims;
        let extents = Vec::from_iter(dims.iter().map(|it| self.term(*it, op)));
        let bytes = self.bytes_of_cells(e, &extents);
        let alignment = op.int(Field::Align).unwrap_or(1).max(CELL_BYTES);
        let storage = self.host_storage(e, &bytes, alignment as u64);
        let view = self.view_of_type(e, storage, op.result(0), op)?;
        let (start, bytes) = (
            self.start_of(e, &view.buffer),
            self.integers.wide(e, &bytes),
        );
        let ledger = self
            .ledger
            .as_mut()
            .expect("a function with such a view has one");
        ledger.open_view(e, op, start, bytes);
        self.bind(op.result(0), Lowered::View(view.into()));
        Ok(())
    }
}
