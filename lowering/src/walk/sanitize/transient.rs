//! Follows which bytes of a command program's transient buffer are written. Each has a byte of shadow,
//! which the host clears when an allocation takes its place.

use super::{
    failure::{Operand, lane_numbers, when},
    race::all,
    region::Region,
    state_word,
};
use crate::{
    emit::{AccessOptions, Emitter},
    walk::Walk,
};
use loom_dialects::{Literal, Scalar, Value, words::IntPredicate::Ne};
use loom_sanitizer::SanitizerCheck;

/// A longer run of bytes takes a loop.
const MOST_BYTES_AT_ONCE: i64 = 64;

/// Consecutive bytes of an access. The numbers are `i64`.
#[derive(Clone, Copy)]
struct Bytes {
    /// In the transient buffer, and so in its shadow.
    offset: Value,
    address: Value,
    count: usize,
}

impl Walk<'_> {
    pub(super) fn follow_transient(&mut self, e: &Emitter, region: &Region) {
        let Some((shadow, state)) = self.sanitizer().transient.zip(self.sanitizer().state) else {
            return;
        };
        for candidate in self.candidates(e, &region.buffer).0 {
            let allocation = self.allocation(candidate.number).clone();
            let Some(argument) = allocation.argument else {
                continue;
            };
            let mark = state_word(e, state, self.sanitizer().made.transient_offset(argument));
            let is_followed = all(e, [Some(e.cmpi(Ne, mark, e.i64(0))), self.is_sound(e)]);
            when(e, is_followed, |e| {
                for (is_active, start, bytes) in region.runs(e) {
                    let fits = self.fits(e, &candidate, (&start, &bytes));
                    when(e, all(e, [is_active, Some(fits)]), |e| {
                        let offset = start.plus(&candidate.shift).plus(&allocation.before);
                        let first = Bytes {
                            offset: self.integers.wide(e, &offset),
                            address: self.address_of(e, &region.buffer, &start),
                            count: 1,
                        };
                        if let Some(count @ 1..=MOST_BYTES_AT_ONCE) = bytes.as_constant() {
                            let count = count as usize;
                            return self.follow(e, region, shadow, Bytes { count, ..first });
                        }
                        let bounds = [e.i64(0), self.integers.wide(e, &bytes), e.i64(1)];
                        e.count(bounds, &[], |e, index, _| {
                            let byte = Bytes {
                                offset: e.addi(first.offset, index),
                                address: e.addi(first.address, index),
                                count: 1,
                            };
                            self.follow(e, region, shadow, byte);
                            Vec::new()
                        });
                    });
                }
            });
        }
    }

    fn follow(&mut self, e: &Emitter, region: &Region, shadow: Value, bytes: Bytes) {
        let ty = e.shaped_ty((bytes.count > 1).then_some(bytes.count), Scalar::I8);
        let (pointer, options) = (e.offset(shadow, bytes.offset), AccessOptions::aligned(1));
        if region.touch.reads {
            let (op, access, name) = (region.op, region.touch.access(), &region.name);
            let message = format!(
                "this {access} of {name} finds transient memory that nothing has written: at byte {{}}"
            );
            let check = SanitizerCheck::UninitializedRead;
            let site = (self.site(check, (op.name(), op.loc()), message))
                .accessing(region.accessed(region.buffer.space));
            let marks = e.load(pointer, ty, &options);
            let holds = e.cmpi(Ne, marks, e.int_like(marks, 0));
            self.check(e, holds, &site, |_, e| {
                let steps = lane_numbers(e, marks);
                let offsets = e.addi(e.splat_like(bytes.offset, steps), steps);
                let width = e.i64(bytes.count as i64);
                [bytes.address, width, offsets].map(Operand::from).into()
            });
        }
        if region.touch.writes {
            e.store(e.constant(ty, Literal::Int(1)), pointer, &options);
        }
    }
}
