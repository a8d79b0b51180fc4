//! Takes one long row apart into a few.

use super::interleave::{AHEAD, FEW_ROWS, has_vector_form};
use super::{overlapping, permute, prefetch};
use crate::memory::{Steps, Writes};
use crate::vector::{Simd, each_position, vectorize, vectors};
use crate::{CACHE_LINE, LANE, Stores, Transfer};

/// Whether to write two vectors of each row at a time. Rows a power of two apart evict each other,
/// so for them a whole cache line at once is worth spilling registers.
const fn in_pairs(ways: usize) -> bool {
    ways <= FEW_ROWS || ways.is_power_of_two()
}

pub(super) fn deinterleave<S: Simd, const W: usize, const N: usize>(
    s: S,
    transfer: Transfer<'_>,
    offsets: &[isize],
    len: usize,
) {
    let (offsets, len): ([isize; N], _) = (core::array::from_fn(|i| offsets[i]), len * W);
    // What follows a short run is the next position, wherever that is.
    let next = transfer.nest.axes.first().map_or(0, |axis| axis.source.unsigned_abs());
    let ahead = if N * len <= 4 * AHEAD { next.max(2 * AHEAD) } else { 2 * AHEAD };
    // Each way to unweave a row has a loop of its own, which keeps its state in registers.
    macro_rules! each_row {
        (|$woven:ident, $rows:ident| $body:expr) => {
            vectorize!(s, {
                let stores = transfer.stores;
                let (reads, writes) = ((Steps::ONE, N * len), (offsets, len));
                each_position!(transfer, reads, writes, |source, target| {
                    let ($woven, $rows) = (source.get(0), &mut target);
                    $body
                });
                if stores == Stores::Streaming {
                    s.fence();
                }
            })
        };
    }
    if len < LANE || !has_vector_form::<S>(N) {
        each_row!(|woven, rows| unweave_elements::<W, N>(woven, rows));
    } else if S::LANES > 1 && len < S::BYTES {
        each_row!(|woven, rows| unweave_ends::<S, W, N>(s, woven, rows));
    } else if const { in_pairs(N) } && S::STREAMS && transfer.streams_whole_lines(&offsets, len) {
        each_row!(|woven, rows| {
            for (pair, woven) in woven.chunks_exact(2 * N * S::BYTES).enumerate() {
                let at = pair * 2 * S::BYTES;
                unweave_vectors::<S, W, N, 2>(s, woven, ahead, rows, at, Stores::Streaming);
            }
        });
    } else {
        each_row!(|woven, rows| {
            let mut done = 0;
            if const { in_pairs(N) } {
                for woven in woven.chunks_exact(2 * N * S::BYTES) {
                    unweave_vectors::<S, W, N, 2>(s, woven, ahead, rows, done, Stores::Cached);
                    done += 2 * S::BYTES;
                }
            }
            if done < len {
                overlapping!(at in done, to len, by S::BYTES, {
                    let woven = &woven[N * at..];
                    unweave_vectors::<S, W, N, 1>(s, woven, ahead, rows, at, Stores::Cached);
                });
            }
        });
    }
}

#[inline(always)]
fn unweave_elements<const W: usize, const N: usize>(
    woven: &[u8],
    rows: &mut Writes<'_, [isize; N]>,
) {
    let groups = woven.as_chunks::<W>().0.as_chunks::<N>().0;
    for i in 0..N {
        for (element, group) in rows.get(i).as_chunks_mut().0.iter_mut().zip(groups) {
            *element = group[i];
        }
    }
}

/// Rows of at least a lane but less than a vector: a lane to each end.
#[inline(always)]
fn unweave_ends<S: Simd, const W: usize, const N: usize>(
    s: S,
    woven: &[u8],
    rows: &mut Writes<'_, [isize; N]>,
) {
    let (low, high) = (&woven[..N * LANE], &woven[woven.len() - N * LANE..]);
    prefetch(s, low);
    prefetch(s, high);
    let ends = vectors!(s, |i| s.load_lanes(&low[i * LANE..], &high[i * LANE..]));
    for (i, v) in permute::deinterleave::<S, W, N>(s, ends).into_iter().enumerate() {
        let row = rows.get(i);
        let last = row.len() - LANE;
        s.prefetch(row, AHEAD / 2);
        s.store_lane(v, 0, row);
        s.store_lane(v, 1, &mut row[last..]);
    }
}

/// Writes `VECTORS` vectors to each of the `rows`, from byte `at` on.
#[inline(always)]
fn unweave_vectors<S: Simd, const W: usize, const N: usize, const VECTORS: usize>(
    s: S,
    woven: &[u8],
    ahead: usize,
    rows: &mut Writes<'_, [isize; N]>,
    at: usize,
    stores: Stores,
) {
    let woven = &woven[..VECTORS * N * S::BYTES];
    for line in 0..woven.len().div_ceil(CACHE_LINE) {
        s.prefetch(woven, ahead.wrapping_add(line * CACHE_LINE));
    }
    let first = load_unwoven::<S, W, N>(s, woven);
    let second =
        if VECTORS > 1 { load_unwoven::<S, W, N>(s, &woven[N * S::BYTES..]) } else { first };
    for i in 0..N {
        let out = &mut rows.get(i)[at..][..VECTORS * S::BYTES];
        if stores == Stores::Cached {
            s.prefetch(out, AHEAD / 2);
        }
        s.store_as(stores, first[i], out);
        if VECTORS > 1 {
            s.store_as(stores, second[i], &mut out[S::BYTES..]);
        }
    }
}

#[inline(always)]
fn load_unwoven<S: Simd, const W: usize, const N: usize>(s: S, woven: &[u8]) -> [S::Vector; N] {
    match s.load_structured(W, woven) {
        Some(rows) => rows,
        None => permute::deinterleave::<S, W, N>(s, s.load_by_lane(woven)),
    }
}
