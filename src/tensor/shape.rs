//! Sizes without an allocation.

use std::fmt;
use std::ops::Deref;

use crate::error::{Result, ensure};

/// The most dims that a tensor can have.
pub const MAX_RANK: usize = 16;

/// The sizes of a tensor's dims. It dereferences to `[usize]`.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub struct Shape {
    rank: usize,
    sizes: [usize; MAX_RANK],
}

impl Shape {
    #[inline(always)]
    pub(crate) fn new(sizes: &[usize]) -> Result<Self> {
        check_rank(sizes)?;
        Ok(Self::of(sizes))
    }

    /// `sizes` has passed [`check_rank`].
    #[inline(always)]
    pub(super) fn of(sizes: &[usize]) -> Self {
        Self { rank: sizes.len(), sizes: padded(sizes) }
    }

    pub(crate) fn joined(front: &[usize], back: &[usize]) -> Result<Self> {
        let (mut shape, rank) = (Self::new(front)?, front.len() + back.len());
        ensure!(rank <= MAX_RANK, Shape, "sizes", "rank {rank} is past the limit of {MAX_RANK}");
        back.iter().for_each(|&size| shape.push(size));
        Ok(shape)
    }

    /// Whether repeating dims of size 1, and adding dims in front, can give `sizes`.
    #[inline]
    pub(crate) fn broadcasts_to(&self, sizes: &[usize]) -> bool {
        self.rank <= sizes.len()
            && self
                .iter()
                .rev()
                .zip(sizes.iter().rev())
                .all(|(&own, &size)| own == size || own == 1)
    }

    /// Whether there is a shape that both broadcast to.
    pub(crate) fn broadcasts_with(&self, other: &[usize]) -> bool {
        self.iter().rev().zip(other.iter().rev()).all(|(&a, &b)| a == b || a == 1 || b == 1)
    }

    /// Grows into the shape that both broadcast to.
    pub(crate) fn broadcast(&mut self, other: &Self) {
        let (own, rank) = (self.rank, self.rank.max(other.rank));
        for back in 1..=rank {
            let size = |shape: &Self, rank: usize| {
                rank.checked_sub(back).map(|dim| shape.sizes[dim]).filter(|&size| size != 1)
            };
            self.sizes[rank - back] = size(self, own).or(size(other, other.rank)).unwrap_or(1);
        }
        self.rank = rank;
    }

    pub(crate) fn push(&mut self, size: usize) {
        self.sizes[self.rank] = size;
        self.rank += 1;
    }

    pub(crate) fn as_mut(&mut self) -> &mut [usize] {
        &mut self.sizes[..self.rank]
    }

    /// Checks that the elements can be counted. A size of zero does not excuse the others.
    #[inline]
    pub(crate) fn check_count(&self, argument: &'static str) -> Result<()> {
        ensure!(fits(self, 1), Overflow, argument, "sizes {self:?} have too many elements");
        Ok(())
    }
}

/// Counts a negative `dim` from the end. A tensor of rank 0 takes 0 and -1.
#[inline]
pub(crate) fn wrap_dim(dim: isize, rank: usize, argument: &'static str) -> Result<usize> {
    let dims = rank.max(1) as isize;
    ensure!((-dims..dims).contains(&dim), Dim, argument, "{dim} is out of range for rank {rank}");
    Ok(if dim < 0 { dim + dims } else { dim } as usize)
}

/// The dims as a set of bits. None may come twice.
pub(crate) fn dim_set(dims: &[isize], rank: usize, argument: &'static str) -> Result<u32> {
    dims.iter().try_fold(0, |set, &dim| {
        let wrapped = wrap_dim(dim, rank, argument)?;
        ensure!(
            set >> wrapped & 1 == 0,
            InvalidArgument,
            argument,
            "dim {wrapped} comes twice in {dims:?}"
        );
        Ok(set | 1 << wrapped)
    })
}

#[inline(always)]
pub(super) fn check_rank(sizes: &[usize]) -> Result<()> {
    let rank = sizes.len();
    ensure!(rank <= MAX_RANK, Shape, "sizes", "rank {rank} is past the limit of {MAX_RANK}");
    Ok(())
}

/// Whether an `isize` can count the bytes, at `width` bytes an element.
#[inline(always)]
pub(super) fn fits(sizes: &[usize], width: usize) -> bool {
    let bytes = sizes.iter().try_fold(width, |bytes, &size| bytes.checked_mul(size.max(1)));
    bytes.is_some_and(|bytes| isize::try_from(bytes).is_ok())
}

/// `items`, and then zeros. Spelled entry by entry, it is built where it ends up and never copied.
#[inline(always)]
pub(super) fn padded<T: Copy + Default>(items: &[T]) -> [T; MAX_RANK] {
    std::array::from_fn(|index| items.get(index).copied().unwrap_or_default())
}

impl Deref for Shape {
    type Target = [usize];

    #[inline]
    fn deref(&self) -> &[usize] {
        &self.sizes[..self.rank]
    }
}

impl fmt::Debug for Shape {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        (**self).fmt(f)
    }
}
