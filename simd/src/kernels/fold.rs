//! Searches down columns, by ORing rows together.

use super::matcher::Matcher;
use super::store_all;
use crate::memory::{Reads, Steps};
use crate::vector::{Simd, vectorize, vectors};
use crate::{Axis, FOLD_SLACK, Rows};

/// The most vectors of a row that are held in registers.
const NARROW: usize = 8;

/// Wide rows are read a band at a time, which hides the cost of reloading the result. The rows of a
/// band lie far apart, so that each goes on as a stream that the hardware prefetches.
const BAND: usize = 4;

/// The vectors that one step along a band takes of each row.
const STRIP: usize = 4;

/// The turns of thin rows that share one loop over their rows.
const TURNS: usize = 4;

/// Beyond this many thin rows, packing several into a vector repays unpacking them.
const FEW_ROWS: usize = 32;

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
        5..=NARROW => fold_narrow::<S, M, NARROW>(s, matcher, rows, batch, folded),
        _ => fold_wide(s, matcher, rows, batch, folded),
    }
}

/// `len` bytes from the start of each row, by turn and row.
#[inline(always)]
fn pieces(rows: Rows<'_>, batch: Axis, len: usize) -> Reads<'_, (Steps, Steps)> {
    rows.source.pieces(rows.start, (batch.source_steps(), rows.steps()), len)
}

/// Folds rows of more than `N / 2` vectors and at most `N`. Half of them count from each end.
fn fold_narrow<S: Simd, M: Matcher, const N: usize>(
    s: S,
    matcher: M,
    rows: Rows<'_>,
    batch: Axis,
    folded: &mut [u8],
) {
    vectorize!(s, {
        let (len, source) = (rows.len, pieces(rows, batch, rows.len));
        assert!(len >= N.div_ceil(2) * S::BYTES);
        let offset = |i: usize| if i < N / 2 { i * S::BYTES } else { len - (N - i) * S::BYTES };
        for (turn, out) in (0..batch.len).zip(folded.chunks_exact_mut(len)) {
            let mut hits = [s.splat(0); N];
            for index in 0..rows.count {
                let row = source.get((turn, index));
                hits = vectors!(s, |i| s.or(hits[i], matcher.hits(s, s.load(&row[offset(i)..]))));
            }
            for (i, v) in hits.into_iter().enumerate() {
                s.store(v, &mut out[offset(i)..]);
            }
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
        let (len, source, strip) = (rows.len, pieces(rows, batch, rows.len), STRIP * S::BYTES);
        assert!(len >= strip && rows.count > 0);
        let bands = rows.count.div_ceil(BAND);
        for (turn, out) in (0..batch.len).zip(folded.chunks_exact_mut(len)) {
            // The last strip may overlap another, so it waits in registers.
            let mut last = [s.splat(0); STRIP];
            for first in 0..bands {
                let mut band: [&[u8]; BAND] = [&[]; BAND];
                for (i, row) in band.iter_mut().enumerate() {
                    // Reading the last row again does no harm.
                    *row = source.get((turn, (first + i * bands).min(rows.count - 1)));
                }
                let mut at = 0;
                while at < len - strip {
                    let out = &mut out[at..at + strip];
                    let earlier = match first {
                        0 => [s.splat(0); STRIP],
                        _ => vectors!(s, |i| s.load(&out[i * S::BYTES..])),
                    };
                    store_all(s, fold_band(s, matcher, band, at, earlier), out);
                    at += strip;
                }
                last = fold_band(s, matcher, band, len - strip, last);
            }
            store_all(s, last, &mut out[len - strip..]);
        }
    });
}

/// Adds the hits in the strip at byte `at` of each row.
#[inline(always)]
fn fold_band<S: Simd, M: Matcher>(
    s: S,
    matcher: M,
    band: [&[u8]; BAND],
    at: usize,
    mut hits: [S::Vector; STRIP],
) -> [S::Vector; STRIP] {
    for row in band {
        let strip = &row[at..at + STRIP * S::BYTES];
        matcher.prefetch(s, strip);
        hits = vectors!(s, |i| s.or(hits[i], matcher.hits(s, s.load(&strip[i * S::BYTES..]))));
    }
    hits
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
        // Only when the turns are adjacent too may a load run from one into the next.
        let joined = batch.source == size as isize && rows.count <= FEW_ROWS;
        let plain = if joined { batch.len.saturating_sub(S::BYTES.div_ceil(size)) } else { 0 };
        let plain = plain - plain % TURNS;
        if plain > 0 {
            let source = pieces(rows, Axis { len: plain, ..batch }, S::BYTES);
            for first in (0..plain).step_by(TURNS) {
                let mut turns = [source.at(first); TURNS];
                for (i, turn) in turns.iter_mut().enumerate() {
                    *turn = source.at(first + i);
                }
                let mut hits = [s.splat(0); TURNS];
                for row in 0..rows.count {
                    hits =
                        vectors!(s, |i| s.or(hits[i], matcher.hits(s, s.load(turns[i].get(row)))));
                }
                for (i, v) in hits.into_iter().enumerate() {
                    s.store(v, &mut folded[(first + i) * len..]);
                }
            }
        }
        let (turns, packed) =
            (rows.source.pieces(rows.start, batch.source_steps(), size), S::BYTES / len);
        for turn in plain..batch.len {
            let spill = &mut [0; 2 * FOLD_SLACK];
            let in_spill = if size >= S::BYTES {
                s.store(fold_packed(s, matcher, turns.get(turn), packed * len), spill);
                packed
            } else {
                spill[..size].copy_from_slice(turns.get(turn));
                s.store(matcher.hits(s, s.load(spill)), spill);
                rows.count
            };
            let mut hits = s.splat(0);
            for row in 0..in_spill {
                hits = s.or(hits, s.load(&spill[row * len..]));
            }
            s.store(hits, &mut folded[turn * len..]);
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
