//! What a release has under the name of each tool. It runs that tool from the library.
#![allow(unsafe_code)]

use anyhow::{Context, Result, bail};
use std::{
    convert::Infallible,
    env,
    ffi::{CStr, CString, OsString, c_char},
    os::unix::{ffi::OsStrExt, process::CommandExt},
    process::{Command, ExitCode},
};

/// Whether a flag of `loom-opt` loads a plugin, which needs the MLIR that it was built against.
fn loads_plugin(word: OsString) -> bool {
    let flag = word.to_string_lossy();
    let name = flag.strip_prefix("--").or(flag.strip_prefix('-'));
    let name = name.and_then(|it| it.split('=').next());
    matches!(name, Some("load-pass-plugin" | "load-dialect-plugin"))
}

fn launch() -> Result<Infallible> {
    let program = env::current_exe()?;
    let tool = program.file_name().context("the program has no name")?;
    let libraries = program.with_file_name("../lib");
    if tool == "loom-opt" && env::args_os().any(loads_plugin) {
        let shared = libraries.join("loom/loom-opt");
        let error = Command::new(&shared).args(env::args_os().skip(1)).exec();
        bail!("cannot run {}: {error}", shared.display());
    }
    let library = CString::new(libraries.join("libloomc.so").as_os_str().as_bytes())?;
    let name = CString::new(tool.as_bytes())?;
    // SAFETY: the strings are C strings, and `library.rs` defines the function with this signature.
    unsafe {
        let handle = libc::dlopen(library.as_ptr(), libc::RTLD_LAZY | libc::RTLD_LOCAL);
        if handle.is_null() {
            bail!("{}", CStr::from_ptr(libc::dlerror()).to_string_lossy());
        }
        let run: Option<unsafe extern "C" fn(*const c_char)> =
            std::mem::transmute(libc::dlsym(handle, c"loom_run_tool".as_ptr()));
        run.context("libloomc.so is not the one of this release")?(name.as_ptr());
    }
    bail!(
        "Loom has no tool `{}`; link to a tool instead of renaming it",
        tool.display()
    )
}

fn main() -> ExitCode {
    let Err(error) = launch();
    eprintln!("error: {error:#}");
    ExitCode::FAILURE
}
