//! The GPU that a device is or imitates, and the target that its code is compiled for.

use crate::{Device, DeviceKind, Error, Result, error::refuse};
use loom_lowering::Target;
use std::collections::BTreeMap;

/// What the `cpu` and `emulator` devices imitate unless they are told otherwise.
pub(crate) const DEFAULT_PROCESSOR: &str = "gfx1151";

pub(crate) fn parse_target(text: &str) -> Result<Target> {
    Target::parse(text).map_err(|error| Error::Input(error.to_string()))
}

/// The target with the compiler's choices that a configuration makes.
pub(crate) fn with_choices(target: Target, config: &BTreeMap<String, String>) -> Result<Target> {
    (target.with_choices(config)).map_err(|error| Error::Input(error.to_string()))
}

/// What C and C++ are read for, given a target or none.
pub fn cxx_machine(target: Option<&str>) -> Result<loom_cxx::Machine> {
    let target = parse_target(target.unwrap_or(DEFAULT_PROCESSOR))?;
    Ok(loom_cxx::Machine {
        processor: target.processor,
        subgroup_size: target.subgroup_size,
        cu_mode: target.cu_mode,
        is_cpu: target.cpu.is_some(),
    })
}

/// The GPU that `device` is or imitates.
pub(crate) fn choose_target(device: &dyn Device, requested: Option<&str>) -> Result<Target> {
    let kind = device.kind();
    let target = parse_target(
        requested
            .or(device.processor())
            .unwrap_or(DEFAULT_PROCESSOR),
    )?;
    if kind != DeviceKind::Cpu && target.is_for_a_host() {
        refuse!("the `{kind}` device cannot run code for the CPU");
    }
    if kind == DeviceKind::Emulator && target.family != parse_target(DEFAULT_PROCESSOR)?.family {
        refuse!("the `{kind}` device cannot run code for {target}");
    }
    if target
        .cpu
        .is_some_and(|isa| target.is_for_a_host() && !loom_lowering::cpu::runs_here(isa))
    {
        refuse!("this machine's CPU cannot run code for {target}");
    }
    if let Some(lack) = loom_devices::lack_of_facts(device, target.processor.name) {
        refuse!("{lack}");
    }
    if let Some(own) = device.processor()
        && !parse_target(own)?
            .profile()
            .satisfies(target.processor.name)
        && loom_devices::rank(&[own], target.processor.name).is_none()
    {
        refuse!("the GPU is a {own}, which cannot load code for {target}");
    }
    Ok(target)
}

/// The compiler's target for code that runs on `kind` with the meaning that it has on `gpu`.
pub(crate) fn code_target(kind: DeviceKind, gpu: &Target) -> Result<loom_compiler::Target> {
    let target = match (kind, gpu.is_for_a_host()) {
        (DeviceKind::Cpu, false) => gpu.on_this_cpu(),
        _ => *gpu,
    };
    Ok(loom_compiler::Target::new(&target.to_string())?)
}

/// The processor of `other`, if that is hardware which `device` can run the code of or imitate.
pub fn processor_to_imitate<'a>(device: &dyn Device, other: &'a dyn Device) -> Option<&'a str> {
    (other.processor()).filter(|it| choose_target(device, Some(it)).is_ok())
}
