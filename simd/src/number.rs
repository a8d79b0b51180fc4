//! How elements are stored.

use core::hint::black_box;

use crate::Out;

/// The size of an element, which is all that most kernels know of its type.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Width {
    /// One byte.
    W1 = 1,
    /// Two bytes.
    W2 = 2,
    /// Four bytes.
    W4 = 4,
    /// Eight bytes.
    W8 = 8,
}

impl Width {
    /// The width of `bytes` bytes, if there is one.
    #[inline]
    pub const fn of(bytes: usize) -> Option<Self> {
        match bytes {
            1 => Some(Self::W1),
            2 => Some(Self::W2),
            4 => Some(Self::W4),
            8 => Some(Self::W8),
            _ => None,
        }
    }

    /// The size in bytes.
    #[inline(always)]
    pub const fn bytes(self) -> usize {
        self as usize
    }

    /// The top bit of an element.
    #[inline(always)]
    pub const fn sign_bit(self) -> u64 {
        1 << (8 * self.bytes() - 1)
    }

    /// Fills 64 bits with copies of the low bytes of `element`.
    #[inline(always)]
    pub const fn repeat(self, element: u64) -> u64 {
        match self {
            Self::W1 => element as u8 as u64 * 0x0101_0101_0101_0101,
            Self::W2 => element as u16 as u64 * 0x0001_0001_0001_0001,
            Self::W4 => element as u32 as u64 * 0x0000_0001_0000_0001,
            Self::W8 => element,
        }
    }

    /// The element at the start of `bytes`, zero-extended.
    #[inline(always)]
    pub fn read(self, bytes: &[u8]) -> u64 {
        let mut element = [0; 8];
        match self {
            Self::W1 => element[..1].copy_from_slice(&bytes[..1]),
            Self::W2 => element[..2].copy_from_slice(&bytes[..2]),
            Self::W4 => element[..4].copy_from_slice(&bytes[..4]),
            Self::W8 => element.copy_from_slice(&bytes[..8]),
        }
        u64::from_le_bytes(element)
    }

    /// Writes the low bytes of `element` at the start of `out`.
    #[inline(always)]
    pub fn write(self, element: u64, out: &mut Out) {
        let element = element.to_le_bytes();
        match self {
            Self::W1 => out[..1].copy_from(&element[..1]),
            Self::W2 => out[..2].copy_from(&element[..2]),
            Self::W4 => out[..4].copy_from(&element[..4]),
            Self::W8 => out[..8].copy_from(&element),
        }
    }
}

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

    /// The bits of positive infinity. A magnitude above them is a NaN.
    pub const fn infinity(self) -> u64 {
        (self.width().sign_bit() - 1) & u64::MAX << (self.precision() - 1)
    }

    /// The bits of the number one, whose exponent has all its bits set but the top one.
    pub(crate) const fn one(self) -> u64 {
        self.infinity() & self.infinity() >> 1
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
    /// As a byte, in which any value but zero stands for one.
    Bool,
    /// As an integer without a sign.
    Unsigned(Width),
    /// As an integer in two's complement.
    Signed(Width),
    /// As a float.
    Float(Float),
}

impl Number {
    pub(crate) const U8: Self = Self::Unsigned(Width::W1);
    pub(crate) const U32: Self = Self::Unsigned(Width::W4);
    pub(crate) const U64: Self = Self::Unsigned(Width::W8);
    pub(crate) const I8: Self = Self::Signed(Width::W1);
    pub(crate) const I16: Self = Self::Signed(Width::W2);
    pub(crate) const I32: Self = Self::Signed(Width::W4);
    pub(crate) const I64: Self = Self::Signed(Width::W8);
    pub(crate) const F16: Self = Self::Float(Float::F16);
    pub(crate) const BF16: Self = Self::Float(Float::Bf16);
    /// A single-precision float.
    pub const F32: Self = Self::Float(Float::F32);
    /// A double-precision float.
    pub const F64: Self = Self::Float(Float::F64);

    /// The size of a value.
    #[inline(always)]
    pub const fn width(self) -> Width {
        match self {
            Self::Bool => Width::W1,
            Self::Unsigned(width) | Self::Signed(width) => width,
            Self::Float(float) => float.width(),
        }
    }

    /// Whether it is one of the floats.
    #[inline(always)]
    pub const fn is_float(self) -> bool {
        matches!(self, Self::Float(_))
    }

    /// The bits of the least value, which for a float is minus infinity.
    pub const fn lowest(self) -> u64 {
        match self {
            Self::Bool | Self::Unsigned(_) => 0,
            Self::Signed(width) => width.sign_bit(),
            Self::Float(float) => float.width().sign_bit() | float.infinity(),
        }
    }
}

/// Whether the CPU is set, on this thread, to treat subnormal floats as zero.
pub fn flushes_subnormals() -> bool {
    black_box((black_box(f32::from_bits(1)) * black_box(2.0)).to_bits()) == 0
}

/// The least subnormal `f32`, which is a normal `f64`.
const F32_QUANTUM: f64 = f64::from_bits((1023 - 149) << 52);

/// `value as f32`, with the same bits on every CPU, whether or not it flushes subnormals.
#[inline]
pub fn narrow_f64(value: f64) -> f32 {
    let sign = (value.to_bits() >> 32) as u32 & 1 << 31;
    if value.is_nan() {
        f32::from_bits(sign | 0x7fc0_0000 | (value.to_bits() >> 29) as u32 & 0x3f_ffff)
    } else if value.abs() < f32::MIN_POSITIVE.into() {
        f32::from_bits(sign | libm::rint(value.abs() / F32_QUANTUM) as u32)
    } else {
        value as f32
    }
}

/// `value as f64`, likewise.
pub fn widen_f32(value: f32) -> f64 {
    let magnitude = value.to_bits() & u32::MAX >> 1;
    if magnitude >= f32::MIN_POSITIVE.to_bits() {
        return value.into();
    }
    let sign = u64::from(value.to_bits() >> 31) << 63;
    f64::from_bits(sign | (f64::from(magnitude) * F32_QUANTUM).to_bits())
}
