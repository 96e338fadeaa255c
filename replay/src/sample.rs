//! One sample of a check, with the code for one target. It is stored as JSON.

use crate::Digest;
use loom_devices::{Scalar, compare::Rule};
use serde::{Deserialize, Serialize};

#[derive(Serialize, Deserialize)]
pub struct Sample {
    /// The size of each allocation.
    pub buffers: Vec<usize>,
    pub callees: Vec<Callee>,
    pub steps: Vec<Step>,
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Callee {
    Kernel(Code),
    Program {
        schedule: Digest,
        kernels: Vec<Code>,
    },
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Code {
    pub name: String,
    pub code: Digest,
    pub launch_file: Digest,
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Step {
    /// The host fills a whole allocation.
    Write {
        buffer: usize,
        contents: Digest,
    },
    /// A program has no workload, and only buffers. A scalar is its raw bits.
    Run {
        callee: usize,
        workload: Vec<u64>,
        arguments: Vec<Operand>,
    },
    Expect(Expectation),
}

#[derive(Clone, Copy, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Operand {
    Scalar(u64),
    Buffer(Range),
    Null,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Range {
    pub buffer: usize,
    pub offset: usize,
    pub length: usize,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Expectation {
    /// Where the source has it, or the launch whose results it holds.
    pub place: String,
    pub rule: Rule,
    pub actual: (Scalar, Side),
    pub expected: (Scalar, Side),
}

#[derive(Clone, Copy, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Side {
    /// What the launches so far have left there.
    Buffer(Range),
    Stored(Digest),
}

impl Sample {
    /// The files that it needs.
    pub(crate) fn digests(&self) -> Vec<Digest> {
        let mut all = Vec::new();
        for callee in &self.callees {
            let kernels = match callee {
                Callee::Kernel(code) => std::slice::from_ref(code),
                Callee::Program { schedule, kernels } => {
                    all.push(*schedule);
                    kernels
                }
            };
            all.extend(kernels.iter().flat_map(|it| [it.code, it.launch_file]));
        }
        for step in &self.steps {
            match step {
                Step::Write { contents, .. } => all.push(*contents),
                Step::Run { .. } => {}
                Step::Expect(it) => {
                    all.extend(
                        [it.actual.1, it.expected.1]
                            .iter()
                            .filter_map(|side| match side {
                                Side::Stored(digest) => Some(*digest),
                                Side::Buffer(_) => None,
                            }),
                    );
                }
            }
        }
        all
    }
}
