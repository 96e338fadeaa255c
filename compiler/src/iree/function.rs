//! The function that an IREE program calls. It takes the workload and the kernel's arguments, and
//! returns the tensors that the kernel may write.

use super::{
    interface::{Interface, Parameter, Tensor},
    scalars::{Body, Number},
};
use loom_dialects::{Block, Diagnostic, Field, Scalar, Type, Value};
use rustc_hash::FxHashSet;

/// IREE's threads count the workgroups of a dispatch in 32 bits, and beyond the last.
const MOST_TASKS: i64 = i32::MAX as i64;

/// The parameters of the function, as they are written.
#[derive(Default)]
struct Signature {
    parameters: Vec<String>,
    taken: FxHashSet<String>,
}

impl Signature {
    /// Returns its name, which is that in the source where MLIR allows it.
    fn add(&mut self, value: Value, prefix: &str, ty: &str) -> String {
        let own = value
            .name()
            .filter(|it| it.starts_with(char::is_alphabetic));
        let mut name = format!("%{prefix}{}", own.as_deref().unwrap_or("argument"));
        while !self.taken.insert(name.clone()) {
            name.push('_');
        }
        self.parameters.push(format!("{name}: {ty}"));
        name
    }

    /// IREE's virtual machine has no floats but `f32`, so the others come as their bits.
    fn add_scalar(
        &mut self,
        body: &mut Body,
        value: Value,
        prefix: &str,
    ) -> Result<Number, Diagnostic> {
        let refusal = || format!("IREE cannot pass a workload of the type `{}`", value.ty());
        let scalar = (value.ty().scalar()).ok_or_else(|| value.loc().error(refusal()))?;
        let bits = scalar.bits();
        let number = match scalar {
            Scalar::Index | Scalar::Offset => {
                let name = self.add(value, prefix, "index");
                body.number(&format!("arith.index_cast {name} : index to i64"), bits)
            }
            Scalar::F32 => {
                let name = self.add(value, prefix, "f32");
                body.number(&format!("arith.bitcast {name} : f32 to i32"), bits)
            }
            _ => {
                let name = self.add(value, prefix, &format!("i{bits}"));
                Number { name, bits }
            }
        };
        body.numbers.insert(value, number.clone());
        Ok(number)
    }
}

/// The operands and the results of a `flow.dispatch`.
#[derive(Default)]
struct Dispatch {
    constants: Vec<String>,
    tensors: Vec<String>,
    tensor_types: Vec<String>,
    /// Each names the operand that it replaces.
    results: Vec<String>,
    result_types: Vec<String>,
}

impl Dispatch {
    fn add_scalar(&mut self, body: &mut Body, parameter: &Parameter, number: &Number) {
        let (slot, low) = (parameter.slot, body.resize(number, 32, false));
        if slot.bounded {
            let again = body.resize(&low, 64, !slot.unsigned);
            let fits = body.compare("eq", &again, number);
            body.require(&fits, &format!("%{} does not fit in 32 bits", slot.name));
        }
        self.constants.push(low.name);
        if slot.size > 4 {
            let shift = body.constant(32, 64);
            let high = body.binary("shrui", number, &shift);
            self.constants.push(body.resize(&high, 32, false).name);
        }
    }

    fn add_tensor(&mut self, name: String, length: &str, tensor: Tensor, ty: String) {
        self.tensor_types.push(format!("{ty}{{{length}}}"));
        if tensor.is_written {
            self.results.push(format!("{name}{{{length}}}"));
            self.result_types.push(ty);
        }
        self.tensors.push(name);
    }
}

/// A tensor with the same contents, which is not the same value as another operand.
///
/// IREE gives a dispatch one buffer for all operands that are the same value, also if it writes them,
/// and two empty tensors become one. So each is first updated in place, at a position of its own and
/// with no elements. That makes IREE copy it only if something else still needs it. `zero` names a
/// global that IREE does not fold.
fn apart(
    body: &mut Body,
    (name, length): (&str, &str),
    element: Type,
    zero: &str,
    position: usize,
) -> String {
    let none = body.define(&format!("util.global.load immutable {zero} : index"));
    let factor = body.define(&format!("arith.constant {} : index", position + 1));
    let start = body.define(&format!("arith.muli {none}, {factor} : index"));
    let is_float = element.scalar().is_some_and(Scalar::is_float);
    let fill = if is_float { "0.0" } else { "0" };
    let fill = body.define(&format!("arith.constant {fill} : {element}"));
    let [empty, whole] = [&none, length].map(|it| format!("tensor<?x{element}>{{{it}}}"));
    let nothing = body.define(&format!("flow.tensor.splat {fill} : {empty}"));
    body.define(&format!(
        "flow.tensor.update {nothing}, {name}[{start}] : {empty} -> {name} as {whole}"
    ))
}

/// IREE may change the width of every value of a type, and by default does so for `f64`. A sum that
/// rounds or wraps in only the narrower of the two types shows that, and folds away otherwise.
fn require_unchanged(body: &mut Body, element: Scalar) {
    let (large, change, other) = match element {
        Scalar::I64 => ("4294967296", "demote", "i32"),
        Scalar::F64 => ("1.0e12", "demote", "f32"),
        Scalar::F32 => ("4096.0", "demote", "f16"),
        Scalar::F16 | Scalar::BF16 => ("4096.0", "promote", "f32"),
        _ => return,
    };
    let ty = element.name();
    let large = body.define(&format!("arith.constant {large} : {ty}"));
    // The region keeps the comparison from being folded while the types are converted.
    let hidden = body.define(&format!(
        "scf.execute_region -> {ty} {{ scf.yield {large} : {ty} }}"
    ));
    let test = if element.is_float() {
        let one = body.define(&format!("arith.constant 1.0 : {ty}"));
        let sum = body.define(&format!("arith.addf {hidden}, {one} : {ty}"));
        let test = if element.bits() > 16 { "one" } else { "oeq" };
        format!("arith.cmpf {test}, {sum}, {large} : {ty}")
    } else {
        let zero = body.constant(0, 64).name;
        format!("arith.cmpi ne, {hidden}, {zero} : {ty}")
    };
    let is_unchanged = body.number(&test, 1);
    let flag = format!("--iree-input-{change}-{ty}-to-{other}=false");
    body.require(&is_unchanged, &format!("its tensors of {ty} need {flag}"));
}

/// The workgroup counts, as indices.
fn counts(kernel: &Interface, body: &mut Body, region: Block) -> Result<Vec<String>, Diagnostic> {
    let at_most = |body: &mut Body, count: &Number, most: i64, what: &str| {
        let limit = body.constant(most, 64);
        let is_allowed = body.compare("ule", count, &limit);
        body.require(&is_allowed, &format!("{what} is outside 0 to {most}"));
    };
    let counts = body.block(region)?;
    let limits = (kernel.entry.workgroup_count.into_iter()).zip(["x", "y", "z"]);
    for (count, (range, axis)) in counts.iter().zip(limits) {
        at_most(
            body,
            count,
            range.high,
            &format!("the workgroup count in {axis}"),
        );
    }
    if kernel.is_cpu {
        let layer = body.binary("muli", &counts[0], &counts[1]);
        let all = body.binary("muli", &layer, &counts[2]);
        at_most(body, &all, MOST_TASKS, "the number of workgroups");
    }
    let index = |it: &Number| body.define(&format!("arith.index_cast {} : i64 to index", it.name));
    Ok(counts.iter().map(index).collect())
}

/// `scope` is the symbol that holds the kernel's export.
pub fn dispatching(kernel: &Interface, scope: &str) -> Result<String, Diagnostic> {
    let (ctx, region) = (kernel.op.ctx(), kernel.op.block(Field::Workload));
    let region = region.expect("a kernel has a launch region");
    let mut body = Body::new(kernel.op, kernel.info.subgroup_size);
    let (mut signature, mut dispatch) = (Signature::default(), Dispatch::default());
    for value in region.arguments() {
        signature.add_scalar(&mut body, value, "workload.")?;
    }
    let (has_several, zero) = (kernel.tensors().count() > 1, kernel.symbol("loom_zero_"));
    let mut scalars = Vec::new();
    for parameter in &kernel.parameters {
        let Some(tensor) = parameter.tensor else {
            scalars.push((
                parameter,
                signature.add_scalar(&mut body, parameter.value, "")?,
            ));
            continue;
        };
        require_unchanged(&mut body, tensor.element);
        let element = ctx.scalar_type(tensor.element);
        let ty = format!("tensor<?x{element}>");
        let mut name = signature.add(parameter.value, "", &ty);
        let axis = body.define("arith.constant 0 : index");
        let length = body.define(&format!("tensor.dim {name}, {axis} : {ty}"));
        if tensor.is_written && has_several {
            name = apart(
                &mut body,
                (&name, &length),
                element,
                &zero,
                dispatch.results.len(),
            );
        }
        dispatch.add_tensor(name, &length, tensor, ty);
    }
    kernel.op.predicates().iter().for_each(|it| body.check(it));
    (scalars.iter()).for_each(|(parameter, it)| dispatch.add_scalar(&mut body, parameter, it));

    let counts = counts(kernel, &mut body, region)?;

    let types = [
        vec!["i32".to_owned(); dispatch.constants.len()],
        dispatch.tensor_types,
    ]
    .concat();
    let call = format!(
        "flow.dispatch {scope}::{}[{}]({}) : ({}) -> ({})",
        kernel.export_symbol(),
        counts.join(", "),
        [dispatch.constants, dispatch.tensors].concat().join(", "),
        types.join(", "),
        dispatch.results.join(", "),
    );
    let returned = dispatch.result_types.join(", ");
    let results = (0..dispatch.results.len()).map(|it| format!("%.result{it}"));
    let results = Vec::from_iter(results).join(", ");
    body.line(&format!("{results} = {call}"));
    body.line(&format!("util.return {results} : {returned}"));
    let (name, parameters) = (kernel.symbol(""), signature.parameters.join(", "));
    let global = match has_several {
        true => format!(
            "util.global private {zero} <inlining_policy = #util.inline.never> = 0 : index\n"
        ),
        false => String::new(),
    };
    Ok(format!(
        "{global}util.func public {name}({parameters}) -> ({returned}) {{\n{}}}\n",
        body.text
    ))
}
