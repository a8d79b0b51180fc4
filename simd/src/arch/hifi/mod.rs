//! A software model of the Xtensa HiFi 4 vector unit, and every kernel written against it.
//!
//! The model runs on any host. It shows that the kernels are right under HiFi's rules and counts
//! the instructions that they issue. It says nothing of real time.

#![forbid(unsafe_code)]

mod cost;
mod expand;
mod machine;
mod moves;
mod random;
mod search;
mod stream;

pub use cost::Issued;

use crate::{
    Axis, ByteShuffler, Counts, Draw, Kernels, Marks, Probe, Rows, Stores, Tally, Transfer, Width,
};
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
    fn vector_bytes(&self) -> usize {
        machine::REGISTER
    }

    fn can_stream(&self) -> bool {
        false
    }

    fn byte_shuffler(&self) -> Option<&dyn ByteShuffler> {
        None
    }

    fn fill(&self, out: &mut [u8], pattern: u64, _: Stores) {
        self.run(|m| moves::fill(m, out, pattern));
    }

    fn copy_runs(&self, transfer: Transfer<'_>, run: usize) {
        self.run(|m| moves::copy_runs(m, transfer, run));
    }

    fn broadcast(&self, transfer: Transfer<'_>, width: Width, count: usize) {
        self.run(|m| moves::broadcast(m, transfer, width, count));
    }

    fn interleave(&self, transfer: Transfer<'_>, width: Width, rows: &[isize], len: usize) {
        self.run(|m| moves::interleave(m, transfer, width, rows, len));
    }

    fn deinterleave(&self, transfer: Transfer<'_>, width: Width, columns: &[isize], len: usize) {
        self.run(|m| moves::deinterleave(m, transfer, width, columns, len));
    }

    fn transpose(&self, transfer: Transfer<'_>, width: Width, rows: &[isize], columns: &[isize]) {
        self.run(|m| moves::transpose(m, transfer, width, rows, columns));
    }

    fn find(&self, probe: &Probe, bytes: &[u8]) -> bool {
        self.run(|m| search::find(m, probe, bytes))
    }

    fn find_in_rows(&self, probe: &Probe, rows: Rows<'_>, marks: Marks<'_>) {
        self.run(|m| search::find_in_rows(m, probe, rows, marks));
    }

    fn fold_rows(&self, probe: &Probe, rows: Rows<'_>, batch: Axis, folded: &mut [u8]) {
        self.run(|m| search::fold_rows(m, probe, rows, batch, folded));
    }

    fn tally(&self, counts: Counts<'_>) -> Tally {
        self.run(|m| expand::tally(m, counts))
    }

    fn expand_indices(&self, counts: Counts<'_>, first: u64, out: &mut [u8]) {
        self.run(|m| expand::indices(m, counts, first, out));
    }

    fn expand_runs(&self, counts: Counts<'_>, runs: &[u8], run: usize, out: &mut [u8]) {
        self.run(|m| expand::runs(m, counts, runs, run, out));
    }

    fn philox(&self, key: u64, counter: u64, words: &mut [u8]) {
        self.run(|m| random::philox(m, key, counter, words));
    }

    fn draw(&self, draw: &Draw, words: &[u8], out: &mut [u8]) {
        self.run(|m| random::draw(m, draw, words, out));
    }
}
