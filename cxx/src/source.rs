//! A translation unit, with all that it can see.

use serde::{Deserialize, Serialize};
use std::collections::{BTreeMap, BTreeSet};

/// The language of a [`CxxSource`]. The data model is LP64.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub enum CxxStandard {
    /// C23.
    C23,
    /// C++26.
    #[default]
    Cpp26,
}

/// Reads a name such as `c23` or `c++20`. An earlier standard is read as the latest.
impl std::str::FromStr for CxxStandard {
    type Err = String;

    fn from_str(name: &str) -> Result<Self, String> {
        match name {
            "c99" | "c11" | "c17" | "c23" => Ok(Self::C23),
            "c++11" | "c++14" | "c++17" | "c++20" | "c++23" | "c++26" => Ok(Self::Cpp26),
            _ => Err(format!("'{name}' is no standard; use c23 or c++26")),
        }
    }
}

/// Whether C's types are laid out for a triple as they are here.
pub fn has_our_layout(triple: &str) -> bool {
    triple.starts_with("x86_64-") && triple.contains("-linux") && !triple.ends_with("x32")
}

/// What may be done to the floating-point arithmetic of a [`CxxSource`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub enum CxxFpModel {
    /// Each operation is rounded, in the order written, unless a pragma says otherwise. In a unit
    /// whose name ends in `.hip` or `.cu`, a product and a sum may be fused, as HIP's compiler does.
    #[default]
    Precise,
    /// All of Loom's fast-math flags, reassociation included.
    Fast,
}

/// A C or C++ translation unit in memory. The host's file system is never searched: an include is
/// found among `headers` or the built-in headers, or is an error.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct CxxSource {
    /// The unit's virtual path, which is also the base of its quoted includes.
    pub identifier: String,
    /// The unit's text.
    pub contents: String,
    /// C++26 by default.
    pub standard: CxxStandard,
    /// The text of each header, by its virtual path.
    pub headers: BTreeMap<String, String>,
    /// The virtual folders that are searched, in order, before the built-in headers.
    pub include_paths: Vec<String>,
    /// Macros, as names and replacements, in order.
    pub defines: Vec<(String, String)>,
    /// The functions to export, by qualified name. Empty exports every visible definition. A name
    /// such as `norm<256>` also instantiates its template.
    pub roots: Vec<String>,
    /// Precise by default.
    pub fp_model: CxxFpModel,
    /// The names that diagnostics give to some virtual paths.
    pub source_identifiers: BTreeMap<String, String>,
}

impl CxxSource {
    /// A C++26 unit with no headers of its own.
    pub fn new(identifier: impl Into<String>, contents: impl Into<String>) -> Self {
        Self {
            identifier: identifier.into(),
            contents: contents.into(),
            standard: CxxStandard::default(),
            headers: BTreeMap::new(),
            include_paths: Vec::new(),
            defines: Vec::new(),
            roots: Vec::new(),
            fp_model: CxxFpModel::default(),
            source_identifiers: BTreeMap::new(),
        }
    }
}

/// A [`CxxSource`] whose paths are valid and in normal form.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Unit {
    pub(crate) source: CxxSource,
    /// Whether `#include` finds the built-in headers.
    pub has_builtin_headers: bool,
    /// The roots that a tool was asked for. If any is a kernel of this unit, the unit's other
    /// kernels are left out.
    #[serde(default)]
    pub wanted: Vec<String>,
}

/// `ns::f<4, float>` as `ns.f.4.float`.
pub fn symbol_of(qualified: &str) -> String {
    let is_plain = |it: char| it.is_ascii_alphanumeric() || "_$-".contains(it);
    let parts = qualified
        .split(|it| !is_plain(it))
        .filter(|it| !it.is_empty());
    match Vec::from_iter(parts).join(".") {
        name if name.is_empty() => "function".into(),
        name => name,
    }
}

/// The name of the template, if a root is an instance of one.
fn template_of(root: &str) -> Option<&str> {
    let (name, arguments) = root.split_once('<')?;
    (arguments.ends_with('>') && !root.contains(['\n', '\r'])).then_some(name)
}

/// Starts the bytes of a unit. No UTF-8 text starts so.
const MAGIC: &[u8] = b"\x89loom-cxx\n";

/// `path` without `.`, `..` and repeated slashes. Only a folder may be empty.
pub fn normalize(path: &str) -> Result<String, String> {
    if path.contains(['\\', '\0']) {
        return Err(format!("the path {path:?} holds a backslash or a NUL"));
    }
    let mut parts = Vec::new();
    for part in path.split('/').filter(|it| !matches!(*it, "" | ".")) {
        if part != ".." {
            parts.push(part);
        } else if parts.pop().is_none() {
            return Err(format!("the path '{path}' leaves the root"));
        }
    }
    let root = if path.starts_with('/') { "/" } else { "" };
    Ok(root.to_owned() + &parts.join("/"))
}

fn file_path(path: &str) -> Result<String, String> {
    match normalize(path)? {
        normal if matches!(normal.as_str(), "" | "/") => Err(format!("'{path}' names no file")),
        normal => Ok(normal),
    }
}

fn by_normal_path(entries: BTreeMap<String, String>) -> Result<BTreeMap<String, String>, String> {
    let mut normal = BTreeMap::new();
    for (path, value) in entries {
        if normal.insert(file_path(&path)?, value).is_some() {
            return Err(format!("'{path}' is given twice, in two spellings"));
        }
    }
    Ok(normal)
}

impl Unit {
    /// The error says what is wrong with a path or a macro.
    pub fn new(mut source: CxxSource) -> Result<Self, String> {
        let path = file_path(&source.identifier)?;
        source.headers = by_normal_path(source.headers)?;
        source.source_identifiers = by_normal_path(source.source_identifiers)?;
        if source.headers.contains_key(&path) {
            return Err(format!("the header '{path}' has the path of the unit"));
        }
        let given = std::mem::replace(&mut source.identifier, path.clone());
        source.source_identifiers.entry(path).or_insert(given);
        for folder in &mut source.include_paths {
            *folder = normalize(folder)?;
        }
        for (name, value) in &source.defines {
            let is_name = name.starts_with(|it: char| it.is_alphabetic() || it == '_');
            if !is_name || name.contains(['=', '\0', '\n']) || value.contains(['\0', '\n', '\r']) {
                return Err(format!("cannot define the macro {name:?} as {value:?}"));
            }
        }
        let unit = Self {
            source,
            has_builtin_headers: true,
            wanted: Vec::new(),
        };
        let mut names = BTreeSet::new();
        for name in unit.texts().map(|(path, _)| unit.name_of(path)) {
            if name.is_empty() || name.contains('\0') {
                return Err(format!("{name:?} cannot identify a source"));
            }
            if !names.insert(name) {
                return Err(format!("two sources are called '{name}'"));
            }
        }
        Ok(unit)
    }

    fn has_extension(&self, wanted: &str) -> bool {
        let extension = self.source.identifier.rsplit_once('.');
        extension.is_some_and(|it| it.1.eq_ignore_ascii_case(wanted))
    }

    /// Whether it is read as hipcc reads a file for the device, with nothing of its host code.
    pub(crate) fn is_cu(&self) -> bool {
        self.has_extension("cu")
    }

    pub(crate) fn is_hip(&self) -> bool {
        self.is_cu() || self.has_extension("hip")
    }

    /// The roots that name instances of the unit's templates.
    pub(crate) fn instances(&self) -> Vec<&str> {
        let is_here = |root: &&String| {
            let name = template_of(root).and_then(|it| it.rsplit(':').next());
            name.is_some_and(|name| self.texts().any(|it| it.1.contains(name.trim())))
        };
        let required = self.source.roots.iter();
        let required = required.filter(|it| template_of(it).is_some());
        let all = required.chain(self.wanted.iter().filter(is_here));
        all.map(String::as_str).collect()
    }

    /// What diagnostics call the unit.
    pub fn name(&self) -> &str {
        self.name_of(&self.source.identifier)
    }

    /// What diagnostics call the file at a path.
    pub fn name_of<'a>(&'a self, path: &'a str) -> &'a str {
        (self.source.source_identifiers.get(path)).map_or(path, String::as_str)
    }

    /// The path and the text of the unit, and then of each header.
    pub fn texts(&self) -> impl Iterator<Item = (&str, &str)> {
        let source = &self.source;
        let all = std::iter::once((&source.identifier, &source.contents)).chain(&source.headers);
        all.map(|(path, text)| (path.as_str(), text.as_str()))
    }

    /// Equal units have equal bytes.
    pub fn to_bytes(&self) -> Vec<u8> {
        let json = serde_json::to_vec(self).expect("a unit is plain data");
        [MAGIC, &json].concat()
    }

    /// `None` for bytes that [`Unit::to_bytes`] did not write.
    pub fn from_bytes(bytes: &[u8]) -> Option<Self> {
        let read: Self = serde_json::from_slice(bytes.strip_prefix(MAGIC)?).ok()?;
        Some(Self {
            has_builtin_headers: read.has_builtin_headers,
            wanted: read.wanted,
            ..Self::new(read.source).ok()?
        })
    }
}
