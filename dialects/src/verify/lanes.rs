//! The `scalar` and `index` dialects, and the vector ops that work lane by lane.

use super::{Checked, Checker};
use crate::{
    Dialect, Field, Flags, Kind, Lanewise, Scalar, Trait,
    words::{AtomicKind, Combiner, GeluForm},
};

impl Checker {
    pub(super) fn lanewise(self, meaning: Lanewise) -> Checked {
        let op = self.op;
        if meaning == Lanewise::Geluf {
            ensure!(
                self,
                op.is_set(Field::Scale) == (GeluForm::of(op) == GeluForm::Logistic),
                "the form `logistic`, and no other, takes a `scale`"
            );
        }
        if self.kind.has(Trait::SameOperandsAndResultType) {
            return Ok(());
        }
        let (source, result) = (op.operand(0), op.result(0));
        if self.kind.dialect() == Dialect::Vector {
            let shape = self.shape_of(source);
            (op.results()).try_for_each(|it| self.has_lanes(it, &shape, self.element_of(it)))?;
        }
        let (from, to) = (self.element_of(source), self.element_of(result));
        match meaning {
            Lanewise::Extf | Lanewise::Extsi | Lanewise::Extui => {
                ensure!(
                    self,
                    to.bits() > from.bits(),
                    "`{to}` is not wider than `{from}`"
                );
            }
            Lanewise::Fptrunc | Lanewise::Trunci => {
                ensure!(
                    self,
                    to.bits() < from.bits(),
                    "`{to}` is not narrower than `{from}`"
                );
            }
            Lanewise::IndexCast => ensure!(
                self,
                from.is_address() || to.is_address(),
                "one of `{from}` and `{to}` must be `index` or `offset`"
            ),
            Lanewise::Extractu | Lanewise::Extracts => self.bit_field(from, to)?,
            Lanewise::Ldexpf if self.kind.dialect() == Dialect::Vector => {
                self.has_lanes(op.operand(1), &self.shape_of(source), Scalar::I32)?;
                self.alike(source, result)?;
            }
            Lanewise::Ldexpf | Lanewise::Frexpf => self.alike(source, result)?,
            Lanewise::Addcarryui | Lanewise::Subborrowui => {
                self.alike(source, op.operand(1))?;
                self.alike(source, result)?;
            }
            _ => {}
        }
        Ok(())
    }

    /// Checks a field that lies within `word`, and whose value has the type `value`.
    pub(super) fn bit_field(self, word: Scalar, value: Scalar) -> Checked {
        let (offset, width) = (self.integer(Field::Offset), self.integer(Field::Width));
        ensure!(
            self,
            offset >= 0 && width > 0 && offset.saturating_add(width) <= word.bits().into(),
            "a field of {width} bits at bit {offset} does not lie within `{word}`"
        );
        self.holds_bits(value, width)
    }

    pub(super) fn holds_bits(self, ty: Scalar, width: i64) -> Checked {
        ensure!(
            self,
            (1..=ty.bits().into()).contains(&width),
            "`{ty}` cannot hold a field of {width} bits"
        );
        Ok(())
    }

    /// Checks that the op's combining or atomic kind, and its flags, suit an element type.
    pub(super) fn combines(self, element: Scalar) -> Checked {
        let kind = self.op.word(Field::Kind);
        let is_float = Combiner::find(self.op)
            .map_or_else(|| AtomicKind::of(self.op).is_float(), Combiner::is_float);
        let (suits, wanted) = match is_float {
            true => (element.is_float(), "floats"),
            false => (element.is_integer(), "fixed-width integers"),
        };
        ensure!(
            self,
            suits,
            "`{kind}` works on {wanted}, and not on `{element}`"
        );
        let flags = self.op.flags();
        let applies = element.is_float() && (kind == "addf" || !flags.has(Flags::NOFTZ));
        ensure!(
            self,
            flags == Flags::NONE || flags == Flags::ROOT_IN_BOUNDS || applies,
            "`{flags}` does not apply to `{kind}`"
        );
        Ok(())
    }

    /// The ops of the small dialects.
    pub(super) fn scalar(self) -> Checked {
        match self.kind {
            Kind::IndexAssume | Kind::ScalarAssume | Kind::SanitizerAssertValue => {
                self.passes_through(Field::Values)
            }
            Kind::ScalarBitcast => {
                let (from, to) = (self.op.operand(0), self.op.result(0));
                let (from, to) = (self.element_of(from), self.element_of(to));
                ensure!(
                    self,
                    from.bits() == to.bits(),
                    "`{from}` and `{to}` differ in width"
                );
                Ok(())
            }
            Kind::SanitizerAssertLayout => self.refinement(),
            Kind::SanitizerRaceSync => self.barrier(),
            _ => self.takes_no_arguments(),
        }
    }
}
