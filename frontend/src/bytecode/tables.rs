//! The sections of a file, and its tables of strings, op names, attributes and types.

use super::cursor::{Cursor, Read, Unreadable, entry, require};
use loom_dialects::{BYTECODE_VERSION, Kind};

const STRINGS: u8 = 0;
const DIALECTS: u8 = 1;
const ENTRIES: u8 = 2;
const ENTRY_SIZES: u8 = 3;
pub(super) const OPS: u8 = 4;
const DIALECT_VERSION: u8 = 7;
const SECTION_COUNT: usize = 9;

/// An attribute or a type, as it is stored.
#[derive(Clone, Copy)]
pub(super) enum Stored<'a> {
    /// In the binary form of MLIR's builtin dialect.
    Builtin(Cursor<'a>),
    /// In MLIR's syntax.
    Text(&'a str),
}

pub(super) struct Tables<'a> {
    pub strings: Vec<&'a str>,
    /// `None` stands for `builtin.module`.
    pub kinds: Vec<Option<Kind>>,
    pub attributes: Vec<Stored<'a>>,
    pub types: Vec<Stored<'a>>,
    pub ops: Cursor<'a>,
}

impl<'a> Tables<'a> {
    /// `file` starts at the first section.
    pub fn read(mut file: Cursor<'a>) -> Read<Self> {
        let mut sections = [None; SECTION_COUNT];
        while !file.0.is_empty() {
            let (id, contents) = file.section()?;
            let slot = sections.get_mut(usize::from(id));
            let is_new = slot.is_some_and(|it| it.replace(contents).is_none());
            require(is_new, "a section is unknown or repeated")?;
        }
        let section =
            |id: u8| sections[usize::from(id)].ok_or(Unreadable::Damaged("a section is missing"));
        let strings = strings(section(STRINGS)?)?;
        let mut names = section(DIALECTS)?;
        let dialects: Vec<_> = names.list(|it| dialect(it, &strings))?;
        let count = names.count()?;
        let kinds = grouped(&mut names, &dialects, count, |names, dialect| {
            kind(dialect, entry(&strings, names.flagged()?.0)?)
        })?;

        let (mut sizes, mut entries) = (section(ENTRY_SIZES)?, section(ENTRIES)?);
        let (attribute_count, type_count) = (sizes.count()?, sizes.count()?);
        let mut stored = |sizes: &mut Cursor<'a>, dialect| match sizes.flagged()? {
            (size, false) => terminated(entries.take(size)?).map(Stored::Text),
            (size, true) if dialect == "builtin" => {
                Ok(Stored::Builtin(Cursor(entries.take(size)?)))
            }
            _ => Err(Unreadable::Damaged("an attribute has an unknown encoding")),
        };
        Ok(Self {
            attributes: grouped(&mut sizes, &dialects, attribute_count, &mut stored)?,
            types: grouped(&mut sizes, &dialects, type_count, &mut stored)?,
            strings,
            kinds,
            ops: section(OPS)?,
        })
    }
}

/// The sizes come first, and in the opposite order to the strings.
fn strings(mut section: Cursor<'_>) -> Read<Vec<&str>> {
    let sizes: Vec<u64> = section.list(Cursor::integer)?;
    (sizes
        .iter()
        .rev()
        .map(|size| terminated(section.take(*size)?)))
    .collect()
}

fn terminated(bytes: &[u8]) -> Read<&str> {
    let text = (bytes.strip_suffix(b"\0")).and_then(|it| str::from_utf8(it).ok());
    text.ok_or(Unreadable::Damaged("a string is not UTF-8"))
}

/// The name of a dialect, whose version this release reads.
fn dialect<'a>(section: &mut Cursor, strings: &[&'a str]) -> Read<&'a str> {
    let (index, has_version) = section.flagged()?;
    let name = entry(strings, index)?;
    if !matches!(name.split('_').next(), Some("builtin" | "loom")) {
        return Err(Unreadable::Foreign(format!("the dialect `{name}`")));
    }
    if has_version {
        let (id, mut contents) = section.section()?;
        require(id == DIALECT_VERSION, "a dialect's version is missing")?;
        let version = contents.integer()?;
        if version > BYTECODE_VERSION {
            return Err(Unreadable::Refused(format!(
                "the file has Loom bytecode version {version}, and this release reads up to \
                 {BYTECODE_VERSION}"
            )));
        }
    }
    Ok(name)
}

fn kind(dialect: &str, name: &str) -> Read<Option<Kind>> {
    match dialect.strip_prefix("loom_") {
        Some(dialect) => {
            let name = format!("{dialect}.{name}");
            let kind = Kind::from_name(&name).filter(|it| it.name() == name);
            kind.map(Some).ok_or_else(|| {
                Unreadable::Refused(format!(
                    "this release has no op `{name}`, which a later one may have written"
                ))
            })
        }
        None if (dialect, name) == ("builtin", "module") => Ok(None),
        None => Err(Unreadable::Foreign(format!("the op `{dialect}.{name}`"))),
    }
}

/// Reads `count` items, which come in groups that each name their dialect.
fn grouped<'a, T>(
    section: &mut Cursor<'a>,
    dialects: &[&'a str],
    count: usize,
    mut item: impl FnMut(&mut Cursor<'a>, &'a str) -> Read<T>,
) -> Read<Vec<T>> {
    let mut items = Vec::with_capacity(count);
    while items.len() < count {
        let dialect = entry(dialects, section.integer()?)?;
        for _ in 0..section.count()? {
            items.push(item(section, dialect)?);
        }
    }
    Ok(items)
}
