//! Arguments that may be a tensor or a number, and the shape that several broadcast to.

use half::{bf16, f16};
use laneops_simd::Source;

use super::check_same_dtype;
use crate::dtype::DType;
use crate::error::{Result, ensure};
use crate::recording::Recorded;
use crate::scalar::Scalar;
use crate::tensor::{Input, Layout, Order, Shape, Storage, TensorBase, Wanted};

/// A tensor or a number. Functions take `impl Into<Operand>`, so `&tensor` or a literal will do.
#[derive(Clone, Copy, Debug)]
pub struct Operand<'a>(pub(super) Kind<'a>);

#[derive(Clone, Copy, Debug)]
pub(super) enum Kind<'a> {
    Tensor(Input<'a>),
    Number(Scalar),
}

impl<'a, S: Storage> From<&'a TensorBase<S>> for Operand<'a> {
    fn from(tensor: &'a TensorBase<S>) -> Self {
        Self(Kind::Tensor(tensor.input()))
    }
}

macro_rules! numbers {
    ($($type:ty),+) => {$(
        impl From<$type> for Operand<'_> {
            fn from(number: $type) -> Self {
                Self(Kind::Number(number.into()))
            }
        }
    )+};
}

numbers!(Scalar, bool, u8, i8, u16, i16, u32, i32, u64, i64, f16, bf16, f32, f64);

impl Recorded for Operand<'_> {
    fn toml(&self) -> Option<String> {
        match self.0 {
            Kind::Tensor(tensor) => tensor.toml(),
            Kind::Number(number) => number.toml(),
        }
    }
}

/// Room for a number as a tensor of rank 0.
pub(super) type Room = Option<(Layout, [u8; 8])>;

impl<'a> Operand<'a> {
    pub(super) fn tensor(self) -> Option<Input<'a>> {
        if let Kind::Tensor(tensor) = self.0 { Some(tensor) } else { None }
    }

    /// The operand as a tensor of `dtype`. A number is converted as by [`full`](crate::full).
    pub(super) fn input(
        self,
        dtype: DType,
        argument: &'static str,
        room: &'a mut Room,
    ) -> Result<Input<'a>> {
        match self.0 {
            Kind::Tensor(tensor) => {
                check_same_dtype(dtype, tensor.layout.dtype, argument).map(|()| tensor)
            }
            Kind::Number(number) => {
                let bits = number.encode(dtype).map_err(|error| error.about(argument))?;
                Ok(constant(dtype, bits, room))
            }
        }
    }
}

/// A tensor of rank 0 with these `bits`.
pub(super) fn constant(dtype: DType, bits: u64, room: &mut Room) -> Input<'_> {
    let (layout, bytes) = room.insert((Layout::scalar(dtype), bits.to_le_bytes()));
    Input { layout, source: Source::new(bytes), holds_bools: true }
}

/// The shape that `inputs`, which have these `names`, broadcast to.
#[inline(always)]
pub(super) fn broadcast(inputs: &[Input<'_>], names: &[&'static str]) -> Result<Shape> {
    let mut shape = inputs[0].layout.sizes;
    for (input, &name) in inputs.iter().zip(names).skip(1) {
        let sizes = &input.layout.sizes;
        if sizes.broadcasts_to(&shape) {
            continue;
        }
        ensure!(
            shape.broadcasts_with(sizes),
            Shape,
            name,
            "has sizes {sizes:?}, which do not broadcast with {shape:?}"
        );
        shape.broadcast(sizes);
        shape.check_count(name)?;
    }
    Ok(shape)
}

/// The result of an elementwise operator. A new one is laid out like the first input of full size.
#[inline]
pub(super) fn elementwise<'a>(
    dtype: DType,
    sizes: &'a [usize],
    inputs: &[Input<'a>],
) -> Wanted<'a> {
    let is_full =
        |layout: &&Layout| *layout.sizes == *sizes && layout.steps().all(|(_, step)| step != 0);
    let mut layouts = inputs.iter().map(|input| input.layout);
    let like = match layouts.clone().all(|layout| layout.contiguous) {
        true => None,
        false => layouts.find(is_full).filter(|layout| !layout.contiguous),
    };
    Wanted { dtype, sizes, order: like.map_or(Order::RowMajor, Order::Of), in_place: true }
}
