//! Tensors over a caller's slices and vectors.

use std::ops::Range;

use laneops_simd::{Source, Target};

use super::{
    Borrowed, BorrowedMut, Dynamism, Layout, Measurement, Owned, Tensor, TensorView, TensorViewMut,
};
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

    /// Views `[N, H, W, C]` memory as a channels-last tensor of `sizes`, which are `[N, C, H, W]`.
    ///
    /// ```
    /// let x = laneops::TensorView::channels_last(&[1u8, 2, 3, 4, 5, 6], &[1, 3, 1, 2])?;
    /// assert_eq!(x.to_vec::<u8>()?, [1, 4, 2, 5, 3, 6]);
    /// # Ok::<(), laneops::Error>(())
    /// ```
    pub fn channels_last<T: Element>(data: &'a [T], sizes: &[usize]) -> Result<Self> {
        named("TensorView::channels_last", || {
            Ok(Self { layout: Layout::channels_last(T::DTYPE, sizes)?, ..Self::new(data, sizes)? })
        })
    }

    /// Views `data` with any strides, zero and negative too. The element at index zero is
    /// `data[offset]`.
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
    ///
    /// ```
    /// use laneops::{DType, TensorView};
    ///
    /// let x = TensorView::from_bytes(&[1, 0, 2, 0], DType::I16, &[2], &[-1], 1)?;
    /// assert_eq!(x.to_vec::<i16>()?, [2, 1]);
    /// # Ok::<(), laneops::Error>(())
    /// ```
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

    /// Like [`TensorView::channels_last`], to write.
    ///
    /// ```
    /// assert!(
    ///     laneops::TensorViewMut::channels_last(&mut [0u8; 12], &[1, 3, 2, 2])?
    ///         .is_channels_last()
    /// );
    /// # Ok::<(), laneops::Error>(())
    /// ```
    pub fn channels_last<T: Element>(data: &'a mut [T], sizes: &[usize]) -> Result<Self> {
        named("TensorViewMut::channels_last", || {
            Ok(Self { layout: Layout::channels_last(T::DTYPE, sizes)?, ..Self::new(data, sizes)? })
        })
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
    ///
    /// ```
    /// use laneops::{Context, DType, TensorViewMut};
    ///
    /// let mut bytes = [0; 4];
    /// let mut out = TensorViewMut::from_bytes(&mut bytes, DType::U8, &[2], &[2], 1)?;
    /// laneops::full_out(&Context::default(), &[2], 7, &mut out)?;
    /// assert_eq!(bytes, [0, 7, 0, 7]);
    /// # Ok::<(), laneops::Error>(())
    /// ```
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

    /// An empty view. An operator that is given it only notes in `measurement` what it would write.
    #[inline]
    pub(crate) fn measuring(measurement: &'a Measurement) -> Self {
        let layout = Layout::empty(measurement.dtype.unwrap_or(DType::F32));
        let mut view = Self::over(Target::new(&mut []), 0, layout, false);
        view.storage.measurement = Some(measurement);
        view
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
            storage: BorrowedMut { target, holds_bools, capacity, measurement: None },
        }
    }
}

impl Tensor {
    /// Takes over `data`, in row-major order, without a copy. It keeps the vector's alignment.
    ///
    /// ```
    /// use laneops::Tensor;
    ///
    /// assert_eq!(Tensor::from_vec(vec![1u8, 2, 3, 4], &[2, 2])?.strides(), [2, 1]);
    /// # Ok::<(), laneops::Error>(())
    /// ```
    pub fn from_vec<T: Element>(data: Vec<T>, sizes: &[usize]) -> Result<Self> {
        let layout = named("Tensor::from_vec", || filling(T::DTYPE, data.len(), sizes))?;
        Ok(Self { layout, dynamism: Dynamism::Bounded, storage: Owned::adopt(data) })
    }

    /// The vector behind a row-major tensor of `T`, if it has one to itself. The tensor is spent
    /// then.
    pub(crate) fn take_vec<T: Element>(&mut self) -> Option<Vec<T>> {
        let len = (self.layout.contiguous && self.layout.dtype == T::DTYPE)
            .then_some(self.layout.numel)?;
        self.storage.take_vec(len)
    }
}
