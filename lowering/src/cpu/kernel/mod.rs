//! The CPU as a [`Machine`]. The walk's function is a draft with markers for the collectives, which
//! [`super::launch`] turns into the kernel's entry point.

mod launch;

pub use launch::{MAX_WORKGROUP_SIZE, SCRATCH_ALIGNMENT, scratch_bytes};

use super::{
    matrix::Routine,
    wave::{Dot, Level, Marker, Markers, polls},
};
use crate::{
    c_abi::{symbols, symbols::Linkage},
    emit::{
        AccessOptions, Emitter, Function,
        machine::{AddressSpace, Addressing, Coordinate, Machine, Reduction, Signature},
    },
    foreign,
    matrix::Product,
};
use loom_dialects::{
    AttrValue, Builder, Field, Flags, Op, Scalar, Type, Value,
    words::{Ordering, Scope},
};
use loom_processors::cpu::{Isa, WASM};
use std::cell::{Cell, RefCell};

/// The message of `s_sendmsg_rtn` that asks for the clock.
const REAL_TIME: i64 = 131;

/// The arguments of the draft, by position. One for each private allocation follows them.
#[derive(Clone, Copy)]
pub enum Input {
    Arguments,
    WorkgroupMemory,
    Flat,
    Column,
    Row,
    Lane,
    Wave,
    /// This and the next two are each the first of three axes.
    Workgroup,
    Count = 10,
    Size = 13,
    Private = 16,
}

/// A private allocation, which has a part for each invocation.
#[derive(Clone, Copy)]
pub struct Private {
    pub stride: u64,
    pub alignment: u64,
}

pub struct Kernel {
    isa: &'static Isa,
    signature: Signature,
    pub(super) markers: RefCell<Markers>,
    pub(super) private: RefCell<Vec<Private>>,
    routines: RefCell<Vec<Routine>>,
    faults: Cell<usize>,
    /// Its code will be laid out in loops over lanes, as that of a host function is not.
    has_lanes: bool,
}

fn input(e: &Emitter, input: Input, axis: usize) -> Value {
    e.entry().argument(input as usize + axis)
}

impl Kernel {
    pub fn new(isa: &'static Isa, signature: Signature) -> Self {
        Self {
            isa,
            signature,
            markers: RefCell::default(),
            private: RefCell::default(),
            routines: RefCell::default(),
            faults: Cell::new(0),
            has_lanes: true,
        }
    }

    pub fn for_host(isa: &'static Isa, signature: Signature) -> Self {
        Self {
            has_lanes: false,
            ..Self::new(isa, signature)
        }
    }

    fn mark(&self, e: &Emitter, marker: Marker, operands: &[Value], result: Type) -> Value {
        self.markers
            .borrow_mut()
            .emit(e, marker, operands, &[result])
            .result(0)
    }

    fn size(&self, e: &Emitter, axis: usize) -> Value {
        (self.signature.workgroup_size).map_or_else(
            || input(e, Input::Size, axis),
            |size| e.i32(size[axis].into()),
        )
    }

    /// The size along x, if the workgroup is of a fixed size and has several rows.
    pub(super) fn width(&self) -> Option<u32> {
        let [x, y, z] = self.signature.workgroup_size?;
        (x > 1 && y * z > 1).then_some(x)
    }

    fn workitem(&self, e: &Emitter, axis: usize) -> Value {
        let is_flat = |axis: usize| {
            self.signature
                .workgroup_size
                .is_some_and(|size| size[axis] == 1)
        };
        if is_flat(axis) {
            return e.i32(0);
        }
        let (whole, first) = match (self.width(), axis) {
            (Some(_), 0) => return input(e, Input::Column, 0),
            (Some(_), _) => (Input::Row, 1),
            (None, _) => (Input::Flat, 0),
        };
        let inner = (first..axis).filter(|it| !is_flat(*it));
        let rest = inner.fold(input(e, whole, 0), |rest, axis| {
            e.divui(rest, self.size(e, axis))
        });
        if (axis + 1..3).all(is_flat) {
            rest
        } else {
            e.remui(rest, self.size(e, axis))
        }
    }

    /// On a GPU the other waves go on while one polls. Here they all get as far as the polling first.
    fn meet_before_polling(&self, draft: Op) {
        let body = draft.region(0).entry().expect("the draft has a body");
        let function = Function::new(self, body);
        for op in body.ops().filter(|op| polls(*op)) {
            let e = function.emitter(Builder::before(op));
            self.barrier(&e, Scope::Workgroup, AddressSpace::Global, Ordering::AcqRel);
        }
    }

    fn routine_name(&self, index: usize) -> String {
        format!("{}.product{index}", self.signature.name)
    }
}

impl Machine for Kernel {
    fn signature(&self) -> &Signature {
        &self.signature
    }

    fn open_kernel(&self, module: Builder) -> Op {
        let ctx = module.ctx();
        let mut parameters = vec![ctx.scalar_type(Scalar::I32); Input::Private as usize];
        parameters[..Input::Flat as usize].fill(foreign::pointer_type(ctx, 0));
        let name = format!("{}.invocation", self.signature.name);
        symbols::define(module, &name, Linkage::Internal, &parameters, None).0
    }

    fn argument(&self, e: &Emitter, index: usize) -> Value {
        let argument = &self.signature.arguments[index];
        let ty = match (argument.ty, argument.size) {
            (None, _) => e.pointer_ty(0),
            (_, 4) => e.ty(Scalar::I32),
            _ => e.ty(Scalar::I64),
        };
        let pointer = e.offset(input(e, Input::Arguments, 0), e.i64(argument.offset.into()));
        e.load(
            pointer,
            ty,
            &AccessOptions {
                invariant: true,
                ..AccessOptions::aligned(1)
            },
        )
    }

    fn close_kernel(&self, kernel: Op, _callees: &[Op], workgroup_bytes: u64) {
        for (index, routine) in self.routines.borrow().iter().enumerate() {
            routine.define(
                self,
                Builder::before(kernel),
                &self.routine_name(index),
                self.isa,
            );
        }
        self.meet_before_polling(kernel);
        launch::define_entry(self, kernel, workgroup_bytes);
        kernel.discard();
    }

    fn keeps_calls(&self) -> bool {
        false
    }

    fn has_fma(&self, _element: Scalar) -> bool {
        *self.isa != WASM
    }

    fn runs_in_turn(&self) -> bool {
        true
    }

    fn coordinate(&self, e: &Emitter, coordinate: Coordinate) -> Value {
        match coordinate {
            Coordinate::Workitem(axis) => self.workitem(e, axis),
            Coordinate::Workgroup(axis) => input(e, Input::Workgroup, axis),
            Coordinate::WorkgroupCount(axis) => input(e, Input::Count, axis),
            Coordinate::WorkgroupSize(axis) => self.size(e, axis),
            Coordinate::Lane => input(e, Input::Lane, 0),
            Coordinate::Subgroup => input(e, Input::Wave, 0),
        }
    }

    fn address_space(&self, _space: AddressSpace) -> u32 {
        0
    }

    fn addressing(&self, _space: AddressSpace) -> Addressing {
        Addressing::Wide
    }

    fn workgroup_memory(&self, e: &Emitter) -> Value {
        input(e, Input::WorkgroupMemory, 0)
    }

    fn private_memory(&self, e: &Emitter, bytes: u64, alignment: u64) -> Value {
        let stride = bytes.next_multiple_of(alignment);
        self.private
            .borrow_mut()
            .push(Private { stride, alignment });
        let (all, e) = (
            e.entry().add_argument(e.pointer_ty(0), e.loc()),
            e.with_flags(Flags::NSW | Flags::NUW),
        );
        e.offset(
            all,
            e.muli(
                e.extui(input(&e, Input::Flat, 0), Scalar::I64),
                e.i64(stride as i64),
            ),
        )
    }

    fn sync_scope(&self, scope: Scope) -> Option<&'static str> {
        // One thread runs a whole workgroup.
        (scope <= Scope::Workgroup).then_some("singlethread")
    }

    fn barrier(&self, e: &Emitter, scope: Scope, _space: AddressSpace, _ordering: Ordering) {
        let scope = if scope == Scope::Workgroup {
            Level::Workgroup
        } else {
            Level::Wave
        };
        self.markers
            .borrow_mut()
            .emit(e, Marker::Barrier(scope), &[], &[]);
    }

    fn keep_in_step(&self, e: &Emitter) {
        self.markers.borrow_mut().emit(e, Marker::Step, &[], &[]);
    }

    fn trap(&self, e: &Emitter, message: &str) {
        let index = self.faults.replace(self.faults.get() + 1);
        symbols::fault(e, &format!("{}.fault{index}", self.signature.name), message);
    }

    /// LLVM would round the sum with a library that many systems lack.
    fn has_atomic_arithmetic(&self, element: Scalar) -> bool {
        element.bits() >= 32
    }

    fn shuffle(&self, e: &Emitter, word: Value, lane: Value) -> Value {
        self.mark(e, Marker::Shuffle, &[word, lane], word.mlir_type())
    }

    fn shuffle_xor(&self, e: &Emitter, word: Value, mask: u32) -> Option<Value> {
        Some(self.mark(e, Marker::Exchange(mask), &[word], word.mlir_type()))
    }

    fn ballot(&self, e: &Emitter, condition: Value) -> Value {
        self.mark(e, Marker::Ballot, &[condition], e.ty(Scalar::I64))
    }

    fn reduce(&self, e: &Emitter, reduction: Reduction, value: Value) -> Option<Value> {
        let marker = match reduction.width < self.signature.subgroup_size {
            true => Marker::ReduceGroups(reduction.kind, reduction.width),
            false => Marker::Reduce(reduction.kind),
        };
        Some(self.mark(e, marker, &[value], value.mlir_type()))
    }

    fn multiply_matrices(&self, e: &Emitter, product: &Product) -> Value {
        let (routine, mut routines) = (Routine::of(product), self.routines.borrow_mut());
        let index = routines
            .iter()
            .position(|it| it.is_same(&routine))
            .unwrap_or_else(|| {
                routines.push(routine);
                routines.len() - 1
            });
        let ([a, b], c) = (product.factors, product.accumulator);
        self.mark(
            e,
            Marker::Product(routines[index].names(&self.routine_name(index))),
            &[a, b, c],
            c.mlir_type(),
        )
    }

    fn dot_words(
        &self,
        e: &Emitter,
        bits: u32,
        signed: [bool; 2],
        operands: [Value; 3],
    ) -> Option<Value> {
        (self.has_lanes).then(|| Dot { bits, signed }.emit(e, operands))
    }

    /// Every access is complete when it ends, so a wait is nothing. The clock is the CPU's own.
    fn control_instruction(&self, e: &Emitter, name: &str, instruction: Op) -> Option<Vec<Value>> {
        let message = instruction
            .attr(Field::Options)?
            .decode()
            .get("message")
            .and_then(AttrValue::int);
        match (name, message) {
            ("s_waitcnt" | "s_waitcnt_vscnt", None) => Some(Vec::new()),
            ("s_sendmsg_rtn_b64", Some(REAL_TIME)) => Some(vec![e.intrinsic(
                "llvm.readcyclecounter",
                &[],
                e.ty(Scalar::I64),
            )]),
            ("s_sendmsg_rtn_b32", Some(REAL_TIME)) => {
                let ticks = e.intrinsic("llvm.readcyclecounter", &[], e.ty(Scalar::I64));
                Some(vec![self.broadcast_first(e, e.trunci(ticks, Scalar::I32))])
            }
            _ => None,
        }
    }
}
