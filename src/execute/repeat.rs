//! Runs repeats with a count for each item. What is not adjacent passes through scratch memory.

use laneops_simd::{Axis, CountSum, Counts, Out, Scratch, Source, Stores, Target, Width};

use super::gather::Gatherer;
use super::staging::{pack, unpack};
use super::{Engine, copy};
use crate::parallel;
use crate::plan::copy::LONG_FILL;
use crate::plan::repeat::{Slices, Strategy};
use crate::plan::{NestBuf, target_step};
use crate::tensor::{Input, Output};

const SCRATCH_BYTES: usize = 4096;

/// The counts that fit scratch memory.
const BATCH: usize = SCRATCH_BYTES / 8;

/// A tensor of counts, none of which is above `most`.
#[derive(Clone, Copy, Debug)]
pub(crate) struct CountTensor<'a> {
    pub input: Input<'a>,
    pub most: u64,
}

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

    fn total(self, engine: Engine<'_>) -> usize {
        engine.kernels.sum_counts(self.counts).sum as usize
    }

    /// Like [`expand`](Self::expand), past the cache. Every item is an element of `width`.
    fn fill_each(self, engine: Engine<'_>, width: Width, mut out: &mut Out) {
        for (index, count) in each_count(self.counts).enumerate() {
            let element = match self.items {
                Items::Indices { first } => (first + index) as u64,
                Items::Runs(runs) => width.read(&runs[index * self.size..]),
            };
            engine.kernels.fill(
                Out::take_front(&mut out, count * self.size),
                width.repeat(element),
                Stores::Streaming,
            );
        }
    }

    fn expand(self, engine: Engine<'_>, out: &mut Out) {
        match self.items {
            Items::Indices { first } => {
                engine.kernels.expand_indices(self.counts, first as u64, out)
            }
            Items::Runs(runs) => engine.kernels.expand_runs(self.counts, runs, self.size, out),
        }
    }
}

fn each_count(Counts { bytes, width, .. }: Counts<'_>) -> impl Iterator<Item = usize> {
    bytes.chunks(width.bytes()).map(move |count| width.read(count) as usize)
}

impl<'a> CountTensor<'a> {
    /// `len` of the counts from `first` on; at most [`BATCH`] unless they are contiguous.
    fn part(
        self,
        engine: Engine<'_>,
        first: usize,
        len: usize,
        scratch: &'a mut [u8],
    ) -> Counts<'a> {
        let layout = self.input.layout;
        let (width, step) = (layout.dtype.width(), layout.step(0));
        let mut nest = NestBuf::at(layout.origin.wrapping_add_signed(first as isize * step), 0);
        nest.push(len, step, 0);
        Counts {
            bytes: pack(engine, self.input.source, nest, width.bytes(), scratch),
            width,
            most: self.most,
        }
    }

    fn contiguous(self) -> Option<Counts<'a>> {
        let (Input { layout, source, .. }, most) = (self.input, self.most);
        layout.contiguous.then(|| Counts {
            bytes: source.bytes(0, layout.span),
            width: layout.dtype.width(),
            most,
        })
    }

    /// Calls `visit` with each batch of the counts, and the index of its first.
    fn for_each_batch(self, engine: Engine<'_>, mut visit: impl FnMut(usize, Counts<'_>)) {
        if let Some(all) = self.contiguous() {
            return visit(0, all);
        }
        let (len, mut scratch) = (self.input.layout.numel, Scratch::<SCRATCH_BYTES>::UNINIT);
        let scratch = scratch.zeroed(SCRATCH_BYTES);
        for first in (0..len).step_by(BATCH) {
            visit(first, self.part(engine, first, BATCH.min(len - first), scratch));
        }
    }
}

pub(crate) fn sum_counts(engine: Engine<'_>, counts: Input<'_>) -> CountSum {
    let mut all = CountSum::default();
    CountTensor { input: counts, most: u64::MAX }.for_each_batch(engine, |_, counts| {
        let CountSum { sum, most } = engine.kernels.sum_counts(counts);
        all = CountSum { sum: all.sum.wrapping_add(sum), most: all.most.max(most) };
    });
    all
}

/// Writes index `i`, `counts[i]` times. The counts have been checked, and `out` is not empty.
pub(crate) fn indices(engine: Engine<'_>, counts: CountTensor<'_>, mut out: Output<'_>) {
    let size = out.layout.dtype.size();
    if let Some(counts) = counts.contiguous().filter(|_| out.layout.contiguous) {
        let batch = Batch { counts, items: Items::Indices { first: 0 }, size };
        return expand_dense(engine, batch, out.target.bytes(0, out.layout.span));
    }
    engine.note("staged expand", Stores::Cached, &counts.most);
    let slice = NestBuf::at(0, out.layout.origin);
    let mut sink = Sink { engine, target: out.target, slice, step: out.layout.step(0), size };
    counts.for_each_batch(engine, |first, counts| {
        sink.write(Batch { counts, items: Items::Indices { first }, size })
    });
}

/// Writes slice `i` along `dim`, `counts[i]` times; without a dim, element `i` in logical order.
/// The counts have been checked, and `out` is not empty.
pub(crate) fn values(
    engine: Engine<'_>,
    x: Input<'_>,
    counts: CountTensor<'_>,
    dim: Option<usize>,
    mut out: Output<'_>,
) {
    let (mut items, mut slice) =
        (NestBuf::reading(x.layout), NestBuf::at(x.layout.origin, out.layout.origin));
    if let Some(dim) = dim {
        items = NestBuf::at(0, 0);
        items.push(x.layout.sizes[dim], x.layout.step(dim), 0);
        for other in (0..x.layout.sizes.len()).filter(|&other| other != dim) {
            slice.push(x.layout.sizes[other], x.layout.step(other), out.layout.step(other));
        }
        slice.sort_by(target_step);
    }
    items.source = 0;
    let (size, step, total) = (
        x.layout.dtype.size(),
        out.layout.step(dim.unwrap_or(0)),
        out.layout.sizes[dim.unwrap_or(0)],
    );
    let slices = Slices { items, slice, step, total, size };
    let strategy = slices.strategy(counts.input.layout.contiguous);
    let Slices { items, mut slice, .. } = slices;
    match (strategy, counts.contiguous()) {
        (Strategy::Expand { rows, run }, Some(counts)) => {
            let runs = x.source.bytes(slice.source, rows * items.count() * run);
            expand_rows(
                engine,
                counts,
                runs,
                run,
                out.target.bytes(slice.target, rows * total * run),
            );
        }
        (Strategy::Expand { .. } | Strategy::Staged, _) => {
            engine.note("staged expand", Stores::Cached, &strategy);
            Sink { engine, target: out.target, slice, step, size }.stage(x.source, &items, counts);
        }
        (Strategy::Gather, _) => {
            let among = Axis { target: step, ..items.axis(0) };
            let mut gatherer = Gatherer::new(engine, x.source, out.target, slice, among, size);
            counts.for_each_batch(engine, |first, counts| {
                for (index, count) in (first as isize..).zip(each_count(counts)) {
                    (0..count).for_each(|_| gatherer.push(index * items.axis(0).source));
                }
            });
            gatherer.flush();
        }
        (Strategy::Copies, _) => counts.for_each_batch(engine, |_, counts| {
            for count in each_count(counts) {
                if count > 0 {
                    let mut copies = slice.clone();
                    copies.push(count, 0, step);
                    copy::copy(engine, x.source, out.target.reborrow(), &copies, size);
                }
                slice.advance(items.axis(0), 1);
                slice.advance(Axis { target: step, ..Axis::ONCE }, count);
            }
        }),
    }
}

/// Expands adjacent rows of runs, each by the same counts.
fn expand_rows(engine: Engine<'_>, counts: Counts<'_>, runs: &[u8], size: usize, out: &mut Out) {
    let batch = Batch { counts, items: Items::Runs(runs), size };
    let rows = runs.len() / (batch.len() * size);
    if rows == 1 {
        return expand_dense(engine, batch, out);
    }
    // Short rows go several to a call, under as many copies of the counts.
    let (mut scratch, together) =
        (Scratch::<SCRATCH_BYTES>::UNINIT, (BATCH / batch.len()).clamp(1, rows));
    let mut all = counts.bytes;
    if together > 1 {
        let copies = scratch.zeroed(together * all.len());
        copies.chunks_mut(all.len()).for_each(|copy| copy.copy_from_slice(all));
        all = copies;
    }
    let team = engine.threads.team(out.len(), engine.profile.parallel_copy_bytes);
    engine.for_piece(team).note("expand", Stores::Cached, &counts.most);
    let pieces =
        runs.chunks(runs.len() / rows * together).zip(out.chunks(out.len() / rows * together));
    parallel::run(team, pieces, |(runs, out)| {
        let counts = Counts { bytes: &all[..runs.len() / size * counts.width.bytes()], ..counts };
        Batch { counts, items: Items::Runs(runs), size }.expand(engine, out);
    });
}

fn expand_dense(engine: Engine<'_>, batch: Batch<'_>, out: &mut Out) {
    let streams = engine.stores(out.len(), engine.profile.streaming_fill_bytes)
        == Stores::Streaming
        && out.len() / batch.len() >= LONG_FILL;
    let expand = |part: Batch<'_>, out: &mut Out| match Width::of(batch.size).filter(|_| streams) {
        Some(width) => part.fill_each(engine, width, out),
        None => part.expand(engine, out),
    };
    let team = engine.threads.team(out.len(), engine.profile.parallel_copy_bytes);
    let stores = if streams { Stores::Streaming } else { Stores::Cached };
    engine.for_piece(team).note("expand", stores, &batch.counts.most);
    let Some(team) = team else {
        return expand(batch, out);
    };
    let mut rest = out;
    let pieces = batch.parts(team.piece(batch.len())).map(|part| {
        let len = part.total(engine) * part.size;
        (part, Out::take_front(&mut rest, len))
    });
    team.run(pieces, |(part, out)| expand(part, out));
}

/// Writes slices one after another, in any layout.
struct Sink<'a> {
    engine: Engine<'a>,
    target: Target<'a>,
    /// The elements of a slice; its target is where the next one goes.
    slice: NestBuf,
    step: isize,
    size: usize,
}

impl Sink<'_> {
    /// Gathers the slices at `items` and their counts, a batch at a time, and writes them.
    fn stage(mut self, source: Source<'_>, items: &NestBuf, counts: CountTensor<'_>) {
        let size = self.slice.count() * self.size;
        let [mut runs, mut gathered] = [Scratch::<SCRATCH_BYTES>::UNINIT; 2];
        let (runs, gathered) = (runs.zeroed(SCRATCH_BYTES), gathered.zeroed(SCRATCH_BYTES));
        for (first, tile) in items.numbered_tiles(BATCH.min(SCRATCH_BYTES / size)) {
            let counts = counts.part(self.engine, first, tile.count(), gathered);
            let mut elements = self.slice.clone();
            elements.source = elements.source.wrapping_add(tile.source);
            elements.extend(tile.axes());
            let items = Items::Runs(pack(self.engine, source, elements, self.size, runs));
            self.write(Batch { counts, items, size });
        }
    }

    fn write(&mut self, batch: Batch<'_>) {
        const STAGED_BYTES: usize = 4 * SCRATCH_BYTES;
        let total = batch.total(self.engine);
        let (bytes, mut slices) = (total * batch.size, self.slice.clone());
        if total == 0 {
            return;
        }
        slices.push(total, 0, self.step);
        if slices.packs(self.size) {
            batch.expand(self.engine, self.target.bytes(slices.target, bytes));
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
            unpack(self.engine, item, self.target.reborrow(), slice, &[copies], self.size);
        }
        self.slice.advance(Axis { target: self.step, ..Axis::ONCE }, total);
    }

    /// Not inlined, so that the recursion in `write` does not stack up buffers.
    #[inline(never)]
    fn write_staged<const BYTES: usize>(&mut self, batch: Batch<'_>, slices: NestBuf) {
        let mut staged = Scratch::<BYTES>::UNINIT;
        let staged = staged.zeroed(slices.count() * self.size);
        batch.expand(self.engine, Out::new(staged));
        unpack(self.engine, staged, self.target.reborrow(), slices, &[], self.size);
    }
}
