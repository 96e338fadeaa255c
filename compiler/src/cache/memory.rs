//! Recently used artifacts, and the compiles that are under way.

use crate::{Artifact, Origin, Result, digest::Digest, lock};
use rustc_hash::FxHashMap;
use std::{
    collections::BTreeMap,
    sync::{Arc, Mutex, OnceLock},
};

pub(super) struct MemoryCache {
    limit: usize,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// Each artifact, with the time of its last use.
    artifacts: FxHashMap<Digest, (Artifact, u64)>,
    by_use: BTreeMap<u64, Digest>,
    clock: u64,
    bytes: usize,
    pending: FxHashMap<Digest, Arc<OnceLock<Result<Artifact>>>>,
}

impl MemoryCache {
    pub fn new(limit: usize) -> Self {
        let state = Mutex::default();
        Self { limit, state }
    }

    /// `make` runs without the cache's lock: only those who want the same key wait for it.
    pub fn get_or_make(
        &self,
        key: Digest,
        make: impl FnOnce() -> Result<Artifact>,
    ) -> Result<Artifact> {
        let pending = {
            let mut state = lock(&self.state);
            if let Some(artifact) = state.get(key) {
                return Ok(artifact.found_in(Origin::MemoryCache));
            }
            Arc::clone(state.pending.entry(key).or_default())
        };
        let mut made_here = false;
        let outcome = pending.get_or_init(|| {
            made_here = true;
            make()
        });
        if !made_here {
            return outcome.clone().map(|it| it.found_in(Origin::MemoryCache));
        }
        let mut state = lock(&self.state);
        state.pending.remove(&key);
        if let Ok(artifact) = outcome {
            state.insert(key, artifact, self.limit);
        }
        outcome.clone()
    }

    pub fn clear(&self) {
        lock(&self.state).shrink_to(0);
    }
}

impl State {
    fn get(&mut self, key: Digest) -> Option<Artifact> {
        let (artifact, used) = self.artifacts.get_mut(&key)?;
        self.by_use.remove(used);
        self.clock += 1;
        *used = self.clock;
        self.by_use.insert(self.clock, key);
        Some(artifact.clone())
    }

    fn insert(&mut self, key: Digest, artifact: &Artifact, limit: usize) {
        let Some(room) = limit.checked_sub(artifact.footprint()) else {
            return;
        };
        self.shrink_to(room);
        self.clock += 1;
        self.bytes += artifact.footprint();
        self.by_use.insert(self.clock, key);
        self.artifacts.insert(key, (artifact.clone(), self.clock));
    }

    fn shrink_to(&mut self, bytes: usize) {
        while self.bytes > bytes
            && let Some((_, oldest)) = self.by_use.pop_first()
            && let Some((artifact, _)) = self.artifacts.remove(&oldest)
        {
            self.bytes -= artifact.footprint();
        }
    }
}
