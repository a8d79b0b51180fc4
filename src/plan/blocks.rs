//! Covers a walk with blocks of one shape.
//!
//! Where a loop is not a whole number of blocks long, its last block is moved back to end with it.

use laneops_simd::{Axis, MAX_AXES, Nest};

use super::Walk;

/// How many turns of each loop a block takes.
pub(super) type Block = [usize; MAX_AXES];

/// A block of one position.
pub(super) const NONE: Block = [1; MAX_AXES];

/// The last blocks of some rows follow while those rows, this many bytes of them, are still cached.
const CACHED_BYTES: usize = 64 << 10;

/// The size, up to `most`, that covers `len` with the least overlap.
pub(super) fn even_part(len: usize, most: usize) -> usize {
    len.div_ceil(len.div_ceil(most))
}

/// The loops that follow each other through adjacent memory, starting from a stride of `size`.
pub(super) fn chain(
    walk: &Walk,
    mut size: usize,
    stride: impl Fn(&Axis) -> isize,
) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let index = walk.axes().iter().position(|axis| stride(axis) == size as isize)?;
        size *= walk.axis(index).len;
        Some(index)
    })
}

/// Calls `visit` with nests that together give the start of every block. Positions hold `size` bytes.
pub(super) fn for_each(walk: &Walk, block: &Block, size: usize, mut visit: impl FnMut(Nest<'_>)) {
    let axes = walk.axes();
    let ragged: u32 =
        (0..axes.len()).filter(|&i| !axes[i].len.is_multiple_of(block[i])).map(|i| 1 << i).sum();
    let mut visit_with = |outer: &Walk, inner: usize| {
        // Each subset of the ragged loops in turn stands at its last block.
        let mut last = 0u32;
        loop {
            let mut starts = Walk::at(outer.source, outer.target);
            for (i, &axis) in axes[..inner].iter().enumerate() {
                if last >> i & 1 == 1 {
                    starts.advance(axis, axis.len - block[i]);
                } else {
                    push_blocks(&mut starts, axis, block[i]);
                }
            }
            starts.extend(outer.axes());
            visit(starts.nest());
            last = last.wrapping_sub(ragged) & ragged;
            if last == 0 {
                return;
            }
        }
    };
    let mut outer = Walk::at(walk.source, walk.target);
    if ragged == 0 {
        return visit_with(&outer, axes.len());
    }
    let inner = ragged.ilog2() as usize + 1;
    (inner..axes.len()).for_each(|i| push_blocks(&mut outer, axes[i], block[i]));
    let bytes_per_turn = walk.count() / outer.count() * size;
    outer.tiles(CACHED_BYTES / bytes_per_turn).for_each(|tile| visit_with(&tile, inner));
}

/// Like [`for_each`], with the block's own loops inside: the same walk, in an order that suits the cache.
pub(super) fn for_each_whole(
    walk: &Walk,
    block: &Block,
    size: usize,
    mut visit: impl FnMut(Nest<'_>),
) {
    for_each(walk, block, size, |starts| {
        let mut all = Walk::at(starts.source, starts.target);
        walk.axes()
            .iter()
            .zip(block)
            .for_each(|(axis, &len)| all.push(len, axis.source, axis.target));
        all.extend(starts.axes);
        visit(all.nest());
    });
}

/// Adds the loop over the whole blocks of `axis`.
fn push_blocks(walk: &mut Walk, axis: Axis, block: usize) {
    if axis.len / block > 1 {
        walk.push(axis.len / block, axis.source * block as isize, axis.target * block as isize);
    }
}
