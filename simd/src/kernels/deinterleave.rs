//! Takes one row apart into a few: `abcabcabcabc` becomes `aaaa`, `bbbb` and `cccc`.

use super::interleave::{AHEAD, has_vector_form};
use super::{overlapping, prefetch};
use crate::memory::{Strided, UpTo, Writes};
use crate::vector::{Simd, autovectorize, each_position, vectorize, vectors};
use crate::{BLOCK, CACHE_LINE, Kernels, MAX_VECTOR, Stores, Transfer};

/// Whether to write two vectors of each row at a time. Rows a power of two apart evict each other,
/// so for them a whole cache line at once is worth spilling registers.
const fn in_pairs<S: Simd>(ways: usize) -> bool {
    S::BYTES < CACHE_LINE && (ways <= 4 || ways.is_power_of_two())
}

/// Runs `body` on the interleaved bytes at each position, and on their `N` rows of `len` bytes.
macro_rules! each_row {
    ($transfer:ident, $offsets:ident, $len:ident, |$bytes:ident, $rows:ident| $body:expr) => {
        each_position!($transfer, (Strided::ONE, N * $len), ($offsets, $len), |source, target| {
            let ($bytes, $rows) = (source.get(0), &mut target);
            $body
        })
    };
}

pub(super) fn deinterleave<S: Simd, const W: usize, const N: usize>(
    s: S,
    transfer: Transfer<'_>,
    offsets: &[isize],
    len: usize,
) {
    let (offsets, len): ([isize; N], _) = (core::array::from_fn(|i| offsets[i]), len * W);
    if const { !has_vector_form::<S>(N) } {
        return autovectorize!(
            s,
            each_row!(transfer, offsets, len, |bytes, rows| elements::<W, N>(bytes, rows))
        );
    } else if const { S::PERMUTES && N == 8 } {
        // Three rounds of permutes across a vector cost more than narrower shuffles within blocks.
        return deinterleave::<_, W, N>(s.narrow(), transfer, &offsets, len / W);
    } else if const { S::BLOCKS > 1 } && len < S::BYTES {
        return short_rows::<_, W, N>(s.narrow(), transfer, offsets, len);
    }
    if const { in_pairs::<S>(N) } && len >= 2 * S::BYTES {
        long_rows::<S, W, N, 2>(s, transfer, offsets, len);
    } else {
        long_rows::<S, W, N, 1>(s, transfer, offsets, len);
    }
}

/// Rows of at least `UNROLL` vectors, which is how many of each are written at a time.
fn long_rows<S: Simd, const W: usize, const N: usize, const UNROLL: usize>(
    s: S,
    transfer: Transfer<'_>,
    offsets: [isize; N],
    len: usize,
) {
    // What follows a short run is the next position, wherever that is.
    let next = transfer.nest.axes.first().map_or(0, |axis| axis.source.unsigned_abs());
    let ahead = if N * len <= 4 * AHEAD { next.max(2 * AHEAD) } else { s.lead(2 * AHEAD) };
    let streams = transfer.streams_whole_lines(&offsets, len)
        && !s.capabilities().streams_collide(offsets[1] - offsets[0]);
    vectorize!(s, {
        // Eight rows in pairs outgrow 16 registers. So do the tables for 3, 5, 6 or 7 rows.
        if const { S::BYTES < CACHE_LINE && (N * UNROLL > 8 || !N.is_power_of_two()) } {
            s.align_spills();
        }
        let (step, last) = (UNROLL * S::BYTES, len - UNROLL * S::BYTES);
        let streams = const { S::STREAMS && UNROLL * S::BYTES == CACHE_LINE } && streams;
        let (reads, writes) =
            ((UpTo { last, step: N }, N * step), ((UpTo { last, step: 1 }, offsets), step));
        each_position!(
            transfer,
            reads,
            writes,
            |source, target| overlapping!(at in len, by step, {
                let bytes = source.get(at);
                for line in 0..(N * step).div_ceil(CACHE_LINE) {
                    s.prefetch(bytes.as_ptr(), ahead.wrapping_add(line * CACHE_LINE));
                }
                let first = s.load_deinterleaved::<W, N>(bytes);
                let second = if UNROLL == 2 {
                    s.load_deinterleaved::<W, N>(&bytes[N * S::BYTES..])
                } else {
                    first
                };
                macro_rules! store {
                    ($stores:expr) => {
                        for i in 0..N {
                            let row = target.get((at, i));
                            if $stores == Stores::Cached {
                                s.prefetch(row.as_ptr(), AHEAD / 2);
                            }
                            s.store_all::<UNROLL>(
                                $stores,
                                vectors!(s, |half| [first[i], second[i]][half]),
                                row,
                            );
                        }
                    };
                }
                if streams { store!(Stores::Streaming) } else { store!(Stores::Cached) }
            })
        );
        s.fence(if streams { Stores::Streaming } else { Stores::Cached });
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
        return deinterleave::<S, W, N>(s, transfer, &offsets, len / W);
    }
    vectorize!(s, {
        let last = len.checked_sub(BLOCK).expect("a row is at least a block");
        each_row!(transfer, offsets, len, |bytes, rows| {
            prefetch(s, bytes.as_ptr(), N * S::BYTES);
            // The compiler keeps this copy in registers.
            let ends = &mut [[0; MAX_VECTOR]; N];
            let ends = ends.as_flattened_mut();
            ends[..N * BLOCK].copy_from_slice(&bytes[..N * BLOCK]);
            ends[N * BLOCK..][..N * BLOCK].copy_from_slice(&bytes[N * last..][..N * BLOCK]);
            let apart = s.load_deinterleaved::<W, N>(ends);
            for (i, v) in apart.into_iter().enumerate() {
                s.store_block(v, 0, rows.get(i));
                s.store_block(v, 1, &mut rows.get(i)[last..]);
            }
        });
    });
}

#[inline(always)]
fn elements<const W: usize, const N: usize>(bytes: &[u8], rows: &mut Writes<'_, [isize; N]>) {
    let groups = bytes.as_chunks::<W>().0.as_chunks::<N>().0;
    for i in 0..N {
        for (element, group) in rows.get(i).chunks_exact(W).zip(groups) {
            element.copy_from(&group[i]);
        }
    }
}
