//! Functions that run on the host. Unlike a kernel, they know the lengths of their buffers, allocate
//! storage that outlives them, keep any value in a global, and may recurse.

use super::{
    KernelState, Lowered, Outcome, Prototypes, Walk,
    carrier::Carrier,
    handles::{is_handle, is_on_cells, is_owner},
    index::Interval,
    ledger::Ledger,
    memory::Buffer,
    unsupported,
};
use crate::{
    c_abi,
    c_abi::{Passed, Prototype},
    emit::{AccessOptions, Emitter, Function, machine::AddressSpace},
    foreign,
};
use loom_dialects::{Block, Builder, Dialect, Field, Kind, Op, Scalar, Value, words::Space};
use loom_passes::Facts;

/// Lowers `body`, a block of the symbol `source`, into the function that `entry` starts. The first
/// operands of its terminator are the results.
pub fn lower_host_function(
    state: &KernelState,
    (source, body): (Op, Block),
    prototype: &Prototype,
    entry: Block,
) -> Outcome {
    let function = Function::new(state.machine, entry);
    let e = function.emitter(Builder::at_end(entry, source.loc()));
    let mut walk = Walk::new(state, Facts::of(source), false);
    walk.start_sanitizing_function(source);
    walk.receive(
        &e,
        source,
        &body.arguments().collect::<Vec<_>>(),
        prototype.arguments(&e),
    )?;
    let mut handles = 0;
    source.walk(&mut |op| {
        let has_object = |value: &Value| value.ty().object().is_some();
        handles += op.own_values().into_iter().filter(has_object).count() as u64;
    });
    walk.ledger = (handles > 0).then(|| Ledger::open(&e, handles));
    for owner in body.arguments().filter(is_owner) {
        walk.gain(&e, owner);
    }
    let end = walk.block(&e, body)?;
    let results: Vec<_> = end.operands().take(prototype.results.len()).collect();
    prototype.leave(&e, &walk.send(&e, end, &results)?);
    if let Some(ledger) = &walk.ledger {
        let mut faults = Vec::new();
        for op in entry.ops() {
            op.walk(&mut |it| faults.extend(c_abi::symbols::is_fault(it).then_some(it)));
        }
        for fault in faults {
            ledger.release_all(&function.emitter(Builder::before(fault)));
        }
    }
    Ok(())
}

fn carrier_of(e: &Emitter, value: Value) -> Outcome<Carrier> {
    Ok(match Passed::of(value)? {
        Passed::Scalar(scalar) if scalar.is_address() => Carrier::Index(Interval::I64),
        Passed::Buffer => Carrier::Sized,
        Passed::View => Carrier::Pointer(AddressSpace::Generic),
        other => Carrier::Number(other.parts(e.ctx())[0]),
    })
}

impl Walk<'_> {
    fn send(&mut self, e: &Emitter, op: Op, values: &[Value]) -> Outcome<Vec<Vec<Value>>> {
        values
            .iter()
            .map(|&value| self.pack(e, op, &[carrier_of(e, value)?], &[value]))
            .collect()
    }

    fn receive(
        &mut self,
        e: &Emitter,
        op: Op,
        values: &[Value],
        parts: Vec<Vec<Value>>,
    ) -> Outcome {
        let carriers = values
            .iter()
            .map(|it| carrier_of(e, *it))
            .collect::<Outcome<Vec<_>>>()?;
        self.unpack(e, op, &carriers, (values, parts.into_iter().flatten()))
    }

    /// `None` for an op that means the same in a kernel.
    pub(super) fn host_op(
        &mut self,
        e: &Emitter,
        op: Op,
        prototypes: &Prototypes,
    ) -> Option<Outcome> {
        use Kind::*;
        let kind = op.kind()?;
        let only_in_kernels = || {
            Err(op.error(format!(
                "`{}` needs a kernel, and this function runs on the host",
                op.name()
            )))
        };
        Some(match kind {
            FuncCall => self.host_call(e, op, prototypes),
            BufferAlloca | BufferAllocaInit if Space::of(op) == Space::Workgroup => {
                only_in_kernels()
            }
            GlobalLoad | GlobalStore => return self.host_global(e, op),
            KernelAssert | KernelPrint => return None,
            _ if kind.dialect() == Dialect::Ref || is_on_cells(op) => self.handle_op(e, op, kind),
            VectorMma
            | VectorFragmentLoad
            | VectorFragmentStore
            | VectorFragmentRepack
            | VectorFragmentCoordinates
            | VectorFragmentReduce
            | LowInvoke => only_in_kernels(),
            _ if kind.dialect() == Dialect::Kernel => only_in_kernels(),
            _ => return None,
        })
    }

    fn host_call(&mut self, e: &Emitter, op: Op, prototypes: &Prototypes) -> Outcome {
        let arguments = self.send(e, op, &op.values(Field::Arguments))?;
        for owner in op.values(Field::Arguments).into_iter().filter(is_owner) {
            self.part_with(e, owner);
        }
        let results = prototypes[&op.word(Field::Callee)].call(e, &arguments);
        self.receive(e, op, &op.results().collect::<Vec<_>>(), results)?;
        op.results()
            .filter(is_handle)
            .for_each(|it| self.gain(e, it));
        Ok(())
    }

    pub(super) fn host_storage(
        &mut self,
        e: &Emitter,
        length: &super::Linear,
        alignment: u64,
    ) -> Buffer {
        let base = c_abi::allocate(e, self.integers.wide(e, length), alignment);
        Buffer {
            alignment,
            length: Some(length.clone()),
            ..Buffer::at(base, AddressSpace::Private)
        }
    }

    /// `None` for read-only data and for a scalar with a first value, which a kernel can use too.
    fn host_global(&mut self, e: &Emitter, op: Op) -> Option<Outcome> {
        let global = self.kernel.symbols.source[&op.word(Field::Symbol)];
        let value = op.optional(Field::Value).unwrap_or_else(|| op.result(0));
        let is_scalar = value.mlir_type().scalar().is_some();
        let is_shared =
            is_scalar && (global.is_set(Field::Value) || global.is(Kind::GlobalVariable));
        (!is_shared && !global.is(Kind::GlobalRodataDef))
            .then(|| self.access_global(e, op, global, value))
    }

    /// A global that starts as zeros, and so a buffer as null.
    fn access_global(&mut self, e: &Emitter, op: Op, global: Op, value: Value) -> Outcome {
        if global.is(Kind::GlobalRodataDecl)
            || global.is_set(Field::Value)
            || global.returns().len() > 1
        {
            return Err(unsupported(
                op,
                "the global is only declared, has dynamic extents, or is no scalar and has a first value",
            ));
        }
        if value.ty().object().is_some() {
            return Err(unsupported(op, "a global cannot hold a `ref` or a `ptr`"));
        }
        let (passed, ctx) = (Passed::of(value)?, e.ctx());
        let pointer = self.global_for(e, (global, AddressSpace::Global), || {
            let zeros = vec![0; passed.bytes(ctx) as usize];
            (
                foreign::array_type(e.ty(Scalar::I8), zeros.len() as u64),
                vec![("value", foreign::byte_string(ctx, &zeros))],
            )
        });
        if op.is(Kind::GlobalLoad) {
            return self.receive(e, op, &[value], vec![passed.load(e, pointer)]);
        }
        passed.store(e, &self.send(e, op, &[value])?[0], pointer);
        // The global may now hold any of the call's allocations, so its caller must free none.
        if matches!(self.lowered(value), Lowered::Buffer(_) | Lowered::View(_)) {
            e.store(
                c_abi::null(e),
                c_abi::storage(e),
                &AccessOptions::aligned(8),
            );
        }
        Ok(())
    }
}
