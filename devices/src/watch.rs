//! The buffers of the host code that is running, so that a trap can be traced to one of them.

use crate::ffi::process::Trap;
use std::{
    ops::Range,
    sync::{Mutex, PoisonError},
};

/// The addresses of a buffer argument of the code that is running.
#[derive(Clone)]
pub(crate) struct Watched {
    pub position: usize,
    pub start: usize,
    pub length: usize,
    pub reserved: Range<usize>,
}

static WATCHED: Mutex<Vec<Watched>> = Mutex::new(Vec::new());

/// Replaces the buffers that [`explain`] knows of.
pub(crate) fn publish(buffers: Vec<Watched>) {
    *WATCHED.lock().unwrap_or_else(PoisonError::into_inner) = buffers;
}

impl Watched {
    pub fn place(&self, address: usize) -> String {
        let offset = address.wrapping_sub(self.start) as isize;
        let (position, length) = (self.position, self.length);
        format!("byte {offset} of argument {position}, which has {length} bytes")
    }
}

/// Says what the running code did. This runs in a signal handler, and waits for no lock of ours.
pub(crate) fn explain(trap: Trap) -> String {
    match trap {
        Trap::Division => "it divided by zero, or a quotient overflowed".into(),
        Trap::Instruction => "it trapped".into(),
        Trap::Access { address } => {
            let nearest = WATCHED.try_lock().ok().and_then(|watched| {
                let around = watched.iter().filter(|it| it.reserved.contains(&address));
                around.min_by_key(|it| it.start.abs_diff(address)).cloned()
            });
            match nearest {
                Some(buffer) => format!("it accessed {}", buffer.place(address)),
                None => format!("it accessed the address {address:#x}, which is in no buffer"),
            }
        }
    }
}
