//! Transposes pixels of three bytes, as turning a photo on its side does.
//!
//! A square has eight pixels to a side. Those are 24 bytes, which two overlapping blocks cover. Each
//! block's four pixels are spread over 32-bit lanes, transposed as such, and then packed again.

use crate::kernels::overlapping;
use crate::vector::interleave::transpose_in_blocks;
use crate::vector::{Simd, each_position, table, vectorize, vectors};
use crate::{BLOCK, CACHE_LINE, MAX_VECTOR, RGB, RGB_SQUARE, SKIP, Transfer};

/// The pixels that a block takes.
const HALF: usize = RGB_SQUARE / 2;

/// Where the second block of a side starts.
const SECOND: usize = RGB_SQUARE * RGB - BLOCK;

/// The rows that are taken from left to right together, so that each run gets whole cache lines.
const BAND: usize = 64;

/// Spreads the pixels of a side's first block, and those of its second.
const SPREAD: [u8; MAX_VECTOR] =
    table!(|byte| (byte / 4 * RGB + byte % 4 - byte / BLOCK * SECOND) % BLOCK);

/// Picks what the block at byte `start` of a side gets from the lanes of one `half` of that side.
const fn packing(start: usize, half: usize) -> [u8; MAX_VECTOR] {
    table!(|byte| {
        let (pixel, channel) = ((start + byte % BLOCK) / RGB, (start + byte % BLOCK) % RGB);
        if pixel / HALF == half { pixel % HALF * 4 + channel } else { SKIP as usize }
    })
}

/// A vector has one block or two.
pub(crate) fn transpose<S: Simd>(s: S, transfer: Transfer<'_>, rows: &[isize], columns: &[isize]) {
    assert!(rows.len().min(columns.len()) >= RGB_SQUARE, "a transpose smaller than a square");
    let is_large = super::is_large(&transfer);
    vectorize!(s, {
        let packings = const { [packing(0, 0), packing(SECOND, 0), packing(SECOND, 1)] };
        let [front, middle, back] = vectors!(s, |i| s.load(&packings[i]));
        let (reads, writes) = ((rows, columns.len() * RGB), (columns, rows.len() * RGB));
        each_position!(transfer, reads, writes, |source, target| {
            for top in (0..rows.len()).step_by(BAND) {
                overlapping!(column in columns.len(), by RGB_SQUARE, {
                    let mut runs = target.part(column, RGB_SQUARE);
                    for row in (top..rows.len().min(top + BAND)).step_by(RGB_SQUARE) {
                        let row = row.min(rows.len() - RGB_SQUARE);
                        let square = source.part(row, RGB_SQUARE);
                        // The hardware cannot follow so many rows. Two squares share a cache line.
                        if is_large && (row ^ column) & RGB_SQUARE == 0 {
                            for i in 0..RGB_SQUARE {
                                s.prefetch(square.get(i).as_ptr(), column * RGB + 2 * CACHE_LINE);
                            }
                        }
                        for first in (0..2).step_by(S::BLOCKS) {
                            let spread = s.load(&SPREAD[first * BLOCK..]);
                            let lanes: [_; RGB_SQUARE] = vectors!(s, |i| {
                                let side = &square.get(i)[column * RGB..][..RGB_SQUARE * RGB];
                                let v = s.load_blocks(|block| &side[(first + block) * SECOND..]);
                                s.shuffle(v, spread)
                            });
                            let upper = vectors!(s, |i| lanes[i]);
                            let lower = vectors!(s, |i| lanes[HALF + i]);
                            let upper = transpose_in_blocks::<S, 4, HALF>(s, upper);
                            let lower = transpose_in_blocks::<S, 4, HALF>(s, lower);
                            for i in 0..HALF {
                                // The second block overwrites the bytes that the first one lacks.
                                let head = s.shuffle(upper[i], front);
                                let tail =
                                    s.or(s.shuffle(upper[i], middle), s.shuffle(lower[i], back));
                                for block in 0..S::BLOCKS {
                                    let run = runs.get((first + block) * HALF + i);
                                    let side = &mut run[row * RGB..][..RGB_SQUARE * RGB];
                                    s.store_block(head, block, side);
                                    s.store_block(tail, block, &mut side[SECOND..]);
                                }
                            }
                        }
                    }
                });
            }
        });
    });
}
