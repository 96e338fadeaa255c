//! The stored form of a launch region.

use super::promise::Promise;
use crate::{Scalar, evaluate::Exact};
use serde::{Deserialize, Serialize};
use std::sync::OnceLock;

/// The number of a value.
pub type Slot = usize;

#[derive(Debug, Serialize, Deserialize)]
pub struct Program {
    pub parameters: Vec<Scalar>,
    pub slots: usize,
    /// It yields the three counts and then the three sizes.
    pub body: Body,
    /// The kernel's `where` clause, with the position of each launch argument that it names.
    pub preconditions: Vec<(Promise, Vec<(usize, Scalar)>)>,
    pub cluster_size: [u32; 3],
    pub subgroup_size: u32,
    pub max_workgroup_size: u32,
    pub max_workgroup_count: [u32; 3],
    pub max_grid_size: [u32; 3],
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Body {
    pub arguments: Vec<Slot>,
    pub steps: Vec<Step>,
    pub yields: Vec<Slot>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Step {
    pub action: Action,
    pub operands: Vec<Slot>,
    pub results: Vec<Slot>,
}

/// Each takes the operands, in order, of the op that it is named after.
#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Action {
    Constant(Scalar, u64),
    Apply(Arithmetic),
    /// Passes its operands on. Each promise has the slots of the values that it mentions.
    Assume(Vec<(Promise, Vec<Slot>)>),
    Pack(Vec<i64>),
    Select,
    Lookup(Vec<i64>),
    /// Runs the body of the matching case, or else the last. An `scf.if` has the one case 1.
    Switch(Vec<i64>, Vec<Body>),
    Call(Body),
    For(Body),
    While(Body, Body),
}

/// A lane-wise op on scalars, in the words of Loom's text, which do not change between releases.
/// Flags only permit other results than the exact one, so they are dropped.
#[derive(Debug, Serialize, Deserialize)]
pub struct Arithmetic {
    pub op: String,
    pub from: Scalar,
    pub to: Scalar,
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub word: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub field: Option<(u32, u32)>,
    /// What `op` and `word` mean, once it has been applied.
    #[serde(skip)]
    pub exact: OnceLock<Option<Exact>>,
}
