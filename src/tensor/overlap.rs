//! Exact tests for shared memory.
//!
//! Two elements share a byte when a sum of strides, each taken a bounded number of times, lands in
//! a small range. That is a knapsack problem. Real layouts settle it in a few steps; one that is
//! still open after [`BUDGET`] is refused.

use std::ops::RangeInclusive;

use super::layout::Layout;
use super::shape::MAX_RANK;
use crate::error::{Result, ensure};

const BUDGET: u32 = 1 << 22;

/// A positive stride, and the most times that it may be taken.
#[derive(Clone, Copy, Default)]
struct Term {
    stride: i128,
    most: i128,
}

/// Checks that no two elements of `layout` share memory.
#[inline]
pub(super) fn check_distinct(layout: &Layout) -> Result<()> {
    if layout.contiguous || layout.is_nested() { Ok(()) } else { check_interleaved(layout) }
}

#[cold]
fn check_interleaved(layout: &Layout) -> Result<()> {
    let (sizes, strides) = (layout.sizes, layout.strides());
    let (mut budget, buffer) = (BUDGET, &mut [Term::default(); MAX_RANK]);
    let terms = collect(buffer, layout.steps());
    // The outermost dim on which two colliding indices differ moves forward, and the rest either
    // way.
    let collides = layout.bytes() > layout.span
        || (0..terms.len()).any(|first| {
            let mut moves = [Term::default(); MAX_RANK];
            let mut back = -terms[first].stride;
            moves[first] = Term { most: terms[first].most - 1, ..terms[first] };
            for (inner, term) in terms.iter().enumerate().skip(first + 1) {
                moves[inner] = Term { most: 2 * term.most, ..*term };
                back += term.stride * term.most;
            }
            terms[first].stride == 0
                || reaches(&moves[first..terms.len()], back..=back, &mut budget)
        });
    let verdict =
        if budget == 0 { "are too irregular to rule out overlap" } else { "make elements overlap" };
    ensure!(!collides, Overlap, "strides", "{strides:?} with sizes {sizes:?} {verdict}");
    Ok(())
}

/// Whether two tensors, each given with its lowest address, may share a byte.
#[inline(always)]
pub(super) fn intersect(a: (usize, &Layout), b: (usize, &Layout)) -> bool {
    a.0.max(b.0) < (a.0 + a.1.span).min(b.0 + b.1.span) && elements_intersect(a, b)
}

#[cold]
fn elements_intersect((a_start, a): (usize, &Layout), (b_start, b): (usize, &Layout)) -> bool {
    // Counting `b` down from its highest element puts both sums on one side.
    let distance = (b_start + b.span - b.dtype.size()) as i128 - a_start as i128;
    let range = distance - (a.dtype.size() as i128 - 1)..=distance + (b.dtype.size() as i128 - 1);
    let buffer = &mut [Term::default(); 2 * MAX_RANK];
    reaches(collect(buffer, a.steps().chain(b.steps())), range, &mut { BUDGET })
}

/// The dims as terms, largest stride first.
fn collect(buffer: &mut [Term], dims: impl Iterator<Item = (usize, isize)>) -> &[Term] {
    let mut len = 0;
    for (size, step) in dims {
        buffer[len] = Term { stride: step.unsigned_abs() as i128, most: size as i128 - 1 };
        len += 1;
    }
    buffer[..len].sort_unstable_by_key(|term| -term.stride);
    &buffer[..len]
}

/// Whether some sum of `terms` lies in `range`. Also true once the budget is spent.
fn reaches(terms: &[Term], range: RangeInclusive<i128>, budget: &mut u32) -> bool {
    let Some(&Term { stride: stride @ 1.., .. }) = terms.first() else { return range.contains(&0) };
    let (equal, rest) = terms.split_at(terms.partition_point(|term| term.stride == stride));
    let (low, high) = range.into_inner();
    let rest_reach: i128 = rest.iter().map(|term| term.stride * term.most).sum();
    let fewest = (low - rest_reach + stride - 1).div_euclid(stride).max(0);
    let most = high.div_euclid(stride).min(equal.iter().map(|term| term.most).sum());
    (fewest..=most).any(|times| {
        *budget = budget.saturating_sub(1);
        *budget == 0 || reaches(rest, low - times * stride..=high - times * stride, budget)
    })
}
