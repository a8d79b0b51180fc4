//! The strides that PyTorch's own kernels give their results.

use laneops::TensorView;
use laneops_dlpack::PerDim;

/// The dims of a row-major or a channels-last tensor, innermost first.
pub fn dims_in_order(rank: usize, channels_last: bool) -> impl Iterator<Item = usize> {
    let channels = channels_last.then_some(1);
    channels.into_iter().chain((0..rank).rev().filter(move |&dim| Some(dim) != channels))
}

/// Whether PyTorch would suggest channels-last for a result. It goes by the order of the strides,
/// and takes a tensor that could be either for row-major.
pub fn suggests_channels_last(x: &TensorView<'_>) -> bool {
    let (sizes, strides, mut extent) = (x.sizes(), x.strides(), 0);
    matches!(x.rank(), 4 | 5)
        && strides[1] != 0
        && dims_in_order(x.rank(), true).all(|dim| {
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
    for dim in dims_in_order(sizes.len(), channels_last) {
        strides[dim] = stride;
        stride *= sizes[dim] as isize;
    }
    strides
}
