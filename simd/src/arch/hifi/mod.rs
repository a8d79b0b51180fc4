//! A software model of the Xtensa HiFi 4 vector unit, and every kernel written against it.
//!
//! The model runs on any host. It shows that the kernels are right under HiFi's rules and counts
//! the instructions that they issue. It says nothing of real time.

#![forbid(unsafe_code)]

mod arithmetic;
mod cost;
mod expand;
mod machine;
mod map;
mod moves;
mod random;
mod reduce;
mod stream;

pub use cost::Issued;

use crate::{
    Axis, Capabilities, CountSum, Counts, Draw, Elementwise, Kernels, LookupTable, Map, Maxima,
    Number, Out, Overrun, PixelRow, Planes, Predicate, Results, Rows, Segments, Stores, Transfer,
    Width,
};
use crate::{JoinedRuns, Pooled, Windows};
use machine::Machine;

/// The HiFi backend. After each kernel it hands what was issued to the function that it holds.
#[derive(Clone, Copy, Debug)]
pub struct Hifi<F>(pub F);

/// The HiFi backend, with the counts thrown away.
pub fn uncounted() -> &'static dyn Kernels {
    const DISCARD: Hifi<fn(Issued)> = Hifi(drop);
    &DISCARD
}

impl<F: Fn(Issued)> Hifi<F> {
    fn run<R>(&self, kernel: impl FnOnce(&Machine) -> R) -> R {
        let machine = Machine::default();
        let result = kernel(&machine);
        self.0(machine.issued());
        result
    }
}

impl<F: Fn(Issued) + Sync> Kernels for Hifi<F> {
    fn capabilities(&self) -> Capabilities {
        Capabilities { vector_bytes: machine::REGISTER as u8, ..Capabilities::NONE }
    }

    fn fill(&self, out: &mut Out, pattern: u64, _: Stores) {
        self.run(|m| moves::fill(m, out, pattern));
    }

    fn copy_runs(&self, transfer: Transfer<'_>, run: usize) {
        self.run(|m| moves::copy_runs(m, transfer, run));
    }

    fn join(&self, pieces: &[JoinedRuns<'_>], out: &mut Out, step: usize, _: Stores) {
        self.run(|m| moves::join(m, pieces, out, step));
    }

    fn gather(&self, transfer: Transfer<'_>, offsets: &[isize], step: isize, run: usize) {
        self.run(|m| moves::gather(m, transfer, offsets, step, run));
    }

    fn take(&self, table: &[u8], run: usize, indices: &[u8], width: Width, out: &mut Out) {
        self.run(|m| moves::take(m, table, run, indices, width, out));
    }

    fn look_up(&self, _: Transfer<'_>, _: Axis, _: LookupTable<'_>) {
        panic!("a lookup without a byte shuffle");
    }

    fn look_up_overrunning(&self, _: Transfer<'_>, _: &Overrun) {
        panic!("a lookup without a byte shuffle");
    }

    fn gather_by_table(&self, _: Transfer<'_>, _: &[isize], _: isize, _: LookupTable<'_>) {
        panic!("a lookup without a byte shuffle");
    }

    fn pixels_to_planes(&self, _: Transfer<'_>, _: Planes<'_>) {
        panic!("pixels without a byte shuffle");
    }

    fn pixels_to_floats(&self, _: Transfer<'_>, _: PixelRow<'_>) {
        panic!("pixels without a byte shuffle");
    }

    fn planes_to_pixels(&self, _: Transfer<'_>, _: Planes<'_>) {
        panic!("pixels without a byte shuffle");
    }

    fn map(&self, operation: &Elementwise, rows: Map<'_>) {
        self.run(|m| map::map(m, operation, rows));
    }

    fn fold_maxima(&self, number: Number, maxima: Maxima<'_>) {
        self.run(|m| map::fold_maxima(m, number, maxima));
    }

    fn pool_in_place(&self, _: Number, _: Windows<'_>, _: Pooled<'_>) {
        panic!("pooling in place without a byte shuffle");
    }

    fn weigh(&self, segments: Segments<'_>, totals: &mut [f64]) -> bool {
        self.run(|m| random::weigh(m, segments, totals))
    }

    fn sample(&self, segments: Segments<'_>, draws: &mut [u64]) -> bool {
        self.run(|m| random::sample(m, segments, draws))
    }

    fn sample_side_by_side(&self, columns: Segments<'_>, draws: &mut [u64]) -> bool {
        self.run(|m| random::sample_side_by_side(m, columns, draws))
    }

    fn broadcast(&self, transfer: Transfer<'_>, width: Width, count: usize) {
        self.run(|m| moves::broadcast(m, transfer, width, count));
    }

    fn interleave(&self, transfer: Transfer<'_>, width: Width, rows: &[isize], len: usize) {
        self.run(|m| moves::interleave(m, transfer, width, rows, len));
    }

    fn stack(&self, _: Width, _: &[&[u8]], _: &mut Out, _: Stores) {
        panic!("a stack without a byte shuffle");
    }

    fn deinterleave(&self, transfer: Transfer<'_>, width: Width, columns: &[isize], len: usize) {
        self.run(|m| moves::deinterleave(m, transfer, width, columns, len));
    }

    fn transpose(&self, transfer: Transfer<'_>, width: Width, rows: &[isize], columns: &[isize]) {
        self.run(|m| moves::transpose(m, transfer, width, rows, columns));
    }

    fn transpose_rgb(&self, _: Transfer<'_>, _: &[isize], _: &[isize]) {
        panic!("pixels without a byte shuffle");
    }

    fn find(&self, predicate: &Predicate, bytes: &[u8]) -> bool {
        self.run(|m| reduce::find(m, predicate, bytes))
    }

    fn find_in_rows(&self, predicate: &Predicate, rows: Rows<'_>, results: Results<'_>) {
        self.run(|m| reduce::find_in_rows(m, predicate, rows, results));
    }

    fn find_in_columns(&self, _: &Predicate, _: Rows<'_>, _: Results<'_>) {
        panic!("a scan of columns in registers that are smaller than a block");
    }

    fn fold_rows(&self, predicate: &Predicate, rows: Rows<'_>, batch: Axis, folded: &mut [u8]) {
        self.run(|m| reduce::fold_rows(m, predicate, rows, batch, folded));
    }

    fn sum_counts(&self, counts: Counts<'_>) -> CountSum {
        self.run(|m| expand::sum_counts(m, counts))
    }

    fn expand_indices(&self, counts: Counts<'_>, first: u64, out: &mut Out) {
        self.run(|m| expand::indices(m, counts, first, out));
    }

    fn expand_runs(&self, counts: Counts<'_>, runs: &[u8], run: usize, out: &mut Out) {
        self.run(|m| expand::runs(m, counts, runs, run, out));
    }

    fn philox(&self, key: u64, counter: u64, words: &mut [u8]) {
        self.run(|m| random::philox(m, key, counter, words));
    }

    fn draw(&self, draw: &Draw, words: &[u8], out: &mut Out) {
        self.run(|m| random::draw(m, draw, words, out));
    }
}
