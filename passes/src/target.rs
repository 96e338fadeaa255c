//! The target of one entry: its record, joined with the profile of the compilation.

use crate::{
    Entry, Profile, Range,
    facts::{Geometry, Proof},
    symbols::Symbols,
};
use loom_dialects::{Attr, AttrValue, Diagnostic, Field, Kind, Op, Text, Trait};

/// Where code runs, which decides the providers and the calls that it may use.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Place {
    Device,
    /// A kernel's launch region.
    Launch,
    Program,
    Host,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Target {
    pub record: Option<Op>,
    pub geometry: Geometry,
}

/// An integer that a target record overrides.
pub(crate) fn option(record: Op, key: &str) -> Option<i64> {
    let options = record.attr(Field::Options)?.decode();
    options.get(key).and_then(AttrValue::int)
}

/// The processor or family of a record that is not machine-independent.
pub(crate) fn machine(record: Op) -> Option<Text> {
    (record.is(Kind::AmdgpuTarget) || record.is(Kind::TargetDef))
        .then(|| record.word(Field::Processor))
}

/// Whether a record is of Vulkan or of WebAssembly. Upstream may give those names and properties that this
/// compiler has not heard of, which matter only where code is compiled for them.
fn is_portable(record: Op) -> bool {
    record.is(Kind::SpirvTarget) || record.is(Kind::WasmTarget)
}

/// The size that a record sets. Code that is retargeted keeps that of its own processor.
fn subgroup_size(record: Op, profile: Option<&Profile>) -> Option<i64> {
    option(record, "subgroup_size").or_else(|| {
        let (profile, name) = (profile?, machine(record)?);
        let own = profile.known.iter().find(|it| it.0 == name)?.1?;
        (!profile.satisfies(&name)).then_some(own.into())
    })
}

/// A misspelled name would otherwise be a condition that never holds.
pub(crate) fn unknown_name(record: Op, profile: &Profile) -> Option<Diagnostic> {
    let name = machine(record)?;
    (!profile.knows(&name) && !profile.refused.contains(&name.as_str())).then(|| {
        record.error(format!(
            "unknown processor or family `{name}`; the known ones are {}",
            Vec::from_iter(profile.known.iter().map(|it| it.0)).join(", ")
        ))
    })
}

impl Target {
    /// The target of an entry, with the limits of its launch.
    pub fn of(entry: Op, symbols: &Symbols, profile: Option<&Profile>) -> Result<Self, Diagnostic> {
        let record = entry
            .text(Field::Target)
            .and_then(|name| symbols.get(&name));
        let record = record.filter(|it| !it.is(Kind::TargetDecl));
        let option = |key: &str| record.and_then(|it| option(it, key));
        let mut geometry = Geometry::default();
        if let Some(profile) = profile {
            if let Some(record) = record {
                check_record(entry, record, profile)?;
            }
            geometry.subgroup_size = Range::exactly(profile.subgroup_size.into());
            geometry.workgroup_size = [Range::new(1, profile.max_workgroup_size.into()); 3];
            geometry.workgroup_count = profile
                .max_workgroup_count
                .map(|it| Range::new(1, it.into()));
        }
        let size = record.and_then(|it| subgroup_size(it, profile));
        if let Some(size) = size.filter(|it| (1..=1024).contains(it)) {
            geometry.subgroup_size = Range::exactly(size);
        }
        for (axis, name) in ["x", "y", "z"]
            .into_iter()
            .enumerate()
            .filter(|_| record.is_some())
        {
            let limit = |range: &mut Range, key: &str| {
                let limit = option(&format!("{key}_{name}")).filter(|it| *it > 0);
                range.high = range.high.min(limit.unwrap_or(i64::MAX));
            };
            limit(&mut geometry.workgroup_size[axis], "max_workgroup_size");
            limit(&mut geometry.workgroup_count[axis], "max_workgroup_count");
        }
        Ok(Self { record, geometry })
    }

    /// Whether this target satisfies the identity of another record.
    pub fn satisfies(&self, wanted: Op, profile: Option<&Profile>) -> Proof {
        let Some(processor) = wanted.text(Field::Processor) else {
            return Proof::Unknown;
        };
        if wanted.has(Trait::ForeignTarget) {
            return profile.map(|_| false).into();
        }
        if is_portable(wanted) {
            return profile.map(|it| it.satisfies(&processor)).into();
        }
        let is_authored = self
            .record
            .is_some_and(|it| it.text(Field::Processor) == Some(processor.clone()));
        match profile {
            // A retargeted entry no longer runs on what its own record names.
            Some(profile) if machine(wanted).is_some() => {
                Some(profile.satisfies(&processor)).into()
            }
            _ if is_authored => Proof::Proven,
            Some(profile) => Some(profile.satisfies(&processor)).into(),
            None => Proof::Unknown,
        }
    }

    /// Narrows the geometry to what a launch region gives. `range` answers for its values.
    pub fn launch(
        &mut self,
        config: Op,
        profile: Option<&Profile>,
        range: impl Fn(loom_dialects::Value) -> Range,
    ) -> Result<(), Diagnostic> {
        let ranges = |field| op_ranges(config, field, &range);
        let (sizes, counts) = (ranges(Field::WorkgroupSize), ranges(Field::Workgroups));
        let clusters = ranges(Field::ClusterSize);
        let option = |key: &str| self.record.and_then(|it| option(it, key));
        let geometry = &mut self.geometry;
        for (axis, name) in ["x", "y", "z"].into_iter().enumerate() {
            let outside = |what: &str, found: Range, allowed: Range| {
                config.error(format!(
                    "the {what} in {name} is {found}, and the target allows {allowed}"
                ))
            };
            let allowed = geometry.workgroup_size[axis];
            let size = (sizes[axis].meet(allowed))
                .ok_or_else(|| outside("workgroup size", sizes[axis], allowed))?;
            let grid = profile.map_or(u32::MAX, |it| it.max_grid_size[axis]).into();
            let grid = option(&format!("max_grid_size_{name}"))
                .filter(|it| *it > 0)
                .unwrap_or(grid);
            let allowed = Range::new(0, geometry.workgroup_count[axis].high.min(grid / size.low));
            let count = (counts[axis].meet(allowed))
                .ok_or_else(|| outside("workgroup count", counts[axis], allowed))?;
            geometry.workgroup_size[axis] = size;
            // A grid with no workgroups runs no body.
            geometry.workgroup_count[axis] = Range::new(count.low.max(1), count.high.max(1));
            geometry.cluster_size[axis] = clusters[axis].narrowed(geometry.cluster_size[axis]);
            if profile.is_some()
                && clusters[axis]
                    .constant()
                    .is_none_or(|it| it < 1 || it > u32::MAX.into())
            {
                return Err(config.error(format!(
                    "the cluster size in {name} must be a positive constant"
                )));
            }
        }
        let flat =
            (geometry.workgroup_size.iter()).fold(1i64, |all, it| all.saturating_mul(it.low));
        let grid =
            (geometry.workgroup_count.iter()).fold(flat, |all, it| all.saturating_mul(it.low));
        if let Some(limit) = option("max_flat_grid_size").filter(|it| (1..grid).contains(it)) {
            return Err(config.error(format!(
                "the grid has {grid} invocations, and the target allows {limit}"
            )));
        }
        let limits = [
            profile.map(|it| it.max_workgroup_size.into()),
            option("max_flat_workgroup_size"),
        ];
        match limits.into_iter().flatten().filter(|it| *it > 0).min() {
            Some(limit) if flat > limit => Err(config.error(format!(
                "the workgroup has {flat} invocations, and the target allows {limit}"
            ))),
            _ => Ok(()),
        }
    }

    /// `None` until the subgroup and cluster sizes are known.
    pub fn entry(&self) -> Option<Entry> {
        let geometry = &self.geometry;
        let [x, y, z] = geometry.cluster_size.map(Range::constant);
        Some(Entry {
            subgroup_size: geometry.subgroup_size.constant()? as u32,
            workgroup_size: geometry.workgroup_size,
            workgroup_count: geometry.workgroup_count,
            cluster_size: [x? as u32, y? as u32, z? as u32],
        })
    }
}

/// The ranges of a triple of operands. A missing one is 1.
fn op_ranges(op: Op, field: Field, range: impl Fn(loom_dialects::Value) -> Range) -> [Range; 3] {
    let values = op.values(field);
    [0, 1, 2].map(|axis| values.get(axis).map_or(Range::exactly(1), |it| range(*it)))
}

/// The properties that a machine's record may restate but not change, and their values. An `index`
/// has 64 bits, which serves a program that needs 32 too.
const FIXED_PROPERTIES: [(&str, &[&str]); 12] = [
    ("index_bitwidth", &["32", "64"]),
    ("offset_bitwidth", &["64"]),
    ("default_pointer_bitwidth", &["64"]),
    ("memory_space_generic", &["0"]),
    ("memory_space_global", &["1"]),
    ("memory_space_workgroup", &["3"]),
    ("memory_space_constant", &["4"]),
    ("memory_space_private", &["5"]),
    ("codegen_format", &["low_native"]),
    ("artifact_format", &["elf"]),
    ("abi", &["hal_kernel"]),
    ("linkage", &["default"]),
];

/// The same for Vulkan and for WebAssembly.
const SPIRV_PROPERTIES: [(&str, &[&str]); 7] = [
    ("index_bitwidth", &["32", "64"]),
    ("offset_bitwidth", &["64"]),
    ("default_pointer_bitwidth", &["64"]),
    ("codegen_format", &["spirv"]),
    ("artifact_format", &["spirv_binary"]),
    ("abi", &["hal_kernel"]),
    ("linkage", &["default"]),
];
const WASM_PROPERTIES: [(&str, &[&str]); 7] = [
    ("index_bitwidth", &["32", "64"]),
    ("offset_bitwidth", &["32", "64"]),
    ("default_pointer_bitwidth", &["32"]),
    ("codegen_format", &["wasm"]),
    ("artifact_format", &["wasm_binary"]),
    ("abi", &["wasm_function", "hal_kernel"]),
    ("linkage", &["default"]),
];

/// Refuses a property that would have no effect.
fn check_properties(record: Op, profile: &Profile) -> Result<(), Diagnostic> {
    let fixed = match record.kind() {
        _ if is_portable(record) && !profile.satisfies(&record.word(Field::Processor)) => {
            return Ok(());
        }
        Some(Kind::SpirvTarget) => &SPIRV_PROPERTIES[..],
        Some(Kind::WasmTarget) => &WASM_PROPERTIES,
        _ if machine(record).is_some() => &FIXED_PROPERTIES,
        _ => return Ok(()),
    };
    let options = record.attr(Field::Options);
    for (key, value) in options
        .as_ref()
        .and_then(Attr::entries)
        .into_iter()
        .flatten()
    {
        if key.starts_with("max_") || matches!(key, "subgroup_size" | "processor_mode") {
            continue;
        }
        let Some((_, allowed)) = fixed.iter().find(|it| it.0 == key) else {
            return Err(record.error(format!("the target property `{key}` is not supported")));
        };
        let value = value.decode().to_string();
        if !allowed.contains(&value.trim_matches('"')) {
            let allowed = allowed.join(" or ");
            return Err(record.error(format!(
                "the target property `{key}` can only be {allowed}, and not {value}"
            )));
        }
    }
    Ok(())
}

fn check_record(entry: Op, record: Op, profile: &Profile) -> Result<(), Diagnostic> {
    let (name, processor) = (entry.word(Field::SymName), &profile.processor);
    if let Some(error) = unknown_name(record, profile) {
        return Err(error);
    }
    check_properties(record, profile)?;
    let is_elsewhere = is_portable(record) && !profile.satisfies(&record.word(Field::Processor));
    let is_foreign = (record.has(Trait::ForeignTarget) || is_elsewhere) && !profile.retargets;
    let size = subgroup_size(record, Some(profile));
    let options = record.attr(Field::Options).map(|it| it.decode());
    let mode = (options.as_ref()).and_then(|it| it.get("processor_mode")?.text());
    let mode = mode.filter(|it| *it != "default" && !profile.retargets);
    let message = if is_foreign {
        let (family, member) = (record.name(), record.word(Field::Processor));
        let which = match is_elsewhere {
            true => format!("{processor} does not satisfy"),
            false => "this compiler has no back end for".into(),
        };
        format!("'@{name}' is written for `{family}<{member}>`, which {which}")
    } else if let Some(wanted) = machine(record).filter(|it| !profile.accepts(it)) {
        format!("'@{name}' is written for {wanted}, which {processor} does not satisfy")
    } else if let Some(size) = size.filter(|it| {
        !profile
            .subgroup_sizes
            .iter()
            .any(|ok| i64::from(*ok) == *it)
    }) {
        format!("'@{name}' asks for a subgroup size of {size}, which {processor} does not have")
    } else if let Some(mode) = mode.filter(|it| !profile.processor_modes.contains(it)) {
        let wish = format!("'@{name}' asks for the processor mode `{mode}`");
        match profile.processor_modes {
            [] => format!("{wish}, and {processor} has no choice between CU and WGP mode"),
            _ => format!("{wish}, so compile it for the target {processor}:{mode}mode"),
        }
    } else {
        return Ok(());
    };
    let error = (entry.error(message)).with_note(record.loc().span(), "its target record is here");
    match is_foreign
        || machine(record).is_some_and(|it| !profile.accepts(&it) && profile.knows(&it))
    {
        true => Err(error.with_note(
            None,
            format!("`--retarget` compiles it for {processor} all the same"),
        )),
        false => Err(error),
    }
}
