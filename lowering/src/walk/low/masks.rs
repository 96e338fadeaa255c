//! The instructions that write or read a mask of lanes, or the scalar unit's condition.

use super::{
    Register::{self, Flag, Words},
    floats, words,
};
use crate::emit::Emitter;
use loom_dialects::{
    Scalar, Value,
    words::{FloatPredicate, IntPredicate, Word},
};

/// `name` lacks its `v_` or `s_`.
pub fn instruction(e: &Emitter, name: &str, operands: &[Register]) -> Option<Vec<Register>> {
    if let (Some(name), &[a, b]) = (name.strip_prefix("cmp_"), operands) {
        return Some(vec![Flag(compare(
            e,
            name,
            [a.integer(e)?, b.integer(e)?],
        )?)]);
    }
    let result = match (name, operands) {
        ("cndmask_b32", &[Words(no), Words(yes), Flag(flag)])
        | ("cselect_b32", &[Words(yes), Words(no), Flag(flag)])
            if words(e, no) == 1 && words(e, yes) == 1 =>
        {
            Register::of(e, e.select(flag, e.extract(yes, 0), e.extract(no, 0)))
        }
        ("and_b64", &[Flag(a), Flag(b)]) => Flag(e.andi(a, b)),
        ("or_b64", &[Flag(a), Flag(b)]) => Flag(e.ori(a, b)),
        ("xor_b64", &[Flag(a), Flag(b)]) => Flag(e.xori(a, b)),
        ("add_co_u32", &[a, b]) => return with_carry(e, Emitter::addi, [a, b], e.bool(false)),
        ("sub_co_u32", &[a, b]) => return with_carry(e, Emitter::subi, [a, b], e.bool(false)),
        ("add_co_ci_u32" | "addc_u32", &[a, b, Flag(carry)]) => {
            return with_carry(e, Emitter::addi, [a, b], carry);
        }
        ("sub_co_ci_u32" | "subb_u32", &[a, b, Flag(borrow)]) => {
            return with_carry(e, Emitter::subi, [a, b], borrow);
        }
        _ => return None,
    };
    Some(vec![result])
}

fn with_carry<'a>(
    e: &Emitter<'a>,
    step: fn(&Emitter<'a>, Value, Value) -> Value,
    operands: [Register; 2],
    carry: Value,
) -> Option<Vec<Register>> {
    let word = |register: Register| {
        register
            .integer(e)
            .filter(|it| e.element(*it) == Scalar::I32)
    };
    let [a, b, carry] =
        [word(operands[0])?, word(operands[1])?, carry].map(|it| e.extui(it, Scalar::I64));
    let exact = step(e, step(e, a, b), carry);
    Some(vec![
        Register::of(e, e.trunci(exact, Scalar::I32)),
        Flag(e.cmpi(IntPredicate::Ugt, exact, e.i64(u32::MAX.into()))),
    ])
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
