//! The C header of a CPU object.

use super::host::Interface;
use crate::{
    Argument, KernelInfo,
    c_abi::{Passed, Prototype, names},
};
use loom_dialects::Scalar;
use std::fmt::{self, Display, Formatter};

/// The part of a header that depends on the module.
pub struct Declarations<'a> {
    pub kernels: &'a [KernelInfo],
    pub host: &'a Interface,
}

/// A float of fewer than 32 bits is given as its bits.
fn scalar_type(scalar: Scalar) -> &'static str {
    match scalar {
        Scalar::I1 => "bool",
        Scalar::I8 => "int8_t",
        Scalar::I16 => "int16_t",
        Scalar::I32 => "int32_t",
        Scalar::I64 | Scalar::Index => "int64_t",
        Scalar::Offset => "uint64_t",
        Scalar::F8E4M3 | Scalar::F8E5M2 => "uint8_t",
        Scalar::F16 | Scalar::BF16 => "uint16_t",
        Scalar::F32 => "float",
        Scalar::F64 => "double",
    }
}

fn identifier(name: &str) -> String {
    let spelled: String = name
        .chars()
        .map(|it| if it.is_ascii_alphanumeric() { it } else { '_' })
        .collect();
    if spelled.starts_with(|it: char| it.is_ascii_digit()) {
        format!("_{spelled}")
    } else {
        spelled
    }
}

/// What gives a declaration a symbol that C cannot spell.
fn label(symbol: &str) -> String {
    let escape = |byte: u8| match byte {
        b'.' | b'-' | b'_' | b'0'..=b'9' | b'a'..=b'z' | b'A'..=b'Z' => {
            char::from(byte).to_string()
        }
        _ => format!("\\{byte:03o}"),
    };
    match identifier(symbol) == symbol {
        true => String::new(),
        false => format!(
            " __asm__(\"{}\")",
            symbol.bytes().map(escape).collect::<String>()
        ),
    }
}

/// A C parameter. The position in its name keeps it from being a keyword, or another's name.
struct Parameter {
    ty: String,
    name: String,
}

impl Parameter {
    fn new(ty: impl Into<String>, name: &str, position: usize) -> Self {
        Self {
            ty: ty.into(),
            name: identifier(&format!("{name}_{position}")),
        }
    }

    fn of_function(prototype: &Prototype) -> Vec<Self> {
        let parameters = |(position, (name, passed)): (usize, &(String, Passed))| match *passed {
            Passed::Scalar(scalar) => vec![Self::new(
                format!("{} ", scalar_type(scalar)),
                name,
                position,
            )],
            Passed::Vector(_, element) => vec![Self::new(
                format!("const {} *", scalar_type(element)),
                name,
                position,
            )],
            Passed::View | Passed::Handle => vec![Self::new("void *", name, position)],
            Passed::Buffer => {
                vec![
                    Self::new("void *", name, position),
                    Self::new("uint64_t ", &format!("{name}_length"), position),
                ]
            }
        };
        prototype
            .parameters
            .iter()
            .enumerate()
            .flat_map(parameters)
            .collect()
    }

    fn of_argument(argument: &Argument, position: usize) -> Self {
        let ty = argument.ty.map_or("void *".into(), |scalar| {
            format!("{} ", scalar_type(scalar))
        });
        Self::new(ty, &argument.name, position)
    }
}

/// Each followed by a comma.
fn declared(parameters: &[Parameter]) -> String {
    parameters
        .iter()
        .map(|it| format!("{}{}, ", it.ty, it.name))
        .collect()
}

fn passed(parameters: &[Parameter]) -> String {
    parameters
        .iter()
        .map(|it| format!("{}, ", it.name))
        .collect()
}

fn declare(f: &mut Formatter, prototype: &Prototype) -> fmt::Result {
    let result = |(position, passed): (usize, &Passed)| match *passed {
        Passed::Scalar(scalar) => format!("{} *result{position}, ", scalar_type(scalar)),
        Passed::Vector(lanes, element) => {
            format!("{} result{position}[{lanes}], ", scalar_type(element))
        }
        Passed::Buffer => format!("loom_buffer *result{position}, "),
        Passed::View | Passed::Handle => format!("void **result{position}, "),
    };
    let results: String = prototype.results.iter().enumerate().map(result).collect();
    let all = format!(
        "loom_storage *storage, {}{results}",
        declared(&Parameter::of_function(prototype))
    );
    let name = &prototype.name;
    writeln!(
        f,
        "const char *{}({}){};",
        identifier(name),
        all.trim_end_matches(", "),
        label(name)
    )
}

fn kernel(f: &mut Formatter, kernel: &KernelInfo, grid: &Prototype) -> fmt::Result {
    let (name, region, workload) = (
        identifier(&kernel.name),
        identifier(&grid.name),
        Parameter::of_function(grid),
    );
    let numbered = (grid.parameters.len()..).zip(&kernel.arguments);
    let arguments: Vec<_> = numbered
        .map(|(position, it)| Parameter::of_argument(it, position))
        .collect();
    let [entry, scratch] = [names::kernel, names::scratch].map(|symbol| symbol(&kernel.name));
    writeln!(f, "\nloom_entry {}{};", identifier(&entry), label(&entry))?;
    writeln!(
        f,
        "extern const uint64_t {}{};",
        identifier(&scratch),
        label(&scratch)
    )?;
    declare(f, grid)?;

    let numbers: Vec<_> = (0..6).map(|index| format!("numbers + {index}")).collect();
    writeln!(
        f,
        "\nstatic inline const char *{name}_grid({}loom_grid *grid) {{",
        declared(&workload)
    )?;
    writeln!(f, "  int64_t numbers[6];")?;
    writeln!(
        f,
        "  const char *failure = {region}(NULL, {}{});",
        passed(&workload),
        numbers.join(", ")
    )?;
    writeln!(
        f,
        "  return failure ? failure : loom_make_grid(numbers, grid);\n}}"
    )?;

    let range = "const loom_grid *grid, uint64_t first, uint64_t end";
    writeln!(
        f,
        "\nstatic inline const char *{name}_run({}{range}) {{",
        declared(&arguments)
    )?;
    writeln!(
        f,
        "  char arguments[{}] = {{0}};",
        kernel.argument_bytes.max(1)
    )?;
    for (argument, parameter) in kernel.arguments.iter().zip(&arguments) {
        let bytes = argument.ty.map_or(8, Scalar::bytes).min(argument.size);
        writeln!(
            f,
            "  memcpy(arguments + {}, &{}, {bytes});",
            argument.offset, parameter.name
        )?;
    }
    writeln!(
        f,
        "  return loom_run({}, {}, arguments, grid, first, end);\n}}",
        identifier(&entry),
        identifier(&scratch)
    )?;

    let all = declared(&workload) + &declared(&arguments);
    let all = all.strip_suffix(", ").unwrap_or("void");
    writeln!(
        f,
        "\nstatic inline const char *{name}_launch({all}) {{\n  loom_grid grid;"
    )?;
    writeln!(
        f,
        "  const char *failure = {name}_grid({}&grid);",
        passed(&workload)
    )?;
    writeln!(
        f,
        "  return failure ? failure : {name}_run({}&grid, 0, loom_workgroups(&grid));\n}}",
        passed(&arguments)
    )
}

pub fn whole(declarations: &str) -> String {
    format!(
        "/* Generated by loom-compile. */\n#pragma once\n\n{}\n\
        #ifdef __cplusplus\nextern \"C\" {{\n#endif\n{declarations}\n#ifdef __cplusplus\n}}\n#endif\n",
        include_str!("abi.h")
    )
}

impl Display for Declarations<'_> {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        for (title, functions) in [
            ("The object defines", &self.host.exports),
            ("The program must define", &self.host.imports),
        ] {
            if !functions.is_empty() {
                writeln!(f, "\n/* {title} these. */")?;
            }
            functions.iter().try_for_each(|it| declare(f, it))?;
        }
        for (info, grid) in self.kernels.iter().zip(&self.host.grids) {
            kernel(f, info, grid)?;
        }
        Ok(())
    }
}
