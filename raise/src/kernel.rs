//! Makes the `kernel.def` for a `gpu.func`, with its launch region and the symbols that it needs.

use crate::{
    Raised,
    body::{Findings, Needs, Raiser, Setting, config},
    launches::Launch,
    neighbour, stock,
    tiling::Plan,
    unsupported,
};
use loom_dialects::{Attr, Block, Builder, Field, Kind, Op, Trait, Ty, Value, ops::marks};
use loom_lowering::Target;
use loom_passes::{Entry, Facts, Range, Uniformity};
use loom_processors::MatrixUnit;

/// The attribute by which a `gpu.func` says which subgroup size it is written for.
const SUBGROUP_SIZE: &str = "loom.subgroup_size";
/// The one by which it names the function that computes its workgroup counts from a workload.
const WORKGROUPS: &str = "loom.workgroups";
/// The subgroup size that `gpu.subgroup_mma` ops are written for, unless a kernel says otherwise.
const WARP: u32 = 32;
const MOST_INVOCATIONS: i64 = 1024;

pub struct Source {
    pub function: Op,
    /// The function's reduced copy.
    pub reduced: Op,
    pub launch: Launch,
    pub target: Option<Target>,
    pub largest_arguments: Vec<Option<i64>>,
}

/// A kernel that is dropped unless it is taken.
struct Draft {
    kernel: Option<Op>,
    findings: Findings,
}

impl Drop for Draft {
    fn drop(&mut self) {
        self.kernel.into_iter().for_each(Op::discard);
    }
}

impl Source {
    fn container(&self) -> Op {
        self.function.parent().expect("a function is in a module")
    }

    /// The subgroup size that its `gpu.subgroup_mma` ops are written for, unless it asks for the size.
    fn warp(&self) -> Option<u32> {
        let mut asks = false;
        self.container()
            .walk(&mut |op| asks |= op.name() == "gpu.subgroup_size");
        let stated = stock::integer(self.function, SUBGROUP_SIZE).map(|it| it as u32);
        stated.or((!asks).then_some(WARP))
    }

    /// A kernel is first raised with every matrix whole in each invocation, which is always right. That
    /// shows what it needs of a target. If some matrices can be fragments there, it is raised again.
    pub fn raise(&self, functions: &mut stock::Reduced) -> Raised {
        let target = self.target.as_ref();
        let (symbol, export) = self.names();
        let mut draft = self.draft(functions, &export, &Plan::default())?;
        let mut needs = draft.findings.needs;
        let stated = stock::integer(self.function, SUBGROUP_SIZE);
        if let Some(size) = stated {
            if ![32, 64].contains(&size) {
                let detail = format!(": its `{SUBGROUP_SIZE}` is neither 32 nor 64");
                return Err(unsupported(self.function, &detail));
            }
            needs.subgroup(self.function, size as u32)?;
        }
        let own = (needs.processor).or(target.map(|it| it.processor));
        let unit =
            (own.filter(|it| !it.borrows_layouts)).map_or(Some(MatrixUnit::Wmma11), |it| it.matrix);
        let lanes = needs.subgroup_size.map(|it| it.0);
        let is_written_for = |size: u32| size == lanes.unwrap_or(WARP);
        let lanes = lanes.or(target.map(|it| it.subgroup_size)).unwrap_or(WARP);
        let plan = Plan::of(
            &draft.findings.matrix_ops,
            unit,
            lanes,
            self.warp().unwrap_or(lanes),
        );
        if !plan.is_empty() {
            let tiled = self.draft(functions, &export, &plan)?;
            if self.is_collective(&tiled, lanes, is_written_for(lanes)) {
                needs.subgroup(self.function, lanes)?;
                draft = tiled;
            }
        }

        if let Some((_, refusal)) = draft.findings.oversized.first() {
            return Err(refusal.clone());
        }
        let kernel = draft.kernel.expect("a draft has its kernel");
        let ctx = kernel.ctx();
        kernel.set_attr(Field::SymName, ctx.string(&symbol));
        if export != symbol {
            kernel.set_attr(Field::Export, ctx.string(&export));
        }
        if let Some(record) = target_record(kernel, needs) {
            kernel.set_attr(Field::Target, ctx.symbol(&record));
        }
        draft.kernel = None;
        let shared = format!("{export}.shared_bytes");
        if self.launch.shared_bytes.is_none() && neighbour(self.container(), &shared).is_some() {
            (self.function).set_named_attr(marks::SHARED_BYTES, Some(ctx.symbol(&shared)));
        }
        (self.function).set_named_attr(marks::RAISED, Some(ctx.string(&symbol)));
        Ok(())
    }

    /// Outlining gives a `gpu.module` the name of its kernel, and all kernels of one function one name.
    fn names(&self) -> (String, String) {
        let container = self.container();
        let own = self.function.symbol_name().unwrap_or_default().to_string();
        let mut symbol = own.clone();
        while container.is_named(&symbol) || neighbour(container, &symbol).is_some() {
            symbol += ".raised";
        }
        let kernels = container
            .parent()
            .into_iter()
            .flat_map(|it| it.body().ops());
        let exports = (kernels.filter(|op| op.is(Kind::KernelDef)))
            .filter_map(|op| op.text(Field::Export).or(op.symbol_name()));
        let exports = Vec::from_iter(exports);
        let numbered = (0..).map(|number| format!("{own}_{number}"));
        let mut candidates = [own.clone()].into_iter().chain(numbered);
        let export = candidates.find(|name| !exports.iter().any(|it| it == name));
        (symbol, export.expect("there is no last number"))
    }

    fn draft(&self, functions: &mut stock::Reduced, name: &str, plan: &Plan) -> Raised<Draft> {
        let at = Builder::before(self.container()).with_loc(self.function.loc());
        let kernel = at.op(Kind::KernelDef).set(Field::SymName, "").finish();
        let mut draft = Draft {
            kernel: Some(kernel),
            findings: Findings::default(),
        };
        let setting = || Setting {
            name,
            launch: self.launch,
            plan,
            warp: self.warp(),
            has_partial_subgroups: plan.is_empty()
                && (self.target.zip(self.warp())).is_some_and(|it| it.0.subgroup_size > it.1),
            largest_arguments: &self.largest_arguments,
            processor: self.target.as_ref().map(|it| it.processor),
        };
        let region = kernel.region(0).add_block(&[]);
        let counts = match self.function.named_attr(WORKGROUPS) {
            Some(named) => {
                let function = self.counting_function(named, functions)?;
                Raiser::launch_function(function, region, setting(), functions)?
            }
            None => self.plain_counts(region),
        };
        self.end_launch_region(kernel, name, counts)?;
        draft.findings = Raiser::kernel(self.reduced, kernel, setting(), functions)?;
        Ok(draft)
    }

    fn counting_function(&self, named: Attr, functions: &mut stock::Reduced) -> Raised<Op> {
        let function = functions.function(&named.symbol().unwrap_or_default())?;
        let counts = |function: &Op| {
            let end = function.region(0).entry().and_then(Block::last);
            end.is_some_and(|it| it.operands().map(Value::ty).eq([Ty::INDEX; 3]))
        };
        let detail = format!(": its `{WORKGROUPS}` names no function that returns three indices");
        (function.filter(counts)).ok_or_else(|| unsupported(self.function, &detail))
    }

    /// The counts are the workload unless they are known.
    fn plain_counts(&self, region: Block) -> Vec<Value> {
        let b = Builder::at_end(region, self.function.loc());
        let parameter = |_| region.add_argument(b.ctx().ty(&Ty::INDEX), b.loc);
        match self.launch.grid {
            Some(grid) => grid.map(|count| b.index(count)).into(),
            None => (0..3).map(parameter).collect(),
        }
    }

    /// A size that is not known is configured.
    fn end_launch_region(&self, kernel: Op, name: &str, counts: Vec<Value>) -> Raised {
        let region = kernel.block(Field::Workload).expect("it has been added");
        let b = Builder::at_end(region, self.function.loc());
        let sizes = |known: [Option<i64>; 3], what: &str| -> Raised<Vec<Value>> {
            let size = |(size, axis): (Option<i64>, &str)| match size {
                Some(size) => Ok(b.index(size)),
                None => config(
                    &b,
                    kernel,
                    &format!("{name}.{what}_{axis}"),
                    [1, MOST_INVOCATIONS],
                ),
            };
            known.into_iter().zip(["x", "y", "z"]).map(size).collect()
        };
        let workgroup = sizes(self.launch.block, "block_size")?;
        let cluster = match self.launch.cluster == [Some(1); 3] {
            true => Vec::new(),
            false => sizes(self.launch.cluster, "cluster_size")?,
        };
        let end = b
            .op(Kind::KernelLaunchConfig)
            .values(Field::Workgroups, counts);
        let end = end.values(Field::WorkgroupSize, workgroup);
        end.values(Field::ClusterSize, cluster).finish();
        Ok(())
    }

    /// Whether whole subgroups reach each op on fragments together, and agree on its operands.
    /// A `gpu.subgroup_mma` op promises that, but only for the size that it is written for.
    fn is_collective(&self, draft: &Draft, lanes: u32, is_promised: bool) -> bool {
        let (Some(kernel), findings) = (draft.kernel, &draft.findings) else {
            return false;
        };
        let sizes = self.launch.block;
        let invocations = sizes
            .into_iter()
            .try_fold(1, |all: i64, it| all.checked_mul(it?));
        let is_full = invocations.map(|count| count % i64::from(lanes) == 0);
        let open = findings.agreements.iter();
        let open = Vec::from_iter(open.filter(|it| !(it.is_promised && is_promised)));
        if findings.has_checked_tiles || is_full == Some(false) {
            return false;
        }
        if open.is_empty() || is_full.is_none() {
            return open.is_empty();
        }
        let entry = Entry {
            subgroup_size: lanes,
            workgroup_size: sizes.map(|size| Range::exactly(size.unwrap_or(1))),
            workgroup_count: [Range::new(1, u32::MAX.into()); 3],
            cluster_size: [1; 3],
        };
        let facts = Facts::of_entry(kernel, entry);
        let is_agreed = |value: Value| facts.uniformity(value) != Uniformity::Varying;
        open.into_iter().all(|agreement| {
            let outward = std::iter::successors(agreement.op.parent(), |op| op.parent());
            let mut around = outward.take_while(|op| !op.has(Trait::Symbol));
            agreement.values.iter().copied().all(is_agreed)
                && around.all(|op| match op.kind() {
                    Some(Kind::ScfFor) => op.operands().take(3).all(is_agreed),
                    Some(Kind::ScfIf | Kind::ScfSwitch) => is_agreed(op.operand(0)),
                    Some(Kind::ScfWhile) => (op.block(Field::Test).and_then(|it| it.last()))
                        .is_some_and(|condition| is_agreed(condition.operand(0))),
                    _ => false,
                })
        })
    }
}

/// The name of a record for what a kernel needs. Kernels with the same needs share it.
fn target_record(kernel: Op, needs: Needs) -> Option<String> {
    let (ctx, module) = (kernel.ctx(), kernel.parent()?);
    let (size, _) = needs.subgroup_size?;
    let (kind, processor, mut name) = match needs.processor {
        Some(it) => (
            Kind::AmdgpuTarget,
            it.name,
            format!("{}.wave{size}", it.name.replace('-', "_")),
        ),
        None => (Kind::TargetGeneric, "reference", format!("wave{size}")),
    };
    let options = ctx.dict(&[("subgroup_size", ctx.int(size.into()))]);
    while let Some(other) = module.find_symbol(&name) {
        let is_same = other.is(kind) && other.word(Field::Processor) == processor;
        if is_same && other.attr(Field::Options) == Some(options) {
            return Some(name);
        }
        name += ".raised";
    }
    let record = Builder::before(kernel).op(kind);
    let record = record.set(Field::SymName, name.as_str());
    (record
        .set(Field::Processor, processor)
        .attr(Field::Options, options))
    .finish();
    Some(name)
}
