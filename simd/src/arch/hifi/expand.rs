//! Repeats each item by its own count. The core reads the counts, and the vector unit writes.

use super::machine::Machine;
use super::moves;
use crate::{CountSum, Counts, Out, Width};

fn values<'a>(m: &'a Machine, counts: Counts<'a>) -> impl Iterator<Item = u64> {
    counts
        .bytes
        .chunks_exact(counts.width.bytes())
        .map(move |count| m.core_load(counts.width, count))
}

/// The vector unit has no 64-bit add, so the core carries between two registers.
pub(super) fn sum_counts(m: &Machine, counts: Counts<'_>) -> CountSum {
    values(m, counts).fold(CountSum::default(), |all, count| {
        m.core(4, CountSum { sum: all.sum.wrapping_add(count), most: all.most.max(count) })
    })
}

pub(super) fn indices(m: &Machine, counts: Counts<'_>, first: u64, mut out: &mut Out) {
    for (index, count) in (first..).zip(values(m, counts)) {
        let copies = Out::take_front(&mut out, count as usize * counts.width.bytes());
        moves::fill(m, copies, m.core(1, counts.width.repeat(index)));
    }
}

pub(super) fn runs(m: &Machine, counts: Counts<'_>, runs: &[u8], run: usize, mut out: &mut Out) {
    for (item, count) in runs.chunks_exact(run).zip(values(m, counts)) {
        let copies = Out::take_front(&mut out, count as usize * run);
        match Width::of(run) {
            Some(width) => moves::fill(m, copies, width.repeat(m.core_load(width, item))),
            None => copies.chunks_exact(run).for_each(|copy| moves::copy(m, item, copy)),
        }
    }
}
