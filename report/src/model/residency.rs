//! How many waves a SIMD can hold, which is called a tier, and what limits that.

pub use loom_processors::amd::Pool;

use loom_processors::amd::{CU, Domain, Gpu, Occupancy, WGP, pool};

/// What the model knows of a processor.
#[derive(Clone, Copy)]
pub struct Limits {
    pub default_wave_size: u32,
    /// The most workgroup memory that one workgroup can have.
    pub workgroup_bytes: u64,
    pub occupancy: Occupancy,
}

impl Limits {
    pub fn of(processor: &str) -> Option<Self> {
        let gpu = Gpu::find(processor)?;
        Some(Self {
            default_wave_size: gpu.processor.subgroup_sizes[0],
            workgroup_bytes: gpu.processor.workgroup_bytes,
            occupancy: gpu.occupancy,
        })
    }
}

/// What a kernel needs. A figure that is not known is `None`.
#[derive(Clone, Copy, Debug, Default)]
pub struct Usage {
    pub wave_size: u32,
    pub cu_mode: bool,
    pub workitems: Option<u64>,
    /// Without the accumulator registers.
    pub vector_registers: Option<u64>,
    pub accumulator_registers: Option<u64>,
    pub scalar_registers: Option<u64>,
    pub local_bytes: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Pooled,
    /// It can never limit.
    Unconstrained,
    /// The launch shape fixes it.
    Fixed,
}

pub const LDS: &str = "amdgpu.lds";

/// One resource, and the tier that it allows on its own.
#[derive(Clone, Debug)]
pub struct Constraint {
    pub name: &'static str,
    pub kind: Kind,
    pub pool: Option<Pool>,
    pub units: Option<u64>,
    pub tier: Option<u64>,
    /// For a limiter, if there is a next tier: the least that lifts its own.
    pub reduction: Option<u64>,
    /// The smallest usage that lowers the kernel's tier, and that tier.
    pub cliff: Option<(u64, u64)>,
}

#[derive(Clone, Debug)]
pub struct Residency {
    pub max_waves: u64,
    pub constraints: Vec<Constraint>,
    /// `None` if there are `unavailable_reasons`.
    pub tier: Option<u64>,
    /// The tier after every limiter's reduction.
    pub next_tier: Option<u64>,
    pub unavailable_reasons: Vec<&'static str>,
}

/// The tier of each resource as a function of its usage.
struct Ceilings {
    max_waves: u64,
    domain: Domain,
    waves_per_workgroup: Option<u64>,
}

impl Ceilings {
    fn of_workgroups(&self, count: u64) -> Option<u64> {
        let waves = count * self.waves_per_workgroup?;
        Some(waves.div_ceil(self.domain.simds).min(self.max_waves))
    }

    fn at(&self, constraint: &Constraint, units: Option<u64>) -> Option<u64> {
        let Some(pool) = constraint.pool else {
            let waves = self.waves_per_workgroup?;
            let slots = self.max_waves * self.domain.simds / waves;
            return self.of_workgroups(if waves > 1 {
                slots.min(self.domain.barriers)
            } else {
                slots
            });
        };
        if constraint.kind == Kind::Unconstrained || units? == 0 {
            return Some(self.max_waves);
        }
        let holders = pool.units / units?.next_multiple_of(pool.granule);
        match constraint.name {
            LDS => self.of_workgroups(holders),
            _ => Some(holders.min(self.max_waves)),
        }
    }

    /// The greatest usage that allows `tier`.
    fn most_for(&self, constraint: &Constraint, tier: u64) -> Option<u64> {
        let pool = constraint.pool?;
        let usages = (0..=pool.units / pool.granule).map(|granules| granules * pool.granule);
        usages
            .take_while(|units| self.at(constraint, Some(*units)) >= Some(tier))
            .last()
    }
}

fn constraints(limits: &Limits, usage: &Usage, domain: Domain) -> Vec<Constraint> {
    let constraint = |name, kind, pool, units| Constraint {
        name,
        kind,
        pool,
        units,
        tier: None,
        reduction: None,
        cliff: None,
    };
    let halves = u64::from(usage.wave_size / limits.default_wave_size).max(1);
    let vector = Some(pool(
        limits.occupancy.vector.units / halves,
        limits.occupancy.vector.granule / halves,
    ));
    let (scalar_kind, scalar) = match limits.default_wave_size {
        64 => (Kind::Pooled, pool(800, 16)),
        _ => (Kind::Unconstrained, pool(800, 106)),
    };
    let mut all = vec![
        constraint(
            "amdgpu.sgpr",
            scalar_kind,
            Some(scalar),
            usage.scalar_registers,
        ),
        constraint("amdgpu.vgpr", Kind::Pooled, vector, usage.vector_registers),
    ];
    if limits.occupancy.has_accumulators {
        let both = usage.vector_registers.zip(usage.accumulator_registers);
        let units = both.map(|(vector, accumulator)| vector.next_multiple_of(4) + accumulator);
        all.push(constraint(
            "amdgpu.agpr",
            Kind::Unconstrained,
            Some(pool(256, 4)),
            usage.accumulator_registers,
        ));
        all.push(constraint("amdgpu.vgpr_agpr", Kind::Pooled, vector, units));
    }
    all.push(constraint(
        LDS,
        Kind::Pooled,
        Some(domain.memory),
        Some(usage.local_bytes),
    ));
    all.push(constraint(
        "amdgpu.workgroup_slots",
        Kind::Fixed,
        None,
        None,
    ));
    all
}

/// The SIMDs that share workgroup memory, and how many whole workgroups they hold at once.
pub fn whole_workgroups(limits: &Limits, usage: &Usage) -> Option<(Domain, u64)> {
    let domain = (limits.occupancy.domain).unwrap_or(if usage.cu_mode { CU } else { WGP });
    let waves = usage.workitems?.div_ceil(usage.wave_size.into()).max(1);
    let constraints = Residency::of(limits, usage).constraints;
    let registers = (constraints.iter()).filter(|it| it.kind == Kind::Pooled && it.name != LDS);
    let mut count = registers.map(|it| it.tier).min()?? * domain.simds / waves;
    if waves > 1 {
        count = count.min(domain.barriers);
    }
    let bytes = usage.local_bytes.next_multiple_of(domain.memory.granule);
    let by_memory = domain.memory.units.checked_div(bytes).unwrap_or(count);
    Some((domain, count.min(by_memory)))
}

impl Residency {
    pub fn of(limits: &Limits, usage: &Usage) -> Self {
        let ceilings = Ceilings {
            max_waves: limits.occupancy.max_waves,
            domain: limits
                .occupancy
                .domain
                .unwrap_or(if usage.cu_mode { CU } else { WGP }),
            waves_per_workgroup: usage
                .workitems
                .map(|it| it.div_ceil(usage.wave_size.into()).max(1)),
        };
        let mut constraints = constraints(limits, usage, ceilings.domain);
        for constraint in &mut constraints {
            constraint.tier = ceilings.at(constraint, constraint.units);
        }
        let lacks_count = constraints
            .iter()
            .any(|it| it.kind == Kind::Pooled && it.units.is_none());
        let reasons = [
            (lacks_count, "incomplete_resource_counts"),
            (usage.workitems.is_none(), "unknown_workgroup_size"),
        ];
        let mut residency = Self {
            max_waves: limits.occupancy.max_waves,
            tier: constraints.iter().map(|it| it.tier).min().flatten(),
            constraints,
            next_tier: None,
            unavailable_reasons: reasons.iter().filter(|it| it.0).map(|it| it.1).collect(),
        };
        if let Some(tier) = residency.tier {
            residency.find_transitions(&ceilings, tier);
        }
        residency
    }

    fn find_transitions(&mut self, ceilings: &Ceilings, tier: u64) {
        let can_rise = tier < self.max_waves && self.limiters().all(|it| it.kind == Kind::Pooled);
        let mut next = self.max_waves;
        for constraint in self.constraints.iter_mut() {
            let mut units = constraint.units;
            if can_rise && constraint.tier == Some(tier) {
                units = ceilings.most_for(constraint, tier + 1);
                constraint.reduction = constraint.units.zip(units).map(|(now, then)| now - then);
            }
            next = next.min(ceilings.at(constraint, units).unwrap_or(next));
            if constraint.kind == Kind::Pooled && tier > 0 {
                let cliff = ceilings.most_for(constraint, tier).map(|most| most + 1);
                constraint.cliff = cliff.zip(ceilings.at(constraint, cliff));
            }
        }
        self.next_tier = can_rise.then_some(next);
    }

    /// `None` if the tier is not known.
    pub fn is_limiting(&self, constraint: &Constraint) -> Option<bool> {
        self.tier
            .map(|tier| tier < self.max_waves && constraint.tier == Some(tier))
    }

    pub fn limiters(&self) -> impl Iterator<Item = &Constraint> {
        self.constraints
            .iter()
            .filter(|it| self.is_limiting(it) == Some(true))
    }

    pub fn limiting_resource(&self) -> Option<&'static str> {
        self.tier
            .map(|_| self.limiters().next().map_or("max_waves", |it| it.name))
    }

    pub fn occupancy_percent(&self) -> Option<u64> {
        self.tier.map(|tier| 100 * tier / self.max_waves)
    }

    /// How many more bytes of workgroup memory keep the tier.
    pub fn local_headroom(&self) -> Option<u64> {
        let memory = self.constraints.iter().find(|it| it.name == LDS)?;
        Some(memory.cliff?.0 - memory.units? - 1)
    }
}
