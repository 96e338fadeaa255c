//! `--list_devices` and `--list_drivers`.

use crate::{tell, write_stdout};
use anyhow::Result;
use loom_runtime::{DeviceChoice, DeviceKind};

const DRIVERS: [(DeviceKind, &str); 4] = [
    (DeviceKind::Cpu, "this machine's processor; also named task"),
    (DeviceKind::Emulator, "AMD machine code, interpreted"),
    (
        DeviceKind::Hip,
        "an AMD GPU; also named amdgpu, rdna or cdna",
    ),
    (DeviceKind::Cuda, "an NVIDIA GPU"),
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
        // Standard output has only what `--device` takes.
        for choice in choices {
            let kind = choice.kind;
            match loom_runtime::open_device(choice, None) {
                Ok(device) => {
                    write_stdout(format!("{kind}\n"))?;
                    tell(&format!("note: `{kind}` is {}", device.description()));
                }
                Err(cause) => tell(&format!("note: `{kind}` does not open: {cause}")),
            }
        }
        Ok(true)
    }
}
