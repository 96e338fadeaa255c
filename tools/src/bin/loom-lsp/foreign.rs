//! Calls into the shim, which asks MLIR's parser where names are.
#![allow(unsafe_code)]

use super::text::Bytes;
use loom_dialects::{Context, Module, Op, Value};
use melior::StringRef;
use std::ffi::c_void;

mod shim {
    #![allow(dead_code, non_upper_case_globals, non_snake_case)]
    use mlir_sys::*;
    include!(concat!(env!("OUT_DIR"), "/names.rs"));
}

pub enum Named {
    /// With all of its text.
    Op(Op, Bytes),
    /// With the op that defines it.
    Value(Op, Value),
    Label(Op),
    Alias,
}

/// What the parser knows of one name. A place that is not in the text is empty.
pub struct Found {
    pub named: Named,
    pub name: Bytes,
    /// For an op, those of its symbol.
    pub uses: Vec<Bytes>,
}

/// MLIR's own code has crashed. The context is good only for being dropped.
pub struct Crash;

/// A failure goes to the context's handlers.
pub fn verifies(op: Op) -> Result<bool, Crash> {
    let mut has_crashed = false;
    let is_valid = unsafe { shim::loomVerifyGuarded(op.raw(), &raw mut has_crashed) };
    if has_crashed {
        Err(Crash)
    } else {
        Ok(is_valid)
    }
}

/// Parses without verifying. A failure goes to the context's handlers.
pub fn read_names<'c>(
    context: &'c Context,
    text: &str,
    file: &str,
) -> Result<Option<(Module<'c>, Vec<Found>)>, Crash> {
    unsafe extern "C" fn report(name: *const shim::LoomName, found: *mut c_void) {
        let (name, found) = unsafe { (&*name, &mut *found.cast::<Vec<Found>>()) };
        let bytes = |it: shim::LoomBytes| it.start..it.end;
        let named = match unsafe { (Op::from_raw(name.op), Value::from_raw(name.value)) } {
            (None, _) => Named::Alias,
            (Some(op), Some(value)) => Named::Value(op, value),
            (Some(op), None) if name.sort == shim::LoomNameOp => Named::Op(op, bytes(name.whole)),
            (Some(op), None) => Named::Label(op),
        };
        let uses = (0..name.useCount).map(|it| bytes(unsafe { *name.uses.offset(it) }));
        found.push(Found {
            named,
            name: bytes(name.name),
            uses: uses.collect(),
        });
    }
    let (mut found, mut has_crashed) = (Vec::new(), false);
    let [text, file] = [text, file].map(|it| StringRef::new(it).to_raw());
    let module = unsafe {
        let data = (&raw mut found).cast();
        Module::from_option_raw(shim::loomReadNames(
            context.to_raw(),
            text,
            file,
            Some(report),
            data,
            &raw mut has_crashed,
        ))
    };
    if has_crashed {
        Err(Crash)
    } else {
        Ok(module.map(|it| (it, found)))
    }
}
