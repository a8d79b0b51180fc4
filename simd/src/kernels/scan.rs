//! Reduces along rows.
//!
//! A long row is ORed together a few vectors at a time, with one test per step. A test for each
//! shorter row would cost more than reading it. So each gets a slot instead, a power of two in size
//! and at most a vector, and rounds of [`Simd::merge_pairs`] halve the slots to one byte.

use super::predicates::Matches;
use super::{bytes_to_align, covering, overlapping, prefetch, width};
use crate::memory::Strided;
use crate::strands::{FEWEST_TURNS, TURN, Turns};
use crate::vector::{Simd, picks, vectorize, vectors, with_const};
use crate::{BLOCK, Results, Rows, SKIP};

/// The vectors between two tests in a long row.
const STEP: usize = 8;

/// A row of more vectors than this repays aligning its loads.
const ALIGNED_FROM: usize = 4 * STEP;

/// In place of a constant length: the rows are shorter than their slots.
const ANY_LEN: usize = 0;

pub(super) fn find<S: Simd, M: Matches>(s: S, predicate: M, bytes: &[u8]) -> bool {
    if const { S::BLOCKS > 2 } && bytes.len() < S::BYTES {
        return find(s.narrow(), predicate, bytes);
    }
    // On its own, the code for a few vectors needs no stack.
    match bytes.len() > STEP * S::BYTES {
        true => vectorize!(s, find_in_long(s, predicate, bytes)),
        false => vectorize!(s, find_in_few(s, predicate, bytes)),
    }
}

#[inline(always)]
fn find_in<S: Simd, M: Matches>(s: S, predicate: M, bytes: &[u8]) -> bool {
    match bytes.len() > STEP * S::BYTES {
        true => find_in_long(s, predicate, bytes),
        false => find_in_few(s, predicate, bytes),
    }
}

/// Takes at most [`STEP`] vectors.
#[inline(always)]
fn find_in_few<S: Simd, M: Matches>(s: S, predicate: M, bytes: &[u8]) -> bool {
    let len = bytes.len();
    !s.is_zero(if len > 4 * S::BYTES {
        matches_covering::<S, M, STEP>(s, predicate, bytes)
    } else if len > 2 * S::BYTES {
        matches_covering::<S, M, 4>(s, predicate, bytes)
    } else if len >= S::BYTES {
        matches_covering::<S, M, 2>(s, predicate, bytes)
    } else {
        matches_in_short(s, predicate, bytes)
    })
}

/// The matches in the first `N` vectors of `bytes`, ORed together.
#[inline(always)]
fn matches_in<S: Simd, M: Matches, const N: usize>(s: S, predicate: M, bytes: &[u8]) -> S::Vector {
    let bytes = &bytes[..N * S::BYTES];
    predicate.matches_in_any::<S, N>(s, vectors!(s, |i| s.load(&bytes[i * S::BYTES..])))
}

#[inline(always)]
fn find_in_long<S: Simd, M: Matches>(s: S, predicate: M, bytes: &[u8]) -> bool {
    let mut rest = bytes;
    // Loads that straddle cache lines cost double. A multiple of 8 keeps elements whole.
    let head = bytes_to_align(bytes.as_ptr(), S::BYTES) & !7;
    if head != 0 && bytes.len() > ALIGNED_FROM * S::BYTES {
        if !s.is_zero(matches_in::<S, M, 1>(s, predicate, bytes)) {
            return true;
        }
        rest = &bytes[head..];
    }
    while rest.len() > STEP * S::BYTES {
        predicate.prefetch(s, &rest[..STEP * S::BYTES]);
        if !s.is_zero(matches_in::<S, M, STEP>(s, predicate, rest)) {
            return true;
        }
        rest = &rest[STEP * S::BYTES..];
    }
    let last = |vectors: usize| &bytes[bytes.len() - vectors * S::BYTES..];
    predicate.prefetch(s, &last(STEP)[..STEP * S::BYTES]);
    !s.is_zero(if rest.len() > STEP / 2 * S::BYTES {
        matches_in::<S, M, STEP>(s, predicate, last(STEP))
    } else {
        matches_in::<S, M, { STEP / 2 }>(s, predicate, last(STEP / 2))
    })
}

/// The matches in more than `N / 2` vectors' worth of bytes, and at most `N`.
#[inline(always)]
fn matches_covering<S: Simd, M: Matches, const N: usize>(
    s: S,
    predicate: M,
    bytes: &[u8],
) -> S::Vector {
    let at = |i| covering::<S, N>(bytes.len(), i);
    predicate.matches_in_any::<S, N>(s, vectors!(s, |i| s.load(&bytes[at(i)..])))
}

/// The matches in less than a vector. It is padded with copies of itself, as zeros might be
/// matches.
#[inline(always)]
fn matches_in_short<S: Simd, M: Matches>(s: S, predicate: M, bytes: &[u8]) -> S::Vector {
    #[inline(always)]
    fn ends<const W: usize>(bytes: &[u8]) -> [u64; 2] {
        let (first, last) =
            (width::<W>().read(bytes), width::<W>().read(&bytes[bytes.len() - W..]));
        [width::<W>().repeat(first), width::<W>().repeat(last)]
    }
    let [first, last] = match bytes.len() {
        0 => return s.splat(0),
        1 => ends::<1>(bytes),
        2..4 => ends::<2>(bytes),
        4..8 => ends::<4>(bytes),
        8..BLOCK => ends::<8>(bytes),
        len => {
            return predicate
                .matches(s, s.load_blocks(|block| &bytes[(block * BLOCK).min(len - BLOCK)..]));
        }
    };
    s.or(predicate.matches(s, s.splat(first)), predicate.matches(s, s.splat(last)))
}

pub(super) fn find_in_rows<S: Simd, M: Matches>(
    s: S,
    predicate: M,
    rows: Rows<'_>,
    mut results: Results<'_>,
) {
    let (len, mut done) = (rows.len, 0);
    if rows.stride == len && len <= S::WINDOW.min(2 * BLOCK) {
        let results = results.tail(0);
        done = if const { S::PERMUTES } {
            with_const!(
                SLOT = len.next_power_of_two(),
                [1, 2, 4, 8, 16, 32],
                match len {
                    SLOT => find_in_slots::<S, M, SLOT, SLOT>(s, predicate, rows, results),
                    _ if const { SLOT > 2 } =>
                        find_in_slots::<S, M, SLOT, ANY_LEN>(s, predicate, rows, results),
                    _ => 0,
                }
            )
        } else {
            // Each block is loaded from an address of its own, which a constant length makes free.
            with_const!(LEN = len, [1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16], {
                const SLOT: usize = LEN.next_power_of_two();
                if const { S::SHUFFLES || LEN == SLOT } {
                    find_in_slots::<S, M, SLOT, LEN>(s, predicate, rows, results)
                } else {
                    0
                }
            })
        };
    }
    let narrow = <S::Narrow as Simd>::BYTES;
    if done == 0 && rows.stride == len && (BLOCK + 1..narrow).contains(&len) && rows.count > narrow
    {
        done = find_in_padded_rows(s.narrow(), predicate, rows, results.tail(0));
    }
    let (rows, results) = (
        Rows { start: rows.start + done * len, count: rows.count - done, ..rows },
        results.tail(done),
    );
    if rows.is_cold && len >= FEWEST_TURNS * TURN {
        find_in_cold_rows(s, predicate, rows, results);
    } else if len <= STEP * narrow && rows.count >= narrow {
        find_in_short_rows(s.narrow(), predicate, rows, results);
    } else if len <= ALIGNED_FROM * S::BYTES && !rows.stride.is_multiple_of(S::BYTES) {
        // Every wider load would straddle two cache lines.
        find_in_each(s.narrow(), predicate, rows, results);
    } else {
        find_in_each(s, predicate, rows, results);
    }
}

fn find_in_each<S: Simd, M: Matches>(s: S, predicate: M, rows: Rows<'_>, mut results: Results<'_>) {
    if rows.count == 0 {
        return;
    }
    vectorize!(s, {
        let (source, miss) =
            (rows.source.pieces(rows.start, rows.steps(), rows.len), results.miss());
        macro_rules! result {
            ($index:expr) => {
                &[miss ^ u8::from(find_in(s, predicate, source.get($index)))]
            };
        }
        if results.earlier().is_none() {
            let out = &mut results.out()[..rows.count];
            // A row that can serve as a turn gains from strands even in the last level of the cache.
            for index in Turns::new(rows.count, rows.len <= 2 * TURN) {
                out[index..][..1].copy_from(result!(index));
            }
            return;
        }
        for index in 0..rows.count {
            if results.earlier().is_some_and(|earlier| earlier[index] == miss) {
                results.out()[index..][..1].copy_from(result!(index));
            }
        }
    });
}

/// Reads each row in [strands](crate::strands).
#[inline(never)]
fn find_in_cold_rows<S: Simd, M: Matches>(
    s: S,
    predicate: M,
    rows: Rows<'_>,
    mut results: Results<'_>,
) {
    let miss = results.miss();
    for index in 0..rows.count {
        if results.earlier().is_some_and(|earlier| earlier[index] != miss) {
            continue;
        }
        let (turns, rest) = rows.row(index).as_chunks::<TURN>();
        let found = vectorize!(s, {
            for turn in Turns::new(turns.len(), true) {
                for step in turns[turn].chunks_exact(STEP * S::BYTES) {
                    if !s.is_zero(matches_in::<S, M, STEP>(s, predicate, step)) {
                        return true;
                    }
                }
            }
            false
        }) || find(s, predicate, rest);
        results.out()[index..][..1].copy_from(&[miss ^ u8::from(found)]);
    }
}

/// Takes at least a vector's worth of rows, of at most [`STEP`] vectors each.
fn find_in_short_rows<S: Simd, M: Matches>(
    s: S,
    predicate: M,
    rows: Rows<'_>,
    results: Results<'_>,
) {
    // Each arm knows the rows' size class, so that its loop has no branch on it.
    macro_rules! in_groups {
        ($class:expr, $matches:expr) => {
            vectorize!(s, {
                s.align_spills();
                assert!($class.contains(&rows.len));
                find_in_groups(
                    s,
                    rows,
                    results,
                    #[inline(always)]
                    |row| $matches(s, predicate, row),
                );
            })
        };
    }
    let vectors = |low: usize, high: usize| low * S::BYTES..high * S::BYTES + 1;
    match rows.len.div_ceil(S::BYTES) {
        _ if rows.len < BLOCK => in_groups!(0..BLOCK, matches_in_short),
        _ if const { S::BLOCKS > 1 } && rows.len < S::BYTES => {
            in_groups!(BLOCK..S::BYTES, matches_in_short)
        }
        1 | 2 => in_groups!(vectors(1, 2), matches_covering::<S, M, 2>),
        3 => in_groups!(vectors(2, 3), matches_covering::<S, M, 3>),
        4 => in_groups!(vectors(3, 4), matches_covering::<S, M, 4>),
        5 | 6 => in_groups!(vectors(4, 6), matches_covering::<S, M, 6>),
        _ => in_groups!(vectors(6, STEP), matches_covering::<S, M, STEP>),
    }
}

/// Does adjacent rows of more than half a vector, all but the last, and returns how many it did.
/// Each takes one load, which reaches into the next.
fn find_in_padded_rows<S: Simd, M: Matches>(
    s: S,
    predicate: M,
    rows: Rows<'_>,
    results: Results<'_>,
) -> usize {
    let count = rows.count - 1;
    vectorize!(s, {
        let own = s.load(&picks(|byte| if byte < rows.len { 0xff } else { 0 }));
        find_in_groups(
            s,
            Rows { len: S::BYTES, count, ..rows },
            results,
            #[inline(always)]
            |row| s.and(predicate.matches(s, s.load(row)), own),
        );
    });
    count
}

/// `matches` turns a row into a vector. Vectors have one block or two.
#[inline(always)]
fn find_in_groups<S: Simd>(
    s: S,
    rows: Rows<'_>,
    mut results: Results<'_>,
    matches: impl Fn(&[u8]) -> S::Vector,
) {
    let (starts, _) = rows.steps().in_groups(S::BYTES);
    let quads = Rows { count: S::BYTES / 4, stride: 4 * rows.stride, ..rows };
    let group = (quads.steps(), Rows { count: 4, ..rows }.steps());
    let source = rows.source.pieces(rows.start, (starts, group), rows.len);
    overlapping!(first in rows.count, by S::BYTES, {
        let mut merged = [s.splat(0); 8];
        for (index, slot) in merged.iter_mut().enumerate().take(S::BYTES / 4) {
            *slot = merge_four(s, vectors!(s, |i| matches(source.get((first, (index, i))))));
        }
        let mut found = merge_four(s, vectors!(s, |i| merged[i]));
        if S::BLOCKS > 1 {
            // Each block has looked at its own part of every row.
            let later = merge_four(s, vectors!(s, |i| merged[4 + i]));
            found = s.order_packed(s.merge_pairs(s.zip_blocks(1, found), s.zip_blocks(1, later)));
        }
        store_results(s, found, results.tail(first));
    });
}

#[inline(always)]
fn merge_four<S: Simd>(s: S, [a, b, c, d]: [S::Vector; 4]) -> S::Vector {
    s.merge_pairs(s.merge_pairs(a, b), s.merge_pairs(c, d))
}

/// Writes a vector of results. A nonzero byte of `found` is a match.
#[inline(always)]
pub(super) fn store_results<S: Simd>(s: S, mut found: S::Vector, mut results: Results<'_>) {
    let miss = s.splat(width::<1>().repeat(results.miss().into()));
    if let Some(earlier) = results.earlier() {
        found = s.or(found, s.xor(s.load(earlier), miss));
    }
    s.store(s.xor(s.min_u8(found, s.splat(width::<1>().repeat(1))), miss), results.out());
}

/// Does adjacent rows, a vector of results at a time, and returns how many it did. If they are
/// shorter than their slots, they are spread out first.
fn find_in_slots<S: Simd, M: Matches, const SLOT: usize, const LEN: usize>(
    s: S,
    predicate: M,
    rows: Rows<'_>,
    mut results: Results<'_>,
) -> usize {
    vectorize!(s, {
        let (len, shorter) = (if LEN == ANY_LEN { rows.len } else { LEN }, LEN != SLOT);
        // The bytes of the rows that one window takes, and that one vector does.
        let (per_window, per_vector) = (S::WINDOW / SLOT * len, S::BYTES / SLOT * len);
        let reach = SLOT * per_vector - per_window + S::WINDOW;
        let Some(spare) = (rows.count * len).checked_sub(reach) else { return 0 };
        let groups = Strided { len: spare / (S::BYTES * len) + 1, step: (S::BYTES * len) as isize };
        // Each window of a vector has a stretch of the rows to itself, so its results are in order.
        let windows = (
            Strided { len: SLOT, step: per_window as isize },
            Strided { len: S::BYTES / S::WINDOW, step: (SLOT * per_window) as isize },
        );
        let source = rows.source.pieces(rows.start, (groups, windows), S::WINDOW);
        let whole =
            rows.source.pieces(rows.start, groups, if shorter { 0 } else { SLOT * S::BYTES });
        let spread = s.load(&picks(|byte| match byte % S::WINDOW {
            place if shorter && place % SLOT < len => place / SLOT * len + place % SLOT,
            _ => SKIP.into(),
        }));
        for group in 0..groups.len {
            if SLOT > 1 {
                let most = if LEN == ANY_LEN { SLOT } else { LEN };
                prefetch(s, whole.get(group).as_ptr(), most * S::BYTES);
            }
            let mut slots: [_; SLOT] = vectors!(s, |i| if !shorter {
                predicate.matches(s, s.load(&whole.get(group)[i * S::BYTES..]))
            } else if S::PERMUTES {
                s.look_up(predicate.matches(s, s.load(source.get((group, (i, 0))))), spread)
            } else {
                s.look_up(
                    predicate.matches(s, s.load_blocks(|block| source.get((group, (i, block))))),
                    spread,
                )
            });
            macro_rules! halve {
                ($($round:literal)+) => {$(
                    for i in 0..SLOT >> $round {
                        slots[i] = s.merge_pairs(slots[2 * i], slots[2 * i + 1]);
                    }
                )+};
            }
            halve!(1 2 3 4);
            // A slot of two blocks has come down to a byte in each, and those are merged last.
            let found = match SLOT {
                _ if SLOT == 1 || shorter && !S::PERMUTES => slots[0],
                ..=BLOCK => s.zip_blocks(BLOCK / SLOT, slots[0]),
                _ => s.order_packed(
                    s.merge_pairs(s.zip_blocks(1, slots[0]), s.zip_blocks(1, slots[1 % SLOT])),
                ),
            };
            store_results(s, found, results.tail(group * S::BYTES));
        }
        groups.len * S::BYTES
    })
}
