//! Reads the line table of a code object.

use gimli::{ColumnType, Dwarf, EndianSlice, LittleEndian};
use loom_dialects::Span;
use object::{Object, ObjectSection, read::elf::ElfFile64};
use std::collections::BTreeMap;

type Elf<'a> = ElfFile64<'a, object::LittleEndian>;

/// The place of the instructions from each address on. For inlined code it is the innermost.
#[derive(Default)]
pub struct LineTable(BTreeMap<u64, Option<Span>>);

fn instructions(code: &[u8]) -> Option<(u64, &[u8])> {
    let file = Elf::parse(code).ok()?;
    let text = file.section_by_name(".text")?;
    Some((text.address(), text.data().ok()?))
}

impl LineTable {
    /// It is empty if the code has none.
    pub fn of(code: &[u8]) -> Self {
        Self::read(code).unwrap_or_default()
    }

    /// That of `with_lines`, if `plain` has the same instructions.
    pub fn for_code(plain: &[u8], with_lines: &[u8]) -> Option<Self> {
        (instructions(plain)? == instructions(with_lines)?).then(|| Self::of(with_lines))
    }

    pub fn at(&self, address: u64) -> Option<&Span> {
        self.0.range(..=address).next_back()?.1.as_ref()
    }

    fn read(code: &[u8]) -> Option<Self> {
        let file = Elf::parse(code).ok()?;
        let dwarf = Dwarf::load(|id| {
            let bytes = file
                .section_by_name(id.name())
                .map(|it| it.data())
                .transpose()?;
            object::Result::Ok(EndianSlice::new(bytes.unwrap_or_default(), LittleEndian))
        });
        let dwarf = dwarf.ok()?;
        let unit = dwarf.unit(dwarf.units().next().ok()??).ok()?;
        let text = |value| Some(dwarf.attr_string(&unit, value).ok()?.to_string_lossy());
        let (mut rows, mut places) = (unit.line_program.clone()?.rows(), BTreeMap::new());
        while let Some((header, row)) = rows.next_row().ok()? {
            if row.end_sequence() {
                places.entry(row.address()).or_insert(None);
                continue;
            }
            let entry = row.file(header)?;
            let file = match entry.directory(header).and_then(text) {
                Some(folder) if !folder.is_empty() => {
                    format!("{folder}/{}", text(entry.path_name())?)
                }
                _ => text(entry.path_name())?.into(),
            };
            let column = match row.column() {
                ColumnType::LeftEdge => 1,
                ColumnType::Column(column) => column.get() as u32,
            };
            let span = row.line().map(|line| Span {
                file,
                line: line.get() as u32,
                column,
                end_line: line.get() as u32,
                end_column: column,
            });
            places.insert(row.address(), span);
        }
        Some(Self(places))
    }
}
