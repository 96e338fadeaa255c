//! Where buffers come from: allocations, read-only data and globals. And what is assumed of them.

use super::{Buffer, fresh::Slots};
use crate::{
    emit::{AccessOptions, Emitter, machine::AddressSpace},
    foreign, values,
    walk::{Lowered, Outcome, WORKGROUP_ALIGNMENT, Walk, index::Linear, number_type, unsupported},
};
use loom_dialects::{
    Attr, Builder, Field, Kind, Op, Scalar, Ty, Type, Value,
    words::{Ordering, Scope, Space},
};

/// The most private memory that one invocation can have on every processor.
const PRIVATE_LIMIT: u64 = 128 << 10;

impl Walk<'_> {
    pub(in crate::walk) fn storage_op(&mut self, e: &Emitter, op: Op) -> Outcome {
        use Kind::*;
        let kind = op.kind().expect("the op is Loom's");
        let buffer = match kind {
            BufferView
            | ViewRefine
            | ViewBitcast
            | EncodingLayoutStrided
            | EncodingLayoutDense
            | EncodingDefine => return self.describe(e, op, kind),
            BufferAssumeNoalias => {
                self.assume_disjoint(op);
                return Ok(());
            }
            BufferAssumeAlignment | BufferAssumeMemorySpace => {
                for (index, result) in op.results().enumerate() {
                    let assumed = self.assumed(op, index);
                    self.bind(result, Lowered::Buffer(Box::new(assumed)));
                }
                return Ok(());
            }
            BufferAlloca => self.allocate(e, op, self.linear_at(op.value(Field::Bytes), op))?,
            BufferAllocaInit => self.allocate_initialized(e, op)?,
            BufferConstant => self.read_only_data(e, op),
            BufferAdvance => {
                let source = self.buffer(op.value(Field::Buffer));
                let bytes = self.linear_at(op.value(Field::Bytes), op);
                Buffer {
                    length: source.length.as_ref().map(|it| it.minus(&bytes)),
                    ..source.advanced(&bytes)
                }
            }
            BufferNull => {
                // Only a generic null converts to that of any space that it may meet.
                let ty = e.pointer_ty(e.machine().address_space(AddressSpace::Generic));
                let null = e.value("llvm.mlir.zero", &[], &[], ty);
                Buffer {
                    length: Some(0.into()),
                    ..Buffer::at(null, AddressSpace::Generic)
                }
            }
            BufferPack => {
                self.pack_ranges(e, op);
                return Ok(());
            }
            BufferLength => {
                let length = self.buffer(op.value(Field::Buffer)).length;
                let why = "a kernel is given its buffers as pointers, without their lengths";
                self.define_linear(e, op.result(0), length.ok_or_else(|| unsupported(op, why))?);
                return Ok(());
            }
            BufferFence => {
                e.fence(Ordering::of(op), Scope::of(op));
                if Scope::of(op) == Scope::Subgroup {
                    e.machine().keep_in_step(e);
                }
                return Ok(());
            }
            GlobalLoad | GlobalStore => return self.global_access(e, op),
            _ => return self.byte_op(e, op, kind),
        };
        self.bind(op.result(0), Lowered::Buffer(Box::new(buffer)));
        Ok(())
    }

    fn assumed(&self, op: Op, index: usize) -> Buffer {
        let mut buffer = self.buffer(op.operand(index));
        buffer.invariant |= Space::find(op) == Some(Space::Constant);
        if let Some(alignment) = op.int(Field::MinimumAlignment)
            && buffer.offset.divisor().is_multiple_of(alignment as u64)
        {
            buffer.alignment = buffer.alignment.max(alignment as u64);
        }
        buffer
    }

    /// Each `buffer.assume.noalias` has scopes of its own: two inlined copies of a function may be
    /// given the same buffer in different roles. LLVM takes a scope to hold across all trips of a
    /// loop, so a buffer that may change from one to the next gets none.
    fn assume_disjoint(&mut self, op: Op) {
        let ctx = op.ctx();
        let buffers: Vec<_> = op.declared_operands().map(|it| self.buffer(it)).collect();
        let scopes = foreign::alias_scopes(ctx, buffers.len());
        for ((result, buffer), own) in op.results().zip(&buffers).zip(&scopes) {
            let others = buffers
                .iter()
                .zip(&scopes)
                .filter(|it| it.0.base != buffer.base && it.0.is_steady && buffer.is_steady);
            let others: Vec<_> = others.map(|it| *it.1).collect();
            let scopes = (!others.is_empty()).then(|| (ctx.array(&[*own]), ctx.array(&others)));
            let scopes = scopes.or(buffer.scopes);
            self.bind(
                result,
                Lowered::Buffer(Box::new(Buffer {
                    scopes,
                    ..buffer.clone()
                })),
            );
        }
    }

    pub(in crate::walk) fn workgroup_memory(&mut self, e: &Emitter) -> Value {
        *self
            .workgroup_memory
            .get_or_insert_with(|| e.machine().workgroup_memory(&e.prologue()))
    }

    /// Fresh workgroup memory for `op`.
    pub(in crate::walk) fn workgroup_buffer(
        &mut self,
        e: &Emitter,
        op: Op,
        bytes: u64,
        alignment: u64,
    ) -> Buffer {
        let offset = self.kernel.reserve(op, bytes, alignment);
        Buffer {
            offset: (offset as i64).into(),
            alignment: WORKGROUP_ALIGNMENT,
            ..Buffer::at(self.workgroup_memory(e), AddressSpace::Workgroup)
        }
    }

    fn allocate(&mut self, e: &Emitter, op: Op, length: Linear) -> Outcome<Buffer> {
        if op.optional(Field::Pool).is_some() {
            return Err(unsupported(op, "a kernel has no pools"));
        }
        let alignment = op.int(Field::Align).unwrap_or(1) as u64;
        if self.kernel.host.is_some() {
            return Ok(self.host_storage(e, &length, alignment));
        }
        let proven = op
            .optional(Field::Bytes)
            .map(|it| self.facts.range_at(it, op).high);
        let most = length.range().high.min(proven.unwrap_or(i64::MAX).into());
        let bytes = u32::try_from(most.max(0)).map(u64::from).map_err(|_| {
            op.error("the size of this allocation has no proven bound below 4 GiB; assume a `range` for it")
        })?;
        let holders = self.holders_of(op);
        let slots = Slots::new(
            self.kernel.stages.bytes(op, bytes),
            alignment,
            holders.len(),
        );
        let bytes = slots.bytes();
        let buffer = match Space::of(op) {
            Space::Workgroup => self.workgroup_buffer(e, op, bytes, alignment),
            Space::Private => {
                let total = self.kernel.private_bytes.get() + bytes.max(alignment);
                if total >= PRIVATE_LIMIT {
                    let limit = format!("and must stay below {PRIVATE_LIMIT}");
                    return Err(op.error(format!(
                        "an invocation needs {total} bytes of private memory, {limit}"
                    )));
                }
                self.kernel.private_bytes.set(total);
                let base = e.machine().private_memory(e, bytes, alignment);
                Buffer {
                    alignment,
                    ..Buffer::at(base, AddressSpace::Private)
                }
            }
            other => return Err(op.error(format!("a kernel cannot allocate `{other}` memory"))),
        };
        Ok(Buffer {
            length: Some(length),
            stage: self.open_stage(e, op, &buffer),
            ..self.free_slot(e, buffer, slots, &holders)
        })
    }

    /// Every invocation writes the same bytes, which spares them a way to divide the work.
    fn allocate_initialized(&mut self, e: &Emitter, op: Op) -> Outcome<Buffer> {
        let data = self.read_only_data(e, op);
        let length = data.length.clone().expect("read-only data has a length");
        let buffer = self.allocate(e, op, length.clone())?;
        let meet = |e: &Emitter| {
            if buffer.space == AddressSpace::Workgroup {
                e.machine().barrier(
                    e,
                    Scope::Workgroup,
                    AddressSpace::Workgroup,
                    Ordering::AcqRel,
                );
            }
        };
        if self.integers.depth > 0 {
            meet(e);
        }
        self.copy_bytes(e, &data, &buffer, &length);
        meet(e);
        Ok(buffer)
    }

    /// The address of the lowered global that stands for `source`. `describe` gives its type and its
    /// other attributes.
    pub(in crate::walk) fn global_for(
        &self,
        e: &Emitter,
        (source, space): (Op, AddressSpace),
        describe: impl FnOnce() -> (Type, Vec<(&'static str, Attr)>),
    ) -> Value {
        let (ctx, symbols) = (e.ctx(), self.kernel.symbols);
        let space = e.machine().address_space(space);
        let mut globals = symbols.globals.borrow_mut();
        let name = format!(
            "{}.data.{}",
            source.symbol_name().as_deref().unwrap_or("constant"),
            globals.len()
        );
        let name = globals.entry(source).or_insert_with(|| {
            let (ty, mut attrs) = describe();
            attrs.extend([
                ("sym_name", ctx.string(&name)),
                ("global_type", foreign::type_attr(ty)),
                ("linkage", foreign::internal_linkage(ctx)),
                ("addr_space", e.ty(Scalar::I32).int_attr(space.into())),
            ]);
            let start = Builder::at_start(symbols.lowered.block(), source.loc());
            start.foreign("llvm.mlir.global", &[], &attrs, &[], 1);
            name
        });
        e.address_of(name, space)
    }

    /// The bytes of `source`, which is a `buffer.constant` or the like.
    fn read_only_data(&mut self, e: &Emitter, source: Op) -> Buffer {
        let ctx = e.ctx();
        let data = source
            .attr(Field::Data)
            .and_then(Attr::bytes)
            .unwrap_or_default();
        let alignment = source.int(Field::Align).unwrap_or(1).max(16);
        let base = self.global_for(e, (source, AddressSpace::Constant), || {
            let attrs = vec![
                ("constant", ctx.unit()),
                ("value", foreign::byte_string(ctx, &data)),
                ("alignment", ctx.int(alignment)),
            ];
            (
                foreign::array_type(e.ty(Scalar::I8), data.len() as u64),
                attrs,
            )
        });
        Buffer {
            alignment: alignment as u64,
            length: Some((data.len() as i64).into()),
            invariant: true,
            ..Buffer::at(base, AddressSpace::Constant)
        }
    }

    fn global_access(&mut self, e: &Emitter, op: Op) -> Outcome {
        let global = self.kernel.symbols.source[&op.word(Field::Symbol)];
        if global.is(Kind::GlobalRodataDef) {
            let data = self.read_only_data(e, global);
            self.bind(op.result(0), Lowered::Buffer(Box::new(data)));
            return Ok(());
        }
        let Some(Ty::Scalar(scalar)) = global.returns().first().map(|it| it.ty()) else {
            return Err(unsupported(
                op,
                "a kernel can use only scalar globals and defined read-only data",
            ));
        };
        let initial = match global.literal(Field::Value) {
            Some(literal) => e.constant(e.ty(scalar), values::stored_literal(scalar, literal)),
            None if global.is(Kind::GlobalVariable) => e.int(scalar, 0),
            None => {
                return Err(unsupported(
                    op,
                    "no initializer runs on the device to set this constant",
                ));
            }
        };
        if global.is(Kind::GlobalConstant) && op.is(Kind::GlobalLoad) {
            self.define(e, op.result(0), initial);
            return Ok(());
        }
        let ty = number_type(e, &scalar.into());
        let pointer = self.global_for(e, (global, AddressSpace::Global), || {
            let value = initial
                .defining_op()
                .and_then(|constant| constant.named_attr("value"));
            (
                ty,
                value.map(|value| ("value", value)).into_iter().collect(),
            )
        });
        let options = AccessOptions::aligned(scalar.bytes().into());
        match op.optional(Field::Value) {
            Some(value) => e.store(self.number(e, value), pointer, &options),
            None => self.define(e, op.result(0), e.load(pointer, ty, &options)),
        }
        Ok(())
    }

    fn pack_ranges(&mut self, e: &Emitter, op: Op) {
        let alignments = op.ints(Field::Alignments);
        let round_up = |walk: &mut Self, end: &Linear, alignment: i64| {
            walk.integers
                .quotient(e, &end.shifted(alignment - 1), &alignment.into())
                .times(alignment)
        };
        let mut end = Linear::from(0);
        for (index, size) in op.values(Field::Values).into_iter().enumerate() {
            let start = round_up(self, &end, alignments[index]);
            end = start.plus(&self.linear(size));
            self.define_linear(e, op.result(index + 1), start);
        }
        let total = round_up(self, &end, alignments.into_iter().max().unwrap_or(1));
        self.define_linear(e, op.result(0), total);
    }
}
