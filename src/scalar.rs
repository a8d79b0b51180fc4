//! Single values, and their conversion to a dtype.
//!
//! Subnormals are handled as bits, since a CPU that flushes them would otherwise change results.

use std::fmt;

use half::{bf16, f16};
use laneops_simd::{Float, Number};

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
}

/// The least subnormal `f32`, which is a normal `f64`.
const F32_QUANTUM: f64 = f64::from_bits((1023 - 149) << 52);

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
                Self::Int(_) => true,
                Self::Float(_) => dtype.is_float(),
            };
            ensure!(accepted, DType, "value", "{self} is not of a kind that {dtype} takes");
            let wraps = dtype == DType::U8 && matches!(self, Self::Int(..0));
            ensure!(!wraps, Overflow, "value", "{self} does not fit {dtype}");
            Ok(bytemuck::checked::pod_read_unaligned(
                &self.to_bits(dtype)?.to_le_bytes()[..dtype.size()],
            ))
        })
    }

    /// The element of `dtype` for this value, in the low bytes.
    pub(crate) fn to_bits(self, dtype: DType) -> Result<u64> {
        let bits = match (self, dtype.number()) {
            (Self::Bool(value), _) => return Self::Int(value.into()).to_bits(dtype),
            (Self::Int(value), _) if dtype == DType::Bool => Some((value != 0).into()),
            (Self::Float(value), _) if dtype == DType::Bool => Some((!is_zero(value)).into()),
            (Self::Int(value @ -255..0), _) if dtype == DType::U8 => Some(value as u64),
            (Self::Int(value), Number::Integer(_)) => {
                dtype.exact_integers().contains(&value.into()).then_some(value as u64)
            }
            (Self::Float(value), Number::Integer(_)) => truncate(value, dtype),
            (Self::Int(value), Number::Float(float)) => round(value as f64, value as f32, float),
            (Self::Float(value), Number::Float(float)) => round(value, narrow(value), float),
        };
        bits.ok_or_else(|| crate::error::error!(Overflow, "value", "{self} does not fit {dtype}"))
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

/// The bits of a value that is `double` as an `f64` and `single` as an `f32`.
fn round(double: f64, single: f32, float: Float) -> Option<u64> {
    let (largest, bits) = match float {
        Float::F16 => (f16::MAX.to_f64_const(), f16::from_f32(single).to_bits().into()),
        Float::Bf16 => (bf16::MAX.to_f64_const(), bf16::from_f32(single).to_bits().into()),
        Float::F32 => (f32::MAX.into(), single.to_bits().into()),
        Float::F64 => (f64::MAX, double.to_bits()),
    };
    (!double.is_finite() || double.abs() <= largest).then_some(bits)
}

/// `value as f32`, with the same bits for subnormals and NaNs everywhere.
fn narrow(value: f64) -> f32 {
    let sign = (value.to_bits() >> 32) as u32 & 1 << 31;
    if value.is_nan() {
        f32::from_bits(sign | 0x7fc0_0000 | (value.to_bits() >> 29) as u32 & 0x3f_ffff)
    } else if value.abs() < f32::MIN_POSITIVE.into() {
        f32::from_bits(sign | (value.abs() / F32_QUANTUM).round_ties_even() as u32)
    } else {
        value as f32
    }
}

impl From<f32> for Scalar {
    fn from(value: f32) -> Self {
        let magnitude = value.to_bits() & u32::MAX >> 1;
        Self::Float(if magnitude < f32::MIN_POSITIVE.to_bits() {
            (f64::from(magnitude) * F32_QUANTUM).copysign(if value.is_sign_negative() {
                -1.0
            } else {
                1.0
            })
        } else {
            value.into()
        })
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
    Float: f16 => f16::to_f64_const;
    Float: bf16 => bf16::to_f64_const;
}

impl fmt::Display for Scalar {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Bool(value) => value.fmt(f),
            Self::Int(value) => value.fmt(f),
            Self::Float(value) => fmt::Debug::fmt(value, f),
        }
    }
}
