//! `loom-raise`: from `gpu.func` kernels in MLIR's own dialects to Loom kernels.
//!
//! Each kernel is rebuilt op by op, with a map from the old values to the new. A memref is no value
//! in Loom: it maps to a buffer, with an offset, extents and strides that are tracked here.

mod arithmetic;
mod control;
mod gpu;
mod memory;
mod vectors;

use loom_dialects::{
    Block, Builder, Diagnostic, Diagnostics, Field, Kind, Mapping, Op, Pass, PassOptions, Severity,
    Term, Trait, Ty, Value, ops::marks,
};
use memory::Window;
use rustc_hash::FxHashMap;

pub static RAISE: Pass = Pass {
    name: "loom-raise",
    summary: "Turns each `gpu.func` kernel, in arith, math, scf, vector and memref, into a `kernel.def`",
    options: &[(
        "isolate",
        "`true` erases every op of another dialect afterwards, host code included",
    )],
    run: raise_module,
};

type Raised<T = ()> = Result<T, Diagnostic>;

fn raise_module(module: Op, options: &PassOptions) -> Result<(), Diagnostics> {
    let isolates = options.flag("isolate")?;
    let mut is_launched = false;
    module.walk(&mut |op| is_launched |= op.name() == "gpu.launch_func");
    let containers = Vec::from_iter(module.body().ops().filter(|op| op.name() == "gpu.module"));
    let is_raised = |op: Op| op.named_attr(marks::RAISED).is_some();
    let is_waiting = |op: Op| {
        let is_kernel = || {
            op.named_attr("gpu.kernel")
                .or(op.named_attr("kernel"))
                .is_some()
        };
        op.name() == "gpu.func" && is_kernel() && !is_raised(op)
    };
    for container in containers {
        let is_first_time = !container.body().ops().any(is_raised);
        for op in container.body().ops() {
            if op.has(Trait::Symbol) && is_first_time {
                hoist(op, container)?;
            } else if is_waiting(op) {
                gpu::kernel(op, container)?;
            }
        }
        // Host code that launches a kernel still needs the original.
        if !is_launched && container.body().ops().any(is_raised) {
            container.discard();
        }
    }
    module.walk(&mut |op| {
        if is_waiting(op) {
            let warning = op.error(
                "this kernel is left as it is: `loom-raise` does not work in nested modules",
            );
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

fn unsupported(op: Op, detail: &str) -> Diagnostic {
    op.error(format!("cannot raise `{}`{detail}", op.name()))
}

struct Raiser {
    b: Builder,
    values: Mapping,
    windows: FxHashMap<Value, Window>,
}

/// The Loom type of a scalar or a vector, or of a value that has a Loom type already.
fn type_of(value: Value) -> Raised<Ty> {
    let vector = || {
        let shape = value
            .mlir_type()
            .builtin_shape()
            .filter(|it| it.layout.is_none())?;
        let extents: Vec<i64> = shape.extents.into_iter().collect::<Option<_>>()?;
        (!extents.is_empty()).then_some(Ty::vector(&extents, shape.element.scalar()?))
    };
    match value.ty() {
        Ty::Foreign(foreign) => vector().ok_or_else(|| {
            value
                .loc()
                .error(format!("cannot raise a value of type `{foreign}` here"))
        }),
        ty => Ok(ty),
    }
}

impl Raiser {
    fn get(&self, value: Value) -> Value {
        self.values.get(value)
    }

    /// The new values of some operands, none of which may be a memref.
    fn operands(&self, op: Op, skipped: usize) -> Raised<Vec<Value>> {
        let operands = op.operands().skip(skipped);
        operands
            .map(|it| type_of(it).map(|_| self.get(it)))
            .collect()
    }

    /// An op whose operand groups each take one of `operands`, in order.
    fn build(&self, kind: Kind, operands: &[Value]) -> loom_dialects::OpBuilder {
        let groups = kind.def().operands.iter().zip(operands);
        groups.fold(self.b.op(kind), |op, (group, value)| {
            op.value(group.field, *value)
        })
    }

    fn index(&self, term: Term) -> Value {
        match term {
            Term::Literal(literal) => self.b.index(literal),
            Term::Value(value) => value,
        }
    }

    /// Maps the results of `old` to those of `new`.
    fn replace(&mut self, old: Op, new: Op) {
        old.results()
            .zip(new.results())
            .for_each(|(from, to)| self.values.insert(from, to));
    }

    fn define(&mut self, old: Op, new: Value) -> Raised {
        self.values.insert(old.result(0), new);
        Ok(())
    }

    /// Raises the ops of `old` to the end of `new`.
    fn block(&mut self, old: Block, new: Block) -> Raised {
        let outer = self.b;
        for op in old.ops() {
            self.b = Builder::at_end(new, op.loc());
            self.op(op)?;
        }
        self.b = outer;
        Ok(())
    }

    fn op(&mut self, op: Op) -> Raised {
        if op.kind().is_some() {
            return self.loom_op(op);
        }
        match op.name().split_once('.').unwrap_or_default() {
            ("arith" | "math", name) => self.arithmetic(op, name),
            ("scf", name) => self.control(op, name),
            ("gpu", name) => self.gpu(op, name),
            ("memref", name) => self.memory(op, name),
            ("vector", name) => self.vector(op, name),
            ("builtin", "unrealized_conversion_cast") => self.cast(op),
            ("affine", _) => Err(unsupported(op, "; run `lower-affine` first")),
            ("func", "call") => Err(unsupported(op, "; run `inline` first")),
            _ => Err(unsupported(op, "")),
        }
    }

    fn loom_op(&mut self, op: Op) -> Raised {
        let copy = self.b.insert(self.values.clone_without_regions(op));
        for (old, new) in op.regions().zip(copy.regions()) {
            let Some(old) = old.entry() else { continue };
            let new = new.add_empty_block();
            for argument in old.arguments() {
                self.values.insert(
                    argument,
                    new.add_argument(argument.mlir_type(), argument.loc()),
                );
            }
            self.block(old, new)?;
        }
        Ok(())
    }

    /// The cast by which a vector or a memref is handed to a Loom op, or a vector is taken from one.
    fn cast(&mut self, op: Op) -> Raised {
        if op.operand_count() != 1 || op.result_count() != 1 {
            return Err(unsupported(op, " of several values"));
        }
        let wanted = type_of(op.result(0))?;
        let value = match self.windows.get(&op.operand(0)) {
            Some(window) if wanted == Ty::Buffer => self.whole_buffer(op, window)?,
            Some(window) => window.view,
            None => self.get(op.operand(0)),
        };
        match value.mlir_type() == op.ctx().ty(&wanted) {
            true => self.define(op, value),
            false => Err(unsupported(
                op,
                &format!(" from `{}` to `{wanted}`", value.ty()),
            )),
        }
    }
}
