//! Builds short runs of output by table, and stores each as whole blocks.
//!
//! What is stored past the end of a run is overwritten by a later one. A run thus needs only the few
//! windows that hold its own bytes, where a vector that spans two runs would need those of both.

use super::PREFETCH_BYTES;
use crate::vector::{Simd, each_position, vectorize, vectors};
use crate::{Axis, BLOCK, MAX_VECTOR, Nest, Overrun, Transfer};

/// Takes `N` windows to `BLOCKS` blocks of output.
pub(super) fn look_up<S: Simd, const N: usize, const BLOCKS: usize>(
    s: S,
    transfer: Transfer<'_>,
    table: &Overrun,
) {
    match *transfer.nest.axes {
        // An innermost loop this short would cost half as much as its runs, so it is unrolled.
        [inner @ Axis { len: 2, .. }, ref axes @ ..] => {
            let transfer = Transfer { nest: Nest { axes, ..transfer.nest }, ..transfer };
            unrolled::<S, N, BLOCKS, 2>(s, transfer, inner, table)
        }
        _ => unrolled::<S, N, BLOCKS, 1>(s, transfer, Axis::ONCE, table),
    }
}

/// At each position, builds the `RUNS` runs of an `inner` loop.
fn unrolled<S: Simd, const N: usize, const BLOCKS: usize, const RUNS: usize>(
    s: S,
    transfer: Transfer<'_>,
    inner: Axis,
    table: &Overrun,
) {
    let windows: [isize; N] = core::array::from_fn(|i| table.windows[i]);
    vectorize!(s, {
        let vectors = (BLOCKS * BLOCK).div_ceil(S::BYTES);
        let mut picks = [[s.splat(0); N]; MAX_VECTOR / BLOCK];
        for vector in 0..vectors {
            picks[vector] = vectors!(s, |i| s.load(&table.picks[i][vector * S::BYTES..]));
        }
        let inner = Axis { len: RUNS, ..inner };
        let (reads, writes) = ((inner.in_source(), windows), inner.in_target());
        each_position!(transfer, (reads, BLOCK), (writes, BLOCKS * BLOCK), |source, target| {
            s.prefetch(source.get((0, 0)).as_ptr(), 2 * PREFETCH_BYTES);
            for run in 0..RUNS {
                let out = target.get(run);
                s.prefetch(out.as_ptr(), PREFETCH_BYTES / 2);
                let loaded: [_; N] = vectors!(s, |i| s.load_blocks(|_| source.get((run, i))));
                for vector in 0..vectors {
                    let (picks, out) = (picks[vector], &mut out[vector * S::BYTES..]);
                    let mut built = s.look_up(loaded[0], picks[0]);
                    for i in 1..N {
                        built = s.look_up_onto(built, loaded[i], picks[i]);
                    }
                    match out.len() < S::BYTES {
                        true => s.store_block(built, 0, out),
                        false => s.store(built, out),
                    }
                }
            }
        });
    });
}
