//! Any CPU: the 128-bit vectors of `wide`, and plain loops that `multiversion` clones per CPU
//! level.

#![forbid(unsafe_code)]

use bytemuck::must_cast as cast;
use wide::{f32x4, f64x2, i8x16, i16x8, i16x16, i32x4, i64x2, u8x16, u32x4, u64x2};

use crate::vector::{Bits, Doubles, Simd, Words};
use crate::{BLOCK, Out, Relation};

#[derive(Clone, Copy)]
pub(super) struct Portable;

pub(super) fn detect() -> Option<&'static Portable> {
    Some(&Portable)
}

type V = u8x16;

/// Evaluates `body` with the vectors viewed as `type`.
macro_rules! viewed {
    ($type:ty, |$($v:ident),+| $body:expr) => {{
        $(let $v: $type = cast($v);)+
        cast($body)
    }};
}

/// Evaluates `body` with the vectors viewed as signed lanes of `width` bytes.
macro_rules! by_width {
    ($width:expr, $($rest:tt)+) => {
        match $width {
            1 => viewed!(i8x16, $($rest)+),
            2 => viewed!(i16x8, $($rest)+),
            4 => viewed!(i32x4, $($rest)+),
            _ => viewed!(i64x2, $($rest)+),
        }
    };
}

impl Bits for Portable {
    type Vector = V;

    operations! {
        fn splat(self, pattern: u64) -> V { cast(u64x2::splat(pattern)) }
        fn and(self, a: V, b: V) -> V { a & b }
        fn or(self, a: V, b: V) -> V { a | b }
        fn xor(self, a: V, b: V) -> V { a ^ b }
    }
}

impl Words for Portable {
    operations! {
        fn add32(self, a: V, b: V) -> V { viewed!(u32x4, |a, b| a + b) }
        fn shl32<BITS>(self, v: V) -> V { viewed!(u32x4, |v| v << BITS as u32) }
        fn shr32<BITS>(self, v: V) -> V { viewed!(u32x4, |v| v >> BITS as u32) }
        fn max_i32(self, a: V, b: V) -> V { viewed!(i32x4, |a, b| a.max(b)) }
        fn min_i32(self, a: V, b: V) -> V { viewed!(i32x4, |a, b| a.min(b)) }
        fn greater_i32(self, a: V, b: V) -> V { viewed!(i32x4, |a, b| a.simd_gt(b)) }
        fn f32_to_i32(self, v: V) -> V { viewed!(f32x4, |v| v.trunc_int()) }
        fn i32_to_f32(self, v: V) -> V { viewed!(i32x4, |v| v.round_float()) }
        fn add_f32(self, a: V, b: V) -> V { viewed!(f32x4, |a, b| a + b) }
        fn mul_f32(self, a: V, b: V) -> V { viewed!(f32x4, |a, b| a * b) }
        fn sqrt_f32(self, v: V) -> V { viewed!(f32x4, |v| v.sqrt()) }

        // NaNs are replaced first, since Arm's maximum lets a signalling one through.
        fn clamp_f32(self, v: V, least: V, most: V) -> V {
            let v = self.select(self.is_nan_f32(v), least, v);
            viewed!(f32x4, |v, least, most| v.fast_max(least).fast_min(most))
        }
    }
}

impl Doubles for Portable {
    operations! {
        fn add64(self, a: V, b: V) -> V { viewed!(u64x2, |a, b| a + b) }
        fn shl64<BITS>(self, v: V) -> V { viewed!(u64x2, |v| v << BITS as u32) }
        fn shr64<BITS>(self, v: V) -> V { viewed!(u64x2, |v| v >> BITS as u32) }
        fn add_f64(self, a: V, b: V) -> V { viewed!(f64x2, |a, b| a + b) }
        fn mul_f64(self, a: V, b: V) -> V { viewed!(f64x2, |a, b| a * b) }
        fn div_f64(self, a: V, b: V) -> V { viewed!(f64x2, |a, b| a / b) }
        fn sqrt_f64(self, v: V) -> V { viewed!(f64x2, |v| v.sqrt()) }
        fn min_f64(self, a: V, b: V) -> V { viewed!(f64x2, |a, b| a.fast_min(b)) }
        fn max_f64(self, a: V, b: V) -> V { viewed!(f64x2, |a, b| a.fast_max(b)) }
    }
}

/// A CPU with AVX2 has a backend of its own, so the clones stop at the level below.
#[cfg_attr(
    feature = "std",
    multiversion::multiversion(targets("x86_64+sse4.2", "x86+sse4.2"))
)]
fn with_best_level<R, F: FnOnce() -> R>(kernel: F) -> R {
    kernel()
}

impl Simd for Portable {
    // `wide` chooses its instructions at compile time, and plain SSE2 has no byte shuffle.
    const SHUFFLES: bool =
        cfg!(any(target_feature = "ssse3", target_feature = "neon", target_feature = "simd128"));

    type Narrow = Self;

    #[inline(never)]
    fn run<R>(self, kernel: impl FnOnce() -> R) -> R {
        kernel()
    }

    #[inline(never)]
    fn run_plain<R>(self, kernel: impl FnOnce() -> R) -> R {
        with_best_level(kernel)
    }

    #[inline(always)]
    fn unzip(self, width: usize, a: V, b: V) -> [V; 2] {
        // Enough zips bring the elements round to where an unzip would put them.
        let mut pair = [a, b];
        for _ in 0..(BLOCK / width).ilog2() {
            pair = self.zip(width, pair[0], pair[1]);
        }
        pair
    }

    operations! {
        fn narrow(self) -> Self { self }
        fn load(self, bytes: &[u8]) -> V { bytemuck::pod_read_unaligned(&bytes[..BLOCK]) }
        fn store(self, v: V, out: &mut Out) -> () { out[..BLOCK].copy_from(v.as_array()) }

        fn zip(self, width: usize, a: V, b: V) -> [V; 2] {
            by_width!(width, |a, b| [a.interleave_low(b), a.interleave_high(b)])
        }

        fn shuffle(self, v: V, picks: V) -> V { v.shuffle_zeroing(picks) }
        fn sub(self, width: usize, a: V, b: V) -> V { by_width!(width, |a, b| a - b) }
        fn greater(self, width: usize, a: V, b: V) -> V { by_width!(width, |a, b| a.simd_gt(b)) }
        fn equal(self, width: usize, a: V, b: V) -> V { by_width!(width, |a, b| a.simd_eq(b)) }

        fn compare_floats(self, width: usize, relation: Relation, a: V, b: V) -> V {
            match (width, relation) {
                (4, Relation::Equal) => viewed!(f32x4, |a, b| a.simd_eq(b)),
                (4, Relation::Less) => viewed!(f32x4, |a, b| a.simd_lt(b)),
                (4, Relation::LessOrEqual) => viewed!(f32x4, |a, b| a.simd_le(b)),
                (_, Relation::Equal) => viewed!(f64x2, |a, b| a.simd_eq(b)),
                (_, Relation::Less) => viewed!(f64x2, |a, b| a.simd_lt(b)),
                (_, Relation::LessOrEqual) => viewed!(f64x2, |a, b| a.simd_le(b)),
            }
        }

        fn f32_to_f64(self, v: V) -> [V; 2] { viewed!([f32; 4], |v| v.map(f64::from)) }

        fn f64_to_f32(self, a: V, b: V) -> V {
            cast(cast::<_, [f64; 4]>([a, b]).map(|x| x as f32))
        }

        fn f64_to_i32(self, a: V, b: V) -> V {
            cast(cast::<_, [f64; 4]>([a, b]).map(|x| x as i32))
        }

        fn is_zero(self, v: V) -> bool { v.simd_eq(V::splat(0)).all() }
        // Signed saturation never turns a nonzero number into zero.
        fn merge_pairs(self, a: V, b: V) -> V {
            cast(i8x16::from_i16x16_saturate(cast::<_, i16x16>([a, b])))
        }

        fn min_u8(self, a: V, b: V) -> V { a.min(b) }

        fn philox_multiply(self, words: V, factor: u32) -> [V; 2] {
            let factor = u32x4::splat(factor);
            viewed!(u32x4, |words| [words.mul_keep_high(factor), words * factor])
        }
    }
}
