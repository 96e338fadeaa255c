//! Turns the code of one invocation into the code of a whole workgroup.
//!
//! A barrier ends one loop over the workgroup's waves and starts the next, and a subgroup collective
//! does the same to a loop over lanes. A branch or loop that holds either is *split*: the wave or the
//! workgroup goes through it together, under a mask if its invocations disagree on the condition.
//! All other ops, with their regions, are copied into a loop over lanes, which LLVM or [`lockstep`]
//! may vectorize.

mod collectives;
mod control;
mod dots;
mod frame;
mod guards;
mod levels;
mod lockstep;
mod loops;
mod marker;
mod probes;
mod splits;
mod values;

pub use dots::Dot;
pub use marker::{Level, Marker, Markers, Routines, polls};

use crate::emit::Emitter;
use frame::{ArrayId, Frame, Time};
use levels::Levels;
use loom_dialects::{Block, Op, Value};
use loom_processors::cpu::Isa;
use loops::{LaneLoop, WaveLoop};
use rustc_hash::FxHashMap;
use splits::Splits;
use values::Home;

/// The code of one invocation. Its block has these five `i32` arguments, and others that the whole
/// workgroup shares.
pub struct Invocation<'a> {
    pub body: Block,
    pub markers: &'a Markers,
    /// The position in the workgroup, with x fastest.
    pub flat: Value,
    /// The remainder and the quotient of `flat` by [`Workgroup::width`].
    pub column: Value,
    pub row: Value,
    pub lane: Value,
    pub wave: Value,
}

impl Invocation<'_> {
    fn knows_waves(&self) -> bool {
        self.lane.is_used() || self.wave.is_used()
    }
}

/// What the code of a workgroup has to work with.
pub struct Workgroup {
    pub isa: &'static Isa,
    /// The number of invocations, an `i32`.
    pub size: Value,
    /// The most that `size` can be.
    pub capacity: u32,
    /// The size along x, if the workgroup is of a fixed size and has several rows.
    pub width: Option<u32>,
    pub wave_size: u32,
    /// The values of the arguments of [`Invocation::body`] that the workgroup shares.
    pub shared: Vec<(Value, Value)>,
    /// An argument of the function, which points to memory for arrays.
    pub scratch: Value,
    /// The bytes at the start of `scratch` that are taken.
    pub reserved: u64,
}

/// Emits the workgroup's code at the end of the block of `e`, and returns the size of the scratch
/// memory. The invocation's code is fit only to be erased afterwards.
pub fn emit_workgroup(e: &Emitter, invocation: &Invocation, workgroup: &Workgroup) -> u64 {
    let size = e.literal(workgroup.size).and_then(|it| it.int());
    let splits = Splits::find(
        e.machine(),
        invocation,
        size.is_some_and(lockstep::fills_groups),
    );
    let varying = [
        (invocation.flat, Level::Lane),
        (invocation.column, Level::Lane),
        (invocation.row, Level::Lane),
        (invocation.lane, Level::Lane),
        (invocation.wave, Level::Wave),
    ];
    let mut schedule = Schedule {
        e: *e,
        invocation,
        workgroup,
        splits: &splits,
        levels: Levels::of(invocation.body, &varying, invocation.markers, &splits),
        frame: Frame::default(),
        now: 0,
        homes: (workgroup.shared.iter())
            .map(|&(old, new)| (old, Home::shared(new)))
            .collect(),
        fetched: FxHashMap::default(),
        unpacked: FxHashMap::default(),
        block: e.builder().block(),
        wave: None,
        lanes: None,
        wave_loops: Vec::new(),
        mask: None,
    };
    schedule.emit_block(invocation.body, Level::Workgroup);
    schedule.close(Level::Workgroup);
    lockstep::vectorize(e);
    dots::expand(e, workgroup.isa);
    probes::add_probes(e);
    schedule.frame.lay_out(workgroup.reserved)
}

struct Schedule<'a> {
    e: Emitter<'a>,
    invocation: &'a Invocation<'a>,
    workgroup: &'a Workgroup,
    splits: &'a Splits,
    levels: Levels<'a>,
    frame: Frame,
    now: Time,
    /// Where each value of the invocation can be had.
    homes: FxHashMap<Value, Home>,
    /// The values that have been loaded or recomputed in a new block.
    fetched: FxHashMap<(Block, Value), Value>,
    /// The factors that a function has unpacked in a new block.
    unpacked: FxHashMap<(Block, Value, String), ArrayId>,
    /// Where the ops go that run once for the workgroup.
    block: Block,
    /// The open loop over waves, by its number, and where the ops go that run once for a wave.
    wave: Option<(usize, Block)>,
    lanes: Option<LaneLoop>,
    wave_loops: Vec<WaveLoop>,
    /// A byte for each invocation that says whether it is active. `None` if all are.
    mask: Option<ArrayId>,
}

impl Schedule<'_> {
    /// Emits all but the terminator, and leaves the last loops open for it.
    fn emit_block(&mut self, block: Block, unit: Level) {
        let ops: Vec<Op> = block.ops().collect();
        let splits = self.splits;
        for phase in ops[..ops.len() - 1].split_inclusive(|op| splits.unit(*op) == Level::Workgroup)
        {
            if unit == Level::Workgroup && self.needs_waves(phase) {
                self.open_waves();
            }
            for &op in phase {
                self.e = self.e.with_loc(op.loc());
                match (splits.unit(op), self.invocation.markers.of(op)) {
                    (Level::Lane, _) if self.emit_guarded(op) => {}
                    (Level::Lane, _) => self.emit_plain(op, unit),
                    (_, Some(marker)) => self.emit_collective(op, marker),
                    (unit, None) if op.mlir_name() == "scf.if" => self.emit_branch(op, unit),
                    (unit, None) => self.emit_loop(op, unit),
                }
            }
        }
    }

    /// Whether the code between two barriers runs wave by wave, and not as one loop over all
    /// invocations. In that loop LLVM would not see that the lane's number counts up.
    fn needs_waves(&self, phase: &[Op]) -> bool {
        let knows_waves = self.invocation.knows_waves();
        phase.iter().any(|&op| match self.splits.unit(op) {
            Level::Workgroup => false,
            Level::Wave => true,
            Level::Lane => {
                let level = self.levels.op(op);
                level == Level::Wave || level == Level::Lane && knows_waves
            }
        })
    }
}
