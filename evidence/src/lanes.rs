//! Evaluates the integers of a kernel in every workitem, and finds the lanes that reach an op.

use loom_dialects::{
    Field, Kind, Lanewise, Literal, Op, Scalar, Term, Value,
    evaluate::{Operation, integer_literal},
    words::Axis,
};
use loom_passes::{Facts, Uniformity};
use loom_report::model::lanes::{Active, Lanes, Proof};
use num_integer::gcd;
use rustc_hash::FxHashMap;

pub const VARYING: &str = "address-varying-term-unproven";
const UNSIZED: &str = "active-lane-workgroup-size-unknown";
const NOT_UNIFORM: &str = "active-lane-control-not-uniform";
pub const PREDICATE: &str = "active-lane-predicate-unproven";

pub struct Evaluator {
    pub facts: Facts,
    pub kernel: Op,
    /// `None` if the launch decides it.
    size: Option<[u32; 3]>,
    pub wave_size: u32,
    pub workitems: usize,
    known: FxHashMap<Value, Proof<Lanes>>,
}

/// A number that divides the value in every lane.
pub fn divisor(lanes: &Lanes) -> u64 {
    lanes
        .known
        .iter()
        .fold(lanes.multiple, |all, it| gcd(all, it.unsigned_abs()))
}

impl Evaluator {
    pub fn new(kernel: Op, size: Option<[u32; 3]>, wave_size: u32) -> Self {
        let workitems = size.map_or(wave_size, |size| size.iter().product()) as usize;
        Self {
            facts: Facts::of(kernel),
            kernel,
            size,
            wave_size,
            workitems,
            known: FxHashMap::default(),
        }
    }

    pub fn is_uniform(&self, value: Value) -> bool {
        self.facts.uniformity(value) != Uniformity::Varying
    }

    /// Whether the lanes of each wave agree.
    pub fn is_shared(&self, lanes: &Lanes) -> bool {
        lanes
            .known
            .chunks(self.wave_size as usize)
            .all(|wave| wave.iter().all(|it| *it == wave[0]))
    }

    pub fn table(&self, value: impl Fn(i64) -> i64) -> Lanes {
        Lanes::from_fn(self.workitems, value)
    }

    pub fn shared(&self, multiple: u64) -> Lanes {
        Lanes::shared(self.workitems, multiple)
    }

    pub fn term(&mut self, term: Term) -> Proof<Lanes> {
        match term {
            Term::Literal(literal) => Ok(self.table(|_| literal)),
            Term::Value(value) => self.value(value),
        }
    }

    pub fn value(&mut self, value: Value) -> Proof<Lanes> {
        if let Some(known) = self.known.get(&value) {
            return known.clone();
        }
        let scalar = value
            .mlir_type()
            .scalar()
            .filter(|it| !it.is_float())
            .ok_or(VARYING)?;
        let lanes = match self.facts.range(value).constant() {
            Some(constant) => Ok(self.table(|_| constant)),
            None => {
                let (derived, multiple) = (self.derive(value, scalar), self.facts.divisor(value));
                let says_more = derived
                    .as_ref()
                    .is_ok_and(|it| it.multiple == 0 || it.multiple > multiple);
                if says_more || !self.is_uniform(value) {
                    derived
                } else {
                    Ok(self.shared(multiple))
                }
            }
        };
        self.known.insert(value, lanes.clone());
        lanes
    }

    pub fn product(&self, a: &Lanes, b: &Lanes) -> Proof<Lanes> {
        match (a.constant(), b.constant()) {
            (Some(factor), _) => Ok(b.times(factor)),
            (_, Some(factor)) => Ok(a.times(factor)),
            _ if a.multiple == 0 && b.multiple == 0 => {
                Ok(self.table(|it| a.known[it as usize].wrapping_mul(b.known[it as usize])))
            }
            _ if self.is_shared(a) && self.is_shared(b) => {
                Ok(self.shared(divisor(a).checked_mul(divisor(b)).unwrap_or(1)))
            }
            _ if self.is_shared(a) || self.is_shared(b) => Err("address-dynamic-stride"),
            _ => Err(VARYING),
        }
    }

    fn coordinate(&self, op: Op, kind: Kind) -> Proof<Lanes> {
        let size = self.size.ok_or(UNSIZED)?.map(i64::from);
        let axis = Axis::find(op).map_or(0, Axis::index);
        let workitem = self.table(|flat| flat / size[..axis].iter().product::<i64>() % size[axis]);
        let lanes = i64::from(self.wave_size);
        Ok(match kind {
            Kind::KernelSubgroupLaneId => self.table(|flat| flat % lanes),
            Kind::KernelSubgroupId => self.table(|flat| flat / lanes),
            Kind::KernelWorkitemDispatchId => workitem.plus(&self.shared(size[axis] as u64)),
            _ => workitem,
        })
    }

    fn derive(&mut self, value: Value, scalar: Scalar) -> Proof<Lanes> {
        use Kind::*;
        let Some(op) = value.defining_op() else {
            let owner = value.block().and_then(|block| block.parent_op());
            let counted = owner
                .filter(|op| op.is(ScfFor) && value.position() == 0)
                .ok_or(VARYING)?;
            let step = self.value(counted.value(Field::Step))?;
            self.is_shared(&step).then_some(()).ok_or(VARYING)?;
            return Ok(self
                .value(counted.value(Field::Lower))?
                .plus(&self.shared(divisor(&step))));
        };
        match op.kind().ok_or(VARYING)? {
            kind @ (KernelWorkitemId
            | KernelWorkitemDispatchId
            | KernelSubgroupLaneId
            | KernelSubgroupId) => self.coordinate(op, kind),
            IndexAssume | ScalarAssume => self.value(op.operand(value.position())),
            ScfSelect => {
                let [condition, a, b] =
                    [Field::Condition, Field::Lhs, Field::Rhs].map(|it| self.value(op.value(it)));
                let (condition, a, b) = (condition?, a?, b?);
                (condition.multiple | a.multiple | b.multiple == 0)
                    .then_some(())
                    .ok_or(VARYING)?;
                Ok(self.table(|it| if condition.known[it as usize] != 0 { &a } else { &b }.known[it as usize]))
            }
            _ => {
                let operation = Operation::of(op).ok_or(VARYING)?;
                let operands = op
                    .declared_operands()
                    .map(|it| self.value(it))
                    .collect::<Proof<Vec<_>>>()?;
                match operands.iter().all(|it| it.multiple == 0) {
                    true => self
                        .exactly(operation, &operands, value.position())
                        .ok_or(VARYING),
                    false => self.with_shared_part(value, op, scalar, &operands),
                }
            }
        }
    }

    fn exactly(&self, operation: Operation, operands: &[Lanes], result: usize) -> Option<Lanes> {
        let at = |workitem: usize| {
            let literals: smallvec::SmallVec<[_; 3]> = operands
                .iter()
                .map(|it| integer_literal(it.known[workitem], operation.operand))
                .collect();
            let (first, second) = operation.apply_all(&literals)?;
            match [Some(first), second][result.min(1)]? {
                Literal::Bool(truth) => Some(truth.into()),
                literal => literal.int(),
            }
        };
        Some(Lanes {
            known: (0..self.workitems).map(at).collect::<Option<_>>()?,
            multiple: 0,
        })
    }

    /// The ops that keep the lanes' own parts apart from an unknown part that they share.
    fn with_shared_part(
        &self,
        value: Value,
        op: Op,
        scalar: Scalar,
        operands: &[Lanes],
    ) -> Proof<Lanes> {
        use Lanewise::*;
        let (meaning, source) = (
            op.lanewise().ok_or(VARYING)?,
            self.facts.range(op.operand(0)),
        );
        if meaning == IndexCast && source.is_non_negative() && source.fits_signed(scalar.bits()) {
            return Ok(operands[0].clone());
        }
        // Narrower integers may wrap.
        scalar.is_address().then_some(()).ok_or(VARYING)?;
        let constant = operands.get(1).and_then(Lanes::constant);
        let power = constant
            .filter(|it| (0..62).contains(it))
            .map(|shift| 1 << shift);
        let modulus = constant
            .and_then(|mask| mask.checked_add(1))
            .filter(|it| it.count_ones() == 1);
        let (by, wants_remainder) = match (meaning, operands) {
            (Addi, [a, b]) => return Ok(a.plus(b)),
            (Subi, [a, b]) => return Ok(a.plus(&b.times(-1))),
            (Muli, [a, b]) => return self.product(a, b),
            (Fmai, [a, b, c]) => return Ok(self.product(a, b)?.plus(c)),
            (Shli, [a, _]) => return Ok(a.times(power.ok_or(VARYING)?)),
            (Divui, _) => (constant, false),
            (Remui, _) => (constant, true),
            (Divremui, _) => (constant, value.position() == 1),
            (Shrui | Shrsi, _) => (power, false),
            (Andi, _) => (modulus, true),
            _ => return Err(VARYING),
        };
        let Lanes { known, multiple } = &operands[0];
        let by = by
            .filter(|by| *by > 0 && multiple.is_multiple_of(*by as u64) && source.is_non_negative())
            .ok_or(VARYING)?;
        Ok(match wants_remainder {
            true => self.table(|it| known[it as usize].rem_euclid(by)),
            false => Lanes {
                multiple: multiple / by as u64,
                ..self.table(|it| known[it as usize].div_euclid(by))
            },
        })
    }

    /// Whether the lanes of a wave all go round a counted loop equally often.
    fn has_uniform_trips(&mut self, counted: Op) -> bool {
        let bounds = [Field::Lower, Field::Upper, Field::Step].map(|it| counted.value(it));
        if bounds.iter().all(|it| self.is_uniform(*it)) {
            return true;
        }
        let [Ok(lower), Ok(upper), Ok(step)] = bounds.map(|it| self.value(it)) else {
            return false;
        };
        let distance = upper.plus(&lower.times(-1));
        let step = step
            .constant()
            .filter(|step| *step > 0 && distance.multiple.is_multiple_of(*step as u64));
        step.is_some_and(|step| {
            self.is_shared(
                &self.table(|it| distance.known[it as usize].wrapping_sub(1).div_euclid(step)),
            )
        })
    }

    /// The lanes that run `op`: all, or those that pass one guard which can be evaluated.
    pub fn active(&mut self, op: Op) -> Proof<Active> {
        self.size.ok_or(UNSIZED)?;
        if !self.workitems.is_multiple_of(self.wave_size as usize) {
            return Err("active-lane-partial-subgroup");
        }
        let (mut guard, mut inner) = (None, op);
        while let Some(outer) = inner.parent().filter(|it| *it != self.kernel) {
            let is_uniform = match outer.kind() {
                Some(Kind::ScfIf) => {
                    let condition = outer.value(Field::Condition);
                    let is_then = outer.region(0).entry() == inner.parent_block();
                    self.is_uniform(condition) || guard.replace((condition, is_then)).is_none()
                }
                Some(Kind::ScfSwitch) => self.is_uniform(outer.value(Field::Selector)),
                Some(Kind::ScfFor) => self.has_uniform_trips(outer),
                Some(Kind::ScfWhile) => {
                    let test = outer.region(0).entry().and_then(|block| block.last());
                    test.is_some_and(|test| self.is_uniform(test.value(Field::Condition)))
                }
                _ => false,
            };
            is_uniform.then_some(()).ok_or(NOT_UNIFORM)?;
            inner = outer;
        }
        let Some((condition, is_then)) = guard else {
            return Ok(Active::all(self.wave_size));
        };
        let truth = self
            .value(condition)
            .ok()
            .filter(|it| it.multiple == 0)
            .ok_or(PREDICATE)?;
        Active::of(self.wave_size, self.workitems, |workitem| {
            (truth.known[workitem] != 0) == is_then
        })
    }
}
