//! The memory behind a tensor.

use std::sync::Arc;

use bytemuck::BoxBytes;
use laneops_simd::{Source, Target};

use crate::context::Context;
use crate::dtype::Element;
use crate::error::{Result, ensure, error};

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

    /// Makes the memory this tensor's alone and at least `bytes` long, keeping what it holds.
    fn writable(&mut self, context: &Context, bytes: usize) -> Result<BorrowedMut<'_>>;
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
}

/// The storage of a [`Tensor`](crate::Tensor).
#[derive(Clone)]
pub struct Owned(Arc<Buffer>);

struct Buffer {
    allocation: BoxBytes,
    start: usize,
    end: usize,
}

const ALIGNMENT: usize = 64;

impl Owned {
    pub(super) fn zeroed(context: &Context, len: usize) -> Result<Self> {
        context.check_allocation(len as u128, "sizes")?;
        // The system hands out zeroed pages for free, but only at its own alignment.
        let allocation = bytemuck::try_zeroed_slice_box::<u8>(len + ALIGNMENT - 1)
            .map_err(|()| error!(OutOfMemory, "sizes", "the system refused {len} bytes"))?;
        let start = allocation.as_ptr().addr().wrapping_neg() % ALIGNMENT;
        Ok(Self(Arc::new(Buffer { allocation: allocation.into(), start, end: start + len })))
    }

    pub(super) fn adopt<T: Element>(data: Vec<T>) -> Self {
        let allocation = BoxBytes::from(data.into_boxed_slice());
        Self(Arc::new(Buffer { start: 0, end: allocation.len(), allocation }))
    }

    #[cold]
    #[inline(never)]
    fn reallocate(&mut self, context: &Context, bytes: usize) -> Result<BorrowedMut<'_>> {
        let mut copy = Self::zeroed(context, bytes.max(self.capacity()))?;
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
    fn bytes_mut(&mut self) -> &mut [u8] {
        let own = Arc::get_mut(&mut self.0);
        own.and_then(|own| own.allocation.get_mut(own.start..own.end)).unwrap_or_default()
    }

    #[inline]
    fn lend(&mut self) -> BorrowedMut<'_> {
        let bytes = self.bytes_mut();
        BorrowedMut { capacity: bytes.len(), target: Target::new(bytes), holds_bools: false }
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
    fn capacity(&self) -> usize {
        self.capacity
    }

    fn writable(&mut self, _: &Context, bytes: usize) -> Result<BorrowedMut<'_>> {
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

    fn writable(&mut self, context: &Context, bytes: usize) -> Result<BorrowedMut<'_>> {
        if bytes > self.capacity() || Arc::strong_count(&self.0) > 1 {
            return self.reallocate(context, bytes);
        }
        // Nothing else can clone the buffer while `self` is borrowed.
        Ok(self.lend())
    }
}
