//! Converts between `f32` and the 16-bit floats, with each value in a 32-bit lane.
//!
//! No step has a subnormal operand that matters, so a CPU that flushes those gives the same bits.

use super::Words;

/// The exponent field, in an `f32`, of the least normal `f16`.
const LEAST_NORMAL: u32 = 127 - 14;

/// Replaces each NaN with the positive quiet one.
#[inline(always)]
pub(crate) fn quiet_nans<S: Words>(s: S, v: S::Vector) -> S::Vector {
    s.select32(s.is_nan_f32(v), s.splat32(0x7fc0_0000), v)
}

/// Rounds to nearest even. A NaN must be the positive quiet one.
#[inline(always)]
pub(crate) fn to_bf16<S: Words>(s: S, v: S::Vector) -> S::Vector {
    let odd = s.and(s.shr32::<16>(v), s.splat32(1));
    s.shr32::<16>(s.add32(s.add32(v, s.splat32(0x7fff)), odd))
}

/// Like [`to_bf16`].
///
/// Adding a power of two that is 2^13 times the value's own makes the float adder do the rounding,
/// and leaves the significand in the low bits of the sum.
#[inline(always)]
pub(crate) fn to_f16<S: Words>(s: S, v: S::Vector) -> S::Vector {
    // 2^16 comes out as infinity, so it can stand for all that is larger.
    let magnitude = s.min_i32(s.and(v, s.splat32(u32::MAX >> 1)), s.splat_f32(65536.0));
    let exponent = s.and(magnitude, s.splat32(0xff << 23));
    let exponent = s.max_i32(exponent, s.splat32(LEAST_NORMAL << 23));
    let sum = s.add_f32(magnitude, s.add32(exponent, s.splat32(13 << 23)));
    let rebiased = s.add32(s.shr32::<13>(exponent), s.splat32((LEAST_NORMAL << 10).wrapping_neg()));
    let sign = s.and(s.shr32::<16>(v), s.splat32(0x8000));
    let quiet = s.and(s.is_nan_f32(v), s.splat32(0x200));
    s.or(s.add32(s.and(sum, s.splat32(0xfff)), rebiased), s.or(sign, quiet))
}

#[inline(always)]
pub(crate) fn from_f16<S: Words>(s: S, v: S::Vector) -> S::Vector {
    let magnitude = s.and(v, s.splat32(0x7fff));
    let normal = s.add32(s.shl32::<13>(magnitude), s.splat32((LEAST_NORMAL - 1) << 23));
    let not_finite = s.and(s.greater_i32(magnitude, s.splat32(0x7bff)), s.splat32(0xff << 23));
    let subnormal = s.mul_f32(s.i32_to_f32(magnitude), s.splat_f32(1.0 / (1 << 24) as f32));
    let is_normal = s.greater_i32(magnitude, s.splat32(0x3ff));
    let magnitude = s.select32(is_normal, s.or(normal, not_finite), subnormal);
    s.or(magnitude, s.shl32::<31>(s.shr32::<15>(v)))
}
