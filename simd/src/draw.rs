//! The arguments of the random kernels.

use crate::{Float, Number};

/// The bytes in a Philox block: four 32-bit words.
pub const PHILOX_BYTES: usize = 16;

/// Random kernels work on multiples of this many Philox blocks, so they have no tails.
pub const PHILOX_GROUP: usize = 16;

/// Weights are added up in this many interleaved sums, whatever the width of a vector.
pub const SUM_LANES: usize = 16;

/// Runs of `f32` weights, side by side.
#[derive(Clone, Copy, Debug)]
pub struct Segments<'a> {
    /// The weights of them all.
    pub weights: &'a [u8],
    /// The weights in each. The last may have fewer.
    pub len: usize,
}

/// Integers from `low` up to but not including `low + range`, all of which `number` holds exactly.
#[derive(Clone, Copy, Debug)]
pub struct Integers {
    /// The least value.
    pub low: i64,
    /// How many values there are; at least two.
    pub range: u64,
    /// How they are stored.
    pub number: Number,
}

impl Integers {
    /// How many values one Philox block gives, for a range of this size.
    ///
    /// Random bits are read as a fraction, whose leading digits in base `range` are the values.
    /// This takes as many digits as leave 16 bits unused, which bounds the bias by 2^-16. A power
    /// of two has no bias and may use every bit.
    pub const fn per_block(range: u64) -> usize {
        let bits = u64::BITS - (range - 1).leading_zeros();
        let spare = if range.is_power_of_two() { 0 } else { 16 };
        if 4 * bits + spare <= 32 {
            16
        } else if 2 * bits + spare <= 32 {
            8
        } else if bits + spare <= 32 {
            4
        } else if bits + spare <= 64 {
            2
        } else {
            1
        }
    }
}

/// A distribution of floats.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Distribution {
    /// Uniform on `[0, 1)`.
    Uniform,
    /// The standard normal.
    Normal,
    /// The exponential with a rate of one.
    Exponential,
}

/// Turns `x` into `x * scale + bias`, kept within `least..=most`. For a format other than `f64`,
/// the arithmetic is in `f32`, which holds all four numbers exactly.
#[derive(Clone, Copy, Debug)]
#[allow(missing_docs)]
pub struct Affine {
    pub scale: f64,
    pub bias: f64,
    pub least: f64,
    pub most: f64,
}

/// What to make of random words.
#[derive(Clone, Copy, Debug)]
pub enum Draw {
    /// Floats, perhaps moved and stretched.
    Floats(Distribution, Float, Option<Affine>),
    /// Integers, uniform on a range.
    Integers(Integers),
}

impl Draw {
    /// How many values one Philox block gives.
    pub const fn per_block(&self) -> usize {
        match self {
            Self::Floats(_, Float::F64, _) => 2,
            Self::Floats(..) => 4,
            Self::Integers(integers) => Integers::per_block(integers.range),
        }
    }
}
