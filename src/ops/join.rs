//! Puts pieces side by side: `cat`, `pad` and `roll`. Each piece is a strided copy or a fill.

use laneops_simd::{Scratch, Source, Target};

use super::{allocated, check_same_dtype, move_elements};
use crate::context::Context;
use crate::error::{Result, ensure, error, named};
use crate::execute::copy::{copy, fill_positions};
use crate::execute::{Engine, for_each_slab};
use crate::plan::NestBuf;
use crate::recording::Each;
use crate::reference;
use crate::scalar::Scalar;
use crate::tensor::{
    Destination, Input, Layout, MAX_RANK, Order, Output, Storage, StorageMut, Tensor, TensorBase,
    Wanted, wrap_dim,
};

/// Pieces share cache lines where they meet, so all are written for this much of the output at a
/// time.
const SLAB_BYTES: usize = 256 << 10;

/// A box of elements: its sizes, and its first index in the input and in the output.
#[derive(Clone, Copy)]
struct Piece {
    sizes: [usize; MAX_RANK],
    from: [usize; MAX_RANK],
    to: [usize; MAX_RANK],
}

impl Piece {
    fn whole(layout: &Layout) -> Self {
        Self {
            sizes: std::array::from_fn(|dim| layout.sizes.get(dim).copied().unwrap_or(1)),
            from: [0; _],
            to: [0; _],
        }
    }

    /// Its loops, unless it is empty. Without `x`, the source stays in place.
    fn nest(&self, x: Option<&Layout>, out: &Layout) -> Option<NestBuf> {
        let mut nest = NestBuf::at(x.map_or(0, |x| x.origin), out.origin);
        for dim in (0..out.sizes.len()).rev() {
            let (source, target) = (x.map_or(0, |x| x.step(dim)), out.step(dim));
            nest.source =
                nest.source.wrapping_add_signed(source.wrapping_mul(self.from[dim] as isize));
            nest.target =
                nest.target.wrapping_add_signed(target.wrapping_mul(self.to[dim] as isize));
            nest.push(Some(self.sizes[dim]).filter(|&size| size > 0)?, source, target);
        }
        Some(nest)
    }

    fn copy(&self, engine: Engine<'_>, x: Input<'_>, out: &mut Output<'_>) {
        if let Some(nest) = self.nest(Some(x.layout), out.layout) {
            copy(engine, x.source, out.target.reborrow(), &nest, out.layout.dtype.size());
        }
    }
}

/// Calls `work` on slabs of `out` that are not cut along any of the dims that are `joined`. If the
/// pieces have long runs, cutting only serves to share the work between threads.
fn in_slabs(
    engine: Engine<'_>,
    out: Output<'_>,
    joined: u32,
    work: impl Fn(Engine<'_>, crate::execute::Slab, Output<'_>) + Sync,
) {
    let layout = out.layout;
    let is_short = |dim: usize| {
        joined >> dim & 1 == 1 && layout.step(dim).unsigned_abs() * layout.sizes[dim] <= 4096
    };
    let most = if (0..layout.sizes.len()).any(is_short) { SLAB_BYTES } else { usize::MAX };
    for_each_slab(
        engine,
        out,
        (layout.bytes(), engine.profile.parallel_copy_bytes),
        most,
        |dim| joined >> dim & 1 == 0,
        work,
    );
}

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
            let own = x.layout.sizes;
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
            move_elements(all.clone().all(|x| x.holds_bools), out, |out| {
                let Some(engine) = context.engine() else {
                    return reference::cat(inputs.clone(), joined, out);
                };
                in_slabs(engine, out, 1 << joined, |engine, slab, mut out| {
                    let mut next = 0;
                    for x in inputs.clone() {
                        let mut piece = Piece::whole(x.layout);
                        piece.to[joined] = next;
                        slab.iter().for_each(|(dim, range)| {
                            (piece.from[*dim], piece.sizes[*dim]) = (range.start, range.len())
                        });
                        piece.copy(engine, x, &mut out);
                        next += x.layout.sizes[joined];
                    }
                });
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
            (x.layout.sizes.len(), x.layout.sizes, Piece::whole(x.layout), 0);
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
            (inner.sizes[dim], inner.from[dim], inner.to[dim]) =
                (kept, crop_before, before.max(0) as usize);
            sizes.as_mut()[dim] =
                kept.saturating_add(inner.to[dim]).saturating_add(after.max(0) as usize);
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
                in_slabs(engine, out, padded, |engine, slab, mut out| {
                    let (mut inner, mut around) = (inner, Piece::whole(out.layout));
                    slab.iter().for_each(|(dim, range)| {
                        (inner.from[*dim], inner.sizes[*dim]) = (range.start, range.len())
                    });
                    inner.copy(engine, x, &mut out);
                    // Each dim's two borders span what the dims before it have left.
                    for dim in (0..rank).filter(|dim| padded >> dim & 1 == 1) {
                        let end = inner.to[dim] + inner.sizes[dim];
                        for border in [0..inner.to[dim], end..sizes[dim]] {
                            (around.to[dim], around.sizes[dim]) = (border.start, border.len());
                            if let Some(nest) = around.nest(None, out.layout) {
                                fill_positions(
                                    engine,
                                    out.target.reborrow(),
                                    &nest,
                                    out.layout.dtype.size(),
                                    element,
                                );
                            }
                        }
                        (around.to[dim], around.sizes[dim]) = (inner.to[dim], inner.sizes[dim]);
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
                Some(engine) => in_slabs(engine, out, rolled, |engine, slab, mut out| {
                    for wraps in std::iter::successors(Some(rolled), |&wraps| {
                        Some(wraps.checked_sub(1)? & rolled)
                    }) {
                        let mut piece = Piece::whole(layout);
                        for (dim, (&size, &shift)) in layout.sizes.iter().zip(&by_dim).enumerate() {
                            (piece.sizes[dim], piece.from[dim], piece.to[dim]) =
                                if wraps >> dim & 1 == 1 {
                                    (shift, size - shift, 0)
                                } else {
                                    (size - shift, 0, shift)
                                };
                        }
                        slab.iter().for_each(|(dim, range)| {
                            (piece.from[*dim], piece.sizes[*dim]) = (range.start, range.len())
                        });
                        piece.copy(engine, x, &mut out);
                    }
                }),
            });
        })
    })
}

/// Rolls all elements in logical order. An output that is not contiguous is made a tile at a time.
fn roll_flat(engine: Engine<'_>, x: Input<'_>, shift: usize, mut out: Output<'_>) {
    const TILE_BYTES: usize = 16 << 10;
    let (count, size, reading) =
        (x.layout.numel, x.layout.dtype.size(), NestBuf::reading(x.layout));
    let gather = |first: usize, len: usize, mut target: Target<'_>| {
        let (start, mut at) = ((first + count - shift) % count, 0);
        for (start, len) in
            [(start, len.min(count - start)), (0, len.saturating_sub(count - start))]
        {
            reading.for_range(start, len, |part| {
                let mut part = part.packing(size);
                (part.target, at) = (at, at + part.count() * size);
                copy(engine, x.source, target.reborrow(), &part, size);
            });
        }
    };
    if out.layout.contiguous {
        return gather(0, count, out.target);
    }
    let mut scratch = Scratch::<TILE_BYTES>::UNINIT;
    let scratch = scratch.zeroed(TILE_BYTES.min(count * size));
    for (first, tile) in NestBuf::writing(out.layout).numbered_tiles(TILE_BYTES / size) {
        gather(first, tile.count(), Target::new(scratch));
        copy(engine, Source::new(scratch), out.target.reborrow(), &tile.unpacking(size), size);
    }
}
