//! Repeats each item by its own count. The core reads the counts, and the vector unit writes.

use super::machine::{Machine, advance};
use super::moves;
use crate::{Counts, Tally, Width};

fn values<'a>(m: &'a Machine, counts: Counts<'a>) -> impl Iterator<Item = u64> {
    counts
        .bytes
        .chunks_exact(counts.width.bytes())
        .map(move |count| m.core_load(counts.width, count))
}

/// The vector unit has no 64-bit add, so the core carries between two registers.
pub(super) fn tally(m: &Machine, counts: Counts<'_>) -> Tally {
    values(m, counts).fold(Tally::default(), |tally, count| {
        m.core(4, Tally { sum: tally.sum.wrapping_add(count), union: tally.union | count })
    })
}

pub(super) fn indices(m: &Machine, counts: Counts<'_>, first: u64, mut out: &mut [u8]) {
    for (index, count) in (first..).zip(values(m, counts)) {
        let copies = advance(&mut out, count as usize * counts.width.bytes());
        moves::fill(m, copies, m.core(1, counts.width.repeat(index)));
    }
}

pub(super) fn runs(m: &Machine, counts: Counts<'_>, runs: &[u8], run: usize, mut out: &mut [u8]) {
    for (item, count) in runs.chunks_exact(run).zip(values(m, counts)) {
        let copies = advance(&mut out, count as usize * run);
        match Width::of(run) {
            Some(width) => moves::fill(m, copies, width.repeat(m.core_load(width, item))),
            None => copies.chunks_exact_mut(run).for_each(|copy| moves::copy(m, item, copy)),
        }
    }
}
