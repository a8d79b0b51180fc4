//! The operators that move elements. `out` has the dtype of the input.

use std::mem::MaybeUninit;

use laneops::{Context, Resize};
use laneops_catalog::{Result, convert};
use laneops_dlpack::{DLTensor, per_dim};

use crate::arguments::{CScalar, CShape, answer, integers, list, optional, order, sizes, view};
use crate::status::{Status, required};

/// [.., C*r*r, H, W] to [.., C, H*r, W*r], where r is `factor`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn laneops_pixel_shuffle_out(
    context: Option<&Context>,
    x: Option<&DLTensor>,
    factor: i64,
    out: Option<&DLTensor>,
) -> Status {
    operator!("pixel_shuffle", |context, x; out| {
        laneops::pixel_shuffle_out(context, x, convert(factor, "factor")?, out)
    })
}

/// The shape of its result. Only the shape of `x` is read.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn laneops_pixel_shuffle_shape(
    x: Option<&DLTensor>,
    factor: i64,
    shape: Option<&mut MaybeUninit<CShape>>,
) -> Status {
    guarded!(
        "pixel_shuffle",
        answer(shape, &laneops::shape::pixel_shuffle(&sizes(x, "x")?, convert(factor, "factor")?)?)
    )
}

/// The inverse of pixel_shuffle.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn laneops_pixel_unshuffle_out(
    context: Option<&Context>,
    x: Option<&DLTensor>,
    factor: i64,
    out: Option<&DLTensor>,
) -> Status {
    operator!("pixel_unshuffle", |context, x; out| {
        laneops::pixel_unshuffle_out(context, x, convert(factor, "factor")?, out)
    })
}

/// The shape of its result. Only the shape of `x` is read.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn laneops_pixel_unshuffle_shape(
    x: Option<&DLTensor>,
    factor: i64,
    shape: Option<&mut MaybeUninit<CShape>>,
) -> Status {
    guarded!(
        "pixel_unshuffle",
        answer(
            shape,
            &laneops::shape::pixel_unshuffle(&sizes(x, "x")?, convert(factor, "factor")?)?
        )
    )
}

/// ONNX's DepthToSpace. `mode` is LANEOPS_DCR or LANEOPS_CRD.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn laneops_depth_to_space_out(
    context: Option<&Context>,
    x: Option<&DLTensor>,
    block: i64,
    mode: i32,
    out: Option<&DLTensor>,
) -> Status {
    operator!("depth_to_space", |context, x; out| {
        laneops::depth_to_space_out(context, x, convert(block, "block")?, order(mode)?, out)
    })
}

/// The shape of its result. Only the shape of `x` is read.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn laneops_depth_to_space_shape(
    x: Option<&DLTensor>,
    block: i64,
    shape: Option<&mut MaybeUninit<CShape>>,
) -> Status {
    guarded!(
        "depth_to_space",
        answer(shape, &laneops::shape::depth_to_space(&sizes(x, "x")?, convert(block, "block")?)?)
    )
}

/// The inverse of depth_to_space.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn laneops_space_to_depth_out(
    context: Option<&Context>,
    x: Option<&DLTensor>,
    block: i64,
    mode: i32,
    out: Option<&DLTensor>,
) -> Status {
    operator!("space_to_depth", |context, x; out| {
        laneops::space_to_depth_out(context, x, convert(block, "block")?, order(mode)?, out)
    })
}

/// The shape of its result. Only the shape of `x` is read.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn laneops_space_to_depth_shape(
    x: Option<&DLTensor>,
    block: i64,
    shape: Option<&mut MaybeUninit<CShape>>,
) -> Status {
    guarded!(
        "space_to_depth",
        answer(shape, &laneops::shape::space_to_depth(&sizes(x, "x")?, convert(block, "block")?)?)
    )
}

/// Dim i of `out` is dim `dims[i]` of `x`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn laneops_permute_copy_out(
    context: Option<&Context>,
    x: Option<&DLTensor>,
    dims: *const i64,
    ndims: i32,
    out: Option<&DLTensor>,
) -> Status {
    operator!("permute_copy", |context, x; out| {
        laneops::permute_copy_out(context, x, &per_dim(dims, ndims, "dims")?, out)
    })
}

/// The shape of its result. Only the shape of `x` is read.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn laneops_permute_copy_shape(
    x: Option<&DLTensor>,
    dims: *const i64,
    ndims: i32,
    shape: Option<&mut MaybeUninit<CShape>>,
) -> Status {
    guarded!(
        "permute_copy",
        answer(
            shape,
            &laneops::shape::permute_copy(&sizes(x, "x")?, &per_dim(dims, ndims, "dims")?)?
        )
    )
}

/// `x` with the order of its elements reversed along `dims`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn laneops_flip_out(
    context: Option<&Context>,
    x: Option<&DLTensor>,
    dims: *const i64,
    ndims: i32,
    out: Option<&DLTensor>,
) -> Status {
    operator!("flip", |context, x; out| {
        laneops::flip_out(context, x, &per_dim(dims, ndims, "dims")?, out)
    })
}

/// `x` moved round by one of `shifts` along each of `dims`. With no dims, there is one shift, of
/// all elements in logical order.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn laneops_roll_out(
    context: Option<&Context>,
    x: Option<&DLTensor>,
    shifts: *const i64,
    dims: *const i64,
    ndims: i32,
    out: Option<&DLTensor>,
) -> Status {
    operator!("roll", |context, x; out| {
        laneops::roll_out(
            context,
            x,
            &per_dim(shifts, ndims.max(1), "shifts")?,
            &per_dim(dims, ndims, "dims")?,
            out,
        )
    })
}

/// The `count` tensors at `tensors`, which have one dtype, joined along `dim`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn laneops_cat_out(
    context: Option<&Context>,
    tensors: *const DLTensor,
    count: i64,
    dim: i64,
    out: Option<&DLTensor>,
) -> Status {
    operator!("cat", |context,; out| {
        let views =
            list(tensors, count, "tensors")?.iter().map(|tensor| view(Some(tensor), "tensors"));
        laneops::cat_out(context, &views.collect::<Result<Vec<_>>>()?, convert(dim, "dim")?, out)
    })
}

/// `x` with a border of `value`. `pad` lists `npad` widths: before and after the last dim, then
/// those of the dim before it, and so on. A negative width crops.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn laneops_pad_out(
    context: Option<&Context>,
    x: Option<&DLTensor>,
    pad: *const i64,
    npad: i32,
    value: CScalar,
    out: Option<&DLTensor>,
) -> Status {
    operator!("pad", |context, x; out| {
        laneops::pad_out(context, x, &integers(pad, npad, "pad")?, value.get("value")?, out)
    })
}

/// The slices of `x` along `dim` that `index`, of i32 or i64, names.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn laneops_index_select_out(
    context: Option<&Context>,
    x: Option<&DLTensor>,
    dim: i64,
    index: Option<&DLTensor>,
    out: Option<&DLTensor>,
) -> Status {
    operator!("index_select", |context, x, index; out| {
        laneops::index_select_out(context, x, convert(dim, "dim")?, index, out)
    })
}

/// The rows of a 2-D `weight` that `indices`, of i32 or i64, name.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn laneops_embedding_out(
    context: Option<&Context>,
    indices: Option<&DLTensor>,
    weight: Option<&DLTensor>,
    out: Option<&DLTensor>,
) -> Status {
    operator!("embedding", |context, indices, weight; out| {
        laneops::embedding_out(context, indices, weight, out)
    })
}

/// Resizes the last two dims to `height` and `width`, by the nearest pixel.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn laneops_upsample_nearest2d_out(
    context: Option<&Context>,
    x: Option<&DLTensor>,
    height: i64,
    width: i64,
    out: Option<&DLTensor>,
) -> Status {
    operator!("upsample_nearest2d", |context, x; out| {
        let size = [convert(height, "height")?, convert(width, "width")?];
        laneops::upsample_nearest2d_out(context, x, Resize::To(size), out)
    })
}

/// Likewise by two factors, with the sizes rounded down.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn laneops_upsample_nearest2d_by_out(
    context: Option<&Context>,
    x: Option<&DLTensor>,
    height_factor: f64,
    width_factor: f64,
    out: Option<&DLTensor>,
) -> Status {
    operator!("upsample_nearest2d", |context, x; out| {
        laneops::upsample_nearest2d_out(context, x, Resize::By([height_factor, width_factor]), out)
    })
}

/// Each index i, `repeats[i]` times, in the dtype of `repeats`: i32 or i64. `output_size` is null,
/// or points to their sum.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn laneops_repeat_indices_out(
    context: Option<&Context>,
    repeats: Option<&DLTensor>,
    output_size: Option<&i64>,
    out: Option<&DLTensor>,
) -> Status {
    operator!("repeat_indices", |context, repeats; out| {
        laneops::repeat_indices_out(context, repeats, optional(output_size, "output_size")?, out)
    })
}

/// The shape of its result. This reads the counts.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn laneops_repeat_indices_shape(
    context: Option<&Context>,
    repeats: Option<&DLTensor>,
    output_size: Option<&i64>,
    shape: Option<&mut MaybeUninit<CShape>>,
) -> Status {
    guarded!("repeat_indices", {
        let (context, size) =
            (required(context, "context")?, optional(output_size, "output_size")?);
        answer(shape, &laneops::shape::repeat_indices(context, &view(repeats, "repeats")?, size)?)
    })
}

/// Repeats the slices of `x` along `*dim`, or if that is null, its elements. `repeats` holds one
/// count per slice, or one for all: laneops_tensor_of(&count, LANEOPS_INT, 64, 0, NULL).
#[unsafe(no_mangle)]
pub unsafe extern "C" fn laneops_repeat_interleave_out(
    context: Option<&Context>,
    x: Option<&DLTensor>,
    repeats: Option<&DLTensor>,
    dim: Option<&i64>,
    output_size: Option<&i64>,
    out: Option<&DLTensor>,
) -> Status {
    operator!("repeat_interleave", |context, x, repeats; out| {
        laneops::repeat_interleave_out(
            context,
            x,
            repeats,
            optional(dim, "dim")?,
            optional(output_size, "output_size")?,
            out,
        )
    })
}

/// The shape of its result. This reads the counts.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn laneops_repeat_interleave_shape(
    context: Option<&Context>,
    x: Option<&DLTensor>,
    repeats: Option<&DLTensor>,
    dim: Option<&i64>,
    output_size: Option<&i64>,
    shape: Option<&mut MaybeUninit<CShape>>,
) -> Status {
    guarded!("repeat_interleave", {
        let (context, size) =
            (required(context, "context")?, optional(output_size, "output_size")?);
        let (x, repeats, dim) = (&view(x, "x")?, &view(repeats, "repeats")?, optional(dim, "dim")?);
        answer(shape, &laneops::shape::repeat_interleave(context, x, repeats, dim, size)?)
    })
}
