//! Sizes on each side of every choice between loops, which chance alone might miss.

use laneops::{Backend, DType, Resize, TensorView, TensorViewMut, ToImage, ToTensor};
use proptest::strategy::{Strategy, ValueTree};

use crate::CONTEXTS;
use crate::equivalence::{Reduction, assert_described, assert_equivalent, check_reduction};
use crate::strategies::{Arrangement, Noise, arrangement, tricky};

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

/// Rows of one group of pixels, of ragged ones, and of several strips. One channel's scale and bias
/// make NaNs.
#[test]
fn every_kind_of_pixel() {
    let (mut arrangement, means) = (arrangements(), [0.4, 0.0, -3.0, f64::INFINITY]);
    let stds = [0.2, -1.0, 1e-300, 7.0];
    for float in [DType::F16, DType::BF16, DType::F32] {
        for (count, width) in (1..=4).flat_map(|count| [64, 99, 576, 601].map(|len| (count, len))) {
            let image = DENSE.input(DType::U8, &[2, 2, width, count], Noise::next);
            let backwards = Vec::from_iter((0..count.min(3)).rev());
            for channels in [None, Some(&backwards[..]), Some(&[count - 1, 0][..])] {
                let taken = channels.map_or(count, <[_]>::len);
                let settings =
                    ToTensor { mean: &means[..taken], std: &stds[..taken], scale: 0.3, channels };
                for layout in [DENSE, Arrangement::DENSE[1], arrangement()] {
                    assert_described(&layout, Some(float), |context, out| {
                        laneops::image_to_tensor_out(context, &image.view(), &settings, out)
                    });
                }
            }
            let view = image.view();
            let planar = view.permute(&[0, 3, 1, 2]).unwrap();
            assert_equivalent(&DENSE, float, planar.sizes(), |context, out| {
                laneops::copy_out(context, &planar, out)
            });
            for upscale in 1..=4 {
                let x = DENSE.input(float, &[count * upscale * upscale, 1, width], tricky(float));
                let channels = (upscale % 2 == 1).then_some(&backwards[..]);
                let taken = channels.map_or(count, <[_]>::len);
                let settings =
                    ToImage { upscale, scale: &stds[..taken], bias: &means[..taken], channels };
                assert_described(&DENSE, Some(DType::U8), |context, out| {
                    laneops::tensor_to_image_out(context, &x.view(), &settings, out)
                });
            }
        }
    }
}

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

/// The mask is staged once for the whole tiles of each item, and again for what is left.
#[test]
fn a_short_mask_over_many_rows() {
    let cases = WIDTHS.into_iter().zip([3, 77, 50, 197]);
    for ((dtype, keys), len) in cases.flat_map(|case| [(case, 1500), (case, 9001)]) {
        let x = DENSE.input(dtype, &[2, len / keys, keys], Noise::next);
        let mask = DENSE.input(DType::Bool, &[2, 1, keys], |noise| noise.below(2) as u64);
        assert_described(&DENSE, None, |context, out| {
            laneops::masked_fill_out(context, &x.view(), &mask.view(), 7, out)
        });
    }
}

/// Rows with the same condition are moved as one, unless there are gaps between them.
#[test]
fn one_condition_for_each_row() {
    for (dtype, len) in WIDTHS.into_iter().zip([300, 1100, 64, 37]) {
        let mut rows = (0u64..).map(|row| row.isqrt() % 2 * (1 + row % 3));
        let mask = DENSE.input(DType::Bool, &[40, 1], |_| rows.next().unwrap());
        let (x, wider) = (
            DENSE.input(dtype, &[40, len], Noise::next),
            DENSE.input(dtype, &[40, len + 1], Noise::next),
        );
        let part = |rows, columns| wider.view().slice(0, rows)?.slice(1, columns);
        for other in [part(0..40, 0..len), part(0..1, 0..len), part(0..40, 0..1), part(0..1, 0..1)]
        {
            assert_described(&DENSE, None, |context, out| {
                laneops::where_out(context, &mask.view(), &x.view(), other.as_ref().unwrap(), out)
            });
        }
    }
}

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

/// Doubles are truncated by way of rounding, which stops working at 2^52.
#[test]
fn doubles_near_each_limit_of_truncation() {
    let powers = [0, 31, 32, 51].map(|exponent| 2f64.powi(exponent));
    let near = powers.into_iter().flat_map(|x| [x - 0.5, x.next_down(), x, x + 0.5, x + 1.5]);
    for last in [2f64.powi(52).next_down(), 2f64.powi(52) + 1.0, 1e19, f64::NAN] {
        let values = Vec::from_iter(near.clone().chain([last]).flat_map(|x| [x, -x]));
        let x = TensorView::new(&values, &[values.len()]).unwrap();
        for to in [DType::I32, DType::I64, DType::I16] {
            assert_equivalent(&DENSE, to, x.sizes(), |c, out| laneops::copy_out(c, &x, out));
        }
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

/// A cast to `i64` goes by way of `i32`, unless a piece has a value that is too large for that.
#[test]
fn a_lone_large_float_is_cast_anywhere() {
    for large in [2f32.powi(31), -2f32.powi(31), -3e9, f32::INFINITY, 2_147_483_520.0] {
        for place in [0, 511, 512, 1599] {
            let mut values = Vec::from_iter((0..1600).map(|i| (i - 800) as f32 * 0.7));
            values[place] = large;
            let x = TensorView::new(&values, &[1600]).unwrap();
            assert_equivalent(&DENSE, DType::I64, &[1600], |c, out| laneops::copy_out(c, &x, out));
        }
    }
}

/// Doubles are clamped only in a group that has one which does not fit an `i32`.
#[test]
fn a_lone_large_double_is_cast_anywhere() {
    let large = [2f64.powi(31), -2f64.powi(31), -3e9, f64::INFINITY, f64::NAN];
    for (large, place) in large.into_iter().flat_map(|x| (0..64).step_by(7).map(move |i| (x, i))) {
        let mut values = Vec::from_iter((-70..70).map(|i| f64::from(i * i * i) * 0.3));
        values[place] = large;
        let x = TensorView::new(&values, &[values.len()]).unwrap();
        for to in [DType::U8, DType::I8, DType::U16, DType::I16, DType::I32] {
            assert_equivalent(&DENSE, to, x.sizes(), |c, out| laneops::copy_out(c, &x, out));
        }
    }
}

/// Without NaNs, `f32`s take a loop of their own, in which the first of two zeros must still win.
#[test]
fn max_pooling_with_a_lone_nan_or_none() {
    let pooling =
        laneops::Pooling { padding: [1, 1], stride: [2, 1], ..laneops::Pooling::square(3) };
    for place in [None, Some(0), Some(777), Some(1799)] {
        let mut noise = Noise(1);
        let mut values = Vec::from_iter((0..1800).map(|_| [0.0, -0.0, -1.0][noise.below(3)]));
        place.into_iter().for_each(|place| values[place] = f32::NAN);
        let x = TensorView::new(&values, &[2, 30, 30]).unwrap();
        assert_described(&DENSE, None, |c, out| laneops::max_pool2d_out(c, &x, &pooling, out));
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

/// Such a fill may be one string instruction, which starts in the middle of an element.
#[test]
fn fills_beyond_a_cores_caches() {
    let (len, value) = ((1 << 17) + 3, 0x0102_0304_0506_0708_i64);
    for context in CONTEXTS.iter() {
        let mut bytes = vec![0xee_u8; 8 * len + 64];
        for start in [0, 3, 8] {
            bytes.fill(0xee);
            let (before, rest) = bytes.split_at_mut(start);
            let (filled, after) = rest.split_at_mut(8 * len);
            let mut out = TensorViewMut::from_bytes(filled, DType::I64, &[len], &[1], 0).unwrap();
            laneops::full_out(context, &[len], value, &mut out).unwrap();
            assert!(filled.as_chunks().0.iter().all(|&word| i64::from_le_bytes(word) == value));
            assert!(before.iter().chain(&*after).all(|&byte| byte == 0xee));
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

/// Tables whose windows are moved side by side, and their near misses. Rows of 256 pixels end on a
/// whole tile, where a window that reached too far would meet a guard page.
#[test]
fn every_way_to_mirror_or_drop_channels() {
    let pixels = [(3, 3), (4, 3), (5, 3), (6, 6), (7, 6), (8, 6), (9, 9), (10, 9), (5, 5)];
    for (dtype, (stored, taken)) in WIDTHS.into_iter().flat_map(|dtype| pixels.map(|p| (dtype, p)))
    {
        for (layout, width) in Arrangement::GUARDED.into_iter().flat_map(|l| [(l, 256), (l, 301)]) {
            let x = layout.input(dtype, &[3, width, stored], Noise::next);
            for channels in [0..taken, stored - taken..stored] {
                let x = x.view().slice(2, channels).unwrap();
                for dims in [&[][..], &[1], &[2], &[0, 1], &[1, 2]] {
                    assert_equivalent(&layout, dtype, x.sizes(), |context, out| {
                        laneops::flip_out(context, &x, dims, out)
                    });
                }
            }
        }
    }
}

/// Rows of whole tiles, and rows in two halves that overlap by any amount, for each small table.
#[test]
fn every_width_of_a_cropped_image() {
    let channels = [(1, 1), (2, 1), (3, 1), (4, 1), (3, 3), (4, 3)];
    for (width, (stored, taken)) in (60..=161).flat_map(|width| channels.map(|c| (width, c))) {
        let layout = Arrangement::GUARDED[width % Arrangement::GUARDED.len()];
        let x = layout.input(DType::U8, &[17, width + 3, stored], Noise::next);
        let x = x.view().slice(1, 3..).unwrap().slice(2, stored - taken..).unwrap();
        for dims in [[1], [2]] {
            assert_equivalent(&layout, DType::U8, x.sizes(), |context, out| {
                laneops::flip_out(context, &x, &dims, out)
            });
        }
        assert_equivalent(&layout, DType::U8, &[17, width, 3], |context, out| {
            laneops::copy_out(context, &x, out)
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
