//! Transposes in tiles. `L` is the number of elements in a block.
//!
//! A large transpose goes in [tiles of whole cache lines](lines). Where a line is two vectors, such
//! a tile does not fit the registers. A plain matrix whose rows do not evict each other goes in
//! narrower bands instead, which do fit, and need no lists of offsets. With wider vectors, so does
//! one that is large, or has narrow elements, or whose rows do not start on cache lines.
//!
//! A plain matrix of few columns goes in bands too, and one of few rows is a single band. Any other
//! small transpose goes in squares of `L`, one to each block of a vector. Where a line is two
//! vectors, so do bytes whose written runs do not start on cache lines. Runs whose streams would
//! collide are [staged].

mod lines;
pub(super) mod rgb;
mod staged;

use super::overlapping;
use super::prefetch::CORE_CACHE;
use crate::memory::{Reads, Strided, UpTo};
use crate::vector::interleave::transpose_in_blocks;
use crate::vector::{Simd, each_position, vectorize, vectors, with_const};
use crate::{BLOCK, CACHE_LINE, Kernels, Stores, Transfer};

pub(super) fn transpose<S: Simd, const W: usize, const L: usize>(
    s: S,
    transfer: Transfer<'_>,
    rows: &[isize],
    columns: &[isize],
) {
    let shortest = rows.len().min(columns.len());
    assert!(shortest >= L, "a transpose smaller than a block");
    let (run, narrow) = (rows.len() * W, <S::Narrow as Simd>::BYTES);
    let streams = const { S::STREAMS } && transfer.streams_whole_lines(columns, run);
    let (is_low, is_narrow) = (run < 2 * CACHE_LINE, columns.len() * W < CACHE_LINE);
    if const { S::BLOCKS > 1 && W > 1 }
        && run >= narrow
        && (is_narrow || is_low && !streams)
        && let Some(rows) = Strided::matching(rows)
        && let Some(columns) = Strided::matching(columns)
        && stays_cached(rows.step, if is_low { rows.len } else { CACHE_LINE / W })
    {
        match is_low {
            true => with_const!(N = run.div_ceil(narrow), [1, 2, 3, 4], {
                one_band::<_, W, L, N>(s.narrow(), transfer, rows, columns)
            }),
            false => bands::<_, W, L>(s.narrow(), transfer, rows, columns),
        }
    } else if const { S::BLOCKS > 1 } && shortest * W >= CACHE_LINE {
        if const { S::STREAMS && S::BYTES < CACHE_LINE }
            && streams
            && s.capabilities().streams_collide(columns[1])
        {
            staged::transpose::<S, W, L>(s, transfer, rows, columns);
        } else if streams {
            lines::transpose::<S, W, L>(s, transfer, rows, columns);
        } else if suits_bands::<S, W>(&transfer, rows, columns)
            && let Some(rows) = Strided::matching(rows)
            && let Some(columns) = Strided::matching(columns)
            && stays_cached(rows.step, CACHE_LINE / W)
        {
            bands::<S, W, L>(s, transfer, rows, columns);
        } else if const { W == 1 && S::BYTES < CACHE_LINE }
            && !columns[1].unsigned_abs().is_multiple_of(CACHE_LINE)
            && stays_cached(rows[1], S::BYTES)
            && stays_cached(columns[1], CACHE_LINE)
        {
            // These runs do not start on cache lines, so a tile of lines would write none whole.
            // Squares come back to each line, which pays only while it is still cached.
            block_tiles::<_, W, L, 1>(s.narrow(), transfer, rows, columns);
        } else {
            let transfer = Transfer { stores: Stores::Cached, ..transfer };
            lines::transpose::<S, W, L>(s, transfer, rows, columns);
        }
    } else if const { S::BLOCKS > 1 && W > 1 } && run.is_multiple_of(CACHE_LINE) {
        // Runs a power of two apart evict each other, so a cache line is best written at once.
        block_tiles::<_, W, L, 2>(s.narrow(), transfer, rows, columns);
    } else if run >= narrow {
        block_tiles::<_, W, L, 1>(s.narrow(), transfer, rows, columns);
    } else if const { S::BLOCKS > 1 } {
        block_tiles::<_, W, L, 0>(s.narrow(), transfer, rows, columns);
    }
}

/// Whether a plain matrix is faster in bands than in tiles of whole cache lines.
#[inline(always)]
fn suits_bands<S: Simd, const W: usize>(
    transfer: &Transfer<'_>,
    rows: &[isize],
    columns: &[isize],
) -> bool {
    if S::BYTES < CACHE_LINE {
        // A band of bytes does not fit the registers either.
        return W > 1;
    }
    let start = transfer.source.pointers().start.addr().wrapping_add(transfer.nest.source);
    let splits_lines = !(start | rows[1] as usize).is_multiple_of(CACHE_LINE);
    // Beyond the core's own caches, the speed of a diagonal depends on where its pages lie.
    let is_large = is_large(transfer);
    // Bands go across, which does not suit many runs that are a power of two apart.
    (W <= 2 || splits_lines || is_large) && (columns[1] % 1024 != 0 || columns.len() < 32)
}

/// Whether the source is beyond a core's own caches.
#[inline(always)]
fn is_large(transfer: &Transfer<'_>) -> bool {
    let source = transfer.source.pointers();
    source.end.addr() - source.start.addr() > CORE_CACHE
}

/// Whether the first-level cache can hold a line of each of `count` rows that are `step` apart.
/// Lines compete for its ways if their addresses are equal modulo the size of a way.
fn stays_cached(step: isize, count: usize) -> bool {
    const WAYS: usize = 8;
    const WAY_BYTES: usize = 4096;
    let is_near_first = |row: &usize| {
        row.wrapping_mul(step as usize).wrapping_add(CACHE_LINE - 1) % WAY_BYTES
            < 2 * CACHE_LINE - 1
    };
    (0..count).filter(is_near_first).count() <= WAYS
}

/// Takes a band of rows from left to right, `L` columns at a time. That makes one cache line of
/// each of `L` runs, from loads of one block.
fn bands<S: Simd, const W: usize, const L: usize>(
    s: S,
    transfer: Transfer<'_>,
    rows: Strided,
    columns: Strided,
) {
    vectorize!(s, {
        // The tiles of wider elements fit the registers.
        if const { W <= 2 } {
            s.align_spills();
        }
        let (height, per_line, last) = (CACHE_LINE / W, CACHE_LINE / S::BYTES, columns.len - L);
        let reads = ((rows, UpTo { last, step: W }), BLOCK);
        let writes =
            ((UpTo { last: rows.len - height, step: W }, columns.in_groups(L)), CACHE_LINE);
        each_position!(transfer, reads, writes, |source, target| {
            overlapping!(row in rows.len, by height, {
                let (band, mut lines) = (source.band(row, height), target.at(row));
                overlapping!(column in columns.len, by L, {
                    let mut tiles = [[s.splat(0); L]; 2];
                    for vector in 0..per_line {
                        tiles[vector] = tile_of::<S, W, L>(s, band, vector * S::BYTES / W, column);
                    }
                    let mut lines = lines.at(column);
                    for i in 0..L {
                        for vector in 0..per_line {
                            s.store(tiles[vector][i], &mut lines.get(i)[vector * S::BYTES..]);
                        }
                    }
                });
            });
        });
    });
}

/// Like [`bands`], where one band takes every row, so that the output is written in order. A run is
/// `N` vectors, the last of which may overlap the one before it.
fn one_band<S: Simd, const W: usize, const L: usize, const N: usize>(
    s: S,
    transfer: Transfer<'_>,
    rows: Strided,
    columns: Strided,
) {
    vectorize!(s, {
        let (height, last) = (S::BYTES / W, columns.len - L);
        let reads = ((rows, UpTo { last, step: W }), BLOCK);
        let writes = ((UpTo { last: rows.len - height, step: W }, columns.in_groups(L)), S::BYTES);
        each_position!(transfer, reads, writes, |source, target| {
            overlapping!(column in columns.len, by L, {
                for vector in 0..N {
                    let row = if vector + 1 < N { vector * height } else { rows.len - height };
                    let (band, mut runs) = (source.band(row, height), target.at(row));
                    let tile = tile_of::<S, W, L>(s, band, 0, column);
                    let mut runs = runs.at(column);
                    for i in 0..L {
                        s.store(tile[i], runs.get(i));
                    }
                }
            });
        });
    });
}

/// A vector for each of `L` columns of a `band`, from this `row` and `column` on.
#[inline(always)]
fn tile_of<S: Simd, const W: usize, const L: usize>(
    s: S,
    band: Reads<'_, (Strided, UpTo)>,
    row: usize,
    column: usize,
) -> [S::Vector; L] {
    let loaded = vectors!(s, |i| s.load_blocks(|block| band.get((row + block * L + i, column))));
    transpose_in_blocks::<S, W, L>(s, loaded)
}

/// The blocks of a vector take squares below each other, so that the vector belongs to one output
/// run. Each run gets `VECTORS` at a time. With none, the runs are shorter than a vector, and the
/// second square overlaps the first.
fn block_tiles<S: Simd, const W: usize, const L: usize, const VECTORS: usize>(
    s: S,
    transfer: Transfer<'_>,
    rows: &[isize],
    columns: &[isize],
) {
    vectorize!(s, {
        s.align_spills();
        let per_vector = if VECTORS > 0 { S::BLOCKS * L } else { rows.len() };
        let height = VECTORS.max(1) * per_vector;
        let (reads, writes) = ((rows, columns.len() * W), (columns, rows.len() * W));
        each_position!(transfer, reads, writes, |source, target| {
            overlapping!(row in rows.len(), by height, {
                overlapping!(column in columns.len(), by L, {
                    let mut tiles = [[s.splat(0); L]; 2];
                    for vector in 0..VECTORS.max(1) {
                        let rows = source.part(row, height).part(vector * per_vector, per_vector);
                        let squares = [rows.part(0, L), rows.part(per_vector - L, L)];
                        let loaded = vectors!(s, |i| {
                            s.load_blocks(|block| &squares[block].get(i)[column * W..])
                        });
                        tiles[vector] = transpose_in_blocks::<S, W, L>(s, loaded);
                    }
                    let mut runs = target.part(column, L);
                    for i in 0..L {
                        let out = &mut runs.get(i)[row * W..][..height * W];
                        for vector in 0..VECTORS {
                            s.store(tiles[vector][i], &mut out[vector * S::BYTES..]);
                        }
                        if VECTORS == 0 {
                            s.store_block(tiles[0][i], 0, out);
                            s.store_block(tiles[0][i], 1, &mut out[height * W - BLOCK..]);
                        }
                    }
                });
            });
        });
    });
}
