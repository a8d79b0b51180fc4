//! Reductions.

use laneops::{Backend, DType, TensorView};

use super::{DENSE, WIDTHS, arrangements};
use crate::CONTEXTS;
use crate::equivalence::{Reduction, check_reduction};

/// Along rows and down columns, in a batch.
#[test]
fn every_size_of_a_reduced_row() {
    let tests = [
        (Reduction::Any, DType::F16),
        (Reduction::All, DType::U8),
        (Reduction::AllFinite, DType::F32),
    ];
    for (reduction, dtype) in tests {
        for bytes in [4, 12, 16, 20, 28, 32, 60, 80, 100, 160, 200, 256, 260, 384, 516] {
            for (batch, rows, reduced) in
                [(1, 175, 0b100), (13, 2, 0b010), (13, 5, 0b010), (6, 83, 0b010)]
            {
                let sizes = [batch, rows, bytes / dtype.size()];
                check_reduction(reduction, dtype, &sizes, reduced | 1 << 31, false, &DENSE, &DENSE);
            }
        }
    }
}

/// Columns on each side of the most rows, and of the fewest columns, that stay in registers.
#[test]
fn every_size_of_a_short_column() {
    for (reduction, dtype) in
        [Reduction::Any, Reduction::All].into_iter().flat_map(|r| WIDTHS.map(|d| (r, d)))
    {
        for sizes in [[1, 2, 255], [3, 2, 256], [2, 8, 301], [1, 9, 320], [1, 3, 8300]] {
            check_reduction(reduction, dtype, &sizes, 0b010 | 1 << 31, false, &DENSE, &DENSE);
        }
    }
}

/// One element decides, in every place of every length up to several steps of the widest loop.
/// The bytes just outside would decide too, and must not.
#[test]
fn a_lone_match_is_found_anywhere() {
    let contexts =
        CONTEXTS.iter().filter(|context| context.backend() != Backend::Scalar).step_by(3);
    for (context, len) in contexts.flat_map(|context| {
        (1..150).chain([255, 256, 257, 385, 513, 1100, 2337]).map(move |len| (context, len))
    }) {
        let (mut bytes, start) = (vec![u8::MAX; len + 128], 1 + len % 61);
        bytes[start..][..len].fill(0);
        let any = |bytes: &[u8]| {
            laneops::is_any(context, &TensorView::new(&bytes[start..][..len], &[len]).unwrap())
                .unwrap()
        };
        for place in 0..len {
            bytes[start + place] = 1 << (place % 8);
            assert!(any(&bytes), "{context:?} missed place {place} of {len}");
            bytes[start + place] = 0;
        }
        assert!(!any(&bytes), "{context:?} found something in {len} zeros");
    }
}

/// Large enough for several tiles and steps without the thresholds forced down.
#[test]
fn reductions_of_many_tiles() {
    let mut arrangement = arrangements();
    for (sizes, reduced) in [
        ([3, 20_000, 5], 0b100),
        ([70, 2, 9000], 0b001),
        ([90, 70, 60], 0b101),
        ([2, 3, 150_000], 0b110),
    ] {
        for (reduction, dtype) in
            [(Reduction::Any, DType::Bool), (Reduction::AllFinite, DType::F16)]
        {
            check_reduction(
                reduction,
                dtype,
                &sizes,
                reduced | 1 << 31,
                true,
                &arrangement(),
                &arrangement(),
            );
        }
    }
}
