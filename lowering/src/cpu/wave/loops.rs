//! Opens and closes the loops over waves and over lanes.
//!
//! An open loop moves to the end of its block when it closes. So an op that is emitted at a wider
//! level meanwhile runs before it.

use super::{
    Level, Schedule,
    frame::{ArrayId, Time},
};
use crate::{c_abi::symbols::LANES, emit::Emitter};
use loom_dialects::{Block, Builder, Flags, Op, Scalar, Value, words::IntPredicate::Ne};

/// A narrower row does not fill a vector, and gets no loop of its own.
const NESTED_WIDTH: u32 = 8;

#[derive(Clone, Copy)]
pub struct WaveLoop {
    op: Op,
    /// The block that runs for each wave with an active lane.
    pub body: Block,
    pub wave: Value,
    /// The position of its first lane in the workgroup.
    pub first: Value,
    /// Its lanes, which in the last wave may be fewer than the wave size.
    pub lanes: Value,
    start: Time,
    pub end: Time,
}

#[derive(Clone)]
pub struct LaneLoop {
    op: Op,
    pub place: LanePlace,
    /// The arrays of which a lane reads another's element.
    pub shuffled: Vec<ArrayId>,
}

/// The inside of a loop over lanes.
#[derive(Clone, Copy)]
pub struct LanePlace {
    /// The block that runs for each active lane.
    pub body: Block,
    pub flat: Value,
    pub column: Value,
    pub row: Value,
    pub lane: Value,
    pub wave: Value,
    /// `None` if the loop runs over the whole workgroup.
    pub wave_loop: Option<usize>,
    pub time: Time,
}

impl<'a> Schedule<'a> {
    /// An emitter at the end of a block, or before its terminator if it has one.
    pub(super) fn inside(&self, block: Block) -> Emitter<'a> {
        match block.last().filter(|op| op.mlir_name() == "scf.yield") {
            Some(end) => self.e.at(Builder::before(end).with_loc(self.e.loc())),
            None => self.e.at_end(block),
        }
    }

    /// Where the ops of a level go now. It opens a loop over lanes if need be.
    pub(super) fn block_of(&mut self, level: Level) -> Block {
        match level {
            Level::Workgroup => self.block,
            Level::Wave => self.open_wave().1,
            Level::Lane => self.lane_place().body,
        }
    }

    pub(super) fn at(&mut self, level: Level) -> Emitter<'a> {
        let block = self.block_of(level);
        self.inside(block)
    }

    pub(super) fn open_wave(&self) -> (usize, Block) {
        self.wave
            .expect("a phase with work for waves has a loop over them")
    }

    pub(super) fn wave_loop(&self) -> WaveLoop {
        self.wave_loops[self.open_wave().0]
    }

    pub(super) fn wave_size(&self) -> Value {
        self.e.i32(self.workgroup.wave_size.into())
    }

    /// Whether no wave is cut short by the size of the workgroup.
    pub(super) fn has_whole_waves(&self) -> bool {
        let size = self.e.literal(self.workgroup.size).and_then(|it| it.int());
        size.is_some_and(|size| size % i64::from(self.workgroup.wave_size) == 0)
    }

    /// An empty loop at the end of `block`.
    fn counted(&self, block: Block, [first, end]: [Value; 2]) -> (Op, Block) {
        let e = self.inside(block);
        let (op, body) = e.open_for([first, end, e.i32(1)], &[]);
        e.at_end(body).yield_values(&[]);
        (op, body)
    }

    /// A block at the end of `block` that runs only if `condition` holds.
    pub(super) fn only_if(&self, block: Block, condition: Value) -> Block {
        let mut inner = block;
        self.inside(block)
            .when(condition, |e| inner = e.builder().block());
        inner
    }

    /// The position of the first lane of a wave, and the number of its lanes.
    pub(super) fn wave_extent(&self, e: &Emitter, wave: Value) -> (Value, Value) {
        let e = e.with_flags(Flags::NSW | Flags::NUW);
        let first = e.muli(wave, self.wave_size());
        match self.has_whole_waves() {
            true => (first, self.wave_size()),
            false => (
                first,
                e.minui(e.subi(self.workgroup.size, first), self.wave_size()),
            ),
        }
    }

    pub(super) fn wave_count(&self, e: &Emitter) -> Value {
        let spare = e.i32(i64::from(self.workgroup.wave_size) - 1);
        e.divui(e.addi(self.workgroup.size, spare), self.wave_size())
    }

    pub(super) fn open_waves(&mut self) {
        self.close(Level::Workgroup);
        let (op, mut body) = self.counted(
            self.block,
            [self.e.i32(0), self.wave_count(&self.inside(self.block))],
        );
        let (e, wave) = (self.inside(body), body.argument(0));
        let (first, lanes) = self.wave_extent(&e, wave);
        if self.mask.is_some() {
            let active = self.active_bits(&e, first, lanes);
            body = self.only_if(body, e.cmpi(Ne, active, e.i64(0)));
        }
        self.wave = Some((self.wave_loops.len(), body));
        self.wave_loops.push(WaveLoop {
            op,
            body,
            wave,
            first,
            lanes,
            start: self.now,
            end: self.now,
        });
    }

    pub(super) fn lane_place(&mut self) -> LanePlace {
        match &self.lanes {
            Some(open) => open.place,
            None => self.open_lanes(None),
        }
    }

    /// A loop over the columns inside one over the rows, so that the column counts up. Returns the outer
    /// loop, the inner block and its [`Schedule::positions`].
    fn open_rows(&self, width: u32) -> (Op, Block, [Value; 3]) {
        let [zero, width, height] =
            [0, width, self.workgroup.capacity / width].map(|it| self.e.i32(it.into()));
        let (op, rows) = self.counted(self.block, [zero, height]);
        let (_, body) = self.counted(rows, [zero, width]);
        let (e, [row, column]) = (
            self.inside(body).with_flags(Flags::NSW | Flags::NUW),
            [rows, body].map(|it| it.argument(0)),
        );
        (op, body, [e.addi(e.muli(row, width), column), column, row])
    }

    /// The flat position, the column and the row in a loop that counts from the position `first`.
    fn positions(&self, body: Block, first: Option<Value>) -> [Value; 3] {
        let (e, counter) = (
            self.inside(body).with_flags(Flags::NSW | Flags::NUW),
            body.argument(0),
        );
        let flat = first.map_or(counter, |first| e.addi(first, counter));
        let Some(width) = self.workgroup.width else {
            return [flat, flat, e.i32(0)];
        };
        let (is_in_one_row, width) = (
            width.is_multiple_of(self.workgroup.wave_size),
            e.i32(width.into()),
        );
        match first.filter(|_| is_in_one_row) {
            Some(first) => [
                flat,
                e.addi(e.remui(first, width), counter),
                e.divui(first, width),
            ],
            None => [flat, e.remui(flat, width), e.divui(flat, width)],
        }
    }

    /// `bounds` are the first lane and the one after the last, unless the loop takes all.
    pub(super) fn open_lanes(&mut self, bounds: Option<[Value; 2]>) -> LanePlace {
        let waves = self
            .wave
            .map(|(number, block)| (self.wave_loops[number], block));
        let (block, lanes) = waves.map_or((self.block, self.workgroup.size), |(waves, block)| {
            (block, waves.lanes)
        });
        let (op, body, [flat, column, row]) = match self.workgroup.width {
            Some(width @ NESTED_WIDTH..) if waves.is_none() && bounds.is_none() => {
                self.open_rows(width)
            }
            _ => {
                let (op, body) = self.counted(block, bounds.unwrap_or([self.e.i32(0), lanes]));
                (op, body, self.positions(body, waves.map(|it| it.0.first)))
            }
        };
        let e = self.inside(body);
        e.call(LANES, &[], &[]);
        let (lane, wave) = match waves {
            Some((waves, _)) => (body.argument(0), waves.wave),
            None => (
                e.remui(flat, self.wave_size()),
                e.divui(flat, self.wave_size()),
            ),
        };
        let wave_loop = self.wave.map(|(number, _)| number);
        let mut place = LanePlace {
            body,
            flat,
            column,
            row,
            lane,
            wave,
            wave_loop,
            time: self.now,
        };
        if let Some(mask) = self.mask {
            let is_active = self.load_element(mask, place, e.ty(Scalar::I1));
            place.body = self.only_if(body, is_active);
        }
        self.lanes = Some(LaneLoop {
            op,
            place,
            shuffled: Vec::new(),
        });
        place
    }

    /// Ends the open loops, so that what follows runs after all invocations of `unit` are done.
    pub(super) fn close(&mut self, unit: Level) {
        if let Some(open) = self.lanes.take() {
            let block = self.wave.map_or(self.block, |(_, block)| block);
            self.inside(block).builder().insert(open.op);
        }
        self.now += 1;
        if unit == Level::Workgroup
            && let Some((number, _)) = self.wave.take()
        {
            self.wave_loops[number].end = self.now;
            let waves = self.wave_loops[number];
            self.inside(self.block).builder().insert(waves.op);
            self.frame.add_loop(waves.start..=waves.end, true);
            self.now += 1;
        }
    }
}
