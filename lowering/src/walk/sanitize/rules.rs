//! Assertions on values, and the promises that only lowering can check.

use super::{
    failure::{Operand, is_number, lane_numbers},
    is_around, name_of,
};
use crate::{
    emit::Emitter,
    values,
    walk::{Lowered, Outcome, Walk, assertions::holds, element_of, from_low_bits, lanes_of},
};
use loom_dialects::{
    Attr, Field, Kind, Lanewise, Op, Predicate, Relation, Scalar, Term, Value,
    words::{
        FloatPredicate::{Oge, Ogt, Olt, One, Ord, Une},
        IntPredicate::{Eq, Ule},
        Rule,
    },
};
use loom_sanitizer::{SanitizerCheck, channel};

/// A value that a report shows, under the name that it has in the source.
#[derive(Clone)]
struct Shown {
    value: Value,
    label: String,
}

/// A condition, and how its failure is told.
struct Claim {
    holds: Value,
    check: SanitizerCheck,
    headline: String,
    predicate: String,
    is_unsigned: bool,
}

fn named(predicate: &Predicate) -> Vec<Shown> {
    let values = predicate.arguments.iter().filter_map(|it| it.value());
    let shown = |value| Shown {
        value,
        label: name_of(value, "%?"),
    };
    values.map(shown).collect()
}

fn spelled(predicate: &Predicate, shown: &[Shown]) -> String {
    // Folding may have made two operands one value. Each keeps its own name.
    let mut unused: Vec<&Shown> = shown.iter().collect();
    let arguments = predicate.arguments.iter().map(|term| match *term {
        Term::Literal(literal) => literal.to_string(),
        Term::Value(value) => match unused.iter().position(|it| it.value == value) {
            Some(index) => unused.remove(index).label.clone(),
            None => name_of(value, "%?"),
        },
    });
    let arguments = arguments.collect::<Vec<_>>().join(", ");
    format!("{}({arguments})", predicate.spelling)
}

fn predicate_claim(rule: Option<Rule>, origin: &str, predicate: String, holds: Value) -> Claim {
    use SanitizerCheck::*;
    let (check, headline) = match rule {
        Some(Rule::Assume) => (Assertion, "the assumption".into()),
        Some(Rule::Contract) => (Assertion, "the `where` clause".into()),
        Some(Rule::FastMath) => (FloatNanContract, format!("the flags of `{origin}` promise")),
        Some(Rule::Divisor) => (DivideByZero, format!("the divisor of `{origin}` needs")),
        Some(Rule::Dividend) => (Assertion, format!("the dividend of `{origin}` needs")),
        Some(Rule::Shift) => (Assertion, format!("the count of `{origin}` needs")),
        _ => (Assertion, "the assertion".into()),
    };
    let verb = match headline.ends_with("needs") || headline.ends_with("promise") {
        true => ", which is",
        false => " is",
    };
    Claim {
        holds,
        check,
        headline: format!("{headline} `{predicate}`{verb} false"),
        is_unsigned: predicate.starts_with('u'),
        predicate,
    }
}

/// A test for a NaN or an infinity, in no wider a type than it needs.
fn classify(e: &Emitter, relation: Relation, number: Value, element: Scalar) -> Option<Value> {
    let order = match relation {
        Relation::NotNan => Ord,
        Relation::NotInf => Une,
        Relation::Finite => One,
        _ => return None,
    };
    let number = match element.bits() < 32 {
        true => values::convert(e, number, element, Scalar::F32),
        false => number,
    };
    Some(e.cmpf(order, e.absf(number), e.float_like(number, f64::INFINITY)))
}

/// Whether the exact result fits the type. `None` if the op cannot wrap, or has other operands.
fn fits(e: &Emitter, meaning: Lanewise, operands: &[Value], signed: bool) -> Option<Value> {
    use Lanewise::*;
    let element = e.element(*operands.first()?);
    let integer = |numbers: &[Value]| match (meaning, numbers) {
        (Addi, &[a, b]) => Some(e.addi(a, b)),
        (Subi, &[a, b]) => Some(e.subi(a, b)),
        (Muli, &[a, b]) => Some(e.muli(a, b)),
        (Fmai, &[a, b, c]) => Some(e.addi(e.muli(a, b), c)),
        _ => None,
    };
    let is = |value, number| e.cmpi(Eq, value, e.int_like(value, number));
    match (meaning, operands) {
        (Divsi | Divremsi | Ceildivsi | Floordivsi, &[a, b]) => {
            return Some(e.not(e.andi(is(a, -1 << (element.bits() - 1)), is(b, -1))));
        }
        (Shli, &[a, count]) => {
            let count = e.andi(count, e.int_like(count, i64::from(element.bits()) - 1));
            let back = [Emitter::shrui, Emitter::shrsi][usize::from(signed)];
            return Some(e.cmpi(Eq, back(e, e.shli(a, count), count), a));
        }
        _ => {}
    }
    let wrapped = integer(operands)?;
    if element != Scalar::I64 {
        let widen = |it: &Value| e.resize(*it, Scalar::I64, signed);
        let exact = integer(&operands.iter().map(widen).collect::<Vec<_>>())?;
        return Some(e.cmpi(Eq, exact, widen(&wrapped)));
    }
    // A wrap moves the result by 2^64 or more, which no rounding hides.
    let real = |it: &Value| values::integer_to_float(e, *it, signed, Scalar::F64);
    let near = match (meaning, &operands.iter().map(real).collect::<Vec<_>>()[..]) {
        (Addi, &[a, b]) => e.addf(a, b),
        (Subi, &[a, b]) => e.subf(a, b),
        (_, &[a, b]) => e.mulf(a, b),
        (_, all) => e.addf(e.mulf(all[0], all[1]), all[2]),
    };
    let distance = e.absf(e.subf(near, real(&wrapped)));
    Some(e.cmpf(Olt, distance, e.float_like(distance, 2f64.powi(62))))
}

/// Whether a float, cut toward zero, is an integer of `bits`.
fn converts(e: &Emitter, (number, element): (Value, Scalar), bits: i64, signed: bool) -> Value {
    let number = values::convert(e, number, element, Scalar::F64);
    let end = 2f64.powi(bits as i32 - i32::from(signed));
    let least = if signed { -end } else { 0.0 };
    let [least, before, end] = [least, least - 1.0, end].map(|it| e.float_like(number, it));
    let is_above = e.ori(e.cmpf(Oge, number, least), e.cmpf(Ogt, number, before));
    e.andi(is_above, e.cmpf(Olt, number, end))
}

impl Walk<'_> {
    /// `number` gives the lowered form of each value that is shown.
    fn check_claim(
        &mut self,
        e: &Emitter,
        origin: &str,
        (claim, shown): (Claim, &[Shown]),
        number: &dyn Fn(&mut Self, &Emitter, Value) -> Value,
    ) {
        let lanes = e.lanes(claim.holds);
        let mut listed = Vec::<&Shown>::new();
        for it in shown.iter().filter(|it| is_number(it.value)) {
            let has_shape = lanes_of(&it.value.ty()).is_none_or(|own| Some(own) == lanes);
            if has_shape && listed.iter().all(|other| other.label != it.label) {
                listed.push(it);
            }
        }
        listed.truncate(channel::OPERANDS - 1);
        let details = listed.iter().map(|it| {
            let form = match element_of(it.value).is_float() {
                true => "{f}",
                false => ["{}", "{u}"][usize::from(claim.is_unsigned)],
            };
            format!("{} = {form}", it.label)
        });
        let mut message = claim.headline;
        if !listed.is_empty() {
            let lane = lanes.map_or("", |_| ", in lane {} of the vector");
            message += &format!(": {}{lane}", details.collect::<Vec<_>>().join(", "));
        }
        let mut site = self.site(claim.check, (origin, e.loc()), message);
        site.predicate = claim.predicate;
        self.check(e, claim.holds, &site, |walk, e| {
            let operand = |it: &&Shown| match (number(walk, e, it.value), element_of(it.value)) {
                (number, element) if claim.is_unsigned && !element.is_float() => {
                    e.extui(number, Scalar::I64).into()
                }
                (number, element) => Operand { number, element },
            };
            let mut operands: Vec<_> = listed.iter().map(operand).collect();
            operands.push(lane_numbers(e, claim.holds).into());
            operands
        });
    }

    /// `sanitizer.assert.value` or `sanitizer.assert.op`.
    pub(super) fn assertion(&mut self, e: &Emitter, op: Op) -> Outcome {
        let labels = op.attr(Field::Labels).and_then(Attr::elements);
        let labelled = op.declared_operands().zip(labels.into_iter().flatten());
        let labelled = labelled.enumerate().map(|(index, (value, label))| Shown {
            value,
            label: match label.text().unwrap_or_default().replace(['{', '}'], "") {
                name if name.is_empty() => format!("operand {index}"),
                name => format!("%{name}"),
            },
        });
        let labelled: Vec<_> = labelled.collect();
        let rule = Rule::find(op);
        let origin = op.text(Field::Origin).unwrap_or_else(|| op.name().into());
        let has_no_lanes = op.operands().any(|it| lanes_of(&it.ty()) == Some(0));
        let predicates = op.predicates();
        for predicate in predicates.iter().filter(|_| !has_no_lanes) {
            let shown = match labelled.is_empty() {
                true => named(predicate),
                false => labelled.clone(),
            };
            let subject = predicate.arguments[0].value();
            let classified = subject
                .and_then(|it| classify(e, predicate.relation, self.number(e, it), element_of(it)));
            let holds = classified.unwrap_or_else(|| holds(e, predicate, |it| self.number(e, it)));
            let claim = predicate_claim(rule, &origin, spelled(predicate, &shown), holds);
            self.check_claim(e, &origin, (claim, &shown), &Self::number);
        }
        if predicates.is_empty()
            && let Some(rule) = rule
            && !has_no_lanes
        {
            let claim = self.operation_claim(e, op, rule, &origin).ok_or_else(|| {
                op.error(format!(
                    "the rule `{rule}` does not suit these operands of `{origin}`"
                ))
            })?;
            // Only a lane-wise op has operands that belong to the lane which fails.
            let is_lanewise =
                Kind::from_name(&origin).is_some_and(|it| it.def().lanewise.is_some());
            let count = if is_lanewise || rule != Rule::Nan {
                labelled.len()
            } else {
                1
            };
            let shown = &labelled[..count.min(labelled.len())];
            self.check_claim(e, &origin, (claim, shown), &Self::number);
        }
        for (result, operand) in op.results().zip(op.operands()) {
            self.alias(e, result, operand);
        }
        Ok(())
    }

    /// A rule that no predicate expresses.
    fn operation_claim(&mut self, e: &Emitter, op: Op, rule: Rule, origin: &str) -> Option<Claim> {
        if rule == Rule::Nan {
            return Some(Claim {
                holds: self.makes_no_nan(e, op, Kind::from_name(origin)?)?,
                check: SanitizerCheck::Nan,
                headline: format!("`{origin}` makes a NaN"),
                predicate: String::new(),
                is_unsigned: false,
            });
        }
        let operands = op.values(Field::Values);
        let is_like_first = |it: &Value| is_number(*it) && it.ty() == operands[0].ty();
        operands.iter().all(is_like_first).then_some(())?;
        let numbers: Vec<_> = operands.iter().map(|it| self.number(e, *it)).collect();
        let meaning = || Kind::from_name(origin)?.def().lanewise;
        let is_float = operands.iter().any(|it| element_of(*it).is_float());
        let (holds, check, cause) = match rule {
            Rule::Unreachable => (
                e.bool(false),
                SanitizerCheck::Unreachable,
                "is reached".into(),
            ),
            Rule::SignedWrap | Rule::UnsignedWrap if !is_float => {
                let holds = fits(e, meaning()?, &numbers, rule == Rule::SignedWrap)?;
                let (sign, ty) = (
                    rule.name().trim_end_matches("_wrap"),
                    element_of(operands[0]),
                );
                let cause = format!("overflows {sign} `{ty}`");
                (holds, SanitizerCheck::IntegerOverflow, cause)
            }
            Rule::Conversion if is_float => {
                let bits = op.int(Field::Width).filter(|it| (1..=64).contains(it))?;
                let source = (numbers[0], element_of(operands[0]));
                let holds = converts(e, source, bits, meaning()? == Lanewise::Fptosi);
                let cause = format!("has no result of {bits} bits");
                (holds, SanitizerCheck::IntegerOverflow, cause)
            }
            _ => return None,
        };
        Some(Claim {
            holds,
            check,
            headline: format!("`{origin}` {cause}"),
            predicate: String::new(),
            is_unsigned: rule == Rule::UnsignedWrap,
        })
    }

    /// The kernel's `where` clause. Its parameters have the facts already, so the arguments are read
    /// afresh.
    pub(super) fn check_parameters(&mut self, e: &Emitter, kernel: Op) {
        let passed = |e: &Emitter, parameter: Value| {
            let (machine, index) = (e.machine(), parameter.position());
            let (held, slot) = (
                machine.argument(e, index),
                &machine.signature().arguments[index],
            );
            match element_of(parameter) {
                Scalar::Index => e.resize(held, Scalar::I64, !slot.unsigned),
                scalar => from_low_bits(e, held, scalar),
            }
        };
        for predicate in kernel.predicates() {
            let shown = named(&predicate);
            let is_here = |it: &Shown| it.value.block() == Some(kernel.body());
            let Some(subject) = shown.first().filter(|_| shown.iter().all(is_here)) else {
                continue;
            };
            let e = &e.with_loc(subject.value.loc());
            let holds = holds(e, &predicate, |it| passed(e, it));
            let claim =
                predicate_claim(Some(Rule::Contract), "", spelled(&predicate, &shown), holds);
            self.check_claim(e, kernel.name(), (claim, &shown), &|_, e, it| passed(e, it));
        }
    }

    /// `view.refine` or `sanitizer.assert.layout`.
    pub(super) fn checked_refinement(&mut self, e: &Emitter, op: Op) -> Outcome {
        let source = self.view(op.value(Field::Source));
        let view = self.view_of_type(e, source.buffer.clone(), op.result(0), op)?;
        let name = name_of(op.value(Field::Source), "the view");
        let lists = [
            ("extent", &source.extents, &view.extents),
            ("stride", &source.strides, &view.strides),
        ];
        for (what, actual, promised) in lists {
            let pairs = actual.iter().zip(promised).enumerate();
            for (axis, (actual, promised)) in pairs.filter(|(_, (a, b))| a != b) {
                let message = format!(
                    "{name} does not have the {what} that `{}` promises on axis {axis}: it is {{}}, and not {{}}",
                    op.name()
                );
                let site = self.site(SanitizerCheck::Assertion, (op.name(), op.loc()), message);
                let sides = [actual, promised].map(|it| self.integers.wide(e, it));
                let holds = e.cmpi(Eq, sides[0], sides[1]);
                self.check(e, holds, &site, |_, _| sides.map(Operand::from).into());
            }
        }
        self.bind(op.result(0), Lowered::View(view.into()));
        Ok(())
    }

    /// The results do not gain the alignment, which a load after a failed check could fault on.
    pub(super) fn checked_alignment(&mut self, e: &Emitter, op: Op) {
        let alignment = op.int(Field::MinimumAlignment).unwrap_or(1) as u64;
        for (result, operand) in op.results().zip(op.operands()) {
            self.alias(e, result, operand);
            let buffer = self.buffer(operand);
            let checked = self.checks().value;
            let excess = checked.then(|| self.misalignment(e, &buffer, &buffer.offset, alignment));
            let Some(excess) = excess.flatten() else {
                continue;
            };
            let name = name_of(operand, "the buffer");
            let message = format!(
                "the assumption that {name} is aligned to {alignment} bytes is false: it starts {{}} bytes past a multiple"
            );
            let site = self.site(SanitizerCheck::Alignment, (op.name(), op.loc()), message);
            let holds = e.cmpi(Eq, excess, e.i64(0));
            self.check(e, holds, &site, |_, _| vec![excess.into()]);
        }
    }

    /// Each marked buffer must lie apart from all others, unless the kernel writes neither.
    pub(super) fn check_disjoint(&mut self, e: &Emitter, op: Op) {
        let first_own = self.sanitizer().disjoint.len();
        for operand in op.declared_operands() {
            let Some(number) = self.buffer(operand).allocation else {
                continue;
            };
            for (index, (other, block)) in self.sanitizer().disjoint.clone().into_iter().enumerate()
            {
                let [a, b] = [other, number].map(|it| self.allocation(it).clone());
                let may_overlap = match other == number {
                    true => index >= first_own,
                    false => a.argument.is_some() && b.argument.is_some(),
                };
                if !may_overlap || !(a.usage.written || b.usage.written) || !is_around(block, e) {
                    continue;
                }
                let [(a_start, a_length), (b_start, b_length)] = [&a, &b].map(|it| {
                    let start = self.address_of(e, &it.buffer, &it.buffer.offset);
                    (start, self.integers.wide(e, &it.length))
                });
                let end = e.minui(e.addi(a_start, a_length), e.addi(b_start, b_length));
                let start = e.maxui(a_start, b_start);
                let (a, b) = (a.name, b.name);
                let message = format!(
                    "the assumption that {a} and {b} do not overlap is false: they share {{}} bytes, and {b} starts at byte {{}} of {a}"
                );
                let site = self.site(SanitizerCheck::Assertion, (op.name(), op.loc()), message);
                self.check(e, e.cmpi(Ule, end, start), &site, |_, e| {
                    vec![e.subi(end, start).into(), e.subi(b_start, a_start).into()]
                });
            }
            let promise = (number, e.builder().block());
            self.sanitizer_mut().disjoint.push(promise);
        }
    }
}
