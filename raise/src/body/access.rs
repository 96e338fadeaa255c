//! Loads and stores of any shape, with masks and checked bounds.

use super::{
    Raiser,
    emit::{element_of, shape_of, shaped, term},
    values::type_of,
    windows::{Frame, Window},
};
use crate::{Raised, stock, unsupported};
use loom_dialects::{
    Field, Kind, Op, OpBuilder, Scalar, Term, Terms, Value,
    words::{CachePolicy, CacheScope, IntPredicate},
};

/// The elements that one access touches.
pub struct Place {
    view: Value,
    indices: Terms,
    /// Empty for one scalar.
    shape: Vec<i64>,
    /// For a gather or a scatter, what each lane adds to the last index.
    offsets: Option<Value>,
    /// The lanes that lie within a limit.
    pub inside: Option<Value>,
    is_streamed: bool,
}

impl Place {
    /// With the hint of `op` that the data will not be used again.
    pub fn hinted(self, op: Op) -> Self {
        let is_streamed = stock::flag(op, "nontemporal") == Some(true);
        Self {
            is_streamed,
            ..self
        }
    }

    pub fn access(&self, op: OpBuilder) -> OpBuilder {
        let op = op
            .value(Field::View, self.view)
            .terms(Field::Indices, &self.indices);
        let op = op.values(Field::Offsets, self.offsets);
        match self.is_streamed {
            true => (op.set(Field::CacheScope, CacheScope::Device))
                .set(Field::CacheTemporal, CachePolicy::NonTemporal),
            false => op,
        }
    }
}

impl Raiser<'_> {
    /// A block of `shape` over the last axes of a window, or with `offsets`, elements along the last.
    /// A window of vectors is accessed one vector at a time.
    pub(super) fn place(
        &self,
        op: Op,
        window: &Window,
        indices: &[Term],
        shape: &[i64],
        offsets: Option<Value>,
    ) -> Raised<Place> {
        let (lanes, rank) = (&window.cell.lanes, window.extents.len());
        let mut place = Place {
            view: window.view,
            indices: indices
                .iter()
                .copied()
                .chain(lanes.iter().map(|_| Term::Literal(0)))
                .collect(),
            shape: shape.to_vec(),
            offsets,
            inside: None,
            is_streamed: false,
        };
        if !lanes.is_empty() {
            let is_plain = shape == lanes && offsets.is_none() && window.limit.is_none();
            return is_plain
                .then_some(place)
                .ok_or_else(|| unsupported(op, " on a memref of vectors"));
        }
        if offsets.is_none() && shape.len() > rank || rank == 0 && !shape.is_empty() {
            // The axes that the memref lacks lie before its own.
            let missing = shape.len() - rank;
            let longer = |fill: i64, terms: &[Term]| {
                vec![Term::Literal(fill); missing]
                    .into_iter()
                    .chain(terms.iter().copied())
                    .collect::<Terms>()
            };
            if shape[..missing].iter().any(|extent| *extent != 1) {
                return Err(unsupported(op, " with more axes than its memref"));
            }
            let (extents, strides) = (longer(1, &window.extents), longer(1, &window.strides));
            let window = self.open(
                Frame {
                    extents,
                    strides,
                    ..(**window).clone()
                },
                false,
            );
            return self.place(op, &window, &longer(0, indices), shape, offsets);
        }
        if let Some(limit) = window.limit {
            self.check_bounds(&mut place, window, limit);
        } else if let ([length], [_, .., Term::Literal(row)], None) =
            (shape, &window.extents[..], offsets)
            && length > row
            && window.strides.last() == Some(&Term::Literal(1))
        {
            // MLIR's own lowering lets a vector run on into the next rows.
            let mut row = self.moved_to(window, indices);
            (row.extents, row.strides) = (
                Terms::from_iter([Term::Literal(*length)]),
                Terms::from_iter([Term::Literal(1)]),
            );
            (place.view, place.indices) = (
                self.open(row, true).view,
                Terms::from_iter([Term::Literal(0)]),
            );
        }
        // A literal subscript must be in bounds, even where the access is masked or never runs.
        let extents = place
            .view
            .ty()
            .shaped()
            .map(|it| it.dims.clone())
            .unwrap_or_default();
        let covered = shape.iter().rev().copied().chain(std::iter::repeat(1));
        for ((index, extent), covered) in place.indices.iter_mut().zip(extents).rev().zip(covered) {
            let last = extent.constant().map_or(i64::MAX, |it| it - covered);
            if index.constant().is_some_and(|it| !(0..=last).contains(&it)) {
                *index = Term::Value(self.index(*index));
            }
        }
        Ok(place)
    }

    /// Subscripts may leave their axes here, so the access goes to the row of all valid elements.
    fn check_bounds(&self, place: &mut Place, frame: &Frame, limit: Term) {
        use Kind::{ScalarAddi, ScalarDivui, ScalarMaxsi};
        let limit = self.apply_with(ScalarMaxsi, self.index(limit), 0);
        let count = self.apply(ScalarDivui, &[limit, self.index(frame.cell.bytes())]);
        let row = self.dense(
            frame.buffer,
            Terms::from_iter([term(count)]),
            frame.cell.clone(),
        );
        let first = self.position(frame, &place.indices);
        place.view = self
            .open(
                Frame {
                    base: frame.base,
                    ..row
                },
                true,
            )
            .view;
        place.indices = Terms::from_iter([first]);

        let (shape, first) = (place.shape.clone(), self.index(first));
        let strides = &frame.strides[frame.strides.len().saturating_sub(shape.len())..];
        let is_row = place.offsets.is_none() && strides == [Term::Literal(1)];
        if is_row && self.is_natural(first) {
            place.inside = Some(self.below([first, count], 0, &shape));
            return;
        }
        let wide = |value| self.spread(self.resize(value, Scalar::I64, true), &shape);
        let steps = strides.iter().enumerate().map(|(axis, stride)| {
            let steps = self.build(Kind::VectorIota, &[self.index(0), self.index(*stride)]);
            wide(self.along(
                steps.finish_as(&shaped(&[shape[axis]], Scalar::Index)),
                axis,
                &shape,
            ))
        });
        let offsets = place
            .offsets
            .map(wide)
            .or_else(|| steps.reduce(|a, b| self.apply(ScalarAddi, &[a, b])));
        let [positions, count] = match offsets {
            Some(offsets) => [self.apply(ScalarAddi, &[wide(first), offsets]), wide(count)],
            None => [first, count],
        };
        place.inside = Some(self.compare(IntPredicate::Ult, positions, count));
        place.offsets = offsets.filter(|_| !is_row);
    }

    /// `masked` has the mask, and what the lanes that it leaves out get.
    pub(super) fn read(
        &mut self,
        place: &Place,
        element: Scalar,
        masked: Option<[Value; 2]>,
    ) -> Raised<Value> {
        let ty = shaped(&place.shape, element);
        let zero = self.number(0, &ty);
        if place.shape.is_empty() {
            let load = |raiser: &mut Self| {
                Ok(vec![
                    place.access(raiser.b.op(Kind::ViewLoad)).finish_as(&ty),
                ])
            };
            return Ok(self.only_if(place.inside, &[zero], load)?[0]);
        }
        let otherwise = match (masked, place.inside) {
            (Some([mask, otherwise]), Some(_)) => Some(self.select(mask, zero, otherwise)),
            (Some([_, otherwise]), None) => Some(otherwise),
            (None, inside) => inside.map(|_| zero),
        };
        let kind = match (place.offsets, otherwise) {
            (None, None) => Kind::VectorLoad,
            (None, Some(_)) => Kind::VectorLoadMask,
            (Some(_), None) => Kind::VectorGather,
            (Some(_), Some(_)) => Kind::VectorGatherMask,
        };
        let load = place
            .access(self.b.op(kind))
            .values(Field::Passthrough, otherwise);
        Ok(load
            .values(Field::Mask, self.both(masked.map(|it| it[0]), place.inside))
            .finish_as(&ty))
    }

    pub(super) fn write(&mut self, place: &Place, value: Value, mask: Option<Value>) -> Raised {
        let mask = self.both(mask, place.inside);
        let store =
            |raiser: &Self, kind| place.access(raiser.b.op(kind)).value(Field::Value, value);
        let kind = match (place.offsets, mask) {
            _ if place.shape.is_empty() => {
                let store = |raiser: &mut Self| {
                    Ok(store(raiser, Kind::ViewStore).finish().results().collect())
                };
                return self.only_if(mask, &[], store).map(drop);
            }
            (None, None) => Kind::VectorStore,
            (None, Some(_)) => Kind::VectorStoreMask,
            (Some(_), None) => Kind::VectorScatter,
            (Some(_), Some(_)) => Kind::VectorScatterMask,
        };
        store(self, kind).values(Field::Mask, mask).finish();
        Ok(())
    }

    /// One element, which may be a vector.
    pub(super) fn cell(&self, op: Op, window: &Window, indices: &[Term]) -> Raised<Place> {
        Ok(self
            .place(op, window, indices, &window.cell.lanes, None)?
            .hinted(op))
    }

    pub(super) fn read_cell(&mut self, op: Op, window: &Window, indices: &[Term]) -> Raised<Value> {
        self.read(&self.cell(op, window, indices)?, window.cell.scalar, None)
    }

    pub(super) fn scalar_access(&mut self, op: Op, name: &str) -> Raised {
        let position = usize::from(name == "store");
        let window = self.window(op.operand(position))?;
        let indices = || self.terms(op.operands().skip(position + 1));
        match name {
            "load" => {
                let value = self.read_cell(op, &window, &indices())?;
                self.define(op, [value])
            }
            "store" => self.write(
                &self.cell(op, &window, &indices())?,
                self.get(op.operand(0)),
                None,
            ),
            "prefetch" => {
                let locality = ["none", "l3", "l2", "l1"]
                    [stock::integer(op, "localityHint").unwrap_or(0) as usize];
                let intent = if stock::flag(op, "isWrite") == Some(true) {
                    "write"
                } else {
                    "read"
                };
                let hint = self
                    .cell(op, &window, &indices())?
                    .access(self.b.op(Kind::ViewPrefetch));
                hint.set(Field::Intent, intent)
                    .set(Field::Locality, locality)
                    .finish();
                Ok(())
            }
            _ => {
                let target = self.window(op.operand(1))?;
                let bounds = window
                    .extents
                    .iter()
                    .map(|it| [self.index(0), self.index(*it), self.index(1)]);
                let copy = &mut |raiser: &mut Self, counters: &[Value], _: &[Value]| {
                    let indices = Terms::from_iter(counters.iter().copied().map(term));
                    let value = raiser.read_cell(op, &window, &indices)?;
                    raiser
                        .write(&raiser.cell(op, &target, &indices)?, value, None)
                        .map(|()| Vec::new())
                };
                self.nest(&Vec::from_iter(bounds), &[], &[], copy).map(drop)
            }
        }
    }

    /// The accesses of the `vector` dialect but for transfers. `outer` is a `vector.mask` around one.
    pub(super) fn vector_access(&mut self, op: Op, name: &str, outer: Option<Value>) -> Raised {
        let position = usize::from(name == "store");
        let window = self.window(op.operand(position))?;
        let mut rest = op.operands().skip(position + 1);
        let indices = self.terms(rest.by_ref().take(window.extents.len()));
        let mut rest = self.get_all(rest).into_iter();
        let offsets = ["gather", "scatter"]
            .contains(&name)
            .then(|| rest.next())
            .flatten();
        let offsets = offsets.map(|it| match element_of(it) {
            Scalar::I1 => self.resize(it, Scalar::I32, true),
            _ => it,
        });
        let mask = self.both(rest.next(), outer);
        // What is stored, or what the lanes that are left out get.
        let data = (name == "store")
            .then(|| self.get(op.operand(0)))
            .or(rest.next());
        let ty = data.map_or_else(|| type_of(op.result(0)), |it| Ok(it.ty()))?;
        let place = self
            .place(op, &window, &indices, &shape_of(&ty), offsets)?
            .hinted(op);
        let packing = match name {
            "expandload" => Some((Kind::VectorLoadExpand, Field::Passthrough)),
            "compressstore" => Some((Kind::VectorStoreCompress, Field::Value)),
            _ => None,
        };
        match (packing, data.filter(|_| op.result_count() == 0)) {
            (Some(_), _) if place.inside.is_some() => {
                Err(unsupported(op, " on a memref whose bounds are checked"))
            }
            (Some((kind, field)), _) => {
                let new = place
                    .access(self.b.op(kind))
                    .values(Field::Mask, mask)
                    .values(field, data);
                self.define(
                    op,
                    new.results(op.results().map(|_| ty.clone()))
                        .finish()
                        .results(),
                )
            }
            (None, Some(value)) => self.write(&place, value, mask),
            (None, None) => {
                let value =
                    self.read(&place, window.cell.scalar, mask.zip(data).map(Into::into))?;
                self.define(op, [value])
            }
        }
    }
}
