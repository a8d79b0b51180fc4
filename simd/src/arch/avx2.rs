//! AVX2 with F16C: vectors of two blocks.

use core::arch::asm;
use core::arch::x86_64::*;

use crate::memory::Window;
use crate::vector::integers::Lanes;
use crate::vector::{Bits, Doubles, Simd, Words, table, vectors};
use crate::{BLOCK, Out, Relation, SKIP, Stores};

/// Proof that the CPU has AVX2 and F16C.
#[derive(Clone, Copy)]
pub(super) struct Avx2(());

/// For the instruction sets that include this one, once they have been detected.
pub(super) const TOKEN: Avx2 = Avx2(());

pub(super) fn detect() -> Option<&'static Avx2> {
    #[cfg(feature = "std")]
    let present = std::is_x86_feature_detected!("avx2") && std::is_x86_feature_detected!("f16c");
    #[cfg(not(feature = "std"))]
    let present = cfg!(all(target_feature = "avx2", target_feature = "f16c"));
    present.then_some(&TOKEN)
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
        fn select(self, mask: V, set: V, clear: V) -> V { _mm256_blendv_epi8(clear, set, mask) }
    }
}

impl Words for Avx2 {
    register_operations! {
        fn add32(self, a: V, b: V) -> V { _mm256_add_epi32(a, b) }
        fn shl32<BITS>(self, v: V) -> V { _mm256_slli_epi32::<BITS>(v) }
        fn shr32<BITS>(self, v: V) -> V { _mm256_srli_epi32::<BITS>(v) }
        fn min_i32(self, a: V, b: V) -> V { _mm256_min_epi32(a, b) }
        fn max_i32(self, a: V, b: V) -> V { _mm256_max_epi32(a, b) }
        fn greater_i32(self, a: V, b: V) -> V { _mm256_cmpgt_epi32(a, b) }
        fn i32_to_f32(self, v: V) -> V { on_bits!(_mm256_cvtepi32_ps, v) }
        fn small_f32_to_i32(self, v: V) -> V { on_bits!(_mm256_cvttps_epi32, v) }
        fn add_f32(self, a: V, b: V) -> V { on_bits!(_mm256_add_ps, a, b) }
        fn mul_f32(self, a: V, b: V) -> V { on_bits!(_mm256_mul_ps, a, b) }
        fn sqrt_f32(self, v: V) -> V { on_bits!(_mm256_sqrt_ps, v) }
        fn is_nan_f32(self, v: V) -> V { on_bits!(_mm256_cmp_ps::<_CMP_UNORD_Q>, v, v) }

        // The instruction gives the least integer for all that is out of range.
        fn f32_to_i32(self, v: V) -> V {
            let too_high: V =
                on_bits!(_mm256_cmp_ps::<_CMP_GE_OQ>, v, self.splat_f32(2_147_483_648.0));
            let saturated = self.xor(on_bits!(_mm256_cvttps_epi32, v), too_high);
            _mm256_andnot_si256(self.is_nan_f32(v), saturated)
        }

        // The maximum of a NaN and a number is its second operand.
        fn clamp_f32(self, v: V, least: V, most: V) -> V {
            let raised: V = on_bits!(_mm256_max_ps, v, least);
            on_bits!(_mm256_min_ps, raised, most)
        }
    }
}

impl Doubles for Avx2 {
    register_operations! {
        fn add64(self, a: V, b: V) -> V { _mm256_add_epi64(a, b) }
        fn shl64<BITS>(self, v: V) -> V { _mm256_slli_epi64::<BITS>(v) }
        fn shr64<BITS>(self, v: V) -> V { _mm256_srli_epi64::<BITS>(v) }
        fn add_f64(self, a: V, b: V) -> V { on_bits!(_mm256_add_pd, a, b) }
        fn mul_f64(self, a: V, b: V) -> V { on_bits!(_mm256_mul_pd, a, b) }
        fn div_f64(self, a: V, b: V) -> V { on_bits!(_mm256_div_pd, a, b) }
        fn sqrt_f64(self, v: V) -> V { on_bits!(_mm256_sqrt_pd, v) }
        fn min_f64(self, a: V, b: V) -> V { on_bits!(_mm256_min_pd, a, b) }
        fn max_f64(self, a: V, b: V) -> V { on_bits!(_mm256_max_pd, a, b) }
    }
}

/// Shuffle controls that take the even or the odd 32-bit lanes of two blocks.
pub(super) const EVEN: i32 = 0b10_00_10_00;
pub(super) const ODD: i32 = 0b11_01_11_01;

/// `v`, which the compiler can no longer reason about.
#[target_feature(enable = "avx2")]
#[inline]
fn opaque(mut v: V) -> V {
    // SAFETY: there is no instruction.
    unsafe { asm!("/* {0} */", inout(ymm_reg) v, options(pure, nomem, nostack, preserves_flags)) };
    v
}

/// Loads two blocks that may cover bytes of another tensor. Each address is a base and an offset.
///
/// # Safety
///
/// The CPU has AVX2, and 16 bytes at each address lie in an allocation.
#[target_feature(enable = "avx2")]
#[inline]
unsafe fn load_with_gaps(low: (*const u8, isize), high: (*const u8, isize)) -> V {
    let v;
    // SAFETY: the caller vouches for the addresses. Another thread may be writing a gap, which
    // would make a load in Rust a data race. To the machine it is only a byte that the caller
    // discards.
    unsafe {
        asm!(
            "vmovdqu {v:x}, [{low} + {low_offset}]",
            "vinserti128 {v}, {v}, [{high} + {high_offset}], 1",
            v = out(ymm_reg) v,
            low = in(reg) low.0,
            low_offset = in(reg) low.1,
            high = in(reg) high.0,
            high_offset = in(reg) high.1,
            options(pure, readonly, nostack, preserves_flags),
        );
    }
    v
}

/// Like [`load_with_gaps`], for two blocks that are adjacent. They change places if `reversed`.
///
/// # Safety
///
/// The CPU has AVX2, and 32 bytes at the address lie in an allocation.
#[target_feature(enable = "avx2")]
#[inline]
unsafe fn load_adjacent_with_gaps((base, offset): (*const u8, isize), reversed: bool) -> V {
    let mut v;
    // SAFETY: as in `load_with_gaps`.
    unsafe {
        asm!(
            "vmovdqu {v}, [{base} + {offset}]",
            v = out(ymm_reg) v,
            base = in(reg) base,
            offset = in(reg) offset,
            options(pure, readonly, nostack, preserves_flags),
        );
        if reversed {
            // The compiler would turn the intrinsic into `vpermq`, which is slower on Zen.
            asm!(
                "vperm2i128 {v}, {v}, {v}, 1",
                v = inout(ymm_reg) v,
                options(pure, nomem, nostack, preserves_flags),
            );
        }
    }
    v
}

impl Simd for Avx2 {
    const BYTES: usize = 32;
    const LOADS_GAPS: bool = true;
    const STREAMS: bool = true;

    type Narrow = Self;

    #[inline(always)]
    fn run<R>(self, kernel: impl FnOnce() -> R) -> R {
        #[target_feature(enable = "avx2,f16c")]
        #[inline(never)]
        fn with_avx2<R>(kernel: impl FnOnce() -> R) -> R {
            kernel()
        }
        // SAFETY: `self` proves that the CPU has both features.
        unsafe { with_avx2(kernel) }
    }

    #[inline(always)]
    fn load_blocks<'a>(self, block: impl Fn(usize) -> &'a [u8]) -> V {
        let (low, high) = (&block(0)[..BLOCK], &block(1)[..BLOCK]);
        self.join(bytemuck::pod_read_unaligned(low), bytemuck::pod_read_unaligned(high))
    }

    #[inline(always)]
    fn load_windows<'a>(self, window: impl Fn(usize) -> Window<'a>) -> V {
        // SAFETY: `self` proves AVX2, and each window has its 16 bytes.
        unsafe { load_with_gaps(window(0).whole(BLOCK), window(1).whole(BLOCK)) }
    }

    #[inline(always)]
    fn load_wide_window(self, window: Window<'_>, reversed: bool) -> V {
        // SAFETY: `self` proves AVX2, and the window has its 32 bytes.
        unsafe { load_adjacent_with_gaps(window.whole(Self::BYTES), reversed) }
    }

    /// Streams block by block, because allocators align to 16 bytes and seldom to 32.
    #[inline(always)]
    fn stream<const N: usize>(self, vectors: [V; N], out: &mut Out) {
        let blocks = out[..N * 32].as_mut_ptr().cast::<__m128i>();
        if !blocks.is_aligned() {
            return self.store_all(Stores::Cached, vectors, out);
        }
        for (i, v) in vectors.into_iter().enumerate() {
            // SAFETY: `self` proves AVX2, and both blocks are inside `out` and aligned. Kernels do
            // not touch them again before their fence, which the emulated backend checks.
            unsafe {
                // `_mm_stream_si128` always has the older SSE encoding. Many Intel CPUs stall for
                // dozens of cycles on each change between that and AVX.
                asm!(
                    "vmovntdq [{pair}], {low}",
                    "vmovntdq [{pair} + 16], {high}",
                    pair = in(reg) blocks.add(2 * i),
                    low = in(xmm_reg) self.block(v, 0),
                    high = in(xmm_reg) self.block(v, 1),
                    options(nostack, preserves_flags),
                );
            }
        }
    }

    #[inline(always)]
    fn prefetch(self, address: *const u8, ahead: usize) {
        // SAFETY: a prefetch never faults and changes nothing, whatever the address.
        unsafe { _mm_prefetch::<_MM_HINT_T0>(address.wrapping_add(ahead).cast()) }
    }

    #[inline(always)]
    fn interleave_blocks<const N: usize>(self, vectors: [V; N]) -> [V; N] {
        vectors!(self, |i| {
            let (low, high) = (2 * i, 2 * i + 1);
            self.join(
                self.block(vectors[low % N], low / N),
                self.block(vectors[high % N], high / N),
            )
        })
    }

    operations! {
        fn narrow(self) -> Self { self }
        fn load(self, bytes: &[u8]) -> V { bytemuck::pod_read_unaligned(&bytes[..32]) }
        fn store(self, v: V, out: &mut Out) -> () { out[..32].copy_from(bytemuck::bytes_of(&v)) }

        fn store_block(self, v: V, index: usize, out: &mut Out) -> () {
            out[..BLOCK].copy_from(bytemuck::bytes_of(&self.block(v, index)))
        }
    }

    register_operations! {
        fn fence(self, stores: Stores) -> () { if stores == Stores::Streaming { _mm_sfence() } }

        fn load_widened(self, from: usize, to: usize, signed: bool, bytes: &[u8]) -> V {
            let narrow = load_part(bytes, 32 / to * from);
            match (from, to, signed) {
                (1, 2, false) => _mm256_cvtepu8_epi16(narrow),
                (1, 4, false) => _mm256_cvtepu8_epi32(narrow),
                (1, 4, true) => _mm256_cvtepi8_epi32(narrow),
                (1, 8, false) => _mm256_cvtepu8_epi64(narrow),
                (2, 4, false) => _mm256_cvtepu16_epi32(narrow),
                (2, 4, true) => _mm256_cvtepi16_epi32(narrow),
                _ => unreachable!("no kernel widens so"),
            }
        }

        fn load_f16(self, bytes: &[u8]) -> V {
            _mm256_castps_si256(_mm256_cvtph_ps(load_part(bytes, BLOCK)))
        }

        // A load can fill both blocks by itself, which leaves one shuffle and no shift. The picks are
        // hidden, or the compiler would split that shuffle into several instructions.
        fn load_bf16(self, bytes: &[u8]) -> V {
            let both = _mm256_broadcastsi128_si256(load_part(bytes, BLOCK));
            let to_high_halves = const {
                table!(|byte| if byte % 4 < 2 { SKIP as usize } else { byte / 4 * 2 + byte % 2 })
            };
            self.shuffle(both, opaque(self.load(&to_high_halves)))
        }

        // Once the halves are apart, each step rounds sixteen values instead of eight.
        fn round_to_bf16(self, a: V, b: V) -> V {
            // This is `unzip`. Seeing its picks, the compiler would make eight shuffles of four.
            let lows_first = _mm_setr_epi8(0, 1, 4, 5, 8, 9, 12, 13, 2, 3, 6, 7, 10, 11, 14, 15);
            let picks = opaque(_mm256_broadcastsi128_si256(lows_first));
            let [low, high] = self.zip(8, self.shuffle(a, picks), self.shuffle(b, picks));
            let is_even = _mm256_andnot_si256(high, _mm256_set1_epi16(1));
            // The top bit is set past a tie, and at one only if the value is odd.
            let rounds_up = _mm256_srai_epi16::<15>(_mm256_subs_epu16(low, is_even));
            self.order_packed(_mm256_sub_epi16(high, rounds_up))
        }

        fn round_to_f16(self, a: V, b: V) -> V {
            self.join(
                on_bits!(_mm256_cvtps_ph::<_MM_FROUND_TO_NEAREST_INT>, a),
                on_bits!(_mm256_cvtps_ph::<_MM_FROUND_TO_NEAREST_INT>, b),
            )
        }

        fn has_nan(self, v: [V; 4]) -> bool {
            let [a, b]: [V; 2] =
                vectors!(self, |i| on_bits!(_mm256_cmp_ps::<_CMP_UNORD_Q>, v[i], v[2 + i]));
            _mm256_movemask_epi8(self.or(a, b)) != 0
        }

        fn pack_floats(self, signed: bool, lanes: Lanes, v: [V; 4]) -> V {
            let v: [V; 4] = vectors!(self, |i| self.integers_to_pack(signed, lanes, v[i]));
            let (a, b) = (_mm256_packs_epi32(v[0], v[1]), _mm256_packs_epi32(v[2], v[3]));
            if signed { _mm256_packs_epi16(a, b) } else { self.pack(2, a, b) }
        }

        fn floats_to_shorts(self, signed: bool, lanes: Lanes, v: [V; 2]) -> V {
            let [a, b] = vectors!(self, |i| self.integers_to_pack(signed, lanes, v[i]));
            self.order_packed(if signed { _mm256_packs_epi32(a, b) } else { self.pack(4, a, b) })
        }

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
                    on_bits!(_mm256_shuffle_ps::<EVEN>, a, b),
                    on_bits!(_mm256_shuffle_ps::<ODD>, a, b),
                ],
                _ => return self.zip(8, a, b),
            });
            self.zip(8, self.shuffle(a, evens_first), self.shuffle(b, evens_first))
        }

        fn pack(self, width: usize, a: V, b: V) -> V {
            if width == 2 { _mm256_packus_epi16(a, b) } else { _mm256_packus_epi32(a, b) }
        }

        fn zip_blocks(self, width: usize, v: V) -> V {
            let (low, high) = (self.block(v, 0), self.block(v, 1));
            match width {
                1 => self.join(_mm_unpacklo_epi8(low, high), _mm_unpackhi_epi8(low, high)),
                2 => self.join(_mm_unpacklo_epi16(low, high), _mm_unpackhi_epi16(low, high)),
                4 => _mm256_permutevar8x32_epi32(v, _mm256_setr_epi32(0, 4, 1, 5, 2, 6, 3, 7)),
                8 => _mm256_permute4x64_epi64::<0b11_01_10_00>(v),
                _ => v,
            }
        }

        fn shuffle(self, v: V, picks: V) -> V { _mm256_shuffle_epi8(v, picks) }

        fn sub(self, width: usize, a: V, b: V) -> V {
            by_width!(
                width,
                [_mm256_sub_epi8, _mm256_sub_epi16, _mm256_sub_epi32, _mm256_sub_epi64],
                a,
                b
            )
        }

        fn equal(self, width: usize, a: V, b: V) -> V {
            by_width!(
                width,
                [_mm256_cmpeq_epi8, _mm256_cmpeq_epi16, _mm256_cmpeq_epi32, _mm256_cmpeq_epi64],
                a,
                b
            )
        }

        fn greater(self, width: usize, a: V, b: V) -> V {
            by_width!(
                width,
                [_mm256_cmpgt_epi8, _mm256_cmpgt_epi16, _mm256_cmpgt_epi32, _mm256_cmpgt_epi64],
                a,
                b
            )
        }

        fn compare_floats(self, width: usize, relation: Relation, a: V, b: V) -> V {
            match width {
                4 => by_relation!(relation, _mm256_cmp_ps, a, b),
                _ => by_relation!(relation, _mm256_cmp_pd, a, b),
            }
        }

        fn greater_of_f32(self, a: V, b: V) -> V { on_bits!(_mm256_max_ps, a, b) }

        fn f32_to_f64(self, v: V) -> [V; 2] {
            vectors!(self, |half| on_bits!(_mm256_cvtps_pd, self.block(v, half)))
        }

        fn f64_to_f32(self, a: V, b: V) -> V {
            self.join(on_bits!(_mm256_cvtpd_ps, a), on_bits!(_mm256_cvtpd_ps, b))
        }

        fn f64_to_i32(self, a: V, b: V) -> V {
            self.join(on_bits!(_mm256_cvttpd_epi32, a), on_bits!(_mm256_cvttpd_epi32, b))
        }

        fn is_zero(self, v: V) -> bool { _mm256_testz_si256(v, v) != 0 }
        // Signed saturation never turns a nonzero number into zero.
        fn merge_pairs(self, a: V, b: V) -> V { _mm256_packs_epi16(a, b) }
        fn min_u8(self, a: V, b: V) -> V { _mm256_min_epu8(a, b) }

        // Gathering the halves swaps the middle two lanes of each block. So words 2 and 3 are kept
        // in that order, and words 0 and 1 in the plain one: each round feeds one pair from the
        // other.
        fn philox_multiply(self, words: V, factor: u32) -> [V; 2] {
            let factor = self.splat(factor.into());
            let even = _mm256_mul_epu32(words, factor);
            let odd = _mm256_mul_epu32(self.shr64::<32>(words), factor);
            let [low, high] = self.unzip(4, even, odd);
            [high, low]
        }

        fn philox_offsets(self) -> V { _mm256_setr_epi32(0, 2, 4, 6, 1, 3, 5, 7) }

        fn philox_store(self, words: [V; 4], out: &mut Out) -> () {
            let (fronts, backs) =
                (self.zip(4, words[0], words[1]), self.zip(4, words[2], words[3]));
            let blocks = [
                _mm256_unpacklo_epi64(fronts[0], backs[0]),
                _mm256_alignr_epi8::<8>(backs[1], fronts[0]),
                _mm256_blend_epi32::<0b1100_1100>(fronts[1], backs[0]),
                _mm256_unpackhi_epi64(fronts[1], backs[1]),
            ];
            self.store_all(Stores::Cached, blocks, out)
        }
    }
}

/// The first `len` of `bytes`, in a register that may be larger.
#[inline(always)]
pub(super) fn load_part<T: bytemuck::Pod>(bytes: &[u8], len: usize) -> T {
    let mut part = T::zeroed();
    bytemuck::bytes_of_mut(&mut part)[..len].copy_from_slice(&bytes[..len]);
    part
}

impl Avx2 {
    register_operations! {
        fn block(self, v: V, index: usize) -> __m128i {
            if index == 0 { _mm256_castsi256_si128(v) } else { _mm256_extracti128_si256::<1>(v) }
        }

        fn join(self, low: __m128i, high: __m128i) -> V { _mm256_set_m128i(high, low) }

        // Packing saturates, and the conversion gives the least integer for a NaN and for all that
        // is out of range. So only the top needs a clamp, which lets a NaN through.
        fn integers_to_pack(self, signed: bool, lanes: Lanes, v: V) -> V {
            let lowered: V = on_bits!(_mm256_min_ps, self.splat_f32(u16::MAX.into()), v);
            let integers = match lanes {
                Lanes::ToRound => on_bits!(_mm256_cvtps_epi32, lowered),
                _ => self.small_f32_to_i32(lowered),
            };
            if signed { _mm256_andnot_si256(self.is_nan_f32(v), integers) } else { integers }
        }
    }
}
