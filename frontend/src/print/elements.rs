//! Prints an op by its spelling.

use super::Printer;
use crate::{
    extras::Extra,
    spelling::{Element, Part},
};
use loom_dialects::{
    Block, Field, Kind, Notes, Op, Value,
    ops::{Arity, AttrDef, AttrShape},
};

/// The op that is being printed.
pub struct Subject<'a> {
    pub op: Op,
    pub notes: &'a Notes,
    /// The successors printed so far.
    pub successors: usize,
    /// While a signature's own names are in scope, what closes that scope.
    signature: Option<usize>,
}

impl Subject<'_> {
    pub fn arguments(&self, region: usize) -> Vec<Value> {
        let entry = self.op.region(region).entry();
        entry.into_iter().flat_map(Block::arguments).collect()
    }

    /// The position of the operand or parameter that a result is tied to.
    pub fn tie(&self, result: usize) -> Option<usize> {
        let ties = Extra::Tie
            .all(self.notes)
            .filter_map(|it| it.split_once(' '));
        let mut ties = ties.filter(|it| it.0.parse() == Ok(result));
        ties.next()?.1.parse().ok()
    }

    /// Whether a part has anything to say. A literal never does.
    fn has(&self, part: &Part) -> bool {
        let op = self.op;
        match part {
            Part::Literal(_) => false,
            Part::Operands(group) if group.arity == Arity::Terms => {
                !op.terms(group.field).is_empty()
            }
            Part::Operands(group) => !op.operand_range(group.field).is_empty(),
            Part::Attribute(def) => op.is_set(def.field),
            Part::Types { operands, .. } => match operands.first() {
                Some(field) => !op.operand_range(*field).is_empty(),
                None => op.result_count() > 0,
            },
            Part::Params(region) => !self.arguments(*region).is_empty(),
            Part::Region(region) => op.region(*region).entry().is_some(),
            Part::Piece(piece) => self.has_piece(*piece),
            Part::Optional(inner) => inner.iter().any(|it| self.has(&it.part)),
        }
    }
}

impl Printer {
    pub(super) fn spelled(&mut self, op: Op, notes: &Notes, elements: &[Element]) {
        if op.is(Kind::KernelDecl) {
            self.names.suffix_duplicates(&op.own_values());
        }
        let mut subject = Subject {
            op,
            notes,
            successors: 0,
            signature: None,
        };
        self.elements(&mut subject, elements);
        self.close_signature(&mut subject);
    }

    fn elements(&mut self, subject: &mut Subject, elements: &[Element]) {
        for element in elements {
            let before = self.out.len();
            // An absent element may leave an opening bracket, or a colon, before this one.
            if element.space_before && !self.out.ends_with('[') || self.out.ends_with(':') {
                self.out.push(' ');
            }
            let start = self.out.len();
            self.part(subject, &element.part);
            if self.out.len() == start {
                self.out.truncate(before);
            }
        }
    }

    fn part(&mut self, subject: &mut Subject, part: &Part) {
        let op = subject.op;
        match part {
            Part::Literal("asm") if Extra::Variant.is_in(subject.notes) => {}
            Part::Literal(text) => self.out += text,
            Part::Operands(group) if group.arity == Arity::Terms => {
                self.joined(op.terms(group.field), Self::term);
            }
            Part::Operands(group) => self.joined(op.values(group.field), Self::value),
            Part::Attribute(def) => self.own_attribute(subject, def),
            Part::Types {
                operands,
                results,
                is_list,
            } => {
                let limit = if *is_list { usize::MAX } else { 1 };
                let Some(field) = operands.first() else {
                    return self.result_types(subject, results[0], limit);
                };
                self.joined(op.values(*field).into_iter().take(limit), Self::type_of);
            }
            Part::Params(region) => {
                // A command program's parameters before `launch` have opened the signature.
                let skipped = op.int(Field::WorkloadCount).map(|it| it as usize);
                if skipped.is_none() {
                    self.open_signature(subject, *region);
                }
                let arguments = subject.arguments(*region);
                self.param_list(arguments.into_iter().skip(skipped.unwrap_or(0)));
            }
            Part::Region(region) => {
                self.close_signature(subject);
                self.region(op.region(*region));
            }
            Part::Piece(piece) => self.piece(subject, *piece),
            Part::Optional(inner) if subject.has(part) => self.elements(subject, inner),
            Part::Optional(_) => {}
        }
    }

    /// Names the arguments of a region, and the results of a signature, and lets types mention them.
    pub(super) fn open_signature(&mut self, subject: &mut Subject, region: usize) {
        self.close_signature(subject);
        let mut values = subject.arguments(region);
        if subject.op.region_count() > region + 1 {
            values.extend(subject.op.returns());
        }
        self.names.pick_params(values.iter().copied());
        subject.signature = Some(self.names.open());
        values.into_iter().for_each(|value| self.names.bind(value));
    }

    pub(super) fn close_signature(&mut self, subject: &mut Subject) {
        if let Some(outer) = subject.signature.take() {
            self.names.close(outer);
        }
    }

    /// The types of at most `limit` results. Among several, one may mention another.
    pub(super) fn result_types(&mut self, subject: &Subject, first: usize, limit: usize) {
        let op = subject.op;
        let outer = self.names.open();
        if op.result_count() > 1 {
            op.results().for_each(|result| self.names.bind(result));
        }
        let results = op.results().enumerate().skip(first).take(limit);
        self.joined(results, |p, (position, result)| {
            if let Some(tied) = subject.tie(position).and_then(|it| op.operands().nth(it)) {
                p.definition(tied);
                p.out += " as ";
            }
            p.type_of(result);
        });
        self.names.close(outer);
    }

    pub(super) fn own_attribute(&mut self, subject: &Subject, def: &AttrDef) {
        if def.shape == AttrShape::Predicates {
            return self.predicates(&subject.op.predicates());
        }
        let Some(value) = subject.op.attr(def.field) else {
            return;
        };
        let as_text = || String::from_utf8(value.bytes()?).ok();
        match def.shape {
            _ if def.field == Field::SymName => {
                self.out.push('@');
                self.out += &value.text().unwrap_or_default();
            }
            AttrShape::Unit => self.out += def.field.name(),
            AttrShape::Word | AttrShape::Enum | AttrShape::Flags => {
                self.out += &value.text().unwrap_or_default();
            }
            AttrShape::Bytes
                if Extra::Utf8.is_in(subject.notes)
                    && let Some(text) = as_text() =>
            {
                self.out += "utf8";
                self.enclosed(('(', ')'), [text.as_str()], Self::string);
            }
            _ => self.attribute(&value.decode()),
        }
    }
}
