//! Searches down columns, by ORing rows together.

use super::matcher::Matcher;

use crate::vector::{Simd, vectorize, vectors};
use crate::{Axis, FOLD_SLACK, Rows};

/// The most vectors of a row that are held in registers.
const STRIP: usize = 8;

/// Wide rows are read a band at a time, strip by strip, which hides the cost of reloading the
/// result. The rows of a band lie far apart, so that each goes on as a stream that can be prefetched.
const BAND: usize = 4;

pub(super) fn fold_rows<S: Simd, M: Matcher>(
    s: S,
    matcher: M,
    rows: Rows<'_>,
    batch: Axis,
    folded: &mut [u8],
) {
    match rows.len.div_ceil(S::BYTES) {
        _ if rows.len < S::BYTES => fold_thin(s, matcher, rows, batch, folded),
        1 => fold_narrow::<S, M, 1>(s, matcher, rows, batch, folded),
        2 => fold_narrow::<S, M, 2>(s, matcher, rows, batch, folded),
        3 | 4 => fold_narrow::<S, M, 4>(s, matcher, rows, batch, folded),
        5..=STRIP => fold_narrow::<S, M, STRIP>(s, matcher, rows, batch, folded),
        _ => fold_wide(s, matcher, rows, batch, folded),
    }
}

/// The rows of one turn of a batch, and where their result goes.
#[inline(always)]
fn turn<'a>(rows: Rows<'a>, batch: Axis, index: usize) -> (Rows<'a>, usize) {
    let start = rows.start.wrapping_add_signed(index as isize * batch.source);
    (Rows { start, ..rows }, index * rows.len)
}

/// Folds rows of more than `N / 2` vectors and at most `N` into `out`, on top of what it holds if
/// `merge` is set. Half of the vectors count from each end of the row.
#[inline(always)]
fn fold_strip<S: Simd, M: Matcher, const N: usize>(
    s: S,
    matcher: M,
    rows: Rows<'_>,
    merge: bool,
    out: &mut [u8],
) {
    let half = N.div_ceil(2) * S::BYTES;
    assert!(rows.len >= half);
    let offset = |i: usize| if i < N / 2 { i * S::BYTES } else { rows.len - (N - i) * S::BYTES };
    let out = &mut out[..rows.len];
    let mut hits: [_; N] =
        vectors!(s, |i| if merge { s.load(&out[offset(i)..]) } else { s.splat(0) });
    for index in 0..rows.count {
        let row = rows.row(index);

        hits = vectors!(s, |i| s.or(hits[i], matcher.hits(s, s.load(&row[offset(i)..]))));
    }
    for (i, v) in hits.into_iter().enumerate() {
        s.store(v, &mut out[offset(i)..]);
    }
}

fn fold_narrow<S: Simd, M: Matcher, const N: usize>(
    s: S,
    matcher: M,
    rows: Rows<'_>,
    batch: Axis,
    folded: &mut [u8],
) {
    vectorize!(s, {
        for index in 0..batch.len {
            let (rows, to) = turn(rows, batch, index);
            fold_strip::<S, M, N>(s, matcher, rows, false, &mut folded[to..]);
        }
    });
}

fn fold_wide<S: Simd, M: Matcher>(
    s: S,
    matcher: M,
    rows: Rows<'_>,
    batch: Axis,
    folded: &mut [u8],
) {
    vectorize!(s, {
        let strip = STRIP * S::BYTES;
        for index in 0..batch.len {
            let (rows, to) = turn(rows, batch, index);
            let out = &mut folded[to..][..rows.len];
            let (bands, left) = (rows.count / BAND, rows.count % BAND);
            for band in 0..bands + usize::from(left > 0) {
                let (first, count, apart) =
                    if band < bands { (band, BAND, bands) } else { (bands * BAND, left, 1) };
                let (start, stride, merge) =
                    (rows.start + first * rows.stride, apart * rows.stride, band != 0);
                let part =
                    |at: usize, len: usize| Rows { start: start + at, len, stride, count, ..rows };
                let whole = rows.len - rows.len % strip;
                for at in (0..whole).step_by(strip) {
                    fold_strip::<S, M, STRIP>(s, matcher, part(at, strip), merge, &mut out[at..]);
                }
                if rows.len - whole > strip / 4 {
                    let at = rows.len - strip;
                    fold_strip::<S, M, STRIP>(s, matcher, part(at, strip), merge, &mut out[at..]);
                } else if rows.len > whole {
                    let (at, len) = (rows.len - strip / 4, strip / 4);
                    fold_strip::<S, M, { STRIP / 4 }>(
                        s,
                        matcher,
                        part(at, len),
                        merge,
                        &mut out[at..],
                    );
                }
            }
        }
    });
}

/// Folds adjacent rows that are shorter than a vector.
///
/// A load from the start of a row also holds bytes of later rows. They only reach the part of the
/// result that the next turn overwrites. With many rows, those bytes are put to use instead: a
/// vector takes as many whole rows as fit, and they are folded together at the end.
fn fold_thin<S: Simd, M: Matcher>(
    s: S,
    matcher: M,
    rows: Rows<'_>,
    batch: Axis,
    folded: &mut [u8],
) {
    vectorize!(s, {
        assert!(rows.stride == rows.len || rows.count == 1, "thin rows that are not adjacent");
        let (len, size) = (rows.len, rows.len * rows.count);
        let packed = S::BYTES / len;
        // Only when the turns are adjacent too may a load run from one into the next.
        let joined = batch.source == size as isize;
        for index in 0..batch.len {
            let (rows, to) = turn(rows, batch, index);
            let turns = if joined { batch.len - index } else { 1 };
            let bytes = rows.source.bytes(rows.start, turns * size);
            let mut hits = s.splat(0);
            if size >= 4 * S::BYTES {
                let spill = &mut [0; 2 * FOLD_SLACK];
                s.store(fold_packed(s, matcher, &bytes[..size], packed * len), spill);
                for row in 0..packed {
                    hits = s.or(hits, s.load(&spill[row * len..]));
                }
            } else {
                let mut padded;
                let mut bytes = bytes;
                if bytes.len() < size - len + S::BYTES {
                    padded = [0; 5 * FOLD_SLACK];
                    padded[..size].copy_from_slice(&bytes[..size]);
                    bytes = &padded;
                }
                for row in 0..rows.count {
                    hits = s.or(hits, matcher.hits(s, s.load(&bytes[row * len..])));
                }
            }
            s.store(hits, &mut folded[to..]);
        }
    });
}

/// ORs together the hits at each multiple of `step`, which is at most a vector.
#[inline(always)]
fn fold_packed<S: Simd, M: Matcher>(s: S, matcher: M, bytes: &[u8], step: usize) -> S::Vector {
    let step = step.min(S::BYTES);
    let (mut hits, mut rest) = (s.splat(0), bytes);
    while let Some(block) = rest.get(..3 * step + S::BYTES) {
        let four: [_; 4] = vectors!(s, |i| matcher.hits(s, s.load(&block[i * step..])));
        hits = s.or(hits, s.or(s.or(four[0], four[1]), s.or(four[2], four[3])));
        rest = &rest[4 * step..];
    }
    while rest.len() >= S::BYTES {
        hits = s.or(hits, matcher.hits(s, s.load(rest)));
        rest = &rest[step..];
    }
    // What is left is whole rows, at most a step of them. Load them backwards and shift them down.
    let spill = &mut [0; 2 * FOLD_SLACK];
    s.store(matcher.hits(s, s.load(&bytes[bytes.len() - S::BYTES..])), spill);
    s.or(hits, s.load(&spill[S::BYTES - rest.len()..]))
}
