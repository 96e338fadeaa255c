//! The part of the CUDA driver API that the `cuda` device uses, loaded at run time.

use super::{
    library::{Handle, Library, functions, text},
    memory::GpuMemory,
};
use crate::{Error, Result};
use std::{
    env,
    ffi::{CStr, CString, c_char, c_int, c_uint, c_void},
    ptr,
    rc::Rc,
};

/// Names the library to load in the place of the system's.
const LIBRARY_VARIABLE: &str = "LOOM_CUDA_LIBRARY";
const LIBRARY_NAME: &str = "libcuda.so.1";

const ERROR_NO_DEVICE: Status = 100;
const ATTRIBUTES_OF_CAPABILITY: [c_int; 2] = [75, 76];
const JIT_ERROR_LOG_BUFFER: c_int = 5;
const JIT_ERROR_LOG_BUFFER_SIZE_BYTES: c_int = 6;
const FUNCTION_MAX_DYNAMIC_SHARED_SIZE_BYTES: c_int = 8;

type Status = c_int;
type Address = u64;

functions! {
    Driver:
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
}

fn no_gpu(reason: &str) -> Error {
    Error::Device(format!(
        "no NVIDIA GPU: {reason}; the `cpu` device needs none"
    ))
}

impl Driver {
    fn open() -> Result<Self> {
        let (name, reason) = match env::var(LIBRARY_VARIABLE) {
            Ok(name) => (
                name.clone(),
                format!("{LIBRARY_VARIABLE} is `{name}`, which does not load"),
            ),
            Err(_) => (
                LIBRARY_NAME.into(),
                format!("the CUDA driver ({LIBRARY_NAME}) is not installed"),
            ),
        };
        let library = Library::open(&name).ok_or_else(|| no_gpu(&reason))?;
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

/// The primary context of the first GPU, current on the thread that opened it.
pub(crate) struct Cuda {
    driver: Driver,
    device: c_int,
}

impl Cuda {
    pub fn open() -> Result<Rc<Self>> {
        let driver = Driver::open()?;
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
        let cuda = Self { driver, device };
        let status = unsafe { (cuda.driver.set_context)(context) };
        cuda.driver.check("cuCtxSetCurrent", status)?;
        Ok(Rc::new(cuda))
    }

    /// The product's name, and the major and minor compute capability.
    pub fn identify(&self) -> Result<(String, [u32; 2])> {
        let (driver, mut name, mut capability) = (&self.driver, [0u8; 256], [0; 2]);
        let (start, length) = (name.as_mut_ptr().cast(), name.len() as c_int);
        let status = unsafe { (driver.device_name)(start, length, self.device) };
        driver.check("cuDeviceGetName", status)?;
        for (part, attribute) in capability.iter_mut().zip(ATTRIBUTES_OF_CAPABILITY) {
            let status = unsafe { (driver.device_attribute)(part, attribute, self.device) };
            driver.check("cuDeviceGetAttribute", status)?;
        }
        Ok((text(&name), capability.map(c_int::cast_unsigned)))
    }

    pub fn synchronize(&self) -> Result<()> {
        match unsafe { (self.driver.synchronize)() } {
            0 => Ok(()),
            status => Err(Error::fault(self.driver.describe(status))),
        }
    }
}

impl Drop for Cuda {
    fn drop(&mut self) {
        unsafe { (self.driver.release_context)(self.device) };
    }
}

/// An allocation on the GPU.
pub(crate) struct Memory {
    cuda: Rc<Cuda>,
    address: Address,
    length: usize,
}

impl Memory {
    pub fn new(cuda: &Rc<Cuda>, length: usize) -> Result<Self> {
        let mut address = 0;
        // An empty buffer is not a null one, and code may access all 16 aligned bytes around one.
        let status =
            unsafe { (cuda.driver.allocate)(&mut address, length.max(1).next_multiple_of(16)) };
        cuda.driver.check("cuMemAlloc", status)?;
        let cuda = cuda.clone();
        Ok(Self {
            cuda,
            address,
            length,
        })
    }
}

impl GpuMemory for Memory {
    fn address(&self) -> u64 {
        self.address
    }

    fn upload(&self, bytes: &[u8]) -> Result<()> {
        assert_eq!(bytes.len(), self.length);
        let driver = &self.cuda.driver;
        let status = unsafe { (driver.upload)(self.address, bytes.as_ptr().cast(), self.length) };
        driver.check("cuMemcpyHtoD", status)
    }

    fn download(&self, bytes: &mut [u8]) -> Result<()> {
        assert_eq!(bytes.len(), self.length);
        let (driver, target) = (&self.cuda.driver, bytes.as_mut_ptr().cast());
        let status = unsafe { (driver.download)(target, self.address, self.length) };
        driver.check("cuMemcpyDtoH", status)
    }
}

impl Drop for Memory {
    fn drop(&mut self) {
        unsafe { (self.cuda.driver.free)(self.address) };
    }
}

/// A kernel on the GPU, and the module that holds it.
pub(crate) struct Function {
    cuda: Rc<Cuda>,
    module: Handle,
    function: Handle,
    dynamic_storage: c_uint,
}

impl Function {
    /// The driver assembles `ptx`. Each launch gets `dynamic_storage` bytes of shared memory.
    pub fn load(cuda: &Rc<Cuda>, ptx: &[u8], name: &str, dynamic_storage: u32) -> Result<Self> {
        let terminated =
            |text: &[u8]| CString::new(text).map_err(|it| Error::Input(it.to_string()));
        let (driver, ptx, name) = (&cuda.driver, terminated(ptx)?, terminated(name.as_bytes())?);
        let (mut module, mut log) = (ptr::null_mut(), [0u8; 4096]);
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
        let mut loaded = Self {
            cuda: cuda.clone(),
            module,
            function: ptr::null_mut(),
            dynamic_storage,
        };
        let status = unsafe { (driver.function)(&mut loaded.function, module, name.as_ptr()) };
        driver.check("cuModuleGetFunction", status)?;
        if dynamic_storage > 0 {
            let (limit, bytes) = (
                FUNCTION_MAX_DYNAMIC_SHARED_SIZE_BYTES,
                dynamic_storage.cast_signed(),
            );
            let status = unsafe { (driver.set_attribute)(loaded.function, limit, bytes) };
            driver.check("cuFuncSetAttribute", status)?;
        }
        Ok(loaded)
    }

    /// Queues a launch on the default stream. `arguments` has the bytes of each parameter.
    pub fn launch(&self, counts: [u32; 3], size: [u32; 3], arguments: &[&[u8]]) -> Result<()> {
        let mut parameters: Vec<Handle> =
            arguments.iter().map(|it| it.as_ptr() as Handle).collect();
        let ([x, y, z], [width, height, depth]) = (counts, size);
        let (driver, stream, extra) = (&self.cuda.driver, ptr::null_mut(), ptr::null_mut());
        let status = unsafe {
            (driver.launch)(
                self.function,
                x,
                y,
                z,
                width,
                height,
                depth,
                self.dynamic_storage,
                stream,
                parameters.as_mut_ptr(),
                extra,
            )
        };
        driver.check("cuLaunchKernel", status)
    }
}

impl Drop for Function {
    fn drop(&mut self) {
        unsafe { (self.cuda.driver.synchronize)() };
        unsafe { (self.cuda.driver.unload)(self.module) };
    }
}
