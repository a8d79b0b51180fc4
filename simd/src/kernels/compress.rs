//! Repeats small items by small counts, a vector of them at a time, on a machine that can compress.
//!
//! If no count is above 3, then items `a b` with counts `1 3` are first spread to `a a a b b b`.
//! Comparing `0 1 2 0 1 2` with `1 1 1 3 3 3` tells which copies are wanted, and compressing leaves
//! `a b b b`. Each function does as many items as suit it, and returns how many, with what is left
//! of the counts and of the output.

use super::{PREFETCH_BYTES, prefetch_output, width};
use crate::vector::{Simd, picks, table, vectorize, vectors};
use crate::{Counts, MAX_VECTOR, Out, SKIP, Scratch, Width};

type Rest<'a> = (usize, Counts<'a>, &'a mut Out);

/// With fewer items to a vector, storing each on its own is as quick.
const FEWEST_ITEMS: usize = 4;

/// Fewer items do not repay making the tables.
const FEWEST_COUNTS: usize = 128;

/// The items that a byte can number.
const BATCH: usize = 1 << u8::BITS;

/// Repeats each index, of `C` bytes like its count. Only its place in a batch goes through the
/// compression, so that a vector takes eight times as many. Those bytes are widened afterwards.
pub(super) fn indices<'a, S: Simd, const C: usize>(
    s: S,
    counts: Counts<'a>,
    first: u64,
    mut out: &'a mut Out,
) -> Rest<'a> {
    if const { S::PERMUTES }
        && let Some(group) = group::<S>(counts, 1, out.len() / C)
    {
        let (group, slot) = (1 << group.ilog2(), S::BYTES >> group.ilog2());
        let tables = [picks(|byte| byte >> slot.ilog2()), picks(|byte| byte & (slot - 1))];
        let (whole, rest) =
            counts.bytes.split_at(counts.bytes.len() / (C * S::BYTES) * C * S::BYTES);
        return vectorize!(s, {
            let [first_owners, copies] = vectors!(s, |i| s.load(&tables[i]));
            let minus_group = s.splat(Width::W1.repeat((group as u8).wrapping_neg().into()));
            let mut scratch = Scratch::<{ (BATCH / FEWEST_ITEMS + 1) * MAX_VECTOR }>::UNINIT;
            let places = scratch.zeroed(BATCH * slot + S::BYTES);
            for (start, batch) in (first..).step_by(BATCH).zip(whole.chunks(C * BATCH)) {
                let (mut owners, mut len) = (first_owners, 0);
                for counts in batch.chunks_exact(C * S::BYTES) {
                    let counts = low_bytes::<S, C>(s, counts);
                    for _ in 0..slot {
                        // A lookup in two vectors wraps round, as the owners do at each vector.
                        let wanted = s.greater(1, s.look_up_in_two(counts, counts, owners), copies);
                        let (packed, kept) = s.compress(wanted, owners);
                        s.store(packed, Out::new(&mut places[len..]));
                        (owners, len) = (s.sub(1, owners, minus_group), len + kept);
                    }
                }
                widen::<S, C>(s, places, start, Out::take_front(&mut out, len * C));
            }
            (whole.len() / C, Counts { bytes: rest, ..counts }, out)
        });
    }
    (0, counts, out)
}

/// The lowest byte of each of as many counts as a vector has bytes.
#[inline(always)]
fn low_bytes<S: Simd, const C: usize>(s: S, counts: &[u8]) -> S::Vector {
    let tables = &const {
        let (mut tables, mut part) = ([[0; MAX_VECTOR]; C], 0);
        while part < C {
            tables[part] = table!(|byte| match byte * C / S::BYTES == part {
                true => byte * C % S::BYTES,
                false => SKIP as usize,
            });
            part += 1;
        }
        tables
    };
    let mut bytes = s.splat(0);
    for part in 0..C {
        bytes = s.look_up_onto(bytes, s.load(&counts[part * S::BYTES..]), s.load(&tables[part]));
    }
    bytes
}

/// Fills `out` with `start` plus each of the `places`, which go on for a vector after the last.
#[inline(always)]
fn widen<S: Simd, const C: usize>(s: S, places: &[u8], start: u64, out: &mut Out) {
    // No index overflows its width, so adding 64 bits at a time carries nowhere.
    let start = s.splat(width::<C>().repeat(start));
    let (whole, rest) = out.split_at(out.len() / S::BYTES * S::BYTES);
    let last = s.load_widened(1, C, false, &places[whole.len() / C..]);
    for (out, places) in whole.chunks_exact(S::BYTES).zip(places.chunks_exact(S::BYTES / C)) {
        prefetch_output(s, out);
        s.store(s.add64(start, s.load_widened(1, C, false, places)), out);
    }
    s.store_first(s.add64(start, last), rest);
}

pub(super) fn runs<'a, S: Simd>(
    s: S,
    counts: Counts<'a>,
    runs: &[u8],
    run: usize,
    out: &'a mut Out,
) -> Rest<'a> {
    if const { S::PERMUTES }
        && let Some(group) = group::<S>(counts, run, out.len() / run)
    {
        let (stride, most) = (counts.width.bytes(), counts.most.max(1) as usize);
        let group = group.min(S::BYTES / stride);
        let (mut spread, mut owners, mut copies) = ([0; _], [0; _], picks(|_| i8::MAX as usize));
        let mut places = 0..;
        for item in 0..group {
            for copy in 0..most {
                for (byte, place) in (0..run).zip(&mut places) {
                    (spread[place], owners[place]) =
                        ((item * run + byte) as u8, (item * stride) as u8);
                    copies[place] = copy as u8;
                }
            }
        }
        return vectorize!(s, {
            let [spread, owners, copies] = vectors!(s, |i| s.load(&[spread, owners, copies][i]));
            let (mut done, mut at, mut rest) = (0, 0, counts.bytes);
            while rest.len() >= S::BYTES
                && at + S::BYTES <= out.len()
                && let Some(items) = runs.get(done * run..).and_then(|runs| runs.get(..S::BYTES))
            {
                let wanted = s.greater(1, s.look_up(s.load(rest), owners), copies);
                let (packed, len) = s.compress(wanted, s.look_up(s.load(items), spread));
                s.prefetch(out.as_ptr(), at + s.lead(PREFETCH_BYTES));
                s.store(packed, &mut out[at..]);
                (done, at, rest) = (done + group, at + len, &rest[group * stride..]);
            }
            (done, Counts { bytes: rest, ..counts }, &mut out[at..])
        });
    }
    (0, counts, out)
}

/// How many items of `size` bytes a vector can spread, if that suits counts that come to `sum`.
fn group<S: Simd>(counts: Counts<'_>, size: usize, sum: usize) -> Option<usize> {
    let group = S::BYTES / size.checked_mul(usize::try_from(counts.most).ok()?.max(1))?;
    // Where nearly all counts are zero, skipping those is quicker.
    let len = counts.bytes.len() / counts.width.bytes();
    (group >= FEWEST_ITEMS && len >= FEWEST_COUNTS && sum >= len / 16).then_some(group)
}
