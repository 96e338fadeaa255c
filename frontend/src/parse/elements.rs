//! Reads an op by its spelling.

use super::{
    Parsed, Parser,
    draft::{Draft, Param},
    obsolete,
};
use crate::{
    extras::Extra,
    lexer::{Class, Token},
    spelling::{Element, Part, Piece, Spelling},
    suggest::did_you_mean_op,
};
use loom_dialects::{
    Block, Field, Kind, Trait, Ty,
    ops::{Arity, AttrDef, AttrShape, Group},
};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use std::sync::LazyLock;

/// The ops that Loom text can name, aliases included.
static KINDS: LazyLock<FxHashMap<&str, Kind>> = LazyLock::new(|| {
    let hidden = [
        Kind::CfgBind,
        Kind::LowInstruction,
        Kind::LowReturn,
        Kind::LowBr,
        Kind::LowCondBr,
    ];
    let kinds = Kind::ALL.iter().filter(|kind| !hidden.contains(kind));
    let names = |kind: Kind| kind.def().aliases.iter().copied().chain([kind.name()]);
    (kinds.flat_map(|&kind| names(kind).map(move |name| (name, kind)))).collect()
});

const LOW_KERNEL: &str = "low.kernel.def";

pub type Names<'s> = SmallVec<[Token<'s>; 1]>;

impl<'s> Parser<'s> {
    /// Reads one op into `block`, or reports why not and skips it.
    pub(super) fn statement(&mut self, block: Block) {
        self.recovering(|parser| parser.named_op(block, Self::op));
    }

    /// Reads the names of results and then the op, which poisons the names if it fails.
    pub(super) fn named_op(
        &mut self,
        block: Block,
        op: fn(&mut Self, &mut Draft<'s>) -> Parsed,
    ) -> Parsed {
        let mut draft = Draft::new(Kind::LowInstruction, block, self.token.start);
        (draft.notes.blank_before, draft.notes.comments) = self.take_comments();
        let parsed = (self.result_names(&mut draft.names))
            .and_then(|()| op(self, &mut draft))
            .and_then(|()| self.finish(&mut draft));
        if parsed.is_err() {
            draft.names.iter().for_each(|name| self.define(*name, None));
            if let Some(op) = draft.op {
                op.discard();
            }
        }
        parsed
    }

    fn result_names(&mut self, names: &mut Names<'s>) -> Parsed {
        if self.token.class == Class::Value {
            self.list(|p| p.value_name().map(|name| names.push(name)))?;
            self.expect("=")?;
        }
        Ok(())
    }

    /// Whether the current token names an op of the top level.
    pub(super) fn at_symbol_op(&self) -> bool {
        self.token.class == Class::Word
            && (self.token.text == LOW_KERNEL
                || (KINDS.get(self.token.text)).is_some_and(|kind| kind.is_top_level()))
    }

    pub(super) fn op(&mut self, draft: &mut Draft<'s>) -> Parsed {
        let name = self.expect_class(Class::Word, "an op")?;
        if name.text == LOW_KERNEL && self.depth == 0 {
            return self.low_kernel(draft);
        }
        let Some(&kind) = KINDS.get(name.text) else {
            let message = obsolete::op(name.text).unwrap_or_else(|| {
                let hint = did_you_mean_op(name.text, KINDS.keys().copied());
                format!("unknown op `{}`{hint}", name.text)
            });
            return self.fail_at(name, message);
        };
        let kind = match kind {
            Kind::VectorDuplicate if draft.names.len() > 1 => Kind::VectorDuplicateAll,
            Kind::ViewDuplicate if draft.names.len() > 1 => Kind::ViewDuplicateAll,
            Kind::BufferAlloca if self.token.class == Class::Value => {
                return self.fail_at(name, obsolete::ALLOCA);
            }
            other => other,
        };
        if self.depth == 0 && !kind.is_top_level() {
            let message = format!("`{}` cannot stand at the top level of a module", name.text);
            return self.fail_at(name, message);
        }
        (draft.kind, draft.region_count) = (kind, kind.def().regions.len());
        if kind.def().aliases.contains(&name.text) {
            draft.notes.spelling = Some(name.text.to_owned());
        }
        match &Spelling::of(kind).variants[..] {
            [first, second] if !self.at_element(&first[0]) && self.at_element(&second[0]) => {
                Extra::Variant.add(&mut draft.notes, "");
                self.elements(draft, second)
            }
            variants => self.elements(draft, &variants[0]),
        }
    }

    pub(super) fn elements(&mut self, draft: &mut Draft<'s>, elements: &[Element]) -> Parsed {
        for element in elements {
            match &element.part {
                Part::Literal("asm") => self.asm_keyword(draft),
                Part::Literal("scope") if draft.kind == Kind::KernelBarrier && self.at("{") => {
                    return self.fail_at(self.token, obsolete::BARRIER);
                }
                Part::Literal(text) => self.expect(text)?,
                Part::Operands(group) => self.operands(draft, group)?,
                Part::Attribute(def) if def.optional && !self.at_attribute(def) => {}
                Part::Attribute(def) => self.own_attribute(draft, def)?,
                Part::Types {
                    operands,
                    results,
                    is_list: false,
                } => self.shared_type(draft, operands, results)?,
                Part::Types {
                    operands, results, ..
                } => match operands[..] {
                    [field] => self.operand_types(draft, field, !results.is_empty())?,
                    _ => self.result_types(draft)?,
                },
                Part::Params(region) => self.params(draft, *region)?,
                Part::Region(region) => self.region(draft, *region)?,
                Part::Piece(piece) => self.piece(draft, *piece)?,
                Part::Optional(inner) if self.at_element(&inner[0]) => self.clause(draft, inner)?,
                Part::Optional(_) => {}
            }
        }
        Ok(())
    }

    /// An optional group that has begun, so that its own attribute is no longer optional.
    fn clause(&mut self, draft: &mut Draft<'s>, elements: &[Element]) -> Parsed {
        elements.iter().try_for_each(|element| match &element.part {
            Part::Attribute(def) => self.own_attribute(draft, def),
            _ => self.elements(draft, std::slice::from_ref(element)),
        })
    }

    fn at_element(&self, element: &Element) -> bool {
        match &element.part {
            Part::Literal(text) => self.at(text),
            Part::Operands(_) => self.token.class == Class::Value && self.peek().text != "=",
            Part::Params(_) => self.at("("),
            Part::Region(_) | Part::Piece(Piece::Named) => self.at("{"),
            _ => false,
        }
    }

    pub(super) fn push_operand(&mut self, draft: &mut Draft<'s>, field: Field) -> Parsed {
        (self.operand()).map(|operand| draft.operands.push((field, operand)))
    }

    fn operands(&mut self, draft: &mut Draft<'s>, group: &Group) -> Parsed {
        let field = group.field;
        match group.arity {
            Arity::One | Arity::Optional => self.push_operand(draft, field),
            _ if self.at(")") || self.at("]") => Ok(()),
            Arity::Variadic => self.list(|p| p.push_operand(draft, field)),
            Arity::Terms => self.list(|p| p.subscript().map(|it| draft.push_term(field, it))),
        }
    }

    pub(super) fn own_attribute(&mut self, draft: &mut Draft<'s>, def: &AttrDef) -> Parsed {
        let value = match def.shape {
            AttrShape::Predicates => {
                self.unbound.allows_forward = draft.kind.has(Trait::Symbol);
                return self.predicates().map(|list| draft.predicates = list);
            }
            _ if def.field == Field::SymName => {
                let name = self.expect_class(Class::Symbol, "a symbol such as `@name`")?;
                self.define_symbol(name)?;
                self.ctx.string(name.name())
            }
            AttrShape::Flags if self.at(">") => return Ok(()),
            AttrShape::Bytes if self.at("utf8") => {
                Extra::Utf8.add(&mut draft.notes, "");
                self.attribute(def)?
            }
            _ => self.attribute(def)?,
        };
        let is_empty_dictionary = def.shape == AttrShape::Dict
            && value.entries().is_some_and(|entries| entries.len() == 0);
        if !(def.optional && is_empty_dictionary) {
            draft.attributes.push((def.field, value));
        }
        Ok(())
    }

    /// The type of a result, which may mention the op's other results.
    pub(super) fn result_type(&mut self, draft: &Draft<'s>) -> Parsed<Ty> {
        if draft.names.len() > 1 && self.unbound.own_names.is_empty() {
            (self.unbound.own_names).extend(draft.names.iter().map(Token::name));
        }
        self.ty()
    }

    fn shared_type(
        &mut self,
        draft: &mut Draft<'s>,
        operands: &[Field],
        results: &[usize],
    ) -> Parsed {
        let ty = match operands {
            [] => self.result_type(draft)?,
            _ => self.restated_type(operands.iter().flat_map(|field| draft.group(*field)))?,
        };
        let count = match draft.kind.def().results {
            [group] if group.arity == Arity::Variadic && !results.is_empty() => draft.names.len(),
            _ => results.len(),
        };
        draft.types.extend(std::iter::repeat_n(ty, count));
        Ok(())
    }

    fn operand_types(&mut self, draft: &mut Draft<'s>, field: Field, is_result: bool) -> Parsed {
        let start = self.token.start;
        let operands: SmallVec<[_; 8]> = draft.group(field).collect();
        let mut written = 0;
        if !self.at(")") && !self.at("]") {
            self.list(|p| {
                let ty = p.restated_type(operands.get(written).copied())?;
                draft.types.extend(is_result.then_some(ty));
                written += 1;
                Ok(())
            })?;
        }
        if written != operands.len() {
            let wanted = operands.len();
            let message = format!("expected a type for each of {wanted} values, found {written}");
            return self.fail_from(start, message);
        }
        Ok(())
    }

    fn result_types(&mut self, draft: &mut Draft<'s>) -> Parsed {
        if self.at(")") {
            return Ok(());
        }
        self.list(|p| {
            if p.token.class == Class::Value {
                let (name, tied) = (p.token, p.operand()?.value);
                let Some(position) = draft.operands.iter().position(|it| it.1.value == tied) else {
                    return p.fail_at(name, format!("`{}` is not an operand", name.text));
                };
                p.expect("as")?;
                Extra::Tie.add(
                    &mut draft.notes,
                    format!("{} {position}", draft.types.len()),
                );
            }
            p.result_type(draft).map(|ty| draft.types.push(ty))
        })
    }

    /// `%name: T`, or only `T`.
    pub(super) fn param(&mut self, needs_name: bool) -> Parsed<Param<'s>> {
        let start = self.token.start;
        let mut name = None;
        if needs_name || self.token.class == Class::Value {
            name = Some(self.value_name()?);
            self.expect(":")?;
        }
        if let Some((trail, name)) = self.trail.as_mut().zip(name) {
            trail.define(name.name(), None);
        }
        self.unbound.allows_forward = true;
        let ty = self.ty()?;
        self.unbound.own_names.extend(name.map(|it| it.name()));
        let end = self.previous_end;
        Ok(Param {
            name,
            ty,
            start,
            end,
        })
    }

    pub(super) fn params(&mut self, draft: &mut Draft<'s>, region: usize) -> Parsed {
        if draft.params.iter().any(|it| it.0 != region) {
            self.flush(draft)?;
            self.check_distinct(draft);
        }
        let params = draft.params_of(region);
        self.enclosed(("(", ")"), |p| {
            params.push(p.param(false)?);
            match p.at("{") {
                true => p.fail_at(
                    p.token,
                    "only a parameter of a `func.decl` takes a dictionary",
                ),
                false => Ok(()),
            }
        })?;
        // A signature has its block of results even if it lists none.
        if draft.kind.def().regions.get(1) == Some(&Field::Returns) {
            draft.params_of(1);
        }
        Ok(())
    }
}
