//! Well-formed types, agreement between types, literals and predicates.

use super::{Checked, Checker};
use crate::{
    Attachment, Field, Kind, Literal, Predicate, Relation, Scalar, Shaped, ShapedKind, Term, Ty,
    Value, limits, words::Word,
};

/// The type with the value itself in each dynamic slot: cheap, and enough to classify it.
pub fn outline(value: Value) -> Ty {
    value.mlir_type().to_loom(|| value)
}

pub fn fixed(term: Term) -> Option<i64> {
    match term {
        Term::Literal(literal) => Some(literal),
        Term::Value(_) => None,
    }
}

/// The number of elements, if every extent is a literal.
pub fn fixed_count(dims: &[Term]) -> Option<i128> {
    (dims.iter()).try_fold(1i128, |count, dim| {
        Some(count.saturating_mul(fixed(*dim)?.into()))
    })
}

/// A value for a message.
pub fn label(value: Value) -> String {
    (value.name()).map_or_else(|| "a value".to_owned(), |name| format!("`%{name}`"))
}

impl Checker {
    /// The type of a value that a constraint has shown to be shaped.
    pub(super) fn shape_of(self, value: Value) -> Shaped {
        match value.ty() {
            Ty::Shaped(shaped) => shaped,
            other => unreachable!("`{other}` passed the constraints of `{}`", self.kind.name()),
        }
    }

    pub(super) fn shape(self, field: Field) -> Shaped {
        self.shape_of(self.op.value(field))
    }

    pub(super) fn element_of(self, value: Value) -> Scalar {
        (outline(value).element()).expect("a constraint has shown a scalar or a shaped type")
    }

    pub(super) fn integer(self, field: Field) -> i64 {
        self.op
            .int(field)
            .expect("the record requires the attribute")
    }

    pub(super) fn same_extent(self, a: Term, b: Term) -> bool {
        a == b || !self.is_source && (a.value().is_some() || b.value().is_some())
    }

    pub(super) fn same_extents(self, a: &[Term], b: &[Term]) -> bool {
        a.len() == b.len() && a.iter().zip(b).all(|(a, b)| self.same_extent(*a, *b))
    }

    pub(super) fn same(self, a: &Ty, b: &Ty) -> bool {
        let (Ty::Shaped(a), Ty::Shaped(b), false) = (a, b, self.is_source) else {
            return a == b;
        };
        let is_dynamic = |it: &Shaped| matches!(it.attachment, Some(Attachment::Value(_)));
        let may_be_equal = || (is_dynamic(a) || is_dynamic(b)) && a.pointers() == b.pointers();
        (a.kind, a.element, a.align) == (b.kind, b.element, b.align)
            && self.same_extents(&a.dims, &b.dims)
            && (a.attachment == b.attachment || may_be_equal())
    }

    pub(super) fn has_type(self, value: Value, wanted: &Ty) -> Checked {
        let actual = value.ty();
        ensure!(
            self,
            self.same(&actual, wanted),
            "{} has type `{actual}`, but must have type `{wanted}`",
            label(value)
        );
        Ok(())
    }

    /// Checks that `value` has the type of `model`.
    pub(super) fn alike(self, model: Value, value: Value) -> Checked {
        let ty = model.mlir_type();
        match ty == value.mlir_type() && ty.slot_count() == 0 {
            true => Ok(()),
            false => self.has_type(value, &model.ty()),
        }
    }

    /// Checks that `value` is a vector of `element` with the extents of `model`.
    pub(super) fn has_lanes(self, value: Value, model: &Shaped, element: Scalar) -> Checked {
        let wanted = Shaped {
            element,
            ..model.clone()
        };
        self.has_type(value, &Ty::Shaped(wanted))
    }

    /// Checks that the results repeat the types of `values`.
    pub(super) fn passes_through(self, field: Field) -> Checked {
        let values = self.op.values(field);
        ensure!(
            self,
            !values.is_empty() && values.len() == self.op.result_count(),
            "needs at least one value, and one result for each"
        );
        (values.into_iter().zip(self.op.results())).try_for_each(|(a, b)| self.alike(a, b))
    }

    pub(super) fn duplicates(self) -> Checked {
        let values = self.op.values(Field::Values);
        let is_own = |ty: Ty| match self.kind {
            Kind::ViewDuplicateAll => ty.as_view().is_some(),
            _ => ty.as_vector().is_some(),
        };
        let is_part = |value: &Value| matches!(value.ty(), Ty::INDEX | Ty::Encoding(_));
        ensure!(
            self,
            values.split_last().is_some_and(|(last, parts)| {
                is_own(last.ty()) && !parts.is_empty() && parts.iter().all(is_part)
            }),
            "takes extents and layouts, and then the value whose type names them"
        );
        self.supplies("value", &values, &Vec::from_iter(self.op.results()))
    }

    /// Checks values that take the place of `formals`, whose types may mention each other.
    pub(super) fn supplies(self, what: &str, actuals: &[Value], formals: &[Value]) -> Checked {
        self.supplies_within(what, actuals, formals, (&[], &[]))
    }

    /// The same, where the types may also mention the first of `context`, which stand for the second.
    pub(super) fn supplies_within(
        self,
        what: &str,
        actuals: &[Value],
        formals: &[Value],
        context: (&[Value], &[Value]),
    ) -> Checked {
        self.counts(what, actuals.len(), formals.len())?;
        let substitute = |value: Value| {
            let pairs = formals.iter().zip(actuals);
            let mut pairs = pairs.chain(context.0.iter().zip(context.1));
            pairs.find(|it| *it.0 == value).map_or(value, |it| *it.1)
        };
        for (position, (actual, formal)) in actuals.iter().zip(formals).enumerate() {
            let (actual, wanted) = (actual.ty(), formal.ty().map(substitute));
            ensure!(
                self,
                self.same(&actual, &wanted),
                "{what} {position} has type `{actual}`, but `{wanted}` is expected"
            );
        }
        Ok(())
    }

    pub(super) fn counts(self, what: &str, given: usize, wanted: usize) -> Checked {
        let plural = if wanted == 1 { "" } else { "s" };
        ensure!(
            self,
            given == wanted,
            "expected {wanted} {what}{plural}, found {given}"
        );
        Ok(())
    }

    pub(super) fn own_types(self) -> Checked {
        ensure!(
            self,
            self.op.slots_are_bound(),
            "`slots` must bind each dynamic extent and layout to a value"
        );
        let later = self.op.regions().flat_map(|it| it.blocks().skip(1));
        for argument in later.flat_map(|block| block.arguments()) {
            ensure!(
                self,
                argument.mlir_type().slot_count() == 0 || argument.binder().is_some(),
                "a block whose arguments have dynamic extents must start with `cfg.bind`"
            );
            if argument.binder().is_none() {
                self.well_formed(argument)?;
            }
        }
        (self.op.own_values().into_iter()).try_for_each(|value| self.well_formed(value))
    }

    fn well_formed(self, value: Value) -> Checked {
        let ty = value.ty();
        let is_loom = match &ty {
            Ty::Shaped(shaped) => {
                let is_plain = shaped.attachment.is_none() && !shaped.dims.is_empty();
                (shaped.kind != ShapedKind::Vector || is_plain)
                    && (shaped.align)
                        .is_none_or(|it| it.is_power_of_two() && ty.as_view().is_some())
                    && shaped.dims.iter().all(|dim| fixed(*dim).unwrap_or(0) >= 0)
            }
            other => !matches!(other, Ty::Foreign(_)),
        };
        ensure!(self, is_loom, "`{}` is not a Loom type", value.mlir_type());
        ensure!(
            self,
            ty.object().is_none_or(|it| it.is_valid()),
            "a name in `{ty}` is empty or holds a NUL"
        );
        let Some(shaped) = ty.shaped() else {
            return Ok(());
        };
        for extent in shaped.dims.iter().filter_map(|dim| dim.value()) {
            ensure!(
                self,
                outline(extent) == Ty::INDEX,
                "an extent of `{ty}` has type `{}`, but must be an index",
                extent.ty()
            );
        }
        ensure!(
            self,
            fixed_count(&shaped.dims).is_none_or(|count| count <= i64::MAX.into()),
            "`{ty}` has more than 2^63 - 1 elements"
        );
        // An extent that is a value is judged once specialization has shown that the op is reached.
        let is_static = |vector: &&Shaped| fixed_count(&vector.dims).is_some();
        if let Some(message) = ty.as_vector().filter(is_static).and_then(limits::oversized) {
            return Err(self.error(message));
        }
        match shaped.encoding() {
            Some(Attachment::Static(encoding)) => self.attached(&encoding.decode(), shaped),
            Some(Attachment::Value(encoding)) => {
                ensure!(
                    self,
                    matches!(outline(encoding), Ty::Encoding(_)),
                    "the layout of `{ty}` has type `{}`, but must be an encoding",
                    encoding.ty()
                );
                Ok(())
            }
            None => Ok(()),
        }
    }

    /// Checks that a literal attribute, if it is present, suits a type.
    pub(super) fn literal(self, field: Field, ty: Scalar) -> Checked {
        (self.op.literal(field)).map_or(Ok(()), |literal| self.suits(literal, ty))
    }

    pub(super) fn suits(self, literal: Literal, ty: Scalar) -> Checked {
        let (low, high) = match ty {
            Scalar::I1 => (0, 1),
            Scalar::Offset => (0, i64::MAX),
            _ => (i64::MIN >> (64 - ty.bits()), i64::MAX >> (64 - ty.bits())),
        };
        match literal {
            Literal::Float(_) if ty.is_float() => {}
            Literal::Bool(_) if ty == Scalar::I1 => {}
            Literal::Int(value) if !ty.is_float() => ensure!(
                self,
                (low..=high).contains(&value),
                "{value} is outside the range of `{ty}`, {low} to {high}"
            ),
            _ => {
                let wanted = if ty.is_float() {
                    "a float such as `1.0`"
                } else {
                    "an integer"
                };
                return Err(self.error(format!("a literal of type `{ty}` must be {wanted}")));
            }
        }
        Ok(())
    }

    pub(super) fn predicates(self) -> Checked {
        if !(self.kind.def().attributes.iter()).any(|it| it.field == Field::Predicates) {
            return Ok(());
        }
        let predicates = self.op.decode_predicates();
        let is_whole = |it: &Predicate| it.arguments.len() == it.relation.arity();
        ensure!(
            self,
            (predicates.as_ref()).is_some_and(|list| list.iter().all(is_whole)),
            "`predicates` is malformed"
        );
        (predicates.iter().flatten()).try_for_each(|it| self.predicate(it))
    }

    fn predicate(self, predicate: &Predicate) -> Checked {
        use Relation::*;
        let (admits, what): (fn(Scalar) -> bool, _) = match predicate.relation {
            Eq | Ne => (|_| true, "numbers"),
            NotNan | NotInf | Finite => (Scalar::is_float, "floats"),
            Ult | Ule | Ugt | Uge => (Scalar::is_integer, "fixed-width integers"),
            _ => (|it| !it.is_float(), "integers, indices and offsets"),
        };
        // A register has no type of its own: its predicates are proven of the caller's values.
        let has_registers = self.op.is_in(crate::Dialect::Low);
        for value in predicate.arguments.iter().filter_map(|it| it.value()) {
            // An inserted check tests each lane of a vector against literals.
            let lanes = outline(value).as_vector().map(|it| it.element);
            let is_alone = predicate.arguments[1..]
                .iter()
                .all(|it| it.value().is_none());
            let lanes = lanes.filter(|_| is_alone && self.op.is_set(Field::Rule));
            ensure!(
                self,
                has_registers || outline(value).scalar().or(lanes).is_some_and(admits),
                "`{predicate}` applies to {what}, and not to `{}`",
                value.ty()
            );
        }
        match (predicate.relation, &predicate.arguments[..]) {
            (Range, [_, Term::Literal(low), Term::Literal(high)]) if self.is_source => {
                ensure!(self, low <= high, "the range of `{predicate}` is empty");
            }
            (MultipleOf, [_, Term::Literal(divisor)]) => {
                ensure!(
                    self,
                    *divisor > 0,
                    "the divisor of `{predicate}` must be positive"
                );
            }
            _ => {}
        }
        Ok(())
    }

    pub(super) fn power_of_two(self, what: &str, value: Option<i64>) -> Checked {
        let value = value.unwrap_or(1);
        ensure!(
            self,
            value > 0 && value.count_ones() == 1,
            "{what} must be a power of two, and not {value}"
        );
        Ok(())
    }

    /// Checks that an enum, if it is present, is one of the cases that this op allows.
    pub(super) fn one_of<T: Word>(self, field: Field, allowed: &[T]) -> Checked {
        let word = T::at(self.op, field).unwrap_or(allowed[0]);
        ensure!(
            self,
            allowed.contains(&word),
            "`{}` cannot be `{word}` here, only `{}`",
            field.name(),
            Vec::from_iter(allowed.iter().map(T::to_string)).join("`, `")
        );
        Ok(())
    }

    pub(super) fn is_handle(self, value: Value, spelling: &str) -> Checked {
        self.has_type(value, &Ty::Opaque(spelling.to_owned()))
    }
}
