//! The C header of a CPU object.

use super::{
    c_names::{Names, identifier, is_reserved},
    host::Interface,
};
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

/// A string of C.
fn literal(text: &str) -> String {
    let escape = |byte: u8| match byte {
        b'.' | b'-' | b'_' | b' ' | b',' | b'0'..=b'9' | b'a'..=b'z' | b'A'..=b'Z' => {
            char::from(byte).to_string()
        }
        _ => format!("\\{byte:03o}"),
    };
    format!("\"{}\"", String::from_iter(text.bytes().map(escape)))
}

/// A symbol for an assembler.
fn quoted(symbol: &str) -> String {
    format!("\"{}\"", symbol.replace('\\', "\\\\").replace('"', "\\\""))
}

/// The C name of each symbol, and how an assembler comes to know the symbol.
struct Spelling<'a> {
    names: Names,
    imports: &'a [Prototype],
}

impl Spelling<'_> {
    /// GNU's assembler takes these characters in a directive, and not in an operand. So a symbol that
    /// the object defines is reached under a second name.
    fn alias(&self, symbol: &str) -> Option<String> {
        let is_needed = symbol.contains(['"', '\\', ';', ',', '@']);
        (is_needed && self.imports.iter().all(|it| it.name != symbol))
            .then(|| format!("loom.alias.{}", self.names.of_symbol(symbol)))
    }

    /// What follows a declaration to give it its symbol.
    fn label(&self, symbol: &str) -> String {
        let is_bare = identifier(symbol) == symbol.replace('.', "_");
        match self.alias(symbol) {
            _ if self.names.of_symbol(symbol) == symbol => String::new(),
            Some(alias) => format!(" __asm__({})", literal(&alias)),
            None if is_bare => format!(" __asm__({})", literal(symbol)),
            None => format!(
                " LOOM_SYMBOL({}, {})",
                literal(symbol),
                literal(&quoted(symbol))
            ),
        }
    }
}

/// A C parameter. The position in its name keeps it from being a keyword, or another's name.
struct Parameter {
    ty: String,
    name: String,
}

impl Parameter {
    fn new(ty: impl Into<String>, name: &str, position: usize) -> Self {
        let name = identifier(&format!("{name}_{position}"));
        // It must hide no symbol of a kernel, and be no macro of the compiler's.
        let is_risky = name.starts_with("loom_") || is_reserved(&name);
        Self {
            ty: ty.into(),
            name: if is_risky { format!("p{name}") } else { name },
        }
    }

    fn of_function(prototype: &Prototype) -> Vec<Self> {
        let pointer = |position| match prototype.read_only.contains(&position) {
            true => "const void *",
            false => "void *",
        };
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
            Passed::View | Passed::Handle => vec![Self::new(pointer(position), name, position)],
            Passed::Buffer => {
                vec![
                    Self::new(pointer(position), name, position),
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

fn declare(f: &mut Formatter, spelling: &Spelling, prototype: &Prototype) -> fmt::Result {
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
    let (symbol, all) = (&prototype.name, all.trim_end_matches(", "));
    let name = spelling.names.of_symbol(symbol);
    writeln!(f, "const char *{name}({all}){};", spelling.label(symbol))?;
    match spelling.names.free_if(symbol) {
        Some(condition) => writeln!(f, "#if {condition}\nconst char *{symbol}({all});\n#endif"),
        None => Ok(()),
    }
}

fn kernel_symbols(kernel: &KernelInfo) -> [String; 2] {
    [names::kernel, names::scratch].map(|symbol| symbol(&kernel.name))
}

fn kernel(
    f: &mut Formatter,
    spelling: &Spelling,
    kernel: &KernelInfo,
    grid: &Prototype,
) -> fmt::Result {
    let (name, region, workload) = (
        spelling.names.of_kernel(&kernel.name),
        spelling.names.of_symbol(&grid.name),
        Parameter::of_function(grid),
    );
    // With a null channel the kernel prints by itself.
    let slots = || kernel.arguments.iter().filter(|it| !it.is_print_channel());
    let numbered = (grid.parameters.len()..).zip(slots());
    let arguments: Vec<_> = numbered
        .map(|(position, it)| Parameter::of_argument(it, position))
        .collect();
    let symbols = kernel_symbols(kernel);
    let [entry, scratch] = symbols.each_ref().map(|it| spelling.names.of_symbol(it));
    writeln!(f, "\nloom_entry {entry}{};", spelling.label(&symbols[0]))?;
    writeln!(
        f,
        "extern const uint64_t {scratch}{};",
        spelling.label(&symbols[1])
    )?;
    declare(f, spelling, grid)?;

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
    for (argument, parameter) in slots().zip(&arguments) {
        let bytes = argument.ty.map_or(8, Scalar::bytes).min(argument.size);
        writeln!(
            f,
            "  memcpy(arguments + {}, &{}, {bytes});",
            argument.offset, parameter.name
        )?;
    }
    writeln!(
        f,
        "  return loom_run({entry}, {scratch}, arguments, grid, first, end);\n}}"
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

/// A function may have the name of one that the compiler knows, such as `exp`.
const OPENING: &str = r#"#pragma GCC diagnostic push
#ifdef __clang__
#pragma GCC diagnostic ignored "-Wincompatible-library-redeclaration"
#else
#pragma GCC diagnostic ignored "-Wbuiltin-declaration-mismatch"
#endif
#ifdef __cplusplus
extern "C" {
#endif
"#;
const CLOSING: &str = "\n#ifdef __cplusplus\n}\n#endif\n#pragma GCC diagnostic pop\n";

pub fn whole(declarations: &str) -> String {
    format!(
        "/* Generated by loom-compile. */\n#pragma once\n\n{}\n{OPENING}{declarations}{CLOSING}",
        include_str!("abi.h")
    )
}

impl Display for Declarations<'_> {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        let Interface {
            exports,
            imports,
            grids,
        } = self.host;
        let functions = exports.iter().chain(imports).chain(grids);
        let symbols = (functions.map(|it| it.name.clone()))
            .chain(self.kernels.iter().flat_map(kernel_symbols));
        let kernels = Vec::from_iter(self.kernels.iter().map(|it| it.name.clone()));
        let symbols = Vec::from_iter(symbols);
        let names = Names::new(&symbols, &kernels);
        let spelling = Spelling { names, imports };
        for symbol in &symbols {
            if let Some(alias) = spelling.alias(symbol) {
                let directive = format!(".set {alias}, {}", quoted(symbol));
                writeln!(f, "__asm__({});", literal(&directive))?;
            }
        }
        for (title, functions) in [
            ("The object defines", exports),
            ("The program must define", imports),
        ] {
            if !functions.is_empty() {
                writeln!(f, "\n/* {title} these. */")?;
            }
            functions
                .iter()
                .try_for_each(|it| declare(f, &spelling, it))?;
        }
        for (info, grid) in self.kernels.iter().zip(grids) {
            kernel(f, &spelling, info, grid)?;
        }
        Ok(())
    }
}
