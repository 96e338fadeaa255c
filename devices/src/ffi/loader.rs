//! Runs compiled code in this process. This is the foreign interface to that code.

use loom_core::{Span, cpu_symbols as symbols};
use std::{
    ffi::{CStr, c_char, c_void},
    fmt, mem,
    ops::Range,
    ptr::{self, NonNull},
    sync::Arc,
};

/// Code in this process. An address is valid as long as `self`.
pub trait Symbols: Send + Sync {
    fn lookup(&self, name: &str) -> Result<NonNull<u8>, String>;
}

/// Brings code into this process, and runs its initializers. Its deinitializers run when it is dropped.
pub type Loader = fn(&[u8]) -> Result<Box<dyn Symbols>, String>;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum LoadError {
    #[error("the CPU object cannot be loaded: {0}")]
    Object(String),
    #[error("`{name}` cannot be loaded from the CPU object: {cause}")]
    Symbol { name: String, cause: String },
}

/// Why a kernel or a function stopped: a failed assertion, or a barrier that not all reached.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub struct Fault {
    pub span: Option<Span>,
    pub message: String,
    /// Zeros for a function.
    pub workgroup: [u32; 3],
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        if let Some(span) = &self.span {
            write!(f, "{span}: ")?;
        }
        f.write_str(&self.message)
    }
}

impl Fault {
    /// Reads what compiled code returns: null, or `[FILE:LINE:COLUMN: ]MESSAGE`.
    unsafe fn check(text: *const c_char, workgroup: impl FnOnce() -> [u32; 3]) -> Result<(), Self> {
        if text.is_null() {
            return Ok(());
        }
        let text = unsafe { CStr::from_ptr(text) }.to_string_lossy();
        let located = text.match_indices(": ").find_map(|(at, _)| {
            let mut parts = text[..at].rsplitn(3, ':');
            let (column, line) = (parts.next()?.parse().ok()?, parts.next()?.parse().ok()?);
            let file = parts.next()?.into();
            Some((
                Some(Span {
                    file,
                    line,
                    column,
                    end_line: line,
                    end_column: column,
                }),
                &text[at + 2..],
            ))
        });
        let (span, message) = located.unwrap_or((None, &text));
        Err(Self {
            span,
            message: message.into(),
            workgroup: workgroup(),
        })
    }
}

/// An object that was compiled for this machine.
#[derive(Clone)]
pub struct Library(Arc<dyn Symbols>);

impl Library {
    pub fn load(loader: Loader, object: &[u8]) -> Result<Self, LoadError> {
        Ok(Self(loader(object).map_err(LoadError::Object)?.into()))
    }

    fn symbol(&self, name: &str, symbol: fn(&str) -> String) -> Result<*mut u8, LoadError> {
        let address = self.0.lookup(&symbol(name));
        Ok(address
            .map_err(|cause| LoadError::Symbol {
                name: name.into(),
                cause,
            })?
            .as_ptr())
    }

    /// `name` is the kernel's name in the artifact.
    pub fn kernel(&self, name: &str) -> Result<Kernel, LoadError> {
        let (entry, scratch) = (
            self.symbol(name, symbols::kernel)?,
            self.symbol(name, symbols::scratch)?,
        );
        Ok(Kernel {
            entry: unsafe { mem::transmute::<*mut u8, KernelEntry>(entry) },
            scratch_bytes: unsafe { scratch.cast::<u64>().read() } as usize,
            _library: self.clone(),
        })
    }

    pub fn function(&self, name: &str) -> Result<Function, LoadError> {
        Ok(Function {
            entry: unsafe {
                mem::transmute::<*mut u8, FunctionEntry>(self.symbol(name, symbols::words)?)
            },
            _library: self.clone(),
        })
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(C)]
pub struct Grid {
    /// The workgroups on each axis.
    pub counts: [u32; 3],
    /// The invocations of a workgroup on each axis, at most 1024 in all. A kernel whose size is
    /// fixed does not read it.
    pub size: [u32; 3],
}

#[derive(Clone, Copy)]
#[repr(C, align(256))]
struct Chunk([u64; 32]);

/// Workgroup memory, private memory and the arrays of lanes. A thread keeps one for all its runs.
#[derive(Default)]
pub struct Scratch(Vec<Chunk>);

type KernelEntry =
    unsafe extern "C" fn(*const u8, *const Grid, u64, u64, *mut Chunk) -> *const c_char;

#[derive(Clone)]
pub struct Kernel {
    entry: KernelEntry,
    scratch_bytes: usize,
    _library: Library,
}

impl Kernel {
    /// Runs some workgroups of the grid, one after another. They are numbered with x fastest.
    ///
    /// # Safety
    /// `arguments` is laid out as its interface says, and the kernel accesses only memory
    /// that is valid. `workgroups` lies in the grid.
    pub unsafe fn run(
        &self,
        arguments: &[u8],
        grid: &Grid,
        workgroups: Range<u64>,
        scratch: &mut Scratch,
    ) -> Result<(), Fault> {
        let chunks = self.scratch_bytes.div_ceil(size_of::<Chunk>());
        if scratch.0.len() < chunks {
            scratch.0.resize(chunks, Chunk([0; 32]));
        }
        let Range { start, end } = workgroups;
        unsafe {
            let fault = (self.entry)(arguments.as_ptr(), grid, start, end, scratch.0.as_mut_ptr());
            Fault::check(fault, || {
                let (flat, [x, y, _]) = (scratch.0[0].0[0], grid.counts.map(u64::from));
                [flat % x, flat / x % y, flat / x / y].map(|id| id as u32)
            })
        }
    }
}

/// The buffers that a call of a function allocated. They are freed with it.
#[repr(C)]
pub struct Storage {
    /// From `malloc`. Each starts with the address of the next.
    blocks: *mut c_void,
}

unsafe impl Send for Storage {}

impl Drop for Storage {
    fn drop(&mut self) {
        unsafe extern "C" {
            fn free(block: *mut c_void);
        }
        while !self.blocks.is_null() {
            unsafe {
                let next = self.blocks.cast::<*mut c_void>().read();
                free(mem::replace(&mut self.blocks, next));
            }
        }
    }
}

type FunctionEntry = unsafe extern "C" fn(*mut Storage, *const u64, *mut u64) -> *const c_char;

#[derive(Clone)]
pub struct Function {
    entry: FunctionEntry,
    _library: Library,
}

impl Function {
    /// A scalar is one word, which holds its bits. A vector is one word for each element. A buffer
    /// or a view is two: its address and its length in bytes.
    ///
    /// # Safety
    /// The slices have the words of the function's signature, and the function accesses only memory
    /// that is valid.
    pub unsafe fn call(&self, arguments: &[u64], results: &mut [u64]) -> Result<Storage, Fault> {
        let mut storage = Storage {
            blocks: ptr::null_mut(),
        };
        unsafe {
            Fault::check(
                (self.entry)(&mut storage, arguments.as_ptr(), results.as_mut_ptr()),
                || [0; 3],
            )?
        };
        Ok(storage)
    }
}
