//! Loom ops in a `func.func`. Each run of adjacent ones is a *part*, which is copied into a Loom
//! function of its own, to be rewritten there or compiled.

use crate::edit;
use loom_dialects::{
    Block, Builder, Diagnostic, Diagnostics, Field, Kind, Mapping, Op, Scalar, Trait, Value,
};
use rustc_hash::{FxHashMap, FxHashSet};

/// An op with any operands and results, which means nothing to any pass.
const STAND_IN: &str = "builtin.unrealized_conversion_cast";

/// A part that has become a function on scalars.
pub struct HostPart {
    pub symbol: String,
    /// Stands where the part did, with the function's arguments and results.
    pub call: Op,
}

pub(crate) fn is_host_function(op: Op) -> bool {
    op.mlir_name() == "func.func"
}

/// Whether it holds device code, which is Loom's once it has been raised, or symbols of its own.
pub(crate) fn is_closed(op: Op) -> bool {
    matches!(op.mlir_name(), "gpu.launch" | "builtin.module")
}

struct Part {
    host: Op,
    ops: Vec<Op>,
}

/// In the order of the text.
fn parts(module: Op) -> Vec<Part> {
    fn gather(host: Op, holder: Op, parts: &mut Vec<Part>) {
        for block in holder.regions().flat_map(|it| it.blocks()) {
            let is_member = |op: &Op| {
                op.kind().is_some_and(|it| !it.is_top_level()) && !op.has(Trait::Terminator)
            };
            let ops = Vec::from_iter(block.ops());
            for run in ops.chunk_by(|a, b| is_member(a) && is_member(b)) {
                if is_member(&run[0]) {
                    let ops = run.to_vec();
                    parts.push(Part { host, ops });
                } else if !is_closed(run[0]) {
                    gather(host, run[0], parts);
                }
            }
        }
    }
    let mut parts = Vec::new();
    for host in module.body().ops().filter(|op| is_host_function(*op)) {
        gather(host, host, &mut parts);
    }
    parts
}

/// Whether a copy of the op gives the same values wherever the op's results are visible.
fn is_repeatable(op: Op) -> bool {
    op.has(Trait::NoMemoryEffect) && op.region_count() == 0 && !op.has(Trait::Terminator)
}

impl Part {
    fn drop_unused(&mut self) {
        self.ops.reverse();
        self.ops.retain(|op| {
            let is_unused = is_repeatable(*op) && !op.results().any(Value::is_used);
            is_unused.then(|| op.erase()).is_none()
        });
        self.ops.reverse();
    }

    /// The results that ops outside it use.
    fn outputs(&self) -> Vec<Value> {
        let mut inner = FxHashSet::default();
        (self.ops.iter()).for_each(|it| it.walk(&mut |op| _ = inner.insert(op)));
        let results = self.ops.iter().flat_map(|op| op.results());
        (results.filter(|it| it.uses().any(|(user, _)| !inner.contains(&user)))).collect()
    }

    /// A function at the end of `module`, whose body is a copy of the part and has no terminator. It
    /// still uses the host's values. Also returns the copies of `outputs`.
    fn copy(&self, module: Op, outputs: &[Value]) -> (Op, Vec<Value>) {
        let (host, loc) = (self.host.symbol_name(), self.ops[0].loc());
        let taken = module.body().ops().count();
        let mut names =
            (taken..).map(|it| format!("mlir.{}.{it}", host.clone().unwrap_or_default()));
        let name = names.find(|it| module.find_symbol(it).is_none());
        let function = Builder::at_end(module.body(), loc.with_notes(&Default::default()))
            .op(Kind::FuncDef)
            .set(Field::SymName, name.expect("some name is free").as_str())
            .finish();
        function.regions().for_each(|it| _ = it.add_empty_block());
        let (at, mut mapping) = (Builder::at_end(function.body(), loc), Mapping::default());
        self.copy_sources(at, &mut mapping);
        (self.ops.iter()).for_each(|op| _ = at.clone_op(*op, &mut mapping));
        (
            function,
            outputs.iter().map(|it| mapping.get(*it)).collect(),
        )
    }

    /// Repeats the constants and the pure Loom ops that lead up to the part, for the sake of their facts.
    fn copy_sources(&self, at: Builder, mapping: &mut Mapping) {
        let (mut seen, mut pending) = (FxHashSet::default(), Vec::new());
        let sources = |op: Op| op.operands().filter_map(Value::defining_op);
        for op in &self.ops {
            op.walk(&mut |op| {
                seen.insert(op);
                pending.extend(sources(op).map(|it| (it, false)));
            });
        }
        while let Some((op, has_operands)) = pending.pop() {
            if has_operands {
                at.clone_op(op, mapping);
            } else if !seen.insert(op) {
                continue;
            } else if is_repeatable(op) {
                pending.push((op, true));
                pending.extend(sources(op).map(|it| (it, false)));
            } else if op.mlir_name() == "arith.constant"
                && let ty = op.result(0).ty()
                && let Some(literal) = ty
                    .scalar()
                    .and(op.named_attr("value"))
                    .and_then(|it| it.literal())
            {
                mapping.insert(op.result(0), at.with_loc(op.loc()).constant(literal, &ty));
            }
        }
    }

    fn replace(self, outputs: &[Value], new: impl Iterator<Item = Value>) {
        (outputs.iter().zip(new)).for_each(|(old, new)| old.replace_with(new));
        self.ops.into_iter().rev().for_each(Op::erase);
    }
}

/// Has `rewrite` work on each part, by the name of a function that holds it meanwhile.
pub(crate) fn rewrite_host_parts(
    module: Op,
    mut rewrite: impl FnMut(String) -> Result<(), Diagnostics>,
) -> Result<(), Diagnostics> {
    for part in parts(module) {
        let outputs = part.outputs();
        let (function, copies) = part.copy(module, &outputs);
        let end = Builder::at_end(function.body(), function.loc());
        end.foreign(STAND_IN, &copies, &[], &[], 0);
        end.op(Kind::FuncReturn).finish();
        rewrite(function.word(Field::SymName).into())?;

        let mut ops = Vec::from_iter(edit::body_ops(function.body()));
        let results = ops.pop().expect("the stand-in stays");
        let place = Builder::before(part.ops[0]);
        ops.into_iter().for_each(|op| _ = place.insert(op));
        part.replace(&outputs, results.operands());
        function.erase();
    }
    (parts(module).iter_mut().rev()).for_each(Part::drop_unused);
    Ok(())
}

/// Makes each part a function of the module.
pub fn outline_host_parts(module: Op) -> Result<Vec<HostPart>, Diagnostic> {
    let mut outlined = Vec::new();
    for mut part in parts(module).into_iter().rev() {
        part.drop_unused();
        let Some(&first) = part.ops.first() else {
            continue;
        };
        let outputs = part.outputs();
        let (function, copies) = part.copy(module, &outputs);
        let inputs = take_as_parameters(function);
        let is_plain = |it: Value| it.ty().scalar().is_some_and(|it| it != Scalar::Offset);
        if let Some(other) = inputs.iter().chain(&outputs).find(|it| !is_plain(**it)) {
            return Err(first.error(format!(
                "only scalars pass between Loom's ops and the others of a `func.func`, and not `{}`",
                other.mlir_type()
            )));
        }
        let types = Vec::from_iter(outputs.iter().map(|it| it.mlir_type()));
        let returns = function.block(Field::Returns).expect("it has been added");
        (types.iter()).for_each(|ty| _ = returns.add_argument(*ty, function.loc()));
        let end = Builder::at_end(function.body(), function.loc());
        (end.op(Kind::FuncReturn).values(Field::Values, copies)).finish();

        let call = Builder::before(first).foreign(STAND_IN, &inputs, &[], &types, 0);
        part.replace(&outputs, call.results());
        let symbol = function.word(Field::SymName).into();
        outlined.push(HostPart { symbol, call });
    }
    Ok(outlined)
}

/// Gives a function a parameter for each value from outside that it uses, and returns those values.
fn take_as_parameters(function: Op) -> Vec<Value> {
    let is_inner = |value: Value| {
        let holder = (value.defining_op()).or_else(|| value.block().and_then(Block::parent_op));
        holder.is_some_and(|it| function.contains(it))
    };
    let (mut inputs, mut parameters) = (Vec::new(), FxHashMap::default());
    function.walk(&mut |op| {
        for (position, value) in op.operands().enumerate().filter(|it| !is_inner(it.1)) {
            let parameter = parameters.entry(value).or_insert_with(|| {
                inputs.push(value);
                function.body().add_argument(value.mlir_type(), value.loc())
            });
            op.set_operand(position, *parameter);
        }
    });
    inputs
}
