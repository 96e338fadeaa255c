//! `--list_devices` and `--list_drivers`.

use crate::{tell, write_stdout};
use anyhow::Result;
use loom_runtime::{DeviceChoice, DeviceKind};

const DRIVERS: [(DeviceKind, &str); 6] = [
    (DeviceKind::Cpu, "this machine's processor; also named task"),
    (DeviceKind::Emulator, "AMD machine code, interpreted"),
    (
        DeviceKind::Hip,
        "an AMD GPU; also named amdgpu, rdna or cdna",
    ),
    (DeviceKind::Cuda, "an NVIDIA GPU"),
    (
        DeviceKind::Vulkan,
        "any device with Vulkan 1.3; the second is vulkan:1",
    ),
    (DeviceKind::Wasm, "WebAssembly, in Node or a browser"),
];

/// The flags that list what `--device` takes, under upstream's names.
#[derive(clap::Args)]
pub struct ListingFlags {
    /// Prints the devices that open on this machine, or the one of a driver, and exits
    #[arg(
        long = "list_devices",
        alias = "list-devices",
        value_name = "DRIVER",
        require_equals = true
    )]
    list_devices: Option<Option<DeviceChoice>>,
    /// Prints the sorts of device, and exits
    #[arg(long = "list_drivers", alias = "list-drivers")]
    list_drivers: bool,
}

impl ListingFlags {
    /// Whether a list was asked for.
    pub fn print(&self) -> Result<bool> {
        if self.list_drivers {
            let lines = DRIVERS.map(|(kind, what)| format!("{kind}: {what}\n"));
            write_stdout(lines.concat())?;
        }
        let choices = match self.list_devices {
            None => return Ok(self.list_drivers),
            Some(None) => DRIVERS.map(|it| it.0.into()).to_vec(),
            Some(Some(choice)) => vec![choice],
        };
        for first in choices {
            let count = describe(first)?;
            if first.index == 0 {
                (1..count)
                    .try_for_each(|index| describe(DeviceChoice { index, ..first }).map(drop))?;
            }
        }
        Ok(true)
    }
}

/// Returns how many devices of its kind there are. Standard output has only what `--device` takes.
fn describe(choice: DeviceChoice) -> Result<usize> {
    let name = match choice.index {
        0 => choice.kind.to_string(),
        index => format!("{}:{index}", choice.kind),
    };
    let device = match loom_runtime::open_device(choice, None) {
        Ok(device) => device,
        Err(cause) => {
            tell(&format!("note: `{name}` does not open: {cause}"));
            return Ok(0);
        }
    };
    write_stdout(format!("{name}\n"))?;
    tell(&format!("note: `{name}` is {}", device.description()));
    if let Some(processor) = device
        .processor()
        .filter(|_| choice.kind == DeviceKind::Vulkan)
    {
        tell(&format!("note: its target is spirv:{processor}"));
    }
    Ok(device.count())
}
