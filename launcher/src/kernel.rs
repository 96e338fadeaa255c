//! Kernels on a device.
#![allow(unsafe_code)]

use crate::{Device, Error, Launch, Result, Value};
use loom_devices::Artifact;
use std::{fmt, rc::Rc};

/// A kernel that is ready to launch. It is unloaded with its last clone and its last [`Launch`].
#[derive(Clone)]
pub struct Kernel(pub(crate) Rc<loom_devices::Kernel>);

impl Kernel {
    /// Loads the kernel with this export name or, failing that, this symbol.
    ///
    /// `launch_file` is what `loom-compile --launch-output` writes, or `Artifact::launch_bytes` gives.
    /// It has each kernel's interface and launch program, and a checksum of `code`. Code that a
    /// sanitizer has instrumented is refused.
    ///
    /// # Safety
    /// Both come from Loom's compiler. The CPU runs the code's initializers now.
    pub unsafe fn load(
        device: &Device,
        code: &[u8],
        launch_file: &[u8],
        name: &str,
    ) -> Result<Self> {
        let kernel = Artifact::read(code, launch_file)?.load(&*device.0, name)?;
        if kernel.interface().instrumentation.is_some() {
            let message = format!(
                "{} is instrumented, and runs only in the tools",
                kernel.actor()
            );
            return Err(loom_devices::Error::Unsupported(message).into());
        }
        Ok(Self(Rc::new(kernel)))
    }

    /// The kernel's launch region computes the grid from `workload`, which has the parameters after
    /// its symbol. `arguments` has those of its `launch(...)` list.
    ///
    /// It fails if a value does not suit its parameter, if an assumption of the launch region or of
    /// the `where` clause is false, or if the grid is beyond the device's limits.
    pub fn launch(&self, workload: &[Value], arguments: &[Value]) -> Result<Launch> {
        let (kernel, actor) = (&self.0, self.0.actor());
        let (types, slots) = (
            &kernel.program()?.parameters,
            kernel.interface().parameters(),
        );
        for (what, wanted, given) in [
            ("workload values", types.len(), workload.len()),
            ("arguments", slots.len(), arguments.len()),
        ] {
            if wanted != given {
                return Err(Error::input(format!(
                    "{actor} takes {wanted} {what}, not {given}"
                )));
            }
        }
        let workload = (workload.iter().zip(types).enumerate())
            .map(|(at, (it, ty))| it.to_number(*ty, &format!("workload value {at} of {actor}")))
            .collect::<Result<Vec<_>>>()?;
        let arguments = (arguments.iter().zip(slots))
            .map(|(it, slot)| it.to_argument(slot.ty, &format!("%{} of {actor}", slot.name)))
            .collect::<Result<_>>()?;
        Launch::new(vec![kernel.launch(&workload, arguments)?])
    }
}

impl fmt::Debug for Kernel {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(self.0.actor())
    }
}
