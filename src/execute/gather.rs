//! Copies slices that indices pick.

use arrayvec::ArrayVec;
use laneops_simd::{Axis, BLOCK, Source, Stores, Target, Transfer, Width};

use super::Engine;
use super::copy::copy_piece;
use crate::plan::{NestBuf, target_step};

/// The offsets that one kernel call takes.
const BATCH: usize = 1024;

/// Takes the source offsets of slices, and writes those slices one after another.
pub(crate) struct Gatherer<'a> {
    engine: Engine<'a>,
    source: Source<'a>,
    target: Target<'a>,
    /// The runs of a slice. Its target is where the next one goes.
    slice: NestBuf,
    run: usize,
    /// The bytes from one slice to the next in the target.
    step: isize,
    stores: Stores,
    offsets: ArrayVec<isize, BATCH>,
}

impl<'a> Gatherer<'a> {
    /// `slice` goes through the elements of one slice, which have `size` bytes.
    pub(crate) fn new(
        engine: Engine<'a>,
        source: Source<'a>,
        target: Target<'a>,
        mut slice: NestBuf,
        step: isize,
        size: usize,
    ) -> Self {
        slice.sort_by(target_step);
        let run = slice.take_run(size);
        Self {
            engine,
            source,
            target,
            slice,
            run,
            step,
            stores: Stores::Cached,
            offsets: ArrayVec::new(),
        }
    }

    /// Chooses the stores for a call that writes this many `bytes` in all.
    pub(crate) fn writing(mut self, bytes: usize) -> Self {
        self.stores = self.engine.stores(bytes, self.engine.profile.streaming_copy_bytes);
        self
    }

    #[inline]
    pub(crate) fn push(&mut self, offset: isize) {
        self.offsets.push(offset);
        if self.offsets.is_full() {
            self.flush();
        }
    }

    /// Pushes each of some adjacent `indices`, of `W` bytes, as an iteration of the loop `among`.
    pub(crate) fn push_indices<const W: usize>(&mut self, mut indices: &[[u8; W]], among: Axis) {
        let (width, step, run) = (const { Width::of(W).unwrap() }, among.source, self.run);
        // Small slices that are adjacent on both sides cost less to move than to list.
        let is_small = self.slice.axes().is_empty() && run.is_power_of_two() && run <= BLOCK;
        if is_small && [step, self.step] == [run as isize; 2] {
            self.flush();
            self.engine.note("take", Stores::Cached, &run);
            let table = self.source.bytes(self.slice.source, among.len * run);
            let out = self.target.bytes(self.slice.target, indices.len() * run);
            self.engine.kernels.take(table, run, indices.as_flattened(), width, out);
            return self.advance(indices.len() as isize * self.step);
        }
        while !indices.is_empty() {
            let batch;
            (batch, indices) =
                indices.split_at(self.offsets.remaining_capacity().min(indices.len()));
            self.offsets.extend(batch.iter().map(|index| width.read(index) as isize * step));
            if self.offsets.is_full() {
                self.flush();
            }
        }
    }

    /// Writes the slices that have been pushed.
    pub(crate) fn flush(&mut self) {
        if self.offsets.is_empty() {
            // The next place may then lie past the end of the target.
            return;
        }
        self.write_at(0, 0);
        self.advance(self.offsets.len() as isize * self.step);
        self.offsets.clear();
    }

    /// Moves the place where the next slice goes.
    pub(crate) fn advance(&mut self, bytes: isize) {
        self.slice.advance(Axis { target: bytes, ..Axis::ONCE }, 1);
    }

    /// Writes the slices that have been pushed, moved by some bytes on each side, and keeps them.
    pub(crate) fn write_at(&mut self, source: isize, target: isize) {
        let (&Self { engine, run, step, stores, .. }, mut slice) = (&*self, self.slice.clone());
        slice.advance(Axis { len: 1, source, target }, 1);
        engine.note("gather", stores, &self.slice);
        // The kernel goes from slice to slice innermost, which suits long runs and near slices.
        let inside = slice.axes().iter().filter(|axis| axis.target < step.abs());
        if run >= 4 * BLOCK || inside.map(|axis| axis.len).product::<usize>() < 64 {
            let transfer = Transfer {
                source: self.source,
                target: self.target.reborrow(),
                nest: slice.as_nest(),
                stores,
            };
            return engine.kernels.gather(transfer, &self.offsets, step, run);
        }
        let start = slice.source;
        for &offset in &self.offsets {
            slice.source = start.wrapping_add_signed(offset);
            copy_piece(engine, self.source, self.target.reborrow(), &slice, run);
            slice.target = slice.target.wrapping_add_signed(step);
        }
    }

    /// How many more offsets fit before they are written.
    pub(crate) const ROOM: usize = BATCH - 1;
}
