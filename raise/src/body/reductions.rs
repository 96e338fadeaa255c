//! Reductions and contractions within one invocation.

use super::{
    Raiser,
    arithmetic::flags,
    emit::{element_of, list, shape_of},
    oversized::excess,
    values::type_of,
    windows::Cell,
};
use crate::{Raised, stock, unsupported};
use loom_dialects::{
    Field, Flags, Kind, Literal, Op, Scalar, Term, Ty, Value,
    words::{Combiner, Space, Word},
};

/// A contraction with more becomes a loop, since LLVM's time grows faster than the code.
const MOST_UNROLLED_PRODUCTS: i64 = 1024;

/// Loom's name for a kind of reduction of the `gpu` or the `vector` dialect.
pub fn combiner(op: Op, attribute: &str, element: Scalar) -> Raised<Combiner> {
    let kind = stock::enum_case(op, attribute).unwrap_or_else(|| "add".into());
    let name = match kind.as_str() {
        "add" | "mul" if element.is_float() => kind + "f",
        "add" | "mul" | "and" | "or" | "xor" => kind + "i",
        _ => kind,
    };
    Combiner::named(&name).ok_or_else(|| unsupported(op, " of this kind"))
}

/// A factor of a contraction, with the dimension that each of its axes runs along.
pub struct Mapped {
    pub value: Value,
    pub dimensions: Vec<usize>,
}

impl Raiser<'_> {
    /// The value that changes no other when the two are combined.
    fn identity(&self, kind: Combiner, ty: &Ty) -> Value {
        use Combiner::*;
        let element = ty.element().expect("numbers are combined");
        let least = i64::MIN >> (64 - element.bits());
        // `f8E4M3` has no infinity.
        let largest = if element == Scalar::F8E4M3 {
            448.0
        } else {
            f64::INFINITY
        };
        let float = |number| self.b.constant(Literal::Float(number), ty);
        match kind {
            Addf => float(-0.0),
            Minimumf => float(largest),
            Maximumf => float(-largest),
            Minnumf | Maxnumf => float(f64::NAN),
            Addi | Ori | Xori | Maxui => self.number(0, ty),
            Muli | Mulf => self.number(1, ty),
            Andi | Minui => self.number(-1, ty),
            Minsi => self.number(!least, ty),
            Maxsi => self.number(least, ty),
        }
    }

    pub(super) fn reduction(&mut self, op: Op, mask: Option<Value>) -> Raised {
        let result = type_of(op.result(0))?;
        let own = result.element().unwrap_or(Scalar::I1);
        let element = if own == Scalar::Index {
            Scalar::I64
        } else {
            own
        };
        let kind = combiner(op, "kind", element)?;
        let mut operands = op
            .operands()
            .map(|it| self.resize(self.get(it), element, true));
        let mut source = operands.next().expect("a reduction has a source");
        if let Some(mask) = mask {
            source = self.select(mask, source, self.identity(kind, &source.ty()));
        }
        // The flags may promise that there is no NaN and no infinity, which an identity can be.
        let flags = mask.map_or(flags(op, Kind::VectorReduce), |_| Flags::NONE);
        let init = operands.next().unwrap_or_else(|| match kind {
            Combiner::Minnumf | Combiner::Maxnumf | Combiner::Minimumf | Combiner::Maximumf => {
                self.extract(source, &[Term::Literal(0)])
            }
            _ => self.identity(kind, &element.into()),
        });
        let mut axes = stock::integers(op, "reduction_dims");
        axes.extend((op.name() == "vector.reduction").then_some(0));
        axes.sort_unstable();
        let is_whole = axes.len() == shape_of(&source.ty()).len();
        let init = if is_whole {
            self.reshape(init, &[])
        } else {
            init
        };
        let reduced = self.reduce_axes((kind, flags), source, init, &axes);
        self.define(
            op,
            [self.reshape(self.resize(reduced, own, true), &shape_of(&result))],
        )
    }

    fn reduce_axes(
        &self,
        (kind, flags): (Combiner, Flags),
        source: Value,
        init: Value,
        axes: &[i64],
    ) -> Value {
        let shape = shape_of(&source.ty());
        let first = axes.iter().map(|it| *it as usize).find(|it| shape[*it] > 1);
        if let Some(axis) = first.filter(|_| excess(&source.ty()).is_some()) {
            let layers = (0..shape[axis]).map(|position| self.layer(source, axis, position));
            return layers.fold(init, |sum, layer| {
                self.reduce_axes((kind, flags), layer, sum, axes)
            });
        }
        let op = match axes.len() {
            0 => return self.combine(kind, init, source),
            count if count == shape.len() => self.build(Kind::VectorReduce, &[source, init]),
            _ => self
                .build(Kind::VectorReduceAxes, &[source, init])
                .set(Field::Axes, list(axes.to_vec())),
        };
        op.set(Field::Kind, kind).flags(flags).finish_as(&init.ty())
    }

    fn combine(&self, kind: Combiner, a: Value, b: Value) -> Value {
        let op = Kind::from_name(&format!("scalar.{kind}")).expect("each combiner is an op");
        self.apply(op, &[a, b])
    }

    pub(super) fn contract(&mut self, op: Op, mask: Option<Value>) -> Raised {
        self.findings.matrix_ops.push(op);
        let maps = op.named_attr("indexing_maps").and_then(|it| it.elements());
        let maps = maps.into_iter().flatten().map(stock::map_results);
        let element = element_of(self.get(op.operand(2)));
        let mapped = maps.zip(op.operands()).map(|(map, operand)| Mapped {
            value: self.resize(self.get(operand), element, true),
            dimensions: map.into_iter().flatten().collect(),
        });
        let mapped =
            <[Mapped; 3]>::try_from(Vec::from_iter(mapped)).map_err(|_| unsupported(op, ""))?;
        let sum = self.contraction(op, combiner(op, "kind", element)?, mapped, mask)?;
        self.define(op, [sum])
    }

    /// One step for each point of the dimensions that the sum lacks, in order. A mask has all dimensions.
    pub(super) fn contraction(
        &mut self,
        op: Op,
        kind: Combiner,
        [lhs, rhs, sum]: [Mapped; 3],
        mask: Option<Value>,
    ) -> Raised<Value> {
        let rank = lhs
            .dimensions
            .iter()
            .chain(&rhs.dimensions)
            .max()
            .map_or(0, |it| it + 1);
        let mut extents = vec![1; rank];
        for factor in [&lhs, &rhs, &sum] {
            (factor.dimensions.iter().zip(shape_of(&factor.value.ty())))
                .for_each(|it| extents[*it.0] = it.1);
        }
        let reduced = Vec::from_iter((0..rank).filter(|it| !sum.dimensions.contains(it)));
        let order = [&reduced[..], &sum.dimensions].concat();
        // The reduced dimensions come first, and a dimension that the factor lacks has one element.
        let arrange = |value: Value, dimensions: &[usize]| {
            let own = shape_of(&value.ty());
            let axis = |dimension: &usize| dimensions.iter().position(|it| it == dimension);
            let shape = order.iter().map(|it| axis(it).map_or(1, |axis| own[axis]));
            let sorted = self.transpose(value, &Vec::from_iter(order.iter().filter_map(axis)));
            self.reshape(sorted, &Vec::from_iter(shape))
        };
        let (factors, shape) = ([lhs, rhs], shape_of(&sum.value.ty()));
        let steps: i64 = reduced.iter().map(|it| extents[*it]).product();
        let is_long = steps > 1 && steps * shape.iter().product::<i64>() > MOST_UNROLLED_PRODUCTS;
        let is_table = |it: &Mapped| {
            excess(&it.value.ty()).is_none()
                && reduced.iter().all(|axis| it.dimensions.contains(axis))
        };
        if is_long && mask.is_none() && factors.iter().all(is_table) {
            let tables = factors.map(|it| arrange(it.value, &it.dimensions));
            return self.contract_in_loop(op, kind, tables, (sum.value, reduced.len()));
        }
        let dimensions = Vec::from_iter(0..rank);
        let mask = mask.map(|value| Mapped { value, dimensions });
        Ok((0..steps).fold(sum.value, |sum, step| {
            let at_step = |Mapped { value, dimensions }: &Mapped| {
                let (mut value, mut rest) = (*value, step);
                for dimension in reduced.iter().rev() {
                    if let Some(axis) = dimensions.iter().position(|it| it == dimension) {
                        value = self.layer(value, axis, rest % extents[*dimension]);
                    }
                    rest /= extents[*dimension];
                }
                let arranged = arrange(value, dimensions);
                self.spread(
                    self.reshape(arranged, &shape_of(&arranged.ty())[reduced.len()..]),
                    &shape,
                )
            };
            let next = self.accumulate(kind, factors.each_ref().map(at_step), sum);
            mask.as_ref()
                .map_or(next, |mask| self.select(at_step(mask), next, sum))
        }))
    }

    fn accumulate(&self, kind: Combiner, [a, b]: [Value; 2], sum: Value) -> Value {
        let times = if kind.is_float() {
            Kind::ScalarMulf
        } else {
            Kind::ScalarMuli
        };
        match kind {
            Combiner::Addf => self.apply(Kind::ScalarFmaf, &[a, b, sum]),
            _ => self.combine(kind, sum, self.apply(times, &[a, b])),
        }
    }

    /// The factors go to private memory, with one row for each step over their first `reduced` axes.
    fn contract_in_loop(
        &mut self,
        op: Op,
        kind: Combiner,
        factors: [Value; 2],
        (sum, reduced): (Value, usize),
    ) -> Raised<Value> {
        let (mut stored, mut steps) = (Vec::new(), 1);
        for factor in factors {
            let (shape, cell) = (shape_of(&factor.ty()), Cell::of(element_of(factor)));
            steps = shape[..reduced].iter().product();
            let table = [steps, shape[reduced..].iter().product()];
            let extents = table.map(Term::Literal);
            let buffer = self.allocate(
                self.multiply(self.product(&extents), cell.bytes()),
                Space::Private,
                16,
            );
            let window = self.open(
                self.dense(buffer, extents.into_iter().collect(), cell),
                true,
            );
            let all = self.place(op, &window, &[Term::Literal(0); 2], &table, None)?;
            self.write(&all, self.reshape(factor, &table), None)?;
            stored.push((window, table[1], shape[reduced..].to_vec()));
        }
        let sums = self.repeat(
            [0, steps, 1].map(|it| self.index(it)),
            &[sum],
            |r, step, sums| {
                let mut rows = Vec::new();
                for (window, length, shape) in &stored {
                    let place = r.place(
                        op,
                        window,
                        &[Term::Value(step), Term::Literal(0)],
                        &[*length],
                        None,
                    )?;
                    let row = r.read(&place, window.cell.scalar, None)?;
                    rows.push(r.spread(r.reshape(row, shape), &shape_of(&sum.ty())));
                }
                Ok(vec![r.accumulate(kind, [rows[0], rows[1]], sums[0])])
            },
        )?;
        Ok(sums[0])
    }
}
