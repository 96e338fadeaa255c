//! Moves a matrix from one distribution over the lanes to another.

use super::{
    Outcome, Walk, element_of,
    fragment::{convert, with_padding, without_padding},
    index::Linear,
    memory::View,
};
use crate::{
    emit::{
        Emitter,
        machine::{AddressSpace, Coordinate},
    },
    matrix::{Layout, Position},
};
use loom_dialects::{
    Field, Op, Scalar, Value,
    words::{Ordering, Scope},
};
use rustc_hash::FxHashMap;

/// With more sources than this for one element, a trip through workgroup memory is shorter.
const MOST_SOURCES: usize = 4;

/// The lanes of `takers`, one bit for each, find an element in the lane that differs by `mask`.
#[derive(Clone, Copy)]
struct Source {
    mask: u32,
    element: usize,
    takers: u64,
}

/// The sources of each element of `to`. Elements are numbered without padding.
fn plan(from: &Layout, to: &Layout, lanes: usize) -> Option<Vec<Vec<Source>>> {
    let held = |layout: &Layout, lane| -> Vec<Position> {
        (0..layout.elements.len())
            .filter_map(|element| layout.position(lane, element))
            .collect()
    };
    let mut holders = FxHashMap::<Position, Vec<(usize, usize)>>::default();
    for lane in 0..lanes {
        for (element, position) in held(from, lane).into_iter().enumerate() {
            holders.entry(position).or_default().push((lane, element));
        }
    }
    let mut plan = vec![Vec::<Source>::new(); held(to, 0).len()];
    for lane in 0..lanes {
        for (sources, position) in plan.iter_mut().zip(held(to, lane)) {
            let nearest = holders
                .get(&position)?
                .iter()
                .map(|(holder, element)| ((holder ^ lane) as u32, *element));
            let (mask, element) = nearest.min()?;
            match sources
                .iter_mut()
                .find(|it| (it.mask, it.element) == (mask, element))
            {
                Some(source) => source.takers |= 1 << lane,
                None => sources.push(Source {
                    mask,
                    element,
                    takers: 1 << lane,
                }),
            }
        }
    }
    Some(plan)
}

impl Walk<'_> {
    pub(super) fn repack(&mut self, e: &Emitter, op: Op) -> Outcome {
        let (source, result) = (op.value(Field::Source), op.result(0));
        let (from, to) = (self.layout_of(op, source)?, self.layout_of(op, result)?);
        let shape_of = |value| self.fragment(op, value).map(|it| [it.rows, it.columns]);
        let (shape, lanes) = (shape_of(result)?, self.kernel.subgroup_size() as usize);
        let Some(plan) =
            plan(&from, &to, lanes).filter(|_| shape_of(source).is_ok_and(|it| it == shape))
        else {
            return Err(op.error("`vector.fragment.repack` must keep the shape of its matrix"));
        };
        let element = element_of(result);
        let vector = without_padding(e, &from, self.number(e, source));
        let vector = convert(e, op, vector, [element_of(source), element])?;
        let moved = if plan.iter().all(|sources| sources.len() <= MOST_SOURCES) {
            self.repack_in_registers(e, vector, &plan)
        } else {
            let tile = self.subgroup_tile(e, op, element, shape);
            self.repack_through(e, op, (vector, &tile), [&from, &to])
        };
        self.define(e, result, with_padding(e, &to, moved));
        Ok(())
    }

    fn repack_in_registers(&mut self, e: &Emitter, vector: Value, plan: &[Vec<Source>]) -> Value {
        let lane = e.extui(self.lane(e), Scalar::I64);
        let mut exchanged = FxHashMap::from_iter([(0, vector)]);
        let mut elements = Vec::new();
        for sources in plan {
            let mut chosen = None;
            for source in sources {
                let theirs = *exchanged
                    .entry(source.mask)
                    .or_insert_with(|| self.exchanged(e, vector, source.mask));
                let offered = e.extract(theirs, source.element);
                let takes = || {
                    e.trunci(
                        e.shrui(e.i64(source.takers.cast_signed()), lane),
                        Scalar::I1,
                    )
                };
                chosen = Some(chosen.map_or(offered, |other| e.select(takes(), offered, other)));
            }
            elements.extend(chosen);
        }
        e.vector_of(&elements)
    }

    /// Workgroup memory for one row-major matrix of this subgroup's.
    fn subgroup_tile(
        &mut self,
        e: &Emitter,
        op: Op,
        element: Scalar,
        [rows, columns]: Position,
    ) -> View {
        let bytes = rows * columns * i64::from(element.bytes());
        let subgroups = self.most_subgroups(e);
        let all = self.workgroup_buffer(e, op, (bytes * subgroups) as u64, 16);
        let own = all.advanced(&self.coordinate(e, Coordinate::Subgroup).times(bytes));
        View {
            extents: vec![rows.into(), columns.into()],
            strides: vec![columns.into(), 1.into()],
            ..View::flat(own, element)
        }
    }

    fn repack_through(
        &mut self,
        e: &Emitter,
        op: Op,
        (vector, tile): (Value, &View),
        layouts: [&Layout; 2],
    ) -> Value {
        let corner = [Linear::from(0), Linear::from(0)];
        let [written, read] = layouts.map(|layout| self.tile_positions(e, tile, layout, &corner));
        let meet = || {
            e.machine().barrier(
                e,
                Scope::Subgroup,
                AddressSpace::Workgroup,
                Ordering::AcqRel,
            )
        };
        meet();
        self.store_elements(e, op, tile, (vector, &written));
        meet();
        self.load_elements(e, op, tile, &read)
    }
}
