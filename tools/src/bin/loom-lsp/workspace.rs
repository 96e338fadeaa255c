//! The files in which a symbol is looked for: those that are open, and those of their folders.
//!
//! A file that is not open is read when a request needs it, so nothing can be out of date.

use super::{document::Document, text::Text};
use loom_tools::Syntax;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, percent_encode};
use serde_json::Value;
use std::{
    collections::{BTreeMap, BTreeSet},
    ffi::OsString,
    fs,
    os::unix::ffi::{OsStrExt, OsStringExt},
    path::{Path, PathBuf},
};
use walkdir::{DirEntry, WalkDir};

#[derive(Default)]
pub struct Workspace {
    /// By URI.
    pub open: BTreeMap<String, Document>,
    /// Those that the editor has named.
    folders: BTreeSet<PathBuf>,
}

/// The files that may have some symbols.
#[derive(Default)]
pub struct Found<'a> {
    open: Vec<&'a Document>,
    closed: Vec<Document>,
    /// Why each of the others could not be searched.
    pub failures: Vec<String>,
}

impl Found<'_> {
    pub fn documents(&self) -> impl Iterator<Item = &Document> {
        self.open.iter().copied().chain(&self.closed)
    }
}

fn path_of(uri: &str) -> Option<PathBuf> {
    let rest = uri.strip_prefix("file:")?;
    let hosts = ["//localhost", "//", ""].into_iter();
    let path = hosts.filter_map(|it| rest.strip_prefix(it)).next()?;
    let bytes = Vec::from_iter(percent_decode_str(path));
    path.starts_with('/')
        .then(|| OsString::from_vec(bytes).into())
}

fn uri_of(path: &Path) -> String {
    const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC
        .remove(b'/')
        .remove(b'-')
        .remove(b'.')
        .remove(b'_')
        .remove(b'~');
    format!(
        "file://{}",
        percent_encode(path.as_os_str().as_bytes(), ESCAPED)
    )
}

/// The same for each way to a file.
fn identity(path: &Path) -> PathBuf {
    path.canonicalize().unwrap_or_else(|_| path.into())
}

/// Hidden files, and the folders that tools fill, hold no sources of the user's.
fn is_searched(entry: &DirEntry) -> bool {
    let name = entry.file_name().as_bytes();
    let is_cache = || name == b"node_modules" || entry.path().join("CACHEDIR.TAG").exists();
    entry.depth() == 0 || !(name.starts_with(b".") || entry.file_type().is_dir() && is_cache())
}

fn syntax_of(path: &Path) -> Option<Syntax> {
    match path.extension()?.to_str()? {
        "loom" => Some(Syntax::Loom),
        "mlir" => Some(Syntax::Mlir),
        _ => None,
    }
}

/// Whether the text has the name, in MLIR's quotes or other than as the start of a longer one.
fn mentions(text: &str, name: &str) -> bool {
    let goes_on = |it: char| it.is_ascii_alphanumeric() || it == '_';
    (text.match_indices(name)).any(|(at, _)| !text[at + name.len()..].starts_with(goes_on))
        || text.contains(&format!("@\"{}\"", &name[1..]))
}

impl Workspace {
    /// Takes the folders from the parameters of `initialize`.
    pub fn start(&mut self, params: &Value) {
        self.folders.extend(folders_in(&params["workspaceFolders"]));
        if self.folders.is_empty() {
            self.folders
                .extend(params["rootUri"].as_str().and_then(path_of));
        }
    }

    /// Takes the event of `didChangeWorkspaceFolders`.
    pub fn change_folders(&mut self, event: &Value) {
        for folder in folders_in(&event["removed"]) {
            self.folders.remove(&folder);
        }
        self.folders.extend(folders_in(&event["added"]));
    }

    /// The files around `origin` that mention any of `symbols`, and `origin` itself. An open file
    /// counts as the editor has it.
    pub fn search(&self, origin: &Document, symbols: &[&str]) -> Found<'_> {
        let is_wanted = |text: &str| symbols.iter().any(|it| mentions(text, it));
        let open = self.open.values();
        let mut seen = BTreeSet::from_iter(
            open.clone()
                .filter_map(|it| Some(identity(&path_of(&it.uri)?))),
        );
        let mut found = Found {
            open: Vec::from_iter(
                open.filter(|it| it.uri == origin.uri || is_wanted(it.text.as_str())),
            ),
            ..Found::default()
        };
        for (path, syntax) in self.sources_around(origin) {
            if !seen.insert(identity(&path)) {
                continue;
            }
            match fs::read(&path) {
                Ok(bytes) => {
                    let text = loom_frontend::decode("", &bytes)
                        .unwrap_or_else(|_| String::from_utf8_lossy(&bytes));
                    if is_wanted(&text) {
                        found.closed.push(Document::new(
                            uri_of(&path),
                            None,
                            syntax,
                            Text::new(text.into()),
                        ));
                    }
                }
                Err(error) => found
                    .failures
                    .push(format!("cannot read {}: {error}", path.display())),
            }
        }
        found
    }

    /// Those under the editor's folders, and those that lie beside `origin`.
    fn sources_around(&self, origin: &Document) -> impl Iterator<Item = (PathBuf, Syntax)> {
        let own = path_of(&origin.uri).and_then(|it| Some(WalkDir::new(it.parent()?).max_depth(1)));
        let walks = self.folders.iter().map(WalkDir::new).chain(own);
        let entries =
            walks.flat_map(|it| it.sort_by_file_name().into_iter().filter_entry(is_searched));
        entries.flatten().filter_map(|entry| {
            let syntax = syntax_of(entry.path()).filter(|_| entry.path().is_file())?;
            Some((entry.into_path(), syntax))
        })
    }
}

fn folders_in(list: &Value) -> impl Iterator<Item = PathBuf> {
    let folders = list.as_array().into_iter().flatten();
    folders.filter_map(|it| path_of(it["uri"].as_str()?))
}
