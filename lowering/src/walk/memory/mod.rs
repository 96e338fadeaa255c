//! Buffers, views and their accesses. A view is a pointer, an offset, extents and strides, all of
//! which stay symbolic until an access needs an address.

mod access;
mod address;
mod arranged;
mod atomic;
mod bytes;
mod fresh;
mod overlay;
mod stages;
mod storage;
mod views;

pub use atomic::llvm_case;
pub use overlay::overlay;
pub use stages::{Halves, PIECE, Plan, Stages};
pub(super) use views::static_strides;

use super::{Lowered, Walk, index::Linear};
use crate::emit::machine::AddressSpace;
use loom_dialects::{Attr, Scalar, Value, words::Space};
use num_integer::gcd;

/// No access gains from more.
pub const MOST_ALIGNMENT: u64 = 16;

#[derive(Clone, Debug)]
pub struct Buffer {
    /// The first byte is `offset` bytes after this pointer.
    pub base: Value,
    pub offset: Linear,
    pub space: AddressSpace,
    /// Of `base`.
    pub alignment: u64,
    /// Divides the distance of `base` from the start of the argument or the allocation that holds
    /// it. That start is aligned for the elements that are read from it.
    pub grain: u64,
    /// `base` lies in the same argument or allocation in every trip of a loop and every invocation.
    pub is_steady: bool,
    /// An `i32` that names the storage, if it comes from an allocation that a loop carries.
    pub tag: Option<Value>,
    pub length: Option<Linear>,
    /// Nothing writes it during the launch.
    pub invariant: bool,
    /// The alias scopes that its accesses are in, and those that they cannot alias.
    pub scopes: Option<(Attr, Attr)>,
    /// A sanitizer's number for the allocation that it lies in.
    pub allocation: Option<u32>,
    /// The allocation that it lies in, if its bytes are not where the source has them.
    pub stage: Option<arranged::Stage>,
}

impl Buffer {
    /// The start of an argument or an allocation, of which nothing else is known.
    pub fn at(base: Value, space: AddressSpace) -> Self {
        Self {
            base,
            offset: 0.into(),
            space,
            alignment: 1,
            grain: MOST_ALIGNMENT,
            is_steady: true,
            tag: None,
            length: None,
            invariant: false,
            scopes: None,
            allocation: None,
            stage: None,
        }
    }

    /// [`Buffer::grain`], for the first byte.
    pub fn start_grain(&self) -> u64 {
        gcd(self.grain, self.offset.divisor())
    }

    pub fn advanced(&self, bytes: &Linear) -> Self {
        Self {
            offset: self.offset.plus(bytes),
            length: None,
            ..self.clone()
        }
    }
}

#[derive(Clone, Debug)]
pub struct View {
    pub buffer: Buffer,
    pub element: Scalar,
    pub extents: Vec<Linear>,
    /// In elements.
    pub strides: Vec<Linear>,
    /// Whether the type gives those strides. That of a subview may not.
    pub is_as_typed: bool,
    /// What each access may take for granted.
    pub alignment: u64,
}

impl View {
    /// Elements of `buffer`, one after another and without a bound.
    pub fn flat(buffer: Buffer, element: Scalar) -> Self {
        let alignment = element.bytes().into();
        Self {
            buffer,
            element,
            extents: Vec::new(),
            strides: Vec::new(),
            is_as_typed: true,
            alignment,
        }
    }
}

/// The space that pointers into memory with this fact are held in. Constant memory that a kernel
/// is given is global memory that nothing writes.
pub fn space_of(fact: Space) -> AddressSpace {
    match fact {
        Space::Global | Space::Constant | Space::Host | Space::Descriptor => AddressSpace::Global,
        Space::Workgroup => AddressSpace::Workgroup,
        Space::Private => AddressSpace::Private,
        Space::Generic | Space::Unknown => AddressSpace::Generic,
    }
}

impl Walk<'_> {
    /// A buffer, or the one that starts at a view's first byte.
    pub(super) fn buffer(&self, value: Value) -> Buffer {
        match self.lowered(value) {
            Lowered::Buffer(buffer) => (**buffer).clone(),
            Lowered::View(view) => view.buffer.clone(),
            _ => unreachable!("the value is a buffer or a view"),
        }
    }

    pub(super) fn view(&self, value: Value) -> View {
        match self.lowered(value) {
            Lowered::View(view) => (**view).clone(),
            _ => unreachable!("the value is a view"),
        }
    }
}
