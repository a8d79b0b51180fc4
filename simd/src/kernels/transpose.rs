//! Transposes in square tiles of `L` elements, a tile to each lane.
//!
//! Interleaving `L` rows of `L` elements is their transpose. A second lane takes the tile below
//! the first, so that a whole vector belongs to one output run.

use super::{CACHE_LINE, overlapping, permute};
use crate::vector::{Simd, each_position, vectorize, vectors};
use crate::{LANE, Transfer};

pub(super) fn transpose<S: Simd, const W: usize, const L: usize>(
    s: S,
    transfer: Transfer<'_>,
    rows: &[isize],
    columns: &[isize],
) {
    if rows.len() >= S::LANES * L {
        tiles::<S, W, L, true>(s, transfer, rows, columns);
    } else {
        tiles::<S, W, L, false>(s, transfer, rows, columns);
    }
}

/// Unless there are rows enough to be `TALL`, the second lane's tile overlaps the first's.
fn tiles<S: Simd, const W: usize, const L: usize, const TALL: bool>(
    s: S,
    transfer: Transfer<'_>,
    rows: &[isize],
    columns: &[isize],
) {
    vectorize!(s, {
        let Transfer { source, mut target, nest, .. } = transfer;
        assert!(rows.len() >= L && columns.len() >= L, "a transpose smaller than a tile");
        let height = if TALL { S::LANES * L } else { rows.len() };
        // A short row ends within its cache line, so the next block is the one to fetch.
        let ahead = if columns.len() * W > CACHE_LINE {
            CACHE_LINE
        } else {
            rows.len() * columns.len() * W
        };
        each_position!(nest, |from, to| {
            overlapping!(column in columns.len(), by L, {
                let (from, runs) = (from + column * W, &columns[column..][..L]);
                overlapping!(row in rows.len(), by height, {
                    let (upper, lower) = (&rows[row..][..L], &rows[row + height - L..][..L]);
                    if (column * W).is_multiple_of(CACHE_LINE) {
                        for &offset in &rows[row..][..height] {
                            s.prefetch(source.bytes(from.wrapping_add_signed(offset), 0), ahead);
                        }
                    }
                    let tile = vectors!(s, |i| s.load_lanes(
                        source.bytes(from.wrapping_add_signed(upper[i]), LANE),
                        source.bytes(from.wrapping_add_signed(lower[i]), LANE),
                    ));
                    let tile = permute::interleave::<S, W, L>(s, tile);
                    for i in 0..L {
                        let out = target.bytes((to + row * W).wrapping_add_signed(runs[i]), height * W);
                        s.prefetch(out, rows.len() * W);
                        if TALL {
                            s.store(tile[i], out);
                        } else {
                            s.store_lane(tile[i], 0, out);
                            s.store_lane(tile[i], S::LANES - 1, &mut out[(height - L) * W..]);
                        }
                    }
                });
            });
        });
    });
}
