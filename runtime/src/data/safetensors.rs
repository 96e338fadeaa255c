//! Named weights in `.safetensors` files: the length of a JSON header, the header, and the data.

use crate::{Error, Result, error::refuse};
use serde::Deserialize;
use std::{
    collections::HashMap,
    fs::File,
    io::Read,
    ops::Range,
    os::unix::fs::FileExt,
    path::{Path, PathBuf},
};

/// The tensors of any number of files, such as the shards of one model.
#[derive(Default)]
pub struct Safetensors {
    files: Vec<(PathBuf, File)>,
    /// The file that has each tensor, and where.
    tensors: HashMap<String, (usize, Range<u64>)>,
}

#[derive(Deserialize)]
struct Record {
    data_offsets: (u64, u64),
}

/// The bytes of the file that each tensor takes.
fn read_index(mut file: &File) -> Option<Vec<(String, Range<u64>)>> {
    let mut length = [0; 8];
    file.read_exact(&mut length).ok()?;
    let (length, size) = (u64::from_le_bytes(length), file.metadata().ok()?.len());
    let data = length.checked_add(8).filter(|start| *start <= size)?;
    let header = std::io::BufReader::new(file.take(length));
    let mut records: serde_json::Map<_, _> = serde_json::from_reader(header).ok()?;
    records.remove("__metadata__");
    let place = |(key, record)| {
        let (start, end) = serde_json::from_value::<Record>(record).ok()?.data_offsets;
        (start <= end && end <= size - data).then(|| (key, data + start..data + end))
    };
    records.into_iter().map(place).collect()
}

impl Safetensors {
    /// Reads a file's header. Its data is read only when it is needed.
    pub fn add(&mut self, path: &Path) -> Result<()> {
        let file = File::open(path).map_err(Error::reading(path))?;
        let Some(index) = read_index(&file) else {
            refuse!("`{}` is not a whole safetensors file", path.display());
        };
        if let Some((key, _)) = index.iter().find(|it| self.tensors.contains_key(&it.0)) {
            let (first, second) = (self.files[self.tensors[key].0].0.display(), path.display());
            refuse!("the parameter `{key}` is in both `{first}` and `{second}`");
        }
        let number = self.files.len();
        (self.tensors).extend(index.into_iter().map(|(key, range)| (key, (number, range))));
        self.files.push((path.to_owned(), file));
        Ok(())
    }

    /// Fills `bytes` with a tensor of exactly that size. Its type and shape are not looked at, since
    /// a program may view quantized blocks as it likes.
    pub(crate) fn read(&self, key: &str, bytes: &mut [u8]) -> Result<()> {
        let Some((number, range)) = self.tensors.get(key) else {
            refuse!("no parameter file has `{key}`");
        };
        let (path, file) = &self.files[*number];
        let (found, needed, name) = (range.end - range.start, bytes.len(), path.display());
        if found != needed as u64 {
            refuse!("`{key}` has {found} bytes in `{name}`, but the program needs {needed}");
        }
        (file.read_exact_at(bytes, range.start)).map_err(Error::reading(path))
    }
}
