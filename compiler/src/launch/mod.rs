//! Launch programs: a kernel's launch region as plain data, evaluated with no compiler.

mod translate;

pub(crate) use translate::{program_of, promise_of};

use crate::{Error, Format, Kernel, Result, ScalarType, Target};
use loom_core::launch::{Code, Export, File, Program};
use serde::de::IgnoredAny;
use std::sync::Arc;

/// Turns a kernel's workload into its grid. It needs no compiler and no artifact to stay alive.
///
/// ```
/// use loom_compiler::{Compiler, LaunchProgram, Specialization, Target};
///
/// let module = Compiler::for_target(&Target::default())?
///     .module(include_str!("../../../docs/examples/embedding/scale.loom"));
/// let artifact = module.compile(&Specialization::new("scale").with_config("scale.tile", 64))?;
///
/// // The bytes can be saved beside the code.
/// let program = LaunchProgram::load(artifact.launch_bytes(), "scale")?;
/// assert_eq!(program.evaluate(&[65])?.workgroup_count, [2, 1, 1]);
/// // The launch region assumes a count of at least 1.
/// assert!(program.evaluate(&[0]).is_err());
/// # Ok::<(), loom_compiler::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct LaunchProgram {
    name: Arc<str>,
    workgroup_storage_bytes: u64,
    parameters: Arc<[ScalarType]>,
    program: Arc<Program>,
}

/// How to launch a kernel on one workload.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct LaunchConfig {
    /// The workgroups in x, y and z. If one count is 0, there is nothing to run.
    pub workgroup_count: [u32; 3],
    /// The invocations of a workgroup.
    pub workgroup_size: [u32; 3],
    /// The workgroups of a cluster: `[1, 1, 1]` without clusters.
    pub workgroup_cluster_size: [u32; 3],
    /// The lanes of a subgroup.
    pub subgroup_size: u32,
    /// All the workgroup memory (LDS) that the code uses.
    pub workgroup_storage_bytes: u64,
}

impl LaunchProgram {
    /// Reads one kernel's program from [`Artifact::launch_bytes`](crate::Artifact::launch_bytes).
    /// `name` is the export name or, failing that, the symbol.
    pub fn load(bytes: &[u8], name: &str) -> Result<Self> {
        let mut exports = read(bytes)?;
        if exports.is_empty() {
            let message = "the artifact has no kernel, and so no launch program";
            return Err(Error::Unsupported(message.into()));
        }
        let exported = exports.iter().position(|export| export.name == name);
        let Some(index) = exported.or_else(|| exports.iter().position(|it| it.symbol == name))
        else {
            let names: Vec<_> = exports.iter().map(|export| export.name.as_str()).collect();
            let names = names.join("', '");
            return Err(Error::Invalid(format!(
                "no kernel is named '{name}'; there are '{names}'"
            )));
        };
        let export = exports.swap_remove(index);
        let program = export.program.map_err(|reason| {
            Error::Unsupported(format!("'{name}' has no launch program: {reason}"))
        })?;
        Ok(Self {
            name: export.name.into(),
            workgroup_storage_bytes: export.workgroup_storage_bytes,
            parameters: program
                .parameters
                .iter()
                .copied()
                .map(ScalarType::of)
                .collect(),
            program: Arc::new(program),
        })
    }

    /// The export names of the kernels that `bytes` has programs for.
    pub fn names(bytes: &[u8]) -> Result<Vec<String>> {
        Ok(read(bytes)?.into_iter().map(|it| it.name).collect())
    }

    /// The kernel's export name.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The types of the workload: the parameters after the kernel's symbol, which need not be
    /// those that the device is passed.
    pub fn parameters(&self) -> &[ScalarType] {
        &self.parameters
    }

    /// The launch for a workload, given as raw bits (see [`ScalarType`]).
    ///
    /// It fails, and never wraps, if the number of arguments is wrong, an assumption is false, an
    /// index overflows, an op is undefined, or the grid is beyond the target's limits.
    pub fn evaluate(&self, workload: &[u64]) -> Result<LaunchConfig> {
        let grid = (self.program.evaluate(workload)).map_err(|reason| self.refusal(reason))?;
        Ok(LaunchConfig {
            workgroup_count: grid.workgroup_count,
            workgroup_size: grid.workgroup_size,
            workgroup_cluster_size: self.program.cluster_size,
            subgroup_size: self.program.subgroup_size,
            workgroup_storage_bytes: self.workgroup_storage_bytes,
        })
    }

    /// Checks the kernel's `where` clause, on which its code relies. `arguments` has a word for each
    /// *launch* argument: the raw bits of a scalar, or anything for a buffer.
    pub fn check_arguments(&self, arguments: &[u64]) -> Result<()> {
        (self.program.check_arguments(arguments)).map_err(|reason| self.refusal(reason))
    }

    fn refusal(&self, reason: String) -> Error {
        let kernel = self.name.to_string();
        Error::Launch { kernel, reason }
    }
}

/// The form that [`LaunchProgram::load`] reads, and that the launcher loads `code` by.
pub(crate) fn serialize<'a>(
    programs: impl Iterator<Item = (&'a Kernel, Result<Program, String>)>,
    code: Code,
) -> String {
    let kernels = programs.map(|(kernel, program)| Export {
        name: kernel.name.clone(),
        symbol: kernel.symbol.clone(),
        workgroup_storage_bytes: kernel.workgroup_storage_bytes,
        program,
        interface: Some(kernel),
    });
    File::new(kernels.collect(), code).to_json()
}

/// Says what the launch programs of `bytes` belong to.
pub(crate) fn describe(target: &Target, format: Format, bytes: &[u8]) -> Code {
    let lowered = &target.lowered;
    let processor = lowered.cpu.map_or(lowered.processor, |isa| &isa.processor);
    Code {
        target: target.to_string(),
        processor: processor.name.into(),
        format: format.to_string(),
        checksum: Code::checksum_of(bytes),
    }
}

fn read(bytes: &[u8]) -> Result<Vec<Export<IgnoredAny>>> {
    Ok(File::read(bytes).map_err(Error::Invalid)?.kernels)
}
