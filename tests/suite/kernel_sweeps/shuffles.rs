//! Shuffles, mirrors and other moves of a few channels.

use laneops::DType;

use super::{DENSE, WIDTHS, arrangements};
use crate::equivalence::{assert_described, assert_equivalent};
use crate::strategies::{Arrangement, Noise};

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

/// Runs from one window to four that are stored as whole blocks, in rows with gaps and without.
#[test]
fn every_short_run_that_overruns() {
    let images = (2..=5).flat_map(|side| (2..=4).map(move |channels| (side, channels)));
    for (dtype, (side, channels)) in images.flat_map(|image| WIDTHS.map(|dtype| (dtype, image))) {
        for ((height, width), layout) in
            [(14, 9), (3, 203)].into_iter().flat_map(|size| Arrangement::GUARDED.map(|l| (size, l)))
        {
            let x = layout.input(dtype, &[height, width + 1, channels, side, side], Noise::next);
            for x in [x.view(), x.view().slice(1, 1..).unwrap()] {
                assert_described(&layout, None, |context, out| {
                    laneops::permute_copy_out(context, &x, &[0, 3, 1, 4, 2], out)
                });
            }
            let points = layout.input(dtype, &[height * width, channels], Noise::next);
            assert_described(&layout, None, |context, out| {
                laneops::repeat_interleave_out(
                    context,
                    &points.view(),
                    2 * side + 1,
                    Some(0),
                    None,
                    out,
                )
            });
        }
    }
}

/// Any order of one long dim and a few short ones, with any gaps on either side.
#[test]
fn many_orders_of_short_dims() {
    let (mut arrangement, mut noise) = (arrangements(), Noise(7));
    for dtype in WIDTHS.into_iter().cycle().take(200) {
        let sizes =
            [60 + noise.below(60), 2 + noise.below(4), 2 + noise.below(4), 2 + noise.below(6)];
        let mut dims = [0, 1, 2, 3];
        (1..4).for_each(|last| dims.swap(last, noise.below(last + 1)));
        let layouts = [Arrangement::GUARDED[0], Arrangement::GUARDED[1], arrangement()];
        let x = layouts[noise.below(3)].input(dtype, &sizes, Noise::next);
        assert_described(&layouts[noise.below(3)], None, |context, out| {
            laneops::permute_copy_out(context, &x.view(), &dims, out)
        });
    }
}
