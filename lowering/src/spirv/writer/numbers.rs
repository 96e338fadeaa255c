//! The ops that compute numbers, or move them between the lanes of a vector.

use super::{Held, Outcome, Writer, element_of, lanes::Lane, shape_of, unknown};
use crate::lowered::{defined_by, fast_flags};
use loom_dialects::{Flags, Literal, Op, Scalar, Value};
use rspirv::spirv::{Decoration, GlslStd450Op as Glsl, Op as Code, Word};

/// The cases of `arith.cmpi`, and those of `arith.cmpf` from `oeq` to `une`. `ord` has none.
const INTEGER_ORDERS: [Code; 10] = {
    use Code::*;
    [
        IEqual,
        INotEqual,
        SLessThan,
        SLessThanEqual,
        SGreaterThan,
        SGreaterThanEqual,
        ULessThan,
        ULessThanEqual,
        UGreaterThan,
        UGreaterThanEqual,
    ]
};
const FLOAT_ORDERS: [Code; 13] = {
    use Code::*;
    [
        FOrdEqual,
        FOrdGreaterThan,
        FOrdGreaterThanEqual,
        FOrdLessThan,
        FOrdLessThanEqual,
        FOrdNotEqual,
        Nop,
        FUnordEqual,
        FUnordGreaterThan,
        FUnordGreaterThanEqual,
        FUnordLessThan,
        FUnordLessThanEqual,
        FUnordNotEqual,
    ]
};
const ORDERED: i64 = 7;
const UNORDERED: i64 = 14;

/// What an op does to each lane.
#[derive(Clone, Copy)]
enum Step {
    Plain(Code),
    /// An instruction that a driver may fuse or reorder, unless it is told not to.
    Rounded(Code),
    Library(Glsl),
    Fma,
}

fn step_of(op: Op, element: Scalar) -> Option<Step> {
    use {Code::*, Step::*};
    let logic = |on_booleans, on_bits| {
        Plain(if element == Scalar::I1 {
            on_booleans
        } else {
            on_bits
        })
    };
    let predicate = || usize::try_from(op.named_attr("predicate")?.int()?).ok();
    Some(match op.mlir_name() {
        "arith.andi" => logic(LogicalAnd, BitwiseAnd),
        "arith.ori" => logic(LogicalOr, BitwiseOr),
        "arith.xori" => logic(LogicalNotEqual, BitwiseXor),
        _ if element == Scalar::I1 => return None,
        "arith.addi" => Plain(IAdd),
        "arith.subi" => Plain(ISub),
        "arith.muli" => Plain(IMul),
        "arith.divui" => Plain(UDiv),
        "arith.divsi" => Plain(SDiv),
        "arith.remui" => Plain(UMod),
        "arith.shli" => Plain(ShiftLeftLogical),
        "arith.shrui" => Plain(ShiftRightLogical),
        "arith.shrsi" => Plain(ShiftRightArithmetic),
        "arith.minsi" => Library(Glsl::SMin),
        "arith.maxsi" => Library(Glsl::SMax),
        "arith.minui" => Library(Glsl::UMin),
        "arith.maxui" => Library(Glsl::UMax),
        "math.ctpop" if element == Scalar::I32 => Plain(BitCount),
        "arith.cmpi" => Plain(*INTEGER_ORDERS.get(predicate()?)?),
        "arith.cmpf" => Plain(*FLOAT_ORDERS.get(predicate()?.checked_sub(1)?)?),
        "arith.addf" => Rounded(FAdd),
        "arith.subf" => Rounded(FSub),
        "arith.mulf" => Rounded(FMul),
        "arith.divf" => Rounded(FDiv),
        "arith.negf" => Rounded(FNegate),
        // Mesa would take a narrowing and a widening for nothing.
        "arith.extf" | "arith.truncf" => Rounded(FConvert),
        "arith.sitofp" => Rounded(ConvertSToF),
        "arith.uitofp" => Rounded(ConvertUToF),
        "arith.fptosi" => Rounded(ConvertFToS),
        "arith.fptoui" => Rounded(ConvertFToU),
        "arith.minnumf" => Library(Glsl::NMin),
        "arith.maxnumf" => Library(Glsl::NMax),
        "math.absf" => Library(Glsl::FAbs),
        "math.floor" => Library(Glsl::Floor),
        "math.ceil" => Library(Glsl::Ceil),
        "math.trunc" => Library(Glsl::Trunc),
        "math.roundeven" => Library(Glsl::RoundEven),
        "math.sqrt" => Library(Glsl::Sqrt),
        "math.fma" => Step::Fma,
        _ => return None,
    })
}

fn bits_of(literal: Literal, element: Scalar) -> u64 {
    match (literal, element) {
        (Literal::Float(value), Scalar::F16) => half::f16::from_f64(value).to_bits().into(),
        (Literal::Float(value), Scalar::F32) => (value as f32).to_bits().into(),
        (Literal::Float(value), _) => value.to_bits(),
        _ => literal.int().unwrap_or_default().cast_unsigned(),
    }
}

/// The operands of a fused multiply-add that may stand for a sum.
fn contraction(sum: Op) -> Option<[Value; 3]> {
    let may_fuse = |op: &Op| fast_flags(*op).has(Flags::CONTRACT);
    (sum.mlir_name() == "arith.addf" && may_fuse(&sum)).then_some(())?;
    [0, 1].into_iter().find_map(|side| {
        let product = defined_by(sum.operand(side), "arith.mulf").filter(may_fuse)?;
        Some([
            product.operand(0),
            product.operand(1),
            sum.operand(1 - side),
        ])
    })
}

fn positions(op: Op, name: &str) -> Option<Vec<i64>> {
    Some(op.named_attr(name)?.i64s()?.to_vec())
}

impl Writer<'_> {
    pub(super) fn number(&mut self, op: Op) -> Outcome {
        if op.mlir_name() == "vector.to_elements" {
            for (result, lane) in op.results().zip(self.lanes(op, op.operand(0))?.iter()) {
                self.values.insert(result, Held::Lanes([*lane].into()));
            }
            return Ok(());
        }
        // What is no number is the pair that `llvm.cmpxchg` gives.
        let (count, element) = shape_of(op.result(0).mlir_type()).unwrap_or((2, Scalar::I64));
        let operands = op.operands().map(|it| self.lanes(op, it));
        let operands = operands.collect::<Outcome<Vec<_>>>()?;
        let operands = Vec::from_iter(operands.iter().map(|it| &it[..]));
        let lanes = match self.moved(op, (count, element), &operands) {
            Some(lanes) => lanes,
            None => self.computed(op, element)?,
        };
        (lanes.len() == count)
            .then(|| self.define(op, lanes))
            .ok_or_else(|| unknown(op))
    }

    /// The result of an op that does no arithmetic.
    fn moved(
        &mut self,
        op: Op,
        (count, element): (usize, Scalar),
        operands: &[&[Lane]],
    ) -> Option<Vec<Lane>> {
        let source = op.operands().next().and_then(|it| shape_of(it.mlir_type()));
        let from = source.map_or(0, |it| it.1.bits());
        let place = |name| usize::try_from(*positions(op, name)?.first()?).ok();
        let replaced = |all: &[Lane], at: usize, new: Lane| {
            let mut all = all.to_vec();
            *all.get_mut(at)? = new;
            Some(all)
        };
        Some(match (op.mlir_name(), operands) {
            ("arith.constant" | "llvm.mlir.constant", _) => {
                let value = op.named_attr("value")?;
                let literals = value
                    .dense_literals()
                    .or(value.literal().map(|it| vec![it]))?;
                let lanes = literals
                    .iter()
                    .map(|it| self.body.constant_lane(element, bits_of(*it, element)));
                Vec::from_iter(lanes)
                    .into_iter()
                    .cycle()
                    .take(count)
                    .collect()
            }
            ("llvm.mlir.poison" | "llvm.mlir.undef" | "llvm.mlir.zero" | "ub.poison", _) => {
                vec![self.body.constant_lane(element, 0); count]
            }
            ("vector.from_elements", _) => operands.concat(),
            ("vector.broadcast", [lanes]) => lanes.iter().copied().cycle().take(count).collect(),
            ("vector.shuffle", _) => {
                let all = operands.concat();
                Vec::from_iter(
                    positions(op, "mask")?
                        .iter()
                        .map(|it| all[(*it).max(0) as usize]),
                )
            }
            ("arith.trunci" | "llvm.freeze", [lanes]) => lanes.to_vec(),
            ("llvm.bitcast" | "arith.bitcast" | "vector.bitcast", [lanes]) => {
                self.body.regroup(lanes, [from, element.bits()])
            }
            (name @ ("arith.extui" | "arith.extsi"), [lanes]) => {
                let extended = lanes
                    .iter()
                    .map(|it| self.body.extend(*it, from, element, name == "arith.extsi"));
                Vec::from_iter(extended.map(|it| Lane::whole(it, element)))
            }
            ("llvm.extractvalue", [lanes]) => vec![*lanes.get(place("position")?)?],
            ("llvm.insertvalue", [lanes, new]) => replaced(lanes, place("position")?, new[0])?,
            ("vector.extract", [lanes]) => vec![*lanes.get(place("static_position")?)?],
            ("vector.insert", [new, lanes]) => replaced(lanes, place("static_position")?, new[0])?,
            ("llvm.extractelement", [lanes, at]) => vec![self.picked(op, lanes, at[0], element)?],
            ("llvm.insertelement", [lanes, new, at]) => {
                let at = self.position(op, at[0])?;
                let lanes = (0..).zip(*lanes).map(|(index, old)| {
                    let is_here = self.is_at(at, index);
                    self.select(is_here, [new[0], *old], element)
                });
                lanes.collect()
            }
            ("arith.select", [conditions, yes, no]) => {
                let lanes =
                    (yes.iter().zip(*no).zip(conditions.iter().cycle())).map(|((yes, no), it)| {
                        let condition = self.body.get(*it, Scalar::I1);
                        self.select(condition, [*yes, *no], element)
                    });
                lanes.collect()
            }
            _ => return None,
        })
    }

    /// The last operand of an op on one element, as a word.
    fn position(&mut self, op: Op, lane: Lane) -> Option<Word> {
        let bits = shape_of(op.operands().last()?.mlir_type())?.1.bits();
        Some(self.body.extend(lane, bits.min(32), Scalar::I32, false))
    }

    fn is_at(&mut self, position: Word, index: u32) -> Word {
        let wanted = self.body.assembly.word(index);
        match self.body.assembly.bits_of(position) {
            Some(_) => self
                .body
                .assembly
                .constant(Scalar::I1, (position == wanted).into()),
            None => self
                .body
                .compute(Code::IEqual, Scalar::I1, &[position, wanted]),
        }
    }

    /// Each bit of a position that is not known halves the lanes.
    fn picked(&mut self, op: Op, lanes: &[Lane], at: Lane, element: Scalar) -> Option<Lane> {
        let id = self.position(op, at)?;
        if let Some(known) = self.body.assembly.bits_of(id) {
            return Some(*lanes.get(known as usize).unwrap_or(&lanes[0]));
        }
        let (mut lanes, mut bit) = (lanes.to_vec(), Lane::whole(id, Scalar::I32));
        while lanes.len() > 1 {
            let is_set = self.body.get(bit, Scalar::I1);
            let halved = lanes
                .chunks(2)
                .map(|it| self.select(is_set, [it[it.len() - 1], it[0]], element));
            (lanes, bit.shift) = (halved.collect(), bit.shift + 1);
        }
        Some(lanes[0])
    }

    fn select(&mut self, condition: Word, [yes, no]: [Lane; 2], element: Scalar) -> Lane {
        match self.body.assembly.bits_of(condition) {
            Some(0) => no,
            Some(_) => yes,
            None if yes == no => yes,
            // One choice of whole words serves all that is packed in them.
            None if (yes.holder, yes.shift) == (no.holder, no.shift)
                && yes.holder == Scalar::I32 =>
            {
                let id = self
                    .body
                    .compute(Code::Select, yes.holder, &[condition, yes.id, no.id]);
                Lane { id, ..yes }
            }
            None => {
                let [yes, no] = [yes, no].map(|it| self.body.get(it, element));
                Lane::whole(
                    self.body
                        .compute(Code::Select, element, &[condition, yes, no]),
                    element,
                )
            }
        }
    }

    fn computed(&mut self, op: Op, result: Scalar) -> Outcome<Vec<Lane>> {
        let fused = contraction(op);
        let operands = fused.map_or_else(|| Vec::from_iter(op.operands()), Vec::from);
        let element = element_of(op, *operands.first().ok_or_else(|| unknown(op))?)?;
        let step = fused.map(|_| Step::Fma).or(step_of(op, element));
        // Without the decoration a driver may do all that `reassoc` and `contract` allow.
        let is_strict = !fast_flags(op).has(Flags::REASSOC | Flags::CONTRACT);
        let operands = operands
            .iter()
            .map(|it| self.lanes(op, *it))
            .collect::<Outcome<Vec<_>>>()?;
        self.body.ty(element);
        let lane = |index: usize| {
            let ids = Vec::from_iter(operands.iter().map(|it| self.body.get(it[index], element)));
            let id = match (self.in_steps(op, element, &ids), step) {
                (Some(id), _) => id,
                (None, Some(step)) => self.apply(step, result, &ids, is_strict),
                (None, None) => return Err(unknown(op)),
            };
            Ok(Lane::whole(id, result))
        };
        (0..operands[0].len()).map(lane).collect()
    }

    fn apply(&mut self, step: Step, result: Scalar, operands: &[Word], is_strict: bool) -> Word {
        let id = match step {
            Step::Plain(code) => return self.body.compute(code, result, operands),
            Step::Library(function) => return self.body.extended(function, result, operands),
            Step::Fma => self.body.extended(Glsl::Fma, result, operands),
            Step::Rounded(code) => {
                let ty = self.body.ty(result);
                self.body.produce(code, ty, super::body::ids(operands))
            }
        };
        if is_strict {
            self.body
                .assembly
                .decorate(id, Decoration::NoContraction, None);
        }
        id
    }

    /// The ops that take more than one instruction.
    fn in_steps(&mut self, op: Op, element: Scalar, ids: &[Word]) -> Option<Word> {
        let (body, word) = (&mut self.body, Scalar::I32);
        Some(match op.mlir_name() {
            // Each finds -1 in zero.
            "math.ctlz" if element == word => {
                let (last, highest) = (
                    body.assembly.word(31),
                    body.extended(Glsl::FindUMsb, word, ids),
                );
                body.compute(Code::ISub, word, &[last, highest])
            }
            "math.cttz" if element == word => {
                let (all, lowest) = (
                    body.assembly.word(32),
                    body.extended(Glsl::FindILsb, word, ids),
                );
                body.extended(Glsl::UMin, word, &[lowest, all])
            }
            "arith.cmpf" => {
                let case = op
                    .named_attr("predicate")?
                    .int()
                    .filter(|it| [ORDERED, UNORDERED].contains(it))?;
                let are_nans = [0, 1].map(|it| body.compute(Code::IsNan, Scalar::I1, &[ids[it]]));
                let either = body.compute(Code::LogicalOr, Scalar::I1, &are_nans);
                match case {
                    ORDERED => body.compute(Code::LogicalNot, Scalar::I1, &[either]),
                    _ => either,
                }
            }
            _ => return None,
        })
    }
}
