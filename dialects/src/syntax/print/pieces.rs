//! The syntax that is written by hand.

use super::{Held, Printer, Shown, require};
use crate::{
    AttrValue, Field, Kind, Term, Ty, Value,
    ir::Printed,
    spelling::{Piece, Spelling},
    syntax::draft::{LAYOUT, induction_count},
};

impl Printer {
    /// Whether an optional group needs printing for this piece.
    pub(super) fn has_piece(&self, piece: Piece) -> bool {
        let field = match piece {
            Piece::Carried => Field::Inits,
            Piece::Named => Field::Named,
            Piece::Passed => Field::Values,
            _ => return !self.op.returns().is_empty(),
        };
        !self.op.operand_range(field).is_empty()
    }

    pub(super) fn piece(&mut self, piece: Piece) -> Held {
        let op = self.op;
        match piece {
            Piece::Assembly => self.region(0),
            Piece::Attrs => self.attribute_dictionary(),
            Piece::Carried => self.carried(),
            Piece::CaseSuccessors => {
                self.joined(1..op.successors().len(), |p, _| p.piece(Piece::Successor))
            }
            Piece::Cases => self.cases(),
            Piece::Compared => self.compared(),
            Piece::Declared => self.declared(),
            Piece::DescribedParams => self.described_params(),
            Piece::FirstType => self.first_type(),
            Piece::Induction => {
                let variable = *self.arguments_of(0).first()?;
                require(variable.mlir_type() == op.value(Field::Lower).mlir_type())?;
                self.name(variable)?;
                self.place(variable)
            }
            Piece::Named => self.named_operands(),
            Piece::Passed => self.joined(op.values(Field::Values), |p, value| {
                p.typed_operand(Field::Values, value, ": ")
            }),
            Piece::Properties => match self.take(Field::Options)? {
                AttrValue::Dict(entries) => self.joined(&entries, |p, it| p.entry(it, 0)),
                _ => None,
            },
            Piece::Ranges => {
                let (alignments, sizes) = (self.keys(Field::Alignments)?, op.values(Field::Values));
                require(alignments.len() == sizes.len())?;
                self.joined(alignments.into_iter().zip(sizes), |p, (alignment, size)| {
                    p.text(format_args!("align({alignment}) "))?;
                    p.operand(Field::Values, size)
                })
            }
            Piece::Returns => self.joined(op.returns(), Self::signature_result),
            Piece::Rows => self.rows(),
            Piece::Successor => {
                self.item(Printed::Successor(op.successors().nth(self.successors)?));
                self.successors += 1;
                Some(())
            }
            Piece::Unroll => match op.optional(Field::UnrollFactor) {
                Some(factor) => self.enclosed(("unroll(", ")"), [factor], |p, factor| {
                    p.operand(Field::UnrollFactor, factor)
                }),
                None if self.take(Field::Unroll).is_some() => self.text("unroll"),
                None => Some(()),
            },
            Piece::Workload => {
                let count = usize::try_from(self.take(Field::WorkloadCount)?.int()?).ok()?;
                self.params(0, self.arguments_of(0).get(..count)?)
            }
        }
    }

    fn described_params(&mut self) -> Held {
        let params = self.arguments_of(0);
        let Some(options) = self.take(Field::ParameterOptions) else {
            return self.params(0, &params);
        };
        let (AttrValue::Array(options), empty) = (options, AttrValue::Dict(Vec::new())) else {
            return None;
        };
        require(options.len() == params.len() && options.iter().any(|it| *it != empty))?;
        (self.signature, self.regions[0]) = (Some(0), Shown::Params);
        let described = params.into_iter().zip(options);
        self.enclosed(("(", ")"), described, |p, (param, options)| {
            p.param(param, true)?;
            match options {
                AttrValue::Dict(entries) if entries.is_empty() => Some(()),
                AttrValue::Dict(entries) => {
                    p.enclosed((" {", "}"), &entries, |p, it| p.entry(it, 1))
                }
                _ => None,
            }
        })
    }

    fn typed_operand(&mut self, field: Field, value: Value, colon: &str) -> Held {
        self.operand(field, value)?;
        self.text(colon)?;
        self.operand_type(value)
    }

    fn keys(&mut self, field: Field) -> Option<Vec<i64>> {
        self.take(field).map(|_| self.op.ints(field))
    }

    fn attribute_dictionary(&mut self) -> Held {
        let known = Spelling::in_mlir(self.kind).dictionary.iter();
        let present: Vec<_> = known.filter(|it| self.op.is_set(it.field)).collect();
        if present.is_empty() {
            return Some(());
        }
        self.enclosed(("{", "}"), present, |p, def| {
            p.text(format_args!("{} = ", def.field.name()))?;
            p.own_attribute(def)
        })
    }

    fn named_operands(&mut self) -> Held {
        let AttrValue::Array(keys) = self.take(Field::Names)? else {
            return None;
        };
        let keys = keys.iter().map(|key| match key {
            AttrValue::String(key) => Some(key),
            _ => None,
        });
        let (keys, values) = (
            keys.collect::<Option<Vec<_>>>()?,
            self.op.values(Field::Named),
        );
        require(keys.len() == values.len() && keys.is_sorted_by(|a, b| a < b))?;
        self.enclosed(
            ("{", "}"),
            keys.into_iter().zip(values),
            |p, (key, value)| {
                p.word(key)?;
                p.text(" = ")?;
                p.typed_operand(Field::Named, value, " : ")
            },
        )
    }

    fn carried(&mut self) -> Held {
        self.signature = Some(0);
        let (op, arguments) = (self.op, self.arguments_of(0));
        let carried = arguments.get(induction_count(self.kind)..)?;
        let as_carried = |value: Value| match value.defining_op() == Some(op) {
            true => carried[value.position()],
            false => value,
        };
        // Where a result's type mentions other results, the parser takes the carried type from it.
        let from_result = |position: usize| {
            let ty = (carried.len() == op.result_count()).then(|| op.result(position).ty())?;
            Some(ty.map(as_carried)).filter(|mapped| *mapped != ty)
        };
        let pairs = carried.iter().zip(op.values(Field::Inits)).enumerate();
        self.joined(pairs, |p, (position, (&own, init))| {
            p.name(own)?;
            p.text(" = ")?;
            p.operand(Field::Inits, init)?;
            p.text(" : ")?;
            p.typed.push(init);
            match from_result(position) {
                Some(ty) => require(own.ty() == ty).and(p.type_of(init))?,
                None => require(own.mlir_type() == init.mlir_type()).and(p.type_of(own))?,
            }
            p.place(own)
        })
    }

    /// Prints the items in braces, one to a line.
    fn lines(&mut self, count: usize, mut print: impl FnMut(&mut Self, usize) -> Held) -> Held {
        self.text("{")?;
        for position in 0..count {
            self.item(Printed::Line((position == 0).into()));
            print(self, position)?;
        }
        if count > 0 {
            self.item(Printed::Line(-1));
        }
        self.text("}")
    }

    fn cases(&mut self) -> Held {
        let keys = self.keys(Field::Cases)?;
        require(keys.len() + 1 == self.op.region_count())?;
        self.lines(keys.len() + 1, |p, position| {
            match keys.get(position) {
                Some(key) => p.text(format_args!("case {key} "))?,
                None => p.text("default ")?,
            }
            p.region(position)
        })
    }

    fn rows(&mut self) -> Held {
        let (keys, values) = (self.keys(Field::Cases)?, self.op.values(Field::Values));
        let width = self.op.result_count();
        require(width > 0 && values.len() == (keys.len() + 1) * width)?;
        let row = |p: &mut Self, position: usize| {
            let row = &values[position * width..][..width];
            p.enclosed(("(", ")"), row, |p, it| p.operand(Field::Values, *it))
        };
        self.lines(keys.len(), |p, position| {
            p.text(format_args!("{} = ", keys[position]))?;
            row(p, position)?;
            p.text(if position + 1 < keys.len() { "," } else { "" })
        })?;
        self.text(" default")?;
        row(self, keys.len())
    }

    fn compared(&mut self) -> Held {
        let arguments = self.arguments_of(0);
        if arguments.is_empty() {
            return self.text("()");
        }
        let (actual, expected) = arguments.split_at(arguments.len() / 2);
        let sides = [("actual", actual), ("expected", expected)];
        self.enclosed(("[", "]"), sides, |p, (side, values)| {
            p.text(side)?;
            p.params(0, values)
        })
    }

    /// It has a name only if a type or a predicate needs one.
    fn signature_result(&mut self, value: Value) -> Held {
        let is_in_type = |own: &Value| own.ty().mentions().any(|it| it == value);
        let mut predicates = self.predicates.iter();
        let is_mentioned = predicates.any(|it| it.arguments.contains(&Term::Value(value)))
            || self.own.iter().any(is_in_type);
        self.param(value, is_mentioned)
    }

    fn declared(&mut self) -> Held {
        let returns = self.op.returns();
        let (&first, parts) = returns.split_first()?;
        if matches!(self.kind, Kind::GlobalConstant | Kind::GlobalVariable) {
            let mentioned = dynamic_parts(&first.ty());
            require(mentioned.iter().map(|it| it.0).eq(parts.iter().copied()))?;
            require(mentioned.iter().all(|(part, ty)| part.ty() == *ty))?;
            self.unplaced = parts.to_vec();
        }
        self.signature_result(first)
    }

    fn first_type(&mut self) -> Held {
        let first = self.op.results().next()?;
        self.result_type(first)?;
        let parts = dynamic_parts(&first.ty());
        (self.op.results().skip(1))
            .try_for_each(|result| self.result_of_type(&parts.iter().find(|it| it.0 == result)?.1))
    }

    /// `%x : T, ...`, for each argument of the block whose type has a dynamic slot.
    pub(super) fn bound_arguments(&mut self) -> Held {
        self.arguments = self.own.len();
        let mut bound = self.own.clone();
        bound.retain(|it| it.mlir_type().slot_count() > 0);
        self.text(if bound.is_empty() { "" } else { " " })?;
        self.joined(bound, |p, value| {
            p.name(value)?;
            p.text(" : ")?;
            p.type_of(value)
        })
    }
}

/// Each value that a type mentions, once, with the type that its first place implies.
fn dynamic_parts(ty: &Ty) -> Vec<(Value, Ty)> {
    let dims = ty.shaped().into_iter().flat_map(|it| &it.dims);
    let extents = dims.filter_map(|it| it.value()).count();
    let mut parts: Vec<(Value, Ty)> = Vec::new();
    for (position, value) in ty.mentions().enumerate() {
        if parts.iter().all(|it| it.0 != value) {
            parts.push((
                value,
                if position < extents {
                    Ty::INDEX
                } else {
                    LAYOUT
                },
            ));
        }
    }
    parts
}
