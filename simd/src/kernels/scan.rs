//! Searches along rows.
//!
//! A long row is ORed together a few vectors at a time, with one test per step. Rows of up to a
//! lane would waste most of each vector that way, so they go many to a vector: each row gets a
//! slot, a power of two in size, and rounds of [`Simd::merge_pairs`] halve the slots to one byte.

use super::matcher::Matcher;
use super::permute::table;
use super::{bytes_to_align, prefetch, width};
use crate::vector::{Simd, vectorize, vectors, with_const};
use crate::{LANE, Marks, Rows, Window};

/// The vectors between two tests in a long row.
const STEP: usize = 8;

pub(super) fn find<S: Simd, M: Matcher>(s: S, matcher: M, bytes: &[u8]) -> bool {
    vectorize!(s, find_in(s, matcher, bytes))
}

#[inline(always)]
fn find_in<S: Simd, M: Matcher>(s: S, matcher: M, bytes: &[u8]) -> bool {
    let len = bytes.len();
    if len > STEP * S::BYTES {
        find_in_long(s, matcher, bytes)
    } else if len > 4 * S::BYTES {
        find_in_ends::<S, M, 4>(s, matcher, bytes)
    } else if len > 2 * S::BYTES {
        find_in_ends::<S, M, 2>(s, matcher, bytes)
    } else if len >= S::BYTES {
        find_in_ends::<S, M, 1>(s, matcher, bytes)
    } else {
        find_in_short(s, matcher, bytes)
    }
}

/// The hits in the first `N` vectors of `bytes`, ORed together.
#[inline(always)]
fn hits_in<S: Simd, M: Matcher, const N: usize>(s: S, matcher: M, bytes: &[u8]) -> S::Vector {
    let bytes = &bytes[..N * S::BYTES];
    let mut hits = s.splat(0);
    for i in 0..N {
        hits = s.or(hits, matcher.hits(s, s.load(&bytes[i * S::BYTES..])));
    }
    hits
}

#[inline(always)]
fn find_in_long<S: Simd, M: Matcher>(s: S, matcher: M, bytes: &[u8]) -> bool {
    let mut rest = bytes;
    // Loads that straddle cache lines cost double. A multiple of 8 keeps elements whole.
    let head = bytes_to_align(bytes, S::BYTES) & !7;
    if head != 0 && bytes.len() > 4 * STEP * S::BYTES {
        if !s.is_zero(hits_in::<S, M, 1>(s, matcher, bytes)) {
            return true;
        }
        rest = &bytes[head..];
    }
    while rest.len() > STEP * S::BYTES {
        if !s.is_zero(hits_in::<S, M, STEP>(s, matcher, rest)) {
            return true;
        }
        rest = &rest[STEP * S::BYTES..];
    }
    let last = |vectors: usize| &bytes[bytes.len() - vectors * S::BYTES..];
    !s.is_zero(if rest.len() > STEP / 2 * S::BYTES {
        hits_in::<S, M, STEP>(s, matcher, last(STEP))
    } else {
        hits_in::<S, M, { STEP / 2 }>(s, matcher, last(STEP / 2))
    })
}

/// Searches from `N` to `2N` vectors' worth of bytes.
#[inline(always)]
fn find_in_ends<S: Simd, M: Matcher, const N: usize>(s: S, matcher: M, bytes: &[u8]) -> bool {
    let last = &bytes[bytes.len() - N * S::BYTES..];
    !s.is_zero(s.or(hits_in::<S, M, N>(s, matcher, bytes), hits_in::<S, M, N>(s, matcher, last)))
}

/// Searches less than a vector. It is padded with copies of itself, as zeros might be hits.
#[inline(always)]
fn find_in_short<S: Simd, M: Matcher>(s: S, matcher: M, bytes: &[u8]) -> bool {
    #[inline(always)]
    fn ends<const W: usize>(bytes: &[u8]) -> [u64; 2] {
        let (first, last) =
            (width::<W>().read(bytes), width::<W>().read(&bytes[bytes.len() - W..]));
        [width::<W>().repeat(first), width::<W>().repeat(last)]
    }
    let [first, last] = match bytes.len() {
        0 => return false,
        1 => ends::<1>(bytes),
        2..4 => ends::<2>(bytes),
        4..8 => ends::<4>(bytes),
        8..LANE => ends::<8>(bytes),
        len => return !s.is_zero(matcher.hits(s, s.load_lanes(bytes, &bytes[len - LANE..]))),
    };
    !s.is_zero(s.or(matcher.hits(s, s.splat(first)), matcher.hits(s, s.splat(last))))
}

pub(super) fn find_in_rows<S: Simd, M: Matcher>(
    s: S,
    matcher: M,
    rows: Rows<'_>,
    marks: Marks<'_>,
) {
    let Marks { bytes, miss, merge } = marks;
    let (bytes, len) = (&mut bytes[..rows.count], rows.len);
    let mut done = 0;
    if len <= LANE && rows.stride == len {
        let marks = Marks { bytes: &mut *bytes, miss, merge };
        done = with_const!(LEN = len, [1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16], {
            const SLOT: usize = LEN.next_power_of_two();
            if const { S::SHUFFLES || LEN == SLOT } {
                find_in_slots::<S, M, LEN, SLOT>(s, matcher, rows, marks)
            } else {
                0
            }
        });
    }
    let rows = Rows { start: rows.start + done * len, ..rows };
    let marks = &mut bytes[done..];
    // Each arm knows the rows' size class, so that its loop has no branch on it.
    macro_rules! each_row {
        ($class:expr, |$row:ident| $found:expr) => {
            vectorize!(s, {
                assert!($class.contains(&rows.len));
                let mut at = rows.start;
                for mark in marks {
                    let $row = rows.source.bytes(at, rows.len);
                    at += rows.stride;
                    if !merge || *mark == miss {
                        *mark = miss ^ u8::from($found);
                    }
                }
            })
        };
    }
    let vectors = |low: usize, high: usize| low * S::BYTES..high * S::BYTES + 1;
    match len.div_ceil(S::BYTES) {
        _ if marks.is_empty() => {}
        _ if len < LANE => each_row!(0..LANE, |row| find_in_short(s, matcher, row)),
        _ if len < S::BYTES => each_row!(LANE..S::BYTES, |row| find_in_short(s, matcher, row)),
        1 | 2 => each_row!(vectors(1, 2), |row| find_in_ends::<S, M, 1>(s, matcher, row)),
        3 | 4 => each_row!(vectors(2, 4), |row| find_in_ends::<S, M, 2>(s, matcher, row)),
        5..=STEP => each_row!(vectors(4, STEP), |row| find_in_ends::<S, M, 4>(s, matcher, row)),
        _ => each_row!(STEP * S::BYTES.., |row| find_in_long(s, matcher, row)),
    }
}

/// For each row length, the shuffle that spreads adjacent rows into their slots.
const SPREAD: [[u8; LANE]; LANE] = {
    let mut tables = [[Window::SKIP; LANE]; LANE];
    let mut entry = 0;
    while entry < LANE * LANE {
        let (len, byte) = (entry / LANE, entry % LANE);
        let slot = len.next_power_of_two();
        if byte % slot < len {
            tables[len][byte] = (byte / slot * len + byte % slot) as u8;
        }
        entry += 1;
    }
    tables
};

/// Marks adjacent rows, a vector of marks at a time, and returns how many it did. Rows that are
/// shorter than their slots are spread out first.
fn find_in_slots<S: Simd, M: Matcher, const LEN: usize, const SLOT: usize>(
    s: S,
    matcher: M,
    rows: Rows<'_>,
    marks: Marks<'_>,
) -> usize {
    vectorize!(s, {
        let per_lane = LANE / SLOT * LEN;
        let reach = (SLOT * S::LANES - 1) * per_lane + LANE;
        let miss = s.splat(width::<1>().repeat(marks.miss.into()));
        let mut rest = rows.source.bytes(rows.start, rows.count * LEN);
        let mut done = 0;
        for out in marks.bytes.chunks_exact_mut(S::BYTES) {
            let Some(block) = rest.get(..reach) else { break };
            prefetch(s, block);
            let mut slots: [_; SLOT] = vectors!(s, |i| if LEN < SLOT {
                let low = &block[i * S::LANES * per_lane..];
                let hits = matcher.hits(s, s.load_lanes(low, &low[(S::LANES - 1) * per_lane..]));
                s.shuffle(hits, table(s, &SPREAD[LEN % LANE]))
            } else {
                matcher.hits(s, s.load(&block[i * S::BYTES..]))
            });
            macro_rules! halve {
                ($($round:literal)+) => {$(
                    for i in 0..SLOT >> $round {
                        slots[i] = s.merge_pairs(slots[2 * i], slots[2 * i + 1]);
                    }
                )+};
            }
            halve!(1 2 3 4);
            let mut found = s.to_bools(s.zip_lanes(LANE / SLOT, slots[0]));
            if marks.merge {
                found = s.or(found, s.xor(s.load(out), miss));
            }
            s.store(s.xor(found, miss), out);
            rest = &rest[S::BYTES * LEN..];
            done += S::BYTES;
        }
        done
    })
}
