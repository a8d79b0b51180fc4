//! New tensors of zeros, and the layouts that all makers share.

use crate::context::Context;
use crate::dtype::DType;
use crate::error::{Result, ensure, named};
use crate::tensor::{Dynamism, Layout, Storage, StorageMut, Tensor, TensorBase, Wanted};

/// A contiguous tensor to write into. It starts as zeros, which cost nothing for fresh pages.
///
/// ```
/// use laneops::{Context, DType};
///
/// let out = laneops::empty(&Context::new()?, &[2, 3], DType::F32)?;
/// assert_eq!(out.as_slice::<f32>()?, [0.0; 6]);
/// # Ok::<(), laneops::Error>(())
/// ```
pub fn empty(context: &Context, sizes: &[usize], dtype: DType) -> Result<Tensor> {
    named("empty", || Tensor::zeroed(context.allocation_limit(), Layout::contiguous(dtype, sizes)?))
}

/// [`empty`] with one stride per dim. Strides must not be negative, and must not overlap.
///
/// ```
/// use laneops::{Context, DType, Dynamism};
///
/// let context = Context::default();
/// let x = laneops::empty_strided(&context, &[2, 3], &[4, 1], DType::F32, Dynamism::Static)?;
/// assert!(!x.is_contiguous());
/// # Ok::<(), laneops::Error>(())
/// ```
pub fn empty_strided(
    context: &Context,
    sizes: &[usize],
    strides: &[isize],
    dtype: DType,
    dynamism: Dynamism,
) -> Result<Tensor> {
    named("empty_strided", || {
        Ok(Tensor::zeroed(context.allocation_limit(), strided(sizes, strides, dtype)?)?
            .with_dynamism(dynamism))
    })
}

/// [`empty`] with the sizes of `x`, its order of dims in memory and, unless one is given, its
/// dtype.
///
/// ```
/// use laneops::{Context, DType, TensorView};
///
/// let x = TensorView::new(&[1, 2], &[2])?;
/// let y = laneops::empty_like(&Context::default(), &x, Some(DType::F16))?;
/// assert_eq!((y.sizes(), y.dtype()), (x.sizes(), DType::F16));
/// # Ok::<(), laneops::Error>(())
/// ```
pub fn empty_like(
    context: &Context,
    x: &TensorBase<impl Storage>,
    dtype: Option<DType>,
) -> Result<Tensor> {
    named("empty_like", || Tensor::zeroed(context.allocation_limit(), like(x, dtype)?))
}

/// A contiguous tensor of zeros.
///
/// ```
/// use laneops::{Context, DType};
///
/// assert_eq!(laneops::zeros(&Context::new()?, &[2], DType::I64)?.as_slice::<i64>()?, [0, 0]);
/// # Ok::<(), laneops::Error>(())
/// ```
pub fn zeros(context: &Context, sizes: &[usize], dtype: DType) -> Result<Tensor> {
    named("zeros", || empty(context, sizes, dtype))
}

/// [`zeros`], laid out as by [`empty_like`].
///
/// ```
/// use laneops::{Context, TensorView};
///
/// let x = TensorView::new(&[1, 2], &[2])?;
/// assert_eq!(laneops::zeros_like(&Context::default(), &x, None)?.as_slice::<i32>()?, [0, 0]);
/// # Ok::<(), laneops::Error>(())
/// ```
pub fn zeros_like(
    context: &Context,
    x: &TensorBase<impl Storage>,
    dtype: Option<DType>,
) -> Result<Tensor> {
    named("zeros_like", || empty_like(context, x, dtype))
}

/// [`empty`], laid out channels-last. `sizes` are `[N, C, H, W]`, and the memory is `[N, H, W, C]`.
///
/// ```
/// let x = laneops::empty_channels_last(
///     &laneops::Context::default(),
///     &[1, 3, 2, 2],
///     laneops::DType::F32,
/// )?;
/// assert_eq!(x.strides(), [12, 1, 6, 3]);
/// # Ok::<(), laneops::Error>(())
/// ```
pub fn empty_channels_last(context: &Context, sizes: &[usize], dtype: DType) -> Result<Tensor> {
    named("empty_channels_last", || {
        Tensor::zeroed(context.allocation_limit(), Layout::channels_last(dtype, sizes)?)
    })
}

impl<S: StorageMut> TensorBase<S> {
    /// Changes the shape, as an `_out` call would. The bytes stay where they are.
    ///
    /// ```
    /// let mut x = laneops::Tensor::from_vec(vec![1, 2, 3, 4], &[4])?;
    /// x.resize(&laneops::Context::default(), &[1, 2])?;
    /// assert_eq!(x.as_slice::<i32>()?, [1, 2]);
    /// # Ok::<(), laneops::Error>(())
    /// ```
    pub fn resize(&mut self, context: &Context, sizes: &[usize]) -> Result<()> {
        let wanted = Wanted::new(self.dtype(), sizes);
        named("resize", || self.destination().write(context.allocation_limit(), wanted, [], |_| {}))
    }
}

pub(super) fn strided(sizes: &[usize], strides: &[isize], dtype: DType) -> Result<Layout> {
    ensure!(
        strides.iter().all(|&stride| stride >= 0),
        Shape,
        "strides",
        "{strides:?} has a negative stride"
    );
    Layout::strided(dtype, sizes, strides)
}

pub(super) fn like(x: &TensorBase<impl Storage>, dtype: Option<DType>) -> Result<Layout> {
    Layout::dense(dtype.unwrap_or(x.dtype()), x.sizes(), x.input().layout.dim_order())
}
