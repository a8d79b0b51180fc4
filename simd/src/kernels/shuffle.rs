//! Rearranges small blocks by table.
//!
//! Each chunk of a block's output is the OR of a few shuffled windows of its input. All blocks
//! share the table, so several go at once, a block to each lane, and a window's entry is read once
//! for all of them.

use super::permute::table;
use crate::vector::{Simd, each_position, vectorize};
use crate::{Chunk, LANE, Source, Target, Transfer, Window};

const BLOCKS: usize = 8;

pub(super) fn shuffle<S: Simd>(s: S, transfer: Transfer<'_>, chunks: &[Chunk], windows: &[Window]) {
    let Transfer { source, mut target, nest, .. } = transfer;
    let reach = windows.iter().map(|window| window.source + LANE).max().unwrap_or(LANE);
    let mut blocks = [(0, 0); BLOCKS];
    let mut waiting = 0;
    each_position!(nest, |from, to| {
        blocks[waiting % BLOCKS] = (from, to);
        waiting += 1;
        if waiting % BLOCKS == 0 {
            shuffle_blocks(s, source, target.reborrow(), &blocks, reach, chunks, windows);
        }
    });
    if waiting % BLOCKS != 0 {
        let first = blocks[0];
        blocks[waiting % BLOCKS..].fill(first);
        shuffle_blocks(s, source, target, &blocks, reach, chunks, windows);
    }
}

#[inline(always)]
fn shuffle_blocks<S: Simd>(
    s: S,
    source: Source<'_>,
    target: Target<'_>,
    blocks: &[(usize, usize); BLOCKS],
    reach: usize,
    chunks: &[Chunk],
    windows: &[Window],
) {
    vectorize!(s, {
        let (mut target, mut windows) = (target, windows);
        // Spans of one length share one bounds check.
        let mut inputs = [source; BLOCKS];
        for (input, &(from, _)) in inputs.iter_mut().zip(blocks) {
            *input = source.span(from, reach);
        }
        // The blocks after the next are probably as far on as these are long.
        let (first, last) = (blocks[0], blocks[BLOCKS - 1]);
        let ahead = (
            last.0.wrapping_sub(first.0).wrapping_mul(2),
            last.1.wrapping_sub(first.1).wrapping_mul(2),
        );
        let blocks = *blocks;
        for (index, &chunk) in chunks.iter().enumerate() {
            // The blocks take turns to prefetch, so that between them they cover most lines.
            let (from, to) = blocks[3 * index % BLOCKS];
            s.prefetch(target.bytes(0, 0), (to + chunk.target).wrapping_add(ahead.1));
            let (start, from) = (source.bytes(0, 0), from.wrapping_add(ahead.0));
            let own;
            (own, windows) = windows.split_at(chunk.windows);
            let mut built = [s.splat(0); BLOCKS];
            for window in own {
                s.prefetch(start, from.wrapping_add(window.source));
                let picks = table(s, &window.picks);
                for (v, inputs) in built.iter_mut().zip(inputs.chunks_exact(S::LANES)) {
                    let low = inputs[0].bytes(window.source, LANE);
                    let high = inputs[S::LANES - 1].bytes(window.source, LANE);
                    *v = s.or(*v, s.shuffle(s.load_lanes(low, high), picks));
                }
            }
            for (i, &(_, to)) in blocks.iter().enumerate() {
                s.store_lane(
                    built[i / S::LANES],
                    i % S::LANES,
                    target.bytes(to + chunk.target, LANE),
                );
            }
        }
    });
}
