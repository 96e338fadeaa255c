//! `loom_compiler._native`, which compiles and runs kernels in the interpreter's process.
//!
//! The Python package is the public interface. A checkout imports this as `libloom_python.so`, and a
//! release has it in its one library.

mod element;
mod failure;
mod foreign;
mod forks;
mod load;
mod loaded;
mod ops;
mod placing;
mod runner;
mod signature;

use pyo3::prelude::*;

#[pymodule]
fn _native(module: &Bound<PyModule>) -> PyResult<()> {
    forks::count(module)?;
    module.add_function(wrap_pyfunction!(load::load, module)?)?;
    module.add_function(wrap_pyfunction!(ops::ops, module)?)
}
