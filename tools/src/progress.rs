//! The line that says what a tool is doing, once it has been running for a while on a terminal.
//!
//! The main thread draws it, as that only waits for the tool's own thread.

use crate::{is_speaking_json, stream::Stream};
use std::{
    io, process,
    sync::{
        Mutex, MutexGuard, OnceLock, PoisonError,
        mpsc::{Receiver, RecvTimeoutError},
    },
    time::{Duration, Instant},
};

/// Quicker work shows no progress.
const DELAY: Duration = Duration::from_millis(500);
const TICK: Duration = Duration::from_millis(100);
const ERASE_LINE: &str = "\r\x1b[K";

struct Line {
    /// Empty while there is nothing to show.
    activity: String,
    is_drawn: bool,
}

static LINE: Mutex<Line> = Mutex::new(Line {
    activity: String::new(),
    is_drawn: false,
});

/// The process that draws the line.
static DRAWER: OnceLock<u32> = OnceLock::new();

/// `None` in a forked worker, whose copy of the lock may be held for ever.
fn line() -> Option<MutexGuard<'static, Line>> {
    let is_worker = DRAWER.get().is_some_and(|id| *id != process::id());
    (!is_worker).then(|| LINE.lock().unwrap_or_else(PoisonError::into_inner))
}

fn is_wanted() -> bool {
    Stream::Error.is_interactive() && !is_speaking_json()
}

/// Goes past the lock of `io::stderr`, which a worker that is forked meanwhile would inherit.
fn write(text: &str) {
    _ = rustix::io::write(io::stderr(), text.as_bytes());
}

impl Line {
    fn erase(&mut self) {
        if std::mem::take(&mut self.is_drawn) {
            write(ERASE_LINE);
        }
    }
}

/// Says what the tool does from now on, such as `compiling @gemm`. An empty text hides the line.
pub fn show_progress(activity: impl Into<String>) {
    if let Some(mut line) = line() {
        line.activity = activity.into();
        if line.activity.is_empty() {
            line.erase();
        }
    }
}

/// Runs `print` with the line out of its way.
pub(crate) fn aside<T>(print: impl FnOnce() -> T) -> T {
    let mut line = line();
    match &mut line {
        Some(line) => line.erase(),
        None if is_wanted() => write(ERASE_LINE),
        None => {}
    }
    print()
}

/// Keeps the line current until the sender of `ended` is dropped, and then erases it.
pub(crate) fn draw_until(ended: &Receiver<()>, tool: &str) {
    if !is_wanted() {
        return;
    }
    let start = Instant::now();
    while ended.recv_timeout(TICK) == Err(RecvTimeoutError::Timeout) {
        let Some(mut line) = line() else { return };
        if start.elapsed() < DELAY || line.activity.is_empty() || !is_wanted() {
            continue;
        }
        // A line that wraps could not be erased. Characters beyond ASCII may be two columns wide.
        let columns = rustix::termios::tcgetwinsize(io::stderr()).map_or(0, |it| it.ws_col);
        let mut room = i32::from(if columns == 0 { 80 } else { columns });
        let text = format!(
            "{tool} ({} s): {}",
            start.elapsed().as_secs(),
            line.activity
        );
        let fits = |it: &char| {
            room -= if it.is_ascii() { 1 } else { 2 };
            room > 0
        };
        let text = String::from_iter(text.chars().filter(|it| !it.is_control()).take_while(fits));
        write(&format!("{ERASE_LINE}{text}"));
        line.is_drawn = true;
    }
    show_progress("");
}

/// Must come before any worker is forked.
pub(crate) fn claim() {
    DRAWER.get_or_init(process::id);
}
