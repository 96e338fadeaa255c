//! Launch programs.

use crate::{
    abi::*,
    foreign::{Out, cleared, required, slice, structure, text},
    memory::Bytes,
    status::{Status, guard},
};
use loom_compiler::LaunchProgram;
use std::sync::OnceLock;

/// A function's handle is its position in `exports`, plus 1 so that a zeroed handle is invalid.
pub struct Programs {
    bytes: Vec<u8>,
    exports: Vec<(String, OnceLock<LaunchProgram>)>,
}

#[unsafe(no_mangle)]
unsafe extern "C" fn loomc_launch_config_program_load(
    artifact: Option<&loomc_artifact_t>,
    _: loomc_allocator_t,
    out: Out<Programs>,
) -> loomc_status_t {
    guard(|| {
        let (out, artifact) = (cleared(out)?, required(artifact, "the artifact")?);
        let Bytes(bytes) = required(artifact.contents.cast::<Bytes>().as_ref(), "its contents")?;
        let names = LaunchProgram::names(bytes)?.into_iter();
        *out = Some(Box::new(Programs {
            bytes: bytes.clone(),
            exports: names.map(|name| (name, OnceLock::new())).collect(),
        }));
        Ok(())
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn loomc_launch_config_program_lookup_function(
    programs: Option<&Programs>,
    name: loomc_string_view_t,
    out: Option<&mut loomc_launch_config_function_t>,
) -> loomc_status_t {
    guard(|| {
        let (programs, out) = (
            required(programs, "the program")?,
            required(out, "the function")?,
        );
        let name = text(name)?;
        let program = LaunchProgram::load(&programs.bytes, name).map_err(|error| match error {
            loom_compiler::Error::Invalid(message) => Status::new(LOOMC_STATUS_NOT_FOUND, message),
            other => other.into(),
        })?;
        let position = programs
            .exports
            .iter()
            .position(|it| it.0 == program.name());
        let position = position.expect("the names were read from the same bytes");
        programs.exports[position].1.get_or_init(|| program);
        out.value = position as u64 + 1;
        Ok(())
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn loomc_launch_config_program_invoke(
    programs: Option<&Programs>,
    function: loomc_launch_config_function_t,
    workload: *const u64,
    workload_count: usize,
    out: *mut loomc_launch_config_t,
) -> loomc_status_t {
    guard(|| {
        structure(out.cast_const(), &[])?;
        let exports = &required(programs, "the program")?.exports;
        let export = exports.get((function.value as usize).wrapping_sub(1));
        let program = (export.and_then(|it| it.1.get()))
            .ok_or_else(|| Status::invalid("the function was not looked up in this program"))?;
        let config = program.evaluate(slice(workload, workload_count)?)?;
        let axes = |[x, y, z]: [u32; 3]| loomc_dimension3_t { x, y, z };
        *out = loomc_launch_config_t {
            workgroup_count: axes(config.workgroup_count),
            workgroup_size: axes(config.workgroup_size),
            workgroup_cluster_size: axes(config.workgroup_cluster_size),
            subgroup_size: config.subgroup_size,
            workgroup_storage_bytes: config.workgroup_storage_bytes,
            ..*out
        };
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn loomc_launch_config_program_release(_: Option<Box<Programs>>) {}
