//! New tensors of zeros, and the layouts that all makers share.

use crate::context::Context;
use crate::dtype::DType;
use crate::error::{Result, ensure, named};
use crate::tensor::{Dynamism, Layout, Storage, Tensor, TensorBase};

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
    named("empty", || Tensor::zeroed(context, Layout::contiguous(dtype, sizes)?))
}

/// [`empty`] with one stride per dim. Strides must not be negative, and must not overlap.
pub fn empty_strided(
    context: &Context,
    sizes: &[usize],
    strides: &[isize],
    dtype: DType,
    dynamism: Dynamism,
) -> Result<Tensor> {
    named("empty_strided", || {
        Ok(Tensor::zeroed(context, strided(sizes, strides, dtype)?)?.with_dynamism(dynamism))
    })
}

/// [`empty`] with the sizes of `x`, its order of dims in memory and, unless one is given, its dtype.
pub fn empty_like(
    context: &Context,
    x: &TensorBase<impl Storage>,
    dtype: Option<DType>,
) -> Result<Tensor> {
    named("empty_like", || Tensor::zeroed(context, like(x, dtype)?))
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
pub fn zeros_like(
    context: &Context,
    x: &TensorBase<impl Storage>,
    dtype: Option<DType>,
) -> Result<Tensor> {
    named("zeros_like", || empty_like(context, x, dtype))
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
