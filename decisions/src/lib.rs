//! What the passes decide. They give it as a remark, and a compile report lists it.
//!
//! This crate serves the compiler's own crates, and its interface may change in any release.

use std::fmt;

#[derive(Clone, Debug, PartialEq)]
pub enum Decided {
    Selection {
        family: String,
        /// `None` where the site waits for more facts, or fails.
        winner: Option<String>,
    },
    Unroll {
        /// `None` where the loop is replaced by its copies.
        factor: Option<u64>,
        /// `None` where it is known only at run time.
        trips: Option<u64>,
        schedule: &'static str,
    },
    Pipeline {
        depth: u64,
        values_per_record: usize,
        /// The loads that move ahead.
        reads: usize,
        /// The name of each op in the body, and whether it is in the producer, the consumer or both.
        stages: Vec<(&'static str, Stage)>,
    },
    Projection(Projection),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stage {
    Producer,
    Consumer,
    /// A branch whose loads move ahead, while the rest of it stays.
    Both,
}

/// Whether a vector that a loop carries was split into its components.
#[derive(Clone, Debug, PartialEq)]
pub struct Projection {
    /// The position among the carried values.
    pub value: usize,
    pub ty: String,
    /// `selected`, `preserved` or `rejected`.
    pub outcome: &'static str,
    pub reason: &'static str,
    /// The number of components, and their type.
    pub components: Option<(usize, String)>,
}

impl fmt::Display for Decided {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Selection { family, winner } => match winner {
                Some(winner) => write!(f, "selected '@{winner}' for '@{family}'"),
                None => write!(f, "'@{family}' is left undecided"),
            },
            Self::Unroll {
                factor,
                trips,
                schedule,
            } => {
                match factor {
                    Some(factor) => write!(f, "unrolled by {factor}")?,
                    None => f.write_str("unrolled fully")?,
                }
                trips.map_or(Ok(()), |trips| write!(f, " trips={trips}"))?;
                write!(f, " schedule={schedule}")
            }
            Self::Pipeline {
                depth,
                values_per_record,
                reads,
                ..
            } => write!(
                f,
                "{} depth={depth} queue_records={} values_per_record={values_per_record} reads={reads}",
                if *reads > 0 { "pipelined" } else { "serial" },
                if *reads > 0 { depth - 1 } else { 0 },
            ),
            Self::Projection(Projection {
                value,
                ty,
                outcome,
                reason,
                components,
            }) => {
                write!(f, "loop_state[{value}]: loop-vector-bank {outcome} {ty}")?;
                if let Some((count, component)) = components {
                    write!(f, " -> {count} x {component}")?;
                }
                write!(f, " reason={reason}")
            }
        }
    }
}
