//! Tensors of one value.

use super::makers::{like, strided};
use crate::context::Context;
use crate::dtype::DType;
use crate::error::{Result, named};
use crate::scalar::Scalar;
use crate::tensor::{Dynamism, Layout, Output, Resizable, Storage, StorageMut, Tensor, TensorBase};
use crate::{plan, reference};

/// A contiguous tensor in which every element is `value`.
///
/// The value must fit the dtype, even if there are no elements. A float is truncated for an
/// integer dtype, anything nonzero is true for bool, and u8 wraps -255 to -1 as PyTorch does.
///
/// ```
/// use laneops::{Context, DType};
///
/// let context = Context::new()?;
/// let mask = laneops::full(&context, &[3], f32::NEG_INFINITY, DType::F32)?;
/// assert_eq!(mask.as_slice::<f32>()?, [f32::NEG_INFINITY; 3]);
/// assert!(laneops::full(&context, &[3], 70000, DType::F16).is_err());
/// # Ok::<(), laneops::Error>(())
/// ```
pub fn full(
    context: &Context,
    sizes: &[usize],
    value: impl Into<Scalar>,
    dtype: DType,
) -> Result<Tensor> {
    named("full", || allocate(context, Layout::contiguous(dtype, sizes)?, value.into()))
}

/// [`full`] into `out`, in its dtype.
pub fn full_out(
    context: &Context,
    sizes: &[usize],
    value: impl Into<Scalar>,
    out: &mut TensorBase<impl StorageMut>,
) -> Result<()> {
    named("full", || write_into(context, sizes, value.into(), out.resizable()))
}

/// [`full`], laid out as by [`empty_strided`](crate::empty_strided).
pub fn full_strided(
    context: &Context,
    sizes: &[usize],
    strides: &[isize],
    value: impl Into<Scalar>,
    dtype: DType,
    dynamism: Dynamism,
) -> Result<Tensor> {
    named("full_strided", || {
        Ok(allocate(context, strided(sizes, strides, dtype)?, value.into())?
            .with_dynamism(dynamism))
    })
}

/// [`full`], laid out as by [`empty_like`](crate::empty_like).
pub fn full_like(
    context: &Context,
    x: &TensorBase<impl Storage>,
    value: impl Into<Scalar>,
    dtype: Option<DType>,
) -> Result<Tensor> {
    named("full_like", || allocate(context, like(x, dtype)?, value.into()))
}

/// A contiguous tensor of ones.
///
/// ```
/// use laneops::{Context, DType};
///
/// assert_eq!(laneops::ones(&Context::new()?, &[2], DType::Bool)?.as_slice::<bool>()?, [true; 2]);
/// # Ok::<(), laneops::Error>(())
/// ```
pub fn ones(context: &Context, sizes: &[usize], dtype: DType) -> Result<Tensor> {
    named("ones", || full(context, sizes, 1, dtype))
}

/// [`ones`], laid out as by [`empty_like`](crate::empty_like).
pub fn ones_like(
    context: &Context,
    x: &TensorBase<impl Storage>,
    dtype: Option<DType>,
) -> Result<Tensor> {
    named("ones_like", || full_like(context, x, 1, dtype))
}

/// A tensor of rank 0 that holds `value`, converted as by [`full`].
///
/// ```
/// use laneops::{Context, DType};
///
/// let two = laneops::scalar_tensor(&Context::new()?, 2.9, DType::I32)?;
/// assert_eq!((two.rank(), two.as_slice::<i32>()?), (0, &[2][..]));
/// # Ok::<(), laneops::Error>(())
/// ```
pub fn scalar_tensor(context: &Context, value: impl Into<Scalar>, dtype: DType) -> Result<Tensor> {
    named("scalar_tensor", || full(context, &[], value, dtype))
}

fn allocate(context: &Context, layout: Layout, value: Scalar) -> Result<Tensor> {
    match value.to_bits(layout.dtype)? {
        0 => Tensor::zeroed(context, layout),
        element => Tensor::written(context, layout, |out| fill(context, element, out)),
    }
}

fn write_into(context: &Context, sizes: &[usize], value: Scalar, out: Resizable<'_>) -> Result<()> {
    let element = value.to_bits(out.layout.dtype)?;
    fill(context, element, out.resize(context, sizes, &[])?);
    Ok(())
}

#[inline]
pub(super) fn fill(context: &Context, element: u64, out: Output<'_>) {
    match context.engine() {
        Some(engine) => plan::copy::fill(engine, out, element),
        None => reference::fill(element, out),
    }
}
