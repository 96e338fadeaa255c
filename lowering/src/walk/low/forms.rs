//! The forms of an instruction. Upstream has one for each place where a constant may stand, such as
//! `v_add_u32_src0_inline %x, 4`, which means `v_add_u32 4, %x`.

use super::{Register, Registers};
use crate::emit::Emitter;
use loom_dialects::{AttrValue, Field, Op, Term};

/// The endings of mnemonics, and the operands that each makes constants.
const ENDINGS: &[(&str, &[usize])] = &[
    ("_src0_inline", &[0]),
    ("_src0_lit", &[0]),
    ("_lhs_inline", &[0]),
    ("_vop3_imm", &[0]),
    ("_src1_inline", &[1]),
    ("_src1_lit", &[1]),
    ("_rhs_inline", &[1]),
    ("_shift_imm", &[1]),
    ("_src2_inline", &[2]),
    ("_src2_lit", &[2]),
    ("_offset_width_inline", &[1, 2]),
    ("_lhs_tied", &[]),
    ("_rhs_tied", &[]),
    ("_copy", &[]),
    ("_vcc", &[]),
];

/// The mnemonic that an `asm` body would have, also for a line in the generic form.
pub fn name_of(line: Op) -> String {
    let written = line.word(Field::Mnemonic);
    let name = written.strip_prefix("low.").unwrap_or(&written);
    match (name, line.text(Field::Key)) {
        ("op" | "const", Some(key)) if key.starts_with("amdgpu.") => {
            key["amdgpu.".len()..].replace('.', "_")
        }
        (_, Some(key)) => format!("{name}<{key}>"),
        (_, None) => name.into(),
    }
}

/// The instruction without its endings, and the places of its constants.
fn split(mut name: &str) -> (&str, Vec<usize>) {
    let mut places = Vec::new();
    while let Some((rest, more)) =
        (ENDINGS.iter()).find_map(|(ending, more)| name.strip_suffix(ending).zip(Some(more)))
    {
        name = rest;
        places.extend(*more);
    }
    if let Some(rest) = name.strip_suffix("_lit") {
        name = rest;
        places.push(usize::from(name.starts_with("s_")));
    }
    match name.split('_').nth(1) {
        Some("fmaak") => places.push(2),
        Some("fmamk" | "addk" | "mulk") => places.push(1),
        _ => {}
    }
    if name.ends_with("_src1_zero") {
        places
            .iter_mut()
            .filter(|it| **it == 2)
            .for_each(|it| *it = 1);
    }
    places.sort_unstable();
    (name, places)
}

/// The bits of a constant such as `f32_n0_5`.
fn named_constant(name: &str) -> Option<i64> {
    let number = match name.strip_prefix("f32_")? {
        "inv_2pi" => std::f32::consts::FRAC_1_PI / 2.0,
        digits => digits.replace('n', "-").replace('_', ".").parse().ok()?,
    };
    Some(number.to_bits().into())
}

/// The instruction that a form stands for, and its operands in the order of AMD's manual.
pub fn plain_form<'a>(
    e: &Emitter,
    line: Op,
    name: &'a str,
    registers: &Registers,
) -> Option<(&'a str, Vec<Register>)> {
    let constant = |bits: i64| {
        let fits = (i32::MIN.into()..=u32::MAX.into()).contains(&bits);
        fits.then(|| Register::of(e, e.i32(bits)))
    };
    let (name, mut places) = split(name);
    let terms = line.terms(Field::Arguments);
    if terms.is_empty() && name.ends_with("_mov_b32") {
        places.push(0);
    }

    let (mut operands, mut unplaced, mut placed) = (Vec::new(), Vec::new(), Vec::new());
    for term in terms {
        match term {
            Term::Value(register) => operands.push(registers[&register]),
            Term::Literal(bits) if places.is_empty() => operands.push(constant(bits)?),
            Term::Literal(bits) => unplaced.push(bits),
        }
    }
    if let Some(name) = line.text(Field::Constant) {
        unplaced.push(named_constant(&name)?);
    }
    let options = line.attr(Field::Options);
    let fields = options.as_ref().and_then(|it| it.entries());
    for (key, value) in fields.into_iter().flatten() {
        let bits = match value.decode() {
            AttrValue::String(name) => named_constant(&name)?,
            value => value.int()?,
        };
        match key {
            "imm32" | "imm16" => unplaced.push(bits),
            "lhs" | "false_value" => placed.push((0, bits)),
            "rhs" | "true_value" | "offset" | "shift" | "lane" => placed.push((1, bits)),
            "width" => placed.push((2, bits)),
            _ => return None,
        }
    }
    if placed.len() + unplaced.len() != places.len() {
        return None;
    }
    let mut unplaced = unplaced.into_iter();
    for place in places {
        let own = placed.iter().find(|it| it.0 == place).map(|it| it.1);
        let bits = own
            .or_else(|| unplaced.next())
            .filter(|_| place <= operands.len())?;
        operands.insert(place, constant(bits)?);
    }
    Some((name, operands))
}
