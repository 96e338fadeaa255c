//! Targets. A target is an input of the compile, and never part of the source.

use crate::{
    amdgpu,
    arrangement::Arrangement,
    cpu::{self, isa},
    family::{Family, Target},
    fragment_sizes, nvptx, spirv, wasm,
};
use loom_passes::{FragmentSizes, Profile};
use loom_processors::{Processor, amd, cpu::WASM, vulkan};
use std::{fmt, sync::LazyLock};

/// The target table. Each family lists its own processors.
static FAMILIES: &[&Family] = &[
    &amdgpu::FAMILY,
    &nvptx::FAMILY,
    &spirv::FAMILY,
    &wasm::FAMILY,
    &cpu::FAMILY,
];

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum TargetError {
    #[error("unknown target family `{0}`; the families are {all}", all = listed(FAMILIES.iter().map(|it| it.name)))]
    UnknownFamily(String),
    #[error("unknown {} `{name}`; the processors are {}", .family.noun, listed((.family.processors)().iter().map(|it| it.name)))]
    UnknownProcessor {
        family: &'static Family,
        name: String,
    },
    #[error("unknown fact `{0}` of a Vulkan device; the facts are {all}", all = listed(vulkan::spellings()))]
    UnknownFact(String),
    #[error("cannot compile for `{name}`: {reason}")]
    RefusedProcessor { name: String, reason: &'static str },
    #[error("`{}` needs a processor, as in `{}:{}`", .0.name, .0.name, (.0.processors)()[0].name)]
    NoProcessor(&'static Family),
    #[error("unknown CPU `{0}`; the CPUs are {all}", all = listed(isa::all().map(|it| it.processor.name)))]
    UnknownIsa(String),
    #[error(
        "unknown target mode `{0}`; the modes are `wave8`, `wave16`, `wave32`, `wave64`, `cumode`, `wgpmode`, `coarsegrained`, `occupancyN`, `pitch-written`, `pitch-padded`, `pitch-swizzled`, `bandN` for a power of two up to 32, `buffers1`, `buffers2` and the schedulers {all}", all = listed(SCHEDULERS.into_iter())
    )]
    UnknownMode(String),
    #[error("{processor} has no `{mode}`")]
    UnsupportedMode {
        processor: &'static str,
        mode: String,
    },
}

/// The schedulers that a target may name, as LLVM calls them.
pub(crate) const SCHEDULERS: [&str; 4] = [
    "max-occupancy",
    "max-memory-clause",
    "max-ilp",
    "iterative-minreg",
];

fn listed(names: impl Iterator<Item = &'static str>) -> String {
    Vec::from_iter(names).join(", ")
}

fn family_claiming(name: &str) -> Option<&'static Family> {
    FAMILIES.iter().copied().find(|it| it.claims(name))
}

impl Target {
    /// Reads `[FAMILY:]PROCESSOR[:MODE]...`, such as `amdgpu:gfx1151:wave64:cumode`, or
    /// `cpu[:ISA][:PROCESSOR][:MODE]...`, such as `cpu:aarch64:gfx942`.
    pub fn parse(text: &str) -> Result<Self, TargetError> {
        let parts: Vec<_> = text.split(':').collect();
        match FAMILIES.iter().find(|it| it.name == parts[0]) {
            Some(family) if **family == cpu::FAMILY => Self::parse_cpu(&parts[1..]),
            Some(family) => Self::parse_gpu(family, &parts[1..]),
            None => match family_claiming(parts[0]) {
                Some(family) => Self::parse_gpu(family, &parts),
                None => Err(TargetError::UnknownFamily(parts[0].into())),
            },
        }
    }

    fn parse_gpu(family: &'static Family, parts: &[&str]) -> Result<Self, TargetError> {
        let (&name, modes) = (parts.split_first()).ok_or(TargetError::NoProcessor(family))?;
        let described = (family.describe)(name).transpose();
        let described = described.map_err(|word| TargetError::UnknownFact(word.into()))?;
        let processor = described.or(family.processor(name)).ok_or_else(|| {
            let reason = amd::Gpu::find(name).and_then(|it| it.refusal);
            let name = name.into();
            match reason.filter(|_| *family == amdgpu::FAMILY) {
                Some(reason) => TargetError::RefusedProcessor { name, reason },
                None => TargetError::UnknownProcessor { family, name },
            }
        })?;
        Self::of(family, processor).with_modes(modes)
    }

    fn parse_cpu(parts: &[&str]) -> Result<Self, TargetError> {
        let (isa, rest) = match parts {
            [first, rest @ ..]
                if family_claiming(first).is_none() && !first.starts_with("wave") =>
            {
                let isa = isa::named(first);
                (isa.ok_or(TargetError::UnknownIsa((*first).into()))?, rest)
            }
            _ => (isa::host(), parts),
        };
        let meaning = match rest.first().and_then(|name| family_claiming(name)) {
            Some(family) => Self::parse_gpu(family, rest)?,
            None => Self::of(&cpu::FAMILY, &isa.processor).with_modes(rest)?,
        };
        Ok(Self {
            cpu: Some(isa),
            ..meaning
        })
    }

    /// This machine's CPU, imitating the target.
    pub fn on_this_cpu(self) -> Self {
        Self {
            cpu: Some(isa::host()),
            ..self
        }
    }

    /// Every processor of the table, in its default modes.
    pub fn all() -> impl Iterator<Item = Self> {
        FAMILIES.iter().flat_map(|family| {
            ((family.processors)().into_iter()).map(|processor| Self::of(family, processor))
        })
    }

    fn of(family: &'static Family, processor: &'static Processor) -> Self {
        Self {
            cpu: isa::named(processor.name).or((*processor == WASM.processor).then_some(&WASM)),
            family,
            processor,
            subgroup_size: processor.subgroup_sizes[0],
            cu_mode: !processor.has_wgp_mode,
            is_coarse_grained: false,
            scheduler: None,
            occupancy: None,
            arrangement: Arrangement::default(),
        }
    }

    fn with_modes(self, modes: &[&str]) -> Result<Self, TargetError> {
        modes.iter().copied().try_fold(self, Self::with_mode)
    }

    /// The most waves that a SIMD holds, on a processor whose code generator can aim for a number.
    pub(crate) fn most_waves(&self) -> Option<u64> {
        (*self.family == amdgpu::FAMILY).then(|| amd::Gpu::of(self.processor).occupancy.max_waves)
    }

    /// Whether it is a GPU, or imitates one.
    pub(crate) fn is_gpu(&self) -> bool {
        ![&cpu::FAMILY, &wasm::FAMILY].contains(&self.family)
    }

    /// Whether the code is for the processor of a host, which can link it.
    pub fn is_for_a_host(&self) -> bool {
        *self.generator() == cpu::FAMILY
    }

    pub(crate) fn with_mode(mut self, mode: &str) -> Result<Self, TargetError> {
        let waves = mode
            .strip_prefix("occupancy")
            .and_then(|it| it.parse().ok());
        match mode {
            "wave8" => self.subgroup_size = 8,
            "wave16" => self.subgroup_size = 16,
            "wave32" => self.subgroup_size = 32,
            "wave64" => self.subgroup_size = 64,
            "cumode" => self.cu_mode = true,
            "wgpmode" => self.cu_mode = false,
            "coarsegrained" => self.is_coarse_grained = true,
            _ if SCHEDULERS.contains(&mode) => {
                self.scheduler = SCHEDULERS.into_iter().find(|it| *it == mode)
            }
            _ if waves.is_some() => self.occupancy = waves,
            _ => {
                let arranged = self.arrangement.with_mode(mode);
                self.arrangement = arranged.ok_or(TargetError::UnknownMode(mode.into()))?;
            }
        }
        let processor = self.processor;
        if !processor.subgroup_sizes.contains(&self.subgroup_size)
            || !(self.cu_mode || processor.has_wgp_mode)
            || ((self.is_coarse_grained || self.scheduler.is_some())
                && *self.family != amdgpu::FAMILY)
            || (self.arrangement != Arrangement::default() && !self.is_gpu())
            || self.occupancy == Some(0)
            || self.occupancy > self.most_waves()
        {
            let (processor, mode) = (processor.name, mode.into());
            return Err(TargetError::UnsupportedMode { processor, mode });
        }
        Ok(self)
    }

    pub fn pointer_bits(&self) -> u32 {
        if self.cpu == Some(&WASM) { 32 } else { 64 }
    }

    /// The family that generates the code.
    pub fn generator(&self) -> &'static Family {
        match self.cpu {
            Some(isa) if *isa != WASM => &cpu::FAMILY,
            _ => self.family,
        }
    }

    /// The facts that specialization may use.
    pub fn profile(&self) -> Profile {
        static KNOWN: LazyLock<Vec<(&str, Option<u32>)>> = LazyLock::new(|| {
            let families = FAMILIES.iter().map(|it| it.name).chain(vulkan::names());
            let families = families.map(|it| (it, None));
            families
                .chain(loom_processors::all().map(|it| (it.name, Some(it.subgroup_sizes[0]))))
                .collect()
        });
        static REFUSED: LazyLock<Vec<&str>> = LazyLock::new(|| amd::refused().collect());
        let others = self.processor.satisfies.iter().chain([&self.family.name]);
        Profile {
            name: self.to_string(),
            processor: self.processor.name.into(),
            families: others.map(|name| (*name).into()).collect(),
            known: &KNOWN,
            refused: &REFUSED,
            retargets: false,
            subgroup_size: self.subgroup_size,
            subgroup_sizes: self.processor.subgroup_sizes.to_vec(),
            processor_modes: match self.cu_mode {
                _ if !self.processor.has_wgp_mode => &[],
                // Where the waves run changes no result.
                _ if self.cpu.is_some() => &["cu", "wgp"],
                true => &["cu"],
                false => &["wgp"],
            },
            max_workgroup_size: 1024,
            max_workgroup_count: [i32::MAX as u32, 65535, 65535],
            max_grid_size: [u32::MAX; 3],
            fragment_sizes: FragmentSizes(fragment_sizes::answer),
        }
    }
}

/// The shortest spelling with a family that [`Target::parse`] reads back.
impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let default = Self::of(self.family, self.processor);
        f.write_str(self.generator().name)?;
        if let Some(isa) = self
            .cpu
            .filter(|isa| self.is_for_a_host() && !isa::is_host(isa))
        {
            write!(f, ":{}", isa.processor.name)?;
        }
        if *self.family != cpu::FAMILY {
            write!(f, ":{}", self.processor.name)?;
        }
        if self.subgroup_size != default.subgroup_size {
            write!(f, ":wave{}", self.subgroup_size)?;
        }
        if self.cu_mode != default.cu_mode {
            f.write_str(":cumode")?;
        }
        if self.is_coarse_grained {
            f.write_str(":coarsegrained")?;
        }
        if let Some(scheduler) = self.scheduler {
            write!(f, ":{scheduler}")?;
        }
        if let Some(waves) = self.occupancy {
            write!(f, ":occupancy{waves}")?;
        }
        (self.arrangement.modes()).try_for_each(|mode| write!(f, ":{mode}"))
    }
}
