//! Code in the format `host-library`, which the system's loader brings into this process.

use super::{library::Library, loader::Symbols};
use std::{
    ffi::CString,
    fs::File,
    io::{self, Write},
    os::fd::AsRawFd,
    ptr::NonNull,
};

struct Shared {
    library: Library,
    /// The loader knows a library by its path, which no other may take meanwhile.
    _file: Option<File>,
}

// The loader locks its tables.
unsafe impl Send for Shared {}
unsafe impl Sync for Shared {}

pub(crate) fn load(bytes: &[u8]) -> Result<Box<dyn Symbols>, String> {
    let write = || {
        let mut file = super::pages::memory_file()?;
        file.write_all(bytes)?;
        io::Result::Ok(file)
    };
    let file = write().map_err(|error| error.to_string())?;
    Ok(Box::new(Shared {
        library: Library::open(&format!("/proc/self/fd/{}", file.as_raw_fd()))?,
        _file: Some(file),
    }))
}

/// Loads the library in a file, which a debugger or a profiler can then read.
pub fn open(path: &str) -> Result<Box<dyn Symbols>, String> {
    Ok(Box::new(Shared {
        library: Library::open(path)?,
        _file: None,
    }))
}

impl Symbols for Shared {
    fn lookup(&self, name: &str) -> Result<NonNull<u8>, String> {
        let name = CString::new(name).map_err(|error| error.to_string())?;
        let address = self.library.symbol(&name).ok();
        (address.and_then(|it| NonNull::new(it.cast()))).ok_or_else(|| "it is not defined".into())
    }
}

impl Drop for Shared {
    fn drop(&mut self) {
        unsafe { self.library.close() };
    }
}
