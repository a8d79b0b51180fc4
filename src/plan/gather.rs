//! Moves tiles between tensors and scratch memory.

use laneops_simd::{Axis, Kernels, Source, Target};

use super::Walk;
use super::copy::copy_piece;

/// The source pieces of `tile`, `size` bytes each, side by side: where they are, if they already
/// lie so, or else copied into `scratch`.
pub(super) fn gather<'a>(
    kernels: &dyn Kernels,
    source: Source<'a>,
    tile: Walk,
    size: usize,
    scratch: &'a mut [u8],
) -> &'a [u8] {
    let (tile, len) = (tile.clone().packing(size), tile.count() * size);
    if tile.axes().iter().all(|axis| axis.source == axis.target) {
        return source.bytes(tile.source, len);
    }
    copy_piece(kernels, source, Target::new(scratch), tile, size);
    &scratch[..len]
}

/// Copies adjacent pieces of `size` bytes to the target positions of `tile`, once for each position
/// of `copies`, whose loops stay in place in the source.
pub(super) fn scatter(
    kernels: &dyn Kernels,
    bytes: &[u8],
    target: Target<'_>,
    tile: Walk,
    copies: &[Axis],
    size: usize,
) {
    let mut walk = tile.unpacking(size);
    walk.extend(copies);
    copy_piece(kernels, Source::new(bytes), target, walk, size);
}
