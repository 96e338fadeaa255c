//! One SIMD: which of its waves issues next.

use crate::memory::Server;
use loom_report::isa::Unit;
use std::collections::VecDeque;

const UNITS: usize = Unit::None as usize + 1;

/// A wave, and what its next instruction needs.
#[derive(Clone, Copy)]
pub struct Candidate {
    pub wave: usize,
    pub ready: f64,
    pub unit: Unit,
}

#[derive(Default)]
pub struct Simd {
    /// By priority, and then the oldest first.
    pub candidates: Vec<Candidate>,
    /// When each [`Unit`] takes another instruction.
    pub free: [f64; UNITS],
    /// Until when it issues or computes.
    pub active: f64,
    pub lds_path: Server,
    /// When the accesses that wait for LDS, and for the first cache, are taken.
    queues: [VecDeque<f64>; 2],
    /// The next issue, and the position of its candidate.
    pub next: (f64, usize),
}

impl Simd {
    pub fn choose(&mut self) {
        self.next = (f64::INFINITY, 0);
        for (position, candidate) in self.candidates.iter().enumerate() {
            let free = self.free[candidate.unit as usize];
            let time = if free > candidate.ready {
                free
            } else {
                candidate.ready
            };
            if time < self.next.0 {
                self.next = (time, position);
            }
        }
    }

    /// Queues an access that is taken at `taken`. A full queue takes no other.
    pub fn enqueue(&mut self, unit: Unit, taken: f64, length: usize) {
        let queue = &mut self.queues[usize::from(unit == Unit::Memory)];
        queue.push_back(taken);
        if queue.len() >= length {
            let free = &mut self.free[unit as usize];
            *free = free.max(queue.pop_front().unwrap_or(0.0));
        }
    }
}
