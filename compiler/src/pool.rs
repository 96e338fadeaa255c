//! The threads that own workspaces.
//!
//! A workspace lives on a thread of ours because its contexts cannot move between threads, and
//! because deeply nested IR needs more stack than a host's thread may have.

use crate::{Error, Result, lock, workspace::Workspace};
use std::{
    any::Any,
    panic::{AssertUnwindSafe, catch_unwind},
    sync::{Condvar, Mutex, MutexGuard, PoisonError, mpsc},
    thread::{self, JoinHandle},
};

/// Only the pages that are touched take memory.
const STACK_BYTES: usize = 512 << 20;

type Job = Box<dyn FnOnce(&mut Workspace) + Send>;

/// At most `limit` workers, each started when it is first needed.
pub(crate) struct Pool {
    limit: usize,
    state: Mutex<State>,
    returned: Condvar,
}

#[derive(Default)]
struct State {
    /// A stack, so that a loop of compiles keeps to one warm workspace.
    idle: Vec<Worker>,
    leased: usize,
    /// The process whose threads those are.
    process: u32,
}

impl Pool {
    pub fn new(limit: usize) -> Self {
        Self {
            limit,
            state: Mutex::default(),
            returned: Condvar::new(),
        }
    }

    /// Runs `work` in a workspace of its own, and `meanwhile` on the calling thread.
    pub fn run<T: Send + 'static>(
        &self,
        work: impl FnOnce(&mut Workspace) -> Result<T> + Send + 'static,
        meanwhile: impl FnOnce(),
    ) -> Result<T> {
        let mut lease = self.lease();
        let worker = match &lease.worker {
            Some(worker) => worker,
            None => lease.worker.insert(Worker::start()?),
        };
        let (sender, outcome) = mpsc::sync_channel(1);
        worker.send(Box::new(move |workspace| {
            let result = catch_unwind(AssertUnwindSafe(|| work(workspace)));
            _ = sender.send(result.unwrap_or_else(|panic| {
                workspace.retire();
                Err(Error::Internal(panic_message(&*panic).into()))
            }));
        }));
        meanwhile();
        outcome.recv().unwrap_or_else(|_| {
            lease.worker = None;
            Err(Error::Internal("a compiler thread has ended".into()))
        })
    }

    /// Ends the idle workers.
    pub fn trim(&self) {
        let idle = std::mem::take(&mut self.state().idle);
        drop(idle);
    }

    /// A forked process has none of the threads, and starts its own.
    fn state(&self) -> MutexGuard<'_, State> {
        let (mut state, process) = (lock(&self.state), std::process::id());
        if state.process != process {
            std::mem::forget(std::mem::take(&mut *state));
            state.process = process;
        }
        state
    }

    fn lease(&self) -> Lease<'_> {
        let mut state = (self.returned)
            .wait_while(self.state(), |state| state.leased == self.limit)
            .unwrap_or_else(PoisonError::into_inner);
        state.leased += 1;
        let worker = state.idle.pop();
        Lease { pool: self, worker }
    }
}

struct Lease<'a> {
    pool: &'a Pool,
    worker: Option<Worker>,
}

impl Drop for Lease<'_> {
    fn drop(&mut self) {
        let mut state = lock(&self.pool.state);
        state.leased -= 1;
        state.idle.extend(self.worker.take());
        self.pool.returned.notify_one();
    }
}

struct Worker(Option<(mpsc::Sender<Job>, JoinHandle<()>)>);

impl Worker {
    fn start() -> Result<Self> {
        let (sender, jobs) = mpsc::channel();
        let thread = thread::Builder::new()
            .name("loom-compiler".into())
            .stack_size(STACK_BYTES)
            .spawn(move || serve(&jobs))
            .map_err(|cause| Error::io("cannot start a compiler thread", cause))?;
        Ok(Self(Some((sender, thread))))
    }

    /// If the thread has ended, the job is dropped, which its caller notices.
    fn send(&self, job: Job) {
        if let Some((sender, _)) = &self.0 {
            _ = sender.send(job);
        }
    }
}

impl Drop for Worker {
    fn drop(&mut self) {
        if let Some((sender, thread)) = self.0.take() {
            drop(sender);
            _ = thread.join();
        }
    }
}

/// A context is made and replaced only when a job has arrived. So an idle thread is never inside
/// LLVM while the process exits and runs LLVM's destructors.
fn serve(jobs: &mpsc::Receiver<Job>) {
    let mut next = jobs.recv().ok();
    while next.is_some() {
        let context = loom_dialects::new_context();
        let mut workspace = Workspace::new(&context);
        while let Some(job) = next.take_if(|_| !workspace.is_worn()) {
            job(&mut workspace);
            next = jobs.recv().ok();
        }
    }
}

fn panic_message(panic: &(dyn Any + Send)) -> &str {
    let owned = panic.downcast_ref::<String>().map(String::as_str);
    (owned.or_else(|| panic.downcast_ref().copied())).unwrap_or("a panic without a message")
}
