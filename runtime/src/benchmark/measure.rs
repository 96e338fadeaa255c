//! The timing loop and its statistics.

use crate::{Argument, DeviceKind, Launch};
use serde::{Deserialize, Serialize};
use std::{
    collections::BTreeMap,
    time::{Duration, Instant},
};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Measure {
    /// A whole sample: its generators, calls, launches and comparisons.
    CaseEndToEnd,
    /// From issuing the prepared launches of a sample until the device has finished them.
    DispatchComplete,
}

/// How to time. An *operation* is one execution of a sample, and a *batch* is timed as a whole.
#[derive(Clone, Debug, Serialize)]
pub struct Policy {
    /// `None` is end to end for a case, and by dispatch for a scenario.
    pub measure: Option<Measure>,
    /// The fewest batches. End to end there are exactly this many.
    pub iterations: usize,
    pub warmup_iterations: usize,
    pub batch_size: usize,
    pub min_time_ms: u64,
    pub warmup_time_ms: u64,
    pub max_batches: usize,
    /// Dispatches are timed until p90 is this near to p50. With 0 any spread will do.
    pub stable_p90_to_p50_ppm: u64,
    /// Dispatches rotate through sets of buffers until they add up to this, to defeat the caches.
    pub input_ring_min_bytes: usize,
    /// The exact number of those sets, or 0.
    pub input_ring_count: usize,
    /// Whether a trial is compared with its oracle before it is timed.
    pub scenario_correctness: bool,
}

/// Nanoseconds for one operation.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Timing {
    pub count: usize,
    pub min: f64,
    pub p50: f64,
    pub p90: f64,
    pub max: f64,
    pub mean: f64,
}

impl Timing {
    /// Percentiles are by nearest rank. There is at least one time.
    fn of(times: &[f64]) -> Self {
        let mut sorted = times.to_vec();
        sorted.sort_by(f64::total_cmp);
        let count = sorted.len();
        let percentile = |percent: usize| sorted[(count * percent).div_ceil(100) - 1];
        Self {
            count,
            min: sorted[0],
            p50: percentile(50),
            p90: percentile(90),
            max: sorted[count - 1],
            mean: sorted.iter().sum::<f64>() / count as f64,
        }
    }

    /// How far p90 is above p50, in parts per million.
    pub fn spread_ppm(&self) -> u64 {
        ((self.p90 / self.p50 - 1.0) * 1e6) as u64
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Measurement {
    pub measure: Measure,
    /// The nanoseconds of one operation in each batch.
    pub(super) times: Vec<f64>,
    /// `iterations`, `minimum_time`, `stable` or `max_batches`.
    pub stop_reason: String,
    pub batch_size: usize,
    /// The launches of one operation.
    pub dispatches: usize,
}

impl Measurement {
    pub fn timing(&self) -> Timing {
        Timing::of(&self.times)
    }

    /// The reasons to doubt the figures.
    pub fn warnings(&self) -> Vec<&'static str> {
        let timing = self.timing();
        let operations = timing.count * self.batch_size;
        let by_dispatch = self.measure == Measure::DispatchComplete;
        let doubts = [
            (
                timing.mean * (operations as f64) < 10e6,
                "short_measurement_window",
            ),
            (timing.p50 * (self.batch_size as f64) < 10e3, "small_batch"),
            (
                by_dispatch && operations * self.dispatches < 10,
                "few_dispatches",
            ),
            (timing.p50 < 1e3, "sub_microsecond_operation"),
            (timing.spread_ppm() > 100_000, "unstable_p90_to_p50"),
        ];
        doubts
            .into_iter()
            .filter(|it| it.0)
            .map(|it| it.1)
            .collect()
    }
}

/// The guards of an allocation take 8 GiB of the 128 TiB that a process can address, or 4 MiB where
/// that space is limited.
fn most_ring_allocations() -> usize {
    (*loom_devices::MEMORY_BYTES / (16 << 20)).min(2048) as usize
}

/// The buffers that dispatches rotate through.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct DataCache {
    pub ring_count: usize,
    /// The sizes of all buffer arguments of one operation, added up.
    pub bound_bytes: usize,
    /// The same with each allocation counted once.
    pub unique_bytes: usize,
    pub retained_bytes: usize,
}

impl DataCache {
    pub(super) fn of(launches: &[Launch], policy: &Policy, device: DeviceKind) -> Self {
        let (mut bound_bytes, mut allocations) = (0, BTreeMap::new());
        for argument in launches.iter().flat_map(|launch| launch.plain.arguments()) {
            if let Argument::Buffer(buffer) = argument {
                let allocation = buffer.pages().data();
                bound_bytes += buffer.len();
                allocations.insert(allocation.start, allocation.len());
            }
        }
        let unique_bytes: usize = allocations.values().sum();
        let ring_count = match policy.input_ring_count {
            // It has no caches.
            0 if device == DeviceKind::Emulator => 1,
            0 => {
                let most = most_ring_allocations() / allocations.len().max(1);
                (policy.input_ring_min_bytes.div_ceil(unique_bytes.max(1)))
                    .min(most)
                    .max(1)
            }
            exact => exact,
        };
        Self {
            ring_count,
            bound_bytes,
            unique_bytes,
            retained_bytes: ring_count.saturating_mul(unique_bytes),
        }
    }
}

impl Policy {
    /// Warms up and then times `batch`, which does `batch_size` operations and says how long they
    /// took.
    pub(super) fn time<E>(
        &self,
        measure: Measure,
        dispatches: usize,
        mut batch: impl FnMut() -> Result<Duration, E>,
    ) -> Result<Measurement, E> {
        let (start, mut warmed) = (Instant::now(), 0);
        while warmed < self.warmup_iterations
            || start.elapsed().as_millis() < self.warmup_time_ms.into()
        {
            batch()?;
            warmed += 1;
        }
        let (mut times, mut total) = (Vec::new(), Duration::ZERO);
        loop {
            let duration = batch()?;
            total += duration;
            times.push(duration.as_nanos() as f64 / self.batch_size as f64);
            if let Some(reason) = self.stop_reason(measure, &times, total) {
                return Ok(Measurement {
                    measure,
                    times,
                    stop_reason: reason.into(),
                    batch_size: self.batch_size,
                    dispatches,
                });
            }
        }
    }

    fn stop_reason(
        &self,
        measure: Measure,
        times: &[f64],
        total: Duration,
    ) -> Option<&'static str> {
        let long_enough = total.as_millis() >= self.min_time_ms.into();
        match self.stable_p90_to_p50_ppm {
            _ if times.len() < self.iterations => None,
            _ if measure == Measure::CaseEndToEnd => Some("iterations"),
            0 if long_enough => Some("minimum_time"),
            limit if long_enough && Timing::of(times).spread_ppm() <= limit => Some("stable"),
            _ => (times.len() >= self.max_batches).then_some("max_batches"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn time(measure: Measure, milliseconds: &[u64]) -> Measurement {
        let policy = Policy {
            measure: None,
            iterations: 4,
            warmup_iterations: 1,
            batch_size: 2,
            min_time_ms: 10,
            warmup_time_ms: 0,
            max_batches: 20,
            stable_p90_to_p50_ppm: 100_000,
            input_ring_min_bytes: 0,
            input_ring_count: 0,
            scenario_correctness: false,
        };
        let mut times = [900].iter().chain(milliseconds.iter().cycle());
        let batch = || times.next().map(|it| Duration::from_millis(*it)).ok_or(());
        policy.time(measure, 1, batch).unwrap()
    }

    #[test]
    fn the_warm_up_is_left_out_and_a_batch_is_divided() {
        let timing = time(Measure::CaseEndToEnd, &[8, 2, 6, 4]).timing();
        assert_eq!((timing.count, timing.min, timing.max), (4, 1e6, 4e6));
        assert_eq!((timing.p50, timing.p90, timing.mean), (2e6, 4e6, 2.5e6));
    }

    #[test]
    fn dispatches_are_timed_until_they_are_stable() {
        let steady = time(Measure::DispatchComplete, &[1]);
        assert_eq!((steady.times.len(), &*steady.stop_reason), (10, "stable"));
        assert!(steady.warnings().is_empty());
        let noisy = time(Measure::DispatchComplete, &[1, 1, 5]);
        assert_eq!(
            (noisy.times.len(), &*noisy.stop_reason),
            (20, "max_batches")
        );
        assert_eq!(noisy.warnings(), ["unstable_p90_to_p50"]);
    }
}
