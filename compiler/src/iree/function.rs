//! The function that an IREE program calls. It takes the workload and the kernel's arguments, and
//! returns the tensors that the kernel may write.

use super::{
    interface::{Interface, Parameter, Tensor},
    scalars::{Body, Number},
};
use loom_dialects::{Diagnostic, Field, Scalar, Value};
use rustc_hash::FxHashSet;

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

    fn add_tensor(&mut self, body: &mut Body, name: String, tensor: Tensor, ty: String) {
        let axis = body.define("arith.constant 0 : index");
        let length = body.define(&format!("tensor.dim {name}, {axis} : {ty}"));
        self.tensor_types.push(format!("{ty}{{{length}}}"));
        if tensor.is_written {
            self.results.push(format!("{name}{{{length}}}"));
            self.result_types.push(ty);
        }
        self.tensors.push(name);
    }
}

/// IREE may narrow every 64-bit type of a program, and by default does so for `f64`. Two constants that
/// differ only beyond 32 bits show that, and fold away otherwise.
fn require_wide(body: &mut Body, element: Scalar) {
    let (constants, test, narrow) = match element.is_float() {
        true => (["1.0", "1.000000000001"], "cmpf one", "f32"),
        false => (["0", "4294967296"], "cmpi ne", "i32"),
    };
    let ty = element.name();
    let [a, b] = constants.map(|it| body.define(&format!("arith.constant {it} : {ty}")));
    // The region keeps the comparison from being folded while the types are converted.
    let b = body.define(&format!(
        "scf.execute_region -> {ty} {{ scf.yield {b} : {ty} }}"
    ));
    let is_wide = body.number(&format!("arith.{test}, {a}, {b} : {ty}"), 1);
    let flag = format!("--iree-input-demote-{ty}-to-{narrow}=false");
    body.require(&is_wide, &format!("its tensors of {ty} need {flag}"));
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
    let mut scalars = Vec::new();
    for parameter in &kernel.parameters {
        let Some(tensor) = parameter.tensor else {
            scalars.push((
                parameter,
                signature.add_scalar(&mut body, parameter.value, "")?,
            ));
            continue;
        };
        if tensor.element.bits() == 64 {
            require_wide(&mut body, tensor.element);
        }
        let ty = format!("tensor<?x{}>", ctx.scalar_type(tensor.element));
        let name = signature.add(parameter.value, "", &ty);
        dispatch.add_tensor(&mut body, name, tensor, ty);
    }
    kernel.op.predicates().iter().for_each(|it| body.check(it));
    (scalars.iter()).for_each(|(parameter, it)| dispatch.add_scalar(&mut body, parameter, it));

    let mut counts = Vec::new();
    let limits = kernel
        .entry
        .workgroup_count
        .into_iter()
        .zip(["x", "y", "z"]);
    for (count, (range, axis)) in body.block(region)?.iter().zip(limits) {
        let limit = body.constant(range.high, 64);
        let is_allowed = body.compare("ule", count, &limit);
        let failure = format!(
            "the workgroup count in {axis} is outside 0 to {}",
            range.high
        );
        body.require(&is_allowed, &failure);
        counts.push(body.define(&format!("arith.index_cast {} : i64 to index", count.name)));
    }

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
    if returned.is_empty() {
        body.line(&call);
        body.line("util.return");
    } else {
        let results = (0..dispatch.results.len()).map(|it| format!("%.result{it}"));
        let results = Vec::from_iter(results).join(", ");
        body.line(&format!("{results} = {call}"));
        body.line(&format!("util.return {results} : {returned}"));
    }
    let (name, parameters) = (kernel.symbol(""), signature.parameters.join(", "));
    Ok(format!(
        "util.func public {name}({parameters}) -> ({returned}) {{\n{}}}\n",
        body.text
    ))
}
