//! The forms of an instruction. Upstream has one for each place where a constant may stand, such as
//! `v_add_u32_src0_inline %x, 4`, which means `v_add_u32 4, %x`.

use super::registers::Register;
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
    ("_src12_inline", &[1, 2]),
    ("_lhs_tied", &[]),
    ("_rhs_tied", &[]),
    ("_copy", &[]),
    ("_vcc", &[]),
];

/// The fields of an instruction. Whoever gives one a meaning takes it, and none may be left.
#[derive(Clone, Default)]
pub struct Fields(Vec<(String, i64)>);

impl Fields {
    /// `None` if one is no integer or named constant.
    pub fn of(line: Op) -> Option<Self> {
        let options = line.attr(Field::Options);
        let entries = options.as_ref().and_then(|it| it.entries());
        let fields = entries.into_iter().flatten().map(|(key, value)| {
            let bits = match value.decode() {
                AttrValue::String(name) => named_constant(&name)?,
                value => value.int()?,
            };
            Some((key.to_owned(), bits))
        });
        fields.collect::<Option<_>>().map(Self)
    }

    pub fn take(&mut self, key: &str) -> Option<i64> {
        let place = self.0.iter().position(|it| it.0 == key)?;
        Some(self.0.remove(place).1)
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

/// The instruction that a form stands for.
pub struct Form {
    pub name: String,
    /// In the order of AMD's manual, with the constants among them.
    pub operands: Vec<Register>,
    pub fields: Fields,
}

/// The bytes that a word of a mnemonic such as `b64` or `sbyte` moves, and whether they are signed.
pub fn width(word: &str) -> Option<(u32, bool)> {
    let bytes = match word {
        "byte" | "ubyte" | "sbyte" => 1,
        "short" | "ushort" | "sshort" => 2,
        "dword" => 4,
        _ => match word.strip_prefix("dwordx") {
            Some(count) => count.parse::<u32>().ok()?.checked_mul(4)?,
            None => {
                let bits: u32 = word.strip_prefix(['b', 'u', 'i', 'f'])?.parse().ok()?;
                bits.is_multiple_of(8).then_some(bits / 8)?
            }
        },
    };
    let is_signed = word.starts_with('i') || matches!(word, "sbyte" | "sshort");
    matches!(bytes, 1 | 2 | 4 | 8 | 12 | 16 | 32 | 64).then_some((bytes, is_signed))
}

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

/// The operand whose vector register the result overwrites, so that inactive lanes keep it.
pub fn tied_operand(name: &str) -> Option<usize> {
    let updates_buffer = name.starts_with("buffer_atomic_") && name.contains("_rtn");
    let loads_half = name.contains("d16_hi") && (name.contains("load") || name.contains("read"));
    let overwrites_first = ["_fmac_", "_lhs_tied", "_masked"].map(|it| name.contains(it));
    match name {
        _ if name.starts_with("s_") => None,
        _ if name.ends_with("_rhs_tied") => Some(1),
        _ => (updates_buffer || loads_half || overwrites_first.contains(&true)).then_some(0),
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

/// `read` has the operands that are registers.
pub fn plain_form(e: &Emitter, line: Op, name: &str, read: &[Register]) -> Option<Form> {
    let constant = |bits: i64| {
        let fits = (i32::MIN.into()..=u32::MAX.into()).contains(&bits);
        fits.then(|| Register::of(e, e.i32(bits)))
    };
    let (name, mut places) = split(name);
    let terms = line.terms(Field::Arguments);
    if terms.is_empty() && name.ends_with("_mov_b32") {
        places.push(0);
    }

    let (mut operands, mut unplaced, mut read) = (Vec::new(), Vec::new(), read.iter());
    for term in terms {
        match term {
            Term::Value(_) => operands.extend(read.next()),
            Term::Literal(bits) if places.is_empty() => operands.push(constant(bits)?),
            Term::Literal(bits) => unplaced.push(bits),
        }
    }
    if let Some(constant) = line.text(Field::Constant) {
        // Its bits are those of an `f32`.
        let is_other_float = name.ends_with("_f16") || name.ends_with("_f64");
        (name.contains("_f32") || !is_other_float).then_some(())?;
        unplaced.push(named_constant(&constant)?);
    }
    let mut fields = Fields::of(line)?;
    if let Some(name) = name.strip_suffix("_offset_0_width_inline_low16") {
        let width = fields
            .take("width")
            .or_else(|| unplaced.pop())
            .unwrap_or(16);
        operands.extend([constant(0)?, constant(width)?]);
        return Some(Form {
            name: name.into(),
            operands,
            fields,
        });
    }
    if !places.is_empty() {
        unplaced.extend(
            ["imm32", "imm16"]
                .into_iter()
                .filter_map(|it| fields.take(it)),
        );
    }
    let mut unplaced = unplaced.into_iter();
    for place in places {
        let keys: &[&str] = match place {
            0 => &["lhs", "false_value"],
            1 => &["rhs", "true_value", "offset", "shift", "lane"],
            _ => &["width"],
        };
        let own = keys.iter().find_map(|it| fields.take(it));
        let bits = own
            .or_else(|| unplaced.next())
            .filter(|_| place <= operands.len())?;
        operands.insert(place, constant(bits)?);
    }
    (unplaced.next().is_none()).then(|| Form {
        name: name.into(),
        operands,
        fields,
    })
}
