//! A library, loaded at run time so that nothing else needs it.

use std::{
    env,
    ffi::{CStr, CString, c_void},
};

pub(super) type Handle = *mut c_void;

/// A library that stays loaded unless it is closed.
pub(super) struct Library(Handle);

impl Library {
    /// The error is what the system's loader says.
    pub fn open(name: &str) -> Result<Self, String> {
        let name = CString::new(name).map_err(|error| error.to_string())?;
        let handle = unsafe { libc::dlopen(name.as_ptr(), libc::RTLD_NOW | libc::RTLD_LOCAL) };
        if handle.is_null() {
            let cause = unsafe { CStr::from_ptr(libc::dlerror()) };
            return Err(cause.to_string_lossy().into_owned());
        }
        Ok(Self(handle))
    }

    fn already_loaded(name: &str) -> Option<Self> {
        let name = CString::new(name).ok()?;
        let handle = unsafe { libc::dlopen(name.as_ptr(), libc::RTLD_NOW | libc::RTLD_NOLOAD) };
        (!handle.is_null()).then_some(Self(handle))
    }

    /// The library that `variable` names, or else one of `names` that the process has, as PyTorch
    /// brings its own, or else the first that loads. The error says why there is none, and calls it
    /// `what`.
    pub fn find(variable: &str, names: &[String], what: &str) -> Result<Self, String> {
        if let Ok(name) = env::var(variable) {
            let refusal = |cause| format!("{variable} is `{name}`, which does not load: {cause}");
            return Self::open(&name).map_err(refusal);
        }
        if let Some(library) = names.iter().find_map(|it| Self::already_loaded(it)) {
            return Ok(library);
        }
        let mut broken = None;
        for name in names {
            match Self::open(name) {
                Ok(library) => return Ok(library),
                // The loader names the file that it lacks, which may be one that this needs.
                Err(cause) if cause.starts_with(&format!("{name}: cannot open shared")) => {}
                Err(cause) => broken = broken.or(Some(cause)),
            }
        }
        Err(match broken {
            Some(cause) => format!("{what} does not load: {cause}"),
            None => format!("{what} is not installed"),
        })
    }

    /// # Safety
    /// Nothing of the library is used afterwards.
    pub unsafe fn close(&self) {
        unsafe { libc::dlclose(self.0) };
    }

    /// The error is the name.
    pub fn symbol(&self, name: &CStr) -> Result<Handle, String> {
        let address = unsafe { libc::dlsym(self.0, name.as_ptr()) };
        match address.is_null() {
            true => Err(name.to_string_lossy().into_owned()),
            false => Ok(address),
        }
    }
}

/// The text in a field that a NUL may end early.
pub(super) fn text(field: &[u8]) -> String {
    let bytes = field.split(|byte| *byte == 0).next().unwrap_or_default();
    String::from_utf8_lossy(bytes).into_owned()
}

/// Defines a struct of a library's functions. Its `bind` fails with the name of one that is missing.
macro_rules! functions {
    ($name:ident: $($field:ident = $symbol:literal($($parameter:ty),*) -> $result:ty;)*) => {
        struct $name {
            $($field: unsafe extern "C" fn($($parameter),*) -> $result,)*
        }

        impl $name {
            fn bind(library: &Library) -> std::result::Result<Self, String> {
                Ok(Self {
                    $($field: unsafe {
                        std::mem::transmute::<Handle, unsafe extern "C" fn($($parameter),*) -> $result>(
                            library.symbol($symbol)?,
                        )
                    },)*
                })
            }
        }
    };
}

pub(super) use functions;
