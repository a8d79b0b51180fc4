//! Repeats indices or slices.

use laneops_simd::CountSum;

use super::{allocated, move_elements};
use crate::context::Context;
use crate::dtype::DType;
use crate::error::{Result, ensure, error, named};
use crate::execute::repeat::CountTensor;
use crate::plan::NestBuf;
use crate::tensor::{
    Destination, Input, Layout, Output, Shape, Storage, StorageMut, Tensor, TensorBase, Wanted,
    check_allocation, wrap_dim,
};
use crate::{execute, reference};

/// How often to repeat each slice. It converts from a `usize` for all of them, and from a
/// reference to an i32 or i64 tensor: of one count for all, or of one count per slice.
#[derive(Clone, Copy, Debug)]
pub struct Repeats<'a>(Given<'a>);

#[derive(Clone, Copy, Debug)]
enum Given<'a> {
    Same(usize),
    Each(Input<'a>),
}

/// Like [`Given`], but a tensor of one count has become that count.
#[derive(Clone, Copy)]
enum Checked<'a> {
    Same(usize),
    Each(CountTensor<'a>),
}

impl From<usize> for Repeats<'_> {
    fn from(count: usize) -> Self {
        Self(Given::Same(count))
    }
}

impl<'a, S: Storage> From<&'a TensorBase<S>> for Repeats<'a> {
    fn from(counts: &'a TensorBase<S>) -> Self {
        Self(Given::Each(counts.input()))
    }
}

/// Each index `i`, `repeats[i]` times: ExecuTorch's `repeat_interleave.Tensor`.
///
/// `repeats` is a 1-D tensor of i32 or i64, and the result has its dtype. `output_size`, if given,
/// must be the sum. A sum past the allocation limit is refused.
///
/// ```
/// use laneops::{Context, TensorView};
///
/// let lengths = TensorView::new(&[2i64, 0, 1], &[3])?;
/// let owners = laneops::repeat_indices(&Context::new()?, &lengths, None)?;
/// assert_eq!(owners.as_slice::<i64>()?, [0, 0, 2]);
/// # Ok::<(), laneops::Error>(())
/// ```
pub fn repeat_indices(
    context: &Context,
    repeats: &TensorBase<impl Storage>,
    output_size: Option<usize>,
) -> Result<Tensor> {
    allocated(None, |out| write_indices(context, repeats.input(), output_size, out))
}

/// [`repeat_indices`] into `out`, which has the dtype of `repeats`.
///
/// ```
/// use laneops::{Context, TensorView, TensorViewMut};
///
/// let lengths = TensorView::new(&[2i64, 0, 1], &[3])?;
/// let mut result = [0i64; 3];
/// let mut out = TensorViewMut::new(&mut result, &[3])?;
/// laneops::repeat_indices_out(&Context::default(), &lengths, None, &mut out)?;
/// assert_eq!(result, [0, 0, 2]);
/// # Ok::<(), laneops::Error>(())
/// ```
pub fn repeat_indices_out(
    context: &Context,
    repeats: &TensorBase<impl Storage>,
    output_size: Option<usize>,
    out: &mut TensorBase<impl StorageMut>,
) -> Result<()> {
    write_indices(context, repeats.input(), output_size, out.destination())
}

/// Repeats each slice of `x` along `dim`, as [`Repeats`] says. Without a dim, `x` is flattened
/// first.
///
/// `output_size`, if given, must be the size that `dim` ends up with. The result is contiguous.
///
/// ```
/// use laneops::{Context, TensorView};
///
/// let (context, x) = (Context::new()?, TensorView::new(&[1u8, 2, 3, 4], &[2, 2])?);
/// let pairs = laneops::repeat_interleave(&context, &x, 2, Some(-1), None)?;
/// assert_eq!(pairs.as_slice::<u8>()?, [1, 1, 2, 2, 3, 3, 4, 4]);
///
/// let counts = TensorView::new(&[1, 2], &[2])?;
/// let rows = laneops::repeat_interleave(&context, &x, &counts, Some(0), None)?;
/// assert_eq!(rows.as_slice::<u8>()?, [1, 2, 3, 4, 3, 4]);
/// # Ok::<(), laneops::Error>(())
/// ```
pub fn repeat_interleave<'a>(
    context: &Context,
    x: &TensorBase<impl Storage>,
    repeats: impl Into<Repeats<'a>>,
    dim: Option<isize>,
    output_size: Option<usize>,
) -> Result<Tensor> {
    named("repeat_interleave", || {
        allocated(None, |out| {
            Repetition::check(context, x.input(), repeats.into(), dim, output_size)?
                .write(context, out)
        })
    })
}

/// [`repeat_interleave`] into `out`, which has the dtype of `x`.
///
/// ```
/// use laneops::{Context, TensorView, TensorViewMut};
///
/// let x = TensorView::new(&[1, 2], &[2])?;
/// let mut result = [0; 4];
/// let mut out = TensorViewMut::new(&mut result, &[4])?;
/// laneops::repeat_interleave_out(&Context::default(), &x, 2, None, None, &mut out)?;
/// assert_eq!(result, [1, 1, 2, 2]);
/// # Ok::<(), laneops::Error>(())
/// ```
pub fn repeat_interleave_out<'a>(
    context: &Context,
    x: &TensorBase<impl Storage>,
    repeats: impl Into<Repeats<'a>>,
    dim: Option<isize>,
    output_size: Option<usize>,
    out: &mut TensorBase<impl StorageMut>,
) -> Result<()> {
    named("repeat_interleave", || {
        Repetition::check(context, x.input(), repeats.into(), dim, output_size)?
            .write(context, out.destination())
    })
}

/// Checks the counts and adds them up.
fn sum<'a>(context: &Context, input: Input<'a>) -> Result<(CountTensor<'a>, usize)> {
    let Layout { dtype, numel, origin, .. } = *input.layout;
    ensure!(
        matches!(dtype, DType::I32 | DType::I64),
        DType,
        "repeats",
        "is {dtype}, but must be i32 or i64"
    );
    // Fewer than 2^32 counts below 2^31 are not negative and cannot overflow.
    let quick = context.engine().map(|engine| execute::repeat::sum_counts(engine, input));
    let (sum, most) =
        match quick.filter(|quick| quick.most >> 31 == 0 && u32::try_from(numel).is_ok()) {
            Some(CountSum { sum, most }) => (u128::from(sum), most),
            None => (0..numel as isize).try_fold((0, 0), |(sum, most), position| {
                let count = input.integer_at(
                    origin.wrapping_add_signed(position * input.layout.broadcast_step(0, 1)),
                );
                ensure!(
                    count >= 0,
                    InvalidArgument,
                    "repeats",
                    "count {count} at position {position} is negative"
                );
                Ok((sum + count as u128, most.max(count as u64)))
            })?,
        };
    ensure!(sum <= isize::MAX as u128, Overflow, "repeats", "the sum {sum} is too large");
    Ok((CountTensor { input, most }, sum as usize))
}

/// The range of counts, and the share of them that is drawn from it, with which a workload gets
/// about this `total`. They are rounded, so that similar calls are recorded as one.
fn typical_counts(counts: Input<'_>, total: usize) -> ([usize; 2], Option<f64>) {
    let mean = total as f64 / counts.layout.numel.max(1) as f64;
    if mean < 0.5 {
        ([1, 1], Some(mean.log2().round().exp2()))
    } else {
        ([0, (2.0 * mean).round() as usize], None)
    }
}

fn check_output_size(total: usize, output_size: Option<usize>) -> Result<()> {
    let given = output_size.unwrap_or(total);
    ensure!(
        given == total,
        InvalidArgument,
        "output_size",
        "is {given}, but the repeats add up to {total}"
    );
    Ok(())
}

/// Also returns the number of indices.
pub(super) fn check_indices<'a>(
    context: &Context,
    counts: Input<'a>,
    output_size: Option<usize>,
) -> Result<(CountTensor<'a>, usize)> {
    let Layout { dtype, sizes, numel, .. } = *counts.layout;
    ensure!(sizes.len() == 1, Shape, "repeats", "must have 1 dim, but has {}", sizes.len());
    let last = numel.saturating_sub(1);
    ensure!(
        dtype != DType::I32 || i32::try_from(last).is_ok(),
        Overflow,
        "repeats",
        "index {last} does not fit i32"
    );
    let (counts, total) = sum(context, counts)?;
    check_output_size(total, output_size)?;
    check_allocation(context.allocation_limit(), total as u128 * dtype.size() as u128, "repeats")?;
    Ok((counts, total))
}

fn write_indices(
    context: &Context,
    counts: Input<'_>,
    output_size: Option<usize>,
    mut out: Destination<'_>,
) -> Result<()> {
    named("repeat_indices", || {
        let (checked, total) = check_indices(context, counts, output_size)?;
        out.write(context.allocation_limit(), Wanted::new(counts.layout.dtype, &[total]), [counts], |out| {
            record!(
                context, "repeat_indices", counts.layout => counts.layout,
                counts = typical_counts(counts, total).0, density = typical_counts(counts, total).1
            );
            match context.engine() {
                _ if total == 0 => {}
                Some(engine) => execute::repeat::indices(engine, checked, out),
                None => reference::repeat_indices(counts, out),
            }
        })
    })
}

/// A checked call of [`repeat_interleave`].
pub(super) struct Repetition<'a> {
    pub sizes: Shape,
    x: Input<'a>,
    dim: Option<usize>,
    given: Given<'a>,
    counts: Checked<'a>,
}

impl<'a> Repetition<'a> {
    pub(super) fn check(
        context: &Context,
        x: Input<'a>,
        Repeats(given): Repeats<'a>,
        dim: Option<isize>,
        output_size: Option<usize>,
    ) -> Result<Self> {
        let rank = x.layout.sizes.len();
        ensure!(
            rank > 0 || dim.is_none(),
            Dim,
            "dim",
            "{} is given, but x has no dims",
            dim.unwrap_or(0)
        );
        let dim = dim.map(|dim| wrap_dim(dim, rank, "dim")).transpose()?;
        let mut sizes = if dim.is_some() { x.layout.sizes } else { Shape::new(&[x.layout.numel])? };
        let slices = sizes[dim.unwrap_or(0)];
        let repeated = |count: usize| {
            let too_many =
                || error!(Overflow, "repeats", "{slices} slices times {count} is too large");
            slices
                .checked_mul(count)
                .map(|total| (Checked::Same(count), total))
                .ok_or_else(too_many)
        };
        let (counts, total) = match given {
            Given::Same(count) => repeated(count)?,
            Given::Each(counts) => {
                let Layout { sizes, numel, .. } = *counts.layout;
                let fits = sizes.len() <= 1 && (numel == 1 || numel == slices);
                ensure!(
                    fits,
                    Shape,
                    "repeats",
                    "has sizes {sizes:?}, but must have 1 count or {slices}"
                );
                let (counts, sum) = sum(context, counts)?;
                if numel == 1 { repeated(sum)? } else { (Checked::Each(counts), sum) }
            }
        };
        check_output_size(total, output_size)?;
        sizes.as_mut()[dim.unwrap_or(0)] = total;
        sizes.check_count("repeats")?;
        Ok(Self { sizes, x, dim, given, counts })
    }

    fn write(&self, context: &Context, mut out: Destination<'_>) -> Result<()> {
        let Self { x, dim, .. } = *self;
        let counts = if let Given::Each(counts) = self.given { Some(counts) } else { None };
        out.write(context.allocation_limit(), Wanted::new(x.layout.dtype, &self.sizes), counts.into_iter().chain([x]), |out| {
            let (repeats, typical) = match self.counts {
                Checked::Same(count) => (Some(count), None),
                Checked::Each(counts) => (
                    None,
                    context.recording.as_ref().map(
                        |_| typical_counts(counts.input, self.sizes[dim.unwrap_or(0)])
                    )
                ),
            };
            record!(
                context, "repeat_interleave", x.layout => x.layout, dim = dim, repeats = repeats,
                counts = typical.map(|typical| typical.0),
                density = typical.and_then(|typical| typical.1)
            );
            self.run(context, out);
        })
    }

    fn run(&self, context: &Context, out: Output<'_>) {
        let Self { x, dim, .. } = *self;
        move_elements(x.holds_bools, out, |out| match (context.engine(), self.counts) {
            (Some(engine), Checked::Same(count)) => {
                execute::copy::copy(
                    engine,
                    x.source,
                    out.target,
                    &self.nest(count, out.layout),
                    x.layout.dtype.size(),
                );
            }
            (Some(engine), Checked::Each(counts)) => {
                execute::repeat::values(engine, x, counts, dim, out)
            }
            (None, Checked::Same(count)) => {
                reference::repeat_values(x, std::iter::repeat(count as i64), dim, out)
            }
            (None, Checked::Each(counts)) => {
                reference::repeat_values(x, reference::counts(counts.input), dim, out)
            }
        });
    }

    /// The same count for all is a copy with one more loop, which stays in place in the source.
    fn nest(&self, count: usize, out: &Layout) -> NestBuf {
        let x = self.x.layout;
        let (mut nest, step) = (NestBuf::at(x.origin, out.origin), out.step(self.dim.unwrap_or(0)));
        nest.push(count, 0, step);
        // A step of a loop with one iteration may wrap, but is never used.
        let mut slice_step = step.wrapping_mul(count as isize);
        for (dim, &size) in x.sizes.iter().enumerate().rev() {
            if self.dim.is_none_or(|repeated| repeated == dim) {
                nest.push(size, x.step(dim), slice_step);
                slice_step = slice_step.wrapping_mul(size as isize);
            } else {
                nest.push(size, x.step(dim), out.step(dim));
            }
        }
        nest
    }
}
