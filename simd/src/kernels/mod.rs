//! The kernels, each written once for every instruction set that implements [`Simd`].
//!
//! Nearly all share one idea: a row's last vector ends where the row ends and overlaps the one
//! before it. Doing some bytes twice is cheaper than a scalar tail.

#![forbid(unsafe_code)]

mod copy;
mod deinterleave;
mod expand;
mod fill;
pub(crate) mod floats;
mod fold;
pub(crate) mod integers;
mod interleave;
mod matcher;
mod permute;
pub(crate) mod philox;
mod scan;
mod shuffle;
mod transpose;
mod twice;

use crate::vector::{Simd, with_const};
use crate::{
    Axis, ByteShuffler, CACHE_LINE, Counts, Draw, Kernels, Marks, Probe, Rows, ShuffleTable,
    Stores, Tally, Transfer, Width,
};
use matcher::with_matcher;

/// Evaluates `body` with `width` as the constant `W`.
macro_rules! with_width {
    ($width:expr, $body:expr) => {
        with_const!(W = $width.bytes(), [1, 2, 4, 8], $body)
    };
}

/// Evaluates `body` with `width` as the constant `W`, and `ways` as `N`.
macro_rules! with_ways {
    ($width:expr, $ways:expr, $body:expr) => {
        with_width!($width, with_const!(N = $ways, [2, 3, 4, 5, 6, 7, 8], $body))
    };
}

impl<S: Simd> Kernels for S {
    fn vector_bytes(&self) -> usize {
        S::BYTES
    }

    fn can_stream(&self) -> bool {
        S::STREAMS
    }

    fn byte_shuffler(&self) -> Option<&dyn ByteShuffler> {
        S::SHUFFLES.then_some(self)
    }

    fn fill(&self, out: &mut [u8], pattern: u64, stores: Stores) {
        fill::fill(*self, out, pattern, stores);
    }

    fn copy_runs(&self, transfer: Transfer<'_>, run: usize) {
        copy::copy_runs(*self, transfer, run);
    }

    fn broadcast(&self, transfer: Transfer<'_>, width: Width, count: usize) {
        with_width!(width, fill::broadcast::<S, W>(*self, transfer, count));
    }

    fn interleave(&self, transfer: Transfer<'_>, width: Width, rows: &[isize], len: usize) {
        with_ways!(
            width,
            rows.len(),
            interleave::interleave::<S, W, N>(*self, transfer, rows, len)
        );
    }

    fn deinterleave(&self, transfer: Transfer<'_>, width: Width, columns: &[isize], len: usize) {
        with_ways!(width, columns.len(), {
            deinterleave::deinterleave::<S, W, N>(*self, transfer, columns, len)
        });
    }

    fn transpose(&self, transfer: Transfer<'_>, width: Width, rows: &[isize], columns: &[isize]) {
        with_width!(width, {
            transpose::transpose::<S, W, { crate::LANE / W }>(*self, transfer, rows, columns)
        });
    }

    fn find(&self, probe: &Probe, bytes: &[u8]) -> bool {
        with_matcher!(probe, |matcher| scan::find(*self, matcher, bytes))
    }

    fn find_in_rows(&self, probe: &Probe, rows: Rows<'_>, marks: Marks<'_>) {
        with_matcher!(probe, |matcher| scan::find_in_rows(*self, matcher, rows, marks));
    }

    fn fold_rows(&self, probe: &Probe, rows: Rows<'_>, batch: Axis, folded: &mut [u8]) {
        with_matcher!(probe, |matcher| fold::fold_rows(*self, matcher, rows, batch, folded));
    }

    fn tally(&self, counts: Counts<'_>) -> Tally {
        with_const!(C = counts.width.bytes(), [4, 8], expand::tally::<S, C>(*self, counts.bytes))
    }

    fn expand_indices(&self, counts: Counts<'_>, first: u64, out: &mut [u8]) {
        with_const!(C = counts.width.bytes(), [4, 8], {
            expand::indices::<S, C>(*self, counts.bytes, first, out)
        });
    }

    fn expand_runs(&self, counts: Counts<'_>, runs: &[u8], run: usize, out: &mut [u8]) {
        with_const!(C = counts.width.bytes(), [4, 8], {
            expand::runs::<S, C>(*self, counts.bytes, runs, run, out)
        });
    }

    fn philox(&self, key: u64, counter: u64, words: &mut [u8]) {
        philox::philox(*self, key, counter, words);
    }

    fn draw(&self, draw: &Draw, words: &[u8], out: &mut [u8]) {
        match *draw {
            Draw::Uniform(float) => floats::uniform(*self, float, words, out),
            Draw::Normal(float) => floats::normal(*self, float, words, out),
            Draw::Integers(integers) => integers::integers(*self, integers, words, out),
        }
    }
}

impl<S: Simd> ByteShuffler for S {
    fn shuffle(&self, transfer: Transfer<'_>, band: Axis, table: ShuffleTable<'_>) {
        shuffle::shuffle(*self, transfer, band, table);
    }
}

/// Runs `body` with `at` at each multiple of `step`, except that the last piece is moved back to
/// end at `len`. Needs `step <= len`.
macro_rules! overlapping {
    ($at:ident in $len:expr, by $step:expr, $body:block) => {
        $crate::kernels::overlapping!($at in 0, to $len, by $step, $body)
    };
    ($at:ident in $start:expr, to $len:expr, by $step:expr, $body:block) => {{
        let (step, last) = ($step, $len - $step);
        let mut next = $start;
        loop {
            let $at = if next < last { next } else { last };
            $body
            if next >= last {
                break;
            }
            next += step;
        }
    }};
}
use overlapping;

/// The width of `W` bytes.
const fn width<const W: usize>() -> Width {
    const { Width::of(W).unwrap() }
}

/// The bytes from the start of `bytes` to the next multiple of `align`, a power of two.
#[inline(always)]
pub(crate) fn bytes_to_align(bytes: &[u8], align: usize) -> usize {
    bytes.as_ptr().addr().wrapping_neg() & (align - 1)
}

/// Where the `i`th of `N` vectors starts, which between them cover `len` bytes: at least half of
/// their own. Half of them count from each end.
#[inline(always)]
fn covering<S: Simd, const N: usize>(len: usize, i: usize) -> usize {
    assert!(len >= N.div_ceil(2) * S::BYTES);
    if i < N / 2 { i * S::BYTES } else { len - (N - i) * S::BYTES }
}

/// How far ahead to prefetch. Hardware prefetchers stop at each page and restart slowly.
const PREFETCH_BYTES: usize = 1024;

/// Prefetches past each cache line of `bytes`.
#[inline(always)]
fn prefetch<S: Simd>(s: S, bytes: &[u8]) {
    for line in 0..bytes.len().div_ceil(CACHE_LINE) {
        s.prefetch(bytes, PREFETCH_BYTES + line * CACHE_LINE);
    }
}
