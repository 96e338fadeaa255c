//! Memory between guard pages.

use libc::{MAP_ANONYMOUS, MAP_FIXED, MAP_NORESERVE, MAP_PRIVATE, MAP_SHARED, c_void};
use std::{
    fs::File,
    io,
    ops::Range,
    os::fd::{AsRawFd, FromRawFd, RawFd},
    ptr, slice,
    sync::{
        LazyLock,
        atomic::{AtomicUsize, Ordering::Relaxed},
    },
};

/// What GPU allocators give, and so what kernels may assume of a buffer argument.
pub const ALIGNMENT: usize = 256;
/// Fills the margins. Read as a float of any width it is huge, so that it spoils a result.
const CANARY: u8 = 0xFB;
const HUGE_PAGE: usize = 2 << 20;

static PAGE: LazyLock<usize> =
    LazyLock::new(|| unsafe { libc::sysconf(libc::_SC_PAGESIZE) } as usize);

/// The inaccessible bytes on each side. 4 GiB catch any 32-bit byte offset and cost only address
/// space, unless that is limited.
static GUARD: LazyLock<usize> = LazyLock::new(|| match address_space() {
    libc::RLIM_INFINITY => 4 << 30,
    _ => HUGE_PAGE,
});

/// How many allocations may have such guards at one time. They take half of the address space.
const MOST_GUARDED: usize = 8192;
static LIVE: AtomicUsize = AtomicUsize::new(0);

/// The least of the machine's memory, the control group's, and the process's address space.
pub static MEMORY_BYTES: LazyLock<u64> = LazyLock::new(|| {
    let machine = unsafe { libc::sysconf(libc::_SC_PHYS_PAGES) } as u64 * *PAGE as u64;
    let group = std::fs::read_to_string("/sys/fs/cgroup/memory.max").ok();
    let group = group.and_then(|it| it.trim().parse().ok());
    machine.min(group.unwrap_or(u64::MAX)).min(address_space())
});

fn address_space() -> u64 {
    let mut limit = libc::rlimit {
        rlim_cur: 0,
        rlim_max: 0,
    };
    unsafe { libc::getrlimit(libc::RLIMIT_AS, &mut limit) };
    limit.rlim_cur
}

static CANARIES: LazyLock<Vec<u8>> = LazyLock::new(|| vec![CANARY; *PAGE]);

/// Zeroed bytes that end as near to a guard as their alignment allows. The rest of their first and
/// last pages, the margins, hold a pattern that shows a stray write.
pub struct Pages {
    reserved: Range<usize>,
    mapped: Range<usize>,
    data: Range<usize>,
    file: Option<File>,
    is_borrowed: bool,
}

impl Pages {
    pub fn private(length: usize) -> io::Result<Self> {
        Self::map(length, None)
    }

    /// Memory that a forked process shares, and that any other can map through [`Pages::file`].
    pub fn shared(length: usize) -> io::Result<Self> {
        Self::map(length, Some(memory_file()?))
    }

    /// Memory that is someone else's, with neither guards nor margins.
    ///
    /// # Safety
    /// The range outlives this. If it is not in the host's memory, only its addresses are used.
    pub unsafe fn borrowed(data: Range<usize>) -> Self {
        Self {
            reserved: data.clone(),
            mapped: data.clone(),
            data,
            file: None,
            is_borrowed: true,
        }
    }

    pub(crate) fn is_borrowed(&self) -> bool {
        self.is_borrowed
    }

    fn map(length: usize, file: Option<File>) -> io::Result<Self> {
        if length > isize::MAX as usize / 2 {
            return Err(io::ErrorKind::OutOfMemory.into());
        }
        let aligned = length.next_multiple_of(ALIGNMENT);
        let size = aligned.max(1).next_multiple_of(*PAGE);
        let guard = match LIVE.load(Relaxed) < MOST_GUARDED {
            true => *GUARD,
            false => HUGE_PAGE,
        };
        let total = size + 2 * guard;
        let flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE;
        let base = mmap(0, total, libc::PROT_NONE, flags, -1)?;
        LIVE.fetch_add(1, Relaxed);
        let (start, end) = (base + guard, base + guard + size);
        let pages = Self {
            reserved: base..base + total,
            mapped: start..end,
            data: end - aligned..end - aligned + length,
            file,
            is_borrowed: false,
        };
        let access = libc::PROT_READ | libc::PROT_WRITE;
        if let Some(file) = &pages.file {
            file.set_len(size as u64)?;
            let descriptor = file.as_raw_fd();
            mmap(start, size, access, MAP_SHARED | MAP_FIXED, descriptor)?;
        } else {
            let flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED;
            mmap(start, size, access, flags, -1)?;
        }
        if size >= HUGE_PAGE {
            // Only a hint: page faults are most of the cost of filling a large tensor.
            unsafe { libc::madvise(start as *mut c_void, size, libc::MADV_HUGEPAGE) };
        }
        for margin in pages.margins() {
            unsafe { ptr::write_bytes(margin.start as *mut u8, CANARY, margin.len()) };
        }
        Ok(pages)
    }

    fn margins(&self) -> [Range<usize>; 2] {
        [
            self.mapped.start..self.data.start,
            self.data.end..self.mapped.end,
        ]
    }

    /// The addresses of the bytes.
    pub fn data(&self) -> Range<usize> {
        self.data.clone()
    }

    /// The addresses of the bytes, their margins and their guards.
    pub fn reserved(&self) -> Range<usize> {
        self.reserved.clone()
    }

    pub fn bytes(&self) -> &[u8] {
        unsafe { slice::from_raw_parts(self.data.start as *const u8, self.data.len()) }
    }

    pub fn bytes_mut(&mut self) -> &mut [u8] {
        unsafe { slice::from_raw_parts_mut(self.data.start as *mut u8, self.data.len()) }
    }

    /// Has the system provide every page now, and not at its first use.
    pub fn touch(&mut self) {
        for address in self.mapped.clone().step_by(*PAGE) {
            let byte = address as *mut u8;
            unsafe { byte.write_volatile(byte.read_volatile()) };
        }
    }

    /// The descriptor of shared memory, and where in it the bytes start.
    pub fn file(&self) -> Option<(RawFd, usize)> {
        let descriptor = self.file.as_ref()?.as_raw_fd();
        Some((descriptor, self.data.start - self.mapped.start))
    }

    /// The address of the first byte of a margin that has been changed.
    pub fn damage(&self) -> Option<usize> {
        let mut margins = self.margins().into_iter().filter(|it| !it.is_empty());
        margins.find_map(|margin| {
            let bytes = unsafe { slice::from_raw_parts(margin.start as *const u8, margin.len()) };
            if bytes == &CANARIES[..bytes.len()] {
                return None;
            }
            Some(margin.start + bytes.iter().position(|byte| *byte != CANARY)?)
        })
    }
}

impl Drop for Pages {
    fn drop(&mut self) {
        if self.is_borrowed {
            return;
        }
        LIVE.fetch_sub(1, Relaxed);
        unsafe { libc::munmap(self.reserved.start as *mut c_void, self.reserved.len()) };
    }
}

pub(super) fn memory_file() -> io::Result<File> {
    match unsafe { libc::memfd_create(c"loom".as_ptr(), libc::MFD_CLOEXEC) } {
        -1 => Err(io::Error::last_os_error()),
        descriptor => Ok(unsafe { File::from_raw_fd(descriptor) }),
    }
}

fn mmap(address: usize, size: usize, access: i32, flags: i32, file: RawFd) -> io::Result<usize> {
    match unsafe { libc::mmap(address as *mut c_void, size, access, flags, file, 0) } {
        libc::MAP_FAILED => Err(io::Error::last_os_error()),
        address => Ok(address as usize),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_bytes_are_zero_aligned_and_next_to_the_guard() {
        for length in [0, 1, 255, 256, 4096, 5000, 3 << 20] {
            for pages in [Pages::private(length), Pages::shared(length)] {
                let pages = pages.unwrap();
                assert_eq!(pages.bytes(), vec![0; length]);
                assert_eq!(pages.data.start % ALIGNMENT, 0);
                assert!(pages.mapped.end - pages.data.end < ALIGNMENT);
                assert_eq!(pages.damage(), None);
            }
        }
    }

    #[test]
    fn there_is_room_for_more_allocations_than_wide_guards() {
        let all = (0..17_000).map(|_| Pages::private(4));
        assert_eq!(all.collect::<io::Result<Vec<_>>>().unwrap().len(), 17_000);
    }

    #[test]
    fn a_write_to_either_margin_is_found() {
        for distance in [-1, 100] {
            let pages = Pages::private(100).unwrap();
            let address = pages.data.start.wrapping_add_signed(distance);
            unsafe { *(address as *mut u8) = 0 };
            assert_eq!(pages.damage(), Some(address));
        }
    }
}
