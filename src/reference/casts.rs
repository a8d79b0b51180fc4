//! Casts, and the operators that scale on the way.

use half::{bf16, f16};
use laneops_simd::{narrow_f64, widen_f32};

use super::{for_each_index, get, get_broadcast, set};
use crate::dtype::DType;
use crate::tensor::{Input, Output};

/// The value of an element, exactly.
#[derive(Clone, Copy)]
pub(super) enum Value {
    Integer(i128),
    Float(f64),
}

impl Value {
    pub(super) fn of(dtype: DType, bits: u64) -> Self {
        match dtype {
            DType::Bool => Self::Integer((bits != 0).into()),
            DType::I8 => Self::Integer((bits as i8).into()),
            DType::I16 => Self::Integer((bits as i16).into()),
            DType::I32 => Self::Integer((bits as i32).into()),
            DType::I64 => Self::Integer((bits as i64).into()),
            DType::F16 => Self::Float(f16::from_bits(bits as u16).to_f64_const()),
            DType::BF16 => Self::Float(bf16::from_bits(bits as u16).to_f64_const()),
            DType::F32 => Self::Float(widen_f32(f32::from_bits(bits as u32))),
            DType::F64 => Self::Float(f64::from_bits(bits)),
            _ => Self::Integer(bits.into()),
        }
    }

    /// A float is told by its bits, since a CPU that flushes subnormals compares them equal to
    /// zero.
    pub(super) fn is_zero(self) -> bool {
        match self {
            Self::Integer(value) => value == 0,
            Self::Float(value) => std::hint::black_box(value.to_bits()) << 1 == 0,
        }
    }

    fn to_f32(self) -> f32 {
        match self {
            Self::Integer(value) => value as f32,
            Self::Float(value) if value.is_nan() => f32::from_bits(0x7fc0_0000),
            Self::Float(value) => narrow_f64(value),
        }
    }

    /// The bits of the value cast to `dtype`.
    pub(super) fn cast(self, dtype: DType) -> u64 {
        match (dtype, self) {
            (DType::Bool, _) => (!self.is_zero()).into(),
            (DType::F16, _) => f16::from_f32_const(self.to_f32()).to_bits().into(),
            (DType::BF16, _) => bf16::from_f32_const(self.to_f32()).to_bits().into(),
            (DType::F32, _) => self.to_f32().to_bits().into(),
            (DType::F64, Self::Integer(value)) => (value as f64).to_bits(),
            (DType::F64, Self::Float(value)) => {
                if value.is_nan() {
                    0x7ff8 << 48
                } else {
                    value.to_bits()
                }
            }
            (_, Self::Integer(value)) => value as u64,
            (_, Self::Float(value)) => {
                let range = dtype.exact_integers();
                (value as i128).clamp(*range.start(), *range.end()) as u64
            }
        }
    }
}

pub(crate) fn copy(x: Input<'_>, mut out: Output<'_>) {
    let (from, to, rank) = (x.layout.dtype, out.layout.dtype, out.layout.sizes.len());
    for_each_index(&out.layout.sizes, |index| {
        let bits = get_broadcast(x, &index[..rank]);
        set(&mut out, index, if from == to { bits } else { Value::of(from, bits).cast(to) });
    });
}

fn scaled(from: DType, bits: u64, [scale, bias]: [f32; 2], to: DType) -> u64 {
    let y = widen_f32(Value::of(from, bits).to_f32() * scale + bias);
    Value::Float(if to.is_float() || to == DType::Bool { y } else { y.round_ties_even() }).cast(to)
}

pub(crate) fn convert([x, scale, bias]: [Input<'_>; 3], mut out: Output<'_>) {
    let (from, to, rank) = (x.layout.dtype, out.layout.dtype, out.layout.sizes.len());
    for_each_index(&out.layout.sizes, |index| {
        let numbers =
            [scale, bias].map(|input| f32::from_bits(get_broadcast(input, &index[..rank]) as u32));
        set(&mut out, index, scaled(from, get_broadcast(x, &index[..rank]), numbers, to));
    });
}

/// Gives the source, the scale and the bias of a channel of the result.
type Channel<'a> = &'a dyn Fn(usize) -> (usize, [f32; 2]);

pub(crate) fn image_to_tensor(image: Input<'_>, channel: Channel<'_>, mut out: Output<'_>) {
    let (c, to) = (out.layout.sizes.len() - 3, out.layout.dtype);
    for_each_index(&out.layout.sizes, |index| {
        let (mut pixel, (source, numbers)) = (*index, channel(index[c]));
        (pixel[c], pixel[c + 1], pixel[c + 2]) = (index[c + 1], index[c + 2], source);
        set(&mut out, index, scaled(image.layout.dtype, get(image, &pixel), numbers, to));
    });
}

pub(crate) fn tensor_to_image(x: Input<'_>, r: usize, channel: Channel<'_>, mut out: Output<'_>) {
    let (c, to) = (out.layout.sizes.len() - 3, out.layout.dtype);
    for_each_index(&out.layout.sizes, |index| {
        let (mut deep, (source, numbers), row, column) =
            (*index, channel(index[c + 2]), index[c], index[c + 1]);
        (deep[c], deep[c + 1], deep[c + 2]) =
            (source * r * r + row % r * r + column % r, row / r, column / r);
        set(&mut out, index, scaled(x.layout.dtype, get(x, &deep), numbers, to));
    });
}
