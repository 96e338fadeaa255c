//! Attributes. Loom's have no type: an integer is stored as an `i64`, and a float as an `f64`.

use super::{Attr, Ctx, Type, shim, string_ref, text};
use crate::{Literal, Text};
use mlir_sys::*;
use std::{fmt, ptr};

/// An attribute as plain data.
#[derive(Clone, Debug, PartialEq)]
pub enum AttrValue {
    Unit,
    Bool(bool),
    Int(i64),
    Float(f64),
    String(String),
    /// A bare word in a free-form dictionary or list, where it differs from a string.
    Word(String),
    /// A reference to a symbol, without its `@`.
    Symbol(String),
    Bytes(Vec<u8>),
    Array(Vec<AttrValue>),
    /// Sorted by key when read back.
    Dict(Vec<(String, AttrValue)>),
    /// `#name<key=value, ...>`. A parameter that is written by position has the key `_`.
    Family(String, Vec<(String, AttrValue)>),
    /// An attribute that Loom text cannot hold.
    Foreign(Attr),
}

impl AttrValue {
    /// The value of a key in a dictionary or among a family's parameters.
    pub fn get(&self, key: &str) -> Option<&AttrValue> {
        let (Self::Dict(entries) | Self::Family(_, entries)) = self else {
            return None;
        };
        entries.iter().find(|entry| entry.0 == key).map(|it| &it.1)
    }

    pub fn int(&self) -> Option<i64> {
        match self {
            Self::Int(value) => Some(*value),
            _ => None,
        }
    }

    /// `u64(N)`, which is stored as a family with the bits for its one parameter.
    pub fn of_unsigned(value: u64) -> Self {
        Self::Family("u64".into(), vec![("_".into(), value.cast_signed().into())])
    }

    pub fn unsigned(&self) -> Option<u64> {
        let value = self.get("_")?.int()?.cast_unsigned();
        (*self == Self::of_unsigned(value)).then_some(value)
    }

    /// A string, a word or a symbol's name.
    pub fn text(&self) -> Option<&str> {
        match self {
            Self::String(text) | Self::Word(text) | Self::Symbol(text) => Some(text),
            _ => None,
        }
    }
}

impl From<i64> for AttrValue {
    fn from(value: i64) -> Self {
        Self::Int(value)
    }
}

impl From<&str> for AttrValue {
    fn from(text: &str) -> Self {
        Self::String(text.to_owned())
    }
}

/// Close to the Loom spelling, for messages.
impl fmt::Display for AttrValue {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let pairs = |entries: &[(String, Self)]| {
            let entries = entries.iter().map(|(key, value)| match key.as_str() {
                "_" => value.to_string(),
                _ => format!("{key}={value}"),
            });
            entries.collect::<Vec<_>>().join(", ")
        };
        match self {
            Self::Unit => f.write_str("unit"),
            Self::Bool(value) => value.fmt(f),
            Self::Int(value) => value.fmt(f),
            Self::Float(value) => write!(f, "{value:?}"),
            Self::String(text) => write!(f, "{text:?}"),
            Self::Word(word) => word.fmt(f),
            Self::Symbol(name) => write!(f, "@{name}"),
            Self::Bytes(bytes) => write!(f, "{} bytes", bytes.len()),
            Self::Array(items) => {
                let items: Vec<_> = items.iter().map(Self::to_string).collect();
                write!(f, "[{}]", items.join(", "))
            }
            Self::Dict(entries) => write!(f, "{{{}}}", pairs(entries)),
            _ if let Some(value) = self.unsigned() => write!(f, "u64({value})"),
            Self::Family(name, entries) if entries.is_empty() => write!(f, "#{name}"),
            Self::Family(name, entries) => write!(f, "#{name}<{}>", pairs(entries)),
            Self::Foreign(attr) => attr.fmt(f),
        }
    }
}

impl Ctx {
    pub fn attr(self, value: &AttrValue) -> Attr {
        let dict = |entries: &[(String, AttrValue)]| {
            let entries = entries
                .iter()
                .map(|(key, it)| (key.as_str(), self.attr(it)));
            self.dict(&entries.collect::<Vec<_>>())
        };
        let tagged = |name: &str, parameters| unsafe {
            Attr(shim::loomTaggedAttrGet(
                self.0,
                string_ref(name),
                parameters,
            ))
        };
        match value {
            AttrValue::Unit => self.unit(),
            AttrValue::Bool(value) => Attr(unsafe { mlirBoolAttrGet(self.0, (*value).into()) }),
            AttrValue::Int(value) => self.int(*value),
            AttrValue::Float(value) => Type(unsafe { mlirF64TypeGet(self.0) }).float_attr(*value),
            AttrValue::String(text) => self.string(text),
            AttrValue::Word(word) => tagged(word, MlirAttribute { ptr: ptr::null() }),
            AttrValue::Symbol(name) => self.symbol(name),
            AttrValue::Bytes(bytes) => Attr(unsafe {
                mlirDenseI8ArrayGet(self.0, bytes.len() as isize, bytes.as_ptr().cast())
            }),
            AttrValue::Array(items) => {
                self.array(&items.iter().map(|it| self.attr(it)).collect::<Vec<_>>())
            }
            AttrValue::Dict(entries) => dict(entries),
            AttrValue::Family(name, entries) => tagged(name, dict(entries).0),
            AttrValue::Foreign(attr) => *attr,
        }
    }

    pub fn unit(self) -> Attr {
        Attr(unsafe { mlirUnitAttrGet(self.0) })
    }

    pub fn int(self, value: i64) -> Attr {
        Type(unsafe { mlirIntegerTypeGet(self.0, 64) }).int_attr(value)
    }

    pub fn string(self, text: &str) -> Attr {
        Attr(unsafe { mlirStringAttrGet(self.0, string_ref(text)) })
    }

    pub fn symbol(self, name: &str) -> Attr {
        Attr(unsafe { mlirFlatSymbolRefAttrGet(self.0, string_ref(name)) })
    }

    pub fn array(self, items: &[Attr]) -> Attr {
        Attr(unsafe { mlirArrayAttrGet(self.0, items.len() as isize, items.as_ptr().cast()) })
    }

    /// The keys must differ.
    pub fn dict(self, entries: &[(&str, Attr)]) -> Attr {
        let entries: Vec<_> = entries.iter().map(|entry| self.named(*entry)).collect();
        Attr(unsafe { mlirDictionaryAttrGet(self.0, entries.len() as isize, entries.as_ptr()) })
    }

    pub(super) fn named(self, (name, value): (&str, Attr)) -> MlirNamedAttribute {
        MlirNamedAttribute {
            name: unsafe { mlirIdentifierGet(self.0, string_ref(name)) },
            attribute: value.0,
        }
    }

    /// MLIR's `array<i32: ...>`.
    pub fn i32s(self, items: &[i32]) -> Attr {
        Attr(unsafe { mlirDenseI32ArrayGet(self.0, items.len() as isize, items.as_ptr()) })
    }

    /// MLIR's `array<i64: ...>`.
    pub fn i64s(self, items: &[i64]) -> Attr {
        Attr(unsafe { mlirDenseI64ArrayGet(self.0, items.len() as isize, items.as_ptr()) })
    }
}

impl Type {
    /// An integer attribute of this type.
    pub fn int_attr(self, value: i64) -> Attr {
        Attr(unsafe { mlirIntegerAttrGet(self.0, value) })
    }

    /// The float attribute of this type that is nearest to `value`.
    pub fn float_attr(self, value: f64) -> Attr {
        Attr(unsafe { mlirFloatAttrDoubleGet(self.ctx().0, self.0, value) })
    }
}

impl Attr {
    pub fn literal(self) -> Option<Literal> {
        unsafe {
            if mlirAttributeIsABool(self.0) {
                Some(Literal::Bool(mlirBoolAttrGetValue(self.0)))
            } else if mlirAttributeIsAInteger(self.0) {
                Some(Literal::Int(mlirIntegerAttrGetValueInt(self.0)))
            } else if mlirAttributeIsAFloat(self.0) {
                Some(Literal::Float(mlirFloatAttrGetValueDouble(self.0)))
            } else {
                None
            }
        }
    }

    /// An integer, with `true` as 1.
    pub fn int(self) -> Option<i64> {
        self.literal()?.int()
    }

    /// A string, or the name in a reference to a symbol.
    pub fn text(self) -> Option<Text> {
        self.as_str().map(Text::new)
    }

    /// [`Attr::text`], with no copy.
    pub fn as_str(&self) -> Option<&str> {
        unsafe {
            if mlirAttributeIsAString(self.0) {
                Some(text(mlirStringAttrGetValue(self.0)))
            } else {
                mlirAttributeIsAFlatSymbolRef(self.0)
                    .then(|| text(mlirFlatSymbolRefAttrGetValue(self.0)))
            }
        }
    }

    /// The name in a reference to a symbol.
    pub fn symbol(self) -> Option<Text> {
        (self.text()).filter(|_| unsafe { mlirAttributeIsAFlatSymbolRef(self.0) })
    }

    /// The items of an array.
    pub fn elements(self) -> Option<impl ExactSizeIterator<Item = Attr>> {
        unsafe {
            let count = mlirAttributeIsAArray(self.0).then(|| mlirArrayAttrGetNumElements(self.0));
            Some((0..count?).map(move |index| Attr(mlirArrayAttrGetElement(self.0, index))))
        }
    }

    /// The entries of a dictionary, sorted by key.
    pub fn entries(&self) -> Option<impl ExactSizeIterator<Item = (&str, Attr)>> {
        unsafe {
            let is_dict = mlirAttributeIsADictionary(self.0);
            let count = is_dict.then(|| mlirDictionaryAttrGetNumElements(self.0))?;
            Some((0..count).map(move |index| {
                let entry = mlirDictionaryAttrGetElement(self.0, index);
                (text(mlirIdentifierStr(entry.name)), Attr(entry.attribute))
            }))
        }
    }

    fn dense<T>(
        self,
        is: unsafe extern "C" fn(MlirAttribute) -> bool,
        get: unsafe extern "C" fn(MlirAttribute, isize) -> T,
    ) -> Option<impl Iterator<Item = T>> {
        unsafe {
            let count = is(self.0).then(|| mlirDenseArrayGetNumElements(self.0))?;
            Some((0..count).map(move |index| get(self.0, index)))
        }
    }

    pub fn i32s(self) -> Option<smallvec::SmallVec<[i32; 8]>> {
        let items = self.dense(mlirAttributeIsADenseI32Array, mlirDenseI32ArrayGetElement)?;
        Some(items.collect())
    }

    pub fn i64s(self) -> Option<smallvec::SmallVec<[i64; 4]>> {
        let items = self.dense(mlirAttributeIsADenseI64Array, mlirDenseI64ArrayGetElement)?;
        Some(items.collect())
    }

    pub fn bytes(self) -> Option<Vec<u8>> {
        let items = self.dense(mlirAttributeIsADenseI8Array, mlirDenseI8ArrayGetElement)?;
        Some(items.map(i8::cast_unsigned).collect())
    }

    pub fn is_unit(self) -> bool {
        unsafe { mlirAttributeIsAUnit(self.0) }
    }

    pub fn decode(self) -> AttrValue {
        let entries = |dict: Attr| {
            Some(
                dict.entries()?
                    .map(|(key, it)| (key.into(), it.decode()))
                    .collect(),
            )
        };
        let (mut name, mut parameters) = (string_ref(""), self.0);
        if unsafe { shim::loomTaggedAttrSplit(self.0, &mut name, &mut parameters) } {
            let name = unsafe { text(name) }.to_owned();
            return match unsafe { Attr::from_raw(parameters) }.and_then(entries) {
                Some(parameters) => AttrValue::Family(name, parameters),
                None => AttrValue::Word(name),
            };
        }
        (self.literal().map(AttrValue::from))
            .or_else(|| Some(AttrValue::Symbol(self.symbol()?.into())))
            .or_else(|| self.as_str().map(AttrValue::from))
            .or_else(|| {
                Some(AttrValue::Array(
                    self.elements()?.map(Attr::decode).collect(),
                ))
            })
            .or_else(|| entries(self).map(AttrValue::Dict))
            .or_else(|| self.bytes().map(AttrValue::Bytes))
            .or_else(|| self.is_unit().then_some(AttrValue::Unit))
            .unwrap_or(AttrValue::Foreign(self))
    }
}

impl From<Literal> for AttrValue {
    fn from(literal: Literal) -> Self {
        match literal {
            Literal::Bool(value) => Self::Bool(value),
            Literal::Int(value) => Self::Int(value),
            Literal::Float(value) => Self::Float(value),
        }
    }
}
