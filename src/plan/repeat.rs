//! Repeats with a count for each item. The kernels want counts, items and output all dense; what
//! is not passes through scratch memory.

use laneops_simd::{Axis, Counts, Kernels, Source, Stores, Tally, Target, Width};

use super::gather::{gather, scatter};
use super::{Scratch, Walk, copy};
use crate::context::Engine;
use crate::parallel;
use crate::tensor::{Input, Output};

const SCRATCH_BYTES: usize = 4096;

/// The counts that fit scratch memory.
const BATCH: usize = SCRATCH_BYTES / 8;

/// Larger slices repay a copy plan each.
const SMALL_SLICE: usize = 256;

/// What is repeated.
#[derive(Clone, Copy)]
enum Items<'a> {
    Indices { first: usize },
    Runs(&'a [u8]),
}

/// Dense counts and their items, of `size` bytes each.
#[derive(Clone, Copy)]
struct Batch<'a> {
    counts: Counts<'a>,
    items: Items<'a>,
    size: usize,
}

impl<'a> Batch<'a> {
    fn len(self) -> usize {
        self.counts.bytes.len() / self.counts.width.bytes()
    }

    fn part(self, first: usize, len: usize) -> Self {
        let (len, width) = (len.min(self.len() - first), self.counts.width.bytes());
        let counts =
            Counts { bytes: &self.counts.bytes[first * width..][..len * width], ..self.counts };
        let items = match self.items {
            Items::Indices { first: base } => Items::Indices { first: base + first },
            Items::Runs(runs) => Items::Runs(&runs[first * self.size..][..len * self.size]),
        };
        Self { counts, items, ..self }
    }

    fn parts(self, len: usize) -> impl Iterator<Item = Batch<'a>> {
        (0..self.len()).step_by(len).map(move |first| self.part(first, len))
    }

    fn total(self, kernels: &dyn Kernels) -> usize {
        kernels.tally(self.counts).sum as usize
    }

    /// Like [`expand`](Self::expand), past the cache. Every item is an element of `width`.
    fn stream(self, kernels: &dyn Kernels, width: Width, mut out: &mut [u8]) {
        for (index, count) in each_count(self.counts).enumerate() {
            let element = match self.items {
                Items::Indices { first } => (first + index) as u64,
                Items::Runs(runs) => width.read(&runs[index * self.size..]),
            };
            let copies;
            (copies, out) = out.split_at_mut(count * self.size);
            kernels.fill(copies, width.repeat(element), Stores::Streaming);
        }
    }

    fn expand(self, kernels: &dyn Kernels, out: &mut [u8]) {
        match self.items {
            Items::Indices { first } => kernels.expand_indices(self.counts, first as u64, out),
            Items::Runs(runs) => kernels.expand_runs(self.counts, runs, self.size, out),
        }
    }
}

fn each_count(Counts { bytes, width }: Counts<'_>) -> impl Iterator<Item = usize> {
    bytes.chunks(width.bytes()).map(move |count| width.read(count) as usize)
}

/// `len` of the counts from `first` on; at most [`BATCH`] unless they are contiguous.
fn counts_at<'a>(
    kernels: &dyn Kernels,
    counts: Input<'a>,
    first: usize,
    len: usize,
    scratch: &'a mut [u8],
) -> Counts<'a> {
    let (width, step) = (counts.layout.dtype.width(), counts.layout.step(0));
    let mut walk = Walk::at(counts.layout.origin.wrapping_add_signed(first as isize * step), 0);
    walk.push(len, step, 0);
    Counts { bytes: gather(kernels, counts.source, walk, width.bytes(), scratch), width }
}

fn contiguous_counts(counts: Input<'_>) -> Option<Counts<'_>> {
    let layout = counts.layout;
    layout
        .contiguous
        .then(|| Counts { bytes: counts.source.bytes(0, layout.span), width: layout.dtype.width() })
}

/// Calls `visit` with each batch of the counts, and the index of its first.
fn for_each_batch(
    kernels: &dyn Kernels,
    counts: Input<'_>,
    mut visit: impl FnMut(usize, Counts<'_>),
) {
    if let Some(all) = contiguous_counts(counts) {
        return visit(0, all);
    }
    let (len, mut scratch) = (counts.layout.numel, Scratch::<SCRATCH_BYTES>::ZEROED);
    for first in (0..len).step_by(BATCH) {
        visit(first, counts_at(kernels, counts, first, BATCH.min(len - first), &mut scratch.0));
    }
}

pub(crate) fn tally(engine: Engine<'_>, counts: Input<'_>) -> Tally {
    let mut all = Tally::default();
    for_each_batch(engine.kernels, counts, |_, counts| {
        let Tally { sum, union } = engine.kernels.tally(counts);
        all = Tally { sum: all.sum.wrapping_add(sum), union: all.union | union };
    });
    all
}

/// Writes index `i`, `counts[i]` times. The counts have been checked, and `out` is not empty.
pub(crate) fn indices(engine: Engine<'_>, counts: Input<'_>, mut out: Output<'_>) {
    let size = out.layout.dtype.size();
    if let Some(counts) = contiguous_counts(counts).filter(|_| out.layout.contiguous) {
        let batch = Batch { counts, items: Items::Indices { first: 0 }, size };
        return expand_dense(engine, batch, out.target.bytes(0, out.layout.span));
    }
    let slice = Walk::at(0, out.layout.origin);
    let mut sink =
        Sink { kernels: engine.kernels, target: out.target, slice, step: out.layout.step(0), size };
    for_each_batch(engine.kernels, counts, |first, counts| {
        sink.write(Batch { counts, items: Items::Indices { first }, size });
    });
}

/// Writes slice `i` along `dim`, `counts[i]` times; without a dim, element `i` in logical order.
/// The counts have been checked, and `out` is not empty.
pub(crate) fn values(
    engine: Engine<'_>,
    x: Input<'_>,
    counts: Input<'_>,
    dim: Option<usize>,
    mut out: Output<'_>,
) {
    let (kernels, size) = (engine.kernels, x.layout.dtype.size());
    let (step, total) = (out.layout.step(dim.unwrap_or(0)), out.layout.sizes[dim.unwrap_or(0)]);
    // `items` goes from slice to slice in the source, and `slice` through one on both sides.
    let (mut items, mut slice) =
        (Walk::reading(x.layout), Walk::at(x.layout.origin, out.layout.origin));
    if let Some(dim) = dim {
        items = Walk::at(0, 0);
        items.push(x.layout.sizes[dim], x.layout.step(dim), 0);
        for other in (0..x.layout.sizes.len()).filter(|&other| other != dim) {
            slice.push(x.layout.sizes[other], x.layout.step(other), out.layout.step(other));
        }
        slice.sort_by(|axis| axis.target);
    }
    items.source = 0;

    let mut rows = slice.clone();
    let run = rows.take_run(size);
    let (len, outer) = (counts.layout.numel, rows.axis(0));
    let dense_rows = items.clone().swapped().packs(run) && (step == run as isize || total == 1);
    let rows_adjacent = rows.axes().is_empty()
        || rows.axes()
            == [Axis {
                len: outer.len,
                source: (len * run) as isize,
                target: (total * run) as isize,
            }];
    if let Some(counts) = contiguous_counts(counts).filter(|_| dense_rows && rows_adjacent) {
        let runs = x.source.bytes(rows.source, outer.len * len * run);
        return expand_rows(
            engine,
            counts,
            runs,
            run,
            out.target.bytes(rows.target, outer.len * total * run),
        );
    }

    let mut stage = |slice: Walk| {
        let sink = Sink { kernels, target: out.target.reborrow(), slice, step, size };
        sink.stage(x.source, &items, counts);
    };
    if slice.count() * size <= SMALL_SLICE {
        stage(slice);
    } else if total > 16 && step.abs() < slice.axis(0).target {
        slice.nest().for_each(|from, to| stage(Walk::at(from, to)));
    } else {
        for_each_batch(kernels, counts, |_, counts| {
            for count in each_count(counts) {
                if count > 0 {
                    let mut copies = slice.clone();
                    copies.push(count, 0, step);
                    copy::copy(engine, x.source, out.target.reborrow(), &mut copies, size);
                }
                slice.advance(items.axis(0), 1);
                slice.advance(Axis { target: step, ..Axis::ONCE }, count);
            }
        });
    }
}

/// Expands adjacent rows of runs, each by the same counts.
fn expand_rows(engine: Engine<'_>, counts: Counts<'_>, runs: &[u8], size: usize, out: &mut [u8]) {
    let batch = Batch { counts, items: Items::Runs(runs), size };
    let rows = runs.len() / (batch.len() * size);
    if rows == 1 {
        return expand_dense(engine, batch, out);
    }
    // Short rows go several to a call, under as many copies of the counts.
    let (mut scratch, together) =
        (Scratch::<SCRATCH_BYTES>::ZEROED, (BATCH / batch.len()).clamp(1, rows));
    let mut all = counts.bytes;
    if together > 1 {
        let copies = &mut scratch.0[..together * all.len()];
        copies.chunks_mut(all.len()).for_each(|copy| copy.copy_from_slice(all));
        all = copies;
    }
    let team = engine.threads.team(out.len(), engine.profile.parallel_copy_bytes);
    let pieces =
        runs.chunks(runs.len() / rows * together).zip(out.chunks_mut(out.len() / rows * together));
    parallel::run(team, pieces, |(runs, out)| {
        let counts = Counts { bytes: &all[..runs.len() / size * counts.width.bytes()], ..counts };
        Batch { counts, items: Items::Runs(runs), size }.expand(engine.kernels, out);
    });
}

fn expand_dense(engine: Engine<'_>, batch: Batch<'_>, out: &mut [u8]) {
    let streams = copy::stores(engine, out.len(), engine.profile.streaming_fill_bytes)
        == Stores::Streaming
        && out.len() / batch.len() >= copy::LONG_FILL;
    let expand = |part: Batch<'_>, out: &mut [u8]| match Width::of(batch.size).filter(|_| streams) {
        Some(width) => part.stream(engine.kernels, width, out),
        None => part.expand(engine.kernels, out),
    };
    let Some(team) = engine.threads.team(out.len(), engine.profile.parallel_copy_bytes) else {
        return expand(batch, out);
    };
    let mut rest = Target::new(out);
    let pieces = batch.parts(team.piece(batch.len())).map(|part| {
        let len = part.total(engine.kernels) * part.size;
        (part, rest.take_front(len).into_bytes(0, len))
    });
    team.run(pieces, |(part, out)| expand(part, out));
}

/// Writes slices one after another, in any layout.
struct Sink<'a> {
    kernels: &'a dyn Kernels,
    target: Target<'a>,
    /// The elements of a slice; its target is where the next one goes.
    slice: Walk,
    step: isize,
    size: usize,
}

impl Sink<'_> {
    /// Gathers the slices at `items` and their counts, a batch at a time, and writes them.
    fn stage(mut self, source: Source<'_>, items: &Walk, counts: Input<'_>) {
        let size = self.slice.count() * self.size;
        let [mut runs, mut gathered] = [Scratch::<SCRATCH_BYTES>::ZEROED; 2];
        for (first, tile) in items.numbered_tiles(BATCH.min(SCRATCH_BYTES / size)) {
            let counts = counts_at(self.kernels, counts, first, tile.count(), &mut gathered.0);
            let mut elements = self.slice.clone();
            elements.source = elements.source.wrapping_add(tile.source);
            elements.extend(tile.axes());
            let items = Items::Runs(gather(self.kernels, source, elements, self.size, &mut runs.0));
            self.write(Batch { counts, items, size });
        }
    }

    fn write(&mut self, batch: Batch<'_>) {
        const STAGED_BYTES: usize = 4 * SCRATCH_BYTES;
        let total = batch.total(self.kernels);
        let (bytes, mut slices) = (total * batch.size, self.slice.clone());
        if total == 0 {
            return;
        }
        slices.push(total, 0, self.step);
        if slices.packs(self.size) {
            batch.expand(self.kernels, self.target.bytes(slices.target, bytes));
        } else if bytes <= STAGED_BYTES {
            self.write_staged::<STAGED_BYTES>(batch, slices);
        } else if batch.len() > 1 {
            let parts = 2 * bytes.div_ceil(STAGED_BYTES);
            return batch.parts(batch.len().div_ceil(parts)).for_each(|part| self.write(part));
        } else {
            let index;
            let item = match batch.items {
                Items::Runs(run) => run,
                Items::Indices { first } => {
                    index = (first as u64).to_le_bytes();
                    &index
                }
            };
            let (slice, copies) =
                (self.slice.clone(), Axis { len: total, source: 0, target: self.step });
            scatter(self.kernels, item, self.target.reborrow(), slice, &[copies], self.size);
        }
        self.slice.advance(Axis { target: self.step, ..Axis::ONCE }, total);
    }

    /// Not inlined, so that the recursion in `write` does not stack up buffers.
    #[inline(never)]
    fn write_staged<const BYTES: usize>(&mut self, batch: Batch<'_>, slices: Walk) {
        let staged = &mut Scratch::<BYTES>([0; _]).0[..slices.count() * self.size];
        batch.expand(self.kernels, staged);
        scatter(self.kernels, staged, self.target.reborrow(), slices, &[], self.size);
    }
}
