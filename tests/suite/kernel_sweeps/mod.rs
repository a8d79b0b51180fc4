//! Sizes on each side of every choice between loops, which chance alone might miss.

mod gathers;
mod long_rows;
mod maps;
mod reductions;
mod repeats;
mod shuffles;
mod transposes;

use laneops::DType;
use proptest::strategy::{Strategy, ValueTree};

use crate::strategies::{Arrangement, arrangement};

const WIDTHS: [DType; 4] = [DType::U8, DType::F16, DType::F32, DType::I64];
const DENSE: Arrangement = Arrangement::DENSE[0];

/// Draws each arrangement in turn from a fixed seed, for the tests that sweep a range.
fn arrangements() -> impl FnMut() -> Arrangement {
    let mut runner = proptest::test_runner::TestRunner::deterministic();
    move || arrangement().new_tree(&mut runner).unwrap().current()
}
