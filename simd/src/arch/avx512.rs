//! AVX-512 as Ice Lake and Zen 4 have it: vectors of four blocks, masks, and byte permutes.
//!
//! Older CPUs with AVX-512 lack the byte permutes, and slow their clock for the rest. They keep
//! AVX2.

use core::arch::asm;
use core::arch::x86_64::*;

use super::avx2::{self, Avx2, EVEN, ODD, load_part};
use crate::memory::{Window, WindowMut};
use crate::vector::integers::Lanes;
use crate::vector::{Bits, Doubles, MAX_BLOCKS, Simd, Words, table, vectors, zipped_block_byte};
use crate::{BLOCK, Out, Relation, Stores};

/// Proof that the CPU has the features that [`detect`] lists.
#[derive(Clone, Copy)]
pub(super) struct Avx512 {
    model: Model,
}

/// The CPUs that kernels are tuned for.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Model {
    Zen4,
    Zen5,
    Other,
}

pub(super) fn detect() -> Option<&'static Avx512> {
    macro_rules! has {
        ($($feature:tt),+) => {{
            #[cfg(feature = "std")]
            let present = $(std::is_x86_feature_detected!($feature))&&+;
            #[cfg(not(feature = "std"))]
            let present = cfg!(all($(target_feature = $feature),+));
            present
        }};
    }
    let present = has!("avx512f", "avx512bw", "avx512dq", "avx512vl", "avx512vbmi", "avx512vbmi2")
        && has!("bmi2", "popcnt");
    // Only AMD has SSE4a, and Zen 5 was its first with VP2INTERSECT.
    let token = match (has!("sse4a") && super::heeds_cpu_model(), has!("avx512vp2intersect")) {
        (true, false) => &Avx512 { model: Model::Zen4 },
        (true, true) => &Avx512 { model: Model::Zen5 },
        (false, _) => &Avx512 { model: Model::Other },
    };
    avx2::detect().filter(|_| present).map(|_| token)
}

type V = __m512i;

impl Bits for Avx512 {
    type Vector = V;

    register_operations! {
        fn splat(self, pattern: u64) -> V { _mm512_set1_epi64(pattern as i64) }
        fn splat32(self, word: u32) -> V { _mm512_set1_epi32(word as i32) }
        fn and(self, a: V, b: V) -> V { _mm512_and_si512(a, b) }
        fn or(self, a: V, b: V) -> V { _mm512_or_si512(a, b) }
        fn xor(self, a: V, b: V) -> V { _mm512_xor_si512(a, b) }
    }
}

impl Words for Avx512 {
    register_operations! {
        fn add32(self, a: V, b: V) -> V { _mm512_add_epi32(a, b) }
        fn shl32<BITS>(self, v: V) -> V { _mm512_sllv_epi32(v, _mm512_set1_epi32(BITS)) }
        fn shr32<BITS>(self, v: V) -> V { _mm512_srlv_epi32(v, _mm512_set1_epi32(BITS)) }
        fn min_i32(self, a: V, b: V) -> V { _mm512_min_epi32(a, b) }
        fn max_i32(self, a: V, b: V) -> V { _mm512_max_epi32(a, b) }
        fn greater_i32(self, a: V, b: V) -> V { _mm512_movm_epi32(_mm512_cmpgt_epi32_mask(a, b)) }
        fn i32_to_f32(self, v: V) -> V { on_bits!(_mm512_cvtepi32_ps, v) }
        fn small_f32_to_i32(self, v: V) -> V { on_bits!(_mm512_cvttps_epi32, v) }
        fn add_f32(self, a: V, b: V) -> V { on_bits!(_mm512_add_ps, a, b) }
        fn mul_f32(self, a: V, b: V) -> V { on_bits!(_mm512_mul_ps, a, b) }
        fn sqrt_f32(self, v: V) -> V { on_bits!(_mm512_sqrt_ps, v) }

        fn is_nan_f32(self, v: V) -> V {
            _mm512_movm_epi32(on_bits!(_mm512_cmp_ps_mask::<_CMP_UNORD_Q>, v, v))
        }

        fn select32(self, mask: V, set: V, clear: V) -> V {
            _mm512_mask_blend_epi32(_mm512_movepi32_mask(mask), clear, set)
        }

        // The instruction gives the least integer for all that is out of range.
        fn f32_to_i32(self, v: V) -> V {
            let (v, limit) = (_mm512_castsi512_ps(v), _mm512_set1_ps(2_147_483_648.0));
            let truncated = _mm512_maskz_cvttps_epi32(_mm512_cmp_ps_mask::<_CMP_ORD_Q>(v, v), v);
            let too_high = _mm512_cmp_ps_mask::<_CMP_GE_OQ>(v, limit);
            _mm512_mask_mov_epi32(truncated, too_high, _mm512_set1_epi32(i32::MAX))
        }

        // The maximum of a NaN and a number is its second operand.
        fn clamp_f32(self, v: V, least: V, most: V) -> V {
            let raised: V = on_bits!(_mm512_max_ps, v, least);
            on_bits!(_mm512_min_ps, raised, most)
        }
    }
}

impl Doubles for Avx512 {
    register_operations! {
        fn add64(self, a: V, b: V) -> V { _mm512_add_epi64(a, b) }
        fn shl64<BITS>(self, v: V) -> V { _mm512_sllv_epi64(v, _mm512_set1_epi64(BITS.into())) }
        fn shr64<BITS>(self, v: V) -> V { _mm512_srlv_epi64(v, _mm512_set1_epi64(BITS.into())) }
        fn add_f64(self, a: V, b: V) -> V { on_bits!(_mm512_add_pd, a, b) }
        fn mul_f64(self, a: V, b: V) -> V { on_bits!(_mm512_mul_pd, a, b) }
        fn div_f64(self, a: V, b: V) -> V { on_bits!(_mm512_div_pd, a, b) }
        fn sqrt_f64(self, v: V) -> V { on_bits!(_mm512_sqrt_pd, v) }
        fn min_f64(self, a: V, b: V) -> V { on_bits!(_mm512_min_pd, a, b) }
        fn max_f64(self, a: V, b: V) -> V { on_bits!(_mm512_max_pd, a, b) }
    }
}

/// Compares lanes of `width` bytes, and spreads each bit of the mask over its lane.
macro_rules! compare {
    ($width:expr, [$w1:ident, $w2:ident, $w4:ident, $w8:ident], $a:expr, $b:expr) => {
        match $width {
            1 => _mm512_movm_epi8($w1($a, $b)),
            2 => _mm512_movm_epi16($w2($a, $b)),
            4 => _mm512_movm_epi32($w4($a, $b)),
            _ => _mm512_movm_epi64($w8($a, $b)),
        }
    };
}

/// The mask of the first `len` bytes.
#[inline(always)]
fn first(len: usize) -> u64 {
    u64::MAX.checked_shl(len.min(64) as u32).map_or(u64::MAX, |rest| !rest)
}

impl Simd for Avx512 {
    const BYTES: usize = 64;
    const PERMUTES: bool = true;
    const STREAMS: bool = true;

    type Narrow = Avx2;

    #[inline(always)]
    fn run<R>(self, kernel: impl FnOnce() -> R) -> R {
        #[
            target_feature(
                enable = "avx512f,avx512bw,avx512dq,avx512vl,avx512vbmi,avx512vbmi2,bmi2,popcnt"
            )
        ]
        #[inline(never)]
        fn with_avx512<R>(kernel: impl FnOnce() -> R) -> R {
            kernel()
        }
        // SAFETY: `self` proves that the CPU has these features.
        unsafe { with_avx512(kernel) }
    }

    // Zen 5 reads its last-level cache up to a tenth faster with two loads for each line.
    #[inline(always)]
    fn load_cold(self, bytes: &[u8]) -> V {
        #[repr(C, packed)]
        struct Unaligned(__m256i);
        let (low, high) = bytes[..64].split_at(32);
        // SAFETY: these are 32 bytes of the slice, which need no alignment. The read is volatile
        // only so that the compiler does not make one load of the two.
        let Unaligned(low) = unsafe { low.as_ptr().cast::<Unaligned>().read_volatile() };
        self.join(low, self.narrow().load(high))
    }

    #[inline(always)]
    fn load_first(self, bytes: &[u8]) -> V {
        // SAFETY: the mask names bytes of the slice only, and the others are not touched.
        unsafe { _mm512_maskz_loadu_epi8(first(bytes.len()), bytes.as_ptr().cast()) }
    }

    #[inline(always)]
    fn store_first(self, v: V, out: &mut Out) {
        // SAFETY: the mask names bytes of the slice only, and the others are not touched.
        unsafe { _mm512_mask_storeu_epi8(out.as_mut_ptr().cast(), first(out.len()), v) }
    }

    #[inline(always)]
    fn load_windows<'a>(self, window: impl Fn(usize) -> Window<'a>) -> V {
        let (start, mask) = window(0).masked();
        // SAFETY: the window vouches for the bytes that its mask names, and no others are touched.
        unsafe { _mm512_maskz_loadu_epi8(mask, start.cast()) }
    }

    #[inline(always)]
    fn store_masked(self, v: V, window: WindowMut<'_>) {
        let (start, mask) = window.masked();
        // SAFETY: the window vouches for the bytes that its mask names, and no others are touched.
        unsafe { _mm512_mask_storeu_epi8(start.cast(), mask, v) }
    }

    // Comparisons give masks, so the compiler never makes the vectors that this seems to take.
    #[inline(always)]
    fn narrow_truths<const W: usize>(self, truths: [V; W]) -> V {
        macro_rules! join {
            ($mask:ident: $first:expr) => { $mask(truths[$first % W]).into() };
            (
                $mask:ident: $first:expr, $join:ident $half:literal $(, $inner:ident $rest:literal)*
            ) => {
                $join(
                    join!($mask: ($first + $half) $(, $inner $rest)*),
                    join!($mask: $first $(, $inner $rest)*),
                )
                .into()
            };
        }
        // SAFETY: `self` proves that the CPU has these instructions, which touch no memory.
        unsafe {
            _mm512_movm_epi8(match W {
                1 => return truths[0],
                2 => join!(_mm512_movepi16_mask: 0, _mm512_kunpackd 1),
                4 => join!(_mm512_movepi32_mask: 0, _mm512_kunpackd 2, _mm512_kunpackw 1),
                _ => join!(
                    _mm512_movepi64_mask: 0, _mm512_kunpackd 4, _mm512_kunpackw 2, _mm512_kunpackb 1
                ),
            })
        }
    }

    #[inline(always)]
    fn load_blocks<'a>(self, block: impl Fn(usize) -> &'a [u8]) -> V {
        let half = self.narrow();
        self.join(half.load_blocks(&block), half.load_blocks(|index| block(2 + index)))
    }

    #[inline(always)]
    fn stream<const N: usize>(self, vectors: [V; N], out: &mut Out) {
        let lines = out[..N * 64].as_mut_ptr().cast::<V>();
        if !lines.is_aligned() {
            for (v, out) in vectors.into_iter().zip(out.chunks_exact(64)) {
                self.narrow().stream(bytemuck::must_cast::<_, [__m256i; 2]>(v), out);
            }
            return;
        }
        for (i, v) in vectors.into_iter().enumerate() {
            // SAFETY: the line is inside `out` and aligned. Kernels do not touch it again before
            // their fence, which the emulated backend checks.
            unsafe { _mm512_stream_si512(lines.add(i), v) };
        }
    }

    #[inline(always)]
    fn copy_string(self, bytes: &[u8], out: &mut Out) {
        assert!(bytes.len() == out.len());
        // SAFETY: it reads `bytes` and writes `out`, forwards, since Rust keeps the direction flag
        // clear.
        unsafe {
            asm!(
                "rep movsb",
                inout("rcx") out.len() => _,
                inout("rsi") bytes.as_ptr() => _,
                inout("rdi") out.as_mut_ptr() => _,
                options(nostack, preserves_flags),
            );
        }
    }

    #[inline(always)]
    fn fill_string(self, pattern: u64, out: &mut Out) {
        // SAFETY: it writes the whole words of `out`, forwards, since Rust keeps the direction flag
        // clear.
        unsafe {
            asm!(
                "rep stosq",
                inout("rcx") out.len() / 8 => _,
                inout("rdi") out.as_mut_ptr() => _,
                in("rax") pattern,
                options(nostack, preserves_flags),
            );
        }
    }

    operations! {
        fn narrow(self) -> Avx2 { avx2::TOKEN }
        // A prefetch that runs ahead of Zen 4's own slows a copy or a fill by a fifth.
        fn lead(self, usual: usize) -> usize {
            if self.model == Model::Zen4 { usual / 4 } else { usual }
        }

        fn runs_in_halves(self) -> bool { self.model == Model::Zen4 }
        fn streams_quickly(self) -> bool { self.model == Model::Zen5 }
        fn foresees_short_runs(self) -> bool { self.model == Model::Zen5 }
        fn has_fast_strings(self) -> bool { self.model == Model::Zen5 }
        fn load(self, bytes: &[u8]) -> V { bytemuck::pod_read_unaligned(&bytes[..64]) }
        fn store(self, v: V, out: &mut Out) -> () { out[..64].copy_from(bytemuck::bytes_of(&v)) }
        fn fence(self, stores: Stores) -> () { self.narrow().fence(stores) }
        fn prefetch(
            self, address: *const u8, ahead: usize
        ) -> () { self.narrow().prefetch(address, ahead) }

        fn zip_blocks(self, width: usize, v: V) -> V {
            const fn picks(width: usize) -> [u8; 64] {
                table!(|byte| zipped_block_byte(MAX_BLOCKS, width, byte))
            }
            let picks = const { [picks(1), picks(2), picks(4), picks(8), picks(16)] };
            self.permute(v, self.load(&picks[width.ilog2() as usize]))
        }
    }

    register_operations! {
        fn load_widened(self, from: usize, to: usize, signed: bool, bytes: &[u8]) -> V {
            match (from, to, signed) {
                (1, 2, false) => _mm512_cvtepu8_epi16(load_part(bytes, 32)),
                (1, 4, false) => _mm512_cvtepu8_epi32(load_part(bytes, BLOCK)),
                (1, 4, true) => _mm512_cvtepi8_epi32(load_part(bytes, BLOCK)),
                (1, 8, false) => _mm512_cvtepu8_epi64(load_part(bytes, 8)),
                (2, 4, false) => _mm512_cvtepu16_epi32(load_part(bytes, 32)),
                (2, 4, true) => _mm512_cvtepi16_epi32(load_part(bytes, 32)),
                _ => unreachable!("no kernel widens so"),
            }
        }

        fn load_f16(self, bytes: &[u8]) -> V {
            on_bits!(_mm512_cvtph_ps, self.narrow().load(bytes))
        }

        fn round_to_f16(self, a: V, b: V) -> V {
            self.join(
                on_bits!(_mm512_cvtps_ph::<_MM_FROUND_TO_NEAREST_INT>, a),
                on_bits!(_mm512_cvtps_ph::<_MM_FROUND_TO_NEAREST_INT>, b),
            )
        }

        fn round_to_bf16(self, a: V, b: V) -> V {
            let [a, b] = vectors!(self, |i| {
                let (v, half) = ([a, b][i], self.splat32(0x8000));
                let is_odd = _mm512_test_epi32_mask(v, self.splat32(1 << 16));
                _mm512_mask_add_epi32(self.add32(v, self.splat32(0x7fff)), is_odd, v, half)
            });
            let high_halves = const { table!(|byte| byte / 2 * 4 + 2 + byte % 2) };
            self.look_up_in_two(a, b, self.load(&high_halves))
        }

        fn has_nan(self, v: [V; 4]) -> bool {
            let first = on_bits!(_mm512_cmp_ps_mask::<_CMP_UNORD_Q>, v[0], v[1]);
            let second = on_bits!(_mm512_cmp_ps_mask::<_CMP_UNORD_Q>, v[2], v[3]);
            _mm512_kortestz(first, second) == 0
        }

        fn pack_floats(self, signed: bool, lanes: Lanes, v: [V; 4]) -> V {
            let v: [V; 4] = vectors!(self, |i| self.integers_to_pack(signed, lanes, v[i]));
            let (a, b) = (_mm512_packs_epi32(v[0], v[1]), _mm512_packs_epi32(v[2], v[3]));
            if signed { _mm512_packs_epi16(a, b) } else { self.pack(2, a, b) }
        }

        fn floats_to_shorts(self, signed: bool, lanes: Lanes, v: [V; 2]) -> V {
            let [a, b] = vectors!(self, |i| self.integers_to_pack(signed, lanes, v[i]));
            self.order_packed(if signed { _mm512_packs_epi32(a, b) } else { self.pack(4, a, b) })
        }

        fn zip(self, width: usize, a: V, b: V) -> [V; 2] {
            match width {
                1 => [_mm512_unpacklo_epi8(a, b), _mm512_unpackhi_epi8(a, b)],
                2 => [_mm512_unpacklo_epi16(a, b), _mm512_unpackhi_epi16(a, b)],
                4 => [_mm512_unpacklo_epi32(a, b), _mm512_unpackhi_epi32(a, b)],
                _ => [_mm512_unpacklo_epi64(a, b), _mm512_unpackhi_epi64(a, b)],
            }
        }

        fn unzip(self, width: usize, a: V, b: V) -> [V; 2] {
            match width {
                4 => [
                    on_bits!(_mm512_shuffle_ps::<EVEN>, a, b),
                    on_bits!(_mm512_shuffle_ps::<ODD>, a, b)
                ],
                8 => self.zip(8, a, b),
                _ => unreachable!("narrow lanes are unzipped by lookups"),
            }
        }

        fn pack(self, width: usize, a: V, b: V) -> V {
            if width == 2 { _mm512_packus_epi16(a, b) } else { _mm512_packus_epi32(a, b) }
        }

        fn transpose_blocks(self, v: [V; MAX_BLOCKS]) -> [V; MAX_BLOCKS] {
            let evens = [
                _mm512_shuffle_i32x4::<EVEN>(v[0], v[1]),
                _mm512_shuffle_i32x4::<EVEN>(v[2], v[3]),
            ];
            let odds =
                [_mm512_shuffle_i32x4::<ODD>(v[0], v[1]), _mm512_shuffle_i32x4::<ODD>(v[2], v[3])];
            [
                _mm512_shuffle_i32x4::<EVEN>(evens[0], evens[1]),
                _mm512_shuffle_i32x4::<EVEN>(odds[0], odds[1]),
                _mm512_shuffle_i32x4::<ODD>(evens[0], evens[1]),
                _mm512_shuffle_i32x4::<ODD>(odds[0], odds[1]),
            ]
        }

        fn shuffle(self, v: V, picks: V) -> V { _mm512_shuffle_epi8(v, picks) }

        fn look_up(self, v: V, picks: V) -> V {
            _mm512_maskz_permutexvar_epi8(!_mm512_movepi8_mask(picks), picks, v)
        }

        fn permute(self, v: V, picks: V) -> V { _mm512_permutexvar_epi8(picks, v) }

        fn look_up_onto(self, base: V, v: V, picks: V) -> V {
            _mm512_mask_permutexvar_epi8(base, !_mm512_movepi8_mask(picks), picks, v)
        }

        fn look_up_in_two(self, a: V, b: V, picks: V) -> V { _mm512_permutex2var_epi8(a, picks, b) }

        fn compress(self, keep: V, v: V) -> (V, usize) {
            let keep = _mm512_movepi8_mask(keep);
            // Merging into `v` spares Zen 4 a false dependency on the register that it overwrites.
            (_mm512_mask_compress_epi8(v, keep, v), keep.count_ones() as usize)
        }

        fn sub(self, width: usize, a: V, b: V) -> V {
            by_width!(
                width,
                [_mm512_sub_epi8, _mm512_sub_epi16, _mm512_sub_epi32, _mm512_sub_epi64],
                a,
                b
            )
        }

        fn equal(self, width: usize, a: V, b: V) -> V {
            compare!(
                width,
                [
                    _mm512_cmpeq_epi8_mask,
                    _mm512_cmpeq_epi16_mask,
                    _mm512_cmpeq_epi32_mask,
                    _mm512_cmpeq_epi64_mask
                ],
                a,
                b
            )
        }

        fn greater(self, width: usize, a: V, b: V) -> V {
            compare!(
                width,
                [
                    _mm512_cmpgt_epi8_mask,
                    _mm512_cmpgt_epi16_mask,
                    _mm512_cmpgt_epi32_mask,
                    _mm512_cmpgt_epi64_mask
                ],
                a,
                b
            )
        }

        fn compare_floats(self, width: usize, relation: Relation, a: V, b: V) -> V {
            match width {
                4 => _mm512_movm_epi32(by_relation!(relation, _mm512_cmp_ps_mask, a, b)),
                _ => _mm512_movm_epi64(by_relation!(relation, _mm512_cmp_pd_mask, a, b)),
            }
        }

        fn select_lanes(self, width: usize, mask: V, set: V, clear: V) -> V {
            match width {
                1 => _mm512_mask_blend_epi8(_mm512_movepi8_mask(mask), clear, set),
                2 => _mm512_mask_blend_epi16(_mm512_movepi16_mask(mask), clear, set),
                4 => self.select32(mask, set, clear),
                _ => _mm512_mask_blend_epi64(_mm512_movepi64_mask(mask), clear, set),
            }
        }

        fn greater_of_f32(self, a: V, b: V) -> V { on_bits!(_mm512_max_ps, a, b) }

        fn f32_to_f64(self, v: V) -> [V; 2] {
            let [low, high]: [__m256; 2] = bytemuck::must_cast(v);
            [on_bits!(_mm512_cvtps_pd, low), on_bits!(_mm512_cvtps_pd, high)]
        }

        fn f64_to_f32(self, a: V, b: V) -> V {
            self.join(on_bits!(_mm512_cvtpd_ps, a), on_bits!(_mm512_cvtpd_ps, b))
        }

        fn f64_to_i32(self, a: V, b: V) -> V {
            self.join(on_bits!(_mm512_cvttpd_epi32, a), on_bits!(_mm512_cvttpd_epi32, b))
        }

        fn is_zero(self, v: V) -> bool { _mm512_test_epi32_mask(v, v) == 0 }
        // Signed saturation never turns a nonzero number into zero.
        fn merge_pairs(self, a: V, b: V) -> V { _mm512_packs_epi16(a, b) }
        fn min_u8(self, a: V, b: V) -> V { _mm512_min_epu8(a, b) }

        fn min_unsigned(self, width: usize, a: V, b: V) -> V {
            by_width!(
                width,
                [_mm512_min_epu8, _mm512_min_epu16, _mm512_min_epu32, _mm512_min_epu64],
                a,
                b
            )
        }

        // The lanes of a block are in two orders, as for AVX2.
        fn philox_multiply(self, words: V, factor: u32) -> [V; 2] {
            let factor = self.splat(factor.into());
            let even = _mm512_mul_epu32(words, factor);
            let odd = _mm512_mul_epu32(self.shr64::<32>(words), factor);
            let [low, high] = self.unzip(4, even, odd);
            [high, low]
        }

        fn philox_offsets(self) -> V {
            _mm512_setr_epi32(0, 4, 8, 12, 1, 5, 9, 13, 2, 6, 10, 14, 3, 7, 11, 15)
        }

        fn philox_store(self, words: [V; 4], out: &mut Out) -> () {
            let (fronts, backs) =
                (self.zip(4, words[0], words[1]), self.zip(4, words[2], words[3]));
            let blocks = [
                _mm512_unpacklo_epi64(fronts[0], backs[0]),
                _mm512_alignr_epi8::<8>(backs[1], fronts[0]),
                _mm512_mask_blend_epi64(0b1010_1010, fronts[1], backs[0]),
                _mm512_unpackhi_epi64(fronts[1], backs[1]),
            ];
            self.store_all(Stores::Cached, blocks, out)
        }
    }
}

impl Avx512 {
    register_operations! {
        fn join(self, low: __m256i, high: __m256i) -> V {
            _mm512_inserti64x4::<1>(_mm512_castsi256_si512(low), high)
        }

        // As for AVX2.
        fn integers_to_pack(self, signed: bool, lanes: Lanes, v: V) -> V {
            let v = _mm512_min_ps(_mm512_set1_ps(u16::MAX.into()), _mm512_castsi512_ps(v));
            let kept = if signed { _mm512_cmp_ps_mask::<_CMP_ORD_Q>(v, v) } else { u16::MAX };
            match lanes {
                Lanes::ToRound => _mm512_maskz_cvtps_epi32(kept, v),
                _ => _mm512_maskz_cvttps_epi32(kept, v),
            }
        }
    }
}
