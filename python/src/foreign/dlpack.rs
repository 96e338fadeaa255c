//! Tensors of any library, through DLPack. The capsule is kept and not consumed, so it frees the tensor.

use super::{Queue, Tensor, not_contiguous};
use crate::element::Element;
use loom_runtime::DeviceKind;
use pyo3::{
    exceptions::{PyTypeError, PyValueError},
    ffi, intern,
    prelude::*,
    types::PyDict,
};
use std::{
    ffi::{CStr, c_void},
    fmt::Display,
    ops::Range,
    slice,
};

const MAJOR_VERSION: u32 = 1;
const READ_ONLY: u64 = 1;
const IS_COPIED: u64 = 2;
/// An element of less than a byte takes a whole one.
const IS_PADDED: u64 = 4;
/// The CPU's own memory, and that which CUDA or ROCm has pinned.
const HOST: [i32; 3] = [1, 3, 11];
/// With managed memory.
const CUDA: [i32; 2] = [2, 13];
const ROCM: i32 = 10;

/// `DLTensor`, with which a `DLManagedTensor` starts.
#[repr(C)]
struct Raw {
    data: *mut c_void,
    device_type: i32,
    device_id: i32,
    rank: i32,
    code: u8,
    bits: u8,
    lanes: u16,
    shape: *const i64,
    strides: *const i64,
    byte_offset: u64,
}

/// `DLManagedTensorVersioned`.
#[repr(C)]
struct Versioned {
    major: u32,
    _minor: u32,
    _manager: [*mut c_void; 2],
    flags: u64,
    tensor: Raw,
}

impl Raw {
    /// It is empty if `start` is null.
    unsafe fn list(&self, start: *const i64) -> Option<&[i64]> {
        let rank = self.rank.try_into().ok()?;
        Some(match start.is_null() {
            true => &[],
            false => unsafe { slice::from_raw_parts(start, rank) },
        })
    }

    /// `None` if the fields describe no memory.
    unsafe fn layout(&self, flags: u64) -> Option<Layout> {
        let (shape, strides) = unsafe { (self.list(self.shape)?, self.list(self.strides)?) };
        (shape.len() == self.rank as usize).then_some(())?;
        let shape = shape.iter().map(|it| u64::try_from(*it).ok());
        let shape: Vec<_> = shape.collect::<Option<_>>()?;
        let (mut count, mut is_contiguous) = (u64::from(!shape.contains(&0)), true);
        for (axis, &extent) in shape.iter().enumerate().rev() {
            let stride = strides.get(axis).filter(|_| extent != 1 && count != 0);
            is_contiguous &= stride.is_none_or(|it| it.cast_unsigned() == count);
            count = count.checked_mul(extent)?;
        }
        let bits = match flags & IS_PADDED {
            0 => u64::from(self.bits),
            _ => u64::from(self.bits).next_multiple_of(8),
        };
        let length = count.checked_mul(bits * u64::from(self.lanes))?.div_ceil(8) as usize;
        (length == 0 || !self.data.is_null()).then_some(())?;
        let start = (self.data as usize).checked_add(self.byte_offset as usize)?;
        Some(Layout {
            addresses: start..start.checked_add(length)?,
            shape,
            is_contiguous,
        })
    }
}

struct Layout {
    addresses: Range<usize>,
    shape: Vec<u64>,
    is_contiguous: bool,
}

/// The stream as `__dlpack__` takes it, and `None` for the host's memory.
fn stream_for(
    (device_type, device_id): (i32, i32),
    name: &dyn Display,
    queue: Option<Queue>,
) -> PyResult<Option<usize>> {
    let refuse = |cause: String| Err(PyValueError::new_err(format!("{name} {cause}")));
    let kind = match device_type {
        _ if HOST.contains(&device_type) => return Ok(None),
        _ if CUDA.contains(&device_type) => DeviceKind::Cuda,
        ROCM => DeviceKind::Hip,
        _ => {
            return refuse(format!(
                "is on DLPack's device type {device_type}, which Loom lacks"
            ));
        }
    };
    match queue {
        None => refuse(format!(
            "is on a `{kind}` device, and must be in the host's memory"
        )),
        Some(queue) if queue.kind != kind => refuse(format!(
            "is on a `{kind}` device, and not on `{}`",
            queue.kind
        )),
        Some(_) if device_id != 0 => refuse(format!(
            "is on GPU {device_id}, and kernels run on the first"
        )),
        // The protocol calls CUDA's default stream 1. For ROCm it lacks HIP's handles 1 and 2, the
        // legacy and the per-thread default stream, which both wait for stream 0.
        Some(Queue { stream: 0, .. }) if kind == DeviceKind::Cuda => Ok(Some(1)),
        Some(Queue { stream: 1 | 2, .. }) if kind == DeviceKind::Hip => Ok(Some(0)),
        Some(queue) => Ok(Some(queue.stream)),
    }
}

/// The producer makes `stream` wait for its own work on the tensor.
fn export<'py>(value: &Bound<'py, PyAny>, stream: Option<usize>) -> PyResult<Bound<'py, PyAny>> {
    let (py, options) = (value.py(), PyDict::new(value.py()));
    let (version, copy) = (intern!(py, "max_version"), intern!(py, "copy"));
    if let Some(stream) = stream {
        options.set_item(intern!(py, "stream"), stream)?;
    }
    options.set_item(version, (MAJOR_VERSION, 0))?;
    options.set_item(copy, false)?;
    let call = || value.call_method(intern!(py, "__dlpack__"), (), Some(&options));
    for newest in [copy, version] {
        match call() {
            // It is older than that keyword.
            Err(error) if error.is_instance_of::<PyTypeError>(py) => options.del_item(newest)?,
            result => return result,
        }
    }
    call()
}

unsafe fn contents<'a, T>(capsule: &'a Bound<PyAny>, name: &CStr) -> Option<&'a T> {
    let (capsule, name) = (capsule.as_ptr(), name.as_ptr());
    unsafe {
        (ffi::PyCapsule_IsValid(capsule, name) != 0)
            .then(|| &*ffi::PyCapsule_GetPointer(capsule, name).cast::<T>())
    }
}

pub fn borrow(value: &Bound<PyAny>, name: &dyn Display, queue: Option<Queue>) -> PyResult<Tensor> {
    let device = value.call_method0(intern!(value.py(), "__dlpack_device__"))?;
    let stream = stream_for(device.extract()?, name, queue)?;
    let capsule = export(value, stream)?;
    let versioned = unsafe { contents::<Versioned>(&capsule, c"dltensor_versioned") };
    let found = match versioned {
        Some(it) => (it.major == MAJOR_VERSION).then_some((&it.tensor, it.flags)),
        None => unsafe { contents::<Raw>(&capsule, c"dltensor") }.map(|it| (it, 0)),
    };
    let Some((raw, flags)) = found else {
        let message = format!("{name} gives no tensor of DLPack {MAJOR_VERSION}");
        return Err(PyTypeError::new_err(message));
    };
    if flags & IS_COPIED != 0 {
        let message = format!("{name} gives DLPack a copy, so it cannot be used in place");
        return Err(PyValueError::new_err(message));
    }
    let Some(layout) = (unsafe { raw.layout(flags) }) else {
        let message = format!("{name} gives a DLPack tensor that describes no memory");
        return Err(PyValueError::new_err(message));
    };
    if !layout.is_contiguous {
        return Err(not_contiguous(name));
    }
    Ok(Tensor {
        addresses: layout.addresses,
        shape: Some(layout.shape),
        element: Element::of_dlpack(raw.code, raw.bits),
        is_on_gpu: stream_for((raw.device_type, raw.device_id), name, queue)?.is_some(),
        is_read_only: flags & READ_ONLY != 0,
        _owner: capsule.clone().unbind(),
    })
}
