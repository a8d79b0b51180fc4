//! Chooses elements by a mask.

use laneops_simd::Elementwise;

use super::operand::{Kind, Operand, broadcast, elementwise};
use super::{allocated, move_elements};
use crate::context::Context;
use crate::dtype::DType;
use crate::error::{Result, ensure, named};
use crate::scalar::Scalar;
use crate::tensor::{Destination, Input, Output, Storage, StorageMut, Tensor, TensorBase};
use crate::{execute, reference};

/// `a` where `condition` is true, and elsewhere `b`. `where` is a keyword, hence the underscore.
///
/// All three broadcast. `a` and `b` are tensors of one dtype, or numbers, which are converted as by
/// [`full`](crate::full). Two numbers give bool, i64 or f32.
///
/// ```
/// use laneops::{Context, TensorView};
///
/// let visible = TensorView::new(&[true, false], &[2])?;
/// let bias = laneops::where_(&Context::default(), &visible, 0.0, f32::NEG_INFINITY)?;
/// assert_eq!(bias.as_slice::<f32>()?, [0.0, f32::NEG_INFINITY]);
/// # Ok::<(), laneops::Error>(())
/// ```
pub fn where_<'a>(
    context: &Context,
    condition: &TensorBase<impl Storage>,
    a: impl Into<Operand<'a>>,
    b: impl Into<Operand<'a>>,
) -> Result<Tensor> {
    allocated(None, |out| where_into(context, condition.input(), a.into(), b.into(), out))
}

/// [`where_`] into `out`, which has the dtype of the tensors among `a` and `b`.
///
/// ```
/// use laneops::{Context, TensorView, TensorViewMut};
///
/// let visible = TensorView::new(&[true, false], &[2])?;
/// let mut result = [0f32; 2];
/// let mut out = TensorViewMut::new(&mut result, &[2])?;
/// laneops::where_out(&Context::default(), &visible, 0.0, -1e9, &mut out)?;
/// assert_eq!(result, [0.0, -1e9]);
/// # Ok::<(), laneops::Error>(())
/// ```
pub fn where_out<'a>(
    context: &Context,
    condition: &TensorBase<impl Storage>,
    a: impl Into<Operand<'a>>,
    b: impl Into<Operand<'a>>,
    out: &mut TensorBase<impl StorageMut>,
) -> Result<()> {
    where_into(context, condition.input(), a.into(), b.into(), out.destination())
}

fn where_into(
    context: &Context,
    condition: Input<'_>,
    a: Operand<'_>,
    b: Operand<'_>,
    mut out: Destination<'_>,
) -> Result<()> {
    named("where", || {
        check_mask(condition, "condition")?;
        let dtype = match (a.0, b.0) {
            (Kind::Tensor(tensor), _) | (_, Kind::Tensor(tensor)) => tensor.layout.dtype,
            (Kind::Number(Scalar::Bool(_)), Kind::Number(wider))
            | (Kind::Number(_), Kind::Number(wider @ Scalar::Float(_)))
            | (Kind::Number(wider), _) => out.dtype_or(wider.default_dtype()),
        };
        let [a_room, b_room] = &mut [None, None];
        let inputs = [condition, a.input(dtype, "a", a_room)?, b.input(dtype, "b", b_room)?];
        let sizes = broadcast(&inputs, &["condition", "a", "b"])?;
        out.write(context.allocation_limit(), elementwise(dtype, &sizes, &inputs), inputs, |out| {
            record!(context, "where", condition.layout => out.layout, a = a, b = b);
            select(context, inputs, out);
        })
    })
}

/// `x`, with `value` where `mask` is true. The two tensors broadcast, and `value` is converted as
/// by [`full`](crate::full).
///
/// ```
/// use laneops::{Context, TensorView};
///
/// let (x, padding) =
///     (TensorView::new(&[1, 2, 3, 4], &[2, 2])?, TensorView::new(&[false, true], &[2])?);
/// assert_eq!(
///     laneops::masked_fill(&Context::default(), &x, &padding, -1)?.as_slice::<i32>()?,
///     [1, -1, 3, -1]
/// );
/// # Ok::<(), laneops::Error>(())
/// ```
pub fn masked_fill(
    context: &Context,
    x: &TensorBase<impl Storage>,
    mask: &TensorBase<impl Storage>,
    value: impl Into<Scalar>,
) -> Result<Tensor> {
    allocated(None, |out| masked_fill_into(context, x.input(), mask.input(), value.into(), out))
}

/// [`masked_fill`] into `out`, which has the dtype of `x`.
///
/// ```
/// use laneops::{Context, TensorView, TensorViewMut};
///
/// let x = TensorView::new(&[1, 2, 3, 4], &[2, 2])?;
/// let padding = TensorView::new(&[false, true], &[2])?;
/// let mut result = [0; 4];
/// let mut out = TensorViewMut::new(&mut result, &[2, 2])?;
/// laneops::masked_fill_out(&Context::default(), &x, &padding, -1, &mut out)?;
/// assert_eq!(result, [1, -1, 3, -1]);
/// # Ok::<(), laneops::Error>(())
/// ```
pub fn masked_fill_out(
    context: &Context,
    x: &TensorBase<impl Storage>,
    mask: &TensorBase<impl Storage>,
    value: impl Into<Scalar>,
    out: &mut TensorBase<impl StorageMut>,
) -> Result<()> {
    masked_fill_into(context, x.input(), mask.input(), value.into(), out.destination())
}

fn masked_fill_into(
    context: &Context,
    x: Input<'_>,
    mask: Input<'_>,
    value: Scalar,
    mut out: Destination<'_>,
) -> Result<()> {
    named("masked_fill", || {
        check_mask(mask, "mask")?;
        let (dtype, room) = (x.layout.dtype, &mut None);
        let filler = Operand::from(value).input(dtype, "value", room)?;
        let sizes = broadcast(&[x, mask], &["x", "mask"])?;
        out.write(context.allocation_limit(), elementwise(dtype, &sizes, &[x]), [x, mask], |out| {
            record!(context, "masked_fill", x.layout => out.layout, mask = mask, value = value);
            select(context, [mask, filler, x], out);
        })
    })
}

fn check_mask(mask: Input<'_>, argument: &'static str) -> Result<()> {
    let dtype = mask.layout.dtype;
    ensure!(
        matches!(dtype, DType::Bool | DType::U8),
        DType,
        argument,
        "is {dtype}, but must be bool or u8"
    );
    Ok(())
}

fn select(context: &Context, inputs: [Input<'_>; 3], out: Output<'_>) {
    move_elements(inputs[1].holds_bools && inputs[2].holds_bools, out, |out| {
        match context.engine() {
            Some(engine) => execute::map::map(
                engine,
                Elementwise::Select(out.layout.dtype.width()),
                &inputs,
                out,
            ),
            None => reference::select(inputs, out),
        }
    });
}
