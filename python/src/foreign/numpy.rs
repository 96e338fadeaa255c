//! NumPy's arrays, through the buffer protocol. It is quicker than DLPack, and takes every `dtype`.

use super::{Tensor, not_contiguous};
use crate::element::Element;
use pyo3::{exceptions::PyTypeError, ffi, intern, prelude::*, sync::PyOnceLock, types::PyType};
use std::{
    fmt::Display,
    mem::MaybeUninit,
    sync::{Mutex, PoisonError},
};

/// Each of NumPy's plain types is one object, whereas a program may make any number of others.
const MOST_KNOWN: usize = 32;

pub fn is_array(value: &Bound<PyAny>) -> PyResult<bool> {
    static ARRAY: PyOnceLock<Py<PyType>> = PyOnceLock::new();
    let array = ARRAY.import(value.py(), "numpy", "ndarray")?;
    Ok(unsafe { ffi::PyObject_TypeCheck(value.as_ptr(), array.as_type_ptr()) } != 0)
}

fn element(array: &Bound<PyAny>, name: &dyn Display) -> PyResult<Element> {
    static KNOWN: Mutex<Vec<(Py<PyAny>, Element)>> = Mutex::new(Vec::new());
    let known = || KNOWN.lock().unwrap_or_else(PoisonError::into_inner);
    let dtype = array.getattr(intern!(array.py(), "dtype"))?;
    if let Some((_, element)) = known().iter().find(|it| it.0.is(&dtype)) {
        return Ok(*element);
    }
    if dtype.getattr("hasobject")?.is_truthy()? || !dtype.getattr("isnative")?.is_truthy()? {
        let message = format!("{name} holds {dtype}, which no kernel can read");
        return Err(PyTypeError::new_err(message));
    }
    let element = Element::of_numpy(&dtype.getattr("name")?.extract::<String>()?);
    let mut known = known();
    if known.len() < MOST_KNOWN {
        known.push((dtype.unbind(), element));
    }
    Ok(element)
}

pub fn borrow(array: &Bound<PyAny>, name: &dyn Display) -> PyResult<Tensor> {
    let (element, mut view) = (element(array, name)?, MaybeUninit::uninit());
    if unsafe { ffi::PyObject_GetBuffer(array.as_ptr(), view.as_mut_ptr(), ffi::PyBUF_SIMPLE) } != 0
    {
        let error = not_contiguous(name);
        error.set_cause(array.py(), PyErr::take(array.py()));
        return Err(error);
    }
    let view = unsafe { view.assume_init_mut() };
    let tensor = Tensor {
        addresses: view.buf as usize..view.buf as usize + view.len as usize,
        element,
        is_on_gpu: false,
        is_read_only: view.readonly != 0,
        shape: None,
        _owner: array.clone().unbind(),
    };
    // NumPy does not count its views. It is the reference above that keeps it from resizing.
    unsafe { ffi::PyBuffer_Release(view) };
    Ok(tensor)
}
