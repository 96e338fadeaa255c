//! Matrices that a subgroup works on together: as fragments where the plan says so, and otherwise whole
//! in each invocation.

use super::{
    Agreement, Raiser,
    access::Place,
    emit::{element_of, shape_of, shaped, term},
    reductions::Mapped,
    transfers::Transfer,
    values::{Held, type_of},
    windows::{Cell, Frame, Window},
};
use crate::{
    Raised,
    stock::{self, Matrix},
    tiling::{Product, Tiling, is_elementwise},
    unsupported,
};
use loom_dialects::{
    AttrValue, EncodingRole, Field, Flags, Kind, Op, OpBuilder, Scalar, Term, Terms, Ty, Value,
    words::{Combiner, IntPredicate, Ordering, Role, Scope, Space},
};

/// A packed or unsigned format of a factor, as in `u8`, with the number of its elements in a lane.
pub type Schema = (&'static str, i64);

impl Raiser<'_> {
    fn shaped_as(&self, op: OpBuilder, role: Role, [rows, columns]: [i64; 2]) -> OpBuilder {
        op.set(Field::Role, role)
            .value(Field::Rows, self.index(rows))
            .value(Field::Columns, self.index(columns))
    }

    /// Says that a vector is a lane's share of a matrix.
    pub(super) fn mark(
        &self,
        value: Value,
        role: Role,
        shape: [i64; 2],
        schema: Option<Schema>,
    ) -> Value {
        let mut op = self.shaped_as(self.build(Kind::VectorFragment, &[value]), role, shape);
        if let Some((format, count)) = schema {
            let parameters = vec![
                ("element_format".into(), AttrValue::Word(format.into())),
                ("payload_elements".into(), AttrValue::Int(count)),
            ];
            let spec = AttrValue::Family("encoding.operand".into(), parameters);
            let schema = self.b.op(Kind::EncodingDefine).set(Field::Spec, spec);
            op = op.value(
                Field::Named,
                schema.finish_as(&Ty::Encoding(Some(EncodingRole::Schema))),
            );
            op = op.set(Field::Names, AttrValue::Array(vec!["schema".into()]));
        }
        op.finish_as(&value.ty())
    }

    pub(super) fn fragment_type(&self, old: Value, tiling: Tiling) -> Raised<Ty> {
        let element = type_of(old)?.element().expect("a matrix has elements");
        Ok(Ty::vector(&[tiling.length], element))
    }

    fn agree(&mut self, op: Op, values: Vec<Value>, is_promised: bool) {
        self.findings.agreements.push(Agreement {
            op,
            values,
            is_promised,
        });
    }

    /// The fragments of a planned value, or of one whose elements are all the same.
    pub(super) fn fragments(&mut self, old: Value, tiling: Tiling) -> Raised<Vec<Value>> {
        if let Some(Held::Fragments(fragments)) = self.held.get(&old) {
            return Ok(fragments.clone());
        }
        let (whole, ty) = (self.get(old), self.fragment_type(old, tiling)?);
        let scalar = whole
            .defining_op()
            .filter(|op| op.is(Kind::VectorSplat))
            .map(|op| op.operand(0));
        let splat = match (scalar, whole.constant()) {
            (Some(scalar), _) => self.spread(scalar, &[tiling.length]),
            (None, Some(literal)) => self.b.constant(literal, &ty),
            _ => unreachable!("a plan leaves out only splats"),
        };
        let fragment = self.mark(splat, tiling.role, tiling.tile, None);
        let is_promised = Matrix::of(old.mlir_type()).is_some();
        self.agree(
            fragment.defining_op().expect("it was just made"),
            Vec::from_iter(scalar),
            is_promised,
        );
        Ok(vec![fragment; tiling.count()])
    }

    /// Raises `op` if it works on planned values, and says whether it does.
    pub(super) fn on_fragments(&mut self, op: Op) -> Raised<bool> {
        let plan = self.setting.plan;
        let planned = op
            .results()
            .chain(op.operands())
            .find_map(|it| plan.get(it));
        let Some(tiling) = planned.filter(|_| op.region_count() == 0) else {
            return Ok(false);
        };
        let results = match op.name() {
            "vector.transpose" => vec![self.fragments(op.operand(0), tiling)?],
            "gpu.subgroup_mma_extract_thread_local" => {
                let own = self.fragments(op.operand(0), tiling)?;
                let element = self.extract(self.concat(&own, 0), &[self.local_index(op, 1)?]);
                return self.define(op, [element]).map(|()| true);
            }
            "gpu.subgroup_mma_insert_thread_local" => {
                let own = self.fragments(op.operand(1), tiling)?;
                let all = self.insert(
                    self.get(op.operand(0)),
                    self.concat(&own, 0),
                    &[self.local_index(op, 2)?],
                );
                let parts = (0..own.len() as i64)
                    .map(|it| self.slice(all, &[it * tiling.length], &[tiling.length]));
                vec![
                    parts
                        .map(|it| self.mark(it, tiling.role, tiling.tile, None))
                        .collect(),
                ]
            }
            _ if is_elementwise(op) => self.on_each_fragment(op, tiling)?,
            _ => match Product::of(op) {
                Some(product) => vec![self.multiply_fragments(op, &product, tiling)?],
                None => vec![self.move_fragments(op, tiling)?],
            },
        };
        self.assemble_all(op.results(), results.concat())
            .map(|()| true)
    }

    /// The fragments of each result.
    fn on_each_fragment(&mut self, op: Op, tiling: Tiling) -> Raised<Vec<Vec<Value>>> {
        let mut columns = Vec::new();
        for old in op.operands() {
            columns.push(match type_of(old)?.scalar() {
                Some(_) => vec![self.get(old); tiling.count()],
                None => self.fragments(old, tiling)?,
            });
        }
        let ty = self.fragment_type(op.result(0), tiling)?;
        let mut results = vec![Vec::new(); op.result_count()];
        for position in 0..tiling.count() {
            let operands = Vec::from_iter(columns.iter().map(|it| it[position]));
            let own = match op.name() {
                "gpu.subgroup_mma_elementwise" => vec![self.matrix_elementwise(op, &operands)?],
                _ => self.compute(op, &operands, &ty)?,
            };
            for (all, value) in results.iter_mut().zip(own) {
                // An expansion may have lost track of the role.
                let is_direct = value.defining_op().is_some_and(|it| {
                    it.lanewise().is_some() && it.operands().eq(operands.iter().copied())
                });
                let value = if is_direct {
                    value
                } else {
                    self.mark(value, tiling.role, tiling.tile, None)
                };
                let scalars = Vec::from_iter(
                    operands
                        .iter()
                        .copied()
                        .filter(|it| it.ty().scalar().is_some()),
                );
                if !scalars.is_empty() {
                    self.agree(
                        value.defining_op().expect("it was just made"),
                        scalars,
                        false,
                    );
                }
                all.push(value);
            }
        }
        Ok(results)
    }

    fn multiply_fragments(
        &mut self,
        op: Op,
        product: &Product,
        tiling: Tiling,
    ) -> Raised<Vec<Value>> {
        let [left, right] = product.tilings(tiling);
        let mut factors = Vec::new();
        for (factor, tiling) in product.factors.iter().zip([left, right]) {
            let own = self.fragments(factor.value, tiling)?.into_iter();
            factors.push(Vec::from_iter(own.map(|it| match factor.is_unsigned {
                true => self.mark(it, tiling.role, tiling.tile, Some(("u8", tiling.length))),
                false => it,
            })));
        }
        let (steps, columns) = (left.counts[1] as usize, tiling.counts[1] as usize);
        let mut sums = self.fragments(product.sum, tiling)?;
        for step in 0..steps {
            for (position, sum) in sums.iter_mut().enumerate() {
                let a = factors[0][position / columns * steps + step];
                let b = factors[1][step * columns + position % columns];
                let mma = self.multiply_in_subgroup([a, b, *sum], Flags::NONE);
                self.agree(mma, Vec::new(), op.name() != "vector.contract");
                *sum = mma.result(0);
            }
        }
        Ok(sums)
    }

    pub(super) fn multiply_in_subgroup(&self, operands: [Value; 3], flags: Flags) -> Op {
        self.build(Kind::VectorMma, &operands)
            .flags(flags)
            .result(&operands[2].ty())
            .finish()
    }

    /// A load, whose fragments it gives, or a store.
    fn move_fragments(&mut self, op: Op, tiling: Tiling) -> Raised<Vec<Value>> {
        let stored = (op.result_count() == 0).then(|| op.operand(0));
        let data = stored.unwrap_or_else(|| op.result(0));
        let mut frame = self.matrix_frame(op, data)?;
        self.findings.has_checked_tiles |= frame.limit.is_some();
        frame.extents.rotate_left(tiling.is_transposed.into());
        frame.strides.rotate_left(tiling.is_transposed.into());
        let (view, ty) = (
            self.open(frame, false).view,
            self.fragment_type(data, tiling)?,
        );
        let stored = stored.map(|it| self.fragments(it, tiling)).transpose()?;
        let mut loaded = Vec::new();
        if stored.is_some() {
            self.meet();
        }
        for position in 0..tiling.count() {
            let (row, column) = (
                position as i64 / tiling.counts[1],
                position as i64 % tiling.counts[1],
            );
            let origin = [row * tiling.tile[0], column * tiling.tile[1]].map(Term::Literal);
            let (access, role) = match (&stored, tiling.role) {
                (None, role) => (self.b.op(Kind::VectorFragmentLoad).result(&ty), role),
                (Some(fragments), role) => {
                    let store = self.build(Kind::VectorFragmentStore, &[fragments[position]]);
                    (
                        store,
                        if role == Role::Init {
                            Role::Result
                        } else {
                            role
                        },
                    )
                }
            };
            let access = access
                .value(Field::View, view)
                .terms(Field::Indices, &origin);
            let access = self.shaped_as(access, role, tiling.tile).finish();
            self.agree(access, vec![view], op.name().starts_with("gpu."));
            loaded.extend(access.results());
        }
        if stored.is_some() {
            self.meet();
        }
        Ok(loaded)
    }

    /// A subgroup stores a matrix as one. So its lanes meet before, when all have read what may be
    /// overwritten, and after, before any reads what another wrote.
    fn meet(&self) {
        match self.setting.has_partial_subgroups {
            // It makes the active lanes meet.
            true => {
                _ = self
                    .b
                    .op(Kind::BufferFence)
                    .set(Field::Scope, Scope::Subgroup)
                    .set(Field::Ordering, Ordering::AcqRel)
                    .finish()
            }
            false => self.barrier(&[Space::Workgroup, Space::Global], Scope::Subgroup),
        }
    }

    /// Where the matrix `data` of a load or a store lies.
    fn matrix_frame(&self, op: Op, data: Value) -> Raised<Frame> {
        let ty = type_of(data)?;
        let (start, strides) = if op.name().starts_with("vector.") {
            let Transfer {
                window,
                indices,
                axes,
            } = self.transfer_of(op)?;
            let stride =
                |axis: &Option<usize>| axis.map_or(Term::Literal(0), |it| window.strides[it]);
            (
                self.moved_to(&window, &indices),
                axes.iter().map(stride).collect(),
            )
        } else {
            let mut operands = op.operands().skip(usize::from(op.result_count() == 0));
            let window = self.window(operands.next().expect("an access has a memref"))?;
            let pitch = stock::integer(op, "leadDimension").unwrap_or(0);
            let mut strides = Terms::from_iter([pitch, 1].map(Term::Literal));
            strides.rotate_left((stock::flag(op, "transpose") == Some(true)).into());
            (self.moved_to(&window, &self.terms(operands)), strides)
        };
        Ok(Frame {
            extents: shape_of(&ty).into_iter().map(Term::Literal).collect(),
            strides,
            cell: Cell::of(ty.element().expect("a matrix has elements")),
            ..start
        })
    }

    /// Which of its own elements an invocation means.
    fn local_index(&self, op: Op, position: usize) -> Raised<Term> {
        match self.terms(op.operands().skip(position))[..] {
            [index] => Ok(index),
            _ => Err(unsupported(op, " unless it has one index")),
        }
    }

    fn matrix_elementwise(&self, op: Op, operands: &[Value]) -> Raised<Value> {
        use Kind::*;
        let result = Matrix::of(op.result(0).mlir_type()).ok_or_else(|| unsupported(op, ""))?;
        let kind = match stock::enum_case(op, "opType").unwrap_or_default().as_str() {
            "extf" => return Ok(self.resize(operands[0], result.element, true)),
            "maxf" => ScalarMaximumf,
            "minf" => ScalarMinimumf,
            "divs" => ScalarDivsi,
            "divu" => ScalarDivui,
            "negatef" => ScalarNegf,
            "negates" => ScalarNegi,
            name => {
                Kind::from_name(&format!("scalar.{name}")).ok_or_else(|| unsupported(op, ""))?
            }
        };
        let are_alike = operands
            .iter()
            .all(|it| it.ty() == operands[0].ty() && element_of(*it) == result.element);
        match are_alike && operands.len() == kind.def().operands.len() {
            true => Ok(self.apply(kind, operands)),
            false => Err(unsupported(op, " with these operands")),
        }
    }

    /// A `gpu.subgroup_mma` op whose matrices each invocation holds whole.
    pub(super) fn whole_matrix(&mut self, op: Op, name: &str) -> Raised {
        let operands = self.get_all(op.operands());
        let result = match name.trim_start_matches("subgroup_mma_") {
            "constant_matrix" => self.spread(operands[0], &shape_of(&type_of(op.result(0))?)),
            "elementwise" => self.matrix_elementwise(op, &operands)?,
            "load_matrix" => {
                self.findings.matrix_ops.push(op);
                let (window, place) = self.whole_place(op, op.result(0))?;
                self.read(&place, window.cell.scalar, None)?
            }
            "store_matrix" => {
                let (_, place) = self.whole_place(op, op.operand(0))?;
                let is_first = self.compare_with(IntPredicate::Eq, self.place_in_warp(), 0);
                self.meet();
                self.only_if(Some(is_first), &[], |r| {
                    r.write(&place, operands[0], None).map(|()| Vec::new())
                })?;
                self.meet();
                return Ok(());
            }
            "compute" => {
                self.findings.matrix_ops.push(op);
                let element = element_of(operands[2]);
                let mapped =
                    [(0, [0, 2]), (1, [2, 1]), (2, [0, 1])].map(|(position, dimensions)| {
                        let is_unsigned = Matrix::of(op.operand(position).mlir_type())
                            .is_some_and(|it| it.is_unsigned);
                        let value = self.resize(operands[position], element, !is_unsigned);
                        let dimensions = dimensions.to_vec();
                        Mapped { value, dimensions }
                    });
                let kind = if element.is_float() {
                    Combiner::Addf
                } else {
                    Combiner::Addi
                };
                self.contraction(op, kind, mapped, None)?
            }
            "extract_thread_local" => {
                let lane = self.place_in_warp();
                self.extract(
                    self.flattened(operands[0]),
                    &[self.owned_by(lane, self.local_index(op, 1)?)],
                )
            }
            "insert_thread_local" => {
                let own = [
                    operands[0],
                    self.resize(self.index(self.local_index(op, 2)?), Scalar::I32, true),
                ];
                let lanes = [self.index(0), self.warp_size(), self.index(1)];
                let first = self.apply(
                    Kind::ScalarSubi,
                    &[self.query(Kind::KernelSubgroupLaneId), self.place_in_warp()],
                );
                let row = self.repeat(lanes, &[self.flattened(operands[1])], |r, lane, row| {
                    let source =
                        r.resize(r.apply(Kind::ScalarAddi, &[first, lane]), Scalar::I32, true);
                    let [value, index] = own.map(|it| r.read_lane(it, source)[0]);
                    let index = term(r.resize(index, Scalar::Index, true));
                    Ok(vec![r.insert(value, row[0], &[r.owned_by(lane, index)])])
                })?;
                self.bitcast(row[0], &operands[1].ty())
            }
            _ => return Err(unsupported(op, "")),
        };
        self.define(op, [result])
    }

    fn whole_place(&self, op: Op, data: Value) -> Raised<(Window, Place)> {
        let window = self.open(self.matrix_frame(op, data)?, false);
        let place = self.place(
            op,
            &window,
            &[Term::Literal(0); 2],
            &shape_of(&type_of(data)?),
            None,
        )?;
        Ok((window, place))
    }

    fn flattened(&self, matrix: Value) -> Value {
        self.bitcast(
            matrix,
            &shaped(
                &[shape_of(&matrix.ty()).iter().product()],
                element_of(matrix),
            ),
        )
    }

    /// How many lanes share a whole matrix.
    fn warp_size(&self) -> Value {
        (self.setting.warp).map_or_else(
            || self.query(Kind::KernelSubgroupSize),
            |it| self.index(i64::from(it)),
        )
    }

    fn place_in_warp(&self) -> Value {
        self.apply(
            Kind::ScalarRemui,
            &[self.query(Kind::KernelSubgroupLaneId), self.warp_size()],
        )
    }

    /// The elements of a whole matrix are dealt to the lanes in turn.
    fn owned_by(&self, lane: Value, index: Term) -> Term {
        self.add(self.multiply(index, term(self.warp_size())), term(lane))
    }
}
