//! Comparisons, and the operators that go by them. A result that is true or false is bool or u8.

use std::mem::MaybeUninit;

use laneops::{Context, Pooling};
use laneops_catalog::{Result, convert};
use laneops_dlpack::DLTensor;

use crate::arguments::{COperand, CScalar, CShape, answer, reduced, sizes, write};
use crate::status::{Status, required};

/// Where `x == other`, as bool or u8. A tensor `other` has the dtype of `x`, and broadcasts.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn laneops_eq_out(
    context: Option<&Context>,
    x: Option<&DLTensor>,
    other: COperand,
    out: Option<&DLTensor>,
) -> Status {
    operator!("eq", |context, x; out| {
        laneops::eq_out(context, x, other.get("other", &mut None)?, out)
    })
}

/// Where `x != other`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn laneops_ne_out(
    context: Option<&Context>,
    x: Option<&DLTensor>,
    other: COperand,
    out: Option<&DLTensor>,
) -> Status {
    operator!("ne", |context, x; out| {
        laneops::ne_out(context, x, other.get("other", &mut None)?, out)
    })
}

/// Where `x < other`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn laneops_lt_out(
    context: Option<&Context>,
    x: Option<&DLTensor>,
    other: COperand,
    out: Option<&DLTensor>,
) -> Status {
    operator!("lt", |context, x; out| {
        laneops::lt_out(context, x, other.get("other", &mut None)?, out)
    })
}

/// Where `x <= other`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn laneops_le_out(
    context: Option<&Context>,
    x: Option<&DLTensor>,
    other: COperand,
    out: Option<&DLTensor>,
) -> Status {
    operator!("le", |context, x; out| {
        laneops::le_out(context, x, other.get("other", &mut None)?, out)
    })
}

/// Where `x > other`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn laneops_gt_out(
    context: Option<&Context>,
    x: Option<&DLTensor>,
    other: COperand,
    out: Option<&DLTensor>,
) -> Status {
    operator!("gt", |context, x; out| {
        laneops::gt_out(context, x, other.get("other", &mut None)?, out)
    })
}

/// Where `x >= other`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn laneops_ge_out(
    context: Option<&Context>,
    x: Option<&DLTensor>,
    other: COperand,
    out: Option<&DLTensor>,
) -> Status {
    operator!("ge", |context, x; out| {
        laneops::ge_out(context, x, other.get("other", &mut None)?, out)
    })
}

/// Where `x` is zero.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn laneops_logical_not_out(
    context: Option<&Context>,
    x: Option<&DLTensor>,
    out: Option<&DLTensor>,
) -> Status {
    operator!("logical_not", |context, x; out| {
        laneops::logical_not_out(context, x, out)
    })
}

/// Where neither `x` nor `other` is zero. The two have one dtype, and broadcast.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn laneops_logical_and_out(
    context: Option<&Context>,
    x: Option<&DLTensor>,
    other: Option<&DLTensor>,
    out: Option<&DLTensor>,
) -> Status {
    operator!("logical_and", |context, x, other; out| {
        laneops::logical_and_out(context, x, other, out)
    })
}

/// Where `x` or `other` is not zero.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn laneops_logical_or_out(
    context: Option<&Context>,
    x: Option<&DLTensor>,
    other: Option<&DLTensor>,
    out: Option<&DLTensor>,
) -> Status {
    operator!("logical_or", |context, x, other; out| {
        laneops::logical_or_out(context, x, other, out)
    })
}

/// `a` where `condition` is true, and elsewhere `b`. All three broadcast.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn laneops_where_out(
    context: Option<&Context>,
    condition: Option<&DLTensor>,
    a: COperand,
    b: COperand,
    out: Option<&DLTensor>,
) -> Status {
    operator!("where", |context, condition; out| {
        laneops::where_out(context, condition, a.get("a", &mut None)?, b.get("b", &mut None)?, out)
    })
}

/// `x`, with `value` where `mask` is true.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn laneops_masked_fill_out(
    context: Option<&Context>,
    x: Option<&DLTensor>,
    mask: Option<&DLTensor>,
    value: CScalar,
    out: Option<&DLTensor>,
) -> Status {
    operator!("masked_fill", |context, x, mask; out| {
        laneops::masked_fill_out(context, x, mask, value.get("value")?, out)
    })
}

/// Whether any element is not zero, as bool or u8. NaN is true and -0.0 is false.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn laneops_any_out(
    context: Option<&Context>,
    x: Option<&DLTensor>,
    dims: *const i64,
    ndims: i32,
    keepdim: bool,
    out: Option<&DLTensor>,
) -> Status {
    operator!("any", |context, x; out| {
        laneops::any_dims_out(context, x, reduced(dims, ndims)?.as_deref(), keepdim, out)
    })
}

/// The shape of its result. Only the shape of `x` is read.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn laneops_any_shape(
    x: Option<&DLTensor>,
    dims: *const i64,
    ndims: i32,
    keepdim: bool,
    shape: Option<&mut MaybeUninit<CShape>>,
) -> Status {
    guarded!(
        "any",
        answer(
            shape,
            &laneops::shape::any(&sizes(x, "x")?, reduced(dims, ndims)?.as_deref(), keepdim)?
        )
    )
}

/// Whether no element is zero.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn laneops_all_out(
    context: Option<&Context>,
    x: Option<&DLTensor>,
    dims: *const i64,
    ndims: i32,
    keepdim: bool,
    out: Option<&DLTensor>,
) -> Status {
    operator!("all", |context, x; out| {
        laneops::all_dims_out(context, x, reduced(dims, ndims)?.as_deref(), keepdim, out)
    })
}

/// The shape of its result. Only the shape of `x` is read.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn laneops_all_shape(
    x: Option<&DLTensor>,
    dims: *const i64,
    ndims: i32,
    keepdim: bool,
    shape: Option<&mut MaybeUninit<CShape>>,
) -> Status {
    guarded!(
        "all",
        answer(
            shape,
            &laneops::shape::all(&sizes(x, "x")?, reduced(dims, ndims)?.as_deref(), keepdim)?
        )
    )
}

/// Whether no element is NaN or infinite.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn laneops_all_finite_out(
    context: Option<&Context>,
    x: Option<&DLTensor>,
    dims: *const i64,
    ndims: i32,
    keepdim: bool,
    out: Option<&DLTensor>,
) -> Status {
    operator!("all_finite", |context, x; out| {
        laneops::all_finite_dims_out(context, x, reduced(dims, ndims)?.as_deref(), keepdim, out)
    })
}

/// The shape of its result. Only the shape of `x` is read.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn laneops_all_finite_shape(
    x: Option<&DLTensor>,
    dims: *const i64,
    ndims: i32,
    keepdim: bool,
    shape: Option<&mut MaybeUninit<CShape>>,
) -> Status {
    guarded!(
        "all_finite",
        answer(
            shape,
            &laneops::shape::all_finite(
                &sizes(x, "x")?,
                reduced(dims, ndims)?.as_deref(),
                keepdim
            )?
        )
    )
}

#[repr(C)]
pub struct CPooling {
    kernel_size: [i64; 2],
    stride: [i64; 2],
    padding: [i64; 2],
    dilation: [i64; 2],
    ceil_mode: bool,
}

fn window(pooling: Option<&CPooling>) -> Result<Pooling> {
    let &CPooling { kernel_size, stride, padding, dilation, ceil_mode } =
        required(pooling, "pooling")?;
    let pair = |[height, width]: [i64; 2], name| {
        Result::<_>::Ok([convert(height, name)?, convert(width, name)?])
    };
    Ok(Pooling {
        kernel_size: pair(kernel_size, "kernel_size")?,
        stride: pair(stride, "stride")?,
        padding: pair(padding, "padding")?,
        dilation: pair(dilation, "dilation")?,
        ceil_mode,
    })
}

/// The greatest element of each window over the last two dims of [C, H, W] or [N, C, H, W].
#[unsafe(no_mangle)]
pub unsafe extern "C" fn laneops_max_pool2d_out(
    context: Option<&Context>,
    x: Option<&DLTensor>,
    pooling: Option<&CPooling>,
    out: Option<&DLTensor>,
) -> Status {
    operator!("max_pool2d", |context, x; out| {
        laneops::max_pool2d_out(context, x, &window(pooling)?, out)
    })
}

/// Also puts `row * W + column` of each maximum in `indices`, which is i64: that of the first of
/// equal maxima, or of the last NaN.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn laneops_max_pool2d_with_indices_out(
    context: Option<&Context>,
    x: Option<&DLTensor>,
    pooling: Option<&CPooling>,
    out: Option<&DLTensor>,
    indices: Option<&DLTensor>,
) -> Status {
    operator!("max_pool2d_with_indices", |context, x; out| {
        write(indices, "indices", |indices| {
            Ok(laneops::max_pool2d_with_indices_out(context, x, &window(pooling)?, out, indices)?)
        })
    })
}
