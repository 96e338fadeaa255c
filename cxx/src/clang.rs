//! Calls the shim, which runs Clang's front end.
#![allow(unsafe_code)]

use std::ffi::{CString, c_char, c_void};

#[repr(C)]
struct LoomFile {
    path: *const c_char,
    bytes: *const u8,
    length: usize,
}

type Receive = unsafe extern "C" fn(*mut c_void, *const u8, usize);

unsafe extern "C" {
    fn loomParse(
        arguments: *const *const c_char,
        argument_count: usize,
        files: *const LoomFile,
        file_count: usize,
        unread_keys: *const *const c_char,
        unread_count: usize,
        skips_host_code: bool,
        receive: Receive,
        receiver: *mut c_void,
    );
}

/// The bodies and the declarations that Clang passes over.
pub struct Unread<'a> {
    /// Each is the `culprit` of an error in an earlier run, or one of its `declarations`.
    pub keys: Vec<&'a str>,
    /// Also each function that is not marked for the device.
    pub includes_host_code: bool,
}

/// Runs `clang -cc1` with these arguments on these paths and texts, and returns the shim's JSON.
pub fn run(arguments: &[String], files: &[(&str, &str)], unread: &Unread) -> Vec<u8> {
    unsafe extern "C" fn receive(output: *mut c_void, bytes: *const u8, length: usize) {
        // SAFETY: `output` is the vector below, and the shim passes a whole string.
        unsafe { *output.cast::<Vec<u8>>() = std::slice::from_raw_parts(bytes, length).to_vec() }
    }

    let c_string = |text: &str| CString::new(text).expect("a unit's paths and macros hold no NUL");
    let arguments = Vec::from_iter(arguments.iter().map(|it| c_string(it)));
    let arguments = Vec::from_iter(arguments.iter().map(|it| it.as_ptr()));
    let paths = Vec::from_iter(files.iter().map(|(path, _)| c_string(path)));
    let files = Vec::from_iter(paths.iter().zip(files).map(|(path, (_, text))| LoomFile {
        path: path.as_ptr(),
        bytes: text.as_ptr(),
        length: text.len(),
    }));
    let keys = Vec::from_iter(unread.keys.iter().map(|it| c_string(it)));
    let keys = Vec::from_iter(keys.iter().map(|it| it.as_ptr()));
    let mut output = Vec::<u8>::new();
    // SAFETY: all that the pointers lead to outlives the call.
    unsafe {
        loomParse(
            arguments.as_ptr(),
            arguments.len(),
            files.as_ptr(),
            files.len(),
            keys.as_ptr(),
            keys.len(),
            unread.includes_host_code,
            receive,
            (&raw mut output).cast(),
        );
    }
    output
}
