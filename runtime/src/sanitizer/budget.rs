//! A limit on the memory that sanitizers hold at once.

use crate::{Result, error::refuse};
use std::sync::{
    Arc,
    atomic::{AtomicU64, Ordering::Relaxed},
};

/// Clones share one account.
#[derive(Clone, Debug)]
pub struct MemoryBudget {
    limit: u64,
    used: Arc<AtomicU64>,
}

impl MemoryBudget {
    pub fn new(limit_bytes: u64) -> Self {
        Self {
            limit: limit_bytes,
            used: Arc::default(),
        }
    }

    pub fn used_bytes(&self) -> u64 {
        self.used.load(Relaxed)
    }
}

/// Bytes that are taken from a budget until this is dropped.
pub(super) struct Charge(Option<(MemoryBudget, u64)>);

impl Charge {
    pub fn new(budget: Option<&MemoryBudget>, bytes: u64) -> Result<Self> {
        if let Some(MemoryBudget { limit, used }) = budget {
            let grown = |used: u64| used.checked_add(bytes).filter(|sum| sum <= limit);
            if let Err(used) = used.fetch_update(Relaxed, Relaxed, grown) {
                refuse!("the sanitizer needs {bytes} bytes, and {used} of its {limit} are in use");
            }
        }
        Ok(Self(budget.map(|it| (it.clone(), bytes))))
    }
}

impl Drop for Charge {
    fn drop(&mut self) {
        if let Some((budget, bytes)) = &self.0 {
            budget.used.fetch_sub(*bytes, Relaxed);
        }
    }
}
