//! Bounds-checked spans of memory.
//!
//! A strided tensor owns its elements but not the gaps between them, which another view may be
//! writing. A slice over the whole span would claim the gaps too, so these types hold a pointer
//! and lend out only the pieces that are asked for.

mod groups;
mod offsets;
mod out;
mod pieces;

use core::marker::PhantomData;
use core::ops::Range;
use core::slice;

pub(crate) use groups::MAX_GROUP_BYTES;
pub use offsets::Masked;
pub(crate) use offsets::{Offsets, Starts, Strided, UpTo};
pub use out::{Out, Scratch};
pub(crate) use pieces::{Along, Reads, Window, WindowMut, Writes};

/// Memory to read.
#[derive(Clone, Copy, Debug)]
pub struct Source<'a> {
    start: *const u8,
    len: usize,
    borrow: PhantomData<&'a [u8]>,
}

/// Memory to write, which need not be initialised.
#[derive(Debug)]
pub struct Target<'a> {
    start: *mut u8,
    len: usize,
    borrow: PhantomData<&'a mut [u8]>,
}

// SAFETY: a `Source` gives the access that `&[u8]` gives.
unsafe impl Send for Source<'_> {}
// SAFETY: as above.
unsafe impl Sync for Source<'_> {}
// SAFETY: a `Target` gives the access that `&mut [u8]` gives.
unsafe impl Send for Target<'_> {}
// SAFETY: as above.
unsafe impl Sync for Target<'_> {}

/// With `len` fixed, all but one comparison leaves a loop.
#[inline(always)]
fn check(at: usize, len: usize, span: usize) {
    assert!(len <= span && at <= span - len, "access outside the span");
}

impl<'a> Source<'a> {
    /// Spans a slice.
    #[inline]
    pub fn new(bytes: &'a [u8]) -> Self {
        Self { start: bytes.as_ptr(), len: bytes.len(), borrow: PhantomData }
    }

    /// Spans foreign memory.
    ///
    /// # Safety
    ///
    /// `start` is not null and the `len` bytes from it lie in one allocation. Every byte that is
    /// asked for through this span is initialised, and nothing writes it during `'a`.
    #[inline]
    pub unsafe fn from_raw_parts(start: *const u8, len: usize) -> Self {
        Self { start, len, borrow: PhantomData }
    }

    /// Where the span starts and ends.
    #[inline]
    pub fn pointers(self) -> Range<*const u8> {
        self.start..self.start.wrapping_add(self.len)
    }

    /// The span without its first `len` bytes. Panics if there are fewer.
    #[inline]
    pub fn skip(self, len: usize) -> Self {
        check(0, len, self.len);
        Self { start: self.start.wrapping_add(len), len: self.len - len, borrow: PhantomData }
    }

    /// The `len` bytes from `at`. Panics if they reach outside.
    #[inline(always)]
    pub fn bytes(self, at: usize, len: usize) -> &'a [u8] {
        check(at, len, self.len);
        // SAFETY: the bytes are inside the span, whose constructor vouches for them.
        unsafe { slice::from_raw_parts(self.start.add(at), len) }
    }
}

impl<'a> Target<'a> {
    /// Spans a slice.
    #[inline]
    pub fn new(bytes: &'a mut [u8]) -> Self {
        Self { start: bytes.as_mut_ptr(), len: bytes.len(), borrow: PhantomData }
    }

    /// Spans bytes that are only written, so the span must not be read as a source.
    #[inline]
    pub(crate) fn over(out: &'a mut Out) -> Self {
        Self { start: out.as_mut_ptr(), len: out.len(), borrow: PhantomData }
    }

    /// Spans foreign memory.
    ///
    /// # Safety
    ///
    /// `start` is not null and the `len` bytes from it lie in one allocation. Every byte that is
    /// asked for through this span is writable, and nothing else touches it during `'a`. One that
    /// is asked for through [`as_source`](Self::as_source) has been initialised by then.
    #[inline]
    pub unsafe fn from_raw_parts(start: *mut u8, len: usize) -> Self {
        Self { start, len, borrow: PhantomData }
    }

    /// The same span, to read.
    #[inline]
    pub fn as_source(&self) -> Source<'_> {
        Source { start: self.start, len: self.len, borrow: PhantomData }
    }

    /// The same span, for a shorter time.
    #[inline(always)]
    pub fn reborrow(&mut self) -> Target<'_> {
        Target { start: self.start, len: self.len, borrow: PhantomData }
    }

    /// Gives away the first `len` bytes and keeps the rest. Panics if there are fewer.
    #[inline]
    pub fn take_front(&mut self, len: usize) -> Self {
        check(0, len, self.len);
        let front = Self { start: self.start, len, borrow: PhantomData };
        self.start = self.start.wrapping_add(len);
        self.len -= len;
        front
    }

    /// The `len` bytes from `at`, to write. Panics if they reach outside.
    ///
    /// ```
    /// let mut memory = [0; 4];
    /// laneops_simd::Target::new(&mut memory).bytes(1, 2).copy_from(&[7, 8]);
    /// assert_eq!(memory, [0, 7, 8, 0]);
    /// ```
    ///
    /// They may be uninitialised, so they are not lent as a slice of bytes:
    ///
    /// ```compile_fail,E0308
    /// let mut memory = [0; 4];
    /// let _: &mut [u8] = laneops_simd::Target::new(&mut memory).bytes(1, 2);
    /// ```
    #[inline(always)]
    pub fn bytes(&mut self, at: usize, len: usize) -> &mut Out {
        self.reborrow().into_bytes(at, len)
    }

    /// The first `len` bytes, to read as by [`as_source`](Self::as_source) and to write.
    #[inline]
    pub fn into_initialised(self, len: usize) -> &'a mut [u8] {
        check(0, len, self.len);
        // SAFETY: the bytes are inside the span, whose constructor vouches that those that are read
        // are initialised. The span is consumed, so this borrow is the only one.
        unsafe { slice::from_raw_parts_mut(self.start, len) }
    }

    /// Like [`bytes`](Self::bytes), for the span's whole lifetime.
    #[inline(always)]
    pub fn into_bytes(self, at: usize, len: usize) -> &'a mut Out {
        check(at, len, self.len);
        // SAFETY: the bytes are inside the span, whose constructor vouches for them, and the span
        // is consumed, so this borrow is the only one.
        unsafe { Out::from_raw_parts(self.start.add(at), len) }
    }
}
