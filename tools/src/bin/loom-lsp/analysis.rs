//! What the compiler knows of a text, as plain data that outlives MLIR's context.

use super::{
    mlir,
    text::{Bytes, FILE, Text},
};
use loom_dialects::{Dialect, Kind, Op, Value, new_context, verify};
use loom_frontend::{Outline, read_outline};
use loom_passes::Facts;
use loom_tools::Syntax;
use std::collections::HashMap;

pub struct Analysis {
    pub outline: Outline,
    pub error_count: usize,
    /// The parts of an MLIR text that do not parse.
    pub unread: Vec<Bytes>,
    /// By the position of the value's definition in the outline.
    pub facts: HashMap<usize, Known>,
}

#[derive(Default)]
pub struct Known {
    pub phrases: Vec<String>,
    /// The ops at which the branches around them give a narrower range, and that range.
    pub narrowed: Vec<(Bytes, loom_passes::Range)>,
}

impl Analysis {
    pub fn of(text: &Text, syntax: Syntax) -> Self {
        match syntax {
            Syntax::Loom => Self::of_loom(text),
            Syntax::Mlir => Self::of_mlir(text),
        }
    }

    fn of_loom(text: &Text) -> Self {
        let context = new_context();
        let reading = read_outline(&context, FILE, &text.source());
        // The ops that could not be read are missing, and so are all that use their results. What
        // is left gives true facts if it verifies.
        let is_sound = |op: &Op| reading.errors.is_empty() || verify::source(&[*op]).is_empty();
        let symbols = Op::of_module(&reading.module).body().ops();
        Self {
            facts: learn(
                text,
                symbols.filter(has_facts).filter(is_sound),
                reading.values,
            ),
            outline: reading.outline,
            error_count: reading.errors.len(),
            unread: Vec::new(),
        }
    }

    fn of_mlir(text: &Text) -> Self {
        let mut facts = HashMap::new();
        let reading = mlir::read(text, |module, values| {
            facts.extend(learn(text, module.body().ops().filter(has_facts), values));
        });
        Self {
            outline: reading.outline,
            error_count: reading.errors.len(),
            unread: reading.unread,
            facts,
        }
    }
}

fn has_facts(symbol: &Op) -> bool {
    symbol
        .kind()
        .is_some_and(|it| it.dialect() != Dialect::Check)
}

/// `values` has the position of each named value's definition.
fn learn(
    text: &Text,
    symbols: impl Iterator<Item = Op>,
    values: Vec<(Value, usize)>,
) -> HashMap<usize, Known> {
    let (definitions, mut known) = (HashMap::from_iter(values), HashMap::new());
    for symbol in symbols {
        let mut learner = Learner {
            text,
            definitions: &definitions,
            facts: Facts::of_source(symbol),
            known: &mut known,
        };
        learner.regions(symbol, false);
    }
    known
}

/// Collects the facts of one symbol.
struct Learner<'a> {
    text: &'a Text,
    definitions: &'a HashMap<Value, usize>,
    facts: Facts,
    known: &'a mut HashMap<usize, Known>,
}

impl Learner<'_> {
    fn regions(&mut self, parent: Op, in_kernel: bool) {
        for (position, region) in parent.regions().enumerate() {
            let in_kernel = in_kernel || parent.is(Kind::KernelDef) && position == 1;
            for block in region.blocks() {
                block.arguments().for_each(|it| self.value(it, in_kernel));
                for op in block.ops() {
                    op.operands().for_each(|it| self.operand(it, op));
                    op.results().for_each(|it| self.value(it, in_kernel));
                    self.regions(op, in_kernel);
                }
            }
        }
    }

    fn known(&mut self, value: Value) -> Option<&mut Known> {
        Some(
            self.known
                .entry(*self.definitions.get(&value)?)
                .or_default(),
        )
    }

    fn value(&mut self, value: Value, in_kernel: bool) {
        let mut phrases = self.facts.in_words(value);
        let uniformity = self.facts.uniformity_in_words(value).filter(|_| in_kernel);
        phrases.extend(uniformity.map(str::to_owned));
        if let Some(known) = self.known(value) {
            known.phrases = phrases;
        }
    }

    fn operand(&mut self, value: Value, op: Op) {
        let range = self.facts.range_at(value, op);
        if range != self.facts.range(value)
            && let Some(span) = op.loc().span().filter(|it| it.file == FILE)
            && let bytes = self.text.bytes_of(&span)
            && let Some(known) = self.known(value)
        {
            known.narrowed.push((bytes, range));
        }
    }
}
