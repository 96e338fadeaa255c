//! Makes the attributes, locations and types of a file.

use super::{
    cursor::{Cursor, Read, Unreadable, entry, require},
    tables::{Stored, Tables},
};
use loom_dialects::{Attr, AttrValue, Ctx, Loc, Scalar, Text, Type, limits};
use rustc_hash::FxHashSet;

/// The codes of MLIR's builtin attributes.
mod code {
    pub const ARRAY: u64 = 0;
    pub const DICTIONARY: u64 = 1;
    pub const STRING: u64 = 2;
    pub const SYMBOL: u64 = 4;
    pub const UNIT: u64 = 7;
    pub const INTEGER: u64 = 8;
    pub const FLOAT: u64 = 9;
    pub const CALL_SITE: u64 = 10;
    pub const POINT: u64 = 11;
    pub const FUSED: u64 = 12;
    pub const FUSED_WITH_METADATA: u64 = 13;
    pub const NAMED: u64 = 14;
    pub const UNKNOWN: u64 = 15;
    pub const DENSE_ARRAY: u64 = 17;
    pub const RANGE: u64 = 22;
}

/// A location has a level for each inlined call, beside its own few.
const MOST_LEVELS: u64 = 4 * limits::INLINE_DEPTH.most;

/// MLIR stores locations among the attributes.
#[derive(Clone, Copy)]
enum Item {
    Attr(Attr),
    Loc(Loc),
}

/// What an item comes to as a tree, which is how later code walks it. The file shares equal parts,
/// so a few bytes could stand for more than can be walked.
#[derive(Clone, Copy, Default)]
struct Extent {
    nodes: u64,
    levels: u64,
}

pub(super) struct Attributes<'a> {
    ctx: Ctx,
    tables: &'a Tables<'a>,
    types: Vec<Type>,
    items: Vec<Option<(Item, Extent)>>,
    /// Of the parts read so far of each item that is being made, the outermost first.
    open: Vec<Extent>,
    most_nodes: u64,
}

impl<'a> Attributes<'a> {
    pub fn new(ctx: Ctx, tables: &'a Tables<'a>, file_bytes: usize) -> Read<Self> {
        let ty = |stored: &Stored| match *stored {
            Stored::Builtin(cursor) => builtin_type(cursor).map(|it| ctx.scalar_type(it)),
            Stored::Text(text) => from_text(text, |text| ctx.parse_type(text)),
        };
        Ok(Self {
            ctx,
            tables,
            types: tables.types.iter().map(ty).collect::<Read<_>>()?,
            items: vec![None; tables.attributes.len()],
            open: Vec::new(),
            most_nodes: 64 * file_bytes as u64,
        })
    }

    pub fn ty(&self, index: u64) -> Read<Type> {
        entry(&self.types, index)
    }

    pub fn attr(&mut self, cursor: &mut Cursor) -> Read<Attr> {
        match self.item(cursor.integer()?)? {
            Item::Attr(attr) => Ok(attr),
            Item::Loc(_) => Err(Unreadable::Foreign("a location as an attribute".into())),
        }
    }

    pub fn loc(&mut self, cursor: &mut Cursor) -> Read<Loc> {
        match self.item(cursor.integer()?)? {
            Item::Loc(loc) => Ok(loc),
            Item::Attr(_) => Err(Unreadable::Damaged("an attribute stands for a location")),
        }
    }

    fn string(&mut self, cursor: &mut Cursor) -> Read<Text> {
        (self.attr(cursor)?.text()).ok_or(Unreadable::Damaged("a name is no string"))
    }

    fn item(&mut self, index: u64) -> Read<Item> {
        let (item, extent) = match entry(&self.items, index)? {
            Some(known) => known,
            None => {
                require(
                    (self.open.len() as u64) < MOST_LEVELS,
                    "an attribute holds itself",
                )?;
                self.open.push(Extent::default());
                let item = match entry(&self.tables.attributes, index)? {
                    Stored::Builtin(mut cursor) => self.builtin(&mut cursor)?,
                    Stored::Text(text) => {
                        Item::Attr(from_text(text, |it| self.ctx.parse_attr(it))?)
                    }
                };
                let extent = self.open.pop().unwrap_or_default();
                let is_modest = extent.nodes <= self.most_nodes && extent.levels < MOST_LEVELS;
                require(is_modest, "an attribute is far larger than the file")?;
                *self.items[index as usize].insert((item, extent))
            }
        };
        if let Some(outer) = self.open.last_mut() {
            outer.nodes = outer.nodes.saturating_add(extent.nodes + 1);
            outer.levels = outer.levels.max(extent.levels + 1);
        }
        Ok(item)
    }

    fn builtin(&mut self, cursor: &mut Cursor) -> Read<Item> {
        let ctx = self.ctx;
        Ok(Item::Attr(match cursor.integer()? {
            code::ARRAY => ctx.array(&cursor.list::<_, Vec<_>>(|it| self.attr(it))?),
            code::DICTIONARY => {
                let entries: Vec<_> = cursor.list(|it| Ok((self.string(it)?, self.attr(it)?)))?;
                let mut keys = FxHashSet::default();
                let is_sound = entries
                    .iter()
                    .all(|it| !it.0.is_empty() && keys.insert(it.0.clone()));
                require(is_sound, "a key is empty or repeated")?;
                ctx.dict(&Vec::from_iter(
                    entries.iter().map(|(key, value)| (key.as_str(), *value)),
                ))
            }
            code::STRING => ctx.string(entry(&self.tables.strings, cursor.integer()?)?),
            code::SYMBOL => ctx.symbol(&self.string(cursor)?),
            code::UNIT => ctx.unit(),
            code::INTEGER => integer(self.ty(cursor.integer()?)?, cursor)?,
            code::FLOAT => float(self.ty(cursor.integer()?)?, cursor)?,
            code::DENSE_ARRAY => dense_array(self.ty(cursor.integer()?)?, cursor)?,
            other => return self.location(other, cursor).map(Item::Loc),
        }))
    }

    fn location(&mut self, code: u64, cursor: &mut Cursor) -> Read<Loc> {
        let ctx = self.ctx;
        let number = |cursor: &mut Cursor| {
            u32::try_from(cursor.integer()?).map_err(|_| Unreadable::Damaged("a line is too large"))
        };
        Ok(match code {
            code::CALL_SITE => self.loc(cursor)?.inlined_at(self.loc(cursor)?),
            code::POINT => ctx.point_loc(&self.string(cursor)?, (number(cursor)?, number(cursor)?)),
            code::RANGE => {
                let file = self.string(cursor)?;
                let (start, end) = match cursor.list::<_, Vec<_>>(number)?[..] {
                    [] => ((0, 0), (0, 0)),
                    [line] => ((line, 0), (line, 0)),
                    [line, column] => ((line, column), (line, column)),
                    [line, column, end] => ((line, column), (line, end)),
                    [line, column, end_line, end] => ((line, column), (end_line, end)),
                    _ => return Err(Unreadable::Damaged("a range has too many parts")),
                };
                ctx.range_loc(&file, start, end)
            }
            code::FUSED | code::FUSED_WITH_METADATA => {
                let parts: Vec<_> = cursor.list(|it| self.loc(it))?;
                let metadata = (code == code::FUSED_WITH_METADATA).then(|| self.attr(cursor));
                ctx.fused_loc(&parts, metadata.transpose()?)
            }
            code::NAMED => ctx.named_loc(&self.string(cursor)?, self.loc(cursor)?),
            code::UNKNOWN => ctx.unknown_loc(),
            _ => return Err(foreign_attribute()),
        })
    }
}

fn foreign_attribute() -> Unreadable {
    Unreadable::Foreign("an attribute that is not Loom's".into())
}

fn builtin_type(mut cursor: Cursor) -> Read<Scalar> {
    let scalar = match cursor.integer()? {
        // The width, above two bits that are clear if the type has no sign.
        0 => Some(cursor.integer()?)
            .filter(|it| it.is_multiple_of(4))
            .and_then(|it| Scalar::integer((it / 4).try_into().ok()?)),
        1 => Some(Scalar::Index),
        3 => Some(Scalar::BF16),
        4 => Some(Scalar::F16),
        5 => Some(Scalar::F32),
        6 => Some(Scalar::F64),
        _ => None,
    };
    scalar.ok_or_else(|| Unreadable::Foreign("a type that is not Loom's".into()))
}

fn integer(ty: Type, cursor: &mut Cursor) -> Read<Attr> {
    let value = match ty.scalar() {
        Some(Scalar::I1) => return Ok(ty.ctx().attr(&AttrValue::Bool(cursor.byte()? != 0))),
        Some(Scalar::I8) => cursor.byte()?.cast_signed().into(),
        Some(Scalar::I16) => (cursor.signed()? as i16).into(),
        Some(Scalar::I32) => (cursor.signed()? as i32).into(),
        Some(Scalar::I64 | Scalar::Index) => cursor.signed()?,
        _ => return Err(Unreadable::Damaged("an integer has another type")),
    };
    Ok(ty.int_attr(value))
}

fn float(ty: Type, cursor: &mut Cursor) -> Read<Attr> {
    Ok(ty.float_attr(match ty.scalar() {
        Some(Scalar::F64) => f64::from_bits(cursor.signed()?.cast_unsigned()),
        Some(Scalar::F32) => f32::from_bits(cursor.signed()? as u32).into(),
        _ => return Err(foreign_attribute()),
    }))
}

fn dense_array(element: Type, cursor: &mut Cursor) -> Read<Attr> {
    fn items<T, const N: usize>(bytes: &[u8], read: fn([u8; N]) -> T) -> Vec<T> {
        bytes.as_chunks().0.iter().map(|it| read(*it)).collect()
    }
    let (ctx, count, bytes) = (element.ctx(), cursor.count()?, cursor.blob()?);
    let (attr, width) = match element.scalar() {
        Some(Scalar::I8) => (ctx.attr(&AttrValue::Bytes(bytes.to_vec())), 1),
        Some(Scalar::I32) => (ctx.i32s(&items(bytes, i32::from_le_bytes)), 4),
        Some(Scalar::I64) => (ctx.i64s(&items(bytes, i64::from_le_bytes)), 8),
        _ => return Err(foreign_attribute()),
    };
    require(
        bytes.len() == count * width,
        "an array has the wrong length",
    )
    .map(|()| attr)
}

fn from_text<T>(text: &str, parse: impl FnOnce(&str) -> Option<T>) -> Read<T> {
    match is_loom_syntax(text) {
        true => parse(text).ok_or(Unreadable::Damaged("a type or an attribute does not parse")),
        false => Err(Unreadable::Foreign(
            "a type or an attribute that is not Loom's".into(),
        )),
    }
}

/// Whether MLIR text keeps to what Loom's own types and attributes are written with. MLIR's parser
/// is safe on that much, and not on all of its syntax.
fn is_loom_syntax(text: &str) -> bool {
    let is_part = |it: char| it.is_ascii_alphanumeric() || "_$.!#@+-".contains(it);
    let (mut rest, mut depth) = (text, 0u64);
    // The two latest tokens.
    let mut latest = ["", ""];
    while let Some(first) = rest.chars().next() {
        let length = match first {
            '"' => quoted_length(rest),
            _ if is_part(first) => rest.find(|it| !is_part(it)).unwrap_or(rest.len()),
            _ => first.len_utf8(),
        };
        let token = &rest[..length];
        rest = rest[length..].trim_start_matches(' ');
        let is_own = |word: &str| word.starts_with("!loom.") || word.starts_with("#loom.");
        let is_allowed = match (latest, first) {
            (["array", "<"], _) => token == "i8",
            ([before, ":"], _) if before != "i8" => token == "i64" || token == "f64",
            ([_, word], '<') => word == "array" || is_own(word),
            (_, '"') => true,
            _ if token.contains(['!', '#']) => is_own(token) || token.ends_with("x!loom.offset"),
            _ => is_part(first) || ">[]{}?,=:".contains(first),
        };
        depth =
            (depth + u64::from("<[{".contains(first))).saturating_sub(">]}".contains(first).into());
        // A family takes two levels, and a type that holds one takes another.
        if !is_allowed || depth > 2 * limits::ATTRIBUTE_NESTING.most + 4 {
            return false;
        }
        latest = [latest[1], token];
    }
    true
}

/// The length of the string literal that starts the text.
fn quoted_length(text: &str) -> usize {
    let mut is_escaped = true;
    let end = text.find(|it| {
        let is_end = it == '"' && !is_escaped;
        is_escaped = it == '\\' && !is_escaped;
        is_end
    });
    end.map_or(text.len(), |it| it + 1)
}
