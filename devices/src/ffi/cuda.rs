//! The part of the CUDA driver API that the `cuda` device uses, loaded at run time.

use super::{
    library::{Handle, Library, functions, text},
    stopwatch::{Events, Stopwatch},
};
use crate::{
    Error, Result,
    driver::{Driver, Identity, Load, Start, in_order},
};
use loom_processors::nvidia;
use std::{
    cell::{Cell, RefCell},
    ffi::{CStr, CString, c_char, c_int, c_uint, c_void},
    ptr,
    time::Duration,
};

/// Names the library to load in the place of the system's.
const LIBRARY_VARIABLE: &str = "LOOM_CUDA_LIBRARY";
const LIBRARY_NAME: &str = "libcuda.so.1";

const ERROR_NO_DEVICE: Status = 100;
const ATTRIBUTES_OF_CAPABILITY: [c_int; 2] = [75, 76];
const ATTRIBUTES_OF_BLOCK_LIMITS: [c_int; 3] = [2, 3, 4];
const ATTRIBUTES_OF_GRID_LIMITS: [c_int; 3] = [5, 6, 7];
const ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN: c_int = 97;
const JIT_ERROR_LOG_BUFFER: c_int = 5;
const JIT_ERROR_LOG_BUFFER_SIZE_BYTES: c_int = 6;
const FUNCTION_MAX_DYNAMIC_SHARED_SIZE_BYTES: c_int = 8;

type Status = c_int;
type Address = u64;

functions! {
    Calls:
    init = c"cuInit"(c_uint) -> Status;
    error_string = c"cuGetErrorString"(Status, *mut *const c_char) -> Status;
    device_count = c"cuDeviceGetCount"(*mut c_int) -> Status;
    device = c"cuDeviceGet"(*mut c_int, c_int) -> Status;
    device_name = c"cuDeviceGetName"(*mut c_char, c_int, c_int) -> Status;
    device_attribute = c"cuDeviceGetAttribute"(*mut c_int, c_int, c_int) -> Status;
    retain_context = c"cuDevicePrimaryCtxRetain"(*mut Handle, c_int) -> Status;
    release_context = c"cuDevicePrimaryCtxRelease_v2"(c_int) -> Status;
    set_context = c"cuCtxSetCurrent"(Handle) -> Status;
    allocate = c"cuMemAlloc_v2"(*mut Address, usize) -> Status;
    free = c"cuMemFree_v2"(Address) -> Status;
    upload = c"cuMemcpyHtoD_v2"(Address, *const c_void, usize) -> Status;
    download = c"cuMemcpyDtoH_v2"(Handle, Address, usize) -> Status;
    load = c"cuModuleLoadDataEx"(*mut Handle, *const c_void, c_uint, *mut c_int, *mut Handle) -> Status;
    unload = c"cuModuleUnload"(Handle) -> Status;
    function = c"cuModuleGetFunction"(*mut Handle, Handle, *const c_char) -> Status;
    set_attribute = c"cuFuncSetAttribute"(Handle, c_int, c_int) -> Status;
    launch = c"cuLaunchKernel"(
        Handle, c_uint, c_uint, c_uint, c_uint, c_uint, c_uint, c_uint, Handle, *mut Handle,
        *mut Handle
    ) -> Status;
    synchronize = c"cuCtxSynchronize"() -> Status;
    create_event = c"cuEventCreate"(*mut Handle, c_uint) -> Status;
    destroy_event = c"cuEventDestroy_v2"(Handle) -> Status;
    record_event = c"cuEventRecord"(Handle, Handle) -> Status;
    elapsed = c"cuEventElapsedTime"(*mut f32, Handle, Handle) -> Status;
}

fn no_gpu(reason: &str) -> Error {
    Error::Device(format!(
        "no NVIDIA GPU: {reason}; the `cpu` device needs none"
    ))
}

impl Calls {
    fn open() -> Result<Self> {
        let what = format!("the CUDA driver ({LIBRARY_NAME})");
        let library = Library::find(LIBRARY_VARIABLE, &[LIBRARY_NAME.into()], &what);
        let library = library.map_err(|cause| no_gpu(&cause))?;
        Self::bind(&library).map_err(|name| {
            Error::Device(format!(
                "the CUDA driver lacks `{name}`: it must be of CUDA 11 or later"
            ))
        })
    }

    fn describe(&self, status: Status) -> String {
        let mut text = ptr::null();
        match unsafe { (self.error_string)(status, &mut text) } {
            0 => unsafe { CStr::from_ptr(text) }
                .to_string_lossy()
                .into_owned(),
            _ => format!("error {status}"),
        }
    }

    fn check(&self, call: &str, status: Status) -> Result<()> {
        match status {
            0 => Ok(()),
            _ => Err(Error::Device(format!("{call}: {}", self.describe(status)))),
        }
    }
}

/// A kernel on the GPU, and the module that holds it.
struct Function {
    module: Handle,
    function: Handle,
    dynamic_storage: c_uint,
}

/// The primary context of the first GPU, current on the thread that opened it.
pub(super) struct Cuda {
    calls: Calls,
    device: c_int,
    context: Handle,
    functions: RefCell<Vec<Option<Function>>>,
    stopwatch: Stopwatch,
    stream: Cell<usize>,
}

impl Cuda {
    pub fn open() -> Result<Self> {
        let driver = Calls::open()?;
        let mut count = 0;
        let status = match unsafe { (driver.init)(0) } {
            0 => unsafe { (driver.device_count)(&mut count) },
            failure => failure,
        };
        match status {
            0 if count > 0 => {}
            0 | ERROR_NO_DEVICE => return Err(no_gpu("the CUDA driver finds no device")),
            _ => {
                return Err(no_gpu(&format!(
                    "CUDA says \"{}\"",
                    driver.describe(status)
                )));
            }
        }
        let (mut device, mut context) = (0, ptr::null_mut());
        driver.check("cuDeviceGet", unsafe { (driver.device)(&mut device, 0) })?;
        let status = unsafe { (driver.retain_context)(&mut context, device) };
        driver.check("cuDevicePrimaryCtxRetain", status)?;
        let cuda = Self {
            calls: driver,
            device,
            context,
            functions: RefCell::default(),
            stopwatch: Stopwatch::default(),
            stream: Cell::new(0),
        };
        cuda.use_stream(0)?;
        Ok(cuda)
    }

    fn attributes<const N: usize>(&self, wanted: [c_int; N]) -> Result<[u32; N]> {
        let mut values = [0; N];
        for (value, attribute) in values.iter_mut().zip(wanted) {
            let status = unsafe { (self.calls.device_attribute)(value, attribute, self.device) };
            self.calls.check("cuDeviceGetAttribute", status)?;
        }
        Ok(values.map(c_int::cast_unsigned))
    }

    /// The driver assembles `ptx`.
    fn load_module(&self, ptx: &CStr) -> Result<Handle> {
        let (driver, mut module, mut log) = (&self.calls, ptr::null_mut(), [0u8; 4096]);
        let mut options = [JIT_ERROR_LOG_BUFFER, JIT_ERROR_LOG_BUFFER_SIZE_BYTES];
        let mut values = [log.as_mut_ptr().cast(), log.len() as Handle];
        let (options, values) = (options.as_mut_ptr(), values.as_mut_ptr());
        let status = unsafe { (driver.load)(&mut module, ptx.as_ptr().cast(), 2, options, values) };
        if status != 0 {
            let message = format!(
                "cuModuleLoadDataEx: {}\n{}",
                driver.describe(status),
                text(&log)
            );
            return Err(Error::Device(message.trim_end().into()));
        }
        Ok(module)
    }

    fn find_function(&self, module: Handle, name: &CStr, dynamic_storage: u32) -> Result<Handle> {
        let (driver, mut function) = (&self.calls, ptr::null_mut());
        let status = unsafe { (driver.function)(&mut function, module, name.as_ptr()) };
        driver.check("cuModuleGetFunction", status)?;
        if dynamic_storage > 0 {
            let limit = FUNCTION_MAX_DYNAMIC_SHARED_SIZE_BYTES;
            let status =
                unsafe { (driver.set_attribute)(function, limit, dynamic_storage.cast_signed()) };
            driver.check("cuFuncSetAttribute", status)?;
        }
        Ok(function)
    }
}

impl Events for Cuda {
    fn create(&self) -> Result<Handle> {
        let mut event = ptr::null_mut();
        let status = unsafe { (self.calls.create_event)(&mut event, 0) };
        self.calls.check("cuEventCreate", status)?;
        Ok(event)
    }

    fn record(&self, event: Handle) -> Result<()> {
        let status = unsafe { (self.calls.record_event)(event, self.stream.get() as Handle) };
        self.calls.check("cuEventRecord", status)
    }

    fn milliseconds(&self, start: Handle, end: Handle) -> Result<f32> {
        let mut milliseconds = 0.0;
        let status = unsafe { (self.calls.elapsed)(&mut milliseconds, start, end) };
        self.calls.check("cuEventElapsedTime", status)?;
        Ok(milliseconds)
    }
}

impl Driver for Cuda {
    fn identify(&self) -> Result<Identity> {
        let mut name = [0u8; 256];
        let (start, length) = (name.as_mut_ptr().cast(), name.len() as c_int);
        let status = unsafe { (self.calls.device_name)(start, length, self.device) };
        self.calls.check("cuDeviceGetName", status)?;
        let [major, minor] = self.attributes(ATTRIBUTES_OF_CAPABILITY)?;
        let description = format!("{} (compute capability {major}.{minor})", text(&name));
        let processor = nvidia::for_capability(major, minor).ok_or_else(|| {
            Error::Device(format!("{description} is older than every NVIDIA target"))
        })?;
        let [storage] = self.attributes([ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN])?;
        Ok(Identity {
            description,
            processor: processor.name.into(),
            max_workgroup_count: self.attributes(ATTRIBUTES_OF_GRID_LIMITS)?,
            max_workgroup_size: self.attributes(ATTRIBUTES_OF_BLOCK_LIMITS)?,
            max_workgroup_storage_bytes: storage.into(),
            devices: 1,
        })
    }

    fn use_stream(&self, stream: usize) -> Result<()> {
        self.stream.set(stream);
        let status = unsafe { (self.calls.set_context)(self.context) };
        self.calls.check("cuCtxSetCurrent", status)
    }

    fn allocate(&self, length: usize) -> Result<u64> {
        let mut address = 0;
        let status = unsafe { (self.calls.allocate)(&mut address, length) };
        self.calls.check("cuMemAlloc", status)?;
        Ok(address)
    }

    fn free(&self, address: u64) {
        unsafe { (self.calls.free)(address) };
    }

    fn upload(&self, address: u64, bytes: &[u8]) -> Result<()> {
        in_order(self, self.stream.get(), || {
            let status =
                unsafe { (self.calls.upload)(address, bytes.as_ptr().cast(), bytes.len()) };
            self.calls.check("cuMemcpyHtoD", status)
        })
    }

    fn download(&self, address: u64, bytes: &mut [u8]) -> Result<()> {
        let target = bytes.as_mut_ptr().cast();
        in_order(self, self.stream.get(), || {
            let status = unsafe { (self.calls.download)(target, address, bytes.len()) };
            self.calls.check("cuMemcpyDtoH", status)
        })
    }

    fn load(&self, code: &[u8], kernel: Load) -> Result<usize> {
        let (name, dynamic_storage) = (kernel.name, kernel.dynamic_storage);
        let terminated =
            |text: &[u8]| CString::new(text).map_err(|it| Error::Input(it.to_string()));
        let (ptx, name) = (terminated(code)?, terminated(name.as_bytes())?);
        let module = self.load_module(&ptx)?;
        let function = (self.find_function(module, &name, dynamic_storage)).inspect_err(|_| {
            unsafe { (self.calls.unload)(module) };
        })?;
        let mut functions = self.functions.borrow_mut();
        functions.push(Some(Function {
            module,
            function,
            dynamic_storage,
        }));
        Ok(functions.len() - 1)
    }

    fn unload(&self, kernel: usize) {
        if let Some(loaded) = self.functions.borrow_mut()[kernel].take() {
            unsafe { (self.calls.synchronize)() };
            unsafe { (self.calls.unload)(loaded.module) };
        }
    }

    fn launch(&self, start: Start) -> Result<()> {
        let functions = self.functions.borrow();
        let loaded = functions[start.kernel].as_ref().expect("it is loaded");
        let parameter = |offset: &u32| start.segment[*offset as usize..].as_ptr() as Handle;
        let mut parameters = Vec::from_iter(start.offsets.iter().map(parameter));
        let ([x, y, z], [width, height, depth]) = (start.counts, start.size);
        let (stream, extra) = (self.stream.get() as Handle, ptr::null_mut());
        let status = unsafe {
            (self.calls.launch)(
                loaded.function,
                x,
                y,
                z,
                width,
                height,
                depth,
                loaded.dynamic_storage,
                stream,
                parameters.as_mut_ptr(),
                extra,
            )
        };
        self.calls.check("cuLaunchKernel", status)
    }

    fn synchronize(&self) -> Result<()> {
        match unsafe { (self.calls.synchronize)() } {
            0 => Ok(()),
            status => Err(Error::fault(self.calls.describe(status))),
        }
    }

    fn start_clock(&self) -> Result<()> {
        self.stopwatch.start(self)
    }

    fn stop_clock(&self) -> Result<Duration> {
        self.stopwatch.stop(self, || self.synchronize())
    }
}

impl Drop for Cuda {
    fn drop(&mut self) {
        for event in self.stopwatch.events() {
            unsafe { (self.calls.destroy_event)(event) };
        }
        unsafe { (self.calls.release_context)(self.device) };
    }
}
