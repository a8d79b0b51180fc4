//! Reorders dims.

use super::{check_same_dtype, dim_set, move_elements, wrap_dim};
use crate::context::Context;
use crate::dtype::Element;
use crate::error::{Result, ensure, error, named};
use crate::plan::{self, Walk};
use crate::reference;
use crate::tensor::{Input, Layout, Output, Resizable, Shape, Storage, StorageMut};
use crate::tensor::{Tensor, TensorBase, TensorViewMut};

/// A contiguous copy of `x`, whose dim `i` is dim `dims[i]` of `x`. Negative dims count from the end.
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
    named("permute_copy", || {
        let (sizes, dims) = check(x.sizes(), dims)?;
        Tensor::written(context, Layout::contiguous(x.dtype(), &sizes)?, |out| {
            run(context, x.input(), &dims, out)
        })
    })
}

/// [`permute_copy`] into `out`, which has the dtype of `x` and any layout.
pub fn permute_copy_out(
    context: &Context,
    x: &TensorBase<impl Storage>,
    dims: &[isize],
    out: &mut TensorBase<impl StorageMut>,
) -> Result<()> {
    write_into(context, x.input(), dims, out.resizable())
}

impl<S: Storage> TensorBase<S> {
    /// The elements in logical order, whatever the layout. Any nonzero bool becomes `true`.
    pub fn to_vec<T: Element>(&self) -> Result<Vec<T>> {
        named("to_vec", || {
            let (context, x, mut elements) = (Context::plain(), self.input(), Vec::new());
            x.layout.check_element::<T>()?;
            context.check_allocation(x.layout.bytes() as u128, "self")?;
            elements
                .try_reserve_exact(self.numel())
                .map_err(|cause| error!(OutOfMemory, "self", "{cause}"))?;
            elements.resize(self.numel(), T::default());
            let unchanged: Vec<_> = (0..self.rank() as isize).collect();
            permute_copy_out(
                &context,
                self,
                &unchanged,
                &mut TensorViewMut::new(&mut elements, self.sizes())?,
            )?;
            Ok(elements)
        })
    }
}

/// The result's sizes, and `dims` counted from the start.
pub(super) fn check(sizes: &[usize], dims: &[isize]) -> Result<(Shape, Shape)> {
    let rank = sizes.len();
    ensure!(
        dims.len() == rank,
        InvalidArgument,
        "dims",
        "{dims:?} must name each of {rank} dims once"
    );
    dim_set(dims, rank, "dims")?;
    let (mut permuted, mut wrapped) = (Shape::default(), Shape::default());
    for &dim in dims {
        let dim = wrap_dim(dim, rank, "dims")?;
        permuted.push(sizes[dim]);
        wrapped.push(dim);
    }
    Ok((permuted, wrapped))
}

fn write_into(context: &Context, x: Input<'_>, dims: &[isize], out: Resizable<'_>) -> Result<()> {
    named("permute_copy", || {
        let (sizes, dims) = check(&x.layout.sizes, dims)?;
        check_same_dtype(x, out.layout)?;
        run(context, x, &dims, out.resize(context, &sizes, &[x])?);
        Ok(())
    })
}

fn run(context: &Context, x: Input<'_>, dims: &[usize], out: Output<'_>) {
    move_elements(x, out, |out| {
        let Some(engine) = context.engine() else { return reference::permute(x, dims, out) };
        let mut walk = Walk::at(x.layout.origin, out.layout.origin);
        for (to, &from) in dims.iter().enumerate().rev() {
            walk.push(x.layout.sizes[from], x.layout.step(from), out.layout.step(to));
        }
        plan::copy::copy(engine, x.source, out.target, &mut walk, x.layout.dtype.size());
    });
}
