//! Single values, and their conversion to a dtype.
//!
//! Subnormals are handled as bits, since a CPU that flushes them would otherwise change results.

use std::fmt;

use half::{bf16, f16};
use laneops_simd::{Float, Number, narrow_f64, widen_f32};

use crate::dtype::{DType, Element};
use crate::error::{Result, ensure, named};

/// A value to fill a tensor with. Functions take `impl Into<Scalar>`, so a literal will do.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub enum Scalar {
    /// A truth value.
    Bool(bool),
    /// An integer.
    Int(i64),
    /// A float.
    Float(f64),
    /// An integer without a sign, for those past `i64::MAX`.
    UInt(u64),
}

impl Scalar {
    /// The value as a `T`, by the strict rule of ExecuTorch's tensor makers.
    ///
    /// An integer type takes integers in its range, a float type takes integers and floats in its
    /// range, and `bool` takes bools and integers. [`full`](crate::full) is more lenient.
    ///
    /// ```
    /// use laneops::Scalar;
    ///
    /// assert_eq!(Scalar::Int(7).extract::<f32>()?, 7.0);
    /// assert!(Scalar::Float(7.0).extract::<i32>().is_err());
    /// assert!(Scalar::Int(-1).extract::<u8>().is_err());
    /// # Ok::<(), laneops::Error>(())
    /// ```
    pub fn extract<T: Element>(self) -> Result<T> {
        named("Scalar::extract", || {
            let dtype = T::DTYPE;
            let accepted = match self {
                Self::Bool(_) => dtype == DType::Bool,
                Self::Int(_) | Self::UInt(_) => true,
                Self::Float(_) => dtype.is_float(),
            };
            ensure!(accepted, DType, "value", "{self} is not of a kind that {dtype} takes");
            let wraps = dtype == DType::U8 && matches!(self, Self::Int(..0));
            ensure!(!wraps, Overflow, "value", "{self} does not fit {dtype}");
            Ok(bytemuck::checked::pod_read_unaligned(
                &self.encode(dtype)?.to_le_bytes()[..dtype.size()],
            ))
        })
    }

    /// The dtype of a tensor of this value, unless the caller chooses one.
    pub(crate) fn default_dtype(self) -> DType {
        match self {
            Self::Bool(_) => DType::Bool,
            Self::Int(_) | Self::UInt(_) => DType::I64,
            Self::Float(_) => DType::F32,
        }
    }

    /// The value of a bool or an integer.
    pub(crate) fn to_integer(self) -> i128 {
        match self {
            Self::Bool(value) => value.into(),
            Self::Int(value) => value.into(),
            Self::UInt(value) => value.into(),
            Self::Float(value) => value as i128,
        }
    }

    /// The bits of the nearest `float`, which may be infinite.
    pub(crate) fn to_float(self, float: Float) -> u64 {
        let single = || match self {
            Self::Float(value) => narrow_f64(value),
            Self::UInt(value) => value as f32,
            _ => self.to_integer() as i64 as f32,
        };
        match float {
            Float::F16 => f16::from_f32(single()).to_bits().into(),
            Float::Bf16 => bf16::from_f32(single()).to_bits().into(),
            Float::F32 => single().to_bits().into(),
            Float::F64 => self.to_f64().to_bits(),
        }
    }

    fn to_f64(self) -> f64 {
        match self {
            Self::Float(value) => value,
            Self::UInt(value) => value as f64,
            _ => self.to_integer() as i64 as f64,
        }
    }

    /// The element of `dtype` for this value, in the low bytes.
    #[inline(always)]
    pub(crate) fn encode(&self, dtype: DType) -> Result<u64> {
        // The usual dtypes need none of the general checks, which would be much of a small call.
        match (self, dtype) {
            (&Self::Int(value), DType::I64) => Ok(value as u64),
            (&Self::Float(value), DType::F32) if value.abs() <= largest(Float::F32) => {
                Ok(narrow_f64(value).to_bits().into())
            }
            _ => self.encode_any(dtype),
        }
    }

    fn encode_any(&self, dtype: DType) -> Result<u64> {
        let bits = match (*self, dtype.number()) {
            _ if dtype.is_float8() => {
                let is_zero_bits = self.to_f64().to_bits() == 0 && dtype != DType::F8E8M0Fnu;
                ensure!(
                    is_zero_bits,
                    DType,
                    "value",
                    "{self} is no {dtype} that laneops can make; it only moves those"
                );
                Some(0)
            }
            (_, Number::Bool) => Some((!is_zero(self.to_f64())).into()),
            (_, Number::Float(float)) => {
                let magnitude = self.to_f64().abs();
                (!magnitude.is_finite() || magnitude <= largest(float))
                    .then(|| self.to_float(float))
            }
            (Self::Float(value), _) => truncate(value, dtype),
            (Self::Int(value @ -255..0), _) if dtype == DType::U8 => Some(value as u64),
            _ => dtype
                .exact_integers()
                .contains(&self.to_integer())
                .then(|| self.to_integer() as u64),
        };
        bits.ok_or_else(|| crate::error::error!(Overflow, "value", "{self} does not fit {dtype}"))
    }
}

/// The largest finite value.
pub(crate) fn largest(float: Float) -> f64 {
    match float {
        Float::F16 => const { f16::MAX.to_f64_const() },
        Float::Bf16 => const { bf16::MAX.to_f64_const() },
        Float::F32 => f32::MAX.into(),
        Float::F64 => f64::MAX,
    }
}

fn is_zero(value: f64) -> bool {
    // The optimiser would turn a plain test of the bits back into a float comparison.
    std::hint::black_box(value.to_bits()) << 1 == 0
}

fn truncate(value: f64, dtype: DType) -> Option<u64> {
    let range = dtype.exact_integers();
    let too_low = match *range.start() {
        0 => value.is_sign_negative() && !is_zero(value),
        least => value < least as f64,
    };
    (!too_low && value < (range.end() + 1) as f64).then_some(value as i128 as u64)
}

/// A value that an `i64` holds becomes [`Scalar::Int`].
impl From<u64> for Scalar {
    fn from(value: u64) -> Self {
        i64::try_from(value).map_or(Self::UInt(value), Self::Int)
    }
}

macro_rules! from {
    ($($variant:ident: $($type:ty),+ => $convert:expr;)+) => {$($(
        impl From<$type> for Scalar {
            fn from(value: $type) -> Self {
                Self::$variant($convert(value))
            }
        }
    )+)+};
}

from! {
    Bool: bool => bool::from;
    Int: u8, i8, u16, i16, u32, i32, i64 => i64::from;
    Float: f64 => f64::from;
    Float: f32 => widen_f32;
    Float: f16 => f16::to_f64_const;
    Float: bf16 => bf16::to_f64_const;
}

impl fmt::Display for Scalar {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Bool(value) => value.fmt(f),
            Self::Int(value) => value.fmt(f),
            Self::UInt(value) => value.fmt(f),
            Self::Float(value) => fmt::Debug::fmt(value, f),
        }
    }
}
