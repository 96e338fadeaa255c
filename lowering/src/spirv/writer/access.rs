//! Plain loads and stores. Each is cut into the widest pieces that its alignment allows.

use super::{
    Held, Outcome, Writer,
    assembly::{Id, Number},
    body::ids,
    lanes::{Lane, integer},
    shape_of,
    storage::Address,
    unknown,
};
use crate::{
    foreign::address_space_of,
    spirv::primitive::{GLOBAL, PRIVATE, WORKGROUP},
};
use loom_dialects::{Attr, Op, Scalar};
use rspirv::{
    dr::Operand,
    spirv::{MemoryAccess, Op as Code, Scope, Word},
};

const MOST_ALIGNMENT: u32 = 16;

/// What one instruction moves: `count` integers, `offset` bytes into the access.
#[derive(Clone, Copy)]
struct Piece {
    offset: u32,
    element: Scalar,
    count: u32,
}

#[derive(Clone, Copy)]
struct Access {
    op: Op,
    address: Address,
    alignment: u32,
    /// The type of the array, if memory has only one.
    unit: Option<Scalar>,
}

impl Access {
    fn alignment_at(&self, offset: u32) -> u32 {
        1 << (self.alignment | offset).trailing_zeros()
    }

    fn pieces(&self, bytes: u32, element: Scalar) -> Vec<Piece> {
        let widest = match self.unit {
            Some(unit) => unit.bytes(),
            None if self.address.space == GLOBAL => element.bytes().max(4),
            None => 4,
        };
        let (mut pieces, mut offset) = (Vec::new(), 0);
        while offset < bytes {
            let (alignment, rest) = (self.alignment_at(offset), bytes - offset);
            let width = alignment.min(widest).min(1 << rest.ilog2());
            let most = (rest / width).min(4).min(MOST_ALIGNMENT / width);
            let count = match (self.unit, self.address.space) {
                (Some(_), _) => 1,
                (None, GLOBAL) => most,
                // An array's elements are aligned to their size.
                (None, _) => 1 << most.min(alignment / width).ilog2(),
            };
            let element = integer(8 * width);
            pieces.push(Piece {
                offset,
                element,
                count,
            });
            offset += width * count;
        }
        pieces
    }
}

impl Writer<'_> {
    /// The type of the only array that a space has.
    pub(super) fn unit_of(&self, space: u32) -> Option<Scalar> {
        match space {
            PRIVATE => Some(Scalar::I32),
            WORKGROUP if !self.has_layouts() => Some(integer(8 * self.interface.workgroup_unit)),
            _ => None,
        }
    }

    /// What follows the pointer and the value of an access.
    pub(super) fn memory_operands(&mut self, op: Op, space: u32, alignment: u32) -> Vec<Operand> {
        let has = |name| op.named_attr(name).is_some();
        let (mut mask, mut operands) = (MemoryAccess::NONE, Vec::new());
        if space == GLOBAL {
            mask |= MemoryAccess::ALIGNED;
            operands.push(Number(alignment));
        }
        mask.set(MemoryAccess::NONTEMPORAL, has("nontemporal"));
        mask.set(MemoryAccess::VOLATILE, has("volatile_"));
        // Barriers order no other accesses.
        mask.set(
            MemoryAccess::NON_PRIVATE_POINTER,
            space != PRIVATE && !has("invariant"),
        );
        if has("volatile_") && space != PRIVATE {
            mask |= match op.result_count() {
                0 => MemoryAccess::MAKE_POINTER_AVAILABLE,
                _ => MemoryAccess::MAKE_POINTER_VISIBLE,
            };
            let scope = if space == GLOBAL {
                Scope::Device
            } else {
                Scope::Workgroup
            };
            operands.push(Operand::IdScope(self.scope(scope)));
        }
        [vec![mask.into()], operands].concat()
    }

    pub(super) fn access(&mut self, op: Op) -> Outcome {
        let is_store = op.result_count() == 0;
        let (address, value) = match is_store {
            true => (self.address(op, 1)?, op.operand(0)),
            false => (self.address(op, 0)?, op.result(0)),
        };
        let is_pointer = address_space_of(value.mlir_type()) == Some(GLOBAL) && !is_store;
        let shape = shape_of(value.mlir_type()).or(is_pointer.then_some((1, Scalar::I64)));
        let (count, element) = shape
            .filter(|it| it.1 != Scalar::I1)
            .ok_or_else(|| unknown(op))?;
        let stated = op.named_attr("alignment").and_then(Attr::int);
        let stated = stated.map_or(element.bytes(), |it| {
            it.clamp(1, MOST_ALIGNMENT.into()) as u32
        });
        let access = Access {
            op,
            address,
            alignment: match address.dynamic {
                None => 1 << (address.constant as u32 | MOST_ALIGNMENT).trailing_zeros(),
                Some(_) => stated,
            },
            unit: self.unit_of(address.space),
        };
        let pieces = access.pieces(count as u32 * element.bytes(), element);
        let widths = || {
            (pieces.iter()).flat_map(|it| std::iter::repeat_n(it.element.bits(), it.count as usize))
        };
        if is_store {
            let given = Vec::from_iter(
                self.lanes(op, value)?
                    .iter()
                    .map(|it| (*it, element.bits())),
            );
            let mut parts = &self.body.recut(&given, widths())[..];
            for piece in &pieces {
                let own = parts
                    .split_off(..piece.count as usize)
                    .expect("each piece has its parts");
                self.store_piece(access, *piece, own)
                    .ok_or_else(|| unknown(op))?;
            }
            return Ok(());
        }
        let mut parts = Vec::new();
        for piece in &pieces {
            parts.extend(self.load_piece(access, *piece).ok_or_else(|| unknown(op))?);
        }
        let parts = Vec::from_iter(parts.into_iter().zip(widths()));
        let lanes = self
            .body
            .recut(&parts, std::iter::repeat_n(element.bits(), count));
        let held = match is_pointer {
            true => Held::Pointer(Address::at(GLOBAL, self.body.get(lanes[0], element))),
            false => Held::Lanes(lanes.into()),
        };
        self.values.insert(value, held);
        Ok(())
    }

    /// The pointer to a piece, or to the element that holds it, and the operands of its access.
    fn reach(&mut self, access: Access, piece: Piece) -> Option<(Word, Vec<Operand>)> {
        let shape = (access.unit.unwrap_or(piece.element), piece.count);
        let pointer =
            self.element_pointer(access.address, shape, (access.alignment, piece.offset))?;
        let alignment = access.alignment_at(piece.offset);
        Some((
            pointer,
            self.memory_operands(access.op, access.address.space, alignment),
        ))
    }

    /// The bit of its element at which a piece starts, in the element's type.
    fn shift_of(&mut self, access: Access, piece: Piece, unit: Scalar) -> Word {
        let (body, last) = (&mut self.body, unit.bytes() - 1);
        let address = access.address.plus(piece.offset.into());
        let dynamic = match address.dynamic {
            _ if access.alignment > last => {
                return body
                    .assembly
                    .constant(unit, (8 * (piece.offset & last)).into());
            }
            None => {
                return body
                    .assembly
                    .constant(unit, (8 * (address.constant as u32 & last)).into());
            }
            Some(dynamic) => dynamic,
        };
        let near = body.with_constant(
            Code::IAdd,
            Scalar::I32,
            dynamic,
            (address.constant as u32 & last).into(),
        );
        let byte = body.with_constant(Code::BitwiseAnd, Scalar::I32, near, last.into());
        let bit = body.with_constant(Code::ShiftLeftLogical, Scalar::I32, byte, 3);
        body.resize(bit, Scalar::I32, unit)
    }

    fn load_piece(&mut self, access: Access, piece: Piece) -> Option<Vec<Lane>> {
        let (pointer, operands) = self.reach(access, piece)?;
        let holder = access.unit.unwrap_or(piece.element);
        let ty = self.body.assembly.vector(holder, piece.count);
        let mut id = self
            .body
            .produce(Code::Load, ty, [vec![Id(pointer)], operands].concat());
        if piece.count > 1 {
            let parts =
                (0..piece.count).map(|it| Lane::whole(self.body.component(id, holder, it), holder));
            return Some(parts.collect());
        }
        if holder != piece.element {
            let shift = self.shift_of(access, piece, holder);
            if let Some(known) = self.body.assembly.bits_of(shift) {
                let shift = known as u32;
                return Some(vec![Lane { id, holder, shift }]);
            }
            id = self
                .body
                .compute(Code::ShiftRightLogical, holder, &[id, shift]);
        }
        Some(vec![Lane::whole(id, holder)])
    }

    fn store_piece(&mut self, access: Access, piece: Piece, parts: &[Lane]) -> Option<()> {
        let (pointer, operands) = self.reach(access, piece)?;
        let value = match access.unit.filter(|it| *it != piece.element) {
            None => {
                match Vec::from_iter(parts.iter().map(|it| self.body.get(*it, piece.element)))[..] {
                    [only] => only,
                    ref all => {
                        let ty = self.body.assembly.vector(piece.element, piece.count);
                        self.body.produce(Code::CompositeConstruct, ty, ids(all))
                    }
                }
            }
            Some(unit) => {
                let (shift, width) = (self.shift_of(access, piece, unit), piece.element.bits());
                let (bits, ones) = (
                    self.body.extend(parts[0], width, unit, false),
                    (1 << width) - 1,
                );
                let ones = self.body.assembly.constant(unit, ones);
                let [bits, ones] = [bits, ones].map(|it| {
                    self.body
                        .compute(Code::ShiftLeftLogical, unit, &[it, shift])
                });
                let (others, ty) = (
                    self.body.compute(Code::Not, unit, &[ones]),
                    self.body.ty(unit),
                );
                if access.address.space == WORKGROUP {
                    // Other invocations may be writing the rest of the element.
                    self.replace_bits(pointer, unit, [others, bits]);
                    return Some(());
                }
                let old = self.body.produce(Code::Load, ty, vec![Id(pointer)]);
                let kept = self.body.compute(Code::BitwiseAnd, unit, &[old, others]);
                self.body.compute(Code::BitwiseOr, unit, &[kept, bits])
            }
        };
        self.body
            .perform(Code::Store, [ids(&[pointer, value]), operands].concat());
        Some(())
    }
}
