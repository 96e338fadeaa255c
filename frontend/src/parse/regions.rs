//! Regions, and the labels of their blocks.

use super::{Failed, Parsed, Parser, draft::Draft};
use crate::{
    did_you_mean,
    extras::Extra,
    lexer::{Class, Token},
    spelling::implicit_terminator,
};
use loom_dialects::{
    Block, Builder, Field, Kind, Notes, Op, Region, Trait, Ty, limits::REGION_NESTING,
};
use rustc_hash::FxHashMap;

struct Label<'s> {
    block: Block,
    /// The definition, or else the first use.
    token: Token<'s>,
    is_defined: bool,
}

/// The labels of the innermost region.
#[derive(Default)]
pub struct Labels<'s>(FxHashMap<&'s str, Label<'s>>);

impl<'s> Parser<'s> {
    /// Reads `{ ... }` into a region of the op.
    pub(super) fn region(&mut self, draft: &mut Draft<'s>, position: usize) -> Parsed {
        if !self.at("{") {
            return self.expected("`{`");
        }
        if self.depth as u64 == REGION_NESTING.most {
            return self.fail_at(self.token, REGION_NESTING.exceeded("regions nest too deep"));
        }
        draft.params_of(position);
        let op = self.flush(draft)?;
        let open = self.bump();
        let (outer_values, outer_labels) = (self.scope.open(), std::mem::take(&mut self.labels));
        self.define_arguments(draft);
        self.depth += 1;
        let parsed = self.blocks(op, op.region(position), open);
        self.depth -= 1;
        self.scope.close(outer_values);
        let labels = std::mem::replace(&mut self.labels, outer_labels);
        if parsed.is_ok() {
            self.check_labels(&labels);
        }
        parsed
    }

    fn blocks(&mut self, parent: Op, region: Region, open: Token) -> Parsed {
        let mut block = region.entry().expect("`flush` made the entry block");
        let mut notes = Notes::default();
        if self.token.class == Class::Label {
            self.recovering(|p| p.label(region, Some(block), &mut notes).map(drop));
        }
        while !self.at("}") {
            if self.is_unwinding || self.at_end() || self.at_symbol_op() {
                let error = self.error_at(self.token, "expected `}`");
                let opened = Some(self.span(open.start, open.end));
                _ = self.fail::<()>(error.with_note(opened, "the region starts here"));
                self.is_unwinding = true;
                return Err(Failed);
            } else if self.token.class == Class::Label {
                annotate(block, std::mem::take(&mut notes));
                self.recovering(|p| p.label(region, None, &mut notes).map(|new| block = new));
            } else if parent.is_set(Field::Isa) {
                self.recovering(|p| p.named_op(block, Self::instruction));
            } else {
                self.statement(block);
            }
        }
        let is_ended = block.last().is_some_and(|op| op.has(Trait::Terminator));
        if let Some(kind) = parent.kind().and_then(implicit_terminator)
            && !is_ended
        {
            let loc = (self.ctx).range_loc(self.file, self.token.start, self.token.end);
            Builder::at_end(block, loc).op(kind).finish();
        }
        if block.last().is_some() {
            self.take_trailing_comments(&mut notes);
        }
        annotate(block, notes);
        self.bump();
        Ok(())
    }

    /// `^name(%a: T, ...):`, which starts a block or names the entry block.
    fn label(&mut self, region: Region, entry: Option<Block>, notes: &mut Notes) -> Parsed<Block> {
        let (is_blank, comments) = self.take_comments();
        let token = self.bump();
        Extra::Label.add(notes, token.name());
        if is_blank {
            Extra::LabelBlank.add(notes, "");
        }
        for comment in comments {
            Extra::LabelComment.add(notes, comment);
        }
        let label = self.labels.0.entry(token.name()).or_insert_with(|| Label {
            block: entry.unwrap_or_else(|| region.add_empty_block()),
            token,
            is_defined: false,
        });
        let (block, first) = (label.block, label.token);
        if std::mem::replace(&mut label.is_defined, true) {
            self.fail_as_redefined("label", token, first.start, first.end)?;
        } else {
            label.token = token;
        }
        if entry.is_none() {
            block.move_to(region, None);
            if self.at("(") {
                self.block_arguments(block, token)?;
            }
        }
        self.expect(":").map(|()| block)
    }

    fn block_arguments(&mut self, block: Block, label: Token) -> Parsed {
        let mut params = Vec::new();
        self.enclosed(("(", ")"), |p| p.param(true).map(|it| params.push(it)))?;
        let names: Vec<_> = params.iter().filter_map(|param| param.name).collect();
        let values = params.iter().map(|param| self.add_argument(block, param));
        let own: Vec<_> = names.iter().map(Token::name).zip(values).collect();
        let mut types: Vec<Ty> = params.into_iter().map(|param| param.ty).collect();
        self.replace_stand_ins(&own, &mut types, &mut [])?;
        if types.iter().any(|ty| ty.mentions().next().is_some()) {
            let at = Builder::at_end(block, self.loc_from(label.start));
            at.op(Kind::CfgBind).finish().set_mentions(&types, &[]);
        }
        for (name, argument) in names.into_iter().zip(block.arguments().zip(types)) {
            self.define(name, Some(argument));
        }
        Ok(())
    }

    pub(super) fn successor(&mut self, draft: &mut Draft<'s>) -> Parsed {
        let token = self.expect_class(Class::Label, "a label such as `^name`")?;
        let label = self.labels.0.entry(token.name()).or_insert_with(|| Label {
            block: draft.block.region().add_empty_block(),
            token,
            is_defined: false,
        });
        draft.successors.push(label.block);
        Ok(())
    }

    fn check_labels(&mut self, labels: &Labels<'s>) {
        for (name, label) in labels.0.iter().filter(|it| !it.1.is_defined) {
            let defined = labels.0.iter().filter(|it| it.1.is_defined);
            let hint = did_you_mean("^", name, defined.map(|it| *it.0));
            _ = self.fail_at::<()>(label.token, format!("undefined label `^{name}`{hint}"));
            self.failures += 1;
        }
    }
}

/// Puts what belongs to a block on its last op.
fn annotate(block: Block, notes: Notes) {
    if let Some(last) = block.last().filter(|_| !notes.extras.is_empty()) {
        let mut all = last.loc().notes();
        all.extras.extend(notes.extras);
        last.set_loc(last.loc().with_notes(&all));
    }
}
