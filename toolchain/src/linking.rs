//! Chooses how each binary of a package takes LLVM and MLIR.
//!
//! `mlir-sys` makes one choice for a whole build. In a checkout that must be the shared libraries, for
//! the plugin's sake. A package that wants otherwise takes the choice over: it hides those libraries
//! behind empty linker scripts of the same names, and gives each of its binaries a script of its own.

use crate::{llvm_prefix, out_dir};
use std::{env, fs, path::PathBuf};

/// The linker script that gives a binary LLVM and MLIR.
pub struct Scripts {
    /// Copies in what the binary uses. It then starts sooner, and cannot clash with another LLVM.
    pub copied: PathBuf,
    /// Uses the system's libraries, as a program that loads MLIR plugins must.
    pub shared: PathBuf,
}

/// The static libraries of LLVM's installation whose names start with one of `prefixes`.
pub fn archives(prefixes: &[&str]) -> Vec<PathBuf> {
    let folder = fs::read_dir(llvm_prefix().join("lib")).expect("LLVM's library folder exists");
    let is_wanted =
        |name: &str| name.ends_with(".a") && prefixes.iter().any(|prefix| name.starts_with(prefix));
    let mut archives: Vec<_> = (folder.flatten())
        .filter(|entry| is_wanted(&entry.file_name().to_string_lossy()))
        .map(|entry| entry.path())
        .collect();
    archives.sort();
    archives
}

/// Writes a linker script to `OUT_DIR` that stands for these files, and these flags such as `-lz`.
pub fn write_script(name: &str, files: &[PathBuf], flags: &str) -> PathBuf {
    let files = String::from_iter(files.iter().map(|it| format!("\"{}\"\n", it.display())));
    let text = match files.is_empty() {
        true => "/* Nothing. */\n".to_owned(),
        false => format!("GROUP(\n{files}{flags} )\n"),
    };
    let path = out_dir().join(name);
    fs::write(&path, text).expect("OUT_DIR is writable");
    path
}

/// The back ends of this LLVM that we never use. MLIR's stock passes use the one for SPIR-V.
fn other_back_ends() -> Vec<String> {
    const USED: [&str; 7] = [
        "AArch64",
        "AMDGPU",
        "NVPTX",
        "RISCV",
        "SPIRV",
        "WebAssembly",
        "X86",
    ];
    let listed = fs::read_to_string(llvm_prefix().join("include/llvm/Config/Targets.def"));
    let listed = listed.expect("LLVM lists its back ends");
    let names =
        (listed.lines()).filter_map(|it| it.strip_prefix("LLVM_TARGET(")?.strip_suffix(')'));
    (names.filter(|it| !USED.contains(it)).map(String::from)).collect()
}

/// lld sets up every back end, in case an input is bitcode. This object sets up nothing in their place.
fn stand_in_for(back_ends: &[String]) -> PathBuf {
    let mut source = String::new();
    for name in back_ends {
        for part in [
            "TargetInfo",
            "Target",
            "TargetMC",
            "AsmPrinter",
            "AsmParser",
            "Disassembler",
        ] {
            source += &format!("void LLVMInitialize{name}{part}(void) {{}}\n");
        }
    }
    let file = out_dir().join("other_back_ends.c");
    fs::write(&file, source).expect("OUT_DIR is writable");
    (cc::Build::new().file(file).compile_intermediates()).remove(0)
}

/// Takes the choice over. The caller must pass one of the scripts to each link of its package.
/// `None` if `mlir-sys` links statically by itself, as it does outside a checkout.
pub fn take_over() -> Option<Scripts> {
    println!("cargo:rerun-if-env-changed=MLIR_SYS_LINK_SHARED");
    env::var("MLIR_SYS_LINK_SHARED")
        .ok()
        .filter(|it| it == "1")?;
    let shared = ["libMLIR.so", "libLLVM-22.so"];
    for name in shared {
        write_script(name, &[], "");
    }
    // Cargo has the linker search the build's own folders first.
    println!("cargo:rustc-link-search=native={}", out_dir().display());
    let shared = shared.map(|name| llvm_prefix().join("lib").join(name));
    let others = other_back_ends();
    let left_out = others
        .iter()
        .flat_map(|it| archives(&[&format!("libLLVM{it}")]));
    let left_out = Vec::from_iter(left_out);
    let mut copied = archives(&["libMLIR", "libLLVM", "libPolly"]);
    copied.retain(|it| !left_out.contains(it));
    copied.push(stand_in_for(&others));
    Some(Scripts {
        copied: write_script("copied.ld", &copied, "-lz -lzstd -lstdc++ -lm -lc"),
        shared: write_script("shared.ld", &shared, ""),
    })
}
