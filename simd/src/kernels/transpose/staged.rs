//! Streams a transpose by way of scratch memory, where a cache line is two vectors.
//!
//! This serves runs whose [streams collide](crate::Capabilities::streams_collide). Each then needs a
//! burst of adjacent lines, with no reads of the source between them. So a block is first read and
//! transposed whole, and then written whole.

use super::lines::read_squares;
use crate::memory::Reads;
use crate::vector::{Simd, each_position, vectorize, vectors};
use crate::{CACHE_LINE, Out, STREAMED_BURST, Scratch, Stores, Transfer};

/// A block has this many runs, and [`STREAMED_BURST`] bytes of each.
const RUNS: usize = 64;

/// The extra line keeps the runs in scratch memory from evicting each other.
const PITCH: usize = STREAMED_BURST + CACHE_LINE;

/// Every run must be whole cache lines, and there must be a line's worth of columns.
pub(super) fn transpose<S: Simd, const W: usize, const L: usize>(
    s: S,
    transfer: Transfer<'_>,
    rows: &[isize],
    columns: &[isize],
) {
    vectorize!(s, {
        // A slab is as many rows as give each run a vector.
        let (side, slab, height) = (CACHE_LINE / W, 2 * L, STREAMED_BURST / W);
        let mut scratch = Scratch::<{ RUNS * PITCH }>::UNINIT;
        let scratch = scratch.zeroed(RUNS * PITCH);
        let (reads, writes) = ((rows, columns.len() * W), (columns, rows.len() * W));
        each_position!(transfer, reads, writes, |source, target| {
            for top in (0..rows.len()).step_by(height) {
                let height = height.min(rows.len() - top);
                let band = source.part(top, height);
                for first in (0..columns.len()).step_by(RUNS) {
                    let end = columns.len().min(first + RUNS);
                    // A last block that is too narrow reads some columns again.
                    let left = first.min(end - side);
                    for row in (0..height).step_by(slab) {
                        // The next slab is below this one, or else the first of the next block.
                        let (next, ahead) = match row + slab < height {
                            true => (band.part(row + slab, slab), 0),
                            false => (band.part(0, slab), RUNS * W),
                        };
                        let rows = band.part(row, slab);
                        for column in (left..end).step_by(side) {
                            let column = column.min(end - side);
                            for i in 0..slab {
                                s.prefetch(next.get(i).as_ptr(), column * W + ahead);
                            }
                            let runs = &mut scratch[(column - left) * PITCH + row * W..];
                            stage::<S, W, L>(s, rows, column, Out::new(runs));
                        }
                    }
                    for column in first..end {
                        let run = &scratch[(column - left) * PITCH..][..height * W];
                        let out = &mut target.get(column)[top * W..][..height * W];
                        for at in (0..run.len()).step_by(CACHE_LINE) {
                            let line: [_; 2] = vectors!(s, |i| s.load(&run[at + i * S::BYTES..]));
                            s.stream(line, &mut out[at..]);
                        }
                    }
                }
            }
        });
        s.fence(Stores::Streaming);
    });
}

/// Transposes a cache line, from this `column` on, of each row of a slab. That gives one vector to
/// each of the `runs`.
#[inline(always)]
fn stage<S: Simd, const W: usize, const L: usize>(
    s: S,
    slab: Reads<'_, &[isize]>,
    column: usize,
    runs: &mut Out,
) {
    let runs = &mut runs[..(CACHE_LINE / W - 1) * PITCH + S::BYTES];
    for half in 0..2 {
        let at = column * W + half * S::BYTES;
        let upper = read_squares::<S, W, L>(s, slab, 0, at);
        let lower = read_squares::<S, W, L>(s, slab, 1, at);
        for lane in 0..L {
            let pair = vectors!(s, |i| if i == 0 { upper[lane] } else { lower[lane] });
            let pair = s.transpose_blocks(pair);
            for block in 0..2 {
                let run = (2 * half + block) * L + lane;
                s.store(pair[block], &mut runs[run * PITCH..]);
            }
        }
    }
}
