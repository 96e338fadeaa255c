//! The NVPTX machine: coordinates, memory spaces and synchronisation.

use super::{
    LANES, atomics, function, matrix,
    members::{Members, vote},
    native,
};
use crate::{
    emit::{
        Atomic, Emitter, Function,
        machine::{AddressSpace, Addressing, Coordinate, Machine, Reduction, Signature},
    },
    matrix::{MatrixInstruction, Product},
    native::Native,
};
use loom_dialects::{
    Builder, Flags, Op, Scalar, Value,
    words::{Ordering, Scope},
};
use std::cell::Cell;

/// How far the immediate offset of an access reaches in the machine code.
const OFFSET_REACH: i64 = 1 << 23;

pub struct Kernel {
    signature: Signature,
    members: Members,
    has_workgroup_memory: Cell<bool>,
}

fn special_register(e: &Emitter, name: &str) -> Value {
    e.intrinsic(
        &format!("llvm.nvvm.read.ptx.sreg.{name}"),
        &[],
        e.ty(Scalar::I32),
    )
}

fn along(e: &Emitter, name: &str, axis: usize) -> Value {
    special_register(e, &format!("{name}.{}", ["x", "y", "z"][axis]))
}

impl Kernel {
    pub fn new(signature: Signature) -> Self {
        Self {
            signature,
            members: Members::default(),
            has_workgroup_memory: Cell::new(false),
        }
    }

    fn workgroup_size(&self, e: &Emitter, axis: usize) -> Value {
        match self.signature.workgroup_size {
            Some(size) => e.i32(size[axis].into()),
            None => along(e, "ntid", axis),
        }
    }

    /// The position in the workgroup, with x fastest, which is how warps are made.
    fn flat_workitem(&self, e: &Emitter) -> Value {
        let size = self.signature.workgroup_size;
        let axes = (0..3)
            .rev()
            .filter(|axis| size.is_none_or(|size| size[*axis] > 1));
        axes.fold(e.i32(0), |outer, axis| {
            e.addi(
                e.muli(outer, self.workgroup_size(e, axis)),
                along(e, "tid", axis),
            )
        })
    }

    /// The lanes that have an invocation. The last warp may lack some.
    fn existing_lanes(&self, e: &Emitter) -> Value {
        let count = self
            .signature
            .workgroup_size
            .map(|size| size.iter().product::<u32>());
        if count.is_some_and(|it| i64::from(it) % LANES == 0) {
            return e.i32(-1);
        }
        let count = (0..3).fold(e.i32(1), |all, axis| {
            e.muli(all, self.workgroup_size(e, axis))
        });
        let first = e.andi(self.flat_workitem(e), e.i32(-LANES));
        let missing = e.subi(e.addi(first, e.i32(LANES)), count);
        e.shrui(e.i32(-1), e.maxsi(missing, e.i32(0)))
    }

    pub(super) fn members(&self, e: &Emitter) -> Value {
        self.members.here(e, |e| self.existing_lanes(e))
    }
}

impl Machine for Kernel {
    fn signature(&self) -> &Signature {
        &self.signature
    }

    fn open_kernel(&self, module: Builder) -> Op {
        function::define(self, module)
    }

    fn argument(&self, e: &Emitter, index: usize) -> Value {
        function::read_argument(e, index)
    }

    fn close_kernel(&self, kernel: Op, _callees: &[Op], workgroup_bytes: u64) {
        let entry = kernel.region(0).entry().expect("the kernel has a body");
        let shared = Function::new(self, entry);
        let e = shared.emitter(Builder::at_start(entry, kernel.loc()));
        self.members.follow_control(&e, kernel);
        if self.has_workgroup_memory.get() {
            function::define_workgroup_memory(self, kernel, workgroup_bytes);
        }
    }

    /// A callee would have to be told its members, and `ptxas` inlines as it sees fit anyway.
    fn keeps_calls(&self) -> bool {
        false
    }

    fn note_uniform(&self, control: Op) {
        self.members.note_uniform(control);
    }

    /// With `afn`, LLVM would pick instructions that are less exact than Loom's bounds.
    fn float_flags(&self) -> Flags {
        Flags::REASSOC | Flags::NNAN | Flags::NINF | Flags::NSZ | Flags::ARCP | Flags::CONTRACT
    }

    fn coordinate(&self, e: &Emitter, coordinate: Coordinate) -> Value {
        match coordinate {
            Coordinate::Workitem(axis) => along(e, "tid", axis),
            Coordinate::Workgroup(axis) => along(e, "ctaid", axis),
            Coordinate::WorkgroupCount(axis) => along(e, "nctaid", axis),
            Coordinate::WorkgroupSize(axis) => self.workgroup_size(e, axis),
            Coordinate::Lane => special_register(e, "laneid"),
            // `%warpid` is a place in the scheduler, and may change.
            Coordinate::Subgroup => e.divui(self.flat_workitem(e), e.i32(LANES)),
        }
    }

    /// The constant bank holds only 64 KiB, and LLVM finds out itself which pointers are local.
    fn address_space(&self, space: AddressSpace) -> u32 {
        match space {
            AddressSpace::Generic | AddressSpace::Private => 0,
            AddressSpace::Global | AddressSpace::Constant => 1,
            AddressSpace::Workgroup => 3,
        }
    }

    fn addressing(&self, space: AddressSpace) -> Addressing {
        match space {
            AddressSpace::Workgroup | AddressSpace::Private => Addressing::Narrow,
            AddressSpace::Global | AddressSpace::Constant => Addressing::SharedBase {
                reach: OFFSET_REACH,
            },
            AddressSpace::Generic => Addressing::Wide,
        }
    }

    fn workgroup_memory(&self, e: &Emitter) -> Value {
        self.has_workgroup_memory.set(true);
        let name = function::workgroup_global(&self.signature);
        e.address_of(&name, self.address_space(AddressSpace::Workgroup))
    }

    /// PTX has no scope below the workgroup.
    fn sync_scope(&self, scope: Scope) -> Option<&'static str> {
        match scope {
            Scope::Thread | Scope::Subgroup | Scope::Workgroup => Some("block"),
            Scope::Device => Some("device"),
            Scope::System => None,
        }
    }

    /// Each of these orders all accesses of those who meet.
    fn barrier(&self, e: &Emitter, scope: Scope, _space: AddressSpace, _ordering: Ordering) {
        let (name, operand) = match scope {
            Scope::Workgroup if self.members.are_all(e) => {
                ("barrier.cta.sync.aligned.all", e.i32(0))
            }
            // Some lanes may be on their way out of the kernel.
            Scope::Workgroup => ("barrier.cta.sync.all", e.i32(0)),
            _ => ("bar.warp.sync", self.members(e)),
        };
        e.call_intrinsic(&format!("llvm.nvvm.{name}"), &[operand], &[]);
    }

    fn assume(&self, e: &Emitter, condition: &dyn Fn() -> Value) {
        e.call_intrinsic("llvm.assume", &[condition()], &[]);
    }

    fn trap(&self, e: &Emitter, _message: &str) {
        e.call_intrinsic("llvm.trap", &[], &[]);
    }

    fn has_atomic_update(&self, element: Scalar, scope: Scope, keeps_subnormals: bool) -> bool {
        atomics::is_direct(element, scope, keeps_subnormals)
    }

    fn bars_atomics(&self, e: &Emitter, space: AddressSpace, pointer: Value) -> Option<Value> {
        match space {
            AddressSpace::Private => Some(e.bool(true)),
            AddressSpace::Generic => {
                Some(e.intrinsic("llvm.nvvm.isspacep.local", &[pointer], e.ty(Scalar::I1)))
            }
            _ => None,
        }
    }

    fn order_atomic_update(&self, e: &Emitter, update: Op, atomic: Atomic) {
        atomics::surround_with_fences(e, update, atomic.ordering, atomic.scope);
    }

    fn shuffle(&self, e: &Emitter, word: Value, lane: Value) -> Value {
        self.shfl(e, "idx", word, lane)
    }

    fn shuffle_xor(&self, e: &Emitter, word: Value, mask: u32) -> Option<Value> {
        Some(match mask {
            0 => word,
            _ => self.shfl(e, "bfly", word, e.i32(mask.into())),
        })
    }

    fn ballot(&self, e: &Emitter, condition: Value) -> Value {
        let members = self.members(e);
        let holds = e
            .literal(condition)
            .and_then(|it| it.int())
            .is_some_and(|it| it != 0);
        let votes = if holds {
            members
        } else {
            vote(e, members, condition)
        };
        e.extui(votes, Scalar::I64)
    }

    fn reduce(&self, e: &Emitter, reduction: Reduction, value: Value) -> Option<Value> {
        self.reduce_lanes(e, reduction, value)
    }

    fn matrix_instructions(&self) -> Vec<MatrixInstruction> {
        matrix::instructions(&self.signature.layouts)
    }

    fn multiply_matrices(&self, e: &Emitter, product: &Product) -> Value {
        // `mma.sync` names no members, and needs the whole warp to be at one instruction.
        if !self.members.are_all(e) {
            self.barrier(
                e,
                Scope::Subgroup,
                AddressSpace::Workgroup,
                Ordering::AcqRel,
            );
        }
        matrix::multiply(e, product)
    }

    fn native(&self, e: &Emitter, what: Native, operands: &[Value]) -> Option<Value> {
        native::native(e, what, operands)
    }
}
