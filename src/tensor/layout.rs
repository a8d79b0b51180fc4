//! Where a tensor's elements lie.

use std::cmp::Reverse;
use std::ops::Range;

use super::shape::{MAX_RANK, Shape, check_rank, fits, padded};
use crate::dtype::DType;
use crate::error::{Result, ensure, error};

/// Dims from outermost to innermost. Only the first `rank` count.
pub(crate) type DimOrder = [u8; MAX_RANK];

pub(super) const ROW_MAJOR: DimOrder = [0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15];
pub(super) const CHANNELS_LAST: DimOrder = [0, 2, 3, 1, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15];

/// A dtype, sizes and strides, checked so that no offset overflows.
#[derive(Clone, Debug)]
pub(crate) struct Layout {
    pub dtype: DType,
    pub sizes: Shape,
    /// In elements.
    strides: [isize; MAX_RANK],
    /// Kept from dense layouts, whose strides no longer show it once sizes drop to 1.
    order: Option<DimOrder>,
    pub numel: usize,
    /// The bytes from the lowest element to the one at index zero.
    pub origin: usize,
    /// The bytes from the lowest element to the end of the highest.
    pub span: usize,
    pub contiguous: bool,
}

impl Layout {
    pub(crate) fn contiguous(dtype: DType, sizes: &[usize]) -> Result<Self> {
        Self::dense(dtype, sizes, ROW_MAJOR)
    }

    /// One element, and no dims.
    pub(crate) fn scalar(dtype: DType) -> Self {
        Extent { numel: 1, origin: 0, span: dtype.size(), contiguous: true }.layout(dtype, &[], &[])
    }

    /// One dim, and no elements.
    #[inline]
    pub(crate) fn empty(dtype: DType) -> Self {
        Extent { numel: 0, origin: 0, span: 0, contiguous: true }.layout(dtype, &[0], &[1])
    }

    pub(crate) fn channels_last(dtype: DType, sizes: &[usize]) -> Result<Self> {
        ensure!(sizes.len() == 4, Shape, "sizes", "{sizes:?} must have 4 dims to be channels-last");
        Self::dense(dtype, sizes, CHANNELS_LAST)
    }

    pub(crate) fn dense(dtype: DType, sizes: &[usize], order: DimOrder) -> Result<Self> {
        check_sizes(dtype, sizes)?;
        let (mut strides, mut step) = ([0; MAX_RANK], 1);
        for dim in order[..sizes.len()].iter().rev().map(|&dim| usize::from(dim)) {
            strides[dim] = step as isize;
            step *= sizes[dim].max(1);
        }
        let (numel, order) = (sizes.iter().product::<usize>(), Some(order));
        let contiguous = numel == 0 || is_row_major(sizes, &strides);
        let (sizes, span) = (Shape::of(sizes), numel * dtype.size());
        Ok(Self { dtype, sizes, strides, order, numel, origin: 0, span, contiguous })
    }

    pub(crate) fn strided(dtype: DType, sizes: &[usize], strides: &[isize]) -> Result<Self> {
        Ok(Extent::of(dtype, sizes, strides)?.layout(dtype, sizes, strides))
    }

    #[inline]
    pub(crate) fn strides(&self) -> &[isize] {
        &self.strides[..self.sizes.len()]
    }

    /// The stride of `dim` in bytes, or zero if it is never stepped.
    #[inline]
    pub(crate) fn step(&self, dim: usize) -> isize {
        if self.sizes[dim] > 1 { self.strides[dim] * self.dtype.size() as isize } else { 0 }
    }

    /// The [`step`](Self::step) for `dim` of a tensor of `rank` that this one is broadcast to.
    #[inline]
    pub(crate) fn broadcast_step(&self, dim: usize, rank: usize) -> isize {
        (dim + self.sizes.len()).checked_sub(rank).map_or(0, |own| self.step(own))
    }

    /// A `range` of one dim, and the bytes by which its lowest element lies after this one's.
    pub(crate) fn narrowed(&self, dim: usize, range: Range<usize>) -> (Self, usize) {
        let mut sizes = self.sizes;
        sizes.as_mut()[dim] = range.len();
        let part = Self::strided(self.dtype, &sizes, self.strides())
            .expect("a part reaches less far than the whole");
        let first =
            self.origin.wrapping_add_signed(self.step(dim).wrapping_mul(range.start as isize));
        let skipped = if part.numel == 0 { 0 } else { first - part.origin };
        (part, skipped)
    }

    /// The size and byte stride of each dim that has more than one element, outermost first.
    pub(crate) fn steps(&self) -> impl DoubleEndedIterator<Item = (usize, isize)> {
        (0..self.sizes.len())
            .map(|dim| (self.sizes[dim], self.step(dim)))
            .filter(|&(size, _)| size > 1)
    }

    /// The bytes of all elements.
    #[inline]
    pub(crate) fn bytes(&self) -> usize {
        self.numel * self.dtype.size()
    }

    /// Whether the elements fill their span exactly once, in whatever order.
    pub(crate) fn is_dense(&self) -> bool {
        self.contiguous || (self.span == self.bytes() && self.is_nested())
    }

    /// Whether each dim steps over all dims of smaller stride, which rules out overlap.
    pub(crate) fn is_nested(&self) -> bool {
        let mut reach = self.dtype.size();
        let order = self.order_by_stride();
        order[..self.sizes.len()].iter().rev().map(|&dim| usize::from(dim)).all(|dim| {
            let (size, step) = (self.sizes[dim], self.step(dim).unsigned_abs());
            let clears = size <= 1 || step >= reach;
            reach += step * size.saturating_sub(1);
            clears
        })
    }

    fn order_by_stride(&self) -> DimOrder {
        let mut order = ROW_MAJOR;
        order[..self.sizes.len()].sort_unstable_by_key(|&dim| {
            let dim = usize::from(dim);
            (Reverse(self.strides[dim].unsigned_abs()), self.sizes[dim] <= 1, dim)
        });
        order
    }

    /// The order of the dims in memory. Dims of size 1 have a say only if their strides are
    /// exactly those of a dense layout.
    pub(crate) fn dim_order(&self) -> DimOrder {
        self.order.unwrap_or_else(|| {
            let sorted = self.order_by_stride();
            let exact = Self::dense(self.dtype, &self.sizes, sorted)
                .is_ok_and(|dense| dense.strides == self.strides);
            let agrees = |order: &DimOrder| {
                let stepped =
                    |dim: &&u8| self.sizes.get(usize::from(**dim)).is_some_and(|&size| size > 1);
                order.iter().filter(stepped).eq(sorted.iter().filter(stepped))
            };
            let usual = &[ROW_MAJOR, CHANNELS_LAST][..if self.sizes.len() == 4 { 2 } else { 1 }];
            if exact { sorted } else { usual.iter().copied().find(agrees).unwrap_or(sorted) }
        })
    }

    pub(crate) fn is_channels_last(&self) -> bool {
        self.sizes.len() == 4 && self.dim_order() == CHANNELS_LAST
    }

    /// The dense layout that a resize to `sizes` gives.
    pub(crate) fn resized(&self, sizes: &[usize]) -> Result<Self> {
        let order = if sizes.len() == self.sizes.len() { self.dim_order() } else { ROW_MAJOR };
        Self::dense(self.dtype, sizes, order)
    }
}

/// What checking sizes and strides finds out. Unlike a [`Layout`], it is cheap to pass around.
#[derive(Clone, Copy)]
pub(super) struct Extent {
    pub numel: usize,
    pub origin: usize,
    pub span: usize,
    pub contiguous: bool,
}

impl Extent {
    #[inline(always)]
    pub(super) fn of(dtype: DType, sizes: &[usize], strides: &[isize]) -> Result<Self> {
        check_sizes(dtype, sizes)?;
        let (rank, count) = (sizes.len(), strides.len());
        ensure!(count == rank, Shape, "strides", "{count} strides for {rank} dims");
        let too_far =
            || error!(Overflow, "strides", "{strides:?} with sizes {sizes:?} reach too far");
        let (mut numel, mut origin, mut span, mut contiguous) = (1, 0, dtype.size(), true);
        for (&size, &stride) in sizes.iter().zip(strides).rev() {
            let reach = (size.saturating_sub(1) * dtype.size()).checked_mul(stride.unsigned_abs());
            let reach =
                reach.filter(|&reach| reach <= isize::MAX as usize - span).ok_or_else(too_far)?;
            span += reach;
            origin += if stride < 0 { reach } else { 0 };
            contiguous &= size == 1 || stride == numel as isize;
            numel *= size;
        }
        Ok(match numel {
            0 => Self { numel, origin: 0, span: 0, contiguous: true },
            _ => Self { numel, origin, span, contiguous },
        })
    }

    /// Like [`of`](Self::of) in less arithmetic, if the tensor is contiguous and not empty.
    #[inline(always)]
    pub(super) fn of_row_major(dtype: DType, sizes: &[usize], strides: &[isize]) -> Option<Self> {
        (sizes.len() <= MAX_RANK && sizes.len() == strides.len()).then_some(())?;
        let numel = sizes.iter().zip(strides).try_rfold(1usize, |inside, (&size, &stride)| {
            inside.checked_mul(size).filter(|_| stride as usize == inside || size == 1)
        })?;
        let span = numel.checked_mul(dtype.size()).filter(|&span| span as isize > 0)?;
        Some(Self { numel, origin: 0, span, contiguous: true })
    }

    /// The arguments are those that this is the extent of.
    #[inline(always)]
    pub(super) fn layout(self, dtype: DType, sizes: &[usize], strides: &[isize]) -> Layout {
        let Self { numel, origin, span, contiguous } = self;
        let (sizes, strides) = (Shape::of(sizes), padded(&strides[..sizes.len()]));
        Layout { dtype, sizes, strides, order: None, numel, origin, span, contiguous }
    }
}

fn is_row_major(sizes: &[usize], strides: &[isize]) -> bool {
    let mut next = 1;
    sizes.iter().zip(&strides[..sizes.len()]).rev().all(|(&size, &stride)| {
        let follows = size == 1 || stride == next;
        next *= size as isize;
        follows
    })
}

#[inline(always)]
fn check_sizes(dtype: DType, sizes: &[usize]) -> Result<()> {
    check_rank(sizes)?;
    ensure!(
        fits(sizes, dtype.size()),
        Overflow,
        "sizes",
        "{sizes:?} of {dtype} has too many bytes"
    );
    Ok(())
}
