//! Replaces an op by a constant or by an earlier value.

use super::Rewriter;
use crate::{
    edit::Values,
    facts::{Detail, Proof},
    is_inserted_check,
    target::Place,
};
use loom_dialects::{
    Field, Kind, Lanewise, Literal, Op, Predicate, Scalar, Trait, Value, evaluate::Operation,
};
use smallvec::{SmallVec, smallvec};

/// How many `vector.insert`s an extraction looks through.
const INSERT_DEPTH: usize = 4 * crate::banks::MAX_COMPONENTS;

impl Rewriter<'_, '_> {
    /// The values that stand for the results of `op`, if it is not needed.
    pub(super) fn fold(&mut self, op: Op) -> Option<Values> {
        use Kind::*;
        let kind = op.kind()?;
        let value = match kind {
            // A launch region and a command program become no code, and check their own assumptions.
            _ if is_inserted_check(op) && matches!(self.place, Place::Launch | Place::Program) => {
                return Some(Values::new());
            }
            KernelPrint if matches!(self.place, Place::Launch | Place::Program) => {
                return Some(Values::new());
            }
            _ if is_inserted_check(op) && !op.is_set(Field::Predicates) => return None,
            IndexAssume | ScalarAssume | SanitizerAssertValue | SanitizerAssertOp => {
                return self.fold_predicates(op);
            }
            VectorLoadMask
            | VectorStoreMask
            | VectorGatherMask
            | VectorScatterMask
            | VectorLoadExpand
            | VectorStoreCompress
            | VectorAtomicReduceMask
            | VectorAtomicRmwMask => return self.unmask(kind, op),
            KernelAssert => {
                return (self.facts.constant(op.operand(0)) == Some(1)).then(Values::new);
            }
            ScfLookup => {
                let (key, cases) = (self.facts.constant(op.operand(0))?, op.ints(Field::Cases));
                let row = cases
                    .iter()
                    .position(|it| *it == key)
                    .unwrap_or(cases.len());
                let values = op.values(Field::Values);
                return Some(values.chunks(op.result_count().max(1)).nth(row)?.into());
            }
            _ if !kind.has(Trait::NoMemoryEffect)
                || kind.has(Trait::ConstantLike)
                || op.result_count() != 1 =>
            {
                return None;
            }
            _ if let Some(constant) = self.as_constant(op.result(0)) => constant,
            _ if kind.def().lanewise.is_some() || kind == ScalarBitcast => {
                self.fold_lanewise(op)?
            }
            ScfSelect | VectorSelect => match self.facts.constant(op.operand(0)) {
                Some(0) => op.operand(2),
                Some(_) => op.operand(1),
                None => Some(op.operand(1)).filter(|it| *it == op.operand(2))?,
            },
            VectorSplat => self.literal_like(op.operand(0).constant()?, op.result(0))?,
            VectorExtract => self.fold_extract(op)?,
            ViewRefine | VectorRefine | VectorBitcast | VectorBroadcast | ViewBitcast => {
                Some(op.operand(0)).filter(|it| it.ty() == op.result(0).ty())?
            }
            EncodingIsa | EncodingMatches => {
                let holds = self.encoding_query(op)?;
                self.literal_like(Literal::Bool(holds), op.result(0))?
            }
            _ => return None,
        };
        // A value that has a fragment's role must not give way to one that has none.
        let detail = self.facts.detail(op.result(0));
        let keeps_role =
            !matches!(detail, Detail::Fragment(_)) || self.facts.fragment(value).is_some();
        keeps_role.then(|| smallvec![value])
    }

    fn literal_like(&mut self, literal: Literal, like: Value) -> Option<Value> {
        let ty = like.ty();
        let is_spellable = ty.element() != Some(Scalar::Offset) || literal.int()? >= 0;
        (is_spellable && ty.mentions().next().is_none())
            .then(|| self.constant(literal, &ty, like.loc()))
    }

    /// A check that is proven goes. So does a proven assumption about constants; any other stays,
    /// for the facts that it gives.
    fn fold_predicates(&mut self, op: Op) -> Option<Values> {
        let operands: Values = op.operands().take(op.result_count()).collect();
        let is_needless =
            !op.has(Trait::NoMemoryEffect) || operands.iter().all(|it| it.constant().is_some());
        let is_proven = |it: &Predicate| self.facts.prove(it) == Proof::Proven;
        (is_needless && op.predicates().iter().all(is_proven)).then_some(operands)
    }

    /// An access whose lanes are all active needs no mask, and one with none does nothing.
    fn unmask(&mut self, kind: Kind, op: Op) -> Option<Values> {
        use Kind::*;
        if self.facts.constant(op.value(Field::Mask))? == 0 {
            return Some(op.values(Field::Passthrough));
        }
        let plain = match kind {
            VectorLoadMask | VectorLoadExpand => VectorLoad,
            VectorStoreMask | VectorStoreCompress => VectorStore,
            VectorGatherMask => VectorGather,
            VectorScatterMask => VectorScatter,
            VectorAtomicReduceMask => VectorAtomicReduce,
            _ => VectorAtomicRmw,
        };
        let start = loom_dialects::Builder::before(op).op(plain).attrs_of(op);
        let unmasked = [Field::Value, Field::View, Field::Offsets]
            .into_iter()
            .fold(start, |new, field| new.values(field, op.values(field)))
            .terms(Field::Indices, &op.terms(Field::Indices))
            .results(op.results().map(Value::ty))
            .finish();
        self.facts.infer(unmasked);
        Some(unmasked.results().collect())
    }

    fn fold_lanewise(&mut self, op: Op) -> Option<Value> {
        use Lanewise::*;
        let result = op.result(0);
        let operands: Values = op
            .operands()
            .take(op.kind()?.def().operands.len())
            .collect();
        let literals: Option<SmallVec<[Literal; 3]>> =
            operands.iter().map(|it| it.constant()).collect();
        if let Some(literals) = literals {
            return self.literal_like(Operation::of(op)?.apply(&literals)?, result);
        }
        // The facts show sums with zero, products with one, and minima and remainders that a range
        // decides, as results with the anchor of an operand.
        if let Some(anchor) = self.facts.anchor(result) {
            let is_cast =
                |it: &Op| op.lanewise() == Some(IndexCast) && it.lanewise() == Some(IndexCast);
            let before_cast = operands[0]
                .defining_op()
                .filter(is_cast)
                .map(|it| it.operand(0));
            let is_same = |it: &Value| {
                it.mlir_type() == result.mlir_type()
                    && self.facts.anchor(*it).unwrap_or((*it, 0)) == anchor
            };
            if let Some(same) = operands.iter().copied().chain(before_cast).find(is_same) {
                return Some(same);
            }
        }
        let (lhs, rhs) = (operands[0], *operands.get(1)?);
        let lanewise = op.lanewise()?;
        let is_neutral = |value: Value, other: Value| match (lanewise, self.facts.constant(value)) {
            (Ori | Xori, Some(0)) | (Andi, Some(-1)) => true,
            (Andi, Some(mask)) => {
                let is_low_bits = mask > 0 && mask & mask.wrapping_add(1) == 0;
                is_low_bits
                    && self
                        .facts
                        .range(other)
                        .is_within(crate::Range::new(0, mask))
            }
            _ => false,
        };
        match (lanewise, self.facts.constant(rhs)) {
            (Divui | Divsi, Some(1)) | (Shli | Shrui | Shrsi, Some(0)) => Some(lhs),
            (Andi | Ori, _) if lhs == rhs => Some(lhs),
            _ if is_neutral(rhs, lhs) => Some(lhs),
            _ => is_neutral(lhs, rhs).then_some(rhs),
        }
    }

    fn fold_extract(&mut self, op: Op) -> Option<Value> {
        let position = |op: Op| {
            op.terms(Field::Indices)
                .iter()
                .map(|it| it.constant())
                .collect::<Option<Vec<i64>>>()
        };
        let (wanted, result) = (position(op)?, op.result(0));
        let extents = op.operand(0).ty().as_vector()?.extents()?;
        // An index outside the vector is left for the legality check to report.
        let flat = (wanted.iter().zip(&extents)).try_fold(0, |flat: i64, (index, extent)| {
            (0..*extent)
                .contains(index)
                .then(|| flat.saturating_mul(*extent).saturating_add(*index))
        })?;
        let is_element = wanted.len() == extents.len();
        let mut source = op.operand(0).defining_op()?;
        for _ in 0..INSERT_DEPTH {
            match source.kind()? {
                Kind::VectorInsert => {
                    match position(source).filter(|it| it.len() == wanted.len())? == wanted {
                        true => return Some(source.value(Field::Value)),
                        false => source = source.value(Field::Source).defining_op()?,
                    }
                }
                Kind::VectorConstant => {
                    return self.literal_like(source.literal(Field::Value)?, result);
                }
                Kind::VectorSplat if is_element => return Some(source.operand(0)),
                Kind::VectorFromElements if is_element => {
                    return Some(source.operand(flat as usize));
                }
                Kind::VectorConstanti | Kind::VectorConstantf if is_element => {
                    let literal = source
                        .attr(Field::Elements)?
                        .elements()?
                        .nth(flat as usize)?
                        .literal()?;
                    return self.literal_like(literal, result);
                }
                _ => break,
            }
        }
        None
    }
}
