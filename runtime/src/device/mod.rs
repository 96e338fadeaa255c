//! The devices of the tools.

mod choice;
pub(crate) mod emulator;
mod jit;
pub(crate) mod target;
pub(crate) mod traceable;

pub use choice::{Architecture, DeviceChoice};
pub use emulator::emulator_home;
pub use target::processor_to_imitate;

use crate::{Device, DeviceKind, Result};
use loom_devices::{Cpu, Gpu};
use std::{env, num::NonZeroUsize, path::PathBuf, rc::Rc};

/// The tool that has no LLVM, and so can hold a GPU's driver.
const SERVER: &str = "loom-replay";

/// `threads` limits the `cpu` device, which otherwise uses every core.
pub fn open_device(
    choice: impl Into<DeviceChoice>,
    threads: Option<NonZeroUsize>,
) -> Result<Rc<dyn Device>> {
    let choice = choice.into();
    choice.require_real()?;
    open(choice, threads, |kind, index| {
        Gpu::open_through(kind, index, &server())
    })
}

/// The same, but a GPU's driver is loaded into this process, and so knows its memory and its streams.
/// For `model` it is a CPU whose buffers the model can read.
pub fn open_in_process(
    choice: DeviceChoice,
    threads: Option<NonZeroUsize>,
) -> Result<Rc<dyn Device>> {
    match choice.is_model {
        true => Ok(open_shared_cpu(threads)),
        false => open(choice, threads, Gpu::open),
    }
}

fn open(
    choice: DeviceChoice,
    threads: Option<NonZeroUsize>,
    open_gpu: fn(DeviceKind, usize) -> loom_devices::Result<Gpu>,
) -> Result<Rc<dyn Device>> {
    let DeviceChoice {
        kind,
        index,
        architecture,
        ..
    } = choice;
    Ok(match kind {
        // Objects spare each compile the linker.
        DeviceKind::Cpu => Rc::new(Cpu::loading("host-object", traceable::load, threads)),
        DeviceKind::Emulator => Rc::new(emulator::Emulator::start()?),
        DeviceKind::Hip | DeviceKind::Cuda | DeviceKind::Vulkan | DeviceKind::Wasm => {
            let gpu = open_gpu(kind, index)?;
            // The compiler must know the processor.
            target::choose_target(&gpu, None)?;
            architecture.map_or(Ok(()), |it| it.require(&gpu))?;
            Rc::new(gpu)
        }
    })
}

/// The `cpu` device, with buffers that the emulator can read.
pub(crate) fn open_shared_cpu(threads: Option<NonZeroUsize>) -> Rc<dyn Device> {
    Rc::new(Cpu::loading("host-object", traceable::load, threads).with_shared_buffers())
}

/// The one beside this executable, or else on the path.
fn server() -> PathBuf {
    let beside = env::current_exe().ok().map(|it| it.with_file_name(SERVER));
    beside.filter(|it| it.exists()).unwrap_or(SERVER.into())
}
