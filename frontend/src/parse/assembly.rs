//! The lines of an `asm` body.

use super::{Parsed, Parser, draft::Draft};
use crate::lexer::Class;
use loom_dialects::{AttrValue, Field, Kind, Ty};

impl<'s> Parser<'s> {
    /// `mnemonic operands {field = N} : types`, or `return values`. Nothing but the end of its line
    /// tells where an instruction with no operands stops.
    pub(super) fn instruction(&mut self, draft: &mut Draft<'s>) -> Parsed {
        let mnemonic = self.expect_class(Class::Word, "an instruction")?.text;
        let has_operands =
            !self.token.starts_line() && matches!(self.token.class, Class::Value | Class::Integer);
        if mnemonic == "return" || mnemonic == "low.return" {
            draft.kind = Kind::LowReturn;
            if has_operands {
                self.list(|p| p.push_operand(draft, Field::Values))?;
            }
            return match self.eat(":") {
                true => self.list(|p| p.ty().map(drop)),
                false => Ok(()),
            };
        }

        (draft.attributes).push((Field::Mnemonic, self.ctx.string(mnemonic)));
        let mut argument = |p: &mut Self| {
            p.subscript()
                .map(|it| draft.push_term(Field::Arguments, it))
        };
        match mnemonic {
            "concat" => self.enclosed(("(", ")"), argument)?,
            "slice" => {
                argument(self)?;
                self.expect("[")?;
                argument(self)?;
                self.expect("]")?;
            }
            _ if has_operands => self.list(argument)?,
            _ => {}
        }
        if self.at("{") {
            let fields = AttrValue::Dict(self.entries(("{", "}"), 0)?);
            (draft.attributes).push((Field::Options, self.ctx.attr(&fields)));
        }
        if !self.eat(":") {
            let unknown = draft.names.iter().map(|_| Ty::Opaque("reg".to_owned()));
            draft.types.extend(unknown);
            return Ok(());
        }
        let mut types = self.instruction_types()?;
        if self.eat("->") {
            let spelled = types.iter().map(|ty| AttrValue::String(ty.to_string()));
            let spelled = self.ctx.attr(&AttrValue::Array(spelled.collect()));
            draft.attributes.push((Field::OperandTypes, spelled));
            types = self.instruction_types()?;
        }
        draft.types.extend(types);
        Ok(())
    }

    /// A list of types, with or without parentheses.
    fn instruction_types(&mut self) -> Parsed<Vec<Ty>> {
        let mut types = Vec::new();
        let item = |p: &mut Self| p.ty().map(|ty| types.push(ty));
        match self.at("(") {
            true => self.enclosed(("(", ")"), item)?,
            false => self.list(item)?,
        }
        Ok(types)
    }
}
