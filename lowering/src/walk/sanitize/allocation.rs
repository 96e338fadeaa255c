//! The allocations that accesses are judged against.
//!
//! A buffer knows its allocation unless it has come through a branch or a loop. Then each one that it
//! could lie in is tried.

use super::{name_of, state_field, state_word, survey::Usage};
use crate::{
    emit::{Emitter, machine::AddressSpace},
    walk::{
        Walk,
        index::{Interval, Linear},
        memory::Buffer,
    },
};
use loom_dialects::{Op, Scalar, Value, words::IntPredicate::Ult};
use loom_sanitizer::{cell, state::Row};

#[derive(Clone)]
pub struct Allocation {
    /// The argument, or else the first byte.
    pub buffer: Buffer,
    pub name: String,
    /// The bytes before `buffer`, all bytes, and the bytes that are bound.
    pub before: Linear,
    pub size: Linear,
    pub length: Linear,
    /// Its number among the buffer arguments.
    pub argument: Option<usize>,
    pub usage: Usage,
    /// For an argument whose races are checked: the pointer to the shadow of its first byte, or null.
    pub shadow: Option<Value>,
    /// For workgroup memory: where its shadow starts in that of the workgroup, and the size of a plane.
    pub planes: (u64, u64),
    /// Whether its values can be used in all later code.
    is_everywhere: bool,
}

/// An allocation that a buffer may lie in.
pub struct Candidate {
    pub number: u32,
    /// Turns an offset from the buffer's base into one from [`Allocation::buffer`].
    pub shift: Linear,
}

/// Whether `bytes` from `offset`, which may be a vector, lie in the first `size`.
pub fn lies_within(e: &Emitter, offset: Value, bytes: Value, size: Value) -> Value {
    let past = e.addi(size, e.i64(1));
    let starts = e.subi(past, e.minui(bytes, past));
    e.cmpi(Ult, offset, e.splat_like(starts, offset))
}

impl Walk<'_> {
    pub(super) fn allocation(&self, number: u32) -> &Allocation {
        &self.sanitizer().allocations[number as usize]
    }

    fn add_allocation(&mut self, value: Value, allocation: Allocation) {
        let allocations = &mut self.sanitizer_mut().allocations;
        let number = allocations.len() as u32;
        allocations.push(allocation);
        if let Some(buffer) = self.buffer_mut(value) {
            buffer.allocation = Some(number);
        }
    }

    pub(super) fn register_arguments(&mut self, e: &Emitter, kernel: Op) {
        let parameters = kernel.body().arguments();
        for (index, parameter) in parameters
            .filter(|it| it.ty().scalar().is_none())
            .enumerate()
        {
            let sanitizer = self.sanitizer_mut();
            let usage = sanitizer.survey.usage(parameter, AddressSpace::Global);
            let (state, made) = (sanitizer.state, &mut sanitizer.made);
            made.written.push(usage.written);
            if made.runs_in_order && usage.written {
                let finest = made.global_granule.unwrap_or(u32::MAX);
                made.global_granule = Some(finest.min(usage.granule));
            }
            let Some(buffer) = self.buffer_mut(parameter).cloned() else {
                continue;
            };
            // With no state, all that is known of an argument is its first byte.
            let rows = [
                (Row::Before, 0),
                (Row::AllocationBytes, i64::MAX),
                (Row::Length, 1),
            ];
            let [before, size, length] = rows.map(|(row, otherwise)| match state {
                Some(state) => {
                    let word = state_word(e, state, row.offset(index));
                    (self.integers).atom(word, Interval::new(0, 1 << 62), true)
                }
                None => otherwise.into(),
            });
            let is_followed = self.sanitizer().made.runs_in_order;
            let shadow = (state.filter(|_| is_followed))
                .map(|it| state_field(e, it, Row::Shadow.offset(index), it.mlir_type()));
            let allocation = Allocation {
                buffer,
                shadow,
                name: name_of(parameter, &format!("buffer argument {index}")),
                before,
                size,
                length,
                argument: Some(index),
                usage,
                planes: (0, 0),
                is_everywhere: true,
            };
            self.add_allocation(parameter, allocation);
        }
    }

    /// Makes a buffer of a known length an allocation, unless it has one.
    pub(super) fn register(&mut self, e: &Emitter, value: Value) {
        let is_new = |it: &&mut Buffer| it.allocation.is_none() && it.length.is_some();
        let Some(buffer) = self.buffer_mut(value).filter(is_new).cloned() else {
            return;
        };
        let size = buffer.length.clone().expect("the buffer has a length");
        let is_everywhere = e.builder().block() == e.entry();
        let sanitizer = self.sanitizer_mut();
        let mut usage = sanitizer.survey.usage(value, buffer.space);
        usage.is_filled |= !is_everywhere && sanitizer.survey.has_unnamed_writes();
        let mut planes = (sanitizer.made.workgroup_shadow_bytes, 0);
        if sanitizer.options.checks.race && buffer.space == AddressSpace::Workgroup {
            let cells = (size.range().high.max(0) as u64).div_ceil(usage.granule.into());
            planes.1 = ((cells + 1) * cell::BYTES).next_multiple_of(64);
            sanitizer.made.workgroup_shadow_bytes +=
                planes.1 * [1, 3][usize::from(usage.has_readers)];
        }
        let allocation = Allocation {
            buffer,
            name: name_of(value, "the buffer"),
            before: 0.into(),
            length: size.clone(),
            size,
            argument: None,
            shadow: None,
            usage,
            planes,
            is_everywhere,
        };
        self.add_allocation(value, allocation);
    }

    /// The allocations that `buffer` may lie in, and whether there is no other.
    pub(super) fn candidates(&mut self, e: &Emitter, buffer: &Buffer) -> (Vec<Candidate>, bool) {
        if let Some(number) = buffer.allocation {
            let shift = self.allocation(number).buffer.offset.times(-1);
            return (vec![Candidate { number, shift }], true);
        }
        let (mut found, mut is_complete) = (Vec::new(), self.kernel.host.is_none());
        for (number, allocation) in (0..).zip(self.sanitizer().allocations.clone()) {
            let own = &allocation.buffer;
            let is_data =
                own.space == AddressSpace::Constant && buffer.space == AddressSpace::Global;
            if buffer.space != own.space && buffer.space != AddressSpace::Generic && !is_data {
                continue;
            }
            is_complete &= allocation.is_everywhere;
            if allocation.is_everywhere {
                let ty = buffer.base.mlir_type();
                let [from, to] = [own.base, buffer.base].map(|it| bits(e, e.cast_pointer(it, ty)));
                let distance = self.integers.atom(e.subi(to, from), Interval::I64, false);
                let shift = distance.minus(&own.offset);
                found.push(Candidate { number, shift });
            }
        }
        (found, is_complete)
    }

    /// An `i64`: the address of a byte, which in workgroup and private memory is an offset.
    pub(super) fn address_of(&mut self, e: &Emitter, buffer: &Buffer, offset: &Linear) -> Value {
        let offset = self.integers.wide(e, offset);
        match buffer.space {
            AddressSpace::Workgroup | AddressSpace::Private => offset,
            _ => e.addi(bits(e, buffer.base), offset),
        }
    }

    /// An `i64`: how far a byte lies past a multiple of `alignment`. `None` if that is plainly 0.
    pub(super) fn misalignment(
        &mut self,
        e: &Emitter,
        buffer: &Buffer,
        offset: &Linear,
        alignment: u64,
    ) -> Option<Value> {
        let rest = uneven_part(offset, alignment);
        let is_base_aligned = buffer.alignment >= alignment;
        if is_base_aligned && rest.as_constant() == Some(0) {
            return None;
        }
        let mut address = e.extui(self.integers.low_word(e, &rest), Scalar::I64);
        if !is_base_aligned {
            address = e.addi(address, bits(e, buffer.base));
        }
        Some(e.andi(address, e.i64(alignment as i64 - 1)))
    }
}

/// `offset` without what is a multiple of `alignment` by its form alone.
pub fn uneven_part(offset: &Linear, alignment: u64) -> Linear {
    let alignment = alignment as i64;
    let (uneven, _) = offset.partition(|it| it.factor % alignment != 0);
    uneven.shifted(offset.constant_part().rem_euclid(alignment))
}

pub fn bits(e: &Emitter, pointer: Value) -> Value {
    e.value("llvm.ptrtoint", &[pointer], &[], e.ty(Scalar::I64))
}
