//! Memory that both a device and the host can use.

use crate::{
    Device, Error, Result,
    error::refuse,
    ffi::{memory::GpuMemory, pages::Pages},
};
use std::{
    cell::{Cell, Ref, RefCell, RefMut},
    io,
    ops::Range,
    rc::Rc,
};

/// Which copy of a GPU's buffer is up to date.
#[derive(Clone, Copy, PartialEq)]
enum Current {
    Host,
    Gpu,
    Both,
}

struct Allocation {
    pages: RefCell<Pages>,
    /// The CPU and the emulator work in `pages` themselves. A GPU has a copy.
    gpu: Option<Box<dyn GpuMemory>>,
    current: Cell<Current>,
}

/// Some or all of the bytes of an allocation. Clones and slices share them.
#[derive(Clone)]
pub struct Buffer {
    allocation: Rc<Allocation>,
    range: Range<usize>,
}

impl Buffer {
    pub(super) fn new(
        length: usize,
        map: fn(usize) -> io::Result<Pages>,
        gpu: Option<Box<dyn GpuMemory>>,
    ) -> Result<Self> {
        let pages = map(length).map_err(Error::io(format!("cannot allocate {length} bytes")))?;
        let allocation = Allocation {
            pages: RefCell::new(pages),
            gpu,
            current: Cell::new(Current::Host),
        };
        Ok(Self {
            allocation: Rc::new(allocation),
            range: 0..length,
        })
    }

    pub fn len(&self) -> usize {
        self.range.len()
    }

    pub fn is_empty(&self) -> bool {
        self.range.is_empty()
    }

    /// `length` bytes from `offset`, or all the rest.
    pub fn slice(&self, offset: usize, length: Option<usize>) -> Result<Self> {
        let size = self.len();
        let length = length.unwrap_or(size.saturating_sub(offset));
        if offset.checked_add(length).is_none_or(|end| end > size) {
            refuse!("{length} bytes at offset {offset} do not fit in {size} bytes");
        }
        let start = self.range.start + offset;
        Ok(Self {
            allocation: self.allocation.clone(),
            range: start..start + length,
        })
    }

    /// All the bytes of the allocation.
    pub(crate) fn whole(&self) -> Self {
        Self {
            allocation: self.allocation.clone(),
            range: 0..self.pages().bytes().len(),
        }
    }

    pub(crate) fn shares_allocation(&self, other: &Self) -> bool {
        Rc::ptr_eq(&self.allocation, &other.allocation)
    }

    /// A new allocation with the same contents.
    pub(crate) fn copy_to(&self, device: &dyn Device) -> Result<Self> {
        const CHUNK_BYTES: usize = 4096;
        let (source, copy) = (self.bytes()?, device.allocate(self.len())?);
        for (to, from) in
            (copy.bytes_mut()?.chunks_mut(CHUNK_BYTES)).zip(source.chunks(CHUNK_BYTES))
        {
            // Pages that are never written take no memory.
            if from != &[0; CHUNK_BYTES][..from.len()] {
                to.copy_from_slice(from);
            }
        }
        Ok(copy)
    }

    /// The contents, after the launches so far. Drop the borrow before the next launch.
    pub fn bytes(&self) -> Result<Ref<'_, [u8]>> {
        self.fetch()?;
        Ok(Ref::map(self.pages(), |it| &it.bytes()[self.range.clone()]))
    }

    pub fn bytes_mut(&self) -> Result<RefMut<'_, [u8]>> {
        self.fetch()?;
        self.allocation.current.set(Current::Host);
        Ok(RefMut::map(self.allocation.pages.borrow_mut(), |it| {
            &mut it.bytes_mut()[self.range.clone()]
        }))
    }

    fn fetch(&self) -> Result<()> {
        let allocation = &self.allocation;
        if let (Some(gpu), Current::Gpu) = (&allocation.gpu, allocation.current.get()) {
            gpu.download(allocation.pages.borrow_mut().bytes_mut())?;
            allocation.current.set(Current::Both);
        }
        Ok(())
    }

    /// The memory of the whole allocation.
    pub(crate) fn pages(&self) -> Ref<'_, Pages> {
        self.allocation.pages.borrow()
    }

    /// Where in the allocation this buffer starts.
    pub(crate) fn offset(&self) -> usize {
        self.range.start
    }

    /// The address for host code that is about to run.
    pub(super) fn host_address(&self) -> Result<u64> {
        Ok(self.bytes_mut()?.as_mut_ptr() as u64)
    }

    /// The address for a GPU kernel that is about to run.
    pub(super) fn gpu_address(&self) -> Result<u64> {
        let Some(gpu) = &self.allocation.gpu else {
            refuse!("the buffer belongs to another device");
        };
        if self.allocation.current.get() == Current::Host {
            gpu.upload(self.pages().bytes())?;
        }
        self.allocation.current.set(Current::Gpu);
        Ok(gpu.address() + self.range.start as u64)
    }
}
