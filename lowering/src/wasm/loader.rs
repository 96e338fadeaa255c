//! The JavaScript module that loads a WebAssembly module. Its types are in comments, which TypeScript reads.

use crate::{
    KernelInfo,
    c_abi::{Passed, Prototype},
    cpu::Interface,
};
use loom_dialects::Scalar;
use serde_json::{Value, json};

pub fn whole(bindings: &str) -> String {
    format!("{}\n{bindings}", include_str!("loader.mjs"))
}

/// What the loader calls a type. JavaScript has no value for a vector.
fn kind_of(passed: Passed) -> Option<&'static str> {
    match passed {
        Passed::Scalar(scalar) => Some(scalar.name()),
        Passed::Buffer | Passed::View => Some("buffer"),
        Passed::Vector(..) | Passed::Handle => None,
    }
}

fn taken(kind: &str) -> &'static str {
    match kind {
        "buffer" => "Memory",
        "i1" => "boolean",
        "i64" => "number | bigint",
        _ => "number",
    }
}

fn given(kind: &str) -> &'static str {
    match kind {
        "i1" => "boolean",
        "i64" => "bigint",
        _ => "number",
    }
}

type Parameters<'a> = Vec<(&'a str, &'static str)>;

fn parameters_of(prototype: &Prototype) -> Option<Parameters<'_>> {
    let all = prototype.parameters.iter();
    all.map(|(name, passed)| Some((name.as_str(), kind_of(*passed)?)))
        .collect()
}

/// The parameters of a function's type. Each name is made plain, and ends in its position.
fn signature(parameters: &Parameters) -> String {
    let spelled = parameters
        .iter()
        .enumerate()
        .map(|(position, (name, kind))| {
            let letters = name
                .chars()
                .filter(|it| it.is_ascii_alphanumeric() || *it == '_');
            let name = String::from_iter(letters.skip_while(char::is_ascii_digit));
            format!("{name}_{position}: {}", taken(kind))
        });
    Vec::from_iter(spelled).join(", ")
}

fn property(name: &str, ty: &str, (maker, description): (&str, Value)) -> String {
    // A computed key makes a property of any name, also of `__proto__`.
    format!(
        "      [{}]: /** @type {{{ty}}} */ (module.{maker}({description})),\n",
        json!(name)
    )
}

fn kernel(info: &KernelInfo, grid: &Prototype) -> Option<String> {
    let kind = |ty: Option<Scalar>| ty.map_or("buffer", Scalar::name);
    let arguments = Vec::from_iter(
        info.arguments
            .iter()
            .map(|it| (it.name.as_str(), kind(it.ty))),
    );
    let slots = info.arguments.iter().map(|it| {
        let range = match (it.bounded, it.unsigned) {
            (false, _) => kind(it.ty),
            (true, false) => "narrow index",
            (true, true) => "narrow offset",
        };
        json!({"name": it.name, "kind": range, "offset": it.offset, "size": it.size})
    });
    let workload = parameters_of(grid)?;
    let description = json!({
        "name": info.name,
        "workload": workload,
        "slots": Vec::from_iter(slots),
        "bytes": info.argument_bytes,
    });
    let ty = format!(
        "({}) => ({}) => void",
        signature(&workload),
        signature(&arguments)
    );
    Some(property(&info.name, &ty, ("kernel", description)))
}

fn function(prototype: &Prototype) -> Option<String> {
    let parameters = parameters_of(prototype)?;
    let results = prototype
        .results
        .iter()
        .map(|it| kind_of(*it))
        .collect::<Option<Vec<_>>>()?;
    let result = match results[..] {
        [] => "void".into(),
        [only] => given(only).into(),
        _ => format!(
            "[{}]",
            Vec::from_iter(results.iter().map(|it| given(it))).join(", ")
        ),
    };
    let ty = format!("({}) => {result}", signature(&parameters));
    let description = json!({"name": prototype.name, "parameters": parameters, "results": results});
    Some(property(&prototype.name, &ty, ("function", description)))
}

/// The part of the loader that depends on the module.
pub fn bindings(kernels: &[KernelInfo], host: &Interface) -> String {
    let kernels = String::from_iter(
        kernels
            .iter()
            .zip(&host.grids)
            .filter_map(|it| kernel(it.0, it.1)),
    );
    let functions = String::from_iter(host.exports.iter().filter_map(function));
    format!(
        "/** @param {{BufferSource | WebAssembly.Module}} code the module that this file was made with */
export async function load(code) {{
  const compiled = code instanceof WebAssembly.Module ? code : await WebAssembly.compile(code);
  const module = new Module(await WebAssembly.instantiate(compiled));
  return {{
    memory: module.memory,
    allocate: module.allocate.bind(module),
    kernels: {{
{kernels}    }},
    functions: {{
{functions}    }},
  }};
}}
"
    )
}
