//! Loads Clang and our shim when the first unit needs them, and calls the shim.
//!
//! The shim is embedded, so that an executable needs no file beside it.
#![allow(unsafe_code)]

use std::{
    env,
    ffi::{CStr, CString, c_char, c_void},
    fs::{self, File},
    io::{self, Write},
    os::{
        fd::{AsRawFd, FromRawFd},
        unix::ffi::OsStrExt,
    },
    path::{Path, PathBuf},
    sync::OnceLock,
};

const SHIM: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/shim.so"));
const CLANG: &str = env!("LOOM_CLANG_NAME");

#[repr(C)]
struct LoomFile {
    path: *const c_char,
    bytes: *const u8,
    length: usize,
}

type Receive = unsafe extern "C" fn(*mut c_void, *const u8, usize);
type Parse =
    unsafe extern "C" fn(*const *const c_char, usize, *const LoomFile, usize, Receive, *mut c_void);

/// The library stays loaded for the life of the process.
fn open(path: &Path) -> Result<*mut c_void, String> {
    let path = CString::new(path.as_os_str().as_bytes()).map_err(|error| error.to_string())?;
    // SAFETY: the path is a C string, and a failure leaves this thread a message.
    unsafe {
        let handle = libc::dlopen(path.as_ptr(), libc::RTLD_LAZY | libc::RTLD_LOCAL);
        match handle.is_null() {
            true => Err(CStr::from_ptr(libc::dlerror()).to_string_lossy().into()),
            false => Ok(handle),
        }
    }
}

/// Where Clang may be, the likeliest first: it must match the LLVM that is loaded.
fn candidates() -> Vec<PathBuf> {
    if let Some(path) = env::var_os("LOOM_CLANG_LIBRARY") {
        return vec![path.into()];
    }
    let maps = fs::read("/proc/self/maps").unwrap_or_default();
    let maps = String::from_utf8_lossy(&maps);
    let beside = ["/libMLIR", "/libLLVM"].into_iter().filter_map(|name| {
        let line = maps.lines().find(|line| line.contains(name))?;
        Some(Path::new(&line[line.find('/')?..]).with_file_name(CLANG))
    });
    let as_built = Path::new(env!("LOOM_CLANG_FOLDER")).join(CLANG);
    beside.chain([CLANG.into(), as_built]).collect()
}

fn open_shim() -> io::Result<*mut c_void> {
    // SAFETY: the name is a C string, and the new descriptor has no other owner.
    let in_memory = unsafe {
        let descriptor = libc::memfd_create(c"loom-clang-shim".as_ptr(), libc::MFD_CLOEXEC);
        (descriptor >= 0).then(|| File::from_raw_fd(descriptor))
    };
    if let Some(mut file) = in_memory
        && file.write_all(SHIM).is_ok()
        && let Ok(handle) = open(Path::new(&format!("/proc/self/fd/{}", file.as_raw_fd())))
    {
        // The loader knows a library by its path, so no other file may get this descriptor.
        std::mem::forget(file);
        return Ok(handle);
    }
    // Some systems do not let a file in memory hold code.
    let mut file = tempfile::NamedTempFile::new()?;
    file.write_all(SHIM)?;
    open(file.path()).map_err(io::Error::other)
}

fn load() -> Result<Parse, String> {
    let mut failure = String::new();
    let mut candidates = candidates().into_iter();
    if !candidates.any(|path| open(&path).map_err(|error| failure = error).is_ok()) {
        return Err(format!(
            "C and C++ sources need Clang's {CLANG}; install it beside LLVM, or name it in \
             LOOM_CLANG_LIBRARY ({failure})"
        ));
    }
    let shim = open_shim().map_err(|error| format!("cannot load the Clang shim: {error}"))?;
    // SAFETY: `shim/clang.cpp` defines the function with this signature.
    let parse: Option<Parse> =
        unsafe { std::mem::transmute(libc::dlsym(shim, c"loomParse".as_ptr())) };
    parse.ok_or_else(|| "the Clang shim has no entry point".into())
}

/// Runs `clang -cc1` with these arguments on these paths and texts, and returns the shim's JSON.
pub fn run(arguments: &[String], files: &[(&str, &str)]) -> Result<Vec<u8>, String> {
    static PARSE: OnceLock<Result<Parse, String>> = OnceLock::new();
    unsafe extern "C" fn receive(output: *mut c_void, bytes: *const u8, length: usize) {
        // SAFETY: `output` is the vector below, and the shim passes a whole string.
        unsafe { *output.cast::<Vec<u8>>() = std::slice::from_raw_parts(bytes, length).to_vec() }
    }

    let parse = PARSE.get_or_init(load).clone()?;
    let c_string = |text: &str| CString::new(text).expect("a unit's paths and macros hold no NUL");
    let arguments = Vec::from_iter(arguments.iter().map(|it| c_string(it)));
    let arguments = Vec::from_iter(arguments.iter().map(|it| it.as_ptr()));
    let paths = Vec::from_iter(files.iter().map(|(path, _)| c_string(path)));
    let files = Vec::from_iter(paths.iter().zip(files).map(|(path, (_, text))| LoomFile {
        path: path.as_ptr(),
        bytes: text.as_ptr(),
        length: text.len(),
    }));
    let mut output = Vec::<u8>::new();
    // SAFETY: all that the pointers lead to outlives the call.
    unsafe {
        parse(
            arguments.as_ptr(),
            arguments.len(),
            files.as_ptr(),
            files.len(),
            receive,
            (&raw mut output).cast(),
        );
    }
    Ok(output)
}
