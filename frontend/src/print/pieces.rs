//! The syntax that is written by hand.

use super::{Printer, elements::Subject};
use crate::spelling::{Piece, Spelling};
use loom_dialects::{AttrValue, Field, Kind, Op, Term, Value};

impl Subject<'_> {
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
}

/// Whether a type or a predicate of the op names the value.
fn is_mentioned(op: Op, value: Value) -> bool {
    let is_in_type = |own: &Value| own.ty().mentions().any(|it| it == value);
    (op.predicates().iter()).any(|it| it.arguments.contains(&Term::Value(value)))
        || op.own_values().iter().any(is_in_type)
}

impl Printer {
    pub(super) fn piece(&mut self, subject: &mut Subject, piece: Piece) {
        let op = subject.op;
        match piece {
            Piece::Assembly => {
                self.close_signature(subject);
                self.region(op.region(0));
            }
            Piece::Attrs => self.attribute_dictionary(subject),
            Piece::Carried => self.carried(subject),
            Piece::CaseSuccessors => {
                subject.successors = op.successors().len().saturating_sub(1);
                self.joined(op.successors().take(subject.successors), Self::successor);
            }
            Piece::Cases => self.cases(op),
            Piece::Compared => self.compared(subject),
            Piece::Declared => {
                self.open_signature(subject, 0);
                let may_be_named = op.is(Kind::ConfigDecl);
                self.joined(op.returns().into_iter().take(1), |p, value| {
                    p.signature_result(op, value, may_be_named);
                });
            }
            Piece::DescribedParams => self.described_params(subject),
            Piece::FirstType => self.result_types(subject, 0, 1),
            Piece::Induction => {
                let arguments = subject.arguments(0);
                self.names.pick_params(arguments.iter().copied());
                self.joined(arguments.into_iter().take(1), Self::definition);
            }
            Piece::Named => self.enclosed(('{', '}'), op.named_operands(), |p, (key, value)| {
                p.out += &key;
                p.out += " = ";
                p.typed(value, " : ");
            }),
            Piece::Passed => self.joined(op.values(Field::Values), |p, it| p.typed(it, ": ")),
            Piece::Properties => {
                if let Some(AttrValue::Dict(mut entries)) =
                    op.attr(Field::Options).map(|it| it.decode())
                {
                    // Upstream's order: `element_format`, `payload_packing`, `affine`.
                    entries.sort_by_key(|entry| entry.0 == "affine");
                    self.entries(&entries);
                }
            }
            Piece::Ranges => {
                let ranges = (op.ints(Field::Alignments).into_iter()).zip(op.values(Field::Values));
                self.joined(ranges, |p, (alignment, bytes)| {
                    p.out += &format!("align({alignment}) ");
                    p.value(bytes);
                });
            }
            Piece::Returns => self.returns(subject),
            Piece::Rows => self.rows(op),
            Piece::Successor => {
                self.joined(op.successors().nth(subject.successors), Self::successor);
                subject.successors += 1;
            }
            Piece::Unroll => {
                let factor = op.optional(Field::UnrollFactor);
                if factor.is_some() || op.is_set(Field::Unroll) {
                    self.out += "unroll";
                }
                if factor.is_some() {
                    self.enclosed(('(', ')'), factor, Self::value);
                }
            }
            Piece::Workload => {
                self.open_signature(subject, 0);
                let count = op.int(Field::WorkloadCount).unwrap_or(0) as usize;
                self.param_list(subject.arguments(0).into_iter().take(count));
            }
        }
    }

    fn described_params(&mut self, subject: &mut Subject) {
        self.open_signature(subject, 0);
        let options = subject.op.attr(Field::ParameterOptions);
        let mut options = options.and_then(|it| it.elements()).into_iter().flatten();
        self.enclosed(('(', ')'), subject.arguments(0), |p, param| {
            p.param(param);
            let own = options.next().map(|it| it.decode());
            if let Some(own) = own.filter(|it| *it != AttrValue::Dict(Vec::new())) {
                p.out.push(' ');
                p.attribute(&own);
            }
        });
    }

    fn typed(&mut self, value: Value, colon: &str) {
        self.value(value);
        self.out += colon;
        self.type_of(value);
    }

    fn attribute_dictionary(&mut self, subject: &Subject) {
        let op = subject.op;
        let known = op
            .kind()
            .iter()
            .flat_map(|it| &Spelling::of(*it).dictionary)
            .collect::<Vec<_>>();
        let mut present = known
            .into_iter()
            .filter(|it| op.is_set(it.field))
            .peekable();
        if present.peek().is_some() {
            self.enclosed(('{', '}'), present, |p, def| {
                p.out += def.field.name();
                p.out += " = ";
                p.own_attribute(subject, def);
            });
        }
    }

    fn carried(&mut self, subject: &Subject) {
        let arguments = subject.arguments(0);
        let is_counted = subject.op.is(Kind::ScfFor);
        if !is_counted {
            self.names.pick_params(arguments.iter().copied());
        }
        let carried = arguments.into_iter().skip(is_counted.into());
        self.joined(
            carried.zip(subject.op.values(Field::Inits)),
            |p, (own, init)| {
                p.definition(own);
                p.out += " = ";
                p.typed(init, " : ");
            },
        );
    }

    /// Prints the items in braces, one to a line.
    fn lines<T>(&mut self, items: impl IntoIterator<Item = T>, print: impl Fn(&mut Self, T)) {
        self.out += "{\n";
        self.indent += 1;
        for item in items {
            self.start_line();
            print(self, item);
            self.out.push('\n');
        }
        self.indent -= 1;
        self.start_line();
        self.out.push('}');
    }

    fn cases(&mut self, op: Op) {
        let keys = op.ints(Field::Cases);
        self.lines(op.regions().enumerate(), |p, (position, region)| {
            match keys.get(position) {
                Some(key) => p.out += &format!("case {key} "),
                None => p.out += "default ",
            }
            p.region(region);
        });
    }

    fn rows(&mut self, op: Op) {
        let (keys, values) = (op.ints(Field::Cases), op.values(Field::Values));
        let mut rows = values.chunks(op.result_count().max(1));
        let default = rows.next_back().unwrap_or_default();
        self.lines(keys.iter().zip(rows), |p, (key, row)| {
            p.out += &format!("{key} = ");
            p.enclosed(('(', ')'), row.iter().copied(), Self::value);
            if Some(key) != keys.last() {
                p.out.push(',');
            }
        });
        self.out += " default";
        self.enclosed(('(', ')'), default.iter().copied(), Self::value);
    }

    fn compared(&mut self, subject: &mut Subject) {
        let arguments = subject.arguments(0);
        if arguments.is_empty() {
            return self.out += "()";
        }
        self.open_signature(subject, 0);
        let (actual, expected) = arguments.split_at(arguments.len() / 2);
        let sides = [("actual", actual), ("expected", expected)];
        self.enclosed(('[', ']'), sides, |p, (side, values)| {
            p.out += side;
            p.param_list(values.iter().copied());
        });
    }

    fn signature_result(&mut self, op: Op, value: Value, may_be_named: bool) {
        match may_be_named && value.name().is_some() || is_mentioned(op, value) {
            true => self.param(value),
            false => self.type_of(value),
        }
    }

    fn returns(&mut self, subject: &mut Subject) {
        let op = subject.op;
        if op.is(Kind::CheckInvoke) {
            self.open_signature(subject, 0);
        }
        let params = subject.arguments(0);
        self.joined(
            op.returns().into_iter().enumerate(),
            |p, (position, value)| match subject.tie(position).and_then(|it| params.get(it)) {
                Some(tied) => {
                    p.definition(*tied);
                    p.out += " as ";
                    p.type_of(value);
                }
                None => p.signature_result(op, value, true),
            },
        );
    }
}
