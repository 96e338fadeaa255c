//! Ops on raw bytes, and asynchronous transfers.

use super::{Buffer, View};
use crate::{
    emit::{
        AccessOptions, Emitter,
        machine::{AddressSpace, Coordinate},
    },
    walk::{
        Lowered, Outcome, Walk,
        index::{Interval, Linear},
        unsupported,
    },
};
use loom_dialects::{
    Field, Kind, Op, Scalar, Value,
    words::{
        IntPredicate,
        IntPredicate::{Eq, Ugt, Ult},
    },
};

/// A constant number of bytes up to this is moved without a loop.
const STRAIGHT_COPY: i64 = 256;

/// Moves a run of elements from the first pointer to the second.
fn move_run(
    e: &Emitter,
    ty: loom_dialects::Type,
    from: (Value, AccessOptions),
    to: (Value, AccessOptions),
) {
    e.store(e.load(from.0, ty, &from.1), to.0, &to.1);
}

impl Walk<'_> {
    fn byte_address(
        &mut self,
        e: &Emitter,
        buffer: &Buffer,
        position: &Linear,
    ) -> (Value, AccessOptions) {
        self.element_address(e, &View::flat(buffer.clone(), Scalar::I8), position)
    }

    /// The buffer from the byte that the fields `buffer` and `offset` of `op` name.
    fn buffer_from(&self, op: Op, buffer: Field, offset: Field) -> Buffer {
        self.buffer(op.value(buffer))
            .advanced(&self.linear_at(op.value(offset), op))
    }

    /// Runs `body` for each number below `count`, with carried values.
    fn for_each_below(
        &mut self,
        e: &Emitter,
        (count, inits): (&Linear, &[Value]),
        body: impl FnOnce(&mut Self, &Emitter, Linear, &[Value]) -> Vec<Value>,
    ) -> Vec<Value> {
        let narrow = count.range().within(Interval::I32);
        let bounds = [&0.into(), count, &1.into()].map(|it| self.integers.sized(e, it, narrow));
        e.count(bounds, inits, |e, index, carried| {
            let range = Interval::new(0, (count.range().high - 1).max(0));
            let index = self.integers.atom(index, range, true);
            body(self, e, index, carried)
        })
    }

    pub(super) fn copy_bytes(&mut self, e: &Emitter, from: &Buffer, to: &Buffer, length: &Linear) {
        let (chunk, chunks) = match length.as_constant() {
            Some(0) => return,
            Some(bytes @ 1..=STRAIGHT_COPY) => (bytes, 1.into()),
            _ => {
                let chunk = 1 << length.divisor().trailing_zeros().min(4);
                (chunk, self.integers.quotient(e, length, &chunk.into()))
            }
        };
        self.for_each_below(e, (&chunks, &[]), |walk, e, index, _| {
            let [from, to] =
                [from, to].map(|buffer| walk.byte_address(e, buffer, &index.times(chunk)));
            move_run(e, e.vector_ty(chunk as usize, Scalar::I8), from, to);
            Vec::new()
        });
    }

    /// A position as an integer that can be compared with any other.
    fn position_bits(&mut self, e: &Emitter, buffer: &Buffer) -> Value {
        let anywhere = e.pointer_ty(e.machine().address_space(AddressSpace::Generic));
        let pointer = e.cast_pointer(self.start_of(e, buffer), anywhere);
        e.value("llvm.ptrtoint", &[pointer], &[], e.ty(Scalar::I64))
    }

    pub(super) fn byte_op(&mut self, e: &Emitter, op: Op, kind: Kind) -> Outcome {
        let first = |walk: &Self| walk.buffer_from(op, Field::Buffer, Field::Offset);
        let second = |walk: &Self| walk.buffer_from(op, Field::Other, Field::OtherOffset);
        let length = op
            .optional(Field::Bytes)
            .map_or(0.into(), |it| self.linear_at(it, op));
        let byte = e.ty(Scalar::I8);
        let result = match kind {
            Kind::BufferLoadI8U => {
                let (pointer, options) = self.byte_address(e, &first(self), &0.into());
                Some(e.extui(e.load(pointer, byte, &options), Scalar::I32))
            }
            Kind::BufferStoreI8 => {
                let (pointer, options) = self.byte_address(e, &first(self), &0.into());
                let word = self.number(e, op.value(Field::Value));
                e.store(e.trunci(word, Scalar::I8), pointer, &options);
                None
            }
            Kind::BufferCopy => {
                self.copy_bytes(e, &first(self), &second(self), &length);
                None
            }
            Kind::BufferFill => {
                let pattern = self.number(e, op.value(Field::Value));
                self.fill_bytes(e, &first(self), pattern, &length);
                None
            }
            Kind::BufferCompare => {
                Some(self.compare_bytes(e, [first(self), second(self)], &length))
            }
            Kind::BufferCompareNull => {
                let bits = self.position_bits(e, &self.buffer(op.value(Field::Buffer)));
                Some(e.cmpi(Eq, bits, e.i64(0)))
            }
            Kind::BufferCompareAddress | Kind::BufferDistance => {
                let [a, b] = [first(self), second(self)].map(|it| self.position_bits(e, &it));
                Some(match IntPredicate::find(op) {
                    Some(predicate) => e.cmpi(predicate, a, b),
                    None => e.trunci(e.subi(a, b), crate::walk::element_of(op.result(0))),
                })
            }
            _ => return Err(unsupported(op, "specialization could not decide it")),
        };
        result
            .into_iter()
            .for_each(|number| self.define(e, op.result(0), number));
        Ok(())
    }

    fn fill_bytes(&mut self, e: &Emitter, buffer: &Buffer, pattern: Value, length: &Linear) {
        let size = i64::from(e.element(pattern).bytes());
        let bytes = e.bitcast(pattern, e.vector_ty(size as usize, Scalar::I8));
        let repeats = self.integers.quotient(e, length, &size.into());
        self.for_each_below(e, (&repeats, &[]), |walk, e, index, _| {
            let (pointer, options) = walk.byte_address(e, buffer, &index.times(size));
            e.store(pattern, pointer, &options);
            Vec::new()
        });
        let (rest, left) = (
            buffer.advanced(&repeats.times(size)),
            self.integers.remainder(e, length, &size.into()),
        );
        self.for_each_below(e, (&left, &[]), |walk, e, index, _| {
            let (pointer, options) = walk.byte_address(e, &rest, &index);
            e.store(
                e.extract_at(bytes, walk.integers.low_word(e, &index)),
                pointer,
                &options,
            );
            Vec::new()
        });
    }

    fn compare_bytes(&mut self, e: &Emitter, buffers: [Buffer; 2], length: &Linear) -> Value {
        self.for_each_below(e, (length, &[e.i32(0)]), |walk, e, index, order| {
            let [a, b] = buffers.map(|buffer| {
                let (pointer, options) = walk.byte_address(e, &buffer, &index);
                e.load(pointer, e.ty(Scalar::I8), &options)
            });
            let [above, below] = [Ugt, Ult].map(|it| e.extui(e.cmpi(it, a, b), Scalar::I32));
            vec![e.select(
                e.cmpi(Eq, order[0], e.i32(0)),
                e.subi(above, below),
                order[0],
            )]
        })[0]
    }

    /// A transfer is made at once, which every wait then finds complete.
    pub(in crate::walk) fn transfer(&mut self, e: &Emitter, op: Op) -> Outcome {
        use Kind::*;
        op.results()
            .for_each(|token| self.bind(token, Lowered::Nothing));
        let is_gather = match op.kind() {
            Some(KernelAsyncGroup | KernelAsyncWait) => return Ok(()),
            Some(KernelAsyncCopy | KernelAsyncCopyMask) => false,
            Some(KernelAsyncGather | KernelAsyncGatherMask) => true,
            _ => {
                return Err(unsupported(
                    op,
                    "clusters and tensor descriptors have no lowering",
                ));
            }
        };
        let source = self.view(op.value(Field::Source));
        let mut destination = self.view(op.value(Field::Destination));
        if is_gather && !destination.extents.is_empty() {
            let lane = self.coordinate(e, Coordinate::Lane);
            let row = self
                .integers
                .product(e, &lane, &destination.strides.remove(0));
            destination.buffer = destination
                .buffer
                .advanced(&row.times(destination.element.bytes().into()));
            destination.extents.remove(0);
        }
        match op.optional(Field::Condition).map(|it| self.number(e, it)) {
            Some(condition) => e.when(condition, |e| self.copy_view(e, &source, &destination)),
            None => self.copy_view(e, &source, &destination),
        }
        Ok(())
    }

    /// Copies the bytes of `source`, in logical element order.
    fn copy_view(&mut self, e: &Emitter, source: &View, destination: &View) {
        let size = Linear::from(i64::from(source.element.bytes()));
        let length = source
            .extents
            .iter()
            .fold(size, |all, it| self.integers.product(e, &all, it));
        if [source, destination]
            .iter()
            .all(|view| view.strides == self.dense_strides(e, &view.extents))
        {
            return self.copy_bytes(e, &source.buffer, &destination.buffer, &length);
        }
        let unit = i64::from(source.element.bytes().min(destination.element.bytes()));
        let units = self.integers.quotient(e, &length, &unit.into());
        self.for_each_below(e, (&units, &[]), |walk, e, index, _| {
            let [from, to] = [source, destination].map(|view| {
                let byte = walk.logical_byte(e, view, &index.times(unit));
                walk.byte_address(e, &view.buffer, &byte)
            });
            move_run(e, e.vector_ty(unit as usize, Scalar::I8), from, to);
            Vec::new()
        });
    }

    /// Where a byte of a view lies, given its number in logical element order.
    fn logical_byte(&mut self, e: &Emitter, view: &View, number: &Linear) -> Linear {
        let size = i64::from(view.element.bytes());
        let mut byte = self.integers.remainder(e, number, &size.into());
        let mut rest = self.integers.quotient(e, number, &size.into());
        for (extent, stride) in view.extents.iter().zip(&view.strides).rev() {
            let subscript = self.integers.remainder(e, &rest, extent);
            byte = byte.plus(&self.integers.product(e, &subscript, stride).times(size));
            rest = self.integers.quotient(e, &rest, extent);
        }
        byte
    }
}
