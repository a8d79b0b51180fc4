//! Which calls laneops does faster than PyTorch. The others are handed back.
//!
//! PyTorch moves, and nearly always casts, a long run of adjacent elements at the memory limit. It
//! is slow where runs are short. `benches/peers/drop_in.py` looks for calls that these rules get
//! wrong.

use laneops::{DType, TensorView};

use super::layouts::dims_in_order;
use super::native::Tensor;

/// A run of fewer elements does not repay a call of `memcpy`.
const SHORT_RUN: usize = 32;

/// Nor one of fewer than this a step of PyTorch's iterator over strided tensors.
const SHORT_STRIDED_RUN: usize = 128;

/// How many elements of `x`, taken in the order of `dims`, are adjacent or are all the same one.
fn run(x: &TensorView<'_>, dims: impl Iterator<Item = usize>) -> usize {
    let mut dims = dims.filter(|&dim| x.sizes()[dim] > 1).peekable();
    let step = dims.peek().map_or(1, |&inner| x.strides()[inner].min(1));
    let mut run = 1;
    for dim in dims {
        if x.strides()[dim] != step * run as isize {
            break;
        }
        run *= x.sizes()[dim];
    }
    run
}

/// Whether a cast gains even where all the elements are adjacent.
pub fn cast(from: DType, to: DType) -> bool {
    match (from, to) {
        _ if from == to => false,
        (DType::F32, DType::F16) | (DType::F16, DType::F32) => false,
        (DType::Bool, _) => to.is_float(),
        (DType::F16 | DType::BF16, _) => to != DType::F64,
        (_, DType::F16 | DType::BF16) | (DType::I64, DType::F32) | (DType::F32, DType::U8) => true,
        _ => false,
    }
}

/// `x` has the shape of `out`, and `out_strides` are those of `out`.
pub fn copy(x: &TensorView<'_>, out_strides: &[isize]) -> bool {
    let mut dims: laneops_dlpack::PerDim<_> = (0..x.rank()).collect();
    dims.sort_unstable_by_key(|&dim| out_strides[dim]);
    let mut extent = 1;
    let adjacent_in_out = dims.into_iter().filter(|&dim| x.sizes()[dim] > 1).take_while(|&dim| {
        let follows = out_strides[dim] == extent;
        extent *= x.sizes()[dim] as isize;
        follows
    });
    run(x, adjacent_in_out) < SHORT_STRIDED_RUN
}

/// For a contiguous input of `cat`, which need not be looked at any closer.
pub fn join_contiguous(part: &Tensor, dim: i64) -> bool {
    part.elements_from(dim).is_some_and(|run| run < SHORT_RUN && part.numel() >= SHORT_RUN * run)
}

/// For any input of `cat`. Its runs end with `dim`, where the next input's begin.
pub fn join(part: &TensorView<'_>, dim: i64, channels_last: bool) -> bool {
    let dim = dim.rem_euclid(part.rank().max(1) as i64) as usize;
    let mut is_past = false;
    let inside = dims_in_order(part.rank(), channels_last)
        .take_while(|&next| !std::mem::replace(&mut is_past, next == dim));
    let run = run(part, inside);
    let is_dense = self::run(part, dims_in_order(part.rank(), channels_last)) == part.numel();
    run < if is_dense { SHORT_RUN } else { SHORT_STRIDED_RUN } && part.numel() >= SHORT_RUN * run
}

/// PyTorch calls `memcpy` for each slice. laneops needs several indices to repay each row.
pub fn index_select(x: &Tensor, dim: i64, index: &Tensor) -> bool {
    let slice = if dim == -1 { None } else { x.elements_from(dim.saturating_add(1)) };
    x.is_contiguous() && slice.unwrap_or(1) < SHORT_RUN && index.numel() >= SHORT_RUN / 2
}

/// PyTorch's comparisons are vectorised where the result is as wide as the operands.
pub fn compare(operands: DType) -> bool {
    operands.size() > 1
}

/// laneops makes a pass for each member. From some fifty members on, PyTorch sorts instead.
pub fn isin(members: &Tensor) -> bool {
    members.numel() <= 128
}
