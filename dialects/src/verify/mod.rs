//! The verifiers: those that MLIR calls, and the stricter one for source text.
//!
//! An op is checked against its ODS record first, which makes the accessors safe on it, and then
//! against the rules of its family. It may trust its parent, which has been checked, but not the ops
//! in its regions.

/// Returns an error on the op unless the condition holds.
macro_rules! ensure {
    ($checker:expr, $condition:expr, $($message:tt)+) => {
        if !$condition {
            return Err($checker.error(format!($($message)+)));
        }
    };
}

mod checks;
mod control;
mod encodings;
mod kernels;
mod lanes;
mod low;
mod memory;
mod ownership;
mod pipelines;
mod placement;
mod symbols;
mod table;
mod types;
mod uses;
mod vectors;

use crate::{
    Diagnostic, Dialect, Field, Kind, Op, Trait,
    ops::{AttrShape, marks},
};
use rustc_hash::FxHashMap;

type Checked<T = ()> = Result<T, Diagnostic>;

#[derive(Clone, Copy)]
struct Checker {
    op: Op,
    kind: Kind,
    /// In source text, dynamic extents agree only if they are one value, and a literal subscript
    /// must be in bounds. Passes refine types one at a time and fold subscripts in dead code, so
    /// elsewhere only what is static on both sides is compared.
    is_source: bool,
}

impl Checker {
    fn new(op: Op, is_source: bool) -> Option<Self> {
        let kind = op.kind()?;
        Some(Self {
            op,
            kind,
            is_source,
        })
    }

    fn error(self, message: String) -> Diagnostic {
        self.op.error(format!("`{}`: {message}", self.kind.name()))
    }

    fn check(self) -> Checked {
        self.record()?;
        self.own_types()?;
        self.predicates()?;
        self.placement()?;
        self.regions()?;
        if self.kind.has(Trait::Terminator) {
            return self.terminator();
        }
        if self.kind.has(Trait::Symbol) {
            return self.definition();
        }
        if self.kind.has(Trait::ConstantLike) {
            return self.literal(Field::Value, self.element_of(self.op.result(0)));
        }
        if let Some(meaning) = self.kind.def().lanewise {
            return self.lanewise(meaning);
        }
        if !self.op.operand_range(Field::View).is_empty() {
            return self.access();
        }
        if matches!(self.kind, Kind::VectorDuplicateAll | Kind::ViewDuplicateAll) {
            return self.duplicates();
        }
        match self.kind.dialect() {
            Dialect::Scf | Dialect::Cfg => self.control(),
            Dialect::Vector => self.vector(),
            Dialect::Buffer | Dialect::View => self.storage(),
            Dialect::Kernel | Dialect::Command => self.kernel(),
            Dialect::Encoding => self.encoding(),
            Dialect::Check => self.test(),
            Dialect::Metadata => self.metadata(),
            Dialect::Pipeline | Dialect::Channel => self.dataflow(),
            Dialect::Ref => self.handles(),
            Dialect::Low => self.registers(),
            _ => self.scalar(),
        }
    }
}

/// Checks one op, before the ops in its regions.
pub(crate) fn op(op: Op) -> Checked {
    Checker::new(op, false).map_or(Ok(()), Checker::check)
}

/// Checks one op, after the ops in its regions.
pub(crate) fn regions(op: Op) -> Checked {
    let is_new = op.named_attr(marks::REWRITTEN).is_none();
    match is_new && holds_handles(op) {
        true => ownership::check(op),
        false => Ok(()),
    }
}

/// Whether the op is a function or a provider with a `ref` or a `ptr` somewhere.
pub fn holds_handles(symbol: Op) -> bool {
    let mut found = false;
    if symbol.is(Kind::FuncDef) || symbol.is(Kind::TemplateDef) {
        symbol.walk(&mut |op| found = found || defines_handle(op));
    }
    found
}

fn defines_handle(op: Op) -> bool {
    let is_handle = |value| types::outline(value).object().is_some();
    op.kind().is_some() && op.own_values().into_iter().any(is_handle)
}

/// Whether the accessors are safe on an op that may not have been verified.
pub(crate) fn matches_record(op: Op) -> bool {
    Checker::new(op, false).is_some_and(|checker| checker.record().is_ok())
}

/// Checks the reference in an attribute of `op` against the symbol that it names, if there is one.
pub(crate) fn symbol_use(op: Op, attribute: &str, symbol: Option<Op>) -> Checked {
    let Some(checker) = Checker::new(op, false) else {
        return Ok(());
    };
    let mut declared = checker.kind.def().attributes.iter();
    let Some(def) = declared.find(|def| def.field.name() == attribute) else {
        return Ok(());
    };
    match symbol {
        Some(symbol) => checker.symbol_use(def.field, symbol),
        None => Err(op.error(format!("undefined symbol `@{}`", op.word(def.field)))),
    }
}

/// Checks top-level ops that were parsed from Loom text, and returns every error. A reference to a
/// symbol that is not among them is the parser's to judge.
pub fn source(symbols: &[Op]) -> Vec<Diagnostic> {
    let mut source = Source::default();
    let mut sound = FxHashMap::default();
    for &symbol in symbols {
        let errors = source.errors.len();
        source.has_handles = false;
        source.visit(symbol);
        if source.errors.len() > errors {
            continue;
        }
        sound.extend(symbol.symbol_name().map(|name| (name, symbol)));
        // Within one block the parser's scopes imply dominance. Between blocks MLIR checks it.
        if symbol.regions().any(|it| it.blocks().nth(1).is_some()) {
            source
                .errors
                .extend(symbol.verify().err().unwrap_or_default().0);
        }
        if source.has_handles && source.errors.len() == errors {
            source.errors.extend(ownership::check(symbol).err());
        }
    }
    for (checker, field) in source.references {
        if let Some(&symbol) = sound.get(&checker.op.word(field)) {
            source
                .errors
                .extend(checker.symbol_use(field, symbol).err());
        }
    }
    source.errors
}

#[derive(Default)]
struct Source {
    errors: Vec<Diagnostic>,
    references: Vec<(Checker, Field)>,
    /// Whether the current symbol has a `ref` or a `ptr`.
    has_handles: bool,
}

impl Source {
    fn visit(&mut self, op: Op) {
        let Some(checker) = Checker::new(op, true) else {
            return;
        };
        if let Err(error) = checker.check() {
            return self.errors.push(error);
        }
        self.has_handles |= defines_handle(op);
        let attributes = checker.kind.def().attributes.iter();
        let named = attributes.filter(|def| def.shape == AttrShape::Symbol && op.is_set(def.field));
        self.references
            .extend(named.map(|def| (checker, def.field)));
        for block in op.regions().flat_map(|region| region.blocks()) {
            block.ops().for_each(|inner| self.visit(inner));
        }
    }
}
