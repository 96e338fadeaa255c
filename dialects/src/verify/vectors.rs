//! The vector ops that are not lane-wise and touch no memory.

use super::{
    Checked, Checker,
    types::{fixed, fixed_count, label},
};
use crate::{Attr, EncodingRole, Field, Kind, Scalar, Shaped, Term, Terms, Ty, Value};

/// A vector of `shaped`'s element with these extents, or the element if there are none.
fn with_extents(shaped: &Shaped, dims: Terms) -> Ty {
    match dims.is_empty() {
        true => shaped.element.into(),
        false => Ty::Shaped(Shaped {
            dims,
            ..shaped.clone()
        }),
    }
}

impl Checker {
    pub(super) fn vector(self) -> Checked {
        use Kind::*;
        let (op, result) = (self.op, self.op.result(0));
        match self.kind {
            VectorConstanti | VectorConstantf | VectorFromElements => self.listed_lanes(),
            VectorEmpty | VectorPoison => {
                let is_empty = fixed_count(&self.shape_of(result).dims) == Some(0);
                ensure!(
                    self,
                    is_empty == (self.kind == VectorEmpty) || !self.is_source,
                    "{}",
                    match is_empty {
                        true =>
                            "`vector.empty`, and not `vector.poison`, is the vector with no lanes",
                        false => "its type must have no lanes",
                    }
                );
                Ok(())
            }
            VectorSplat => self.has_type(op.operand(0), &self.element_of(result).into()),
            VectorIota => self.counting(self.element_of(result)),
            VectorMaskRange => self.counting(self.element_of(op.operand(0))),
            VectorExtract => self.has_type(result, &self.indexed_part()?),
            VectorInsert => {
                self.has_type(op.value(Field::Value), &self.indexed_part()?)?;
                self.alike(op.value(Field::Source), result)
            }
            VectorSlice => {
                let (source, block) = (self.shape(Field::Source), self.shape_of(result));
                self.same_rank_and_element(&source, &block)?;
                self.subscripts(&source, &block.dims)
            }
            VectorSelect => {
                self.alike(result, op.value(Field::Lhs))?;
                self.alike(result, op.value(Field::Rhs))?;
                self.has_lanes(op.value(Field::Mask), &self.shape_of(result), Scalar::I1)
            }
            VectorBitcast => self.same_bits(None, None),
            VectorBitpack => self.same_bits(op.int(Field::Width), None),
            VectorBitunpacku | VectorBitunpacks => self.same_bits(None, op.int(Field::Width)),
            VectorRefine => self.refinement(),
            VectorBroadcast => self.broadcast(),
            VectorConcat => self.concat(),
            VectorTranspose | VectorShuffle => self.permutation(),
            VectorInterleave => self.interleaving([op.operand(0), op.operand(1)], result),
            VectorDeinterleave => self.interleaving([result, op.result(1)], op.operand(0)),
            VectorBitfieldInsert => {
                let (field, word) = (op.value(Field::Value), self.shape(Field::Source));
                self.has_lanes(field, &word, self.element_of(field))?;
                self.alike(op.value(Field::Source), result)?;
                self.bit_field(word.element, self.element_of(field))
            }
            VectorTableLookup | VectorTableQuantize => self.table(),
            VectorTransform => self.transform(),
            VectorDecode | VectorEncode => {
                self.has_role(op.value(Field::Encoding), EncodingRole::Schema)?;
                self.auxiliary_operands()
            }
            VectorReduce | VectorReduceAxes => self.reduction(),
            VectorDotf | VectorDot2f | VectorDot4i | VectorDot8i4 | VectorDot4f8 => self.dot(),
            VectorFragment => {
                self.alike(op.value(Field::Source), result)?;
                self.auxiliary_operands()
            }
            VectorFragmentCoordinates => {
                self.counts_with(self.element_of(result))?;
                self.alike(result, op.result(1))
            }
            VectorFragmentReduce => self.matrix_reduction(),
            VectorMma => self.alike(op.value(Field::Init), result),
            _ => Ok(()),
        }
    }

    fn listed_lanes(self) -> Checked {
        let (op, shape) = (self.op, self.shape_of(self.op.result(0)));
        let literals = op.attr(Field::Elements).and_then(Attr::elements);
        let given = (literals.as_ref()).map_or(op.declared_operand_count(), |it| it.len());
        ensure!(
            self,
            fixed_count(&shape.dims) == Some(given as i128),
            "`{}` does not have exactly {given} lanes",
            op.result(0).ty()
        );
        for item in literals.into_iter().flatten() {
            ensure!(
                self,
                item.literal().is_some(),
                "each lane must be a literal"
            );
            (item.literal().into_iter()).try_for_each(|it| self.suits(it, shape.element))?;
        }
        (op.declared_operands()).try_for_each(|it| self.has_type(it, &shape.element.into()))
    }

    /// Checks that values of this type can number lanes or elements.
    pub(super) fn counts_with(self, ty: Scalar) -> Checked {
        ensure!(
            self,
            !matches!(ty, Scalar::I1 | Scalar::Offset),
            "needs `index` or an integer wider than `i1`, and not `{ty}`"
        );
        Ok(())
    }

    fn counting(self, ty: Scalar) -> Checked {
        self.counts_with(ty)?;
        (self.op.declared_operands()).try_for_each(|it| self.has_type(it, &ty.into()))
    }

    /// The type of the element or subvector at the op's leading indices.
    fn indexed_part(self) -> Checked<Ty> {
        let mut leading = self.shape(Field::Source);
        let count = self.op.terms(Field::Indices).len().min(leading.dims.len());
        let rest = leading.dims.drain(count..).collect();
        self.subscripts(&leading, &[])?;
        Ok(with_extents(&leading, rest))
    }

    /// Checks that the source and the result have equally many bits. A width replaces that of the
    /// element on its side.
    pub(super) fn same_bits(self, from_width: Option<i64>, to_width: Option<i64>) -> Checked {
        let (source, result) = (self.op.operand(0), self.op.result(0));
        let size = |value, width: Option<i64>| {
            let shape = self.shape_of(value);
            let width = width.unwrap_or(shape.element.bits().into());
            self.holds_bits(shape.element, width)?;
            let (mut dynamic, literals): (Vec<Term>, Vec<Term>) =
                shape.dims.iter().partition(|dim| dim.value().is_some());
            dynamic.sort_by_key(|dim| dim.value().map(|it| it.raw().ptr));
            let bits = fixed_count(&literals).map(|count| count.saturating_mul(width.into()));
            Ok((bits, dynamic))
        };
        let (from, to): (Checked<_>, Checked<_>) =
            (size(source, from_width), size(result, to_width));
        let (from, to) = (from?, to?);
        let is_dynamic = !from.1.is_empty() || !to.1.is_empty();
        // The facts, and not the types, may prove that two dynamic views have one size.
        let is_open = is_dynamic && (!self.is_source || self.kind == Kind::ViewBitcast);
        ensure!(
            self,
            from == to || is_open,
            "`{}` and `{}` do not hold the same number of bits",
            source.ty(),
            result.ty()
        );
        Ok(())
    }

    fn broadcast(self) -> Checked {
        let (source, result) = (self.op.operand(0), self.op.result(0));
        let (from, to) = (self.shape_of(source), self.shape_of(result));
        let stretches = |(from, to): (&Term, &Term)| match (fixed(*from), fixed(*to)) {
            (Some(from), Some(to)) => from == to || from == 1,
            _ => true,
        };
        ensure!(
            self,
            from.element == to.element
                && from.dims.len() <= to.dims.len()
                && from
                    .dims
                    .iter()
                    .rev()
                    .zip(to.dims.iter().rev())
                    .all(stretches),
            "`{}` cannot be repeated to `{}`",
            source.ty(),
            result.ty()
        );
        Ok(())
    }

    fn axis(self, axis: i64, shape: &Shaped) -> Checked<usize> {
        let rank = shape.dims.len();
        ensure!(
            self,
            (0..rank as i64).contains(&axis),
            "a vector of rank {rank} has no axis {axis}"
        );
        Ok(axis as usize)
    }

    /// Checks that `whole` is `parts` joined along the op's axis.
    fn joins(self, parts: &[Value], whole: Value) -> Checked {
        let mut shape = self.shape_of(whole);
        let axis = self.axis(self.integer(Field::Axis), &shape)?;
        let (extent, mut sum) = (shape.dims[axis], Some(0i128));
        for &part in parts {
            let own = self.shape_of(part).dims.get(axis).copied();
            shape.dims[axis] = own.unwrap_or(extent);
            self.has_lanes(part, &shape, shape.element)?;
            sum = sum
                .zip(own.and_then(fixed))
                .map(|it| it.0 + i128::from(it.1));
        }
        if let (Some(sum), Some(extent)) = (sum, fixed(extent)) {
            ensure!(
                self,
                sum == extent.into(),
                "the parts have {sum} lanes along axis {axis}, and the whole has {extent}"
            );
        }
        Ok(())
    }

    fn concat(self) -> Checked {
        let parts = self.op.values(Field::Values);
        ensure!(self, !parts.is_empty(), "needs at least one vector");
        self.joins(&parts, self.op.result(0))
    }

    fn interleaving(self, halves: [Value; 2], whole: Value) -> Checked {
        self.alike(halves[0], halves[1])?;
        self.joins(&halves, whole)
    }

    /// The listed axes, none of which may repeat.
    fn distinct_axes(self, field: Field, shape: &Shaped) -> Checked<Vec<usize>> {
        let mut axes = Vec::new();
        for axis in self.op.ints(field) {
            let axis = self.axis(axis, shape)?;
            ensure!(self, !axes.contains(&axis), "axis {axis} is listed twice");
            axes.push(axis);
        }
        Ok(axes)
    }

    fn permutation(self) -> Checked {
        let (source, order) = (self.shape(Field::Source), self.op.ints(Field::Order));
        if self.kind == Kind::VectorTranspose {
            self.counts("axis number", order.len(), source.dims.len())?;
            let axes = self.distinct_axes(Field::Order, &source)?;
            let dims = axes.iter().map(|axis| source.dims[*axis]).collect();
            return self.has_type(self.op.result(0), &with_extents(&source, dims));
        }
        let count = order.len() as i64;
        self.has_type(self.op.operand(0), &Ty::vector(&[count], source.element))?;
        for lane in order {
            ensure!(
                self,
                (0..count).contains(&lane),
                "the source has no lane {lane}"
            );
        }
        Ok(())
    }

    pub(super) fn has_rank_one(self, value: Value) -> Checked {
        let rank = self.shape_of(value).dims.len();
        ensure!(
            self,
            rank == 1,
            "{} must have rank 1, and not {rank}",
            label(value)
        );
        Ok(())
    }

    fn has_floats(self, value: Value) -> Checked {
        let element = self.element_of(value);
        ensure!(
            self,
            element.is_float(),
            "{} must hold floats, and not `{element}`",
            label(value)
        );
        Ok(())
    }

    fn table(self) -> Checked {
        let (op, table) = (self.op, self.shape(Field::Table));
        self.has_rank_one(op.value(Field::Table))?;
        if self.kind == Kind::VectorTableLookup {
            self.counts_with(self.element_of(op.value(Field::Offsets)))?;
            return self.has_lanes(op.result(0), &self.shape(Field::Offsets), table.element);
        }
        let (source, code) = (self.shape(Field::Source), self.element_of(op.result(0)));
        self.has_floats(op.value(Field::Source))?;
        self.has_lanes(op.value(Field::Table), &table, source.element)?;
        let last = fixed(table.dims[0]).unwrap_or(0);
        ensure!(
            self,
            i128::from(last) < 1 << code.bits(),
            "`{code}` cannot hold the code {last}"
        );
        self.has_lanes(op.result(0), &source, code)
    }

    fn transform(self) -> Checked {
        let source = self.op.value(Field::Source);
        self.has_role(self.op.value(Field::Encoding), EncodingRole::Transform)?;
        self.has_floats(source)?;
        let last = self.shape_of(source).dims.last().copied();
        self.power_of_two("the last extent", last.and_then(fixed))?;
        self.alike(source, self.op.result(0))
    }

    fn reduction(self) -> Checked {
        let (source, init) = (self.shape(Field::Source), self.op.value(Field::Init));
        let mut kept = Terms::new();
        if self.kind == Kind::VectorReduceAxes {
            let axes = self.distinct_axes(Field::Axes, &source)?;
            let dims = source.dims.iter().enumerate();
            kept.extend(dims.filter(|it| !axes.contains(&it.0)).map(|it| *it.1));
        }
        self.combines(source.element)?;
        self.has_type(init, &with_extents(&source, kept))?;
        self.alike(init, self.op.result(0))
    }

    fn matrix_reduction(self) -> Checked {
        let source = self.op.value(Field::Source);
        ensure!(
            self,
            matches!(self.op.ints(Field::Axes)[..], [0 | 1] | [0, 1] | [1, 0]),
            "its axes must be [1] for each row, [0] for each column, or both"
        );
        self.combines(self.element_of(source))?;
        self.alike(source, self.op.result(0))
    }

    fn dot(self) -> Checked {
        let op = self.op;
        let (lhs, init) = (op.value(Field::Lhs), op.value(Field::Init));
        self.alike(lhs, op.value(Field::Rhs))?;
        self.alike(init, op.result(0))?;
        let mut factors = self.shape_of(lhs);
        let (element, group, sum) = match self.kind {
            Kind::VectorDotf => return self.has_type(init, &factors.element.into()),
            Kind::VectorDot2f if factors.element == Scalar::BF16 => (Scalar::BF16, 2, Scalar::F32),
            Kind::VectorDot2f => (Scalar::F16, 2, Scalar::F32),
            Kind::VectorDot4i => (Scalar::I8, 4, Scalar::I32),
            Kind::VectorDot8i4 => (Scalar::I32, 1, Scalar::I32),
            _ => (Scalar::I32, 1, Scalar::F32),
        };
        self.has_lanes(lhs, &factors, element)?;
        let sums = self.shape_of(init).dims.last().copied();
        if let (Some(last), Some(sums), 2..) = (factors.dims.last_mut(), sums, group) {
            let products = fixed(*last).unwrap_or(0);
            ensure!(
                self,
                products % group == 0,
                "the last extent, {products}, must be a multiple of {group}"
            );
            *last = fixed(*last)
                .and(fixed(sums))
                .map_or(sums, |_| Term::Literal(products / group));
        }
        self.has_lanes(init, &factors, sum)
    }
}
