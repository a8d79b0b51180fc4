//! Covers a loop nest with tiles of one shape.
//!
//! Where a loop is not a whole number of tiles long, its last tile is moved back to end with it.

use laneops_simd::{Axis, MAX_AXES, Nest};

use super::NestBuf;

/// How many iterations of each loop a tile takes.
pub(crate) type Tile = [usize; MAX_AXES];

/// A tile of one position.
pub(super) const SINGLE: Tile = [1; MAX_AXES];

/// The last tiles of some rows follow while those rows, this many bytes of them, are still cached.
const CACHED_BYTES: usize = 64 << 10;

/// The size, up to `most`, that covers `len` with the least overlap.
pub(crate) fn even_part(len: usize, most: usize) -> usize {
    len.div_ceil(len.div_ceil(most))
}

/// The loops that follow each other through adjacent memory, starting from a stride of `size`.
pub(super) fn chain(
    nest: &NestBuf,
    mut size: usize,
    stride: impl Fn(&Axis) -> isize,
) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let index = nest.axes().iter().position(|axis| stride(axis) == size as isize)?;
        size *= nest.axis(index).len;
        Some(index)
    })
}

/// Calls `visit` with nests that together give the start of every tile. Positions hold `size`
/// bytes.
pub(crate) fn for_each_start(
    nest: &NestBuf,
    tile: &Tile,
    size: usize,
    mut visit: impl FnMut(Nest<'_>),
) {
    for_each_start_or_end(nest, tile, tile, size, |starts, _| visit(starts));
}

/// Likewise where a loop that is not a whole number of tiles long ends with a tile as long as in
/// `last_tile`. `visit` also gets the loops that stand at such an end, as a set of bits.
pub(crate) fn for_each_start_or_end(
    nest: &NestBuf,
    tile: &Tile,
    last_tile: &Tile,
    size: usize,
    mut visit: impl FnMut(Nest<'_>, u32),
) {
    let axes = nest.axes();
    let ragged: u32 =
        (0..axes.len()).filter(|&i| !axes[i].len.is_multiple_of(tile[i])).map(|i| 1 << i).sum();
    let mut visit_with = |outer: &NestBuf, inner: usize| {
        // Each subset of the ragged loops in turn stands at its last tile.
        let mut last = 0u32;
        loop {
            let mut starts = NestBuf::at(outer.source, outer.target);
            for (i, &axis) in axes[..inner].iter().enumerate() {
                if last >> i & 1 == 1 {
                    starts.advance(axis, axis.len - last_tile[i]);
                } else {
                    push_tiles(&mut starts, axis, tile[i]);
                }
            }
            starts.extend(outer.axes());
            visit(starts.as_nest(), last);
            last = last.wrapping_sub(ragged) & ragged;
            if last == 0 {
                return;
            }
        }
    };
    let mut outer = NestBuf::at(nest.source, nest.target);
    if ragged == 0 {
        return visit_with(&outer, axes.len());
    }
    let inner = ragged.ilog2() as usize + 1;
    (inner..axes.len()).for_each(|i| push_tiles(&mut outer, axes[i], tile[i]));
    let bytes_per_iteration = nest.count() / outer.count() * size;
    outer.tiles(CACHED_BYTES / bytes_per_iteration).for_each(|part| visit_with(&part, inner));
}

/// Like [`for_each_start`], with the tile's own loops inside: the same positions, in an order that
/// suits the cache.
pub(crate) fn for_each_whole(
    nest: &NestBuf,
    tile: &Tile,
    size: usize,
    mut visit: impl FnMut(Nest<'_>),
) {
    for_each_start(nest, tile, size, |starts| {
        let mut all = NestBuf::at(starts.source, starts.target);
        nest.axes()
            .iter()
            .zip(tile)
            .for_each(|(axis, &len)| all.push(len, axis.source, axis.target));
        all.extend(starts.axes);
        visit(all.as_nest());
    });
}

/// Adds the loop over the whole tiles of `axis`.
fn push_tiles(nest: &mut NestBuf, axis: Axis, tile: usize) {
    if axis.len / tile > 1 {
        nest.extend(&[axis.in_steps_of(tile, axis.len / tile)]);
    }
}
