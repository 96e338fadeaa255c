//! The format `iree-mlir`: an executable of IREE's that holds the code, and a function that
//! dispatches each kernel.
//!
//! It is written as text, since it is in IREE's dialects and in the syntax of a later MLIR.

mod cpu;
mod function;
mod interface;
mod scalars;

use interface::Interface;
use loom_dialects::{Diagnostic, Kind, Op, Value};
use loom_lowering::{Compiled, Target};
use std::fmt::Write;

/// What has to be known of the kernels before they are compiled.
pub(crate) struct Glue {
    target: Target,
    /// Each with its parameters in the order of the source.
    kernels: Vec<(Op, Vec<Value>)>,
}

impl Glue {
    /// For a GPU, this moves the buffers of each kernel before its scalars, as IREE passes them.
    pub fn prepare(module: Op, roots: &[String], target: &Target) -> Result<Self, Diagnostic> {
        let mut named = roots.iter().filter_map(|it| module.find_symbol(it));
        if let Some(other) = named.find(|op| !op.is(Kind::KernelDef)) {
            return Err(other.error("IREE dispatches kernels, and this is a function"));
        }
        let kernels = module.body().ops().filter(|op| op.is(Kind::KernelDef));
        let kernels = kernels.map(|kernel| match target.cpu {
            Some(_) => (kernel, kernel.body().arguments().collect()),
            None => (kernel, interface::put_buffers_first(kernel)),
        });
        Ok(Self {
            target: *target,
            kernels: kernels.collect(),
        })
    }

    pub fn around(&self, compiled: &Compiled) -> Result<String, Diagnostic> {
        let kernels = self.kernels.iter().zip(&compiled.kernels);
        let kernels = kernels.map(|((op, parameters), info)| {
            Interface::new(*op, parameters, info, self.target.cpu.is_some())
        });
        let kernels = kernels.collect::<Result<Vec<_>, _>>()?;
        let Some(first) = kernels.first() else {
            return Ok(String::new());
        };
        let executable = first.symbol("loom_executable_");
        let mut text = format!(
            "// Loom's kernels for IREE, compiled for {}.\n",
            self.target
        );
        let scope = match self.target.cpu {
            Some(isa) => {
                let object = object("loom.bc", &compiled.bytes);
                text += &cpu::executable(&executable, isa.triple, &object, &kernels);
                executable
            }
            None => {
                let object = object("loom.hsaco", &compiled.bytes);
                text += &hip_executable(&executable, &object, &kernels);
                format!("{executable}::@hsaco")
            }
        };
        for kernel in &kernels {
            text += &function::dispatching(kernel, &scope)?;
        }
        Ok(text)
    }
}

fn object(name: &str, bytes: &[u8]) -> String {
    let mut digits = String::with_capacity(2 * bytes.len());
    bytes.iter().for_each(|it| _ = write!(digits, "{it:02X}"));
    let data = format!("dense<\"0x{digits}\"> : vector<{}xi8>", bytes.len());
    format!("#hal.executable.object<{{path = \"{name}\", data = {data}}}>")
}

fn hip_executable(name: &str, object: &str, kernels: &[Interface]) -> String {
    let exports = kernels.iter().enumerate().map(|(ordinal, kernel)| {
        let [x, y, z] = kernel.workgroup_size;
        let size = format!("workgroup_size = [{x} : index, {y} : index, {z} : index]");
        let subgroup = kernel.info.subgroup_size;
        kernel.export(ordinal, &format!("{size}, subgroup_size = {subgroup}"))
    });
    let exports = String::from_iter(exports);
    format!(
        r#"hal.executable private {name} {{
 hal.executable.variant public @hsaco target(<"rocm", "rocm-hsaco-fb", {{abi = "hip"}}>)
   objects([{object}]) {{
{exports} }}
}}
"#
    )
}
