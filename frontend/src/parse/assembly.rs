//! Bodies of machine instructions, with the word `asm` or in the generic form, and `low.kernel.def`.

use super::{Parsed, Parser, draft::Draft};
use crate::{extras::Extra, lexer::Class};
use loom_dialects::{AttrValue, Builder, Field, Kind, Ty, spelling::Spelling};

impl<'s> Parser<'s> {
    pub(super) fn asm_keyword(&mut self, draft: &mut Draft<'s>) {
        if !self.eat("asm") {
            Extra::Variant.add(&mut draft.notes, "");
            if let Some(op) = draft.op {
                op.set_loc(op.loc().with_notes(&draft.notes));
            }
        }
    }

    /// It becomes a `kernel.def` whose launch region has the sizes as constants.
    pub(super) fn low_kernel(&mut self, draft: &mut Draft<'s>) -> Parsed {
        (draft.kind, draft.region_count) = (Kind::KernelDef, 2);
        self.elements(draft, &Spelling::of_low_kernel().variants[0])?;
        self.expect("workgroup_size")?;
        let size = self.extents()?;
        let count = match self.eat("workgroup_count") {
            true => self.extents()?,
            false => [1; 3],
        };
        let name = (Kind::KernelDef.def().attributes.iter()).find(|it| it.field == Field::SymName);
        self.own_attribute(draft, name.expect("a kernel has a name"))?;
        self.expect("(")?;
        if !self.eat(")") {
            let cause = "the parameters of a `low.kernel.def` are not supported";
            return self.fail_at(self.token, cause);
        }
        self.asm_keyword(draft);
        draft.params_of(0);
        let kernel = self.flush(draft)?;
        let b = Builder::at_end(
            kernel.region(0).entry().expect("`flush` made it"),
            self.loc_from(draft.start),
        );
        let [count, size] = [count, size].map(|axes| axes.map(|extent| b.index(extent)));
        (b.op(Kind::KernelLaunchConfig))
            .values(Field::Workgroups, count)
            .values(Field::WorkgroupSize, size)
            .finish();
        self.region(draft, 1)
    }

    fn extents(&mut self) -> Parsed<[i64; 3]> {
        self.parenthesized(|p| {
            let mut extents = [p.integer()?; 3];
            for extent in &mut extents[1..] {
                p.expect(",")?;
                *extent = p.integer()?;
            }
            Ok(extents)
        })
    }

    /// `mnemonic operands {field = N} : types`, or `return values`. Nothing but the end of its line
    /// tells where an instruction with no operands stops.
    pub(super) fn instruction(&mut self, draft: &mut Draft<'s>) -> Parsed {
        let mnemonic = self.expect_class(Class::Word, "an instruction")?.text;
        let key = match self.eat("<") {
            true => Some(self.expect_class(Class::Word, "a name")?.text),
            false => None,
        };
        if key.is_some() {
            self.expect(">")?;
        }
        let has_operands =
            !self.token.starts_line() && matches!(self.token.class, Class::Value | Class::Integer);
        if mnemonic == "return" || mnemonic == "low.return" {
            let is_kernel = draft
                .block
                .parent_op()
                .is_some_and(|it| it.is(Kind::KernelDef));
            if is_kernel {
                draft.kind = Kind::KernelReturn;
                return Ok(());
            }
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
        (draft.attributes).extend(key.map(|it| (Field::Key, self.ctx.string(it))));
        let name = mnemonic.strip_prefix("low.").unwrap_or(mnemonic);
        let may_name_constants = !matches!(name, "concat" | "op" | "slice");
        let mut argument = |p: &mut Self| {
            if p.token.class != Class::String || !may_name_constants {
                return p
                    .subscript()
                    .map(|it| draft.push_term(Field::Arguments, it));
            }
            let constant = p.string()?;
            draft
                .attributes
                .push((Field::Constant, p.ctx.string(&constant)));
            match p.at(",") {
                true => p.fail_at(p.token, "a named constant must be the last operand"),
                false => Ok(()),
            }
        };
        match name {
            "concat" | "op" => self.enclosed(("(", ")"), argument)?,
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
