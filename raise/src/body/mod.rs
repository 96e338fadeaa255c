//! Rebuilds a kernel's body op by op, with a map from the old values to what stands for them.

mod access;
mod amdgpu;
mod arithmetic;
mod atomics;
mod collectives;
mod control;
mod emit;
mod expansions;
mod matrices;
mod oversized;
mod print;
mod reductions;
mod storage;
mod transfers;
mod values;
mod vectors;
mod windows;

use crate::{
    Raised,
    launches::Launch,
    stock::{self, Reduced},
    tiling::Plan,
    unsupported,
};
use loom_dialects::{
    Block, Builder, Diagnostic, Field, Kind, Loc, Mapping, Op, Trait, Ty, Value,
    limits::SPECIALIZED_SIZE, words::Space,
};
use loom_processors::Processor;
use rustc_hash::{FxHashMap, FxHashSet};
use std::cell::RefCell;
pub use storage::config;
use values::{Held, check_types, type_of};
use windows::Memref;

pub struct Setting<'a> {
    /// What the keys of the kernel's configuration start with.
    pub name: &'a str,
    pub launch: Launch,
    pub plan: &'a Plan,
    /// That of the target, if one was given.
    pub processor: Option<&'static Processor>,
    /// The subgroup size that `gpu.subgroup_mma` ops are written for. `None` if the kernel asks for it.
    pub warp: Option<u32>,
    /// Whether the target's subgroups are wider than that.
    pub has_partial_subgroups: bool,
    /// For each parameter, the largest integer that its launches pass, if all pass constants.
    pub largest_arguments: &'a [Option<i64>],
}

/// What a kernel needs of its target.
#[derive(Clone, Copy, Default)]
pub struct Needs {
    /// With the op that first needed it.
    pub subgroup_size: Option<(u32, Op)>,
    /// One whose lane layouts of matrices it relies on.
    pub processor: Option<&'static Processor>,
}

impl Needs {
    pub fn subgroup(&mut self, op: Op, size: u32) -> Raised {
        match *self.subgroup_size.get_or_insert((size, op)) {
            (earlier, _) if earlier == size => Ok(()),
            (earlier, other) => {
                let error = unsupported(op, &format!(": it needs subgroups of {size}"));
                Err(error.with_note(
                    other.loc().span(),
                    format!("this needs subgroups of {earlier}"),
                ))
            }
        }
    }
}

/// A new op on fragments, which a subgroup must reach together and with the same `values`.
pub struct Agreement {
    pub op: Op,
    pub values: Vec<Value>,
    /// Whether the original op demands that itself.
    pub is_promised: bool,
}

#[derive(Default)]
pub struct Findings {
    pub needs: Needs,
    /// The old ops that load or multiply matrices.
    pub matrix_ops: Vec<Op>,
    pub agreements: Vec<Agreement>,
    /// Whether a fragment lies in memory whose bounds must be checked.
    pub has_checked_tiles: bool,
    /// The new ops that give a vector past the limit, each with its refusal.
    pub oversized: Vec<(Op, Diagnostic)>,
}

pub struct Raiser<'a> {
    b: Builder,
    /// The first op of the body. What goes before it is visible everywhere.
    start: Op,
    setting: Setting<'a>,
    functions: &'a mut Reduced,
    /// The calls that are being inlined, outermost first.
    calls: Vec<(Op, Loc)>,
    values: Mapping,
    held: FxHashMap<Value, Held>,
    /// The buffers of the globals, by name. Dynamic shared memory has none.
    globals: FxHashMap<Option<String>, Value>,
    indices: RefCell<FxHashMap<i64, Value>>,
    /// The new indices that cannot be negative.
    naturals: RefCell<FxHashSet<Value>>,
    /// The largest value that the launches give a new parameter.
    largest: FxHashMap<Value, i64>,
    raised_ops: u64,
    findings: Findings,
}

impl<'a> Raiser<'a> {
    /// Gives `kernel` the body of `function`.
    pub fn kernel(
        function: Op,
        kernel: Op,
        setting: Setting<'a>,
        functions: &'a mut Reduced,
    ) -> Raised<Findings> {
        let body = kernel.region(1).add_block(&[]);
        let b = Builder::at_end(body, function.loc());
        let mut raiser = Self::new(b, setting, functions);
        raiser.parameters(function)?;
        raiser.inline(only_block(function, 0)?)?;
        b.op(Kind::KernelReturn).finish();
        raiser.start.erase();
        let mut findings = raiser.findings;
        let asked = findings.agreements.iter().flat_map(|it| &it.values);
        let mut erased = FxHashSet::default();
        sweep(body, &asked.copied().collect(), &mut erased);
        findings.agreements.retain(|it| !erased.contains(&it.op));
        findings.oversized.retain(|it| !erased.contains(&it.0));
        Ok(findings)
    }

    /// Raises a function on indices into a launch region, and returns its results.
    pub fn launch_function(
        function: Op,
        region: Block,
        setting: Setting<'a>,
        functions: &'a mut Reduced,
    ) -> Raised<Vec<Value>> {
        let mut raiser = Self::new(Builder::at_end(region, function.loc()), setting, functions);
        raiser.parameters(function)?;
        let results = raiser.inline(only_block(function, 0)?)?;
        raiser.start.erase();
        let results = raiser.get_all(results);
        sweep(
            region,
            &results.iter().copied().collect(),
            &mut <_>::default(),
        );
        Ok(results)
    }

    fn new(b: Builder, setting: Setting<'a>, functions: &'a mut Reduced) -> Self {
        Self {
            b,
            start: b.op(Kind::ScfScheduleFence).finish(),
            setting,
            functions,
            calls: Vec::new(),
            values: Mapping::default(),
            held: FxHashMap::default(),
            globals: FxHashMap::default(),
            indices: RefCell::default(),
            naturals: RefCell::default(),
            largest: FxHashMap::default(),
            raised_ops: 0,
            findings: Findings::default(),
        }
    }

    /// Raises the ops of a block to where the builder stands, and gives what its terminator passes on.
    fn inline(&mut self, old: Block) -> Raised<Vec<Value>> {
        let outer = self.b.loc;
        let end = old.last().filter(|op| op.kind().is_none());
        for op in old.ops() {
            let callers = self.calls.last().map(|it| it.1);
            self.b.loc = callers.map_or(op.loc(), |it| op.loc().inlined_at(it));
            if Some(op) != end {
                self.op(op)?;
                self.note_oversized(op);
            }
        }
        self.b.loc = outer;
        let known = ["yield", "return", "condition", "reduce"];
        match end {
            Some(end) if !known.iter().any(|it| end.name().ends_with(it)) => {
                Err(unsupported(end, ""))
            }
            _ => Ok(end.into_iter().flat_map(Op::operands).collect()),
        }
    }

    fn op(&mut self, op: Op) -> Raised {
        self.raised_ops += 1;
        if self.raised_ops > SPECIALIZED_SIZE.most {
            return Err(op.error(
                SPECIALIZED_SIZE.exceeded("the kernel is too large with its calls inlined"),
            ));
        }
        if op.kind().is_some() {
            return self.loom_op(op);
        }
        let (dialect, name) = op.name().split_once('.').unwrap_or_default();
        let advice = match (dialect, name) {
            ("linalg", _) => Some("; run `convert-linalg-to-loops` first"),
            ("tensor" | "bufferization", _) => Some("; run `one-shot-bufferize` first"),
            _ => None,
        };
        if let Some(advice) = advice {
            return Err(unsupported(op, advice));
        }
        check_types(op)?;
        if self.on_fragments(op)? {
            return Ok(());
        }
        match (dialect, name) {
            ("arith" | "math" | "index", _) => self.arithmetic(op),
            ("ub", "poison") => self.poison(op),
            ("scf", _) | ("cf", "assert") | ("func", "call") => self.control(op, name),
            ("gpu", _) if name.starts_with("subgroup_mma_") => self.whole_matrix(op, name),
            ("gpu", "dynamic_shared_memory") => self.dynamic_shared_memory(op),
            ("gpu", "printf") => self.print(op),
            ("gpu", _) => self.gpu(op, name),
            ("memref", _) => self.memory(op, name),
            ("vector", _) => self.vector(op, name, None),
            ("amdgpu", _) => self.amdgpu(op, name),
            ("builtin", "unrealized_conversion_cast") => self.cast(op),
            _ => Err(unsupported(op, "")),
        }
    }

    fn note_oversized(&mut self, old: Op) {
        for new in self.get_all(old.results()) {
            if let (Some(op), Some(excess)) = (new.defining_op(), oversized::excess(&new.ty())) {
                self.findings
                    .oversized
                    .push((op, unsupported(old, &format!(": {excess}"))));
            }
        }
    }

    /// The largest value that an integer has in the launches that are known.
    fn expected(&self, value: Value) -> Option<i64> {
        let is_cast = |op: &Op| {
            matches!(
                op.kind(),
                Some(Kind::IndexCast | Kind::ScalarExtsi | Kind::ScalarExtui | Kind::ScalarTrunci)
            )
        };
        let mut sources = std::iter::successors(Some(value), |it| {
            Some(it.defining_op().filter(is_cast)?.operand(0))
        });
        sources.find_map(|it| {
            it.constant()
                .map_or(self.largest.get(&it).copied(), |it| it.int())
        })
    }

    fn memory(&mut self, op: Op, name: &str) -> Raised {
        match name {
            "alloc" | "alloca" | "dealloc" | "get_global" => self.storage(op, name),
            "load" | "store" | "copy" | "prefetch" => self.scalar_access(op, name),
            "atomic_rmw" | "generic_atomic_rmw" => self.atomic(op),
            "alloca_scope" => self.control(op, "execute_region"),
            _ => self.reframing(op, name),
        }
    }

    fn loom_op(&mut self, op: Op) -> Raised {
        for operand in op.operands().filter(|it| self.held.contains_key(it)) {
            type_of(operand)?;
        }
        let copy = self.b.insert(self.values.clone_without_regions(op));
        for (position, new) in copy.regions().enumerate() {
            if op.region(position).entry().is_none() {
                continue;
            }
            let (old, new) = (only_block(op, position)?, new.add_empty_block());
            for argument in old.arguments() {
                let own = new.add_argument(argument.mlir_type(), argument.loc());
                self.values.insert(argument, own);
            }
            self.within(new, |raiser| raiser.inline(old))?;
        }
        Ok(())
    }

    /// The cast by which a vector or a memref is handed to a Loom op, or a vector is taken from one.
    fn cast(&mut self, op: Op) -> Raised {
        if op.operand_count() != 1 || op.result_count() != 1 {
            return Err(unsupported(op, " of several values"));
        }
        let wanted = type_of(op.result(0))?;
        let value = match self.held.get(&op.operand(0)) {
            Some(Held::Window(window)) if window.limit.is_some() => {
                return Err(unsupported(op, " of a memref whose bounds are checked"));
            }
            Some(Held::Window(window)) if wanted == Ty::Buffer => self.first_byte(window),
            Some(Held::Window(window)) => window.view,
            _ => self.get(op.operand(0)),
        };
        match value.mlir_type() == op.ctx().ty(&wanted) {
            true => self.define(op, [value]),
            false => Err(unsupported(
                op,
                &format!(" from `{}` to `{wanted}`", value.ty()),
            )),
        }
    }

    fn parameters(&mut self, function: Op) -> Raised {
        let count = function
            .named_attr("function_type")
            .and_then(|it| it.input_count());
        let count = count.unwrap_or(0);
        let shared = stock::integer(function, "workgroup_attributions").unwrap_or(0) as usize;
        let attributes = function
            .named_attr("arg_attrs")
            .and_then(|it| it.elements());
        let is_distinct = Vec::from_iter(attributes.into_iter().flatten().map(|own| {
            own.entries()
                .into_iter()
                .flatten()
                .any(|it| it.0 == "llvm.noalias")
        }));
        for (position, old) in only_block(function, 0)?.arguments().enumerate() {
            if position >= count {
                self.attribution(old, position < count + shared)?;
                continue;
            }
            let body = self.b.block();
            let add = |ty: &Ty| body.add_argument(old.ctx().ty(ty), old.loc());
            let mut parts = Vec::from_iter(self.parameter_types(old)?.iter().map(add));
            let largest = self
                .setting
                .largest_arguments
                .get(position)
                .copied()
                .flatten();
            self.largest.extend(largest.map(|it| (parts[0], it)));
            if let Some(ty) = type_of(old).ok().filter(|it| it.as_vector().is_some()) {
                parts = vec![
                    self.b
                        .op(Kind::VectorFromElements)
                        .values(Field::Values, parts)
                        .finish_as(&ty),
                ];
            }
            if is_distinct.get(position) == Some(&true) && parts[0].ty() == Ty::Buffer {
                let promise = self
                    .b
                    .op(Kind::BufferAssumeNoalias)
                    .value(Field::Values, parts[0]);
                parts[0] = promise.finish_as(&Ty::Buffer);
            }
            // Promotion allocates such memory in the host's function, and the argument means nothing.
            match Memref::of(old).ok().filter(Memref::is_local) {
                Some(local) => self.attribution(old, local.space() == Space::Workgroup)?,
                None => self.assemble(old, &mut parts.into_iter())?,
            }
            if let Some(Held::Window(window)) = self.held.get(&old) {
                for extent in window.extents.iter().filter_map(|it| it.value()) {
                    self.natural(extent);
                }
            }
        }
        Ok(())
    }
}

fn only_block(op: Op, region: usize) -> Raised<Block> {
    let block = op.region(region).entry().filter(|it| it.next().is_none());
    block.ok_or_else(|| unsupported(op, " unless its regions have one block each"))
}

/// Erases the ops with no effect that raising made and nothing came to use.
fn sweep(block: Block, kept: &FxHashSet<Value>, erased: &mut FxHashSet<Op>) {
    for op in std::iter::successors(block.last(), |op| op.previous()) {
        let is_idle = op.has(Trait::NoMemoryEffect) || op.has(Trait::Pure);
        let is_needed = op.results().any(|it| it.is_used() || kept.contains(&it));
        if is_idle && !is_needed && op.result_count() > 0 {
            erased.insert(op);
            op.erase();
        } else {
            let blocks = op.regions().flat_map(|region| region.blocks());
            blocks.for_each(|inner| sweep(inner, kept, erased));
        }
    }
}
