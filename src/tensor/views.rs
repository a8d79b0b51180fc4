//! Other views of the same memory. Nothing is copied.

use std::ops::{Bound, RangeBounds};

use super::shape::{dim_set, wrap_dim};
use super::{Dynamism, Layout, MAX_RANK, Shape, TensorView, TensorViewMut};
use crate::error::{Result, ensure, named};

/// A new layout, and the bytes by which its lowest element lies after that of the old one.
type Moved = (Layout, usize);

impl Layout {
    pub(crate) fn permuted(&self, dims: &[isize]) -> Result<Self> {
        let rank = self.sizes.len();
        ensure!(
            dims.len() == rank,
            InvalidArgument,
            "dims",
            "{dims:?} must name each of {rank} dims once"
        );
        dim_set(dims, rank, "dims")?;
        let (mut sizes, mut strides) = (self.sizes, [0; MAX_RANK]);
        for (to, &from) in dims.iter().enumerate() {
            let from = wrap_dim(from, rank, "dims")?;
            (sizes.as_mut()[to], strides[to]) = (self.sizes[from], self.strides()[from]);
        }
        Self::strided(self.dtype, &sizes, &strides[..rank])
    }

    fn reshaped(&self, sizes: &[usize]) -> Result<Self> {
        let (old, layout) = (self.sizes, Self::contiguous(self.dtype, sizes)?);
        ensure!(
            layout.numel == self.numel,
            Shape,
            "sizes",
            "{sizes:?} does not have as many elements as {old:?}"
        );
        // Each new dim must fall within a stretch of the old dims that has one stride throughout.
        let (mut dims, mut strides) = (self.steps().rev().peekable(), [0; MAX_RANK]);
        let (mut left, mut step) = (1, self.dtype.size() as isize);
        for (dim, &size) in sizes.iter().enumerate().rev().filter(|_| self.numel > 0) {
            if left == 1 && size > 1 {
                (left, step) = dims.next().unwrap_or((left, step));
            }
            while left % size != 0 {
                let next = dims.next_if(|&(_, next)| Some(next) == step.checked_mul(left as isize));
                ensure!(
                    next.is_some(),
                    Shape,
                    "sizes",
                    "{sizes:?} is no view of {old:?} with strides {:?}; copy it first",
                    self.strides()
                );
                left *= next.map_or(1, |(size, _)| size);
            }
            strides[dim] = step / self.dtype.size() as isize;
            (left, step) = (left / size, step.wrapping_mul(size as isize));
        }
        if self.contiguous {
            Ok(layout)
        } else {
            Self::strided(self.dtype, sizes, &strides[..sizes.len()])
        }
    }

    fn sliced(&self, dim: isize, range: impl RangeBounds<usize>) -> Result<Moved> {
        ensure!(!self.sizes.is_empty(), Dim, "dim", "{dim} is given, but the tensor has no dims");
        let dim = wrap_dim(dim, self.sizes.len(), "dim")?;
        let size = self.sizes[dim];
        let start = match range.start_bound() {
            Bound::Included(&start) => start,
            Bound::Excluded(before) => before.saturating_add(1),
            Bound::Unbounded => 0,
        };
        let end = match range.end_bound() {
            Bound::Included(last) => last.saturating_add(1),
            Bound::Excluded(&end) => end,
            Bound::Unbounded => size,
        };
        ensure!(
            start <= end && end <= size,
            Shape,
            "range",
            "{start}..{end} does not lie within a size of {size}"
        );
        Ok(self.narrowed(dim, start..end))
    }

    fn expanded(&self, sizes: &[usize]) -> Result<Self> {
        let (own, rank) = (self.sizes, Shape::new(sizes)?.len());
        ensure!(
            own.broadcasts_to(sizes),
            Shape,
            "sizes",
            "{own:?} does not broadcast to {sizes:?}"
        );
        let strides: [_; MAX_RANK] = std::array::from_fn(|dim| match dim < rank {
            true => self.broadcast_step(dim, rank) / self.dtype.size() as isize,
            false => 0,
        });
        Self::strided(self.dtype, sizes, &strides[..rank])
    }
}

impl<'a> TensorView<'a> {
    fn with(&self, name: &'static str, moved: Result<Moved>) -> Result<Self> {
        let (layout, skipped) = named(name, || moved)?;
        Ok(Self::over(self.storage.source.skip(skipped), layout, self.storage.holds_bools))
    }

    /// The view whose dim `i` is dim `dims[i]` of this one.
    ///
    /// ```
    /// let x = laneops::TensorView::new(&[1, 2, 3, 4, 5, 6], &[2, 3])?;
    /// assert_eq!(x.permute(&[1, 0])?.to_vec::<i32>()?, [1, 4, 2, 5, 3, 6]);
    /// # Ok::<(), laneops::Error>(())
    /// ```
    pub fn permute(&self, dims: &[isize]) -> Result<Self> {
        self.with("permute", self.layout.permuted(dims).map(|layout| (layout, 0)))
    }

    /// The same elements in logical order, with other sizes. It is an error if no strides give
    /// that, as for PyTorch's `view`.
    ///
    /// ```
    /// let x = laneops::TensorView::new(&[1, 2, 3, 4, 5, 6], &[2, 3])?;
    /// assert_eq!(x.reshape(&[3, 2])?.strides(), [2, 1]);
    /// assert!(x.permute(&[1, 0])?.reshape(&[6]).is_err());
    /// # Ok::<(), laneops::Error>(())
    /// ```
    pub fn reshape(&self, sizes: &[usize]) -> Result<Self> {
        self.with("reshape", self.layout.reshaped(sizes).map(|layout| (layout, 0)))
    }

    /// A `range` of one dim.
    ///
    /// ```
    /// let rgba = laneops::TensorView::new(&[1u8, 2, 3, 255, 4, 5, 6, 255], &[2, 4])?;
    /// assert_eq!(rgba.slice(-1, ..3)?.to_vec::<u8>()?, [1, 2, 3, 4, 5, 6]);
    /// # Ok::<(), laneops::Error>(())
    /// ```
    pub fn slice(&self, dim: isize, range: impl RangeBounds<usize>) -> Result<Self> {
        self.with("slice", self.layout.sliced(dim, range))
    }

    /// The view broadcast to `sizes`: dims of size 1 are repeated, and new dims go in front.
    ///
    /// ```
    /// let row = laneops::TensorView::new(&[1, 2], &[2])?;
    /// assert_eq!(row.expand(&[2, 2])?.to_vec::<i32>()?, [1, 2, 1, 2]);
    /// # Ok::<(), laneops::Error>(())
    /// ```
    pub fn expand(&self, sizes: &[usize]) -> Result<Self> {
        self.with("expand", self.layout.expanded(sizes).map(|layout| (layout, 0)))
    }
}

impl TensorViewMut<'_> {
    /// The part keeps no right to the memory around it, so it cannot be resized.
    fn with(mut self, name: &'static str, moved: Result<Moved>) -> Result<Self> {
        let (layout, skipped) = named(name, || moved)?;
        self.storage.target.take_front(skipped);
        self.storage.capacity = 0;
        Ok(Self { layout, dynamism: Dynamism::Static, ..self })
    }

    /// Like [`TensorView::permute`], to write.
    ///
    /// ```
    /// use laneops::{Context, TensorView, TensorViewMut};
    ///
    /// let mut memory = [0; 4];
    /// let mut transposed = TensorViewMut::new(&mut memory, &[2, 2])?.permute(&[1, 0])?;
    /// laneops::copy_out(
    ///     &Context::default(),
    ///     &TensorView::new(&[1, 2, 3, 4], &[2, 2])?,
    ///     &mut transposed,
    /// )?;
    /// assert_eq!(memory, [1, 3, 2, 4]);
    /// # Ok::<(), laneops::Error>(())
    /// ```
    pub fn permute(self, dims: &[isize]) -> Result<Self> {
        let moved = self.layout.permuted(dims).map(|layout| (layout, 0));
        self.with("permute", moved)
    }

    /// Like [`TensorView::reshape`], to write.
    ///
    /// ```
    /// let mut memory = [0; 6];
    /// assert_eq!(
    ///     laneops::TensorViewMut::new(&mut memory, &[6])?.reshape(&[2, 3])?.sizes(),
    ///     [2, 3]
    /// );
    /// # Ok::<(), laneops::Error>(())
    /// ```
    pub fn reshape(self, sizes: &[usize]) -> Result<Self> {
        let moved = self.layout.reshaped(sizes).map(|layout| (layout, 0));
        self.with("reshape", moved)
    }

    /// Like [`TensorView::slice`], to write.
    ///
    /// ```
    /// let mut memory = [0; 4];
    /// let mut middle = laneops::TensorViewMut::new(&mut memory, &[4])?.slice(0, 1..3)?;
    /// laneops::full_out(&laneops::Context::default(), &[2], 7, &mut middle)?;
    /// assert_eq!(memory, [0, 7, 7, 0]);
    /// # Ok::<(), laneops::Error>(())
    /// ```
    pub fn slice(self, dim: isize, range: impl RangeBounds<usize>) -> Result<Self> {
        let moved = self.layout.sliced(dim, range);
        self.with("slice", moved)
    }
}
