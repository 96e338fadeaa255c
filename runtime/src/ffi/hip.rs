//! The part of the HIP runtime API that the `hip` device uses, loaded at run time.

use super::{
    library::{Handle, Library, functions, text},
    memory::GpuMemory,
};
use crate::{Error, Result};
use std::{
    env,
    ffi::{CStr, CString, c_char, c_int, c_uint, c_void},
    mem, ptr,
    rc::Rc,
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
    _between: [u8; 904],
    architecture: [u8; 256],
    _after: [u8; 56],
}

functions! {
    Hip:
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
}

fn open_library() -> Result<Library> {
    let open = Library::open;
    if let Ok(name) = env::var(LIBRARY_VARIABLE) {
        let failed = || {
            no_gpu(&format!(
                "{LIBRARY_VARIABLE} is `{name}`, which does not load"
            ))
        };
        return open(&name).ok_or_else(failed);
    }
    let rocm = env::var("ROCM_PATH").unwrap_or_else(|_| "/opt/rocm".into());
    (LIBRARY_NAMES.iter())
        .find_map(|name| open(name).or_else(|| open(&format!("{rocm}/lib/{name}"))))
        .ok_or_else(|| no_gpu("the HIP runtime (libamdhip64.so) is not installed"))
}

fn no_gpu(reason: &str) -> Error {
    Error::Device(format!(
        "no AMD GPU: {reason}; the `cpu` and `emulator` devices need none"
    ))
}

impl Hip {
    /// Loads the runtime and selects its first device.
    pub fn open() -> Result<Rc<Self>> {
        let hip = Self::bind(&open_library()?).map_err(|name| {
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
        Ok(Rc::new(hip))
    }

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

    /// The product's name, and the architecture with its features, such as `gfx942:xnack-`.
    pub fn identify(&self) -> Result<(String, String)> {
        let mut properties: Properties = unsafe { mem::zeroed() };
        let status = unsafe { (self.properties)(&mut properties, 0) };
        self.check("hipGetDeviceProperties", status)?;
        Ok((text(&properties.name), text(&properties.architecture)))
    }

    pub fn synchronize(&self) -> Result<()> {
        match unsafe { (self.synchronize)() } {
            0 => Ok(()),
            status => Err(Error::fault(self.describe(status))),
        }
    }
}

/// An allocation on the GPU.
pub(crate) struct Memory {
    hip: Rc<Hip>,
    address: Handle,
    length: usize,
}

impl Memory {
    pub fn new(hip: &Rc<Hip>, length: usize) -> Result<Self> {
        let mut address = ptr::null_mut();
        // An empty buffer is not a null one.
        let status = unsafe { (hip.malloc)(&mut address, length.max(1)) };
        hip.check("hipMalloc", status)?;
        let hip = hip.clone();
        Ok(Self {
            hip,
            address,
            length,
        })
    }
}

impl GpuMemory for Memory {
    fn address(&self) -> u64 {
        self.address as u64
    }

    fn upload(&self, bytes: &[u8]) -> Result<()> {
        assert_eq!(bytes.len(), self.length);
        let source = bytes.as_ptr().cast();
        let status =
            unsafe { (self.hip.memcpy)(self.address, source, self.length, HOST_TO_DEVICE) };
        self.hip.check("hipMemcpy", status)
    }

    fn download(&self, bytes: &mut [u8]) -> Result<()> {
        assert_eq!(bytes.len(), self.length);
        let target = bytes.as_mut_ptr().cast();
        let status =
            unsafe { (self.hip.memcpy)(target, self.address, self.length, DEVICE_TO_HOST) };
        self.hip.check("hipMemcpy", status)
    }
}

impl Drop for Memory {
    fn drop(&mut self) {
        unsafe { (self.hip.free)(self.address) };
    }
}

/// A kernel on the GPU, and the module that holds it.
pub(crate) struct Function {
    hip: Rc<Hip>,
    module: Handle,
    function: Handle,
    /// HIP does not promise to copy the code object.
    image: Vec<u8>,
}

impl Function {
    pub fn load(hip: &Rc<Hip>, image: &[u8], name: &str) -> Result<Self> {
        let name = CString::new(name).map_err(|error| Error::Input(error.to_string()))?;
        let mut loaded = Self {
            hip: hip.clone(),
            module: ptr::null_mut(),
            function: ptr::null_mut(),
            image: image.to_vec(),
        };
        let status = unsafe { (hip.load)(&mut loaded.module, loaded.image.as_ptr().cast()) };
        hip.check("hipModuleLoadData", status)?;
        let status = unsafe { (hip.function)(&mut loaded.function, loaded.module, name.as_ptr()) };
        hip.check("hipModuleGetFunction", status)?;
        Ok(loaded)
    }

    /// Queues a launch on the default stream. `arguments` is the whole argument segment.
    pub fn launch(&self, counts: [u32; 3], size: [u32; 3], arguments: &mut [u8]) -> Result<()> {
        let mut length = arguments.len();
        let mut extra = [
            LAUNCH_BUFFER_POINTER as Handle,
            arguments.as_mut_ptr().cast(),
            LAUNCH_BUFFER_SIZE as Handle,
            (&raw mut length).cast(),
            LAUNCH_END as Handle,
        ];
        let ([x, y, z], [width, height, depth]) = (counts, size);
        let (dynamic_storage, stream, parameters) = (0, ptr::null_mut(), ptr::null_mut());
        let status = unsafe {
            (self.hip.launch)(
                self.function,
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
        self.hip.check("hipModuleLaunchKernel", status)
    }
}

impl Drop for Function {
    fn drop(&mut self) {
        if !self.module.is_null() {
            unsafe { (self.hip.synchronize)() };
            unsafe { (self.hip.unload)(self.module) };
        }
    }
}
