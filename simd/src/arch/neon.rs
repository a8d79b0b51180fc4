//! NEON, which every 64-bit Arm CPU has.

use core::arch::aarch64::*;
use core::arch::asm;
use core::mem::transmute_copy;

use crate::LANE;
use crate::vector::{Bits, Doubles, Simd, Words};

/// Needs no proof: this module is compiled only where NEON is always on.
#[derive(Clone, Copy)]
pub(super) struct Neon;

type V = uint8x16_t;

/// Applies an intrinsic for any element type to vectors of bytes.
macro_rules! bytewise {
    ($intrinsic:expr, $($v:expr),+) => {
        bytemuck::must_cast($intrinsic($(bytemuck::must_cast($v)),+))
    };
}

/// Applies the intrinsic for elements of `width` bytes.
macro_rules! by_width {
    ($width:expr, [$w1:ident, $w2:ident, $w4:ident, $w8:ident], $a:expr, $b:expr) => {
        match $width {
            1 => $w1($a, $b),
            2 => bytewise!($w2, $a, $b),
            4 => bytewise!($w4, $a, $b),
            _ => bytewise!($w8, $a, $b),
        }
    };
}

impl Bits for Neon {
    type Vector = V;

    register_operations! {
        fn splat(self, pattern: u64) -> V { vreinterpretq_u8_u64(vdupq_n_u64(pattern)) }
        fn splat32(self, word: u32) -> V { vreinterpretq_u8_u32(vdupq_n_u32(word)) }
        fn and(self, a: V, b: V) -> V { vandq_u8(a, b) }
        fn or(self, a: V, b: V) -> V { vorrq_u8(a, b) }
        fn xor(self, a: V, b: V) -> V { veorq_u8(a, b) }
    }
}

impl Words for Neon {
    register_operations! {
        fn add32(self, a: V, b: V) -> V { bytewise!(vaddq_u32, a, b) }
        fn shl32<BITS>(self, v: V) -> V { bytewise!(vshlq_n_u32::<BITS>, v) }
        fn shr32<BITS>(self, v: V) -> V { bytewise!(vshrq_n_u32::<BITS>, v) }
        fn max_i32(self, a: V, b: V) -> V { bytewise!(vmaxq_s32, a, b) }
        fn i32_to_f32(self, v: V) -> V { bytewise!(vcvtq_f32_s32, v) }
        fn add_f32(self, a: V, b: V) -> V { bytewise!(vaddq_f32, a, b) }
        fn mul_f32(self, a: V, b: V) -> V { bytewise!(vmulq_f32, a, b) }
        fn sqrt_f32(self, v: V) -> V { bytewise!(vsqrtq_f32, v) }
    }
}

impl Doubles for Neon {
    register_operations! {
        fn add64(self, a: V, b: V) -> V { bytewise!(vaddq_u64, a, b) }
        fn shl64<BITS>(self, v: V) -> V { bytewise!(vshlq_n_u64::<BITS>, v) }
        fn shr64<BITS>(self, v: V) -> V { bytewise!(vshrq_n_u64::<BITS>, v) }
        fn add_f64(self, a: V, b: V) -> V { bytewise!(vaddq_f64, a, b) }
        fn mul_f64(self, a: V, b: V) -> V { bytewise!(vmulq_f64, a, b) }
        fn div_f64(self, a: V, b: V) -> V { bytewise!(vdivq_f64, a, b) }
        fn sqrt_f64(self, v: V) -> V { bytewise!(vsqrtq_f64, v) }
    }
}

/// Evaluates `access` with the structured load or store for `ways` rows of `width`-byte elements.
macro_rules! structured {
    (
        $ways:expr, $width:expr, $($n:literal: $($w:literal $intrinsic:ident)+;)+
        |$found:ident| $access:expr, else $missing:expr
    ) => {
        match ($ways, $width) {
            $($(($n, $w) => {
                let $found = $intrinsic;
                $access
            })+)+
            _ => $missing,
        }
    };
}

impl Simd for Neon {
    #[inline(never)]
    fn run<R>(self, kernel: impl FnOnce() -> R) -> R {
        kernel()
    }

    #[inline(always)]
    fn load(self, bytes: &[u8]) -> V {
        // SAFETY: the slice holds the 16 bytes.
        unsafe { vld1q_u8(bytes[..LANE].as_ptr()) }
    }

    #[inline(always)]
    fn store(self, v: V, out: &mut [u8]) {
        // SAFETY: the slice holds the 16 bytes.
        unsafe { vst1q_u8(out[..LANE].as_mut_ptr(), v) }
    }

    #[inline(always)]
    fn store_structured<const N: usize>(self, width: usize, rows: [V; N], out: &mut [u8]) -> bool {
        let out = out[..N * LANE].as_mut_ptr();
        structured!(N, width,
            2: 1 vst2q_u8 2 vst2q_u16 4 vst2q_u32 8 vst2q_u64;
            3: 1 vst3q_u8 2 vst3q_u16 4 vst3q_u32 8 vst3q_u64;
            4: 1 vst4q_u8 2 vst4q_u16 4 vst4q_u32 8 vst4q_u64;
            // SAFETY: the instruction takes `N` vectors, as `rows` is, and writes their bytes, which
            // `out` holds. It needs no alignment.
            |store| unsafe { store(out.cast(), transmute_copy(&rows)) },
            else return false
        );
        true
    }

    #[inline(always)]
    fn load_structured<const N: usize>(self, width: usize, bytes: &[u8]) -> Option<[V; N]> {
        let bytes = bytes[..N * LANE].as_ptr();
        structured!(N, width,
            2: 1 vld2q_u8 2 vld2q_u16 4 vld2q_u32 8 vld2q_u64;
            3: 1 vld3q_u8 2 vld3q_u16 4 vld3q_u32 8 vld3q_u64;
            4: 1 vld4q_u8 2 vld4q_u16 4 vld4q_u32 8 vld4q_u64;
            // SAFETY: the instruction reads `N` vectors, which `bytes` holds, and returns as many.
            // It needs no alignment.
            |load| Some(unsafe { transmute_copy(&load(bytes.cast())) }),
            else None
        )
    }

    register_operations! {
        fn zip(self, width: usize, a: V, b: V) -> [V; 2] {
            [
                by_width!(width, [vzip1q_u8, vzip1q_u16, vzip1q_u32, vzip1q_u64], a, b),
                by_width!(width, [vzip2q_u8, vzip2q_u16, vzip2q_u32, vzip2q_u64], a, b),
            ]
        }

        fn unzip(self, width: usize, a: V, b: V) -> [V; 2] {
            [
                by_width!(width, [vuzp1q_u8, vuzp1q_u16, vuzp1q_u32, vuzp1q_u64], a, b),
                by_width!(width, [vuzp2q_u8, vuzp2q_u16, vuzp2q_u32, vuzp2q_u64], a, b),
            ]
        }

        fn shuffle(self, v: V, picks: V) -> V { vqtbl1q_u8(v, picks) }
        fn select(self, mask: V, set: V, clear: V) -> V { vbslq_u8(mask, set, clear) }

        fn equal(self, width: usize, a: V, b: V) -> V {
            by_width!(width, [vceqq_u8, vceqq_u16, vceqq_u32, vceqq_u64], a, b)
        }

        // A pairwise maximum is quicker than one across the vector.
        fn is_zero(self, v: V) -> bool {
            vgetq_lane_u64::<0>(vreinterpretq_u64_u8(vpmaxq_u8(v, v))) == 0
        }

        fn merge_pairs(self, a: V, b: V) -> V { vpmaxq_u8(a, b) }
        fn min_u8(self, a: V, b: V) -> V { vminq_u8(a, b) }

        // The intrinsics for these two are newer than the oldest supported compiler.
        fn convert_to_f16(self, a: V, b: V) -> Option<V> {
            let halves: V;
            asm!(
                "fcvtn {halves:v}.4h, {a:v}.4s",
                "fcvtn2 {halves:v}.8h, {b:v}.4s",
                halves = out(vreg) halves,
                a = in(vreg) a,
                b = in(vreg) b,
                options(pure, nomem, nostack),
            );
            Some(halves)
        }

        fn philox_multiply(self, words: V, factor: u32) -> [V; 2] {
            let (words, factor) = (vreinterpretq_u32_u8(words), vdupq_n_u32(factor));
            let first = vmull_u32(vget_low_u32(words), vget_low_u32(factor));
            let second = vmull_high_u32(words, factor);
            let [low, high] =
                self.unzip(4, vreinterpretq_u8_u64(first), vreinterpretq_u8_u64(second));
            [high, low]
        }
    }
}
