//! The `vector` dialect: the ops that move lanes, and masks.

use super::{
    Raiser,
    emit::{element_of, shape_of},
    only_block,
    values::type_of,
    windows::Memref,
};
use crate::{Raised, stock, unsupported};
use loom_dialects::{Field, Kind, Op, Term, Ty, Value};

impl Raiser<'_> {
    /// `mask` is that of a `vector.mask` around the op.
    pub(super) fn vector(&mut self, op: Op, name: &str, mask: Option<Value>) -> Raised {
        match name {
            "load" | "store" | "maskedload" | "maskedstore" | "gather" | "scatter"
            | "expandload" | "compressstore" => self.vector_access(op, name, mask),
            "transfer_read" | "transfer_write" => self.transfer(op, mask),
            "reduction" | "multi_reduction" => self.reduction(op, mask),
            "contract" => self.contract(op, mask),
            _ if mask.is_some() => Err(unsupported(op, " under a mask")),
            "mask" => self.masked(op),
            "type_cast" => {
                let ty = Memref::of(op.result(0))?;
                let mut frame = self.moved_to(&*self.window(op.operand(0))?, &[]);
                frame.extents = self.extents(&ty, []);
                frame.strides = self.dense_strides(&frame.extents);
                self.define_frame(op.result(0), frame)
            }
            _ if op.result_count() == 0 => Err(unsupported(op, "")),
            _ => {
                let (operands, ty) = (self.get_all(op.operands()), type_of(op.result(0))?);
                let results = self.rearrange(op, name, &operands, &ty)?;
                self.define(op, results)
            }
        }
    }

    fn masked(&mut self, op: Op) -> Raised {
        let (body, mask) = (only_block(op, 0)?, self.get(op.operand(0)));
        let end = body.last().expect("a block has its terminator");
        if let Some(inner) = body.first().filter(|it| *it != end) {
            let name = inner
                .name()
                .strip_prefix("vector.")
                .ok_or_else(|| unsupported(inner, " under a mask"))?;
            self.vector(inner, name, Some(mask))?;
        }
        let mut results = self.get_all(end.operands());
        if let Some(otherwise) = op.operands().nth(1) {
            results[0] = self.select(mask, results[0], self.get(otherwise));
        }
        self.define(op, results)
    }

    fn rearrange(&self, op: Op, name: &str, operands: &[Value], ty: &Ty) -> Raised<Vec<Value>> {
        let shape = shape_of(ty);
        let last = shape.len().saturating_sub(1) as i64;
        let numbers = |name| stock::integers(op, name);
        let position = |skipped| {
            let [position] = self.mixed(op, skipped, ["static_position"]);
            position
        };
        Ok(vec![match name {
            "broadcast" => self.spread(operands[0], &shape),
            "bitcast" | "shape_cast" => self.bitcast(operands[0], ty),
            "fma" => self.apply(Kind::ScalarFmaf, operands),
            "from_elements" => self.join(operands, ty),
            "to_elements" => {
                let row = self.reshape(operands[0], &[op.result_count() as i64]);
                let lanes = 0..op.result_count() as i64;
                return Ok(lanes
                    .map(|lane| self.extract(row, &[Term::Literal(lane)]))
                    .collect());
            }
            // A position of -1 gives poison, and any value will do for that.
            "extract" | "insert" if numbers("static_position").contains(&-1) => self.number(0, ty),
            "extract" => self.reshape(self.extract(operands[0], &position(1)), &shape),
            "insert" => self.insert(operands[0], operands[1], &position(2)),
            "step" => self
                .build(Kind::VectorIota, &[self.index(0), self.index(1)])
                .finish_as(ty),
            "create_mask" => self.corner(operands, ty),
            "constant_mask" => self.corner(
                &Vec::from_iter(
                    numbers("mask_dim_sizes")
                        .into_iter()
                        .map(|it| self.index(it)),
                ),
                ty,
            ),
            "transpose" => {
                let order = numbers("permutation").into_iter().map(|axis| axis as usize);
                self.transpose(operands[0], &Vec::from_iter(order))
            }
            "shuffle" => {
                let both = self.concat(operands, 0);
                let pick = |lane: i64| self.extract(both, &[Term::Literal(lane.max(0))]);
                self.join(&Vec::from_iter(numbers("mask").into_iter().map(pick)), ty)
            }
            "interleave" => self
                .build(Kind::VectorInterleave, operands)
                .set(Field::Axis, last)
                .finish_as(ty),
            "deinterleave" => {
                let new = self
                    .build(Kind::VectorDeinterleave, operands)
                    .set(Field::Axis, last);
                return Ok(new.result(ty).result(ty).finish().results().collect());
            }
            "extract_strided_slice" => {
                let mut origin = numbers("offsets");
                origin.resize(shape.len(), 0);
                self.slice(operands[0], &origin, &shape)
            }
            "insert_strided_slice" => {
                let own = shape_of(&operands[0].ty());
                let block = self.reshape(
                    operands[0],
                    &[vec![1; shape.len() - own.len()], own].concat(),
                );
                self.overlay(block, operands[1], &numbers("offsets"), 0)
            }
            _ => return Err(unsupported(op, "")),
        }])
    }

    /// A vector of these scalars, or of these rows.
    fn join(&self, parts: &[Value], ty: &Ty) -> Value {
        match &shape_of(&parts[0].ty())[..] {
            [] => self
                .b
                .op(Kind::VectorFromElements)
                .values(Field::Values, parts.to_vec())
                .finish_as(ty),
            row => {
                let rows = parts
                    .iter()
                    .map(|it| self.reshape(*it, &[&[1], row].concat()));
                self.concat(&Vec::from_iter(rows), 0)
            }
        }
    }

    /// The mask of the lanes that lie below a limit on each axis.
    fn corner(&self, limits: &[Value], ty: &Ty) -> Value {
        let sides = limits.iter().enumerate();
        let sides =
            sides.map(|(axis, limit)| self.below([self.index(0), *limit], axis, &shape_of(ty)));
        sides
            .fold(None, |all, it| self.both(all, Some(it)))
            .unwrap_or_else(|| self.number(1, ty))
    }

    /// `whole` with `block` at `origin`. The two have the same extents on the axes before `axis`.
    fn overlay(&self, block: Value, whole: Value, origin: &[i64], axis: usize) -> Value {
        debug_assert_eq!(element_of(block), element_of(whole));
        let shape = shape_of(&whole.ty());
        if axis == shape.len() {
            return block;
        }
        let band = |start: i64, end: i64| {
            let (mut first, mut extents) = (vec![0; shape.len()], shape.clone());
            (first[axis], extents[axis]) = (start, end - start);
            (start < end).then(|| self.slice(whole, &first, &extents))
        };
        let (start, end) = (origin[axis], origin[axis] + shape_of(&block.ty())[axis]);
        let middle = band(start, end).map(|band| self.overlay(block, band, origin, axis + 1));
        let bands = [band(0, start), middle, band(end, shape[axis])];
        self.concat(&Vec::from_iter(bands.into_iter().flatten()), axis)
    }
}
