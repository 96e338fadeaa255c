//! The part of the HIP runtime API that the `hip` device uses, loaded at run time.

use super::{
    library::{Handle, Library, functions, text},
    stopwatch::{Events, Stopwatch},
};
use crate::{
    Error, Result,
    driver::{Driver, Identity, Load, Start, in_order},
};
use loom_processors::amd;
use std::{
    cell::{Cell, RefCell},
    env,
    ffi::{CStr, CString, c_char, c_int, c_uint, c_void},
    mem, ptr,
    time::Duration,
};

/// Names the library to load in the place of the system's.
const LIBRARY_VARIABLE: &str = "LOOM_HIP_LIBRARY";
const LIBRARY_NAMES: [&str; 3] = ["libamdhip64.so", "libamdhip64.so.7", "libamdhip64.so.6"];

const ERROR_NO_DEVICE: Status = 100;
const HOST_TO_DEVICE: c_int = 1;
const DEVICE_TO_HOST: c_int = 2;
const LAUNCH_BUFFER_POINTER: usize = 1;
const LAUNCH_BUFFER_SIZE: usize = 2;
const LAUNCH_END: usize = 3;

type Status = c_int;

/// `hipDeviceProp_tR0600`, whose layout HIP fixed in version 6.
#[repr(C, align(8))]
struct Properties {
    name: [u8; 256],
    _identity: [u8; 40],
    shared_bytes_per_block: usize,
    _registers: [u8; 20],
    max_threads: [c_uint; 3],
    max_grid: [c_uint; 3],
    _between: [u8; 812],
    architecture: [u8; 256],
    _after: [u8; 56],
}

functions! {
    Calls:
    init = c"hipInit"(c_uint) -> Status;
    error_string = c"hipGetErrorString"(Status) -> *const c_char;
    device_count = c"hipGetDeviceCount"(*mut c_int) -> Status;
    set_device = c"hipSetDevice"(c_int) -> Status;
    properties = c"hipGetDevicePropertiesR0600"(*mut Properties, c_int) -> Status;
    malloc = c"hipMalloc"(*mut Handle, usize) -> Status;
    free = c"hipFree"(Handle) -> Status;
    memcpy = c"hipMemcpy"(Handle, *const c_void, usize, c_int) -> Status;
    load = c"hipModuleLoadData"(*mut Handle, *const c_void) -> Status;
    unload = c"hipModuleUnload"(Handle) -> Status;
    function = c"hipModuleGetFunction"(*mut Handle, Handle, *const c_char) -> Status;
    launch = c"hipModuleLaunchKernel"(
        Handle, c_uint, c_uint, c_uint, c_uint, c_uint, c_uint, c_uint, Handle, *mut Handle,
        *mut Handle
    ) -> Status;
    synchronize = c"hipDeviceSynchronize"() -> Status;
    create_event = c"hipEventCreate"(*mut Handle) -> Status;
    destroy_event = c"hipEventDestroy"(Handle) -> Status;
    record_event = c"hipEventRecord"(Handle, Handle) -> Status;
    elapsed = c"hipEventElapsedTime"(*mut f32, Handle, Handle) -> Status;
}

fn open_library() -> Result<Library> {
    let rocm = env::var("ROCM_PATH").unwrap_or_else(|_| "/opt/rocm".into());
    let names = LIBRARY_NAMES.map(|name| [name.into(), format!("{rocm}/lib/{name}")]);
    let what = "the HIP runtime (libamdhip64.so)";
    Library::find(LIBRARY_VARIABLE, names.as_flattened(), what).map_err(|cause| no_gpu(&cause))
}

fn no_gpu(reason: &str) -> Error {
    Error::Device(format!(
        "no AMD GPU: {reason}; the `cpu` and `emulator` devices need none"
    ))
}

impl Calls {
    fn describe(&self, status: Status) -> String {
        let text = unsafe { CStr::from_ptr((self.error_string)(status)) };
        text.to_string_lossy().into_owned()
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
    /// HIP does not promise to copy the code object.
    _image: Vec<u8>,
}

pub(super) struct Hip {
    calls: Calls,
    functions: RefCell<Vec<Option<Function>>>,
    stopwatch: Stopwatch,
    stream: Cell<usize>,
}

impl Hip {
    /// Loads the runtime and selects its first device.
    pub fn open() -> Result<Self> {
        let hip = Calls::bind(&open_library()?).map_err(|name| {
            Error::Device(format!(
                "the HIP runtime lacks `{name}`: it must be of ROCm 6 or later"
            ))
        })?;
        let mut count = 0;
        let status = match unsafe { (hip.init)(0) } {
            0 => unsafe { (hip.device_count)(&mut count) },
            failure => failure,
        };
        match status {
            0 if count > 0 => {}
            0 | ERROR_NO_DEVICE => return Err(no_gpu("the HIP runtime finds no device")),
            _ => return Err(no_gpu(&format!("HIP says \"{}\"", hip.describe(status)))),
        }
        hip.check("hipSetDevice", unsafe { (hip.set_device)(0) })?;
        Ok(Self {
            calls: hip,
            functions: RefCell::default(),
            stopwatch: Stopwatch::default(),
            stream: Cell::new(0),
        })
    }
}

impl Events for Hip {
    fn create(&self) -> Result<Handle> {
        let mut event = ptr::null_mut();
        let status = unsafe { (self.calls.create_event)(&mut event) };
        self.calls.check("hipEventCreate", status)?;
        Ok(event)
    }

    fn record(&self, event: Handle) -> Result<()> {
        let status = unsafe { (self.calls.record_event)(event, self.stream.get() as Handle) };
        self.calls.check("hipEventRecord", status)
    }

    fn milliseconds(&self, start: Handle, end: Handle) -> Result<f32> {
        let mut milliseconds = 0.0;
        let status = unsafe { (self.calls.elapsed)(&mut milliseconds, start, end) };
        self.calls.check("hipEventElapsedTime", status)?;
        Ok(milliseconds)
    }
}

impl Driver for Hip {
    fn identify(&self) -> Result<Identity> {
        let mut properties: Properties = unsafe { mem::zeroed() };
        let status = unsafe { (self.calls.properties)(&mut properties, 0) };
        self.calls.check("hipGetDeviceProperties", status)?;
        // It has its features, as in `gfx942:xnack-`.
        let architecture = text(&properties.architecture);
        let name = architecture.split(':').next().unwrap_or_default();
        Ok(Identity {
            description: format!("{} ({architecture})", text(&properties.name)),
            processor: (amd::for_architecture(name).map_or(name, |it| it.name)).into(),
            max_workgroup_count: properties.max_grid,
            max_workgroup_size: properties.max_threads,
            max_workgroup_storage_bytes: properties.shared_bytes_per_block as u64,
            devices: 1,
        })
    }

    fn use_stream(&self, stream: usize) -> Result<()> {
        self.stream.set(stream);
        let status = unsafe { (self.calls.set_device)(0) };
        self.calls.check("hipSetDevice", status)
    }

    fn allocate(&self, length: usize) -> Result<u64> {
        let mut address = ptr::null_mut();
        let status = unsafe { (self.calls.malloc)(&mut address, length) };
        self.calls.check("hipMalloc", status)?;
        Ok(address as u64)
    }

    fn free(&self, address: u64) {
        unsafe { (self.calls.free)(address as Handle) };
    }

    fn upload(&self, address: u64, bytes: &[u8]) -> Result<()> {
        let (target, source) = (address as Handle, bytes.as_ptr().cast());
        in_order(self, self.stream.get(), || {
            let status =
                unsafe { (self.calls.memcpy)(target, source, bytes.len(), HOST_TO_DEVICE) };
            self.calls.check("hipMemcpy", status)
        })
    }

    fn download(&self, address: u64, bytes: &mut [u8]) -> Result<()> {
        let (target, source) = (bytes.as_mut_ptr().cast(), address as Handle);
        in_order(self, self.stream.get(), || {
            let status =
                unsafe { (self.calls.memcpy)(target, source, bytes.len(), DEVICE_TO_HOST) };
            self.calls.check("hipMemcpy", status)
        })
    }

    /// A code object says how much workgroup memory it has.
    fn load(&self, code: &[u8], kernel: Load) -> Result<usize> {
        let name = CString::new(kernel.name).map_err(|error| Error::Input(error.to_string()))?;
        let (hip, image) = (&self.calls, code.to_vec());
        let (mut module, mut function) = (ptr::null_mut(), ptr::null_mut());
        let status = unsafe { (hip.load)(&mut module, image.as_ptr().cast()) };
        hip.check("hipModuleLoadData", status)?;
        let status = unsafe { (hip.function)(&mut function, module, name.as_ptr()) };
        hip.check("hipModuleGetFunction", status).inspect_err(|_| {
            unsafe { (hip.unload)(module) };
        })?;
        let mut functions = self.functions.borrow_mut();
        functions.push(Some(Function {
            module,
            function,
            _image: image,
        }));
        Ok(functions.len() - 1)
    }

    fn unload(&self, kernel: usize) {
        if let Some(loaded) = self.functions.borrow_mut()[kernel].take() {
            unsafe { (self.calls.synchronize)() };
            unsafe { (self.calls.unload)(loaded.module) };
        }
    }

    fn launch(&self, mut start: Start) -> Result<()> {
        let functions = self.functions.borrow();
        let loaded = functions[start.kernel].as_ref().expect("it is loaded");
        let mut length = start.segment.len();
        let mut extra = [
            LAUNCH_BUFFER_POINTER as Handle,
            start.segment.as_mut_ptr().cast(),
            LAUNCH_BUFFER_SIZE as Handle,
            (&raw mut length).cast(),
            LAUNCH_END as Handle,
        ];
        let ([x, y, z], [width, height, depth]) = (start.counts, start.size);
        let (dynamic_storage, stream, parameters) =
            (0, self.stream.get() as Handle, ptr::null_mut());
        let status = unsafe {
            (self.calls.launch)(
                loaded.function,
                x,
                y,
                z,
                width,
                height,
                depth,
                dynamic_storage,
                stream,
                parameters,
                extra.as_mut_ptr(),
            )
        };
        self.calls.check("hipModuleLaunchKernel", status)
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

impl Drop for Hip {
    fn drop(&mut self) {
        for event in self.stopwatch.events() {
            unsafe { (self.calls.destroy_event)(event) };
        }
    }
}
