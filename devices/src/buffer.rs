//! Memory that both a device and the host can use.

use crate::{
    Error, Result,
    driver::{Driver, Memory},
    error::refuse,
    ffi::pages::Pages,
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
    gpu: Option<Memory>,
    current: Cell<Current>,
}

/// Some or all of the bytes of an allocation. Clones and slices share them.
#[derive(Clone)]
pub struct Buffer {
    allocation: Rc<Allocation>,
    range: Range<usize>,
}

impl Buffer {
    pub(crate) fn private(length: usize) -> Result<Self> {
        Self::new(length, Pages::private, None)
    }

    /// Host memory that another process can map.
    pub fn shared(length: usize) -> Result<Self> {
        Self::new(length, Pages::shared, None)
    }

    pub(crate) fn on_gpu(length: usize, memory: Memory) -> Result<Self> {
        Self::new(length, Pages::private, Some(memory))
    }

    fn new(
        length: usize,
        map: fn(usize) -> io::Result<Pages>,
        gpu: Option<Memory>,
    ) -> Result<Self> {
        let pages = map(length).map_err(Error::io(format!("cannot allocate {length} bytes")))?;
        Ok(Self::of(pages, gpu, Current::Host))
    }

    /// The buffer of host memory that exists already.
    pub fn of_pages(pages: Pages) -> Self {
        Self::of(pages, None, Current::Host)
    }

    /// The host has no copy of it: `addresses` are [borrowed](Pages::borrowed), and the GPU's.
    pub(crate) fn borrowed_on_gpu(addresses: Pages, driver: Rc<dyn Driver>) -> Self {
        let memory = Memory {
            driver,
            address: addresses.data().start as u64,
            is_borrowed: true,
        };
        Self::of(addresses, Some(memory), Current::Gpu)
    }

    fn of(pages: Pages, gpu: Option<Memory>, current: Current) -> Self {
        let range = 0..pages.data().len();
        let allocation = Rc::new(Allocation {
            pages: RefCell::new(pages),
            gpu,
            current: Cell::new(current),
        });
        Self { allocation, range }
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
    pub fn whole(&self) -> Self {
        Self {
            allocation: self.allocation.clone(),
            range: 0..self.pages().data().len(),
        }
    }

    pub fn shares_allocation(&self, other: &Self) -> bool {
        Rc::ptr_eq(&self.allocation, &other.allocation)
    }

    /// Copies the contents to a new buffer of the same length, which is still all zeros.
    pub fn copy_to(&self, copy: &Self) -> Result<()> {
        const CHUNK_BYTES: usize = 4096;
        let source = self.bytes()?;
        for (to, from) in
            (copy.bytes_mut()?.chunks_mut(CHUNK_BYTES)).zip(source.chunks(CHUNK_BYTES))
        {
            // Pages that are never written take no memory.
            if from != &[0; CHUNK_BYTES][..from.len()] {
                to.copy_from_slice(from);
            }
        }
        Ok(())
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
            if self.pages().is_borrowed() {
                refuse!("the host has no copy of this buffer");
            }
            gpu.driver
                .download(gpu.address, allocation.pages.borrow_mut().bytes_mut())?;
            allocation.current.set(Current::Both);
        }
        Ok(())
    }

    /// The memory of the whole allocation.
    pub fn pages(&self) -> Ref<'_, Pages> {
        self.allocation.pages.borrow()
    }

    /// Where in the allocation this buffer starts.
    pub fn offset(&self) -> usize {
        self.range.start
    }

    /// The address for host code that is about to run.
    pub(crate) fn host_address(&self) -> Result<u64> {
        Ok(self.bytes_mut()?.as_mut_ptr() as u64)
    }

    /// The address for a kernel that is about to run on the GPU of `driver`.
    pub(crate) fn gpu_address(&self, driver: &Rc<dyn Driver>) -> Result<u64> {
        match self.settle_on_gpu()? {
            Some((gpu, address)) if Rc::ptr_eq(gpu, driver) => Ok(address),
            _ => refuse!("the buffer belongs to another device"),
        }
    }

    /// If the buffer is a GPU's, makes its copy there the only current one, and gives the address.
    fn settle_on_gpu(&self) -> Result<Option<(&Rc<dyn Driver>, u64)>> {
        let Some(gpu) = &self.allocation.gpu else {
            return Ok(None);
        };
        if self.allocation.current.get() == Current::Host {
            gpu.driver.upload(gpu.address, self.pages().bytes())?;
        }
        self.allocation.current.set(Current::Gpu);
        Ok(Some((&gpu.driver, gpu.address + self.range.start as u64)))
    }

    /// Copies to a GPU what it lacks of its buffer.
    pub fn send_to_gpu(&self) -> Result<()> {
        self.settle_on_gpu().map(drop)
    }

    /// Does now what the first launch would: the copy to a GPU, or the faults of untouched pages.
    pub fn make_resident(&self) -> Result<()> {
        if self.settle_on_gpu()?.is_none() {
            self.allocation.pages.borrow_mut().touch();
        }
        Ok(())
    }

    /// Replaces the contents with as many bytes. Of a GPU's buffer the host keeps no copy.
    pub fn write(&self, bytes: &[u8]) -> Result<()> {
        assert_eq!(bytes.len(), self.len());
        if self.len() == self.pages().data().len() && self.allocation.gpu.is_some() {
            // Nothing of the host's copy will count.
            self.allocation.current.set(Current::Gpu);
        }
        match self.settle_on_gpu()? {
            Some((gpu, address)) => gpu.upload(address, bytes),
            None => self.bytes_mut().map(|mut own| own.copy_from_slice(bytes)),
        }
    }

    /// The reverse of [`Buffer::write`].
    pub fn read(&self, bytes: &mut [u8]) -> Result<()> {
        assert_eq!(bytes.len(), self.len());
        match self.settle_on_gpu()? {
            Some((gpu, address)) => gpu.download(address, bytes),
            None => self.bytes().map(|own| bytes.copy_from_slice(&own)),
        }
    }
}
