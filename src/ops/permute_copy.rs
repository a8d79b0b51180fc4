//! Reorders dims.

use super::{allocated, move_elements};
use crate::context::Context;
use crate::error::{Result, ensure, named};
use crate::plan::NestBuf;
use crate::tensor::{
    Destination, Input, Shape, Storage, StorageMut, Tensor, TensorBase, Wanted, dim_set, wrap_dim,
};
use crate::{execute, reference};

/// A contiguous copy of `x`, whose dim `i` is dim `dims[i]` of `x`. Negative dims count from the
/// end.
///
/// ```
/// use laneops::{Context, TensorView};
///
/// let x = TensorView::new(&[1, 2, 3, 4, 5, 6], &[2, 3])?;
/// let y = laneops::permute_copy(&Context::new()?, &x, &[1, 0])?;
/// assert_eq!(y.as_slice::<i32>()?, [1, 4, 2, 5, 3, 6]);
/// # Ok::<(), laneops::Error>(())
/// ```
pub fn permute_copy(
    context: &Context,
    x: &TensorBase<impl Storage>,
    dims: &[isize],
) -> Result<Tensor> {
    allocated(None, |out| permute(context, x.input(), dims, out))
}

/// [`permute_copy`] into `out`, which has the dtype of `x` and any layout.
///
/// ```
/// use laneops::{Context, TensorView, TensorViewMut};
///
/// let x = TensorView::new(&[1, 2, 3, 4], &[2, 2])?;
/// let mut result = [0; 4];
/// let mut out = TensorViewMut::new(&mut result, &[2, 2])?;
/// laneops::permute_copy_out(&Context::default(), &x, &[1, 0], &mut out)?;
/// assert_eq!(result, [1, 3, 2, 4]);
/// # Ok::<(), laneops::Error>(())
/// ```
pub fn permute_copy_out(
    context: &Context,
    x: &TensorBase<impl Storage>,
    dims: &[isize],
    out: &mut TensorBase<impl StorageMut>,
) -> Result<()> {
    permute(context, x.input(), dims, out.destination())
}

/// Appends the result's sizes to `permuted`, and `dims`, counted from the start, to `order`.
#[inline(always)]
fn check(sizes: &[usize], dims: &[isize], permuted: &mut Shape, order: &mut Shape) -> Result<()> {
    let rank = sizes.len();
    ensure!(
        dims.len() == rank,
        InvalidArgument,
        "dims",
        "{dims:?} must name each of {rank} dims once"
    );
    dim_set(dims, rank, "dims")?;
    for &dim in dims {
        let dim = wrap_dim(dim, rank, "dims")?;
        permuted.push(sizes[dim]);
        order.push(dim);
    }
    Ok(())
}

pub(super) fn shape(sizes: &[usize], dims: &[isize]) -> Result<Shape> {
    let mut shape = Shape::default();
    check(&Shape::new(sizes)?, dims, &mut shape, &mut Shape::default())?;
    Ok(shape)
}

fn permute(
    context: &Context,
    x: Input<'_>,
    dims: &[isize],
    mut out: Destination<'_>,
) -> Result<()> {
    named("permute_copy", || {
        let (mut sizes, mut order) = (Shape::default(), Shape::default());
        check(&x.layout.sizes, dims, &mut sizes, &mut order)?;
        out.write(context.allocation_limit(), Wanted::new(x.layout.dtype, &sizes), [x], |out| {
            record!(context, "permute_copy", x.layout => out.layout, dims = dims);
            move_elements(x.holds_bools, out, |out| {
                let Some(engine) = context.engine() else {
                    return reference::permute(x, &order, out);
                };
                let mut nest = NestBuf::at(x.layout.origin, out.layout.origin);
                for (to, &from) in order.iter().enumerate().rev() {
                    nest.push(x.layout.sizes[from], x.layout.step(from), out.layout.step(to));
                }
                execute::copy::copy(engine, x.source, out.target, &nest, x.layout.dtype.size());
            });
        })
    })
}
