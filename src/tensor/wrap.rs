//! Tensors over a caller's slices and vectors.

use std::ops::Range;

use laneops_simd::{Source, Target};

use super::{Borrowed, BorrowedMut, Dynamism, Layout, Owned, Tensor, TensorView, TensorViewMut};
use super::{foreign, overlap};
use crate::dtype::{DType, Element};
use crate::error::{Result, ensure, named};

/// The contiguous layout of exactly `len` elements.
fn filling(dtype: DType, len: usize, sizes: &[usize]) -> Result<Layout> {
    let layout = Layout::contiguous(dtype, sizes)?;
    ensure!(
        layout.numel == len,
        Shape,
        "data",
        "has {len} elements, but sizes {sizes:?} need {}",
        layout.numel
    );
    Ok(layout)
}

/// A layout within `len` bytes, and those from its lowest element on.
fn within(
    dtype: DType,
    len: usize,
    sizes: &[usize],
    strides: &[isize],
    offset: usize,
) -> Result<(Layout, Range<usize>)> {
    let layout = Layout::strided(dtype, sizes, strides)?;
    let size = dtype.size() as i128;
    let lowest = offset as i128 * size - layout.origin as i128;
    let end = lowest + layout.span as i128;
    ensure!(
        layout.numel == 0 || (lowest >= 0 && end <= len as i128),
        Shape,
        "data",
        "has {} elements, but the view reaches from element {} to {}",
        len / dtype.size(),
        lowest / size,
        end / size - 1
    );
    Ok((layout, lowest.min(len as i128) as usize..len))
}

impl<'a> TensorView<'a> {
    /// Views all of `data` in row-major order.
    pub fn new<T: Element>(data: &'a [T], sizes: &[usize]) -> Result<Self> {
        let layout = named("TensorView::new", || filling(T::DTYPE, data.len(), sizes))?;
        Ok(Self::over(Source::new(bytemuck::cast_slice(data)), layout, T::DTYPE == DType::Bool))
    }

    /// Views `data` with any strides, zero and negative too. The element at index zero is `data[offset]`.
    ///
    /// ```
    /// use laneops::TensorView;
    ///
    /// let reversed = TensorView::strided(&[1u8, 2, 3], &[3], &[-1], 2)?;
    /// assert_eq!(reversed.to_vec::<u8>()?, [3, 2, 1]);
    /// # Ok::<(), laneops::Error>(())
    /// ```
    pub fn strided<T: Element>(
        data: &'a [T],
        sizes: &[usize],
        strides: &[isize],
        offset: usize,
    ) -> Result<Self> {
        let bytes = bytemuck::cast_slice(data);
        let mut view = named("TensorView::strided", || {
            Self::from_bytes(bytes, T::DTYPE, sizes, strides, offset)
        })?;
        view.storage.holds_bools = T::DTYPE == DType::Bool;
        Ok(view)
    }

    /// Like [`strided`](Self::strided), for a dtype known only at run time. `data` may have any
    /// alignment. Strides and `offset` still count elements.
    pub fn from_bytes(
        data: &'a [u8],
        dtype: DType,
        sizes: &[usize],
        strides: &[isize],
        offset: usize,
    ) -> Result<Self> {
        let (layout, used) =
            named("TensorView::from_bytes", || within(dtype, data.len(), sizes, strides, offset))?;
        Ok(Self::over(Source::new(&data[used]), layout, false))
    }

    #[inline(always)]
    pub(super) fn over(source: Source<'a>, layout: Layout, holds_bools: bool) -> Self {
        Self { layout, dynamism: Dynamism::Static, storage: Borrowed { source, holds_bools } }
    }
}

impl<'a> TensorViewMut<'a> {
    /// Views all of `data` in row-major order.
    ///
    /// To reuse one buffer for results of many shapes, make the view bounded:
    ///
    /// ```
    /// use laneops::{Context, Dynamism, TensorViewMut};
    ///
    /// let mut buffer = [0i32; 100];
    /// let mut out = TensorViewMut::new(&mut buffer, &[100])?.with_dynamism(Dynamism::Bounded);
    /// laneops::full_out(&Context::new()?, &[2, 3], 7, &mut out)?;
    /// assert_eq!(out.as_slice::<i32>()?, [7; 6]);
    /// # Ok::<(), laneops::Error>(())
    /// ```
    pub fn new<T: Element>(data: &'a mut [T], sizes: &[usize]) -> Result<Self> {
        let layout = named("TensorViewMut::new", || filling(T::DTYPE, data.len(), sizes))?;
        let target = foreign::target_of(data);
        Ok(Self::over(target, layout.span, layout, T::DTYPE == DType::Bool))
    }

    /// Views `data` with any strides that do not overlap. The element at index zero is
    /// `data[offset]`. A resize may use all of `data` from the lowest element on.
    pub fn strided<T: Element>(
        data: &'a mut [T],
        sizes: &[usize],
        strides: &[isize],
        offset: usize,
    ) -> Result<Self> {
        named("TensorViewMut::strided", || {
            let (layout, used) = within(T::DTYPE, size_of_val(data), sizes, strides, offset)?;
            overlap::check_distinct(&layout)?;
            let target = foreign::target_of(&mut data[used.start / size_of::<T>()..]);
            Ok(Self::over(target, used.len(), layout, T::DTYPE == DType::Bool))
        })
    }

    /// Like [`strided`](Self::strided), for a dtype known only at run time. `data` may have any
    /// alignment. Strides and `offset` still count elements.
    pub fn from_bytes(
        data: &'a mut [u8],
        dtype: DType,
        sizes: &[usize],
        strides: &[isize],
        offset: usize,
    ) -> Result<Self> {
        named("TensorViewMut::from_bytes", || {
            let (layout, used) = within(dtype, data.len(), sizes, strides, offset)?;
            overlap::check_distinct(&layout)?;
            Ok(Self::over(Target::new(&mut data[used.clone()]), used.len(), layout, false))
        })
    }

    /// The elements of `layout` are distinct.
    #[inline(always)]
    pub(super) fn over(
        target: Target<'a>,
        capacity: usize,
        layout: Layout,
        holds_bools: bool,
    ) -> Self {
        Self {
            layout,
            dynamism: Dynamism::Static,
            storage: BorrowedMut { target, holds_bools, capacity },
        }
    }
}

impl Tensor {
    /// Takes over `data`, in row-major order, without a copy. It keeps the vector's alignment.
    pub fn from_vec<T: Element>(data: Vec<T>, sizes: &[usize]) -> Result<Self> {
        let layout = named("Tensor::from_vec", || filling(T::DTYPE, data.len(), sizes))?;
        Ok(Self { layout, dynamism: Dynamism::Bounded, storage: Owned::adopt(data) })
    }
}
