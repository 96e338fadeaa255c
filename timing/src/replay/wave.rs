//! One wave: what it waits for before its next instruction.

use super::cycles::Cause;
use crate::{
    code::{Counter, Kind, Op},
    workgroup::TAKEN,
};
use loom_report::isa::REGISTERS;

/// The most accesses that a counter can count.
const DEPTH: usize = 64;

/// When the last accesses of a counter are done, and their ops.
#[derive(Clone, Copy)]
struct Outstanding {
    accesses: [(f64, usize); DEPTH],
    count: usize,
}

impl Outstanding {
    /// The access that must be done for no more than `limit` to be left.
    fn before(&self, limit: usize) -> (f64, usize) {
        self.accesses[(self.count + DEPTH - 1 - limit) % DEPTH]
    }
}

pub struct Wave<'a> {
    /// Those that it has not issued.
    pub steps: &'a [u32],
    /// The earliest issue of the first.
    pub ready: f64,
    /// What decided that, and the op that is to blame.
    pub delay: (Cause, usize),
    /// Its workgroup's place in the processor.
    pub slot: usize,
    pub simd: usize,
    pub age: u64,
    pub priority: u8,
    /// When memory has taken all of its stores.
    pub stored: f64,
    /// When each register has its value, and when all do.
    registers: [f64; REGISTERS],
    results: f64,
    counters: [Outstanding; 4],
}

impl<'a> Wave<'a> {
    pub fn new(steps: &'a [u32], ready: f64) -> Self {
        let outstanding = Outstanding {
            accesses: [(0.0, 0); DEPTH],
            count: 0,
        };
        Self {
            steps,
            ready,
            delay: (Cause::Start, (steps[0] & !TAKEN) as usize),
            slot: 0,
            simd: 0,
            age: 0,
            priority: 0,
            stored: 0.0,
            registers: [0.0; REGISTERS],
            results: 0.0,
            counters: [outstanding; 4],
        }
    }

    pub fn op(&self) -> usize {
        (self.steps[0] & !TAKEN) as usize
    }

    pub fn wait_until(&mut self, time: f64, cause: Cause, op: usize) {
        if time > self.ready {
            (self.ready, self.delay) = (time, (cause, op));
        }
    }

    fn wait_for(&mut self, counter: usize, limit: usize) {
        let (done, op) = self.counters[counter].before(limit);
        let is_lds = counter == Counter::Lds as usize;
        self.wait_until(done, if is_lds { Cause::Lds } else { Cause::Memory }, op);
    }

    /// Passes the waits before the next instruction that is issued, and returns how many there were.
    pub fn prepare(&mut self, ops: &[Op]) -> u64 {
        let mut passed = 0;
        loop {
            let index = self.op();
            match ops[index].kind {
                Kind::Wait(limits) => {
                    for (counter, limit) in limits.into_iter().enumerate() {
                        limit.inspect(|it| self.wait_for(counter, usize::from(*it)));
                    }
                }
                Kind::Drain => self.wait_until(self.results, Cause::Dependence, index),
                Kind::Access(counter) => break self.wait_for(counter as usize, DEPTH - 1),
                Kind::End => break self.wait_until(self.stored, Cause::Memory, self.delay.1),
                _ => break,
            }
            self.steps = &self.steps[1..];
            passed += 1;
        }
        let (index, mut operands) = (self.op(), 0.0);
        for range in &ops[index].reads {
            for time in &self.registers[range.clone()] {
                operands = if *time > operands { *time } else { operands };
            }
        }
        self.wait_until(operands, Cause::Dependence, index);
        passed
    }

    pub fn write(&mut self, op: &Op, time: f64) {
        for range in &op.writes {
            self.registers[range.clone()].fill(time);
        }
        self.results = self.results.max(time);
    }

    /// Accesses of one counter are done in their order.
    pub fn count(&mut self, counter: Counter, done: f64, op: usize) {
        let outstanding = &mut self.counters[counter as usize];
        let earlier = outstanding.before(0);
        outstanding.accesses[outstanding.count % DEPTH] = match done >= earlier.0 {
            true => (done, op),
            false => earlier,
        };
        outstanding.count += 1;
    }
}
