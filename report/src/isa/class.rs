//! The families of instructions, from their mnemonics.

use crate::evidence::Direction;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Family {
    ScalarAlu,
    VectorAlu,
    Matrix,
    Dot,
    Conversion,
    Move,
    Global,
    Buffer,
    Flat,
    Local,
    ScalarMemory,
    Private,
    Branch,
    Barrier,
    Wait,
    /// Delays and padding against hazards.
    Insertion,
    Control,
    Cache,
    Unknown,
}

impl Family {
    /// The report's name for values that come from this family.
    pub fn origin(self) -> &'static str {
        use Family::*;
        match self {
            ScalarAlu => "scalar-alu",
            VectorAlu => "vector-alu",
            Matrix => "matrix",
            Dot => "dot",
            Conversion => "conversion",
            Move => "register-move",
            Global | Buffer => "global-memory",
            Flat => "generic-memory",
            Local => "local-memory",
            ScalarMemory => "scalar-memory",
            Private => "private-memory",
            Branch | Wait | Insertion | Control => "control",
            Barrier => "execution-barrier",
            Cache => "cache",
            Unknown => "unknown",
        }
    }

    /// The name of a family of memory instructions.
    pub fn memory_name(self) -> Option<&'static str> {
        use Family::*;
        Some(match self {
            Global => "global",
            Buffer => "buffer",
            Flat => "flat",
            Local => "local",
            ScalarMemory => "scalar",
            Private => "private",
            _ => return None,
        })
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Class {
    pub family: Family,
    /// `None` unless it reads or writes memory.
    pub direction: Option<Direction>,
    /// For each lane, or for the wave in a scalar load.
    pub bytes: Option<u64>,
}

fn family(mnemonic: &str) -> Family {
    use Family::*;
    let (unit, rest) = mnemonic.split_once('_').unwrap_or_default();
    let rest = rest.strip_prefix("dual_").unwrap_or(rest);
    let word = rest.split('_').next().unwrap_or_default();
    match (unit, word) {
        ("v", "wmma" | "swmmac" | "mfma" | "smfmac") => Matrix,
        ("v" | "s", "cvt") => Conversion,
        ("v", "mov") if rest.ends_with("dpp") || rest.ends_with("sdwa") => VectorAlu,
        ("v", "mov" | "accvgpr") | ("s", "mov" | "movk") => Move,
        ("v", "nop") | ("s", "nop" | "delay") => Insertion,
        ("v", _) if word.starts_with("dot") => Dot,
        ("v", _) => VectorAlu,
        ("s", _) if matches!(rest, "waitcnt_depctr" | "wait_alu") => Insertion,
        ("s", "waitcnt" | "wait") => Wait,
        ("s", "branch" | "cbranch" | "setpc" | "swappc" | "call") => Branch,
        ("s", _) if matches!(rest, "set_pc_i64" | "swap_pc_i64" | "add_pc_i64") => Branch,
        // A split barrier counts once, at its wait.
        ("s", "barrier") if rest.contains("signal") => Control,
        ("s", "barrier") => Barrier,
        ("s", "load" | "buffer") => ScalarMemory,
        ("s", "dcache" | "icache" | "gl1" | "prefetch") => Cache,
        (
            "s",
            "endpgm" | "clause" | "sendmsg" | "setprio" | "trap" | "sleep" | "sethalt" | "set"
            | "setreg" | "inst" | "code" | "denorm" | "round",
        ) => Control,
        ("s", _) => ScalarAlu,
        (
            "global" | "buffer",
            "inv" | "wb" | "wbinv" | "gl0" | "gl1" | "wbl2" | "invl2" | "wbinvl1" | "prefetch",
        ) => Cache,
        ("global", _) => Global,
        ("buffer" | "tbuffer", _) => Buffer,
        ("flat", _) => Flat,
        ("scratch", _) => Private,
        ("ds", _) => Local,
        _ => Unknown,
    }
}

fn width(mnemonic: &str) -> Option<u64> {
    let of_word = |word: &str| match word {
        "ubyte" | "sbyte" | "byte" => Some(1),
        "ushort" | "sshort" | "short" => Some(2),
        "dword" => Some(4),
        _ => match word.strip_prefix("dwordx") {
            Some(words) => Some(4 * words.parse::<u64>().ok()?),
            None => {
                let bits = word
                    .strip_prefix("bf")
                    .or(word.strip_prefix(['b', 'u', 'i', 'f']))?;
                Some(bits.parse::<u64>().ok()? / 8)
            }
        },
    };
    let twice = ["2addr", "read2", "write2", "_pk_"]
        .iter()
        .any(|it| mnemonic.contains(it));
    Some(mnemonic.rsplit('_').find_map(of_word)? << u32::from(twice))
}

impl Class {
    pub fn of(mnemonic: &str) -> Self {
        let family = family(mnemonic);
        let has = |words: &[&str]| words.iter().any(|it| mnemonic.contains(it));
        let direction = match family.memory_name() {
            None => None,
            Some(_) if has(&["permute", "swizzle", "_nop"]) => None,
            Some(_) if has(&["_atomic", "xchg", "cmpst"]) => Some(Direction::Atomic),
            Some(_) if has(&["_load", "_read"]) => Some(Direction::Load),
            Some(_) if has(&["_store", "_write"]) => Some(Direction::Store),
            Some(_) => Some(Direction::Atomic),
        };
        Self {
            family,
            direction,
            bytes: direction.and_then(|_| width(mnemonic)),
        }
    }

    /// A dotted name for what an instruction does, such as `float.fma.f32`.
    pub fn semantic_tag(&self, mnemonic: &str) -> String {
        if let (Some(space), Some(direction)) = (self.family.memory_name(), self.direction) {
            let bits = self.bytes.map(|bytes| format!(".b{}", 8 * bytes));
            return format!(
                "memory.{space}.{}{}",
                direction.name(),
                bits.unwrap_or_default()
            );
        }
        let words: Vec<_> = mnemonic
            .split('_')
            .skip(1)
            .filter(|it| *it != "dual")
            .collect();
        let kind = match self.family {
            Family::ScalarAlu | Family::VectorAlu
                if words
                    .iter()
                    .any(|it| matches!(*it, "f16" | "f32" | "f64" | "bf16")) =>
            {
                "float"
            }
            Family::ScalarAlu | Family::VectorAlu => "integer",
            Family::Local => "lane",
            other => other.origin(),
        };
        format!("{kind}.{}", words.join("."))
    }
}

/// The name of an instruction in a report. Those of workgroup memory keep one spelling on every
/// processor.
pub fn packet_name(mnemonic: &str) -> String {
    if !mnemonic.starts_with("ds_") || mnemonic.contains("u16_d16") {
        return mnemonic.replace("ds_read", "ds_load");
    }
    let spellings = [
        ("ds_load", "ds_read"),
        ("ds_store", "ds_write"),
        ("_2addr_stride64", "2st64"),
        ("_2addr", "2"),
    ];
    spellings
        .iter()
        .fold(mnemonic.to_owned(), |name, (new, old)| {
            name.replace(new, old)
        })
}
