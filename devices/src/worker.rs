//! Work in a process of its own, so that a fault or a hang ends that work and nothing else.

use crate::{
    Error, Result, Span,
    ffi::{
        pages::Pages,
        process::{self, Child},
    },
    watch,
};
use serde::{Serialize, de::DeserializeOwned};
use std::{
    io::{self, PipeReader, Read, Write},
    marker::PhantomData,
    os::unix::process::ExitStatusExt,
    sync::{Mutex, MutexGuard},
    time::{Duration, Instant},
};

/// A forked process that sends messages of the type `M`. Dropping this kills it.
pub struct Worker<M> {
    child: Child,
    pipe: PipeReader,
    /// Bytes of messages that have not been returned yet.
    received: Vec<u8>,
    board: Board,
    message: PhantomData<M>,
}

/// What a [`Worker`] did next.
pub enum Next<M> {
    Message(M),
    Finished,
    Died(Death),
}

/// How a [`Worker`] ended early.
pub struct Death {
    pub timed_out: bool,
    /// Who was running, and what happened.
    pub message: String,
    /// The op of a check that it had reached.
    pub location: Option<Span>,
}

impl<M: Serialize + DeserializeOwned> Worker<M> {
    /// Runs `work` in a copy of this process, and gives it a function that sends a message.
    ///
    /// The copy has only the calling thread. So this process must not have compiled anything or
    /// opened a device: `work` does both. What its kernels print goes to standard error, apart from a
    /// tool's report.
    pub fn start(work: impl FnOnce(&mut dyn FnMut(M))) -> Result<Self> {
        Self::start_with_output(|send| {
            process::divert_output();
            work(send)
        })
    }

    /// The same for work that writes to standard output.
    pub fn start_with_output(work: impl FnOnce(&mut dyn FnMut(M))) -> Result<Self> {
        let start = || {
            let (pipe, mut sender) = io::pipe()?;
            let mut board = Some(Board(Pages::shared(Board::BYTES)?));
            let child = Child::fork(|| {
                *own_board().expect("no other thread exists") = board.take();
                catch_traps();
                work(&mut |message| {
                    let mut line = serde_json::to_vec(&message).expect("a message is plain data");
                    line.push(b'\n');
                    // If nobody listens, this process is about to be killed.
                    let _ = sender.write_all(&line);
                });
            })?;
            Ok(Self {
                child,
                pipe,
                received: Vec::new(),
                board: board.expect("only the copy takes it"),
                message: PhantomData,
            })
        };
        start().map_err(Error::io("cannot start a worker process"))
    }

    /// Whether it has sent something or has ended, or does so within this time.
    pub fn has_news(&self, within: Duration) -> bool {
        self.received.contains(&b'\n') || process::is_readable(&self.pipe, within)
    }

    /// Waits for a message or for the end. At the deadline it kills the worker.
    pub fn next(&mut self, deadline: Option<Instant>) -> Next<M> {
        let mut chunk = [0; 1 << 16];
        loop {
            if let Some(end) = self.received.iter().position(|byte| *byte == b'\n') {
                let line: Vec<u8> = self.received.drain(..=end).collect();
                return match serde_json::from_slice(&line) {
                    Ok(message) => Next::Message(message),
                    Err(_) => self.death(false, "damaged the memory of its process"),
                };
            }
            let left = deadline.map(|it| it.saturating_duration_since(Instant::now()));
            if process::is_readable(&self.pipe, left.unwrap_or(Duration::MAX)) {
                match self.pipe.read(&mut chunk) {
                    Ok(0) => return self.end(),
                    Ok(count) => self.received.extend(&chunk[..count]),
                    Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                    Err(_) => return self.end(),
                }
            } else if deadline.is_some_and(|deadline| Instant::now() >= deadline) {
                return self.death(true, "was still running at the time limit");
            }
        }
    }

    fn end(&mut self) -> Next<M> {
        let status = self.child.wait();
        let what = match (self.board.read(Slot::Cause), status.signal()) {
            _ if status.success() => return Next::Finished,
            (cause, _) if !cause.is_empty() => format!("faulted: {cause}"),
            (_, Some(libc::SIGKILL)) => "was killed, perhaps for lack of memory".into(),
            (_, Some(signal)) => format!("ended its process: {}", process::signal_name(signal)),
            (_, None) => format!("ended its process ({status})"),
        };
        self.death(false, &what)
    }

    fn death(&mut self, timed_out: bool, what: &str) -> Next<M> {
        self.child.kill();
        let actor = Some(self.board.read(Slot::Actor)).filter(|actor| !actor.is_empty());
        Next::Died(Death {
            timed_out,
            message: format!("{} {what}", actor.as_deref().unwrap_or("the runner")),
            location: serde_json::from_str(&self.board.read(Slot::Location)).unwrap_or(None),
        })
    }
}

#[derive(Clone, Copy)]
enum Slot {
    Actor,
    Location,
    Cause,
}

/// Shared memory in which a worker says what it is doing. Writing it needs no system call, and it
/// can be read after the worker has died.
struct Board(Pages);

impl Board {
    const SLOT_BYTES: usize = 4096;
    const BYTES: usize = 3 * Self::SLOT_BYTES;

    fn write(&mut self, slot: Slot, text: &str) {
        let bytes = &mut self.0.bytes_mut()[slot as usize * Self::SLOT_BYTES..];
        let length = text.len().min(Self::SLOT_BYTES - 1);
        bytes[..length].copy_from_slice(&text.as_bytes()[..length]);
        bytes[length] = 0;
    }

    fn read(&self, slot: Slot) -> String {
        let bytes = &self.0.bytes()[slot as usize * Self::SLOT_BYTES..];
        let text = bytes.split(|byte| *byte == 0).next().unwrap_or_default();
        String::from_utf8_lossy(text).into_owned()
    }
}

/// Holds a board only in a worker.
static BOARD: Mutex<Option<Board>> = Mutex::new(None);

/// Never waits, since a signal handler uses it.
fn own_board() -> Option<MutexGuard<'static, Option<Board>>> {
    BOARD.try_lock().ok()
}

fn post(slot: Slot, text: &str) {
    if let Some(Some(board)) = own_board().as_deref_mut() {
        board.write(slot, text);
    }
}

/// In a worker, makes a trap leave its cause on the board. LLVM may replace the signal handlers, so
/// this is repeated before host code runs. It says whether this is a worker.
pub(crate) fn catch_traps() -> bool {
    let is_worker = own_board().is_some_and(|board| board.is_some());
    if is_worker {
        process::on_trap(|trap| {
            // Of threads that trap together one reports, and the others wait to be ended with it.
            static FIRST: Mutex<()> = Mutex::new(());
            std::mem::forget(FIRST.lock());
            post(Slot::Cause, &watch::explain(trap));
        });
    }
    is_worker
}

/// Runs `work`, and lays a death or a hang meanwhile at the door of `actor`.
pub fn as_actor<T>(actor: &str, work: impl FnOnce() -> T) -> T {
    post(Slot::Actor, actor);
    let result = work();
    post(Slot::Actor, "");
    result
}

/// The same, and a fault too.
pub fn acting<T>(actor: &str, work: impl FnOnce() -> Result<T>) -> Result<T> {
    as_actor(actor, work).map_err(|error| error.blame(actor))
}

/// Records the op that the work has reached.
pub fn reach(location: Option<&Span>) {
    let text = serde_json::to_string(&location).expect("a location is plain data");
    post(Slot::Location, &text);
}
