//! What the back end can tell of a compile, for its report.
//!
//! The artifact is compiled as it always is. To trace instructions to source ops, the module is
//! compiled once more with a line table, which is believed only if it has the same instructions.
//!
//! This crate serves the compiler's own crates, and its interface may change in any release.

mod access;
mod artifact;
mod facts;
mod foreign;
mod lanes;
mod line_table;
mod matrices;
mod trace;
mod views;

pub use artifact::{Listing, listing};
pub use line_table::LineTable;

use lanes::Evaluator;
use loom_dialects::{Diagnostics, Kind, Loc, Op};
use loom_lowering::{
    Backend, Compiled, Format, KernelInfo, Stage, Target, matrix::instructions_of,
};
use loom_passes::Entry;
use loom_report::evidence::{Kernel, Place, ReportMode, SourceOp};
use rustc_hash::FxHashMap;

/// The ops of all kernels. While this lives, no two have the same location, so the location of a
/// lowered op names its source.
struct Numbering {
    ops: Vec<(Op, Loc)>,
    /// Each kernel, and its part of `ops`.
    kernels: Vec<(Op, std::ops::Range<usize>)>,
    numbers: FxHashMap<Loc, usize>,
}

impl Numbering {
    fn of(module: Op) -> Self {
        let (mut ops, mut kernels, mut numbers) = (Vec::new(), Vec::new(), FxHashMap::default());
        for kernel in module.body().ops().filter(|op| op.is(Kind::KernelDef)) {
            let first = ops.len();
            for outer in kernel.body().ops() {
                outer.walk(&mut |op| ops.push((op, op.loc())));
            }
            kernels.push((kernel, first..ops.len()));
        }
        for (number, &(op, loc)) in ops.iter().enumerate() {
            if numbers.contains_key(&loc) || loc == module.ctx().unknown_loc() {
                let ctx = module.ctx();
                op.set_loc(ctx.fused_loc(&[loc], Some(ctx.int(number as i64))));
            }
            numbers.insert(op.loc(), number);
        }
        Self {
            ops,
            kernels,
            numbers,
        }
    }
}

impl Drop for Numbering {
    fn drop(&mut self) {
        self.ops.iter().for_each(|(op, loc)| op.set_loc(*loc));
    }
}

pub fn place_of(span: &loom_dialects::Span) -> Place {
    Place {
        file: span.file.clone(),
        line: span.line,
        column: span.column,
    }
}

fn describe(kernel: Op, info: &KernelInfo, ops: Vec<SourceOp>) -> Kernel {
    let count = Entry::of(kernel).and_then(|entry| {
        let [x, y, z] = entry
            .workgroup_count
            .map(|range| u32::try_from(range.constant()?).ok());
        Some([x?, y?, z?])
    });
    Kernel {
        symbol: info.symbol.clone(),
        export: info.name.clone(),
        subgroup_size: info.subgroup_size,
        workgroup_size: info.workgroup_size,
        workgroup_count: count,
        code: None,
        ops,
    }
}

fn add_details(target: &Target, kernel: Op, ops: &[(Op, Loc)], described: &mut Kernel) {
    let mut evaluator = Evaluator::new(kernel, described.workgroup_size, described.subgroup_size);
    let matrices = matrices::Matrices {
        instructions: instructions_of(target.processor.matrix, described.subgroup_size),
        lanes: described.subgroup_size as usize,
    };
    let mut roots = access::Roots::default();
    for ((op, loc), described) in ops.iter().zip(&mut described.ops) {
        described.place = loc.span().as_ref().map(place_of);
        described.value = op
            .results()
            .next()
            .and_then(|it| it.name())
            .map(|name| format!("%{name}"));
        described.access = evaluator.access(*op, &matrices, &mut roots).map(Box::new);
        described.native = matrices.native(*op, &evaluator.facts).map(Box::new);
    }
}

/// [`Backend::compile_observed`], which also returns what is known of each kernel.
pub fn compile(
    backend: &mut Backend,
    module: Op,
    (format, mode): (Format, ReportMode),
    observe: &mut dyn FnMut(Stage),
) -> Result<(Compiled, Vec<Kernel>), Diagnostics> {
    let numbering = Numbering::of(module);
    let mut emitted = vec![0; numbering.ops.len()];
    let compiled = backend.compile_observed(module, format, &mut |stage| {
        if let Some(lowered) = stage.module.filter(|_| stage.name == "lower") {
            lowered.walk(&mut |op| {
                numbering
                    .numbers
                    .get(&op.loc())
                    .into_iter()
                    .for_each(|it| emitted[*it] += 1)
            });
        }
        observe(stage);
    })?;

    let target = *backend.target();
    let is_inspectable = target.generator().is_inspectable;
    let native = (is_inspectable && format != Format::Native)
        .then(|| backend.compile(module, Format::Native))
        .transpose()?;
    let object = artifact::CodeObject::parse(&native.as_ref().unwrap_or(&compiled).bytes)
        .filter(|_| is_inspectable);

    let mut kernels = Vec::new();
    for (kernel, range) in &numbering.kernels {
        let Some(info) = compiled
            .kernels
            .iter()
            .find(|it| kernel.is_named(&it.symbol))
        else {
            continue;
        };
        let ops = &numbering.ops[range.clone()];
        let brief = |((op, _), emitted): (&(Op, Loc), &u64)| SourceOp {
            name: op.kind().map_or("", Kind::name),
            kind: op.kind().map_or(0, |kind| kind as u32),
            emitted: *emitted,
            ..SourceOp::default()
        };
        let mut described = describe(
            *kernel,
            info,
            ops.iter().zip(&emitted[range.clone()]).map(brief).collect(),
        );
        described.code = object.as_ref().and_then(|it| it.code(&target, info));
        if mode == ReportMode::Details {
            add_details(&target, *kernel, ops, &mut described);
        }
        kernels.push((described, range.start));
    }
    if is_inspectable && mode == ReportMode::Details {
        trace::trace(backend, module, &numbering.numbers, &mut kernels);
    }
    drop(object);
    Ok((compiled, kernels.into_iter().map(|it| it.0).collect()))
}
