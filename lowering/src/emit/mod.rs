//! Emits ops of MLIR's standard dialects, one line for each.
//!
//! A lowered number is a scalar or a rank-1 vector. Its element is an integer of 1 to 64 bits, `f16`,
//! `f32` or `f64`: an 8-bit float is held as `i8`, `bf16` as `i16`, and `index` and `offset` as `i64`.

mod arithmetic;
mod control;
pub mod machine;
mod memory;
mod vector;

pub use memory::{AccessOptions, Atomic};

use crate::foreign;
use loom_dialects::{Attr, Block, Builder, Ctx, Flags, Literal, Loc, Op, Scalar, Type, Value};
use machine::Machine;
use rustc_hash::FxHashMap;
use std::cell::RefCell;

/// What all the emitters of one function share.
pub struct Function<'a> {
    machine: &'a dyn Machine,
    entry: Block,
    /// Constants stand first, and then what [`Emitter::prologue`] emits, up to this op.
    prologue_end: Op,
    constants: RefCell<FxHashMap<Attr, Value>>,
    literals: RefCell<FxHashMap<Value, Literal>>,
}

impl<'a> Function<'a> {
    /// `entry` is the function's first block, which gets its constants.
    pub fn new(machine: &'a dyn Machine, entry: Block) -> Self {
        let loc = entry.parent_op().expect("the block is in a function").loc();
        let ty = [loc.ctx().scalar_type(Scalar::I1)];
        Self {
            machine,
            entry,
            prologue_end: Builder::at_start(entry, loc).foreign(
                "llvm.mlir.poison",
                &[],
                &[],
                &ty,
                0,
            ),
            constants: RefCell::default(),
            literals: RefCell::default(),
        }
    }

    pub fn emitter(&self, at: Builder) -> Emitter<'_> {
        Emitter {
            at,
            flags: Flags::NONE,
            function: self,
        }
    }
}

/// An insertion point, a location, and the flags that new arithmetic gets.
#[derive(Clone, Copy)]
pub struct Emitter<'a> {
    at: Builder,
    flags: Flags,
    function: &'a Function<'a>,
}

/// The element type that holds a Loom scalar.
pub fn storage(scalar: Scalar) -> Scalar {
    match scalar {
        Scalar::Index | Scalar::Offset => Scalar::I64,
        Scalar::F8E4M3 | Scalar::F8E5M2 => Scalar::I8,
        // LLVM carries a `bfloat` across a branch as an `f32`, and calls a library to narrow it.
        Scalar::BF16 => Scalar::I16,
        _ => scalar,
    }
}

impl<'a> Emitter<'a> {
    pub fn machine(&self) -> &'a dyn Machine {
        self.function.machine
    }

    pub fn ctx(&self) -> Ctx {
        self.at.ctx()
    }

    pub fn builder(&self) -> Builder {
        self.at
    }

    /// The first block of the function.
    pub fn entry(&self) -> Block {
        self.function.entry
    }

    pub fn loc(&self) -> Loc {
        self.at.loc
    }

    pub fn flags(&self) -> Flags {
        self.flags
    }

    /// An emitter whose float ops get the fast-math flags among `flags`, and whose `addi`, `subi`,
    /// `muli` and `shli` get the overflow flags.
    pub fn with_flags(&self, flags: Flags) -> Self {
        Self { flags, ..*self }
    }

    pub fn with_loc(&self, loc: Loc) -> Self {
        self.at(self.at.with_loc(loc))
    }

    pub fn at(&self, at: Builder) -> Self {
        Self { at, ..*self }
    }

    pub fn at_end(&self, block: Block) -> Self {
        self.at(Builder::at_end(block, self.loc()))
    }

    /// An emitter for what the whole function may use, such as coordinates.
    pub fn prologue(&self) -> Self {
        self.at(Builder::before(self.function.prologue_end))
    }

    /// Any op with no region.
    pub fn op(
        &self,
        name: &str,
        operands: &[Value],
        attrs: &[(&str, Attr)],
        results: &[Type],
    ) -> Op {
        self.at.foreign(name, operands, attrs, results, 0)
    }

    /// Any op with one result.
    pub fn value(&self, name: &str, operands: &[Value], attrs: &[(&str, Attr)], ty: Type) -> Value {
        self.op(name, operands, attrs, &[ty]).result(0)
    }

    pub fn ty(&self, element: Scalar) -> Type {
        self.ctx().scalar_type(storage(element))
    }

    pub fn vector_ty(&self, lanes: usize, element: Scalar) -> Type {
        foreign::vector_type(lanes, self.ty(element))
    }

    /// A vector type, or for `None` a scalar one.
    pub fn shaped_ty(&self, lanes: Option<usize>, element: Scalar) -> Type {
        lanes.map_or_else(|| self.ty(element), |lanes| self.vector_ty(lanes, element))
    }

    /// The type with the shape of `value` and another element.
    pub fn ty_like(&self, value: Value, element: Scalar) -> Type {
        self.shaped_ty(self.lanes(value), element)
    }

    /// LLVM's own `bfloat` in the shape of `value`, for the few instructions that name it.
    pub fn bfloat_like(&self, value: Value) -> Type {
        let bfloat = self.ctx().scalar_type(Scalar::BF16);
        (self.lanes(value)).map_or(bfloat, |lanes| foreign::vector_type(lanes, bfloat))
    }

    /// `None` for a scalar.
    pub fn lanes(&self, value: Value) -> Option<usize> {
        foreign::split_vector(value.mlir_type()).0
    }

    pub fn element(&self, value: Value) -> Scalar {
        element_of(value.mlir_type())
    }

    /// A constant of a scalar type, or a vector with the literal in every lane. An integer wraps to
    /// the type, and a float is rounded to it.
    pub fn constant(&self, ty: Type, literal: Literal) -> Value {
        let (lanes, element) = foreign::split_vector(ty);
        let scalar = element_attr(element, literal);
        let value = self.constant_of(ty, lanes.map_or(scalar, |_| foreign::dense(ty, &[scalar])));
        let held = scalar.literal().expect("the attribute is a number");
        self.function.literals.borrow_mut().insert(value, held);
        value
    }

    /// A vector with one literal for each lane.
    pub fn constants(&self, element: Scalar, literals: &[Literal]) -> Value {
        let (ty, element) = (self.vector_ty(literals.len(), element), self.ty(element));
        let lanes: Vec<_> = literals
            .iter()
            .map(|it| element_attr(element, *it))
            .collect();
        self.constant_of(ty, foreign::dense(ty, &lanes))
    }

    fn constant_of(&self, ty: Type, attr: Attr) -> Value {
        let mut constants = self.function.constants.borrow_mut();
        *constants.entry(attr).or_insert_with(|| {
            let first = self.at(Builder::at_start(
                self.function.entry,
                self.ctx().unknown_loc(),
            ));
            first.value("arith.constant", &[], &[("value", attr)], ty)
        })
    }

    /// The literal of a value that [`Emitter::constant`] made. Integers are sign-extended.
    pub fn literal(&self, value: Value) -> Option<Literal> {
        self.function.literals.borrow().get(&value).copied()
    }

    pub fn int(&self, element: Scalar, value: i64) -> Value {
        self.constant(self.ty(element), Literal::Int(value))
    }

    pub fn i32(&self, value: i64) -> Value {
        self.int(Scalar::I32, value)
    }

    pub fn i64(&self, value: i64) -> Value {
        self.int(Scalar::I64, value)
    }

    pub fn bool(&self, value: bool) -> Value {
        self.int(Scalar::I1, value.into())
    }

    pub fn int_like(&self, like: Value, value: i64) -> Value {
        self.constant(like.mlir_type(), Literal::Int(value))
    }

    pub fn float_like(&self, like: Value, value: f64) -> Value {
        self.constant(like.mlir_type(), Literal::Float(value))
    }

    /// A value that nothing may depend on.
    pub fn poison(&self, ty: Type) -> Value {
        self.value("llvm.mlir.poison", &[], &[], ty)
    }

    /// Calls an LLVM intrinsic that has one result. Leave the type suffixes out of `name`.
    pub fn intrinsic(&self, name: &str, operands: &[Value], result: Type) -> Value {
        self.call_intrinsic(name, operands, &[result]).result(0)
    }

    /// Calls an LLVM intrinsic that has one result or none.
    pub fn call_intrinsic(&self, name: &str, operands: &[Value], results: &[Type]) -> Op {
        let ctx = self.ctx();
        let gives_float = |ty: &Type| {
            foreign::split_vector(*ty)
                .1
                .scalar()
                .is_some_and(Scalar::is_float)
        };
        let flags = if results.iter().any(gives_float) {
            self.flags
        } else {
            Flags::NONE
        };
        let attrs = [
            ("fastmathFlags", foreign::llvm_fast_math(ctx, flags)),
            ("intrin", ctx.string(name)),
            ("op_bundle_sizes", ctx.i32s(&[])),
            ("operandSegmentSizes", ctx.i32s(&[operands.len() as i32, 0])),
        ];
        self.op("llvm.call_intrinsic", operands, &attrs, results)
    }

    /// Calls an `llvm.func` of the module.
    pub fn call(&self, callee: &str, operands: &[Value], results: &[Type]) -> Op {
        let ctx = self.ctx();
        let attrs = [
            ("callee", ctx.symbol(callee)),
            ("op_bundle_sizes", ctx.i32s(&[])),
            ("operandSegmentSizes", ctx.i32s(&[operands.len() as i32, 0])),
        ];
        self.op("llvm.call", operands, &attrs, results)
    }

    /// A member of an LLVM struct or array.
    pub fn member(&self, aggregate: Value, index: usize, ty: Type) -> Value {
        let position = [("position", self.ctx().i64s(&[index as i64]))];
        self.value("llvm.extractvalue", &[aggregate], &position, ty)
    }

    pub fn with_member(&self, aggregate: Value, index: usize, member: Value) -> Value {
        let position = [("position", self.ctx().i64s(&[index as i64]))];
        self.value(
            "llvm.insertvalue",
            &[aggregate, member],
            &position,
            aggregate.mlir_type(),
        )
    }
}

/// The element of a lowered number's type.
pub fn element_of(ty: Type) -> Scalar {
    foreign::split_vector(ty)
        .1
        .scalar()
        .expect("the type is a number")
}

fn element_attr(element: Type, literal: Literal) -> Attr {
    let scalar = element_of(element);
    let int = |literal: Literal| {
        literal
            .int()
            .expect("an integer type has an integer literal")
    };
    match literal {
        Literal::Float(value) => element.float_attr(value),
        _ if scalar.is_float() => element.float_attr(int(literal) as f64),
        _ => {
            let unused = 64 - scalar.bits();
            element.int_attr(int(literal) << unused >> unused)
        }
    }
}
