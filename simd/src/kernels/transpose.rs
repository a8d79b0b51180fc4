//! Transposes in square tiles of `L` elements, a tile to each lane.
//!
//! Interleaving `L` rows of `L` elements is their transpose. A second lane takes the tile below
//! the first, so that a whole vector belongs to one output run.

use super::{overlapping, permute};
use crate::vector::{Simd, each_position, vectorize, vectors};
use crate::{CACHE_LINE, LANE, Stores, Transfer};

pub(super) fn transpose<S: Simd, const W: usize, const L: usize>(
    s: S,
    transfer: Transfer<'_>,
    rows: &[isize],
    columns: &[isize],
) {
    assert!(rows.len() >= L && columns.len() >= L, "a transpose smaller than a tile");
    let run = rows.len() * W;
    // Where tiles overlap, a streamed line goes to memory twice.
    let few_overlaps = columns.len().is_multiple_of(L) || columns.len() > 4 * L;
    if run < S::BYTES {
        stacks::<S, W, L, 0, false>(s, transfer, rows, columns);
    } else if W > 1 && few_overlaps && S::STREAMS && transfer.streams_whole_lines(columns, run) {
        stacks::<S, W, L, 2, true>(s, transfer, rows, columns);
    } else if W > 1 && (run.is_multiple_of(2 * S::BYTES) || run > 3 * CACHE_LINE) {
        // Runs a power of two apart evict each other, so a cache line is best written all at once.
        stacks::<S, W, L, 2, false>(s, transfer, rows, columns);
    } else {
        stacks::<S, W, L, 1, false>(s, transfer, rows, columns);
    }
}

/// Goes along the rows with a stack of tiles that gives each run `VECTORS` vectors. With none, the
/// runs are shorter than a vector, and the second lane's tile overlaps the first's.
fn stacks<S: Simd, const W: usize, const L: usize, const VECTORS: usize, const STREAMS: bool>(
    s: S,
    transfer: Transfer<'_>,
    rows: &[isize],
    columns: &[isize],
) {
    vectorize!(s, {
        let stores = if STREAMS { Stores::Streaming } else { Stores::Cached };
        let span = if VECTORS == 0 { rows.len() } else { S::LANES * L };
        let height = VECTORS.max(1) * span;
        let (reads, writes) = ((rows, columns.len() * W), (columns, rows.len() * W));
        each_position!(transfer, reads, writes, |source, target| {
            overlapping!(row in rows.len(), by height, {
                overlapping!(column in columns.len(), by L, {
                    let mut stack = [[s.splat(0); L]; 2];
                    for (level, tile) in stack.iter_mut().enumerate().take(VECTORS.max(1)) {
                        let rows = source.part(row, height).part(level * span, span);
                        let (upper, lower) = (rows.part(0, L), rows.part(span - L, L));
                        let at = column * W;
                        let loaded =
                            vectors!(s, |i| s.load_lanes(&upper.get(i)[at..], &lower.get(i)[at..]));
                        *tile = permute::interleave::<S, W, L>(s, loaded);
                    }
                    let mut runs = target.part(column, L);
                    for i in 0..L {
                        let out = &mut runs.get(i)[row * W..][..height * W];
                        for (level, tile) in stack[..VECTORS].iter().enumerate() {
                            s.store_as(stores, tile[i], &mut out[level * S::BYTES..]);
                        }
                        if VECTORS == 0 {
                            s.store_lane(stack[0][i], 0, out);
                            s.store_lane(stack[0][i], S::LANES - 1, &mut out[span * W - LANE..]);
                        }
                    }
                });
            });
        });
        if STREAMS {
            s.fence();
        }
    });
}
