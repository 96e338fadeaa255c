//! From subscripts to a pointer.

use super::{Buffer, MOST_ALIGNMENT, View};
use crate::{
    emit::{
        AccessOptions, Emitter,
        machine::{AddressSpace, Addressing},
    },
    walk::{
        Walk,
        index::{Interval, Linear, Step},
    },
};
use loom_dialects::Value;
use num_integer::gcd;

impl View {
    /// Where the elements lie, in elements from the first. `None` if that is not bounded.
    fn span(&self) -> Option<Interval> {
        let mut axes = self
            .extents
            .iter()
            .zip(&self.strides)
            .map(|(extent, stride)| {
                Interval::new(0, (extent.range().high - 1).max(0)).times(stride.range())
            });
        let first = axes.next()?;
        Some(axes.fold(first, Interval::plus)).filter(|span| span.within(Interval::I64))
    }

    /// In bytes from the base of the buffer.
    pub(super) fn offset_of(&self, position: &Linear) -> Linear {
        (self.buffer.offset).plus(&position.times(self.element.bytes().into()))
    }

    /// What an access to the element at `position` may take for granted.
    pub fn alignment_at(&self, position: &Linear) -> u64 {
        let (buffer, divisor) = (&self.buffer, self.offset_of(position).divisor());
        let proven = 1 << gcd(buffer.alignment, divisor).trailing_zeros();
        // Real programs read words from blocks of 34 or 210 bytes. A vector load does not mind, but
        // a scalar one would drop the low bits of the address.
        let kept = gcd(self.alignment, gcd(buffer.grain, divisor));
        let promised = match buffer.space {
            AddressSpace::Workgroup | AddressSpace::Private => {
                kept.max(gcd(self.alignment, self.element.bytes().into()))
            }
            _ => kept,
        };
        promised.max(proven).min(MOST_ALIGNMENT)
    }
}

/// A form less this constant lies in the unsigned 32-bit range.
fn bias_into_word(form: &Linear) -> Option<i64> {
    let range = form.range();
    if range.within(Interval::U32) {
        return Some(0);
    }
    let fits = range.within(Interval::I64) && range.high - range.low <= u32::MAX.into();
    fits.then_some(range.low as i64)
}

impl Walk<'_> {
    /// The position of an element, in elements from the view's first. If the element is certain to
    /// be accessed, it is in bounds, which bounds each subscript.
    pub(in crate::walk) fn position(
        &mut self,
        e: &Emitter,
        view: &View,
        subscripts: &[Linear],
        accessed: bool,
    ) -> Linear {
        let axes = subscripts.iter().zip(&view.extents).zip(&view.strides);
        let position = axes.fold(0.into(), |sum: Linear, ((subscript, extent), stride)| {
            let mut subscript = subscript.clone();
            if accessed {
                subscript = subscript.bounded(Interval::new(0, extent.range().high - 1), 1);
            }
            sum.plus(&self.integers.product(e, &subscript, stride))
        });
        self.integers.rejoined(position)
    }

    /// The pointer to an element that is being accessed, and the options that hold there.
    pub(in crate::walk) fn element_address(
        &mut self,
        e: &Emitter,
        view: &View,
        position: &Linear,
    ) -> (Value, AccessOptions) {
        let position = match view.span() {
            Some(span) => position.clone().bounded(span, 1),
            None => position.clone(),
        };
        let buffer = &view.buffer;
        let options = AccessOptions {
            invariant: buffer.invariant,
            scopes: buffer.scopes,
            ..AccessOptions::aligned(view.alignment_at(&position))
        };
        let offset = self.arranged_offset(e, buffer, view.offset_of(&position));
        (self.address(e, buffer, &offset), options)
    }

    /// The pointer to a buffer's first byte.
    pub(in crate::walk) fn start_of(&mut self, e: &Emitter, buffer: &Buffer) -> Value {
        self.address(e, buffer, &buffer.offset)
    }

    /// `offset` bytes after the base of `buffer`. The constant comes last, where an instruction can
    /// hold it, so that neighbouring accesses share one address.
    fn address(&mut self, e: &Emitter, buffer: &Buffer, offset: &Linear) -> Value {
        let (variable, constant) = (offset.with_constant(0), offset.constant_part());
        let parts = match e.machine().addressing(buffer.space) {
            // Each part is extended on its own where a pointer has 64 bits, so neither may wrap.
            Addressing::Narrow if constant.unsigned_abs() >= 1 << 30 => {
                [e.i32(0), self.integers.low_word(e, offset), e.i32(0)]
            }
            Addressing::Narrow => [
                e.i32(0),
                self.integers.low_word(e, &variable),
                e.i32(constant),
            ],
            Addressing::SharedBase { reach } if !variable.is_uniform() => {
                self.lane_offsets(e, offset, reach)
            }
            Addressing::Wide if !variable.is_uniform() => {
                let (shared, own) = variable.partition(|it| it.atom.uniform);
                [
                    self.integers.wide(e, &shared),
                    self.integers.wide(e, &own),
                    e.i64(constant),
                ]
            }
            _ => [e.i64(0), self.integers.wide(e, &variable), e.i64(constant)],
        };
        (parts.into_iter()).fold(buffer.base, |pointer, part| {
            self.integers.step(e, Step::Offset(pointer, part))
        })
    }

    /// Three `i64` parts of an offset: what the lanes share, each lane's own as a zero-extended
    /// word if it fits one, and a constant.
    fn lane_offsets(&mut self, e: &Emitter, offset: &Linear, reach: i64) -> [Value; 3] {
        let variable = offset.with_constant(0);
        // One vector add is cheaper than a 64-bit scalar one, and serves every buffer.
        let (shared, own) = match bias_into_word(&variable) {
            Some(_) => (0.into(), variable.clone()),
            None => variable.partition(|it| it.atom.uniform),
        };
        // A negative bias that no instruction holds costs each lane more than extending the sign.
        let is_cheap =
            |bias: &i64| *bias >= 0 || offset.constant_part().saturating_add(*bias) >= -reach;
        let Some(bias) = bias_into_word(&own).filter(is_cheap) else {
            // The base first takes what a loop does not change, or else what the rows of a tile share.
            let (early, late) = match variable.partition(|it| it.atom.depth < self.integers.depth) {
                (early, late) if !(early.summands().is_empty() || late.summands().is_empty()) => {
                    (early, late)
                }
                _ => (own, shared),
            };
            return [
                self.integers.wide(e, &early),
                self.integers.wide(e, &late),
                e.i64(offset.constant_part()),
            ];
        };
        let (mut own, mut constant) = (
            own.shifted(bias.wrapping_neg()),
            offset.constant_part().wrapping_add(bias),
        );
        let beyond = constant.wrapping_add(reach) & !(2 * reach - 1);
        if own.shifted(beyond).range().within(Interval::U32) {
            (own, constant) = (own.shifted(beyond), constant.wrapping_sub(beyond));
        }
        let word = self.integers.low_word(e, &own);
        [
            self.integers.wide(e, &shared),
            self.integers.step(e, Step::Extend(word, false)),
            e.i64(constant),
        ]
    }
}
