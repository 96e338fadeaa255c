//! The named weights of a model, in any number of files, or in memory.

mod gguf;
mod safetensors;
mod stored;

use crate::{Error, Result, Scalar, error::refuse, inputs};
use loom_compiler::ParameterView;
use serde::Deserialize;
use std::{
    collections::{BTreeMap, BTreeSet, HashMap},
    fmt,
    fs::{self, File},
    io::{Read, Seek},
    os::unix::fs::FileExt,
    path::{Path, PathBuf},
    sync::Arc,
};
use stored::Stored;

/// Enough to tell the formats apart.
const START_BYTES: u64 = 64;
/// The index of a model with a trillion weights has about 15 MB.
const MOST_INDEX_BYTES: u64 = 64 << 20;

/// Only headers are read until a tensor is needed.
#[derive(Clone, Debug, Default)]
pub struct Parameters {
    files: Vec<(PathBuf, Arc<File>)>,
    /// Each place that has a key, and the tensor there.
    tensors: HashMap<String, Vec<(Home, Stored)>>,
}

/// Where the bytes of a tensor are.
#[derive(Clone)]
enum Home {
    /// One of the files.
    File(usize),
    Memory(Arc<dyn AsRef<[u8]> + Send + Sync>),
}

impl fmt::Debug for Home {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::File(number) => write!(f, "File({number})"),
            Self::Memory(_) => f.write_str("Memory"),
        }
    }
}

/// A `model.safetensors.index.json`.
#[derive(Deserialize)]
struct Index {
    /// The file of each key.
    weight_map: BTreeMap<String, PathBuf>,
}

impl Parameters {
    pub(crate) fn paths(&self) -> impl Iterator<Item = &PathBuf> {
        self.files.iter().map(|it| &it.0)
    }

    /// Adds a safetensors file, a GGUF file with its other parts, an index of shards, or a folder.
    pub fn add(&mut self, path: &Path) -> Result<()> {
        match path.is_dir() {
            true => (model_files(path)?.iter()).try_for_each(|it| self.add_file(it, None)),
            false => self.add_file(path, None),
        }
    }

    /// Adds a tensor whose elements have a type that safetensors calls `type_name`, such as `BF16`.
    pub fn add_tensor(
        &mut self,
        key: String,
        (type_name, shape): (&str, Vec<u64>),
        bytes: impl AsRef<[u8]> + Send + Sync + 'static,
    ) {
        let tensor = Stored {
            type_name: type_name.into(),
            elements: safetensors::elements(type_name),
            shape,
            start: 0,
            length: Some(bytes.as_ref().len() as u64),
        };
        let places = self.tensors.entry(key).or_default();
        places.push((Home::Memory(Arc::new(bytes)), tensor));
    }

    pub fn is_empty(&self) -> bool {
        self.files.is_empty() && self.tensors.is_empty()
    }

    /// A shard comes with the index that names it.
    fn add_file(&mut self, path: &Path, index: Option<&Index>) -> Result<()> {
        if self.files.iter().any(|it| inputs::are_same(&it.0, path)) {
            return Ok(());
        }
        let (name, mut start) = (path.display(), Vec::new());
        // Opening a pipe would wait for its writer.
        let metadata = fs::metadata(path).map_err(Error::reading(path))?;
        if !metadata.is_file() {
            refuse!("`{name}` is not a regular file, as parameters must be");
        }
        inputs::note(path);
        let mut file = File::open(path).map_err(Error::reading(path))?;
        let peeked = (&file).take(START_BYTES).read_to_end(&mut start);
        peeked.and(file.rewind()).map_err(Error::reading(path))?;

        let (tensors, parts) = if start.starts_with(gguf::MAGIC) {
            let contents = gguf::read(&file, metadata.len());
            let contents = contents.map_err(|it| Error::Input(format!("`{name}` {it}")))?;
            (contents.tensors, contents.parts)
        } else if let Some(tensors) = safetensors::read_tensors(&file, metadata.len()) {
            (tensors, 1)
        } else if let Some(cause) = loom_frontend::lfs_pointer_refusal(&start) {
            refuse!("`{name}` is {cause}");
        } else if start.starts_with(b"PK\x03\x04") {
            refuse!("`{name}` is a zip archive, as PyTorch saves; give safetensors or GGUF files");
        } else if index.is_none() && has_extension(path, ".json") {
            return self.add_index(path, metadata.len());
        } else if has_extension(path, ".safetensors") {
            refuse!("`{name}` is not a whole safetensors file");
        } else {
            refuse!("`{name}` is not a whole safetensors file, a GGUF file or a `.json` index");
        };

        for (key, tensor) in tensors {
            // Of shards that share a key, the index decides.
            let home = index.and_then(|it| it.weight_map.get(&key));
            if home.is_none_or(|it| path.ends_with(it.file_name().unwrap_or_default())) {
                let places = self.tensors.entry(key).or_default();
                places.push((Home::File(self.files.len()), tensor));
            }
        }
        self.files.push((path.to_owned(), file.into()));
        gguf_parts(path, parts).try_for_each(|it| self.add_file(&it, None))
    }

    fn add_index(&mut self, path: &Path, size: u64) -> Result<()> {
        let name = path.display().to_string();
        let no_index =
            |cause: &str| Error::Input(format!("`{name}` is not an index of shards: {cause}"));
        if size > MOST_INDEX_BYTES {
            return Err(no_index("it is too large"));
        }
        let bytes = fs::read(path).map_err(Error::reading(path))?;
        let text = loom_frontend::decode(&name, &bytes);
        let text = text.map_err(|it| Error::Input(it.message.clone()))?;
        let index: Index = serde_json::from_str(&text).map_err(|it| no_index(&it.to_string()))?;
        let shards = BTreeSet::from_iter(index.weight_map.values());
        if shards.is_empty() {
            return Err(no_index("it names no file"));
        }
        shards.into_iter().try_for_each(|shard| {
            // Not beside what the index links to: a download cache keeps its files under hashes.
            let added = self.add_file(&path.with_file_name("").join(shard), Some(&index));
            added.map_err(|cause| Error::Input(format!("in the index `{name}`: {cause}")))
        })
    }

    /// Fills `bytes` with a tensor that has exactly that size, and that suits the program's views.
    /// It gives the type of the tensor's elements, if they are floats.
    pub(crate) fn read(
        &self,
        key: &str,
        views: &[&ParameterView],
        bytes: &mut [u8],
    ) -> Result<Option<Scalar>> {
        let name = |home: &Home| match home {
            Home::File(number) => format!("`{}`", self.files[*number].0.display()),
            Home::Memory(_) => "memory".into(),
        };
        let (home, tensor) = match self.tensors.get(key).map_or(&[][..], Vec::as_slice) {
            [only] => only,
            [] => {
                let hint =
                    loom_frontend::did_you_mean("", key, self.tensors.keys().map(|it| &**it));
                match self.files.is_empty() {
                    true => refuse!("no tensor is given for the parameter `{key}`{hint}"),
                    false => refuse!("no parameter file has `{key}`{hint}"),
                }
            }
            [(first, _), (second, _), ..] => {
                let (first, second) = (name(first), name(second));
                refuse!("the parameter `{key}` is in both {first} and {second}")
            }
        };
        let (name, needed) = (name(home), bytes.len());
        let Some(found) = tensor.length else {
            refuse!("`{key}` is {tensor} in {name}, and that type is unknown here");
        };
        if found != needed as u64 {
            let view = views.first().expect("a parameter comes from a view");
            refuse!(
                "`{key}` has {found} bytes in {name}, as {tensor}, but the program needs {needed} for a {view}"
            );
        }
        if let Some(view) = tensor.contradicted(views) {
            refuse!("`{key}` is {tensor} in {name}, but the program takes it as a {view}");
        }
        match home {
            Home::File(number) => {
                let (path, file) = &self.files[*number];
                (file.read_exact_at(bytes, tensor.start)).map_err(Error::reading(path))?;
            }
            Home::Memory(held) => bytes.copy_from_slice((**held).as_ref()),
        }
        Ok(tensor.float())
    }
}

fn has_extension(path: &Path, extension: &str) -> bool {
    (path.to_string_lossy().to_lowercase()).ends_with(extension)
}

/// A folder's GGUF files, with its indexes or, if it has none, its safetensors files.
fn model_files(folder: &Path) -> Result<Vec<PathBuf>> {
    let entries = fs::read_dir(folder).and_then(|all| all.collect::<Result<Vec<_>, _>>());
    let mut entries = entries.map_err(Error::reading(folder))?;
    // macOS leaves a `._NAME` beside each file.
    entries.retain(|it| !it.file_name().as_encoded_bytes().starts_with(b"."));
    let all = BTreeSet::from_iter(entries.iter().map(fs::DirEntry::path));
    let with = |extension| all.iter().filter(move |it| has_extension(it, extension));
    // An index of one variant is `model.safetensors.index.fp16.json`.
    let is_index = |path: &&PathBuf| {
        let name = path.file_name().unwrap_or_default();
        name.to_string_lossy().contains(".safetensors.index.")
    };
    let mut files = Vec::from_iter(with(".json").filter(is_index).cloned());
    if files.is_empty() {
        files.extend(with(".safetensors").cloned());
    }
    files.extend(with(".gguf").cloned());
    if files.is_empty() {
        let folder = folder.display();
        refuse!("the folder `{folder}` has no .safetensors or .gguf file");
    }
    Ok(files)
}

/// The parts of a split model, if `path` is named as one: `NAME-00001-of-00003.gguf`.
fn gguf_parts(path: &Path, count: u64) -> impl Iterator<Item = PathBuf> {
    let ending = format!("-of-{count:05}.gguf");
    let name = path.file_name().and_then(|it| it.to_str());
    let stem = name.and_then(|it| Some(it.strip_suffix(&ending)?.rsplit_once('-')?.0));
    (1..=count)
        .map_while(move |part| Some(path.with_file_name(format!("{}-{part:05}{ending}", stem?))))
}
