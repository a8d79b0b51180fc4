//! Writes one element many times.

use super::prefetch::{CORE_CACHE, Jump, past_gaps, prefetch_by};
use super::{bytes_to_align, width};
use crate::memory::Strided;
use crate::vector::{Simd, each_position, vectorize};
use crate::{BLOCK, CACHE_LINE, Out, Stores, Transfer};

/// Shorter runs do not repay the work of aligning their stores.
const LONG_RUN: usize = 256;

pub(super) fn fill<S: Simd>(s: S, out: &mut Out, pattern: u64, stores: Stores) {
    if !S::STREAMS || stores == Stores::Cached || out.len() < LONG_RUN {
        return vectorize!(s, fill_run(s, out, pattern));
    }
    stream(s, out, pattern);
}

/// It is kept out of line, so that a short fill does not save its registers.
#[inline(never)]
fn stream<S: Simd>(s: S, out: &mut Out, pattern: u64) {
    let (head, rest) = out.split_at(bytes_to_align(out.as_ptr(), CACHE_LINE));
    let (lines, tail) = rest.split_at(rest.len() / CACHE_LINE * CACHE_LINE);
    // The first line may start in the middle of an element.
    let rotated = pattern.rotate_right(8 * head.len() as u32);
    head.copy_from(&[pattern.to_le_bytes(); 8].as_flattened()[..head.len()]);
    tail.copy_from(&[rotated.to_le_bytes(); 8].as_flattened()[..tail.len()]);
    vectorize!(s, {
        for line in lines.chunks_exact(CACHE_LINE) {
            for at in (0..CACHE_LINE).step_by(S::BYTES) {
                s.store_all(Stores::Streaming, [s.splat(rotated)], &mut line[at..]);
            }
        }
        s.fence(Stores::Streaming);
    });
}

pub(super) fn broadcast<S: Simd, const W: usize>(s: S, transfer: Transfer<'_>, count: usize) {
    let run = count * W;
    let jump = past_gaps(transfer.nest.axes.iter().map(|axis| axis.target), run);
    macro_rules! each_run {
        (|$pattern:ident, $out:ident| $body:expr) => {
            vectorize!(s, {
                each_position!(
                    transfer,
                    (Strided::ONE, W),
                    (Strided::ONE, run),
                    |source, target| {
                        let $pattern = width::<W>().repeat(width::<W>().read(source.get(0)));
                        let $out = target.get(0);
                        $body
                    }
                );
            })
        };
    }
    if run < CACHE_LINE {
        return each_run!(|pattern, out| fill_short(s, out, pattern));
    } else if run >= LONG_RUN {
        return each_run!(|pattern, out| fill_long(s, out, pattern, jump));
    }
    each_run!(|pattern, out| {
        let v = s.splat(pattern);
        for line in out.chunks_exact(CACHE_LINE) {
            prefetch_by(s, jump, line.as_ptr(), CACHE_LINE);
            fill_vectors(s, line, v);
        }
        if run % CACHE_LINE > S::BYTES {
            fill_vectors(s, &mut out[run - CACHE_LINE..][..CACHE_LINE], v);
        } else if !run.is_multiple_of(CACHE_LINE) {
            s.store(v, &mut out[run - S::BYTES..]);
        }
    });
}

/// Stores `v` as often as it fits.
#[inline(always)]
fn fill_vectors<S: Simd>(s: S, out: &mut Out, v: S::Vector) {
    for vector in out.chunks_exact(S::BYTES) {
        s.store(v, vector);
    }
}

#[inline(always)]
pub(super) fn fill_run<S: Simd>(s: S, out: &mut Out, pattern: u64) {
    match out.len() >= LONG_RUN {
        true => fill_long(s, out, pattern, None),
        false => fill_short(s, out, pattern),
    }
}

#[inline(always)]
fn fill_short<S: Simd>(s: S, out: &mut Out, pattern: u64) {
    let (len, v) = (out.len(), s.splat(pattern));
    if len >= S::BYTES {
        fill_vectors(s, out, v);
        s.store(v, &mut out[len - S::BYTES..]);
    } else if S::PERMUTES {
        s.store_first(v, out);
    } else if len >= BLOCK {
        s.store_block(v, 0, out);
        s.store_block(v, 0, &mut out[len - BLOCK..]);
    } else if len >= 8 {
        fill_ends::<8>(out, pattern);
    } else if len >= 4 {
        fill_ends::<4>(out, pattern);
    } else if len >= 2 {
        fill_ends::<2>(out, pattern);
    } else if len == 1 {
        fill_ends::<1>(out, pattern);
    }
}

#[inline(always)]
fn fill_ends<const W: usize>(out: &mut Out, pattern: u64) {
    let last = out.len() - W;
    width::<W>().write(pattern, out);
    width::<W>().write(pattern, &mut out[last..]);
}

/// Unaligned stores cover both ends, and aligned ones the rest.
#[inline(always)]
fn fill_long<S: Simd>(s: S, out: &mut Out, pattern: u64, jump: Jump) {
    const STEP: usize = 4 * CACHE_LINE;
    let (head, tail) = (bytes_to_align(out.as_ptr(), S::BYTES), out.len() - S::BYTES);
    s.store(s.splat(pattern), out);
    s.store(s.splat(pattern), &mut out[tail..]);
    // The first aligned vector may start in the middle of an element.
    let rotated = pattern.rotate_right(8 * head as u32);
    if s.has_fast_strings() && out.len() > CORE_CACHE {
        return s.fill_string(rotated, &mut out[head..]);
    }
    let (v, whole) = (s.splat(rotated), (out.len() - head) / STEP * STEP);
    // With stores of whole lines, a prefetch only gets in the way of a run that may be cached.
    let prefetches = S::BYTES < CACHE_LINE || whole > CORE_CACHE || jump.is_some();
    let (lines, rest) = out[head..].split_at(whole);
    for lines in lines.chunks_exact(STEP) {
        if prefetches {
            prefetch_by(s, jump, lines.as_ptr(), STEP);
        }
        fill_vectors(s, lines, v);
    }
    fill_vectors(s, rest, v);
}
