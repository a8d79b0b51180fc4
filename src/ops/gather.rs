//! Takes the slices that indices name.

use laneops_simd::{Axis, Counts};

use super::{allocated, move_elements};
use crate::context::Context;
use crate::dtype::DType;
use crate::error::{Result, ensure, error, named};
use crate::execute::gather::Gatherer;
use crate::execute::{Engine, for_each_slab};
use crate::plan::NestBuf;
use crate::reference;
use crate::tensor::{
    Destination, Input, Output, Shape, Storage, StorageMut, Tensor, TensorBase, Wanted, wrap_dim,
};

/// The slices of `x` along `dim` that `index` names, in its order.
///
/// `index` is an i32 or i64 tensor of rank 0 or 1. A negative index is an error, as in PyTorch.
///
/// ```
/// use laneops::{Context, TensorView};
///
/// let (x, index) =
///     (TensorView::new(&[1, 2, 3, 4, 5, 6], &[2, 3])?, TensorView::new(&[2, 0], &[2])?);
/// assert_eq!(
///     laneops::index_select(&Context::default(), &x, 1, &index)?.as_slice::<i32>()?,
///     [3, 1, 6, 4]
/// );
/// # Ok::<(), laneops::Error>(())
/// ```
pub fn index_select(
    context: &Context,
    x: &TensorBase<impl Storage>,
    dim: isize,
    index: &TensorBase<impl Storage>,
) -> Result<Tensor> {
    allocated(None, |out| index_select_into(context, x.input(), dim, index.input(), out))
}

/// [`index_select`] into `out`, which has the dtype of `x`.
///
/// ```
/// use laneops::{Context, TensorView, TensorViewMut};
///
/// let x = TensorView::new(&[1, 2, 3, 4], &[2, 2])?;
/// let index = TensorView::new(&[1i64], &[1])?;
/// let mut result = [0; 2];
/// let mut out = TensorViewMut::new(&mut result, &[2, 1])?;
/// laneops::index_select_out(&Context::default(), &x, 1, &index, &mut out)?;
/// assert_eq!(result, [2, 4]);
/// # Ok::<(), laneops::Error>(())
/// ```
pub fn index_select_out(
    context: &Context,
    x: &TensorBase<impl Storage>,
    dim: isize,
    index: &TensorBase<impl Storage>,
    out: &mut TensorBase<impl StorageMut>,
) -> Result<()> {
    index_select_into(context, x.input(), dim, index.input(), out.destination())
}

fn index_select_into(
    context: &Context,
    x: Input<'_>,
    dim: isize,
    index: Input<'_>,
    mut out: Destination<'_>,
) -> Result<()> {
    named("index_select", || {
        let (mut sizes, count) = (x.layout.sizes, index.layout.numel);
        let along = wrap_dim(dim, sizes.len(), "dim")?;
        let fits = index.layout.sizes.len() <= 1 && (count == 1 || !sizes.is_empty());
        ensure!(
            fits,
            Shape,
            "index",
            "has sizes {:?}, but must be a list, of one index if x has no dims",
            index.layout.sizes
        );
        let slices = sizes.as_mut().get_mut(along).map_or(1, |size| std::mem::replace(size, count));
        sizes.check_count("index")?;
        check_indices(context, index, slices, "index")?;
        out.write(
            context.allocation_limit(),
            Wanted::new(x.layout.dtype, &sizes),
            [x, index],
            |out| {
                record!(context, "index_select", x.layout => out.layout, dim = dim, index = index);
                gather(context, x, along, index, sizes.len().min(1), out);
            },
        )
    })
}

/// The rows of a 2-D `weight` that `indices` name. The result has the sizes of `indices`, and then
/// the length of a row. The arguments are in the order of `torch.nn.functional.embedding`.
///
/// ```
/// use laneops::{Context, TensorView};
///
/// let (tokens, table) = (
///     TensorView::new(&[1i64, 1, 0], &[1, 3])?,
///     TensorView::new(&[0.5f32, 1.5, 2.5, 3.5], &[2, 2])?,
/// );
/// let vectors = laneops::embedding(&Context::default(), &tokens, &table)?;
/// assert_eq!(vectors.as_slice::<f32>()?, [2.5, 3.5, 2.5, 3.5, 0.5, 1.5]);
/// # Ok::<(), laneops::Error>(())
/// ```
pub fn embedding(
    context: &Context,
    indices: &TensorBase<impl Storage>,
    weight: &TensorBase<impl Storage>,
) -> Result<Tensor> {
    allocated(None, |out| embedding_into(context, indices.input(), weight.input(), out))
}

/// [`embedding`] into `out`, which has the dtype of `weight`.
///
/// ```
/// use laneops::{Context, TensorView, TensorViewMut};
///
/// let tokens = TensorView::new(&[1i64], &[1])?;
/// let table = TensorView::new(&[1, 2, 3, 4], &[2, 2])?;
/// let mut result = [0; 2];
/// let mut out = TensorViewMut::new(&mut result, &[1, 2])?;
/// laneops::embedding_out(&Context::default(), &tokens, &table, &mut out)?;
/// assert_eq!(result, [3, 4]);
/// # Ok::<(), laneops::Error>(())
/// ```
pub fn embedding_out(
    context: &Context,
    indices: &TensorBase<impl Storage>,
    weight: &TensorBase<impl Storage>,
    out: &mut TensorBase<impl StorageMut>,
) -> Result<()> {
    embedding_into(context, indices.input(), weight.input(), out.destination())
}

fn embedding_into(
    context: &Context,
    indices: Input<'_>,
    weight: Input<'_>,
    mut out: Destination<'_>,
) -> Result<()> {
    named("embedding", || {
        let [rows, len] = *weight.layout.sizes else {
            return Err(error!(
                Shape,
                "weight",
                "must have 2 dims, but has {}",
                weight.layout.sizes.len()
            ));
        };
        let sizes = Shape::joined(&indices.layout.sizes, &[len])?;
        sizes.check_count("indices")?;
        check_indices(context, indices, rows, "indices")?;
        out.write(
            context.allocation_limit(),
            Wanted::new(weight.layout.dtype, &sizes),
            [indices, weight],
            |out| {
                record!(context, "embedding", indices.layout => out.layout, weight = weight);
                gather(context, weight, 0, indices, sizes.len() - 1, out);
            },
        )
    })
}

fn check_indices(
    context: &Context,
    indices: Input<'_>,
    size: usize,
    argument: &'static str,
) -> Result<()> {
    let layout = indices.layout;
    ensure!(
        matches!(layout.dtype, DType::I32 | DType::I64),
        DType,
        argument,
        "is {}, but must be i32 or i64",
        layout.dtype
    );
    // The greatest of them, read without a sign, usually settles it.
    let are_in_range = |engine: Engine<'_>| {
        let (bytes, width) = (indices.source.bytes(0, layout.span), layout.dtype.width());
        let most = engine.kernels.sum_counts(Counts { bytes, width, most: u64::MAX }).most;
        most < size.min(i32::MAX as usize) as u64
    };
    if layout.numel == 0 || layout.contiguous && context.engine().is_some_and(are_in_range) {
        return Ok(());
    }
    // A dim that is broadcast is read once, however large it is. Its position is then 0.
    let (mut nest, mut position, mut wrong) = (NestBuf::at(layout.origin, 0), 1, None);
    for (len, step) in layout.steps().rev() {
        nest.push(if step == 0 { 1 } else { len }, step, position as isize);
        position *= len;
    }
    nest.as_nest().for_each(|at, position| {
        let index = indices.integer_at(at);
        if index as u64 >= size as u64 {
            wrong = wrong.or(Some((index, position)));
        }
    });
    wrong.map_or(Ok(()), |(index, position)| {
        Err(error!(
            Dim,
            argument, "{index} at position {position} is out of range for a size of {size}"
        ))
    })
}

/// In `out`, dim `dim` of `x` has become this many `index_dims`. Those end where the dims of
/// `indices` do.
fn gather(
    context: &Context,
    x: Input<'_>,
    dim: usize,
    indices: Input<'_>,
    index_dims: usize,
    out: Output<'_>,
) {
    move_elements(x.holds_bools, out, |out| {
        let Some(engine) = context.engine() else {
            return reference::gather(x, dim, indices, index_dims, out);
        };
        let (bytes, is_index_dim) =
            (out.layout.bytes(), |cut: usize| (dim..dim + index_dims).contains(&cut));
        for_each_slab(
            engine,
            out,
            (bytes, engine.profile.parallel_copy_bytes),
            usize::MAX,
            |_| true,
            |engine, slab, out| {
                let of_indices = slab
                    .clone()
                    .filter(|slab| is_index_dim(slab.0) && !indices.layout.sizes.is_empty())
                    .map(|(cut, range)| (cut - dim, range));
                let of_x = slab.filter(|slab| !is_index_dim(slab.0)).map(|(cut, range)| {
                    (if cut < dim { cut } else { cut + 1 - index_dims }, range)
                });
                x.with_part(of_x, |x| {
                    indices.with_part(of_indices, |indices| {
                        gather_slab(engine, (x, dim), (indices, index_dims), bytes, out)
                    })
                });
            },
        );
    });
}

fn gather_slab(
    engine: Engine<'_>,
    (x, dim): (Input<'_>, usize),
    (indices, index_dims): (Input<'_>, usize),
    all_bytes: usize,
    out: Output<'_>,
) {
    let (mut slice, mut places) =
        (NestBuf::at(x.layout.origin, out.layout.origin), NestBuf::at(indices.layout.origin, 0));
    for other in (0..x.layout.sizes.len()).filter(|&other| other != dim) {
        slice.push(
            x.layout.sizes[other],
            x.layout.step(other),
            out.layout.step(if other < dim { other } else { other + index_dims - 1 }),
        );
    }
    for (of_indices, &len) in
        indices.layout.sizes.iter().enumerate().rev().filter(|_| index_dims > 0)
    {
        places.push(len, indices.layout.step(of_indices), out.layout.step(dim + of_indices));
    }
    places.sort_by(crate::plan::target_step);
    let inner = places.axis(0);
    let among = match x.layout.sizes.get(dim) {
        Some(&len) => Axis { len, source: x.layout.step(dim), target: inner.target },
        None => Axis { target: inner.target, ..Axis::ONCE },
    };
    let mut gatherer =
        Gatherer::new(engine, x.source, out.target, slice, among, x.layout.dtype.size())
            .writing(all_bytes);
    let mut reached = 0usize;
    places.outer(1).for_each(|first, place| {
        gatherer.advance(place.wrapping_sub(reached) as isize);
        let adjacent = |size| indices.source.bytes(first, inner.len * size);
        match (indices.layout.dtype, inner.source) {
            (DType::I32, 4) => gatherer.push_indices::<4>(adjacent(4).as_chunks().0),
            (DType::I64, 8) => gatherer.push_indices::<8>(adjacent(8).as_chunks().0),
            _ => (0..inner.len as isize).for_each(|index| {
                let at = first.wrapping_add_signed(index * inner.source);
                gatherer.push(indices.integer_at(at) as isize * among.source);
            }),
        }
        gatherer.flush();
        reached = place.wrapping_add_signed(inner.len as isize * inner.target);
    });
}
