//! What the timing model says of a launch. Only a benchmark on the `model` device writes these.

use super::record::records;
use serde_json::Number;

records! {
    pub struct TimeEstimate {
        entry: String,
        workgroup_count: Vec<u64>,
        product: String,
        validated: bool,
        estimated_ns: Number,
        low_ns: Number,
        high_ns: Number,
        bound: String,
        roofline_share: Number,
        cycles: Cycles,
        lines: Vec<LineCycles>,
    }

    pub struct Cycles {
        executing: Number,
        memory: Number,
        lds: Number,
        barrier: Number,
        dependence: Number,
        start: Number,
    }

    pub struct LineCycles {
        file: String,
        line: u64,
        cycles: Cycles,
    }
}

/// 0 for one that is absent.
pub fn real(number: &Option<Number>) -> f64 {
    number.as_ref().and_then(Number::as_f64).unwrap_or(0.0)
}

impl Cycles {
    /// Each use of them, in words.
    pub fn parts(&self) -> [(&'static str, f64); 6] {
        [
            ("executing", real(&self.executing)),
            ("waiting for memory", real(&self.memory)),
            ("waiting for LDS", real(&self.lds)),
            ("waiting at barriers", real(&self.barrier)),
            ("waiting for results", real(&self.dependence)),
            ("starting and ending", real(&self.start)),
        ]
    }

    pub fn total(&self) -> f64 {
        self.parts().iter().map(|it| it.1).sum()
    }
}
