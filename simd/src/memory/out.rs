//! Bytes that can be written but not read.
//!
//! A fresh output is not initialised, so no `&mut [u8]` may cover it. `&mut [MaybeUninit<u8>]`
//! would let safe code write uninitialised bytes into memory that is. [`Out`] allows neither.

use core::mem::MaybeUninit;
use core::ops::{Index, IndexMut};
use core::ptr;
use core::slice::SliceIndex;

type Raw = [MaybeUninit<u8>];

/// A slice of bytes to write.
#[derive(Debug)]
#[repr(transparent)]
pub struct Out(Raw);

impl Out {
    /// Gives up the right to read `bytes`.
    #[inline(always)]
    pub fn new(bytes: &mut [u8]) -> &mut Self {
        // SAFETY: the bytes are borrowed exclusively, and only initialised ones are ever written.
        unsafe { Self::from_raw_parts(bytes.as_mut_ptr(), bytes.len()) }
    }

    /// # Safety
    ///
    /// The bytes are writable, and nothing else touches them during `'a`.
    #[inline(always)]
    pub(super) unsafe fn from_raw_parts<'a>(start: *mut u8, len: usize) -> &'a mut Self {
        // SAFETY: the caller vouches for the bytes, and `Out` has the layout of a slice of them.
        unsafe { &mut *(ptr::slice_from_raw_parts_mut(start, len) as *mut Self) }
    }

    #[inline(always)]
    fn wrap(raw: &mut Raw) -> &mut Self {
        // SAFETY: the bytes are borrowed exclusively.
        unsafe { Self::from_raw_parts(raw.as_mut_ptr().cast(), raw.len()) }
    }

    /// The number of bytes.
    #[inline(always)]
    pub fn len(&self) -> usize {
        self.0.len()
    }

    /// Whether there are none.
    #[inline(always)]
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// The address of the first byte.
    #[inline(always)]
    pub fn as_ptr(&self) -> *const u8 {
        self.0.as_ptr().cast()
    }

    /// The same, to write through.
    #[inline(always)]
    pub fn as_mut_ptr(&mut self) -> *mut u8 {
        self.0.as_mut_ptr().cast()
    }

    /// Writes `bytes`. Panics unless they are as many.
    #[inline(always)]
    pub fn copy_from(&mut self, bytes: &[u8]) {
        assert!(bytes.len() == self.len());
        // SAFETY: both have this length, and an exclusive borrow overlaps no other.
        unsafe { ptr::copy_nonoverlapping(bytes.as_ptr(), self.as_mut_ptr(), bytes.len()) }
    }

    /// The bytes before `middle`, and the rest.
    #[inline(always)]
    pub fn split_at(&mut self, middle: usize) -> (&mut Self, &mut Self) {
        let (front, back) = self.0.split_at_mut(middle);
        (Self::wrap(front), Self::wrap(back))
    }

    /// Gives away the first `len` bytes of `rest`, which keeps the others.
    #[inline(always)]
    pub fn take_front<'a>(rest: &mut &'a mut Self, len: usize) -> &'a mut Self {
        let front;
        (front, *rest) = core::mem::replace(rest, Self::new(&mut [])).split_at(len);
        front
    }

    /// Pieces of `size` bytes, the last of which may be shorter.
    #[inline(always)]
    pub fn chunks(&mut self, size: usize) -> impl Iterator<Item = &mut Self> + Send {
        self.0.chunks_mut(size).map(Self::wrap)
    }

    /// As many pieces of `size` bytes as fit.
    #[inline(always)]
    pub fn chunks_exact(&mut self, size: usize) -> impl Iterator<Item = &mut Self> {
        self.0.chunks_exact_mut(size).map(Self::wrap)
    }
}

impl<R: SliceIndex<Raw, Output = Raw>> Index<R> for Out {
    type Output = Self;

    #[inline(always)]
    fn index(&self, range: R) -> &Self {
        // SAFETY: `Out` has the layout of the slice.
        unsafe { &*(ptr::from_ref(&self.0[range]) as *const Self) }
    }
}

impl<R: SliceIndex<Raw, Output = Raw>> IndexMut<R> for Out {
    #[inline(always)]
    fn index_mut(&mut self, range: R) -> &mut Self {
        Self::wrap(&mut self.0[range])
    }
}

/// Memory on the stack that starts on a cache line. A call pays only for the part that it clears.
#[repr(align(64))]
pub struct Scratch<const BYTES: usize>([MaybeUninit<u8>; BYTES]);

impl<const BYTES: usize> Scratch<BYTES> {
    /// Costs nothing.
    pub const UNINIT: Self = Self([MaybeUninit::uninit(); BYTES]);

    /// Its first `len` bytes, set to zero.
    #[inline]
    pub fn zeroed(&mut self, len: usize) -> &mut [u8] {
        let front = &mut self.0[..len];
        front.fill(MaybeUninit::new(0));
        // SAFETY: these bytes have just been initialised.
        unsafe { &mut *(ptr::from_mut(front) as *mut [u8]) }
    }
}
