//! What host code launches a kernel with, as far as that is constant.

use crate::{Raised, stock, unsupported};
use loom_dialects::{Attr, Builder, Mapping, Op, Value};

/// Where the groups of a `gpu.launch_func`'s operands start.
const BLOCK: usize = 4;
const CLUSTER: usize = 7;
const SHARED_BYTES: usize = 10;
const ARGUMENTS: usize = 11;
/// How many definitions and calls a constant is followed through.
const STEPS: usize = 16;

/// `None` stands for what is not known.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct Launch {
    pub grid: Option<[i64; 3]>,
    pub block: [Option<i64>; 3],
    pub cluster: [Option<i64>; 3],
    pub shared_bytes: Option<i64>,
}

/// Those of `launches` that name a function.
pub fn of(function: Op, launches: &[Op]) -> Vec<Op> {
    let own = [function.parent(), Some(function)]
        .map(|op| op.and_then(Op::symbol_name).unwrap_or_default());
    let is_own = |launch: &Op| stock::launched(*launch).as_ref() == Some(&own);
    launches.iter().copied().filter(is_own).collect()
}

/// For each argument, the largest integer that the launches pass, if all pass constants.
pub fn largest_arguments(launches: &[Op]) -> Vec<Option<i64>> {
    let constants = |op: &Op| {
        Vec::from_iter(
            stock::segments(*op)[ARGUMENTS]
                .iter()
                .map(|it| constant(*it, STEPS)),
        )
    };
    let larger = |a: Vec<_>, b: Vec<_>| {
        a.into_iter()
            .zip(b)
            .map(|(a, b): (Option<i64>, Option<i64>)| Some(a?.max(b?)))
            .collect()
    };
    launches
        .iter()
        .map(constants)
        .reduce(larger)
        .unwrap_or_default()
}

/// Each parameter in workgroup or private memory becomes an allocation, so no two may share one.
pub fn check_local_memory(launch: Op) -> Raised {
    let source = |memref: &Value| {
        let viewed = memref.defining_op()?.operands().next();
        viewed.filter(|it| stock::is_memref(it.mlir_type()))
    };
    let mut roots = Vec::new();
    for argument in stock::segments(launch).swap_remove(ARGUMENTS) {
        let space = argument
            .mlir_type()
            .builtin_shape()
            .and_then(|it| it.layout?.space);
        let root = std::iter::successors(Some(argument), source).last();
        if stock::local_space(space).is_some() && roots.contains(&root) {
            return Err(unsupported(
                launch,
                " with two views of one local allocation; make the views in the kernel",
            ));
        }
        roots.push(root);
    }
    Ok(())
}

/// A kernel is compiled for one launch. If its launches differ, each further kind gets a copy of the
/// function, which those launches then name.
pub fn variants(function: Op, launches: &[Op]) -> Vec<(Op, Launch)> {
    let name = function.symbol_name().unwrap_or_default();
    let mut variants: Vec<(Op, Launch)> = Vec::new();
    for &op in launches {
        let launch = Launch::of(function, Some(op));
        let known = variants.iter().find(|it| it.1 == launch).map(|it| it.0);
        let variant = known.unwrap_or_else(|| {
            let variant = variants.last().map_or(function, |last| copy(last.0, &name));
            variants.push((variant, launch));
            variant
        });
        stock::relaunch(op, &variant.symbol_name().unwrap_or_default());
    }
    if variants.is_empty() {
        variants.push((function, Launch::of(function, None)));
    }
    variants
}

fn copy(function: Op, stem: &str) -> Op {
    let is_free = |name: &String| {
        function
            .parent()
            .and_then(|it| it.find_symbol(name))
            .is_none()
    };
    let name = (1..).map(|number| format!("{stem}_{number}")).find(is_free);
    let copy = Builder::after(function).clone_op(function, &mut Mapping::default());
    copy.set_named_attr("sym_name", name.map(|it| function.ctx().string(&it)));
    copy
}

impl Launch {
    fn of(function: Op, launch: Option<Op>) -> Self {
        let known = |name: &str| {
            let attribute = function.named_attr(name);
            let attribute = attribute.or(function.named_attr(&format!("gpu.{name}")))?;
            <[i64; 3]>::try_from(stock::integers_of(attribute)).ok()
        };
        let groups = launch.map(stock::segments);
        let given = |group: usize, absent: i64| match groups.as_ref()?[group].first() {
            Some(value) => constant(*value, STEPS),
            None => Some(absent),
        };
        let sizes = |name: &str, first: usize| match known(name) {
            Some(sizes) => sizes.map(Some),
            None => [0, 1, 2].map(|axis| given(first + axis, 1)),
        };
        // What no op asks for must not tell two launches apart.
        let (mut has_clusters, mut has_shared) = (false, false);
        function.parent().unwrap_or(function).walk(&mut |op| {
            has_clusters |= op.name().starts_with("gpu.cluster_");
            has_shared |= op.name() == "gpu.dynamic_shared_memory";
        });
        Self {
            grid: known("known_grid_size"),
            block: sizes("known_block_size", BLOCK),
            cluster: match has_clusters {
                true => sizes("known_cluster_size", CLUSTER),
                false => [Some(1); 3],
            },
            shared_bytes: given(SHARED_BYTES, 0).filter(|_| has_shared),
        }
    }
}

fn constant(value: Value, steps: usize) -> Option<i64> {
    let steps = steps.checked_sub(1)?;
    let Some(op) = value.defining_op() else {
        return agreed(value, |argument| constant(argument, steps));
    };
    match op.name() {
        "arith.constant" | "index.constant" | "llvm.mlir.constant" => stock::integer(op, "value"),
        "memref.dim" => {
            let axis = usize::try_from(constant(op.operand(1), steps)?).ok()?;
            extent(op.operand(0), axis, steps)
        }
        _ => None,
    }
}

fn extent(memref: Value, axis: usize, steps: usize) -> Option<i64> {
    let steps = steps.checked_sub(1)?;
    let extents = memref.mlir_type().builtin_shape()?.extents;
    extents.get(axis)?.or_else(|| {
        let Some(op) = memref.defining_op() else {
            return agreed(memref, |argument| extent(argument, axis, steps));
        };
        match op.name() {
            "memref.cast" => extent(op.operand(0), axis, steps),
            "memref.alloc" | "memref.alloca" => {
                let earlier = extents[..axis].iter().filter(|it| it.is_none()).count();
                constant(op.operand(earlier), steps)
            }
            _ => None,
        }
    })
}

/// What all calls agree on for a parameter of a private function, which nothing else can call.
fn agreed(parameter: Value, find: impl Fn(Value) -> Option<i64>) -> Option<i64> {
    let function = parameter.block().filter(|it| it.is_entry())?.parent_op()?;
    let visibility = function.named_attr("sym_visibility").and_then(Attr::text)?;
    (function.name() == "func.func" && visibility == "private").then_some(())?;
    let name = function.symbol_name()?;
    let references = function.parent()?.foreign_references().into_iter();
    let mut found = references.filter(|it| it.1 == name).map(|(call, _)| {
        let is_call = call.name() == "func.call" && parameter.position() < call.operand_count();
        find(is_call.then(|| call.operand(parameter.position()))?)
    });
    let first = found.next()?;
    found.all(|it| it == first).then_some(first)?
}
