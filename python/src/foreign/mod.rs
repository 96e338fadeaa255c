//! The memory of other libraries, and state that threads take turns with. All of the crate's `unsafe`
//! code is here.
#![allow(unsafe_code)]

mod dlpack;
mod numpy;
mod turns;

pub use turns::Turns;

use crate::element::Element;
use loom_devices::{ALIGNMENT, Pages};
use loom_runtime::DeviceKind;
use pyo3::{exceptions::PyTypeError, intern, prelude::*};
use std::{fmt::Display, ops::Range, slice};

/// The GPU and the stream on which a tensor is about to be used.
#[derive(Clone, Copy)]
pub struct Queue {
    pub kind: DeviceKind,
    pub stream: usize,
}

/// The bytes of an array or a tensor, which this keeps alive. Their elements are in row-major order.
pub struct Tensor {
    addresses: Range<usize>,
    pub element: Element,
    pub is_on_gpu: bool,
    pub is_read_only: bool,
    /// `None` for a NumPy array, which has it as an attribute.
    pub shape: Option<Vec<u64>>,
    _owner: Py<PyAny>,
}

impl Tensor {
    /// `name` is what errors call it. With no queue, it must be in the host's memory.
    pub fn of(value: &Bound<PyAny>, name: impl Display, queue: Option<Queue>) -> PyResult<Self> {
        let mut tensor = if numpy::is_array(value)? {
            numpy::borrow(value, &name)?
        } else if value.hasattr(intern!(value.py(), "__dlpack__"))? {
            dlpack::borrow(value, &name, queue)?
        } else {
            let kind = value.get_type().name()?;
            let message = format!("{name} must be an array or a DLPack tensor, not {kind}");
            return Err(PyTypeError::new_err(message));
        };
        if tensor.addresses.is_empty() {
            // It may have any address, and an empty buffer is not a null one.
            tensor.addresses = ALIGNMENT..ALIGNMENT;
        }
        Ok(tensor)
    }

    pub fn addresses(&self) -> Range<usize> {
        self.addresses.clone()
    }

    /// For a buffer that is dropped before this is.
    pub fn pages(&self) -> Pages {
        unsafe { Pages::borrowed(self.addresses()) }
    }
}

impl AsRef<[u8]> for Tensor {
    fn as_ref(&self) -> &[u8] {
        assert!(!self.is_on_gpu);
        unsafe { slice::from_raw_parts(self.addresses.start as *const u8, self.addresses.len()) }
    }
}

fn not_contiguous(name: &dyn Display) -> PyErr {
    let message =
        format!("{name} is not contiguous in row-major order, so it cannot be used in place");
    pyo3::exceptions::PyValueError::new_err(message)
}
