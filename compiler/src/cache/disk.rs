//! Artifacts on disk, one file each.
//!
//! An entry is written under a temporary name and renamed, so a reader sees all of it or none, and
//! a failed write leaves the old entry alone. Two processes that write one key write the same
//! bytes. So there is no lock for a killed process to leave behind.

use super::entry;
use crate::{Artifact, Diagnostic, Error, Result, Severity, digest::Digest};
use std::{
    env,
    fs::{self, File},
    io::{self, Read, Write},
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
    time::{Duration, SystemTime},
};

const ENTRY_SUFFIX: &str = ".artifact";
const PARTIAL_SUFFIX: &str = ".partial-artifact";
/// A partial entry of this age has no writer any more.
const ABANDONED_AFTER: Duration = Duration::from_secs(3600);
/// How stale an entry's date may be before a hit writes a new one.
const DATE_RESOLUTION: Duration = Duration::from_secs(60);

/// A folder of artifacts that any number of processes may share.
///
/// A damaged entry is a miss. An entry that cannot be written gives a warning on the artifact.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct DiskCache {
    folder: PathBuf,
    limit: Option<u64>,
}

/// A number of entries in a [`DiskCache`], and their size.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct CacheUsage {
    /// The number of entries.
    pub entries: usize,
    /// Their total size.
    pub bytes: u64,
}

struct Listed {
    path: PathBuf,
    bytes: u64,
    unused_for: Duration,
}

impl DiskCache {
    /// A cache in `folder`, which is made when the first entry is written. It has no limit.
    pub fn at(folder: impl Into<PathBuf>) -> Self {
        let folder = folder.into();
        Self {
            folder,
            limit: None,
        }
    }

    /// The cache in `$XDG_CACHE_HOME/loom`, or else `$HOME/.cache/loom`. A relative path in either
    /// variable does not count.
    pub fn for_user() -> Result<Self> {
        let absolute = |name| (env::var_os(name).map(PathBuf::from)).filter(|it| it.is_absolute());
        (absolute("XDG_CACHE_HOME").or_else(|| Some(absolute("HOME")?.join(".cache"))))
            .map(|base| Self::at(base.join("loom")))
            .ok_or_else(|| {
                Error::Invalid("the cache needs an absolute XDG_CACHE_HOME or HOME".into())
            })
    }

    /// After each write, removes the least recently used entries until the rest fit in `bytes`.
    pub fn with_limit(self, bytes: u64) -> Self {
        let limit = Some(bytes);
        Self { limit, ..self }
    }

    /// Where the entries are.
    pub fn folder(&self) -> &Path {
        &self.folder
    }

    /// What the cache holds.
    pub fn usage(&self) -> Result<CacheUsage> {
        let entries = (self.list(ENTRY_SUFFIX)).map_err(|cause| self.error("read", cause))?;
        Ok(CacheUsage {
            entries: entries.len(),
            bytes: entries.iter().map(|it| it.bytes).sum(),
        })
    }

    /// Removes the entries that have not been used for `age`, those beyond the limit, and what
    /// killed writers left. Other files stay. Returns what it removed.
    pub fn clean(&self, age: Duration) -> Result<CacheUsage> {
        self.evict(age).map_err(|cause| self.error("clean", cause))
    }

    pub(super) fn load(&self, key: Digest) -> Option<Artifact> {
        let mut file = File::open(self.path(key)).ok()?;
        let mut bytes = Vec::new();
        file.read_to_end(&mut bytes).ok()?;
        if unused_for(&file.metadata().ok()?) > DATE_RESOLUTION {
            // A read-only cache still serves hits.
            _ = file.set_modified(SystemTime::now());
        }
        entry::decode(key, &bytes)
    }

    /// It does not sync: after a power cut, the checksum finds an entry that was not all written.
    pub(super) fn store(&self, key: Digest, artifact: &Artifact) -> io::Result<()> {
        fs::create_dir_all(&self.folder)?;
        let mut file = tempfile::Builder::new()
            .suffix(PARTIAL_SUFFIX)
            .permissions(fs::Permissions::from_mode(0o666))
            .tempfile_in(&self.folder)?;
        (file.as_file_mut()).write_all(&entry::encode(key, artifact))?;
        file.persist(self.path(key))?;
        if self.limit.is_some() {
            self.evict(Duration::MAX)?;
        }
        Ok(())
    }

    pub(super) fn store_failed(&self, cause: &io::Error) -> Diagnostic {
        let folder = self.folder.display();
        let message = format!("cannot write to the cache in '{folder}': {}", cause.kind());
        let raised = loom_dialects::Diagnostic::error(None, &message);
        Diagnostic {
            severity: Severity::Warning,
            ..Diagnostic::new(&raised, "cache", format!("warning: {message}\n"), &[])
        }
    }

    fn evict(&self, age: Duration) -> io::Result<CacheUsage> {
        for partial in self.list(PARTIAL_SUFFIX)? {
            if partial.unused_for >= age.min(ABANDONED_AFTER) {
                remove(&partial.path)?;
            }
        }
        let mut entries = self.list(ENTRY_SUFFIX)?;
        entries.sort_by_key(|entry| entry.unused_for);
        let mut removed = CacheUsage::default();
        let mut kept_bytes = 0;
        for entry in entries {
            let fits = (self.limit).is_none_or(|limit| kept_bytes + entry.bytes <= limit);
            if fits && entry.unused_for < age {
                kept_bytes += entry.bytes;
            } else {
                remove(&entry.path)?;
                removed.entries += 1;
                removed.bytes += entry.bytes;
            }
        }
        Ok(removed)
    }

    fn list(&self, suffix: &str) -> io::Result<Vec<Listed>> {
        let files = match fs::read_dir(&self.folder) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(Vec::new()),
            files => files?,
        };
        let listed = files.filter_map(|file| {
            let file = file.ok()?;
            let name = file.file_name().into_string().ok()?;
            let stem = name.strip_suffix(suffix)?;
            let is_key = stem.len() == 64 && stem.bytes().all(|it| it.is_ascii_hexdigit());
            // Another process may have removed the file since it was listed.
            let metadata = file.metadata().ok().filter(fs::Metadata::is_file)?;
            (is_key || suffix == PARTIAL_SUFFIX).then(|| Listed {
                path: file.path(),
                bytes: metadata.len(),
                unused_for: unused_for(&metadata),
            })
        });
        Ok(listed.collect())
    }

    fn path(&self, key: Digest) -> PathBuf {
        self.folder.join(format!("{key}{ENTRY_SUFFIX}"))
    }

    fn error(&self, verb: &str, cause: io::Error) -> Error {
        let folder = self.folder.display();
        Error::io(format!("cannot {verb} the cache in '{folder}'"), cause)
    }
}

fn unused_for(metadata: &fs::Metadata) -> Duration {
    let age = metadata.modified().ok().and_then(|it| it.elapsed().ok());
    age.unwrap_or_default()
}

fn remove(path: &Path) -> io::Result<()> {
    match fs::remove_file(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
        other => other,
    }
}
