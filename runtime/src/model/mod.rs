//! The `model` device: estimates of the time that launches take on an AMD GPU.
//!
//! `loom-timing` is the model. This gives it a kernel's instructions and the emulator's traces.

mod code;
mod lines;

pub use code::{Model, ModeledCode};
pub use lines::Line;
pub use loom_timing::{Bound, Cycles, Estimate, History, Span};

use crate::{Argument, Error, Launch, Result, error::refuse};
use loom_devices::worker::as_actor;
use serde::{Deserialize, Serialize};
use std::{
    collections::{HashMap, hash_map::Entry},
    rc::Rc,
};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct LaunchEstimate {
    pub entry: String,
    pub workgroup_count: [u32; 3],
    /// The GPU whose figures were used.
    pub product: String,
    /// Whether the model's estimates for it have been compared with times from hardware.
    pub validated: bool,
    #[serde(flatten)]
    pub estimate: Estimate,
    /// The costliest first. There are none unless the code has line tables.
    pub lines: Vec<Line>,
}

impl LaunchEstimate {
    /// The time of launches that follow one another.
    pub fn total(launches: &[Self]) -> Span {
        launches.iter().map(|it| it.estimate.time).sum()
    }
}

/// Estimates the launches, which are on the device of the model and have not been issued. It issues
/// all but the last on the CPU, since each must find the values that the earlier ones leave. A launch
/// of no workgroups has no estimate.
pub fn estimate(
    model: &Model,
    launches: &[Launch],
    mut heartbeat: impl FnMut(),
) -> Result<Vec<LaunchEstimate>> {
    let (mut history, mut loaded, mut estimates) = (History::default(), HashMap::new(), Vec::new());
    for (position, launch) in launches.iter().enumerate() {
        let Some(counts) = launch.plain.counts()? else {
            continue;
        };
        let (kernel, interface) = (&launch.kernel, launch.kernel.interface());
        let artifact = kernel.modeled.as_ref().ok_or_else(|| {
            Error::Device(format!("`@{}` has no code for the GPU", interface.symbol))
        })?;
        let code = match loaded.entry(Rc::as_ptr(kernel)) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(new) => new.insert(model.load(artifact.bytes(), &interface.name)?),
        };
        let (shape, timing) = ([counts, launch.plain.size()], code.timing());
        let estimate = as_actor("the timing model", || {
            // With no channel, a kernel skips its prints.
            let mut arguments = launch.plain.arguments().to_vec();
            arguments.extend(interface.prints.as_ref().map(|_| Argument::Null));
            let sampled = model.sample(code, shape, &arguments, &mut history);
            sampled.map(|it| it.estimate(timing))
        })?;
        estimates.push(LaunchEstimate {
            entry: interface.symbol.clone(),
            workgroup_count: counts,
            product: timing.product.into(),
            validated: timing.is_validated,
            lines: lines::of(&estimate, artifact),
            estimate,
        });
        heartbeat();
        if position + 1 < launches.len() {
            launch.issue()?;
        }
    }
    if estimates.is_empty() {
        refuse!("it launches no workgroup, so there is no time to estimate");
    }
    Ok(estimates)
}
