//! Matrix fragments: their loads and stores, and their products.

use super::{
    Outcome, Walk, element_of,
    index::{Interval, Linear},
    lanes_of,
    memory::View,
    unsupported,
};
use crate::{
    emit::{
        Emitter,
        machine::{self, AddressSpace, Coordinate},
    },
    matrix::{Format, Layout, MatrixInstruction, Operand, Position, Product, instructions_of},
    values,
};
use loom_dialects::{AttrValue, Diagnostic, Field, Flags, Op, Scalar, Value, words::Role};
use loom_passes::Fragment;
use std::collections::BTreeSet;

/// A matrix in memory, with the layout and the element type of its fragment.
pub(super) struct Tile {
    pub shape: Position,
    pub layout: Layout,
    element: Scalar,
}

pub(super) fn role_of(fragment: &Fragment) -> Operand {
    fragment.role.into()
}

/// The format of a factor, and whether it is the unsigned or E5M2 variant.
pub(super) fn format_of(op: Op, fragment: &Fragment, element: Scalar) -> Outcome<(Format, bool)> {
    let schema = fragment.schema.map(|it| it.decode());
    let has_scales = fragment
        .origin
        .named_operands()
        .iter()
        .any(|it| it.0 != "schema");
    let is_plain = |key| {
        schema
            .as_ref()
            .and_then(|it| it.get(key)?.text())
            .is_none_or(|it| it == "none")
    };
    if has_scales || !["affine", "codebook", "sparsity"].into_iter().all(is_plain) {
        return Err(unsupported(
            op,
            "a factor is scaled or sparse; decode it first",
        ));
    }
    let named = match &schema {
        Some(schema @ AttrValue::Family(name, _)) => {
            let short = name.strip_prefix("encoding.");
            schema
                .get("element_format")
                .and_then(AttrValue::text)
                .or(short)
        }
        _ => None,
    };
    Ok(match named.unwrap_or(element.name()) {
        "f32" => (Format::F32, false),
        "f16" => (Format::F16, false),
        "bf16" => (Format::BF16, false),
        "f8E4M3" | "f8e4m3" | "f8e4m3fn" => (Format::F8, false),
        "f8E5M2" | "f8e5m2" | "bf8" => (Format::F8, true),
        "i8" => (Format::I8, false),
        "u8" => (Format::I8, true),
        "i4" => (Format::I4, false),
        "u4" => (Format::I4, true),
        other => {
            let advice = "packed words need a schema with their `element_format`";
            return Err(op.error(format!(
                "no matrix instruction multiplies `{other}`; {advice}"
            )));
        }
    })
}

impl Walk<'_> {
    pub(super) fn fragment(&self, op: Op, value: Value) -> Outcome<Fragment> {
        let fragment = self.facts.fragment(value).ok_or_else(|| {
            let name = value
                .name()
                .map_or("an operand".into(), |name| format!("`%{name}`"));
            op.error(format!(
                "{name} is not known to be a fragment here; mark it with `vector.fragment`"
            ))
        })?;
        match fragment.blocks {
            1 => Ok(fragment),
            _ => Err(unsupported(op, "a fragment holds several matrices")),
        }
    }

    /// The first instruction that is `wanted`. The error names the processors that have one.
    fn instruction(
        &self,
        op: Op,
        what: &str,
        wanted: impl Fn(&MatrixInstruction) -> bool,
    ) -> Outcome<MatrixInstruction> {
        let found = self
            .kernel
            .matrix_instructions()
            .iter()
            .find(|it| wanted(it))
            .cloned();
        found.ok_or_else(|| self.missing_instruction(op, what, wanted))
    }

    fn missing_instruction(
        &self,
        op: Op,
        what: &str,
        wanted: impl Fn(&MatrixInstruction) -> bool,
    ) -> Diagnostic {
        let (name, lanes) = (self.kernel.processor.name, self.kernel.subgroup_size());
        let own = self.kernel.machine.signature().layouts.unit;
        if instructions_of(own, lanes).iter().any(&wanted) {
            return op.error(format!(
                "`{}`: the kernel depends on the lane layouts of the target that it is pinned to, \
                 and on {name} a {what} has another",
                op.name()
            ));
        }
        let mut message = format!("`{}`: {name} in wave{lanes} has no {what}", op.name());
        for size in [32, 64] {
            let others = loom_processors::names(|it| {
                let instructions = instructions_of(it.matrix, size);
                it.subgroup_sizes.contains(&size) && instructions.iter().any(&wanted)
            });
            if !others.is_empty() {
                message.push_str(&format!("; in wave{size} it exists on {others}"));
            }
        }
        op.error(message)
    }

    /// The layout in which a lane holds `count` elements of a matrix.
    fn layout(&self, op: Op, role: Operand, shape: Position, count: usize) -> Outcome<Layout> {
        let name = ["lhs", "rhs", "result"][role as usize];
        let what = format!(
            "{}x{} {name} fragment with {count} elements in each lane",
            shape[0], shape[1]
        );
        let fits = |it: &MatrixInstruction| {
            it.shape(role) == shape && it.layout(role).elements.len() == count
        };
        let own = self.kernel.matrix_instructions().iter();
        let sizes = own.filter(|it| it.shape(role) == shape);
        let sizes = BTreeSet::from_iter(sizes.map(|it| it.layout(role).elements.len()));
        let unit = self.kernel.machine.signature().layouts.unit;
        let lanes = self.kernel.subgroup_size();
        // If the unit has it, only the kernel's pin stands in the way.
        if !(sizes.is_empty()
            || sizes.contains(&count)
            || instructions_of(unit, lanes).iter().any(fits))
        {
            let sizes = Vec::from_iter(sizes.iter().map(usize::to_string)).join(" or ");
            return Err(op.error(format!(
                "`{}`: on {} in wave{lanes}, a {}x{} {name} fragment has {sizes} elements in each lane, and not {count}",
                op.name(),
                self.kernel.processor.name,
                shape[0],
                shape[1]
            )));
        }
        Ok(self.instruction(op, &what, fits)?.layout(role).clone())
    }

    /// The layout of a value that is known to be a fragment, and holds one element in each lane.
    pub(super) fn layout_of(&self, op: Op, value: Value) -> Outcome<Layout> {
        let fragment = self.fragment(op, value)?;
        let count = lanes_of(&value.ty()).unwrap_or(1);
        self.layout(
            op,
            role_of(&fragment),
            [fragment.rows, fragment.columns],
            count,
        )
    }

    /// The row and the column that this lane adds to each element's.
    pub(super) fn lane_position(&mut self, e: &Emitter, layout: &Layout) -> [Linear; 2] {
        let lane = self.coordinate(e, Coordinate::Lane);
        let bits = &layout.lane_bits;
        let mut position = [Linear::from(0), Linear::from(0)];
        let mut low = 0;
        while low < bits.len() {
            // A run of bits whose weights double is one field of the lane's number.
            let doubles = |bit: &usize| bits[*bit] == bits[*bit - 1].map(|weight| 2 * weight);
            let width = 1 + (low + 1..bits.len()).take_while(doubles).count();
            let field = self.integers.quotient(e, &lane, &(1 << low).into());
            let field = self.integers.remainder(e, &field, &(1 << width).into());
            position = [0, 1].map(|axis| position[axis].plus(&field.times(bits[low][axis])));
            low += width;
        }
        position
    }

    /// Where this lane's elements of the tile at `origin` lie, without the padding.
    pub(super) fn tile_positions(
        &mut self,
        e: &Emitter,
        view: &View,
        layout: &Layout,
        origin: &[Linear],
    ) -> Vec<Linear> {
        let rank = origin.len();
        let mut subscripts = origin.to_vec();
        for (subscript, own) in subscripts[rank - 2..]
            .iter_mut()
            .zip(self.lane_position(e, layout))
        {
            *subscript = subscript.plus(&own);
        }
        let first = self.position(e, view, &subscripts, true);
        let [down, across] = [&view.strides[rank - 2], &view.strides[rank - 1]];
        let elements = layout.elements.iter().flatten();
        elements
            .map(|[row, column]| first.plus(&down.times(*row)).plus(&across.times(*column)))
            .collect()
    }

    /// The matrix that a fragment's load or store moves.
    pub(super) fn accessed_tile(&self, op: Op, view: &View) -> Outcome<Tile> {
        let data = op.optional(Field::Value).unwrap_or_else(|| op.result(0));
        let (element, lanes) = (element_of(data), lanes_of(&data.ty()).unwrap_or(1));
        let shape = op.values(Field::Shape);
        let extent = |it: Option<Value>| it.map_or(Some(1), |it| self.linear(it).as_constant());
        let (Some(1), Some(rows), Some(columns), 2..) = (
            extent(op.optional(Field::Blocks)),
            extent(op.optional(Field::Rows).or(shape.first().copied())),
            extent(op.optional(Field::Columns).or(shape.last().copied())),
            view.extents.len(),
        ) else {
            return Err(unsupported(
                op,
                "it needs one matrix of a constant shape, in a view of two or more axes",
            ));
        };
        let role = Operand::from(Role::of(op));
        if op.named_operands().iter().any(|it| it.0 != "schema") {
            return Err(unsupported(op, "the fragment is scaled; decode it first"));
        }
        // The words of a factor hold narrower elements as they lie in memory.
        let is_packed = role != Operand::Accumulator
            && element == Scalar::I32
            && (8..32).contains(&view.element.bits());
        let (element, count) = match is_packed {
            true => (view.element, lanes * 4 / view.element.bytes() as usize),
            false => (element, lanes),
        };
        let layout = self.layout(op, role, [rows, columns], count)?;
        Ok(Tile {
            shape: [rows, columns],
            layout,
            element,
        })
    }

    pub(super) fn fragment_access(&mut self, e: &Emitter, op: Op) -> Outcome {
        let view = self.view(op.value(Field::View));
        let stored = op.optional(Field::Value);
        let data = stored.unwrap_or_else(|| op.result(0));
        let Tile {
            layout,
            element,
            shape,
        } = self.accessed_tile(op, &view)?;
        let count = layout.elements.len();
        let positions =
            |walk: &mut Self| walk.tile_positions(e, &view, &layout, &walk.subscripts(op));
        match stored {
            Some(value) => {
                let positions = positions(self);
                let vector = e.bitcast(self.number(e, value), e.vector_ty(count, element));
                let vector = convert(
                    e,
                    op,
                    without_padding(e, &layout, vector),
                    [element, view.element],
                )?;
                self.store_elements(e, op, &view, (vector, &positions));
            }
            None => {
                let is_factor = Operand::from(Role::of(op)) != Operand::Accumulator;
                let shared = is_factor.then(|| self.load_together(e, op, &view, &layout));
                let vector = shared.flatten().unwrap_or_else(|| {
                    let positions = positions(self);
                    self.load_elements(e, op, &view, &positions)
                });
                let vector =
                    with_padding(e, &layout, convert(e, op, vector, [view.element, element])?);
                let mut vector = e.bitcast(vector, super::number_type(e, &data.ty()));
                if e.machine().reads_tiles()
                    && element == view.element
                    && let Some(tile) = self.whole_tile(e, op, &view, shape)
                {
                    vector = e.machine().note_tile(e, vector, tile);
                }
                self.define(e, data, vector);
            }
        }
        Ok(())
    }

    /// What a load reads, if the subgroup could read it as one.
    fn whole_tile(
        &mut self,
        e: &Emitter,
        op: Op,
        view: &View,
        shape: [i64; 2],
    ) -> Option<machine::Tile> {
        let is_plain = self.sanitizer.is_none() && !op.flags().has(Flags::VOLATILE);
        let is_shared = matches!(
            view.buffer.space,
            AddressSpace::Global | AddressSpace::Workgroup
        );
        (is_plain && is_shared && self.converged && view.buffer.stage.is_none()).then_some(())?;
        self.lanes_agree_on(op.operands()).then_some(())?;
        let [down, across] = view.strides.last_chunk()?;
        let is_row_major = across.as_constant() == Some(1);
        let (pitch, step) = if is_row_major {
            (down, across)
        } else {
            (across, down)
        };
        let pitch = pitch.times(view.element.bytes().into());
        let first = self.position(e, view, &self.subscripts(op), true);
        let suits = step.as_constant() == Some(1)
            && pitch.range().within(Interval::new(0, i32::MAX.into()))
            && pitch.divisor().is_multiple_of(machine::Tile::ALIGNMENT)
            && view.alignment_at(&first) >= machine::Tile::ALIGNMENT;
        suits.then(|| machine::Tile {
            start: self.element_address(e, view, &first).0,
            pitch: self.integers.low_word(e, &pitch),
            is_row_major,
            role: Role::of(op).into(),
            shape,
            bits: view.element.bits(),
        })
    }

    pub(super) fn mma(&mut self, e: &Emitter, op: Op) -> Outcome {
        let [lhs, rhs, init] = [Field::Lhs, Field::Rhs, Field::Init].map(|it| op.value(it));
        let (a, b) = (self.fragment(op, lhs)?, self.fragment(op, rhs)?);
        let ((format, alternate_a), (other, alternate_b)) = (
            format_of(op, &a, element_of(lhs))?,
            format_of(op, &b, element_of(rhs))?,
        );
        if (role_of(&a), role_of(&b)) != (Operand::Lhs, Operand::Rhs)
            || a.columns != b.rows
            || format != other
        {
            return Err(op.error("`vector.mma` needs an `lhs` and an `rhs` fragment of one format and one inner extent"));
        }
        let (alternate, saturate) = ([alternate_a, alternate_b], op.flags().has(Flags::SATURATE));
        let is_integer = matches!(format, Format::I8 | Format::I4);
        let needs_modes = saturate || (is_integer && alternate != [false; 2]);
        let bits =
            |value: Value| lanes_of(&value.ty()).unwrap_or(1) * element_of(value).bits() as usize;
        let what = format!(
            "{}x{}x{} product of `{}` and `{}` into `{}`{}",
            a.rows,
            b.columns,
            a.columns,
            lhs.ty(),
            rhs.ty(),
            init.ty(),
            if needs_modes {
                " that is unsigned or saturates"
            } else {
                ""
            }
        );
        let instruction = self.instruction(op, &what, |it| {
            let count = |role| it.layout(role).elements.len();
            (it.m, it.n, it.k, it.format, it.accumulator)
                == (a.rows, b.columns, a.columns, format, element_of(init))
                && [bits(lhs), bits(rhs)]
                    == [Operand::Lhs, Operand::Rhs].map(|role| count(role) * format.bits() as usize)
                && lanes_of(&init.ty()) == Some(count(Operand::Accumulator))
                && (!needs_modes || (is_integer && it.has_integer_modes))
        })?;
        let held = match format {
            Format::F32 => Scalar::F32,
            Format::F16 => Scalar::F16,
            Format::BF16 => Scalar::BF16,
            Format::F8 | Format::I8 | Format::I4 => Scalar::I32,
        };
        let factors = [lhs, rhs].map(|it| {
            e.bitcast(
                self.number(e, it),
                e.vector_ty(bits(it) / held.bits() as usize, held),
            )
        });
        let accumulator = self.number(e, init);
        let product = Product {
            instruction: &instruction,
            factors,
            alternate,
            accumulator,
            saturate,
        };
        self.define(e, op.result(0), e.machine().multiply_matrices(e, &product));
        Ok(())
    }
}

pub fn convert(e: &Emitter, op: Op, vector: Value, [from, to]: [Scalar; 2]) -> Outcome<Value> {
    match (from.is_float(), to.is_float()) {
        _ if from == to => Ok(vector),
        (true, true) => Ok(values::convert(e, vector, from, to)),
        _ => Err(unsupported(
            op,
            &format!("it converts only between floats, and not `{from}` to `{to}`"),
        )),
    }
}

pub fn without_padding(e: &Emitter, layout: &Layout, vector: Value) -> Value {
    let kept = layout
        .elements
        .iter()
        .enumerate()
        .filter(|it| it.1.is_some());
    e.shuffle(vector, vector, kept.map(|it| it.0))
}

/// Padding is zero.
pub fn with_padding(e: &Emitter, layout: &Layout, vector: Value) -> Value {
    let count = layout.elements.iter().flatten().count();
    let mut next = 0..;
    let lanes = layout
        .elements
        .iter()
        .map(|it| it.and_then(|_| next.next()).unwrap_or(count));
    e.shuffle(vector, e.int_like(vector, 0), lanes)
}
