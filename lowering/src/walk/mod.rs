//! The walk that all targets share: it rebuilds a specialized kernel as the code of one invocation.
//!
//! Specialization has left one block of structured ops. Each Loom value becomes a [`Lowered`], and
//! each op is lowered, expanded, or refused with a diagnostic before LLVM can see it.

mod agreement;
mod assertions;
mod balance;
mod calls;
mod carrier;
mod channel;
mod collective;
mod combining;
mod control;
mod coordinates;
mod crossings;
mod fragment;
mod handles;
mod host;
mod index;
mod kernel;
mod layouts;
mod ledger;
mod low;
mod matrix_axes;
mod memory;
mod print;
mod repack;
mod sanitize;
mod sharing;
mod staging;
mod state;
mod symbols;
mod workgroup;

pub use combining::{combine_numbers, identity, map_words, reduce_members};
pub use host::lower_host_function;
pub use kernel::lower_kernels;
pub use state::{KernelState, Prototypes};
pub use symbols::Symbols;

use crate::{
    emit::{Emitter, machine::Coordinate},
    encoding, values,
};
use index::{Integers, Linear};
use loom_dialects::{
    Block, Diagnostic, Dialect, Field, Kind, Literal, Op, Scalar, Trait, Ty, Type, Value,
};
use loom_passes::Facts;
use memory::{Buffer, View};
use rustc_hash::{FxHashMap, FxHashSet};

/// The alignment of the start of workgroup memory.
pub const WORKGROUP_ALIGNMENT: u64 = 256;

type Outcome<T = ()> = Result<T, Diagnostic>;

/// What a Loom value has become.
#[derive(Clone, Debug)]
#[expect(
    clippy::large_enum_variant,
    reason = "indices are too common to allocate"
)]
enum Lowered {
    /// A fixed-width scalar, or a vector flattened in row-major order.
    Number(Value),
    Index(Linear),
    Buffer(Box<Buffer>),
    View(Box<View>),
    /// A strided layout.
    Strides(Vec<Linear>),
    /// A token or another encoding, which need nothing at run time.
    Nothing,
}

/// The lowering of one function.
struct Walk<'a> {
    kernel: &'a KernelState<'a>,
    facts: Facts,
    values: FxHashMap<Value, Lowered>,
    integers: Integers,
    coordinates: FxHashMap<Coordinate, Linear>,
    /// The start of workgroup memory, once something has needed it.
    workgroup_memory: Option<Value>,
    /// Every lane of the subgroup is known to execute the op that is being lowered.
    converged: bool,
    /// Values that facts call varying, and on which the lanes of a subgroup agree all the same.
    agreed: FxHashSet<Value>,
    /// For each loop, the loads of factors that the lanes gain by sharing.
    shared_loads: FxHashMap<Op, FxHashSet<Op>>,
    caller: calls::Caller,
    sanitizer: Option<Box<sanitize::Sanitizer>>,
    /// For a kernel that prints.
    printer: Option<print::Printer>,
    /// For a host function that has handles.
    ledger: Option<ledger::Ledger>,
}

/// The lanes of a vector type, or `None` for any other type.
fn lanes_of(ty: &Ty) -> Option<usize> {
    Some(
        ty.as_vector()?
            .count()
            .expect("specialization fixes every extent") as usize,
    )
}

/// The type of a lowered scalar or vector. One lane of poison stands for none.
fn number_type(e: &Emitter, ty: &Ty) -> Type {
    let element = ty.element().expect("the type is a scalar or a vector");
    e.shaped_ty(lanes_of(ty).map(|lanes| lanes.max(1)), element)
}

fn element_of(value: Value) -> Scalar {
    value.ty().element().expect("the value has elements")
}

fn from_low_bits(e: &Emitter, bits: Value, scalar: Scalar) -> Value {
    let integer = Scalar::integer(scalar.bits()).expect("every width has an integer type");
    e.reinterpret(e.trunci(bits, integer), scalar)
}

fn unsupported(op: Op, why: &str) -> Diagnostic {
    op.error(format!("`{}` is not supported: {why}", op.name()))
}

impl<'a> Walk<'a> {
    fn new(kernel: &'a KernelState<'a>, facts: Facts, converged: bool) -> Self {
        Self {
            kernel,
            facts,
            values: FxHashMap::default(),
            integers: Integers::default(),
            coordinates: FxHashMap::default(),
            workgroup_memory: None,
            converged,
            agreed: FxHashSet::default(),
            shared_loads: FxHashMap::default(),
            caller: calls::Caller::default(),
            sanitizer: None,
            printer: None,
            ledger: None,
        }
    }

    fn lowered(&self, value: Value) -> &Lowered {
        &self.values[&value]
    }

    fn bind(&mut self, value: Value, lowered: Lowered) {
        self.values.insert(value, lowered);
    }

    /// Makes `value` another name for `source`.
    fn alias(&mut self, e: &Emitter, value: Value, source: Value) {
        match self.lowered(source).clone() {
            Lowered::Index(form) => self.define_linear(e, value, form),
            other => self.bind(value, other),
        }
    }

    /// A scalar or a vector, with an `index` or `offset` as an `i64`.
    fn number(&mut self, e: &Emitter, value: Value) -> Value {
        match self.lowered(value) {
            Lowered::Number(number) => *number,
            Lowered::Index(_) => self.integers.wide(e, &self.linear(value)),
            _ => e.bool(false),
        }
    }

    /// The inverse of [`Walk::number`].
    fn define(&mut self, e: &Emitter, value: Value, number: Value) {
        match value.mlir_type().scalar() {
            Some(scalar) if scalar.is_address() => self.define_atom(e, value, number),
            _ => self.bind(value, Lowered::Number(number)),
        }
    }

    /// Lowers all but the terminator, and returns that.
    fn block(&mut self, e: &Emitter, block: Block) -> Outcome<Op> {
        let lifetimes = self.kernel.host.map(|_| handles::Lifetimes::of(block));
        for op in block.ops() {
            let (e, is_last) = (&e.with_loc(op.loc()), op.has(Trait::Terminator));
            if lifetimes.is_some() {
                self.retain_passed(e, op);
            }
            self.change_halves(e, op);
            match self.sanitizer {
                _ if is_last => {}
                Some(_) => self.sanitized(e, op)?,
                None => self.op(e, op)?,
            }
            self.count_barrier(e, op);
            if let Some(lifetimes) = &lifetimes {
                self.settle_references(e, op, lifetimes)?;
            }
            if is_last {
                return Ok(op);
            }
        }
        unreachable!("a verified block has a terminator")
    }

    fn op(&mut self, e: &Emitter, op: Op) -> Outcome {
        use Kind::*;
        let Some(kind) = op.kind() else {
            return Err(unsupported(op, "it is not a Loom op"));
        };
        if let Some(outcome) = self.kernel.host.and_then(|host| self.host_op(e, op, host)) {
            return outcome;
        }
        match kind {
            IndexConstant => {
                let literal = op.literal(Field::Value).and_then(Literal::int);
                let literal = literal.expect("the constant is an integer");
                self.bind(op.result(0), Lowered::Index(literal.into()));
            }
            IndexAssume
            | ScalarAssume
            | VectorFragment
            | VectorRefine
            | ScalarDuplicate
            | VectorDuplicate
            | BufferDuplicate
            | ViewDuplicate
            | BufferAssumeSameRoot
            | EncodingAssumeSpec
            | EncodingAssumeMatch
            | EncodingLayoutAssumeDense
            | EncodingLayoutAssumeStrided => {
                for (result, operand) in op.results().zip(op.operands()) {
                    self.alias(e, result, operand);
                }
            }
            VectorMaskRange if element_of(op.value(Field::Lower)).is_address() => {
                match lanes_of(&op.result(0).ty()) {
                    Some(lanes @ 1..) => self.index_mask(e, op, lanes),
                    _ => return self.computed(e, op, values::vector),
                }
            }
            ScfIf => return self.conditional(e, op),
            ScfSwitch => return self.switch(e, op),
            ScfFor => {
                self.counted_loop(e, op)?;
                if self.kernel.stages.is_closed(op) {
                    workgroup::meet(e);
                }
            }
            ScfWhile => return self.while_loop(e, op),
            ScfSelect | ScfLookup => return self.choice(e, op),
            ScfScheduleFence => e.machine().schedule_fence(e),
            FuncCall => return self.call(e, op),
            LowInvoke => return self.invoke_low(e, op),
            KernelAssert => {
                let failed = self.number(e, op.value(Field::Condition));
                let message = op
                    .text(Field::Message)
                    .unwrap_or("`kernel.assert` failed".into());
                e.when(e.not(failed), |e| e.machine().trap(e, &message));
            }
            KernelPrint => self.print(e, op),
            VectorFragmentLoad | VectorFragmentStore => return self.fragment_access(e, op),
            VectorFragmentRepack => return self.repack(e, op),
            VectorFragmentCoordinates => return self.fragment_coordinates(e, op),
            VectorFragmentReduce => return self.fragment_reduction(e, op),
            VectorFragmentSize => {
                return Err(unsupported(op, "specialization could not decide it"));
            }
            VectorMma => return self.mma(e, op),
            VectorTransform | VectorDecode | VectorEncode => {
                return self.computed(e, op, encoding::lower);
            }
            ViewAlloca | ViewLoad | ViewStore if handles::is_on_cells(op) => {
                return Err(unsupported(op, "a kernel has no handles"));
            }
            // Specialization has rewritten every other one.
            ViewAlloca => return Err(unsupported(op, "its layout is chosen at run time")),
            _ if op.optional(Field::View).is_some() => return self.access(e, op),
            _ => return self.op_by_dialect(e, op, kind),
        }
        Ok(())
    }

    fn op_by_dialect(&mut self, e: &Emitter, op: Op, kind: Kind) -> Outcome {
        match (kind.dialect(), op.lanewise()) {
            (Dialect::Index, Some(meaning)) => self.index_op(e, op, meaning),
            (_, Some(_)) => self.computed(e, op, values::lanewise),
            (Dialect::Scalar | Dialect::Vector, _) => self.computed(e, op, values::vector),
            (Dialect::Kernel, _) if kind.has(Trait::Pure) => self.coordinate_query(e, op),
            (Dialect::Kernel, _) if kind.has(Trait::Asynchronous) => self.transfer(e, op),
            (Dialect::Kernel, _) if kind.has(Trait::Convergent) => self.collective(e, op),
            (Dialect::Buffer | Dialect::View | Dialect::Global | Dialect::Encoding, _) => {
                self.storage_op(e, op)
            }
            (Dialect::Sanitizer, _) => self.sanitizer_op(e, op),
            _ => Err(unsupported(op, "it cannot run in a kernel")),
        }
    }

    /// An op that only computes values.
    fn computed(
        &mut self,
        e: &Emitter,
        op: Op,
        lower: fn(&Emitter, Op, &[Value]) -> Outcome<Vec<Value>>,
    ) -> Outcome {
        let results = if op.results().all(|result| lanes_of(&result.ty()) == Some(0)) {
            op.results()
                .map(|it| e.poison(number_type(e, &it.ty())))
                .collect()
        } else {
            let operands: Vec<_> = op
                .declared_operands()
                .map(|it| self.number(e, it))
                .collect();
            lower(e, op, &operands)?
        };
        for (result, number) in op.results().zip(results) {
            self.define(e, result, number);
        }
        Ok(())
    }
}
