//! Moves tiles between tensors and scratch memory.

use laneops_simd::{Axis, Source, Target};

use super::Engine;
use super::copy::copy_piece;
use crate::plan::NestBuf;

/// The source pieces of `tile`, `size` bytes each, side by side: where they are, if they already
/// lie so, or else copied into `scratch`.
pub(super) fn pack<'a>(
    engine: Engine<'_>,
    source: Source<'a>,
    tile: NestBuf,
    size: usize,
    scratch: &'a mut [u8],
) -> &'a [u8] {
    let (len, tile) = (tile.count() * size, tile.packing(size));
    if tile.axes().iter().all(|axis| axis.source == axis.target) {
        return source.bytes(tile.source, len);
    }
    copy_piece(engine, source, Target::new(scratch), &tile, size);
    &scratch[..len]
}

/// Copies adjacent pieces of `size` bytes to the target positions of `tile`, once for each position
/// of `copies`, whose loops stay in place in the source.
pub(super) fn unpack(
    engine: Engine<'_>,
    bytes: &[u8],
    target: Target<'_>,
    tile: NestBuf,
    copies: &[Axis],
    size: usize,
) {
    let mut nest = tile.unpacking(size);
    nest.extend(copies);
    copy_piece(engine, Source::new(bytes), target, &nest, size);
}
