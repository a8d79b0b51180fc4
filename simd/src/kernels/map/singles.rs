//! Casts between the numbers that fit a 32-bit lane, perhaps with a scale and a bias on the way.
//!
//! A group of elements is four vectors of lanes. One loop serves all the rarer pairs of types: it
//! branches once a group on how to load and once on how to store, which the CPU predicts perfectly.

use super::each_group;
use crate::kernels::prefetch::{PREFETCH_BYTES, past_gaps, prefetch_by, prefetch_output};
use crate::vector::halves::quiet_nans;
use crate::vector::integers::{self, Lanes};
use crate::vector::{Simd, vectorize, vectors};
use crate::{CACHE_LINE, Float, Map, Number, Out, Stores, Width};

/// A tile is read a row of each plane at a time, which the hardware does not foresee. So loads
/// are prefetched further ahead than usual, enough to hide main memory.
pub(super) const FAR_AHEAD: usize = 2 * PREFETCH_BYTES;

/// How far ahead to prefetch the first input, which holds such numbers.
#[inline(always)]
pub(super) fn lead<S: Simd>(s: S, from: Number, map: &Map<'_>) -> usize {
    let steps = (map.rows.len > 1).then_some(map.inputs[0].step);
    // Within the caches, the longer lead costs Zen 5 a tenth while its core has a second thread.
    let is_near = S::BYTES == CACHE_LINE && map.stores == Stores::Cached;
    let usual = s.lead(if is_near { PREFETCH_BYTES } else { FAR_AHEAD });
    past_gaps(steps.into_iter(), map.len * from.width().bytes()).unwrap_or(usual)
}

/// Whether [`cast`] takes this kind of number.
pub(crate) fn fits_a_lane(number: Number) -> bool {
    number.width() != Width::W8 && number != Number::Unsigned(Width::W4)
}

/// Runs a `kernel` for any pair of numbers. The pairs that are listed, which are the commonest, get
/// loops with their types built in.
macro_rules! specialized {
    (
        $kernel:ident($s:ident, $any_from:ident, $any_to:ident, $map:ident):
        $($from:ident $to:ident),+
    ) => {
        match ($any_from, $any_to) {
            $((Number::$from, Number::$to) => {
                vectorize!($s, $kernel($s, Number::$from, Number::$to, $map))
            })+
            _ => vectorize!($s, $kernel($s, $any_from, $any_to, $map)),
        }
    };
}
pub(super) use specialized;

pub(super) fn cast<S: Simd>(s: S, from: Number, to: Number, scales: bool, map: Map<'_>) {
    if scales {
        specialized!(scaled(s, from, to, map):
            U8 F16, U8 BF16, U8 F32, I8 F16, I8 BF16, I8 F32, I16 F32, U8 I8, I32 I8,
            F16 U8, BF16 U8, F32 U8, F32 I8, F32 I16
        );
    } else {
        specialized!(plain(s, from, to, map):
            F32 F16, F32 BF16, F32 I32, F32 I16, F32 I8, F32 U8, BF16 I32,
            F16 F32, BF16 F32, Bool F32, U8 F32, I8 F32, I16 F32, I32 F32
        );
    }
}

#[inline(always)]
fn plain<S: Simd>(s: S, from: Number, to: Number, map: Map<'_>) {
    let as_floats = from.is_float() || to.is_float();
    let lanes = if as_floats { Lanes::ToTruncate } else { Lanes::Integers };
    let ahead = lead(s, from, &map);
    each_group(
        s,
        map,
        ([from.width().bytes()], to.width().bytes()),
        #[inline(always)]
        |[x], stores, out| {
            let x = load(s, from, as_floats, x, Some(ahead));
            let x = if from.is_float() && to.is_float() { with_quiet_nans(s, x) } else { x };
            store(s, to, lanes, x, stores, out);
        },
    );
}

#[inline(always)]
fn scaled<S: Simd>(s: S, from: Number, to: Number, map: Map<'_>) {
    let sizes = ([from.width().bytes(), 4, 4], to.width().bytes());
    let [_, scale, bias] = map.inputs;
    let is_uniform = scale.broadcast && bias.broadcast;
    // Adding zero changes only the sign of a zero, which an integer does not have.
    let only_scales = !to.is_float() && is_uniform && bias.step == 0 && bias.get(0, 1, 4) == [0; 4];
    each_group(
        s,
        map,
        sizes,
        #[inline(always)]
        |[x, scale, bias], stores, out| {
            let x = load(s, from, true, x, Some(s.lead(FAR_AHEAD)));
            let y = if only_scales {
                vectors!(s, |i| s.mul_f32(x[i], s.load(scale)))
            } else if is_uniform {
                let (scale, bias) = (s.load(scale), s.load(bias));
                vectors!(s, |i| s.add_f32(s.mul_f32(x[i], scale), bias))
            } else {
                vectors!(s, |i| s.add_f32(
                    s.mul_f32(x[i], s.load(&scale[i * S::BYTES..])),
                    s.load(&bias[i * S::BYTES..])
                ))
            };
            let y = if to.is_float() { with_quiet_nans(s, y) } else { y };
            store(s, to, Lanes::ToRound, y, stores, out);
        },
    );
}

/// Loads a group. Given a distance, it prefetches that far `ahead`.
#[inline(always)]
pub(super) fn load<S: Simd>(
    s: S,
    from: Number,
    as_floats: bool,
    bytes: &[u8],
    ahead: Option<usize>,
) -> [S::Vector; 4] {
    macro_rules! each {
        ($size:literal, |$bytes:ident| $vector:expr) => {{
            let bytes = &bytes[..$size * S::BYTES];
            if ahead.is_some() {
                prefetch_by(s, ahead, bytes.as_ptr(), bytes.len());
            }
            vectors!(s, |i| {
                let $bytes = &bytes[i * $size * S::BYTES / 4..];
                $vector
            })
        }};
    }
    let integers: [_; 4] = match from {
        Number::F16 | Number::BF16 => return each!(2, |bytes| load_floats(s, from, bytes)),
        Number::Float(_) => return each!(4, |bytes| load_floats(s, from, bytes)),
        Number::Bool => {
            each!(1, |bytes| s.min_i32(s.load_widened(1, 4, false, bytes), s.splat32(1)))
        }
        Number::Unsigned(Width::W1) => each!(1, |bytes| s.load_widened(1, 4, false, bytes)),
        Number::Signed(Width::W1) => each!(1, |bytes| s.load_widened(1, 4, true, bytes)),
        Number::Unsigned(Width::W2) => each!(2, |bytes| s.load_widened(2, 4, false, bytes)),
        Number::Signed(Width::W2) => each!(2, |bytes| s.load_widened(2, 4, true, bytes)),
        _ => each!(4, |bytes| s.load(bytes)),
    };
    if as_floats { vectors!(s, |i| s.i32_to_f32(integers[i])) } else { integers }
}

/// Loads as many floats as make one vector of `f32`s.
#[inline(always)]
pub(super) fn load_floats<S: Simd>(s: S, from: Number, bytes: &[u8]) -> S::Vector {
    match from {
        Number::F16 => s.load_f16(bytes),
        Number::BF16 => s.load_bf16(bytes),
        _ => s.load_cold(bytes),
    }
}

/// NaNs are rare, and looking for one costs less than replacing it.
#[inline(always)]
pub(super) fn with_quiet_nans<S: Simd>(s: S, v: [S::Vector; 4]) -> [S::Vector; 4] {
    if s.has_nan(v) { vectors!(s, |i| quiet_nans(s, v[i])) } else { v }
}

/// A NaN that is to stay a float must be the positive quiet one.
#[inline(always)]
pub(super) fn store<S: Simd>(
    s: S,
    to: Number,
    lanes: Lanes,
    v: [S::Vector; 4],
    stores: Stores,
    out: &mut Out,
) {
    macro_rules! put {
        ($vectors:expr) => {{
            let vectors = $vectors;
            if stores == Stores::Cached {
                prefetch_output(s, &out[..vectors.len() * S::BYTES]);
            }
            s.store_all(stores, vectors, out)
        }};
    }
    if let Number::Float(float) = to {
        return match float {
            Float::F16 | Float::Bf16 => {
                put!([halves(s, float, v[0], v[1]), halves(s, float, v[2], v[3])])
            }
            _ => put!(v),
        };
    }
    let (signed, front, back) = (matches!(to, Number::Signed(_)), [v[0], v[1]], [v[2], v[3]]);
    match (to.width(), lanes) {
        _ if to == Number::Bool => put!([s.low_bytes(integers::from_floats(s, to, lanes, v))]),
        (Width::W1, Lanes::Integers) => put!([s.low_bytes(v)]),
        (Width::W1, _) => put!([s.floats_to_bytes(signed, lanes, v)]),
        (Width::W2, Lanes::Integers) => put!([s.low_shorts(front), s.low_shorts(back)]),
        (Width::W2, _) => put!([
            s.floats_to_shorts(signed, lanes, front),
            s.floats_to_shorts(signed, lanes, back)
        ]),
        _ => put!(integers::from_floats(s, Number::I32, lanes, v)),
    }
}

/// Rounds the `f32`s of `a` and then `b` to a 16-bit `float`. A NaN must be the positive quiet one.
#[inline(always)]
pub(crate) fn halves<S: Simd>(s: S, float: Float, a: S::Vector, b: S::Vector) -> S::Vector {
    match float {
        Float::F16 => s.round_to_f16(a, b),
        _ => s.round_to_bf16(a, b),
    }
}
