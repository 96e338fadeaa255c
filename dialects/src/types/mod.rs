//! Loom's types, with the values that they mention.

mod managed;
mod mlir;

use crate::{Attr, Type, Value};
pub use loom_core::Scalar;
pub use managed::{Managed, ObjectType};
use smallvec::SmallVec;
use std::fmt;

/// An extent, a subscript or the argument of a predicate.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Term {
    Literal(i64),
    Value(Value),
}

pub type Terms = SmallVec<[Term; 4]>;

impl Term {
    /// What stands for a value in a stored list of extents or subscripts.
    pub(crate) const DYNAMIC: i64 = crate::ir::DYNAMIC;

    pub fn value(self) -> Option<Value> {
        match self {
            Self::Literal(_) => None,
            Self::Value(value) => Some(value),
        }
    }

    /// The literal, or that of the constant op which defines the value.
    pub fn constant(self) -> Option<i64> {
        match self {
            Self::Literal(literal) => Some(literal),
            Self::Value(value) => value.constant()?.int(),
        }
    }

    pub fn map(self, replace: impl FnOnce(Value) -> Value) -> Self {
        self.value()
            .map_or(self, |value| Self::Value(replace(value)))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum ShapedKind {
    Vector,
    View,
    Tensor,
    Tile,
}

impl ShapedKind {
    pub const ALL: [Self; 4] = [Self::Vector, Self::View, Self::Tensor, Self::Tile];

    pub fn name(self) -> &'static str {
        ["vector", "view", "tensor", "tile"][self as usize]
    }
}

/// The layout or storage encoding that a type names.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Attachment {
    Static(Attr),
    Value(Value),
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Shaped {
    pub kind: ShapedKind,
    pub dims: Terms,
    pub element: Scalar,
    pub attachment: Option<Attachment>,
    pub align: Option<u64>,
}

impl Shaped {
    /// The `ptr` that each element is, in a view of them. Such a view is stored as one of `i64`, whose
    /// attachment names the objects' type.
    pub fn pointers(&self) -> Option<Managed> {
        let (ShapedKind::View, Scalar::I64, Some(Attachment::Static(attachment))) =
            (self.kind, self.element, self.attachment)
        else {
            return None;
        };
        let (is_owner, object) = (false, ObjectType::of_cells(attachment)?);
        Some(Managed { is_owner, object })
    }

    /// The attachment, unless it only says that the elements are [pointers](Self::pointers).
    pub fn encoding(&self) -> Option<Attachment> {
        self.attachment.filter(|_| self.pointers().is_none())
    }

    /// The type of one element.
    pub fn element_type(&self) -> Ty {
        self.pointers().map_or(self.element.into(), Ty::from)
    }

    /// The extents, if each is a literal or a constant.
    pub fn extents(&self) -> Option<SmallVec<[i64; 4]>> {
        self.dims.iter().map(|dim| dim.constant()).collect()
    }

    /// The number of elements, if it is constant and fits.
    pub fn count(&self) -> Option<i64> {
        (self.dims.iter()).try_fold(1i64, |count, dim| count.checked_mul(dim.constant()?))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum EncodingRole {
    Layout,
    Schema,
    Storage,
    Transform,
}

impl EncodingRole {
    pub const ALL: [Self; 4] = [Self::Layout, Self::Schema, Self::Storage, Self::Transform];

    pub fn name(self) -> &'static str {
        ["layout", "schema", "storage", "transform"][self as usize]
    }
}

/// The type of a value, as Loom sees it. MLIR's [`Type`] cannot name a value, so it has a dynamic
/// slot for each one, which the defining op binds. [`Value::ty`] joins the two.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Ty {
    Scalar(Scalar),
    Buffer,
    Encoding(Option<EncodingRole>),
    Shaped(Shaped),
    /// A handle, by its whole spelling: `kernel.async.token`, `reg<amdgpu.vgpr x8>`.
    Opaque(String),
    /// A type of another dialect.
    Foreign(Type),
}

impl Ty {
    pub const INDEX: Self = Self::Scalar(Scalar::Index);
    pub const OFFSET: Self = Self::Scalar(Scalar::Offset);
    pub const I1: Self = Self::Scalar(Scalar::I1);
    pub const I32: Self = Self::Scalar(Scalar::I32);

    pub fn vector(extents: &[i64], element: Scalar) -> Self {
        Self::Shaped(Shaped {
            kind: ShapedKind::Vector,
            dims: extents.iter().map(|&it| Term::Literal(it)).collect(),
            element,
            attachment: None,
            align: None,
        })
    }

    pub fn scalar(&self) -> Option<Scalar> {
        match self {
            Self::Scalar(scalar) => Some(*scalar),
            _ => None,
        }
    }

    /// A `ref` or a `ptr`.
    pub fn managed(&self) -> Option<Managed> {
        match self {
            Self::Opaque(spelling) => Managed::from_spelling(spelling),
            _ => None,
        }
    }

    /// The type of the host that a handle names, or the elements of a view.
    pub fn object(&self) -> Option<ObjectType> {
        let managed = self.managed().or_else(|| self.shaped()?.pointers());
        managed.map(|it| it.object)
    }

    pub fn shaped(&self) -> Option<&Shaped> {
        match self {
            Self::Shaped(shaped) => Some(shaped),
            _ => None,
        }
    }

    /// The element of a scalar or a vector, and whether it is a vector.
    pub fn as_numbers(&self) -> Option<(Scalar, bool)> {
        let of_vector = || Some((self.as_vector()?.element, true));
        self.scalar().map(|it| (it, false)).or_else(of_vector)
    }

    pub fn as_vector(&self) -> Option<&Shaped> {
        self.shaped().filter(|it| it.kind == ShapedKind::Vector)
    }

    pub fn as_view(&self) -> Option<&Shaped> {
        self.shaped().filter(|it| it.kind == ShapedKind::View)
    }

    /// A scalar itself, or the element of a shaped type.
    pub fn element(&self) -> Option<Scalar> {
        self.scalar().or_else(|| Some(self.shaped()?.element))
    }

    /// The values that the type mentions, in the order of its slots.
    pub fn mentions(&self) -> impl Iterator<Item = Value> {
        self.shaped().into_iter().flat_map(|shaped| {
            let attached = match shaped.attachment {
                Some(Attachment::Value(value)) => Some(value),
                _ => None,
            };
            shaped
                .dims
                .iter()
                .filter_map(|dim| dim.value())
                .chain(attached)
        })
    }

    /// The same type over other values.
    pub fn map(&self, mut replace: impl FnMut(Value) -> Value) -> Self {
        let mut mapped = self.clone();
        if let Self::Shaped(shaped) = &mut mapped {
            for dim in &mut shaped.dims {
                *dim = dim.map(&mut replace);
            }
            if let Some(Attachment::Value(value)) = &mut shaped.attachment {
                *value = replace(*value);
            }
        }
        mapped
    }
}

impl From<Scalar> for Ty {
    fn from(scalar: Scalar) -> Self {
        Self::Scalar(scalar)
    }
}

impl From<Managed> for Ty {
    fn from(managed: Managed) -> Self {
        Self::Opaque(managed.to_string())
    }
}

/// The Loom spelling, for messages.
impl fmt::Display for Ty {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let name = |value: Value| value.name().unwrap_or_else(|| "?".into());
        match self {
            Self::Scalar(scalar) => scalar.fmt(f),
            Self::Buffer => f.write_str("buffer"),
            Self::Encoding(None) => f.write_str("encoding"),
            Self::Encoding(Some(role)) => write!(f, "encoding<{}>", role.name()),
            Self::Opaque(spelling) => f.write_str(spelling),
            Self::Foreign(foreign) => foreign.fmt(f),
            Self::Shaped(shaped) => {
                write!(f, "{}<", shaped.kind.name())?;
                for dim in &shaped.dims {
                    match *dim {
                        Term::Literal(extent) => write!(f, "{extent}x")?,
                        Term::Value(value) => write!(f, "[%{}]x", name(value))?,
                    }
                }
                shaped.element_type().fmt(f)?;
                match shaped.encoding() {
                    Some(Attachment::Static(encoding)) => write!(f, ", {}", encoding.decode())?,
                    Some(Attachment::Value(value)) => write!(f, ", %{}", name(value))?,
                    None => {}
                }
                if let Some(align) = shaped.align {
                    write!(f, ", align({align})")?;
                }
                f.write_str(">")
            }
        }
    }
}
