//! Weaves a few long rows into one, and back.

use super::{overlapping, permute, prefetch};
use crate::vector::{Simd, each_position, vectorize, vectors};
use crate::{LANE, Stores, Transfer};

/// Shorter rows have too few whole cache lines to gain from streaming.
const STREAMED_ROW: usize = 256;

/// Without a byte shuffle, the compiler does better on the plain loop for the odd factors.
const fn has_vector_form<S: Simd>(ways: usize) -> bool {
    S::SHUFFLES || ways.is_power_of_two()
}

pub(super) fn interleave<S: Simd, const W: usize, const N: usize>(
    s: S,
    transfer: Transfer<'_>,
    offsets: &[isize],
    len: usize,
) {
    vectorize!(s, {
        let Transfer { source, mut target, nest, stores } = transfer;
        let offsets: [isize; N] = core::array::from_fn(|i| offsets[i]);
        let len = len * W;
        let streaming = stores == Stores::Streaming && len >= STREAMED_ROW;
        each_position!(nest, |from, to| {
            let mut rows: [&[u8]; N] = [&[]; N];
            for (row, offset) in rows.iter_mut().zip(offsets) {
                *row = source.bytes(from.wrapping_add_signed(offset), len);
            }
            let out = target.bytes(to, N * len);
            if len < S::BYTES || !has_vector_form::<S>(N) {
                weave_elements::<W, N>(rows, 0..len / W, out);
            } else if streaming {
                stream_rows::<S, W, N>(s, rows, len, out);
            } else {
                overlapping!(at in len, by S::BYTES, {
                    let loaded = vectors!(s, |i| s.load(&rows[i][at..]));
                    let out = &mut out[N * at..][..N * S::BYTES];
                    prefetch(s, out);
                    if !s.store_structured(W, loaded, out) {
                        s.store_by_lane(permute::interleave::<S, W, N>(s, loaded), out);
                    }
                });
            }
        });
        if streaming {
            s.fence();
        }
    });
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
    let mut at = head * W;
    while at <= len - S::BYTES {
        let loaded = vectors!(s, |i| s.load(&rows[i][at..]));
        let out = &mut out[N * at..][..N * S::BYTES];
        if !s.store_structured(W, loaded, out) {
            s.stream_by_lane(permute::interleave::<S, W, N>(s, loaded), out);
        }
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
        let Transfer { source, mut target, nest, .. } = transfer;
        let offsets: [isize; N] = core::array::from_fn(|i| offsets[i]);
        let len = len * W;
        each_position!(nest, |from, to| {
            let woven = source.bytes(from, N * len);
            if len < S::BYTES || !has_vector_form::<S>(N) {
                let groups = woven.as_chunks::<W>().0.as_chunks::<N>().0;
                for (i, offset) in offsets.into_iter().enumerate() {
                    let row = target.bytes(to.wrapping_add_signed(offset), len);
                    for (element, group) in row.as_chunks_mut().0.iter_mut().zip(groups) {
                        *element = group[i];
                    }
                }
                return;
            }
            overlapping!(at in len, by S::BYTES, {
                let woven = &woven[N * at..][..N * S::BYTES];
                let rows = match s.load_structured(W, woven) {
                    Some(rows) => rows,
                    None => permute::deinterleave::<S, W, N>(s, s.load_by_lane(woven)),
                };
                for i in 0..N {
                    let out = target.bytes((to + at).wrapping_add_signed(offsets[i]), S::BYTES);
                    s.store(rows[i], out);
                }
            });
        });
    });
}
