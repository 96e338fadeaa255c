//! The symbols that the functions of a module share while it is lowered.

use loom_dialects::{Builder, Kind, Op, Text};
use rustc_hash::FxHashMap;
use std::cell::RefCell;

/// The symbols of the source module, and those of the lowered one that kernels share.
pub struct Symbols {
    pub source: FxHashMap<Text, Op>,
    pub lowered: Builder,
    /// Whether the code gets line tables.
    pub has_lines: bool,
    pub globals: RefCell<FxHashMap<Op, String>>,
}

impl Symbols {
    /// Also loads the dialects that lowering makes.
    pub fn new(module: Op, lowered: Op) -> Self {
        let ctx = module.ctx();
        for dialect in ["arith", "cf", "llvm", "math", "rocdl", "scf", "vector"] {
            ctx.load_dialect(dialect);
        }
        Self {
            source: module
                .body()
                .ops()
                .filter_map(|op| Some((op.symbol_name()?, op)))
                .collect(),
            lowered: Builder::at_end(lowered.body(), ctx.unknown_loc()),
            has_lines: crate::lines::pass_request_on(module, lowered),
            globals: RefCell::default(),
        }
    }

    /// The function with a body that has this name.
    pub fn function(&self, name: &str) -> Option<Op> {
        (self.source.get(name).copied()).filter(|it| it.is(Kind::FuncDef))
    }
}
