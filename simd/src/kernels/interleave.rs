//! Interleaves a few rows into one: `aaaa`, `bbbb` and `cccc` become `abcabcabcabc`.

use super::{each_part, overlapping, prefetch, prefetch_output};
use crate::memory::{Reads, Strided, UpTo};
use crate::vector::interleave::whole;
use crate::vector::{Simd, autovectorize, each_position, vectorize, vectors};
use crate::{Axis, BLOCK, CACHE_LINE, Nest, Out, Source, Stores, Target, Transfer};

/// Shorter rows have too few whole cache lines to gain from streaming.
const STREAMED_ROW: usize = 256;

/// Likewise for rows that are no whole number of steps, whose ends cannot stream.
const STREAMED_RAGGED_ROW: usize = 768;

/// How far ahead to prefetch each of several rows.
pub(super) const AHEAD: usize = 512;

/// Without a byte shuffle, the compiler does better on the plain loop for the odd factors.
pub(super) const fn has_vector_form<S: Simd>(ways: usize) -> bool {
    S::SHUFFLES || ways.is_power_of_two()
}

/// The vectors of each row that one iteration takes. With few rows and narrow vectors, the loop
/// itself would otherwise cost as much as the shuffles.
pub(super) const fn unrolling<S: Simd>(ways: usize) -> usize {
    if ways <= 4 && S::BYTES <= 32 { 2 } else { 1 }
}

/// Runs `body` on the `N` rows of `len` bytes at each position, and on their output.
macro_rules! each_row {
    ($transfer:ident, $offsets:ident, $len:ident, |$rows:ident, $out:ident| $body:expr) => {
        each_position!($transfer, ($offsets, $len), (Strided::ONE, N * $len), |source, target| {
            let (mut $rows, $out): ([&[u8]; N], _) = ([&[]; N], target.get(0));
            for i in 0..N {
                $rows[i] = source.get(i);
            }
            $body
        })
    };
}

pub(super) fn interleave<S: Simd, const W: usize, const N: usize>(
    s: S,
    transfer: Transfer<'_>,
    offsets: &[isize],
    len: usize,
) {
    let (offsets, len): ([isize; N], _) = (core::array::from_fn(|i| offsets[i]), len * W);
    if const { !has_vector_form::<S>(N) } {
        return autovectorize!(
            s,
            each_row!(transfer, offsets, len, |rows, out| elements::<W, N>(rows, out))
        );
    }
    let streamed_row =
        if len.is_multiple_of(S::BYTES) { STREAMED_ROW } else { STREAMED_RAGGED_ROW };
    let goes_on = |next: &Axis| next.len >= S::BLOCKS && next.target == (N * BLOCK) as isize;
    if const { S::BLOCKS > 1 } && len == BLOCK && transfer.nest.axes.first().is_some_and(goes_on) {
        block_rows::<S, W, N>(s, transfer, offsets);
    } else if const { S::PERMUTES && N <= 4 } && (S::BYTES / 2..S::BYTES).contains(&len) {
        masked_rows::<S, W, N>(s, transfer, offsets, len);
    } else if const { S::BLOCKS > 1 } && len < S::BYTES {
        short_rows::<_, W, N>(s.narrow(), transfer, offsets, len);
    } else if const { S::STREAMS } && transfer.stores == Stores::Streaming && len >= streamed_row {
        streamed_rows::<S, W, N>(s, transfer, offsets, len);
    } else if const { N <= 4 } && len <= 2 * S::BYTES {
        two_vector_rows::<S, W, N>(s, transfer, offsets, len);
    } else if const { unrolling::<S>(N) == 2 } {
        long_rows::<S, W, N, 2>(s, transfer, offsets, len);
    } else {
        long_rows::<S, W, N, 1>(s, transfer, offsets, len);
    }
}

/// Rows of at least a vector, which need not lie in one allocation.
pub(super) fn stack<S: Simd, const W: usize, const N: usize>(
    s: S,
    rows: &[&[u8]],
    out: &mut Out,
    stores: Stores,
) {
    vectorize!(s, {
        let (len, last) = (out.len() / N, out.len() / N - S::BYTES);
        let mut reads = [Source::new(rows[0]).pieces(0, UpTo { last, step: 1 }, S::BYTES); N];
        for i in 1..N {
            reads[i] = Source::new(rows[i]).pieces(0, UpTo { last, step: 1 }, S::BYTES);
        }
        let start = out.as_ptr();
        let mut writes = Target::over(out).pieces(0, UpTo { last, step: N }, N * S::BYTES);
        macro_rules! interleave {
            ($part:ident, $stores:expr) => {
                overlapping!(within in $part.len() * W, by S::BYTES, {
                    let at = $part.start * W + within;
                    let (rows, out) = (vectors!(s, |i| s.load(reads[i].get(at))), writes.get(at));
                    if $stores == Stores::Cached {
                        prefetch_output(s, out);
                    }
                    s.store_interleaved::<W, N>($stores, rows, out);
                })
            };
        }
        let streams = const { S::STREAMS } && stores == Stores::Streaming;
        each_part!(streams, (start, N * W, len / W, S::BYTES / W), |part, stores| {
            match stores {
                Stores::Cached => interleave!(part, Stores::Cached),
                Stores::Streaming => interleave!(part, Stores::Streaming),
            }
        });
        s.fence(stores);
    });
}

/// Rows of at least `UNROLL` vectors, which is how many of each are taken at a time.
fn long_rows<S: Simd, const W: usize, const N: usize, const UNROLL: usize>(
    s: S,
    transfer: Transfer<'_>,
    offsets: [isize; N],
    len: usize,
) {
    vectorize!(s, {
        let (step, last) = (UNROLL * S::BYTES, len - UNROLL * S::BYTES);
        let reads = ((UpTo { last, step: 1 }, offsets), step);
        each_position!(transfer, reads, (UpTo { last, step: N }, N * step), |source, target| {
            overlapping!(at in len, by step, {
                let out = target.get(at);
                prefetch_output(s, out);
                vectors_of_rows::<S, W, N, UNROLL>(s, Stores::Cached, source.at(at), out);
            });
        });
    });
}

/// Memory is slower than this loop, so it is not unrolled. That keeps short the ends of a row,
/// which go through the cache.
fn streamed_rows<S: Simd, const W: usize, const N: usize>(
    s: S,
    transfer: Transfer<'_>,
    offsets: [isize; N],
    len: usize,
) {
    vectorize!(s, {
        let (step, last) = (S::BYTES, len - S::BYTES);
        let reads = ((UpTo { last, step: 1 }, offsets), step);
        each_position!(transfer, reads, (UpTo { last, step: N }, N * step), |source, target| {
            let start = target.get(0).as_ptr();
            each_part!(true, (start, N * W, len / W, step / W), |part, stores| {
                if stores == Stores::Streaming && part.end * W < len {
                    // This row's tail and the next row's head are cached, so fetch them now.
                    for line in 0..2 * N {
                        s.prefetch(start, N * W * part.end + line * CACHE_LINE);
                    }
                }
                overlapping!(within in part.len() * W, by step, {
                    let at = part.start * W + within;
                    vectors_of_rows::<S, W, N, 1>(s, stores, source.at(at), target.get(at));
                });
            });
        });
        s.fence(Stores::Streaming);
    });
}

#[inline(always)]
fn vectors_of_rows<S: Simd, const W: usize, const N: usize, const UNROLL: usize>(
    s: S,
    stores: Stores,
    rows: Reads<'_, [isize; N]>,
    out: &mut Out,
) {
    // A copy that streams reads from main memory, which needs all the lead that it can get.
    let ahead = if stores == Stores::Streaming { AHEAD } else { s.lead(AHEAD) };
    for i in 0..N {
        s.prefetch(rows.get(i).as_ptr(), ahead);
    }
    for index in 0..UNROLL {
        let at = index * S::BYTES;
        s.store_interleaved::<W, N>(
            stores,
            vectors!(s, |i| if N == 2 {
                s.load_cold(&rows.get(i)[at..])
            } else {
                s.load(&rows.get(i)[at..])
            }),
            &mut out[N * at..],
        );
    }
}

/// Rows of one vector to two, which need no loop: they take a vector from each end.
fn two_vector_rows<S: Simd, const W: usize, const N: usize>(
    s: S,
    transfer: Transfer<'_>,
    offsets: [isize; N],
    len: usize,
) {
    vectorize!(s, {
        let last = len.checked_sub(S::BYTES).expect("a row is at least a vector");
        let reads = ((UpTo { last, step: 1 }, offsets), S::BYTES);
        let writes = (UpTo { last, step: N }, N * S::BYTES);
        each_position!(transfer, reads, writes, |source, target| {
            for i in (0..N).filter(|_| S::BYTES < CACHE_LINE) {
                s.prefetch(source.get((0, i)).as_ptr(), s.lead(AHEAD));
            }
            for at in [0, last] {
                let (rows, out) = (vectors!(s, |i| s.load(source.get((at, i)))), target.get(at));
                prefetch_output(s, out);
                s.store_interleaved::<W, N>(Stores::Cached, rows, out);
                if last == 0 {
                    break;
                }
            }
        });
    });
}

/// Rows of just one block, whose output the next position's follows. Each block of a vector then
/// takes a position of its own.
fn block_rows<S: Simd, const W: usize, const N: usize>(
    s: S,
    transfer: Transfer<'_>,
    offsets: [isize; N],
) {
    vectorize!(s, {
        s.align_spills();
        let (next, axes) = transfer.nest.axes.split_first().expect("there is a next position");
        let transfer = Transfer { nest: Nest { axes, ..transfer.nest }, ..transfer };
        let streams = const { S::STREAMS }
            && next.len.is_multiple_of(S::BLOCKS)
            && transfer.streams_whole_lines(&[], next.len * N * BLOCK);
        let stores = if streams { Stores::Streaming } else { Stores::Cached };
        let writes = (UpTo { last: next.len - S::BLOCKS, step: N * BLOCK }, N * S::BYTES);
        each_position!(transfer, ((next.in_source(), offsets), BLOCK), writes, |source, target| {
            overlapping!(first in next.len, by S::BLOCKS, {
                let out = target.get(first);
                if !streams {
                    prefetch(s, out.as_ptr(), N * S::BYTES);
                }
                // The hardware does not follow steps as long as those from position to position.
                let rows = vectors!(s, |i| s.load_blocks(|block| {
                    let row = source.get((first + block, i));
                    s.prefetch(row.as_ptr(), 8 * AHEAD);
                    row
                }));
                s.store_interleaved::<W, N>(stores, rows, out);
            });
        });
        s.fence(stores);
    });
}

/// Rows of at least half a vector and less than a whole one.
fn masked_rows<S: Simd, const W: usize, const N: usize>(
    s: S,
    transfer: Transfer<'_>,
    offsets: [isize; N],
    len: usize,
) {
    vectorize!(s, {
        assert!((S::BYTES / 2..S::BYTES).contains(&len));
        each_row!(transfer, offsets, len, |rows, out| {
            let loaded = vectors!(s, |i| s.load_first(rows[i]));
            for (i, v) in whole::<S, W, N>(s, loaded).into_iter().enumerate() {
                let [start, end] = [i, i + 1].map(|vector| (vector * S::BYTES).min(N * len));
                s.store_first(v, &mut out[start..end]);
            }
        });
    });
}

/// Rows of one to four blocks, on vectors of two. Those shorter than a vector take a block from
/// each end.
fn short_rows<S: Simd, const W: usize, const N: usize>(
    s: S,
    transfer: Transfer<'_>,
    offsets: [isize; N],
    len: usize,
) {
    if len >= S::BYTES {
        return interleave::<S, W, N>(s, transfer, &offsets, len / W);
    }
    vectorize!(s, {
        s.align_spills();
        let last = len.checked_sub(BLOCK).expect("a row is at least a block");
        each_row!(transfer, offsets, len, |rows, out| {
            let ends = vectors!(s, |i| s.load_blocks(|end| &rows[i][end * last..]));
            let both = whole::<S, W, N>(s, ends);
            prefetch(s, out.as_ptr(), N * S::BYTES);
            for block in 0..2 * N {
                let at = if block < N { block * BLOCK } else { N * last + (block - N) * BLOCK };
                s.store_block(both[block / 2], block % 2, &mut out[at..]);
            }
        });
    });
}

#[inline(always)]
fn elements<const W: usize, const N: usize>(rows: [&[u8]; N], out: &mut Out) {
    for (column, group) in (0..rows[0].len() / W).zip(out.chunks_exact(N * W)) {
        for i in 0..N {
            group[i * W..][..W].copy_from(&rows[i].as_chunks::<W>().0[column]);
        }
    }
}
