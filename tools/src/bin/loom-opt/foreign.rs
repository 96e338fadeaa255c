//! Calls into the shim, which has the parts of `mlir-opt`.
#![allow(unsafe_code)]

use loom_dialects::{Ctx, Diagnostic, Op};
use melior::{StringRef, dialect::DialectRegistry};
use mlir_sys::{MlirOperation, MlirStringRef};
use std::{
    ffi::{CString, OsString, c_void},
    os::unix::ffi::OsStringExt,
};

mod shim {
    #![allow(dead_code, non_upper_case_globals, non_snake_case)]
    use mlir_sys::*;
    include!(concat!(env!("OUT_DIR"), "/bindings.rs"));
}

fn raw(bytes: &(impl AsRef<[u8]> + ?Sized)) -> MlirStringRef {
    MlirStringRef {
        data: bytes.as_ref().as_ptr().cast(),
        length: bytes.as_ref().len(),
    }
}

fn owned(text: MlirStringRef) -> String {
    match text.length {
        0 => String::new(),
        _ => unsafe { StringRef::from_raw(text) }
            .as_str()
            .unwrap_or_default()
            .to_owned(),
    }
}

/// The flags that are `mlir-opt`'s.
pub struct StockFlags {
    pub input: String,
    pub output: String,
    /// Empty unless the input is split.
    pub input_marker: String,
    pub output_marker: String,
    /// A flag that only [`run_stock`] honours, or empty.
    pub stock_only: String,
    pub reads_no_input: bool,
    pub verifies_diagnostics: bool,
    pub emits_bytecode: bool,
    pub allows_unregistered: bool,
}

/// Makes a closed pipe end the process quietly. LLVM's streams would report a fatal error.
pub fn end_on_closed_pipe() {
    extern "C" fn end(_: libc::c_int) {
        unsafe { libc::_exit(1) }
    }
    unsafe { libc::signal(libc::SIGPIPE, end as *const () as usize) };
}

/// Ends the process on `--help-list` and on an unknown flag.
pub fn parse_flags(words: Vec<OsString>, overview: &str, registry: &DialectRegistry) -> StockFlags {
    let words = words
        .into_iter()
        .filter_map(|it| CString::new(it.into_vec()).ok());
    // LLVM keeps pointers into the words.
    let words = Vec::from_iter(words.map(CString::into_raw)).leak();
    let (count, registry) = (words.len() as i32, registry.to_raw());
    let flags =
        unsafe { shim::loomOptParseFlags(count, words.as_mut_ptr(), raw(overview), registry) };
    StockFlags {
        input: owned(flags.input),
        output: owned(flags.output),
        input_marker: owned(flags.inputMarker),
        output_marker: owned(flags.outputMarker),
        stock_only: owned(flags.stockFlag),
        reads_no_input: flags.readsNoInput,
        verifies_diagnostics: flags.verifiesDiagnostics,
        emits_bytecode: flags.emitsBytecode,
        allows_unregistered: flags.allowsUnregistered,
    }
}

/// Does what `mlir-opt` does, appending to `output`. It prints its own diagnostics.
pub fn run_stock(
    name: &str,
    input: &[u8],
    registry: &DialectRegistry,
    output: &mut Vec<u8>,
) -> bool {
    unsafe extern "C" fn append(piece: MlirStringRef, output: *mut c_void) {
        if piece.length > 0 {
            let piece = unsafe { std::slice::from_raw_parts(piece.data.cast(), piece.length) };
            unsafe { (*output.cast::<Vec<u8>>()).extend_from_slice(piece) }
        }
    }
    let output = std::ptr::from_mut(output).cast();
    unsafe {
        shim::loomOptRunStock(
            raw(name),
            raw(input),
            registry.to_raw(),
            Some(append),
            output,
        )
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Point {
    Before,
    After,
    Failed,
}

/// What goes with the passes of the command line: see `LoomOptPipeline`.
#[derive(Default)]
pub struct Pipeline {
    pub prologue: String,
    pub appended: String,
    pub defaults: Vec<String>,
}

/// Receives the name of a pass, and the op that it runs on.
type Observer<'a> = &'a mut dyn FnMut(Point, &str, Op);

pub fn run_passes(module: Op, pipeline: &Pipeline, mut observer: Observer) -> bool {
    unsafe extern "C" fn observe(
        observer: *mut c_void,
        point: shim::LoomOptPoint,
        pass: MlirStringRef,
        anchor: MlirOperation,
    ) {
        let point = [Point::Before, Point::After, Point::Failed][point as usize];
        if let Some(anchor) = unsafe { Op::from_raw(anchor) } {
            unsafe { (*observer.cast::<Observer>())(point, &owned(pass), anchor) }
        }
    }
    let defaults: Vec<_> = pipeline.defaults.iter().map(raw).collect();
    let pipeline = shim::LoomOptPipeline {
        prologue: raw(&pipeline.prologue),
        appended: raw(&pipeline.appended),
        defaults: defaults.as_ptr(),
        defaultCount: defaults.len() as isize,
        observe: Some(observe),
        data: (&raw mut observer).cast(),
    };
    unsafe { shim::loomOptRunPasses(module.raw(), &pipeline) }
}

/// Whether the `expected-*` comments of `text` name exactly these diagnostics. It says why not.
pub fn are_expected(ctx: Ctx, name: &str, text: &[u8], diagnostics: &[Diagnostic]) -> bool {
    unsafe extern "C" fn raise(data: *mut c_void) {
        let (ctx, diagnostics) = unsafe { *data.cast::<(Ctx, &[Diagnostic])>() };
        diagnostics.iter().for_each(|it| ctx.emit(it));
    }
    let mut data = (ctx, diagnostics);
    let data = (&raw mut data).cast();
    unsafe { shim::loomOptExpect(ctx.raw(), raw(name), raw(text), Some(raise), data) }
}
