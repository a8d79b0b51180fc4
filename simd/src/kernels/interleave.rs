//! Weaves a few long rows into one, and back.

use super::{overlapping, permute, prefetch};
use crate::memory::{Steps, Writes};
use crate::vector::{Simd, each_position, vectorize, vectors};
use crate::{CACHE_LINE, LANE, Nest, Stores, Transfer};

/// Shorter rows have too few whole cache lines to gain from streaming.
const STREAMED_ROW: usize = 256;

/// Without a byte shuffle, the compiler does better on the plain loop for the odd factors.
const fn has_vector_form<S: Simd>(ways: usize) -> bool {
    S::SHUFFLES || ways.is_power_of_two()
}

/// Up to this many rows, two vectors of each fit the registers.
const FEW_ROWS: usize = 4;

/// How far ahead to prefetch each of several streams.
const AHEAD: usize = 512;

pub(super) fn interleave<S: Simd, const W: usize, const N: usize>(
    s: S,
    transfer: Transfer<'_>,
    offsets: &[isize],
    len: usize,
) {
    let offsets: [isize; N] = core::array::from_fn(|i| offsets[i]);
    let (len, inner) = (len * W, transfer.nest.axes.first());
    if len == LANE
        && has_vector_form::<S>(N)
        && inner.is_some_and(|axis| axis.target == (N * LANE) as isize)
    {
        return interleave_lanes::<S, W, N>(s, transfer, offsets);
    }
    // Each way to weave a row has a loop of its own, which keeps its state in registers.
    macro_rules! each_row {
        (|$rows:ident, $out:ident| $body:expr) => {
            vectorize!(s, {
                let stores = transfer.stores;
                each_position!(
                    transfer,
                    (offsets, len),
                    (Steps::ONE, N * len),
                    |source, target| {
                        let (mut $rows, $out): ([&[u8]; N], _) = ([&[]; N], target.get(0));
                        for (i, row) in $rows.iter_mut().enumerate() {
                            *row = source.get(i);
                        }
                        $body
                    }
                );
                if stores == Stores::Streaming {
                    s.fence();
                }
            })
        };
    }
    if len < LANE || !has_vector_form::<S>(N) {
        each_row!(|rows, out| weave_elements::<W, N>(rows, 0..rows[0].len() / W, out));
    } else if S::LANES > 1 && len < S::BYTES {
        each_row!(|rows, out| weave_ends::<S, W, N>(s, rows, out));
    } else if N <= FEW_ROWS && len <= 2 * S::BYTES {
        each_row!(|rows, out| {
            let last = rows[0].len().clamp(S::BYTES, 2 * S::BYTES) - S::BYTES;
            let ends = [load_rows(s, rows, 0), vectors!(s, |i| s.load(&rows[i][last..]))];
            prefetch(s, &out[..N * S::BYTES]);
            prefetch(s, &out[N * last..][..N * S::BYTES]);
            store_woven::<S, W, N>(s, ends[0], out, Stores::Cached);
            store_woven::<S, W, N>(s, ends[1], &mut out[N * last..], Stores::Cached);
        });
    } else if transfer.stores == Stores::Streaming && len >= STREAMED_ROW {
        each_row!(|rows, out| stream_rows::<S, W, N>(s, rows, rows[0].len(), out));
    } else {
        each_row!(|rows, out| {
            let done = weave_pairs::<S, W, N>(s, rows, 0, out, Stores::Cached);
            if done < rows[0].len() {
                overlapping!(at in done, to rows[0].len(), by S::BYTES, {
                    let out = &mut out[N * at..][..N * S::BYTES];
                    prefetch(s, out);
                    store_woven::<S, W, N>(s, load_rows(s, rows, at), out, Stores::Cached);
                });
            }
        });
    }
}

/// Rows of exactly one lane, at positions that are adjacent in the target: a position to each lane.
fn interleave_lanes<S: Simd, const W: usize, const N: usize>(
    s: S,
    transfer: Transfer<'_>,
    offsets: [isize; N],
) {
    vectorize!(s, {
        let Transfer { nest, stores, .. } = transfer;
        let inner = nest.axes[0];
        let outer = Transfer { nest: Nest { axes: &nest.axes[1..], ..nest }, ..transfer };
        let reads = ((inner.source_steps(), offsets), LANE);
        each_position!(outer, reads, (Steps::ONE, inner.len * N * LANE), |source, target| {
            let out = target.get(0);
            overlapping!(turn in inner.len, by S::LANES, {
                let rows = vectors!(s, |i| {
                    let (low, high) = (source.get((turn, i)), source.get((turn + S::LANES - 1, i)));
                    s.prefetch(low, 8 * AHEAD);
                    s.prefetch(high, 8 * AHEAD);
                    s.load_lanes(low, high)
                });
                store_woven::<S, W, N>(s, rows, &mut out[turn * N * LANE..][..N * S::BYTES], stores);
            });
        });
        if stores == Stores::Streaming {
            s.fence();
        }
    });
}

/// Rows of more than a lane but less than a vector: a lane to each end.
#[inline(always)]
fn weave_ends<S: Simd, const W: usize, const N: usize>(s: S, rows: [&[u8]; N], out: &mut [u8]) {
    let last = rows[0].len() - LANE;
    let ends = vectors!(s, |i| {
        s.prefetch(rows[i], AHEAD);
        s.load_lanes(rows[i], &rows[i][last..])
    });
    let woven = permute::interleave::<S, W, N>(s, ends);
    for (lane, at) in [0, N * last].into_iter().enumerate() {
        let out = &mut out[at..][..N * LANE];
        prefetch(s, out);
        for (i, v) in woven.into_iter().enumerate() {
            s.store_lane(v, lane, &mut out[i * LANE..]);
        }
    }
}

/// With few rows the loop itself costs as much as the work, so this takes two vectors of each at a
/// time, from byte `at` on. Returns where it stopped.
#[inline(always)]
fn weave_pairs<S: Simd, const W: usize, const N: usize>(
    s: S,
    rows: [&[u8]; N],
    mut at: usize,
    out: &mut [u8],
    stores: Stores,
) -> usize {
    if N > FEW_ROWS {
        return at;
    }
    let end = rows[0].len().saturating_sub(2 * S::BYTES - 1);
    while at < end {
        let (mut pairs, out) = (rows, &mut out[N * at..N * (at + 2 * S::BYTES)]);
        for row in &mut pairs {
            *row = &row[at..at + 2 * S::BYTES];
            s.prefetch(row, AHEAD);
        }
        if stores == Stores::Cached {
            prefetch(s, out);
        }
        let (first, second) =
            (vectors!(s, |i| s.load(pairs[i])), vectors!(s, |i| s.load(&pairs[i][S::BYTES..])));
        store_woven::<S, W, N>(s, first, out, stores);
        store_woven::<S, W, N>(s, second, &mut out[N * S::BYTES..], stores);
        at += 2 * S::BYTES;
    }
    at
}

#[inline(always)]
fn load_rows<S: Simd, const N: usize>(s: S, rows: [&[u8]; N], at: usize) -> [S::Vector; N] {
    vectors!(s, |i| {
        s.prefetch(&rows[i][at..], AHEAD);
        s.load(&rows[i][at..])
    })
}

#[inline(always)]
fn store_woven<S: Simd, const W: usize, const N: usize>(
    s: S,
    rows: [S::Vector; N],
    out: &mut [u8],
    stores: Stores,
) {
    if !s.store_structured(W, rows, out) {
        let woven = permute::interleave::<S, W, N>(s, rows);
        match stores {
            Stores::Cached => s.store_by_lane(woven, out),
            Stores::Streaming => s.stream_by_lane(woven, out),
        }
    }
}

/// Streamed stores must be aligned, so both ends go element by element.
#[inline(always)]
fn stream_rows<S: Simd, const W: usize, const N: usize>(
    s: S,
    rows: [&[u8]; N],
    len: usize,
    out: &mut [u8],
) {
    let address = out.as_ptr().addr();
    let head = (0..LANE / W).find(|k| (address + k * N * W).is_multiple_of(LANE)).unwrap_or(0);
    weave_elements::<W, N>(rows, 0..head, out);
    let mut at = weave_pairs::<S, W, N>(s, rows, head * W, out, Stores::Streaming);
    while at <= len - S::BYTES {
        let out = &mut out[N * at..][..N * S::BYTES];
        store_woven::<S, W, N>(s, load_rows(s, rows, at), out, Stores::Streaming);
        at += S::BYTES;
    }
    weave_elements::<W, N>(rows, at / W..len / W, out);
}

#[inline(always)]
fn weave_elements<const W: usize, const N: usize>(
    rows: [&[u8]; N],
    columns: core::ops::Range<usize>,
    out: &mut [u8],
) {
    let groups = out.as_chunks_mut::<W>().0.as_chunks_mut::<N>().0;
    for column in columns {
        for (element, row) in groups[column].iter_mut().zip(rows) {
            *element = row.as_chunks::<W>().0[column];
        }
    }
}

pub(super) fn deinterleave<S: Simd, const W: usize, const N: usize>(
    s: S,
    transfer: Transfer<'_>,
    offsets: &[isize],
    len: usize,
) {
    vectorize!(s, {
        let offsets: [isize; N] = core::array::from_fn(|i| offsets[i]);
        let len = len * W;
        // What follows a short run is the next position, wherever that is.
        let next = transfer.nest.axes.first().map_or(0, |axis| axis.source.unsigned_abs());
        let ahead = if N * len <= 4 * AHEAD { next.max(2 * AHEAD) } else { 2 * AHEAD };
        each_position!(transfer, (Steps::ONE, N * len), (offsets, len), |source, rows| {
            let woven = source.get(0);
            if len < LANE || !has_vector_form::<S>(N) {
                let groups = woven.as_chunks::<W>().0.as_chunks::<N>().0;
                for i in 0..N {
                    for (element, group) in rows.get(i).as_chunks_mut().0.iter_mut().zip(groups) {
                        *element = group[i];
                    }
                }
                return;
            } else if S::LANES > 1 && len < S::BYTES {
                return unweave_ends::<S, W, N>(s, woven, &mut rows);
            }
            // Rows a power of two apart evict each other, so a cache line is best written all at once.
            let mut done = 0;
            if N <= FEW_ROWS || N.is_power_of_two() {
                for woven in woven.chunks_exact(2 * N * S::BYTES) {
                    unweave_vectors::<S, W, N, 2>(s, woven, ahead, &mut rows, done);
                    done += 2 * S::BYTES;
                }
            }
            if done < len {
                overlapping!(at in done, to len, by S::BYTES, {
                    unweave_vectors::<S, W, N, 1>(s, &woven[N * at..], ahead, &mut rows, at);
                });
            }
        });
    });
}

/// The inverse of [`weave_ends`].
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
        s.prefetch(out, AHEAD / 2);
        s.store(first[i], out);
        if VECTORS > 1 {
            s.store(second[i], &mut out[S::BYTES..]);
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
