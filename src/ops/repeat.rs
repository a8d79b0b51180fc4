//! Repeats indices or slices.

use super::{check_same_dtype, move_elements, wrap_dim};
use crate::context::Context;
use crate::dtype::DType;
use crate::error::{Result, ensure, error, named};
use crate::plan::{self, Walk};
use crate::reference;
use crate::tensor::{
    Input, Layout, Output, Resizable, Shape, Storage, StorageMut, Tensor, TensorBase,
};

/// How often to repeat each slice. It converts from a `usize` for all of them, and from a
/// reference to an i32 or i64 tensor: of one count for all, or of one count per slice.
#[derive(Clone, Copy, Debug)]
pub struct Repeats<'a>(Counts<'a>);

#[derive(Clone, Copy, Debug)]
enum Counts<'a> {
    Same(usize),
    Each(Input<'a>),
}

impl From<usize> for Repeats<'_> {
    fn from(count: usize) -> Self {
        Self(Counts::Same(count))
    }
}

impl<'a, S: Storage> From<&'a TensorBase<S>> for Repeats<'a> {
    fn from(counts: &'a TensorBase<S>) -> Self {
        Self(Counts::Each(counts.input()))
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
    named("repeat_indices", || {
        let total = check_indices(context, repeats.input(), output_size)?;
        Tensor::written(context, Layout::contiguous(repeats.dtype(), &[total])?, |out| {
            write_indices(context, repeats.input(), out)
        })
    })
}

/// [`repeat_indices`] into `out`, which has the dtype of `repeats`.
pub fn repeat_indices_out(
    context: &Context,
    repeats: &TensorBase<impl Storage>,
    output_size: Option<usize>,
    out: &mut TensorBase<impl StorageMut>,
) -> Result<()> {
    named("repeat_indices", || {
        let (counts, out) = (repeats.input(), out.resizable());
        let total = check_indices(context, counts, output_size)?;
        check_same_dtype(counts, out.layout)?;
        write_indices(context, counts, out.resize(context, &[total], &[counts])?);
        Ok(())
    })
}

/// Repeats each slice of `x` along `dim`, as [`Repeats`] says. Without a dim, `x` is flattened first.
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
        let repetition = Repetition::check(context, x.input(), repeats.into(), dim, output_size)?;
        Tensor::written(context, Layout::contiguous(x.dtype(), &repetition.sizes)?, |out| {
            repetition.run(context, out)
        })
    })
}

/// [`repeat_interleave`] into `out`, which has the dtype of `x`.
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
            .write_into(context, out.resizable())
    })
}

/// Checks the counts and adds them up.
fn sum(context: &Context, counts: Input<'_>) -> Result<usize> {
    let Layout { dtype, numel, .. } = *counts.layout;
    ensure!(
        matches!(dtype, DType::I32 | DType::I64),
        DType,
        "repeats",
        "is {dtype}, but must be i32 or i64"
    );
    // Fewer than 2^32 counts below 2^31 are not negative and cannot overflow.
    let tally = context.engine().map(|engine| plan::repeat::tally(engine, counts));
    let sum = match tally.filter(|tally| tally.union >> 31 == 0 && u32::try_from(numel).is_ok()) {
        Some(tally) => u128::from(tally.sum),
        None => reference::counts(counts).enumerate().try_fold(0, |sum, (position, count)| {
            ensure!(
                count >= 0,
                InvalidArgument,
                "repeats",
                "count {count} at position {position} is negative"
            );
            Ok(sum + count as u128)
        })?,
    };
    ensure!(sum <= isize::MAX as u128, Overflow, "repeats", "the sum {sum} is too large");
    Ok(sum as usize)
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

/// Returns the number of indices.
pub(super) fn check_indices(
    context: &Context,
    counts: Input<'_>,
    output_size: Option<usize>,
) -> Result<usize> {
    let Layout { dtype, sizes, numel, .. } = *counts.layout;
    ensure!(sizes.len() == 1, Shape, "repeats", "must have 1 dim, but has {}", sizes.len());
    let last = numel.saturating_sub(1);
    ensure!(
        dtype != DType::I32 || i32::try_from(last).is_ok(),
        Overflow,
        "repeats",
        "index {last} does not fit i32"
    );
    let total = sum(context, counts)?;
    check_output_size(total, output_size)?;
    context.check_allocation(total as u128 * dtype.size() as u128, "repeats")?;
    Ok(total)
}

fn write_indices(context: &Context, counts: Input<'_>, out: Output<'_>) {
    match context.engine() {
        _ if out.layout.numel == 0 => {}
        Some(engine) => plan::repeat::indices(engine, counts, out),
        None => reference::repeat_indices(counts, out),
    }
}

/// A checked call of [`repeat_interleave`].
pub(super) struct Repetition<'a> {
    pub sizes: Shape,
    x: Input<'a>,
    dim: Option<usize>,
    given: Counts<'a>,
    /// Like `given`, but a single count is always [`Counts::Same`].
    counts: Counts<'a>,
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
            slices.checked_mul(count).map(|total| (Counts::Same(count), total)).ok_or_else(too_many)
        };
        let (counts, total) = match given {
            Counts::Same(count) => repeated(count)?,
            Counts::Each(counts) => {
                let Layout { sizes, numel, .. } = *counts.layout;
                let fits = sizes.len() <= 1 && (numel == 1 || numel == slices);
                ensure!(
                    fits,
                    Shape,
                    "repeats",
                    "has sizes {sizes:?}, but must have 1 count or {slices}"
                );
                let sum = sum(context, counts)?;
                if numel == 1 { repeated(sum)? } else { (given, sum) }
            }
        };
        check_output_size(total, output_size)?;
        sizes.as_mut()[dim.unwrap_or(0)] = total;
        Ok(Self { sizes: sizes.checked("repeats")?, x, dim, given, counts })
    }

    fn write_into(&self, context: &Context, out: Resizable<'_>) -> Result<()> {
        check_same_dtype(self.x, out.layout)?;
        let inputs = match self.given {
            Counts::Same(_) => &[self.x][..],
            Counts::Each(counts) => &[self.x, counts],
        };
        self.run(context, out.resize(context, &self.sizes, inputs)?);
        Ok(())
    }

    fn run(&self, context: &Context, out: Output<'_>) {
        let Self { x, dim, .. } = *self;
        move_elements(x, out, |out| match (context.engine(), self.counts) {
            (Some(engine), Counts::Same(count)) => {
                plan::copy::copy(
                    engine,
                    x.source,
                    out.target,
                    &mut self.walk(count, out.layout),
                    x.layout.dtype.size(),
                );
            }
            (Some(engine), Counts::Each(counts)) => {
                plan::repeat::values(engine, x, counts, dim, out)
            }
            (None, Counts::Same(count)) => {
                reference::repeat_values(x, std::iter::repeat(count as i64), dim, out)
            }
            (None, Counts::Each(counts)) => {
                reference::repeat_values(x, reference::counts(counts), dim, out)
            }
        });
    }

    /// The same count for all is a copy with one more loop, which stays in place in the source.
    fn walk(&self, count: usize, out: &Layout) -> Walk {
        let x = self.x.layout;
        let (mut walk, step) = (Walk::at(x.origin, out.origin), out.step(self.dim.unwrap_or(0)));
        walk.push(count, 0, step);
        // A step of a loop with one turn may wrap, but is never used.
        let mut slice_step = step.wrapping_mul(count as isize);
        for (dim, &size) in x.sizes.iter().enumerate().rev() {
            if self.dim.is_none_or(|repeated| repeated == dim) {
                walk.push(size, x.step(dim), slice_step);
                slice_step = slice_step.wrapping_mul(size as isize);
            } else {
                walk.push(size, x.step(dim), out.step(dim));
            }
        }
        walk
    }
}
