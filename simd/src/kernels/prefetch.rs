//! Asks for memory before a kernel needs it.

use crate::vector::Simd;
use crate::{CACHE_LINE, Out};

/// How far ahead to prefetch. Hardware prefetchers stop at each page and restart slowly.
pub(super) const PREFETCH_BYTES: usize = 1024;

/// Within a run of this many bytes, the hardware's prefetcher has time to take over.
pub(super) const LONG_RUN: usize = 4 * PREFETCH_BYTES;

/// The bytes that a core's own caches hold, on a CPU with 64-byte vectors.
pub(super) const CORE_CACHE: usize = 1 << 20;

/// The distance from a run to a later one that is to be prefetched. With `None`, what is wanted
/// next lies just further on.
pub(super) type Jump = Option<usize>;

/// The jump in a walk over runs of `run` bytes, whose loops take these `steps`, innermost first.
/// Where the runs have gaps between them, looking just further on would fetch mostly those gaps.
#[inline]
pub(super) fn past_gaps(mut steps: impl Iterator<Item = isize>, run: usize) -> Jump {
    let has_gap = |step: &isize| step.unsigned_abs() > run + CACHE_LINE / 2;
    let inner = steps.next().filter(has_gap)?;
    (run < LONG_RUN && steps.all(|step| has_gap(&step)))
        .then(|| inner.cast_unsigned().wrapping_mul(PREFETCH_BYTES.div_ceil(run)))
}

/// Prefetches past each cache line of the `len` bytes at `address`.
#[inline(always)]
pub(super) fn prefetch<S: Simd>(s: S, address: *const u8, len: usize) {
    prefetch_by(s, None, address, len);
}

/// Likewise for an output. Even whole cache lines gain from it on Zen 5, up to threefold.
#[inline(always)]
pub(super) fn prefetch_output<S: Simd>(s: S, out: &Out) {
    prefetch(s, out.as_ptr(), out.len());
}

/// Likewise by a `jump`, if there is one.
#[inline(always)]
pub(super) fn prefetch_by<S: Simd>(s: S, jump: Jump, address: *const u8, len: usize) {
    let ahead = jump.unwrap_or(s.lead(PREFETCH_BYTES));
    for line in 0..len.div_ceil(CACHE_LINE) {
        s.prefetch(address, ahead.wrapping_add(line * CACHE_LINE));
    }
}
