//! The arguments of the random kernels.

use crate::Width;

/// The bytes in a Philox block: four 32-bit words.
pub const BLOCK_BYTES: usize = 16;

/// Random kernels work on multiples of this many blocks, so they have no tails.
pub const GROUP_BLOCKS: usize = 16;

/// A floating-point format.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Float {
    /// IEEE 754 binary16.
    F16,
    /// The upper half of a binary32.
    Bf16,
    /// IEEE 754 binary32.
    F32,
    /// IEEE 754 binary64.
    F64,
}

impl Float {
    /// The bits of the significand, the implicit one included.
    pub const fn precision(self) -> u32 {
        match self {
            Self::F16 => 11,
            Self::Bf16 => 8,
            Self::F32 => 24,
            Self::F64 => 53,
        }
    }

    /// The size of a value.
    pub const fn width(self) -> Width {
        match self {
            Self::F16 | Self::Bf16 => Width::W2,
            Self::F32 => Width::W4,
            Self::F64 => Width::W8,
        }
    }
}

/// How a number is stored.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Number {
    /// As an integer, signed or not.
    Integer(Width),
    /// As a float.
    Float(Float),
}

impl Number {
    /// The size of a value.
    #[inline(always)]
    pub const fn width(self) -> Width {
        match self {
            Self::Integer(width) => width,
            Self::Float(float) => float.width(),
        }
    }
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

/// A distribution and the type of its values.
#[derive(Clone, Copy, Debug)]
pub enum Draw {
    /// Uniform on `[0, 1)`.
    Uniform(Float),
    /// The standard normal.
    Normal(Float),
    /// Uniform on a range of integers.
    Integers(Integers),
}

impl Draw {
    /// How many values one Philox block gives.
    pub const fn per_block(&self) -> usize {
        match self {
            Self::Uniform(Float::F64) | Self::Normal(Float::F64) => 2,
            Self::Uniform(_) | Self::Normal(_) => 4,
            Self::Integers(integers) => Integers::per_block(integers.range),
        }
    }
}
