//! The bytes that an op accesses. Its subscripts are checked on the way, since positions are
//! computed on the assumption that they lie in the view.

use super::{
    failure::{Operand, constants},
    name_of,
    survey::{Touch, touches},
};
use crate::{
    emit::{
        Emitter,
        machine::{AddressSpace, Coordinate},
    },
    walk::{
        Outcome, Walk,
        index::Linear,
        lanes_of,
        memory::{Buffer, View},
    },
};
use loom_dialects::{
    Field, Kind, Op, Value,
    words::IntPredicate::{Ne, Sle, Ult},
};
use loom_sanitizer::{Accessed, SanitizerCheck, SanitizerSite, SanitizerSpace};

/// What an op does to one of its operands. Offsets count bytes from the base of the buffer.
#[derive(Clone)]
pub struct Region {
    pub op: Op,
    pub touch: Touch,
    pub buffer: Buffer,
    /// That of the view or the buffer.
    pub name: String,
    pub element_bytes: i64,
    pub alignment: u64,
    /// An `i1` for the whole access, or one for each of `elements`.
    pub mask: Option<Value>,
    /// The first byte, and the distance past the last. `None` if each element counts by itself.
    pub hull: Option<(Linear, Linear)>,
    /// The first byte of each element that the invocation accesses. `None` if that is the whole hull.
    pub elements: Option<Vec<Linear>>,
    /// An `i1`: whether another lane writes the same, as the layout of a fragment has it.
    pub is_replica: Option<Value>,
}

impl Region {
    fn of(op: Op, (value, touch): (Value, Touch), buffer: Buffer) -> Self {
        Self {
            op,
            touch,
            buffer,
            name: name_of(value, "its view"),
            element_bytes: 1,
            alignment: 1,
            mask: None,
            hull: None,
            elements: None,
            is_replica: None,
        }
    }

    fn of_view(op: Op, touched: (Value, Touch), view: &View) -> Self {
        let element_bytes = view.element.bytes();
        Self {
            element_bytes: element_bytes.into(),
            alignment: match touched.1.atomic {
                true => element_bytes.into(),
                false => view.alignment,
            },
            ..Self::of(op, touched, view.buffer.clone())
        }
    }

    /// Whether the op asks for the checks itself, and accesses nothing.
    pub fn is_asserted(&self) -> bool {
        self.op.is(Kind::SanitizerAssertAccess) || self.op.is(Kind::SanitizerAssertAccesses)
    }

    fn byte_of(&self, position: &Linear) -> Linear {
        self.buffer.offset.plus(&position.times(self.element_bytes))
    }

    /// `holds`, or else that the lane is not active.
    pub fn unless_masked(&self, e: &Emitter, holds: Value) -> Value {
        let Some(mask) = self.mask else {
            return holds;
        };
        let [mask, holds] = [(mask, holds), (holds, mask)].map(|(own, other)| match e.lanes(own) {
            Some(_) => own,
            None => e.splat_like(own, other),
        });
        e.ori(e.not(mask), holds)
    }

    pub fn accessed(&self, space: AddressSpace) -> Accessed {
        Accessed {
            access: self.touch.access(),
            space: match space {
                AddressSpace::Global | AddressSpace::Constant => SanitizerSpace::Global,
                AddressSpace::Workgroup => SanitizerSpace::Workgroup,
                AddressSpace::Private => SanitizerSpace::Private,
                AddressSpace::Generic => SanitizerSpace::Unknown,
            },
            bytes: 0,
            granule: 0,
        }
    }
}

/// The extent of a block on each axis of a view of this rank.
fn counts(rank: usize, block: &[i64]) -> Vec<i64> {
    [&vec![1; rank - block.len()], block].concat()
}

impl Walk<'_> {
    /// The site of an access that `what` is wrong with. Its first operands are the address and the width.
    pub(super) fn access_site(&self, region: &Region, what: &str) -> SanitizerSite {
        let (op, message) = (region.op, format!("this {} {what}", region.touch.access()));
        self.site(
            SanitizerCheck::InvalidAccess,
            (op.name(), op.loc()),
            message,
        )
        .accessing(region.accessed(region.buffer.space))
    }

    /// The forms as a vector of `i64`.
    pub(super) fn lane_vector(&mut self, e: &Emitter, forms: &[Linear]) -> Value {
        let distances = forms.iter().map(|it| it.distance_from(&forms[0]));
        match distances.collect::<Option<Vec<_>>>() {
            Some(distances) => {
                let first = e.splat(self.integers.wide(e, &forms[0]), forms.len());
                e.addi(first, constants(e, distances))
            }
            None => {
                let lanes = forms.iter().map(|it| self.integers.wide(e, it));
                e.vector_of(&lanes.collect::<Vec<_>>())
            }
        }
    }

    /// The addresses of the elements at these offsets from the base of a buffer.
    pub(super) fn lane_addresses(&mut self, e: &Emitter, buffer: &Buffer, at: &[Linear]) -> Value {
        let base = e.splat(self.address_of(e, buffer, &0.into()), at.len());
        e.addi(base, self.lane_vector(e, at))
    }

    /// Whether a number is known not to be negative. A range counts only if its grounds are checked.
    pub(super) fn is_natural(&self, form: &Linear) -> bool {
        form.range().low >= 0 && (self.checks().value || form.as_constant().is_some())
    }

    pub(super) fn regions(&mut self, e: &Emitter, op: Op) -> Outcome<Vec<Region>> {
        let touched = touches(op);
        if op.optional(Field::View).is_some() {
            return self.view_regions(e, op, touched[0]);
        }
        if op.optional(Field::Destination).is_some() {
            return Ok(touched
                .into_iter()
                .map(|it| self.transferred(e, op, it))
                .collect());
        }
        let bytes = (op.optional(Field::Bytes)).map_or(1.into(), |it| self.linear_at(it, op));
        let ranges = touched.into_iter().zip([Field::Offset, Field::OtherOffset]);
        let region = |(touched, offset): ((Value, Touch), Field)| {
            let buffer = self.buffer(touched.0);
            let start = buffer.offset.plus(&self.linear_at(op.value(offset), op));
            Region {
                hull: Some((start, bytes.clone())),
                ..Region::of(op, touched, buffer)
            }
        };
        Ok(ranges.map(region).collect())
    }

    /// One side of an asynchronous transfer. Shadow memory does not follow one that is strided.
    fn transferred(&mut self, e: &Emitter, op: Op, touched: (Value, Touch)) -> Region {
        let mut view = self.view(touched.0);
        let mut region = Region::of_view(op, touched, &view);
        let mut first = Linear::from(0);
        let is_gather = op.is(Kind::KernelAsyncGather) || op.is(Kind::KernelAsyncGatherMask);
        if is_gather && touched.1.writes && !view.extents.is_empty() {
            let lane = self.coordinate(e, Coordinate::Lane);
            first = self.integers.product(e, &lane, &view.strides.remove(0));
            view.extents.remove(0);
        }
        let span = self.span(e, &view.strides, &view.extents);
        region.hull = Some((region.byte_of(&first), span.times(region.element_bytes)));
        region.elements = (view.strides != self.dense_strides(e, &view.extents)).then(Vec::new);
        region.mask = op.optional(Field::Condition).map(|it| self.number(e, it));
        region.alignment = 1;
        region
    }

    /// The elements from the first of a block to past its last.
    fn span(&mut self, e: &Emitter, strides: &[Linear], extents: &[Linear]) -> Linear {
        let axes = strides.iter().zip(extents);
        axes.fold(1.into(), |sum: Linear, (stride, extent)| {
            sum.plus(&self.integers.product(e, &extent.shifted(-1), stride))
        })
    }

    fn view_regions(
        &mut self,
        e: &Emitter,
        op: Op,
        touched: (Value, Touch),
    ) -> Outcome<Vec<Region>> {
        use Kind::*;
        let (view, origin) = (self.view(touched.0), self.subscripts(op));
        let mut region = Region::of_view(op, touched, &view);
        let data = op.optional(Field::Value).or_else(|| op.results().next());
        let positions = match (op.kind(), data) {
            (_, None) => return Ok(self.named_blocks(e, region, &view, origin)),
            (_, Some(data)) if lanes_of(&data.ty()) == Some(0) => return Ok(Vec::new()),
            (Some(VectorFragmentLoad | VectorFragmentStore | SanitizerRaceFragmentAccess), _) => {
                let tile = self.accessed_tile(op, &view)?;
                self.check_block(e, &mut region, (&view, &origin), &tile.shape);
                let bits = tile.layout.lane_bits.iter().enumerate();
                let repeated: i64 = bits.filter(|it| *it.1 == [0, 0]).map(|it| 1 << it.0).sum();
                if touched.1.writes && repeated != 0 {
                    let repeats = e.andi(self.lane(e), e.i32(repeated));
                    region.is_replica = Some(e.cmpi(Ne, repeats, e.i32(0)));
                }
                self.tile_positions(e, &view, &tile.layout, &origin)
            }
            (kind, Some(data)) => {
                let ty = data.ty();
                let block = ty
                    .as_vector()
                    .and_then(|it| it.extents())
                    .unwrap_or_default();
                region.mask = op.optional(Field::Mask).map(|it| self.number(e, it));
                let is_scattered = op.optional(Field::Offsets).is_some()
                    || matches!(kind, Some(VectorLoadExpand | VectorStoreCompress));
                if !is_scattered && region.mask.is_none() {
                    self.check_block(e, &mut region, (&view, &origin), &block);
                }
                let positions = self.positions(e, op, &view, data);
                if self.checks().access && is_scattered {
                    self.check_scattered(e, &region, &view, &positions);
                } else if self.checks().access && region.mask.is_some() {
                    self.check_masked(e, &region, (&view, &origin), (&block, &positions));
                }
                positions
            }
        };
        region.elements = Some(positions.iter().map(|it| region.byte_of(it)).collect());
        Ok(vec![region])
    }

    /// The first and the last block that a `sanitizer` op names.
    fn named_blocks(
        &mut self,
        e: &Emitter,
        region: Region,
        view: &View,
        first: Vec<Linear>,
    ) -> Vec<Region> {
        let (op, mut last) = (region.op, first.clone());
        let (block, count) = (op.ints(Field::StaticExtents), op.int(Field::StaticCount));
        let strides = op.ints(Field::StaticStrides);
        for (subscript, stride) in last.iter_mut().rev().zip(strides.iter().rev()) {
            *subscript = subscript.shifted(stride.wrapping_mul(count.unwrap_or(1) - 1));
        }
        let origins = [Some(first), count.map(|_| last)].into_iter().flatten();
        let checked = origins.map(|origin| {
            let mut region = region.clone();
            self.check_block(e, &mut region, (view, &origin), &block);
            region
        });
        checked.collect()
    }

    /// Checks a block that is accessed whole, and gives the region its hull.
    fn check_block(
        &mut self,
        e: &Emitter,
        region: &mut Region,
        (view, origin): (&View, &[Linear]),
        block: &[i64],
    ) {
        let counts = counts(origin.len(), block);
        let is_checked = self.checks().access || region.is_asserted();
        for axis in (0..origin.len()).filter(|_| is_checked) {
            let (first, count, extent) = (&origin[axis], counts[axis], &view.extents[axis]);
            let Some(holds) = self.axis_holds(e, first, count, extent) else {
                continue;
            };
            let span = match count {
                1 => String::new(),
                _ => format!(" for {count} elements"),
            };
            let what = format!(
                "lies outside {}: on axis {axis} the index{} is {{}}{span}, and the extent is {{}}",
                region.name,
                subscript_name(region.op, axis),
            );
            self.check(e, holds, &self.access_site(region, &what), |walk, e| {
                let start = region.byte_of(&walk.position(e, view, origin, false));
                let bytes = counts
                    .iter()
                    .fold(region.element_bytes, |a, b| a.wrapping_mul(*b));
                let [first, extent] = [first, extent].map(|it| walk.integers.wide(e, it));
                let address = walk.address_of(e, &region.buffer, &start);
                [address, e.i64(bytes), first, extent]
                    .map(Operand::from)
                    .into()
            });
        }
        let first = self.position(e, view, origin, true);
        let extents: Vec<_> = counts.into_iter().map(Linear::from).collect();
        let span = self.span(e, &view.strides, &extents);
        region.hull = Some((region.byte_of(&first), span.times(region.element_bytes)));
    }

    /// Whether `count` indices from `first` lie below `extent`. `None` if that is proven.
    fn axis_holds(
        &mut self,
        e: &Emitter,
        first: &Linear,
        count: i64,
        extent: &Linear,
    ) -> Option<Value> {
        let last = extent.shifted(count.wrapping_neg());
        let bounds = [
            (first.clone(), 0.into(), first),
            (last.minus(first), first.clone(), &last),
        ];
        let open = bounds.into_iter().filter(|it| !self.is_natural(&it.0));
        let open: Vec<(Linear, Linear, &Linear)> = open.collect();
        let tests = open.iter().map(|(_, low, high)| match self.checks().value {
            true => self.integers.compare(e, Sle, low, high),
            // An unchecked range must not narrow the comparison to where it is true.
            false => {
                let [low, high] = [low, high].map(|it| self.integers.wide(e, it));
                e.cmpi(Sle, low, high)
            }
        });
        tests.reduce(|a, b| e.andi(a, b))
    }

    fn check_masked(
        &mut self,
        e: &Emitter,
        region: &Region,
        (view, origin): (&View, &[Linear]),
        (block, positions): (&[i64], &[Linear]),
    ) {
        let counts = counts(origin.len(), block);
        for (axis, (first, extent)) in origin.iter().zip(&view.extents).enumerate() {
            let room = extent.minus(first).shifted(-counts[axis]);
            if self.is_natural(first) && self.is_natural(&room) {
                continue;
            }
            let inner: i64 = counts[axis + 1..].iter().product();
            let steps = (0..positions.len() as i64).map(|lane| lane / inner % counts[axis]);
            let indices: Vec<_> = steps.map(|it| first.shifted(it)).collect();
            let what =
                format!("on axis {axis} an active lane has the index {{}}, and the extent is");
            self.check_lanes(e, region, (&indices, extent), (positions, &what));
        }
    }

    /// An offset may run past the end of a row, but not out of the view.
    fn check_scattered(&mut self, e: &Emitter, region: &Region, view: &View, positions: &[Linear]) {
        let span = self.span(e, &view.strides, &view.extents);
        let is_proven =
            |it: &Linear| self.is_natural(it) && self.is_natural(&span.minus(it).shifted(-1));
        if !positions.iter().all(is_proven) {
            let what = "a lane is at element {}, and the view spans";
            self.check_lanes(e, region, (positions, &span), (positions, what));
        }
    }

    fn check_lanes(
        &mut self,
        e: &Emitter,
        region: &Region,
        (indices, limit): (&[Linear], &Linear),
        (positions, what): (&[Linear], &str),
    ) {
        let (indices, limit) = (self.lane_vector(e, indices), self.integers.wide(e, limit));
        let end = e.splat_like(e.maxsi(limit, e.i64(0)), indices);
        let holds = region.unless_masked(e, e.cmpi(Ult, indices, end));
        let site = self.access_site(
            region,
            &format!("lies outside {}: {what} {{}}", region.name),
        );
        self.check(e, holds, &site, |walk, e| {
            let starts: Vec<_> = positions.iter().map(|it| region.byte_of(it)).collect();
            let addresses = walk.lane_addresses(e, &region.buffer, &starts);
            let bytes = e.i64(region.element_bytes);
            [addresses, bytes, indices, limit].map(Operand::from).into()
        });
    }
}

/// The name of a subscript after a space, or nothing.
fn subscript_name(op: Op, axis: usize) -> String {
    let value = op.terms(Field::Indices)[axis].value();
    let name = value
        .filter(|it| it.constant().is_none())
        .and_then(Value::name);
    name.map(|it| format!(" %{it}")).unwrap_or_default()
}
