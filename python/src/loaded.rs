//! What `Module.load` returns. The protocol `loom_compiler.Loaded` documents it.

use crate::{
    failure::{Misuse, detached},
    foreign::{Queue, Turns},
    forks,
    runner::{Request, Runner},
    signature::{self, Signature, Values},
};
use anyhow::{Result, ensure};
use loom_runtime::{DeviceChoice, DeviceKind, Scalar};
use pyo3::{intern, prelude::*, types::PyTuple};
use serde_json::{Value, json};
use std::{
    mem,
    sync::{
        Arc,
        atomic::{AtomicU32, Ordering::Relaxed},
    },
};

/// What a root shares with its forms that have their values.
struct Shared {
    /// It is taken only when this is dropped.
    runner: Option<Turns<Runner>>,
    host: Py<PyAny>,
    symbol: String,
    value_types: Vec<Scalar>,
    is_kernel: bool,
    device: DeviceChoice,
    /// Whether a forked process has all of the device, as it has of `cpu`.
    survives_forks: bool,
    /// That of the last process which could use it. The GIL guards it.
    generation: AtomicU32,
}

impl Shared {
    /// Whether a fork has left it useless: it lacks the device, or the thread whose turn it was.
    /// The caller holds the GIL, so no thread of a new process takes a turn before the first check.
    fn is_lost(&self) -> bool {
        if self.generation.load(Relaxed) == forks::generation() {
            return false;
        }
        let is_lost = !self.survives_forks || self.runner.as_ref().is_some_and(Turns::is_taken);
        if !is_lost {
            self.generation.store(forks::generation(), Relaxed);
        }
        is_lost
    }

    fn work<T: Send>(
        &self,
        py: Python,
        work: impl FnOnce(&mut Runner) -> Result<T> + Send,
    ) -> PyResult<T> {
        let is_lost = self.is_lost();
        detached(self.host.bind(py), || {
            ensure!(
                !is_lost,
                "`@{}` was {} before this process was forked: load it again",
                self.symbol,
                if self.survives_forks {
                    "in a call"
                } else {
                    "loaded"
                }
            );
            (self.runner.as_ref().expect("it is not dropped")).with(work)
        })
    }
}

impl Drop for Shared {
    fn drop(&mut self) {
        if self.is_lost() {
            // The device is the parent's to close.
            mem::forget(self.runner.take());
        }
    }
}

#[pyclass(frozen, mapping, module = "loom_compiler")]
pub struct Loaded {
    shared: Arc<Shared>,
    /// What stood in brackets.
    values: Values,
    /// That of a command program depends on its values.
    signature: Option<Arc<Signature>>,
}

impl Loaded {
    pub fn open(host: &Bound<PyAny>, request: Request) -> PyResult<Self> {
        let device = request.device;
        let emulates =
            device.is_model || matches!(device.kind, DeviceKind::Emulator | DeviceKind::Wasm);
        let owned = host.clone().unbind();
        detached(host, || {
            let runner = match emulates {
                false => Turns::new(|| Runner::open(request, None))?,
                true => Turns::on_a_lasting_thread(|it| Runner::open(request, Some(it)))?,
            };
            let (symbol, value_types, is_kernel, signature) = runner.with(|it| {
                let is_known = it.is_kernel || it.value_types.is_empty();
                let signature = is_known.then(|| it.signature(&[]));
                (
                    it.symbol.clone(),
                    it.value_types.clone(),
                    it.is_kernel,
                    signature,
                )
            });
            let shared = Shared {
                runner: Some(runner),
                host: owned,
                symbol,
                value_types,
                is_kernel,
                device,
                survives_forks: !emulates && device.kind == DeviceKind::Cpu,
                generation: forks::generation().into(),
            };
            Ok(Self {
                shared: Arc::new(shared),
                values: Values::new(),
                signature: signature.transpose()?,
            })
        })
    }

    fn lacks_values(&self) -> Misuse {
        signature::wrong_values(&self.shared.symbol, &self.shared.value_types, 0)
    }

    fn queue(
        &self,
        arguments: &Bound<PyTuple>,
        stream: Option<&Bound<PyAny>>,
    ) -> PyResult<Option<Queue>> {
        let (py, kind) = (arguments.py(), self.shared.device.kind);
        match (kind, stream) {
            (DeviceKind::Hip | DeviceKind::Cuda, _) => {
                let host = self.shared.host.bind(py);
                let stream = host.call_method1(intern!(py, "stream"), (stream, arguments))?;
                let stream = stream.extract()?;
                Ok(Some(Queue { kind, stream }))
            }
            (_, None) => Ok(None),
            _ => Err(Misuse::Type(format!("the `{}` device has no streams", self.device())).into()),
        }
    }

    fn run(
        &self,
        arguments: &Bound<PyTuple>,
        stream: Option<&Bound<PyAny>>,
        is_timed: bool,
    ) -> PyResult<Vec<Value>> {
        let has_values = self.values.len() == self.shared.value_types.len();
        let signature = self.signature.as_deref().filter(|_| has_values);
        let Signature { formals, prints } = signature.ok_or_else(|| self.lacks_values())?;
        let queue = self.queue(arguments, stream)?;
        let given = signature::arguments((&self.shared.symbol, formals), arguments, queue)?;
        if *prints {
            self.shared.host.call_method0(arguments.py(), "flush")?;
        }
        let stream = queue.map_or(0, |it| it.stream);
        self.shared.work(arguments.py(), |runner| {
            runner.call(&self.values, (formals, &given), stream, is_timed)
        })
    }
}

#[pymethods]
impl Loaded {
    fn __getitem__(&self, key: &Bound<PyAny>) -> PyResult<Self> {
        let shared = self.shared.clone();
        let values = signature::values(&shared.symbol, &shared.value_types, key)?;
        let signature = match shared.is_kernel {
            true => self.signature.clone(),
            false => Some(shared.work(key.py(), |it| it.signature(&values))?),
        };
        Ok(Self {
            shared,
            values,
            signature,
        })
    }

    #[pyo3(signature = (*arguments, stream = None))]
    fn __call__(&self, arguments: &Bound<PyTuple>, stream: Option<&Bound<PyAny>>) -> PyResult<()> {
        self.run(arguments, stream, false).map(drop)
    }

    #[pyo3(signature = (*arguments, stream = None))]
    fn time<'py>(
        &self,
        arguments: &Bound<'py, PyTuple>,
        stream: Option<&Bound<PyAny>>,
    ) -> PyResult<Bound<'py, PyAny>> {
        let rows = json!(self.run(arguments, stream, true)?).to_string();
        (self.shared.host.bind(arguments.py())).call_method1("times", (rows,))
    }

    #[getter]
    fn arguments<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyTuple>> {
        let signature = self.signature.as_ref().ok_or_else(|| self.lacks_values())?;
        PyTuple::new(
            py,
            signature
                .formals
                .iter()
                .map(|it| (&it.name, it.type_name())),
        )
    }

    #[getter]
    fn device(&self) -> String {
        match self.shared.device.is_model {
            true => "model".into(),
            false => self.shared.device.kind.to_string(),
        }
    }

    fn __repr__(&self) -> String {
        let values = Vec::from_iter(self.values.iter().map(ToString::to_string)).join(", ");
        format!(
            "<Loaded @{}[{values}] on {}>",
            self.shared.symbol,
            self.device()
        )
    }
}
