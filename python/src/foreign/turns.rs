//! The runtime's types count references with `Rc`, and Python may call from any thread.

use std::{
    sync::{Mutex, PoisonError, TryLockError, mpsc},
    thread,
};

/// A value that threads use in turn. No `Rc` in it has a clone outside it, which holds because only
/// what is `Send` enters or leaves, and because the runtime keeps none in a thread's own storage.
pub struct Turns<T>(Mutex<T>);

unsafe impl<T> Send for Turns<T> {}
unsafe impl<T> Sync for Turns<T> {}

impl<T: 'static> Turns<T> {
    pub fn new(make: impl FnOnce() -> anyhow::Result<T> + Send) -> anyhow::Result<Self> {
        Ok(Self(Mutex::new(make()?)))
    }

    /// The same on a thread that lasts until `make`'s argument is dropped. A process that is tied to
    /// the thread which starts it then outlives the caller's.
    pub fn on_a_lasting_thread(
        make: impl FnOnce(mpsc::Sender<()>) -> anyhow::Result<T> + Send + 'static,
    ) -> anyhow::Result<Self> {
        let ((sender, made), (alive, ended)) = (mpsc::channel(), mpsc::channel());
        thread::Builder::new().spawn(move || {
            _ = sender.send(Self::new(|| make(alive)));
            _ = ended.recv();
        })?;
        made.recv()?
    }

    /// Whether it is some thread's turn.
    pub fn is_taken(&self) -> bool {
        matches!(self.0.try_lock(), Err(TryLockError::WouldBlock))
    }

    /// It may wait, so the caller must not hold the GIL.
    pub fn with<R: Send>(&self, work: impl FnOnce(&mut T) -> R + Send) -> R {
        work(&mut self.0.lock().unwrap_or_else(PoisonError::into_inner))
    }
}
