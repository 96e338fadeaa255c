//! Between Loom's types and MLIR's.
#![allow(unsafe_code)]

use super::{Attachment, EncodingRole, Scalar, Shaped, ShapedKind, Term, Ty};
use crate::ir::{Attr, Ctx, Type, Value, shim::*, slice, string_ref, text};
use mlir_sys::*;
use smallvec::SmallVec;
use std::ptr;

const FLOATS: [(LoomTypeClass, Scalar); 6] = [
    (LoomTypeF32, Scalar::F32),
    (LoomTypeF16, Scalar::F16),
    (LoomTypeBF16, Scalar::BF16),
    (LoomTypeF64, Scalar::F64),
    (LoomTypeF8E4M3, Scalar::F8E4M3),
    (LoomTypeF8E5M2, Scalar::F8E5M2),
];

fn parts_of_class(class: LoomTypeClass) -> LoomTypeParts {
    LoomTypeParts {
        typeClass: class,
        number: 0,
        name: string_ref(""),
        extents: ptr::null(),
        rank: 0,
        element: MlirType { ptr: ptr::null() },
        attachment: MlirAttribute { ptr: ptr::null() },
    }
}

impl Ctx {
    fn join(self, parts: LoomTypeParts) -> Type {
        Type(unsafe { loomTypeJoin(self.0, &parts) })
    }

    fn named_type(self, spelling: &str) -> Type {
        let name = string_ref(spelling);
        self.join(LoomTypeParts {
            name,
            ..parts_of_class(LoomTypeNamed)
        })
    }

    pub fn scalar_type(self, scalar: Scalar) -> Type {
        if scalar == Scalar::Offset {
            return self.named_type("offset");
        }
        let class = match FLOATS.into_iter().find(|float| float.1 == scalar) {
            Some((class, _)) => class,
            None if scalar == Scalar::Index => LoomTypeIndex,
            None => LoomTypeInteger,
        };
        let number = scalar.bits().into();
        self.join(LoomTypeParts {
            number,
            ..parts_of_class(class)
        })
    }

    /// The MLIR type, which has a dynamic slot for each value that `ty` mentions.
    pub fn ty(self, ty: &Ty) -> Type {
        match ty {
            Ty::Scalar(scalar) => self.scalar_type(*scalar),
            Ty::Buffer => self.named_type("buffer"),
            Ty::Encoding(_) => self.named_type(&ty.to_string()),
            Ty::Opaque(spelling) => self.named_type(spelling),
            Ty::Foreign(foreign) => *foreign,
            Ty::Shaped(shaped) => {
                let extents: SmallVec<[i64; 4]> = (shaped.dims.iter())
                    .map(|dim| match *dim {
                        Term::Literal(extent) => extent,
                        Term::Value(_) => Term::DYNAMIC,
                    })
                    .collect();
                let mut parts = LoomTypeParts {
                    number: shaped.align.unwrap_or(0),
                    extents: extents.as_ptr(),
                    rank: extents.len() as isize,
                    element: self.scalar_type(shaped.element).0,
                    ..parts_of_class(shaped.kind as LoomTypeClass)
                };
                match shaped.attachment {
                    Some(Attachment::Static(encoding)) => parts.attachment = encoding.0,
                    Some(Attachment::Value(_)) => parts.attachment = self.unit().0,
                    None => {}
                }
                self.join(parts)
            }
        }
    }
}

fn scalar_of(parts: &LoomTypeParts) -> Option<Scalar> {
    if parts.typeClass == LoomTypeIndex {
        Some(Scalar::Index)
    } else if parts.typeClass == LoomTypeInteger {
        Scalar::integer(parts.number as u32)
    } else if parts.typeClass == LoomTypeNamed {
        (unsafe { text(parts.name) } == "offset").then_some(Scalar::Offset)
    } else {
        FLOATS
            .into_iter()
            .find(|it| it.0 == parts.typeClass)
            .map(|it| it.1)
    }
}

fn extents_and_attachment(parts: &LoomTypeParts) -> (&'static [i64], Option<Attr>) {
    unsafe {
        (
            slice(parts.extents, parts.rank as usize),
            Attr::from_raw(parts.attachment),
        )
    }
}

impl Type {
    pub fn ctx(self) -> Ctx {
        Ctx(unsafe { mlirTypeGetContext(self.0) })
    }

    fn split(self) -> LoomTypeParts {
        unsafe { loomTypeSplit(self.0) }
    }

    pub fn scalar(self) -> Option<Scalar> {
        scalar_of(&self.split())
    }

    /// How many values a Loom type with this shape mentions.
    pub fn slot_count(self) -> usize {
        let (extents, attachment) = extents_and_attachment(&self.split());
        let dynamic = extents.iter().filter(|it| **it == Term::DYNAMIC).count();
        dynamic + usize::from(attachment.is_some_and(Attr::is_unit))
    }

    /// The Loom type, with `next_slot()` for each dynamic slot in order.
    pub fn to_loom(self, mut next_slot: impl FnMut() -> Value) -> Ty {
        let parts = self.split();
        if let Some(scalar) = scalar_of(&parts) {
            return Ty::Scalar(scalar);
        }
        if parts.typeClass == LoomTypeNamed {
            let spelling = unsafe { text(parts.name) };
            let role = spelling
                .strip_prefix("encoding<")
                .and_then(|it| it.strip_suffix('>'));
            let role = EncodingRole::ALL
                .into_iter()
                .find(|it| Some(it.name()) == role);
            return match spelling {
                "buffer" => Ty::Buffer,
                _ if role.is_some() || spelling == "encoding" => Ty::Encoding(role),
                _ => Ty::Opaque(spelling.to_owned()),
            };
        }
        let kind = ShapedKind::ALL.get(parts.typeClass as usize);
        let Some((&kind, element)) = kind.and_then(|it| Some((it, Type(parts.element).scalar()?)))
        else {
            return Ty::Foreign(self);
        };
        let (extents, attachment) = extents_and_attachment(&parts);
        let dims = extents.iter().map(|&extent| match extent {
            Term::DYNAMIC => Term::Value(next_slot()),
            _ => Term::Literal(extent),
        });
        Ty::Shaped(Shaped {
            kind,
            dims: dims.collect(),
            element,
            attachment: attachment.map(|attr| match attr.is_unit() {
                true => Attachment::Value(next_slot()),
                false => Attachment::Static(attr),
            }),
            align: (parts.number != 0).then_some(parts.number),
        })
    }
}
