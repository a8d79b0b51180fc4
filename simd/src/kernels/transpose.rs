//! Transposes in tiles. `L` is the number of elements in a block.
//!
//! A large transpose goes in square tiles whose rows and columns are each a cache line, such as 16
//! by 16 `f32`s. Every line is then read at once and written at once, so it does no harm that rows
//! a power of two apart evict each other. A tile is transposed in two stages: first the `L` by `L`
//! squares within blocks, and then the blocks themselves.
//!
//! Where a line is two vectors, such a tile does not fit the registers. A plain matrix whose rows do
//! not evict each other goes in narrower bands instead, which do fit, and need no lists of offsets.
//! So does one whose rows do not start on cache lines.
//!
//! A smaller transpose goes in squares of `L`, one to each block of a vector.

use super::overlapping;
use crate::memory::{Strided, UpTo};
use crate::vector::interleave::transpose_in_blocks;
use crate::vector::{MAX_BLOCKS, Simd, each_position, vectorize, vectors};
use crate::{BLOCK, CACHE_LINE, Stores, Transfer};

/// The blocks in a cache line.
const LINE_BLOCKS: usize = CACHE_LINE / BLOCK;

pub(super) fn transpose<S: Simd, const W: usize, const L: usize>(
    s: S,
    transfer: Transfer<'_>,
    rows: &[isize],
    columns: &[isize],
) {
    let shortest = rows.len().min(columns.len());
    assert!(shortest >= L, "a transpose smaller than a block");
    if const { S::BLOCKS > 1 } && shortest * W >= CACHE_LINE {
        if const { S::STREAMS } && transfer.streams_whole_lines(columns, rows.len() * W) {
            line_tiles::<S, W, L, true>(s, transfer, rows, columns);
        } else if suits_bands::<S, W>(&transfer, rows, columns)
            && let Some(rows) = Strided::matching(rows)
            && let Some(columns) = Strided::matching(columns)
            && stays_cached(rows.step, CACHE_LINE / W)
        {
            bands::<S, W, L>(s, transfer, rows, columns);
        } else {
            line_tiles::<S, W, L, false>(s, transfer, rows, columns);
        }
    } else if const { S::BLOCKS > 1 && W > 1 } && (rows.len() * W).is_multiple_of(CACHE_LINE) {
        // Runs a power of two apart evict each other, so a cache line is best written at once.
        block_tiles::<_, W, L, 2>(s.narrow(), transfer, rows, columns);
    } else if rows.len() * W >= <S::Narrow as Simd>::BYTES {
        block_tiles::<_, W, L, 1>(s.narrow(), transfer, rows, columns);
    } else if const { S::BLOCKS > 1 } {
        block_tiles::<_, W, L, 0>(s.narrow(), transfer, rows, columns);
    }
}

fn line_tiles<S: Simd, const W: usize, const L: usize, const STREAMS: bool>(
    s: S,
    transfer: Transfer<'_>,
    rows: &[isize],
    columns: &[isize],
) {
    vectorize!(s, {
        let stores = if STREAMS { Stores::Streaming } else { Stores::Cached };
        let (side, per_line) = (CACHE_LINE / W, CACHE_LINE / S::BYTES);
        // By a row's vector, then by a group of `L` rows, then by the column within a block.
        let mut squares = [[[s.splat(0); L]; LINE_BLOCKS]; 2];
        let (reads, writes) = ((rows, columns.len() * W), (columns, rows.len() * W));
        // Zen 5 takes twice as long over whole lines that are stored a power of two apart. Tiles
        // that go down the rows write each run in order instead.
        let downwards = const { S::BYTES == CACHE_LINE && !STREAMS };
        let turned = |a: usize, b: usize| if downwards { (b, a) } else { (a, b) };
        let (outer_len, inner_len) = turned(rows.len(), columns.len());
        each_position!(transfer, reads, writes, |source, target| {
            overlapping!(outer in outer_len, by side, {
                let mut done = 0;
                overlapping!(inner in inner_len, by side, {
                    let (row, column) = turned(outer, inner);
                    for group in 0..LINE_BLOCKS {
                        let rows = source.part(row, side).part(group * L, L);
                        for vector in 0..per_line {
                            let loaded = vectors!(s, |i| {
                                let line = &rows.get(i)[column * W..][..CACHE_LINE];
                                // Within the caches, a prefetch costs more than it saves.
                                if vector == 0 && STREAMS {
                                    s.prefetch(line.as_ptr(), 2 * CACHE_LINE);
                                }
                                s.load(&line[vector * S::BYTES..])
                            });
                            squares[vector][group] = transpose_in_blocks::<S, W, L>(s, loaded);
                        }
                    }
                    let mut runs = target.part(column, side);
                    for vector in 0..per_line {
                        for lane in 0..L {
                            let mut parts = [[s.splat(0); MAX_BLOCKS]; 2];
                            for part in 0..per_line {
                                let square = |i: usize| {
                                    squares[vector][(part * S::BLOCKS + i) % LINE_BLOCKS][lane]
                                };
                                parts[part] = s.transpose_blocks(vectors!(s, |i| square(i)));
                            }
                            for block in 0..S::BLOCKS {
                                let index = (vector * S::BLOCKS + block) * L + lane;
                                let line = &mut runs.get(index)[row * W..][..CACHE_LINE];
                                if !STREAMS {
                                    for part in 0..per_line {
                                        s.store(parts[part][block], &mut line[part * S::BYTES..]);
                                    }
                                } else if column + index >= done {
                                    // The last tile overlaps another, whose lines are still in
                                    // flight.
                                    for part in 0..per_line {
                                        s.store_all(
                                            stores,
                                            [parts[part][block]],
                                            &mut line[part * S::BYTES..],
                                        );
                                    }
                                }
                            }
                        }
                    }
                    done = column + side;
                });
            });
        });
        s.fence(stores);
    });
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
    // Bands go across, which does not suit many runs that are a power of two apart.
    (W == 1 || splits_lines) && (columns[1] % 1024 != 0 || columns.len() < 32)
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
        let (height, per_line, last) = (CACHE_LINE / W, CACHE_LINE / S::BYTES, columns.len - L);
        let reads = ((rows, UpTo { last, step: W }), BLOCK);
        let writes = ((UpTo { last: rows.len - height, step: W }, columns), CACHE_LINE);
        each_position!(transfer, reads, writes, |source, target| {
            overlapping!(row in rows.len, by height, {
                let (band, mut lines) = (source.band(row, height), target.at(row));
                overlapping!(column in columns.len, by L, {
                    let mut tiles = [[s.splat(0); L]; 2];
                    for vector in 0..per_line {
                        let row = |block: usize, i: usize| (vector * S::BLOCKS + block) * L + i;
                        let loaded = vectors!(s, |i| {
                            s.load_blocks(|block| band.get((row(block, i), column)))
                        });
                        tiles[vector] = transpose_in_blocks::<S, W, L>(s, loaded);
                    }
                    let mut lines = lines.part(column, L);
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
