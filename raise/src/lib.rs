//! `loom-raise`: from `gpu.func` kernels in MLIR's own dialects to Loom kernels.
//!
//! - `stock` has MLIR's own patterns reduce a copy of the kernel, and reads MLIR's attributes.
//! - `launches` finds out what host code launches a kernel with.
//! - `tiling` plans which matrices become fragments.
//! - `body` rebuilds a body op by op.
//! - `kernel` puts these together.
//!
//! This crate serves the compiler's own crates, and its interface may change in any release.

mod body;
mod kernel;
mod launches;
mod stock;
mod tiling;

use loom_dialects::{
    Builder, Diagnostic, Diagnostics, Field, Mapping, Op, Pass, PassOptions, Severity, Trait,
    Value, ops::marks,
};
use loom_lowering::Target;

pub static RAISE: Pass = Pass {
    name: "loom-raise",
    summary: "Turns each `gpu.func` kernel in MLIR's own dialects into a `kernel.def`",
    options: &[
        (
            "isolate",
            "`true` erases every op of another dialect afterwards, host code included",
        ),
        (
            "target",
            "The target whose matrix instructions to use. The default is gfx11-generic",
        ),
    ],
    run: raise_module,
};

/// Adds the pass to MLIR's process-wide registry.
pub fn register() {
    RAISE.register_with(stock::insert_dialects);
}

type Raised<T = ()> = Result<T, Diagnostic>;

fn unsupported(op: Op, detail: &str) -> Diagnostic {
    op.error(format!("cannot raise `{}`{detail}", op.name()))
}

/// Refuses a value for its type, in the name of the op that it belongs to.
fn refusal(value: Value, why: &str) -> Diagnostic {
    let owner = value
        .defining_op()
        .or(value.block().and_then(|it| it.parent_op()));
    let owner = owner.map_or(String::new(), |op| op.name().to_owned());
    (value.loc()).error(format!(
        "cannot raise `{owner}`: `{}` {why}",
        value.mlir_type()
    ))
}

fn is_raised(op: Op) -> bool {
    op.named_attr(marks::RAISED).is_some()
}

fn is_waiting(op: Op) -> bool {
    let is_kernel = ["gpu.kernel", "kernel"].map(|name| op.named_attr(name).is_some());
    op.name() == "gpu.func" && is_kernel.contains(&true) && !is_raised(op)
}

fn raise_module(module: Op, options: &PassOptions) -> Result<(), Diagnostics> {
    let isolates = options.flag("isolate")?;
    let target = options.get("target")?.map(Target::parse).transpose();
    let target = target.map_err(|error| module.error(error.to_string()))?;
    let mut launches = Vec::new();
    module.walk(&mut |op| launches.extend((op.name() == "gpu.launch_func").then_some(op)));
    let containers = Vec::from_iter(module.body().ops().filter(|op| op.name() == "gpu.module"));
    for container in containers {
        let is_first_time = !container.body().ops().any(is_raised);
        let mut copy = None;
        for op in Vec::from_iter(container.body().ops()) {
            if op.has(Trait::Symbol) && is_first_time {
                hoist(op, container)?;
            } else if is_waiting(op) {
                let copy = copy.get_or_insert_with(|| stock::Reduced::of(container));
                let reduced = copy.function(&op.symbol_name().unwrap_or_default())?;
                let reduced = reduced.ok_or_else(|| unsupported(op, " without a body"))?;
                let own = launches::of(op, &launches);
                own.iter()
                    .try_for_each(|it| launches::check_local_memory(*it))?;
                for (function, launch) in launches::variants(op, &own) {
                    let source = kernel::Source {
                        function,
                        reduced,
                        launch,
                        target,
                        largest_arguments: launches::largest_arguments(&own),
                    };
                    source.raise(copy)?;
                }
            }
        }
        // Host code that launches a kernel still needs the original.
        if launches.is_empty() && container.body().ops().any(is_raised) {
            container.discard();
        }
    }
    module.walk(&mut |op| {
        let is_left = is_waiting(op) || op.name() == "gpu.launch";
        let why = match op.name() {
            "gpu.launch" => "run `gpu-kernel-outlining` first",
            _ => "`loom-raise` does not work in nested modules",
        };
        if is_left {
            let warning = op.error(format!("this kernel is left as it is: {why}"));
            op.ctx().emit(&warning.with_severity(Severity::Warning));
        }
    });
    if isolates {
        (module.body().ops().filter(|op| op.kind().is_none())).for_each(Op::discard);
    }
    Ok(())
}

/// The symbol of this name beside a `gpu.module`.
fn neighbour(container: Op, name: &str) -> Option<Op> {
    container
        .parent()?
        .find_symbol(name)
        .filter(|it| *it != container)
}

/// Copies a Loom symbol out of a `gpu.module`, which is a symbol table of its own.
fn hoist(symbol: Op, container: Op) -> Raised {
    let name = symbol.word(Field::SymName);
    match neighbour(container, &name) {
        None => _ = Builder::before(container).clone_op(symbol, &mut Mapping::default()),
        Some(_) if symbol.has(Trait::Declaration) => {}
        Some(other) => {
            let error = symbol.error(format!(
                "`@{name}` is also defined outside its `gpu.module`"
            ));
            return Err(error.with_note(other.loc().span(), "the other definition is here"));
        }
    }
    Ok(())
}
