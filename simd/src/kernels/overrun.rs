//! Builds short runs of output by table, and stores each as whole blocks.
//!
//! What is stored past the end of a run is overwritten by a later one. A run thus needs only the few
//! windows that hold its own bytes, where a vector that spans two runs would need those of both.

use super::PREFETCH_BYTES;
use crate::memory::Strided;
use crate::vector::{Simd, each_position, vectorize, vectors};
use crate::{Axis, BLOCK, MAX_VECTOR, Nest, Overrun, Transfer};

/// How far ahead to prefetch the input, which is used up faster than any one row of the output.
const SOURCE_AHEAD: usize = 2 * PREFETCH_BYTES;
const TARGET_AHEAD: usize = PREFETCH_BYTES / 2;

/// Takes `N` windows to `BLOCKS` blocks of output.
pub(super) fn look_up<S: Simd, const N: usize, const BLOCKS: usize>(
    s: S,
    transfer: Transfer<'_>,
    table: &Overrun,
) {
    match *transfer.nest.axes {
        _ if const { BLOCKS > 1 } && table.pitch != BLOCK as isize => {
            a_run_each::<S, N, BLOCKS>(s, transfer, table)
        }
        // An innermost loop this short would cost half as much as its runs, so it is unrolled.
        [inner @ Axis { len: 2, .. }, ref axes @ ..] => {
            let transfer = Transfer { nest: Nest { axes, ..transfer.nest }, ..transfer };
            adjacent::<S, N, BLOCKS, 2>(s, transfer, inner, table)
        }
        _ => adjacent::<S, N, BLOCKS, 1>(s, transfer, Axis::ONCE, table),
    }
}

/// The blocks make one run. At each position, it builds the `RUNS` runs of an `inner` loop.
fn adjacent<S: Simd, const N: usize, const BLOCKS: usize, const RUNS: usize>(
    s: S,
    transfer: Transfer<'_>,
    inner: Axis,
    table: &Overrun,
) {
    vectorize!(s, {
        let (lookups, inner) = (Lookups::<S, N>::new(s, table), Axis { len: RUNS, ..inner });
        let (reads, writes) = ((inner.in_source(), lookups.windows), inner.in_target());
        each_position!(transfer, (reads, BLOCK), (writes, BLOCKS * BLOCK), |source, target| {
            s.prefetch(source.get((0, 0)).as_ptr(), SOURCE_AHEAD);
            for run in 0..RUNS {
                let out = target.get(run);
                s.prefetch(out.as_ptr(), TARGET_AHEAD);
                let loaded = vectors!(s, |i| s.load_blocks(|_| source.get((run, i))));
                for vector in 0..BLOCKS.div_ceil(S::BLOCKS) {
                    let (built, out) =
                        (lookups.build(s, loaded, vector), &mut out[vector * S::BYTES..]);
                    match out.len() < S::BYTES {
                        true => s.store_block(built, 0, out),
                        false => s.store(built, out),
                    }
                }
            }
        });
    });
}

/// Each block is a run of its own.
fn a_run_each<S: Simd, const N: usize, const BLOCKS: usize>(
    s: S,
    transfer: Transfer<'_>,
    table: &Overrun,
) {
    vectorize!(s, {
        let (lookups, runs) =
            (Lookups::<S, N>::new(s, table), Strided { len: BLOCKS, step: table.pitch });
        each_position!(transfer, (lookups.windows, BLOCK), (runs, BLOCK), |source, target| {
            s.prefetch(source.get(0).as_ptr(), SOURCE_AHEAD);
            let loaded = vectors!(s, |i| s.load_blocks(|_| source.get(i)));
            for block in 0..BLOCKS {
                let (built, out) = (lookups.build(s, loaded, block / S::BLOCKS), target.get(block));
                s.store_block(built, block % S::BLOCKS, out);
            }
        });
    });
}

/// A table of `N` windows, to be kept in registers.
struct Lookups<S: Simd, const N: usize> {
    windows: [isize; N],
    /// For each vector of output.
    picks: [[S::Vector; N]; MAX_VECTOR / BLOCK],
}

impl<S: Simd, const N: usize> Lookups<S, N> {
    #[inline(always)]
    fn new(s: S, table: &Overrun) -> Self {
        let mut picks = [[s.splat(0); N]; _];
        for vector in 0..MAX_VECTOR / S::BYTES {
            picks[vector] = vectors!(s, |i| s.load(&table.picks[i][vector * S::BYTES..]));
        }
        Self { windows: core::array::from_fn(|i| table.windows[i]), picks }
    }

    /// One `vector` of output. Each of the `windows` fills every block of its own.
    #[inline(always)]
    fn build(&self, s: S, windows: [S::Vector; N], vector: usize) -> S::Vector {
        let mut built = s.look_up(windows[0], self.picks[vector][0]);
        for i in 1..N {
            built = s.look_up_onto(built, windows[i], self.picks[vector][i]);
        }
        built
    }
}
