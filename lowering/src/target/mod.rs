//! Targets. A target is an input of the compile, and never part of the source.

mod processors;

use crate::cpu::Isa;
use loom_passes::Profile;
pub use processors::{PROCESSORS, Processor};
use std::fmt;

/// What a CPU imitates unless it is told.
const IMITATED: &str = "gfx1151";

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Target {
    /// The CPU that imitates `processor`, with its subgroup sizes, its lane layouts and its limits.
    pub cpu: Option<&'static Isa>,
    pub processor: &'static Processor,
    /// For a kernel whose source does not say.
    pub subgroup_size: u32,
    /// A workgroup stays on one compute unit, and not on a pair of them.
    pub cu_mode: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum TargetError {
    #[error("unknown target family `{0}`; the families are `amdgpu` and `cpu`")]
    UnknownFamily(String),
    #[error("unknown AMD processor `{name}`; the processors are {}", processor_names(|_| true))]
    UnknownProcessor { name: String },
    #[error("unknown CPU `{0}`; the CPUs are {all}", all = Vec::from_iter(Isa::all().map(|it| it.name)).join(", "))]
    UnknownIsa(String),
    #[error("unknown target mode `{0}`; the modes are `wave32`, `wave64`, `cumode` and `wgpmode`")]
    UnknownMode(String),
    #[error("{processor} has no `{mode}`")]
    UnsupportedMode {
        processor: &'static str,
        mode: String,
    },
}

/// The processors that satisfy `wanted`, for a message.
pub fn processor_names(wanted: impl Fn(&Processor) -> bool) -> String {
    let names: Vec<_> = PROCESSORS
        .iter()
        .filter(|it| wanted(it))
        .map(|it| it.name)
        .collect();
    names.join(", ")
}

impl Target {
    /// Reads `[amdgpu:]PROCESSOR[:MODE]...`, such as `amdgpu:gfx1151:wave64:cumode`, or
    /// `cpu[:ISA][:PROCESSOR[:MODE]...]`, such as `cpu:aarch64:gfx942`.
    pub fn parse(text: &str) -> Result<Self, TargetError> {
        if let Some(rest) = text
            .strip_prefix("cpu:")
            .or((text == "cpu").then_some("native"))
        {
            return Self::parse_cpu(rest);
        }
        let selector = text.strip_prefix("amdgpu:").unwrap_or(text);
        let mut parts = selector.split(':');
        let name = parts.next().unwrap_or_default();
        let Some(processor) = PROCESSORS.iter().find(|it| it.name == name) else {
            return Err(if selector == text && !name.starts_with("gfx") {
                TargetError::UnknownFamily(name.into())
            } else {
                TargetError::UnknownProcessor { name: name.into() }
            });
        };
        parts.try_fold(Self::of(processor), Self::with_mode)
    }

    fn parse_cpu(text: &str) -> Result<Self, TargetError> {
        let (first, rest) = text.split_once(':').unwrap_or((text, IMITATED));
        let (isa, imitated) = match Isa::all().find(|it| it.name == first) {
            Some(isa) => (isa, rest),
            None if first.starts_with("gfx") => (Isa::host(), text),
            None => return Err(TargetError::UnknownIsa(first.into())),
        };
        Ok(Self {
            cpu: Some(isa),
            ..Self::parse(&format!("amdgpu:{imitated}"))?
        })
    }

    /// This machine's CPU, imitating the target.
    pub fn on_this_cpu(self) -> Self {
        Self {
            cpu: Some(Isa::host()),
            ..self
        }
    }

    /// Every AMD processor and family, in its default modes.
    pub fn all() -> impl Iterator<Item = Self> {
        PROCESSORS.iter().map(Self::of)
    }

    fn of(processor: &'static Processor) -> Self {
        Self {
            cpu: None,
            processor,
            subgroup_size: processor.subgroup_sizes[0],
            cu_mode: !processor.has_wgp_mode,
        }
    }

    fn with_mode(mut self, mode: &str) -> Result<Self, TargetError> {
        match mode {
            "wave32" => self.subgroup_size = 32,
            "wave64" => self.subgroup_size = 64,
            "cumode" => self.cu_mode = true,
            "wgpmode" => self.cu_mode = false,
            _ => return Err(TargetError::UnknownMode(mode.into())),
        }
        let processor = self.processor;
        if !processor.subgroup_sizes.contains(&self.subgroup_size)
            || !(self.cu_mode || processor.has_wgp_mode)
        {
            let (processor, mode) = (processor.name, mode.into());
            return Err(TargetError::UnsupportedMode { processor, mode });
        }
        Ok(self)
    }

    /// The facts that specialization may use.
    pub fn profile(&self) -> Profile {
        Profile {
            processor: self.processor.name.into(),
            families: self
                .processor
                .family
                .into_iter()
                .map(String::from)
                .collect(),
            subgroup_size: self.subgroup_size,
            subgroup_sizes: self.processor.subgroup_sizes.to_vec(),
            max_workgroup_size: 1024,
            max_workgroup_count: [i32::MAX as u32, 65535, 65535],
            max_grid_size: [u32::MAX; 3],
        }
    }
}

/// The shortest spelling with a family that [`Target::parse`] reads back.
impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let default = Self::of(self.processor);
        match self.cpu {
            None => f.write_str("amdgpu")?,
            Some(isa) if isa == Isa::host() => f.write_str("cpu")?,
            Some(isa) => write!(f, "cpu:{}", isa.name)?,
        }
        let is_default =
            Self { cpu: None, ..*self } == default && default.processor.name == IMITATED;
        if self.cpu.is_none() || !is_default {
            write!(f, ":{}", self.processor.name)?;
        }
        if self.subgroup_size != default.subgroup_size {
            write!(f, ":wave{}", self.subgroup_size)?;
        }
        if self.cu_mode != default.cu_mode {
            f.write_str(":cumode")?;
        }
        Ok(())
    }
}
