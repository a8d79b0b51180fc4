//! Converts `f32`s to integers of up to 32 bits, with each value in a 32-bit lane.

use super::{Words, vectors};
use crate::{Number, Width};

/// What lanes hold, and for floats how they become integers.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Lanes {
    Integers,
    ToTruncate,
    /// Not for `i32`.
    ToRound,
}

/// Makes integers of floats, in the low bits of each lane. They saturate, and a NaN gives zero.
#[inline(always)]
pub(crate) fn from_floats<S: Words, const N: usize>(
    s: S,
    to: Number,
    lanes: Lanes,
    v: [S::Vector; N],
) -> [S::Vector; N] {
    /// Adding this leaves no bits for a fraction, so the sum ends in the nearest integer.
    const ROUNDER: f32 = (3 << 22) as f32;
    if lanes == Lanes::Integers {
        return v;
    } else if to == Number::Bool {
        return vectors!(s, |i| s.min_i32(s.and(v[i], s.splat32(u32::MAX >> 1)), s.splat32(1)));
    }
    let mut v = v;
    if to.width() != Width::W4 {
        let half = to.width().sign_bit() as i32;
        let least = if matches!(to, Number::Signed(_)) { -half } else { 0 };
        if least < 0 {
            v = vectors!(s, |i| s.select32(s.is_nan_f32(v[i]), s.splat(0), v[i]));
        }
        let (least, most) = (s.splat_f32(least as f32), s.splat_f32((least + 2 * half - 1) as f32));
        v = vectors!(s, |i| s.clamp_f32(v[i], least, most));
    }
    match lanes {
        Lanes::ToRound => vectors!(s, |i| s.add_f32(v[i], s.splat_f32(ROUNDER))),
        _ if to.width() != Width::W4 => vectors!(s, |i| s.small_f32_to_i32(v[i])),
        _ => vectors!(s, |i| s.f32_to_i32(v[i])),
    }
}
