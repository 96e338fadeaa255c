//! The syntax that is written by hand.

use super::{Mentioned, Operand, Param, Parser, is_argument_of};
use crate::{
    Attr, AttrValue, Field, Kind, Ty,
    ir::Parsed,
    spelling::{Piece, Spelling},
    syntax::{draft::induction_count, tokens::Tokens},
};

impl Parser {
    pub(super) fn piece(&mut self, piece: Piece) -> Parsed {
        match piece {
            Piece::Assembly => self.region(0),
            Piece::Attrs => self.attribute_dictionary(),
            Piece::Carried => self.inner_list(Self::carried),
            Piece::CaseSuccessors => self.inner_list(|p| p.asm.successor()),
            Piece::Cases => self.cases(),
            Piece::Compared => self.compared(),
            Piece::Declared => self.declared(),
            Piece::DescribedParams => self.described_params(),
            Piece::FirstType => self.first_type(),
            Piece::Induction => self.induction(),
            Piece::Named => self.named_operands(),
            Piece::Passed => {
                self.inner_list(|p| p.typed_operand(Field::Values).map(|it| p.operands.push(it)))
            }
            Piece::Properties => {
                let mut entries = Vec::new();
                self.inner_list(|p| p.entry(&mut entries, 0))?;
                self.set(Field::Options, self.ctx.attr(&AttrValue::Dict(entries)))
            }
            Piece::Ranges => self.ranges(),
            Piece::Returns => self.inner_list(|p| p.param(p.params.len() - 1)),
            Piece::Rows => self.rows(),
            Piece::Successor => self.asm.successor(),
            Piece::Unroll if !self.asm.eat("unroll") => Ok(()),
            Piece::Unroll if self.at("(") => self.parenthesized(|p| p.operand(Field::UnrollFactor)),
            Piece::Unroll => self.set(Field::Unroll, self.ctx.unit()),
            Piece::Workload => {
                self.params(0)?;
                let count = self.params_of(0).len() as i64;
                self.set(Field::WorkloadCount, self.ctx.int(count))
            }
        }
    }

    fn attribute_dictionary(&mut self) -> Parsed {
        if !self.at("{") {
            return Ok(());
        }
        let known = &Spelling::in_mlir(self.kind).dictionary;
        let entry = |p: &mut Self| {
            let (start, key) = (p.asm.position(), p.word("a key")?);
            let Some(def) = known.iter().find(|it| it.field.name() == key) else {
                let message = match key.contains('.') {
                    true => format!("takes `{key}` in `attributes {{...}}`, at its end"),
                    false => format!("has no attribute `{key}`"),
                };
                return p.asm.fail(start, message);
            };
            if p.draft.attributes.iter().any(|it| it.0 == def.field) {
                return p.asm.fail(start, format!("`{key}` is given twice"));
            }
            p.expect("=")?;
            p.own_attribute(def)
        };
        self.enclosed(("{", "}"), entry).map(drop)
    }

    fn described_params(&mut self) -> Parsed {
        self.signature = Some(0);
        self.params_of(0);
        let options = self.enclosed(("(", ")"), |p| {
            let mut entries = Vec::new();
            p.param(0)?;
            if p.at("{") {
                p.enclosed(("{", "}"), |p| p.entry(&mut entries, 1))?;
            }
            Ok(AttrValue::Dict(entries))
        })?;
        if options.iter().all(|it| *it == AttrValue::Dict(Vec::new())) {
            return Ok(());
        }
        let options = self.ctx.attr(&AttrValue::Array(options));
        self.set(Field::ParameterOptions, options)
    }

    fn induction(&mut self) -> Parsed {
        let name = self.asm.definition()?;
        let param = Param {
            name: Some(name),
            written: self.plain(self.ctx.ty(&Ty::INDEX)),
            loc: self.asm.location(name.position())?,
        };
        self.params_of(0).push(param);
        Ok(())
    }

    /// `%x = %init : T`
    fn carried(&mut self) -> Parsed {
        self.signature = Some(0);
        let own = self.asm.definition()?;
        self.expect("=")?;
        let name = self.usage()?;
        self.expect(":")?;
        let (written, loc) = (self.ty()?, self.asm.location(own.position())?);
        let (field, ty) = (Field::Inits, Some(written.ty));
        self.operands.push(Operand { field, name, ty });
        let name = Some(own);
        self.params_of(0).push(Param { name, written, loc });
        Ok(())
    }

    /// The induction variable has the type of the bounds. Where a result's type mentions other
    /// results, its carried value mentions their carried values.
    pub(super) fn type_loop_arguments(&mut self) {
        let params = self.params[0].get_or_insert_default();
        if let Some((_, lower)) = self.draft.operands.iter().find(|it| it.0 == Field::Lower) {
            params[0].written.ty = lower.mlir_type();
        }
        let carried = &mut params[induction_count(self.kind)..];
        if carried.len() != self.results.len() {
            return;
        }
        for (position, result) in self.results.iter().enumerate() {
            let (mut written, mut is_dependent) = (result.clone(), false);
            for slot in written.slots.iter_mut().flatten() {
                let other = self.asm.result_position(slot.name);
                if let Some(name) = other.and_then(|it| carried.get(it)?.name) {
                    (slot.name, slot.signature, is_dependent) = (name, Some(0), true);
                }
            }
            if is_dependent {
                let replaced = std::mem::replace(&mut carried[position].written, written);
                self.restated.extend(replaced.slots.into_iter().flatten());
            }
        }
    }

    fn key(&mut self) -> Parsed<Attr> {
        self.integer_or("an integer").map(|it| self.ctx.int(it))
    }

    fn cases(&mut self) -> Parsed {
        let mut keys = Vec::new();
        self.expect("{")?;
        while self.asm.eat("case") {
            keys.push(self.key()?);
            self.region(keys.len() - 1)?;
        }
        self.expect("default")?;
        self.region(keys.len())?;
        self.expect("}")?;
        self.set(Field::Cases, self.ctx.array(&keys))
    }

    fn row(&mut self) -> Parsed {
        let (start, wanted) = (self.asm.position(), self.asm.result_count());
        let given = (self.enclosed(("(", ")"), |p| p.operand(Field::Values))?).len();
        match given == wanted {
            true => Ok(()),
            false => (self.asm).fail(start, format!("the row has {given} values, not {wanted}")),
        }
    }

    fn rows(&mut self) -> Parsed {
        let keys = self.enclosed(("{", "}"), |p| {
            let key = p.key()?;
            p.expect("=")?;
            p.row().map(|()| key)
        })?;
        self.expect("default")?;
        self.row()?;
        self.set(Field::Cases, self.ctx.array(&keys))
    }

    fn compared(&mut self) -> Parsed {
        if self.asm.eat("(") {
            return self.expect(")");
        }
        for [punctuation, side] in [["[", "actual"], [",", "expected"]] {
            self.expect(punctuation)?;
            self.expect(side)?;
            self.params(0)?;
        }
        self.expect("]")
    }

    fn declared(&mut self) -> Parsed {
        self.param(0)?;
        if !matches!(self.kind, Kind::GlobalConstant | Kind::GlobalVariable) {
            return Ok(());
        }
        // The dynamic parts of a global's type are stored with it.
        let slots = self.params_of(0)[0].written.slots.clone();
        for part in slots.into_iter().flatten() {
            let (name, written, loc) = (Some(part.name), self.plain(part.implied), part.loc);
            let params = self.params_of(0);
            if params.iter().all(|it| it.name != name) {
                params.push(Param { name, written, loc });
            }
        }
        Ok(())
    }

    fn first_type(&mut self) -> Parsed {
        let first = self.ty()?;
        self.results.push(first.clone());
        for position in 1..self.asm.result_count() {
            let is_it = |it: &&Mentioned| self.asm.result_position(it.name) == Some(position);
            let Some(part) = first.slots.iter().flatten().find(is_it) else {
                let message = "the first result's type must mention each other result";
                return self.asm.fail(first.start, message);
            };
            self.results.push(self.plain(part.implied));
        }
        Ok(())
    }

    fn named_operands(&mut self) -> Parsed {
        let mut named = std::collections::BTreeMap::new();
        self.enclosed(("{", "}"), |p| {
            let (start, key) = (p.asm.position(), p.word("a key")?);
            if named.contains_key(&key) {
                return p.asm.fail(start, format!("`{key}` is given twice"));
            }
            p.expect("=")?;
            Ok(named.insert(key, p.typed_operand(Field::Named)?))
        })?;
        if named.is_empty() {
            return Ok(());
        }
        let keys: Vec<_> = named.keys().map(|it| self.ctx.string(it)).collect();
        self.operands.extend(named.into_values());
        self.set(Field::Names, self.ctx.array(&keys))
    }

    fn ranges(&mut self) -> Parsed {
        let mut alignments = Vec::new();
        self.inner_list(|p| {
            p.expect("align")?;
            alignments.push(p.parenthesized(Self::key)?);
            p.operand(Field::Values)
        })?;
        self.set(Field::Alignments, self.ctx.array(&alignments))
    }

    /// `%x : T, ...`, for each argument of the block whose type has a dynamic slot.
    pub(super) fn bound_arguments(&mut self) -> Parsed {
        // With none, the next op follows, which may start with `%x:2`.
        let mut tokens = Tokens::new(self.asm.rest());
        let [name, colon, ty] = std::array::from_fn(|_| tokens.next());
        if !name.starts_with('%') || colon != ":" || ty.parse::<u32>().is_ok() {
            return Ok(());
        }
        let mut next = 0;
        self.list(|p| {
            let name = p.usage()?;
            p.expect(":")?;
            let written = p.ty()?;
            let value = p.asm.resolve(name, written.ty)?;
            let block = p.bound.as_ref().map(|it| it.0).or(value.block());
            let block = block.filter(|it| is_argument_of(value, *it) && value.position() >= next);
            let Some(block) = block else {
                return (p.asm).fail(name.position(), "expected the block's arguments, in order");
            };
            next = value.position() + 1;
            p.bound.get_or_insert((block, Vec::new())).1.push(written);
            Ok(())
        })
    }
}
