//! Tells a process from those that it is a fork of, at less cost than asking for its id.

use pyo3::{prelude::*, types::IntoPyDict};
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

static GENERATION: AtomicU32 = AtomicU32::new(0);

/// The forks between this process and the one that imported the extension.
pub fn generation() -> u32 {
    GENERATION.load(Relaxed)
}

#[pyfunction]
fn forked() {
    GENERATION.fetch_add(1, Relaxed);
}

pub fn count(module: &Bound<PyModule>) -> PyResult<()> {
    let (py, forked) = (module.py(), wrap_pyfunction!(forked, module)?);
    let hooks = [("after_in_child", forked)].into_py_dict(py)?;
    let os = py.import("os")?;
    (os.call_method("register_at_fork", (), Some(&hooks))).map(drop)
}
