//! Statuses: a code in the low bits of a pointer to a message.

use crate::abi::*;
use loom_compiler::Error;
use std::{
    panic::{AssertUnwindSafe, catch_unwind},
    ptr,
};

pub type Result<T, E = Status> = std::result::Result<T, E>;

const CODE_MASK: usize = LOOMC_STATUS_CODE_MASK as usize;

/// Its alignment leaves room for the code in a pointer to it.
#[repr(align(32))]
pub struct Status {
    code: loomc_status_code_t,
    message: String,
}

impl Status {
    pub fn new(code: loomc_status_code_t, message: impl Into<String>) -> Self {
        let message = message.into();
        Self { code, message }
    }

    pub fn invalid(message: impl Into<String>) -> Self {
        Self::new(LOOMC_STATUS_INVALID_ARGUMENT, message)
    }

    pub fn unimplemented(what: impl AsRef<str>) -> Self {
        let message = format!("this compiler does not implement {}", what.as_ref());
        Self::new(LOOMC_STATUS_UNIMPLEMENTED, message)
    }

    /// Takes over a status that a callback returned.
    pub unsafe fn adopt(raw: loomc_status_t) -> Result<()> {
        match (raw.addr() & CODE_MASK, storage(raw)) {
            (0, _) => Ok(()),
            (code, stored) if stored.is_null() => Err(Self::new(code as u32, "")),
            (_, stored) => Err(*Box::from_raw(stored)),
        }
    }

    pub fn into_raw(self) -> loomc_status_t {
        let code = self.code as usize & CODE_MASK;
        if code == 0 {
            return ptr::null_mut();
        }
        Box::into_raw(Box::new(self))
            .map_addr(|it| it | code)
            .cast()
    }
}

impl From<Error> for Status {
    fn from(error: Error) -> Self {
        let code = match error {
            Error::Invalid(_) | Error::Launch { .. } => LOOMC_STATUS_INVALID_ARGUMENT,
            Error::Compile { .. } => LOOMC_STATUS_FAILED_PRECONDITION,
            Error::Unsupported(_) => LOOMC_STATUS_UNIMPLEMENTED,
            Error::Trace(_) => LOOMC_STATUS_ABORTED,
            Error::Io { .. } => LOOMC_STATUS_RESOURCE_EXHAUSTED,
            _ => LOOMC_STATUS_INTERNAL,
        };
        Self::new(code, error.to_string())
    }
}

/// Runs the body of an entry point. No panic reaches the host.
pub fn guard(call: impl FnOnce() -> Result<()>) -> loomc_status_t {
    catch_unwind(AssertUnwindSafe(call))
        .unwrap_or_else(|_| Err(Status::new(LOOMC_STATUS_INTERNAL, "the compiler panicked")))
        .map_or_else(Status::into_raw, |()| ptr::null_mut())
}

/// Refuses a request for something that the library lacks.
pub fn refuse_if(is_asked_for: bool, what: &str) -> Result<()> {
    match is_asked_for {
        true => Err(Status::unimplemented(what)),
        false => Ok(()),
    }
}

/// Refuses the bits of `flags` that are not among the `known`.
pub fn refuse_other_flags(flags: u32, known: u32, of_what: &str) -> Result<()> {
    match flags & !known {
        0 => Ok(()),
        others => Err(Status::unimplemented(format!(
            "the flags {others:#x} of {of_what}"
        ))),
    }
}

/// Null for a status that is only a code.
fn storage(raw: loomc_status_t) -> *mut Status {
    raw.map_addr(|it| it & !CODE_MASK).cast()
}

/// The name of the code, and the message if there is one.
pub unsafe fn describe(status: loomc_status_t) -> String {
    const NAMES: &str = "OK CANCELLED UNKNOWN INVALID_ARGUMENT DEADLINE_EXCEEDED NOT_FOUND \
        ALREADY_EXISTS PERMISSION_DENIED RESOURCE_EXHAUSTED FAILED_PRECONDITION ABORTED \
        OUT_OF_RANGE UNIMPLEMENTED INTERNAL UNAVAILABLE DATA_LOSS UNAUTHENTICATED DEFERRED \
        INCOMPATIBLE";
    let name = (NAMES.split(' ').nth(status.addr() & CODE_MASK)).unwrap_or("UNKNOWN");
    match storage(status).as_ref() {
        Some(status) => format!("{name}; {}", status.message),
        None => name.into(),
    }
}
