//! The functions with which a host makes, prints and frees a status.

use crate::{
    abi::*,
    foreign::text,
    status::{Status, describe},
};
use std::ffi::{CStr, c_char};

#[unsafe(no_mangle)]
unsafe extern "C" fn loomc_status_allocate(
    code: loomc_status_code_t,
    file: *const c_char,
    line: u32,
    message: loomc_string_view_t,
) -> loomc_status_t {
    let place = match file.is_null() {
        true => String::new(),
        false => format!("{}:{line}: ", CStr::from_ptr(file).to_string_lossy()),
    };
    Status::new(code, place + text(message).unwrap_or_default()).into_raw()
}

#[unsafe(no_mangle)]
unsafe extern "C" fn loomc_status_free(status: loomc_status_t) {
    _ = Status::adopt(status);
}

#[unsafe(no_mangle)]
unsafe extern "C" fn loomc_status_format(
    status: loomc_status_t,
    capacity: usize,
    buffer: *mut c_char,
    out_length: Option<&mut usize>,
) -> bool {
    let formatted = describe(status);
    if let Some(length) = out_length {
        *length = formatted.len();
    }
    if capacity > 0 && !buffer.is_null() {
        let kept = formatted.len().min(capacity - 1);
        buffer.copy_from_nonoverlapping(formatted.as_ptr().cast(), kept);
        buffer.add(kept).write(0);
    }
    true
}
