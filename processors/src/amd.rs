//! AMD GPUs.

use crate::{
    MatrixUnit, Processor,
    timing::{self, Timing},
};

#[derive(Clone, Copy)]
pub struct Gpu {
    pub processor: Processor,
    /// How far, in bytes and either way, the immediate offset of a global access reaches.
    pub offset_reach: i64,
    /// DPP can exchange lanes under any mask within a row of 16, and `v_permlanex16` swaps rows.
    pub has_row_exchange: bool,
    /// `v_permlane64` swaps the halves of a wave64.
    pub has_half_exchange: bool,
    /// `ds_bpermute` reaches all 64 lanes, and not just the lane's own half.
    pub has_wide_permute: bool,
    /// It has both RDNA3's `s_waitcnt` and `s_sendmsg_rtn`, which `low` functions may use.
    pub has_unified_waits: bool,
    /// A plain load or store can name the level of cache that it must reach.
    pub has_cache_scopes: bool,
    /// How many vector instructions must pass before one uses the registers of a WMMA of 16-bit floats.
    pub product_slots: u32,
    /// Each store must go through every cache.
    pub writes_through: bool,
    /// It has RDNA4's float minima and no IEEE mode, in RDNA3's encoding.
    pub has_moved_medians: bool,
    /// An access to workgroup memory at two addresses needs more alignment than LLVM 22.1 gives it.
    pub lacks_two_addresses: bool,
    /// `None` if LLVM 22.1 knows the processor itself.
    pub kin: Option<Kin>,
    pub arithmetic: Arithmetic,
    pub occupancy: Occupancy,
    /// What is known of the banks of its workgroup memory.
    pub banks: Option<Banks>,
    /// `None` if the timing model lacks it.
    pub timing: Option<&'static Timing>,
    /// Why no code is compiled for it. Then only `occupancy` and `banks` are known, which serve the
    /// reports of other compilers.
    pub refusal: Option<&'static str>,
}

/// A processor that LLVM knows, whose code another runs too.
#[derive(Clone, Copy)]
pub struct Kin {
    pub name: &'static str,
    /// Its features that the other lacks, as LLVM names them.
    pub lost_features: &'static [&'static str],
    /// The other's number in the header of a code object.
    pub machine: u8,
}

/// A store that is handed out in multiples of a granule.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Pool {
    pub units: u64,
    pub granule: u64,
}

pub const fn pool(units: u64, granule: u64) -> Pool {
    Pool { units, granule }
}

/// The SIMDs that share workgroup memory and barriers.
#[derive(Clone, Copy)]
pub struct Domain {
    pub simds: u64,
    pub memory: Pool,
    pub barriers: u64,
}

const fn domain(simds: u64, memory: Pool, barriers: u64) -> Domain {
    Domain {
        simds,
        memory,
        barriers,
    }
}

/// The two of a processor that has a WGP mode. A launch states its memory in units of 512 bytes, and
/// from gfx10.3 on the hardware hands out two at a time.
pub const WGP: Domain = domain(4, pool(131_072, 1024), 32);
pub const CU: Domain = domain(2, pool(65_536, 1024), 16);

/// What limits the waves that a SIMD holds.
#[derive(Clone, Copy)]
pub struct Occupancy {
    pub max_waves: u64,
    /// The vector registers, in the default wave size.
    pub vector: Pool,
    /// `None` where the mode decides.
    pub domain: Option<Domain>,
    pub has_accumulators: bool,
}

/// Where the knowledge of a processor's banks comes from.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Banks {
    /// AMD's model, checked against this processor.
    Calibrated,
    /// AMD's documents on CDNA3.
    Documented,
    /// AMD's model alone.
    Unvalidated,
}

/// The instructions for arithmetic that only some processors have.
#[derive(Clone, Copy)]
pub struct Arithmetic {
    pub bf16_rounding: bool,
    /// Of the OCP formats, which are Loom's.
    pub fp8_widening: bool,
    pub f16_dot: bool,
    pub bf16_dot: bool,
    pub mixed_sign_dot: bool,
    pub fp8_dot: bool,
}

const CDNA2: Gpu = Gpu {
    processor: Processor {
        name: "gfx90a",
        satisfies: &[],
        subgroup_sizes: &[64],
        workgroup_bytes: 64 << 10,
        matrix: Some(MatrixUnit::Mfma2),
        has_wgp_mode: false,
        borrows_layouts: false,
    },
    offset_reach: 1 << 12,
    has_row_exchange: false,
    has_half_exchange: false,
    has_wide_permute: true,
    has_unified_waits: false,
    has_cache_scopes: false,
    product_slots: 0,
    writes_through: false,
    has_moved_medians: false,
    lacks_two_addresses: false,
    kin: None,
    arithmetic: Arithmetic {
        bf16_rounding: false,
        fp8_widening: false,
        f16_dot: true,
        bf16_dot: false,
        mixed_sign_dot: false,
        fp8_dot: false,
    },
    occupancy: Occupancy {
        max_waves: 8,
        vector: pool(512, 8),
        domain: Some(domain(4, pool(65_536, 512), 16)),
        has_accumulators: true,
    },
    banks: None,
    timing: None,
    refusal: None,
};

const GCN5: Gpu = Gpu {
    occupancy: Occupancy {
        max_waves: 10,
        vector: pool(256, 4),
        has_accumulators: false,
        ..CDNA2.occupancy
    },
    ..CDNA2
};

const CDNA3: Gpu = Gpu {
    processor: Processor {
        name: "gfx9-4-generic",
        satisfies: &["gfx9-4-generic"],
        matrix: Some(MatrixUnit::Mfma3),
        ..CDNA2.processor
    },
    ..CDNA2
};

const CDNA3_PROTOTYPE: Gpu = Gpu {
    writes_through: true,
    ..CDNA3.with_banks(Banks::Documented)
};

const CDNA4: Gpu = Gpu {
    processor: Processor {
        name: "gfx950",
        workgroup_bytes: 160 << 10,
        matrix: Some(MatrixUnit::Mfma4),
        ..CDNA3.processor
    },
    arithmetic: Arithmetic {
        bf16_rounding: true,
        fp8_widening: true,
        bf16_dot: true,
        ..CDNA3.arithmetic
    },
    occupancy: Occupancy {
        domain: Some(domain(4, pool(163_840, 1280), 16)),
        ..CDNA3.occupancy
    },
    ..CDNA3
};

const RDNA2: Gpu = Gpu {
    processor: Processor {
        name: "gfx10-3-generic",
        satisfies: &["gfx10-3-generic"],
        subgroup_sizes: &[32, 64],
        matrix: None,
        has_wgp_mode: true,
        ..CDNA2.processor
    },
    offset_reach: 1 << 11,
    has_row_exchange: true,
    has_wide_permute: false,
    occupancy: Occupancy {
        max_waves: 16,
        vector: pool(1024, 16),
        domain: None,
        has_accumulators: false,
    },
    ..CDNA2
};

const RDNA3: Gpu = Gpu {
    processor: Processor {
        name: "gfx11-generic",
        satisfies: &["gfx11-generic"],
        matrix: Some(MatrixUnit::Wmma11),
        ..RDNA2.processor
    },
    offset_reach: 1 << 12,
    has_half_exchange: true,
    has_unified_waits: true,
    arithmetic: Arithmetic {
        bf16_dot: true,
        mixed_sign_dot: true,
        ..RDNA2.arithmetic
    },
    ..RDNA2
};

/// Its matrix instructions are RDNA4's, which LLVM 22.1 cannot select for RDNA3.
const RDNA4M: Gpu = Gpu {
    processor: Processor {
        satisfies: &[],
        matrix: None,
        ..RDNA3.processor
    },
    has_moved_medians: true,
    ..RDNA3
};

const RDNA4: Gpu = Gpu {
    processor: Processor {
        name: "gfx12-generic",
        satisfies: &["gfx12-generic"],
        matrix: Some(MatrixUnit::Wmma12),
        ..RDNA3.processor
    },
    offset_reach: 1 << 23,
    has_unified_waits: false,
    has_wide_permute: true,
    has_cache_scopes: true,
    arithmetic: Arithmetic {
        fp8_widening: true,
        fp8_dot: true,
        ..RDNA3.arithmetic
    },
    ..RDNA3.with_more_registers()
};

const GFX1250: Gpu = Gpu {
    processor: Processor {
        name: "gfx1250",
        satisfies: &["gfx12-5-generic"],
        subgroup_sizes: &[32],
        workgroup_bytes: 320 << 10,
        matrix: Some(MatrixUnit::Wmma125),
        has_wgp_mode: false,
        ..RDNA4.processor
    },
    product_slots: 4,
    arithmetic: Arithmetic {
        bf16_rounding: true,
        f16_dot: false,
        bf16_dot: false,
        fp8_dot: false,
        ..RDNA4.arithmetic
    },
    occupancy: Occupancy {
        domain: Some(domain(4, pool(327_680, 2048), 16)),
        ..RDNA3.occupancy
    },
    ..RDNA4
};

const GFX1251: Gpu = Gpu {
    product_slots: 8,
    ..GFX1250.named("gfx1251")
};

/// The first stepping lacks the matrix shapes that we emit, and so the family does.
const GFX125_COMMON: Gpu = Gpu {
    processor: Processor {
        matrix: None,
        ..GFX1250.processor
    },
    lacks_two_addresses: true,
    ..GFX1250
};

/// A processor that has `v_med3` where [`Gpu::has_moved_medians`] puts it.
pub const HOME_OF_MEDIANS: &str = "gfx1200";

const LOST_IN_RDNA4M: &[&str] = &["dot5-insts"];

impl Gpu {
    const fn named(mut self, name: &'static str) -> Self {
        self.processor.name = name;
        self
    }

    const fn with_more_registers(mut self) -> Self {
        self.occupancy.vector = pool(1536, 24);
        self
    }

    const fn with_banks(mut self, banks: Banks) -> Self {
        self.banks = Some(banks);
        self
    }

    const fn with_timing(mut self, timing: &'static Timing) -> Self {
        self.timing = Some(timing);
        self
    }

    const fn akin_to(
        mut self,
        name: &'static str,
        lost_features: &'static [&'static str],
        machine: u8,
    ) -> Self {
        self.kin = Some(Kin {
            name,
            lost_features,
            machine,
        });
        self
    }

    /// The processor that LLVM is told to compile for.
    pub fn llvm_name(&self) -> &'static str {
        self.kin.map_or(self.processor.name, |kin| kin.name)
    }

    const fn refused(mut self, name: &'static str, reason: &'static str) -> Self {
        self.refusal = Some(reason);
        self.named(name)
    }

    pub fn find(name: &str) -> Option<&'static Self> {
        GPUS.iter().find(|it| it.processor.name == name)
    }

    pub fn of(processor: &Processor) -> &'static Self {
        Self::find(processor.name).expect("the processor is AMD's")
    }
}

/// Those that code is compiled for.
pub fn targets() -> impl Iterator<Item = &'static Processor> {
    GPUS.iter()
        .filter(|it| it.refusal.is_none())
        .map(|it| &it.processor)
}

/// The names of the others.
pub fn refused() -> impl Iterator<Item = &'static str> {
    GPUS.iter()
        .filter(|it| it.refusal.is_some())
        .map(|it| it.processor.name)
}

/// The target for a GPU that its driver names so: its own, or else the generic one that LLVM
/// defines for its series.
pub fn for_architecture(name: &str) -> Option<&'static Processor> {
    let series = name.get(..name.len().checked_sub(1)?)?;
    let generic = match series {
        "gfx103" => Some("gfx10-3-generic"),
        "gfx110" | "gfx115" => Some("gfx11-generic"),
        "gfx120" => Some("gfx12-generic"),
        _ => None,
    };
    let find = |name| targets().find(|it| it.name == name);
    find(name).or_else(|| find(generic?))
}

static GPUS: &[Gpu] = &[
    CDNA2,
    CDNA3
        .named("gfx942")
        .with_banks(Banks::Calibrated)
        .with_timing(&timing::GFX942),
    CDNA4,
    RDNA2.named("gfx1030"),
    RDNA2.named("gfx1031"),
    RDNA2.named("gfx1032"),
    RDNA2.named("gfx1033"),
    RDNA2.named("gfx1034"),
    RDNA2.named("gfx1035"),
    RDNA2.named("gfx1036"),
    RDNA3
        .named("gfx1100")
        .with_more_registers()
        .with_timing(&timing::GFX1100)
        .with_banks(Banks::Calibrated),
    RDNA3.named("gfx1101").with_more_registers(),
    RDNA3.named("gfx1102"),
    RDNA3.named("gfx1103"),
    RDNA3.named("gfx1150"),
    RDNA3
        .named("gfx1151")
        .with_more_registers()
        .with_timing(&timing::GFX1151)
        .with_banks(Banks::Calibrated),
    RDNA3.named("gfx1152"),
    RDNA3.named("gfx1153"),
    RDNA4.named("gfx1200"),
    RDNA4.named("gfx1201").with_timing(&timing::GFX1201),
    GFX1250.with_banks(Banks::Unvalidated),
    GFX1251,
    CDNA3,
    RDNA2,
    RDNA3,
    RDNA4,
    CDNA3_PROTOTYPE.named("gfx940").akin_to("gfx942", &[], 0x40),
    CDNA3_PROTOTYPE.named("gfx941").akin_to("gfx942", &[], 0x4b),
    RDNA4M
        .named("gfx1170")
        .akin_to("gfx1150", LOST_IN_RDNA4M, 0x5d),
    RDNA4M
        .named("gfx1171")
        .akin_to("gfx1150", LOST_IN_RDNA4M, 0x5e),
    RDNA4M
        .named("gfx1172")
        .akin_to("gfx1150", LOST_IN_RDNA4M, 0x5c),
    GFX125_COMMON
        .named("gfx1250-strict")
        .akin_to("gfx1250", &[], 0xeb),
    GFX125_COMMON
        .named("gfx12-5-generic")
        .akin_to("gfx1250", &["sad-insts"], 0x5b),
    GCN5.refused("gfx906", "it is older than gfx90a, the oldest target"),
];

/// The instruction sets that a `low.func.def` may name, as `amdgpu.NAME.core`, and the processors
/// or the family that have each.
const CONTRACTS: [(&str, &[&str]); 11] = [
    ("gfx9_4.generic", &["gfx9-4-generic"]),
    ("cdna3", &["gfx940", "gfx941", "gfx942"]),
    ("cdna4", &["gfx950"]),
    ("gfx11.generic", &["gfx11-generic"]),
    ("rdna3", &["gfx1100", "gfx1101", "gfx1102", "gfx1103"]),
    ("rdna3_5", &["gfx1150", "gfx1151", "gfx1152", "gfx1153"]),
    ("rdna4m", &["gfx1170", "gfx1171", "gfx1172"]),
    ("gfx12.generic", &["gfx12-generic"]),
    ("rdna4", &["gfx1200", "gfx1201"]),
    ("gfx12_5.generic", &["gfx12-5-generic"]),
    ("rdna4.gfx125x", &["gfx1250", "gfx1250-strict", "gfx1251"]),
];

/// Why a processor cannot take assembly that is written in `contract`, as the end of a sentence.
/// One that is not AMD's takes any, and refuses each instruction that it cannot expand.
pub fn contract_refusal(contract: &str, processor: &Processor) -> Option<String> {
    let key = (contract.strip_prefix("amdgpu.")).and_then(|it| it.strip_suffix(".core"));
    let Some((_, owners)) = CONTRACTS.iter().find(|it| Some(it.0) == key) else {
        return Some("which no target has".into());
    };
    let has_it =
        |it: &Processor| (it.satisfies.iter().chain([&it.name])).any(|name| owners.contains(name));
    let name = processor.name;
    if has_it(processor) || Gpu::find(name).is_none() {
        return None;
    }
    let others = crate::names(has_it);
    Some(match processor.is_generic() {
        true => format!("which the generic target {name} lacks; name an exact one: {others}"),
        false => format!("which {name} lacks; it is that of {others}"),
    })
}
