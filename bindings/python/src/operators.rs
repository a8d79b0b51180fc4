//! The functions that take a tensor.

use laneops::{Context, DType, Repeats, Shape, TensorView, TensorViewMut, shape};
use laneops_dlpack::{convert, refusal};
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::types::{PyInt, PyList, PyTuple};

use crate::arguments::{integer, integers, order};
use crate::call::{Wanted, produce};
use crate::failure::{Result, named};
use crate::settings;
use crate::tensor::{is_torch, reading};

type Object<'py> = Bound<'py, PyAny>;

/// What a new result takes from the input, besides its library.
#[derive(Clone, Copy, PartialEq)]
enum Keeps {
    Nothing,
    DType,
    DTypeAndLayout,
}

fn apply<'py>(
    x: &Object<'py>,
    argument: &'static str,
    out: Option<&Object<'py>>,
    keeps: Keeps,
    shape: impl FnOnce(&Context, &TensorView<'_>) -> laneops::Result<Shape>,
    write: impl FnOnce(&Context, &TensorView<'_>, &mut TensorViewMut<'_>) -> laneops::Result<()> + Send,
) -> Result<Object<'py>> {
    let context = &*settings::context()?;
    reading(x, argument, |view| {
        let wanted = || {
            Ok(Wanted {
                sizes: shape(context, view)?.to_vec(),
                dtype: if keeps == Keeps::Nothing { DType::Bool } else { view.dtype() },
                channels_last: keeps == Keeps::DTypeAndLayout && view.is_channels_last(),
                in_torch: is_torch(x)?,
                like: Some(x),
            })
        };
        let input_bytes = view.numel() * view.dtype().size();
        produce(x.py(), context, out, input_bytes, wanted, |out| write(context, view, out))
    })
}

macro_rules! shuffles {
    ($($doc:literal $name:ident, $write:ident($side:ident $(, $mode:ident)?);)+) => {$(
        #[doc = $doc]
        #[pyfunction]
        #[pyo3(signature = (x, $side, $($mode="DCR",)? *, out=None))]
        pub fn $name<'py>(
            x: &Object<'py>,
            $side: i64,
            $($mode: &str,)?
            out: Option<&Object<'py>>,
        ) -> PyResult<Object<'py>> {
            named(stringify!($name), || {
                let side = convert($side, stringify!($side))?;
                $(let $mode = order($mode)?;)?
                let shape = |_: &Context, x: &TensorView<'_>| shape::$name(x.sizes(), side);
                apply(x, "x", out, Keeps::DTypeAndLayout, shape, |context, x, out| {
                    laneops::$write(context, x, side, $($mode,)? out)
                })
            })
        }
    )+};
}

shuffles! {
    "Turns `[.., C*r*r, H, W]` into `[.., C, H*r, W*r]`, where `r` is `factor`."
    pixel_shuffle, pixel_shuffle_out(factor);
    "The inverse of `pixel_shuffle`."
    pixel_unshuffle, pixel_unshuffle_out(factor);
    "ONNX's DepthToSpace. The mode \"CRD\" is `pixel_shuffle`."
    depth_to_space, depth_to_space_out(block, mode);
    "The inverse of `depth_to_space`."
    space_to_depth, space_to_depth_out(block, mode);
}

macro_rules! reductions {
    ($($doc:literal $name:ident, $write:ident;)+) => {$(
        #[doc = $doc]
        ///
        /// `dim` is None for every dim, an int or a sequence. An empty one reduces nothing.
        #[pyfunction]
        #[pyo3(signature = (x, dim=None, keepdim=false, *, out=None))]
        pub fn $name<'py>(
            x: &Object<'py>,
            dim: Option<&Object<'py>>,
            keepdim: bool,
            out: Option<&Object<'py>>,
        ) -> PyResult<Object<'py>> {
            named(stringify!($name), || {
                let dims = dim.map(|dim| integers::<isize>(dim, "dim")).transpose()?;
                let shape = |_: &Context, x: &TensorView<'_>| {
                    shape::$name(x.sizes(), dims.as_deref(), keepdim)
                };
                apply(x, "x", out, Keeps::Nothing, shape, |context, x, out| {
                    laneops::$write(context, x, dims.as_deref(), keepdim, out)
                })
            })
        }
    )+};
}

reductions! {
    "Whether any element is not zero." any, any_dims_out;
    "Whether no element is zero." all, all_dims_out;
    "Whether no element is NaN or infinite." all_finite, all_finite_dims_out;
}

/// A contiguous copy of `x`, whose dim `i` is dim `dims[i]` of `x`.
#[pyfunction]
#[pyo3(signature = (x, dims, *, out=None))]
pub fn permute_copy<'py>(
    x: &Object<'py>,
    dims: &Object<'py>,
    out: Option<&Object<'py>>,
) -> PyResult<Object<'py>> {
    named("permute_copy", || {
        let dims = &*integers(dims, "dims")?;
        let shape = |_: &Context, x: &TensorView<'_>| shape::permute_copy(x.sizes(), dims);
        apply(x, "x", out, Keeps::DType, shape, |context, x, out| {
            laneops::permute_copy_out(context, x, dims, out)
        })
    })
}

/// Each index `i`, `repeats[i]` times. `output_size`, if given, must be their sum.
#[pyfunction]
#[pyo3(signature = (repeats, *, output_size=None, out=None))]
pub fn repeat_indices<'py>(
    repeats: &Object<'py>,
    output_size: Option<i64>,
    out: Option<&Object<'py>>,
) -> PyResult<Object<'py>> {
    named("repeat_indices", || indices(repeats, checked_size(output_size)?, out))
}

fn checked_size(output_size: Option<i64>) -> Result<Option<usize>> {
    Ok(output_size.map(|size| convert(size, "output_size")).transpose()?)
}

fn indices<'py>(
    repeats: &Object<'py>,
    size: Option<usize>,
    out: Option<&Object<'py>>,
) -> Result<Object<'py>> {
    let shape =
        |context: &Context, counts: &TensorView<'_>| shape::repeat_indices(context, counts, size);
    apply(repeats, "repeats", out, Keeps::DType, shape, |context, counts, out| {
        laneops::repeat_indices_out(context, counts, size, out)
    })
}

/// `repeat_interleave(repeats)` is `repeat_indices`, as in PyTorch.
///
/// `repeat_interleave(x, repeats, dim)` repeats the slices of `x` along `dim`, or without one its
/// elements. `repeats` is then one count for all, or a tensor or list with one for each.
#[pyfunction]
#[pyo3(signature = (x=None, repeats=None, dim=None, *, output_size=None, out=None))]
pub fn repeat_interleave<'py>(
    x: Option<&Object<'py>>,
    repeats: Option<&Object<'py>>,
    dim: Option<isize>,
    output_size: Option<i64>,
    out: Option<&Object<'py>>,
) -> PyResult<Object<'py>> {
    named("repeat_interleave", || {
        let size = checked_size(output_size)?;
        let (x, repeats) = match (x, repeats, dim) {
            (Some(x), Some(repeats), _) => (x, repeats),
            (Some(counts), None, None) | (None, Some(counts), None) => {
                return indices(counts, size, out);
            }
            _ => return Err(refusal!(DType, "takes (repeats) or (x, repeats, dim=None)").into()),
        };
        let repeat = |repeats: Repeats<'_>| {
            let shape = |context: &Context, x: &TensorView<'_>| {
                shape::repeat_interleave(context, x, repeats, dim, size)
            };
            apply(x, "x", out, Keeps::DType, shape, |context, x, out| {
                laneops::repeat_interleave_out(context, x, repeats, dim, size, out)
            })
        };
        if repeats.is_instance_of::<PyList>() || repeats.is_instance_of::<PyTuple>() {
            let counts = repeats.try_iter()?.map(|count| integer(&count?, "repeats"));
            let counts = counts.collect::<Result<Vec<_>>>()?;
            repeat((&TensorView::new(&counts, &[counts.len()])?).into())
        } else if !repeats.is_instance_of::<PyInt>()
            && repeats.hasattr(intern!(x.py(), "__dlpack__"))?
        {
            reading(repeats, "repeats", |counts| repeat(counts.into()))
        } else {
            repeat(convert::<usize>(integer(repeats, "repeats")?, "repeats")?.into())
        }
    })
}
