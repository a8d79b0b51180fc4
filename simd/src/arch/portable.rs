//! Any CPU: the 128-bit vectors of `wide`, and plain loops that `multiversion` clones per CPU level.

#![forbid(unsafe_code)]

use bytemuck::must_cast as cast;
use wide::{f32x4, f64x2, i8x16, i16x16, i32x4, u8x16, u16x8, u32x4, u64x2};

use crate::LANE;
use crate::vector::{Bits, Doubles, Simd, Words};

#[derive(Clone, Copy)]
pub(super) struct Portable;

type V = u8x16;

/// Evaluates `body` with the vectors viewed as `type`.
macro_rules! viewed {
    ($type:ty, |$($v:ident),+| $body:expr) => {{
        $(let $v: $type = cast($v);)+
        cast($body)
    }};
}

/// Evaluates `body` with the vectors viewed as elements of `width` bytes.
macro_rules! by_width {
    ($width:expr, $($rest:tt)+) => {
        match $width {
            1 => viewed!(u8x16, $($rest)+),
            2 => viewed!(u16x8, $($rest)+),
            4 => viewed!(u32x4, $($rest)+),
            _ => viewed!(u64x2, $($rest)+),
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
        fn i32_to_f32(self, v: V) -> V { viewed!(i32x4, |v| v.round_float()) }
        fn add_f32(self, a: V, b: V) -> V { viewed!(f32x4, |a, b| a + b) }
        fn mul_f32(self, a: V, b: V) -> V { viewed!(f32x4, |a, b| a * b) }
        fn sqrt_f32(self, v: V) -> V { viewed!(f32x4, |v| v.sqrt()) }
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
    }
}

#[cfg_attr(
    feature = "std",
    multiversion::multiversion(targets("x86_64+avx2", "x86_64+sse4.2", "x86+sse4.2"))
)]
fn with_best_level<R, F: FnOnce() -> R>(kernel: F) -> R {
    kernel()
}

impl Simd for Portable {
    // `wide` chooses its instructions at compile time, and plain SSE2 has no byte shuffle.
    const SHUFFLES: bool =
        cfg!(any(target_feature = "ssse3", target_feature = "neon", target_feature = "simd128"));

    #[inline(never)]
    fn run<R>(self, kernel: impl FnOnce() -> R) -> R {
        with_best_level(kernel)
    }

    #[inline(always)]
    fn unzip(self, width: usize, a: V, b: V) -> [V; 2] {
        // Enough zips bring the elements round to where an unzip would put them.
        let mut pair = [a, b];
        for _ in 0..(LANE / width).ilog2() {
            pair = self.zip(width, pair[0], pair[1]);
        }
        pair
    }

    operations! {
        fn load(self, bytes: &[u8]) -> V { bytemuck::pod_read_unaligned(&bytes[..LANE]) }
        fn store(self, v: V, out: &mut [u8]) -> () { out[..LANE].copy_from_slice(v.as_array()) }

        fn zip(self, width: usize, a: V, b: V) -> [V; 2] {
            by_width!(width, |a, b| [a.interleave_low(b), a.interleave_high(b)])
        }

        fn shuffle(self, v: V, picks: V) -> V { v.shuffle_zeroing(picks) }
        fn select(self, mask: V, set: V, clear: V) -> V { mask.select(set, clear) }
        fn equal(self, width: usize, a: V, b: V) -> V { by_width!(width, |a, b| a.simd_eq(b)) }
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
