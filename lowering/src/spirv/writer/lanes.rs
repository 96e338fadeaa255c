//! A vector is a list of scalars here, since SPIR-V's have at most four components.
//!
//! A scalar stays in the word that it was loaded in until something computes with it. So shuffles and
//! bitcasts cost nothing, and narrow elements that are only moved stay packed.

use super::body::Body;
use loom_dialects::Scalar;
use rspirv::spirv::{Op as Code, Word};

/// Some bits of `id`, from `shift` on. Whoever holds it knows how many.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Lane {
    pub id: Word,
    /// The type of `id`.
    pub holder: Scalar,
    pub shift: u32,
}

impl Lane {
    pub fn whole(id: Word, holder: Scalar) -> Self {
        let shift = 0;
        Self { id, holder, shift }
    }
}

pub fn integer(bits: u32) -> Scalar {
    Scalar::integer(bits).expect("every width has an integer type")
}

fn ones(bits: u32) -> u64 {
    u64::MAX >> (64 - bits)
}

impl Body<'_> {
    pub fn constant_lane(&mut self, element: Scalar, bits: u64) -> Lane {
        Lane::whole(self.assembly.constant(element, bits), element)
    }

    /// `None` unless the lane is a constant.
    pub fn bits_of(&self, lane: Lane, width: u32) -> Option<u64> {
        Some(self.assembly.bits_of(lane.id)? >> lane.shift & ones(width))
    }

    /// An integer as one of another width, with zeros on top.
    pub fn resize(&mut self, id: Word, from: Scalar, to: Scalar) -> Word {
        match from == to {
            true => id,
            false => self.compute(Code::UConvert, to, &[id]),
        }
    }

    /// The integer `to`, whose low bits are the lane's, with whatever lies above them.
    fn lowered(&mut self, lane: Lane, to: Scalar) -> Word {
        let own = integer(lane.holder.bits());
        let bits = match lane.holder {
            Scalar::I1 => {
                let [one, zero] = [1, 0].map(|it| self.assembly.constant(to, it));
                return self.compute(Code::Select, to, &[lane.id, one, zero]);
            }
            holder if holder == own => lane.id,
            _ => self.compute(Code::Bitcast, own, &[lane.id]),
        };
        let bits = self.with_constant(Code::ShiftRightLogical, own, bits, lane.shift.into());
        self.resize(bits, own, to)
    }

    /// The lane as a value of its own. A float zero is never a constant, since lavapipe then takes `x + 0`
    /// for `x` and `x * 0` for 0, and Mesa makes -0 of one that is selected.
    pub fn get(&mut self, lane: Lane, element: Scalar) -> Word {
        if let Some(bits) = self.bits_of(lane, element.bits()) {
            if !element.is_float() || bits << (65 - element.bits()) != 0 {
                return self.assembly.constant(element, bits);
            }
            let own = integer(element.bits());
            let zero = self.resize(self.opaque_zero, Scalar::I32, own);
            let signed = self.with_constant(Code::BitwiseOr, own, zero, bits);
            return self.compute(Code::Bitcast, element, &[signed]);
        }
        match element {
            _ if element == lane.holder => lane.id,
            Scalar::I1 => {
                let (bit, zero) = (
                    self.extend(lane, 1, Scalar::I32, false),
                    self.assembly.word(0),
                );
                self.compute(Code::INotEqual, element, &[bit, zero])
            }
            _ if element.is_integer() => self.lowered(lane, element),
            _ => {
                let own = integer(element.bits());
                let mut bits = self.lowered(lane, own);
                if self.foldable.contains(&bits) {
                    let zero = self.resize(self.opaque_zero, Scalar::I32, own);
                    bits = self.compute(Code::BitwiseOr, own, &[bits, zero]);
                }
                self.compute(Code::Bitcast, element, &[bits])
            }
        }
    }

    /// A lane of `width` bits as an integer that is at least as wide.
    pub fn extend(&mut self, lane: Lane, width: u32, to: Scalar, is_signed: bool) -> Word {
        let spare = u64::from(to.bits() - width);
        if let Some(bits) = self.bits_of(lane, width) {
            let signed = (bits << (64 - width)).cast_signed() >> (64 - width);
            let bits = if is_signed {
                signed.cast_unsigned()
            } else {
                bits
            };
            return self.assembly.constant(to, bits);
        }
        if is_signed && spare > 0 && width > 1 && width == lane.holder.bits() {
            let own = self.get(lane, integer(width));
            return self.compute(Code::SConvert, to, &[own]);
        }
        let bits = self.lowered(lane, to);
        if is_signed {
            let raised = self.with_constant(Code::ShiftLeftLogical, to, bits, spare);
            return self.with_constant(Code::ShiftRightArithmetic, to, raised, spare);
        }
        match lane.shift + width == lane.holder.bits() {
            true => bits,
            false => self.with_constant(Code::BitwiseAnd, to, bits, ones(width)),
        }
    }

    /// The lane that has all these, each with its width, from the low end on.
    fn join(&mut self, parts: &[(Lane, u32)]) -> Lane {
        let follows = |pair: &[(Lane, u32)]| {
            pair[0].0.id == pair[1].0.id && pair[0].0.shift + pair[0].1 == pair[1].0.shift
        };
        if parts.windows(2).all(follows) {
            return parts[0].0;
        }
        let width = parts.iter().map(|it| it.1).sum::<u32>();
        let to = integer(width.max(32));
        let (mut constant, mut joined, mut at) = (0, None, 0);
        for &(lane, bits) in parts {
            if let Some(known) = self.bits_of(lane, bits) {
                constant |= known << at;
            } else {
                let part = self.extend(lane, bits, to, false);
                let part = self.with_constant(Code::ShiftLeftLogical, to, part, at.into());
                joined =
                    Some(joined.map_or(part, |it| self.compute(Code::BitwiseOr, to, &[it, part])));
            }
            at += bits;
        }
        match joined {
            Some(id) => Lane::whole(self.with_constant(Code::BitwiseOr, to, id, constant), to),
            None => self.constant_lane(to, constant),
        }
    }

    /// The same bits, as lanes of other widths. Each lies within one of the old or has whole ones.
    pub fn recut(&mut self, parts: &[(Lane, u32)], widths: impl Iterator<Item = u32>) -> Vec<Lane> {
        let (mut rest, mut taken) = (parts, 0);
        let cut = |width: u32| {
            let (lane, own) = rest[0];
            if own > width {
                let shift = lane.shift + taken;
                taken = (taken + width) % own;
                rest = &rest[usize::from(taken == 0)..];
                return Lane { shift, ..lane };
            }
            let sums = rest
                .iter()
                .scan(0, |sum, it| Some(std::mem::replace(sum, *sum + it.1)));
            let (whole, others) = rest.split_at(sums.take_while(|it| *it < width).count());
            rest = others;
            self.join(whole)
        };
        widths.map(cut).collect()
    }

    /// [`Body::recut`], where all lanes have one width.
    pub fn regroup(&mut self, lanes: &[Lane], [from, to]: [u32; 2]) -> Vec<Lane> {
        let parts = Vec::from_iter(lanes.iter().map(|it| (*it, from)));
        let count = lanes.len() * from as usize / to as usize;
        self.recut(&parts, std::iter::repeat_n(to, count))
    }
}
