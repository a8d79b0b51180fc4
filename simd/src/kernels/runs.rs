//! Copies runs of bytes. The run's size picks a loop, once, so that no copy branches on it.

use super::prefetch::{Jump, LONG_RUN, PREFETCH_BYTES, past_gaps, prefetch_by};
use super::{bytes_to_align, overlapping};
use crate::memory::Strided;
use crate::strands::{FEWEST_TURNS, TURN, Turns};
use crate::vector::{Simd, each_position, vectorize, with_const};
use crate::{BLOCK, CACHE_LINE, JoinedRuns, LONG_HALF, Out, Stores, Target, Transfer};

/// The bytes that one iteration of the loop for long runs moves.
const STEP: usize = 2 * CACHE_LINE;

/// Shorter runs with ragged ends have too few whole cache lines to gain from streaming.
pub(super) const STREAMED_RUN: usize = 1024;

/// Shorter runs do not repay starting a string instruction.
const STRING_RUN: usize = 8192;

/// What to prefetch on each side of a copy.
#[derive(Clone, Copy, Default)]
pub(super) struct Jumps {
    source: Jump,
    target: Jump,
}

/// Runs `each!` with the loop body that suits runs of `run` bytes.
macro_rules! with_body {
    ($s:ident, $run:ident, $stores:expr, $whole_lines:expr, $each:ident) => {
        if const { S::STREAMS }
            && ($whole_lines || $stores == Stores::Streaming && $run >= STREAMED_RUN)
        {
            vectorize!($s, {
                $each!($run, |bytes, out, jumps| stream_run($s, bytes, out, jumps));
                $s.fence(Stores::Streaming);
            })
        } else if $run >= 2 * STEP {
            vectorize!($s, $each!($run, |bytes, out, jumps| copy_long($s, bytes, out, jumps)))
        } else {
            // A run between two powers of two is moved as its first `P` bytes and its last `P`.
            with_const!(
                P = 1usize << $run.ilog2(),
                [1, 2, 4, 8, 16, 32, 64, 128],
                match $run {
                    _ if const { S::BLOCKS > 2 && P < S::BYTES } => {
                        unreachable!("narrower vectors take these")
                    }
                    P => vectorize!(
                        $s,
                        $each!(P, |bytes, out, jumps| copy_ends::<S, P>(
                            $s, bytes, out, false, jumps
                        ))
                    ),
                    _ => vectorize!(
                        $s,
                        $each!($run.max(P), |bytes, out, jumps| copy_ends::<S, P>(
                            $s, bytes, out, true, jumps
                        ))
                    ),
                }
            )
        }
    };
}

pub(super) fn copy_runs<S: Simd>(s: S, transfer: Transfer<'_>, run: usize) {
    if const { S::BLOCKS > 2 } && run < S::BYTES {
        return copy_runs(s.narrow(), transfer, run);
    }
    let axes = transfer.nest.axes.iter();
    let jumps = Jumps {
        source: past_gaps(axes.clone().map(|axis| axis.source), run),
        target: past_gaps(axes.map(|axis| axis.target), run),
    };
    // Without gaps the distances are constants, which leaves short runs enough registers.
    match run >= BLOCK && jumps.source.or(jumps.target).is_some() {
        true => copy_each::<S, true>(s, transfer, run, jumps),
        false => copy_each::<S, false>(s, transfer, run, jumps),
    }
}

fn copy_each<S: Simd, const GAPS: bool>(s: S, transfer: Transfer<'_>, run: usize, jumps: Jumps) {
    macro_rules! each_run {
        ($run:expr, |$bytes:ident, $out:ident, $jumps:ident| $body:expr) => {
            each_position!(
                transfer,
                (Strided::ONE, $run),
                (Strided::ONE, $run),
                |source, target| {
                    let ($bytes, $out) = (source.get(0), target.get(0));
                    let $jumps = if GAPS { jumps } else { Jumps::default() };
                    $body
                }
            )
        };
    }
    with_body!(s, run, transfer.stores, transfer.streams_whole_lines(&[], run), each_run);
}

pub(super) fn join<S: Simd>(
    s: S,
    pieces: &[JoinedRuns<'_>],
    out: &mut Out,
    row_step: usize,
    stores: Stores,
) {
    let bounds =
        || pieces.iter().fold(out.as_ptr().addr() | row_step, |bits, piece| bits | piece.len);
    if S::STREAMS && stores == Stores::Streaming && bounds().is_multiple_of(CACHE_LINE) {
        return stream_joined(s, pieces, out, row_step);
    } else if let [a, b] = *pieces
        && a.len == b.len
        && (S::BYTES..LONG_HALF).contains(&a.len)
    {
        return join_halves(s, [a, b], out, row_step);
    }
    vectorize!(s, {
        let (mut row, mut at) = (0, 0);
        while at < out.len() {
            let mut rest = &mut out[at..];
            for &JoinedRuns { source, start, step, len } in pieces {
                let out;
                (out, rest) = rest.split_at(len);
                copy_run(s, source.bytes(start.wrapping_add_signed(row * step), len), out);
            }
            (row, at) = (row + 1, at + row_step);
        }
    });
}

/// Joins pieces that are whole cache lines of `out`.
fn stream_joined<S: Simd>(s: S, pieces: &[JoinedRuns<'_>], out: &mut Out, row_step: usize) {
    vectorize!(s, {
        // More pieces are as good as strands already.
        for row in Turns::new(out.len().div_ceil(row_step), pieces.len() <= 2) {
            let mut at = row * row_step;
            for &JoinedRuns { source, start, step, len } in pieces {
                let bytes = source.bytes(start.wrapping_add_signed(row as isize * step), len);
                stream_lines(s, bytes, &mut out[at..][..len], None);
                at += len;
            }
        }
        s.fence(Stores::Streaming);
    });
}

/// Joins two short pieces of one length, as a rotary embedding does. Their size picks the loop once.
fn join_halves<S: Simd>(s: S, halves: [JoinedRuns<'_>; 2], out: &mut Out, row_step: usize) {
    let (len, rows) = (halves[0].len, out.len().div_ceil(row_step));
    with_const!(P = 1usize << len.ilog2(), [16, 32, 64, 128], {
        // The compiler then drops the loops for less than a vector, which no call reaches.
        assert!(const { P >= S::BYTES });
        vectorize!(s, {
            let sources = halves.map(|half| {
                half.source.pieces(half.start, Strided { len: rows, step: half.step }, len.max(P))
            });
            let places = (Strided { len: rows, step: row_step as isize }, [0, len as isize]);
            let mut target = Target::over(out).pieces(0, places, len.max(P));
            for row in 0..rows {
                for half in 0..2 {
                    let (bytes, out) = (sources[half].get(row), target.get((row, half)));
                    copy_ends::<S, P>(s, bytes, out, len > P, Jumps::default());
                }
            }
        })
    });
}

pub(super) fn gather<S: Simd>(
    s: S,
    transfer: Transfer<'_>,
    offsets: &[isize],
    step: isize,
    run: usize,
) {
    if const { S::BLOCKS > 2 } && run < S::BYTES {
        return gather(s.narrow(), transfer, offsets, step, run);
    }
    // The hardware cannot guess which run is next, so one further on is prefetched: all of a short
    // one, and the start of a long one.
    let (ahead, is_short) = ((LONG_RUN / run).clamp(2, 16), run < LONG_RUN);
    macro_rules! each_run {
        ($run:expr, |$bytes:ident, $out:ident, $jumps:ident| $body:expr) => {{
            let places = Strided { len: offsets.len(), step };
            each_position!(transfer, (offsets, $run), (places, $run), |source, target| {
                for index in 0..offsets.len() {
                    let later = (index + ahead).min(offsets.len() - 1);
                    let jump = offsets[later].wrapping_sub(offsets[index]).cast_unsigned();
                    let $jumps = Jumps { source: is_short.then_some(jump), target: None };
                    if $run >= LONG_RUN {
                        prefetch_by(s, Some(0), source.get(later).as_ptr(), STEP);
                    }
                    let ($bytes, $out) = (source.get(index), target.get(index));
                    $body
                }
            })
        }};
    }
    with_body!(s, run, transfer.stores, transfer.streams_whole_lines(&[step], run), each_run);
}

/// Copies the first `P` bytes, and with `both` the last `P`.
#[inline(always)]
fn copy_ends<S: Simd, const P: usize>(s: S, bytes: &[u8], out: &mut Out, both: bool, jumps: Jumps) {
    if P >= BLOCK {
        prefetch_by(s, jumps.source, bytes.as_ptr(), P);
        prefetch_by(s, jumps.target, out.as_ptr(), P);
    }
    copy_forwards::<S, P>(s, bytes, out);
    if both {
        copy_forwards::<S, P>(s, &bytes[bytes.len() - P..], &mut out[bytes.len() - P..]);
    }
}

/// Copies `P` bytes. Left to itself, the compiler would store the last vector first, which
/// takes up to a third longer on Zen 3.
#[inline(always)]
fn copy_forwards<S: Simd, const P: usize>(s: S, bytes: &[u8], out: &mut Out) {
    let (bytes, out) = (&bytes[..P], &mut out[..P]);
    // Arm moves its narrower vectors in pairs, but only in a copy that the compiler makes.
    if P <= S::BYTES || S::BLOCKS == 1 {
        return out.copy_from(bytes);
    }
    for at in (0..P).step_by(S::BYTES) {
        s.store(s.load(&bytes[at..]), &mut out[at..]);
    }
}

/// Copies at least `2 * STEP` bytes: whole cache lines of `out`, and its ends unaligned.
#[inline(always)]
fn copy_long<S: Simd>(s: S, bytes: &[u8], out: &mut Out, jumps: Jumps) {
    if s.has_fast_strings() && out.len() >= STRING_RUN {
        return s.copy_string(bytes, out);
    }
    if s.foresees_short_runs()
        && out.len() < PREFETCH_BYTES
        && jumps.source.or(jumps.target).is_none()
        && (out.as_ptr().addr() | out.len()).is_multiple_of(S::BYTES)
    {
        for (out, bytes) in out.chunks_exact(S::BYTES).zip(bytes.chunks_exact(S::BYTES)) {
            s.store(s.load_cold(bytes), out);
        }
        return;
    }
    // A short lead suits only a run that is long enough for the hardware's prefetcher to take over.
    let ahead =
        if out.len() < 2 * PREFETCH_BYTES { PREFETCH_BYTES } else { s.lead(PREFETCH_BYTES) };
    let head = bytes_to_align(out.as_ptr(), CACHE_LINE);
    if head != 0 {
        copy_forwards::<S, CACHE_LINE>(s, bytes, out);
    }
    for (lines, bytes) in out[head..].chunks_exact(STEP).zip(bytes[head..].as_chunks::<STEP>().0) {
        prefetch_by(s, jumps.target.or(Some(ahead)), lines.as_ptr(), STEP);
        if jumps.source.is_some() {
            prefetch_by(s, jumps.source, bytes.as_ptr(), STEP);
        }
        for at in (0..STEP).step_by(S::BYTES) {
            s.store(s.load_cold(&bytes[at..]), &mut lines[at..]);
        }
    }
    if !(out.len() - head).is_multiple_of(STEP) {
        let tail = out.len() - STEP;
        copy_forwards::<S, STEP>(s, &bytes[tail..], &mut out[tail..]);
    }
}

/// Streams the whole cache lines of `out`, in [strands](crate::strands) if they are many. The bytes
/// around them go through the cache.
#[inline(always)]
pub(super) fn stream_run<S: Simd>(s: S, bytes: &[u8], out: &mut Out, jumps: Jumps) {
    let head = bytes_to_align(out.as_ptr(), CACHE_LINE);
    let (lines, tail) = bytes[head..].as_chunks::<CACHE_LINE>();
    if head != 0 {
        copy_run(s, &bytes[..head], &mut out[..head]);
    }
    let turns =
        if bytes.len() >= FEWEST_TURNS * TURN { lines.len() * CACHE_LINE / TURN } else { 0 };
    for at in Turns::new(turns, true).map(|turn| head + turn * TURN) {
        stream_lines(s, &bytes[at..][..TURN], &mut out[at..][..TURN], None);
    }
    stream_lines(
        s,
        &lines.as_flattened()[turns * TURN..],
        &mut out[head + turns * TURN..],
        jumps.source,
    );
    if !tail.is_empty() {
        copy_run(s, tail, &mut out[bytes.len() - tail.len()..]);
    }
}

#[inline(always)]
fn stream_lines<S: Simd>(s: S, bytes: &[u8], out: &mut Out, jump: Jump) {
    for (out, line) in out.chunks_exact(CACHE_LINE).zip(bytes.as_chunks::<CACHE_LINE>().0) {
        prefetch_by(s, jump, line.as_ptr(), CACHE_LINE);
        for at in (0..CACHE_LINE).step_by(S::BYTES) {
            s.stream([s.load(&line[at..])], &mut out[at..]);
        }
    }
}

/// Copies a run of any length.
#[inline(always)]
pub(super) fn copy_run<S: Simd>(s: S, bytes: &[u8], out: &mut Out) {
    if bytes.len() >= 2 * STEP {
        copy_long(s, bytes, out, Jumps::default());
    } else if bytes.len() >= S::BYTES {
        overlapping!(at in bytes.len(), by S::BYTES, {
            s.store(s.load(&bytes[at..]), &mut out[at..]);
        });
    } else if S::PERMUTES {
        s.store_first(s.load_first(bytes), out);
    } else {
        out.copy_from(bytes);
    }
}
