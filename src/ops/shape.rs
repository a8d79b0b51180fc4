//! The shape that an operator's result will have, for sizing an output ahead of the call.
//!
//! Each function checks its arguments as the operator does.
//!
//! ```
//! assert_eq!(*laneops::shape::pixel_shuffle(&[1, 12, 5, 7], 2)?, [1, 3, 10, 14]);
//! # Ok::<(), laneops::Error>(())
//! ```

use super::pixel_shuffle::Shuffle;
use super::{BlockOrder, Repeats, reduce, repeat};
use crate::context::Context;
use crate::error::{Result, named};
use crate::tensor::{Shape, Storage, TensorBase};

/// The shape of [`pixel_shuffle`](crate::pixel_shuffle) on an input of `sizes`.
pub fn pixel_shuffle(sizes: &[usize], factor: usize) -> Result<Shape> {
    Shuffle::pixel_shuffle(factor).shape(sizes)
}

/// The shape of [`pixel_unshuffle`](crate::pixel_unshuffle) on an input of `sizes`.
pub fn pixel_unshuffle(sizes: &[usize], factor: usize) -> Result<Shape> {
    Shuffle::pixel_unshuffle(factor).shape(sizes)
}

/// The shape of [`depth_to_space`](crate::depth_to_space) on an input of `sizes`.
pub fn depth_to_space(sizes: &[usize], block: usize) -> Result<Shape> {
    Shuffle::depth_to_space(block, BlockOrder::Dcr).shape(sizes)
}

/// The shape of [`space_to_depth`](crate::space_to_depth) on an input of `sizes`.
pub fn space_to_depth(sizes: &[usize], block: usize) -> Result<Shape> {
    Shuffle::space_to_depth(block, BlockOrder::Dcr).shape(sizes)
}

/// The shape of [`permute_copy`](crate::permute_copy) on an input of `sizes`.
pub fn permute_copy(sizes: &[usize], dims: &[isize]) -> Result<Shape> {
    named("permute_copy", || Ok(super::permute_copy::check(&Shape::new(sizes)?, dims)?.0))
}

/// The shape of [`any_dims`](crate::any_dims) on an input of `sizes`.
pub fn any(sizes: &[usize], dims: Option<&[isize]>, keepdim: bool) -> Result<Shape> {
    named("any", || reduce::shape(sizes, dims, keepdim))
}

/// The shape of [`all_dims`](crate::all_dims) on an input of `sizes`.
pub fn all(sizes: &[usize], dims: Option<&[isize]>, keepdim: bool) -> Result<Shape> {
    named("all", || reduce::shape(sizes, dims, keepdim))
}

/// The shape of [`all_finite_dims`](crate::all_finite_dims) on an input of `sizes`.
pub fn all_finite(sizes: &[usize], dims: Option<&[isize]>, keepdim: bool) -> Result<Shape> {
    named("all_finite", || reduce::shape(sizes, dims, keepdim))
}

/// The shape of [`repeat_indices`](crate::repeat_indices). This reads the counts.
pub fn repeat_indices(
    context: &Context,
    repeats: &TensorBase<impl Storage>,
    output_size: Option<usize>,
) -> Result<Shape> {
    named("repeat_indices", || {
        Shape::new(&[repeat::check_indices(context, repeats.input(), output_size)?])
    })
}

/// The shape of [`repeat_interleave`](crate::repeat_interleave). This reads the counts.
pub fn repeat_interleave<'a>(
    context: &Context,
    x: &TensorBase<impl Storage>,
    repeats: impl Into<Repeats<'a>>,
    dim: Option<isize>,
    output_size: Option<usize>,
) -> Result<Shape> {
    named("repeat_interleave", || {
        Ok(repeat::Repetition::check(context, x.input(), repeats.into(), dim, output_size)?.sizes)
    })
}
