//! The kernels, each written once for every instruction set that implements [`Simd`].
//!
//! Nearly all share one idea: a row's last vector ends where the row ends and overlaps the one
//! before it. Doing some bytes twice is cheaper than a scalar tail.

#![forbid(unsafe_code)]
// The compiler unrolls a loop over constant indices more surely than an iterator.
#![allow(clippy::needless_range_loop)]

mod compress;
mod deinterleave;
mod expand;
mod fill;
pub(crate) mod floats;
mod fold;
pub(crate) mod integers;
mod interleave;
mod lookup;
pub(crate) mod map;
mod maxima;
mod overrun;
pub(crate) mod philox;
mod predicates;
mod prefetch;
mod runs;
mod scan;
mod take;
mod transpose;
pub(crate) mod weights;
mod windows;

use core::ops::Range;

use crate::vector::{Simd, with_const};
use crate::{Axis, BLOCK, CACHE_LINE, Capabilities, CountSum, Counts, Draw, Elementwise, Kernels};
use crate::{JoinedRuns, Overrun, PixelRow, Planes, Pooled, Stores, Transfer, Width, Windows};
use crate::{LookupTable, Map, Maxima, Number, Out, Predicate, Results, Rows, Segments};
use predicates::with_predicate;
use prefetch::{PREFETCH_BYTES, prefetch, prefetch_output};

/// Evaluates `body` with `width` as the constant `W`.
macro_rules! with_width {
    ($width:expr, $body:expr) => {
        $crate::vector::with_const!(W = $width.bytes(), [1, 2, 4, 8], $body)
    };
}
use with_width;

/// Evaluates `body` with `width` as the constant `W`, and `ways` as `N`.
macro_rules! with_ways {
    ($width:expr, $ways:expr, $body:expr) => {
        with_width!($width, with_const!(N = $ways, [2, 3, 4, 5, 6, 7, 8], $body))
    };
}

impl<S: Simd> Kernels for S {
    fn capabilities(&self) -> Capabilities {
        Capabilities {
            vector_bytes: S::BYTES as u8,
            window_bytes: if S::SHUFFLES { S::WINDOW as u8 } else { 0 },
            masks: S::PERMUTES,
            loads_gaps: S::LOADS_GAPS,
            streams: S::STREAMS,
        }
    }

    fn prefers_streams_to_evictions(&self) -> bool {
        self.streams_quickly()
    }

    fn fill(&self, out: &mut Out, pattern: u64, stores: Stores) {
        fill::fill(*self, out, pattern, stores);
    }

    fn copy_runs(&self, transfer: Transfer<'_>, run: usize) {
        runs::copy_runs(*self, transfer, run);
    }

    fn join(&self, pieces: &[JoinedRuns<'_>], out: &mut Out, step: usize, stores: Stores) {
        runs::join(*self, pieces, out, step, stores);
    }

    fn gather(&self, transfer: Transfer<'_>, offsets: &[isize], step: isize, run: usize) {
        runs::gather(*self, transfer, offsets, step, run);
    }

    fn take(&self, table: &[u8], run: usize, indices: &[u8], width: Width, out: &mut Out) {
        take::take(*self, table, run, indices, width, out);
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

    fn stack(&self, width: Width, rows: &[&[u8]], out: &mut Out, stores: Stores) {
        assert!(S::SHUFFLES, "a stack without a byte shuffle");
        if const { S::SHUFFLES } {
            with_width!(width, {
                with_const!(
                    N = rows.len(),
                    [2, 3, 4],
                    interleave::stack::<S, W, N>(*self, rows, out, stores)
                )
            });
        }
    }

    fn deinterleave(&self, transfer: Transfer<'_>, width: Width, columns: &[isize], len: usize) {
        with_ways!(width, columns.len(), {
            deinterleave::deinterleave::<S, W, N>(*self, transfer, columns, len)
        });
    }

    fn transpose(&self, transfer: Transfer<'_>, width: Width, rows: &[isize], columns: &[isize]) {
        with_width!(
            width,
            transpose::transpose::<S, W, { BLOCK / W }>(*self, transfer, rows, columns)
        );
    }

    fn transpose_rgb(&self, transfer: Transfer<'_>, rows: &[isize], columns: &[isize]) {
        assert!(S::SHUFFLES, "pixels without a byte shuffle");
        if const { S::SHUFFLES } {
            transpose::rgb::transpose(self.narrow(), transfer, rows, columns);
        }
    }

    fn look_up(&self, transfer: Transfer<'_>, along: Axis, table: LookupTable<'_>) {
        assert!(S::SHUFFLES, "a lookup without a byte shuffle");
        if const { S::SHUFFLES } {
            lookup::look_up(*self, transfer, along, table);
        }
    }

    fn look_up_overrunning(&self, transfer: Transfer<'_>, table: &Overrun) {
        assert!(S::SHUFFLES && S::WINDOW == BLOCK, "a lookup without windows of one block");
        if const { S::SHUFFLES && S::WINDOW == BLOCK } {
            with_const!(N = table.count, [1, 2, 3, 4], {
                with_const!(BLOCKS = table.blocks, [1, 2, 3, 4], {
                    overrun::look_up::<S, N, BLOCKS>(*self, transfer, table)
                })
            });
        }
    }

    fn gather_by_table(
        &self,
        transfer: Transfer<'_>,
        offsets: &[isize],
        step: isize,
        table: LookupTable<'_>,
    ) {
        assert!(S::SHUFFLES, "a lookup without a byte shuffle");
        if const { S::SHUFFLES } {
            lookup::gather(*self, transfer, offsets, step, table);
        }
    }

    fn map(&self, operation: &Elementwise, map: Map<'_>) {
        map::map(*self, operation, map);
    }

    fn pixels_to_planes(&self, transfer: Transfer<'_>, planes: Planes<'_>) {
        assert!(S::SHUFFLES, "pixels without a byte shuffle");
        if const { S::SHUFFLES } {
            map::pixels::to_planes(*self, transfer, planes);
        }
    }

    fn pixels_to_floats(&self, transfer: Transfer<'_>, row: PixelRow<'_>) {
        assert!(S::SHUFFLES, "pixels without a byte shuffle");
        if const { S::SHUFFLES } {
            map::pixels::to_floats(*self, transfer, row);
        }
    }

    fn planes_to_pixels(&self, transfer: Transfer<'_>, planes: Planes<'_>) {
        assert!(S::SHUFFLES, "pixels without a byte shuffle");
        if const { S::SHUFFLES } {
            map::pixels::to_pixels(*self, transfer, planes);
        }
    }

    fn fold_maxima(&self, number: Number, maxima: Maxima<'_>) {
        with_width!(number.width(), maxima::fold_maxima::<S, W>(*self, number, maxima));
    }

    fn pool_in_place(&self, number: Number, windows: Windows<'_>, pooled: Pooled<'_>) {
        assert!(S::SHUFFLES, "pooling in place without a byte shuffle");
        if const { S::SHUFFLES } {
            with_width!(number.width(), windows::pool::<S, W>(*self, number, windows, pooled));
        }
    }

    fn find(&self, predicate: &Predicate, bytes: &[u8]) -> bool {
        with_predicate!(predicate, |predicate| scan::find(*self, predicate, bytes))
    }

    fn find_in_rows(&self, predicate: &Predicate, rows: Rows<'_>, results: Results<'_>) {
        with_predicate!(predicate, |predicate| scan::find_in_rows(*self, predicate, rows, results));
    }

    fn find_in_columns(&self, predicate: &Predicate, rows: Rows<'_>, results: Results<'_>) {
        let width = predicate.width;
        with_predicate!(predicate, |predicate| with_width!(width, {
            fold::find_in_columns::<S, _, W>(*self, predicate, rows, results)
        }));
    }

    fn fold_rows(&self, predicate: &Predicate, rows: Rows<'_>, batch: Axis, folded: &mut [u8]) {
        with_predicate!(predicate, |predicate| fold::fold_rows(
            *self, predicate, rows, batch, folded
        ));
    }

    fn sum_counts(&self, counts: Counts<'_>) -> CountSum {
        with_const!(
            C = counts.width.bytes(),
            [4, 8],
            expand::sum_counts::<S, C>(*self, counts.bytes)
        )
    }

    fn expand_indices(&self, counts: Counts<'_>, first: u64, out: &mut Out) {
        with_const!(C = counts.width.bytes(), [4, 8], {
            let (done, counts, out) = compress::indices::<S, C>(*self, counts, first, out);
            expand::indices::<S, C>(*self, counts.bytes, first + done as u64, out)
        });
    }

    fn expand_runs(&self, counts: Counts<'_>, runs: &[u8], run: usize, out: &mut Out) {
        let (done, counts, out) = compress::runs(*self, counts, runs, run, out);
        with_const!(C = counts.width.bytes(), [4, 8], {
            expand::runs::<S, C>(*self, counts.bytes, &runs[done * run..], run, out)
        });
    }

    fn philox(&self, key: u64, counter: u64, words: &mut [u8]) {
        philox::philox(*self, key, counter, Out::new(words));
    }

    fn draw(&self, draw: &Draw, words: &[u8], out: &mut Out) {
        match *draw {
            Draw::Floats(distribution, float, affine) => {
                floats::floats(*self, distribution, float, affine, words, out)
            }
            Draw::Integers(integers) => integers::integers(*self, integers, words, out),
        }
    }

    fn weigh(&self, segments: Segments<'_>, totals: &mut [f64]) -> bool {
        weights::weigh(*self, segments, totals)
    }

    fn sample(&self, segments: Segments<'_>, draws: &mut [u64]) -> bool {
        weights::sample(*self, segments, draws)
    }

    fn sample_side_by_side(&self, columns: Segments<'_>, draws: &mut [u64]) -> bool {
        weights::sample_side_by_side(*self, columns, draws)
    }
}

/// Runs `body` with `at` at each multiple of `step`, except that the last piece is moved back to
/// end at `len`. Needs `step <= len`.
macro_rules! overlapping {
    ($at:ident in $len:expr, by $step:expr, $body:block) => {{
        let (step, last) = ($step, $len - $step);
        let mut next = 0;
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

/// The bytes from `address` to the next multiple of `align`, a power of two.
#[inline(always)]
pub(crate) fn bytes_to_align(address: *const u8, align: usize) -> usize {
    address.addr().wrapping_neg() & (align - 1)
}

/// Cuts a row of `len` items into a head, a middle and a tail, each with the stores to write it
/// by. Item `i` goes to `out + i * size`, and the kernel writes `step` of them at a time.
///
/// Streaming stores must be aligned and must not overlap any other store. They are also slow in a
/// cache line that ordinary stores write too. So only a middle of whole steps is streamed, from
/// one line boundary to another where that is possible. Each end is empty or at least a step.
#[inline(never)]
fn streamed_parts(
    out: *const u8,
    size: usize,
    len: usize,
    step: usize,
) -> [(Range<usize>, Stores); 3] {
    let is_aligned = |item: usize, to: usize| (out.addr() + item * size).is_multiple_of(to);
    let first_aligned = |to: usize| (step..step + to).find(|&item| is_aligned(item, to));
    let middle = if is_aligned(0, BLOCK) && len.is_multiple_of(step) {
        0..len
    } else {
        let start = first_aligned(CACHE_LINE).or_else(|| first_aligned(BLOCK)).unwrap_or(len);
        // With whole lines, the tail starts on a line boundary too.
        let unit = step.max(CACHE_LINE >> size.trailing_zeros().min(CACHE_LINE.ilog2()));
        match len.saturating_sub(start + step) / unit * unit {
            0 => 0..0,
            streamed => start..start + streamed,
        }
    };
    let (head, tail) = (0..middle.start, middle.end..len);
    [(head, Stores::Cached), (middle, Stores::Streaming), (tail, Stores::Cached)]
}

/// Runs `body` on the parts that [`streamed_parts`] gives if `streams`, and else on the whole row.
macro_rules! each_part {
    (
        $streams:expr, ($out:expr, $size:expr, $len:expr, $step:expr), |$part:ident,
        $stores:ident| $body:block
    ) => {{
        let (parts, mut next);
        let (mut $part, mut $stores) = (0..$len, $crate::Stores::Cached);
        next = [].iter();
        if $streams {
            parts = $crate::kernels::streamed_parts($out, $size, $len, $step);
            next = parts.iter();
            $part = 0..0;
        }
        loop {
            if !$part.is_empty() $body
            let Some(following) = next.next() else { break };
            ($part, $stores) = Clone::clone(following);
        }
    }};
}
use each_part;

/// Where the `i`th of `N` vectors starts, which between them cover `len` bytes: at least half of
/// their own. Half of them count from each end.
#[inline(always)]
fn covering<S: Simd, const N: usize>(len: usize, i: usize) -> usize {
    assert!(len >= N.div_ceil(2) * S::BYTES);
    if i < N / 2 { i * S::BYTES } else { len - (N - i) * S::BYTES }
}
