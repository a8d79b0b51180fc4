//! Weaves a few long rows into one.

use super::{overlapping, permute, prefetch};
use crate::memory::Steps;
use crate::vector::{Simd, each_position, vectorize, vectors};
use crate::{CACHE_LINE, LANE, Nest, Stores, Transfer};

/// Shorter rows have too few whole cache lines to gain from streaming.
const STREAMED_ROW: usize = 256;

/// Likewise for rows that are no whole number of vectors, whose ends cannot stream.
const STREAMED_RAGGED_ROW: usize = 768;

/// Without a byte shuffle, the compiler does better on the plain loop for the odd factors.
pub(super) const fn has_vector_form<S: Simd>(ways: usize) -> bool {
    S::SHUFFLES || ways.is_power_of_two()
}

/// Up to this many rows, the loop itself costs about as much as the shuffles.
pub(super) const FEW_ROWS: usize = 4;

/// How far ahead to prefetch each of several streams.
pub(super) const AHEAD: usize = 512;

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
                let (reads, writes) = ((offsets, len), (Steps::ONE, N * len));
                each_position!(transfer, reads, writes, |source, target| {
                    let (mut $rows, $out): ([&[u8]; N], _) = ([&[]; N], target.get(0));
                    for (i, row) in $rows.iter_mut().enumerate() {
                        *row = source.get(i);
                    }
                    $body
                });
                if stores == Stores::Streaming {
                    s.fence();
                }
            })
        };
    }
    let streamed_row =
        if len.is_multiple_of(S::BYTES) { STREAMED_ROW } else { STREAMED_RAGGED_ROW };
    if len < LANE || !has_vector_form::<S>(N) {
        each_row!(|rows, out| weave_elements::<W, N>(rows, out));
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
    } else if S::STREAMS && transfer.stores == Stores::Streaming && len >= streamed_row {
        each_row!(|rows, out| stream_rows::<S, W, N>(s, rows, out));
    } else {
        each_row!(|rows, out| weave_vectors::<S, W, N>(s, rows, out, Stores::Cached));
    }
}

/// Weaves rows of at least a vector.
#[inline(always)]
fn weave_vectors<S: Simd, const W: usize, const N: usize>(
    s: S,
    rows: [&[u8]; N],
    out: &mut [u8],
    stores: Stores,
) {
    let done = if N <= FEW_ROWS { weave_pairs::<S, W, N>(s, rows, out, stores) } else { 0 };
    if done < rows[0].len() {
        overlapping!(at in done, to rows[0].len(), by S::BYTES, {
            let out = &mut out[N * at..][..N * S::BYTES];
            if stores == Stores::Cached {
                prefetch(s, out);
            }
            store_woven::<S, W, N>(s, load_rows(s, rows, at), out, stores);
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
                let out = &mut out[turn * N * LANE..][..N * S::BYTES];
                store_woven::<S, W, N>(s, rows, out, stores);
            });
        });
        if stores == Stores::Streaming {
            s.fence();
        }
    });
}

/// Rows of at least a lane but less than a vector: a lane to each end.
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

/// Takes two vectors of each row at a time, which halves the prefetches and the cost of the loop.
/// Returns where it stopped.
#[inline(always)]
fn weave_pairs<S: Simd, const W: usize, const N: usize>(
    s: S,
    rows: [&[u8]; N],
    out: &mut [u8],
    stores: Stores,
) -> usize {
    let pair = 2 * S::BYTES;
    let pairs = rows[0].len() / pair;
    let out = &mut out[..N * pairs * pair];
    for (index, out) in (0..pairs).zip(out.chunks_exact_mut(N * pair)) {
        let mut rows = rows;
        for row in &mut rows {
            *row = &row[index * pair..][..pair];
            s.prefetch(row, AHEAD);
        }
        if stores == Stores::Cached {
            prefetch(s, out);
        }
        store_woven::<S, W, N>(s, vectors!(s, |i| s.load(rows[i])), out, stores);
        let second = vectors!(s, |i| s.load(&rows[i][S::BYTES..]));
        store_woven::<S, W, N>(s, second, &mut out[N * S::BYTES..], stores);
    }
    pairs * pair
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

/// Streamed stores must be aligned, and are slow in a cache line that ordinary ones write too. So
/// a ragged row is streamed between two line boundaries, and its ends go through the cache.
#[inline(always)]
fn stream_rows<S: Simd, const W: usize, const N: usize>(s: S, rows: [&[u8]; N], out: &mut [u8]) {
    let (address, len) = (out.as_ptr().addr(), rows[0].len());
    let mut streamed = 0..len;
    if !address.is_multiple_of(LANE) || !len.is_multiple_of(S::BYTES) {
        let first_aligned = |to: usize| {
            let mut columns = (S::BYTES..S::BYTES + to).step_by(W);
            columns.find(|at| (address + N * at).is_multiple_of(to))
        };
        let start = first_aligned(CACHE_LINE).or_else(|| first_aligned(LANE)).unwrap_or(S::BYTES);
        streamed = start..start + (len - S::BYTES - start) / CACHE_LINE * CACHE_LINE;
        // The next row's start most likely follows this row's end.
        for line in 0..3 * N {
            s.prefetch(out, N * streamed.end + line * CACHE_LINE);
        }
    }
    for columns in [0..streamed.start, streamed.clone(), streamed.end..len] {
        let (mut rows, out) = (rows, &mut out[N * columns.start..N * columns.end]);
        rows.iter_mut().for_each(|row| *row = &row[columns.clone()]);
        if columns == streamed {
            weave_vectors::<S, W, N>(s, rows, out, Stores::Streaming);
        } else if !columns.is_empty() {
            overlapping!(at in columns.len(), by S::BYTES, {
                let out = &mut out[N * at..];
                store_woven::<S, W, N>(s, load_rows(s, rows, at), out, Stores::Cached);
            });
        }
    }
}

#[inline(always)]
fn weave_elements<const W: usize, const N: usize>(rows: [&[u8]; N], out: &mut [u8]) {
    let groups = out.as_chunks_mut::<W>().0.as_chunks_mut::<N>().0;
    for (column, group) in groups[..rows[0].len() / W].iter_mut().enumerate() {
        for (element, row) in group.iter_mut().zip(rows) {
            *element = row.as_chunks::<W>().0[column];
        }
    }
}
