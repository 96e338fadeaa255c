//! Errors and warnings, on their way from work without the GIL to Python.

use loom_compiler::Diagnostic;
use loom_tools::{Message, messages_of};
use pyo3::{
    exceptions::{PyTypeError, PyValueError},
    intern,
    prelude::*,
};
use std::cell::RefCell;

/// The errors that are no `loom_compiler.Error`.
#[derive(Debug, thiserror::Error)]
pub enum Misuse {
    #[error("{0}")]
    Type(String),
    #[error("{0}")]
    Value(String),
}

impl From<Misuse> for PyErr {
    fn from(misuse: Misuse) -> Self {
        match misuse {
            Misuse::Type(message) => PyTypeError::new_err(message),
            Misuse::Value(message) => PyValueError::new_err(message),
        }
    }
}

thread_local! {
    static WARNINGS: RefCell<Vec<Diagnostic>> = const { RefCell::new(Vec::new()) };
}

/// Keeps a warning until [`detached`] ends. Several compiles may give the same one.
pub fn warn(warning: &Diagnostic) {
    WARNINGS.with_borrow_mut(|all| {
        if !(all.iter()).any(|it| it.formatted_text == warning.formatted_text) {
            all.push(warning.clone());
        }
    });
}

/// Does `work` without the GIL, and gives what it has to say to the `tell` of a `_loading.Host`.
pub fn detached<T: Send>(
    host: &Bound<PyAny>,
    work: impl FnOnce() -> anyhow::Result<T> + Send,
) -> PyResult<T> {
    let outcome = host.py().detach(work);
    let tell = |messages: Vec<Message>, has_failed: bool| {
        let lines = Vec::from_iter(messages.iter().map(|it| serde_json::json!(it).to_string()));
        host.call_method1(intern!(host.py(), "tell"), (lines, has_failed))
    };
    let warnings = WARNINGS.take();
    if !warnings.is_empty() {
        tell(warnings.iter().map(Message::from).collect(), false)?;
    }
    outcome.map_err(|error| match error.downcast::<Misuse>() {
        Ok(misuse) => misuse.into(),
        Err(error) => tell(messages_of(&error), true).expect_err("it raises a failure"),
    })
}
