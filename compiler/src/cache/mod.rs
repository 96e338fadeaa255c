//! The artifact cache: memory first, then the disk, then the compiler.

mod disk;
mod entry;
mod memory;

pub use disk::{CacheUsage, DiskCache};

use crate::{Artifact, Result, digest::Digest};
use memory::MemoryCache;

pub(crate) struct Cache {
    memory: MemoryCache,
    disk: Option<DiskCache>,
}

impl Cache {
    pub fn new(memory_bytes: usize, disk: Option<DiskCache>) -> Self {
        let memory = MemoryCache::new(memory_bytes);
        Self { memory, disk }
    }

    /// Of the threads that ask for one key at one time, only one compiles. Failures are not kept.
    pub fn get_or_compile(
        &self,
        key: Digest,
        compile: impl FnOnce() -> Result<Artifact>,
    ) -> Result<Artifact> {
        self.memory.get_or_make(key, || {
            let Some(disk) = &self.disk else {
                return compile();
            };
            if let Some(artifact) = disk.load(key) {
                return Ok(artifact);
            }
            let artifact = compile()?;
            // A full or read-only disk costs a later compile, and must not fail this one.
            Ok(match disk.store(key, &artifact) {
                Ok(()) => artifact,
                Err(error) => artifact.with_warning(disk.store_failed(&error)),
            })
        })
    }

    pub fn clear_memory(&self) {
        self.memory.clear();
    }
}
