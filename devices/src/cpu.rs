//! This processor, which runs the workgroups of a launch on all its cores.

use crate::{
    Argument, Buffer, Device, DeviceKind, Entry, Error, Interface, Result,
    device::pack,
    ffi::{
        host,
        loader::{self, Fault, Grid, Library, Loader, Scratch},
        shared,
    },
    watch::{Watched, publish},
    worker,
};
use loom_processors::cpu::{NATIVE, of_this_machine};
use std::{
    cell::{Cell, RefCell},
    num::NonZeroUsize,
    ops::Range,
    rc::Rc,
    sync::{
        Mutex, PoisonError,
        atomic::{AtomicU64, Ordering},
    },
    thread,
    time::Instant,
};

/// The work that pays for starting a thread.
const SECONDS_PER_THREAD: f64 = 200e-6;
/// Workgroups differ in cost, so each thread takes many small shares.
const SHARES_PER_THREAD: u64 = 32;
/// More than any machine has cores.
const MOST_THREADS: usize = 1 << 14;
const STACK_BYTES: usize = 64 << 20;

pub struct Cpu {
    format: &'static str,
    loader: Loader,
    allocate: fn(usize) -> Result<Buffer>,
    /// One for each thread that a launch may use.
    scratch: Rc<RefCell<Vec<Scratch>>>,
}

impl Cpu {
    /// It loads shared libraries. `threads` limits it, and it otherwise uses every core.
    pub fn new(threads: Option<NonZeroUsize>) -> Self {
        Self::loading("host-library", shared::load, threads)
    }

    /// It loads code in another format.
    pub fn loading(format: &'static str, loader: Loader, threads: Option<NonZeroUsize>) -> Self {
        let threads = threads.or_else(|| thread::available_parallelism().ok());
        let threads = threads.map_or(1, usize::from).min(MOST_THREADS);
        let scratch = (0..threads).map(|_| Scratch::default());
        Self {
            format,
            loader,
            allocate: Buffer::private,
            scratch: Rc::new(RefCell::new(scratch.collect())),
        }
    }

    /// Another process can map its buffers.
    pub fn with_shared_buffers(mut self) -> Self {
        self.allocate = Buffer::shared;
        self
    }
}

impl Device for Cpu {
    fn kind(&self) -> DeviceKind {
        DeviceKind::Cpu
    }

    fn description(&self) -> String {
        let information = std::fs::read_to_string("/proc/cpuinfo").unwrap_or_default();
        let model = (information.lines())
            .find_map(|line| line.strip_prefix("model name")?.split_once(": "))
            .map_or(std::env::consts::ARCH, |(_, model)| model);
        format!("{model}, threads: {}", self.scratch.borrow().len())
    }

    fn processors(&self) -> Vec<&str> {
        [&[NATIVE], of_this_machine()].concat()
    }

    fn format(&self) -> &'static str {
        self.format
    }

    fn allocate(&self, length: usize) -> Result<Buffer> {
        (self.allocate)(length)
    }

    fn load(&self, code: &[u8], kernel: &Interface) -> Result<Box<dyn Entry>> {
        let code = Library::load(self.loader, code).and_then(|it| it.kernel(&kernel.name));
        Ok(Box::new(Loaded {
            code: code.map_err(|error| Error::Device(error.to_string()))?,
            kernel: kernel.clone(),
            scratch: self.scratch.clone(),
            seconds_per_workgroup: Cell::new(f64::INFINITY),
        }))
    }
}

struct Loaded {
    code: loader::Kernel,
    kernel: Interface,
    scratch: Rc<RefCell<Vec<Scratch>>>,
    /// What the last launch took, which tells how many threads the next one is worth.
    seconds_per_workgroup: Cell<f64>,
}

impl Entry for Loaded {
    fn launch(&self, counts: [u32; 3], size: [u32; 3], arguments: &[Argument]) -> Result<()> {
        let segment = pack(&self.kernel, arguments, Buffer::host_address)?;
        let total = (counts.iter()).fold(1, |total: u64, &it| total.saturating_mul(it.into()));
        let worth = self.seconds_per_workgroup.get() * total as f64 / SECONDS_PER_THREAD;
        let mut scratch = self.scratch.borrow_mut();
        let is_ordered =
            (self.kernel.instrumentation.as_ref()).is_some_and(|it| it.runs_in_order());
        let most = if is_ordered { 1 } else { scratch.len() as u64 };
        let threads = (worth as u64).min(total).clamp(1, most);
        let (code, grid) = (&self.code, Grid { counts, size });
        let start = Instant::now();
        let outcome = watch(arguments, || {
            share_out(
                total,
                &mut scratch[..threads as usize],
                |groups, scratch| host::run(code, &segment, &grid, groups, scratch),
            )
            .map_err(|fault| {
                let [x, y, z] = fault.workgroup;
                let message = format!("{}, in workgroup ({x}, {y}, {z})", fault.message);
                let location = fault.span;
                Error::Fault { message, location }
            })
        });
        let seconds = start.elapsed().as_secs_f64() * threads as f64;
        self.seconds_per_workgroup.set(seconds / total as f64);
        outcome
    }
}

/// Runs `total` workgroups with a thread for each scratch. Of several faults it gives the first in
/// the grid's order.
fn share_out(
    total: u64,
    scratch: &mut [Scratch],
    run: impl Fn(Range<u64>, &mut Scratch) -> Result<(), Fault> + Sync,
) -> Result<(), Fault> {
    let share = (total / (scratch.len() as u64 * SHARES_PER_THREAD)).max(1);
    let (own, others) = scratch.split_first_mut().expect("there is a thread");
    if others.is_empty() {
        return run(0..total, own);
    }
    let next = AtomicU64::new(0);
    let faults = Mutex::new(Vec::new());
    let work = |scratch: &mut Scratch| {
        while let start = next.fetch_add(share, Ordering::Relaxed)
            && start < total
        {
            if let Err(fault) = run(start..total.min(start + share), scratch) {
                next.fetch_max(total, Ordering::Relaxed);
                let mut faults = faults.lock().unwrap_or_else(PoisonError::into_inner);
                faults.push((start, fault));
            }
        }
    };
    thread::scope(|scope| {
        for scratch in others {
            let thread = thread::Builder::new().stack_size(STACK_BYTES);
            // If the system has no thread to spare, those that started do all the work.
            let _ = thread.spawn_scoped(scope, || work(scratch));
        }
        work(own);
    });
    let faults = faults.into_inner().unwrap_or_else(PoisonError::into_inner);
    let first = faults.into_iter().min_by_key(|(start, _)| *start);
    first.map_or(Ok(()), |(_, fault)| Err(fault))
}

/// A function of the source, compiled for this processor.
pub struct Function(loader::Function);

impl Function {
    pub fn load(loader: Loader, code: &[u8], name: &str) -> Result<Self> {
        let function = Library::load(loader, code).and_then(|it| it.function(name));
        let function = function.map_err(|error| Error::Device(error.to_string()))?;
        Ok(Self(function))
    }

    /// Takes the buffers of any device, and returns the bits of its `result_count` scalar results.
    pub fn call(&self, arguments: &[Argument], result_count: usize) -> Result<Vec<u64>> {
        let mut words = Vec::new();
        for argument in arguments {
            match argument {
                Argument::Scalar(number) => words.push(number.bits()),
                Argument::Buffer(it) => words.extend([it.host_address()?, it.len() as u64]),
                Argument::Null => words.extend([0, 0]),
            }
        }
        let mut results = vec![0; result_count];
        watch(arguments, || {
            host::call(&self.0, &words, &mut results).map_err(|fault| Error::Fault {
                message: fault.message,
                location: fault.span,
            })
        })?;
        Ok(results)
    }
}

/// Runs host code. A stray write just outside a buffer is an error when it returns, and any access
/// further out is a trap, which [`crate::watch`] can then trace to the buffer.
fn watch(arguments: &[Argument], run: impl FnOnce() -> Result<()>) -> Result<()> {
    let buffers = || {
        (arguments.iter().enumerate()).filter_map(|(position, argument)| match argument {
            Argument::Buffer(buffer) => Some((position, buffer)),
            _ => None,
        })
    };
    let watched = |(position, buffer): (usize, &Buffer)| Watched {
        position,
        start: buffer.pages().data().start + buffer.offset(),
        length: buffer.len(),
        reserved: buffer.pages().reserved(),
    };
    let outcome = match worker::catch_traps() {
        true => {
            publish(buffers().map(watched).collect());
            let outcome = run();
            publish(Vec::new());
            outcome
        }
        false => run(),
    };
    outcome?;
    for (position, buffer) in buffers() {
        if let Some(address) = buffer.pages().damage() {
            let place = watched((position, buffer)).place(address);
            return Err(Error::fault(format!("it wrote to {place}")));
        }
    }
    Ok(())
}
