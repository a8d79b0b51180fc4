//! Operators and the shapes of their results.

use std::mem::MaybeUninit;

use laneops::{BlockOrder, Context, Generator, MAX_RANK, Scalar, shape};
use laneops_dlpack::{DlTensor, PerDim, Result, convert, refusal};

use crate::status::required;

#[repr(C)]
pub struct CShape {
    ndim: i32,
    sizes: [i64; MAX_RANK],
}

#[repr(C)]
pub struct CScalar {
    code: i32,
    integer: i64,
    real: f64,
}

#[repr(C)]
pub struct CGenerator {
    seed: u64,
    offset: u64,
}

type ContextArg<'a> = Option<&'a Context>;
type TensorArg<'a> = Option<&'a DlTensor>;
type ShapeArg<'a> = Option<&'a mut MaybeUninit<CShape>>;

const ALL_DIMS: i32 = -1;

/// Evaluates `body` with each named tensor as a view, which writes if the name is marked `mut`.
/// Operators refuse an output that overlaps an input.
macro_rules! viewing {
    (mut $out:ident => $body:expr) => {
        required($out, "out")?.with_view_mut("out", |$out| Result::<_>::Ok($body))
    };
    ($x:ident => $body:expr) => {
        required($x, stringify!($x))?.with_view(stringify!($x), |$x| Result::<_>::Ok($body))
    };
    ($x:ident, $($rest:tt)+) => { viewing!($x => viewing!($($rest)+)?) };
}

/// # Safety
///
/// The argument keeps the header's contract, as for the next function.
#[inline(always)]
unsafe fn sizes(tensor: TensorArg<'_>, argument: &str) -> Result<PerDim<usize>> {
    // SAFETY: the caller vouches for the tensor.
    unsafe { required(tensor, argument)?.sizes(argument) }
}

#[inline(always)]
unsafe fn reduced(dims: *const i64, ndims: i32) -> Result<Option<PerDim<isize>>> {
    // SAFETY: the caller vouches for the array.
    (ndims != ALL_DIMS).then(|| unsafe { PerDim::read(dims, ndims, "dims") }).transpose()
}

fn optional<T: TryFrom<i64>>(value: Option<&i64>, argument: &str) -> Result<Option<T>> {
    value.map(|&value| convert(value, argument)).transpose()
}

fn order(mode: i32) -> Result<BlockOrder> {
    match mode {
        0 => Ok(BlockOrder::Dcr),
        1 => Ok(BlockOrder::Crd),
        _ => Err(refusal!(InvalidArgument, "mode: {mode} is neither LANEOPS_DCR nor LANEOPS_CRD")),
    }
}

fn answer(result: ShapeArg<'_>, shape: &[usize]) -> Result<()> {
    let sizes = std::array::from_fn(|dim| shape.get(dim).map_or(0, |&size| size as i64));
    required(result, "shape")?.write(CShape { ndim: shape.len() as i32, sizes });
    Ok(())
}

fn draw(
    state: Option<&mut CGenerator>,
    call: impl FnOnce(&mut Generator) -> Result<()>,
) -> Result<()> {
    let state = required(state, "generator")?;
    let mut generator = Generator::new(state.seed).with_offset(state.offset);
    call(&mut generator)?;
    state.offset = generator.offset();
    Ok(())
}

/// Exports an operator's two functions. Each lists its own arguments, and what to pass for them.
macro_rules! operator {
    (
        $operator:literal:
        $out:ident($($argument:ident: $type:ty),*) = $run:ident($($passed:expr),*);
        $shape:ident($($shape_argument:ident: $shape_type:ty),*)
            = $size:ident($($shape_passed:expr),*)
    ) => {
        exports! {
            fn $out as $operator(
                context: ContextArg<'_>,
                x: TensorArg<'_>,
                $($argument: $type,)*
                out: TensorArg<'_>,
            ) {
                let context = required(context, "context")?;
                viewing!(x, mut out => laneops::$run(context, x, $($passed,)* out)?)
            }

            fn $shape as $operator(
                x: TensorArg<'_>,
                $($shape_argument: $shape_type,)*
                result: ShapeArg<'_>,
            ) {
                answer(result, &shape::$size(&sizes(x, "x")?, $($shape_passed),*)?)
            }
        }
    };
}

operator! {
    "pixel_shuffle":
    laneops_pixel_shuffle_out(factor: i64)
        = pixel_shuffle_out(convert(factor, "factor")?);
    laneops_pixel_shuffle_shape(factor: i64)
        = pixel_shuffle(convert(factor, "factor")?)
}

operator! {
    "pixel_unshuffle":
    laneops_pixel_unshuffle_out(factor: i64)
        = pixel_unshuffle_out(convert(factor, "factor")?);
    laneops_pixel_unshuffle_shape(factor: i64)
        = pixel_unshuffle(convert(factor, "factor")?)
}

operator! {
    "depth_to_space":
    laneops_depth_to_space_out(block: i64, mode: i32)
        = depth_to_space_out(convert(block, "block")?, order(mode)?);
    laneops_depth_to_space_shape(block: i64)
        = depth_to_space(convert(block, "block")?)
}

operator! {
    "space_to_depth":
    laneops_space_to_depth_out(block: i64, mode: i32)
        = space_to_depth_out(convert(block, "block")?, order(mode)?);
    laneops_space_to_depth_shape(block: i64)
        = space_to_depth(convert(block, "block")?)
}

operator! {
    "permute_copy":
    laneops_permute_copy_out(dims: *const i64, ndims: i32)
        = permute_copy_out(&PerDim::read(dims, ndims, "dims")?);
    laneops_permute_copy_shape(dims: *const i64, ndims: i32)
        = permute_copy(&PerDim::read(dims, ndims, "dims")?)
}

/// Exports reductions, which all take the same arguments.
macro_rules! reductions {
    ($($operator:literal: $out:ident = $run:ident, $shape:ident = $size:ident;)+) => {$(
        operator! {
            $operator:
            $out(dims: *const i64, ndims: i32, keepdim: bool)
                = $run(reduced(dims, ndims)?.as_deref(), keepdim);
            $shape(dims: *const i64, ndims: i32, keepdim: bool)
                = $size(reduced(dims, ndims)?.as_deref(), keepdim)
        }
    )+};
}

reductions! {
    "any": laneops_any_out = any_dims_out, laneops_any_shape = any;
    "all": laneops_all_out = all_dims_out, laneops_all_shape = all;
    "all_finite": laneops_all_finite_out = all_finite_dims_out,
        laneops_all_finite_shape = all_finite;
}

exports! {
    fn laneops_repeat_indices_out as "repeat_indices"(
        context: ContextArg<'_>,
        repeats: TensorArg<'_>,
        output_size: Option<&i64>,
        out: TensorArg<'_>,
    ) {
        let (context, size) =
            (required(context, "context")?, optional(output_size, "output_size")?);
        viewing!(repeats, mut out => laneops::repeat_indices_out(context, repeats, size, out)?)
    }

    fn laneops_repeat_indices_shape as "repeat_indices"(
        context: ContextArg<'_>,
        repeats: TensorArg<'_>,
        output_size: Option<&i64>,
        result: ShapeArg<'_>,
    ) {
        let (context, size) =
            (required(context, "context")?, optional(output_size, "output_size")?);
        viewing!(repeats => answer(result, &shape::repeat_indices(context, repeats, size)?)?)
    }

    fn laneops_repeat_interleave_out as "repeat_interleave"(
        context: ContextArg<'_>,
        x: TensorArg<'_>,
        repeats: TensorArg<'_>,
        dim: Option<&i64>,
        output_size: Option<&i64>,
        out: TensorArg<'_>,
    ) {
        let (context, size) =
            (required(context, "context")?, optional(output_size, "output_size")?);
        let dim = optional(dim, "dim")?;
        viewing!(x, repeats, mut out => {
            laneops::repeat_interleave_out(context, x, repeats, dim, size, out)?
        })
    }

    fn laneops_repeat_interleave_shape as "repeat_interleave"(
        context: ContextArg<'_>,
        x: TensorArg<'_>,
        repeats: TensorArg<'_>,
        dim: Option<&i64>,
        output_size: Option<&i64>,
        result: ShapeArg<'_>,
    ) {
        let (context, size) =
            (required(context, "context")?, optional(output_size, "output_size")?);
        let dim = optional(dim, "dim")?;
        viewing!(x, repeats => {
            answer(result, &shape::repeat_interleave(context, x, repeats, dim, size)?)?
        })
    }

    fn laneops_full_out as "full"(context: ContextArg<'_>, value: CScalar, out: TensorArg<'_>) {
        let value = match value.code {
            0 => Scalar::Int(value.integer),
            2 => Scalar::Float(value.real),
            6 => Scalar::Bool(value.integer != 0),
            code => {
                return Err(refusal!(InvalidArgument, "value: {code} is not the code of a scalar"));
            }
        };
        let (context, sizes) = (required(context, "context")?, sizes(out, "out")?);
        viewing!(mut out => laneops::full_out(context, &sizes, value, out)?)
    }

    fn laneops_generator_from_entropy as "generator_from_entropy"(
        state: Option<&mut MaybeUninit<CGenerator>>,
    ) {
        required(state, "generator")?
            .write(CGenerator { seed: Generator::from_entropy()?.seed(), offset: 0 });
        Ok(())
    }

    fn laneops_rand_out as "rand"(
        context: ContextArg<'_>,
        state: Option<&mut CGenerator>,
        out: TensorArg<'_>,
    ) {
        let (context, sizes) = (required(context, "context")?, sizes(out, "out")?);
        draw(
            state,
            |generator| viewing!(mut out => laneops::rand_out(context, &sizes, generator, out)?),
        )
    }

    fn laneops_randn_out as "randn"(
        context: ContextArg<'_>,
        state: Option<&mut CGenerator>,
        out: TensorArg<'_>,
    ) {
        let (context, sizes) = (required(context, "context")?, sizes(out, "out")?);
        draw(
            state,
            |generator| viewing!(mut out => laneops::randn_out(context, &sizes, generator, out)?),
        )
    }

    fn laneops_randint_out as "randint"(
        context: ContextArg<'_>,
        low: i64,
        high: i64,
        state: Option<&mut CGenerator>,
        out: TensorArg<'_>,
    ) {
        let (context, sizes) = (required(context, "context")?, sizes(out, "out")?);
        draw(
            state,
            |generator| viewing!(mut out => laneops::randint_out(context, low, high, &sizes, generator, out)?),
        )
    }
}
