//! A vendor's library, loaded at run time so that nothing else needs it.

use std::ffi::{CStr, CString, c_void};

pub(super) type Handle = *mut c_void;

/// A library that is never unloaded.
pub(super) struct Library(Handle);

impl Library {
    pub fn open(name: &str) -> Option<Self> {
        let name = CString::new(name).ok()?;
        let handle = unsafe { libc::dlopen(name.as_ptr(), libc::RTLD_NOW | libc::RTLD_LOCAL) };
        (!handle.is_null()).then_some(Self(handle))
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
        pub(crate) struct $name {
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
