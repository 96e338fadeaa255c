//! Prints an op by its spelling.

use super::{Held, Printer, Shown, require};
use crate::{
    Block, Field, Term, Ty, Value,
    ir::Printed,
    ops::{Arity, AttrShape, Group},
    spelling::{Element, Part, implicit_terminator},
    syntax::draft::is_ended,
};

impl Printer {
    /// Within an optional group that is printed, `is_clause`, no attribute may be absent.
    pub(super) fn elements(&mut self, elements: &[Element], is_clause: bool) -> Held {
        for element in elements {
            let before = self.out.len();
            // An absent element may leave an opening bracket, or a colon, before this one.
            if element.space_before && !self.out.ends_with('[') || self.out.ends_with(':') {
                self.out.push(' ');
            }
            let start = self.out.len();
            self.part(&element.part, is_clause)?;
            if self.out.len() == start {
                self.out.truncate(before);
            }
        }
        Some(())
    }

    fn part(&mut self, part: &Part, is_clause: bool) -> Held {
        use AttrShape::{Dict, Enum, Predicates, String, Unit};
        match part {
            Part::Literal(text) => self.text(text),
            Part::Operands(group) => self.operands(group),
            Part::Attribute(def) if def.shape == Predicates => self.predicate_list(),
            Part::Attribute(def) if self.op.is_set(def.field) => self.own_attribute(def),
            Part::Attribute(def) => {
                require(!is_clause && matches!(def.shape, Unit | Enum | Dict | String))
            }
            Part::Types {
                operands,
                results,
                is_list: false,
            } => self.shared_type(operands, results.len()),
            Part::Types {
                operands, results, ..
            } => match operands[..] {
                [field] => self.joined(self.op.values(field), |p, value| {
                    p.operand_type(value)?;
                    results
                        .iter()
                        .try_for_each(|_| p.result_of_type(&value.ty()))
                }),
                _ => self.joined(self.op.results().skip(self.results), Self::result_type),
            },
            Part::Params(region) => {
                // A command program's parameters before `launch` have been printed.
                let skipped = self.op.int(Field::WorkloadCount).unwrap_or(0) as usize;
                self.params(*region, self.arguments_of(*region).get(skipped..)?)
            }
            Part::Region(region) => self.region(*region),
            Part::Piece(piece) => self.piece(*piece),
            Part::Optional(inner) if self.has(part) => self.elements(inner, true),
            Part::Optional(_) => Some(()),
        }
    }

    /// Whether a part has anything to say. A literal never does.
    fn has(&self, part: &Part) -> bool {
        let op = self.op;
        match part {
            Part::Literal(_) => false,
            Part::Operands(group) => !op.terms(group.field).is_empty(),
            Part::Attribute(def) => op.is_set(def.field),
            Part::Types { operands, .. } => match operands.first() {
                Some(field) => !op.operand_range(*field).is_empty(),
                None => op.result_count() > 0,
            },
            Part::Params(region) => !self.arguments_of(*region).is_empty(),
            Part::Region(region) => op.region(*region).entry().is_some(),
            Part::Piece(piece) => self.has_piece(*piece),
            Part::Optional(inner) => inner.iter().any(|it| self.has(&it.part)),
        }
    }

    pub(super) fn arguments_of(&self, region: usize) -> Vec<Value> {
        let entry = self.op.region(region).entry();
        entry.into_iter().flat_map(Block::arguments).collect()
    }

    pub(super) fn operand(&mut self, field: Field, value: Value) -> Held {
        self.draft.operands.push((field, value));
        self.item(Printed::Value(value));
        Some(())
    }

    fn operands(&mut self, group: &Group) -> Held {
        let field = group.field;
        match group.arity {
            Arity::One | Arity::Optional => self.operand(field, self.op.optional(field)?),
            Arity::Variadic => self.joined(self.op.values(field), |p, it| p.operand(field, it)),
            Arity::Terms => self.joined(self.op.terms(field), |p, term| match term {
                Term::Literal(literal) => {
                    p.draft.literals.push(literal);
                    p.text(literal)
                }
                Term::Value(value) => {
                    p.draft.literals.push(Term::DYNAMIC);
                    p.operand(field, value)
                }
            }),
        }
    }

    pub(super) fn operand_type(&mut self, value: Value) -> Held {
        self.typed.push(value);
        self.type_of(value)
    }

    pub(super) fn result_type(&mut self, result: Value) -> Held {
        self.results += 1;
        self.type_of(result)
    }

    /// The next result gets a type that the text gives in some other way.
    pub(super) fn result_of_type(&mut self, ty: &Ty) -> Held {
        self.results += 1;
        require(self.op.results().nth(self.results - 1)?.ty() == *ty)
    }

    fn shared_type(&mut self, fields: &[Field], result_groups: usize) -> Held {
        let op = self.op;
        let count = match self.kind.def().results {
            [group] if group.arity == Arity::Variadic && result_groups > 0 => op.result_count(),
            _ => result_groups,
        };
        let operands = Vec::from_iter(fields.iter().flat_map(|it| op.values(*it)));
        // Only a result's type binds what it mentions, so that is the one to print.
        let result = op.results().nth(self.results).filter(|_| count > 0);
        let model = result.or(operands.first().copied())?;
        require(
            operands
                .iter()
                .all(|it| it.mlir_type() == model.mlir_type()),
        )?;
        self.typed.extend(operands);
        (0..count).try_for_each(|_| self.result_of_type(&model.ty()))?;
        self.type_of(model)
    }

    /// The location of an argument, which the text has now given in full.
    pub(super) fn place(&mut self, argument: Value) -> Held {
        self.arguments += 1;
        self.item(Printed::Location(argument));
        Some(())
    }

    /// `%name: T`, or only `T`.
    pub(super) fn param(&mut self, value: Value, is_named: bool) -> Held {
        if is_named {
            self.name(value)?;
            self.text(": ")?;
        }
        self.type_of(value)?;
        self.place(value)
    }

    pub(super) fn params(&mut self, region: usize, values: &[Value]) -> Held {
        self.signature = Some(region);
        self.regions[region] = Shown::Params;
        self.enclosed(("(", ")"), values, |p, value| p.param(*value, true))
    }

    pub(super) fn region(&mut self, position: usize) -> Held {
        let region = self.op.region(position);
        let last = region.blocks().last()?;
        require(implicit_terminator(self.kind).is_none() || is_ended(last.last()))?;
        // An entry block has no label, so only an op can keep it apart from the next.
        require(
            region
                .entry()
                .is_some_and(|it| it == last || it.first().is_some()),
        )?;
        self.regions[position] = Shown::Body;
        self.item(Printed::Region(region));
        Some(())
    }
}
