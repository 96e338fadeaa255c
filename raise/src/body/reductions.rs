//! Reductions and contractions within one invocation.

use super::{
    Raiser,
    arithmetic::flags,
    emit::{element_of, list, shape_of},
    values::type_of,
};
use crate::{Raised, stock, unsupported};
use loom_dialects::{
    Field, Kind, Literal, Op, Scalar, Term, Ty, Value,
    words::{Combiner, Word},
};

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
        let flags = mask.map_or(flags(op, Kind::VectorReduce), |_| {
            loom_dialects::Flags::NONE
        });
        let init = operands.next().unwrap_or_else(|| match kind {
            Combiner::Minnumf | Combiner::Maxnumf | Combiner::Minimumf | Combiner::Maximumf => {
                self.extract(source, &[Term::Literal(0)])
            }
            _ => self.identity(kind, &element.into()),
        });
        let (axes, rank) = (
            stock::integers(op, "reduction_dims"),
            shape_of(&source.ty()).len(),
        );
        let reduced = match op.name() == "vector.reduction" || axes.len() == rank {
            true => self.build(Kind::VectorReduce, &[source, self.reshape(init, &[])]),
            false if axes.is_empty() => {
                let combined = self.resize(self.combine(kind, init, source), own, true);
                return self.define(op, [combined]);
            }
            false => {
                let mut axes = axes;
                axes.sort_unstable();
                self.build(Kind::VectorReduceAxes, &[source, init])
                    .set(Field::Axes, list(axes))
            }
        };
        let is_scalar = result.scalar().is_some() || shape_of(&init.ty()).len() == rank;
        let ty = if is_scalar { element.into() } else { init.ty() };
        let reduced = reduced.set(Field::Kind, kind).flags(flags).finish_as(&ty);
        self.define(
            op,
            [self.reshape(self.resize(reduced, own, true), &shape_of(&result))],
        )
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
        let sum = self.contraction(combiner(op, "kind", element)?, mapped, mask);
        self.define(op, [sum])
    }

    /// One step for each point of the dimensions that the sum lacks, in order. A mask has all dimensions.
    pub(super) fn contraction(
        &self,
        kind: Combiner,
        [lhs, rhs, sum]: [Mapped; 3],
        mask: Option<Value>,
    ) -> Value {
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
        let arrange = |Mapped { value, dimensions }: Mapped| {
            let axis = |dimension: &usize| dimensions.iter().position(|it| it == dimension);
            let shape = order.iter().map(|it| axis(it).map_or(1, |_| extents[*it]));
            let sorted = self.transpose(value, &Vec::from_iter(order.iter().filter_map(axis)));
            self.reshape(sorted, &Vec::from_iter(shape))
        };
        let dimensions = Vec::from_iter(0..rank);
        let mask = mask.map(|value| arrange(Mapped { value, dimensions }));
        let (factors, shape) = ([lhs, rhs].map(arrange), shape_of(&sum.value.ty()));
        let steps: i64 = reduced.iter().map(|it| extents[*it]).product();
        (0..steps).fold(sum.value, |sum, step| {
            let at_step = |whole: Value| {
                let (own, mut rest) = (shape_of(&whole.ty()), step);
                let mut position = vec![Term::Literal(0); reduced.len()];
                for (axis, dimension) in reduced.iter().enumerate().rev() {
                    position[axis] = Term::Literal(rest % extents[*dimension] % own[axis]);
                    rest /= extents[*dimension];
                }
                self.spread(self.extract(whole, &position), &shape)
            };
            let [a, b] = factors.map(at_step);
            let times = if kind.is_float() {
                Kind::ScalarMulf
            } else {
                Kind::ScalarMuli
            };
            let next = match kind {
                Combiner::Addf => self.apply(Kind::ScalarFmaf, &[a, b, sum]),
                _ => self.combine(kind, sum, self.apply(times, &[a, b])),
            };
            mask.map_or(next, |mask| self.select(at_step(mask), next, sum))
        })
    }
}
