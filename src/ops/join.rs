//! Puts pieces side by side: `cat`, `pad` and `roll`. Each piece is a strided copy or a fill.

use std::cmp::Ordering;

use super::{allocated, check_same_dtype, move_elements};
use crate::context::Context;
use crate::error::{Result, ensure, error, named};
use crate::execute;
use crate::execute::join::{Span, join, roll_flat};
use crate::recording::Each;
use crate::reference;
use crate::scalar::Scalar;
use crate::tensor::{
    Destination, Input, MAX_RANK, Order, Storage, StorageMut, Tensor, TensorBase, Wanted, wrap_dim,
};

/// The `tensors` joined along `dim`. They have one dtype, and the same sizes but for that dim.
///
/// As in PyTorch, a tensor of sizes `[0]` is skipped, and the result is channels-last if all are.
///
/// ```
/// use laneops::{Context, TensorView};
///
/// let (a, b) = (TensorView::new(&[1, 2], &[2, 1])?, TensorView::new(&[3, 4, 5, 6], &[2, 2])?);
/// assert_eq!(
///     laneops::cat(&Context::default(), &[a, b], 1)?.as_slice::<i32>()?,
///     [1, 3, 4, 2, 5, 6]
/// );
/// # Ok::<(), laneops::Error>(())
/// ```
pub fn cat<S: Storage + Sync>(
    context: &Context,
    tensors: &[TensorBase<S>],
    dim: isize,
) -> Result<Tensor> {
    allocated(None, |out| {
        cat_into(context, tensors.len(), &|index| tensors[index].input(), dim, out)
    })
}

/// [`cat`] into `out`, which has the dtype of the tensors.
///
/// ```
/// use laneops::{Context, TensorView, TensorViewMut};
///
/// let parts = [TensorView::new(&[1, 2], &[2])?, TensorView::new(&[3], &[1])?];
/// let mut result = [0; 3];
/// let mut out = TensorViewMut::new(&mut result, &[3])?;
/// laneops::cat_out(&Context::default(), &parts, 0, &mut out)?;
/// assert_eq!(result, [1, 2, 3]);
/// # Ok::<(), laneops::Error>(())
/// ```
pub fn cat_out<S: Storage + Sync>(
    context: &Context,
    tensors: &[TensorBase<S>],
    dim: isize,
    out: &mut TensorBase<impl StorageMut>,
) -> Result<()> {
    cat_into(context, tensors.len(), &|index| tensors[index].input(), dim, out.destination())
}

fn cat_into<'a>(
    context: &Context,
    count: usize,
    tensor: &(dyn Fn(usize) -> Input<'a> + Sync),
    dim: isize,
    mut out: Destination<'_>,
) -> Result<()> {
    named("cat", || {
        ensure!(count > 0, InvalidArgument, "tensors", "is empty");
        let (all, is_skipped) = ((0..count).map(tensor), |x: &Input<'_>| *x.layout.sizes == [0]);
        let inputs = all.clone().filter(|x| !is_skipped(x));
        let first = inputs.clone().next().unwrap_or(tensor(0)).layout;
        ensure!(!first.sizes.is_empty(), Shape, "tensors", "have no dims to join");
        let joined = if *first.sizes == [0] { 0 } else { wrap_dim(dim, first.sizes.len(), "dim")? };
        let (mut sizes, mut total) = (first.sizes, 0usize);
        for (index, x) in all.clone().enumerate() {
            check_same_dtype(first.dtype, x.layout.dtype, "tensors")?;
            let own = &x.layout.sizes;
            let fits = own.len() == sizes.len()
                && (0..own.len()).all(|dim| dim == joined || own[dim] == sizes[dim]);
            ensure!(
                fits || is_skipped(&x),
                Shape,
                "tensors",
                "number {index} has sizes {own:?}, which do not fit {:?} along dim {joined}",
                first.sizes
            );
            total = total.saturating_add(if fits { own[joined] } else { 0 });
        }
        sizes.as_mut()[joined] = total;
        sizes.check_count("tensors")?;
        let is_channels_last =
            !first.contiguous && inputs.clone().all(|x| x.layout.is_channels_last());
        let wanted = Wanted {
            order: if is_channels_last { Order::Of(first) } else { Order::RowMajor },
            ..Wanted::new(first.dtype, &sizes)
        };
        out.write(context.allocation_limit(), wanted, all.clone(), |out| {
            record!(
                context, "cat", tensor(0).layout => out.layout, tensors = Each(all.clone().skip(1)),
                dim = dim
            );
            move_elements(all.clone().all(|x| x.holds_bools), out, |out| match context.engine() {
                Some(engine) => execute::join::cat(engine, inputs.clone(), joined, out),
                None => reference::cat(inputs.clone(), joined, out),
            });
        })
    })
}

/// `x` with a border of `value`, which is converted as by [`full`](crate::full).
///
/// As in PyTorch, `pad` lists the widths before and after the last dim, then those of the dim
/// before it, and so on. A negative width crops. The result is channels-last if `x` is.
///
/// ```
/// let x = laneops::TensorView::new(&[1, 2, 3], &[3])?;
/// assert_eq!(
///     laneops::pad(&laneops::Context::default(), &x, &[2, -1], 9)?.as_slice::<i32>()?,
///     [9, 9, 1, 2]
/// );
/// # Ok::<(), laneops::Error>(())
/// ```
pub fn pad(
    context: &Context,
    x: &TensorBase<impl Storage>,
    pad: &[isize],
    value: impl Into<Scalar>,
) -> Result<Tensor> {
    allocated(None, |out| pad_into(context, x.input(), pad, value.into(), out))
}

/// [`pad`] into `out`, which has the dtype of `x`.
///
/// ```
/// use laneops::{Context, TensorView, TensorViewMut};
///
/// let x = TensorView::new(&[1, 2], &[2])?;
/// let mut result = [0; 4];
/// let mut out = TensorViewMut::new(&mut result, &[4])?;
/// laneops::pad_out(&Context::default(), &x, &[1, 1], 9, &mut out)?;
/// assert_eq!(result, [9, 1, 2, 9]);
/// # Ok::<(), laneops::Error>(())
/// ```
pub fn pad_out(
    context: &Context,
    x: &TensorBase<impl Storage>,
    pad: &[isize],
    value: impl Into<Scalar>,
    out: &mut TensorBase<impl StorageMut>,
) -> Result<()> {
    pad_into(context, x.input(), pad, value.into(), out.destination())
}

fn pad_into(
    context: &Context,
    x: Input<'_>,
    pad: &[isize],
    value: Scalar,
    mut out: Destination<'_>,
) -> Result<()> {
    named("pad", || {
        let (rank, mut sizes, mut inner, mut padded) =
            (x.layout.sizes.len(), x.layout.sizes, [Span::default(); MAX_RANK], 0);
        let (pairs, odd) = pad.as_chunks();
        ensure!(
            odd.is_empty() && pairs.len() <= rank,
            InvalidArgument,
            "pad",
            "{pad:?} must be a pair for each of up to {rank} dims"
        );
        for (dim, &[before, after]) in (0..rank).rev().zip(pairs) {
            let [crop_before, crop_after] =
                [before, after].map(|width| width.min(0).unsigned_abs());
            let kept = sizes[dim].checked_sub(crop_before.saturating_add(crop_after));
            let kept = kept.ok_or_else(|| {
                error!(Shape, "pad", "{pad:?} crops more than the size {} of dim {dim}", sizes[dim])
            })?;
            inner[dim] = Span { from: crop_before, to: before.max(0) as usize, len: kept };
            sizes.as_mut()[dim] =
                kept.saturating_add(inner[dim].to).saturating_add(after.max(0) as usize);
            padded |= u32::from([before, after] != [0, 0]) << dim;
        }
        sizes.check_count("pad")?;
        let element = value.encode(x.layout.dtype)?;
        out.write(context.allocation_limit(), Wanted::image_like(x, &sizes), [x], |out| {
            record!(context, "pad", x.layout => out.layout, pad = pad, value = value);
            move_elements(x.holds_bools, out, |out| {
                let Some(engine) = context.engine() else {
                    return reference::pad(x, pad, element, out);
                };
                let borders = pad.iter().filter(|&&width| width > 0).count();
                join(engine, out, padded, Some(1 + borders), &|part| {
                    part.copy(x, |dim| inner[dim]);
                    // Each dim's two borders span what the dims before it have left.
                    for dim in (0..rank).filter(|dim| padded >> dim & 1 == 1) {
                        let end = inner[dim].to + inner[dim].len;
                        for (to, len) in [(0, inner[dim].to), (end, sizes[dim] - end)] {
                            part.fill(element, |other| match other.cmp(&dim) {
                                Ordering::Less => inner[other],
                                Ordering::Equal => Span { from: 0, to, len },
                                Ordering::Greater => Span { from: 0, to: 0, len: sizes[other] },
                            });
                        }
                    }
                });
            });
        })
    })
}

/// `x` with its elements moved by `shifts` along `dims`. Those that leave at one end come in at the
/// other. Without dims, there is one shift, of all elements in logical order.
///
/// ```
/// let x = laneops::TensorView::new(&[1, 2, 3, 4, 5, 6], &[2, 3])?;
/// assert_eq!(
///     laneops::roll(&laneops::Context::default(), &x, &[1], &[1])?.as_slice::<i32>()?,
///     [3, 1, 2, 6, 4, 5]
/// );
/// # Ok::<(), laneops::Error>(())
/// ```
pub fn roll(
    context: &Context,
    x: &TensorBase<impl Storage>,
    shifts: &[isize],
    dims: &[isize],
) -> Result<Tensor> {
    allocated(None, |out| roll_into(context, x.input(), shifts, dims, out))
}

/// [`roll`] into `out`, which has the dtype of `x`.
///
/// ```
/// use laneops::{Context, TensorView, TensorViewMut};
///
/// let x = TensorView::new(&[1, 2, 3], &[3])?;
/// let mut result = [0; 3];
/// let mut out = TensorViewMut::new(&mut result, &[3])?;
/// laneops::roll_out(&Context::default(), &x, &[1], &[0], &mut out)?;
/// assert_eq!(result, [3, 1, 2]);
/// # Ok::<(), laneops::Error>(())
/// ```
pub fn roll_out(
    context: &Context,
    x: &TensorBase<impl Storage>,
    shifts: &[isize],
    dims: &[isize],
    out: &mut TensorBase<impl StorageMut>,
) -> Result<()> {
    roll_into(context, x.input(), shifts, dims, out.destination())
}

fn roll_into(
    context: &Context,
    x: Input<'_>,
    shifts: &[isize],
    dims: &[isize],
    mut out: Destination<'_>,
) -> Result<()> {
    named("roll", || {
        let (layout, wanted) = (x.layout, dims.len().max(1));
        ensure!(
            shifts.len() == wanted,
            InvalidArgument,
            "shifts",
            "{shifts:?} must be {wanted} for dims {dims:?}"
        );
        let forwards = |shift: isize, size: usize| shift.rem_euclid(size.max(1) as isize) as usize;
        let mut by_dim = [0; MAX_RANK];
        for (&shift, &dim) in shifts.iter().zip(dims) {
            let dim = wrap_dim(dim, layout.sizes.len(), "dims")?;
            let size = layout.sizes.get(dim).map_or(1, |&size| size.max(1));
            by_dim[dim] = (by_dim[dim] + forwards(shift, size)) % size;
        }
        let flat = if dims.is_empty() { forwards(shifts[0], layout.numel) } else { 0 };
        let rolled: u32 = (0..MAX_RANK).map(|dim| u32::from(by_dim[dim] > 0) << dim).sum();
        out.write(context.allocation_limit(), Wanted::image_like(x, &layout.sizes), [x], |out| {
            record!(context, "roll", layout => out.layout, shifts = shifts, dims = dims);
            move_elements(x.holds_bools, out, |out| match context.engine() {
                None => reference::roll(x, flat, &by_dim, out),
                Some(engine) if flat > 0 => roll_flat(engine, x, flat, out),
                // Each subset of the rolled dims in turn takes the part that wraps round.
                Some(engine) => join(engine, out, rolled, None, &|part| {
                    for wraps in std::iter::successors(Some(rolled), |&wraps| {
                        Some(wraps.checked_sub(1)? & rolled)
                    }) {
                        part.copy(x, |dim| {
                            let (shift, rest) = (by_dim[dim], layout.sizes[dim] - by_dim[dim]);
                            match wraps >> dim & 1 {
                                1 => Span { from: rest, to: 0, len: shift },
                                _ => Span { from: 0, to: shift, len: rest },
                            }
                        });
                    }
                }),
            });
        })
    })
}
