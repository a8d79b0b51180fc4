//! The memory behind a tensor.

use std::ops::Range;
use std::sync::Arc;

use bytemuck::BoxBytes;
use laneops_simd::{Source, Target};

use super::{Measurement, advise_huge_pages};
use crate::dtype::Element;
use crate::error::{Error, Result, ensure, error};

/// Memory that a tensor can read: [`Borrowed`], [`BorrowedMut`] or [`Owned`].
pub trait Storage: Read {}

/// Memory that a tensor can write: [`BorrowedMut`] or [`Owned`].
pub trait StorageMut: Storage + Write {}

/// Seals [`Storage`]. Memory starts at the tensor's lowest element.
pub trait Read {
    fn source(&self) -> Source<'_>;

    /// Whether the memory belongs to Rust `bool`s, which are always 0 or 1 and must stay so.
    fn holds_bools(&self) -> bool;
}

/// Seals [`StorageMut`].
pub trait Write: Read {
    /// The bytes that a resize may use.
    fn capacity(&self) -> usize;

    /// Makes the memory this tensor's alone and at least `bytes` long, keeping what it holds. It
    /// allocates no more than `limit`.
    fn writable(&mut self, limit: usize, bytes: usize) -> Result<BorrowedMut<'_>>;

    #[allow(private_interfaces)]
    fn measurement(&self) -> Option<&Measurement> {
        None
    }
}

/// The storage of a [`TensorView`](crate::TensorView).
#[derive(Clone, Copy, Debug)]
pub struct Borrowed<'a> {
    pub(super) source: Source<'a>,
    pub(super) holds_bools: bool,
}

/// The storage of a [`TensorViewMut`](crate::TensorViewMut).
#[derive(Debug)]
pub struct BorrowedMut<'a> {
    pub(super) target: Target<'a>,
    pub(super) holds_bools: bool,
    /// Zero if the gaps between the elements belong to someone else.
    pub(super) capacity: usize,
    /// If set, there is no memory, and an operator only notes here what its result would be.
    pub(super) measurement: Option<&'a Measurement>,
}

/// The storage of a [`Tensor`](crate::Tensor).
#[derive(Clone)]
pub struct Owned(Arc<Buffer>);

struct Buffer {
    allocation: BoxBytes,
    start: usize,
    end: usize,
}

pub(super) const ALIGNMENT: usize = 64;

pub(crate) fn check_allocation(limit: usize, bytes: u128, argument: &'static str) -> Result<()> {
    ensure!(
        bytes <= limit as u128,
        OutOfMemory,
        argument,
        "{bytes} bytes is past the allocation limit of {limit}"
    );
    Ok(())
}

pub(super) fn refused(bytes: usize) -> Error {
    error!(OutOfMemory, "sizes", "the system refused {bytes} bytes")
}

impl Owned {
    pub(super) fn zeroed(limit: usize, len: usize) -> Result<Self> {
        check_allocation(limit, len as u128, "sizes")?;
        // The system hands out zeroed pages for free, but only at its own alignment.
        let allocation =
            bytemuck::try_zeroed_slice_box::<u8>(len + ALIGNMENT - 1).map_err(|()| refused(len))?;
        advise_huge_pages(allocation.as_ptr(), len);
        let start = allocation.as_ptr().addr().wrapping_neg() % ALIGNMENT;
        Ok(Self::within(allocation.into(), start..start + len))
    }

    pub(super) fn within(allocation: BoxBytes, Range { start, end }: Range<usize>) -> Self {
        Self(Arc::new(Buffer { allocation, start, end }))
    }

    /// The whole allocation as a vector of `len` elements, if it is one and nothing shares it.
    pub(super) fn take_vec<T: Element>(&mut self, len: usize) -> Option<Vec<T>> {
        let buffer = Arc::get_mut(&mut self.0)?;
        let is_vector = buffer.allocation.layout() == std::alloc::Layout::array::<T>(len).ok()?
            && buffer.start == 0;
        is_vector.then(|| {
            T::from_box_bytes(std::mem::replace(
                &mut buffer.allocation,
                Box::<[u8]>::default().into(),
            ))
        })
    }

    pub(super) fn adopt<T: Element>(data: Vec<T>) -> Self {
        let allocation = BoxBytes::from(data.into_boxed_slice());
        Self(Arc::new(Buffer { start: 0, end: allocation.len(), allocation }))
    }

    #[cold]
    #[inline(never)]
    fn reallocate(&mut self, limit: usize, bytes: usize) -> Result<BorrowedMut<'_>> {
        let mut copy = Self::zeroed(limit, bytes.max(self.capacity()))?;
        copy.bytes_mut()[..self.capacity()].copy_from_slice(self.bytes());
        *self = copy;
        Ok(self.lend())
    }

    #[inline]
    fn bytes(&self) -> &[u8] {
        &self.0.allocation[self.0.start..self.0.end]
    }

    /// Empty while a clone shares the buffer.
    #[inline]
    pub(super) fn bytes_mut(&mut self) -> &mut [u8] {
        let own = Arc::get_mut(&mut self.0);
        own.and_then(|own| own.allocation.get_mut(own.start..own.end)).unwrap_or_default()
    }

    #[inline]
    fn lend(&mut self) -> BorrowedMut<'_> {
        let bytes = self.bytes_mut();
        BorrowedMut {
            capacity: bytes.len(),
            target: Target::new(bytes),
            holds_bools: false,
            measurement: None,
        }
    }
}

impl Storage for Borrowed<'_> {}
impl Storage for BorrowedMut<'_> {}
impl Storage for Owned {}
impl StorageMut for BorrowedMut<'_> {}
impl StorageMut for Owned {}

impl Read for Borrowed<'_> {
    #[inline]
    fn source(&self) -> Source<'_> {
        self.source
    }

    #[inline]
    fn holds_bools(&self) -> bool {
        self.holds_bools
    }
}

impl Read for BorrowedMut<'_> {
    #[inline]
    fn source(&self) -> Source<'_> {
        self.target.as_source()
    }

    #[inline]
    fn holds_bools(&self) -> bool {
        self.holds_bools
    }
}

impl Read for Owned {
    #[inline]
    fn source(&self) -> Source<'_> {
        Source::new(self.bytes())
    }

    #[inline]
    fn holds_bools(&self) -> bool {
        false
    }
}

impl Write for BorrowedMut<'_> {
    #[inline]
    #[allow(private_interfaces)]
    fn measurement(&self) -> Option<&Measurement> {
        self.measurement
    }

    fn capacity(&self) -> usize {
        self.capacity
    }

    #[inline]
    fn writable(&mut self, _: usize, bytes: usize) -> Result<BorrowedMut<'_>> {
        let capacity = self.capacity;
        ensure!(
            bytes <= capacity,
            Shape,
            "out",
            "needs {bytes} bytes, but a view cannot grow past its {capacity}"
        );
        Ok(BorrowedMut { target: self.target.reborrow(), ..*self })
    }
}

impl Write for Owned {
    fn capacity(&self) -> usize {
        self.0.end - self.0.start
    }

    fn writable(&mut self, limit: usize, bytes: usize) -> Result<BorrowedMut<'_>> {
        if bytes > self.capacity() || Arc::strong_count(&self.0) > 1 {
            return self.reallocate(limit, bytes);
        }
        // Nothing else can clone the buffer while `self` is borrowed.
        Ok(self.lend())
    }
}
