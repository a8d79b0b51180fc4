//! Runs max pooling.

mod in_place;
mod planes;

use super::Engine;
use crate::plan::pool::in_place::lanes;
use crate::plan::pool::{Dims, Sliding};
use crate::tensor::{Input, Layout, Output};

/// Pools the last two dims of `x`. `out` holds the rows of the result from `first_row` on.
pub(crate) fn max_pool(
    engine: Engine<'_>,
    x: Input<'_>,
    window: [Sliding; 2],
    first_row: usize,
    out: Output<'_>,
    indices: Option<Output<'_>>,
) {
    let of_indices = indices.as_ref().map(|indices| four_dims(indices.layout));
    let dims = (four_dims(x.layout), four_dims(out.layout), of_indices);
    match lanes(dims, x.layout.dtype.size(), window, engine.capabilities) {
        Some(lanes) => in_place::max_pool(engine, lanes, x, window, first_row, out, indices),
        None => planes::max_pool(engine, x, window, first_row, out, indices),
    }
}

/// A tensor of rank 3 or 4 as `[N, C, H, W]`.
fn four_dims(layout: &Layout) -> Dims {
    let dim = |of_four: usize| (of_four + layout.sizes.len()).checked_sub(4);
    Dims {
        sizes: std::array::from_fn(|of_four| dim(of_four).map_or(1, |dim| layout.sizes[dim])),
        steps: std::array::from_fn(|of_four| dim(of_four).map_or(0, |dim| layout.step(dim))),
    }
}
