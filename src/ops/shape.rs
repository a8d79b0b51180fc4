//! The shape that an operator's result will have, for sizing an output ahead of the call.
//!
//! Each function checks its arguments as the operator does. [`of`] serves every operator.
//!
//! ```
//! assert_eq!(*laneops::shape::pixel_shuffle(&[1, 12, 5, 7], 2)?, [1, 3, 10, 14]);
//! # Ok::<(), laneops::Error>(())
//! ```

use super::pixel_shuffle::Shuffle;
use super::{BlockOrder, Repeats, reduce, repeat};
use crate::context::Context;
use crate::dtype::DType;
use crate::error::{Result, error, named};
use crate::tensor::{Layout, Measurement, Shape, Storage, TensorBase, TensorViewMut};

/// The tensor that an operator would allocate for its result; see [`of`].
#[derive(Clone, Debug)]
pub struct Description(Layout);

impl Description {
    /// The type of its elements.
    pub fn dtype(&self) -> DType {
        self.0.dtype
    }

    /// The size of each dim.
    pub fn sizes(&self) -> &[usize] {
        &self.0.sizes
    }

    /// The stride of each dim, in elements. They leave no gaps.
    pub fn strides(&self) -> &[isize] {
        self.0.strides()
    }
}

/// Describes the result of any operator, without computing it.
///
/// `call` passes the view that it is given to an `_out` form. That checks its arguments, and stops
/// before it writes. `dtype` is the result's, for an operator that lets its caller choose.
///
/// ```
/// use laneops::{Context, DType, TensorView};
///
/// let (context, x) = (Context::default(), TensorView::new(&[0.5f32; 6], &[2, 3])?);
/// let padded = laneops::shape::of(None, |out| laneops::pad_out(&context, &x, &[1, 1], 0, out))?;
/// assert_eq!(
///     (padded.dtype(), padded.sizes(), padded.strides()),
///     (DType::F32, &[2, 5][..], &[5, 1][..])
/// );
/// # Ok::<(), laneops::Error>(())
/// ```
#[inline]
pub fn of<E: From<crate::Error>>(
    dtype: Option<DType>,
    call: impl FnOnce(&mut TensorViewMut<'_>) -> Result<(), E>,
) -> Result<Description, E> {
    let measurement = Measurement { dtype, ..Measurement::default() };
    call(&mut TensorViewMut::measuring(&measurement))?;
    match measurement.layout.into_inner() {
        Some(layout) => Ok(Description(layout)),
        None => Ok(named("shape::of", || {
            Err(error!(InvalidArgument, "call", "did not pass its view to an operator"))
        })?),
    }
}

/// The shape of [`pixel_shuffle`](crate::pixel_shuffle) on an input of `sizes`.
///
/// ```
/// assert_eq!(*laneops::shape::pixel_shuffle(&[12, 5, 7], 2)?, [3, 10, 14]);
/// # Ok::<(), laneops::Error>(())
/// ```
pub fn pixel_shuffle(sizes: &[usize], factor: usize) -> Result<Shape> {
    Shuffle::pixel_shuffle(factor).shape(sizes)
}

/// The shape of [`pixel_unshuffle`](crate::pixel_unshuffle) on an input of `sizes`.
///
/// ```
/// assert_eq!(*laneops::shape::pixel_unshuffle(&[3, 10, 14], 2)?, [12, 5, 7]);
/// # Ok::<(), laneops::Error>(())
/// ```
pub fn pixel_unshuffle(sizes: &[usize], factor: usize) -> Result<Shape> {
    Shuffle::pixel_unshuffle(factor).shape(sizes)
}

/// The shape of [`depth_to_space`](crate::depth_to_space) on an input of `sizes`.
///
/// ```
/// assert_eq!(*laneops::shape::depth_to_space(&[12, 5, 7], 2)?, [3, 10, 14]);
/// # Ok::<(), laneops::Error>(())
/// ```
pub fn depth_to_space(sizes: &[usize], block: usize) -> Result<Shape> {
    Shuffle::depth_to_space(block, BlockOrder::Dcr).shape(sizes)
}

/// The shape of [`space_to_depth`](crate::space_to_depth) on an input of `sizes`.
///
/// ```
/// assert_eq!(*laneops::shape::space_to_depth(&[3, 10, 14], 2)?, [12, 5, 7]);
/// # Ok::<(), laneops::Error>(())
/// ```
pub fn space_to_depth(sizes: &[usize], block: usize) -> Result<Shape> {
    Shuffle::space_to_depth(block, BlockOrder::Dcr).shape(sizes)
}

/// The shape of [`permute_copy`](crate::permute_copy) on an input of `sizes`.
///
/// ```
/// assert_eq!(*laneops::shape::permute_copy(&[2, 3, 4], &[2, 0, 1])?, [4, 2, 3]);
/// # Ok::<(), laneops::Error>(())
/// ```
pub fn permute_copy(sizes: &[usize], dims: &[isize]) -> Result<Shape> {
    named("permute_copy", || super::permute_copy::shape(sizes, dims))
}

/// The shape of [`any_dims`](crate::any_dims) on an input of `sizes`.
///
/// ```
/// assert_eq!(*laneops::shape::any(&[2, 3], Some(&[1]), false)?, [2]);
/// # Ok::<(), laneops::Error>(())
/// ```
pub fn any(sizes: &[usize], dims: Option<&[isize]>, keepdim: bool) -> Result<Shape> {
    named("any", || reduce::shape(sizes, dims, keepdim))
}

/// The shape of [`all_dims`](crate::all_dims) on an input of `sizes`.
///
/// ```
/// assert_eq!(*laneops::shape::all(&[2, 3], Some(&[1]), true)?, [2, 1]);
/// # Ok::<(), laneops::Error>(())
/// ```
pub fn all(sizes: &[usize], dims: Option<&[isize]>, keepdim: bool) -> Result<Shape> {
    named("all", || reduce::shape(sizes, dims, keepdim))
}

/// The shape of [`all_finite_dims`](crate::all_finite_dims) on an input of `sizes`.
///
/// ```
/// assert_eq!(*laneops::shape::all_finite(&[2, 3], None, true)?, [1, 1]);
/// # Ok::<(), laneops::Error>(())
/// ```
pub fn all_finite(sizes: &[usize], dims: Option<&[isize]>, keepdim: bool) -> Result<Shape> {
    named("all_finite", || reduce::shape(sizes, dims, keepdim))
}

/// The shape of [`repeat_indices`](crate::repeat_indices). This reads the counts.
///
/// ```
/// use laneops::{Context, TensorView, shape};
///
/// let lengths = TensorView::new(&[2i64, 0, 3], &[3])?;
/// assert_eq!(*shape::repeat_indices(&Context::default(), &lengths, None)?, [5]);
/// # Ok::<(), laneops::Error>(())
/// ```
pub fn repeat_indices(
    context: &Context,
    repeats: &TensorBase<impl Storage>,
    output_size: Option<usize>,
) -> Result<Shape> {
    named("repeat_indices", || {
        Shape::new(&[repeat::check_indices(context, repeats.input(), output_size)?.1])
    })
}

/// The shape of [`repeat_interleave`](crate::repeat_interleave). This reads the counts.
///
/// ```
/// use laneops::{Context, TensorView, shape};
///
/// let x = TensorView::new(&[1, 2, 3, 4], &[2, 2])?;
/// assert_eq!(*shape::repeat_interleave(&Context::default(), &x, 3, Some(1), None)?, [2, 6]);
/// # Ok::<(), laneops::Error>(())
/// ```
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
