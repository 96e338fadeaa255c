//! The folder of a recording, and its index.

use crate::{
    Digest, Error, Result, Sample, Store,
    store::{read_file, write_whole},
};
use serde::{Deserialize, Serialize};
use std::{
    collections::HashSet,
    fs::{self, File},
    path::{Path, PathBuf},
};

const INDEX: &str = "recording.json";
const KIND: &str = "loom.recording";
/// It rises when a reader of the last one would misread a recording.
const VERSION: u32 = 1;

/// What every version starts with.
#[derive(Serialize, Deserialize)]
struct Heading {
    kind: String,
    version: u32,
}

#[derive(Serialize, Deserialize)]
struct Index {
    #[serde(flatten)]
    heading: Heading,
    /// That of the compiler which last wrote to it.
    release: String,
    /// Of the rows, as compact JSON.
    checksum: Digest,
    rows: Vec<Row>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Row {
    /// The file, the case and, if that has several, the sample.
    pub name: String,
    pub target: String,
    /// The one that runs the code, such as `gfx11-generic` or `x86-64-v3`.
    pub processor: String,
    pub sample: Digest,
}

fn checksum(rows: &[Row]) -> Digest {
    Digest::of(&serde_json::to_vec(rows).expect("rows are plain data"))
}

pub struct Recording {
    pub release: String,
    pub rows: Vec<Row>,
    pub(crate) store: Store,
}

impl Recording {
    /// It reads every file once, so that damage is found before anything runs.
    pub fn open(folder: &Path) -> Result<Self> {
        let recording = Self::read_index(folder)?;
        for digest in recording.digests()? {
            recording.store.get(digest)?;
        }
        Ok(recording)
    }

    fn read_index(folder: &Path) -> Result<Self> {
        let path = folder.join(INDEX);
        let text = read_file(&path).map_err(Error::io("read", &path))?;
        let unreadable = |cause| Error::damaged(&path, format!("is not its index: {cause}"));
        let Heading { kind, version } = serde_json::from_slice(&text).map_err(unreadable)?;
        if (kind.as_str(), version) != (KIND, VERSION) {
            return Err(Error::Refused(format!(
                "`{}` is a {kind} of version {version}, and this release reads a {KIND} of version {VERSION}",
                path.display()
            )));
        }
        let index: Index = serde_json::from_slice(&text).map_err(unreadable)?;
        if index.checksum != checksum(&index.rows) {
            return Err(Error::damaged(
                &path,
                "does not have the rows that were recorded",
            ));
        }
        Ok(Self {
            release: index.release,
            rows: index.rows,
            store: Store::of(folder),
        })
    }

    pub(crate) fn sample(&self, row: &Row) -> Result<Sample> {
        serde_json::from_slice(&self.store.get(row.sample)?).map_err(|cause| {
            Error::damaged(
                &self.store.path(row.sample),
                format!("is no sample: {cause}"),
            )
        })
    }

    fn digests(&self) -> Result<HashSet<Digest>> {
        let mut all = HashSet::new();
        for row in &self.rows {
            all.insert(row.sample);
            all.extend(self.sample(row)?.digests());
        }
        Ok(all)
    }
}

/// Adds to a recording. Other writers wait until it is dropped.
pub struct Writer {
    folder: PathBuf,
    recording: Recording,
    _lock: File,
}

impl Writer {
    /// The folder is absent, empty or a recording. Its [`Store`] can then take files.
    pub fn open(folder: &Path) -> Result<Self> {
        fs::create_dir_all(folder).map_err(Error::io("make", folder))?;
        let lock = File::open(folder).and_then(|it| it.lock().map(|()| it));
        let lock = lock.map_err(Error::io("lock", folder))?;
        if !folder.join(INDEX).exists() {
            let mut entries = fs::read_dir(folder).map_err(Error::io("list", folder))?;
            if entries.next().is_some() {
                let message = format!("`{}` is neither empty nor a recording", folder.display());
                return Err(Error::Refused(message));
            }
            write_index(folder, Vec::new())?;
        }
        let recording = Recording::read_index(folder)?;
        recording.store.create()?;
        Ok(Self {
            folder: folder.into(),
            recording,
            _lock: lock,
        })
    }

    /// Each row replaces an earlier one of its name and target, and those with a name in `failed` go.
    /// Files that no row needs are removed.
    pub fn finish(mut self, added: Vec<Row>, failed: HashSet<String>) -> Result<()> {
        let keys = HashSet::<_>::from_iter(added.iter().map(|it| (&it.name, &it.target)));
        let rows = &mut self.recording.rows;
        rows.retain(|it| !keys.contains(&(&it.name, &it.target)) && !failed.contains(&it.name));
        rows.extend(added);
        let needed = self.recording.digests()?;
        write_index(&self.folder, self.recording.rows)?;
        self.recording.store.retain(&needed)
    }
}

fn write_index(folder: &Path, rows: Vec<Row>) -> Result<()> {
    let index = Index {
        heading: Heading {
            kind: KIND.into(),
            version: VERSION,
        },
        release: env!("CARGO_PKG_VERSION").into(),
        checksum: checksum(&rows),
        rows,
    };
    let text = serde_json::to_string_pretty(&index).expect("an index is plain data");
    write_whole(&folder.join(INDEX), (text + "\n").as_bytes())
}
