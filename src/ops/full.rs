//! Tensors of one value.

use super::allocated_as;
use super::makers::{like, strided};
use crate::context::Context;
use crate::dtype::DType;
use crate::error::{Result, named};
use crate::execute::copy::{fill_whole, is_one_fill};
use crate::scalar::Scalar;
use crate::tensor::{
    Destination, Dynamism, Layout, Output, Storage, StorageMut, Tensor, TensorBase, Wanted,
};
use crate::{execute, reference};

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
///
/// ```
/// use laneops::{Context, TensorViewMut};
///
/// let mut result = [0u8; 3];
/// let mut out = TensorViewMut::new(&mut result, &[3])?;
/// laneops::full_out(&Context::default(), &[3], 7, &mut out)?;
/// assert_eq!(result, [7, 7, 7]);
/// # Ok::<(), laneops::Error>(())
/// ```
pub fn full_out(
    context: &Context,
    sizes: &[usize],
    value: impl Into<Scalar>,
    out: &mut TensorBase<impl StorageMut>,
) -> Result<()> {
    named("full", || full_into(context, sizes, value.into(), out.destination()))
}

/// [`full`], laid out as by [`empty_strided`](crate::empty_strided).
///
/// ```
/// use laneops::{Context, DType, Dynamism};
///
/// let context = Context::default();
/// let x = laneops::full_strided(&context, &[2, 3], &[1, 2], 7, DType::U8, Dynamism::Static)?;
/// assert_eq!((x.strides(), x.as_bytes()?), (&[1, 2][..], &[7; 6][..]));
/// # Ok::<(), laneops::Error>(())
/// ```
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
///
/// ```
/// use laneops::{Context, TensorView};
///
/// let x = TensorView::new(&[1, 2], &[2])?;
/// assert_eq!(laneops::full_like(&Context::default(), &x, 7, None)?.as_slice::<i32>()?, [7, 7]);
/// # Ok::<(), laneops::Error>(())
/// ```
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
///
/// ```
/// use laneops::{Context, TensorView};
///
/// let x = TensorView::new(&[1, 2], &[2])?;
/// assert_eq!(laneops::ones_like(&Context::default(), &x, None)?.as_slice::<i32>()?, [1, 1]);
/// # Ok::<(), laneops::Error>(())
/// ```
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
    match value.encode(layout.dtype)? {
        // The system hands out zeroed pages for free.
        0 if context.recording.is_none() => Tensor::zeroed(context.allocation_limit(), layout),
        _ => allocated_as(Some(layout.dtype), Some(&layout), |out| {
            full_into(context, &layout.sizes, value, out)
        }),
    }
}

fn full_into(
    context: &Context,
    sizes: &[usize],
    value: Scalar,
    mut out: Destination<'_>,
) -> Result<()> {
    let dtype = out.dtype_or(value.default_dtype());
    let element = value.encode(dtype)?;
    out.write(
        context.allocation_limit(),
        Wanted::new(dtype, sizes),
        [],
        #[inline(always)]
        move |mut out| {
            record!(context, "full", out.layout => out.layout, value = value);
            match context.engine() {
                Some(engine) if is_one_fill(engine, out.layout) => fill_whole(engine, out, element),
                _ => fill(context, element, out.reborrow()),
            }
        },
    )
}

/// It is kept out of line, so that a single fill does not pay to set up the others.
#[inline(never)]
pub(super) fn fill(context: &Context, element: u64, out: Output<'_>) {
    match context.engine() {
        Some(engine) => execute::copy::fill(engine, out, element),
        None => reference::fill(element, out),
    }
}
