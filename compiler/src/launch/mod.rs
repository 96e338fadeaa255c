//! Launch programs: a kernel's launch region as plain data, evaluated with no compiler.

mod evaluate;
mod promise;
mod translate;

pub(crate) use promise::Promise;

use crate::{Error, Kernel, Result, ScalarType};
use serde::{Deserialize, Serialize};
use std::sync::Arc;

const KIND: &str = "loom.launch_programs.v1";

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
        &self.program.parameters
    }

    /// The launch for a workload, given as raw bits (see [`ScalarType`]).
    ///
    /// It fails, and never wraps, if the number of arguments is wrong, an assumption is false, an
    /// index overflows, an op is undefined, or the grid is beyond the target's limits.
    pub fn evaluate(&self, workload: &[u64]) -> Result<LaunchConfig> {
        let config = (self.program.evaluate(workload)).map_err(|reason| Error::Launch {
            kernel: self.name.to_string(),
            reason,
        })?;
        Ok(LaunchConfig {
            workgroup_storage_bytes: self.workgroup_storage_bytes,
            ..config
        })
    }

    /// Checks the kernel's `where` clause, on which its code relies. `arguments` has a word for each
    /// *launch* argument: the raw bits of a scalar, or anything for a buffer.
    pub fn check_arguments(&self, arguments: &[u64]) -> Result<()> {
        for (promise, places) in &self.program.preconditions {
            let values =
                (places.iter()).map(|(position, ty)| ty.decode(*arguments.get(*position)?));
            let outcome = match values.collect::<Option<Vec<_>>>() {
                Some(values) => promise.check(&values),
                None => Err("the arguments do not suit its launch parameters".into()),
            };
            let kernel = || self.name.to_string();
            outcome.map_err(|reason| Error::Launch {
                kernel: kernel(),
                reason,
            })?;
        }
        Ok(())
    }
}

#[derive(Serialize, Deserialize)]
struct File {
    kind: String,
    kernels: Vec<Export>,
}

#[derive(Serialize, Deserialize)]
struct Export {
    name: String,
    symbol: String,
    workgroup_storage_bytes: u64,
    /// Or why there is none.
    program: Result<Program, String>,
}

/// The form that [`LaunchProgram::load`] reads.
pub(crate) fn serialize<'a>(
    programs: impl Iterator<Item = (&'a Kernel, Result<Program, String>)>,
) -> String {
    let kernels = programs.map(|(kernel, program)| Export {
        name: kernel.name.clone(),
        symbol: kernel.symbol.clone(),
        workgroup_storage_bytes: kernel.workgroup_storage_bytes,
        program,
    });
    let file = File {
        kind: KIND.into(),
        kernels: kernels.collect(),
    };
    serde_json::to_string(&file).expect("a launch program is plain data")
}

fn read(bytes: &[u8]) -> Result<Vec<Export>> {
    let file = serde_json::from_slice::<File>(bytes).ok();
    // Each slot takes some text to define, which bounds what damaged bytes can make us allocate.
    let is_sound = |export: &Export| (export.program.iter()).all(|it| it.slots <= bytes.len());
    (file.filter(|file| file.kind == KIND && file.kernels.iter().all(is_sound)))
        .map(|file| file.kernels)
        .ok_or_else(|| Error::Invalid(format!("the bytes are not of the kind '{KIND}'")))
}

/// The number of a value.
type Slot = usize;

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Program {
    parameters: Vec<ScalarType>,
    slots: usize,
    /// It yields the three counts and then the three sizes.
    body: Body,
    /// The kernel's `where` clause, with the position of each launch argument that it names.
    preconditions: Vec<(Promise, Vec<(usize, ScalarType)>)>,
    cluster_size: [u32; 3],
    subgroup_size: u32,
    max_workgroup_size: u32,
    max_workgroup_count: [u32; 3],
    max_grid_size: [u32; 3],
}

#[derive(Debug, Default, Serialize, Deserialize)]
struct Body {
    arguments: Vec<Slot>,
    steps: Vec<Step>,
    yields: Vec<Slot>,
}

#[derive(Debug, Serialize, Deserialize)]
struct Step {
    action: Action,
    operands: Vec<Slot>,
    results: Vec<Slot>,
}

/// Each takes the operands, in order, of the op that it is named after.
#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Action {
    Constant(ScalarType, u64),
    Apply(Arithmetic),
    /// Passes its operands on. Each promise has the slots of the values that it mentions.
    Assume(Vec<(Promise, Vec<Slot>)>),
    Pack(Vec<i64>),
    Select,
    Lookup(Vec<i64>),
    /// Runs the body of the matching case, or else the last. An `scf.if` has the one case 1.
    Switch(Vec<i64>, Vec<Body>),
    Call(Body),
    For(Body),
    While(Body, Body),
}

/// A lane-wise op on scalars.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(into = "translate::Spelling", try_from = "translate::Spelling")]
struct Arithmetic {
    kind: loom_dialects::Kind,
    operation: loom_dialects::evaluate::Operation,
}
