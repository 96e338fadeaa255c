//! The instructions that write or read a mask of lanes, or the scalar unit's condition.

use super::{
    floats,
    registers::Register::{self, Condition, Flag},
    wave::Wave,
};
use crate::emit::Emitter;
use loom_dialects::{
    Scalar, Value,
    words::{FloatPredicate, IntPredicate, Word},
};

/// Whether any lane has the flag.
fn any(e: &Emitter, flag: Value) -> Register {
    Condition(e.cmpi(IntPredicate::Ne, e.machine().ballot(e, flag), e.i64(0)))
}

impl Wave<'_, '_> {
    pub fn on_masks(
        &mut self,
        e: &Emitter,
        name: &str,
        operands: &[Register],
    ) -> Option<Vec<Register>> {
        if name.starts_with("s_") && name.contains("exec") {
            return self.on_active_lanes(e, name, operands);
        }
        let (unit, name) = name
            .split_once('_')
            .filter(|it| matches!(it.0, "s" | "v"))?;
        let (name, tests) = name
            .strip_suffix("_scc")
            .map_or((name, false), |it| (it, true));
        let logic = match name {
            "and_b64" => Some(Emitter::andi as fn(_, _, _) -> _),
            "or_b64" => Some(Emitter::ori as _),
            "xor_b64" => Some(Emitter::xori as _),
            _ => None,
        };
        if let (Some(logic), &[a, b]) = (logic, operands) {
            let (result, is_set) = match (a, b) {
                (Flag(a), Flag(b)) => {
                    let flag = logic(e, a, b);
                    (Flag(flag), tests.then(|| any(e, flag)))
                }
                _ => {
                    let wide =
                        |it: Register| it.integer(e).filter(|it| e.element(*it) == Scalar::I64);
                    let bits = logic(e, wide(a)?, wide(b)?);
                    let is_set = || Condition(e.cmpi(IntPredicate::Ne, bits, e.i64(0)));
                    (Register::of(e, bits), tests.then(is_set))
                }
            };
            return Some([result].into_iter().chain(is_set).collect());
        }

        // The vector unit has a bit for each lane, which is 0 for an inactive one.
        let mut bit = |register| match (unit, register) {
            ("s", Condition(condition)) => Some(condition),
            ("v", mask) => self.flag(e, mask),
            _ => None,
        };
        let (word, flag) = match (name, operands) {
            _ if tests => return None,
            ("cndmask_b32", &[no, yes, choice]) | ("cselect_b32", &[yes, no, choice]) => {
                let chosen = e.select(bit(choice)?, yes.word(e)?, no.word(e)?);
                return Some(vec![Register::of(e, chosen)]);
            }
            ("add_co_u32", &[a, b]) => with_carry(e, Emitter::addi, [a, b], e.bool(false))?,
            ("sub_co_u32", &[a, b]) => with_carry(e, Emitter::subi, [a, b], e.bool(false))?,
            ("add_co_ci_u32" | "addc_u32" | "addc_co_u32", &[a, b, carry]) => {
                with_carry(e, Emitter::addi, [a, b], bit(carry)?)?
            }
            ("sub_co_ci_u32" | "subb_u32" | "subb_co_u32", &[a, b, borrow]) => {
                with_carry(e, Emitter::subi, [a, b], bit(borrow)?)?
            }
            (_, &[a, b]) => {
                let test = name.strip_prefix("cmp_")?;
                (None, compare(e, test, [a.integer(e)?, b.integer(e)?])?)
            }
            _ => return None,
        };
        let flag = match unit {
            "v" => Flag(self.masked(e, flag, e.bool(false))),
            _ => Condition(flag),
        };
        Some(word.into_iter().chain([flag]).collect())
    }

    fn on_active_lanes(
        &mut self,
        e: &Emitter,
        name: &str,
        operands: &[Register],
    ) -> Option<Vec<Register>> {
        let flags = operands.iter().map(|it| self.flag(e, *it));
        let (flags, old) = (flags.collect::<Option<Vec<_>>>()?, self.exec(e));
        let (new, results) = match (name, &flags[..]) {
            ("s_mov_b64_exec_read", []) => return Some(vec![Flag(old)]),
            ("s_mov_b64_exec", &[new]) => (new, vec![]),
            ("s_mov_b64_exec_full", []) => (e.bool(true), vec![]),
            ("s_and_saveexec_b64", &[kept]) => {
                let new = e.andi(old, kept);
                (new, vec![Flag(old), any(e, new)])
            }
            ("s_andn2_b64_exec", &[all, dropped]) => {
                let new = e.andi(all, e.not(dropped));
                (new, vec![any(e, new)])
            }
            ("s_xor_b64_exec", &[other]) => {
                let new = e.xori(old, other);
                (new, vec![any(e, new)])
            }
            _ => return None,
        };
        self.set_exec(e, new);
        Some(results)
    }
}

fn with_carry<'a>(
    e: &Emitter<'a>,
    step: fn(&Emitter<'a>, Value, Value) -> Value,
    operands: [Register; 2],
    carry: Value,
) -> Option<(Option<Register>, Value)> {
    let [a, b, carry] =
        [operands[0].word(e)?, operands[1].word(e)?, carry].map(|it| e.extui(it, Scalar::I64));
    let exact = step(e, step(e, a, b), carry);
    let carries = e.cmpi(IntPredicate::Ugt, exact, e.i64(u32::MAX.into()));
    Some((Some(Register::of(e, e.trunci(exact, Scalar::I32))), carries))
}

/// `name` is such as `lt_u32`. The generic form has Loom's predicates, and an `asm` body AMD's.
fn compare(e: &Emitter, name: &str, operands: [Value; 2]) -> Option<Value> {
    let (test, ty) = name.split_once('_')?;
    if let Some(format) = floats::format(ty) {
        let own = match test {
            "eq" | "gt" | "ge" | "lt" | "le" => format!("o{test}"),
            "lg" => "one".into(),
            "o" => "ord".into(),
            "u" => "uno".into(),
            "neq" => "une".into(),
            "nlg" => "ueq".into(),
            "nge" => "ult".into(),
            "ngt" => "ule".into(),
            "nle" => "ugt".into(),
            "nlt" => "uge".into(),
            _ => test.into(),
        };
        let [a, b] = operands.map(|it| floats::read(e, it, format));
        return Some(e.cmpf(FloatPredicate::named(&own)?, a?, b?));
    }
    let (sign, element) = match ty {
        "i32" => ('s', Scalar::I32),
        "u32" => ('u', Scalar::I32),
        "u64" => ('u', Scalar::I64),
        _ => return None,
    };
    let own = match test {
        "lg" => "ne".into(),
        "gt" | "ge" | "lt" | "le" => format!("{sign}{test}"),
        _ => test.into(),
    };
    let predicate = IntPredicate::named(&own)?;
    // A constant has one word.
    let operands = operands.map(|it| e.literal(it).map_or(it, |_| e.resize(it, element, true)));
    let fits = operands.iter().all(|it| e.element(*it) == element);
    fits.then(|| e.cmpi(predicate, operands[0], operands[1]))
}
