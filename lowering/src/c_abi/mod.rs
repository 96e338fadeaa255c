//! How host functions call each other, and C calls them or is called:
//!
//! ```c
//! const char *function(loom_storage *storage, PARAMETER..., RESULT *...);
//! ```
//!
//! The result is null, or the reason for a failure, which each caller passes on.

pub use loom_core::cpu_symbols as names;
pub mod objects;
pub mod printf;
pub mod symbols;

use crate::{
    emit::{AccessOptions, Emitter, Function, machine::Machine},
    foreign,
};
use loom_dialects::{
    Block, Builder, Ctx, Diagnostic, Op, Scalar, Ty, Type, Value, words::IntPredicate::Eq,
};
use symbols::{FAULT, Linkage};

/// A parameter or a result. Its *parts* are the plain values that carry it in lowered code.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Passed {
    Scalar(Scalar),
    /// As a pointer to its elements.
    Vector(usize, Scalar),
    /// An address and a length.
    Buffer,
    /// The address of the first element.
    View,
    /// A pointer to an object of the run time, such as a `hal.buffer`.
    Handle,
}

impl Passed {
    pub fn of(value: Value) -> Result<Self, Diagnostic> {
        let ty = value.ty();
        let lanes = ty.as_vector().and_then(|vector| vector.count());
        Ok(match (&ty, lanes, ty.element()) {
            (Ty::Scalar(scalar), ..) => Self::Scalar(*scalar),
            (_, Some(lanes @ 1..), Some(element)) => Self::Vector(lanes as usize, element),
            (Ty::Buffer, ..) => Self::Buffer,
            (Ty::Opaque(_), ..) => Self::Handle,
            _ if ty.as_view().is_some() => Self::View,
            _ => {
                return Err(value.loc().error(format!(
                    "a host function cannot take, return or store `{ty}`"
                )));
            }
        })
    }

    pub fn parts(self, ctx: Ctx) -> Vec<Type> {
        let number = |scalar| ctx.scalar_type(crate::emit::storage(scalar));
        match self {
            Self::Scalar(scalar) => vec![number(scalar)],
            Self::Vector(lanes, element) => vec![foreign::vector_type(lanes, number(element))],
            Self::Buffer => vec![foreign::pointer_type(ctx, 0), number(Scalar::I64)],
            Self::View | Self::Handle => vec![foreign::pointer_type(ctx, 0)],
        }
    }

    /// The types of the C parameters. A scalar of fewer than 32 bits is promoted to `int`.
    fn parameters(self, ctx: Ctx) -> Vec<Type> {
        match self {
            Self::Scalar(scalar) if scalar.bits() < 32 => vec![ctx.scalar_type(Scalar::I32)],
            Self::Vector(..) => vec![foreign::pointer_type(ctx, 0)],
            _ => self.parts(ctx),
        }
    }

    /// The size in memory.
    pub fn bytes(self, ctx: Ctx) -> u64 {
        self.parts(ctx).into_iter().map(stride).sum()
    }

    pub fn load(self, e: &Emitter, pointer: Value) -> Vec<Value> {
        let load = |(index, ty): (i64, Type)| {
            let (pointer, options) = (
                e.offset(pointer, e.i64(8 * index)),
                AccessOptions::aligned(1),
            );
            match foreign::split_vector(ty) {
                (lanes, element) if element.scalar() == Some(Scalar::I1) => e.trunci(
                    e.load(pointer, e.shaped_ty(lanes, Scalar::I8), &options),
                    Scalar::I1,
                ),
                _ => e.load(pointer, ty, &options),
            }
        };
        (0..).zip(self.parts(e.ctx())).map(load).collect()
    }

    pub fn store(self, e: &Emitter, parts: &[Value], pointer: Value) {
        let is_boolean = matches!(self, Self::Scalar(Scalar::I1) | Self::Vector(_, Scalar::I1));
        for (index, &part) in (0..).zip(parts) {
            let part = if is_boolean {
                e.extui(part, Scalar::I8)
            } else {
                part
            };
            e.store(
                part,
                e.offset(pointer, e.i64(8 * index)),
                &AccessOptions::aligned(1),
            );
        }
    }

    fn to_c(self, e: &Emitter, parts: &[Value]) -> Vec<Value> {
        match self {
            Self::Scalar(scalar) if scalar.bits() < 32 => {
                let signed = scalar.is_integer() && scalar != Scalar::I1;
                vec![e.resize(to_bits(e, parts[0]), Scalar::I32, signed)]
            }
            Self::Vector(..) => {
                let copy = e.alloca(self.bytes(e.ctx()), 16, 0);
                self.store(e, parts, copy);
                vec![copy]
            }
            _ => parts.to_vec(),
        }
    }

    fn parts_from_c(self, e: &Emitter, parameters: Vec<Value>) -> Vec<Value> {
        match self {
            Self::Scalar(scalar) if scalar.bits() < 32 => {
                vec![from_bits(e, parameters[0], e.ty(scalar))]
            }
            Self::Vector(..) => self.load(e, parameters[0]),
            _ => parameters,
        }
    }
}

fn integer_like(ty: Type) -> Scalar {
    Scalar::integer(ty.scalar().map_or(64, Scalar::bits)).expect("every width has an integer type")
}

/// A scalar or a pointer as an integer of its width.
fn to_bits(e: &Emitter, value: Value) -> Value {
    match value.mlir_type().scalar() {
        Some(_) => e.reinterpret(value, integer_like(value.mlir_type())),
        None => e.value("llvm.ptrtoint", &[value], &[], e.ty(Scalar::I64)),
    }
}

fn from_bits(e: &Emitter, bits: Value, ty: Type) -> Value {
    match ty.scalar() {
        Some(_) => e.bitcast(e.trunci(bits, integer_like(ty)), ty),
        None => e.value("llvm.inttoptr", &[bits], &[], ty),
    }
}

pub fn null(e: &Emitter) -> Value {
    e.value("llvm.mlir.zero", &[], &[], e.pointer_ty(0))
}

pub fn is_same(e: &Emitter, a: Value, b: Value) -> Value {
    e.cmpi(Eq, to_bits(e, a), to_bits(e, b))
}

pub fn is_null(e: &Emitter, pointer: Value) -> Value {
    e.cmpi(Eq, to_bits(e, pointer), e.i64(0))
}

/// The `loom_storage *` of the current function.
pub fn storage(e: &Emitter) -> Value {
    e.entry().argument(0)
}

#[derive(Clone, Debug)]
pub struct Prototype {
    /// The name in the object.
    pub name: String,
    /// Each with its name in the source, which may be empty.
    pub parameters: Vec<(String, Passed)>,
    /// The positions of the buffers and views that the function only reads.
    pub read_only: Vec<usize>,
    pub results: Vec<Passed>,
}

impl Prototype {
    fn types(&self, ctx: Ctx) -> Vec<Type> {
        let pointer = foreign::pointer_type(ctx, 0);
        let parameters = self
            .parameters
            .iter()
            .flat_map(|(_, it)| it.parameters(ctx));
        [pointer]
            .into_iter()
            .chain(parameters)
            .chain(self.results.iter().map(|_| pointer))
            .collect()
    }

    /// RISC-V keeps an `int` sign-extended in its register.
    fn extend_words(&self, function: Op) {
        let ctx = function.ctx();
        let extended = [("llvm.signext", ctx.unit())];
        let attrs = self
            .types(ctx)
            .into_iter()
            .map(|ty| ctx.dict(&extended[..(ty.scalar() == Some(Scalar::I32)).into()]));
        function.set_named_attr("arg_attrs", Some(ctx.array(&attrs.collect::<Vec<_>>())));
    }

    pub fn declare(&self, at: Builder) {
        let pointer = foreign::pointer_type(at.ctx(), 0);
        self.extend_words(symbols::declare(
            at,
            &self.name,
            &self.types(at.ctx()),
            Some(pointer),
        ));
    }

    /// Returns the entry block, which [`Prototype::leave`] ends.
    pub fn define(&self, at: Builder, linkage: Linkage) -> Block {
        let pointer = foreign::pointer_type(at.ctx(), 0);
        let (function, block) = symbols::define(
            at,
            &self.name,
            linkage,
            &self.types(at.ctx()),
            Some(pointer),
        );
        self.extend_words(function);
        block
    }

    /// The parts of each parameter of the current function.
    pub fn arguments(&self, e: &Emitter) -> Vec<Vec<Value>> {
        let mut given = e.entry().arguments().skip(1);
        let parts = |(_, it): &(String, Passed)| {
            it.parts_from_c(
                e,
                given.by_ref().take(it.parameters(e.ctx()).len()).collect(),
            )
        };
        self.parameters.iter().map(parts).collect()
    }

    pub fn leave(&self, e: &Emitter, results: &[Vec<Value>]) {
        let pointers = e
            .entry()
            .arguments()
            .skip(e.entry().argument_count() - results.len());
        for ((passed, parts), pointer) in self.results.iter().zip(results).zip(pointers) {
            passed.store(e, parts, pointer);
        }
        e.op("llvm.return", &[null(e)], &[], &[]);
    }

    /// Takes parts. It returns the reason for a failure, and where each result lies.
    pub fn start(
        &self,
        e: &Emitter,
        storage: Value,
        arguments: &[Vec<Value>],
    ) -> (Value, Vec<Value>) {
        let given = self
            .parameters
            .iter()
            .zip(arguments)
            .flat_map(|((_, it), parts)| it.to_c(e, parts));
        let pointers: Vec<_> = self
            .results
            .iter()
            .map(|it| e.alloca(it.bytes(e.ctx()), 16, 0))
            .collect();
        let operands: Vec<_> = [storage]
            .into_iter()
            .chain(given)
            .chain(pointers.clone())
            .collect();
        let failure = e.call(&self.name, &operands, &[e.pointer_ty(0)]).result(0);
        (failure, pointers)
    }

    /// Takes and returns parts. If the call fails, so does the current function.
    pub fn call(&self, e: &Emitter, arguments: &[Vec<Value>]) -> Vec<Vec<Value>> {
        let (failure, pointers) = self.start(e, storage(e), arguments);
        e.when(e.not(is_null(e, failure)), |e| {
            _ = e.call(FAULT, &[failure], &[])
        });
        self.results
            .iter()
            .zip(pointers)
            .map(|(it, pointer)| it.load(e, pointer))
            .collect()
    }

    /// Defines the function that the runtime's loader calls.
    pub fn define_for_words(&self, at: Builder, machine: &dyn Machine) {
        let pointer = foreign::pointer_type(at.ctx(), 0);
        let (_, block) = symbols::define(
            at,
            &names::words(&self.name),
            Linkage::External,
            &[pointer; 3],
            Some(pointer),
        );
        let function = Function::new(machine, block);
        let e = function.emitter(Builder::at_end(block, at.loc));
        let [mut inputs, mut outputs] =
            [1, 2].map(|it| (0..).map(move |word| e.offset(block.argument(it), e.i64(8 * word))));
        let options = AccessOptions::aligned(8);

        let mut read = |ty| {
            from_bits(
                &e,
                e.load(
                    inputs.next().expect("they never end"),
                    e.ty(Scalar::I64),
                    &options,
                ),
                ty,
            )
        };
        let argument = |(_, passed): &(String, Passed)| match *passed {
            Passed::Vector(lanes, element) => {
                vec![e.vector_of(&(0..lanes).map(|_| read(e.ty(element))).collect::<Vec<_>>())]
            }
            Passed::View => vec![[pointer, pointer].map(&mut read)[0]],
            other => other.parts(e.ctx()).into_iter().map(&mut read).collect(),
        };
        let results = self.call(
            &e,
            &self.parameters.iter().map(argument).collect::<Vec<_>>(),
        );
        for (passed, parts) in self.results.iter().zip(results) {
            let length = (*passed == Passed::View).then(|| e.i64(0));
            for (word, place) in parts
                .into_iter()
                .flat_map(|it| e.scalars(it))
                .chain(length)
                .zip(&mut outputs)
            {
                e.store(e.extui(to_bits(&e, word), Scalar::I64), place, &options);
            }
        }
        e.op("llvm.return", &[null(&e)], &[], &[]);
    }
}

pub const ALLOCATOR: &str = "malloc";

/// Fresh bytes, in a block that is linked into the current function's storage.
pub fn allocate(e: &Emitter, bytes: Value, alignment: u64) -> Value {
    let (options, word) = (AccessOptions::aligned(8), e.ty(Scalar::I64));
    let total = e.intrinsic("llvm.uadd.sat", &[bytes, e.i64(8 + alignment as i64)], word);
    let block = e.call(ALLOCATOR, &[total], &[e.pointer_ty(0)]).result(0);
    e.when(is_null(e, block), |e| {
        e.machine()
            .trap(e, "there is no memory for this allocation")
    });
    e.store(
        e.load(storage(e), e.pointer_ty(0), &options),
        block,
        &options,
    );
    e.store(block, storage(e), &options);
    symbols::align_up(e, e.offset(block, e.i64(8)), alignment)
}

/// The bytes from one value to the next in an array. An `i1` takes a byte.
pub fn stride(ty: Type) -> u64 {
    let (lanes, element) = foreign::split_vector(ty);
    lanes.unwrap_or(1) as u64 * element.scalar().map_or(8, |it| it.bytes().into())
}
