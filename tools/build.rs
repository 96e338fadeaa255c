//! Builds the C++ shims of `loom-opt` and `loom-lsp`, links LLVM, and lists the files that `loom-setup-emulator` carries.

use loom_toolchain::linking;
use std::{fs, io, path::Path};

const EMULATOR: &str = "../emulator";

fn main() -> io::Result<()> {
    // The bundle holds both tools, so no declaration may be in the bindings of both.
    let out = loom_toolchain::out_dir();
    loom_toolchain::bind_header("shim/names.h");
    fs::rename(out.join("bindings.rs"), out.join("names.rs"))?;
    loom_toolchain::bind_header("shim/opt.h");
    loom_toolchain::compile_shim("shim", "loom_opt_shim");
    // libMLIR.so is not on the loader's path, and `cargo install` does not read .cargo/config.toml.
    let libraries = loom_toolchain::llvm_prefix().join("lib");
    println!("cargo:rustc-link-arg=-Wl,-rpath,{}", libraries.display());
    choose_llvm()?;
    list_emulator()
}

/// A tool has its own copy of LLVM, except `loom-opt`, which loads MLIR plugins, and `loom-replay`,
/// which needs none.
fn choose_llvm() -> io::Result<()> {
    println!("cargo:rerun-if-changed=Cargo.toml");
    // For the bundle, since the compiler's threads outlive a `dlclose`.
    println!("cargo:rustc-link-arg=-Wl,-z,nodelete");
    let scripts = linking::take_over();
    // Cargo has no flags for an example that is a library, so the bundle asks for this one by name.
    let copied = Vec::from_iter(scripts.iter().map(|it| it.copied.clone()));
    linking::write_script("libloom_copied.so", &copied, "");
    println!(
        "cargo:rustc-link-search=native={}",
        loom_toolchain::out_dir().display()
    );
    let Some(scripts) = scripts else {
        return Ok(());
    };
    println!("cargo:rustc-link-arg-tests={}", scripts.shared.display());
    for entry in fs::read_dir("src/bin")? {
        let path = entry?.path();
        let tool = path.file_stem().unwrap_or_default();
        let script = match tool.to_str() {
            Some("loom-opt") => &scripts.shared,
            Some("loom-replay") => continue,
            _ => &scripts.copied,
        };
        println!(
            "cargo:rustc-link-arg-bin={}={}",
            tool.display(),
            script.display()
        );
    }
    Ok(())
}

/// Writes an array of each file's name and contents to `OUT_DIR/emulator.rs`.
fn list_emulator() -> io::Result<()> {
    let root = Path::new(EMULATOR).canonicalize()?;
    let mut rows = Vec::new();
    for folder in ["", "hsaco_emu", "hsaco_emu/native"] {
        for entry in fs::read_dir(root.join(folder))? {
            let name = Path::new(folder).join(entry?.file_name());
            let file = root.join(&name);
            if file.is_file() {
                // Not the folders, in which Python writes its caches.
                println!("cargo:rerun-if-changed={EMULATOR}/{}", name.display());
                rows.push(format!("({name:?}, include_bytes!({file:?}))"));
            }
        }
    }
    rows.sort();
    let array = format!("[{}]", rows.join(",\n"));
    fs::write(loom_toolchain::out_dir().join("emulator.rs"), array)
}
