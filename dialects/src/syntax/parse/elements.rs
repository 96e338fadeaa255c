//! Reads an op by its spelling.

use super::{Operand, Param, Parser, Written};
use crate::{
    Field, Term,
    ir::{Name, Parsed},
    ops::{Arity, Group},
    spelling::{Element, Part, Piece},
    syntax::draft::returns_region,
};

impl Parser {
    pub(super) fn elements(&mut self, elements: &[Element]) -> Parsed {
        for element in elements {
            match &element.part {
                Part::Attribute(def) if def.optional && !self.at_attribute(def) => {}
                part => self.part(part)?,
            }
        }
        Ok(())
    }

    fn part(&mut self, part: &Part) -> Parsed {
        match part {
            Part::Literal(text) => self.expect(text),
            Part::Operands(group) => self.operands(group),
            Part::Attribute(def) => self.own_attribute(def),
            Part::Types {
                operands,
                results,
                is_list: false,
            } => self.shared_type(operands, results.len()),
            Part::Types {
                operands, results, ..
            } => match operands[..] {
                [field] => self.operand_types(field, !results.is_empty()),
                _ => self.inner_list(|p| p.ty().map(|it| p.results.push(it))),
            },
            Part::Params(region) => self.params(*region),
            Part::Region(region) => self.region(*region),
            Part::Piece(piece) => self.piece(*piece),
            // Once a group has begun, its own attribute is no longer optional.
            Part::Optional(inner) if self.at_element(&inner[0]) => {
                inner.iter().try_for_each(|it| self.part(&it.part))
            }
            Part::Optional(_) => Ok(()),
        }
    }

    pub(super) fn at_element(&self, element: &Element) -> bool {
        match &element.part {
            Part::Literal(text) => self.at(text),
            Part::Operands(_) => self.at_sigil(b'%') && self.peek_second() != "=",
            Part::Params(_) => self.at("("),
            Part::Region(_) | Part::Piece(Piece::Named) => self.at("{"),
            _ => false,
        }
    }

    pub(super) fn usage(&self) -> Parsed<Name> {
        match self.at_sigil(b'%') {
            true => self.asm.usage(),
            false => self.expected("a value such as `%name`"),
        }
    }

    pub(super) fn operand(&mut self, field: Field) -> Parsed {
        let (name, ty) = (self.usage()?, None);
        self.operands.push(Operand { field, name, ty });
        Ok(())
    }

    /// `%value : T`
    pub(super) fn typed_operand(&mut self, field: Field) -> Parsed<Operand> {
        let name = self.usage()?;
        self.expect(":")?;
        let ty = Some(self.restated_type()?.ty);
        Ok(Operand { field, name, ty })
    }

    fn operands(&mut self, group: &Group) -> Parsed {
        match group.arity {
            Arity::One | Arity::Optional => self.operand(group.field),
            Arity::Variadic if self.at(":") || self.at("[") => Ok(()),
            Arity::Variadic => self.inner_list(|p| p.operand(group.field)),
            Arity::Terms => self.inner_list(|p| p.subscript(group.field)),
        }
    }

    fn subscript(&mut self, field: Field) -> Parsed {
        if self.at_sigil(b'%') {
            self.draft.literals.push(Term::DYNAMIC);
            return self.operand(field);
        }
        let start = self.asm.position();
        match self.integer_or("a value or an integer")? {
            Term::DYNAMIC => return self.asm.fail(start, "the literal is out of range"),
            literal => self.draft.literals.push(literal),
        }
        Ok(())
    }

    fn restated_type(&mut self) -> Parsed<Written> {
        let written = self.ty()?;
        self.restated.extend(written.slots.iter().flatten());
        Ok(written)
    }

    fn shared_type(&mut self, fields: &[Field], result_groups: usize) -> Parsed {
        let written = self.restated_type()?;
        let operands = self.operands.iter_mut();
        for operand in operands.filter(|it| fields.contains(&it.field)) {
            operand.ty = Some(written.ty);
        }
        let count = match self.kind.def().results {
            [group] if group.arity == Arity::Variadic && result_groups > 0 => {
                self.asm.result_count()
            }
            _ => result_groups,
        };
        self.results.extend(std::iter::repeat_n(written, count));
        Ok(())
    }

    fn operand_types(&mut self, field: Field, are_results: bool) -> Parsed {
        let positions = (0..self.operands.len()).filter(|it| self.operands[*it].field == field);
        let positions: Vec<usize> = positions.collect();
        for &position in &positions {
            if position != positions[0] && !self.asm.eat(",") {
                return self.expected(&format!("a type for each of {} values", positions.len()));
            }
            let written = self.restated_type()?;
            self.operands[position].ty = Some(written.ty);
            self.results.extend(are_results.then_some(written));
        }
        Ok(())
    }

    /// `%name: T`, or only `T`.
    pub(super) fn param(&mut self, region: usize) -> Parsed {
        let start = self.asm.position();
        let mut name = None;
        if self.at_sigil(b'%') {
            name = Some(self.asm.definition()?);
            self.expect(":")?;
        }
        let rivals = [self.signature, returns_region(self.kind)].into_iter();
        let mut rivals = (rivals.flatten()).flat_map(|it| self.params[it].iter().flatten());
        if name.is_some() && rivals.any(|it| it.name == name) {
            return self.asm.fail(start, "the signature already has this name");
        }
        let (written, loc) = (self.ty()?, self.asm.location(start)?);
        self.params_of(region).push(Param { name, written, loc });
        Ok(())
    }

    pub(super) fn params(&mut self, region: usize) -> Parsed {
        self.signature = Some(region);
        self.params_of(region);
        self.enclosed(("(", ")"), |p| p.param(region)).map(drop)
    }
}
