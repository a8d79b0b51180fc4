//! Transposes, turns and permutes of runs.

use laneops::{DType, TensorView, TensorViewMut};

use super::{DENSE, WIDTHS};
use crate::CONTEXTS;
use crate::equivalence::{assert_described, assert_equivalent};
use crate::strategies::{Arrangement, Noise};

/// More rows than one kernel interleaves, in one part and in several.
#[test]
fn every_count_of_rows_in_two_rounds() {
    for ways in 9..=21 {
        for sizes in [[ways, 67], [267, ways], [ways, 1001], [1001, ways]] {
            let x = DENSE.input(DType::U8, &sizes, Noise::next);
            assert_described(&DENSE, None, |context, out| {
                laneops::permute_copy_out(context, &x.view(), &[1, 0], out)
            });
        }
    }
}

#[test]
fn every_height_of_a_transpose() {
    for dtype in WIDTHS {
        for run_bytes in [16, 24, 32, 40, 56, 64, 72, 120, 200, 256, 1048] {
            for columns in [11, 35] {
                let rows = run_bytes / dtype.size();
                let x = DENSE.input(dtype, &[2, rows, columns], Noise::next);
                assert_equivalent(&DENSE, dtype, &[2, columns, rows], |context, out| {
                    laneops::permute_copy_out(context, &x.view(), &[0, 2, 1], out)
                });
            }
        }
    }
}

#[test]
fn every_length_of_a_moved_run() {
    for run in [3, 16, 40, 64, 65, 100, 129, 192, 255, 256, 300, 320, 1024, 1100, 8191, 8195] {
        let x = DENSE.input(DType::U8, &[64, 3, run], Noise::next);
        assert_equivalent(&DENSE, DType::U8, &[3, 64, run], |context, out| {
            laneops::permute_copy_out(context, &x.view(), &[1, 0, 2], out)
        });
    }
}

/// Whole cache lines on both sides, which stream, with a last tile that overlaps. Runs that lie a
/// multiple of 512 bytes apart go in bursts.
#[test]
fn transposes_of_whole_lines() {
    let sides =
        [[128, 64], [128, 70], [128, 300], [128, 600], [80, 70], [512, 70], [576, 131], [1024, 64]];
    for (dtype, [rows, columns]) in
        WIDTHS.into_iter().flat_map(|dtype| sides.map(|sides| (dtype, sides)))
    {
        let x = DENSE.input(dtype, &[rows, columns], Noise::next);
        assert_equivalent(&DENSE, dtype, &[columns, rows], |context, out| {
            laneops::permute_copy_out(context, &x.view(), &[1, 0], out)
        });
    }
}

/// Attention heads of one or two cache lines, whose streams would collide or would not.
#[test]
fn streamed_runs_in_bursts() {
    for [tokens, heads, len] in [[16, 3, 16], [24, 5, 32], [17, 3, 16], [8, 2, 48]] {
        let x = DENSE.input(DType::F32, &[2, tokens, heads, len], Noise::next);
        assert_equivalent(&DENSE, DType::F32, &[2, heads, tokens, len], |context, out| {
            laneops::permute_copy_out(context, &x.view(), &[0, 2, 1, 3], out)
        });
    }
}

/// Sides of several tiles with a shorter last one, from one loop or from two, and rows that evict
/// each other or do not.
#[test]
fn transposes_of_several_tiles() {
    for dtype in WIDTHS {
        for [rows, columns] in [[70, 1030], [1030, 70], [65, 1024], [530, 515]] {
            let x = DENSE.input(dtype, &[rows, columns], Noise::next);
            assert_equivalent(&DENSE, dtype, &[columns, rows], |context, out| {
                laneops::permute_copy_out(context, &x.view(), &[1, 0], out)
            });
        }
        for [a, b, c] in [[3, 401, 67], [67, 401, 3], [13, 43, 65]] {
            let x = DENSE.input(dtype, &[a, b, c], Noise::next);
            assert_equivalent(&DENSE, dtype, &[c, b, a], |context, out| {
                laneops::permute_copy_out(context, &x.view(), &[2, 1, 0], out)
            });
        }
    }
}

/// Quarter turns and plain transposes, with pixels of each size and sides of ragged tiles.
#[test]
fn every_way_to_turn_an_image() {
    for (pixel, layout) in
        [1, 2, 3, 4, 8].into_iter().flat_map(|n| Arrangement::GUARDED.map(|l| (n, l)))
    {
        for [height, width] in [[8, 8], [7, 40], [9, 23], [128, 64], [67, 530], [530, 21]] {
            let x = layout.input(DType::U8, &[height, width, pixel], Noise::next);
            let x = x.view().permute(&[1, 0, 2]).unwrap();
            for dims in [&[][..], &[0], &[1], &[0, 1]] {
                assert_equivalent(&layout, DType::U8, x.sizes(), |context, out| {
                    laneops::flip_out(context, &x, dims, out)
                });
            }
        }
    }
}

/// More rows than one kernel interleaves.
#[test]
fn every_number_of_interleaved_rows() {
    for (dtype, rows) in
        [DType::U8, DType::F16].into_iter().flat_map(|dtype| (9..33).map(move |rows| (dtype, rows)))
    {
        let x = DENSE.input(dtype, &[rows, 1001], Noise::next);
        assert_equivalent(&DENSE, dtype, &[1001, rows], |context, out| {
            laneops::permute_copy_out(context, &x.view(), &[1, 0], out)
        });
    }
}

#[test]
fn outputs_whose_dims_interleave() {
    let data: Vec<i32> = (0..600).collect();
    let x = TensorView::new(&data, &[20, 30]).unwrap();
    for context in CONTEXTS.iter() {
        let mut buffer = vec![-1; 1200];
        let mut out = TensorViewMut::strided(&mut buffer, &[30, 20], &[20, 31], 0).unwrap();
        laneops::permute_copy_out(context, &x, &[1, 0], &mut out).unwrap();
        assert!((0..600).all(|i| buffer[i % 30 * 20 + i / 30 * 31] == i as i32), "{context:?}");
        assert_eq!(buffer.iter().filter(|&&element| element == -1).count(), 600);
    }
}
