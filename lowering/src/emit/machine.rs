//! The small part of lowering that differs between targets.
//!
//! The shared walk turns a kernel into the code of one invocation. It builds reductions, scans,
//! votes and fragment accesses out of the few operations here. Each takes an emitter, and an
//! emitter holds its machine.

use super::{Atomic, Emitter, storage};
use crate::{
    abi::Argument,
    matrix::{Layouts, MatrixInstruction, Operand, Product},
    native::Native,
};
use loom_dialects::{
    Attr, Builder, Ctx, Flags, Lanewise, Literal, Op, Scalar, Value,
    words::{CacheScope, Ordering, Scope},
};

/// What kind of pointer a machine holds. Several of the language's spaces share one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum AddressSpace {
    Global,
    Workgroup,
    Private,
    /// Read-only data of the artifact.
    Constant,
    /// Any of the others, decided at run time.
    Generic,
}

/// How a machine likes an address to be put together.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Addressing {
    /// Pointers have 32 bits, and so has all arithmetic on them.
    Narrow,
    /// A 64-bit base that a subgroup shares, an unsigned 32-bit offset for each lane and a constant
    /// from `-reach` up to `reach`.
    SharedBase { reach: i64 },
    /// 64-bit offsets, with what a subgroup shares apart from the rest.
    Wide,
}

/// Axes are 0 to 2.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Coordinate {
    Workitem(usize),
    Workgroup(usize),
    WorkgroupCount(usize),
    /// Asked for only when the launch region does not fix it.
    WorkgroupSize(usize),
    Lane,
    Subgroup,
}

/// A reduction among the active lanes of each aligned group of `width`.
#[derive(Clone, Copy, Debug)]
pub struct Reduction {
    pub kind: Lanewise,
    pub width: u32,
    /// Every lane of the subgroup is known to be active.
    pub converged: bool,
}

/// A matrix in memory, which all lanes of a subgroup have just loaded as a fragment. Each of its rows, or
/// else each of its columns, is contiguous and aligned to [`Tile::ALIGNMENT`].
#[derive(Clone, Copy, Debug)]
pub struct Tile {
    pub start: Value,
    /// An `i32`: the bytes from one row or column to the next.
    pub pitch: Value,
    pub is_row_major: bool,
    pub role: Operand,
    pub shape: [i64; 2],
    /// The size of its elements.
    pub bits: u32,
}

impl Tile {
    pub const ALIGNMENT: u64 = 16;
}

/// What a machine knows of a kernel when its lowering starts.
#[derive(Clone, Debug)]
pub struct Signature {
    /// The name in the artifact.
    pub name: String,
    pub arguments: Vec<Argument>,
    pub subgroup_size: u32,
    /// `None` if the launch decides it.
    pub workgroup_size: Option<[u32; 3]>,
    pub layouts: Layouts,
}

/// A target, for the lowering of one kernel.
pub trait Machine {
    fn signature(&self) -> &Signature;

    /// Makes the kernel's function at `module`, with an entry block in its first region. The block
    /// may have any arguments that [`Machine::argument`] and [`Machine::coordinate`] need.
    fn open_kernel(&self, module: Builder) -> Op;

    /// A launch argument: a global pointer, or else an `i32` or `i64` of the argument's size.
    fn argument(&self, e: &Emitter, index: usize) -> Value;

    /// Ends a path through the kernel.
    fn leave(&self, e: &Emitter) {
        e.op("llvm.return", &[], &[], &[]);
    }

    /// Completes the kernel, and the functions that were made for its calls.
    fn close_kernel(&self, kernel: Op, callees: &[Op], workgroup_bytes: u64);

    /// Whether a `noinline` call stays a call. If not, the callee is lowered in its place.
    fn keeps_calls(&self) -> bool;

    /// Learns, before its regions are filled, that the lanes of a subgroup all take one way through
    /// a lowered branch or loop.
    fn note_uniform(&self, _control: Op) {}

    /// The fast-math flags that LLVM may be given.
    fn float_flags(&self) -> Flags {
        Flags::FAST
    }

    /// Whether a fused multiply-add of `f32` or `f64` is an instruction. If not, it is a long expansion.
    fn has_fma(&self, _element: Scalar) -> bool {
        true
    }

    /// Whether one thread runs the invocations of a workgroup, in turn or as the lanes of its vectors.
    fn runs_in_turn(&self) -> bool {
        false
    }

    /// An `i32`. The walk asks once for each function, at its start.
    fn coordinate(&self, e: &Emitter, coordinate: Coordinate) -> Value;

    fn address_space(&self, space: AddressSpace) -> u32;

    fn addressing(&self, space: AddressSpace) -> Addressing;

    /// The start of the kernel's workgroup memory, which the walk lays out. It is aligned to 256.
    fn workgroup_memory(&self, e: &Emitter) -> Value;

    /// Uninitialised storage for one invocation, which lasts until the function returns.
    fn private_memory(&self, e: &Emitter, bytes: u64, alignment: u64) -> Value {
        e.alloca(bytes, alignment, self.address_space(AddressSpace::Private))
    }

    /// LLVM's name for a scope. `None` is the whole system.
    fn sync_scope(&self, scope: Scope) -> Option<&'static str>;

    /// Waits for the subgroup or the workgroup, and orders its accesses to `space`.
    fn barrier(&self, e: &Emitter, scope: Scope, space: AddressSpace, ordering: Ordering);

    /// Lets the active lanes of a subgroup catch up with each other, where they do not run together.
    fn keep_in_step(&self, _e: &Emitter) {}

    /// Stops instructions from being moved across this point.
    fn schedule_fence(&self, _e: &Emitter) {}

    /// Passes a fact on, if the machine's optimizer can use it.
    fn assume(&self, _e: &Emitter, _condition: &dyn Fn() -> Value) {}

    /// Ends the launch with an error.
    fn trap(&self, e: &Emitter, message: &str);

    /// The traps so far, if the code holds only their numbers.
    fn numbered_traps(&self) -> Vec<loom_core::Trap> {
        Vec::new()
    }

    /// Whether `llvm.atomicrmw` can do arithmetic in a float type. If not, a loop compares and exchanges.
    fn has_atomic_arithmetic(&self, element: Scalar) -> bool {
        storage(element).is_float()
    }

    /// Whether an `llvm.atomicrmw` would have this scope, and keep subnormals if it must. If not, a
    /// loop compares and exchanges.
    fn has_atomic_update(&self, _element: Scalar, _scope: Scope, _keeps_subnormals: bool) -> bool {
        true
    }

    /// Whether a pointer is into private memory, if it may be and the machine has no atomics there.
    fn bars_atomics(&self, _e: &Emitter, _space: AddressSpace, _pointer: Value) -> Option<Value> {
        None
    }

    /// Adds what LLVM leaves out of the ordering of an `llvm.atomicrmw`. `e` stands right after it.
    fn order_atomic_update(&self, _e: &Emitter, _update: Op, _atomic: Atomic) {}

    /// Says what memory an `llvm.atomicrmw` of `element` may be taken to update.
    fn place_atomic_update(&self, _update: Op, _element: Scalar, _scope: Scope) {}

    /// The attribute that takes a plain load or store to a level of cache, if the machine has one.
    fn cache_hint(&self, _ctx: Ctx, _scope: CacheScope) -> Option<(&'static str, Attr)> {
        None
    }

    /// Allows an `llvm.atomicrmw` that adds floats to flush subnormal numbers.
    fn let_atomic_flush(&self, _update: Op) {}

    /// The `i32` that lane `lane`, an `i32` below the subgroup size, gives as `word`. It is
    /// unspecified if that lane is not active.
    fn shuffle(&self, e: &Emitter, word: Value, lane: Value) -> Value;

    /// [`Machine::shuffle`] from the lane whose number differs by the bits of `mask`. `None` leaves
    /// it to `shuffle`.
    fn shuffle_xor(&self, _e: &Emitter, _word: Value, _mask: u32) -> Option<Value> {
        None
    }

    /// The bits of a lane's number across which [`Machine::shuffle_xor`] needs no memory, and costs
    /// about what an addition does.
    fn cheap_exchanges(&self) -> u32 {
        0
    }

    /// [`Machine::shuffle`], where all lanes ask for the same one.
    fn broadcast(&self, e: &Emitter, word: Value, lane: Value) -> Value {
        self.shuffle(e, word, lane)
    }

    /// The `i32` of the first active lane.
    fn broadcast_first(&self, e: &Emitter, word: Value) -> Value {
        let first = e.cttz(self.ballot(e, e.bool(true)));
        self.broadcast(e, word, e.trunci(first, Scalar::I32))
    }

    /// An `i64` with the bit of each active lane whose `condition` holds.
    fn ballot(&self, e: &Emitter, condition: Value) -> Value;

    /// Reduces a scalar of 32 or 64 bits, and gives each lane the result of its group. `None`
    /// leaves it to shuffles.
    fn reduce(&self, _e: &Emitter, _reduction: Reduction, _value: Value) -> Option<Value> {
        None
    }

    /// The matrix instructions at this kernel's subgroup size.
    fn matrix_instructions(&self) -> Vec<MatrixInstruction> {
        let (layouts, lanes) = (self.signature().layouts, self.signature().subgroup_size);
        [layouts.instructions(lanes), layouts.borrowed(lanes)].concat()
    }

    fn multiply_matrices(&self, e: &Emitter, product: &Product) -> Value;

    /// Whether its matrix instructions can read their operands from memory.
    fn reads_tiles(&self) -> bool {
        false
    }

    /// If they can: `fragment` again, which is now known to be that tile.
    fn note_tile(&self, _e: &Emitter, fragment: Value, _tile: Tile) -> Value {
        fragment
    }

    /// The machine's own instruction for some arithmetic. `None` if it has none for these types.
    fn native(&self, _e: &Emitter, _what: Native, _operands: &[Value]) -> Option<Value> {
        None
    }

    /// [`Native::DotFields`] on whole vectors of words. `None` leaves it to that.
    fn dot_words(
        &self,
        _e: &Emitter,
        _bits: u32,
        _signed: [bool; 2],
        _operands: [Value; 3],
    ) -> Option<Value> {
        None
    }

    /// AMD's `v_perm_b32`. Each byte of the third word picks one of the eight bytes of the first two
    /// (0 to 7), spreads the sign of one of their halves (8 to 11), or gives 0 (12) or all ones.
    fn permute_bytes(&self, e: &Emitter, [high, low, selectors]: [Value; 3]) -> Value {
        let bytes = |word| e.bitcast(word, e.vector_ty(4, Scalar::I8));
        let source = e.concat(&[bytes(low), bytes(high)]);
        let signs = e.shrsi(source, e.int_like(source, 7));
        let fills = e.constants(Scalar::I8, &[Literal::Int(0), Literal::Int(-1)]);
        let table = e.concat(&[source, e.shuffle(signs, fills, [1, 3, 5, 7, 8, 9])]);
        let pick =
            |selector: &[Value]| e.extract_at(table, e.minui(selector[0], e.int(Scalar::I8, 13)));
        e.bitcast(e.map_lanes(&[bytes(selectors)], pick), high.mlir_type())
    }

    /// The results of a step of AMD's exact division, such as `v_div_scale_f32`. Its operands and
    /// results are `f32` and `i1`. `None` if the machine has no such instruction.
    fn division_step(&self, _e: &Emitter, _name: &str, _operands: &[Value]) -> Option<Vec<Value>> {
        None
    }

    /// The integer results of a `low.instruction` that has fields and no operands, such as a wait.
    /// `None` if the machine has no such instruction.
    fn control_instruction(
        &self,
        _e: &Emitter,
        _name: &str,
        _instruction: Op,
    ) -> Option<Vec<Value>> {
        None
    }
}
