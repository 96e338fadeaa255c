//! The references that a host function holds, for it to release if it fails.
//!
//! Which values hold one at a failure cannot be told from restructured branches. So the function
//! keeps a list of the objects as it runs, which moves between its own values do not change.

use crate::{
    c_abi::{self, objects},
    emit::{AccessOptions, Emitter},
};
use loom_dialects::{Op, Scalar, Value, words::IntPredicate::Ne};
use rustc_hash::FxHashMap;

pub const CELL_BYTES: i64 = 8;

/// Cells for pointers in a row, whose place and size are kept in the frame.
#[derive(Clone, Copy)]
struct Row {
    start: Value,
    bytes: Value,
}

impl Row {
    fn empty(e: &Emitter) -> Self {
        let [start, bytes] = [(); 2].map(|()| e.alloca(8, 8, 0));
        write(e, c_abi::null(e), start);
        write(e, e.i64(0), bytes);
        Self { start, bytes }
    }

    fn bytes(self, e: &Emitter) -> Value {
        e.load(self.bytes, e.ty(Scalar::I64), &AccessOptions::aligned(8))
    }

    fn release(self, e: &Emitter) {
        let start = read(e, self.start);
        each_cell(e, start, self.bytes(e), |e, cell| {
            objects::release(e, read(e, cell))
        });
        write(e, e.i64(0), self.bytes);
    }
}

pub struct Ledger {
    /// An entry for each reference that a `ref` or a `ptr` holds.
    held: Row,
    /// The views of pointers, by their `view.alloca`, in the order of the program.
    views: Vec<Row>,
    positions: FxHashMap<Op, usize>,
}

impl Ledger {
    /// For a function with so many values that are handles.
    pub fn open(e: &Emitter, handles: u64) -> Self {
        let e = &e.prologue();
        let held = Row::empty(e);
        // A pointer that a loop passes to itself has two references for a moment.
        write(
            e,
            e.alloca(2 * handles * CELL_BYTES as u64, 8, 0),
            held.start,
        );
        Self {
            held,
            views: Vec::new(),
            positions: FxHashMap::default(),
        }
    }

    /// The function has gained a reference.
    pub fn enter(&self, e: &Emitter, object: Value) {
        e.when(e.not(c_abi::is_null(e, object)), |e| {
            let bytes = self.held.bytes(e);
            write(e, object, e.offset(read(e, self.held.start), bytes));
            write(e, e.addi(bytes, e.i64(CELL_BYTES)), self.held.bytes);
        });
    }

    /// The function has released a reference, or handed it on.
    pub fn strike(&self, e: &Emitter, object: Value) {
        e.when(e.not(c_abi::is_null(e, object)), |e| {
            let (start, end) = (read(e, self.held.start), self.held.bytes(e));
            let found = e.repeat(&[end], |e, after| {
                let at = e.subi(after[0], e.i64(CELL_BYTES));
                let differs = e.not(c_abi::is_same(e, read(e, e.offset(start, at)), object));
                (e.andi(differs, e.cmpi(Ne, at, e.i64(0))), vec![at])
            });
            let last = e.subi(end, e.i64(CELL_BYTES));
            write(e, read(e, e.offset(start, last)), e.offset(start, found[0]));
            write(e, last, self.held.bytes);
        });
    }

    /// Makes the cells of a new view null.
    pub fn open_view(&mut self, e: &Emitter, allocation: Op, start: Value, bytes: Value) {
        each_cell(e, start, bytes, |e, cell| write(e, c_abi::null(e), cell));
        let row = Row::empty(&e.prologue());
        write(e, start, row.start);
        write(e, bytes, row.bytes);
        self.positions.insert(allocation, self.views.len());
        self.views.push(row);
    }

    pub fn close_view(&self, e: &Emitter, allocation: Op) {
        self.views[self.positions[&allocation]].release(e);
    }

    pub fn release_all(&self, e: &Emitter) {
        self.views.iter().for_each(|it| it.release(e));
        self.held.release(e);
    }
}

fn each_cell(e: &Emitter, start: Value, bytes: Value, visit: impl Fn(&Emitter, Value)) {
    let (_, body) = e.open_for([e.i64(0), bytes, e.i64(CELL_BYTES)], &[]);
    let inside = e.at_end(body);
    visit(&inside, inside.offset(start, body.argument(0)));
    inside.yield_values(&[]);
}

pub fn read(e: &Emitter, cell: Value) -> Value {
    e.load(cell, e.pointer_ty(0), &AccessOptions::aligned(8))
}

pub fn write(e: &Emitter, value: Value, cell: Value) {
    e.store(value, cell, &AccessOptions::aligned(8));
}
