//! Emits into the host code around Loom's kernels: arguments as bits, calls, and checks.

use crate::{
    c_abi::symbols::{self, Linkage},
    foreign,
};
use loom_dialects::{
    Attr, Block, Builder, Ctx, Diagnostic, Op, Scalar, Type, Value, words::IntPredicate,
};

/// The function that takes a message, and ends the process unless that is null.
const CHECK: &str = "loom.check";

pub type Emitted<T = ()> = Result<T, Diagnostic>;

/// A place in a function of another dialect.
#[derive(Clone, Copy)]
pub struct HostCode {
    module: Op,
    pub at: Builder,
}

impl HostCode {
    pub fn before(op: Op, module: Op) -> Self {
        (["arith", "llvm", "memref", "scf"].into_iter()).for_each(|it| op.ctx().load_dialect(it));
        let at = Builder::before(op);
        Self { module, at }
    }

    pub fn at_end(&self, block: Block) -> Self {
        let at = Builder::at_end(block, self.at.loc);
        Self { at, ..*self }
    }

    pub fn ctx(&self) -> Ctx {
        self.at.ctx()
    }

    pub fn ty(&self, scalar: Scalar) -> Type {
        self.ctx().scalar_type(scalar)
    }

    pub fn pointer_ty(&self) -> Type {
        foreign::pointer_type(self.ctx(), 0)
    }

    pub fn effect(&self, name: &str, operands: &[Value]) {
        self.at.foreign(name, operands, &[], &[], 0);
    }

    pub fn value(&self, name: &str, operands: &[Value], attrs: &[(&str, Attr)], ty: Type) -> Value {
        self.at.foreign(name, operands, attrs, &[ty], 0).result(0)
    }

    pub fn cast(&self, name: &str, value: Value, ty: Type) -> Value {
        self.value(name, &[value], &[], ty)
    }

    pub fn binary(&self, name: &str, a: Value, b: Value) -> Value {
        self.value(name, &[a, b], &[], a.mlir_type())
    }

    pub fn int(&self, scalar: Scalar, value: i64) -> Value {
        let ty = self.ty(scalar);
        self.value("arith.constant", &[], &[("value", ty.int_attr(value))], ty)
    }

    pub fn compare(&self, predicate: IntPredicate, a: Value, b: Value) -> Value {
        let predicate = [("predicate", self.ctx().int(predicate as i64))];
        self.value("arith.cmpi", &[a, b], &predicate, self.ty(Scalar::I1))
    }

    pub fn null(&self) -> Value {
        self.value("llvm.mlir.zero", &[], &[], self.pointer_ty())
    }

    pub fn is_set(&self, pointer: Value) -> Value {
        let address = self.cast("llvm.ptrtoint", pointer, self.ty(Scalar::I64));
        self.compare(IntPredicate::Ne, address, self.int(Scalar::I64, 0))
    }

    pub fn offset(&self, pointer: Value, bytes: Value) -> Value {
        let attrs = [
            ("elem_type", foreign::type_attr(self.ty(Scalar::I8))),
            ("rawConstantIndices", self.ctx().i32s(&[i32::MIN])),
        ];
        let ty = self.pointer_ty();
        self.value("llvm.getelementptr", &[pointer, bytes], &attrs, ty)
    }

    /// A field of a block of arguments, which is aligned to 4.
    pub fn store(&self, value: Value, block: Value, offset: u32) {
        let place = self.offset(block, self.int(Scalar::I64, offset.into()));
        let aligned = [("alignment", self.ctx().int(4))];
        (self.at).foreign("llvm.store", &[value, place], &aligned, &[], 0);
    }

    pub fn load(&self, ty: Type, block: Value, offset: u32) -> Value {
        let place = self.offset(block, self.int(Scalar::I64, offset.into()));
        self.cast("llvm.load", place, ty)
    }

    /// A scalar in the low bits of an integer.
    pub fn to_bits(self, value: Value, integer: Scalar) -> Value {
        match value.mlir_type().scalar() {
            Some(own) if own == integer => value,
            Some(own) if own.is_float() => {
                let bits = self.cast("arith.bitcast", value, self.integer_like(own));
                self.to_bits(bits, integer)
            }
            Some(own) if own.is_integer() => self.cast("arith.extui", value, self.ty(integer)),
            _ => self.cast("arith.index_cast", value, self.ty(integer)),
        }
    }

    /// The scalar in the low bits of an `i64`.
    pub fn scalar_in(&self, word: Value, scalar: Scalar) -> Value {
        let bits = || match scalar.bits() {
            64 => word,
            _ => self.cast("arith.trunci", word, self.integer_like(scalar)),
        };
        match scalar {
            _ if scalar.is_float() => self.cast("arith.bitcast", bits(), self.ty(scalar)),
            _ if scalar.is_integer() => bits(),
            _ => self.cast("arith.index_cast", word, self.ty(scalar)),
        }
    }

    fn integer_like(&self, scalar: Scalar) -> Type {
        self.ty(Scalar::integer(scalar.bits()).expect("every width has an integer type"))
    }

    fn top(&self) -> Builder {
        Builder::at_end(self.module.body(), self.at.loc)
    }

    fn address_of(&self, global: &str) -> Value {
        let name = [("global_name", self.ctx().symbol(global))];
        self.value("llvm.mlir.addressof", &[], &name, self.pointer_ty())
    }

    /// Declares a symbol of the process, unless the module has done so in the same way.
    fn declare(&self, kind: &str, name: &str, attrs: &[(&str, Attr)]) -> Emitted {
        let is_same = |op: Op| attrs.iter().all(|it| op.named_attr(it.0) == Some(it.1));
        match self.module.find_symbol(name) {
            Some(known) if known.mlir_name() == kind && is_same(known) => Ok(()),
            Some(other) => Err(other.error(format!(
                "the code that runs Loom's kernels needs the name '@{name}' for an `{kind}` of its own"
            ))),
            None => {
                let named = [&[("sym_name", self.ctx().string(name))], attrs].concat();
                self.top().foreign(kind, &[], &named, &[], 1);
                Ok(())
            }
        }
    }

    /// The `i64` in a global of the process.
    pub fn global(&self, name: &str) -> Emitted<Value> {
        let ty = self.ty(Scalar::I64);
        let attrs = [
            ("global_type", foreign::type_attr(ty)),
            ("linkage", foreign::external_linkage(self.ctx())),
        ];
        self.declare("llvm.mlir.global", name, &attrs)?;
        Ok(self.cast("llvm.load", self.address_of(name), ty))
    }

    /// Calls a function of the process.
    pub fn call(&self, name: &str, arguments: &[Value], result: Option<Type>) -> Emitted<Op> {
        let parameters = Vec::from_iter(arguments.iter().map(|it| it.mlir_type()));
        let ty = foreign::type_attr(foreign::function_type(self.ctx(), &parameters, result));
        self.declare("llvm.func", name, &[("function_type", ty)])?;
        Ok(self.call_declared(name, arguments, result))
    }

    fn call_declared(&self, name: &str, arguments: &[Value], result: Option<Type>) -> Op {
        let ctx = self.ctx();
        let attrs = [
            ("callee", ctx.symbol(name)),
            ("op_bundle_sizes", ctx.i32s(&[])),
            (
                "operandSegmentSizes",
                ctx.i32s(&[arguments.len() as i32, 0]),
            ),
        ];
        (self.at).foreign("llvm.call", arguments, &attrs, result.as_slice(), 0)
    }

    /// Calls a function of ours that takes a pointer and returns nothing. On its first use, `define`
    /// is given its entry block.
    pub fn call_helper(
        &self,
        name: &str,
        pointer: Value,
        define: impl FnOnce(Self, Block) -> Emitted,
    ) -> Emitted {
        if self.module.find_symbol(name).is_none() {
            let parameters = [self.pointer_ty()];
            let (_, entry) =
                symbols::define(self.top(), name, Linkage::Internal, &parameters, None);
            define(self.at_end(entry), entry)?;
        }
        self.call(name, &[pointer], None).map(drop)
    }

    pub fn branch(&self, condition: Value, successors: [Block; 2]) {
        let sizes = [("operandSegmentSizes", self.ctx().i32s(&[1, 0, 0]))];
        (self.at).foreign_branch("llvm.cond_br", &[condition], &sizes, &successors);
    }

    fn string(&self, text: &str) -> Value {
        let taken = self.module.body().ops().count();
        let mut names = (taken..).map(|it| format!("loom.text.{it}"));
        let name = names.find(|it| self.module.find_symbol(it).is_none());
        let (name, text) = (name.expect("some name is free"), format!("{text}\0"));
        symbols::define_bytes(self.top(), &name, Linkage::Internal, text.as_bytes(), 1);
        self.address_of(&name)
    }

    /// Unless `failure` is null, prints it and ends the process with the status 1.
    ///
    /// `cf.assert` takes no such pointer, and aborts with its message still in a buffer.
    pub fn check(&self, failure: Value) -> Emitted {
        self.call_helper(CHECK, failure, |code, entry| {
            let [failed, passed] = [(); 2].map(|()| entry.region().add_empty_block());
            code.branch(code.is_set(entry.argument(0)), [failed, passed]);
            code.at_end(passed).effect("llvm.return", &[]);

            let (code, int) = (code.at_end(failed), code.ty(Scalar::I32));
            code.call("fflush", &[code.null()], Some(int))?;
            let print = foreign::variadic_function_type(&[int, code.pointer_ty()], int);
            let print = foreign::type_attr(print);
            code.declare("llvm.func", "dprintf", &[("function_type", print)])?;
            let (stream, format) = (code.int(Scalar::I32, 2), code.string("error: %s\n"));
            let call =
                code.call_declared("dprintf", &[stream, format, entry.argument(0)], Some(int));
            call.set_named_attr("var_callee_type", Some(print));
            // `exit` would wait for the threads of MLIR's async runtime, and this may be one.
            code.call("_Exit", &[code.int(Scalar::I32, 1)], None)?;
            code.effect("llvm.unreachable", &[]);
            Ok(())
        })
    }

    /// Fails as [`Self::check`] does, with this place in the source, unless `condition` holds.
    pub fn require(&self, condition: Value, message: &str) -> Emitted {
        let place = (self.at.loc.span()).map_or(String::new(), |span| format!("{span}: "));
        let choices = [condition, self.null(), self.string(&(place + message))];
        self.check(self.value("llvm.select", &choices, &[], self.pointer_ty()))
    }
}
