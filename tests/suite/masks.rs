//! Comparisons, selections and pooling.

use laneops::{
    Context, DType, ErrorKind, Operand, Pooling, Result, Scalar, TensorView, TensorViewMut, shape,
};
use proptest::prelude::*;

use crate::equivalence::{assert_described, assert_equivalent};
use crate::semantics::refused;
use crate::strategies::*;
use crate::{CONTEXTS, on};

fn compare(
    which: u8,
    c: &Context,
    x: &TensorView<'_>,
    other: Operand<'_>,
    out: &mut TensorViewMut<'_>,
) -> Result<()> {
    match which % 6 {
        0 => laneops::eq_out(c, x, other, out),
        1 => laneops::ne_out(c, x, other, out),
        2 => laneops::lt_out(c, x, other, out),
        3 => laneops::le_out(c, x, other, out),
        4 => laneops::gt_out(c, x, other, out),
        _ => laneops::ge_out(c, x, other, out),
    }
}

fn number(noise: &mut Noise) -> Scalar {
    match noise.below(5) {
        0 => Scalar::Bool(noise.below(2) == 0),
        1 => Scalar::from(tricky(DType::U64)(noise)),
        2 => Scalar::Int(tricky(DType::I64)(noise) as i64),
        _ => Scalar::Float(f64::from_bits(tricky(DType::F64)(noise))),
    }
}

/// A bool byte may hold any value.
fn truth(noise: &mut Noise) -> u64 {
    noise.next() * (noise.next() & 1)
}

fn pooling() -> impl Strategy<Value = Pooling> {
    let along = || {
        (
            prop_oneof![9 => 1..4usize, 1 => 1..20usize],
            1..4usize,
            0..9usize,
            prop_oneof![3 => Just(1), 1 => 1..4usize],
        )
    };
    (along(), along(), any::<bool>()).prop_map(|(h, w, ceil_mode)| Pooling {
        kernel_size: [h.0, w.0],
        stride: [h.1, w.1],
        padding: [h.2.min(h.0 / 2), w.2.min(w.0 / 2)],
        dilation: [h.3, w.3],
        ceil_mode,
    })
}

pub fn check_pooling(x: &TensorView<'_>, pooling: &Pooling, out: &Arrangement) {
    let Ok(result) = shape::of(None, |out| laneops::max_pool2d_out(&CONTEXTS[0], x, pooling, out))
    else {
        return refused(laneops::max_pool2d(&CONTEXTS[0], x, pooling), ErrorKind::Shape, "x: has");
    };
    let values = laneops::max_pool2d(&on(laneops::Backend::Scalar), x, pooling).unwrap();
    assert_described(out, None, |context, out| laneops::max_pool2d_out(context, x, pooling, out));
    assert_equivalent(out, DType::I64, result.sizes(), |context, indices| {
        let mut own = laneops::empty_like(context, &values, None)?;
        laneops::max_pool2d_with_indices_out(context, x, pooling, &mut own, indices)?;
        assert!(own.as_bytes() == values.as_bytes());
        Ok(())
    });
}

proptest! {
    #![proptest_config(config())]

    #[test]
    fn compare_tensors(
        which: u8, dtype in dtype(), sizes in sizes(12_000), seeds: [u64; 2], a in arrangement(),
        b in arrangement(), out in arrangement()
    ) {
        let a = a.input(dtype, &broadcastable(&sizes, seeds[0]), tricky(dtype));
        let b = b.input(dtype, &broadcastable(&sizes, seeds[1]), tricky(dtype));
        let (a, b) = (a.view(), b.view());
        assert_described(&out, None, |context, out| match which % 9 {
            6 => laneops::logical_and_out(context, &a, &b, out),
            7 => laneops::logical_or_out(context, &a, &b, out),
            8 => laneops::logical_not_out(context, &a, out),
            _ => compare(which % 9, context, &a, (&b).into(), out),
        });
    }

    #[test]
    fn compare_with_a_number(
        which: u8, dtype in dtype(), sizes in sizes(12_000), seed: u64, x in arrangement(),
        out in arrangement()
    ) {
        let (x, other) = (x.input(dtype, &sizes, tricky(dtype)), number(&mut Noise(seed)));
        assert_described(&out, None, |context, out| {
            compare(which, context, &x.view(), other.into(), out)
        });
    }

    #[test]
    fn select(
        dtype in movable_dtype(), sizes in sizes(12_000), seeds: [u64; 3], mask in arrangement(),
        a in arrangement(), b in arrangement(), out in arrangement()
    ) {
        let mask = mask.input(DType::Bool, &broadcastable(&sizes, seeds[0]), truth);
        let a = a.input(dtype, &broadcastable(&sizes, seeds[1]), Noise::next);
        let b = b.input(dtype, &broadcastable(&sizes, seeds[2]), Noise::next);
        assert_described(&out, None, |context, out| match seeds[0] >> 62 {
            0 => laneops::masked_fill_out(
                context, &a.view(), &mask.view(), u8::from(!dtype.is_float8()), out
            ),
            _ => laneops::where_out(context, &mask.view(), &a.view(), &b.view(), out),
        });
    }

    #[test]
    fn max_pool(
        dtype in dtype().prop_filter("numbers", |&dtype| dtype != DType::Bool),
        pooling in pooling(), n in 0..3usize, c in length(), h in 1..24usize, w in length(),
        x in arrangement(), out in arrangement()
    ) {
        let sizes = limit(vec![n, c, h, w], 5000);
        check_pooling(
            &x.input(dtype, &sizes[usize::from(n == 0)..], tricky(dtype)).view(),
            &pooling,
            &out,
        );
    }
}

#[test]
fn pooling_of_many_tiles_and_of_windows_past_any_batch() {
    let windows = [
        ([3, 3], [2, 2], [1, 1], [1, 1]),
        ([2, 300], [1, 7], [1, 150], [1, 1]),
        ([17, 17], [5, 9], [8, 8], [1, 1]),
        ([2, 2], [1, 1], [1, 1], [30, 400]),
    ];
    for (arrangement, dtype) in Arrangement::DENSE.iter().zip([DType::F32, DType::F16]) {
        let x = arrangement.input(dtype, &[1, 9, 32, 420], tricky(dtype));
        for (kernel_size, stride, padding, dilation) in windows {
            let pooling = Pooling { kernel_size, stride, padding, dilation, ceil_mode: true };
            let x = x.view().slice(2, ..if kernel_size[1] == 300 { 2 } else { 32 }).unwrap();
            check_pooling(&x, &pooling, arrangement);
        }
    }
}

/// Random arrangements are seldom dense on both sides, which pooling in place needs.
#[test]
fn pooling_in_place_of_every_width_and_at_every_edge() {
    let windows = [
        ([3, 3], [2, 2], [1, 1], [1, 1]),
        ([2, 2], [2, 2], [0, 0], [1, 1]),
        ([5, 5], [1, 1], [2, 2], [1, 1]),
        ([2, 4], [1, 3], [1, 2], [3, 2]),
    ];
    for dtype in [DType::U8, DType::BF16, DType::F32, DType::I32, DType::F64, DType::I64] {
        // The longest rows need several tables, and the channels end in the middle of a vector.
        for (layout, sizes) in [(0, [2, 2, 5, 23]), (0, [1, 1, 4, 1700]), (1, [2, 70, 4, 7])] {
            let layout = &Arrangement::DENSE[layout];
            let x = layout.input(dtype, &sizes, tricky(dtype));
            for (kernel_size, stride, padding, dilation) in windows {
                let pooling = Pooling { kernel_size, stride, padding, dilation, ceil_mode: true };
                check_pooling(&x.view(), &pooling, layout);
            }
        }
    }
}

/// The index within a window must fit a lane, which for the second width it does not.
#[test]
fn pooling_of_narrow_channels_in_rows_far_apart() {
    for width in [32_767, 70_000] {
        let layout = &Arrangement::DENSE[1];
        let x = layout.input(DType::F16, &[1, 32, 2, width], tricky(DType::F16));
        check_pooling(&x.view(), &Pooling { stride: [1, 999], ..Pooling::square(2) }, layout);
    }
}

#[test]
fn every_comparison_with_every_kind_of_number() {
    let (dense, noise) = (Arrangement::DENSE[0], &mut Noise(1));
    for &dtype in DType::ALL {
        let x = dense.input(dtype, &[200], tricky(dtype));
        for which in 0..90 {
            let other = number(noise);
            assert_described(&dense, None, |context, out| {
                compare(which, context, &x.view(), other.into(), out)
            });
        }
    }
}

#[test]
fn pooling_of_many_taps_and_tiles_and_of_nothing_but_the_lowest_value() {
    let usual = Pooling { stride: [2; 2], padding: [1; 2], ..Pooling::square(3) };
    for layout in Arrangement::DENSE {
        let rarely_above_zero = |noise: &mut Noise| noise.below(600).saturating_sub(597) as u64;
        check_pooling(
            &layout.input(DType::U8, &[1, 2, 21, 40], rarely_above_zero).view(),
            &Pooling { stride: [1; 2], ..Pooling::square(19) },
            &layout,
        );
        check_pooling(
            &layout.input(DType::F32, &[2, 17, 21, 30], tricky(DType::F32)).view(),
            &usual,
            &layout,
        );
        check_pooling(
            &layout.input(DType::F16, &[1, 40, 5, 5], |_| 0xfc00).view(),
            &usual,
            &layout,
        );
        check_pooling(
            &layout.input(DType::F32, &[1, 20, 5, 40], |_| 0xff80_0000).view(),
            &usual,
            &layout,
        );
    }
}

#[test]
fn known_values_and_errors() -> Result<()> {
    let x = TensorView::new(&[-0.0f32, f32::NAN, 0.1, f32::NAN], &[1, 2, 2])?;
    let (bytes, flags) =
        (TensorView::new(&[0u8, 1, 255], &[3])?, TensorView::new(&[true, false], &[2])?);
    for c in CONTEXTS.iter() {
        assert_eq!(laneops::eq(c, &x, 0)?.as_slice::<bool>()?, [true, false, false, false]);
        assert_eq!(laneops::ge(c, &x, 0.1)?.as_slice::<bool>()?, [false, false, true, false]);
        assert_eq!(laneops::ne(c, &x, &x)?.as_slice::<bool>()?, [false, true, false, true]);
        assert_eq!(laneops::gt(c, &bytes, 0.5)?.as_slice::<bool>()?, [false, true, true]);
        assert_eq!(
            laneops::max_pool2d_with_indices(c, &x, &Pooling::square(2))?.1.as_slice::<i64>()?,
            [3]
        );
        assert_eq!(laneops::where_(c, &flags, 1, 2.5)?.as_slice::<f32>()?, [1.0, 2.5]);
    }
    let c = &CONTEXTS[0];
    refused(laneops::lt(c, &x, &flags), ErrorKind::DType, "`copy`");
    refused(laneops::where_(c, &flags, &bytes, 0), ErrorKind::Shape, "a: has sizes [3]");
    refused(laneops::where_(c, &x, 1, 0), ErrorKind::DType, "condition");
    refused(laneops::masked_fill(c, &bytes, &bytes, 256), ErrorKind::Overflow, "256");
    refused(
        laneops::max_pool2d(c, &x, &Pooling { padding: [2, 0], ..Pooling::square(2) }),
        ErrorKind::InvalidArgument,
        "padding",
    );
    refused(
        laneops::max_pool2d(c, &x, &Pooling::square(usize::MAX)),
        ErrorKind::InvalidArgument,
        "kernel_size",
    );
    let (mut values, mut indices) =
        (laneops::ones(c, &[4], DType::F32)?, laneops::ones(c, &[4], DType::I32)?);
    refused(
        laneops::max_pool2d_with_indices_out(c, &x, &Pooling::square(2), &mut values, &mut indices),
        ErrorKind::DType,
        "i64",
    );
    assert_eq!(values.as_slice::<f32>()?, [1.0; 4]);
    Ok(())
}
