//! Copies, casts and images: every backend against the reference, and the reference against known
//! values.

use laneops::{Backend, Context, DType, ErrorKind, TensorView, TensorViewMut, ToImage, ToTensor};
use proptest::prelude::*;

use crate::equivalence::{assert_described, assert_equivalent};
use crate::semantics::refused;
use crate::strategies::*;
use crate::{CONTEXTS, on};

/// Some of `count` channels, or `None` for all, and a number for each that is taken or one for all.
fn channels(count: usize, noise: &mut Noise) -> (Option<Vec<usize>>, [Vec<f64>; 2]) {
    let picks = match noise.below(4) {
        0 => Some((0..count.min(3)).rev().collect()),
        1 => Some((0..1 + noise.below(5)).map(|_| noise.below(count)).collect::<Vec<_>>()),
        _ => None,
    };
    let taken = picks.as_ref().map_or(count, Vec::len);
    let lens = [0; 2].map(|_| if noise.below(3) == 0 { 1 } else { taken });
    (picks, lens.map(|len| (0..len).map(|_| 0.1 + noise.below(2000) as f64 / 7.0).collect()))
}

fn image_dtypes() -> impl Strategy<Value = (DType, DType)> {
    let floats = proptest::sample::select(&[DType::F32, DType::F16, DType::BF16][..]);
    prop_oneof![3 => (Just(DType::U8), floats), 1 => (dtype(), dtype())]
}

proptest! {
    #![proptest_config(config())]

    #[test]
    fn copy(
        from in dtype(), to in prop::option::of(dtype()), sizes in sizes(20_000), seed: u64,
        x in arrangement(), out in arrangement()
    ) {
        let x = x.input(from, &broadcastable(&sizes, seed), tricky(from));
        assert_equivalent(&out, to.unwrap_or(from), &sizes, |context, out| {
            laneops::copy_out(context, &x.view(), out)
        });
    }

    #[test]
    fn flip(
        dtype in movable_dtype(), sizes in sizes(30_000), flipped: u32, x in arrangement(),
        out in arrangement()
    ) {
        let dims: Vec<_> =
            (0..sizes.len() as isize).filter(|dim| flipped >> dim & 1 == 1).collect();
        let x = x.input(dtype, &sizes, Noise::next);
        assert_described(&out, None, |context, out| {
            laneops::flip_out(context, &x.view(), &dims, out)
        });
    }

    #[test]
    fn convert(
        from in dtype(), to in dtype(), sizes in sizes(12_000), seeds: [u64; 2], x in arrangement(),
        others in arrangement(), out in arrangement()
    ) {
        let [scale, bias] = seeds
            .map(|seed| others.input(DType::F32, &broadcastable(&sizes, seed), tricky(DType::F32)));
        let x = x.input(from, &sizes, tricky(from));
        assert_described(&out, Some(to), |context, out| {
            laneops::convert_out(context, &x.view(), &scale.view(), &bias.view(), out)
        });
    }

    #[test]
    fn image_to_tensor(
        (from, to) in image_dtypes(), n in 1..3usize, h in length(), w in length(),
        c in prop_oneof![5 => 1..5usize, 1 => 1..80usize], seed: u64, x in arrangement(),
        out in arrangement()
    ) {
        let (picks, [mean, std]) = channels(c, &mut Noise(seed));
        let x = x.input(from, &[limit(vec![n, h, w], 20_000 / c), vec![c]].concat(), tricky(from));
        let settings = ToTensor { mean: &mean, std: &std, scale: 0.3, channels: picks.as_deref() };
        assert_described(&out, Some(to), |context, out| {
            laneops::image_to_tensor_out(context, &x.view(), &settings, out)
        });
    }

    #[test]
    fn tensor_to_image(
        (to, from) in image_dtypes(), r in 1..5usize, c in 1..5usize, h in length(), w in length(),
        seed: u64, x in arrangement(), out in arrangement()
    ) {
        let (picks, [scale, bias]) = channels(c, &mut Noise(seed));
        let x = x.input(
            from,
            &[vec![1, c * r * r], limit(vec![h.min(9), w], 20_000 / (c * r * r))].concat(),
            tricky(from),
        );
        let settings =
            ToImage { upscale: r, scale: &scale, bias: &bias, channels: picks.as_deref() };
        assert_described(&out, Some(to), |context, out| {
            laneops::tensor_to_image_out(context, &x.view(), &settings, out)
        });
    }
}

#[test]
fn every_pair_of_dtypes() {
    let dense = Arrangement::DENSE[0];
    for (&from, &to) in
        DType::ALL.iter().flat_map(|from| DType::ALL.iter().map(move |to| (from, to)))
    {
        let x = dense.input(from, &[1100], tricky(from));
        assert_equivalent(&dense, to, &[1100], |context, out| {
            laneops::copy_out(context, &x.view(), out)
        });
        assert_equivalent(&dense, to, &[1100], |context, out| {
            laneops::convert_out(context, &x.view(), 1, 0, out)
        });
    }
}

/// Elements this far apart are cast one at a time, for the pairs that have such a loop.
#[test]
fn casts_of_elements_far_apart() {
    const LEN: usize = 259;
    let dtypes = [DType::U8, DType::I32, DType::I64, DType::F32, DType::F64];
    let first = |step: isize| step.min(0).unsigned_abs() * (LEN - 1);
    for (from, to) in dtypes.into_iter().flat_map(|from| dtypes.map(|to| (from, to))) {
        let memory = Arrangement::DENSE[0].input(from, &[17 * LEN], tricky(from));
        for (read, written) in [(17, 1), (-17, 1), (1, 2), (2, -5), (0, 5)] {
            let x =
                TensorView::from_bytes(&memory.buffer, from, &[LEN], &[read], first(read)).unwrap();
            let cast = |context: &Context| {
                let mut bytes = vec![0xee; 5 * LEN * to.size()];
                let out =
                    TensorViewMut::from_bytes(&mut bytes, to, &[LEN], &[written], first(written));
                laneops::copy_out(context, &x, &mut out.unwrap()).unwrap();
                bytes
            };
            let expected = cast(&on(Backend::Scalar));
            for context in CONTEXTS.iter() {
                assert!(
                    cast(context) == expected,
                    "{from} by {read} to {to} by {written}: {context:?}"
                );
            }
        }
    }
}

#[test]
fn every_half_precision_value() {
    let bits: Vec<u16> = (0..=u16::MAX).collect();
    for half in [DType::F16, DType::BF16] {
        let x = TensorView::from_bytes(bytemuck::cast_slice(&bits), half, &[bits.len()], &[1], 0)
            .unwrap();
        for to in [DType::F32, DType::F16, DType::BF16] {
            assert_equivalent(&Arrangement::DENSE[0], to, x.sizes(), |context, out| {
                laneops::copy_out(context, &x, out)
            });
        }
    }
}

#[test]
fn casts_give_the_documented_values() -> laneops::Result<()> {
    let x = TensorView::new(&[-1.9f32, 0.5, 2.5, 3e9, f32::NEG_INFINITY, -f32::NAN], &[6])?;
    for c in CONTEXTS.iter() {
        assert_eq!(
            laneops::copy(c, &x, Some(DType::I32))?.as_slice::<i32>()?,
            [-1, 0, 2, i32::MAX, i32::MIN, 0]
        );
        assert_eq!(
            laneops::convert(c, &x, DType::I8, 1, 0)?.as_slice::<i8>()?,
            [-2, 0, 2, 127, -128, 0]
        );
        assert_eq!(
            laneops::copy(c, &x, Some(DType::F16))?.as_bytes()?[6..],
            [0, 0x7c, 0, 0xfc, 0, 0x7e]
        );
        assert_eq!(
            laneops::copy(c, &x, None)?.as_slice::<f32>()?[5].to_bits(),
            (-f32::NAN).to_bits()
        );
        let wide = TensorView::new(&[(1i64 << 60) + (1 << 36) + 1, -1], &[2])?;
        assert_eq!(
            laneops::copy(c, &wide, Some(DType::F32))?.as_slice::<f32>()?[0] as i64,
            (1 << 60) + (1 << 37)
        );
        assert_eq!(laneops::copy(c, &wide, Some(DType::U8))?.as_slice::<u8>()?, [1, 255]);
    }
    Ok(())
}

#[test]
fn an_elementwise_operator_may_write_the_view_that_it_reads() -> laneops::Result<()> {
    for c in CONTEXTS.iter() {
        let mut memory: Vec<f32> = (0..9001u16).map(f32::from).collect();
        let start = memory.as_mut_ptr().cast::<u8>();
        // SAFETY: the views lie in `memory`, and are only passed to the same calls.
        let (x, shifted, mut out) = unsafe {
            let view = |start| TensorView::from_raw_parts(start, DType::F32, &[9000], None);
            (
                view(start)?,
                view(start.add(4))?,
                TensorViewMut::from_raw_parts(start, DType::F32, &[9000], None)?,
            )
        };
        laneops::convert_out(c, &x, 2, 1, &mut out)?;
        laneops::copy_out(c, &x, &mut out)?;
        refused(laneops::convert_out(c, &shifted, 2, 1, &mut out), ErrorKind::Overlap, "overlaps");
        refused(laneops::flip_out(c, &x, &[0], &mut out), ErrorKind::Overlap, "overlaps");
        assert!((0..9000).all(|i| memory[i] == (2 * i + 1) as f32), "{c:?}");
    }
    Ok(())
}

#[test]
fn bad_arguments_are_named() -> laneops::Result<()> {
    let (c, image) = (&CONTEXTS[0], TensorView::new(&[0u8; 12], &[2, 2, 3])?);
    let to_tensor = |settings| laneops::image_to_tensor(c, &image, &settings, DType::F32);
    refused(
        to_tensor(ToTensor { std: &[1.0, 0.0, 1.0], ..ToTensor::default() }),
        ErrorKind::InvalidArgument,
        "std",
    );
    refused(
        to_tensor(ToTensor { mean: &[0.0; 2], ..ToTensor::default() }),
        ErrorKind::InvalidArgument,
        "mean: has 2",
    );
    refused(
        to_tensor(ToTensor { channels: Some(&[3]), ..ToTensor::default() }),
        ErrorKind::InvalidArgument,
        "3 is not",
    );
    refused(
        laneops::tensor_to_image(
            c,
            &image,
            &ToImage { upscale: 2, ..ToImage::default() },
            DType::U8,
        ),
        ErrorKind::Shape,
        "upscale 2",
    );
    refused(laneops::convert(c, &image, DType::F32, &image, 0), ErrorKind::DType, "scale");
    let small = TensorView::from_bytes(&[0x7f; 4], DType::F8E4M3Fn, &[4], &[1], 0)?;
    assert_eq!(laneops::copy(c, &small, None)?.as_bytes()?, [0x7f; 4]);
    refused(laneops::copy(c, &small, Some(DType::F32)), ErrorKind::DType, "f8e4m3fn");
    refused(laneops::any(c, &small), ErrorKind::DType, "f8e4m3fn");
    refused(laneops::ones(c, &[1], DType::F8E5M2), ErrorKind::DType, "f8e5m2");
    Ok(())
}

#[test]
fn views_are_checked() -> laneops::Result<()> {
    let data: Vec<i32> = (0..24).collect();
    let x = TensorView::new(&data, &[2, 3, 4])?.slice(2, 1..=2)?;
    assert_eq!(x.reshape(&[6, 1, 2])?.to_vec::<i32>()?, x.to_vec::<i32>()?);
    assert_eq!(x.slice(0, 2..)?.numel(), 0);
    assert_eq!(
        TensorView::strided(&data, &[4], &[-2], 9)?.slice(0, 1..3)?.to_vec::<i32>()?,
        [7, 5]
    );
    refused(x.reshape(&[12]), ErrorKind::Shape, "copy it first");
    refused(x.reshape(&[13]), ErrorKind::Shape, "as many elements");
    refused(x.slice(1, 2..5), ErrorKind::Shape, "2..5");
    refused(x.expand(&[2, 3, 4]), ErrorKind::Shape, "broadcast");
    refused(x.permute(&[0, 0, 1]), ErrorKind::InvalidArgument, "twice");
    refused(TensorViewMut::new(&mut [true], &[1])?.as_mut_bytes(), ErrorKind::DType, "bools");
    assert_eq!(
        laneops::full(&CONTEXTS[0], &[1], u64::MAX, DType::U64)?.into_vec::<u64>()?,
        [u64::MAX]
    );
    refused(
        laneops::full(&CONTEXTS[0], &[1], u64::MAX, DType::I64),
        ErrorKind::Overflow,
        "18446744073709551615",
    );
    Ok(())
}

/// Zero times infinity is a NaN whose sign depends on the CPU, even from an integer.
#[test]
fn a_nan_made_from_an_integer_is_the_positive_quiet_one() {
    let x = TensorView::new(&[0u8; 200], &[2, 100]).unwrap();
    for [scale, bias] in [[[1.0, f32::INFINITY], [0.0; 2]], [[1.0; 2], [0.0, -f32::NAN]]] {
        let [scale, bias] = [&scale, &bias].map(|rows| TensorView::new(rows, &[2, 1]).unwrap());
        for context in CONTEXTS.iter() {
            let y = laneops::convert(context, &x, DType::F32, &scale, &bias).unwrap();
            let bits = y.as_slice::<f32>().unwrap().iter().map(|y| y.to_bits());
            assert!(bits.eq([0, 0x7fc0_0000].into_iter().flat_map(|bits| [bits; 100])));
        }
    }
}

#[test]
fn a_signalling_nan_converts_to_zero() -> laneops::Result<()> {
    let nans = [f32::from_bits(0xff81_419f); 100];
    let x = TensorView::new(&nans, &[100])?;
    for context in CONTEXTS.iter() {
        for dtype in [DType::U8, DType::I8, DType::U16] {
            let converted = laneops::convert(context, &x, dtype, 1, 0)?;
            for result in [laneops::copy(context, &x, Some(dtype))?, converted] {
                assert!(result.as_bytes()?.iter().all(|&byte| byte == 0), "{dtype} {context:?}");
            }
        }
    }
    Ok(())
}
