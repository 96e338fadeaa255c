//! The AMDGPU machine: coordinates, memory spaces and synchronisation.

use super::{cache_scopes, low, matrix, native};
use crate::{
    Target,
    emit::{
        AccessOptions, Emitter,
        machine::{AddressSpace, Addressing, Coordinate, Machine, Reduction, Signature},
    },
    foreign,
    matrix::Product,
    native::Native,
    walk::WORKGROUP_ALIGNMENT,
};
use loom_core::Trap;
use loom_dialects::{
    Attr, Builder, Ctx, Op, Scalar, Value,
    words::{CacheScope, Ordering, Scope},
};
use loom_processors::amd::Gpu;
use rustc_hash::FxHashSet;
use std::cell::{Cell, RefCell};

pub const AXES: [&str; 3] = ["x", "y", "z"];

pub struct Kernel {
    pub(super) target: Target,
    pub(super) gpu: &'static Gpu,
    signature: Signature,
    /// Those that the code reads. The hardware sets up no others.
    pub(super) coordinates: RefCell<FxHashSet<Coordinate>>,
    pub(super) multiplies_matrices: Cell<bool>,
    /// Whether the code takes its address, as an empty allocation and every call do too.
    has_workgroup_memory: Cell<bool>,
    traps: RefCell<Vec<Trap>>,
}

/// Byte positions in an HSA dispatch packet.
const PACKET_WORKGROUP_SIZE: usize = 4;
const PACKET_GRID_SIZE: usize = 12;

impl Kernel {
    pub fn new(target: Target, signature: Signature) -> Self {
        let coordinates = RefCell::default();
        Self {
            target,
            gpu: Gpu::of(target.processor),
            signature,
            coordinates,
            multiplies_matrices: Cell::new(false),
            has_workgroup_memory: Cell::new(false),
            traps: RefCell::default(),
        }
    }

    fn workgroup_global(&self) -> String {
        format!("{}.workgroup", self.signature.name)
    }

    fn packet_field(&self, e: &Emitter, position: usize, element: Scalar) -> Value {
        let constant = e.pointer_ty(self.address_space(AddressSpace::Constant));
        let packet = e.intrinsic("llvm.amdgcn.dispatch.ptr", &[], constant);
        let options = AccessOptions {
            invariant: true,
            ..AccessOptions::aligned(4)
        };
        // Scalar loads read whole words.
        let word = e.offset(packet, e.i64((position & !3) as i64));
        let word = e.load(word, e.ty(Scalar::I32), &options);
        let field = e.trunci(e.shrui(word, e.i32(8 * (position & 3) as i64)), element);
        e.extui(field, Scalar::I32)
    }

    fn workgroup_size(&self, e: &Emitter, axis: usize) -> Value {
        match self.signature.workgroup_size {
            Some(size) => e.i32(size[axis].into()),
            None => self.coordinate(e, Coordinate::WorkgroupSize(axis)),
        }
    }

    /// The position in the workgroup, with x fastest.
    fn flat_workitem(&self, e: &Emitter) -> Value {
        let size = self.signature.workgroup_size;
        let axes = (0..3)
            .rev()
            .filter(|axis| size.is_none_or(|size| size[*axis] > 1));
        let flat = axes.fold(None, |outer, axis| {
            let id = self.coordinate(e, Coordinate::Workitem(axis));
            Some(outer.map_or(id, |outer| {
                e.addi(e.muli(outer, self.workgroup_size(e, axis)), id)
            }))
        });
        flat.unwrap_or_else(|| e.i32(0))
    }

    /// A fence that waits for no access to global memory, if `space` is the workgroup's.
    fn fence_on(&self, e: &Emitter, ordering: Ordering, scope: Scope, space: AddressSpace) {
        let fence = e.fence(ordering, scope);
        if space == AddressSpace::Workgroup {
            let tag = foreign::memory_model_tag(e.ctx(), "amdgpu-synchronize-as", "local");
            fence.set_named_attr("llvm.mmra", Some(tag));
        }
    }
}

impl Machine for Kernel {
    fn signature(&self) -> &Signature {
        &self.signature
    }

    fn open_kernel(&self, module: Builder) -> Op {
        self.define(module)
    }

    fn argument(&self, e: &Emitter, index: usize) -> Value {
        self.read_argument(e, index)
    }

    fn close_kernel(&self, kernel: Op, callees: &[Op], workgroup_bytes: u64) {
        let ctx = kernel.ctx();
        let attributes = self.attributes(ctx);
        for function in callees.iter().chain([&kernel]) {
            function.set_named_attr("passthrough", Some(attributes));
        }
        if self.has_workgroup_memory.get() {
            let storage = foreign::array_type(ctx.scalar_type(Scalar::I8), workgroup_bytes);
            let space = self.address_space(AddressSpace::Workgroup).into();
            let attrs = [
                ("sym_name", ctx.string(&self.workgroup_global())),
                ("global_type", foreign::type_attr(storage)),
                ("linkage", foreign::internal_linkage(ctx)),
                ("addr_space", ctx.scalar_type(Scalar::I32).int_attr(space)),
                ("alignment", ctx.int(WORKGROUP_ALIGNMENT as i64)),
            ];
            Builder::before(kernel).foreign("llvm.mlir.global", &[], &attrs, &[], 1);
        }
    }

    fn keeps_calls(&self) -> bool {
        true
    }

    fn coordinate(&self, e: &Emitter, coordinate: Coordinate) -> Value {
        self.coordinates.borrow_mut().insert(coordinate);
        let word = e.ty(Scalar::I32);
        let lanes = i64::from(self.signature.subgroup_size);
        match coordinate {
            Coordinate::Workitem(axis) => {
                let name = format!("llvm.amdgcn.workitem.id.{}", AXES[axis]);
                let id = e.call_intrinsic(&name, &[], &[word]);
                if let Some(size) = self.signature.workgroup_size {
                    let ctx = e.ctx();
                    let range = [("llvm.range", foreign::range(ctx, 0, size[axis].into()))];
                    id.set_named_attr("res_attrs", Some(ctx.array(&[ctx.dict(&range)])));
                }
                id.result(0)
            }
            Coordinate::Workgroup(axis) => e.intrinsic(
                &format!("llvm.amdgcn.workgroup.id.{}", AXES[axis]),
                &[],
                word,
            ),
            Coordinate::WorkgroupSize(axis) => {
                self.packet_field(e, PACKET_WORKGROUP_SIZE + 2 * axis, Scalar::I16)
            }
            Coordinate::WorkgroupCount(axis) => {
                let workitems = self.packet_field(e, PACKET_GRID_SIZE + 4 * axis, Scalar::I32);
                e.divui(workitems, self.workgroup_size(e, axis))
            }
            Coordinate::Lane => e.andi(self.flat_workitem(e), e.i32(lanes - 1)),
            // LLVM cannot see that the lanes agree, and would keep the number in a vector register.
            Coordinate::Subgroup => {
                let first = self.broadcast_first(e, self.flat_workitem(e));
                e.shrui(first, e.i32(lanes.ilog2().into()))
            }
        }
    }

    fn address_space(&self, space: AddressSpace) -> u32 {
        match space {
            AddressSpace::Generic => 0,
            AddressSpace::Global => 1,
            AddressSpace::Workgroup => 3,
            AddressSpace::Constant => 4,
            AddressSpace::Private => 5,
        }
    }

    fn addressing(&self, space: AddressSpace) -> Addressing {
        match space {
            AddressSpace::Workgroup | AddressSpace::Private => Addressing::Narrow,
            AddressSpace::Global | AddressSpace::Constant => Addressing::SharedBase {
                reach: self.gpu.offset_reach,
            },
            AddressSpace::Generic => Addressing::Wide,
        }
    }

    fn workgroup_memory(&self, e: &Emitter) -> Value {
        self.has_workgroup_memory.set(true);
        e.address_of(
            &self.workgroup_global(),
            self.address_space(AddressSpace::Workgroup),
        )
    }

    fn sync_scope(&self, scope: Scope) -> Option<&'static str> {
        match scope {
            Scope::Thread => Some("singlethread"),
            Scope::Subgroup => Some("wavefront"),
            Scope::Workgroup => Some("workgroup"),
            Scope::Device => Some("agent"),
            Scope::System => None,
        }
    }

    fn barrier(&self, e: &Emitter, scope: Scope, space: AddressSpace, ordering: Ordering) {
        // LLVM would put off the arithmetic of one phase until after later ones have loaded theirs,
        // and run out of registers.
        if scope == Scope::Workgroup {
            self.schedule_fence(e);
        }
        if ordering != Ordering::Acquire {
            self.fence_on(e, Ordering::Release, scope, space);
        }
        match scope {
            Scope::Workgroup => e.call_intrinsic("llvm.amdgcn.s.barrier", &[], &[]),
            _ => e.call_intrinsic("llvm.amdgcn.wave.barrier", &[], &[]),
        };
        if ordering != Ordering::Release {
            self.fence_on(e, Ordering::Acquire, scope, space);
        }
    }

    fn schedule_fence(&self, e: &Emitter) {
        e.call_intrinsic("llvm.amdgcn.sched.barrier", &[e.i32(0)], &[]);
    }

    fn assume(&self, e: &Emitter, condition: &dyn Fn() -> Value) {
        e.call_intrinsic("llvm.assume", &[condition()], &[]);
    }

    /// LLVM merges traps, so an address cannot tell which one a wave has met. Nothing runs after one,
    /// so `m0` is free.
    fn trap(&self, e: &Emitter, message: &str) {
        let (ctx, mut traps) = (e.ctx(), self.traps.borrow_mut());
        let number = traps.len();
        traps.push(Trap {
            message: message.into(),
            location: e.loc().span(),
        });
        let attrs = [
            ("asm_string", ctx.string(&format!("s_mov_b32 m0, {number}"))),
            ("constraints", ctx.string("")),
            ("has_side_effects", ctx.unit()),
        ];
        e.op("llvm.inline_asm", &[], &attrs, &[]);
        e.call_intrinsic("llvm.trap", &[], &[]);
    }

    fn numbered_traps(&self) -> Vec<Trap> {
        self.traps.borrow().clone()
    }

    /// Without either promise, LLVM makes a compare-and-swap loop of most updates before gfx942 and gfx12.
    fn place_atomic_update(&self, update: Op, element: Scalar, scope: Scope) {
        let promise = match scope {
            Scope::System => return,
            _ if self.target.is_coarse_grained => "rocdl.no_fine_grained_memory",
            _ if element.is_float() => return,
            _ => "rocdl.no_remote_memory",
        };
        update.set_named_attr(promise, Some(update.ctx().unit()));
    }

    fn cache_hint(&self, ctx: Ctx, scope: CacheScope) -> Option<(&'static str, Attr)> {
        (self.gpu.has_cache_scopes).then(|| cache_scopes::tag(ctx, scope))?
    }

    fn let_atomic_flush(&self, update: Op) {
        update.set_named_attr("rocdl.ignore_denormal_mode", Some(update.ctx().unit()));
    }

    fn shuffle(&self, e: &Emitter, word: Value, lane: Value) -> Value {
        self.permute(e, word, lane)
    }

    fn shuffle_xor(&self, e: &Emitter, word: Value, mask: u32) -> Option<Value> {
        self.exchange(e, word, mask)
    }

    fn cheap_exchanges(&self) -> u32 {
        let rows = if self.gpu.has_row_exchange { 31 } else { 3 };
        rows | u32::from(self.gpu.has_half_exchange) << 5
    }

    fn broadcast(&self, e: &Emitter, word: Value, lane: Value) -> Value {
        e.intrinsic("llvm.amdgcn.readlane", &[word, lane], word.mlir_type())
    }

    fn broadcast_first(&self, e: &Emitter, word: Value) -> Value {
        e.intrinsic("llvm.amdgcn.readfirstlane", &[word], word.mlir_type())
    }

    fn ballot(&self, e: &Emitter, condition: Value) -> Value {
        let mask =
            Scalar::integer(self.signature.subgroup_size).expect("a wave has 32 or 64 lanes");
        e.extui(
            e.intrinsic("llvm.amdgcn.ballot", &[condition], e.ty(mask)),
            Scalar::I64,
        )
    }

    fn reduce(&self, e: &Emitter, reduction: Reduction, value: Value) -> Option<Value> {
        Some(self.reduce_lanes(e, reduction, value))
    }

    fn multiply_matrices(&self, e: &Emitter, product: &Product) -> Value {
        self.multiplies_matrices.set(true);
        match Some(product.instruction.unit) == self.signature().layouts.unit {
            true => matrix::multiply(e, product),
            false => self.multiply_borrowed(e, product),
        }
    }

    fn native(&self, e: &Emitter, what: Native, operands: &[Value]) -> Option<Value> {
        native::native(self.gpu, e, what, operands)
    }

    fn permute_bytes(&self, e: &Emitter, operands: [Value; 3]) -> Value {
        e.intrinsic("llvm.amdgcn.perm", &operands, e.ty(Scalar::I32))
    }

    fn division_step(&self, e: &Emitter, name: &str, operands: &[Value]) -> Option<Vec<Value>> {
        low::division_step(e, name, operands)
    }

    fn control_instruction(&self, e: &Emitter, name: &str, instruction: Op) -> Option<Vec<Value>> {
        low::control(self.gpu, e, name, instruction)
    }
}
