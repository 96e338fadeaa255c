//! The named operands of `vector.decode` and `vector.encode`: scales, offsets and tables.

use super::{
    Format, Schema, refusal,
    schema::{Groups, Scale},
};
use crate::{
    emit::Emitter,
    values::{Extents, convert, element, extents, integer_to_float, lane_count},
};
use loom_dialects::{Diagnostic, Field, Lanewise, Op, Scalar, Text, Value};

struct Named {
    name: Text,
    source: Value,
    lowered: Value,
}

pub struct Operands<'a> {
    e: Emitter<'a>,
    op: Op,
    schema: &'a Schema,
    /// Of the logical numbers.
    shape: Extents,
    unused: Vec<Named>,
    /// The Loom type in which the affine steps are computed.
    pub working: Scalar,
}

impl<'a> Operands<'a> {
    /// `numbers` is the op's operand or result that is not the payload.
    pub fn new(
        e: &Emitter<'a>,
        op: Op,
        lowered: &[Value],
        schema: &'a Schema,
        numbers: Value,
    ) -> Result<Self, Diagnostic> {
        if lane_count(numbers) != schema.elements {
            let (count, ty) = (schema.elements, numbers.ty());
            return Err(refusal(
                op,
                format!("has a schema of {count} elements, but a `{ty}`"),
            ));
        }
        let named = op
            .named_operands()
            .into_iter()
            .zip(&lowered[op.operand_range(Field::Named)]);
        let named = named.map(|((name, source), &lowered)| Named {
            name,
            source,
            lowered,
        });
        // A power of two may be out of a narrow type's range when its product is not.
        let working = match schema.scale.map(|scale| scale.format) {
            Some(Format::PowerOfTwo) if element(numbers) != Scalar::F64 => Scalar::F32,
            _ => element(numbers),
        };
        Ok(Self {
            e: *e,
            op,
            schema,
            shape: extents(numbers),
            unused: named
                .filter(|it| Some(it.name.as_str()) != schema.redundant)
                .collect(),
            working,
        })
    }

    /// Passes `result` on, unless an operand has had no effect on it.
    pub fn finish(self, result: Value) -> Result<Value, Diagnostic> {
        match self.unused.first() {
            Some(Named { name, .. }) => Err(refusal(self.op, format!("has no use for `{name}`"))),
            None => Ok(result),
        }
    }

    fn take(&mut self, name: &str) -> Result<Named, Diagnostic> {
        let is_usable =
            |it: &Named| it.source.ty().as_vector().is_some() && lane_count(it.source) > 0;
        match self
            .unused
            .iter()
            .position(|it| it.name == name && is_usable(it))
        {
            Some(position) => Ok(self.unused.remove(position)),
            None => Err(refusal(self.op, format!("needs a vector named `{name}`"))),
        }
    }

    /// An operand's own numbers, in the working type.
    fn numbers(&mut self, name: &str, signed: bool) -> Result<Value, Diagnostic> {
        let Named {
            source, lowered, ..
        } = self.take(name)?;
        Ok(match element(source) {
            from if from.is_float() => convert(&self.e, lowered, from, self.working),
            _ => integer_to_float(&self.e, lowered, signed, self.working),
        })
    }

    pub fn codebook(&mut self) -> Result<Value, Diagnostic> {
        self.numbers("codebook", true)
    }

    /// Scales are lanes of their own type. Those of 8 bits may be packed into integers instead.
    pub fn scales(&mut self, format: Format) -> Result<Value, Diagnostic> {
        let Named {
            source, lowered, ..
        } = self.take("scale")?;
        let lane = element(source);
        let is_packed = format.bits() == 8 && lane.is_integer() && lane != Scalar::I1;
        if !is_packed && !format.holders().contains(&lane) {
            let reason = format!("has a `scale` of `{lane}`, which is not its `scale_format`");
            return Err(refusal(self.op, reason));
        }
        let count = lane_count(source) * (lane.bits() / format.bits()) as usize;
        let codes = self
            .e
            .bitcast(lowered, self.e.vector_ty(count, format.storage()));
        Ok(format.to_float(&self.e, codes, self.working))
    }

    /// Gives each logical lane the number of its group.
    fn spread(&self, name: &str, numbers: Value, groups: Groups) -> Result<Value, Diagnostic> {
        let columns = self.shape[self.shape.len() - 1];
        if self.shape.len() > 2 && !matches!(groups, Groups::Whole | Groups::Runs(_)) {
            return Err(refusal(self.op, "has rows and columns only up to rank 2"));
        }
        let group = |lane: usize| match groups {
            Groups::Whole => 0,
            Groups::Rows => lane / columns,
            Groups::Columns => lane % columns,
            Groups::Runs(length) => lane / length,
            Groups::Blocks([height, width]) => {
                lane / columns / height * columns.div_ceil(width) + lane % columns / width
            }
        };
        let (needed, given) = (
            group(self.schema.elements - 1) + 1,
            self.e.lanes(numbers).unwrap_or(1),
        );
        if given < needed {
            let reason = format!("needs {needed} values of `{name}`, but has {given}");
            return Err(refusal(self.op, reason));
        }
        Ok(self
            .e
            .shuffle(numbers, numbers, (0..self.schema.elements).map(group)))
    }

    /// The ops that take a code's number to its value, in order, each with its right operand.
    pub fn affine_steps(&mut self) -> Result<Vec<(Lanewise, Value)>, Diagnostic> {
        let Some(Scale {
            format,
            groups,
            has_zero_point,
            offset,
        }) = self.schema.scale
        else {
            return Ok(Vec::new());
        };
        let mut steps = Vec::new();
        if has_zero_point {
            let signed = !matches!(self.schema.format, Format::Integer { signed: false, .. });
            steps.push((
                Lanewise::Subf,
                "zero_point",
                self.numbers("zero_point", signed)?,
            ));
        }
        steps.push((Lanewise::Mulf, "scale", self.scales(format)?));
        if let Some(name) = offset {
            steps.push((Lanewise::Addf, name, self.numbers(name, true)?));
        }
        let spread = |(kind, name, numbers)| Ok((kind, self.spread(name, numbers, groups)?));
        steps.into_iter().map(spread).collect()
    }
}
