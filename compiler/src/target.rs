//! What code is compiled for.

use crate::{
    Error, Format, Result, SanitizerOptions,
    digest::{Digest, compiler_identity},
};
use loom_passes::Profile;
use serde::{Deserialize, Serialize};
use std::{
    fmt,
    hash::{Hash, Hasher},
    str::FromStr,
    sync::Arc,
};

/// A processor, or a family of them. It displays with its family, as in `amdgpu:gfx1151`.
///
/// ```
/// use loom_compiler::Target;
///
/// let target = Target::new("gfx1151")?;
/// assert_eq!(target, Target::new("amdgpu:gfx1151")?);
/// assert!(target.satisfies("gfx11-generic"));
/// assert!(Target::new("gfx1").is_err());
/// # Ok::<(), loom_compiler::Error>(())
/// ```
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub struct Target {
    pub(crate) lowered: loom_lowering::Target,
    spelling: Arc<str>,
}

/// Something that runs code, and so knows what to compile for.
pub trait DeviceProfile {
    /// The target whose artifacts it loads.
    fn target(&self) -> Target;
}

/// Where the waves of one workgroup may run, on AMD GPUs that pair their compute units.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum ProcessorMode {
    /// The target's own.
    #[default]
    Default,
    /// On one compute unit (CU).
    ComputeUnit,
    /// On either unit of a workgroup processor (WGP).
    WorkgroupProcessor,
}

impl Target {
    /// Reads a processor (`gfx1151`) or a generic family (`gfx11-generic`), with or without
    /// `amdgpu:`; `nvptx:sm_80`; `spirv:vulkan1.3+bda`; `wasm:simd128`; `cpu:aarch64`; or `cpu`, which is this machine. `docs/targets.md` has
    /// them all, and the modes that may follow.
    pub fn new(key: &str) -> Result<Self> {
        let parsed = loom_lowering::Target::parse(key);
        (parsed.map(Self::of)).map_err(|error| Error::Unsupported(error.to_string()))
    }

    /// Every processor and family that this compiler has, and `cpu`.
    pub fn all() -> Vec<Self> {
        let tabled = loom_lowering::Target::all().map(Self::of);
        tabled.chain(Self::new("cpu")).collect()
    }

    /// The key without `amdgpu:`, such as `gfx1151`.
    pub fn as_str(&self) -> &str {
        self.spelling.trim_start_matches("amdgpu:")
    }

    /// Whether the code is for a CPU.
    pub fn is_cpu(&self) -> bool {
        self.lowered.is_for_a_host()
    }

    /// Whether plain functions compile for it.
    pub(crate) fn has_functions(&self) -> bool {
        self.lowered.cpu.is_some()
    }

    /// Whether a source that is written for this processor or family compiles for the target.
    pub fn satisfies(&self, processor_or_family: &str) -> bool {
        self.profile().satisfies(processor_or_family)
    }

    /// The format that the target's devices load, which a request gets unless it names another.
    pub fn format(&self) -> Format {
        let loadable = self
            .lowered
            .formats()
            .next()
            .and_then(|it| it.0.parse().ok());
        loadable.expect("each format of a family has its case")
    }

    pub(crate) fn profile(&self) -> Profile {
        self.lowered.profile()
    }

    pub(crate) fn max_workgroup_storage_bytes(&self) -> u64 {
        self.lowered.processor.workgroup_bytes
    }

    pub(crate) fn of(lowered: loom_lowering::Target) -> Self {
        let spelling = lowered.to_string().into();
        Self { lowered, spelling }
    }
}

/// `gfx1151`.
impl Default for Target {
    fn default() -> Self {
        Self::new("gfx1151").expect("the table of processors has it")
    }
}

impl Hash for Target {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.spelling.hash(state);
    }
}

impl FromStr for Target {
    type Err = Error;

    fn from_str(key: &str) -> Result<Self> {
        Self::new(key)
    }
}

impl TryFrom<String> for Target {
    type Error = Error;

    fn try_from(key: String) -> Result<Self> {
        Self::new(&key)
    }
}

impl From<Target> for String {
    fn from(target: Target) -> Self {
        target.to_string()
    }
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.spelling)
    }
}

impl fmt::Debug for Target {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

/// A target in a processor mode, in the forms that the stages take.
pub(crate) struct Machine {
    pub target: Target,
    pub mode: ProcessorMode,
    pub sanitizer: SanitizerOptions,
    pub lowered: loom_lowering::Target,
    pub profile: Profile,
    /// All that an artifact depends on, apart from its sources and its request.
    pub identity: Digest,
}

impl Machine {
    pub fn new(target: &Target, mode: ProcessorMode, sanitizer: SanitizerOptions) -> Result<Self> {
        let mut lowered = target.lowered;
        if mode != ProcessorMode::Default {
            if target.is_cpu() || !lowered.processor.has_wgp_mode {
                return Err(Error::Unsupported(format!(
                    "{target} has no choice between CU and WGP mode"
                )));
            }
            lowered.cu_mode = mode == ProcessorMode::ComputeUnit;
        }
        let host = target.is_cpu().then(loom_lowering::cpu::host_description);
        let setting = format!("{target} {mode:?} {host:?} {sanitizer:?}");
        Ok(Self {
            target: target.clone(),
            mode,
            sanitizer,
            profile: lowered.profile(),
            lowered,
            identity: Digest::of([compiler_identity(), &setting]),
        })
    }

    /// The back end's name for a format, or for the code that it holds, if the target has it.
    pub fn output(&self, format: Format) -> Result<loom_lowering::Format> {
        let code = match format {
            // IREE links a CPU's code with its own, and only as bitcode does that find its libm.
            Format::IreeMlir if self.target.is_cpu() => Format::LlvmBitcode,
            Format::IreeMlir => Format::Hsaco,
            other => other,
        };
        let found = self.lowered.formats().find(|it| it.0 == code.name());
        found.map(|it| it.1).ok_or_else(|| {
            Error::Unsupported(format!(
                "the target {} has no format '{format}'",
                self.target
            ))
        })
    }
}
