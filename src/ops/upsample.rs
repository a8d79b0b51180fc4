//! Resizes images to the nearest pixel.

use arrayvec::ArrayVec;
use laneops_simd::Axis;

use super::{allocated, move_elements};
use crate::context::Context;
use crate::error::{Result, ensure, error, named};
use crate::execute::gather::{BATCH, Gatherer};
use crate::execute::{self, Engine, for_each_slab};
use crate::plan::NestBuf;
use crate::reference;
use crate::tensor::{Destination, Input, Output, Storage, StorageMut, Tensor, TensorBase, Wanted};

/// The height and the width that an image is resized to.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub enum Resize {
    /// These sizes.
    To([usize; 2]),
    /// Its own sizes times these factors, rounded down.
    By([f64; 2]),
}

/// Resizes the last two dims of `x`, as `torch.nn.functional.interpolate` does by default.
///
/// Pixel `i` of the result is pixel `floor(i * ratio)` of `x`, computed in `f32`, where the ratio
/// is one over the factor, or the old size over the new. The result is channels-last if `x` is.
///
/// ```
/// use laneops::{Context, Resize, TensorView};
///
/// let x = TensorView::new(&[1, 2], &[1, 2])?;
/// let y = laneops::upsample_nearest2d(&Context::default(), &x, Resize::By([2.0, 1.5]))?;
/// assert_eq!(y.as_slice::<i32>()?, [1, 1, 2, 1, 1, 2]);
/// # Ok::<(), laneops::Error>(())
/// ```
pub fn upsample_nearest2d(
    context: &Context,
    x: &TensorBase<impl Storage>,
    resize: Resize,
) -> Result<Tensor> {
    allocated(None, |out| upsample(context, x.input(), resize, out))
}

/// [`upsample_nearest2d`] into `out`, which has the dtype of `x`.
///
/// ```
/// use laneops::{Context, Resize, TensorView, TensorViewMut};
///
/// let x = TensorView::new(&[1, 2], &[1, 2])?;
/// let mut result = [0; 4];
/// let mut out = TensorViewMut::new(&mut result, &[1, 4])?;
/// laneops::upsample_nearest2d_out(&Context::default(), &x, Resize::To([1, 4]), &mut out)?;
/// assert_eq!(result, [1, 1, 2, 2]);
/// # Ok::<(), laneops::Error>(())
/// ```
pub fn upsample_nearest2d_out(
    context: &Context,
    x: &TensorBase<impl Storage>,
    resize: Resize,
    out: &mut TensorBase<impl StorageMut>,
) -> Result<()> {
    upsample(context, x.input(), resize, out.destination())
}

/// How one dim is resized.
#[derive(Clone, Copy)]
struct Scaling {
    from: usize,
    to: usize,
    ratio: f32,
}

impl Scaling {
    fn source(self, index: usize) -> usize {
        match self.to {
            same if same == self.from => index,
            twice if twice == 2 * self.from => index / 2,
            _ => ((index as f32 * self.ratio) as usize).min(self.from - 1),
        }
    }

    /// How often each pixel is repeated, if that is the same for all. Rounding can prevent it.
    fn repeats(self) -> Option<usize> {
        let count = self.to / self.from;
        let starts_right = |pixel: usize| {
            self.source(pixel * count) == pixel && self.source(pixel * count + count - 1) == pixel
        };
        (count * self.from == self.to && (count <= 2 || (0..self.from).all(starts_right)))
            .then_some(count)
    }
}

fn upsample(
    context: &Context,
    x: Input<'_>,
    resize: Resize,
    mut out: Destination<'_>,
) -> Result<()> {
    named("upsample_nearest2d", || {
        let mut sizes = x.layout.sizes;
        let Some(image) = sizes.as_mut().last_chunk_mut::<2>() else {
            return Err(error!(
                Shape,
                "x",
                "needs at least 2 dims, but has {}",
                x.layout.sizes.len()
            ));
        };
        ensure!(!image.contains(&0), Shape, "x", "has a height and a width of {image:?}");
        let scalings = [0, 1].map(|dim| match (resize, image[dim]) {
            (Resize::To(size), from) => {
                Scaling { from, to: size[dim], ratio: from as f32 / size[dim] as f32 }
            }
            (Resize::By(factor), from) => Scaling {
                from,
                to: (from as f64 * factor[dim]) as usize,
                ratio: (1.0 / factor[dim]) as f32,
            },
        });
        let (size, factor, argument) = match resize {
            Resize::To(size) => (Some(size), None, "size"),
            Resize::By(factor) => (None, Some(factor), "scale_factor"),
        };
        *image = scalings.map(|scaling| scaling.to);
        ensure!(!image.contains(&0), InvalidArgument, argument, "{resize:?} leaves no pixels");
        sizes.check_count(argument)?;
        out.write(context.allocation_limit(), Wanted::image_like(x, &sizes), [x], |out| {
            record!(
                context, "upsample_nearest2d", x.layout => out.layout, size = size,
                scale_factor = factor
            );
            move_elements(x.holds_bools, out, |out| match context.engine() {
                Some(engine) => run(engine, x, scalings, out),
                None => reference::upsample(x, scalings.map(|scaling| scaling.ratio), out),
            });
        })
    })
}

/// The planes of about this much output are done together, and share their offsets.
const SLAB_BYTES: usize = 1 << 20;

/// The loops over all but the last two dims.
fn planes(x: Input<'_>, out: &Output<'_>) -> NestBuf {
    let mut nest = NestBuf::at(x.layout.origin, out.layout.origin);
    (0..x.layout.sizes.len() - 2)
        .for_each(|dim| nest.push(x.layout.sizes[dim], x.layout.step(dim), out.layout.step(dim)));
    nest
}

fn run(engine: Engine<'_>, x: Input<'_>, [rows, columns]: [Scaling; 2], out: Output<'_>) {
    let (h, size, bytes) = (x.layout.sizes.len() - 2, x.layout.dtype.size(), out.layout.bytes());
    if let (Some(down), Some(across)) = (rows.repeats(), columns.repeats()) {
        let mut nest = planes(x, &out);
        for (dim, count) in [(h, down), (h + 1, across)] {
            nest.push(count, 0, out.layout.step(dim));
            nest.push(
                x.layout.sizes[dim],
                x.layout.step(dim),
                out.layout.step(dim).wrapping_mul(count as isize),
            );
        }
        return execute::copy::copy(engine, x.source, out.target, &nest, size);
    }
    for_each_slab(
        engine,
        out,
        (bytes, engine.profile.parallel_copy_bytes),
        SLAB_BYTES,
        |dim| dim < h,
        |engine, slab, out| x.with_part(slab, |x| gather(engine, x, [rows, columns], out)),
    );
}

/// Gathers a batch of columns from a batch of rows at a time.
fn gather(engine: Engine<'_>, x: Input<'_>, [rows, columns]: [Scaling; 2], mut out: Output<'_>) {
    let (h, size) = (x.layout.sizes.len() - 2, x.layout.dtype.size());
    let [down, across] = [h, h + 1].map(|dim| Axis {
        len: x.layout.sizes[dim],
        source: x.layout.step(dim),
        target: out.layout.step(dim),
    });
    let batch = |scaling: Scaling, axis: Axis, first: usize| {
        (first..scaling.to.min(first + BATCH))
            .map(move |to| scaling.source(to) as isize * axis.source)
    };
    for row in (0..rows.to).step_by(BATCH) {
        let offsets: ArrayVec<_, BATCH> = batch(rows, down, row).collect();
        for column in (0..columns.to).step_by(BATCH) {
            let (slice, target) = (planes(x, &out), out.target.reborrow());
            let mut gatherer = Gatherer::new(engine, x.source, target, slice, across, size);
            batch(columns, across, column).for_each(|offset| gatherer.push(offset));
            let first = row as isize * down.target + column as isize * across.target;
            gatherer.write_rows(&offsets, first, down.target);
        }
    }
}
