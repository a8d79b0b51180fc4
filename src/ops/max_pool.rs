//! The greatest element under a sliding window.

use super::{allocated, check_has_values};
use crate::context::Context;
use crate::dtype::DType;
use crate::error::{Result, ensure, error, named};
use crate::execute::pool::max_pool;
use crate::execute::{self, for_each_slab};
use crate::plan::pool::Sliding;
use crate::reference;
use crate::tensor::{Destination, Input, Output, Storage, StorageMut, Tensor, TensorBase, Wanted};

/// The window of a pooling, with PyTorch's meanings. Each pair is for the height and the width.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Pooling {
    /// The elements in a window.
    pub kernel_size: [usize; 2],
    /// How far the window moves.
    pub stride: [usize; 2],
    /// How far it may reach past each edge: at most half of the kernel.
    pub padding: [usize; 2],
    /// The spacing of its elements.
    pub dilation: [usize; 2],
    /// Whether a last window that is only partly inside counts too.
    pub ceil_mode: bool,
}

impl Pooling {
    /// Square windows that do not overlap. [`max_pool2d`] has an example.
    pub const fn square(size: usize) -> Self {
        Self {
            kernel_size: [size; 2],
            stride: [size; 2],
            padding: [0; 2],
            dilation: [1; 2],
            ceil_mode: false,
        }
    }

    /// How the window slides along a dim of `size`, and how many places it has there.
    fn along(&self, dim: usize, size: usize) -> Result<(Sliding, usize)> {
        let sliding = Sliding {
            kernel: self.kernel_size[dim],
            stride: self.stride[dim],
            padding: self.padding[dim],
            dilation: self.dilation[dim],
        };
        let Sliding { kernel, stride, padding, dilation } = sliding;
        for (name, value) in [("kernel_size", kernel), ("stride", stride), ("dilation", dilation)] {
            ensure!(
                (1..=i32::MAX as usize).contains(&value),
                InvalidArgument,
                name,
                "must be from 1 to 2^31 - 1, got {value}"
            );
        }
        ensure!(
            padding <= kernel / 2,
            InvalidArgument,
            "padding",
            "{padding} is more than half of the kernel's {kernel}"
        );
        let reach = (kernel - 1).saturating_mul(dilation).saturating_add(1);
        let room =
            (size + 2 * padding + if self.ceil_mode { stride - 1 } else { 0 }).checked_sub(reach);
        let last = room.ok_or_else(|| {
            error!(Shape, "x", "has a size of {size}, too small for a window of {reach}")
        })? / stride;
        // A window may not start in the padding after the input.
        Ok((sliding, last + usize::from(!self.ceil_mode || last * stride < size + padding)))
    }
}

/// The greatest element of each window over the last two dims of `[C, H, W]` or `[N, C, H, W]`.
///
/// A NaN beats any number. The result is channels-last if `x` is.
///
/// ```
/// use laneops::{Context, Pooling, TensorView};
///
/// let x = TensorView::new(&[1.0f32, 5.0, 2.0, 0.0, 3.0, 4.0, 8.0, 8.0], &[1, 2, 4])?;
/// let y = laneops::max_pool2d(&Context::default(), &x, &Pooling::square(2))?;
/// assert_eq!(y.as_slice::<f32>()?, [5.0, 8.0]);
/// # Ok::<(), laneops::Error>(())
/// ```
pub fn max_pool2d(
    context: &Context,
    x: &TensorBase<impl Storage>,
    pooling: &Pooling,
) -> Result<Tensor> {
    allocated(None, |out| pool(context, x.input(), pooling, out, None))
}

/// [`max_pool2d`] into `out`, which has the dtype of `x`.
///
/// ```
/// use laneops::{Context, Pooling, TensorView, TensorViewMut};
///
/// let x = TensorView::new(&[1, 2, 3, 4], &[1, 2, 2])?;
/// let mut result = [0; 1];
/// let mut out = TensorViewMut::new(&mut result, &[1, 1, 1])?;
/// laneops::max_pool2d_out(&Context::default(), &x, &Pooling::square(2), &mut out)?;
/// assert_eq!(result, [4]);
/// # Ok::<(), laneops::Error>(())
/// ```
pub fn max_pool2d_out(
    context: &Context,
    x: &TensorBase<impl Storage>,
    pooling: &Pooling,
    out: &mut TensorBase<impl StorageMut>,
) -> Result<()> {
    pool(context, x.input(), pooling, out.destination(), None)
}

/// [`max_pool2d`], and where each maximum lies as an i64 `row * W + column`. That is the first of
/// equal maxima, or the last NaN.
///
/// ```
/// use laneops::{Context, Pooling, TensorView};
///
/// let x = TensorView::new(&[1.0f32, 5.0, 2.0, 0.0, 3.0, 4.0, 8.0, 8.0], &[1, 2, 4])?;
/// let (_, indices) =
///     laneops::max_pool2d_with_indices(&Context::default(), &x, &Pooling::square(2))?;
/// assert_eq!(indices.as_slice::<i64>()?, [1, 6]);
/// # Ok::<(), laneops::Error>(())
/// ```
pub fn max_pool2d_with_indices(
    context: &Context,
    x: &TensorBase<impl Storage>,
    pooling: &Pooling,
) -> Result<(Tensor, Tensor)> {
    let mut indices = None;
    let values = allocated(None, |out| {
        pool(
            context,
            x.input(),
            pooling,
            out,
            Some(Destination::New { dtype: None, layout: None, tensor: &mut indices }),
        )
    })?;
    Ok((values, indices.expect("an operator that succeeds has made its results")))
}

/// [`max_pool2d_with_indices`] into `out`, which has the dtype of `x`, and `indices`, which is i64.
///
/// ```
/// use laneops::{Context, Pooling, TensorView, TensorViewMut};
///
/// let x = TensorView::new(&[1, 9, 3, 4], &[1, 2, 2])?;
/// let (context, mut maximum, mut index) = (Context::default(), [0], [0i64]);
/// let mut out = TensorViewMut::new(&mut maximum, &[1, 1, 1])?;
/// let mut indices = TensorViewMut::new(&mut index, &[1, 1, 1])?;
/// let pooling = Pooling::square(2);
/// laneops::max_pool2d_with_indices_out(&context, &x, &pooling, &mut out, &mut indices)?;
/// assert_eq!((maximum, index), ([9], [1]));
/// # Ok::<(), laneops::Error>(())
/// ```
pub fn max_pool2d_with_indices_out(
    context: &Context,
    x: &TensorBase<impl Storage>,
    pooling: &Pooling,
    out: &mut TensorBase<impl StorageMut>,
    indices: &mut TensorBase<impl StorageMut>,
) -> Result<()> {
    pool(context, x.input(), pooling, out.destination(), Some(indices.destination()))
}

fn pool(
    context: &Context,
    x: Input<'_>,
    pooling: &Pooling,
    mut out: Destination<'_>,
    indices: Option<Destination<'_>>,
) -> Result<()> {
    let name = if indices.is_some() { "max_pool2d_with_indices" } else { "max_pool2d" };
    named(name, || {
        let (dtype, mut sizes, limit) =
            (x.layout.dtype, x.layout.sizes, context.allocation_limit());
        check_has_values(dtype, "x")?;
        ensure!(dtype != DType::Bool, DType, "x", "is bool, but must be a number");
        let ([_, _, height, width] | [_, height, width]) = sizes.as_mut() else {
            return Err(error!(
                Shape,
                "x",
                "must have 3 or 4 dims, but has {}",
                x.layout.sizes.len()
            ));
        };
        ensure!(
            *height > 0 && *width > 0,
            Shape,
            "x",
            "has a height of {height} and a width of {width}"
        );
        let ((rows, down), (columns, across)) =
            (pooling.along(0, *height)?, pooling.along(1, *width)?);
        (*height, *width) = (down, across);
        let (wanted, window) = (Wanted::image_like(x, &sizes), [rows, columns]);
        let Some(indices) = indices else {
            return out.write(limit, wanted, [x], |out| {
                run(context, name, x, pooling, window, out, None)
            });
        };
        Destination::write_both(
            (out, indices),
            limit,
            [wanted, Wanted { dtype: DType::I64, ..wanted }],
            x,
            |[out, indices]| run(context, name, x, pooling, window, out, Some(indices)),
        )
    })
}

fn run<'a>(
    context: &Context,
    name: &'static str,
    x: Input<'_>,
    pooling: &Pooling,
    window: [Sliding; 2],
    out: Output<'a>,
    indices: Option<Output<'a>>,
) {
    let Pooling { kernel_size, stride, padding, dilation, ceil_mode } = *pooling;
    record!(
        context, name, x.layout => out.layout, kernel_size = kernel_size, stride = stride,
        padding = padding, dilation = dilation, ceil_mode = ceil_mode
    );
    match context.engine() {
        _ if out.layout.numel == 0 => {}
        Some(engine) => share(engine, x, window, out, indices),
        None => reference::max_pool(x, pooling, out, indices),
    }
}

/// Threads take slabs of both results, where those are cut alike.
fn share<'a>(
    engine: execute::Engine<'_>,
    x: Input<'_>,
    window: [Sliding; 2],
    out: Output<'a>,
    indices: Option<Output<'a>>,
) {
    let (height, work) = (
        x.layout.sizes.len() - 2,
        (x.layout.bytes().saturating_mul(4), engine.profile.parallel_copy_bytes),
    );
    let slab = |engine: execute::Engine<'_>,
                slab: execute::Slab,
                out: Output<'_>,
                indices: Option<Output<'_>>| {
        let first_row =
            slab.as_ref().filter(|slab| slab.0 == height).map_or(0, |slab| slab.1.start);
        x.with_part(slab.filter(|slab| slab.0 < height), |x| {
            max_pool(engine, x, window, first_row, out, indices)
        });
    };
    match indices {
        None => for_each_slab(
            engine,
            out,
            work,
            usize::MAX,
            |dim| dim <= height,
            |engine, part, out| slab(engine, part, out, None),
        ),
        Some(indices) => execute::for_each_slab_of(
            engine,
            [out, indices],
            work,
            usize::MAX,
            |dim| dim <= height,
            |engine, part, [out, indices]| {
                slab(engine, part, out, Some(indices));
            },
        ),
    }
}
