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
        /// `bytes` has the size and the alignment of a slice of these.
        fn from_box_bytes(bytes: bytemuck::BoxBytes) -> Vec<Self>;
    }
}

macro_rules! dtypes {
    (
        $($variant:ident($type:ident, $long_name:literal) = $number:expr, $doc:literal;)+ @moved $(
            $small:ident($small_name:literal, $small_long_name:literal), $small_doc:literal;
        )+
    ) => {
        /// The type of a tensor's elements.
        ///
        /// It prints as the Rust type's name, and parses from that or from NumPy's and PyTorch's
        /// name (`f32`, `float32`), in any case.
        ///
        /// ```
        /// let half: laneops::DType = "float16".parse()?;
        /// assert_eq!(
        ///     (half.to_string(), half.size(), half.is_float(), half.is_float8()),
        ///     ("f16".into(), 2, true, false)
        /// );
        /// # Ok::<(), laneops::Error>(())
        /// ```
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[non_exhaustive]
        pub enum DType {
            $(#[doc = $doc] $variant,)+
            $(#[doc = $small_doc] $small,)+
        }

        impl DType {
            /// Every dtype that laneops computes with.
            pub const ALL: &[Self] = &[$(Self::$variant),+];

            /// The 8-bit floats, which operators can move but not compute with. They have no Rust
            /// type, so their tensors are made and read as bytes.
            pub const FLOAT8: &[Self] = &[$(Self::$small),+];

            /// The name that NumPy and PyTorch give it, such as `float32`.
            ///
            /// ```
            /// assert_eq!(laneops::DType::BF16.long_name(), "bfloat16");
            /// ```
            pub fn long_name(self) -> &'static str {
                self.names()[1]
            }

            fn names(self) -> [&'static str; 2] {
                match self {
                    $(Self::$variant => [stringify!($type), $long_name],)+
                    $(Self::$small => [$small_name, $small_long_name],)+
                }
            }

            #[inline(always)]
            pub(crate) const fn width(self) -> Width {
                match self {
                    $(Self::$variant => const { $number.width() },)+
                    $(Self::$small => Width::W1,)+
                }
            }

            #[inline]
            pub(crate) const fn number(self) -> Number {
                match self {
                    $(Self::$variant => $number,)+
                    $(Self::$small => Number::Unsigned(Width::W1),)+
                }
            }
        }

        $(
            impl sealed::Plain for $type {
                fn from_box_bytes(bytes: bytemuck::BoxBytes) -> Vec<Self> {
                    let bits = bytemuck::from_box_bytes::<
                        [<Self as bytemuck::CheckedBitPattern>::Bits],
                    >(bytes);
                    // The vector is mapped where it is. Only a bool can be invalid, and is then
                    // true.
                    let element = |bits| {
                        bytemuck::checked::try_cast(bits)
                            .unwrap_or_else(|_| bytemuck::checked::cast([1u8; size_of::<Self>()]))
                    };
                    bits.into_vec().into_iter().map(element).collect()
                }
            }
            impl Element for $type {
                const DTYPE: DType = DType::$variant;
            }
        )+
    };
}

dtypes! {
    Bool(bool, "bool") = Number::Bool, "One byte; any value but zero is true.";
    U8(u8, "uint8") = Number::Unsigned(Width::W1), "An unsigned 8-bit integer.";
    I8(i8, "int8") = Number::Signed(Width::W1), "A signed 8-bit integer.";
    U16(u16, "uint16") = Number::Unsigned(Width::W2), "An unsigned 16-bit integer.";
    I16(i16, "int16") = Number::Signed(Width::W2), "A signed 16-bit integer.";
    U32(u32, "uint32") = Number::Unsigned(Width::W4), "An unsigned 32-bit integer.";
    I32(i32, "int32") = Number::Signed(Width::W4), "A signed 32-bit integer.";
    U64(u64, "uint64") = Number::Unsigned(Width::W8), "An unsigned 64-bit integer.";
    I64(i64, "int64") = Number::Signed(Width::W8), "A signed 64-bit integer.";
    F16(f16, "float16") = Number::Float(Float::F16), "An IEEE 754 half-precision float.";
    BF16(bf16, "bfloat16") = Number::Float(Float::Bf16), "The upper half of an `f32`.";
    F32(f32, "float32") = Number::Float(Float::F32), "An IEEE 754 single-precision float.";
    F64(f64, "float64") = Number::Float(Float::F64), "An IEEE 754 double-precision float.";
    @moved
    F8E4M3Fn(
        "f8e4m3fn", "float8_e4m3fn"
    ), "An 8-bit float with 4 bits of exponent and no infinities.";
    F8E4M3Fnuz("f8e4m3fnuz", "float8_e4m3fnuz"), "Likewise, with no negative zero.";
    F8E5M2("f8e5m2", "float8_e5m2"), "An 8-bit float with 5 bits of exponent.";
    F8E5M2Fnuz(
        "f8e5m2fnuz", "float8_e5m2fnuz"
    ), "Likewise, with no infinities and no negative zero.";
    F8E8M0Fnu("f8e8m0fnu", "float8_e8m0fnu"), "An 8-bit power of two.";
}

impl DType {
    /// The bytes in one element.
    #[inline(always)]
    pub const fn size(self) -> usize {
        self.width().bytes()
    }

    /// Whether this is f16, bf16, f32 or f64.
    #[inline]
    pub const fn is_float(self) -> bool {
        self.number().is_float()
    }

    /// Whether this is one of [`FLOAT8`](Self::FLOAT8).
    #[inline]
    pub const fn is_float8(self) -> bool {
        self as usize >= Self::ALL.len()
    }

    /// The run of integers around zero that this dtype holds exactly.
    pub(crate) fn exact_integers(self) -> RangeInclusive<i128> {
        let bits = 8 * self.size();
        match (self, self.number()) {
            (Self::Bool, _) => 0..=1,
            (_, Number::Float(float)) => -(1 << float.precision())..=1 << float.precision(),
            (_, Number::Unsigned(_)) => 0..=(1 << bits) - 1,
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
            Self::ALL.iter().chain(Self::FLOAT8).copied().find(is_named).ok_or_else(|| {
                let known: Vec<_> =
                    Self::ALL.iter().chain(Self::FLOAT8).map(Self::to_string).collect();
                error!(DType, "name", "unknown dtype {name:?}; the dtypes are {}", known.join(", "))
            })
        })
    }
}
