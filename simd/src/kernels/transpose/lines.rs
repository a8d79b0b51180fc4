//! Transposes in square tiles whose rows and columns are each a cache line, such as 16 by 16 `f32`s.
//!
//! Every line is then read at once and written at once. A tile is transposed in two stages: first
//! the `L` by `L` squares within blocks, and then the blocks themselves.
//!
//! What is left to choose is the order of the tiles. If the runs that are written lie a power of two
//! apart, a straight walk across puts all their lines into the same few sets of the cache, and the
//! same few banks of main memory. That takes up to five times as long on Zen 5, so AVX-512 goes in
//! diagonals or in stacks. AVX2 walks straight across, since both of those lose on Zen 3.

use crate::memory::{Reads, Writes};
use crate::vector::interleave::transpose_in_blocks;
use crate::vector::{MAX_BLOCKS, Simd, each_position, vectorize, vectors};
use crate::{BLOCK, CACHE_LINE, Out, Scratch, Stores, Transfer};

/// The most tiles in a stack.
const STACKED_TILES: usize = 4;

/// The blocks in a cache line, and so the squares along each side of a tile.
const LINE_BLOCKS: usize = CACHE_LINE / BLOCK;

/// Stores that are to stream must all be whole cache lines.
pub(super) fn transpose<S: Simd, const W: usize, const L: usize>(
    s: S,
    transfer: Transfer<'_>,
    rows: &[isize],
    columns: &[isize],
) {
    let streams = const { S::STREAMS } && transfer.stores == Stores::Streaming;
    // Streamed runs need adjacent lines even if there are too few rows for a diagonal.
    let has_diagonals = !streams || rows.len() * W > STACKED_TILES * CACHE_LINE;
    if const { S::BYTES == CACHE_LINE } && (W < 4 || !has_diagonals) {
        let depth = if streams || columns[1] % 1024 == 0 { STACKED_TILES } else { 1 };
        match streams {
            true => stacks::<S, W, L, true>(s, transfer, rows, columns, depth),
            false => stacks::<S, W, L, false>(s, transfer, rows, columns, depth),
        }
    } else if const { S::BYTES < CACHE_LINE || W >= 4 } {
        match streams {
            true => single_tiles::<S, W, L, true>(s, transfer, rows, columns),
            false => single_tiles::<S, W, L, false>(s, transfer, rows, columns),
        }
    }
}

/// Writes each tile as soon as it is read. If a vector is a line, the tile must fit the registers,
/// and is one further down than the one before it, and as a rule one further across.
fn single_tiles<S: Simd, const W: usize, const L: usize, const STREAMS: bool>(
    s: S,
    transfer: Transfer<'_>,
    rows: &[isize],
    columns: &[isize],
) {
    vectorize!(s, {
        s.align_spills();
        let (side, per_line) = (CACHE_LINE / W, CACHE_LINE / S::BYTES);
        // Where runs do not start on cache lines, a tile shares lines with the one below it. Going
        // straight down finds those still cached, unless the rows evict each other.
        let goes_down =
            per_line == 1 && columns[1] % CACHE_LINE as isize != 0 && rows[1] % 2048 != 0;
        // A walk stays within this many rows of tiles, and wraps round from the last to the first.
        let band = match per_line {
            1 if goes_down => 32,
            1 => 8,
            _ => 1,
        };
        // By a row's vector, then by a group of `L` rows, then by the column within a block.
        let mut squares = [[[s.splat(0); L]; LINE_BLOCKS]; 2];
        let (reads, writes) = ((rows, columns.len() * W), (columns, rows.len() * W));
        each_position!(transfer, reads, writes, |source, target| {
            for top in (0..rows.len()).step_by(band * side) {
                let bottom = rows.len().min(top + band * side);
                let (down, across) = ((bottom - top).div_ceil(side), columns.len().div_ceil(side));
                let (walks, tiles) = if goes_down { (across, down) } else { (down, across) };
                for start in (0..walks).map(|walk| walk * side) {
                    let mut next_row = if goes_down { top } else { top + start };
                    for tile in 0..tiles {
                        let next_column = if goes_down { start } else { tile * side };
                        let row = next_row.min(rows.len() - side);
                        let column = next_column.min(columns.len() - side);
                        let rows = source.part(row, side);
                        for group in 0..LINE_BLOCKS {
                            if STREAMS && per_line > 1 {
                                for i in 0..L {
                                    let row = rows.get(group * L + i);
                                    s.prefetch(row.as_ptr(), column * W + 2 * CACHE_LINE);
                                }
                            }
                            for vector in 0..per_line {
                                let at = column * W + vector * S::BYTES;
                                squares[vector][group] =
                                    read_squares::<S, W, L>(s, rows, group, at);
                            }
                        }
                        let mut runs = Runs::<W, STREAMS>::new(&mut target, column, next_column);
                        // Spelled out, or the compiler would keep the squares in memory.
                        macro_rules! each_lane {
                            ($($lane:literal)+) => {$(
                                if const { $lane < L } {
                                    let parts = vectors!(s, |group| squares[0][group][$lane % L]);
                                    runs.write::<S, L>(s, $lane, row * W, parts);
                                }
                            )+};
                        }
                        if const { S::BYTES == CACHE_LINE } {
                            each_lane!(0 1 2 3);
                        } else {
                            for vector in 0..per_line {
                                for lane in 0..L {
                                    let parts = vectors!(s, |group| squares[vector][group][lane]);
                                    let first = vector * S::BLOCKS * L + lane;
                                    runs.write::<S, L>(s, first, row * W, parts);
                                }
                            }
                        }
                        next_row = if next_row + side < bottom { next_row + side } else { top };
                    }
                }
            }
        });
        s.fence(stores::<STREAMS>());
    });
}

/// Reads a stack of up to `depth` tiles into scratch memory, and then writes as many adjacent lines
/// of each run. A vector is a line.
fn stacks<S: Simd, const W: usize, const L: usize, const STREAMS: bool>(
    s: S,
    transfer: Transfer<'_>,
    rows: &[isize],
    columns: &[isize],
    depth: usize,
) {
    vectorize!(s, {
        let side = CACHE_LINE / W;
        // A copy that streams may read from main memory, which needs a longer lead.
        let lead = if STREAMS { 4 * CACHE_LINE } else { CACHE_LINE };
        let mut scratch = Scratch::<{ STACKED_TILES * CACHE_LINE * CACHE_LINE }>::UNINIT;
        let scratch = scratch.zeroed(depth * side * CACHE_LINE);
        // Where a vector waits in its tile: by its lane, and its group of rows.
        let place = |lane: usize, group: usize| (lane * LINE_BLOCKS + group) * CACHE_LINE;
        let (reads, writes) = ((rows, columns.len() * W), (columns, rows.len() * W));
        each_position!(transfer, reads, writes, |source, target| {
            for top in (0..rows.len()).step_by(depth * side) {
                let tiles = depth.min((rows.len() - top).div_ceil(side));
                let row_of = |tile: usize| (top + tile * side).min(rows.len() - side);
                for next_column in (0..columns.len()).step_by(side) {
                    let column = next_column.min(columns.len() - side);
                    for tile in 0..tiles {
                        let rows = source.part(row_of(tile), side);
                        let waiting = &mut scratch[tile * side * CACHE_LINE..][..side * CACHE_LINE];
                        for group in 0..LINE_BLOCKS {
                            let squares = read_squares::<S, W, L>(s, rows, group, column * W);
                            for lane in 0..L {
                                s.store(
                                    squares[lane],
                                    Out::new(&mut waiting[place(lane, group)..]),
                                );
                            }
                        }
                    }
                    let mut runs = Runs::<W, STREAMS>::new(&mut target, column, next_column);
                    for lane in 0..L {
                        for tile in 0..tiles {
                            // The hardware does not follow so many rows, and the next stack's can be
                            // on their way while this one is written.
                            if depth > 1 {
                                let rows = source.part(row_of(tile), side);
                                for block in 0..LINE_BLOCKS {
                                    let row = rows.get(lane + block * L);
                                    s.prefetch(row.as_ptr(), column * W + lead);
                                }
                            }
                            let at = tile * side * CACHE_LINE + place(lane, 0);
                            let waiting = &scratch[at..][..LINE_BLOCKS * CACHE_LINE];
                            let parts = vectors!(s, |i| s.load(&waiting[i * CACHE_LINE..]));
                            runs.write::<S, L>(s, lane, row_of(tile) * W, parts);
                        }
                    }
                }
            }
        });
        s.fence(stores::<STREAMS>());
    });
}

const fn stores<const STREAMS: bool>() -> Stores {
    if STREAMS { Stores::Streaming } else { Stores::Cached }
}

/// The first stage, for the vector at byte `at` of one `group` of `L` rows.
#[inline(always)]
pub(super) fn read_squares<S: Simd, const W: usize, const L: usize>(
    s: S,
    rows: Reads<'_, &[isize]>,
    group: usize,
    at: usize,
) -> [S::Vector; L] {
    let rows = rows.part(group * L, L);
    transpose_in_blocks::<S, W, L>(s, vectors!(s, |i| s.load(&rows.get(i)[at..])))
}

/// The runs that the columns of a tile become.
struct Runs<'a, const W: usize, const STREAMS: bool> {
    runs: Writes<'a, &'a [isize]>,
    /// The last tile is moved back, and so shares this many runs with another.
    shared: usize,
}

impl<'a, const W: usize, const STREAMS: bool> Runs<'a, W, STREAMS> {
    #[inline(always)]
    fn new<'t: 'a>(all: &'a mut Writes<'_, &'t [isize]>, first: usize, first_own: usize) -> Self {
        Self { runs: all.part(first, CACHE_LINE / W), shared: first_own - first }
    }

    /// The second stage. `parts` has a vector from each group of rows, whose blocks belong to every
    /// `L`th run from the `first` on. Each of those gets the line at byte `at`.
    #[inline(always)]
    fn write<S: Simd, const L: usize>(
        &mut self,
        s: S,
        first: usize,
        at: usize,
        parts: [S::Vector; LINE_BLOCKS],
    ) {
        let (per_line, mut lines) = (CACHE_LINE / S::BYTES, [[s.splat(0); MAX_BLOCKS]; 2]);
        for vector in 0..per_line {
            let square = vectors!(s, |i| parts[(vector * S::BLOCKS + i) % LINE_BLOCKS]);
            lines[vector] = s.transpose_blocks(square);
        }
        for block in 0..S::BLOCKS {
            let line = &mut self.runs.get(first + block * L)[at..][..CACHE_LINE];
            // No line may be streamed twice.
            if !STREAMS || first + block * L >= self.shared {
                for vector in 0..per_line {
                    let out = &mut line[vector * S::BYTES..];
                    s.store_all(stores::<STREAMS>(), [lines[vector][block]], out);
                }
            }
        }
    }
}
