//! Repeats small items by small counts, a vector of them at a time, on a machine that can compress.
//!
//! If no count is above 3, then items `a b` with counts `1 3` are first spread to `a a a b b b`.
//! Comparing `0 1 2 0 1 2` with `1 1 1 3 3 3` tells which copies are wanted, and compressing leaves
//! `a b b b`. Each function does as many items as suit it, and returns how many, with what is left
//! of the counts and of the output.

use super::PREFETCH_BYTES;
use crate::vector::{Simd, picks, vectorize};
use crate::{Counts, Out, Width};

type Rest<'a> = (usize, Counts<'a>, &'a mut Out);

/// With fewer items to a vector, storing each on its own is as quick.
const FEWEST_ITEMS: usize = 4;

/// Fewer items do not repay making the tables.
const FEWEST_COUNTS: usize = 128;

pub(super) fn indices<'a, S: Simd>(
    s: S,
    counts: Counts<'a>,
    first: u64,
    out: &'a mut Out,
) -> Rest<'a> {
    let (width, size) = (counts.width, counts.width.bytes());
    if const { S::PERMUTES }
        && let Some(group) = group::<S>(counts, size, out.len())
    {
        let start = picks(|byte| ((first + (byte / size) as u64) >> (8 * (byte % size))) as usize);
        return vectorize!(s, {
            // No index overflows its width, so adding 64 bits at a time carries nowhere.
            let (mut next, step) = (s.load(&start), s.splat(width.repeat(group as u64)));
            expand(
                s,
                counts,
                size,
                group,
                out,
                #[inline(always)]
                |_| {
                    let items = next;
                    next = s.add64(next, step);
                    Some(items)
                },
            )
        });
    }
    (0, counts, out)
}

pub(super) fn runs<'a, S: Simd>(
    s: S,
    counts: Counts<'a>,
    runs: &[u8],
    run: usize,
    out: &'a mut Out,
) -> Rest<'a> {
    if const { S::PERMUTES }
        && let Some(group) = group::<S>(counts, run, out.len())
    {
        return vectorize!(s, {
            expand(
                s,
                counts,
                run,
                group,
                out,
                #[inline(always)]
                |first| Some(s.load(runs.get(first * run..)?.get(..S::BYTES)?)),
            )
        });
    }
    (0, counts, out)
}

/// How many items of `size` bytes to take at a time.
fn group<S: Simd>(counts: Counts<'_>, size: usize, out_bytes: usize) -> Option<usize> {
    let slot = size.checked_mul(usize::try_from(counts.most).ok()?.max(1))?;
    let group = S::BYTES / slot.max(counts.width.bytes());
    // Where nearly all counts are zero, skipping those is quicker.
    let len = counts.bytes.len() / counts.width.bytes();
    (group >= FEWEST_ITEMS && len >= FEWEST_COUNTS && out_bytes / size >= len / 8).then_some(group)
}

#[inline(always)]
fn expand<'a, S: Simd>(
    s: S,
    counts: Counts<'a>,
    size: usize,
    group: usize,
    out: &'a mut Out,
    mut items: impl FnMut(usize) -> Option<S::Vector>,
) -> Rest<'a> {
    let (slot, stride) = (size * counts.most.max(1) as usize, counts.width.bytes());
    let (mut spread, mut owners, mut copies) = ([0; _], [0; _], picks(|_| i8::MAX as usize));
    let mut places = 0..;
    for item in 0..group {
        for copy in 0..slot / size {
            for (byte, place) in (0..size).zip(&mut places) {
                (spread[place], owners[place]) =
                    ((item * size + byte) as u8, (item * stride) as u8);
                copies[place] = copy as u8;
            }
        }
    }
    let [spread, owners, copies]: [_; 3] =
        crate::vector::vectors!(s, |i| s.load(&[spread, owners, copies][i]));
    let (mut done, mut at, mut rest) = (0, 0, counts.bytes);
    while rest.len() >= S::BYTES && at + S::BYTES <= out.len() {
        let Some(items) = items(done) else { break };
        let wanted = s.greater(Width::W1.bytes(), s.look_up(s.load(rest), owners), copies);
        let (packed, len) = s.compress(wanted, s.look_up(items, spread));
        s.prefetch(out.as_ptr(), at + s.lead(PREFETCH_BYTES));
        s.store(packed, &mut out[at..]);
        (done, at, rest) = (done + group, at + len, &rest[group * stride..]);
    }
    (done, Counts { bytes: rest, ..counts }, &mut out[at..])
}
