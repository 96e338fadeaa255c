//! Dense, row-major arrays in device memory.

use super::generate;
use crate::{Buffer, Device, Number, Result, Scalar, error::refuse};
use std::fmt;

/// A shape and an element type for the bytes of a [`Buffer`]. Clones share the bytes.
#[derive(Clone)]
pub struct Tensor {
    element: Scalar,
    shape: Vec<usize>,
    buffer: Buffer,
}

/// The size in bytes of a tensor that may not exist yet.
pub(super) fn size_of(element: Scalar, shape: &[usize]) -> Result<usize> {
    let width = element.bytes() as usize;
    match (shape.iter()).try_fold(width, |size, extent| size.checked_mul(*extent)) {
        Some(size) => Ok(size),
        None => refuse!("a {} is too large", type_name(element, shape)),
    }
}

pub(crate) fn type_name(element: Scalar, shape: &[usize]) -> String {
    let extents: String = shape.iter().map(|extent| format!("{extent}x")).collect();
    format!("tensor<{extents}{element}>")
}

impl Tensor {
    pub fn zeros(device: &dyn Device, element: Scalar, shape: &[usize]) -> Result<Self> {
        Ok(Self {
            element,
            shape: shape.to_vec(),
            buffer: device.allocate(size_of(element, shape)?)?,
        })
    }

    pub fn filled(device: &dyn Device, value: Number, shape: &[usize]) -> Result<Self> {
        let tensor = Self::zeros(device, value.ty(), shape)?;
        // Pages that are never written take no memory.
        if value.bits() != 0 {
            generate::fill(&mut tensor.buffer.bytes_mut()?, value);
        }
        Ok(tensor)
    }

    /// The elements are all of the type `element`.
    pub fn from_elements(
        device: &dyn Device,
        element: Scalar,
        shape: &[usize],
        elements: &[Number],
    ) -> Result<Self> {
        let tensor = Self::zeros(device, element, shape)?;
        let width = element.bytes() as usize;
        if tensor.buffer.len() / width != elements.len() {
            refuse!("a {tensor} does not have {} elements", elements.len());
        }
        for (place, number) in tensor.buffer.bytes_mut()?.chunks_mut(width).zip(elements) {
            number.store(place);
        }
        Ok(tensor)
    }

    /// An alias of this tensor's bytes from `offset`.
    pub fn view(&self, offset: usize, element: Scalar, shape: &[usize]) -> Result<Self> {
        Ok(Self {
            element,
            shape: shape.to_vec(),
            buffer: self.buffer.slice(offset, Some(size_of(element, shape)?))?,
        })
    }

    pub fn element(&self) -> Scalar {
        self.element
    }

    pub fn shape(&self) -> &[usize] {
        &self.shape
    }

    pub fn buffer(&self) -> &Buffer {
        &self.buffer
    }

    /// A copy of the elements, in order.
    pub fn to_vec(&self) -> Result<Vec<Number>> {
        let bytes = self.buffer.bytes()?;
        let elements = bytes.chunks_exact(self.element.bytes() as usize);
        Ok(elements.map(|it| Number::load(self.element, it)).collect())
    }
}

/// The bytes, as one row of `i8`.
impl From<Buffer> for Tensor {
    fn from(buffer: Buffer) -> Self {
        Self {
            element: Scalar::I8,
            shape: vec![buffer.len()],
            buffer,
        }
    }
}

/// The type, as Loom spells it.
impl fmt::Display for Tensor {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&type_name(self.element, &self.shape))
    }
}
