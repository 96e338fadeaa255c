//! The instructions on integers and bits. Each operand is an `i32` or an `i64`.

use crate::{emit::Emitter, values};
use loom_dialects::{
    Scalar::{I16, I32, I64},
    Value,
    words::IntPredicate::Eq,
};

pub fn instruction(e: &Emitter, mnemonic: &str, operands: &[Value]) -> Option<Value> {
    let name = mnemonic
        .strip_prefix("v_")
        .or(mnemonic.strip_prefix("s_"))?;
    if operands.iter().any(|it| e.element(*it) == I64) {
        return wide(e, name, operands);
    }
    match name.strip_prefix("pk_") {
        Some(name) => packed(e, name, operands),
        None => arithmetic(e, name, operands)
            .or_else(|| bits(e, name, operands))
            .or_else(|| dot_product(e, name, operands)),
    }
}

fn arithmetic(e: &Emitter, name: &str, operands: &[Value]) -> Option<Value> {
    let low_24 = |word| e.andi(word, e.i32(0xff_ffff));
    let low_16 = |word| e.extsi(e.trunci(word, I16), I32);
    let high = |a, b, signed| {
        let product = e.muli(e.resize(a, I64, signed), e.resize(b, I64, signed));
        e.trunci(e.shrui(product, e.i64(32)), I32)
    };
    let scaled = |a, by, b| e.addi(e.shli(a, e.i32(by)), b);
    Some(match (name, operands) {
        ("mov_b32", &[a]) => a,
        ("add_u32" | "add_nc_u32", &[a, b]) => e.addi(a, b),
        ("sub_u32" | "sub_nc_u32", &[a, b]) => e.subi(a, b),
        ("add3_u32", &[a, b, c]) => e.addi(e.addi(a, b), c),
        ("addk_i32", &[a, b]) => e.addi(a, low_16(b)),
        ("mulk_i32", &[a, b]) => e.muli(a, low_16(b)),
        ("mul_lo_u32" | "mul_i32", &[a, b]) => e.muli(a, b),
        ("mul_hi_u32", &[a, b]) => high(a, b, false),
        ("mul_hi_i32", &[a, b]) => high(a, b, true),
        ("mul_u32_u24", &[a, b]) => e.muli(low_24(a), low_24(b)),
        ("mad_u32_u24", &[a, b, c]) => e.addi(e.muli(low_24(a), low_24(b)), c),
        ("lshl_add_u32", &[a, by, b]) => e.addi(e.shli(a, e.andi(by, e.i32(31))), b),
        ("lshl1_add_u32", &[a, b]) => scaled(a, 1, b),
        ("lshl2_add_u32", &[a, b]) => scaled(a, 2, b),
        ("lshl3_add_u32", &[a, b]) => scaled(a, 3, b),
        ("lshl4_add_u32", &[a, b]) => scaled(a, 4, b),
        ("min_i32", &[a, b]) => e.minsi(a, b),
        ("max_i32", &[a, b]) => e.maxsi(a, b),
        ("min_u32", &[a, b]) => e.minui(a, b),
        ("max_u32", &[a, b]) => e.maxui(a, b),
        ("cvt_pk_u16_u32", &[low, high]) => {
            let [low, high] = [low, high].map(|it| e.minui(it, e.i32(0xffff)));
            e.ori(low, e.shli(high, e.i32(16)))
        }
        _ => return None,
    })
}

/// A count of zeros, which is all ones for a number that has no other bits.
fn zeros(e: &Emitter, number: Value, count: Value) -> Value {
    let is_zero = e.cmpi(Eq, number, e.int_like(number, 0));
    e.select(is_zero, e.i32(-1), e.resize(count, I32, false))
}

fn bits(e: &Emitter, name: &str, operands: &[Value]) -> Option<Value> {
    let count = |word| e.andi(word, e.i32(31));
    // `width` is at most 32.
    let field = |word, start, width, signed| {
        let (word, start) = (e.resize(word, I64, signed), e.extui(count(start), I64));
        let spare = e.subi(e.i64(32), e.extui(width, I64));
        let top = e.shli(e.shli(e.shrsi(word, start), e.i64(32)), spare);
        let down = |number, by| {
            if signed {
                e.shrsi(number, by)
            } else {
                e.shrui(number, by)
            }
        };
        e.trunci(down(down(top, e.i64(32)), spare), I32)
    };
    let packed_width = |word| e.minui(e.andi(e.shrui(word, e.i32(16)), e.i32(127)), e.i32(32));
    Some(match (name, operands) {
        ("and_b32", &[a, b]) => e.andi(a, b),
        ("or_b32", &[a, b]) => e.ori(a, b),
        ("xor_b32", &[a, b]) => e.xori(a, b),
        ("bfi_b32", &[mask, a, b]) => e.ori(e.andi(mask, a), e.andi(e.not(mask), b)),
        ("bfe_u32", &[a, start, width]) => e.andi(
            e.shrui(a, count(start)),
            e.not(e.shli(e.i32(-1), count(width))),
        ),
        ("lshlrev_b32_src0_16_low16", &[a]) => e.shli(a, e.i32(16)),
        ("bfe_i32", &[a, start, width]) => field(a, start, count(width), true),
        ("bfe_u32", &[a, place]) => field(a, place, packed_width(place), false),
        ("bfe_i32", &[a, place]) => field(a, place, packed_width(place), true),
        ("lshlrev_b32", &[by, a]) | ("lshl_b32", &[a, by]) => e.shli(a, count(by)),
        ("lshrrev_b32", &[by, a]) | ("lshr_b32", &[a, by]) => e.shrui(a, count(by)),
        ("ashrrev_i32", &[by, a]) | ("ashr_i32", &[a, by]) => e.shrsi(a, count(by)),
        ("alignbit_b32", &[high, low, by]) => {
            let joined = e.bitcast(e.vector_of(&[low, high]), e.ty(I64));
            e.trunci(e.shrui(joined, e.extui(count(by), I64)), I32)
        }
        ("perm_b32", &[high, low, selectors]) => {
            e.machine().permute_bytes(e, [high, low, selectors])
        }
        ("perm_b32_src1_zero", &[high, selectors]) => {
            e.machine().permute_bytes(e, [high, e.i32(0), selectors])
        }
        ("bcnt_u32_b32", &[a, b]) => e.addi(e.ctpop(a), b),
        ("bcnt_u32_b32_src1_zero" | "bcnt1_i32_b32", &[a]) => e.ctpop(a),
        ("clz_i32_u32" | "ffbh_u32", &[a]) => zeros(e, a, e.ctlz(a)),
        ("ctz_i32_b32" | "ffbl_b32", &[a]) => zeros(e, a, e.cttz(a)),
        _ => return None,
    })
}

fn wide(e: &Emitter, name: &str, operands: &[Value]) -> Option<Value> {
    let count = |word| e.extui(e.andi(word, e.i32(63)), I64);
    let typed = Vec::from_iter(operands.iter().map(|it| (*it, e.element(*it))));
    Some(match (name, &typed[..]) {
        ("lshlrev_b64", &[(by, I32), (a, I64)]) | ("lshl_b64", &[(a, I64), (by, I32)]) => {
            e.shli(a, count(by))
        }
        ("lshrrev_b64", &[(by, I32), (a, I64)]) | ("lshr_b64", &[(a, I64), (by, I32)]) => {
            e.shrui(a, count(by))
        }
        ("ashrrev_i64", &[(by, I32), (a, I64)]) | ("ashr_i64", &[(a, I64), (by, I32)]) => {
            e.shrsi(a, count(by))
        }
        ("bcnt1_i32_b64", &[(a, I64)]) => e.trunci(e.ctpop(a), I32),
        ("ctz_i32_b64", &[(a, I64)]) => zeros(e, a, e.cttz(a)),
        _ => return None,
    })
}

fn packed(e: &Emitter, name: &str, words: &[Value]) -> Option<Value> {
    let pairs = Vec::from_iter(words.iter().map(|it| e.bitcast(*it, e.vector_ty(2, I16))));
    let count = |pair| e.andi(pair, e.int_like(pair, 15));
    Some(match (name, &pairs[..]) {
        ("add_u16" | "add_i16", &[a, b]) => e.addi(a, b),
        ("sub_u16" | "sub_i16", &[a, b]) => e.subi(a, b),
        ("mul_lo_u16", &[a, b]) => e.muli(a, b),
        ("mad_u16" | "mad_i16", &[a, b, c]) => e.addi(e.muli(a, b), c),
        ("min_i16", &[a, b]) => e.minsi(a, b),
        ("max_i16", &[a, b]) => e.maxsi(a, b),
        ("min_u16", &[a, b]) => e.minui(a, b),
        ("max_u16", &[a, b]) => e.maxui(a, b),
        ("lshlrev_b16", &[by, a]) => e.shli(a, count(by)),
        ("lshrrev_b16", &[by, a]) => e.shrui(a, count(by)),
        ("ashrrev_i16", &[by, a]) => e.shrsi(a, count(by)),
        _ => return None,
    })
}

fn dot_product(e: &Emitter, name: &str, operands: &[Value]) -> Option<Value> {
    let (bits, signed) = match name {
        "dot4_u32_u8" => (8, [false, false]),
        "dot4_i32_i8" => (8, [true, true]),
        "dot4_i32_iu8_s8u8" => (8, [true, false]),
        "dot4_i32_iu8_u8s8" => (8, [false, true]),
        "dot8_u32_u4" => (4, [false, false]),
        "dot8_i32_i4" => (4, [true, true]),
        "dot8_i32_iu4_s4u4" => (4, [true, false]),
        "dot8_i32_iu4_u4s4" => (4, [false, true]),
        _ => return None,
    };
    (operands.len() == 3).then(|| values::dot_fields(e, signed, operands, bits))
}
