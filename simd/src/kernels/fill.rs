//! Writes one element many times.

use super::{bytes_to_align, prefetch, width};
use crate::memory::Steps;
use crate::vector::{Simd, each_position, vectorize};
use crate::{CACHE_LINE, Stores, Transfer};

/// Shorter runs do not repay the work of aligning their stores.
const LONG_RUN: usize = 256;

pub(super) fn fill<S: Simd>(s: S, out: &mut [u8], pattern: u64, stores: Stores) {
    vectorize!(s, {
        fill_run(s, out, pattern, stores);
        if stores == Stores::Streaming {
            s.fence();
        }
    });
}

pub(super) fn broadcast<S: Simd, const W: usize>(s: S, transfer: Transfer<'_>, count: usize) {
    let run = count * W;
    macro_rules! each_run {
        (|$pattern:ident, $out:ident| $body:expr) => {
            vectorize!(s, {
                each_position!(transfer, (Steps::ONE, W), (Steps::ONE, run), |source, target| {
                    let $pattern = width::<W>().repeat(width::<W>().read(source.get(0)));
                    let $out = target.get(0);
                    $body
                });
            })
        };
    }
    if !(CACHE_LINE..LONG_RUN).contains(&run) {
        return each_run!(|pattern, out| fill_run(s, out, pattern, Stores::Cached));
    }
    each_run!(|pattern, out| {
        let v = s.splat(pattern);
        let (lines, rest) = out.as_chunks_mut::<CACHE_LINE>();
        let left = rest.len();
        for line in lines {
            prefetch(s, line);
            fill_vectors(s, line, v);
        }
        if left > CACHE_LINE / 2 {
            fill_vectors(s, &mut out[run - CACHE_LINE..][..CACHE_LINE], v);
        } else if left > 0 {
            fill_vectors(s, &mut out[run - CACHE_LINE / 2..][..CACHE_LINE / 2], v);
        }
    });
}

/// Stores `v` as often as it fits.
#[inline(always)]
fn fill_vectors<S: Simd>(s: S, out: &mut [u8], v: S::Vector) {
    for vector in out.chunks_exact_mut(S::BYTES) {
        s.store(v, vector);
    }
}

#[inline(always)]
pub(super) fn fill_run<S: Simd>(s: S, out: &mut [u8], pattern: u64, stores: Stores) {
    let (len, v) = (out.len(), s.splat(pattern));
    if len >= LONG_RUN {
        fill_long(s, out, pattern, stores);
    } else if len >= S::BYTES {
        fill_vectors(s, out, v);
        s.store(v, &mut out[len - S::BYTES..]);
    } else if len >= 16 {
        s.store_lane(v, 0, out);
        s.store_lane(v, 0, &mut out[len - 16..]);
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
fn fill_ends<const W: usize>(out: &mut [u8], pattern: u64) {
    let last = out.len() - W;
    width::<W>().write(pattern, out);
    width::<W>().write(pattern, &mut out[last..]);
}

/// Unaligned stores cover both ends, and aligned ones the rest.
#[inline(always)]
fn fill_long<S: Simd>(s: S, out: &mut [u8], pattern: u64, stores: Stores) {
    const STEP: usize = 2 * CACHE_LINE;
    let (head, tail) = (bytes_to_align(out, S::BYTES), out.len() - S::BYTES);
    s.store(s.splat(pattern), out);
    s.store(s.splat(pattern), &mut out[tail..]);
    // The first aligned vector may start in the middle of an element.
    let v = s.splat(pattern.rotate_right(8 * head as u32));
    let (lines, rest) = out[head..].as_chunks_mut::<STEP>();
    if stores == Stores::Streaming {
        for line in lines {
            for at in (0..STEP).step_by(S::BYTES) {
                s.stream_by_lane([v], &mut line[at..]);
            }
        }
    } else {
        for line in lines {
            prefetch(s, line);
            fill_vectors(s, line, v);
        }
    }
    fill_vectors(s, rest, v);
}
