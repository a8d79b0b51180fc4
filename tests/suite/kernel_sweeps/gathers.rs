//! Gathers and joins.

use laneops::{DType, Resize, TensorView};

use super::{DENSE, WIDTHS, arrangements};
use crate::equivalence::{assert_described, assert_equivalent};
use crate::strategies::{Arrangement, Noise};

/// Enough rows to repay a table, stretched and squeezed, in one batch of columns or in several.
#[test]
fn every_stretch_of_a_gathered_row() {
    let mut arrangement = arrangements();
    for dtype in WIDTHS {
        for (from, to) in [(5, 17), (16, 19), (40, 61), (90, 77), (99, 50), (333, 1030)] {
            for layout in [DENSE, Arrangement::DENSE[1], arrangement()] {
                let x = layout.input(dtype, &[1, 3, 9, from], Noise::next);
                assert_described(&layout, None, |context, out| {
                    laneops::upsample_nearest2d_out(context, &x.view(), Resize::To([17, to]), out)
                });
            }
            let (x, mut places) = (DENSE.input(dtype, &[40, from], Noise::next), 0..);
            let nearly_sorted = DENSE.input(DType::I32, &[to], |noise| {
                (places.next().unwrap() * from / to).saturating_sub(noise.below(4)) as u64
            });
            assert_described(&DENSE, None, |context, out| {
                laneops::index_select_out(context, &x.view(), 1, &nearly_sorted.view(), out)
            });
        }
    }
    let tall = DENSE.input(DType::U8, &[400, 20], Noise::next);
    assert_described(&DENSE, None, |context, out| {
        laneops::upsample_nearest2d_out(context, &tall.view(), Resize::To([601, 33]), out)
    });
}

/// Indices that make a strided copy, and some that nearly do.
#[test]
fn evenly_spaced_indices() {
    let picks: [&[i32]; 6] = [&[2, 1, 0], &[0, 2, 4], &[4, 1], &[3, 3, 3], &[1, 2, 3], &[1, 2, 4]];
    let mut arrangement = arrangements();
    for (dtype, picks) in WIDTHS.into_iter().flat_map(|dtype| picks.map(|picks| (dtype, picks))) {
        let index = TensorView::new(picks, &[picks.len()]).unwrap();
        for layout in Arrangement::GUARDED.into_iter().chain([arrangement()]) {
            for sizes in [[1100, 5, 1], [1100, 5, 3], [2, 5, 1100]] {
                let x = layout.input(dtype, &sizes, Noise::next);
                assert_described(&layout, None, |context, out| {
                    laneops::index_select_out(context, &x.view(), 1, &index, out)
                });
            }
        }
    }
}

/// The two halves of each row change places, as in a rotary embedding.
#[test]
fn every_length_of_two_joined_halves() {
    for (len, layout) in (15..=257).zip(Arrangement::GUARDED.into_iter().cycle()) {
        let x = layout.input(DType::U8, &[19, 2 * len], Noise::next);
        let halves = [len..2 * len, 0..len].map(|half| x.view().slice(1, half).unwrap());
        assert_described(&layout, None, |context, out| laneops::cat_out(context, &halves, 1, out));
    }
}

/// Short rows are joined, and some are left over.
#[test]
fn a_few_columns_of_many_rows() {
    for (dtype, rows) in WIDTHS.into_iter().flat_map(|dtype| [(dtype, 131), (dtype, 2077)]) {
        for (columns, picked) in [(3, 3), (4, 1), (6, 4), (2, 7), (30, 5)] {
            let x = DENSE.input(dtype, &[2, rows + 1, columns], Noise::next);
            let index = DENSE.input(DType::I64, &[picked], |noise| noise.below(columns) as u64);
            assert_described(&DENSE, None, |context, out| {
                let x = x.view();
                laneops::index_select_out(context, &x.slice(1, 1..)?, 2, &index.view(), out)
            });
        }
    }
}

#[test]
fn every_length_of_a_selected_run() {
    for (run, kind) in
        (1..=17).chain([31, 32, 33, 63, 64]).flat_map(|run| [(run, DType::I32), (run, DType::I64)])
    {
        let x = DENSE.input(DType::U8, &[50, run], Noise::next);
        for count in [3, 4, 1031] {
            let index = DENSE.input(kind, &[count], |noise| noise.below(50) as u64);
            assert_equivalent(&DENSE, DType::U8, &[count, run], |context, out| {
                laneops::index_select_out(context, &x.view(), 0, &index.view(), out)
            });
        }
    }
}

/// A palette fills one register for each byte of a colour, or several, or does not fit.
#[test]
fn every_size_of_a_palette() {
    for (colours, run) in
        [1, 64, 65, 129, 256, 257].into_iter().flat_map(|n| (1..=5).map(move |run| (n, run)))
    {
        let palette = DENSE.input(DType::U8, &[colours, run], Noise::next);
        for (count, kind) in [(255, DType::I32), (256, DType::I64), (1031, DType::I32)] {
            let index = DENSE.input(kind, &[count], |noise| noise.below(colours) as u64);
            assert_equivalent(&DENSE, DType::U8, &[count, run], |context, out| {
                laneops::embedding_out(context, &index.view(), &palette.view(), out)
            });
        }
    }
}
