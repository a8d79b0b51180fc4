//! Reduces down columns, by ORing rows together.

use super::predicates::Matches;
use super::scan::store_results;
use super::{covering, overlapping};
use crate::memory::{Reads, Strided, UpTo};
use crate::vector::{Simd, vectorize, vectors};
use crate::{Axis, FOLD_SLACK, Out, Results, Rows, Stores, Target};

/// The most vectors of a row that are held in registers.
const NARROW: usize = 8;

/// Wide rows are read a band at a time, which hides the cost of reloading the result. The rows of a
/// band lie far apart, so that each goes on as a stream that the hardware prefetches.
const BAND: usize = 4;

/// The vectors that one step along a band takes of each row.
const STRIP: usize = 4;

/// The iterations of a batch of thin rows that share one loop over their rows.
const BATCHED: usize = 4;

pub(super) fn fold_rows<S: Simd, M: Matches>(
    s: S,
    predicate: M,
    rows: Rows<'_>,
    batch: Axis,
    folded: &mut [u8],
) {
    if rows.len > NARROW * <S::Narrow as Simd>::BYTES {
        // In rows that start anywhere, every load of a whole cache line would straddle two.
        return match const { S::BLOCKS > 2 } && !rows.stride.is_multiple_of(S::BYTES) {
            true => fold_wide(s.narrow(), predicate, rows, batch, folded),
            false => fold_wide(s, predicate, rows, batch, folded),
        };
    }
    let s = s.narrow();
    match rows.len.div_ceil(<S::Narrow as Simd>::BYTES) {
        _ if rows.len < <S::Narrow as Simd>::BYTES => fold_thin(s, predicate, rows, batch, folded),
        1 | 2 => fold_narrow::<_, M, 2>(s, predicate, rows, batch, folded),
        3 | 4 => fold_narrow::<_, M, 4>(s, predicate, rows, batch, folded),
        5 | 6 => fold_narrow::<_, M, 6>(s, predicate, rows, batch, folded),
        _ => fold_narrow::<_, M, NARROW>(s, predicate, rows, batch, folded),
    }
}

/// Columns of `W` bytes, which need no row in between: their matches stay in registers.
pub(super) fn find_in_columns<S: Simd, M: Matches, const W: usize>(
    s: S,
    predicate: M,
    rows: Rows<'_>,
    mut results: Results<'_>,
) {
    if const { M::WIDTHS & W == 0 } {
        unreachable!("a predicate for elements of another size");
    } else if const { S::BLOCKS > 2 } && !rows.stride.is_multiple_of(S::BYTES) {
        return find_in_columns::<_, M, W>(s.narrow(), predicate, rows, results);
    }
    vectorize!(s, {
        let (count, outputs) = (rows.len / W, STRIP.div_ceil(W));
        let (strip, last) = (outputs * S::BYTES, count - outputs * S::BYTES);
        let starts = UpTo { last, step: W };
        let source = rows.source.pieces(rows.start, (starts, rows.steps()), strip * W);
        overlapping!(first in count, by strip, {
            let mut matches = [[s.splat(0); W]; STRIP];
            for index in 0..rows.count {
                let row = source.get((first, index));
                predicate.prefetch(s, row);
                for output in 0..outputs {
                    matches[output] = vectors!(s, |i| {
                        let v = s.load(&row[(output * W + i) * S::BYTES..]);
                        s.or(matches[output][i], predicate.matches(s, v))
                    });
                }
            }
            let mut results = results.part(first, strip);
            for output in 0..outputs {
                let found = s.merge_lanes(matches[output]);
                store_results(s, found, results.tail(output * S::BYTES));
            }
        });
    });
}

/// `len` bytes from the start of each row, by iteration and row.
#[inline(always)]
fn pieces(rows: Rows<'_>, batch: Axis, len: usize) -> Reads<'_, (Strided, Strided)> {
    rows.source.pieces(rows.start, (batch.in_source(), rows.steps()), len)
}

/// Folds rows of at least `N / 2` vectors and at most `N`.
fn fold_narrow<S: Simd, M: Matches, const N: usize>(
    s: S,
    predicate: M,
    rows: Rows<'_>,
    batch: Axis,
    folded: &mut [u8],
) {
    vectorize!(s, {
        let (len, source) = (rows.len, pieces(rows, batch, rows.len));
        let offset = |i| covering::<S, N>(len, i);
        for (step, out) in (0..batch.len).zip(folded.chunks_exact_mut(len)) {
            let mut matches = [s.splat(0); N];
            for index in 0..rows.count {
                let row = source.get((step, index));
                matches = vectors!(s, |i| s
                    .or(matches[i], predicate.matches(s, s.load(&row[offset(i)..]))));
            }
            for (i, v) in matches.into_iter().enumerate() {
                s.store(v, Out::new(&mut out[offset(i)..]));
            }
        }
    });
}

fn fold_wide<S: Simd, M: Matches>(
    s: S,
    predicate: M,
    rows: Rows<'_>,
    batch: Axis,
    folded: &mut [u8],
) {
    vectorize!(s, {
        let (len, source, strip) = (rows.len, pieces(rows, batch, rows.len), STRIP * S::BYTES);
        assert!(len >= strip && rows.count > 0);
        let bands = rows.count.div_ceil(BAND);
        for (step, out) in (0..batch.len).zip(folded.chunks_exact_mut(len)) {
            // The last strip may overlap another, so it waits in registers.
            let mut last = [s.splat(0); STRIP];
            for first in 0..bands {
                let mut band: [&[u8]; BAND] = [&[]; BAND];
                for (i, row) in band.iter_mut().enumerate() {
                    // Reading the last row again does no harm.
                    *row = source.get((step, (first + i * bands).min(rows.count - 1)));
                }
                let mut at = 0;
                while at < len - strip {
                    let out = &mut out[at..at + strip];
                    let earlier = match first {
                        0 => [s.splat(0); STRIP],
                        _ => vectors!(s, |i| s.load(&out[i * S::BYTES..])),
                    };
                    s.store_all(
                        Stores::Cached,
                        fold_band(s, predicate, band, at, earlier),
                        Out::new(out),
                    );
                    at += strip;
                }
                last = fold_band(s, predicate, band, len - strip, last);
            }
            s.store_all(Stores::Cached, last, Out::new(&mut out[len - strip..]));
        }
    });
}

/// Adds the matches in the strip at byte `at` of each row.
#[inline(always)]
fn fold_band<S: Simd, M: Matches>(
    s: S,
    predicate: M,
    mut band: [&[u8]; BAND],
    at: usize,
    earlier: [S::Vector; STRIP],
) -> [S::Vector; STRIP] {
    for row in &mut band {
        *row = &row[at..at + STRIP * S::BYTES];
        predicate.prefetch(s, row);
    }
    vectors!(s, |i| {
        let column: [_; BAND] = vectors!(s, |row| s.load(&band[row][i * S::BYTES..]));
        s.or(earlier[i], predicate.matches_in_any(s, column))
    })
}

/// Folds adjacent rows that are shorter than a vector.
///
/// A load from the start of a row also holds later rows. If there are many, a vector takes a group
/// of them, and the group is folded at the end. Bytes past the group only reach the part of the
/// result that the next iteration overwrites.
fn fold_thin<S: Simd, M: Matches>(
    s: S,
    predicate: M,
    rows: Rows<'_>,
    batch: Axis,
    folded: &mut [u8],
) {
    assert!(rows.stride == rows.len || rows.count == 1, "thin rows that are not adjacent");
    let (len, size) = (rows.len, rows.len * rows.count);
    // Only when the batch is adjacent too may a load run from one into the next.
    let mut done = 0;
    if batch.source == size as isize {
        done = batch.len.saturating_sub(S::BYTES.div_ceil(size)) / BATCHED * BATCHED;
    }
    if done > 0 {
        fold_thin_batch(s, predicate, rows, Axis { len: done, ..batch }, folded);
    }
    vectorize!(s, {
        let (steps, packed) =
            (rows.source.pieces(rows.start, batch.in_source(), size), S::BYTES / len);
        for step in done..batch.len {
            let spill = &mut [0; 2 * FOLD_SLACK];
            let group = if size >= S::BYTES {
                s.store(fold_packed(s, predicate, steps.get(step), packed * len), Out::new(spill));
                packed
            } else {
                spill[..size].copy_from_slice(steps.get(step));
                s.store(predicate.matches(s, s.load(spill)), Out::new(spill));
                rows.count
            };
            let mut matches = s.splat(0);
            for row in 0..group {
                matches = s.or(matches, s.load(&spill[row * len..]));
            }
            s.store(matches, Out::new(&mut folded[step * len..]));
        }
    });
}

/// Folds a multiple of [`BATCHED`] iterations, and reads up to a vector past each.
fn fold_thin_batch<S: Simd, M: Matches>(
    s: S,
    predicate: M,
    rows: Rows<'_>,
    batch: Axis,
    folded: &mut [u8],
) {
    // A group takes as many loads to fold as it has rows.
    let group = if rows.count < 16 { 1 } else { rows.count.isqrt().min(S::BYTES / rows.len) };
    vectorize!(s, {
        let (starts, steps) = batch.in_source().in_groups(BATCHED);
        let source = rows.source.pieces(rows.start, (starts, (rows.steps(), steps)), S::BYTES);
        let places = Strided { len: batch.len, step: rows.len as isize }.in_groups(BATCHED);
        let mut target = Target::new(folded).pieces(0, places, S::BYTES);
        let mut spills = [[0; 2 * FOLD_SLACK]; BATCHED];
        for first in (0..batch.len / BATCHED).map(|index| index * BATCHED) {
            let mut matches = [s.splat(0); BATCHED];
            macro_rules! add {
                ($row:expr) => {{
                    let steps = source.at(first).at($row);
                    matches = vectors!(s, |i| s
                        .or(matches[i], predicate.matches(s, s.load(steps.get(i)))));
                }};
            }
            if group == 1 {
                for row in 0..rows.count {
                    add!(row);
                }
            } else {
                overlapping!(row in rows.count, by group, { add!(row) });
                for (v, spill) in matches.into_iter().zip(&mut spills) {
                    s.store(v, Out::new(spill));
                }
                for row in 1..group {
                    matches =
                        vectors!(s, |i| s.or(matches[i], s.load(&spills[i][row * rows.len..])));
                }
            }
            for (i, v) in matches.into_iter().enumerate() {
                s.store(v, target.get((first, i)));
            }
        }
    });
}

/// ORs together the matches at each multiple of `step`, which is at most a vector.
#[inline(always)]
fn fold_packed<S: Simd, M: Matches>(s: S, predicate: M, bytes: &[u8], step: usize) -> S::Vector {
    let step = step.min(S::BYTES);
    let (mut matches, mut rest) = (s.splat(0), bytes);
    while let Some(block) = rest.get(..3 * step + S::BYTES) {
        let four: [_; 4] = vectors!(s, |i| s.load(&block[i * step..]));
        matches = s.or(matches, predicate.matches_in_any(s, four));
        rest = &rest[4 * step..];
    }
    while rest.len() >= S::BYTES {
        matches = s.or(matches, predicate.matches(s, s.load(rest)));
        rest = &rest[step..];
    }
    // What is left is whole rows, at most a step of them. Load them backwards and shift them down.
    let spill = &mut [0; 2 * FOLD_SLACK];
    s.store(predicate.matches(s, s.load(&bytes[bytes.len() - S::BYTES..])), Out::new(spill));
    s.or(matches, s.load(&spill[S::BYTES - rest.len()..]))
}
