//! Edge cases with known answers, on every backend.

use laneops::DType::*;
use laneops::ErrorKind::{self, Dim, InvalidArgument, OutOfMemory, Overflow, Shape};
use laneops::{Context, Dynamism, Element, Generator, Result, Scalar, TensorView, bf16, f16};

use crate::CONTEXTS;

/// Defines tests that run their body with each context.
macro_rules! on_every_backend {
    ($(fn $name:ident($context:ident) $body:block)+) => {$(
        #[test]
        fn $name() -> Result<()> {
            for $context in CONTEXTS.iter() $body
            Ok(())
        }
    )+};
}

/// Asserts the kind of the error, and that its message has `words`.
#[track_caller]
pub fn refused<T: std::fmt::Debug>(result: Result<T>, kind: ErrorKind, words: &str) {
    let error = result.unwrap_err();
    assert_eq!(error.kind(), kind, "{error}");
    assert!(error.to_string().contains(words), "{error}");
}

fn vector<T: Element>(data: &[T]) -> TensorView<'_> {
    TensorView::new(data, &[data.len()]).unwrap()
}

fn filled<T: Element>(context: &Context, value: impl Into<Scalar>) -> Result<T> {
    Ok(laneops::full(context, &[3], value, T::DTYPE)?.as_slice::<T>()?[2])
}

on_every_backend! {
    fn shuffles_check_their_shapes(c) {
        let x = laneops::empty(c, &[1, 6, 2, 3], F32)?;
        refused(
            laneops::pixel_shuffle(c, &laneops::empty(c, &[4, 4], F32)?, 2),
            Shape,
            "pixel_shuffle: x: needs at least 3 dims, but has 2",
        );
        refused(
            laneops::pixel_shuffle(c, &x, 0),
            InvalidArgument,
            "factor: must be at least 1, got 0",
        );
        refused(laneops::pixel_shuffle(c, &x, 2), Shape, "6 channels");
        refused(laneops::pixel_shuffle(c, &x, 1 << 32), Overflow, "4294967296");
        refused(laneops::pixel_unshuffle(c, &x, 2), Shape, "width 3");
        refused(
            laneops::pixel_shuffle_out(c, &x, 1, &mut laneops::empty(c, x.sizes(), I32)?),
            ErrorKind::DType,
            "out: is i32",
        );
        let nothing = laneops::empty(c, &[0, 2, 3], U8)?;
        assert_eq!(laneops::pixel_shuffle(c, &nothing, 2)?.sizes(), [0, 4, 6]);
        refused(laneops::pixel_shuffle(c, &nothing, 1 << 31), Overflow, "factor");
        assert_eq!(
            laneops::pixel_unshuffle(c, &laneops::empty(c, &[0, 4, 6], U8)?, 2)?.sizes(),
            [0, 2, 3]
        );
    }

    fn shuffles_keep_channels_last(c) {
        let x = laneops::empty_strided(c, &[2, 8, 3, 5], &[120, 1, 40, 8], F16, Dynamism::Static)?;
        let y = laneops::pixel_shuffle(c, &x, 2)?;
        assert_eq!(y.strides(), [120, 1, 20, 2]);
        assert_eq!(laneops::pixel_unshuffle(c, &y, 2)?.strides(), x.strides());
        assert!(
            laneops::pixel_shuffle(c, &laneops::empty(c, &[2, 8, 1, 1], F16)?, 2)?.is_contiguous()
        );
    }

    fn truth_is_not_being_zero(c) {
        let specials = [0.0, -0.0, f32::NAN, f32::from_bits(1), f32::INFINITY];
        let x = vector(&specials);
        assert_eq!(
            laneops::any_dims(c, &x, Some(&[]), false)?.as_slice::<bool>()?,
            [false, false, true, true, true]
        );
        assert_eq!(
            laneops::all_finite_dims(c, &x, Some(&[]), true)?.as_slice::<bool>()?,
            [true, true, false, true, false]
        );
        let mut byte = laneops::empty(c, &[], U8)?;
        laneops::any_out(c, &vector(&[256i32, 512]), &mut byte)?;
        assert_eq!(byte.as_slice::<u8>()?, [1]);
        laneops::all_out(c, &vector(&[0.5, 0.25]), &mut byte)?;
        assert_eq!(byte.as_slice::<u8>()?, [1]);
        assert_eq!(laneops::any(c, &vector(&[0.5, 0.25]))?.as_slice::<bool>()?, [true]);
        assert_eq!(laneops::any(c, &vector(&[i32::MIN]))?.as_slice::<bool>()?, [true]);
    }

    fn reductions_of_nothing(c) {
        let x = laneops::empty(c, &[2, 0], F32)?;
        assert_eq!(laneops::any_dim(c, &x, 1, false)?.as_slice::<bool>()?, [false; 2]);
        assert_eq!(laneops::all_dim(c, &x, 1, false)?.as_slice::<bool>()?, [true; 2]);
        assert_eq!(laneops::all_finite(c, &x)?.as_slice::<bool>()?, [true]);
        assert_eq!(laneops::any_dim(c, &x, 0, true)?.sizes(), [1, 0]);
    }

    fn reductions_check_their_dims(c) {
        let (x, scalar) = (laneops::ones(c, &[2, 3], I8)?, laneops::scalar_tensor(c, 1, I8)?);
        assert_eq!(laneops::any(c, &x)?.rank(), 0);
        assert_eq!(laneops::any_dims(c, &x, None, true)?.sizes(), [1, 1]);
        refused(
            laneops::any_dims(c, &x, Some(&[1, -1]), false),
            InvalidArgument,
            "dim 1 comes twice",
        );
        refused(laneops::all_dim(c, &x, -3, false), Dim, "all: dims: -3");
        refused(
            laneops::any_out(c, &x, &mut laneops::empty(c, &[], I8)?),
            ErrorKind::DType,
            "bool or u8",
        );
        for dim in [0, -1] {
            assert_eq!(laneops::any_dim(c, &scalar, dim, true)?.rank(), 0);
        }
        refused(laneops::any_dim(c, &scalar, 1, false), Dim, "rank 0");
    }

    fn any_of_channels_last_with_keepdim(c) {
        let mut data = [0.0f32; 12];
        (data[1], data[2]) = (1.0, 1.0);
        let x = TensorView::strided(&data, &[1, 2, 2, 3], &[12, 1, 6, 2], 0)?;
        let mut out =
            laneops::empty_strided(c, &[1, 2, 1, 3], &[6, 1, 6, 2], U8, Dynamism::Static)?;
        laneops::any_dim_out(c, &x, 2, true, &mut out)?;
        assert_eq!(out.to_vec::<u8>()?, [0, 1, 0, 1, 0, 0]);
    }

    fn foreign_bools_are_true_unless_zero(c) {
        let x = TensorView::from_bytes(&[0, 2, 254, 0], Bool, &[4], &[1], 0)?;
        assert_eq!(laneops::any_dim(c, &x, 0, false)?.as_bytes()?, [1]);
        assert_eq!(laneops::permute_copy(c, &x, &[0])?.as_bytes()?, [0, 2, 254, 0]);
        assert!(x.as_slice::<bool>().is_err());
        let mut bools = [false; 8];
        laneops::repeat_interleave_out(
            c,
            &x,
            2,
            None,
            None,
            &mut laneops::TensorViewMut::new(&mut bools, &[8])?,
        )?;
        assert_eq!(vector(&bools).as_bytes()?, [0, 0, 1, 1, 1, 1, 0, 0]);
    }

    fn repeat_indices_checks_its_counts(c) {
        let indices = |counts: &[i64], size| laneops::repeat_indices(c, &vector(counts), size);
        assert_eq!(indices(&[2, 0, 1], Some(3))?.as_slice::<i64>()?, [0, 0, 2]);
        assert_eq!(indices(&[], None)?.sizes(), [0]);
        refused(indices(&[3, -1], Some(2)), InvalidArgument, "count -1 at position 1");
        refused(indices(&[(1 << 32) + 1], None), OutOfMemory, "34359738376 bytes");
        refused(indices(&[i64::MAX, i64::MAX, 3], None), Overflow, "18446744073709551617");
        refused(indices(&[2, 1], Some(4)), InvalidArgument, "output_size: is 4");
        refused(indices(&[], Some(1)), InvalidArgument, "output_size: is 1");
        refused(laneops::repeat_indices(c, &vector(&[1u8]), None), ErrorKind::DType, "is u8");
        refused(
            laneops::repeat_indices(c, &vector(&[1, i32::MIN]), None),
            InvalidArgument,
            "position 1",
        );
        refused(laneops::repeat_indices(c, &TensorView::new(&[1], &[1, 1])?, None), Shape, "has 2");
        let too_many = TensorView::strided(&[1i32], &[(1 << 31) + 1], &[0], 0)?;
        refused(
            laneops::repeat_indices(c, &too_many, None),
            Overflow,
            "2147483648 does not fit i32",
        );
    }

    fn repeat_interleave_broadcasts_one_count(c) {
        let x = TensorView::strided(&[1u8, 2, 3, 4], &[2, 2], &[1, 2], 0)?;
        let twice = laneops::repeat_interleave(c, &x, &TensorView::new(&[2], &[])?, None, None)?;
        assert_eq!(twice.as_slice::<u8>()?, [1, 1, 3, 3, 2, 2, 4, 4]);
        refused(
            laneops::repeat_interleave(c, &x, &vector(&[1, 2, 3]), Some(0), None),
            Shape,
            "1 count or 2",
        );
        let nothing = laneops::empty(c, &[0], U8)?;
        refused(
            laneops::repeat_interleave(c, &nothing, &vector(&[-1]), None, None),
            InvalidArgument,
            "negative",
        );
    }

    fn full_converts_to_integers(c) {
        assert_eq!(laneops::full(c, &[4], 7, I64)?.as_slice::<i64>()?, [7; 4]);
        assert_eq!(filled::<i64>(c, 1i64 << 40)?, 1 << 40);
        assert_eq!(
            (filled::<u8>(c, -1)?, filled::<u8>(c, -255)?, filled::<u8>(c, 255.9)?),
            (255, 1, 255)
        );
        assert_eq!(
            (filled::<i32>(c, 2.9)?, filled::<i8>(c, -128.0)?, filled::<i16>(c, true)?),
            (2, -128, 1)
        );
        assert_eq!(
            (filled::<u64>(c, 1e19)?, filled::<u8>(c, -0.0)?),
            (10_000_000_000_000_000_000, 0)
        );
        assert_eq!(
            (filled::<bool>(c, f64::NAN)?, filled::<bool>(c, -0.0)?, filled::<bool>(c, 256)?),
            (true, false, true)
        );
        for (value, dtype) in [
            (-0.5, U8),
            (256.0, U8),
            (-128.5, I8),
            (f64::NAN, I32),
            (f64::INFINITY, U64),
            (2f64.powi(63), I64),
        ] {
            refused(laneops::full(c, &[0], value, dtype), Overflow, "full: value");
        }
        for (value, dtype) in [(-256, U8), (128, I8), (-1, U16), (-1, U64)] {
            refused(laneops::full(c, &[1], value, dtype), Overflow, &value.to_string());
        }
    }

    fn full_converts_to_floats(c) {
        assert_eq!(
            filled::<f32>(c, (1i64 << 60) + (1 << 36) + 1)?,
            ((1i64 << 60) + (1 << 37)) as f32
        );
        assert_eq!(filled::<f16>(c, 1.0 + 0.5f64.powi(11) + 0.5f64.powi(30))?, f16::ONE);
        assert_eq!(
            (filled::<f16>(c, -65504.0)?, filled::<bf16>(c, f64::INFINITY)?),
            (f16::MIN, bf16::INFINITY)
        );
        assert!(filled::<f16>(c, f64::NAN)?.is_nan());
        assert!(filled::<f32>(c, -0.0)?.is_sign_negative());
        refused(filled::<f32>(c, 1e39), Overflow, "1e39");
        refused(filled::<f16>(c, 65519.0), Overflow, "65519");
        refused(filled::<f16>(c, 65520), Overflow, "65520");
    }

    fn random_makers_check_their_dtypes(c) {
        let generator = &mut Generator::new(0);
        refused(laneops::rand(c, &[1], I32, generator), ErrorKind::DType, "rand: dtype: is i32");
        refused(laneops::randn(c, &[0], Bool, generator), ErrorKind::DType, "is bool");
        refused(laneops::randint(c, 3, 3, &[1], I64, generator), InvalidArgument, "high: 3");
        refused(laneops::randint(c, 0, 512, &[1], BF16, generator), Overflow, "[0, 512)");
        refused(laneops::randint(c, 0, 3, &[1], Bool, generator), Overflow, "[0, 3)");
        refused(laneops::randint(c, -1, 3, &[1], U8, generator), Overflow, "low");
        refused(laneops::randint(c, 513, 514, &[1], BF16, generator), Overflow, "513");
        assert_eq!(generator.offset(), 0);
        assert_eq!(
            laneops::randint(c, 512, 513, &[1], BF16, generator)?.as_slice::<bf16>()?,
            [bf16::from_f32(512.0)]
        );
    }
}

#[test]
fn extraction_is_stricter_than_full() {
    assert_eq!(Scalar::Int(255).extract::<u8>(), Ok(255));
    assert_eq!((Scalar::Int(5).extract(), Scalar::Bool(false).extract()), (Ok(true), Ok(false)));
    refused(Scalar::Int(-1).extract::<u8>(), Overflow, "-1");
    refused(Scalar::Int(65520).extract::<f16>(), Overflow, "65520");
    refused(Scalar::Float(1.0).extract::<i64>(), ErrorKind::DType, "1.0");
    refused(Scalar::Float(1.0).extract::<bool>(), ErrorKind::DType, "bool");
    refused(Scalar::Bool(true).extract::<f32>(), ErrorKind::DType, "true");
}
