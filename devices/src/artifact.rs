//! Code with its launch file.

use crate::{
    Device, DeviceKind, Error, Interface, Kernel, Result, error::refuse, gpu::lack_of_facts, rank,
};
use loom_core::launch::{Code, Export, File};

pub struct Artifact<'b> {
    bytes: &'b [u8],
    code: Code,
    exports: Vec<Export<Interface>>,
}

impl<'b> Artifact<'b> {
    /// It fails unless the two belong together.
    pub fn read(bytes: &'b [u8], launch_file: &[u8]) -> Result<Self> {
        let file = File::<Interface>::read(launch_file)
            .map_err(|cause| Error::Input(format!("the launch file is damaged: {cause}")))?;
        let Some(code) = file.code else {
            refuse!("the launch file is of an earlier release, and lacks the kernels' interfaces");
        };
        if code.checksum != Code::checksum_of(bytes) {
            refuse!("the code is damaged, or the launch file is that of other code");
        }
        let exports = file.kernels;
        Ok(Self {
            bytes,
            code,
            exports,
        })
    }

    /// It fails unless `device` can run the code.
    fn check_device(&self, device: &dyn Device) -> Result<()> {
        let (kind, Code { target, format, .. }) = (device.kind(), &self.code);
        let processors = device.processors();
        let imitates = kind == DeviceKind::Emulator;
        let wanted = device.format();
        let message = if !imitates && rank(&processors, &self.code.processor).is_none() {
            let own = processors.join(", ");
            lack_of_facts(device, &self.code.processor).unwrap_or_else(|| {
                format!("the `{kind}` device runs code for {own}, and not for {target}")
            })
        } else if format != wanted {
            format!("the `{kind}` device loads the format {wanted}, and not {format}")
        } else {
            return Ok(());
        };
        Err(Error::Unsupported(message))
    }

    /// Loads the kernel with this export name or, failing that, this symbol.
    pub fn load(mut self, device: &dyn Device, name: &str) -> Result<Kernel> {
        self.check_device(device)?;
        let exports = &self.exports;
        let exported = exports.iter().position(|it| it.name == name);
        let Some(index) = exported.or_else(|| exports.iter().position(|it| it.symbol == name))
        else {
            let names = Vec::from_iter(exports.iter().map(|it| it.name.as_str())).join(", ");
            refuse!("no kernel is named `{name}` among [{names}]");
        };
        let export = self.exports.swap_remove(index);
        let Some(interface) = export.interface.filter(Interface::is_sound) else {
            refuse!("the launch file is damaged: `{name}` has no valid interface");
        };
        Kernel::load(device, self.bytes, interface, export.program)
    }
}
