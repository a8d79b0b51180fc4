//! The strides that PyTorch's own kernels give their results.

use laneops::TensorView;
use laneops_dlpack::PerDim;

/// The dims of a channels-last tensor, innermost first.
fn channels_last_order(rank: usize) -> impl Iterator<Item = usize> {
    [1].into_iter().chain((2..rank).rev()).chain([0])
}

/// Whether PyTorch would suggest channels-last for a result. It goes by the order of the strides,
/// and takes a tensor that could be either for row-major.
pub fn suggests_channels_last(x: &TensorView<'_>) -> bool {
    let (sizes, strides, mut extent) = (x.sizes(), x.strides(), 0);
    matches!(x.rank(), 4 | 5)
        && strides[1] != 0
        && channels_last_order(x.rank()).all(|dim| {
            let follows = strides[dim] >= extent && !(dim == 0 && extent == strides[1]);
            extent = strides[dim].saturating_mul(sizes[dim] as isize);
            follows
        })
}

/// Whether an elementwise result of such inputs is row-major: no dim lies outside an earlier one.
pub fn is_in_order(x: &TensorView<'_>) -> bool {
    let moving = || x.sizes().iter().zip(x.strides()).filter(|&(_, &stride)| stride != 0);
    moving()
        .zip(moving().skip(1))
        .all(|((_, outer), (&len, inner))| outer > inner || outer == inner && len == 1)
}

/// The strides of a new tensor, none of whose sizes is zero.
pub fn dense_strides(sizes: &[usize], channels_last: bool) -> PerDim<isize> {
    let (mut strides, mut stride): (PerDim<_>, _) = (sizes.iter().map(|_| 0).collect(), 1);
    let place = |dim: usize| {
        strides[dim] = stride;
        stride *= sizes[dim] as isize;
    };
    if channels_last {
        channels_last_order(sizes.len()).for_each(place)
    } else {
        (0..sizes.len()).rev().for_each(place)
    }
    strides
}
