//! Copies runs of bytes. The run's size picks a loop, once, so that no copy branches on it.

use super::{bytes_to_align, overlapping, prefetch};
use crate::memory::Steps;
use crate::vector::{Simd, each_position, vectorize, with_const};
use crate::{CACHE_LINE, LANE, Stores, Transfer};

/// The bytes that one turn of the loop for long runs moves.
const STEP: usize = 2 * CACHE_LINE;

/// Shorter runs with ragged ends have too few whole cache lines to gain from streaming.
const STREAMED_RUN: usize = 1024;

/// Runs `body` on the `run` bytes at each position.
macro_rules! each_run {
    ($transfer:ident, $run:expr, |$bytes:ident, $out:ident| $body:expr) => {
        each_position!($transfer, (Steps::ONE, $run), (Steps::ONE, $run), |source, target| {
            let ($bytes, $out) = (source.get(0), target.get(0));
            $body
        })
    };
}

pub(super) fn copy_runs<S: Simd>(s: S, transfer: Transfer<'_>, run: usize) {
    if run < STREAMED_RUN && S::STREAMS && transfer.streams_whole_lines(&[], run) {
        return vectorize!(s, {
            each_run!(transfer, run, |bytes, out| stream_lines::<S, CACHE_LINE>(s, bytes, out));
            s.fence();
        });
    }
    if S::STREAMS && run >= STREAMED_RUN && transfer.stores == Stores::Streaming {
        return vectorize!(s, {
            each_run!(transfer, run, |bytes, out| copy_long(s, bytes, out, Stores::Streaming));
            s.fence();
        });
    }
    if run >= 2 * STEP {
        return vectorize!(s, {
            each_run!(transfer, run, |bytes, out| copy_long(s, bytes, out, Stores::Cached));
        });
    }
    with_const!(P = 1usize << run.ilog2(), [1, 2, 4, 8, 16, 32, 64, 128], {
        if run == P {
            copy_short::<S, P, false>(s, transfer, run);
        } else {
            copy_short::<S, P, true>(s, transfer, run);
        }
    });
}

/// Moves the first `P` bytes of each run and, if it is `LONGER`, the last `P`.
fn copy_short<S: Simd, const P: usize, const LONGER: bool>(
    s: S,
    transfer: Transfer<'_>,
    run: usize,
) {
    vectorize!(s, {
        let run = if LONGER { run.max(P) } else { P };
        each_run!(transfer, run, |bytes, out| {
            if P >= LANE {
                prefetch(s, &bytes[..P]);
                prefetch(s, &out[..P]);
            }
            out[..P].copy_from_slice(&bytes[..P]);
            if LONGER {
                out[run - P..].copy_from_slice(&bytes[run - P..]);
            }
        });
    });
}

/// Copies at least `2 * STEP` bytes: whole cache lines of `out`, and its ends unaligned.
#[inline(always)]
fn copy_long<S: Simd>(s: S, bytes: &[u8], out: &mut [u8], stores: Stores) {
    let head = bytes_to_align(out, CACHE_LINE);
    if head != 0 {
        out[..CACHE_LINE].copy_from_slice(&bytes[..CACHE_LINE]);
    }
    let ragged = !(out.len() - head).is_multiple_of(STEP);
    if stores == Stores::Streaming {
        stream_lines::<S, STEP>(s, &bytes[head..], &mut out[head..]);
    } else {
        let lines = out[head..].as_chunks_mut::<STEP>().0;
        for (line, bytes) in lines.iter_mut().zip(bytes[head..].as_chunks::<STEP>().0) {
            prefetch(s, line);
            for at in (0..STEP).step_by(S::BYTES) {
                s.store(s.load(&bytes[at..]), &mut line[at..]);
            }
        }
    }
    if ragged {
        let tail = out.len() - STEP;
        out[tail..].copy_from_slice(&bytes[tail..][..STEP]);
    }
}

/// Streams as many whole pieces of `P` bytes as there are.
#[inline(always)]
fn stream_lines<S: Simd, const P: usize>(s: S, bytes: &[u8], out: &mut [u8]) {
    for (out, bytes) in out.as_chunks_mut::<P>().0.iter_mut().zip(bytes.as_chunks::<P>().0) {
        prefetch(s, bytes);
        for at in (0..P).step_by(S::BYTES) {
            s.stream_by_lane([s.load(&bytes[at..])], &mut out[at..]);
        }
    }
}

/// Copies a run of at least one vector.
#[inline(always)]
pub(super) fn copy_run<S: Simd>(s: S, bytes: &[u8], out: &mut [u8]) {
    if bytes.len() >= 2 * STEP {
        return copy_long(s, bytes, out, Stores::Cached);
    }
    overlapping!(at in bytes.len(), by S::BYTES, {
        s.store(s.load(&bytes[at..]), &mut out[at..]);
    });
}
