//! The loads and stores of a group. Lanes whose addresses are close share one wide access.

use super::column::{Column, WIDTH, remake};
use crate::{c_abi::stride, emit::Emitter};
use loom_dialects::{Op, Scalar, Type, Value};
use std::array::from_fn;

/// The bytes of a vector register that holds a word for each lane.
const REGISTER: i64 = 4 * WIDTH as i64;
/// The words that a CPU's shuffles treat as a block.
const QUAD: usize = 4;

/// Which lanes of a group run an op.
pub type Active = [bool; WIDTH];

/// A pointer for each lane: the sum of these three.
#[derive(Clone, Copy)]
pub struct Pointers {
    base: Value,
    steps: [i64; WIDTH],
    /// A vector of offsets that only the run gives.
    spread: Option<Value>,
}

impl Pointers {
    pub fn shared(base: Value) -> Self {
        Self {
            base,
            steps: [0; WIDTH],
            spread: None,
        }
    }

    /// Adds an `i64` to each.
    pub fn plus(mut self, e: &Emitter, bytes: Column) -> Self {
        if let Some(ramp) = bytes.ramp(e) {
            self.base = ramp.base.map_or(self.base, |it| e.offset(self.base, it));
            self.steps = from_fn(|lane| self.steps[lane].wrapping_add_unsigned(ramp.steps[lane]));
        } else {
            let bytes = bytes.vector(e);
            self.spread = Some(self.spread.map_or(bytes, |it| e.addi(it, bytes)));
        }
        self
    }

    fn of_lane(&self, e: &Emitter, lane: usize, bytes: i64) -> Value {
        let own = (self.spread).map_or(self.base, |it| e.offset(self.base, e.extract(it, lane)));
        e.offset(own, e.i64(self.steps[lane].wrapping_add(bytes)))
    }
}

/// One `llvm.load` or `llvm.store` for a whole group.
pub struct Access<'a> {
    e: Emitter<'a>,
    op: Op,
    pointers: Pointers,
    active: Active,
    /// What each column holds. Narrower elements go as words where they fill them.
    pub unit: Scalar,
    columns: usize,
}

impl<'a> Access<'a> {
    pub fn new(e: Emitter<'a>, op: Op, data: Value, pointers: Pointers, active: Active) -> Self {
        let (element, bytes) = (e.element(data), stride(data.mlir_type()) as usize);
        let is_packed = element.bits() < 32 && bytes.is_multiple_of(4);
        let unit = if is_packed { Scalar::I32 } else { element };
        Self {
            e,
            op,
            pointers,
            active,
            unit,
            columns: bytes / unit.bytes() as usize,
        }
    }

    fn size(&self) -> i64 {
        self.unit.bytes().into()
    }

    fn has_quads(&self) -> bool {
        self.size() == 4 && self.columns.is_multiple_of(QUAD)
    }

    fn active_lanes(&self) -> impl Iterator<Item = usize> {
        (0..WIDTH).filter(|lane| self.active[*lane])
    }

    fn emit(&self, operands: &[Value], results: &[Type]) -> Op {
        let op = remake(&self.e, self.op, operands, results);
        op.set_named_attr("alignment", Some(self.e.ctx().int(1)));
        op
    }

    /// `count` units, which start `first` units after a lane's address.
    fn read(&self, lane: usize, first: usize, count: usize) -> Value {
        let pointer = (self.pointers).of_lane(&self.e, lane, first as i64 * self.size());
        let ty = self.e.vector_ty(count, self.unit);
        self.emit(&[pointer], &[ty]).result(0)
    }

    fn write(&self, units: Value, lane: usize, first: usize) {
        let pointer = (self.pointers).of_lane(&self.e, lane, first as i64 * self.size());
        self.emit(&[units, pointer], &[]);
    }

    /// For each lane, the first active one that is known to have its address. A lane that is not
    /// active may have any address, so it follows one that is.
    fn leaders(&self) -> [usize; WIDTH] {
        let Pointers { steps, spread, .. } = self.pointers;
        from_fn(|lane| {
            let leads = |it: &usize| *it == lane || spread.is_none() && steps[*it] == steps[lane];
            let leader = self.active_lanes().find(leads);
            (leader.or(self.active_lanes().next())).expect("some lane is active")
        })
    }

    pub fn load(&self) -> Vec<Column> {
        let (e, leaders) = (&self.e, self.leaders());
        let mut distinct = leaders.to_vec();
        distinct.sort_unstable();
        distinct.dedup();
        if let [only] = distinct[..] {
            let units = e.scalars(self.read(only, 0, self.columns));
            return units.into_iter().map(Column::Same).collect();
        }
        let places = leaders.map(|leader| distinct.partition_point(|it| *it < leader));
        let read_all = |first, count| -> Vec<_> {
            let read = |lane: &usize| self.read(*lane, first, count);
            distinct.iter().map(read).collect()
        };
        let quad = |first| {
            let quads = read_all(first, QUAD);
            let pair = |lane: usize| e.concat(&[lane, lane + QUAD].map(|it| quads[places[it]]));
            e.transpose_blocks(&from_fn::<_, QUAD, _>(pair))
        };
        let column = |first| {
            let units = read_all(first, 1).into_iter().map(|it| e.extract(it, 0));
            let units = e.vector_of(&units.collect::<Vec<_>>());
            e.shuffle(units, units, places)
        };
        let vectors = (self.load_span(leaders)).unwrap_or_else(|| match self.has_quads() {
            true => (0..self.columns).step_by(QUAD).flat_map(quad).collect(),
            false => (0..self.columns).map(column).collect(),
        });
        vectors.into_iter().map(Column::Each).collect()
    }

    /// Reads all from the first address to the last, if that is little. Those two are valid and far
    /// less than a page apart, so no byte between them can fault.
    fn load_span(&self, leaders: [usize; WIDTH]) -> Option<Vec<Value>> {
        let Pointers { steps, spread, .. } = self.pointers;
        let lowest = leaders.into_iter().min_by_key(|it| steps[*it])?;
        let distances = leaders.map(|it| steps[it].abs_diff(steps[lowest]));
        let reach = REGISTER * if self.has_quads() { 1 } else { 2 };
        let room = u64::try_from(reach - self.columns as i64 * self.size()).ok()?;
        let fits = |it: &u64| *it <= room && it.is_multiple_of(self.size() as u64);
        if spread.is_some() || !distances.iter().all(fits) {
            return None;
        }
        let starts = distances.map(|it| it as usize / self.size() as usize);
        let span = starts.iter().max()? + self.columns;
        // Two reads of a power of two overlap, where one would go past the end.
        let length = 1 << span.ilog2();
        let [front, back] = [0, span - length].map(|first| self.read(lowest, first, length));
        let place = |unit| match unit < length {
            true => unit,
            false => unit + 2 * length - span,
        };
        let column = |index| (self.e).shuffle(front, back, starts.map(|it| place(it + index)));
        Some((0..self.columns).map(column).collect())
    }

    pub fn store(&self, columns: &[Column]) {
        let (e, Pointers { steps, spread, .. }) = (&self.e, self.pointers);
        let vectors: Vec<_> = columns.iter().map(|it| it.vector(e)).collect();
        let (count, bytes) = (self.columns, self.columns as i64 * self.size());
        let is_dense = self.active == [true; WIDTH]
            && spread.is_none()
            && steps
                .windows(2)
                .all(|it| it[1].wrapping_sub(it[0]) == bytes);
        if self.has_quads() {
            let quads = vectors.chunks(QUAD).map(|it| e.transpose_blocks(it));
            let quads: Vec<_> = quads.collect();
            for lane in self.active_lanes() {
                for (index, pairs) in quads.iter().enumerate() {
                    let quad = e.slice(pairs[lane % QUAD], lane / QUAD * QUAD, QUAD);
                    self.write(quad, lane, index * QUAD);
                }
            }
        } else if is_dense {
            let all = e.concat(&vectors);
            let order = (0..WIDTH * count).map(|it| it % count * WIDTH + it / count);
            self.write(e.shuffle(all, all, order), 0, 0);
        } else {
            for lane in self.active_lanes() {
                let units: Vec<_> = vectors.iter().map(|it| e.extract(*it, lane)).collect();
                self.write(e.vector_of(&units), lane, 0);
            }
        }
    }
}
