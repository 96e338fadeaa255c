//! Assembly text that an assembler reads as LLVM meant it.
//!
//! LLVM quotes a symbol only for its characters, and so not one that reads as a number, as a register
//! or as having a modifier after `@`.
//! In `.amdhsa_kernel` it quotes none.

use crate::foreign::{Llvm, LlvmError, Output};
use loom_dialects::{Diagnostic, Op};

const KERNEL_DIRECTIVE: &str = "\t.amdhsa_kernel ";

/// Code generation uses the loaded module up.
pub fn emit(llvm: &mut Llvm) -> Result<Vec<u8>, LlvmError> {
    let has_bare_registers = llvm.triple().starts_with("aarch64");
    let is_misread = |name: &str| {
        name.starts_with(|it: char| it.is_ascii_digit())
            || name.contains('@')
            || has_bare_registers && is_aarch64_register(&name.to_ascii_lowercase())
    };
    // While a symbol starts with this, it is quoted wherever it stands.
    let mut mark = None;
    if llvm.symbols().iter().any(|it| is_misread(it)) {
        let module = text(llvm, Output::Text)?;
        let mut marks = (0..).map(|number| format!("#quoted{number}#"));
        mark = marks.find(|it| !module.contains(it));
        llvm.rename_symbols(|name| Some(mark.clone().filter(|_| is_misread(name))? + name));
    }
    let lines = text(llvm, Output::Assembly)?;
    let lines = lines.split_inclusive('\n').map(|line| {
        let line = quote_kernel(line).unwrap_or_else(|| line.into());
        // In the YAML of the metadata, only a tag keeps a name from being read as a number.
        let unmark = |line: String, it| line.replace(&format!(" '{it}"), " !str '").replace(it, "");
        mark.iter().fold(line, unmark)
    });
    Ok(String::from_iter(lines).into_bytes())
}

fn text(llvm: &mut Llvm, output: Output) -> Result<String, LlvmError> {
    Ok(String::from_utf8_lossy(&llvm.emit(output)?).into_owned())
}

/// `name` is in lower case.
fn is_aarch64_register(name: &str) -> bool {
    let stem = name.trim_end_matches(|it: char| it.is_ascii_digit());
    let named = ["sp", "wsp", "xzr", "wzr", "lr", "fp", "za", "vg", "ffr"];
    let status = ["nzcv", "fpcr", "fpsr", "fpmr"];
    match stem.len() < name.len() {
        true => {
            matches!(stem, "pn" | "zt" | "ip") || stem.len() == 1 && "bhsdqvwxzp".contains(stem)
        }
        false => named.contains(&name) || status.contains(&name),
    }
}

/// The assembler does not undo the escapes in the name of an AMD kernel's directive.
pub fn check_kernel_name(kernel: Op) -> Result<(), Diagnostic> {
    let name = kernel.symbol_name().unwrap_or_default();
    if name.contains(['\\', '"']) {
        let cause = "assembly text cannot name a kernel with a quote or a backslash";
        return Err(kernel.error(cause));
    }
    Ok(())
}

fn quote_kernel(line: &str) -> Option<String> {
    let name = line.strip_prefix(KERNEL_DIRECTIVE)?.strip_suffix('\n')?;
    name.contains(|it: char| !it.is_ascii_alphanumeric() && !"_.".contains(it))
        .then(|| format!("{KERNEL_DIRECTIVE}\"{name}\"\n"))
}
