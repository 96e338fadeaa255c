//! The syntax that is written by hand.

use super::{
    Parsed, Parser,
    draft::{Draft, Param},
};
use crate::{
    did_you_mean,
    extras::Extra,
    lexer::{Class, Token},
    spelling::{Piece, Spelling},
};
use loom_dialects::{Attr, AttrValue, Field, Kind, Ty};
use rustc_hash::FxHashSet;

impl<'s> Parser<'s> {
    pub(super) fn piece(&mut self, draft: &mut Draft<'s>, piece: Piece) -> Parsed {
        match piece {
            Piece::Assembly => self.region(draft, 0),
            Piece::Attrs => self.attribute_dictionary(draft),
            Piece::Carried if self.at(")") => Ok(()),
            Piece::Carried => self.list(|p| p.carried(draft)),
            Piece::CaseSuccessors if self.at("]") => Ok(()),
            Piece::CaseSuccessors => self.list(|p| p.successor(draft)),
            Piece::Cases => self.cases(draft),
            Piece::Compared => self.compared(draft),
            Piece::Declared => self.declared(draft),
            Piece::DescribedParams => self.described_params(draft),
            Piece::FirstType => self.first_type(draft),
            Piece::Induction => {
                let name = self.value_name()?;
                draft.params_of(0).push(named_param(name, Ty::INDEX));
                Ok(())
            }
            Piece::Named => self.named_operands(draft),
            Piece::Passed if self.at(")") => Ok(()),
            Piece::Passed => self.list(|p| p.typed_operand(draft, Field::Values).map(drop)),
            Piece::Properties => self.properties(draft),
            Piece::Ranges => self.ranges(draft),
            Piece::Returns => self.returns(draft),
            Piece::Rows => self.rows(draft),
            Piece::Successor => self.successor(draft),
            Piece::Unroll => self.unroll(draft),
            Piece::Workload => {
                self.params(draft, 0)?;
                let count = self.ctx.int(draft.params_of(0).len() as i64);
                draft.attributes.push((Field::WorkloadCount, count));
                Ok(())
            }
        }
    }

    fn attribute_dictionary(&mut self, draft: &mut Draft<'s>) -> Parsed {
        let known = &Spelling::of(draft.kind).dictionary;
        let has = |draft: &Draft, field| draft.attributes.iter().any(|it| it.0 == field);
        let name = draft.kind.name();
        if self.at("{") {
            self.enclosed(("{", "}"), |p| {
                let key = p.expect_class(Class::Word, "a key")?;
                let Some(def) = known.iter().find(|it| it.field.name() == key.text) else {
                    let hint = did_you_mean("", key.text, known.iter().map(|it| it.field.name()));
                    let message = format!("`{name}` has no attribute `{}`{hint}", key.text);
                    return p.fail_at(key, message);
                };
                if has(draft, def.field) {
                    return p.fail_at(key, format!("`{}` is given twice", key.text));
                }
                p.expect("=")?;
                p.own_attribute(draft, def)
            })?;
        }
        match (known.iter()).find(|it| !it.optional && !has(draft, it.field)) {
            Some(def) => {
                let message = format!("`{name}` needs the attribute `{}`", def.field.name());
                self.fail_from(draft.start, message)
            }
            None => Ok(()),
        }
    }

    /// `%value : T`
    fn typed_operand(&mut self, draft: &mut Draft<'s>, field: Field) -> Parsed<Ty> {
        let operand = self.operand()?;
        draft.operands.push((field, operand));
        self.expect(":")?;
        self.restated_type([operand])
    }

    /// One or more of `%x = %init`, and then their types.
    fn carried(&mut self, draft: &mut Draft<'s>) -> Parsed {
        let mut bindings = Vec::new();
        self.list(|p| {
            let name = p.value_name()?;
            p.expect("=")?;
            p.operand().map(|init| bindings.push((name, init)))
        })?;
        for (position, (name, init)) in bindings.into_iter().enumerate() {
            self.expect(if position == 0 { ":" } else { "," })?;
            let ty = self.restated_type([init])?;
            draft.operands.push((Field::Inits, init));
            draft.params_of(0).push(named_param(name, ty));
        }
        Ok(())
    }

    fn unroll(&mut self, draft: &mut Draft<'s>) -> Parsed {
        // This is the first piece of a loop that follows its bounds.
        let lower = draft.group(Field::Lower).next();
        if let Some(lower) = lower {
            draft.params_of(0)[0].ty = self.scope.ty(lower).clone();
        }
        if !self.eat("unroll") {
            Ok(())
        } else if self.at("(") {
            self.parenthesized(|p| p.push_operand(draft, Field::UnrollFactor))
        } else {
            draft.attributes.push((Field::Unroll, self.ctx.unit()));
            Ok(())
        }
    }

    fn integer_attribute(&mut self) -> Parsed<Attr> {
        self.integer().map(|value| self.ctx.int(value))
    }

    /// How many blocks in braces lie directly within the braces that come next.
    fn count_regions(&self) -> usize {
        let (mut lexer, mut depth, mut count) = (self.lexer, 1, 0);
        while depth > 0 {
            match lexer.next().text {
                "{" => (depth, count) = (depth + 1, count + usize::from(depth == 1)),
                "}" => depth -= 1,
                "" => break,
                _ => {}
            }
        }
        count
    }

    fn cases(&mut self, draft: &mut Draft<'s>) -> Parsed {
        draft.region_count = self.count_regions().max(1);
        let op = self.flush(draft)?;
        let mut keys = Vec::new();
        self.expect("{")?;
        while keys.len() + 1 < draft.region_count && self.eat("case") {
            keys.push(self.integer_attribute()?);
            self.region(draft, keys.len() - 1)?;
        }
        op.set_attr(Field::Cases, self.ctx.array(&keys));
        if self.at("case") {
            return self.fail_at(
                self.token,
                "the last region of a switch must be its `default`",
            );
        }
        self.expect("default")?;
        self.region(draft, keys.len())?;
        self.expect("}")
    }

    fn rows(&mut self, draft: &mut Draft<'s>) -> Parsed {
        let mut keys = Vec::new();
        let mut row = |p: &mut Self| {
            let (start, before) = (p.token.start, draft.operands.len());
            p.enclosed(("(", ")"), |p| p.push_operand(draft, Field::Values))?;
            let (given, wanted) = (draft.operands.len() - before, draft.names.len());
            match given == wanted {
                true => Ok(()),
                false => p.fail_from(start, format!("the row has {given} values, not {wanted}")),
            }
        };
        self.enclosed(("{", "}"), |p| {
            keys.push(p.integer_attribute()?);
            p.expect("=")?;
            row(p)
        })?;
        self.expect("default")?;
        row(self)?;
        draft.attributes.push((Field::Cases, self.ctx.array(&keys)));
        Ok(())
    }

    fn compared(&mut self, draft: &mut Draft<'s>) -> Parsed {
        if self.eat("(") {
            return self.expect(")");
        }
        for text in ["[", "actual"] {
            self.expect(text)?;
        }
        self.params(draft, 0)?;
        for text in [",", "expected"] {
            self.expect(text)?;
        }
        self.params(draft, 0)?;
        self.expect("]")
    }

    fn declared(&mut self, draft: &mut Draft<'s>) -> Parsed {
        let param = self.param(false)?;
        let params = draft.params_of(0);
        params.push(param);
        // The dynamic parts of a global's type are stored with it.
        if matches!(draft.kind, Kind::GlobalConstant | Kind::GlobalVariable) {
            let parts = self.unbound.stand_ins.iter();
            let parts = parts.filter_map(|it| Some(named_param(it.name, it.ty.clone()?)));
            draft.params_of(0).extend(parts);
        }
        Ok(())
    }

    fn described_params(&mut self, draft: &mut Draft<'s>) -> Parsed {
        let (params, mut options, mut has_any) = (draft.params_of(0), Vec::new(), false);
        self.enclosed(("(", ")"), |p| {
            params.push(p.param(false)?);
            let entries = match p.at("{") {
                true => p.entries(("{", "}"), 1)?,
                false => Vec::new(),
            };
            has_any |= !entries.is_empty();
            options.push(AttrValue::Dict(entries));
            Ok(())
        })?;
        // A signature has its block of results even if it lists none.
        draft.params_of(1);
        if has_any {
            let options = self.ctx.attr(&AttrValue::Array(options));
            draft.attributes.push((Field::ParameterOptions, options));
        }
        Ok(())
    }

    fn first_type(&mut self, draft: &mut Draft<'s>) -> Parsed {
        let first = self.result_type(draft)?;
        draft.types.push(first);
        for name in draft.names.iter().skip(1) {
            let part = (self.unbound.stand_ins.iter()).find(|it| it.name.text == name.text);
            match part.and_then(|it| it.ty.clone()) {
                Some(ty) => draft.types.push(ty),
                None => {
                    let message = format!("the first result's type must mention `{}`", name.text);
                    return self.fail_at(*name, message);
                }
            }
        }
        Ok(())
    }

    fn named_operands(&mut self, draft: &mut Draft<'s>) -> Parsed {
        let mut named = Vec::new();
        self.enclosed(("{", "}"), |p| {
            let key = p.expect_class(Class::Word, "a key")?;
            if named.iter().any(|(earlier, _)| *earlier == key.text) {
                return p.fail_at(key, format!("`{}` is given twice", key.text));
            }
            p.expect("=")?;
            p.typed_operand(draft, Field::Named)?;
            named.extend(draft.operands.pop().map(|operand| (key.text, operand)));
            Ok(())
        })?;
        named.sort_by_key(|it| it.0);
        if !named.is_empty() {
            let keys: Vec<_> = named.iter().map(|it| self.ctx.string(it.0)).collect();
            draft.attributes.push((Field::Names, self.ctx.array(&keys)));
            draft.operands.extend(named.into_iter().map(|it| it.1));
        }
        Ok(())
    }

    fn properties(&mut self, draft: &mut Draft<'s>) -> Parsed {
        let (mut entries, mut seen) = (Vec::new(), FxHashSet::default());
        if !self.at(">") {
            self.list(|p| p.entry(&mut seen, 0).map(|it| entries.push(it)))?;
        }
        let options = self.ctx.attr(&AttrValue::Dict(entries));
        draft.attributes.push((Field::Options, options));
        Ok(())
    }

    fn ranges(&mut self, draft: &mut Draft<'s>) -> Parsed {
        let mut alignments = Vec::new();
        self.list(|p| {
            p.expect("align")?;
            alignments.push(p.parenthesized(Self::integer_attribute)?);
            p.push_operand(draft, Field::Values)
        })?;
        (draft.attributes).push((Field::Alignments, self.ctx.array(&alignments)));
        Ok(())
    }

    fn returns(&mut self, draft: &mut Draft<'s>) -> Parsed {
        let region = draft.region_count - 1;
        draft.params_of(region);
        if self.at(")") {
            return Ok(());
        }
        self.list(|p| {
            if p.token.class == Class::Value && p.peek().text == "as" {
                let name = p.bump();
                let is_tied = |param: &Param| param.name.is_some_and(|it| it.text == name.text);
                let Some(position) = draft.params_of(0).iter().position(is_tied) else {
                    return p.fail_at(name, format!("`{}` is not a parameter", name.text));
                };
                let result = draft.params_of(region).len();
                Extra::Tie.add(&mut draft.notes, format!("{result} {position}"));
                p.bump();
            }
            p.param(false).map(|it| draft.params_of(region).push(it))
        })
    }
}

fn named_param(name: Token, ty: Ty) -> Param {
    Param {
        name: Some(name),
        ty,
        start: name.start,
        end: name.end,
    }
}
