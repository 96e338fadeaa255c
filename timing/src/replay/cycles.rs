//! Where the cycles of a SIMD go.

use serde::{Deserialize, Serialize};
use std::ops::AddAssign;

/// Why a SIMD issued nothing.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Cause {
    Memory,
    Lds,
    Barrier,
    Dependence,
    Start,
}

/// Cycles of one SIMD. One in which no wave could issue is laid to what the next to issue waited for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Cycles {
    pub executing: f64,
    /// Lost to global, scalar and scratch memory.
    pub memory: f64,
    pub lds: f64,
    pub barrier: f64,
    /// Lost to the result of an earlier instruction, or to a branch.
    pub dependence: f64,
    /// Lost between workgroups, and before the first and after the last.
    pub start: f64,
}

impl Cycles {
    pub fn lost(&self) -> f64 {
        self.memory + self.lds + self.barrier + self.dependence + self.start
    }

    pub fn total(&self) -> f64 {
        self.executing + self.lost()
    }

    pub(crate) fn lost_to(&mut self, cause: Cause) -> &mut f64 {
        match cause {
            Cause::Memory => &mut self.memory,
            Cause::Lds => &mut self.lds,
            Cause::Barrier => &mut self.barrier,
            Cause::Dependence => &mut self.dependence,
            Cause::Start => &mut self.start,
        }
    }

    pub fn times(self, factor: f64) -> Self {
        Self {
            executing: self.executing * factor,
            memory: self.memory * factor,
            lds: self.lds * factor,
            barrier: self.barrier * factor,
            dependence: self.dependence * factor,
            start: self.start * factor,
        }
    }
}

impl AddAssign for Cycles {
    fn add_assign(&mut self, other: Self) {
        self.executing += other.executing;
        self.memory += other.memory;
        self.lds += other.lds;
        self.barrier += other.barrier;
        self.dependence += other.dependence;
        self.start += other.start;
    }
}
