//! AVX2 with F16C: vectors of two lanes.

use core::arch::x86_64::*;

use crate::LANE;
use crate::vector::{Bits, Doubles, Simd, Words};

/// Proof that the CPU has AVX2 and F16C.
#[derive(Clone, Copy)]
pub(super) struct Avx2(());

impl Avx2 {
    pub(super) fn detect() -> Option<&'static Self> {
        #[cfg(feature = "std")]
        let present =
            std::is_x86_feature_detected!("avx2") && std::is_x86_feature_detected!("f16c");
        #[cfg(not(feature = "std"))]
        let present = cfg!(all(target_feature = "avx2", target_feature = "f16c"));
        present.then_some(&Self(()))
    }
}

/// Applies a float intrinsic to vectors of bits.
macro_rules! singles {
    ($intrinsic:expr, $($v:expr),+) => {
        _mm256_castps_si256($intrinsic($(_mm256_castsi256_ps($v)),+))
    };
}
macro_rules! doubles {
    ($intrinsic:expr, $($v:expr),+) => {
        _mm256_castpd_si256($intrinsic($(_mm256_castsi256_pd($v)),+))
    };
}

type V = __m256i;

impl Bits for Avx2 {
    type Vector = V;

    register_operations! {
        fn splat(self, pattern: u64) -> V { _mm256_set1_epi64x(pattern as i64) }
        fn splat32(self, word: u32) -> V { _mm256_set1_epi32(word as i32) }
        fn and(self, a: V, b: V) -> V { _mm256_and_si256(a, b) }
        fn or(self, a: V, b: V) -> V { _mm256_or_si256(a, b) }
        fn xor(self, a: V, b: V) -> V { _mm256_xor_si256(a, b) }
    }
}

impl Words for Avx2 {
    register_operations! {
        fn add32(self, a: V, b: V) -> V { _mm256_add_epi32(a, b) }
        fn shl32<BITS>(self, v: V) -> V { _mm256_slli_epi32::<BITS>(v) }
        fn shr32<BITS>(self, v: V) -> V { _mm256_srli_epi32::<BITS>(v) }
        fn max_i32(self, a: V, b: V) -> V { _mm256_max_epi32(a, b) }
        fn i32_to_f32(self, v: V) -> V { _mm256_castps_si256(_mm256_cvtepi32_ps(v)) }
        fn add_f32(self, a: V, b: V) -> V { singles!(_mm256_add_ps, a, b) }
        fn mul_f32(self, a: V, b: V) -> V { singles!(_mm256_mul_ps, a, b) }
        fn sqrt_f32(self, v: V) -> V { singles!(_mm256_sqrt_ps, v) }
    }
}

impl Doubles for Avx2 {
    register_operations! {
        fn add64(self, a: V, b: V) -> V { _mm256_add_epi64(a, b) }
        fn shl64<BITS>(self, v: V) -> V { _mm256_slli_epi64::<BITS>(v) }
        fn shr64<BITS>(self, v: V) -> V { _mm256_srli_epi64::<BITS>(v) }
        fn add_f64(self, a: V, b: V) -> V { doubles!(_mm256_add_pd, a, b) }
        fn mul_f64(self, a: V, b: V) -> V { doubles!(_mm256_mul_pd, a, b) }
        fn div_f64(self, a: V, b: V) -> V { doubles!(_mm256_div_pd, a, b) }
        fn sqrt_f64(self, v: V) -> V { doubles!(_mm256_sqrt_pd, v) }
    }
}

/// Shuffle controls that take the even or the odd 32-bit elements of two lanes.
const EVEN: i32 = 0b10_00_10_00;
const ODD: i32 = 0b11_01_11_01;

impl Simd for Avx2 {
    const BYTES: usize = 32;
    const STREAMS: bool = true;

    #[inline(always)]
    fn run<R>(self, kernel: impl FnOnce() -> R) -> R {
        #[target_feature(enable = "avx2,f16c")]
        fn with_avx2<R>(kernel: impl FnOnce() -> R) -> R {
            kernel()
        }
        // SAFETY: `self` proves that the CPU has both features.
        unsafe { with_avx2(kernel) }
    }

    #[inline(always)]
    fn load(self, bytes: &[u8]) -> V {
        // SAFETY: the slice holds the 32 bytes, at any alignment, and `self` proves AVX2.
        unsafe { _mm256_loadu_si256(bytes[..32].as_ptr().cast()) }
    }

    #[inline(always)]
    fn store(self, v: V, out: &mut [u8]) {
        // SAFETY: the slice holds the 32 bytes, at any alignment, and `self` proves AVX2.
        unsafe { _mm256_storeu_si256(out[..32].as_mut_ptr().cast(), v) }
    }

    #[inline(always)]
    fn load_lanes(self, low: &[u8], high: &[u8]) -> V {
        // SAFETY: each slice holds its 16 bytes, at any alignment, and `self` proves AVX2.
        unsafe { _mm256_loadu2_m128i(high[..LANE].as_ptr().cast(), low[..LANE].as_ptr().cast()) }
    }

    #[inline(always)]
    fn store_lane(self, v: V, lane: usize, out: &mut [u8]) {
        // SAFETY: the slice holds the 16 bytes, at any alignment.
        unsafe { _mm_storeu_si128(out[..LANE].as_mut_ptr().cast(), self.lane(v, lane)) }
    }

    #[inline(always)]
    fn store_by_lane<const N: usize>(self, vectors: [V; N], out: &mut [u8]) {
        for i in 0..N {
            let (low, high) = (2 * i, 2 * i + 1);
            let (low, high) =
                (self.lane(vectors[low % N], low / N), self.lane(vectors[high % N], high / N));
            self.store(self.join(low, high), &mut out[i * 32..]);
        }
    }

    /// Streams lane by lane, because allocators align to 16 bytes and seldom to 32.
    #[inline(always)]
    fn stream_by_lane<const N: usize>(self, vectors: [V; N], out: &mut [u8]) {
        let lanes = out[..N * 32].as_mut_ptr().cast::<__m128i>();
        if !lanes.is_aligned() {
            return self.store_by_lane(vectors, out);
        }
        for i in 0..2 * N {
            // SAFETY: the lane is inside `out` and aligned. This thread sees its own streamed
            // stores in order, and the kernel fences before another can learn of them.
            unsafe { _mm_stream_si128(lanes.add(i), self.lane(vectors[i % N], i / N)) };
        }
    }

    #[inline(always)]
    fn prefetch(self, bytes: &[u8], ahead: usize) {
        // SAFETY: a prefetch never faults and changes nothing, whatever the address.
        unsafe { _mm_prefetch::<_MM_HINT_T0>(bytes.as_ptr().wrapping_add(ahead).cast()) }
    }

    register_operations! {
        fn fence(self) -> () { _mm_sfence() }

        fn zip(self, width: usize, a: V, b: V) -> [V; 2] {
            match width {
                1 => [_mm256_unpacklo_epi8(a, b), _mm256_unpackhi_epi8(a, b)],
                2 => [_mm256_unpacklo_epi16(a, b), _mm256_unpackhi_epi16(a, b)],
                4 => [_mm256_unpacklo_epi32(a, b), _mm256_unpackhi_epi32(a, b)],
                _ => [_mm256_unpacklo_epi64(a, b), _mm256_unpackhi_epi64(a, b)],
            }
        }

        fn unzip(self, width: usize, a: V, b: V) -> [V; 2] {
            let evens_first = _mm256_broadcastsi128_si256(match width {
                1 => _mm_setr_epi8(0, 2, 4, 6, 8, 10, 12, 14, 1, 3, 5, 7, 9, 11, 13, 15),
                2 => _mm_setr_epi8(0, 1, 4, 5, 8, 9, 12, 13, 2, 3, 6, 7, 10, 11, 14, 15),
                4 => return [
                    singles!(_mm256_shuffle_ps::<EVEN>, a, b),
                    singles!(_mm256_shuffle_ps::<ODD>, a, b),
                ],
                _ => return self.zip(8, a, b),
            });
            self.zip(8, self.shuffle(a, evens_first), self.shuffle(b, evens_first))
        }

        fn zip_lanes(self, width: usize, v: V) -> V {
            let (low, high) = (self.lane(v, 0), self.lane(v, 1));
            match width {
                1 => self.join(_mm_unpacklo_epi8(low, high), _mm_unpackhi_epi8(low, high)),
                2 => self.join(_mm_unpacklo_epi16(low, high), _mm_unpackhi_epi16(low, high)),
                4 => _mm256_permutevar8x32_epi32(v, _mm256_setr_epi32(0, 4, 1, 5, 2, 6, 3, 7)),
                8 => _mm256_permute4x64_epi64::<0b11_01_10_00>(v),
                _ => v,
            }
        }

        fn shuffle(self, v: V, picks: V) -> V { _mm256_shuffle_epi8(v, picks) }
        fn select(self, mask: V, set: V, clear: V) -> V { _mm256_blendv_epi8(clear, set, mask) }

        fn equal(self, width: usize, a: V, b: V) -> V {
            match width {
                1 => _mm256_cmpeq_epi8(a, b),
                2 => _mm256_cmpeq_epi16(a, b),
                4 => _mm256_cmpeq_epi32(a, b),
                _ => _mm256_cmpeq_epi64(a, b),
            }
        }

        fn is_zero(self, v: V) -> bool { _mm256_testz_si256(v, v) != 0 }
        // Signed saturation never turns a nonzero number into zero.
        fn merge_pairs(self, a: V, b: V) -> V { _mm256_packs_epi16(a, b) }
        fn min_u8(self, a: V, b: V) -> V { _mm256_min_epu8(a, b) }

        fn convert_to_f16(self, a: V, b: V) -> Option<V> {
            let low = _mm256_cvtps_ph::<_MM_FROUND_TO_NEAREST_INT>(_mm256_castsi256_ps(a));
            let high = _mm256_cvtps_ph::<_MM_FROUND_TO_NEAREST_INT>(_mm256_castsi256_ps(b));
            Some(self.join(low, high))
        }

        // Gathering the halves swaps the middle two blocks of each lane. So words 2 and 3 are kept
        // in that order, and words 0 and 1 in the plain one: each round feeds one pair from the other.
        fn philox_multiply(self, words: V, factor: u32) -> [V; 2] {
            let factor = self.splat(factor.into());
            let even = _mm256_mul_epu32(words, factor);
            let odd = _mm256_mul_epu32(self.shr64::<32>(words), factor);
            let [low, high] = self.unzip(4, even, odd);
            [high, low]
        }

        fn philox_offsets(self) -> V { _mm256_setr_epi32(0, 2, 4, 6, 1, 3, 5, 7) }
    }

    #[inline(always)]
    fn philox_store(self, [a, b, c, d]: [V; 4], out: &mut [u8]) {
        let (fronts, backs) = (self.zip(4, a, b), self.zip(4, c, d));
        // SAFETY: `self` proves AVX2, and these touch no memory.
        let blocks = unsafe {
            [
                _mm256_unpacklo_epi64(fronts[0], backs[0]),
                _mm256_alignr_epi8::<8>(backs[1], fronts[0]),
                _mm256_blend_epi32::<0b1100_1100>(fronts[1], backs[0]),
                _mm256_unpackhi_epi64(fronts[1], backs[1]),
            ]
        };
        self.store_all(blocks, out);
    }
}

impl Avx2 {
    register_operations! {
        fn lane(self, v: V, lane: usize) -> __m128i {
            if lane == 0 { _mm256_castsi256_si128(v) } else { _mm256_extracti128_si256::<1>(v) }
        }

        fn join(self, low: __m128i, high: __m128i) -> V { _mm256_set_m128i(high, low) }
    }
}
