//! The `arith` and `math` dialects.

use super::{Raised, Raiser, type_of, unsupported};
use loom_dialects::{Attr, AttrValue, Field, Flags, Kind, Literal, Op, Scalar, Shaped, Ty, Value};

/// In the order of MLIR's enums.
const INTEGER_PREDICATES: [&str; 10] = [
    "eq", "ne", "slt", "sle", "sgt", "sge", "ult", "ule", "ugt", "uge",
];
const FLOAT_PREDICATES: [&str; 16] = [
    "false", "oeq", "ogt", "oge", "olt", "ole", "one", "ord", "ueq", "ugt", "uge", "ult", "ule",
    "une", "uno", "true",
];

fn with_element(ty: &Ty, element: Scalar) -> Ty {
    match ty.shaped() {
        Some(shaped) => Ty::Shaped(Shaped {
            element,
            ..shaped.clone()
        }),
        None => element.into(),
    }
}

/// The `scalar` op of this name, or for a vector, its twin.
fn lanewise(name: &str, ty: &Ty) -> Option<Kind> {
    let dialect = if ty.shaped().is_some() {
        "vector"
    } else {
        "scalar"
    };
    Kind::from_name(&format!("{dialect}.{name}"))
}

/// Loom's name for an op of `arith` or `math`.
fn loom_name(op: Op, name: &str) -> String {
    match name {
        "truncf" => "fptrunc".to_owned(),
        "ctlz" | "cttz" | "ctpop" => format!("{name}i"),
        "absf" | "absi" | "powf" => name.to_owned(),
        _ if op.name().starts_with("math.") => format!("{name}f"),
        _ => name.to_owned(),
    }
}

/// The flags of `op` that `kind` takes. They only permit things, so the others may go.
pub fn flags(op: Op, kind: Kind) -> Flags {
    let printed = op.named_attr("fastmath").or(op.named_attr("overflowFlags"));
    let printed = printed.map(|it| it.to_string()).unwrap_or_default();
    let allowed = kind
        .def()
        .attributes
        .iter()
        .find(|it| it.field == Field::Flags);
    let words = printed.split(['<', '>', ',', ' ']);
    let words = words.filter(|word| allowed.is_some_and(|it| it.words.contains(word)));
    words
        .filter_map(Flags::parse)
        .fold(Flags::NONE, |all, it| all | it)
}

impl Raiser {
    /// Converts, with sign extension, between an index and an integer, or lanes of them.
    pub(super) fn convert_index(&self, value: Value, ty: &Ty) -> Value {
        if value.ty() == *ty {
            return value;
        }
        let kind = if ty.shaped().is_some() {
            Kind::VectorIndexCast
        } else {
            Kind::IndexCast
        };
        self.build(kind, &[value]).finish_as(ty)
    }

    pub(super) fn arithmetic(&mut self, op: Op, name: &str) -> Raised {
        let operands = self.operands(op, 0)?;
        let ty = type_of(op.result(0))?;
        if op.result_count() > 1 || op.named_attr("roundingmode").is_some() {
            return Err(unsupported(op, ""));
        }
        let new = match name {
            "constant" => self.constant(op, &ty)?,
            "select" if operands[0].ty() == Ty::I1 => {
                self.build(Kind::ScfSelect, &operands).finish_as(&ty)
            }
            "select" => self.build(Kind::VectorSelect, &operands).finish_as(&ty),
            "index_cast" | "index_castui" => {
                let (mut value, from) = (operands[0], operands[0].ty());
                let bits = from.element().map_or(0, Scalar::bits);
                // Loom's cast extends the sign of all but an `i1`, so the other cases widen first.
                let extension = match name {
                    "index_cast" => (bits == 1).then_some("extsi"),
                    _ => (bits < 64).then_some("extui"),
                };
                if let Some(kind) = extension.and_then(|name| lanewise(name, &from)) {
                    value = self
                        .build(kind, &[value])
                        .finish_as(&with_element(&from, Scalar::I64));
                }
                self.convert_index(value, &ty)
            }
            _ => self.elementwise(op, name, operands, &ty)?,
        };
        self.define(op, new)
    }

    fn constant(&self, op: Op, ty: &Ty) -> Raised<Value> {
        let value = op.named_attr("value");
        let literals =
            value.and_then(|it| it.literal().map(|one| vec![one]).or(it.dense_literals()));
        Ok(
            match &literals.ok_or_else(|| unsupported(op, " of this kind"))?[..] {
                [literal] => self.b.constant(*literal, ty),
                literals => {
                    let is_float = matches!(literals, [Literal::Float(_), ..]);
                    let kind = if is_float {
                        Kind::VectorConstantf
                    } else {
                        Kind::VectorConstanti
                    };
                    let elements =
                        AttrValue::Array(literals.iter().map(|it| (*it).into()).collect());
                    self.b.op(kind).set(Field::Elements, elements).finish_as(ty)
                }
            },
        )
    }

    fn elementwise(&self, op: Op, name: &str, mut operands: Vec<Value>, ty: &Ty) -> Raised<Value> {
        let from = operands[0].ty();
        let number = op
            .named_attr("predicate")
            .and_then(Attr::int)
            .map(|it| it as usize);
        let predicates = if name == "cmpf" {
            &FLOAT_PREDICATES[..]
        } else {
            &INTEGER_PREDICATES
        };
        let predicate = number.and_then(|it| predicates.get(it));
        if let Some(Ok(always)) = predicate.map(|word| word.parse()) {
            return Ok(self.b.constant(Literal::Bool(always), ty));
        }
        let on_indices = match name {
            "addi" => Some(Kind::IndexAdd),
            "subi" => Some(Kind::IndexSub),
            "muli" => Some(Kind::IndexMul),
            "minsi" => Some(Kind::IndexMin),
            "maxsi" => Some(Kind::IndexMax),
            "cmpi" => Some(Kind::IndexCmp),
            "andi" | "ori" | "xori" | "shli" | "shrsi" | "shrui" => {
                Kind::from_name(&format!("index.{name}"))
            }
            _ => None,
        };
        let on_indices = on_indices.filter(|_| from == Ty::INDEX);
        let kind = on_indices.or_else(|| lanewise(&loom_name(op, name), ty));
        let kind = kind.filter(|it| {
            it.def()
                .attributes
                .iter()
                .all(|def| def.optional || predicate.is_some())
        });
        let kind = kind.ok_or_else(|| unsupported(op, ""))?;

        // What the `index` dialect lacks, or defines for fewer values, is done in 64 bits.
        let widen = |ty: &Ty| match on_indices.is_none() && ty.element() == Some(Scalar::Index) {
            true => with_element(ty, Scalar::I64),
            false => ty.clone(),
        };
        for operand in &mut operands {
            *operand = self.convert_index(*operand, &widen(&operand.ty()));
        }
        let new = self.build(kind, &operands).flags(flags(op, kind));
        let new = new.attr(
            Field::Predicate,
            predicate.map(|word| op.ctx().string(word)),
        );
        Ok(self.convert_index(new.finish_as(&widen(ty)), ty))
    }
}
