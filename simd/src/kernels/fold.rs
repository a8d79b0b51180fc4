//! Searches down columns, by ORing rows together.

use super::matcher::Matcher;
use super::{covering, overlapping};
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
        3 => fold_narrow::<S, M, 3>(s, matcher, rows, batch, folded),
        4 => fold_narrow::<S, M, 4>(s, matcher, rows, batch, folded),
        5 | 6 => fold_narrow::<S, M, 6>(s, matcher, rows, batch, folded),
        7 | NARROW => fold_narrow::<S, M, NARROW>(s, matcher, rows, batch, folded),
        _ => fold_wide(s, matcher, rows, batch, folded),
    }
}

/// `len` bytes from the start of each row, by turn and row.
#[inline(always)]
fn pieces(rows: Rows<'_>, batch: Axis, len: usize) -> Reads<'_, (Steps, Steps)> {
    rows.source.pieces(rows.start, (batch.source_steps(), rows.steps()), len)
}

/// Folds rows of more than `N / 2` vectors and at most `N`.
fn fold_narrow<S: Simd, M: Matcher, const N: usize>(
    s: S,
    matcher: M,
    rows: Rows<'_>,
    batch: Axis,
    folded: &mut [u8],
) {
    vectorize!(s, {
        let (len, source) = (rows.len, pieces(rows, batch, rows.len));
        let offset = |i| covering::<S, N>(len, i);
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
                    s.store_all(fold_band(s, matcher, band, at, earlier), out);
                    at += strip;
                }
                last = fold_band(s, matcher, band, len - strip, last);
            }
            s.store_all(last, &mut out[len - strip..]);
        }
    });
}

/// Adds the hits in the strip at byte `at` of each row.
#[inline(always)]
fn fold_band<S: Simd, M: Matcher>(
    s: S,
    matcher: M,
    mut band: [&[u8]; BAND],
    at: usize,
    earlier: [S::Vector; STRIP],
) -> [S::Vector; STRIP] {
    for row in &mut band {
        *row = &row[at..at + STRIP * S::BYTES];
        matcher.prefetch(s, row);
    }
    vectors!(s, |i| {
        let column: [_; BAND] = vectors!(s, |row| s.load(&band[row][i * S::BYTES..]));
        s.or(earlier[i], matcher.hits_in_any(s, column))
    })
}

/// Folds adjacent rows that are shorter than a vector.
///
/// A load from the start of a row also holds later rows. If there are many, a vector takes a group
/// of them, and the group is folded at the end. Bytes past the group only reach the part of the
/// result that the next turn overwrites.
fn fold_thin<S: Simd, M: Matcher>(
    s: S,
    matcher: M,
    rows: Rows<'_>,
    batch: Axis,
    folded: &mut [u8],
) {
    assert!(rows.stride == rows.len || rows.count == 1, "thin rows that are not adjacent");
    let (len, size) = (rows.len, rows.len * rows.count);
    // Only when the turns are adjacent too may a load run from one into the next.
    let mut done = 0;
    if batch.source == size as isize {
        done = batch.len.saturating_sub(S::BYTES.div_ceil(size)) / TURNS * TURNS;
    }
    if done > 0 {
        fold_thin_turns(s, matcher, rows, Axis { len: done, ..batch }, folded);
    }
    vectorize!(s, {
        let (turns, packed) =
            (rows.source.pieces(rows.start, batch.source_steps(), size), S::BYTES / len);
        for turn in done..batch.len {
            let spill = &mut [0; 2 * FOLD_SLACK];
            let group = if size >= S::BYTES {
                s.store(fold_packed(s, matcher, turns.get(turn), packed * len), spill);
                packed
            } else {
                spill[..size].copy_from_slice(turns.get(turn));
                s.store(matcher.hits(s, s.load(spill)), spill);
                rows.count
            };
            let mut hits = s.splat(0);
            for row in 0..group {
                hits = s.or(hits, s.load(&spill[row * len..]));
            }
            s.store(hits, &mut folded[turn * len..]);
        }
    });
}

/// Folds a multiple of [`TURNS`] turns, and reads up to a vector past each.
fn fold_thin_turns<S: Simd, M: Matcher>(
    s: S,
    matcher: M,
    rows: Rows<'_>,
    batch: Axis,
    folded: &mut [u8],
) {
    // A group takes as many loads to fold as it has rows.
    let group = if rows.count < 16 { 1 } else { rows.count.isqrt().min(S::BYTES / rows.len) };
    vectorize!(s, {
        let source = pieces(rows, batch, S::BYTES);
        let mut spills = [[0; 2 * FOLD_SLACK]; TURNS];
        for first in (0..batch.len).step_by(TURNS) {
            let mut turns = [source.at(first); TURNS];
            for (i, turn) in turns.iter_mut().enumerate() {
                *turn = source.at(first + i);
            }
            let mut hits = [s.splat(0); TURNS];
            overlapping!(row in rows.count, by group, {
                hits = vectors!(s, |i| s.or(hits[i], matcher.hits(s, s.load(turns[i].get(row)))));
            });
            if group > 1 {
                for (v, spill) in hits.into_iter().zip(&mut spills) {
                    s.store(v, spill);
                }
                for row in 1..group {
                    hits = vectors!(s, |i| s.or(hits[i], s.load(&spills[i][row * rows.len..])));
                }
            }
            for (i, v) in hits.into_iter().enumerate() {
                s.store(v, &mut folded[(first + i) * rows.len..]);
            }
        }
    });
}

/// ORs together the hits at each multiple of `step`, which is at most a vector.
#[inline(always)]
fn fold_packed<S: Simd, M: Matcher>(s: S, matcher: M, bytes: &[u8], step: usize) -> S::Vector {
    let step = step.min(S::BYTES);
    let (mut hits, mut rest) = (s.splat(0), bytes);
    while let Some(block) = rest.get(..3 * step + S::BYTES) {
        let four: [_; 4] = vectors!(s, |i| s.load(&block[i * step..]));
        hits = s.or(hits, matcher.hits_in_any(s, four));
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
