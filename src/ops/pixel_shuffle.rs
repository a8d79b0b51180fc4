//! Moves blocks of pixels between the channel dim and the two spatial dims.

use super::{allocated, move_elements};
use crate::context::Context;
use crate::error::{Result, ensure, error, named};
use crate::plan::NestBuf;
use crate::tensor::{
    Destination, Input, Layout, Shape, Storage, StorageMut, Tensor, TensorBase, Wanted,
};
use crate::{execute, reference};

/// Which channel holds row `i` and column `j` of a block of side `r`, for channel `c` of `C`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum BlockOrder {
    /// `(i * r + j) * C + c`: ONNX's default mode.
    #[default]
    Dcr,
    /// `(c * r + i) * r + j`: the order of [`pixel_shuffle`].
    Crd,
}

/// Turns `[.., C * r * r, H, W]` into `[.., C, H * r, W * r]`, where `r` is `factor`.
///
/// `out[.., c, h * r + i, w * r + j]` is `x[.., (c * r + i) * r + j, h, w]`. The result is
/// channels-last if `x` is.
///
/// ```
/// use laneops::{Context, TensorView};
///
/// let x = TensorView::new(&[1u8, 2, 3, 4, 5, 6, 7, 8], &[4, 1, 2])?;
/// let y = laneops::pixel_shuffle(&Context::new()?, &x, 2)?;
/// assert_eq!(y.sizes(), [1, 2, 4]);
/// assert_eq!(y.as_slice::<u8>()?, [1, 3, 2, 4, 5, 7, 6, 8]);
/// # Ok::<(), laneops::Error>(())
/// ```
pub fn pixel_shuffle(
    context: &Context,
    x: &TensorBase<impl Storage>,
    factor: usize,
) -> Result<Tensor> {
    allocated(None, |out| Shuffle::pixel_shuffle(factor).run(context, x.input(), out))
}

/// [`pixel_shuffle`] into `out`, which has the dtype of `x`.
///
/// ```
/// use laneops::{Context, TensorView, TensorViewMut};
///
/// let x = TensorView::new(&[1, 2, 3, 4], &[4, 1, 1])?;
/// let mut result = [0; 4];
/// let mut out = TensorViewMut::new(&mut result, &[1, 2, 2])?;
/// laneops::pixel_shuffle_out(&Context::default(), &x, 2, &mut out)?;
/// assert_eq!(result, [1, 2, 3, 4]);
/// # Ok::<(), laneops::Error>(())
/// ```
pub fn pixel_shuffle_out(
    context: &Context,
    x: &TensorBase<impl Storage>,
    factor: usize,
    out: &mut TensorBase<impl StorageMut>,
) -> Result<()> {
    Shuffle::pixel_shuffle(factor).run(context, x.input(), out.destination())
}

/// The inverse of [`pixel_shuffle`]. `factor` must divide the height and the width.
///
/// ```
/// use laneops::{Context, TensorView};
///
/// let x = TensorView::new(&[1u8, 3, 2, 4, 5, 7, 6, 8], &[1, 2, 4])?;
/// let y = laneops::pixel_unshuffle(&Context::new()?, &x, 2)?;
/// assert_eq!(y.as_slice::<u8>()?, [1, 2, 3, 4, 5, 6, 7, 8]);
/// # Ok::<(), laneops::Error>(())
/// ```
pub fn pixel_unshuffle(
    context: &Context,
    x: &TensorBase<impl Storage>,
    factor: usize,
) -> Result<Tensor> {
    allocated(None, |out| Shuffle::pixel_unshuffle(factor).run(context, x.input(), out))
}

/// [`pixel_unshuffle`] into `out`, which has the dtype of `x`.
///
/// ```
/// use laneops::{Context, TensorView, TensorViewMut};
///
/// let x = TensorView::new(&[1, 2, 3, 4], &[1, 2, 2])?;
/// let mut result = [0; 4];
/// let mut out = TensorViewMut::new(&mut result, &[4, 1, 1])?;
/// laneops::pixel_unshuffle_out(&Context::default(), &x, 2, &mut out)?;
/// assert_eq!(result, [1, 2, 3, 4]);
/// # Ok::<(), laneops::Error>(())
/// ```
pub fn pixel_unshuffle_out(
    context: &Context,
    x: &TensorBase<impl Storage>,
    factor: usize,
    out: &mut TensorBase<impl StorageMut>,
) -> Result<()> {
    Shuffle::pixel_unshuffle(factor).run(context, x.input(), out.destination())
}

/// ONNX's `DepthToSpace`: [`pixel_shuffle`] with a choice of channel order.
///
/// ```
/// use laneops::{BlockOrder, Context, TensorView};
///
/// let x = TensorView::new(&[1u8, 2, 3, 4, 5, 6, 7, 8], &[8, 1, 1])?;
/// let y = laneops::depth_to_space(&Context::new()?, &x, 2, BlockOrder::Dcr)?;
/// assert_eq!(y.as_slice::<u8>()?, [1, 3, 5, 7, 2, 4, 6, 8]);
/// # Ok::<(), laneops::Error>(())
/// ```
pub fn depth_to_space(
    context: &Context,
    x: &TensorBase<impl Storage>,
    block: usize,
    mode: BlockOrder,
) -> Result<Tensor> {
    allocated(None, |out| Shuffle::depth_to_space(block, mode).run(context, x.input(), out))
}

/// [`depth_to_space`] into `out`, which has the dtype of `x`.
///
/// ```
/// use laneops::{BlockOrder, Context, TensorView, TensorViewMut};
///
/// let x = TensorView::new(&[1, 2, 3, 4], &[4, 1, 1])?;
/// let mut result = [0; 4];
/// let mut out = TensorViewMut::new(&mut result, &[1, 2, 2])?;
/// laneops::depth_to_space_out(&Context::default(), &x, 2, BlockOrder::Dcr, &mut out)?;
/// assert_eq!(result, [1, 2, 3, 4]);
/// # Ok::<(), laneops::Error>(())
/// ```
pub fn depth_to_space_out(
    context: &Context,
    x: &TensorBase<impl Storage>,
    block: usize,
    mode: BlockOrder,
    out: &mut TensorBase<impl StorageMut>,
) -> Result<()> {
    Shuffle::depth_to_space(block, mode).run(context, x.input(), out.destination())
}

/// The inverse of [`depth_to_space`]. ONNX's `SpaceToDepth` is the mode [`BlockOrder::Dcr`].
///
/// ```
/// use laneops::{BlockOrder, Context, TensorView};
///
/// let x = TensorView::new(&[1u8, 3, 5, 7, 2, 4, 6, 8], &[2, 2, 2])?;
/// let y = laneops::space_to_depth(&Context::new()?, &x, 2, BlockOrder::Dcr)?;
/// assert_eq!(y.as_slice::<u8>()?, [1, 2, 3, 4, 5, 6, 7, 8]);
/// # Ok::<(), laneops::Error>(())
/// ```
pub fn space_to_depth(
    context: &Context,
    x: &TensorBase<impl Storage>,
    block: usize,
    mode: BlockOrder,
) -> Result<Tensor> {
    allocated(None, |out| Shuffle::space_to_depth(block, mode).run(context, x.input(), out))
}

/// [`space_to_depth`] into `out`, which has the dtype of `x`.
///
/// ```
/// use laneops::{BlockOrder, Context, TensorView, TensorViewMut};
///
/// let x = TensorView::new(&[1, 2, 3, 4], &[1, 2, 2])?;
/// let mut result = [0; 4];
/// let mut out = TensorViewMut::new(&mut result, &[4, 1, 1])?;
/// laneops::space_to_depth_out(&Context::default(), &x, 2, BlockOrder::Dcr, &mut out)?;
/// assert_eq!(result, [1, 2, 3, 4]);
/// # Ok::<(), laneops::Error>(())
/// ```
pub fn space_to_depth_out(
    context: &Context,
    x: &TensorBase<impl Storage>,
    block: usize,
    mode: BlockOrder,
    out: &mut TensorBase<impl StorageMut>,
) -> Result<()> {
    Shuffle::space_to_depth(block, mode).run(context, x.input(), out.destination())
}

/// One of the four operators.
#[derive(Clone, Copy)]
pub(super) struct Shuffle {
    operator: &'static str,
    argument: &'static str,
    side: usize,
    order: BlockOrder,
    to_space: bool,
}

impl Shuffle {
    pub(super) fn pixel_shuffle(side: usize) -> Self {
        Self {
            operator: "pixel_shuffle",
            argument: "factor",
            side,
            order: BlockOrder::Crd,
            to_space: true,
        }
    }

    pub(super) fn pixel_unshuffle(side: usize) -> Self {
        Self { operator: "pixel_unshuffle", to_space: false, ..Self::pixel_shuffle(side) }
    }

    pub(super) fn depth_to_space(side: usize, order: BlockOrder) -> Self {
        Self { operator: "depth_to_space", argument: "block", side, order, to_space: true }
    }

    pub(super) fn space_to_depth(side: usize, order: BlockOrder) -> Self {
        Self { operator: "space_to_depth", to_space: false, ..Self::depth_to_space(side, order) }
    }

    /// The shuffle within `tensor_to_image`.
    pub(super) fn upscale(side: usize) -> Self {
        Self { argument: "upscale", ..Self::pixel_shuffle(side) }
    }

    pub(super) fn shape(self, sizes: &[usize]) -> Result<Shape> {
        named(self.operator, || {
            let mut shape = Shape::new(sizes)?;
            self.resize(sizes, &mut shape)?;
            Ok(shape)
        })
    }

    /// Turns `shape`, a copy of the input's `sizes`, into the result's.
    #[inline(always)]
    fn resize(self, sizes: &[usize], shape: &mut Shape) -> Result<()> {
        let Self { argument, side, .. } = self;
        let [.., channels, height, width] = *sizes else {
            return Err(error!(Shape, "x", "needs at least 3 dims, but has {}", sizes.len()));
        };
        ensure!(side >= 1, InvalidArgument, argument, "must be at least 1, got 0");
        let too_large =
            move || error!(Overflow, argument, "{side} is too large for sizes {sizes:?}");
        let times = |size: usize, factor: usize| size.checked_mul(factor).ok_or_else(too_large);
        let area = times(side, side)?;
        let image = if self.to_space {
            ensure!(
                channels % area == 0,
                Shape,
                "x",
                "{channels} channels do not divide by {argument} {side} squared"
            );
            [channels / area, times(height, side)?, times(width, side)?]
        } else {
            ensure!(
                height % side == 0 && width % side == 0,
                Shape,
                "x",
                "height {height} and width {width} must divide by {argument} {side}"
            );
            [times(channels, area)?, height / side, width / side]
        };
        shape.as_mut()[sizes.len() - 3..].copy_from_slice(&image);
        shape.check_count(argument)
    }

    fn run(self, context: &Context, x: Input<'_>, mut out: Destination<'_>) -> Result<()> {
        named(self.operator, || {
            let (mut sizes, is_dcr) = (x.layout.sizes, self.order == BlockOrder::Dcr);
            self.resize(&x.layout.sizes, &mut sizes)?;
            out.write(context.allocation_limit(), Wanted::image_like(x, &sizes), [x], |out| {
                let (factor, block) = if self.argument == "factor" {
                    (Some(self.side), None)
                } else {
                    (None, Some(self.side))
                };
                record!(
                    context, self.operator, x.layout => out.layout, factor = factor, block = block,
                    mode = block.map(|_| if is_dcr { "DCR" } else { "CRD" })
                );
                move_elements(x.holds_bools, out, |out| match context.engine() {
                    Some(engine) => {
                        let nest = &mut NestBuf::at(x.layout.origin, out.layout.origin);
                        self.add_loops(x.layout, out.layout, nest);
                        execute::copy::copy(
                            engine,
                            x.source,
                            out.target,
                            nest,
                            x.layout.dtype.size(),
                        );
                    }
                    None => reference::shuffle(x, self.side, is_dcr, self.to_space, out),
                });
            })
        })
    }

    /// Both sides as `[.., c, h, i, w, j]`.
    #[inline(always)]
    fn add_loops(self, x: &Layout, out: &Layout, nest: &mut NestBuf) {
        let (deep, wide) = if self.to_space { (x, out) } else { (out, x) };
        let (side, rank) = (self.side, x.sizes.len());
        let [c, h, w] = [rank - 3, rank - 2, rank - 1];
        let [deep_c, deep_h, deep_w] = [deep.step(c), deep.step(h), deep.step(w)];
        let [wide_c, wide_h, wide_w] = [wide.step(c), wide.step(h), wide.step(w)];
        // A step of a loop with one iteration may wrap, but is never used.
        let times = |step: isize, iterations: usize| step.wrapping_mul(iterations as isize);
        let (per_channel, per_column) = match self.order {
            BlockOrder::Crd => (times(deep_c, side * side), deep_c),
            BlockOrder::Dcr => (deep_c, times(deep_c, wide.sizes[c])),
        };
        for (len, in_deep, in_wide) in [
            (side, per_column, wide_w),
            (deep.sizes[w], deep_w, times(wide_w, side)),
            (side, times(per_column, side), wide_h),
            (deep.sizes[h], deep_h, times(wide_h, side)),
            (wide.sizes[c], per_channel, wide_c),
        ] {
            let (source, target) =
                if self.to_space { (in_deep, in_wide) } else { (in_wide, in_deep) };
            nest.push(len, source, target);
        }
        (0..c).rev().for_each(|batch| nest.push(x.sizes[batch], x.step(batch), out.step(batch)));
    }
}
