//! Routes a cast between any two numbers.
//!
//! Those that fit a 32-bit lane go to one kernel, in one pass. The others go to or from an `i32` or
//! an `f32` by a plain loop, a piece at a time, through memory that stays in the first-level cache.
//! Most casts of `f64`s do not come here, since [`doubles`](super::doubles) has them in one pass.

use super::plain;
pub(crate) use super::plain::Compiler;
use super::singles::{self, fits_a_lane};
use crate::vector::Simd;
use crate::{Map, Number, Operand, Scratch, Target, Width};

/// The elements in a piece.
const PIECE: usize = 512;

/// The two kinds of kernel that casts are made of.
pub(crate) trait Caster: Compiler {
    /// Casts between numbers that [fit a lane](fits_a_lane). If it `scales`, `to` is not `i32`.
    fn cast_lanes(self, from: Number, to: Number, scales: bool, map: Map<'_>);
}

#[derive(Clone, Copy)]
pub(super) struct Vectors<S>(pub S);

impl<S: Simd> Compiler for Vectors<S> {
    #[inline(always)]
    fn run(self, plain: impl FnOnce()) {
        self.0.run_plain(plain);
    }
}

impl<S: Simd> Caster for Vectors<S> {
    fn cast_lanes(self, from: Number, to: Number, scales: bool, map: Map<'_>) {
        singles::cast(self.0, from, to, scales, map);
    }
}

/// With `scales`, the second and third input are a scale and a bias, and integers are rounded.
pub(crate) fn cast(
    &caster: &impl Caster,
    from: Number,
    to: Number,
    scales: bool,
    mut map: Map<'_>,
) {
    let floats = scales || from.is_float() || to.is_float();
    // Integers wrap, so the sign of a 32-bit one matters only to a wider one.
    let from =
        if !floats && from == Number::U32 && to.width() != Width::W8 { Number::I32 } else { from };
    let to = if !floats && to == Number::U32 { Number::I32 } else { to };
    let (loads, stores) = (fits_a_lane(from), fits_a_lane(to) && !(scales && to == Number::I32));
    if loads && stores {
        return caster.cast_lanes(from, to, scales, map);
    }
    // An `f32` would round what an `f64` holds exactly.
    let via = if !floats
        || !scales
            && (from == Number::F64 && !to.is_float() || to == Number::F64 && !from.is_float())
    {
        Number::I32
    } else {
        Number::F32
    };
    let is_plain = |number: Number| number == via || !fits_a_lane(number);
    // No vector instruction saturates to 64 bits, but nearly all floats that are cast fit 32.
    let tries_i32 = !scales && loads && from.is_float() && to == Number::I64;
    let direct = !scales && is_plain(from) && is_plain(to) && !tries_i32;
    let (size, out_size, len) = (from.width().bytes(), to.width().bytes(), map.len);
    let [mut loaded, mut cast] = [Scratch::<{ 8 * PIECE }>::UNINIT; 2];
    let (loaded, cast) =
        (loaded.zeroed(4 * len.min(2 * PIECE)), cast.zeroed(4 * len.min(2 * PIECE)));
    for row in 0..map.rows.len {
        let [x, scale, bias] = map.inputs;
        assert!(!x.broadcast, "a broadcast number to cast");
        let (bytes, out) = (x.get(row, len, size), map.out(row, out_size));
        if direct {
            // A cast that looks at its numbers first finds them still in the cache.
            for (bytes, out) in bytes.chunks(4 * PIECE * size).zip(out.chunks(4 * PIECE * out_size))
            {
                plain::cast(caster, from, to, false, bytes, out);
            }
            continue;
        }
        // The last piece takes what is left over, so that none is shorter than a group.
        let pieces = (len / PIECE).max(1);
        for piece in 0..pieces {
            let first = piece * PIECE;
            let len = if piece + 1 == pieces { len - first } else { PIECE };
            let (mut bytes, mut from) = (&bytes[first * size..][..len * size], from);
            let out = &mut out[first * out_size..][..len * out_size];
            if !loads {
                plain::cast(
                    caster,
                    from,
                    via,
                    false,
                    bytes,
                    crate::Out::new(&mut loaded[..4 * len]),
                );
                (bytes, from) = (&loaded[..4 * len], via);
            }
            let inputs =
                [Operand::row(bytes), scale.from(row, 4 * first), bias.from(row, 4 * first)];
            let lanes = |from, to, inputs, target: Target<'_>| {
                caster.cast_lanes(from, to, scales, Map::row(inputs, target, len));
            };
            if tries_i32 {
                lanes(from, Number::I32, inputs, Target::new(cast));
                if !plain::has_extreme(caster, &cast[..4 * len]) {
                    plain::cast(caster, Number::I32, to, false, &cast[..4 * len], out);
                    continue;
                }
            }
            if !stores {
                lanes(from, via, inputs, Target::new(cast));
                plain::cast(caster, via, to, scales, &cast[..4 * len], out);
            } else if floats && via == Number::I32 {
                // Only floats saturate, and the integers in range are exact as `f32`s.
                lanes(Number::I32, Number::F32, inputs, Target::new(cast));
                lanes(Number::F32, to, [Operand::row(cast); 3], Target::over(out));
            } else {
                lanes(from, to, inputs, Target::over(out));
            }
        }
    }
}
