//! Rearranges small blocks by table.
//!
//! Each vector of a block's output is the OR of a few shuffled windows of its input. All blocks
//! share the table, so a vector's entries stay in registers while it is built for a band of blocks.

use crate::memory::{Reads, Steps, Writes};
use crate::vector::{Simd, each_position, vectorize, vectors};
use crate::{Axis, LANE, ShuffleTable, Transfer};

/// The most windows to a lane whose addresses fit the registers.
const PASS: usize = 4;

pub(super) fn shuffle<S: Simd>(s: S, transfer: Transfer<'_>, band: Axis, table: ShuffleTable<'_>) {
    vectorize!(s, {
        let reads = ((table.windows, band.source_steps()), LANE);
        let writes = ((table.chunks, band.target_steps()), S::BYTES);
        each_position!(transfer, reads, writes, |source, target| {
            let mut next = 0;
            for (chunk, &windows) in table.window_counts.iter().enumerate() {
                let (out, windows) = (&mut target.at(chunk), usize::from(windows));
                macro_rules! pass {
                    ($windows:expr, $merge:expr) => {{
                        pass::<S, { $windows }, $merge>(
                            s,
                            source,
                            table.picks,
                            next,
                            band.len,
                            out,
                        );
                        next += $windows * S::LANES;
                    }};
                }
                match windows % PASS {
                    1 => pass!(1, false),
                    2 => pass!(2, false),
                    3 => pass!(3, false),
                    _ => pass!(PASS, false),
                }
                for _ in 1..windows.div_ceil(PASS) {
                    pass!(PASS, true);
                }
            }
        });
    });
}

/// Builds one chunk of every block from `N` windows to a lane, on top of what it holds if `MERGE`.
#[inline(always)]
fn pass<S: Simd, const N: usize, const MERGE: bool>(
    s: S,
    source: Reads<'_, (&[isize], Steps)>,
    picks: &[[u8; LANE]],
    first: usize,
    blocks: usize,
    out: &mut Writes<'_, Steps>,
) {
    let picks = &picks[first..][..N * S::LANES];
    let picks: [_; N] = vectors!(s, |i| s.load(picks[i * S::LANES..].as_flattened()));
    let mut windows = [[source.at(first); 2]; N];
    for (i, lanes) in windows.iter_mut().enumerate() {
        *lanes = [source.at(first + i * S::LANES), source.at(first + (i + 1) * S::LANES - 1)];
    }
    for block in 0..blocks {
        let out = out.get(block);
        let mut built = if MERGE { s.load(out) } else { s.splat(0) };
        for ([low, high], picks) in windows.into_iter().zip(picks) {
            built = s.or(built, s.shuffle(s.load_lanes(low.get(block), high.get(block)), picks));
        }
        s.store(built, out);
    }
}
