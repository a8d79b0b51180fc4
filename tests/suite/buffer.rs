//! Memory placed so that a stray access shows.

use std::ops::{Deref, DerefMut};
use std::sync::LazyLock;

#[derive(Clone, Copy, Debug)]
pub enum Placement {
    /// On the heap, where a sanitizer watches, this far past the start of a cache line.
    Heap(usize),
    /// Right before a protected page, so that one byte too far faults.
    BeforeGuardPage,
    /// Right after a protected page.
    AfterGuardPage,
}

pub enum Buffer {
    Heap { bytes: Vec<u8>, start: usize, len: usize },
    Mapped { pages: *mut u8, page: usize, mapped: usize, start: usize, len: usize },
}

pub const UNTOUCHED: u8 = 0xa5;

/// Whether the emulator itself reads past the end of a buffer. QEMU 7.2 loads 16 bytes for x86's
/// `cvtdq2pd`, whose operand has 8. The same code runs against the protected page on a real CPU.
static OVERREADS: LazyLock<bool> =
    LazyLock::new(|| std::env::var_os("LANEOPS_TEST_EMULATOR_OVERREADS").is_some());

impl Buffer {
    pub fn new(len: usize, placement: Placement) -> Self {
        if let Placement::Heap(offset) = placement {
            let bytes = vec![UNTOUCHED; len + 192];
            return Self::Heap { start: 64 - bytes.as_ptr().addr() % 64 + offset, bytes, len };
        }
        // SAFETY: these calls make a fresh mapping, and open up pages that lie inside it.
        unsafe {
            let page = libc::sysconf(libc::_SC_PAGESIZE) as usize;
            let padded = len + if *OVERREADS { 8 } else { 0 };
            let (usable, flags) =
                (padded.max(1).next_multiple_of(page), libc::MAP_PRIVATE | libc::MAP_ANON);
            let pages =
                libc::mmap(std::ptr::null_mut(), usable + 2 * page, libc::PROT_NONE, flags, -1, 0);
            assert_ne!(pages, libc::MAP_FAILED);
            let pages = pages.cast::<u8>();
            assert_eq!(
                libc::mprotect(pages.add(page).cast(), usable, libc::PROT_READ | libc::PROT_WRITE),
                0
            );
            pages.add(page).write_bytes(UNTOUCHED, usable);
            let start = if matches!(placement, Placement::BeforeGuardPage) {
                page + usable - padded
            } else {
                page
            };
            Self::Mapped { pages, page, mapped: usable + 2 * page, start, len }
        }
    }

    /// The bytes that can be written around the buffer, with the buffer's place among them.
    fn surroundings(&self) -> (&[u8], usize) {
        match *self {
            Self::Heap { ref bytes, start, .. } => (bytes, start),
            // SAFETY: these are the readable pages, which `self` owns.
            Self::Mapped { pages, page, mapped, start, .. } => unsafe {
                (std::slice::from_raw_parts(pages.add(page), mapped - 2 * page), start - page)
            },
        }
    }

    /// Whether the bytes around the buffer are as they were.
    pub fn guards_intact(&self) -> bool {
        let (all, start) = self.surroundings();
        all[..start].iter().chain(&all[start + self.len()..]).all(|&byte| byte == UNTOUCHED)
    }

    pub fn is_untouched(&self) -> bool {
        self.iter().all(|&byte| byte == UNTOUCHED)
    }
}

impl Deref for Buffer {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        match *self {
            Self::Heap { ref bytes, start, len } => &bytes[start..][..len],
            // SAFETY: these bytes lie in the readable pages, which `self` owns.
            Self::Mapped { pages, start, len, .. } => unsafe {
                std::slice::from_raw_parts(pages.add(start), len)
            },
        }
    }
}

impl DerefMut for Buffer {
    fn deref_mut(&mut self) -> &mut [u8] {
        match *self {
            Self::Heap { ref mut bytes, start, len } => &mut bytes[start..][..len],
            // SAFETY: these bytes lie in the writable pages, which `self` owns.
            Self::Mapped { pages, start, len, .. } => unsafe {
                std::slice::from_raw_parts_mut(pages.add(start), len)
            },
        }
    }
}

impl Drop for Buffer {
    fn drop(&mut self) {
        if let Self::Mapped { pages, mapped, .. } = *self {
            // SAFETY: this is the whole mapping, and nothing borrows it any more.
            unsafe { libc::munmap(pages.cast(), mapped) };
        }
    }
}

#[test]
fn a_stray_write_shows_in_every_placement() {
    for (placement, stray) in [
        (Placement::Heap(3), 10),
        (Placement::BeforeGuardPage, -1),
        (Placement::AfterGuardPage, 10),
    ] {
        let mut buffer = Buffer::new(10, placement);
        buffer.fill(0);
        assert!(buffer.guards_intact());
        let (start, at) = match &mut buffer {
            Buffer::Heap { bytes, start, .. } => (bytes.as_mut_ptr(), *start),
            Buffer::Mapped { pages, start, .. } => (*pages, *start),
        };
        // SAFETY: the byte is beside the buffer, in memory that it owns.
        unsafe { start.add(at).offset(stray).write(0) };
        assert!(!buffer.guards_intact(), "{placement:?}");
    }
}
