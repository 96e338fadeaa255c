//! Pointers and accesses, in the `llvm` dialect. Memrefs would refuse Loom's strided views.

use super::Emitter;
use crate::foreign;
use loom_dialects::{
    Attr, Op, Scalar, Type, Value,
    words::{CacheScope, Ordering, Scope},
};
use smallvec::SmallVec;

#[derive(Clone, Copy, Debug)]
pub struct Atomic {
    pub ordering: Ordering,
    pub scope: Scope,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct AccessOptions {
    /// In bytes, a power of two.
    pub alignment: u64,
    pub volatile: bool,
    pub nontemporal: bool,
    pub cache_scope: Option<CacheScope>,
    /// Nothing writes the memory during the launch.
    pub invariant: bool,
    pub atomic: Option<Atomic>,
    /// The alias scopes that the access is in, and those that it cannot alias.
    pub scopes: Option<(Attr, Attr)>,
}

impl AccessOptions {
    pub fn aligned(alignment: u64) -> Self {
        Self {
            alignment,
            ..Self::default()
        }
    }
}

type Attrs = SmallVec<[(&'static str, Attr); 4]>;

impl Emitter<'_> {
    pub fn pointer_ty(&self, address_space: u32) -> Type {
        foreign::pointer_type(self.ctx(), address_space)
    }

    /// `pointer` plus a signed number of bytes.
    pub fn offset(&self, pointer: Value, bytes: Value) -> Value {
        if self.literal(bytes).and_then(|it| it.int()) == Some(0) {
            return pointer;
        }
        let attrs = [
            ("elem_type", foreign::type_attr(self.ty(Scalar::I8))),
            ("rawConstantIndices", self.ctx().i32s(&[i32::MIN])),
        ];
        self.value(
            "llvm.getelementptr",
            &[pointer, bytes],
            &attrs,
            pointer.mlir_type(),
        )
    }

    /// The same place, seen from another address space.
    pub fn cast_pointer(&self, pointer: Value, ty: Type) -> Value {
        if pointer.mlir_type() == ty {
            return pointer;
        }
        self.value("llvm.addrspacecast", &[pointer], &[], ty)
    }

    /// Bytes in the function's frame.
    pub fn alloca(&self, bytes: u64, alignment: u64, address_space: u32) -> Value {
        let ctx = self.ctx();
        let attrs = [
            ("alignment", ctx.int(alignment as i64)),
            (
                "elem_type",
                foreign::type_attr(foreign::array_type(self.ty(Scalar::I8), bytes)),
            ),
        ];
        self.prologue().value(
            "llvm.alloca",
            &[self.i32(1)],
            &attrs,
            self.pointer_ty(address_space),
        )
    }

    pub fn address_of(&self, global: &str, address_space: u32) -> Value {
        let name = [("global_name", self.ctx().symbol(global))];
        self.value(
            "llvm.mlir.addressof",
            &[],
            &name,
            self.pointer_ty(address_space),
        )
    }

    fn ordering_attr(&self, ordering: Ordering) -> Attr {
        // The cases of `llvm::AtomicOrdering`.
        self.ctx().int(match ordering {
            Ordering::Relaxed => 2,
            Ordering::Acquire => 4,
            Ordering::Release => 5,
            Ordering::AcqRel => 6,
            Ordering::SeqCst => 7,
        })
    }

    /// The attributes of an access, with its ordering under the name `ordering`.
    fn access_attrs(&self, options: &AccessOptions, ordering: &'static str) -> Attrs {
        let ctx = self.ctx();
        let mut attrs = Attrs::new();
        attrs.push(("alignment", ctx.int(options.alignment as i64)));
        if let Some((inside, outside)) = options.scopes {
            attrs.extend([("alias_scopes", inside), ("noalias_scopes", outside)]);
        }
        if options.volatile {
            attrs.push(("volatile_", ctx.unit()));
        }
        // A CPU's streaming stores are not ordered by its atomics, and LLVM crashes on a narrow such load.
        if options.nontemporal && options.atomic.is_none() && !self.machine().runs_in_turn() {
            attrs.push(("nontemporal", ctx.unit()));
        }
        if let Some(scope) = options.cache_scope.filter(|_| options.atomic.is_none()) {
            attrs.extend(self.machine().cache_hint(ctx, scope));
        }
        if let Some(atomic) = options.atomic {
            attrs.push((ordering, self.ordering_attr(atomic.ordering)));
            attrs.extend(self.sync_scope(atomic.scope));
        }
        attrs
    }

    fn sync_scope(&self, scope: Scope) -> Option<(&'static str, Attr)> {
        Some((
            "syncscope",
            self.ctx().string(self.machine().sync_scope(scope)?),
        ))
    }

    pub fn load(&self, pointer: Value, ty: Type, options: &AccessOptions) -> Value {
        let mut attrs = self.access_attrs(options, "ordering");
        if options.invariant && !options.volatile && options.atomic.is_none() {
            attrs.push(("invariant", self.ctx().unit()));
        }
        self.value("llvm.load", &[pointer], &attrs, ty)
    }

    pub fn store(&self, value: Value, pointer: Value, options: &AccessOptions) {
        self.op(
            "llvm.store",
            &[value, pointer],
            &self.access_attrs(options, "ordering"),
            &[],
        );
    }

    /// `operation` is a case of MLIR's `LLVM::AtomicBinOp`. The result is the old value.
    pub fn atomic_update(
        &self,
        operation: i64,
        pointer: Value,
        value: Value,
        options: &AccessOptions,
    ) -> Op {
        let mut attrs = self.access_attrs(options, "ordering");
        attrs.push(("bin_op", self.ctx().int(operation)));
        self.op(
            "llvm.atomicrmw",
            &[pointer, value],
            &attrs,
            &[value.mlir_type()],
        )
    }

    /// Compares and exchanges the integers `[expected, new]`, and returns the old value.
    pub fn compare_exchange(
        &self,
        pointer: Value,
        [expected, new]: [Value; 2],
        failure: Ordering,
        options: &AccessOptions,
    ) -> Value {
        let mut attrs = self.access_attrs(options, "success_ordering");
        attrs.push(("failure_ordering", self.ordering_attr(failure)));
        let outcome = foreign::struct_type(self.ctx(), &[new.mlir_type(), self.ty(Scalar::I1)]);
        let outcome = self.value("llvm.cmpxchg", &[pointer, expected, new], &attrs, outcome);
        self.member(outcome, 0, new.mlir_type())
    }

    pub fn fence(&self, ordering: Ordering, scope: Scope) -> Op {
        let mut attrs = vec![("ordering", self.ordering_attr(ordering))];
        attrs.extend(self.sync_scope(scope));
        self.op("llvm.fence", &[], &attrs, &[])
    }
}
