//! Finds the LLVM that melior's crates will use, or stops the build with the command that fixes it.
//!
//! This script must have no dependencies: Cargo then runs it before melior's own scripts, which
//! fail with no advice.

use std::{
    env,
    path::{Path, PathBuf},
    process::Command,
};

const MAJOR: &str = "22";
/// Where Debian and apt.llvm.org put it.
const USUAL_PREFIX: &str = "/usr/lib/llvm-22";
/// `mlir-sys` reads the first and `tblgen` the second. Without its variable, each asks the `PATH`.
const VARIABLES: [&str; 2] = ["MLIR_SYS_220_PREFIX", "TABLEGEN_220_PREFIX"];
const PACKAGES: &str = include_str!("debian-packages.txt");
const NEEDED: [&str; 4] = [
    "bin/clang++",
    "include/mlir-c/IR.h",
    "lib/libclang.so",
    "lib/liblldELF.a",
];

struct Llvm {
    prefix: PathBuf,
    version: String,
}

impl Llvm {
    /// The complete LLVM 22 that an `llvm-config` belongs to, or what is wrong with it.
    fn of(program: &Path) -> Result<Self, String> {
        let name = program.display();
        let ask = |flag| match Command::new(program).arg(flag).output() {
            Ok(it) if it.status.success() => Ok(String::from_utf8_lossy(&it.stdout).trim().into()),
            _ => Err(format!("there is no `{name}`")),
        };
        let version: String = ask("--version")?;
        if version.split('.').next() != Some(MAJOR) {
            return Err(format!("`{name}` belongs to LLVM {version}"));
        }
        let prefix = PathBuf::from(ask("--prefix")?);
        // A static link needs Polly if LLVM was built with it. Debian's was, and ships it apart.
        let polly = (prefix == Path::new(USUAL_PREFIX)).then_some("lib/libPolly.a");
        let mut needed = NEEDED.into_iter().chain(polly).map(|it| prefix.join(it));
        match needed.find(|file| !file.exists()) {
            Some(file) => Err(format!("{} is missing", file.display())),
            None => Ok(Self { prefix, version }),
        }
    }

    fn under(prefix: impl AsRef<Path>) -> Result<Self, String> {
        Self::of(&prefix.as_ref().join("bin/llvm-config"))
    }

    fn chosen_by(variable: &str) -> Result<Self, String> {
        println!("cargo::rerun-if-env-changed={variable}");
        env::var_os(variable).map_or_else(|| Self::of(Path::new("llvm-config")), Self::under)
    }
}

/// The commands after which the build uses the usual LLVM.
fn remedy() -> Vec<String> {
    let mut commands = Vec::new();
    if Llvm::under(USUAL_PREFIX).is_err() {
        let packages = Vec::from_iter(PACKAGES.split_whitespace()).join(" ");
        commands.push(format!("sudo apt-get install {packages}"));
    }
    for variable in VARIABLES {
        match env::var_os(variable) {
            None => commands.push(format!("export PATH={USUAL_PREFIX}/bin:$PATH")),
            Some(prefix) if prefix == USUAL_PREFIX => {}
            Some(_) => commands.push(format!("export {variable}={USUAL_PREFIX}")),
        }
    }
    commands.dedup();
    commands
}

fn main() {
    match VARIABLES.map(Llvm::chosen_by) {
        [Ok(Llvm { prefix, version }), Ok(_)] => {
            println!("cargo::rustc-env=LOOM_LLVM_PREFIX={}", prefix.display());
            println!("cargo::rustc-env=LOOM_LLVM_VERSION={version}");
        }
        [Err(problem), _] | [_, Err(problem)] => {
            println!("cargo::error=Loom needs LLVM, MLIR, lld and Clang {MAJOR}, and {problem}.");
            println!("cargo::error=On Debian or Ubuntu, run this and build again:");
            for command in remedy() {
                println!("cargo::error=    {command}");
            }
        }
    }
}
