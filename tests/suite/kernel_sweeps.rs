//! Sizes on each side of every choice between loops, which chance alone might miss.

use laneops::{Backend, DType, TensorView, TensorViewMut};
use proptest::strategy::{Strategy, ValueTree};

use crate::CONTEXTS;
use crate::equivalence::{Reduction, assert_equivalent, check_reduction};
use crate::strategies::{Arrangement, Noise, arrangement};

const WIDTHS: [DType; 4] = [DType::U8, DType::F16, DType::F32, DType::I64];
const DENSE: Arrangement = Arrangement::DENSE[0];

/// Draws each arrangement in turn from a fixed seed, for the tests that sweep a range.
fn arrangements() -> impl FnMut() -> Arrangement {
    let mut runner = proptest::test_runner::TestRunner::deterministic();
    move || arrangement().new_tree(&mut runner).unwrap().current()
}

/// Rows shorter than a block, than a vector and than two, and long ones.
#[test]
fn every_width_and_factor() {
    for dtype in WIDTHS {
        let [block, ends, pair] = [16, 24, 56].map(|bytes| bytes / dtype.size());
        let images = [(40, 7), (5, block), (2, ends), (2, pair), (2, 67), (2, 256), (2, 263)];
        for (side, (height, width)) in (2..=8).flat_map(|side| images.map(|image| (side, image))) {
            for layout in Arrangement::DENSE {
                let (deep, wide) =
                    ([1, 3 * side * side, height, width], [1, 3, height * side, width * side]);
                let (x, y) = (
                    layout.input(dtype, &deep, Noise::next),
                    layout.input(dtype, &wide, Noise::next),
                );
                assert_equivalent(&layout, dtype, &wide, |context, out| {
                    laneops::pixel_shuffle_out(context, &x.view(), side, out)
                });
                assert_equivalent(&layout, dtype, &deep, |context, out| {
                    laneops::pixel_unshuffle_out(context, &y.view(), side, out)
                });
            }
        }
    }
}

#[test]
fn every_height_of_a_transpose() {
    for dtype in WIDTHS {
        for run_bytes in [16, 24, 32, 56, 64, 200, 256, 1048] {
            let (rows, columns) = (run_bytes / dtype.size(), 35);
            let x = DENSE.input(dtype, &[2, rows, columns], Noise::next);
            assert_equivalent(&DENSE, dtype, &[2, columns, rows], |context, out| {
                laneops::permute_copy_out(context, &x.view(), &[0, 2, 1], out)
            });
        }
    }
}

#[test]
fn every_length_of_a_moved_run() {
    for run in [3, 16, 40, 64, 100, 192, 256, 300, 1024, 1100] {
        let x = DENSE.input(DType::U8, &[64, 3, run], Noise::next);
        assert_equivalent(&DENSE, DType::U8, &[3, 64, run], |context, out| {
            laneops::permute_copy_out(context, &x.view(), &[1, 0, 2], out)
        });
    }
}

#[test]
fn every_cast_between_integers() {
    let integers = || DType::ALL.iter().copied().filter(|dtype| !dtype.is_float());
    for (from, to) in integers().flat_map(|from| integers().map(move |to| (from, to))) {
        let x = DENSE.input(from, &[333], Noise::next);
        assert_equivalent(&DENSE, to, &[333], |context, out| {
            laneops::copy_out(context, &x.view(), out)
        });
    }
}

#[test]
fn every_length_of_a_selected_run() {
    for (run, kind) in (1..=17).flat_map(|run| [(run, DType::I32), (run, DType::I64)]) {
        let x = DENSE.input(DType::U8, &[50, run], Noise::next);
        for count in [3, 4, 1031] {
            let index = DENSE.input(kind, &[count], |noise| noise.below(50) as u64);
            assert_equivalent(&DENSE, DType::U8, &[count, run], |context, out| {
                laneops::index_select_out(context, &x.view(), 0, &index.view(), out)
            });
        }
    }
}

#[test]
fn every_length_of_a_repeated_run() {
    for dtype in WIDTHS {
        let x = DENSE.input(dtype, &[600 / dtype.size()], Noise::next);
        for times in
            [9, 16, 31, 64, 72, 104, 128, 248, 256, 296, 4104].map(|bytes| bytes / dtype.size())
        {
            assert_equivalent(&DENSE, dtype, &[x.view().numel() * times], |context, out| {
                laneops::repeat_interleave_out(context, &x.view(), times, None, None, out)
            });
        }
    }
}

/// The mean count picks the stores, from part of a vector to a streamed fill.
#[test]
fn every_mean_count() {
    for most in [1, 2, 3, 7, 15, 40, 200, 20_000] {
        let len = if most > 200 { 5 } else { 300 };
        let counts = DENSE.input(DType::I32, &[len], |noise| noise.below(most + 1) as u64);
        let total = counts.view().to_vec::<i32>().unwrap().iter().sum::<i32>() as usize;
        assert_equivalent(&DENSE, DType::I32, &[total], |context, out| {
            laneops::repeat_indices_out(context, &counts.view(), None, out)
        });
        for dtype in WIDTHS {
            let x = DENSE.input(dtype, &[len], Noise::next);
            assert_equivalent(&DENSE, dtype, &[total], |context, out| {
                laneops::repeat_interleave_out(context, &x.view(), &counts.view(), None, None, out)
            });
        }
    }
}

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

/// Reversed, sliced and broadcast channels, on either side.
#[test]
fn every_view_of_a_few_channels() {
    for (dtype, stored, taken) in WIDTHS.into_iter().flat_map(|dtype| {
        [(4, 3), (4, 1), (3, 2), (2, 1), (3, 3), (9, 5)].map(|(a, b)| (dtype, a, b))
    }) {
        let x = DENSE.input(dtype, &[3, 211, stored], Noise::next);
        let (x, sizes) = (x.view().slice(2, stored - taken..).unwrap(), [3, 211, taken]);
        for layout in Arrangement::DENSE {
            assert_equivalent(&layout, dtype, &sizes, |context, out| {
                laneops::flip_out(context, &x, &[2], out)
            });
            assert_equivalent(&layout, dtype, &[3, 211, stored], |context, out| {
                laneops::copy_out(context, &x.slice(2, ..1)?, out)
            });
            assert_equivalent(&layout, dtype, &[3, 211, stored], |context, out| {
                laneops::copy_out(context, &x, &mut out.view_mut()?.slice(2, ..taken)?)
            });
        }
    }
}

/// Whole cache lines on both sides, which stream, with a last tile that overlaps.
#[test]
fn transposes_of_whole_lines() {
    for (dtype, columns) in
        WIDTHS.into_iter().flat_map(|dtype| [64, 70, 300, 600].map(|columns| (dtype, columns)))
    {
        let x = DENSE.input(dtype, &[128, columns], Noise::next);
        assert_equivalent(&DENSE, dtype, &[columns, 128], |context, out| {
            laneops::permute_copy_out(context, &x.view(), &[1, 0], out)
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

#[test]
fn repeats_of_aligned_rows() {
    let counts = [3i64, 0, 17, 1];
    for len in [256, 352, 1024] {
        let (x, counts) = (
            DENSE.input(DType::U8, &[4, len], Noise::next),
            TensorView::new(&counts, &[4]).unwrap(),
        );
        assert_equivalent(&DENSE, DType::U8, &[21, len], |context, out| {
            laneops::repeat_interleave_out(context, &x.view(), &counts, Some(0), None, out)
        });
    }
}

#[test]
fn repeats_of_long_slices() {
    for len in [32_768, 50_001] {
        let x = DENSE.input(DType::U8, &[2, len], Noise::next);
        assert_equivalent(&DENSE, DType::U8, &[6, len], |context, out| {
            laneops::repeat_interleave_out(context, &x.view(), 3, Some(0), None, out)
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
