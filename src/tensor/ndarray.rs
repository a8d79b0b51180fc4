//! Views of `ndarray` arrays and back, without a copy.

use bytemuck::checked::CheckedCastError;
use ndarray::{ArrayBase, RawData, ShapeBuilder, StrideShape};
use ndarray::{ArrayView, ArrayViewD, ArrayViewMut, ArrayViewMutD, Axis, Dimension, IxDyn};

use super::access::cast_error;
use super::{Storage, StorageMut, TensorBase, TensorView, TensorViewMut};
use crate::dtype::{DType, Element};
use crate::error::{Error, Result, ensure, named};

/// Fails only past [`MAX_RANK`](crate::MAX_RANK).
impl<'a, T: Element, D: Dimension> TryFrom<ArrayView<'a, T, D>> for TensorView<'a> {
    type Error = Error;

    fn try_from(array: ArrayView<'a, T, D>) -> Result<Self> {
        // SAFETY: the array view borrows these elements for `'a`.
        unsafe {
            Self::from_raw_parts(
                array.as_ptr().cast(),
                T::DTYPE,
                array.shape(),
                Some(array.strides()),
            )
        }
    }
}

/// Fails only past [`MAX_RANK`](crate::MAX_RANK).
impl<'a, T: Element, D: Dimension> TryFrom<ArrayViewMut<'a, T, D>> for TensorViewMut<'a> {
    type Error = Error;

    fn try_from(mut array: ArrayViewMut<'a, T, D>) -> Result<Self> {
        let data = array.as_mut_ptr().cast();
        // SAFETY: the array view borrows these elements exclusively for `'a`, and is consumed.
        // Bools are marked below, so they stay 0 or 1.
        let mut view =
            unsafe { Self::from_raw_parts(data, T::DTYPE, array.shape(), Some(array.strides())) }?;
        view.storage.holds_bools = T::DTYPE == DType::Bool;
        Ok(view)
    }
}

impl<S: Storage> TensorBase<S> {
    /// The elements as an `ndarray` view, in any layout.
    ///
    /// It is an error if the memory is misaligned for `T`, or if a bool is neither 0 nor 1.
    ///
    /// ```
    /// use laneops::{Context, TensorView};
    /// use ndarray::{array, s};
    ///
    /// let scores = array![[0, 9, 0], [0, 9, 1]];
    /// let x = TensorView::try_from(scores.slice(s![.., ..;2]))?;
    /// let rows = laneops::any_dim(&Context::new()?, &x, 1, false)?;
    /// assert_eq!(rows.as_ndarray::<bool>()?, array![false, true].into_dyn());
    /// # Ok::<(), laneops::Error>(())
    /// ```
    pub fn as_ndarray<T: Element>(&self) -> Result<ArrayViewD<'_, T>> {
        named("as_ndarray", || {
            let (shape, lowest) = self.ndarray_parts::<T>()?;
            // SAFETY: the elements lie in the storage, are aligned and valid, and stay borrowed
            // with `self`.
            Ok(self.orient(unsafe { ArrayView::from_shape_ptr(shape, lowest) }))
        })
    }

    /// Checks that the elements are aligned, valid `T`s, and describes them from the lowest up.
    fn ndarray_parts<T: Element>(&self) -> Result<(StrideShape<IxDyn>, *const T)> {
        self.layout.check_element::<T>()?;
        let lowest = self.storage.source().pointers().start.cast::<T>();
        if !lowest.is_aligned() {
            return Err(cast_error(bytemuck::PodCastError::AlignmentMismatch.into()));
        }
        let strides: Vec<_> = (0..self.rank())
            .map(|dim| self.layout.step(dim).unsigned_abs() / size_of::<T>())
            .collect();
        let sizes = IxDyn(self.sizes());
        let shape = if self.numel() == 0 { sizes.into() } else { sizes.strides(IxDyn(&strides)) };
        if T::DTYPE == DType::Bool {
            // SAFETY: the elements lie in the storage, and are initialised bytes.
            let bytes = unsafe { ArrayView::from_shape_ptr(shape.clone(), lowest.cast::<u8>()) };
            if bytes.iter().any(|&byte| byte > 1) {
                return Err(cast_error(CheckedCastError::InvalidBitPattern));
            }
        }
        Ok((shape, lowest))
    }

    /// `ndarray` takes negative strides only by reversing a view.
    fn orient<D: RawData>(&self, mut array: ArrayBase<D, IxDyn>) -> ArrayBase<D, IxDyn> {
        (0..self.rank())
            .filter(|&dim| self.layout.step(dim) < 0)
            .for_each(|dim| array.invert_axis(Axis(dim)));
        array
    }
}

impl<S: StorageMut> TensorBase<S> {
    /// Like [`as_ndarray`](Self::as_ndarray), to write. A tensor that shares its memory first
    /// copies it.
    ///
    /// ```
    /// use laneops::Tensor;
    ///
    /// let mut x = Tensor::from_vec(vec![1, 2, 3, 4], &[2, 2])?;
    /// x.as_ndarray_mut::<i32>()?[[1, 0]] = 9;
    /// assert_eq!(x.as_slice::<i32>()?, [1, 2, 9, 4]);
    /// # Ok::<(), laneops::Error>(())
    /// ```
    pub fn as_ndarray_mut<T: Element>(&mut self) -> Result<ArrayViewMutD<'_, T>> {
        named("as_ndarray_mut", || {
            let view = self.view_mut()?;
            let strides = view.strides();
            ensure!(
                view.numel() == 0 || view.layout.is_nested(),
                Shape,
                "self",
                "ndarray cannot write through strides {strides:?}"
            );
            let (shape, lowest) = view.ndarray_parts::<T>()?;
            // SAFETY: the elements are aligned, valid and distinct. The pointer came from a mutable
            // view of them, and they stay borrowed exclusively with `self`.
            Ok(view.orient(unsafe { ArrayViewMut::from_shape_ptr(shape, lowest.cast_mut()) }))
        })
    }
}
