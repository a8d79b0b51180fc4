//! Turns random words into uniform, normal and exponential floats.
//!
//! The arithmetic is separate multiplies, adds, divides and square roots, which IEEE 754 defines
//! to the bit, and no value is subnormal. Every CPU, in every mode, gives the same results.
//!
//! A 64-bit draw has its first word on top, so it arrives from memory with its halves swapped.

use core::{f32::consts as single, f64::consts as double};

use super::map::singles::halves;
use crate::coefficients::{COS_F32, COS_F64, LOG_F32, LOG_F64, SIN_F32, SIN_F64};
use crate::vector::{ByTwo, Doubles, Simd, Words, vectorize, vectors};
use crate::{Affine, Distribution, Float, Out, Stores};

/// Maps `words`, two pairs of vectors at a time, to floats, and stores those as `float`s.
macro_rules! map_pairs {
    (
        $s:ident, $float:expr, $words:expr, $out:expr, $finish:ident($affine:expr), |$a:ident,
        $b:ident| $floats:expr
    ) => {
        vectorize!($s, {
            $s.align_spills();
            let stored = if $float.width().bytes() == 2 { 2 * S::BYTES } else { 4 * S::BYTES };
            for (words, out) in $words.chunks_exact(4 * S::BYTES).zip($out.chunks_exact(stored)) {
                let loaded: [_; 4] = vectors!($s, |i| $s.load(&words[i * S::BYTES..]));
                let ($a, $b) = ([loaded[0], loaded[1]], [loaded[2], loaded[3]]);
                let [mut first, mut second] = $floats;
                if let Some(affine) = &$affine {
                    (first, second) =
                        ($finish(ByTwo($s), affine, first), $finish(ByTwo($s), affine, second));
                }
                store_floats($s, $float, [first[0], first[1], second[0], second[1]], out);
            }
        })
    };
}

pub(super) fn floats<S: Simd>(
    s: S,
    distribution: Distribution,
    float: Float,
    affine: Option<Affine>,
    words: &[u8],
    out: &mut Out,
) {
    macro_rules! each_of {
        (
            $float:expr, $finish:ident, $width:literal, $uniform:expr, $normal:ident,
            $exponential:ident
        ) => {
            match distribution {
                Distribution::Uniform => {
                    map_pairs!(s, $float, words, out, $finish(affine), |a, b| {
                        [$uniform(ByTwo(s), float, a), $uniform(ByTwo(s), float, b)]
                    })
                }
                Distribution::Exponential => {
                    map_pairs!(s, $float, words, out, $finish(affine), |a, b| {
                        $exponential(ByTwo(ByTwo(s)), [a, b])
                    })
                }
                Distribution::Normal => {
                    map_pairs!(s, $float, words, out, $finish(affine), |a, b| {
                        let (a, b) = (s.unzip($width, a[0], a[1]), s.unzip($width, b[0], b[1]));
                        let [cos, sin] = $normal(ByTwo(s), [a[0], b[0]], [a[1], b[1]]);
                        [s.zip($width, cos[0], sin[0]), s.zip($width, cos[1], sin[1])]
                    })
                }
            }
        };
    }
    // A plain uniform number takes so few instructions that branches in its loop would show.
    macro_rules! plain_uniform {
        ($float:expr) => {
            map_pairs!(s, $float, words, out, affine_f32(None), |a, b| {
                [uniform_f32(ByTwo(s), $float, a), uniform_f32(ByTwo(s), $float, b)]
            })
        };
    }
    let is_plain = matches!((distribution, affine), (Distribution::Uniform, None));
    match float {
        Float::F32 if is_plain => plain_uniform!(Float::F32),
        Float::F16 if is_plain => plain_uniform!(Float::F16),
        Float::Bf16 if is_plain => plain_uniform!(Float::Bf16),
        Float::F64 => each_of!(Float::F64, affine_f64, 8, uniform_f64, normal_f64, exponential_f64),
        _ => each_of!(float, affine_f32, 4, uniform_f32, normal_f32, exponential_f32),
    }
}

/// Stores `f32`s, which are not NaNs, as `float`s.
pub(super) fn narrow<S: Simd>(s: S, float: Float, singles: &[u8], out: &mut Out) {
    map_pairs!(s, float, singles, out, affine_f32(None), |a, b| [a, b]);
}

#[inline(always)]
fn store_floats<S: Simd>(s: S, float: Float, v: [S::Vector; 4], out: &mut Out) {
    match float {
        Float::F32 | Float::F64 => s.store_all(Stores::Cached, v, out),
        _ => s.store_all(
            Stores::Cached,
            [halves(s, float, v[0], v[1]), halves(s, float, v[2], v[3])],
            out,
        ),
    }
}

/// A zero may come out of the clamp with either sign, and adding +0 makes it positive.
#[inline(always)]
pub(crate) fn affine_f32<S: Words>(s: S, affine: &Affine, v: S::Vector) -> S::Vector {
    let moved =
        s.add_f32(s.mul_f32(v, s.splat_f32(affine.scale as f32)), s.splat_f32(affine.bias as f32));
    let (least, most) = (s.splat_f32(affine.least as f32), s.splat_f32(affine.most as f32));
    s.add_f32(s.clamp_f32(moved, least, most), s.splat(0))
}

/// Like [`affine_f32`].
#[inline(always)]
pub(crate) fn affine_f64<S: Doubles>(s: S, affine: &Affine, v: S::Vector) -> S::Vector {
    let moved = s.add_f64(s.mul_f64(v, s.splat_f64(affine.scale)), s.splat_f64(affine.bias));
    s.add_f64(
        s.min_f64(s.max_f64(moved, s.splat_f64(affine.least)), s.splat_f64(affine.most)),
        s.splat(0),
    )
}

#[inline(always)]
pub(crate) fn uniform_f32<S: Words>(s: S, float: Float, words: S::Vector) -> S::Vector {
    let steps = 1u32 << float.precision();
    s.mul_f32(s.i32_to_f32(s.and(words, s.splat32(steps - 1))), s.splat_f32(1.0 / steps as f32))
}

#[inline(always)]
pub(crate) fn uniform_f64<S: Doubles>(s: S, _: Float, draws: S::Vector) -> S::Vector {
    let high = scaled(s, s.and(draws, s.splat((1 << 21) - 1)), -21);
    s.add_f64(high, scaled(s, s.shr64::<32>(draws), -53))
}

/// `integers * 2^exponent`, exactly, for integers below 2^52: they become the significand of a
/// power of two, which is then taken away.
#[inline(always)]
fn scaled<S: Doubles>(s: S, integers: S::Vector, exponent: i64) -> S::Vector {
    let power = ((1023 + 52 + exponent) as u64) << 52;
    s.add_f64(s.or(integers, s.splat(power)), s.splat_f64(-f64::from_bits(power)))
}

macro_rules! horner {
    ($s:ident.($splat:ident, $mul:ident, $add:ident), $coefficients:expr, $x:expr) => {{
        let mut sum = $s.$splat($coefficients[0]);
        for &coefficient in &$coefficients[1..] {
            sum = $s.$add($s.$mul(sum, $x), $s.$splat(coefficient));
        }
        sum
    }};
}

/// `-times * ln u` for `u = (word + ½) / 2^32`. `times` is 1 or 2, which scale every step exactly.
///
/// `u` is `2^e m` with `m` near 1, so its logarithm is `e ln 2 + ln m`.
#[inline(always)]
fn minus_log_f32<S: Words>(s: S, times: f32, words: S::Vector) -> S::Vector {
    const ROOT_HALF: u32 = single::FRAC_1_SQRT_2.to_bits();
    const SIGNIFICAND: u32 = (1 << 23) - 1;
    // The last bit of 128.0 is worth 2^-16, so a word's low half fits there as a fraction.
    let low = s.or(s.and(words, s.splat32(0xffff)), s.splat_f32(128.0));
    let fraction = s.add_f32(low, s.splat_f32(0.5 / 65536.0 - 128.0));
    let u_times_65536 = s.add_f32(s.i32_to_f32(s.shr32::<16>(words)), fraction);
    // This leaves `e` in the place of the exponent, as a signed number.
    let split = s.add32(u_times_65536, s.splat32((ROOT_HALF + (16 << 23)).wrapping_neg()));
    let shifted_e = s.i32_to_f32(s.and(split, s.splat32(!SIGNIFICAND)));
    let m = s.add32(s.and(split, s.splat32(SIGNIFICAND)), s.splat32(ROOT_HALF));
    let t = s.add_f32(m, s.splat_f32(-1.0));
    let coefficients = LOG_F32.map(|coefficient| coefficient * times / 2.0);
    let log = s.mul_f32(horner!(s.(splat_f32, mul_f32, add_f32), coefficients, t), t);
    s.add_f32(log, s.mul_f32(shifted_e, s.splat_f32(-times * single::LN_2 / (1 << 23) as f32)))
}

/// `-ln u`, which is zero where `u` rounds to one.
#[inline(always)]
pub(crate) fn exponential_f32<S: Words>(s: S, words: S::Vector) -> S::Vector {
    minus_log_f32(s, 1.0, words)
}

/// The Box-Muller transform: `r cos θ` and `r sin θ`, with `r² = -2 ln u`.
///
/// The angle word is a number of half turns, whose parity is a sign, plus `x` in `[-½, ½)`.
#[inline(always)]
pub(crate) fn normal_f32<S: Words>(s: S, radius: S::Vector, angle: S::Vector) -> [S::Vector; 2] {
    let r = s.sqrt_f32(minus_log_f32(s, 2.0, radius));
    let r = s.xor(r, s.and(s.add32(angle, s.splat32(1 << 30)), s.splat32(1 << 31)));
    let x = s.mul_f32(s.i32_to_f32(s.shl32::<1>(angle)), s.splat_f32(1.0 / (1u64 << 32) as f32));
    let x2 = s.mul_f32(x, x);
    let cos = horner!(s.(splat_f32, mul_f32, add_f32), COS_F32, x2);
    let sin = s.mul_f32(horner!(s.(splat_f32, mul_f32, add_f32), SIN_F32, x2), x);
    [s.mul_f32(r, cos), s.mul_f32(r, sin)]
}

/// `-2 ln u` for `u = (draw + ½) / 2^64`, in the manner of [`minus_log_f32`].
#[inline(always)]
fn minus_two_log_f64<S: Doubles>(s: S, words: S::Vector) -> S::Vector {
    const ROOT_HALF: u64 = double::FRAC_1_SQRT_2.to_bits();
    let high = scaled(s, s.and(words, s.splat(u32::MAX.into())), 32);
    let low = s.add_f64(scaled(s, s.shr64::<32>(words), 0), s.splat_f64(0.5));
    let split = s.add64(s.add_f64(high, low), s.splat(1f64.to_bits() - ROOT_HALF));
    let exponent = s.add_f64(scaled(s, s.shr64::<52>(split), 0), s.splat_f64(-1023.0 - 64.0));
    let m = s.add64(s.and(split, s.splat((1 << 52) - 1)), s.splat(ROOT_HALF));
    let t = s.div_f64(s.add_f64(m, s.splat_f64(-1.0)), s.add_f64(m, s.splat_f64(1.0)));
    let t2 = s.mul_f64(t, t);
    let log = s.mul_f64(horner!(s.(splat_f64, mul_f64, add_f64), LOG_F64, t2), t);
    s.add_f64(log, s.mul_f64(exponent, s.splat_f64(-2.0 * double::LN_2)))
}

/// Like [`exponential_f32`], from 64-bit draws.
#[inline(always)]
pub(crate) fn exponential_f64<S: Doubles>(s: S, draws: S::Vector) -> S::Vector {
    s.mul_f64(minus_two_log_f64(s, draws), s.splat_f64(0.5))
}

/// Like [`normal_f32`], from 64-bit draws.
#[inline(always)]
pub(crate) fn normal_f64<S: Doubles>(s: S, radius: S::Vector, angle: S::Vector) -> [S::Vector; 2] {
    let r = s.sqrt_f64(minus_two_log_f64(s, radius));
    let angle = s.add64(s.or(s.shl64::<32>(angle), s.shr64::<32>(angle)), s.splat(1 << 62));
    let r = s.xor(r, s.and(angle, s.splat(1 << 63)));
    let x = s.add_f64(scaled(s, s.shr64::<12>(s.shl64::<1>(angle)), -52), s.splat_f64(-0.5));
    let x2 = s.mul_f64(x, x);
    let cos = horner!(s.(splat_f64, mul_f64, add_f64), COS_F64, x2);
    let sin = s.mul_f64(horner!(s.(splat_f64, mul_f64, add_f64), SIN_F64, x2), x);
    [s.mul_f64(r, cos), s.mul_f64(r, sin)]
}
