//! The two syntaxes that the MLIR tools read.

use crate::Input;
use loom_dialects::{Context, Diagnostics, Kind, Module, Op, Trait};
use std::path::Path;

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Syntax {
    Loom,
    Mlir,
}

impl Syntax {
    /// The syntax that a file's extension stands for.
    pub fn of_name(name: &str) -> Option<Self> {
        match Path::new(name).extension()?.to_str()? {
            "loom" | "loombc" => Some(Self::Loom),
            "mlir" | "mlirbc" => Some(Self::Mlir),
            _ => None,
        }
    }

    /// Goes by the name, or else by whether some line starts with an op that defines a Loom symbol.
    pub fn of(input: &Input) -> Self {
        let defines_symbol = |line: &str| {
            let mut words = line
                .trim_start_matches(['\u{feff}', ' ', '\t'])
                .split([' ', '\t', '<']);
            (words.next().and_then(Kind::from_name)).is_some_and(|kind| kind.has(Trait::Symbol))
        };
        Self::of_name(&input.name).unwrap_or_else(|| {
            let is_loom = loom_frontend::is_loom_bytecode(&input.bytes)
                || String::from_utf8_lossy(&input.bytes)
                    .lines()
                    .any(defines_symbol);
            if is_loom { Self::Loom } else { Self::Mlir }
        })
    }

    /// Reads and verifies text of this syntax, or bytecode.
    pub fn load<'c>(
        self,
        context: &'c Context,
        name: &str,
        bytes: &[u8],
    ) -> Result<Module<'c>, Diagnostics> {
        match self {
            _ if loom_frontend::is_bytecode(bytes) => {
                loom_frontend::load_any_bytecode(context, name, bytes)
            }
            Self::Loom => loom_frontend::load_text(context, name, bytes),
            Self::Mlir => Op::parse_module(context, bytes, name),
        }
    }
}
