//! Casts between `f64` and the numbers that fit a 32-bit lane. A group of `f64`s is eight vectors.

use super::each_group;
use super::singles::{fits_a_lane, lead, load, specialized, store, with_quiet_nans};
use crate::kernels::prefetch::{prefetch_by, prefetch_output};
use crate::vector::integers::Lanes;
use crate::vector::{Simd, vectorize, vectors};
use crate::{Map, Number, Relation, Stores, flushes_subnormals};

/// Whether [`cast`] takes this pair. It widens by way of `f32`, which would round an `i32`. It also
/// uses the CPU's own conversions, which are right unless that flushes subnormals.
pub(super) fn takes(from: Number, to: Number) -> bool {
    let narrows = from == Number::F64 && fits_a_lane(to);
    let widens = to == Number::F64 && fits_a_lane(from) && from != Number::I32;
    (narrows || widens) && !flushes_subnormals()
}

/// `to` is not a bool.
pub(super) fn cast<S: Simd>(s: S, from: Number, to: Number, map: Map<'_>) {
    if from == Number::F64 {
        specialized!(narrow(s, from, to, map): F64 F32, F64 I32, F64 I16, F64 U8);
    } else {
        specialized!(widen(s, from, to, map): F32 F64);
    }
}

#[inline(always)]
fn narrow<S: Simd>(s: S, _: Number, to: Number, map: Map<'_>) {
    let ahead = Some(lead(s, Number::F64, &map));
    each_group(
        s,
        map,
        ([8], to.width().bytes()),
        #[inline(always)]
        |[x], stores, out| {
            prefetch_by(s, ahead, x.as_ptr(), 8 * S::BYTES);
            let x: [_; 8] = vectors!(s, |i| s.load_cold(&x[i * S::BYTES..]));
            let y = if to.is_float() {
                with_quiet_nans(s, vectors!(s, |i| s.f64_to_f32(x[2 * i], x[2 * i + 1])))
            } else {
                truncate(s, to, x)
            };
            store(s, to, Lanes::Integers, y, stores, out);
        },
    );
}

/// Makes integers that fit `to`. They saturate, and a NaN gives zero.
#[inline(always)]
fn truncate<S: Simd>(s: S, to: Number, x: [S::Vector; 8]) -> [S::Vector; 4] {
    let mut y: [_; 4] = vectors!(s, |i| s.f64_to_i32(x[2 * i], x[2 * i + 1]));
    // Numbers that do not fit an `i32` are rare, and looking for one costs less than clamping all.
    let lowest = s.min_i32(s.min_i32(y[0], y[1]), s.min_i32(y[2], y[3]));
    if !s.is_zero(s.equal(4, lowest, s.splat32(i32::MIN.cast_unsigned()))) {
        let x: [_; 8] = vectors!(s, |i| {
            let is_number = s.compare_floats(8, Relation::Equal, x[i], x[i]);
            s.min_f64(s.and(x[i], is_number), s.splat_f64(i32::MAX.into()))
        });
        y = vectors!(s, |i| s.f64_to_i32(x[2 * i], x[2 * i + 1]));
    }
    let half = to.width().sign_bit() as u32;
    let least = if matches!(to, Number::Signed(_)) { half.wrapping_neg() } else { 0 };
    let most = least.wrapping_add(half - 1).wrapping_add(half);
    vectors!(s, |i| s.min_i32(s.max_i32(y[i], s.splat32(least)), s.splat32(most)))
}

#[inline(always)]
fn widen<S: Simd>(s: S, from: Number, _: Number, map: Map<'_>) {
    let ahead = Some(lead(s, from, &map));
    each_group(
        s,
        map,
        ([from.width().bytes()], 8),
        #[inline(always)]
        |[x], stores, out| {
            let x = load(s, from, true, x, ahead);
            let x = if from.is_float() { with_quiet_nans(s, x) } else { x };
            if stores == Stores::Cached {
                prefetch_output(s, &out[..8 * S::BYTES]);
            }
            let y: [_; 8] = vectors!(s, |i| s.f32_to_f64(x[i / 2])[i % 2]);
            s.store_all(stores, y, out);
        },
    );
}
