//! The `arith`, `math` and `index` dialects.

use super::{
    Raiser,
    emit::{element_of, list, shape_of, with_element},
    values::type_of,
};
use crate::{Raised, stock, unsupported};
use loom_dialects::{
    Attr, AttrValue, Field, Flags, Kind, Literal, Op, Scalar, Ty, Value,
    words::{FloatPredicate, IntPredicate},
};

/// In the order of MLIR's enums.
const INTEGER_PREDICATES: [IntPredicate; 10] = {
    use IntPredicate::*;
    [Eq, Ne, Slt, Sle, Sgt, Sge, Ult, Ule, Ugt, Uge]
};
/// MLIR has `false` before these, and `true` after them.
const FLOAT_PREDICATES: [FloatPredicate; 14] = {
    use FloatPredicate::*;
    [
        Oeq, Ogt, Oge, Olt, Ole, One, Ord, Ueq, Ugt, Uge, Ult, Ule, Une, Uno,
    ]
};

/// The `scalar` op that has the meaning of an op of these dialects.
fn twin(op: Op) -> Option<Kind> {
    let name = match op.name().split_once('.')? {
        ("math", name @ ("ctlz" | "cttz" | "ctpop")) | ("index", name) => format!("{name}i"),
        ("arith", name) | ("math", name @ ("absf" | "absi" | "powf")) => name.to_owned(),
        (_, name) => format!("{name}f"),
    };
    let kind = Kind::from_name(&format!("scalar.{name}"))?;
    let is_whole = kind.def().attributes.iter().all(|it| it.optional);
    (is_whole && kind.def().results.len() == op.result_count()).then_some(kind)
}

/// The flags of `op` that `kind` takes. They only permit things, so the others may go.
pub fn flags(op: Op, kind: Kind) -> Flags {
    let printed = op.named_attr("fastmath").or(op.named_attr("overflowFlags"));
    let printed = printed.map(|it| it.to_string()).unwrap_or_default();
    let allowed = (kind.def().attributes.iter()).find(|it| it.field == Field::Flags);
    let words = printed.split(['<', '>', ',', ' ']);
    let words = words.filter(|word| allowed.is_some_and(|it| it.words.contains(word)));
    words
        .filter_map(Flags::parse)
        .fold(Flags::NONE, |all, it| all | it)
}

impl Raiser<'_> {
    pub(super) fn arithmetic(&mut self, op: Op) -> Raised {
        let is_exponent = |value: Value| {
            let ty = value.mlir_type();
            stock::is_exponent(ty.builtin_shape().map_or(ty, |it| it.element))
        };
        let only_moves = ["arith.bitcast", "arith.select"].contains(&op.name());
        if !only_moves && op.operands().chain(op.results()).any(is_exponent) {
            return Err(unsupported(op, " on `f8E8M0FNU`"));
        }
        if op.name() == "arith.select" && stock::is_memref(op.result(0).mlir_type()) {
            let condition = self.get(op.operand(0));
            let yes = self.parts(&[op.operand(1)], op.results())?;
            let no = self.parts(&[op.operand(2)], op.results())?;
            let chosen = yes
                .into_iter()
                .zip(no)
                .map(|it| self.select(condition, it.0, it.1));
            return self.assemble_all(op.results(), Vec::from_iter(chosen));
        }
        let results = self.compute(op, &self.get_all(op.operands()), &type_of(op.result(0))?)?;
        self.define(op, results)
    }

    /// The results of `op` on these operands. `ty` is that of the first.
    pub(super) fn compute(&mut self, op: Op, operands: &[Value], ty: &Ty) -> Raised<Vec<Value>> {
        let element = ty.element().unwrap_or(Scalar::I1);
        let predicate = || stock::integer(op, "predicate").unwrap_or(0) as usize;
        let result = match op.name() {
            "arith.constant" | "index.constant" | "index.bool.constant" => self.constant(op, ty)?,
            "index.sizeof" => self.index(64),
            "arith.select" => self.select(operands[0], operands[1], operands[2]),
            "arith.index_cast" | "index.casts" => self.resize(operands[0], element, true),
            "arith.index_castui" | "index.castu" => self.resize(operands[0], element, false),
            "arith.bitcast" => self.bitcast(operands[0], ty),
            "arith.truncf" => self.narrow(op, operands[0], element),
            "arith.cmpi" => self.compare(INTEGER_PREDICATES[predicate()], operands[0], operands[1]),
            "index.cmp" => {
                let word = stock::enum_case(op, "pred").unwrap_or_default();
                let predicate = INTEGER_PREDICATES
                    .into_iter()
                    .find(|it| it.to_string() == word);
                self.compare(
                    predicate.ok_or_else(|| unsupported(op, ""))?,
                    operands[0],
                    operands[1],
                )
            }
            "arith.cmpf" => match predicate()
                .checked_sub(1)
                .and_then(|it| FLOAT_PREDICATES.get(it))
            {
                Some(&word) => self.compare_floats(word, operands, flags(op, Kind::ScalarCmpf)),
                None => self.number((predicate() != 0).into(), ty),
            },
            _ => match twin(op) {
                Some(Kind::ScalarCeildivsi | Kind::ScalarCeildivui)
                    if self.are_natural_indices(operands) =>
                {
                    let most = self.natural(self.apply_with(Kind::ScalarSubi, operands[1], 1));
                    let sum = self.apply(Kind::ScalarAddi, &[operands[0], most]);
                    self.apply(Kind::ScalarDivui, &[sum, operands[1]])
                }
                // Loom would saturate where MLIR has a NaN.
                Some(kind) if element == Scalar::F8E4M3 => {
                    let widen = |it: &Value| {
                        if element_of(*it) == element {
                            self.resize(*it, Scalar::F32, true)
                        } else {
                            *it
                        }
                    };
                    let wide = self.lanewise(
                        kind,
                        &Vec::from_iter(operands.iter().map(widen)),
                        &with_element(ty, Scalar::F32),
                        |new| new.flags(flags(op, kind)),
                    );
                    self.narrow(op, wide, element)
                }
                Some(kind) => self.lanewise(kind, operands, ty, |new| new.flags(flags(op, kind))),
                None => return self.expand(op, operands),
            },
        };
        Ok(vec![result])
    }

    /// Whether they are indices that are not negative, the last of which is small enough to add.
    fn are_natural_indices(&self, values: &[Value]) -> bool {
        let last = values.last().and_then(|it| it.constant()?.int());
        last.is_some_and(|it| (1..=i32::MAX.into()).contains(&it))
            && values
                .iter()
                .all(|it| element_of(*it) == Scalar::Index && self.is_natural(*it))
    }

    pub(super) fn compare_floats(
        &self,
        predicate: FloatPredicate,
        operands: &[Value],
        flags: Flags,
    ) -> Value {
        let ty = with_element(&operands[0].ty(), Scalar::I1);
        self.lanewise(Kind::ScalarCmpf, operands, &ty, |op| {
            op.set(Field::Predicate, predicate).flags(flags)
        })
    }

    /// A constant from its bytes, for a NaN, whose literal has no payload, and for a resource.
    fn exact_constant(&self, value: Attr, ty: &Ty) -> Option<Value> {
        let element = ty.element()?;
        let bits = Some(element)
            .filter(|it| !it.is_float())
            .or(Scalar::integer(element.bits()))?;
        let (bytes, size) = (stock::bytes(value)?, element.bytes() as usize);
        let (shape, unused) = (shape_of(ty), 64 - 8 * size);
        (bytes.len() as i64 == shape.iter().product::<i64>() * size as i64).then_some(())?;
        let number = |bytes: &[u8]| {
            bytes
                .iter()
                .rev()
                .fold(0, |all, it| all << 8 | i64::from(*it))
                << unused
                >> unused
        };
        let numbers = Vec::from_iter(bytes.chunks(size).map(number));
        if numbers.iter().all(|it| *it == numbers[0]) {
            let one = self.bitcast(self.number(numbers[0], &bits.into()), &element.into());
            return Some(self.spread(one, &shape));
        }
        let all = self
            .b
            .op(Kind::VectorConstanti)
            .set(Field::Elements, list(numbers));
        Some(self.bitcast(all.finish_as(&with_element(ty, bits)), ty))
    }

    fn constant(&self, op: Op, ty: &Ty) -> Raised<Value> {
        let value = op.named_attr("value");
        let literals =
            value.and_then(|it| it.literal().map(|one| vec![one]).or(it.dense_literals()));
        let has_nan = |all: &Vec<Literal>| all.iter().any(|it| it.float().is_some_and(f64::is_nan));
        let Some(literals) = literals.filter(|it| !has_nan(it)) else {
            let exact = value.and_then(|it| self.exact_constant(it, ty));
            return exact.ok_or_else(|| unsupported(op, " of this kind"));
        };
        Ok(match &literals[..] {
            [Literal::Int(number)] => self.number(*number, ty),
            [literal] => self.b.constant(*literal, ty),
            literals => {
                let kind = match literals {
                    [Literal::Float(_), ..] => Kind::VectorConstantf,
                    _ => Kind::VectorConstanti,
                };
                let elements = AttrValue::Array(literals.iter().map(|it| (*it).into()).collect());
                self.b.op(kind).set(Field::Elements, elements).finish_as(ty)
            }
        })
    }
}
