//! Turns random words into uniform and normal floats.
//!
//! The arithmetic is separate multiplies, adds, divides and square roots, which IEEE 754 defines
//! to the bit, and no value is subnormal. Every CPU, in every mode, gives the same results.
//!
//! A 64-bit draw has its first word on top, so it arrives from memory with its halves swapped.

use core::{f32::consts as single, f64::consts as double};

use super::twice::Twice;
use crate::Float;
use crate::coefficients::{COS_F32, COS_F64, LOG_F32, LOG_F64, SIN_F32, SIN_F64};
use crate::vector::{Doubles, Simd, Words, vectorize, vectors};

/// Maps `words`, two pairs of vectors at a time, to floats, and stores those as `float`s.
macro_rules! map_pairs {
    ($s:ident, $float:expr, $words:expr, $out:expr, |$a:ident, $b:ident| $floats:expr) => {
        vectorize!($s, {
            let stored = if $float.width().bytes() == 2 { S::BYTES } else { 2 * S::BYTES };
            for (words, out) in
                $words.chunks_exact(4 * S::BYTES).zip($out.chunks_exact_mut(2 * stored))
            {
                let loaded: [_; 4] = vectors!($s, |i| $s.load(&words[i * S::BYTES..]));
                let ($a, $b) = ([loaded[0], loaded[1]], [loaded[2], loaded[3]]);
                let [first, second] = $floats;
                store_floats($s, $float, first, out);
                store_floats($s, $float, second, &mut out[stored..]);
            }
        })
    };
}

/// Like `map_pairs`, from `f32`s, with a loop of its own for each format.
macro_rules! map_singles {
    ($s:ident, $float:expr, $($rest:tt)+) => {
        match $float {
            Float::F16 => map_pairs!($s, Float::F16, $($rest)+),
            Float::Bf16 => map_pairs!($s, Float::Bf16, $($rest)+),
            _ => map_pairs!($s, Float::F32, $($rest)+),
        }
    };
}

pub(super) fn uniform<S: Simd>(s: S, float: Float, words: &[u8], out: &mut [u8]) {
    if float == Float::F64 {
        map_pairs!(s, Float::F64, words, out, |a, b| [
            uniform_f64(Twice(s), a),
            uniform_f64(Twice(s), b)
        ]);
    } else {
        map_singles!(s, float, words, out, |a, b| [
            uniform_f32(Twice(s), float, a),
            uniform_f32(Twice(s), float, b)
        ]);
    }
}

pub(super) fn normal<S: Simd>(s: S, float: Float, words: &[u8], out: &mut [u8]) {
    macro_rules! box_muller {
        ($transform:ident, $width:literal, $a:ident, $b:ident) => {{
            let (a, b) = (s.unzip($width, $a[0], $a[1]), s.unzip($width, $b[0], $b[1]));
            let [cos, sin] = $transform(Twice(s), [a[0], b[0]], [a[1], b[1]]);
            [s.zip($width, cos[0], sin[0]), s.zip($width, cos[1], sin[1])]
        }};
    }
    if float == Float::F64 {
        map_pairs!(s, Float::F64, words, out, |a, b| box_muller!(normal_f64, 8, a, b));
    } else {
        map_singles!(s, float, words, out, |a, b| box_muller!(normal_f32, 4, a, b));
    }
}

/// Stores `f32`s, which are finite and within `float`'s range, as `float`s.
pub(super) fn narrow<S: Simd>(s: S, float: Float, singles: &[u8], out: &mut [u8]) {
    map_singles!(s, float, singles, out, |a, b| [a, b]);
}

#[inline(always)]
fn store_floats<S: Simd>(s: S, float: Float, [a, b]: [S::Vector; 2], out: &mut [u8]) {
    let [a, b] = match float {
        Float::F32 | Float::F64 => {
            s.store(a, out);
            return s.store(b, &mut out[S::BYTES..]);
        }
        Float::F16 => match s.convert_to_f16(a, b) {
            Some(halves) => return s.store(halves, out),
            None => [round_to_f16(s, a), round_to_f16(s, b)],
        },
        Float::Bf16 => [round_to_bf16(s, a), round_to_bf16(s, b)],
    };
    s.store(s.zip_lanes(8, s.unzip(2, a, b)[0]), out);
}

/// Rounds finite `f32`s to nearest even, into the low half of each element.
#[inline(always)]
pub(crate) fn round_to_bf16<S: Words>(s: S, v: S::Vector) -> S::Vector {
    let odd = s.and(s.shr32::<16>(v), s.splat32(1));
    s.shr32::<16>(s.add32(s.add32(v, s.splat32(0x7fff)), odd))
}

/// Rounds `f32`s within `f16`'s range to nearest even, into the low half of each element.
///
/// Adding a power of two 13 binades higher makes the float adder do the rounding, and leaves the
/// significand in the low bits of the sum.
#[inline(always)]
pub(crate) fn round_to_f16<S: Words>(s: S, v: S::Vector) -> S::Vector {
    const LEAST_NORMAL_EXPONENT: u32 = 127 - 14;
    let exponent =
        s.max_i32(s.and(v, s.splat32(0xff << 23)), s.splat32(LEAST_NORMAL_EXPONENT << 23));
    let sum = s.add_f32(s.and(v, s.splat32(u32::MAX >> 1)), s.add32(exponent, s.splat32(13 << 23)));
    let rebiased =
        s.add32(s.shr32::<13>(exponent), s.splat32((LEAST_NORMAL_EXPONENT << 10).wrapping_neg()));
    let sign = s.and(s.shr32::<16>(v), s.splat32(0x8000));
    s.or(s.add32(s.and(sum, s.splat32(0xfff)), rebiased), sign)
}

#[inline(always)]
pub(crate) fn uniform_f32<S: Words>(s: S, float: Float, words: S::Vector) -> S::Vector {
    let steps = 1u32 << float.precision();
    s.mul_f32(s.i32_to_f32(s.and(words, s.splat32(steps - 1))), s.splat_f32(1.0 / steps as f32))
}

#[inline(always)]
pub(crate) fn uniform_f64<S: Doubles>(s: S, draws: S::Vector) -> S::Vector {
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

/// The Box-Muller transform: `r cos θ` and `r sin θ`.
///
/// The radius word plus a half is `2^e m` with `m` near 1, so `r² = (32 - e) 2 ln 2 - 2 ln m`. The
/// angle word is a number of half turns, whose parity is a sign, plus `x` in `[-½, ½)`.
#[inline(always)]
pub(crate) fn normal_f32<S: Words>(s: S, radius: S::Vector, angle: S::Vector) -> [S::Vector; 2] {
    const ROOT_HALF: u32 = single::FRAC_1_SQRT_2.to_bits();
    let high = s.mul_f32(s.i32_to_f32(s.shr32::<16>(radius)), s.splat_f32(65536.0));
    let low = s.add_f32(s.i32_to_f32(s.and(radius, s.splat32(0xffff))), s.splat_f32(0.5));
    let split = s.add32(s.add_f32(high, low), s.splat32(1f32.to_bits() - ROOT_HALF));
    let exponent = s.i32_to_f32(s.add32(s.shr32::<23>(split), s.splat32((-127 - 32) as u32)));
    let m = s.add32(s.and(split, s.splat32((1 << 23) - 1)), s.splat32(ROOT_HALF));
    let t = s.add_f32(m, s.splat_f32(-1.0));
    let log = s.mul_f32(horner!(s.(splat_f32, mul_f32, add_f32), LOG_F32, t), t);
    let r = s.sqrt_f32(s.add_f32(log, s.mul_f32(exponent, s.splat_f32(-2.0 * single::LN_2))));

    let r = s.xor(r, s.and(s.add32(angle, s.splat32(1 << 30)), s.splat32(1 << 31)));
    let x = s.mul_f32(s.i32_to_f32(s.shl32::<1>(angle)), s.splat_f32(1.0 / (1u64 << 32) as f32));
    let x2 = s.mul_f32(x, x);
    let cos = horner!(s.(splat_f32, mul_f32, add_f32), COS_F32, x2);
    let sin = s.mul_f32(horner!(s.(splat_f32, mul_f32, add_f32), SIN_F32, x2), x);
    [s.mul_f32(r, cos), s.mul_f32(r, sin)]
}

/// Like [`normal_f32`], from 64-bit draws.
#[inline(always)]
pub(crate) fn normal_f64<S: Doubles>(s: S, radius: S::Vector, angle: S::Vector) -> [S::Vector; 2] {
    const ROOT_HALF: u64 = double::FRAC_1_SQRT_2.to_bits();
    let high = scaled(s, s.and(radius, s.splat(u32::MAX.into())), 32);
    let low = s.add_f64(scaled(s, s.shr64::<32>(radius), 0), s.splat_f64(0.5));
    let split = s.add64(s.add_f64(high, low), s.splat(1f64.to_bits() - ROOT_HALF));
    let exponent = s.add_f64(scaled(s, s.shr64::<52>(split), 0), s.splat_f64(-1023.0 - 64.0));
    let m = s.add64(s.and(split, s.splat((1 << 52) - 1)), s.splat(ROOT_HALF));
    let t = s.div_f64(s.add_f64(m, s.splat_f64(-1.0)), s.add_f64(m, s.splat_f64(1.0)));
    let t2 = s.mul_f64(t, t);
    let log = s.mul_f64(horner!(s.(splat_f64, mul_f64, add_f64), LOG_F64, t2), t);
    let r = s.sqrt_f64(s.add_f64(log, s.mul_f64(exponent, s.splat_f64(-2.0 * double::LN_2))));

    let angle = s.add64(s.or(s.shl64::<32>(angle), s.shr64::<32>(angle)), s.splat(1 << 62));
    let r = s.xor(r, s.and(angle, s.splat(1 << 63)));
    let x = s.add_f64(scaled(s, s.shr64::<12>(s.shl64::<1>(angle)), -52), s.splat_f64(-0.5));
    let x2 = s.mul_f64(x, x);
    let cos = horner!(s.(splat_f64, mul_f64, add_f64), COS_F64, x2);
    let sin = s.mul_f64(horner!(s.(splat_f64, mul_f64, add_f64), SIN_F64, x2), x);
    [s.mul_f64(r, cos), s.mul_f64(r, sin)]
}
