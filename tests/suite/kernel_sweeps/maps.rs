//! Casts, images, masks and pooling.

use laneops::{DType, Pooling, TensorView, ToImage, ToTensor};

use super::{DENSE, WIDTHS, arrangements};
use crate::equivalence::{assert_described, assert_equivalent};
use crate::masks::check_pooling;
use crate::strategies::{Arrangement, Noise, tricky};

const FLOATS: [DType; 3] = [DType::F16, DType::BF16, DType::F32];

/// Rows of one group of pixels, of ragged ones, and of several strips. One channel's scale and bias
/// make NaNs.
#[test]
fn every_kind_of_pixel() {
    let (mut arrangement, means) = (arrangements(), [0.4, 0.0, -3.0, f64::INFINITY]);
    let stds = [0.2, -1.0, 1e-300, 7.0];
    for float in FLOATS {
        for (count, width) in
            (1..=4).flat_map(|count| [17, 32, 49, 64, 99, 576, 601].map(|len| (count, len)))
        {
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
                for bias in [&means[..taken], &[0.0]] {
                    let settings = ToImage { upscale, scale: &stds[..taken], bias, channels };
                    assert_described(&DENSE, Some(DType::U8), |context, out| {
                        laneops::tensor_to_image_out(context, &x.view(), &settings, out)
                    });
                }
            }
        }
    }
}

/// A window that reached past the channels that a view holds would meet a guard page.
#[test]
fn every_view_of_some_channels_of_pixels() {
    let (mean, std) = ([0.4, 0.0, -3.0, 0.9], [0.2, -1.0, 5.0, 7.0]);
    let held = (1..=4).flat_map(|stored| (1..=stored).map(move |count| (stored, count)));
    for ((stored, count), width) in held.flat_map(|held| [17, 32, 77, 1400].map(|len| (held, len)))
    {
        let settings = ToTensor { mean: &mean[..count], std: &std[..count], ..ToTensor::default() };
        let [before, after] = Arrangement::GUARDED;
        for (layout, channels) in [(before, stored - count..stored), (after, 0..count)] {
            for reversed in [&[][..], &[1], &[2], &[0, 1, 2]] {
                let image = layout.input(DType::U8, &[2, width, stored], Noise::next);
                let image = reversed.iter().fold(image, |image, &dim| image.reversed(dim));
                let image = image.view().slice(2, channels.clone()).unwrap();
                for (float, out) in
                    FLOATS.into_iter().flat_map(|f| Arrangement::DENSE.map(|o| (f, o)))
                {
                    assert_described(&out, Some(float), |context, out| {
                        laneops::image_to_tensor_out(context, &image, &settings, out)
                    });
                }
            }
        }
    }
}

/// From 256 to 512 a `bf16` holds only even integers, so every odd one is a tie.
#[test]
fn ties_in_any_one_channel_round_to_even() {
    let bytes = Vec::from_iter((0..3 * 3072).map(|index| (index / 3) as u8));
    let image = TensorView::new(&bytes, &[1, 3072, 3]).unwrap();
    for (channel, layout) in (0..3).flat_map(|c| Arrangement::DENSE.map(|layout| (c, layout))) {
        let mut mean = [0.0; 3];
        mean[channel] = -256.0;
        let settings = ToTensor { mean: &mean, scale: 1.0, ..ToTensor::default() };
        assert_described(&layout, Some(DType::BF16), |context, out| {
            laneops::image_to_tensor_out(context, &image, &settings, out)
        });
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
    let pooling = Pooling { padding: [1, 1], stride: [2, 1], ..Pooling::square(3) };
    for place in [None, Some(0), Some(777), Some(1799)] {
        let mut noise = Noise(1);
        let mut values = Vec::from_iter((0..1800).map(|_| [0.0, -0.0, -1.0][noise.below(3)]));
        place.into_iter().for_each(|place| values[place] = f32::NAN);
        let x = TensorView::new(&values, &[2, 30, 30]).unwrap();
        assert_described(&DENSE, None, |c, out| laneops::max_pool2d_out(c, &x, &pooling, out));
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

/// The channels' numbers are staged once for several tiles of pixels, which are staged too.
#[test]
fn long_rows_of_channels_last_pixels() {
    let (numbers, channels_last) = ([0.4, -3.0, 0.7], Arrangement::DENSE[1]);
    for (count, width) in [(3, 2731), (4, 3000), (3, 9001)] {
        let (image, channels) =
            (DENSE.input(DType::I8, &[2, 2, width, count], Noise::next), Some(&[2, 1, 0][..]));
        let settings = ToTensor { mean: &numbers, std: &numbers, scale: 0.3, channels };
        assert_described(&channels_last, Some(DType::F16), |context, out| {
            laneops::image_to_tensor_out(context, &image.view(), &settings, out)
        });
        let x = channels_last.input(DType::F32, &[1, count, 2, width], tricky(DType::F32));
        let settings = ToImage { upscale: 1, scale: &numbers, bias: &numbers, channels };
        assert_described(&DENSE, Some(DType::U8), |context, out| {
            laneops::tensor_to_image_out(context, &x.view(), &settings, out)
        });
    }
}

/// Rows of one vector of windows to three, whose ends reach into the padding in every way.
#[test]
fn every_row_that_max_pooling_halves() {
    for dtype in [DType::U8, DType::I8, DType::BF16, DType::F32, DType::I32, DType::F64] {
        let around =
            |vectors: usize| (64 * vectors / dtype.size()) - 2..=64 * vectors / dtype.size() + 2;
        for width in [around(1), around(2), around(3)].into_iter().flatten().chain([4, 9, 17, 33]) {
            let layout = Arrangement::GUARDED[width / 2 % 2];
            let x = layout.input(dtype, &[2, 4, width], tricky(dtype));
            for (kernel, padding) in [(2, 0), (2, 1), (3, 0), (3, 1)] {
                for ceil_mode in [false, true] {
                    let (stride, padding) = ([2, 2], [padding; 2]);
                    let pooling = Pooling { stride, padding, ceil_mode, ..Pooling::square(kernel) };
                    check_pooling(&x.view(), &pooling, &layout);
                }
            }
        }
    }
}
