//! Searches along rows.
//!
//! A long row is ORed together a few vectors at a time, with one test per step. A test for each
//! shorter row would cost more than reading it. So each gets a slot instead, a power of two in size
//! and at most a vector, and rounds of [`Simd::merge_pairs`] halve the slots to one byte.

use super::matcher::Matcher;
use super::permute::table;
use super::{bytes_to_align, covering, overlapping, prefetch, width};
use crate::memory::Steps;
use crate::vector::{Simd, vectorize, vectors, with_const};
use crate::{LANE, Marks, Rows, SKIP};

/// The vectors between two tests in a long row.
const STEP: usize = 8;

pub(super) fn find<S: Simd, M: Matcher>(s: S, matcher: M, bytes: &[u8]) -> bool {
    vectorize!(s, find_in(s, matcher, bytes))
}

#[inline(always)]
fn find_in<S: Simd, M: Matcher>(s: S, matcher: M, bytes: &[u8]) -> bool {
    let len = bytes.len();
    if len > STEP * S::BYTES {
        return find_in_long(s, matcher, bytes);
    }
    !s.is_zero(if len > 4 * S::BYTES {
        hits_covering::<S, M, STEP>(s, matcher, bytes)
    } else if len > 2 * S::BYTES {
        hits_covering::<S, M, 4>(s, matcher, bytes)
    } else if len >= S::BYTES {
        hits_covering::<S, M, 2>(s, matcher, bytes)
    } else {
        hits_in_short(s, matcher, bytes)
    })
}

/// The hits in the first `N` vectors of `bytes`, ORed together.
#[inline(always)]
fn hits_in<S: Simd, M: Matcher, const N: usize>(s: S, matcher: M, bytes: &[u8]) -> S::Vector {
    let bytes = &bytes[..N * S::BYTES];
    matcher.hits_in_any::<S, N>(s, vectors!(s, |i| s.load(&bytes[i * S::BYTES..])))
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
        matcher.prefetch(s, &rest[..STEP * S::BYTES]);
        if !s.is_zero(hits_in::<S, M, STEP>(s, matcher, rest)) {
            return true;
        }
        rest = &rest[STEP * S::BYTES..];
    }
    let last = |vectors: usize| &bytes[bytes.len() - vectors * S::BYTES..];
    matcher.prefetch(s, &last(STEP)[..STEP * S::BYTES]);
    !s.is_zero(if rest.len() > STEP / 2 * S::BYTES {
        hits_in::<S, M, STEP>(s, matcher, last(STEP))
    } else {
        hits_in::<S, M, { STEP / 2 }>(s, matcher, last(STEP / 2))
    })
}

/// The hits in more than `N / 2` vectors' worth of bytes, and at most `N`.
#[inline(always)]
fn hits_covering<S: Simd, M: Matcher, const N: usize>(s: S, matcher: M, bytes: &[u8]) -> S::Vector {
    let at = |i| covering::<S, N>(bytes.len(), i);
    matcher.hits_in_any::<S, N>(s, vectors!(s, |i| s.load(&bytes[at(i)..])))
}

/// The hits in less than a vector. It is padded with copies of itself, as zeros might be hits.
#[inline(always)]
fn hits_in_short<S: Simd, M: Matcher>(s: S, matcher: M, bytes: &[u8]) -> S::Vector {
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
        8..LANE => ends::<8>(bytes),
        len => return matcher.hits(s, s.load_lanes(bytes, &bytes[len - LANE..])),
    };
    s.or(matcher.hits(s, s.splat(first)), matcher.hits(s, s.splat(last)))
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
    if done == rows.count {
        return;
    }
    let rows = Rows { start: rows.start + done * len, count: rows.count - done, ..rows };
    let marks = Marks { bytes: &mut bytes[done..], miss, merge };
    // Each arm knows the rows' size class, so that its loop has no branch on it.
    macro_rules! in_groups {
        ($class:expr, $hits:expr) => {
            vectorize!(s, {
                assert!($class.contains(&rows.len));
                find_in_groups(
                    s,
                    rows,
                    marks,
                    #[inline(always)]
                    |row| $hits(s, matcher, row),
                );
            })
        };
    }
    let vectors = |low: usize, high: usize| low * S::BYTES..high * S::BYTES + 1;
    match len.div_ceil(S::BYTES) {
        _ if len > STEP * S::BYTES || rows.count < S::BYTES => {
            find_in_each(s, matcher, rows, marks)
        }
        _ if len < LANE => in_groups!(0..LANE, hits_in_short),
        _ if len < S::BYTES => in_groups!(LANE..S::BYTES, hits_in_short),
        1 | 2 => in_groups!(vectors(1, 2), hits_covering::<S, M, 2>),
        3 => in_groups!(vectors(2, 3), hits_covering::<S, M, 3>),
        4 => in_groups!(vectors(3, 4), hits_covering::<S, M, 4>),
        5 | 6 => in_groups!(vectors(4, 6), hits_covering::<S, M, 6>),
        _ => in_groups!(vectors(6, STEP), hits_covering::<S, M, STEP>),
    }
}

fn find_in_each<S: Simd, M: Matcher>(s: S, matcher: M, rows: Rows<'_>, marks: Marks<'_>) {
    vectorize!(s, {
        let source = rows.source.pieces(rows.start, rows.steps(), rows.len);
        for (index, mark) in (0..rows.count).zip(marks.bytes) {
            if !marks.merge || *mark == marks.miss {
                *mark = marks.miss ^ u8::from(find_in(s, matcher, source.get(index)));
            }
        }
    });
}

/// Marks at least a vector's worth of rows, each of which `hits` turns into a vector.
#[inline(always)]
fn find_in_groups<S: Simd>(
    s: S,
    rows: Rows<'_>,
    marks: Marks<'_>,
    hits: impl Fn(&[u8]) -> S::Vector,
) {
    let quad = Rows { count: 4, ..rows };
    let quads = Rows { count: rows.count - 3, ..rows };
    let source = rows.source.pieces(rows.start, (quads.steps(), quad.steps()), rows.len);
    overlapping!(first in rows.count, by S::BYTES, {
        let mut merged = [s.splat(0); 8];
        for (index, slot) in merged.iter_mut().enumerate().take(S::BYTES / 4) {
            let at = first + 4 * index;
            *slot = merge_four(s, vectors!(s, |i| hits(source.get((at, i)))));
        }
        let mut found = merge_four(s, vectors!(s, |i| merged[i]));
        if S::LANES > 1 {
            // Each lane has looked at its own part of every row.
            let later = merge_four(s, vectors!(s, |i| merged[4 + i]));
            found = s.zip_lanes(8, s.merge_pairs(s.zip_lanes(1, found), s.zip_lanes(1, later)));
        }
        store_marks(s, found, Marks { bytes: &mut marks.bytes[first..], ..marks });
    });
}

#[inline(always)]
fn merge_four<S: Simd>(s: S, [a, b, c, d]: [S::Vector; 4]) -> S::Vector {
    s.merge_pairs(s.merge_pairs(a, b), s.merge_pairs(c, d))
}

/// Writes a vector of marks. A nonzero byte of `found` is a hit.
#[inline(always)]
fn store_marks<S: Simd>(s: S, found: S::Vector, Marks { bytes, miss, merge }: Marks<'_>) {
    let miss = s.splat(width::<1>().repeat(miss.into()));
    let found = if merge { s.or(found, s.xor(s.load(bytes), miss)) } else { found };
    s.store(s.xor(s.min_u8(found, s.splat(width::<1>().repeat(1))), miss), bytes);
}

/// For each row length, the shuffle that spreads adjacent rows into their slots.
const SPREAD: [[u8; LANE]; LANE] = {
    let mut tables = [[SKIP; LANE]; LANE];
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
        let Some(spare) = (rows.count * LEN).checked_sub(reach) else { return 0 };
        let groups = Steps { len: spare / (S::BYTES * LEN) + 1, step: (S::BYTES * LEN) as isize };
        let source = rows.source.pieces(rows.start, groups, reach);
        let Marks { bytes, miss, merge } = marks;
        for (group, out) in (0..groups.len).zip(bytes.chunks_exact_mut(S::BYTES)) {
            let block = source.get(group);
            if SLOT > 1 {
                prefetch(s, block);
            }
            prefetch(s, out);
            let mut slots: [_; SLOT] = vectors!(s, |i| if LEN < SLOT {
                let low = &block[i * per_lane..];
                let hits = matcher.hits(s, s.load_lanes(low, &low[(S::LANES - 1) * LANE * LEN..]));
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
            // Rows that were spread went to the lanes in order, and the others took turns.
            let found = if LEN < SLOT { slots[0] } else { s.zip_lanes(LANE / SLOT, slots[0]) };
            store_marks(s, found, Marks { bytes: out, miss, merge });
        }
        groups.len * S::BYTES
    })
}
