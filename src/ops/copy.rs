//! Copies between layouts and dtypes.

use laneops_simd::{Elementwise, Ranges};

use super::operand::{Operand, broadcast, elementwise};
use super::{allocated, check_has_values, move_elements};
use crate::context::Context;
use crate::dtype::{DType, Element};
use crate::error::{Result, error, named};
use crate::plan::NestBuf;
use crate::tensor::{
    Destination, Input, Output, Shape, Storage, StorageMut, Tensor, TensorBase, TensorViewMut,
    Wanted, check_allocation, dim_set,
};
use crate::{execute, reference};

/// A row-major copy of `x`, cast to `dtype` if one is given. With views, it also serves to make a
/// tensor contiguous, and to slice, expand or transpose it.
///
/// Casts are PyTorch's. Floats round to nearest even, integers wrap, and anything but zero is true.
/// A float is truncated to an integer and saturates, and a NaN gives 0.
///
/// ```
/// use laneops::{Context, DType, TensorView};
///
/// let x = TensorView::new(&[1.9f32, -2.5, 300.0, f32::NAN], &[2, 2])?;
/// let y = laneops::copy(&Context::default(), &x.permute(&[1, 0])?, Some(DType::I8))?;
/// assert_eq!(y.as_slice::<i8>()?, [1, 127, -2, 0]);
/// # Ok::<(), laneops::Error>(())
/// ```
pub fn copy(
    context: &Context,
    x: &TensorBase<impl Storage>,
    dtype: Option<DType>,
) -> Result<Tensor> {
    allocated(dtype, |out| copy_into(context, x.input(), out))
}

/// [`copy`] into `out`, in its dtype. `x` is broadcast to the shape of `out`; if it cannot be,
/// `out` is resized.
///
/// ```
/// use laneops::{Context, TensorView, TensorViewMut};
///
/// let mut rows = [0.0f32; 4];
/// let x = TensorView::new(&[1u8, 2], &[2])?;
/// laneops::copy_out(&Context::default(), &x, &mut TensorViewMut::new(&mut rows, &[2, 2])?)?;
/// assert_eq!(rows, [1.0, 2.0, 1.0, 2.0]);
/// # Ok::<(), laneops::Error>(())
/// ```
pub fn copy_out(
    context: &Context,
    x: &TensorBase<impl Storage>,
    out: &mut TensorBase<impl StorageMut>,
) -> Result<()> {
    copy_into(context, x.input(), out.destination())
}

fn copy_into(context: &Context, x: Input<'_>, mut out: Destination<'_>) -> Result<()> {
    named("copy", || {
        let (from, to) = (x.layout.dtype, out.dtype_or(x.layout.dtype));
        if from != to {
            check_has_values(from, "x")?;
            check_has_values(to, "dtype")?;
        }
        let sizes = sizes_for(&out, x.layout.sizes);
        out.write(
            context.allocation_limit(),
            Wanted { in_place: true, ..Wanted::new(to, &sizes) },
            [x],
            |out| {
                record!(
                    context, "copy", x.layout => out.layout,
                    to = (sizes != x.layout.sizes).then_some(&*sizes)
                );
                match context.engine() {
                    _ if from == to => move_broadcast(context, x, out),
                    Some(engine) if to == DType::Bool => execute::map::map(
                        engine,
                        Elementwise::InRanges(from.width(), Ranges::nonzero(from.number())),
                        &[x],
                        out,
                    ),
                    Some(engine) => execute::map::map(
                        engine,
                        Elementwise::Cast { from: from.number(), to: to.number() },
                        &[x],
                        out,
                    ),
                    None => reference::copy(x, out),
                }
            },
        )
    })
}

/// The shape of `out` if `sizes` broadcast to it, and otherwise `sizes`.
fn sizes_for(out: &Destination<'_>, sizes: Shape) -> Shape {
    out.layout().map(|out| out.sizes).filter(|own| sizes.broadcasts_to(own)).unwrap_or(sizes)
}

/// Moves the elements of `x`, broadcast to the shape of `out`.
pub(super) fn move_broadcast(context: &Context, x: Input<'_>, out: Output<'_>) {
    move_elements(x.holds_bools, out, |out| match context.engine() {
        _ if x.is_same_view(out.target.as_source(), out.layout) => {}
        Some(engine) => {
            let (mut nest, rank) =
                (NestBuf::at(x.layout.origin, out.layout.origin), out.layout.sizes.len());
            (0..rank).rev().for_each(|dim| {
                nest.push(
                    out.layout.sizes[dim],
                    x.layout.broadcast_step(dim, rank),
                    out.layout.step(dim),
                )
            });
            execute::copy::copy(engine, x.source, out.target, &nest, x.layout.dtype.size());
        }
        None => reference::copy(x, out),
    });
}

/// `x` with the order of its elements reversed along `dims`. The result is laid out like `x`.
///
/// ```
/// use laneops::{Context, TensorView};
///
/// let bgr = TensorView::new(&[1u8, 2, 3, 4, 5, 6], &[2, 3])?;
/// assert_eq!(
///     laneops::flip(&Context::default(), &bgr, &[-1])?.as_slice::<u8>()?,
///     [3, 2, 1, 6, 5, 4]
/// );
/// # Ok::<(), laneops::Error>(())
/// ```
pub fn flip(context: &Context, x: &TensorBase<impl Storage>, dims: &[isize]) -> Result<Tensor> {
    allocated(None, |out| flip_into(context, x.input(), dims, out))
}

/// [`flip`] into `out`, which has the dtype of `x`.
///
/// ```
/// use laneops::{Context, TensorView, TensorViewMut};
///
/// let x = TensorView::new(&[1, 2, 3, 4], &[2, 2])?;
/// let mut result = [0; 4];
/// let mut out = TensorViewMut::new(&mut result, &[2, 2])?;
/// laneops::flip_out(&Context::default(), &x, &[0], &mut out)?;
/// assert_eq!(result, [3, 4, 1, 2]);
/// # Ok::<(), laneops::Error>(())
/// ```
pub fn flip_out(
    context: &Context,
    x: &TensorBase<impl Storage>,
    dims: &[isize],
    out: &mut TensorBase<impl StorageMut>,
) -> Result<()> {
    flip_into(context, x.input(), dims, out.destination())
}

fn flip_into(
    context: &Context,
    x: Input<'_>,
    dims: &[isize],
    mut out: Destination<'_>,
) -> Result<()> {
    named("flip", || {
        let (layout, flipped) = (x.layout, dim_set(dims, x.layout.sizes.len(), "dims")?);
        let wanted = Wanted { in_place: false, ..elementwise(layout.dtype, &layout.sizes, &[x]) };
        out.write(context.allocation_limit(), wanted, [x], |out| {
            record!(context, "flip", layout => out.layout, dims = dims);
            move_elements(x.holds_bools, out, |out| {
                let Some(engine) = context.engine() else {
                    return reference::flip(x, flipped, out);
                };
                let mut nest = NestBuf::at(layout.origin, out.layout.origin);
                for (dim, &size) in layout.sizes.iter().enumerate().rev() {
                    let (step, flips) = (layout.step(dim), flipped >> dim & 1 == 1);
                    nest.source = nest.source.wrapping_add_signed(if flips {
                        step * (size as isize - 1)
                    } else {
                        0
                    });
                    nest.push(size, if flips { -step } else { step }, out.layout.step(dim));
                }
                execute::copy::copy(engine, x.source, out.target, &nest, layout.dtype.size());
            });
        })
    })
}

/// `x * scale + bias` as a row-major tensor of `dtype`, in one pass.
///
/// The arithmetic is in `f32`, rounded after the product and after the sum. To an integer it then
/// rounds half to even and saturates, and a NaN gives 0. `scale` and `bias` are numbers, or f32
/// tensors that broadcast. If the calling thread flushes subnormals to zero, so does this.
///
/// ```
/// use laneops::{Context, DType, TensorView};
///
/// let x = TensorView::new(&[-0.1f32, 0.5, 2.0], &[3])?;
/// let bytes = laneops::convert(&Context::default(), &x, DType::U8, 255, 0)?;
/// assert_eq!(bytes.as_slice::<u8>()?, [0, 128, 255]);
/// # Ok::<(), laneops::Error>(())
/// ```
pub fn convert<'a>(
    context: &Context,
    x: &TensorBase<impl Storage>,
    dtype: DType,
    scale: impl Into<Operand<'a>>,
    bias: impl Into<Operand<'a>>,
) -> Result<Tensor> {
    allocated(Some(dtype), |out| convert_into(context, x.input(), scale.into(), bias.into(), out))
}

/// [`convert`] into `out`, in its dtype.
///
/// ```
/// use laneops::{Context, TensorView, TensorViewMut};
///
/// let x = TensorView::new(&[-0.1f32, 0.5, 2.0], &[3])?;
/// let mut result = [0u8; 3];
/// let mut out = TensorViewMut::new(&mut result, &[3])?;
/// laneops::convert_out(&Context::default(), &x, 255, 0, &mut out)?;
/// assert_eq!(result, [0, 128, 255]);
/// # Ok::<(), laneops::Error>(())
/// ```
pub fn convert_out<'a>(
    context: &Context,
    x: &TensorBase<impl Storage>,
    scale: impl Into<Operand<'a>>,
    bias: impl Into<Operand<'a>>,
    out: &mut TensorBase<impl StorageMut>,
) -> Result<()> {
    convert_into(context, x.input(), scale.into(), bias.into(), out.destination())
}

fn convert_into(
    context: &Context,
    x: Input<'_>,
    scale: Operand<'_>,
    bias: Operand<'_>,
    mut out: Destination<'_>,
) -> Result<()> {
    named("convert", || {
        let (dtype, [scale_room, bias_room]) = (out.dtype_or(DType::F32), &mut [None, None]);
        let operation = conversion(x.layout.dtype, "x", dtype)?;
        let inputs = [
            x,
            scale.input(DType::F32, "scale", scale_room)?,
            bias.input(DType::F32, "bias", bias_room)?,
        ];
        let sizes = broadcast(&inputs, &["x", "scale", "bias"])?;
        out.write(
            context.allocation_limit(),
            Wanted { in_place: true, ..Wanted::new(dtype, &sizes) },
            inputs,
            |out| {
                record!(context, "convert", x.layout => out.layout, scale = scale, bias = bias);
                match context.engine() {
                    Some(engine) => execute::map::map(engine, operation, &inputs, out),
                    None => reference::convert(inputs, out),
                }
            },
        )
    })
}

pub(super) fn conversion(from: DType, argument: &'static str, to: DType) -> Result<Elementwise> {
    check_has_values(from, argument)?;
    check_has_values(to, "dtype")?;
    Ok(Elementwise::Convert { from: from.number(), to: to.number() })
}

impl<S: Storage> TensorBase<S> {
    /// The elements in logical order, whatever the layout. Any nonzero bool becomes `true`.
    ///
    /// ```
    /// let x = laneops::TensorView::new(&[1, 2, 3, 4], &[2, 2])?;
    /// assert_eq!(x.permute(&[1, 0])?.to_vec::<i32>()?, [1, 3, 2, 4]);
    /// # Ok::<(), laneops::Error>(())
    /// ```
    pub fn to_vec<T: Element>(&self) -> Result<Vec<T>> {
        named("to_vec", || {
            let (context, x, mut elements) = (Context::plain(), self.input(), Vec::new());
            x.layout.check_element::<T>()?;
            check_allocation(context.allocation_limit(), x.layout.bytes() as u128, "self")?;
            elements
                .try_reserve_exact(self.numel())
                .map_err(|cause| error!(OutOfMemory, "self", "{cause}"))?;
            elements.resize(self.numel(), T::default());
            copy_out(&context, self, &mut TensorViewMut::new(&mut elements, self.sizes())?)?;
            Ok(elements)
        })
    }
}

impl Tensor {
    /// The elements in logical order. A tensor from [`from_vec`](Self::from_vec) gives its vector
    /// back without a copy, unless a clone still shares it.
    ///
    /// ```
    /// let data = vec![1.0f32; 6];
    /// let address = data.as_ptr();
    /// let back = laneops::Tensor::from_vec(data, &[2, 3])?.into_vec::<f32>()?;
    /// assert_eq!(back.as_ptr(), address);
    /// # Ok::<(), laneops::Error>(())
    /// ```
    pub fn into_vec<T: Element>(mut self) -> Result<Vec<T>> {
        named("into_vec", || self.take_vec().map_or_else(|| self.to_vec(), Ok))
    }
}
