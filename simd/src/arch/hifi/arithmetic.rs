//! The model as the arithmetic traits, so that it shares the formulas of the other backends.

use super::machine::{Dr, Machine};
use crate::vector::{Bits, Doubles, Words};

impl Bits for &Machine {
    type Vector = Dr;

    fn splat(self, pattern: u64) -> Dr {
        Dr(pattern)
    }

    fn and(self, a: Dr, b: Dr) -> Dr {
        Machine::and(self, a, b)
    }

    fn or(self, a: Dr, b: Dr) -> Dr {
        Machine::or(self, a, b)
    }

    fn xor(self, a: Dr, b: Dr) -> Dr {
        Machine::xor(self, a, b)
    }
}

impl Words for &Machine {
    fn add32(self, a: Dr, b: Dr) -> Dr {
        Machine::add32(self, a, b)
    }

    fn shl32<const BITS: i32>(self, v: Dr) -> Dr {
        self.slai32(v, BITS)
    }

    fn shr32<const BITS: i32>(self, v: Dr) -> Dr {
        self.srli32(v, BITS)
    }

    fn max_i32(self, a: Dr, b: Dr) -> Dr {
        self.movt32x2(a, b, self.lt32(a, b))
    }

    fn min_i32(self, a: Dr, b: Dr) -> Dr {
        self.movt32x2(a, b, self.lt32(b, a))
    }

    fn greater_i32(self, a: Dr, b: Dr) -> Dr {
        self.movt32x2(Dr(0), Dr(u64::MAX), self.lt32(b, a))
    }

    /// What the instruction makes of a NaN is not known, so it never sees one.
    fn f32_to_i32(self, v: Dr) -> Dr {
        self.trunc_sx2(self.select32(self.is_nan_f32(v), Dr(0), v))
    }

    fn clamp_f32(self, v: Dr, least: Dr, most: Dr) -> Dr {
        let raised = self.movt32x2(least, v, self.olt_sx2(least, v));
        self.movt32x2(raised, most, self.olt_sx2(most, raised))
    }

    fn i32_to_f32(self, v: Dr) -> Dr {
        self.float_sx2(v)
    }

    /// A fused multiply by one rounds exactly as an add does.
    fn add_f32(self, a: Dr, b: Dr) -> Dr {
        self.madd_sx2(a, b, self.splat_f32(1.0))
    }

    fn mul_f32(self, a: Dr, b: Dr) -> Dr {
        self.mul_sx2(a, b)
    }

    fn sqrt_f32(self, v: Dr) -> Dr {
        let [high, low] =
            self.movad32(v).map(|lane| self.core(1, libm::sqrtf(f32::from_bits(lane))));
        self.movda32x2(high.to_bits(), low.to_bits())
    }
}

/// The scalar core as a vector of one 64-bit element. Its registers hold 32 bits, so an integer
/// operation counts twice. A float operation is a library call, and counts once.
#[derive(Clone, Copy)]
pub(super) struct Core<'a>(pub &'a Machine);

impl Core<'_> {
    fn float(self, a: u64, b: u64, operation: impl Fn(f64, f64) -> f64) -> u64 {
        self.0.core(1, operation(f64::from_bits(a), f64::from_bits(b)).to_bits())
    }
}

impl Bits for Core<'_> {
    type Vector = u64;

    fn splat(self, pattern: u64) -> u64 {
        pattern
    }

    fn and(self, a: u64, b: u64) -> u64 {
        self.0.core(2, a & b)
    }

    fn or(self, a: u64, b: u64) -> u64 {
        self.0.core(2, a | b)
    }

    fn xor(self, a: u64, b: u64) -> u64 {
        self.0.core(2, a ^ b)
    }
}

impl Doubles for Core<'_> {
    fn add64(self, a: u64, b: u64) -> u64 {
        self.0.core(2, a.wrapping_add(b))
    }

    fn shl64<const BITS: i32>(self, v: u64) -> u64 {
        self.0.core(2, v << BITS)
    }

    fn shr64<const BITS: i32>(self, v: u64) -> u64 {
        self.0.core(2, v >> BITS)
    }

    fn add_f64(self, a: u64, b: u64) -> u64 {
        self.float(a, b, |a, b| a + b)
    }

    fn mul_f64(self, a: u64, b: u64) -> u64 {
        self.float(a, b, |a, b| a * b)
    }

    fn div_f64(self, a: u64, b: u64) -> u64 {
        self.float(a, b, |a, b| a / b)
    }

    fn min_f64(self, a: u64, b: u64) -> u64 {
        self.float(a, b, f64::min)
    }

    fn max_f64(self, a: u64, b: u64) -> u64 {
        self.float(a, b, f64::max)
    }

    fn sqrt_f64(self, v: u64) -> u64 {
        self.float(v, v, |v, _| libm::sqrt(v))
    }
}
