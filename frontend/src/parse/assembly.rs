//! Bodies of machine instructions, with the word `asm` or in the generic form, and `low.kernel.def`.

use super::{
    Parsed, Parser,
    draft::{Draft, Param},
};
use crate::{extras::Extra, lexer::Class};
use loom_dialects::{AttrValue, Builder, Field, Kind, Ty, low, spelling::Spelling};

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
            true => {
                Extra::Count.add(&mut draft.notes, "");
                self.extents()?
            }
            false => [1; 3],
        };
        let name = (Kind::KernelDef.def().attributes.iter()).find(|it| it.field == Field::SymName);
        self.own_attribute(draft, name.expect("a kernel has a name"))?;
        let params = self.low_kernel_params(draft)?;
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
        *draft.params_of(1) = params;
        self.region(draft, 1)
    }

    /// The signature's registers as the scalars that they hold, and the parameters that it leaves out.
    fn low_kernel_params(&mut self, draft: &Draft<'s>) -> Parsed<Vec<Param<'s>>> {
        let (open, mut scalars) = (self.token, Vec::new());
        self.enclosed(("(", ")"), |p| {
            let param = p.param(true)?;
            let spelled = param.ty.to_string();
            let Some(held) = low::SCALAR_REGISTERS.iter().find(|it| it.1 == spelled) else {
                let cause = "a parameter of a `low.kernel.def` is one or two scalar registers";
                return p.fail_from(param.start, cause.to_owned());
            };
            let ty = Ty::Scalar(held.0);
            scalars.push(Param { ty, ..param });
            Ok(())
        })?;
        let layout = draft.attributes.iter().find(|it| it.0 == Field::AbiLayout);
        let unnamed = match layout.map(|it| low::parameters_of(&it.1.decode())) {
            None => vec![Ty::Buffer; self.bindings_ahead()],
            Some(Some(types)) if scalars.is_empty() => types,
            Some(Some(_)) => {
                return self.fail_at(open, "`abi_layout` already gives the parameters");
            }
            Some(None) => return self.fail_from(draft.start, low::BAD_LAYOUT.to_owned()),
        };
        let (name, start, end) = (None, open.start, open.end);
        let unnamed = unnamed.into_iter().map(|ty| Param {
            name,
            ty,
            start,
            end,
        });
        Ok(unnamed.chain(scalars).collect())
    }

    /// How many `resource<hal_binding>` the body that follows has.
    fn bindings_ahead(&mut self) -> usize {
        let (mark, mut depth, mut count) = (self.mark(), 0, 0);
        while !(self.at_end() || depth <= 1 && self.at("}")) {
            depth += i32::from(self.at("{")) - i32::from(self.at("}"));
            count += usize::from(self.at("<") && self.peek().text == low::BINDING);
            self.bump();
        }
        self.rewind(mark);
        count
    }

    /// `^label(%a: TYPE, ...)` or `%condition, ^yes, ^no : TYPE`
    fn branch(&mut self, draft: &mut Draft<'s>, kind: Kind) -> Parsed {
        draft.kind = kind;
        if kind == Kind::LowBr {
            self.successor(draft)?;
            return match self.at("(") {
                true => self.enclosed(("(", ")"), |p| {
                    p.push_operand(draft, Field::Values)?;
                    p.expect(":")?;
                    p.ty().map(drop)
                }),
                false => Ok(()),
            };
        }
        self.push_operand(draft, Field::Condition)?;
        for _ in 0..2 {
            self.expect(",")?;
            self.successor(draft)?;
        }
        self.expect(":")?;
        let ty = self.ty()?;
        self.restate_operands(draft, &[ty]);
        Ok(())
    }

    fn restate_operands(&self, draft: &mut Draft<'s>, types: &[Ty]) {
        let spelled = types.iter().map(|ty| AttrValue::String(ty.to_string()));
        let spelled = self.ctx.attr(&AttrValue::Array(spelled.collect()));
        draft.attributes.push((Field::OperandTypes, spelled));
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
        if self.at(Kind::LowAssume.name()) {
            return self.op(draft);
        }
        let word = self.expect_class(Class::Word, "an instruction")?;
        let mnemonic = word.text;
        let branches = [Kind::LowBr, Kind::LowCondBr];
        if let Some(kind) = branches.into_iter().find(|it| it.name() == mnemonic) {
            return self.branch(draft, kind);
        }
        if mnemonic.starts_with("low.scf.") || mnemonic == "low.func.call" {
            return self.fail_at(word, format!("`{mnemonic}` is not supported"));
        }
        let key = match self.eat("<") {
            true => Some(self.expect_class(Class::Word, "a name")?.text),
            false => None,
        };
        if key.is_some() {
            self.expect(">")?;
        }
        let starts_operand = matches!(
            self.token.class,
            Class::Value | Class::Integer | Class::String | Class::Symbol
        );
        let has_operands = starts_operand && !self.token.starts_line();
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
            if !matches!(p.token.class, Class::String | Class::Symbol) || !may_name_constants {
                return p
                    .subscript()
                    .map(|it| draft.push_term(Field::Arguments, it));
            }
            if p.token.class == Class::Symbol {
                let mut known = Kind::LowInstruction.def().attributes.iter();
                let symbol = known.find(|it| it.field == Field::Symbol);
                p.own_attribute(draft, symbol.expect("the record has it"))?;
            } else {
                let constant = p.string()?;
                (draft.attributes).push((Field::Constant, p.ctx.string(&constant)));
            }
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
            self.restate_operands(draft, &types);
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
