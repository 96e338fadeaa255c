//! Handles on MLIR's IR, over MLIR's C API and the shim.
//!
//! melior's [`Context`] and [`Module`] own the IR. The handles here are plain pointers, as MLIR's
//! are in C++, because a pass must hold them while it rewrites the IR around them, which melior's
//! borrowed references forbid. So the rule is MLIR's too: a handle is valid until its op is erased
//! or its owner is dropped. None of them leaves the compiler's public interface. With
//! `LOOM_POISON_ERASED` set, any use of an erased op crashes at once.
//!
//! What has an owner in Rust cannot outlive the context: a module borrows it, and a [`Text`] is a copy.
#![allow(unsafe_code)]

mod assembly;
mod attribute;
mod builtin;
mod context;
mod location;
mod op;
mod structure;

pub(crate) use assembly::{AsmParser, AsmPrinter, Name, Parsed, Position, Printed};
pub use attribute::AttrValue;
pub use builtin::{BuiltinShape, StridedLayout};
pub use context::{Modules, capture_diagnostics};
pub use melior::{Context, ir::Module};
pub use op::{Mapping, OpState};

/// A string from the IR. It is a copy, so it may outlive the context, and a short one is not on the heap.
pub type Text = smol_str::SmolStr;

/// What stands for a dynamic size in MLIR's shapes.
pub(crate) const DYNAMIC: i64 = i64::MIN;

use mlir_sys::*;
use std::{ffi::c_void, fmt};

pub(crate) mod shim {
    #![allow(
        dead_code,
        non_upper_case_globals,
        non_camel_case_types,
        non_snake_case
    )]
    use mlir_sys::*;
    include!(concat!(env!("OUT_DIR"), "/bindings.rs"));
}

macro_rules! handles {
    ($($(#[$doc:meta])* $name:ident($raw:ident);)*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy)]
        #[repr(transparent)]
        pub struct $name(pub(crate) $raw);

        impl $name {
            /// The handle of MLIR's C API.
            pub fn raw(self) -> $raw {
                self.0
            }

            /// `None` for a null handle.
            ///
            /// # Safety
            /// The handle is null or valid.
            pub unsafe fn from_raw(raw: $raw) -> Option<Self> {
                (!raw.ptr.is_null()).then_some(Self(raw))
            }
        }

        impl PartialEq for $name {
            fn eq(&self, other: &Self) -> bool {
                self.0.ptr == other.0.ptr
            }
        }

        impl Eq for $name {}

        impl std::hash::Hash for $name {
            fn hash<H: std::hash::Hasher>(&self, state: &mut H) {
                state.write_usize(self.0.ptr as usize);
            }
        }
    )*};
}

handles! {
    /// A context, which makes types, attributes and locations.
    Ctx(MlirContext);
    Op(MlirOperation);
    Region(MlirRegion);
    Block(MlirBlock);
    /// The result of an op, or the argument of a block.
    Value(MlirValue);
    /// An MLIR type. [`crate::Ty`] is Loom's view of one.
    Type(MlirType);
    Attr(MlirAttribute);
    Loc(MlirLocation);
}

/// `Display` and `Debug` both give MLIR's syntax.
macro_rules! printed_by {
    ($($name:ident: $print:ident,)*) => {$(
        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
                f.write_str(&printed(|sink, data| unsafe { $print(self.0, sink, data) }))
            }
        }

        impl fmt::Debug for $name {
            fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
                fmt::Display::fmt(self, f)
            }
        }
    )*};
}

printed_by! {
    Op: mlirOperationPrint,
    Block: mlirBlockPrint,
    Value: mlirValuePrint,
    Type: mlirTypePrint,
    Attr: mlirAttributePrint,
    Loc: mlirLocationPrint,
}

/// Gathers what one of MLIR's printing functions writes.
fn written(write: impl FnOnce(MlirStringCallback, *mut c_void)) -> Vec<u8> {
    unsafe extern "C" fn append(piece: MlirStringRef, data: *mut c_void) {
        unsafe { (*data.cast::<Vec<u8>>()).extend_from_slice(bytes(piece)) }
    }
    let mut gathered = Vec::<u8>::new();
    write(Some(append), (&raw mut gathered).cast());
    gathered
}

fn printed(print: impl FnOnce(MlirStringCallback, *mut c_void)) -> String {
    String::from_utf8_lossy(&written(print)).into_owned()
}

pub(crate) fn string_ref(text: &(impl AsRef<[u8]> + ?Sized)) -> MlirStringRef {
    let text = text.as_ref();
    MlirStringRef {
        data: text.as_ptr().cast(),
        length: text.len(),
    }
}

pub(crate) unsafe fn slice<'a, T>(data: *const T, length: usize) -> &'a [T] {
    match length {
        0 => &[],
        _ => unsafe { std::slice::from_raw_parts(data, length) },
    }
}

unsafe fn bytes<'a>(text: MlirStringRef) -> &'a [u8] {
    unsafe { slice(text.data.cast(), text.length) }
}

/// Text that is not UTF-8, which only damaged or foreign input holds, reads as U+FFFD.
pub(crate) unsafe fn text<'a>(text: MlirStringRef) -> &'a str {
    std::str::from_utf8(unsafe { bytes(text) }).unwrap_or("\u{fffd}")
}
