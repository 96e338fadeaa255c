//! LLVM's optimizer and code generator, and lld.

use super::{ir::Function, shim::*, string_ref};
use inkwell::{
    module::{FlagBehavior, Module},
    targets::TargetMachine,
};
use loom_dialects::{Diagnostic, Diagnostics, Op, ir::capture_diagnostics};
use mlir_sys::MlirStringRef;
use std::{
    ffi::{CString, c_void},
    mem::ManuallyDrop,
};

/// What LLVM or lld said. Our own checks should have come first, so this is a fault of ours.
#[derive(Debug, thiserror::Error)]
#[error("code generation failed: {0}")]
pub struct LlvmError(pub String);

impl From<LlvmError> for Diagnostics {
    fn from(error: LlvmError) -> Self {
        Diagnostic::error(None, error.to_string()).into()
    }
}

#[derive(Clone, Debug)]
pub struct LlvmTarget {
    pub triple: String,
    pub processor: String,
    pub features: String,
    /// Passes of the code generator to leave out, by the names that `llc` gives them.
    pub skipped_passes: Vec<&'static str>,
    /// Those around which the shim runs passes of its own.
    pub shielded_passes: Vec<&'static str>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Output {
    Object,
    Assembly,
    Text,
    Bitcode,
}

/// An LLVM context and target machine, and the one module that they are working on.
pub struct Llvm {
    raw: *mut LoomLlvm,
    target: LlvmTarget,
    modules: usize,
}

// Nothing else points into it, and it has no affinity to a thread.
unsafe impl Send for Llvm {}

/// A context keeps every type and constant that it has seen, so it is replaced after this many
/// modules. Reusing one saves several milliseconds.
const MODULES_PER_CONTEXT: usize = 256;

/// Sets up LLVM's targets, unless that has been done.
pub fn initialize_llvm() {
    unsafe { loomLlvmInitialize() }
}

/// The triple, the processor and the features of this machine.
pub fn host() -> [String; 3] {
    let triple = TargetMachine::get_default_triple();
    let (name, features) = (
        TargetMachine::get_host_cpu_name(),
        TargetMachine::get_host_cpu_features(),
    );
    [triple.as_str(), &name, &features].map(|it| it.to_string_lossy().into_owned())
}

fn c_string(text: &str) -> CString {
    CString::new(text).expect("names of targets and passes hold no NUL")
}

unsafe extern "C" fn append(piece: MlirStringRef, data: *mut c_void) {
    if piece.length > 0 {
        unsafe {
            let piece = std::slice::from_raw_parts(piece.data.cast(), piece.length);
            (*data.cast::<Vec<u8>>()).extend_from_slice(piece);
        }
    }
}

impl Llvm {
    pub fn new(target: LlvmTarget) -> Self {
        let [skipped, shielded] =
            [&target.skipped_passes, &target.shielded_passes].map(|it| it.join(" "));
        let [triple, processor, features, skipped, shielded] = [
            &target.triple,
            &target.processor,
            &target.features,
            &skipped,
            &shielded,
        ]
        .map(|it| c_string(it));
        let raw = unsafe {
            loomLlvmCreate(
                triple.as_ptr(),
                processor.as_ptr(),
                features.as_ptr(),
                skipped.as_ptr(),
                shielded.as_ptr(),
            )
        };
        Self {
            raw,
            target,
            modules: 0,
        }
    }

    fn is_broken(&self) -> bool {
        unsafe { loomLlvmIsBroken(self.raw) }
    }

    /// Runs a step of the shim, unless an earlier one has left LLVM in an unknown state.
    fn step(&mut self, step: impl FnOnce(*mut LoomLlvm) -> bool) -> Result<(), LlvmError> {
        if !self.is_broken() && step(self.raw) {
            return Ok(());
        }
        let mut message = Vec::<u8>::new();
        unsafe { append(loomLlvmError(self.raw), (&raw mut message).cast()) };
        Err(LlvmError(
            String::from_utf8_lossy(&message).trim().to_owned(),
        ))
    }

    /// Translates a module in the llvm dialect, which the other steps then work on.
    pub fn translate(&mut self, module: Op) -> Result<(), Diagnostics> {
        if self.is_broken() || self.modules == MODULES_PER_CONTEXT {
            *self = Self::new(self.target.clone());
        }
        self.modules += 1;
        let (result, mut diagnostics) = capture_diagnostics(module.ctx(), || {
            self.step(|llvm| unsafe { loomLlvmTranslate(llvm, module.raw()) })
        });
        result.map_err(|error| {
            diagnostics.extend(Diagnostics::from(error).0);
            Diagnostics(diagnostics)
        })
    }

    /// Marks each loop that calls `lanes` as parallel, and turns each call of `fault` into a return of
    /// its argument.
    pub fn resolve_cpu_markers(&mut self, lanes: &str, fault: &str) {
        let [lanes, fault] = [lanes, fault].map(c_string);
        unsafe { loomResolveCpuMarkers(loomLlvmModule(self.raw), lanes.as_ptr(), fault.as_ptr()) }
    }

    /// In functions that have a line table, keeps an instruction that has lost its line from taking
    /// that of the one before it.
    pub fn mark_unknown_lines(&mut self) {
        self.for_each_function(|function| function.mark_unknown_lines());
    }

    pub fn triple(&self) -> &str {
        &self.target.triple
    }

    /// The names of the module's functions and variables.
    pub fn symbols(&self) -> Vec<String> {
        let mut names = Vec::new();
        self.rename_symbols(|name| {
            names.push(name.to_owned());
            None
        });
        names
    }

    /// Gives each function and variable the name that `rename` has for it, if any.
    pub fn rename_symbols(&self, mut rename: impl FnMut(&str) -> Option<String>) {
        let module = self.module();
        let functions = module.get_functions().map(|it| it.as_global_value());
        for symbol in functions.chain(module.get_globals()) {
            if let Some(name) = rename(&symbol.get_name().to_string_lossy()) {
                symbol.set_name(&name);
            }
        }
    }

    /// The shim owns the module. inkwell's handle holds nothing else that needs dropping.
    fn module(&self) -> ManuallyDrop<Module<'_>> {
        ManuallyDrop::new(unsafe { Module::new(loomLlvmModule(self.raw).cast()) })
    }

    pub fn set_module_flag(&mut self, key: &str, number: u32) {
        let module = self.module();
        let number = (module.get_context().i32_type()).const_int(number.into(), false);
        module.add_basic_value_flag(key, FlagBehavior::Error, number);
    }

    /// Lets `visit` change each function of the module that has a body.
    pub fn for_each_function(&mut self, visit: impl FnMut(Function)) {
        let module = self.module();
        let functions = Function::all_in(&module, unsafe { loomLlvmMachine(self.raw) });
        functions.into_iter().for_each(visit);
    }

    /// Runs a pipeline in the syntax of `opt -passes`.
    pub fn optimize(&mut self, pipeline: &str) -> Result<(), LlvmError> {
        let pipeline = c_string(pipeline);
        self.step(|llvm| unsafe { loomLlvmOptimize(llvm, pipeline.as_ptr()) })
    }

    /// Code generation changes the module, so it is the last step.
    pub fn emit(&mut self, output: Output) -> Result<Vec<u8>, LlvmError> {
        let output = match output {
            Output::Object => LoomOutputObject,
            Output::Assembly => LoomOutputAssembly,
            Output::Text => LoomOutputText,
            Output::Bitcode => LoomOutputBitcode,
        };
        let mut bytes = Vec::<u8>::new();
        let data = (&raw mut bytes).cast();
        self.step(|llvm| unsafe { loomLlvmEmit(llvm, output, Some(append), data) })?;
        Ok(bytes)
    }
}

impl Drop for Llvm {
    fn drop(&mut self) {
        unsafe { loomLlvmDestroy(self.raw) }
    }
}

/// Links ELF files into a shared one, with more `flags` of `ld.lld`.
pub fn link_shared(inputs: &[&[u8]], flags: &[&str]) -> Result<Vec<u8>, LlvmError> {
    link(inputs, &[&["ld.lld", "-shared"], flags].concat())
}

/// Makes a WebAssembly module of an object, with `flags` of `wasm-ld`.
pub fn link_wasm(object: &[u8], flags: &[&str]) -> Result<Vec<u8>, LlvmError> {
    link(&[object], &[&["wasm-ld"], flags].concat())
}

/// Calls from several threads take turns.
fn link(inputs: &[&[u8]], command: &[&str]) -> Result<Vec<u8>, LlvmError> {
    let inputs: Vec<_> = inputs.iter().map(string_ref).collect();
    let (count, command) = (inputs.len() as isize, c_string(&command.join(" ")));
    let mut bytes = Vec::<u8>::new();
    let data = (&raw mut bytes).cast();
    match unsafe { loomLink(inputs.as_ptr(), count, command.as_ptr(), Some(append), data) } {
        true => Ok(bytes),
        false => Err(LlvmError(String::from_utf8_lossy(&bytes).trim().to_owned())),
    }
}
