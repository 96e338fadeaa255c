//! `loom::assume` and `__builtin_assume`. A fact in Loom belongs to a value, so the variable that a
//! condition speaks of gets a new one.

use super::{Imported, Importer, Place, Val, emit::known, types::Number};
use crate::ast::NodeId;
use loom_dialects::{Field, Kind, Predicate, Term};
use std::iter::successors;

impl Importer<'_> {
    /// The condition is not evaluated. If `is_strict`, one that Loom cannot state is an error.
    pub(super) fn assume(&mut self, condition: NodeId, is_strict: bool) -> Imported {
        let node = self.ast.uncast(condition);
        if node.kind == "BinaryOperator" && node.op == "&&" {
            return node
                .present_children()
                .try_for_each(|it| self.assume(it, is_strict));
        }
        if self.ast.integer(condition).is_some_and(|it| it != 0)
            || self.try_assume(condition)?
            || !is_strict
        {
            return Ok(());
        }
        let message = "an assumption must compare a local integer with a value that has no side \
                       effects, or have the form 'n % CONSTANT == 0'";
        Err(self.error_at(node.at, message))
    }

    fn try_assume(&mut self, condition: NodeId) -> Imported<bool> {
        let node = self.ast.uncast(condition);
        let &[Some(left), Some(right)] = &node.children[..] else {
            return Ok(false);
        };
        let remainder = &self.ast[left];
        if node.op == "==" && remainder.op == "%" && self.ast.integer(right) == Some(0) {
            return self.assume_relation(remainder.child(0), "multiple_of", remainder.child(1));
        }
        let (forward, backward) = match node.op.as_str() {
            "<" => ("lt", "gt"),
            "<=" => ("le", "ge"),
            ">" => ("gt", "lt"),
            ">=" => ("ge", "le"),
            "==" => ("eq", "eq"),
            "!=" => ("ne", "ne"),
            _ => return Ok(false),
        };
        Ok(self.assume_relation(left, forward, right)?
            || self.assume_relation(right, backward, left)?)
    }

    fn assume_relation(
        &mut self,
        subject: NodeId,
        relation: &str,
        other: NodeId,
    ) -> Imported<bool> {
        let (variable, ty) = (self.ast.named(subject), self.ast[subject].ty);
        let binding = self.body.bindings.iter().rfind(|it| Some(it.0) == variable);
        let (Some((_, place @ Place::Variable(_))), Ok(number)) =
            (binding.cloned(), self.number_type(ty))
        else {
            return Ok(false);
        };
        // A cast may change the sign and nothing else.
        let operand = |it: &NodeId| (self.ast[*it].kind == "Cast").then(|| self.ast[*it].child(0));
        let keeps_bits = successors(Some(subject), operand)
            .all(|it| self.number_type(self.ast[it].ty).ok().map(Number::ty) == Some(number.ty()));
        if !keeps_bits || !number.ty().scalar().is_some_and(|it| it.is_integer()) {
            return Ok(false);
        }
        let Some(bound) = self.try_value(|this| Ok(this.value(other)?.one()))? else {
            return Ok(false);
        };
        let (value, literal) = (self.load(&place, ty)?.one(), known(bound.value));
        let order = |name: &str| {
            if number.is_signed {
                name.to_owned()
            } else {
                format!("u{name}")
            }
        };
        let (relation, arguments) = match (relation, literal) {
            // A predicate reads its value as signed, which keeps only the powers of two in it.
            ("multiple_of", Some(divisor @ 1..))
                if number.is_signed || divisor.count_ones() == 1 =>
            {
                (relation.to_owned(), vec![Term::Literal(divisor)])
            }
            ("multiple_of", _) => return Ok(false),
            ("lt" | "le", Some(limit @ 1..)) if !number.is_signed => {
                let last = limit - i64::from(relation == "lt");
                (
                    "range".to_owned(),
                    vec![Term::Literal(0), Term::Literal(last)],
                )
            }
            _ => {
                let is_equality = matches!(relation, "eq" | "ne");
                let term = literal
                    .filter(|it| *it >= 0 || number.is_signed)
                    .map(Term::Literal);
                let relation = if is_equality {
                    relation.to_owned()
                } else {
                    order(relation)
                };
                (relation, vec![term.unwrap_or(Term::Value(bound.value))])
            }
        };
        if known(value).is_some() {
            return Ok(true);
        }
        let arguments = [Term::Value(value)].into_iter().chain(arguments).collect();
        let predicate = Predicate::new(&relation, arguments).expect("it is a relation");
        let op = self.b.op(Kind::ScalarAssume).value(Field::Values, value);
        let assumed = op.predicates(vec![predicate]).finish_as(&value.ty());
        self.store(&place, ty, Val::One(assumed)).map(|()| true)
    }
}
