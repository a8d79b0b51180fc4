//! Copies slices that indices pick.

use arrayvec::ArrayVec;
use laneops_simd::{Axis, BLOCK, CACHE_LINE, MAX_VECTOR, Source, Stores, Target, Transfer, Width};

use super::Engine;
use super::copy::{copy_piece, write_piece};
use crate::plan::copy::{Table, repays_gather_table};
use crate::plan::{NestBuf, target_step};

/// The offsets that one kernel call takes.
pub(crate) const BATCH: usize = 512;

/// Takes the source offsets of slices, and writes those slices one after another.
pub(crate) struct Gatherer<'a> {
    engine: Engine<'a>,
    source: Source<'a>,
    target: Target<'a>,
    /// The runs of a slice. Its target is where the next one goes.
    slice: NestBuf,
    run: usize,
    /// The slices that offsets choose among, and the step from one to the next on each side.
    among: Axis,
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
        among: Axis,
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
            among,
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
        if self.offsets.is_full() {
            self.flush();
        }
        self.offsets.push(offset);
    }

    /// Pushes each of some adjacent `indices`, of `W` bytes, as the number of a slice.
    pub(crate) fn push_indices<const W: usize>(&mut self, mut indices: &[[u8; W]]) {
        let (width, step, run) = (const { Width::of(W).unwrap() }, self.among.source, self.run);
        // Small slices that are adjacent on both sides cost less to move than to list.
        let is_small = self.slice.axes().is_empty() && run < CACHE_LINE;
        if is_small && self.is_adjacent() {
            self.flush();
            self.engine.note("take", Stores::Cached, &run);
            let table = self.source.bytes(self.slice.source, self.among.len * run);
            let out = self.target.bytes(self.slice.target, indices.len() * run);
            self.engine.kernels.take(table, run, indices.as_flattened(), width, out);
            return self.advance(indices.len() as isize * self.among.target);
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
        match (self.even_step(), self.rows_to_join()) {
            (Some(step), _) => self.write_strided(step),
            (None, ..=1) => self.write_rows(&[0], 0, 0),
            (None, rows) => self.write_joined(rows),
        }
        self.advance(self.offsets.len() as isize * self.among.target);
        self.offsets.clear();
    }

    /// Whether each run follows the one before it without a gap, on both sides.
    fn is_adjacent(&self) -> bool {
        [self.among.source, self.among.target] == [self.run as isize; 2]
    }

    /// The step between the offsets, if they are evenly spaced and pick short runs from many rows.
    /// The channels `[2, 1, 0]` of an image are the usual case.
    fn even_step(&self) -> Option<isize> {
        /// Fewer rows do not repay a plan.
        const FEWEST_ROWS: usize = 1024;
        let step = self.offsets.get(1)? - self.offsets[0];
        (self.run < BLOCK
            && self.slice.count() >= FEWEST_ROWS
            && self.offsets.windows(2).all(|pair| pair[1] - pair[0] == step))
        .then_some(step)
    }

    /// Writes slices that are `step` apart as one strided copy.
    fn write_strided(&mut self, step: isize) {
        let mut nest = self.slice.clone();
        nest.source = nest.source.wrapping_add_signed(self.offsets[0]);
        nest.push(self.offsets.len(), step, self.among.target);
        write_piece(self.engine, self.source, self.target.reborrow(), &nest, self.run, self.stores);
    }

    /// How many short rows to take as one, such as the pixels from which some channels are picked.
    /// That leaves enough long rows to repay the longer list of offsets.
    fn rows_to_join(&self) -> usize {
        let (rows, picked) = (self.slice.axis(0), self.offsets.len());
        let follow = [rows.source, rows.target]
            == [self.among.len, picked].map(|len| (len * self.run) as isize);
        match self.is_adjacent() && follow && picked * self.run < MAX_VECTOR {
            true => (BATCH / picked).min(MAX_VECTOR).min(rows.len / MAX_VECTOR),
            false => 1,
        }
    }

    /// Writes the rows `joined` at a time, and then those that are left one by one.
    fn write_joined(&mut self, joined: usize) {
        let (rows, picked) = (self.slice.axis(0), self.offsets.len());
        for index in picked..picked * joined {
            self.offsets.push(self.offsets[index - picked] + rows.source);
        }
        let [source, target] = [rows.source, rows.target].map(|step| step * joined as isize);
        let (whole, left) = (rows.len / joined, rows.len % joined);
        self.slice.axes_mut()[0] = Axis { len: whole, source, target };
        self.write_rows(&[0], 0, 0);
        self.offsets.truncate(picked);
        if left > 0 {
            self.slice.axes_mut()[0] = Axis { len: left, ..rows };
            self.write_at(0, whole as isize * source, whole as isize * target);
        }
        self.slice.axes_mut()[0] = rows;
    }

    /// Moves the place where the next slice goes.
    pub(crate) fn advance(&mut self, bytes: isize) {
        self.slice.advance(Axis { target: bytes, ..Axis::ONCE }, 1);
    }

    /// Writes the slices that have been pushed once for each of the `rows`, and keeps them. Rows are
    /// offsets in the source. In the target they are `step` apart from `first` on.
    pub(crate) fn write_rows(&mut self, rows: &[isize], first: isize, step: isize) {
        let (run, count) = (self.run, self.slice.count() * rows.len());
        let may_look_up =
            self.is_adjacent() && repays_gather_table(run, count, self.engine.capabilities);
        let done =
            may_look_up.then(|| self.write_by_table(rows, first, step)).flatten().unwrap_or(0);
        if done < self.offsets.len() {
            (0..)
                .zip(rows)
                .for_each(|(index, &row)| self.write_at(done, row, first + index * step));
        }
    }

    /// Gives how many slices of each row it has written. It is not inlined, so that other calls have
    /// no table on their stack.
    #[inline(never)]
    fn write_by_table(&mut self, rows: &[isize], first: isize, step: isize) -> Option<usize> {
        // The constant `Table::EMPTY` would clear all of its room first.
        let (engine, table) = (self.engine, &mut Table::default());
        let taken = table.build_gather(&self.offsets, self.run, engine.capabilities)?;
        engine.note("gather by table", Stores::Cached, table);
        let mut nest = self.slice.as_nest();
        nest.target = nest.target.wrapping_add_signed(first);
        let (source, target) = (self.source, self.target.reborrow());
        let transfer = Transfer { source, target, nest, stores: Stores::Cached };
        engine.kernels.gather_by_table(transfer, rows, step, table.entries());
        Some(taken)
    }

    /// Writes the slices that have been pushed, from the `first` on, moved by some bytes on each side.
    fn write_at(&mut self, first: usize, source: isize, target: isize) {
        let (&Self { engine, run, among, stores, .. }, mut slice) = (&*self, self.slice.clone());
        let (step, offsets) = (among.target, &self.offsets[first..]);
        slice.advance(Axis { len: 1, source, target: target + first as isize * step }, 1);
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
            return engine.kernels.gather(transfer, offsets, step, run);
        }
        let start = slice.source;
        for &offset in offsets {
            slice.source = start.wrapping_add_signed(offset);
            copy_piece(engine, self.source, self.target.reborrow(), &slice, run);
            slice.target = slice.target.wrapping_add_signed(step);
        }
    }
}
