//! Command programs on a device.

use crate::{Buffer, Device, Error, Kernel, Launch, Result};
use loom_devices::{Binding, Parameter, Schedule};
use std::fmt;

/// A command program with its kernels.
pub struct Program {
    device: Device,
    schedule: Schedule,
    kernels: Vec<Kernel>,
}

impl Program {
    /// `schedule` is a `.loomcmd` file, which is a `loom_compiler::CommandProgram` as JSON. `kernels`
    /// has one for each of its `entries`, in their order.
    pub fn new(device: &Device, schedule: &[u8], kernels: Vec<Kernel>) -> Result<Self> {
        let schedule = Schedule::read(schedule)?;
        let (symbol, wanted, given) = (&schedule.symbol, schedule.entries.len(), kernels.len());
        if wanted != given {
            return Err(Error::input(format!(
                "`@{symbol}` has {wanted} entries, not {given}"
            )));
        }
        for (entry, kernel) in schedule.entries.iter().zip(&kernels) {
            let interface = kernel.0.interface();
            if ![&interface.symbol, &interface.name].contains(&entry) {
                let found = &interface.symbol;
                let message = format!("`@{symbol}` needs `@{entry}` where it is given `@{found}`");
                return Err(Error::input(message));
            }
        }
        Ok(Self {
            device: device.clone(),
            schedule,
            kernels,
        })
    }

    /// The buffers that it takes, in the order of its `launch(...)` list.
    pub fn bindings(&self) -> &[Binding] {
        &self.schedule.bindings
    }

    /// The data that the caller writes into the fixed bindings.
    pub fn parameters(&self) -> &[Parameter] {
        &self.schedule.parameters
    }

    /// The whole program on a buffer for each binding. The launch has scratch memory of its own.
    pub fn launch(&self, bindings: &[&Buffer]) -> Result<Launch> {
        let bindings = Vec::from_iter(bindings.iter().map(|it| it.0.clone()));
        let dispatches = self.schedule.dispatches(&*self.device.0, &bindings)?;
        let launches = (dispatches.into_iter()).map(|it| {
            self.kernels[it.entry]
                .0
                .dispatch(it.grid, it.size, it.arguments)
        });
        Launch::new(launches.collect::<Result<_, _>>()?)
    }
}

impl fmt::Debug for Program {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "command program `@{}`", self.schedule.symbol)
    }
}
