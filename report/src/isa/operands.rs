//! The registers that an instruction reads and writes.

use smallvec::SmallVec;
use std::ops::Range;

/// Registers of all files have one numbering: scalar, then vector, then accumulator.
pub const REGISTERS: usize = 640;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum File {
    Scalar,
    Vector,
    Accumulator,
}

impl File {
    pub const ALL: [Self; 3] = [Self::Scalar, Self::Vector, Self::Accumulator];

    pub fn name(self) -> &'static str {
        ["amdgpu.sgpr", "amdgpu.vgpr", "amdgpu.agpr"][self as usize]
    }

    pub fn numbers(self) -> Range<usize> {
        [0..128, 128..384, 384..REGISTERS][self as usize].clone()
    }
}

/// Neighbouring registers of one file.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Registers {
    pub file: File,
    first: u16,
    count: u16,
    /// Bit 0 for the low 16 bits of each, and bit 1 for the high ones.
    pub halves: u8,
}

impl Registers {
    /// Reads `v3`, `v3.h` or `s[4:7]`, under any sign or other input modifier.
    pub fn parse(operand: &str) -> Option<Self> {
        let bare = operand.trim_start_matches(['-', '|']);
        let bare = ["neg(", "abs(", "sext("]
            .iter()
            .find_map(|it| bare.strip_prefix(it))
            .unwrap_or(bare);
        let file = match bare.as_bytes().first()? {
            b's' => File::Scalar,
            b'v' => File::Vector,
            b'a' => File::Accumulator,
            _ => return None,
        };
        let (first, last, rest) = match bare[1..].strip_prefix('[') {
            Some(range) => {
                let (first, rest) = leading_number(range)?;
                (first, leading_number(rest.strip_prefix(':')?)?.0, "")
            }
            None => leading_number(&bare[1..]).map(|(number, rest)| (number, number, rest))?,
        };
        let halves = match rest.as_bytes() {
            [b'.', b'l', ..] => 1,
            [b'.', b'h', ..] => 2,
            _ => 3,
        };
        (first <= last && usize::from(last) < file.numbers().len()).then(|| Self {
            file,
            first,
            count: last - first + 1,
            halves,
        })
    }

    pub fn numbers(self) -> Range<usize> {
        let first = self.file.numbers().start + usize::from(self.first);
        first..first + usize::from(self.count)
    }

    pub fn overlaps(self, other: Self) -> bool {
        let (a, b) = (self.numbers(), other.numbers());
        a.start < b.end && b.start < a.end && self.halves & other.halves != 0
    }
}

fn leading_number(text: &str) -> Option<(u16, &str)> {
    let (digits, rest) = text.split_at(text.bytes().take_while(u8::is_ascii_digit).count());
    Some((digits.parse().ok()?, rest))
}

/// A literal, in decimal or hexadecimal.
pub fn integer(operand: &str) -> Option<i64> {
    match operand.strip_prefix("0x") {
        Some(digits) => i64::from_str_radix(digits, 16).ok(),
        None => operand.parse().ok(),
    }
}

/// One operation: an instruction, or a half of a pair.
pub struct Part<'a> {
    /// Without the suffix that names its encoding.
    pub mnemonic: &'a str,
    /// With the modifiers, such as `offset:16`, after them.
    pub operands: SmallVec<[&'a str; 6]>,
    pub writes: SmallVec<[Registers; 2]>,
    pub reads: SmallVec<[Registers; 4]>,
}

fn starts_with_any(text: &str, prefixes: &[&str]) -> bool {
    prefixes.iter().any(|prefix| text.starts_with(prefix))
}

impl<'a> Part<'a> {
    pub fn parse(text: &'a str) -> Self {
        let mut words = text
            .split_ascii_whitespace()
            .map(|word| word.strip_suffix(',').unwrap_or(word));
        let whole = words.next().unwrap_or_default();
        let mnemonic = (whole.strip_suffix("_e32").or(whole.strip_suffix("_e64"))).unwrap_or(whole);
        let mut part = Self {
            mnemonic,
            operands: words.collect(),
            writes: SmallVec::new(),
            reads: SmallVec::new(),
        };
        let results = part.result_count();
        for (index, operand) in part.operands.iter().enumerate() {
            let Some(registers) = Registers::parse(operand) else {
                continue;
            };
            if index >= results || updates_result(mnemonic) {
                part.reads.push(registers);
            }
            if index < results {
                let halves = written_half(mnemonic).unwrap_or(registers.halves);
                part.writes.push(Registers {
                    halves,
                    ..registers
                });
            }
        }
        part
    }

    /// How many of the first operands are written.
    pub fn result_count(&self) -> usize {
        let name = self.mnemonic;
        if let Some(rest) = name.strip_prefix("v_") {
            let carries = [
                "add_co",
                "sub_co",
                "subrev_co",
                "addc_co",
                "subb",
                "mad_co",
                "mad_u64",
                "mad_i64",
                "div_scale",
                "swap",
            ];
            return match rest {
                _ if starts_with_any(rest, &carries) => 2,
                _ if rest.starts_with("cmpx") => 0,
                _ => 1,
            };
        }
        usize::from(if let Some(rest) = name.strip_prefix("s_") {
            !starts_with_any(
                rest,
                &["cmp", "bitcmp", "set", "wait", "prefetch", "barrier"],
            )
        } else if name.starts_with("ds_") {
            ["_load", "_read", "_rtn", "permute", "swizzle"]
                .iter()
                .any(|it| name.contains(it))
        } else if name.contains("_atomic") {
            self.operands
                .iter()
                .any(|it| matches!(*it, "glc" | "sc0") || it.ends_with("RETURN"))
        } else {
            name.contains("_load")
        })
    }

    /// The number in a modifier such as `offset:16`.
    pub fn modifier(&self, name: &str) -> Option<i64> {
        self.operands
            .iter()
            .find_map(|it| integer(it.strip_prefix(name)?.strip_prefix(':')?))
    }
}

/// Whether the result is an operand too.
fn updates_result(mnemonic: &str) -> bool {
    let name = mnemonic.get(2..).unwrap_or_default();
    let name = name.strip_prefix("dual_").unwrap_or(name);
    let updating = [
        "fmac",
        "mac_",
        "pk_fmac",
        "dot2c",
        "dot2acc",
        "dot4c",
        "dot8c",
        "writelane",
        "addk",
        "mulk",
        "cmov",
        "bitset",
        "swap",
        "swmmac",
        "smfmac",
    ];
    starts_with_any(name, &updating)
}

fn written_half(mnemonic: &str) -> Option<u8> {
    if mnemonic.starts_with("v_") {
        return [("v_fma_mixlo", 1), ("v_fma_mixhi", 2)]
            .iter()
            .find(|it| mnemonic.starts_with(it.0))
            .map(|it| it.1);
    }
    mnemonic
        .contains("_d16")
        .then(|| if mnemonic.contains("_d16_hi") { 2 } else { 1 })
}
