//! What became of a variant, and which is the best.

use super::sweep::Settings;
use crate::{
    check::Failure,
    model::{Bound, LaunchEstimate, Span},
};
use serde::{Deserialize, Serialize};

/// Estimates this near to the least are as good as equal.
const EQUAL: f64 = 1.01;
/// A measured time is surely below another only under this ratio.
const CLEAR_RATIO: f64 = 0.98;

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Time {
    Estimated {
        #[serde(flatten)]
        time: Span,
        /// That of the longest launch.
        bound: Bound,
        /// The busy times of all parts but DRAM, added up.
        work_ns: f64,
    },
    /// Over the turns of one interleaved comparison.
    Measured {
        median_ns: f64,
        min_ns: f64,
        max_ns: f64,
        turns: usize,
    },
}

impl Time {
    pub(super) fn estimated(launches: &[LaunchEstimate]) -> Self {
        let estimates = || launches.iter().map(|it| &it.estimate);
        let longest =
            estimates().max_by(|a, b| a.time.estimated_ns.total_cmp(&b.time.estimated_ns));
        let work = estimates().map(|estimate| {
            let busy = estimate.utilization;
            estimate.time.estimated_ns
                * (busy.cache + busy.matrix + busy.vector + busy.scalar + busy.lds)
        });
        Self::Estimated {
            time: LaunchEstimate::total(launches),
            bound: longest.map_or(Bound::Launch, |it| it.bound),
            work_ns: work.sum(),
        }
    }

    /// There is at least one turn.
    pub(super) fn measured(mut turns: Vec<f64>) -> Self {
        turns.sort_by(f64::total_cmp);
        Self::Measured {
            median_ns: turns[turns.len() / 2],
            min_ns: turns[0],
            max_ns: turns[turns.len() - 1],
            turns: turns.len(),
        }
    }

    pub fn nanoseconds(&self) -> f64 {
        match self {
            Self::Estimated { time, .. } => time.estimated_ns,
            Self::Measured { median_ns, .. } => *median_ns,
        }
    }

    /// If neither of two is, they tie.
    pub fn is_surely_below(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Estimated { time: a, .. }, Self::Estimated { time: b, .. }) => {
                a.is_surely_below(b)
            }
            (Self::Measured { max_ns, turns, .. }, Self::Measured { min_ns, .. }) => {
                *turns > 1
                    && max_ns < min_ns
                    && self.nanoseconds() < CLEAR_RATIO * other.nanoseconds()
            }
            _ => false,
        }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    Dropped(Box<Failure>),
    /// A choice of the compiler's that changes no instruction.
    SameCode,
    /// On a real device, it has no time until all have been checked.
    Passed {
        code: Vec<u64>,
        time: Option<Time>,
    },
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Variant {
    pub settings: Settings,
    pub verdict: Verdict,
}

impl Variant {
    pub fn time(&self) -> Option<&Time> {
        match &self.verdict {
            Verdict::Passed { time, .. } => time.as_ref(),
            _ => None,
        }
    }
}

/// The fastest. Of estimates that are as good as equal, it is the one with the least work, which has
/// the most room for what the model misses.
pub(super) fn best<'v>(variants: impl Iterator<Item = &'v Variant>) -> Option<&'v Variant> {
    let timed = Vec::from_iter(variants.filter_map(|it| Some((it, it.time()?))));
    let least = timed
        .iter()
        .map(|it| it.1.nanoseconds())
        .min_by(f64::total_cmp)?;
    let rank = |time: &Time| match time {
        Time::Estimated { work_ns, .. } => *work_ns,
        Time::Measured { median_ns, .. } => *median_ns,
    };
    let near = timed
        .into_iter()
        .filter(|it| it.1.nanoseconds() <= EQUAL * least);
    let first = near.min_by(|a, b| {
        rank(a.1)
            .total_cmp(&rank(b.1))
            .then(a.0.settings.cmp(&b.0.settings))
    });
    first.map(|it| it.0)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn measured_times_tie_if_their_turns_overlap_or_are_near() {
        let time = |turns: &[f64]| Time::measured(turns.to_vec());
        let fast = time(&[100.0, 101.0, 99.0]);
        assert!(fast.is_surely_below(&time(&[110.0, 105.0, 120.0])));
        assert!(!fast.is_surely_below(&time(&[110.0, 100.5, 120.0])));
        assert!(!fast.is_surely_below(&time(&[101.5, 101.6, 101.7])));
        // One turn says nothing of the spread.
        assert!(!time(&[100.0]).is_surely_below(&time(&[200.0])));
    }
}
