//! Orders numbers of any kind by integer instructions, which no mode of the CPU affects.

use crate::vector::Simd;
use crate::{Number, Width};

/// The constants that turn a number of `W` bytes into a signed integer of the same rank.
///
/// A float is a sign and a magnitude, so its key is the magnitude, negated if the sign is set.
/// That also makes the two zeros equal. An unsigned integer only has its top bit flipped.
#[derive(Clone, Copy)]
pub(crate) struct Order<S: Simd, const W: usize> {
    s: S,
    /// A float's bits but for its sign, and all of an integer's.
    magnitude: S::Vector,
    /// A float is negative below this, which is zero. No integer is below it.
    negative_below: S::Vector,
    flip: S::Vector,
    /// Any magnitude above this is a NaN.
    infinity: S::Vector,
}

impl<S: Simd, const W: usize> Order<S, W> {
    #[inline(always)]
    pub(crate) fn of(s: S, number: Number) -> Self {
        let width = const { Width::of(W).unwrap() };
        let sign = width.sign_bit();
        let constants = match number {
            Number::Float(float) => [sign - 1, 0, 0, float.infinity()],
            Number::Signed(_) => [u64::MAX, sign, 0, sign - 1],
            Number::Bool | Number::Unsigned(_) => [u64::MAX, sign, sign, sign - 1],
        };
        let [magnitude, negative_below, flip, infinity] =
            crate::vector::vectors!(s, |i| s.splat(width.repeat(constants[i])));
        Self { s, magnitude, negative_below, flip, infinity }
    }

    #[inline(always)]
    pub(crate) fn key(self, v: S::Vector) -> S::Vector {
        let s = self.s;
        let negative = s.greater(W, self.negative_below, v);
        s.sub(W, s.xor(s.xor(s.and(v, self.magnitude), self.flip), negative), negative)
    }

    /// The same, in fewer steps, for what is known to be a float.
    #[inline(always)]
    pub(crate) fn float_key(self, v: S::Vector) -> S::Vector {
        let (s, negative) = (self.s, self.s.greater(W, self.s.splat(0), v));
        s.sub(W, s.xor(s.and(v, self.magnitude), negative), negative)
    }

    /// The greater of each two bytes, which are integers. Flipping bits turns their order round.
    #[inline(always)]
    pub(crate) fn greater_byte(self, a: S::Vector, b: S::Vector) -> S::Vector {
        let (s, flip) = (self.s, self.s.xor(self.flip, self.s.splat(Width::W1.repeat(0x7f))));
        s.xor(s.min_u8(s.xor(a, flip), s.xor(b, flip)), flip)
    }

    #[inline(always)]
    pub(crate) fn is_nan(self, v: S::Vector) -> S::Vector {
        self.s.greater(W, self.s.and(v, self.magnitude), self.infinity)
    }

    #[inline(always)]
    pub(crate) fn is_number(self, v: S::Vector) -> S::Vector {
        self.s.xor(self.is_nan(v), self.s.splat(u64::MAX))
    }

    #[inline(always)]
    pub(crate) fn is_zero(self, v: S::Vector) -> S::Vector {
        self.s.equal(W, self.s.and(v, self.magnitude), self.s.splat(0))
    }
}
