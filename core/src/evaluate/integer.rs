//! Ops whose operands are integers. A value is held sign-extended, except that `true` is 1.

use super::{Exact, Function, IntTest, float, integer_literal, signed, unsigned, wrap};
use crate::{Literal, Scalar};

impl IntTest {
    fn holds(self, lhs: i64, rhs: i64, scalar: Scalar) -> bool {
        let by_sign = signed(lhs, scalar).cmp(&signed(rhs, scalar));
        let by_bits = unsigned(lhs, scalar).cmp(&unsigned(rhs, scalar));
        match self {
            Self::Eq => by_bits.is_eq(),
            Self::Ne => by_bits.is_ne(),
            Self::Slt => by_sign.is_lt(),
            Self::Sle => by_sign.is_le(),
            Self::Sgt => by_sign.is_gt(),
            Self::Sge => by_sign.is_ge(),
            Self::Ult => by_bits.is_lt(),
            Self::Ule => by_bits.is_le(),
            Self::Ugt => by_bits.is_gt(),
            Self::Uge => by_bits.is_ge(),
        }
    }
}

pub fn apply(operation: &Exact, operands: &[Literal]) -> Option<(Literal, Option<Literal>)> {
    use Function::*;
    let (scalar, result) = (operation.operand, operation.result);
    let operand = |index: usize| operands.get(index).map_or(Some(0), |it| it.int());
    let (x, y, z) = (operand(0)?, operand(1)?, operand(2)?);
    let (a, b) = (signed(x, scalar), signed(y, scalar));
    let (ua, ub) = (unsigned(x, scalar), unsigned(y, scalar));
    let bits = u64::from(scalar.bits());
    let count = || (ub < bits).then_some(ub);
    let quotient = || a.checked_div(b).filter(|it| signed(*it, scalar) == *it);
    let remainder = || (b != 0).then(|| a.wrapping_rem(b));
    // `index.div` and `index.rem` are defined for a >= 0 and b > 0 alone.
    let divisor = || (ub != 0 && (scalar != Scalar::Index || (a >= 0 && b > 0))).then_some(ub);
    let rotate = |by: u64| (ua << by | ua.checked_shr((bits - by) as u32).unwrap_or(0)) as i64;
    let field = || {
        let (offset, width) = operation.field;
        let spare = 64u32.checked_sub(offset.checked_add(width)?)?;
        (width > 0).then(|| (ua << spare, 64 - width))
    };

    let mut second = None;
    if operation.function == Bitcast {
        let same_bits = match result.is_float() {
            true => Literal::Float(float::from_bits(ua, result)?),
            false => integer_literal(x, result),
        };
        return Some((same_bits, None));
    }
    let value = match operation.function {
        Addi => a.wrapping_add(b),
        Subi => a.wrapping_sub(b),
        Muli => a.wrapping_mul(b),
        Fmai => a.wrapping_mul(b).wrapping_add(z),
        Negi => a.wrapping_neg(),
        Absi => a.wrapping_abs(),
        Signi => a.signum(),
        Andi => a & b,
        Ori => a | b,
        Xori => a ^ b,
        Shli => a << count()?,
        Shrsi => a >> count()?,
        Shrui => (ua >> count()?) as i64,
        Rotli => rotate(ub % bits),
        Rotri => rotate((bits - ub % bits) % bits),
        Minsi => a.min(b),
        Maxsi => a.max(b),
        Minui => ua.min(ub) as i64,
        Maxui => ua.max(ub) as i64,
        Ctlzi => i64::from(ua.leading_zeros()) - (64 - bits as i64),
        Cttzi => i64::from(ua.trailing_zeros()).min(bits as i64),
        Ctpopi => ua.count_ones().into(),
        Divsi => quotient()?,
        Remsi => remainder()?,
        Ceildivsi => quotient()? + i64::from(remainder()? != 0 && (a < 0) == (b < 0)),
        Floordivsi => quotient()? - i64::from(remainder()? != 0 && (a < 0) != (b < 0)),
        Divui => (ua / divisor()?) as i64,
        Remui => (ua % divisor()?) as i64,
        Ceildivui => ua.div_ceil(divisor()?) as i64,
        Divremsi => {
            second = Some(integer_literal(remainder()?, result));
            quotient()?
        }
        Divremui => {
            second = Some(integer_literal((ua % divisor()?) as i64, result));
            (ua / ub) as i64
        }
        Addcarryui => {
            let sum = a.wrapping_add(b);
            second = Some(Literal::Bool(unsigned(sum, scalar) < ua));
            sum
        }
        Subborrowui => {
            second = Some(Literal::Bool(ua < ub));
            a.wrapping_sub(b)
        }
        Extractu => field().map(|(top, spare)| (top >> spare) as i64)?,
        Extracts => field().map(|(top, spare)| top as i64 >> spare)?,
        Extsi | Trunci => a,
        Extui => ua as i64,
        IndexCast if result == Scalar::Offset => i64::try_from(ua).ok()?,
        IndexCast => wrap(x, scalar),
        Cmpi => operation.int_test?.holds(x, y, scalar).into(),
        Sitofp => return Some((float::from_integer(a.into(), result), None)),
        Uitofp => return Some((float::from_integer(ua.into(), result), None)),
        _ => return None,
    };
    Some((integer_literal(value, result), second))
}
