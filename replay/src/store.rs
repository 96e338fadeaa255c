//! Compressed files that are named by their contents, so that samples and targets share them.

use crate::{Error, Result};
use miniz_oxide::{deflate::compress_to_vec_zlib, inflate::decompress_to_vec_zlib};
use serde::{Deserialize, Serialize};
use sha2::{Digest as _, Sha256};
use std::{
    collections::HashSet,
    fs::{self, Permissions},
    io::{self, Write},
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
};

const FOLDER: &str = "files";
const COMPRESSION: u8 = 6;

/// The first half of a SHA-256.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub struct Digest(u128);

impl Digest {
    pub fn of(bytes: &[u8]) -> Self {
        Self(u128::from_be_bytes(Sha256::digest(bytes).as_chunks().0[0]))
    }
}

impl From<Digest> for String {
    fn from(digest: Digest) -> Self {
        format!("{:032x}", digest.0)
    }
}

impl TryFrom<String> for Digest {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let number = u128::from_str_radix(&text, 16)
            .ok()
            .filter(|_| text.len() == 32);
        number
            .map(Self)
            .ok_or_else(|| format!("`{text}` is no digest"))
    }
}

pub struct Store(PathBuf);

impl Store {
    /// That of the recording in `folder`.
    pub fn of(folder: &Path) -> Self {
        Self(folder.join(FOLDER))
    }

    pub(crate) fn create(&self) -> Result<()> {
        fs::create_dir_all(&self.0).map_err(Error::io("make", &self.0))
    }

    pub(crate) fn path(&self, digest: Digest) -> PathBuf {
        self.0.join(String::from(digest))
    }

    /// It also mends a damaged file of these contents.
    pub fn put(&self, bytes: &[u8]) -> Result<Digest> {
        let digest = Digest::of(bytes);
        if self.get(digest).is_err() {
            write_whole(
                &self.path(digest),
                &compress_to_vec_zlib(bytes, COMPRESSION),
            )?;
        }
        Ok(digest)
    }

    pub fn get(&self, digest: Digest) -> Result<Vec<u8>> {
        let path = self.path(digest);
        let stored = read_file(&path).map_err(|cause| match cause.kind() {
            io::ErrorKind::NotFound => Error::damaged(&path, "is missing"),
            _ => Error::io("read", &path)(cause),
        })?;
        (decompress_to_vec_zlib(&stored).ok())
            .filter(|bytes| Digest::of(bytes) == digest)
            .ok_or_else(|| Error::damaged(&path, "does not have the contents that were recorded"))
    }

    /// Removes all its other files.
    pub(crate) fn retain(&self, kept: &HashSet<Digest>) -> Result<()> {
        for entry in fs::read_dir(&self.0).map_err(Error::io("list", &self.0))? {
            let entry = entry.map_err(Error::io("list", &self.0))?;
            let digest = Digest::try_from(entry.file_name().to_string_lossy().into_owned());
            if digest.is_ok_and(|it| !kept.contains(&it)) {
                fs::remove_file(entry.path()).map_err(Error::io("remove", &entry.path()))?;
            }
        }
        Ok(())
    }
}

/// It refuses a pipe or a device, whose reader might wait for ever.
pub(crate) fn read_file(path: &Path) -> io::Result<Vec<u8>> {
    match fs::metadata(path)?.is_file() {
        true => fs::read(path),
        false => Err(io::Error::other("it is not a regular file")),
    }
}

/// The file appears whole or not at all.
pub(crate) fn write_whole(path: &Path, bytes: &[u8]) -> Result<()> {
    let write = || {
        let folder = path.parent().expect("it lies in a recording");
        let ordinary = Permissions::from_mode(0o666);
        let mut file = tempfile::Builder::new()
            .permissions(ordinary)
            .tempfile_in(folder)?;
        file.write_all(bytes)?;
        file.persist(path)?;
        Ok(())
    };
    write().map_err(Error::io("write", path))
}
