//! What the compiler knows of a text, as plain data that outlives MLIR's context.

use super::text::{Bytes, Text};
use loom_dialects::{Dialect, Kind, Op, Value, new_context, verify};
use loom_frontend::{Outline, read_outline};
use loom_passes::Facts;
use std::collections::HashMap;

/// What the compiler is told that each document is called. No `loc(...)` is likely to say the same.
pub const FILE: &str = "this file";

pub struct Analysis {
    pub outline: Outline,
    pub error_count: usize,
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
    pub fn of(text: &Text) -> Self {
        let context = new_context();
        let reading = read_outline(&context, FILE, &text.source());
        let definitions: HashMap<_, _> = reading.values.into_iter().collect();
        let mut facts = HashMap::new();
        // The ops that could not be read are missing, and so are all that use their results. What
        // is left gives true facts if it verifies.
        let is_sound = |op: &Op| reading.errors.is_empty() || verify::source(&[*op]).is_empty();
        let symbols = Op::of_module(&reading.module).body().ops();
        let symbols =
            symbols.filter(|op| op.kind().is_some_and(|it| it.dialect() != Dialect::Check));
        for symbol in symbols.filter(is_sound) {
            let mut learner = Learner {
                text,
                definitions: &definitions,
                facts: Facts::of_source(symbol),
                known: &mut facts,
            };
            learner.regions(symbol, false);
        }
        Self {
            outline: reading.outline,
            error_count: reading.errors.len(),
            facts,
        }
    }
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
