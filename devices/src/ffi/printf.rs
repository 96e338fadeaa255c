//! Formats numbers with the C library, so that they look as they would from `printf`.

use loom_core::format::{Amount, Class, Conversion, MOST_AMOUNT};
use std::ffi::{CString, c_int, c_longlong};

/// Appends the text of one word. The conversion is that of a number, and has no `*`.
pub(crate) fn append(text: &mut Vec<u8>, conversion: &Conversion, word: u64) {
    // The largest float has 309 digits before its point.
    const MOST_BYTES: usize = MOST_AMOUNT as usize + 512;
    assert!(![conversion.width, conversion.precision].contains(&Some(Amount::Passed)));
    let format = CString::new(conversion.for_c().to_string()).expect("a conversion has no NUL");
    let mut bytes = [0u8; MOST_BYTES];
    let (to, format) = (bytes.as_mut_ptr().cast(), format.as_ptr());
    let length = unsafe {
        match conversion.class {
            Class::Signed | Class::Unsigned => {
                libc::snprintf(to, MOST_BYTES, format, word as c_longlong)
            }
            Class::Character => libc::snprintf(to, MOST_BYTES, format, word as c_int),
            Class::Float | Class::Exact => {
                libc::snprintf(to, MOST_BYTES, format, f64::from_bits(word))
            }
            Class::Workitem | Class::String => unreachable!("these are no numbers"),
        }
    };
    text.extend(&bytes[..(length.max(0) as usize).min(MOST_BYTES - 1)]);
}
