//! NEON, which every 64-bit Arm CPU has.

use core::arch::aarch64::*;
use core::arch::asm;
use core::mem::transmute_copy;

use crate::memory::Window;
use crate::vector::integers::Lanes;
use crate::vector::{Bits, Doubles, Simd, Words, interleave, vectors};
use crate::{BLOCK, Out, Relation, Stores};

/// Needs no proof: this module is compiled only where NEON is always on.
#[derive(Clone, Copy)]
pub(super) struct Neon;

type V = uint8x16_t;

pub(super) fn detect() -> Option<&'static Neon> {
    Some(&Neon)
}

/// Applies the intrinsic for lanes of `width` bytes.
macro_rules! by_width {
    ($width:expr, [$w1:ident, $w2:ident, $w4:ident, $w8:ident], $a:expr, $b:expr) => {
        match $width {
            1 => on_bits!($w1, $a, $b),
            2 => on_bits!($w2, $a, $b),
            4 => on_bits!($w4, $a, $b),
            _ => on_bits!($w8, $a, $b),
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
        fn select(self, mask: V, set: V, clear: V) -> V { vbslq_u8(mask, set, clear) }
    }
}

impl Words for Neon {
    register_operations! {
        fn add32(self, a: V, b: V) -> V { on_bits!(vaddq_u32, a, b) }
        fn shl32<BITS>(self, v: V) -> V { on_bits!(vshlq_n_u32::<BITS>, v) }
        fn shr32<BITS>(self, v: V) -> V { on_bits!(vshrq_n_u32::<BITS>, v) }
        fn max_i32(self, a: V, b: V) -> V { on_bits!(vmaxq_s32, a, b) }
        fn min_i32(self, a: V, b: V) -> V { on_bits!(vminq_s32, a, b) }
        fn greater_i32(self, a: V, b: V) -> V { on_bits!(vcgtq_s32, a, b) }
        fn f32_to_i32(self, v: V) -> V { on_bits!(vcvtq_s32_f32, v) }
        fn i32_to_f32(self, v: V) -> V { on_bits!(vcvtq_f32_s32, v) }
        fn add_f32(self, a: V, b: V) -> V { on_bits!(vaddq_f32, a, b) }
        fn mul_f32(self, a: V, b: V) -> V { on_bits!(vmulq_f32, a, b) }
        fn sqrt_f32(self, v: V) -> V { on_bits!(vsqrtq_f32, v) }

        // A signalling NaN gets through the instruction for a maximum, and the compiler turns a
        // comparison and a select into that instruction. So NaNs are replaced first.
        fn clamp_f32(self, v: V, least: V, most: V) -> V {
            let raised: V = on_bits!(vmaxq_f32, self.select(self.is_nan_f32(v), least, v), least);
            on_bits!(vminq_f32, raised, most)
        }
    }
}

impl Doubles for Neon {
    register_operations! {
        fn add64(self, a: V, b: V) -> V { on_bits!(vaddq_u64, a, b) }
        fn shl64<BITS>(self, v: V) -> V { on_bits!(vshlq_n_u64::<BITS>, v) }
        fn shr64<BITS>(self, v: V) -> V { on_bits!(vshrq_n_u64::<BITS>, v) }
        fn add_f64(self, a: V, b: V) -> V { on_bits!(vaddq_f64, a, b) }
        fn mul_f64(self, a: V, b: V) -> V { on_bits!(vmulq_f64, a, b) }
        fn div_f64(self, a: V, b: V) -> V { on_bits!(vdivq_f64, a, b) }
        fn sqrt_f64(self, v: V) -> V { on_bits!(vsqrtq_f64, v) }
        fn min_f64(self, a: V, b: V) -> V { on_bits!(vminq_f64, a, b) }
        fn max_f64(self, a: V, b: V) -> V { on_bits!(vmaxq_f64, a, b) }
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
    const LOADS_GAPS: bool = true;

    type Narrow = Self;

    #[inline(always)]
    fn narrow(self) -> Self {
        self
    }

    #[inline(never)]
    fn run<R>(self, kernel: impl FnOnce() -> R) -> R {
        kernel()
    }

    #[inline(always)]
    fn load(self, bytes: &[u8]) -> V {
        // SAFETY: the slice holds the 16 bytes.
        unsafe { vld1q_u8(bytes[..BLOCK].as_ptr()) }
    }

    #[inline(always)]
    fn store(self, v: V, out: &mut Out) {
        // SAFETY: the slice holds the 16 bytes.
        unsafe { vst1q_u8(out[..BLOCK].as_mut_ptr(), v) }
    }

    #[inline(always)]
    fn load_windows<'a>(self, window: impl Fn(usize) -> Window<'a>) -> V {
        let (base, offset) = window(0).whole(BLOCK);
        let v;
        // SAFETY: the window has its 16 bytes. Another thread may be writing a gap, which would
        // make a load in Rust a data race. To the machine it is only a byte that the caller
        // discards.
        unsafe {
            asm!(
                "ldr {v:q}, [{base}, {offset}]",
                v = out(vreg) v,
                base = in(reg) base,
                offset = in(reg) offset,
                options(pure, readonly, nostack, preserves_flags),
            );
        }
        v
    }

    #[inline(always)]
    fn store_interleaved<const W: usize, const N: usize>(
        self, stores: Stores, rows: [V; N], out: &mut Out
    ) {
        let start = out[..N * BLOCK].as_mut_ptr();
        structured!(N, W,
            2: 1 vst2q_u8 2 vst2q_u16 4 vst2q_u32 8 vst2q_u64;
            3: 1 vst3q_u8 2 vst3q_u16 4 vst3q_u32 8 vst3q_u64;
            4: 1 vst4q_u8 2 vst4q_u16 4 vst4q_u32 8 vst4q_u64;
            // SAFETY: the instruction takes `N` vectors, as `rows` is, and writes their bytes,
            // which `out` holds. It needs no alignment.
            |store| unsafe { store(start.cast(), transmute_copy(&rows)) },
            else self.store_all(stores, interleave::whole::<Self, W, N>(self, rows), out)
        );
    }

    #[inline(always)]
    fn load_deinterleaved<const W: usize, const N: usize>(self, bytes: &[u8]) -> [V; N] {
        let start = bytes[..N * BLOCK].as_ptr();
        structured!(N, W,
            2: 1 vld2q_u8 2 vld2q_u16 4 vld2q_u32 8 vld2q_u64;
            3: 1 vld3q_u8 2 vld3q_u16 4 vld3q_u32 8 vld3q_u64;
            4: 1 vld4q_u8 2 vld4q_u16 4 vld4q_u32 8 vld4q_u64;
            // SAFETY: the instruction reads `N` vectors, which `bytes` holds, and returns as many.
            // It needs no alignment.
            |load| unsafe { transmute_copy(&load(start.cast())) },
            else interleave::load_apart::<Self, W, N>(self, bytes)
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

        fn equal(self, width: usize, a: V, b: V) -> V {
            by_width!(width, [vceqq_u8, vceqq_u16, vceqq_u32, vceqq_u64], a, b)
        }

        fn greater(self, width: usize, a: V, b: V) -> V {
            by_width!(width, [vcgtq_s8, vcgtq_s16, vcgtq_s32, vcgtq_s64], a, b)
        }

        fn sub(self, width: usize, a: V, b: V) -> V {
            by_width!(width, [vsubq_u8, vsubq_u16, vsubq_u32, vsubq_u64], a, b)
        }

        fn compare_floats(self, width: usize, relation: Relation, a: V, b: V) -> V {
            match (width, relation) {
                (4, Relation::Equal) => on_bits!(vceqq_f32, a, b),
                (4, Relation::Less) => on_bits!(vcltq_f32, a, b),
                (4, Relation::LessOrEqual) => on_bits!(vcleq_f32, a, b),
                (_, Relation::Equal) => on_bits!(vceqq_f64, a, b),
                (_, Relation::Less) => on_bits!(vcltq_f64, a, b),
                (_, Relation::LessOrEqual) => on_bits!(vcleq_f64, a, b),
            }
        }

        fn f32_to_f64(self, v: V) -> [V; 2] {
            let v = vreinterpretq_f32_u8(v);
            [on_bits!(vcvt_f64_f32, vget_low_f32(v)), on_bits!(vcvt_high_f64_f32, v)]
        }

        fn f64_to_f32(self, a: V, b: V) -> V {
            on_bits!(vcvt_high_f32_f64, vcvt_f32_f64(vreinterpretq_f64_u8(a)), b)
        }

        fn f64_to_i32(self, a: V, b: V) -> V {
            let [a, b] = vectors!(self, |i| on_bits!(vcvtq_s64_f64, [a, b][i]));
            on_bits!(vqmovn_high_s64, vqmovn_s64(vreinterpretq_s64_u8(a)), b)
        }

        // A pairwise maximum is quicker than one across the vector.
        fn is_zero(self, v: V) -> bool {
            vgetq_lane_u64::<0>(vreinterpretq_u64_u8(vpmaxq_u8(v, v))) == 0
        }

        // Signed saturation gives the same bytes as the other instruction sets.
        fn merge_pairs(self, a: V, b: V) -> V {
            let low = vqmovn_s16(vreinterpretq_s16_u8(a));
            vreinterpretq_u8_s8(vqmovn_high_s16(low, vreinterpretq_s16_u8(b)))
        }

        fn min_u8(self, a: V, b: V) -> V { vminq_u8(a, b) }

        // The intrinsics for `f16` are newer than the oldest supported compiler.
        fn load_f16(self, bytes: &[u8]) -> V {
            let (halves, singles): (uint8x8_t, V);
            halves = bytemuck::pod_read_unaligned(&bytes[..8]);
            asm!(
                "fcvtl {singles:v}.4s, {halves:v}.4h",
                singles = lateout(vreg) singles,
                halves = in(vreg) halves,
                options(pure, nomem, nostack),
            );
            singles
        }

        fn round_to_f16(self, a: V, b: V) -> V {
            let halves: V;
            asm!(
                "fcvtn {halves:v}.4h, {a:v}.4s",
                "fcvtn2 {halves:v}.8h, {b:v}.4s",
                halves = out(vreg) halves,
                a = in(vreg) a,
                b = in(vreg) b,
                options(pure, nomem, nostack),
            );
            halves
        }

        fn pack_floats(self, signed: bool, lanes: Lanes, v: [V; 4]) -> V {
            let [a, b] =
                vectors!(self, |i| self.floats_to_shorts(true, lanes, [v[2 * i], v[2 * i + 1]]));
            match signed {
                true => self.merge_pairs(a, b),
                false => on_bits!(vqmovun_high_s16, vqmovun_s16(vreinterpretq_s16_u8(a)), b),
            }
        }

        // Each step saturates, and the first turns a NaN into zero.
        fn floats_to_shorts(self, signed: bool, lanes: Lanes, v: [V; 2]) -> V {
            let [a, b] = vectors!(self, |i| match lanes {
                Lanes::ToRound => on_bits!(vcvtnq_s32_f32, v[i]),
                _ => self.f32_to_i32(v[i]),
            });
            match signed {
                true => on_bits!(vqmovn_high_s32, vqmovn_s32(vreinterpretq_s32_u8(a)), b),
                false => on_bits!(vqmovun_high_s32, vqmovun_s32(vreinterpretq_s32_u8(a)), b),
            }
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
