//! MLIR's own vectors and memrefs, for the passes that read other dialects.

use super::{Attr, Type};
use crate::Literal;
use mlir_sys::*;

/// A `vector` or a ranked `memref`. `None` stands for what is dynamic.
pub struct BuiltinShape {
    pub extents: Vec<Option<i64>>,
    pub element: Type,
    /// Only a memref has one.
    pub layout: Option<StridedLayout>,
}

/// In elements.
pub struct StridedLayout {
    pub offset: Option<i64>,
    pub strides: Vec<Option<i64>>,
    /// Whether the type has no layout of its own, and so is dense and row-major.
    pub is_identity: bool,
    pub space: Option<Attr>,
}

fn known(size: i64) -> Option<i64> {
    (size != super::DYNAMIC).then_some(size)
}

impl Type {
    /// `None` for other types, for scalable vectors, and for memrefs that are not strided.
    pub fn builtin_shape(self) -> Option<BuiltinShape> {
        unsafe {
            let is_memref = mlirTypeIsAMemRef(self.0);
            (is_memref || mlirTypeIsAVector(self.0) && !mlirVectorTypeIsScalable(self.0))
                .then_some(())?;
            let rank = mlirShapedTypeGetRank(self.0) as isize;
            let extents = (0..rank).map(|axis| known(mlirShapedTypeGetDimSize(self.0, axis)));
            Some(BuiltinShape {
                extents: extents.collect(),
                element: Type(mlirShapedTypeGetElementType(self.0)),
                layout: if is_memref {
                    Some(self.strided_layout(rank)?)
                } else {
                    None
                },
            })
        }
    }

    unsafe fn strided_layout(self, rank: isize) -> Option<StridedLayout> {
        unsafe {
            let (mut strides, mut offset) = (vec![0; rank as usize], 0);
            let found =
                mlirMemRefTypeGetStridesAndOffset(self.0, strides.as_mut_ptr(), &mut offset);
            (found.value != 0).then(|| StridedLayout {
                offset: known(offset),
                strides: strides.into_iter().map(known).collect(),
                is_identity: mlirAffineMapIsIdentity(mlirMemRefTypeGetAffineMap(self.0)),
                space: Attr::from_raw(mlirMemRefTypeGetMemorySpace(self.0)),
            })
        }
    }
}

impl Attr {
    /// The elements of a `dense<...>` attribute, or its one element if it is a splat.
    pub fn dense_literals(self) -> Option<Vec<Literal>> {
        unsafe {
            mlirAttributeIsADenseElements(self.0).then_some(())?;
            if mlirDenseElementsAttrIsSplat(self.0) {
                return Some(vec![
                    Attr(mlirDenseElementsAttrGetSplatValue(self.0)).literal()?,
                ]);
            }
            let extents = Type(mlirAttributeGetType(self.0)).builtin_shape()?.extents;
            let literal = |mut flat: i64| {
                let mut indices = vec![0; extents.len()];
                for (index, extent) in indices.iter_mut().zip(&extents).rev() {
                    (*index, flat) = ((flat % (*extent)?) as u64, flat / (*extent)?);
                }
                let rank = indices.len() as isize;
                Attr(mlirElementsAttrGetValue(self.0, rank, indices.as_mut_ptr())).literal()
            };
            (0..mlirElementsAttrGetNumElements(self.0))
                .map(literal)
                .collect()
        }
    }

    /// The number of inputs, if this attribute holds a function type.
    pub fn input_count(self) -> Option<usize> {
        unsafe {
            let ty = mlirAttributeIsAType(self.0).then(|| mlirTypeAttrGetValue(self.0))?;
            mlirTypeIsAFunction(ty).then(|| mlirFunctionTypeGetNumInputs(ty) as usize)
        }
    }
}
