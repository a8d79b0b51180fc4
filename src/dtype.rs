//! Element types.

use std::fmt;
use std::ops::RangeInclusive;
use std::str::FromStr;

use half::{bf16, f16};
use laneops_simd::{Float, Number, Width};

use crate::error::{Error, Result, error, named};

/// A Rust type that can be a tensor's element. It is implemented for one type per [`DType`].
pub trait Element: sealed::Plain {
    /// The dtype of this type.
    const DTYPE: DType;
}

mod sealed {
    pub trait Plain:
        bytemuck::NoUninit + bytemuck::CheckedBitPattern + Default + Send + Sync
    {
    }
}

macro_rules! dtypes {
    ($($variant:ident($type:ident, $long_name:literal) = $number:expr, $doc:literal;)+) => {
        /// The type of a tensor's elements.
        ///
        /// It prints as the Rust type's name, and parses from that or from NumPy's and PyTorch's
        /// name (`f32`, `float32`), in any case.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[non_exhaustive]
        pub enum DType {
            $(#[doc = $doc] $variant,)+
        }

        impl DType {
            /// Every dtype.
            pub const ALL: &[Self] = &[$(Self::$variant),+];

            fn names(self) -> [&'static str; 2] {
                match self {
                    $(Self::$variant => [stringify!($type), $long_name],)+
                }
            }

            #[inline]
            pub(crate) const fn number(self) -> Number {
                match self {
                    $(Self::$variant => $number,)+
                }
            }
        }

        $(
            impl sealed::Plain for $type {}
            impl Element for $type {
                const DTYPE: DType = DType::$variant;
            }
        )+
    };
}

dtypes! {
    Bool(bool, "bool") = Number::Integer(Width::W1), "One byte; any value but zero is true.";
    U8(u8, "uint8") = Number::Integer(Width::W1), "An unsigned 8-bit integer.";
    I8(i8, "int8") = Number::Integer(Width::W1), "A signed 8-bit integer.";
    U16(u16, "uint16") = Number::Integer(Width::W2), "An unsigned 16-bit integer.";
    I16(i16, "int16") = Number::Integer(Width::W2), "A signed 16-bit integer.";
    U32(u32, "uint32") = Number::Integer(Width::W4), "An unsigned 32-bit integer.";
    I32(i32, "int32") = Number::Integer(Width::W4), "A signed 32-bit integer.";
    U64(u64, "uint64") = Number::Integer(Width::W8), "An unsigned 64-bit integer.";
    I64(i64, "int64") = Number::Integer(Width::W8), "A signed 64-bit integer.";
    F16(f16, "float16") = Number::Float(Float::F16), "An IEEE 754 half-precision float.";
    BF16(bf16, "bfloat16") = Number::Float(Float::Bf16), "The upper half of an `f32`.";
    F32(f32, "float32") = Number::Float(Float::F32), "An IEEE 754 single-precision float.";
    F64(f64, "float64") = Number::Float(Float::F64), "An IEEE 754 double-precision float.";
}

impl DType {
    /// The bytes in one element.
    #[inline]
    pub const fn size(self) -> usize {
        self.width().bytes()
    }

    /// Whether this is one of the four floating-point types.
    #[inline]
    pub const fn is_float(self) -> bool {
        matches!(self.number(), Number::Float(_))
    }

    #[inline]
    pub(crate) const fn width(self) -> Width {
        self.number().width()
    }

    /// The run of integers around zero that this dtype holds exactly.
    pub(crate) fn exact_integers(self) -> RangeInclusive<i128> {
        let bits = 8 * self.size();
        match (self, self.number()) {
            (Self::Bool, _) => 0..=1,
            (_, Number::Float(float)) => -(1 << float.precision())..=1 << float.precision(),
            (Self::U8 | Self::U16 | Self::U32 | Self::U64, _) => 0..=(1 << bits) - 1,
            _ => -(1 << (bits - 1))..=(1 << (bits - 1)) - 1,
        }
    }
}

impl fmt::Display for DType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.names()[0])
    }
}

impl FromStr for DType {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        let is_named =
            |dtype: &Self| dtype.names().iter().any(|own| own.eq_ignore_ascii_case(name));
        named("DType", || {
            Self::ALL.iter().copied().find(is_named).ok_or_else(|| {
                let known: Vec<_> = Self::ALL.iter().map(Self::to_string).collect();
                error!(DType, "name", "unknown dtype {name:?}; the dtypes are {}", known.join(", "))
            })
        })
    }
}
