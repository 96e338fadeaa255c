//! Forked processes and fatal signals.

use libc::{c_int, c_void, siginfo_t};
use std::{
    ffi::CStr,
    io,
    os::{
        fd::AsRawFd,
        unix::process::{CommandExt, ExitStatusExt},
    },
    panic::{self, AssertUnwindSafe},
    process::{Command, ExitStatus},
    ptr,
    sync::OnceLock,
    time::Duration,
};

/// The status with which Rust programs report a panic.
const PANICKED: c_int = 101;

/// A forked process, which is killed when this is dropped.
pub(crate) struct Child {
    id: libc::pid_t,
    status: Option<ExitStatus>,
}

impl Child {
    /// Runs `work` in a copy of this process that has only the calling thread. If another thread
    /// holds a lock that `work` needs, the copy hangs.
    pub fn fork(work: impl FnOnce()) -> io::Result<Self> {
        match unsafe { libc::fork() } {
            -1 => Err(io::Error::last_os_error()),
            0 => {
                end_with_parent();
                let finished = panic::catch_unwind(AssertUnwindSafe(work)).is_ok();
                unsafe { libc::_exit(if finished { 0 } else { PANICKED }) }
            }
            id => Ok(Self { id, status: None }),
        }
    }

    pub fn wait(&mut self) -> ExitStatus {
        *self.status.get_or_insert_with(|| {
            let mut status = 0;
            while unsafe { libc::waitpid(self.id, &mut status, 0) } == -1
                && io::Error::last_os_error().kind() == io::ErrorKind::Interrupted
            {}
            ExitStatus::from_raw(status)
        })
    }

    pub fn kill(&mut self) {
        if self.status.is_none() {
            unsafe { libc::kill(self.id, libc::SIGKILL) };
            self.wait();
        }
    }
}

impl Drop for Child {
    fn drop(&mut self) {
        self.kill();
    }
}

fn end_with_parent() {
    unsafe { libc::prctl(libc::PR_SET_PDEATHSIG, libc::SIGKILL) };
}

/// Has the command's process killed when the thread that starts it ends, however that happens.
pub fn tie_to_this_thread(command: &mut Command) {
    let tie = || {
        end_with_parent();
        Ok(())
    };
    unsafe { command.pre_exec(tie) };
}

/// Whether a read would return at once, after waiting at most `patience`.
pub(crate) fn is_readable(source: &impl AsRawFd, patience: Duration) -> bool {
    let mut entry = libc::pollfd {
        fd: source.as_raw_fd(),
        events: libc::POLLIN,
        revents: 0,
    };
    let milliseconds = c_int::try_from(patience.as_millis() + 1).unwrap_or(c_int::MAX);
    unsafe { libc::poll(&mut entry, 1, milliseconds) > 0 }
}

/// Sends this process's standard output where its standard error goes.
pub(crate) fn divert_output() {
    unsafe { libc::dup2(libc::STDERR_FILENO, libc::STDOUT_FILENO) };
}

/// The system's words for a signal, such as "Segmentation fault".
pub(crate) fn signal_name(signal: i32) -> String {
    let name = unsafe { CStr::from_ptr(libc::strsignal(signal)) };
    name.to_string_lossy().into_owned()
}

/// What the processor refused to do.
#[derive(Clone, Copy)]
pub(crate) enum Trap {
    Access { address: usize },
    Division,
    Instruction,
}

static LAST_WORDS: OnceLock<fn(Trap)> = OnceLock::new();

/// Calls `last_words` when the processor traps, and then ends the process without a core dump.
pub(crate) fn on_trap(last_words: fn(Trap)) {
    extern "C" fn handle(signal: c_int, info: *mut siginfo_t, _: *mut c_void) {
        let trap = match signal {
            libc::SIGFPE => Trap::Division,
            libc::SIGILL | libc::SIGTRAP => Trap::Instruction,
            _ => Trap::Access {
                address: unsafe { (*info).si_addr() } as usize,
            },
        };
        if let Some(last_words) = LAST_WORDS.get() {
            last_words(trap);
        }
        unsafe { libc::_exit(128 + signal) }
    }

    LAST_WORDS.get_or_init(|| last_words);
    let mut action: libc::sigaction = unsafe { std::mem::zeroed() };
    action.sa_sigaction = handle as *const () as usize;
    action.sa_flags = libc::SA_SIGINFO;
    use libc::{SIGBUS, SIGFPE, SIGILL, SIGSEGV, SIGTRAP};
    for signal in [SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGTRAP] {
        unsafe { libc::sigaction(signal, &action, ptr::null_mut()) };
    }
}
