//! Runs inputs in a worker process, under caps on its time and memory.

use crate::{Subject, worker::Outcome};
use anyhow::{Context, Result};
use std::{
    fs,
    io::{BufRead, BufReader, Read, Write},
    process::{Child, Command, Stdio},
    sync::mpsc::{self, Receiver, RecvTimeoutError},
    thread::{self, JoinHandle},
    time::Duration,
};

/// It leaves room for the stacks of the compiler's threads, which are large and mostly untouched.
const ADDRESS_SPACE_BYTES: u64 = 8 << 30;
const RESIDENT_BYTES: u64 = 2 << 30;
const POLL: Duration = Duration::from_millis(200);
/// A worker that takes no CPU time for this many polls in a row is deadlocked.
const IDLE_POLLS: u32 = 300;

pub struct Supervisor {
    subject: Subject,
    patience: Duration,
    worker: Option<Worker>,
}

impl Supervisor {
    pub fn new(subject: Subject, patience: Duration) -> Self {
        Self {
            subject,
            patience,
            worker: None,
        }
    }

    pub fn run(&mut self, input: &[u8]) -> Result<Outcome> {
        let mut worker = (self.worker.take()).map_or_else(|| Worker::start(self.subject), Ok)?;
        match worker.run(input, self.patience) {
            Ok(Outcome::Fault(message)) => {
                // The fault may have left anything half done.
                worker.end()?;
                Ok(Outcome::Fault(message))
            }
            Ok(outcome) => {
                self.worker = Some(worker);
                Ok(outcome)
            }
            Err(Died) => worker.end().map(Outcome::Fault),
        }
    }

    /// The CPU time of all workers.
    pub fn finish(mut self) -> Result<Duration> {
        self.worker.take().map(Worker::end).transpose()?;
        let usage = Usage::of(std::process::id()).context("cannot read /proc")?;
        Ok(usage.children)
    }
}

struct Died;

struct Worker {
    process: Child,
    replies: Receiver<String>,
    errors: JoinHandle<Vec<u8>>,
}

impl Worker {
    fn start(subject: Subject) -> Result<Self> {
        let mut process = Command::new("prlimit")
            .args([&format!("--as={ADDRESS_SPACE_BYTES}"), "--core=0"])
            .arg(std::env::current_exe()?)
            .args([&subject.name(), "--worker"])
            .env("RUST_BACKTRACE", "0")
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()
            .context("cannot run prlimit")?;
        let output = BufReader::new(process.stdout.take().expect("it is piped"));
        let mut error_output = process.stderr.take().expect("it is piped");
        let (sender, replies) = mpsc::channel();
        thread::spawn(move || {
            (output.lines().map_while(Result::ok)).try_for_each(|it| sender.send(it))
        });
        let errors = thread::spawn(move || {
            let mut bytes = Vec::new();
            _ = error_output.read_to_end(&mut bytes);
            bytes
        });
        Ok(Self {
            process,
            replies,
            errors,
        })
    }

    fn run(&mut self, input: &[u8], patience: Duration) -> Result<Outcome, Died> {
        let request = [&input.len().to_le_bytes(), input].concat();
        let pipe = self.process.stdin.as_mut().expect("it is piped");
        pipe.write_all(&request).map_err(|_| Died)?;
        let (mut first, mut latest, mut idle) = (None, Duration::ZERO, 0);
        loop {
            match self.replies.recv_timeout(POLL) {
                Ok(reply) => return Ok(Outcome::decode(reply)),
                Err(RecvTimeoutError::Disconnected) => return Err(Died),
                Err(RecvTimeoutError::Timeout) => {}
            }
            let usage = Usage::of(self.process.id()).ok_or(Died)?;
            idle = if usage.own == latest { idle + 1 } else { 0 };
            latest = usage.own;
            if usage.resident_bytes > RESIDENT_BYTES {
                return Ok(Outcome::Fault("too much memory".into()));
            }
            if latest - *first.get_or_insert(latest) > patience || idle > IDLE_POLLS {
                return Ok(Outcome::Fault("hang".into()));
            }
        }
    }

    /// Returns how it ended, and its last words.
    fn end(mut self) -> Result<String> {
        self.process.kill()?;
        let status = self.process.wait()?;
        let errors = self.errors.join().unwrap_or_default();
        let errors = String::from_utf8_lossy(&errors);
        let lines: Vec<_> = errors.lines().collect();
        let last_words = lines[lines.len().saturating_sub(3)..].join(" ");
        Ok(format!("{status} {last_words}"))
    }
}

/// What Linux has counted for a process.
struct Usage {
    own: Duration,
    /// Of the children that it has waited for.
    children: Duration,
    resident_bytes: u64,
}

impl Usage {
    fn of(id: u32) -> Option<Self> {
        const TICK_MILLISECONDS: u64 = 10;
        const PAGE_BYTES: u64 = 4096;
        let line = fs::read_to_string(format!("/proc/{id}/stat")).ok()?;
        let after_name: Vec<_> = line.rsplit_once(") ")?.1.split(' ').collect();
        // As proc(5) numbers them.
        let field = |number: usize| after_name.get(number - 3)?.parse::<u64>().ok();
        let time = |user| {
            let ticks = field(user)? + field(user + 1)?;
            Some(Duration::from_millis(ticks * TICK_MILLISECONDS))
        };
        Some(Self {
            own: time(14)?,
            children: time(16)?,
            resident_bytes: field(24)? * PAGE_BYTES,
        })
    }
}
