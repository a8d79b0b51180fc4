//! The list. Each entry is a doc, a signature in Python's order, a family and a call.

use laneops::*;

use crate::value::{Argument, Counts, Randomness, ResultType};
use crate::{Family, Operator, Parameter, Result, Results, Value, error};

type Tensor<'a> = &'a TensorView<'a>;

const NONE: Value<'_> = Value::None;
const FALSE: Value<'_> = Value::Number(Scalar::Bool(false));

const fn int(value: i64) -> Value<'static> {
    Value::Number(Scalar::Int(value))
}

const fn float(value: f64) -> Value<'static> {
    Value::Number(Scalar::Float(value))
}

const fn parameter<'a, T: Argument<'a>>(
    name: &'static str,
    default: Option<Value<'static>>,
) -> Parameter {
    Parameter { name, kind: T::KIND, default }
}

/// Parameters after a semicolon can only be given by keyword.
macro_rules! operators {
    (
        |$context:ident, $out:ident, $indices:ident, $generators:ident|
        $(
            $(#[doc = $doc:literal])+
            $name:ident(
                $($first:ident: $first_type:ty $(= $first_default:expr)?),*
                $(; $($later:ident: $later_type:ty = $later_default:expr),+)?
            )
            in $family:ident => $call:expr;
        )+
    ) => {
        /// Every operator.
        #[allow(unused_variables)]
        pub static OPERATORS: &[Operator] = &[$(Operator {
            name: stringify!($name),
            doc: concat!($($doc, "\n"),+),
            family: Family::$family,
            parameters: &[
                $(parameter::<$first_type>(stringify!($first), [$(Some($first_default),)? None][0]),)*
                $($(parameter::<$later_type>(stringify!($later), Some($later_default)),)+)?
            ],
            positional: [$(stringify!($first)),*].len(),
            has_indices:
                matches!(stringify!($name).as_bytes().last_chunk(), Some(b"_with_indices")),
            run: |$context, values, results| {
                let [$($first,)* $($($later,)+)?] = values else { panic!("a value is missing") };
                $(let $first: $first_type = Argument::from($first, stringify!($first))?;)*
                $($(let $later: $later_type = Argument::from($later, stringify!($later))?;)+)?
                let Results { out: $out, indices: $indices, generators, per_row } = results;
                let $generators = Source { generators, per_row };
                Ok($call?)
            },
        }),+];
    };
}

operators! {
    |context, out, second_out, generators|

    /// A row-major copy of `x`, cast to `dtype` as PyTorch casts. With `out`, `x` is broadcast to
    /// its shape, whatever the two layouts. A float that an integer dtype cannot hold saturates.
    ///
    /// >>> laneops.copy(numpy.array([[1.9, -2.5], [300.0, 4.0]]).T, dtype="int8").tolist()
    /// [[1, 127], [-2, 4]]
    copy(x: Tensor; dtype: ResultType = NONE) in Map => copy_out(context, x, out);

    /// `x * scale + bias` in float32, as `dtype`. To an integer it rounds half to even and
    /// saturates. `scale` and `bias` are numbers, or float32 tensors that broadcast.
    ///
    /// >>> laneops.convert(numpy.array([-0.1, 0.5, 2.0]), "uint8", scale=255).tolist()
    /// [0, 128, 255]
    convert(x: Tensor, dtype: ResultType; scale: Operand = int(1), bias: Operand = int(0))
    in Map => convert_out(context, x, scale, bias, out);

    /// Turns `[..., H, W, C]` into `[..., C, H, W]`, as `(image * scale - mean) / std`, in one
    /// pass. `channels` picks and orders the channels: `(2, 1, 0)` makes RGB of BGR or BGRA. The
    /// dtype is float32 by default. `out` may be a view, such as the middle of a letterbox.
    ///
    /// >>> laneops.image_to_tensor(numpy.array([[[0, 51, 255]]], "uint8"), mean=0.5, std=0.5, channels=(2, 0)).tolist()
    /// [[[1.0]], [[-1.0]]]
    image_to_tensor(
        image: Tensor; mean: &[f64] = Value::Floats(&[0.0]), std: &[f64] = Value::Floats(&[1.0]),
        scale: f64 = float(1.0 / 255.0), channels: Option<&[usize]> = NONE, dtype: ResultType = NONE
    )
    in Map => image_to_tensor_out(context, image, &ToTensor { mean, std, scale, channels }, out);

    /// Turns `[..., C*r*r, H, W]` into `[..., H*r, W*r, C]` in one pass: `pixel_shuffle` by
    /// `upscale`, and then `convert`. The dtype is uint8 by default.
    ///
    /// >>> laneops.tensor_to_image(numpy.array([0.0, 0.2, 1.0, 7.0]).reshape(4, 1, 1), upscale=2).tolist()
    /// [[[0], [51]], [[255], [255]]]
    tensor_to_image(
        x: Tensor; upscale: usize = int(1), scale: &[f64] = Value::Floats(&[255.0]),
        bias: &[f64] = Value::Floats(&[0.0]), channels: Option<&[usize]> = NONE,
        dtype: ResultType = NONE
    )
    in Map => tensor_to_image_out(context, x, &ToImage { upscale, scale, bias, channels }, out);

    /// Turns `[..., C*r*r, H, W]` into `[..., C, H*r, W*r]`, where `r` is `factor`.
    ///
    /// >>> laneops.pixel_shuffle(numpy.arange(4).reshape(4, 1, 1), 2).tolist()
    /// [[[0, 1], [2, 3]]]
    pixel_shuffle(x: Tensor, factor: usize) in Copy => pixel_shuffle_out(context, x, factor, out);

    /// The inverse of `pixel_shuffle`. `factor` must divide the height and the width.
    ///
    /// >>> laneops.pixel_unshuffle(numpy.zeros((3, 8, 6)), 2).shape
    /// (12, 4, 3)
    pixel_unshuffle(x: Tensor, factor: usize)
    in Copy => pixel_unshuffle_out(context, x, factor, out);

    /// ONNX's DepthToSpace. The mode "CRD" is `pixel_shuffle`.
    ///
    /// >>> laneops.depth_to_space(numpy.arange(8).reshape(8, 1, 1), 2).ravel().tolist()
    /// [0, 2, 4, 6, 1, 3, 5, 7]
    depth_to_space(x: Tensor, block: usize, mode: BlockOrder = Value::Text("DCR"))
    in Copy => depth_to_space_out(context, x, block, mode, out);

    /// The inverse of `depth_to_space`.
    ///
    /// >>> laneops.space_to_depth(numpy.arange(8).reshape(2, 2, 2), 2).ravel().tolist()
    /// [0, 4, 1, 5, 2, 6, 3, 7]
    space_to_depth(x: Tensor, block: usize, mode: BlockOrder = Value::Text("DCR"))
    in Copy => space_to_depth_out(context, x, block, mode, out);

    /// A contiguous copy of `x`, whose dim `i` is dim `dims[i]` of `x`.
    ///
    /// >>> laneops.permute_copy(numpy.array([[1, 2], [3, 4]]), (1, 0)).tolist()
    /// [[1, 3], [2, 4]]
    permute_copy(x: Tensor, dims: &[isize]) in Copy => permute_copy_out(context, x, dims, out);

    /// `x` with the order of its elements reversed along `dims`.
    ///
    /// >>> laneops.flip(numpy.array([[1, 2], [3, 4]]), -1).tolist()
    /// [[2, 1], [4, 3]]
    flip(x: Tensor, dims: &[isize]) in Copy => flip_out(context, x, dims, out);

    /// `x` moved round by `shifts` along `dims`. Without dims, all elements move in logical order.
    ///
    /// >>> laneops.roll(numpy.arange(4), 1).tolist()
    /// [3, 0, 1, 2]
    roll(x: Tensor, shifts: &[isize], dims: Option<&[isize]> = NONE)
    in Copy => roll_out(context, x, shifts, dims.unwrap_or_default(), out);

    /// The `tensors`, which have one dtype, joined along `dim`.
    ///
    /// >>> laneops.cat([numpy.array([[1], [2]]), numpy.array([[3], [4]])], 1).tolist()
    /// [[1, 3], [2, 4]]
    cat(tensors: &[TensorView], dim: isize = int(0)) in Copy => cat_out(context, tensors, dim, out);

    /// `x` with a border of `value`, by default 0. As in PyTorch, `pad` lists the widths before and
    /// after the last dim, then those of the dim before it. A negative width crops.
    ///
    /// >>> laneops.pad(numpy.array([1, 2, 3]), (2, -1), value=9).tolist()
    /// [9, 9, 1, 2]
    pad(
        x: Tensor, pad: &[isize], mode: Mode = Value::Text("constant"), value: Option<Scalar> = NONE
    )
    in Copy => pad_out(context, x, pad, value.unwrap_or(Scalar::Int(0)), out);

    /// The slices of `x` along `dim` that `index` names.
    ///
    /// >>> laneops.index_select(numpy.array([5, 6, 7]), 0, numpy.array([2, 0])).tolist()
    /// [7, 5]
    index_select(x: Tensor, dim: isize, index: Tensor)
    in Copy => index_select_out(context, x, dim, index, out);

    /// The rows of `weight` that `indices` name, as `torch.nn.functional.embedding` gives them.
    ///
    /// >>> laneops.embedding(numpy.array([[1, 0]]), numpy.array([[1, 2], [3, 4]])).tolist()
    /// [[[3, 4], [1, 2]]]
    embedding(indices: Tensor, weight: Tensor)
    in Copy => embedding_out(context, indices, weight, out);

    /// Resizes the last two dims to `size` or by `scale_factor`, as
    /// `torch.nn.functional.interpolate` does by default.
    ///
    /// >>> laneops.upsample_nearest2d(numpy.array([[1, 2]]), scale_factor=2).tolist()
    /// [[1, 1, 2, 2], [1, 1, 2, 2]]
    upsample_nearest2d(
        x: Tensor, size: Option<[usize; 2]> = NONE, scale_factor: Option<[f64; 2]> = NONE
    )
    in Repeat => upsample_nearest2d_out(context, x, resize(size, scale_factor)?, out);

    /// The greatest element of each window over the last two dims, with PyTorch's arguments.
    ///
    /// >>> laneops.max_pool2d(numpy.array([[[1, 5, 2, 0], [3, 4, 8, 8]]]), 2).tolist()
    /// [[[5, 8]]]
    max_pool2d(
        x: Tensor, kernel_size: [usize; 2], stride: Option<[usize; 2]> = NONE,
        padding: [usize; 2] = Value::Sizes(&[0]), dilation: [usize; 2] = Value::Sizes(&[1]),
        ceil_mode: bool = FALSE
    )
    in Map => max_pool2d_out(
        context, x,
        &Pooling {
            kernel_size, stride: stride.unwrap_or(kernel_size), padding, dilation, ceil_mode
        },
        out
    );

    /// `max_pool2d`, and the index `row * W + column` of each maximum: the first of equal ones, or
    /// the last NaN. `out` is a pair too.
    ///
    /// >>> laneops.max_pool2d_with_indices(numpy.array([[[1, 5, 2, 0], [3, 4, 8, 8]]]), 2)[1].tolist()
    /// [[[1, 6]]]
    max_pool2d_with_indices(
        x: Tensor, kernel_size: [usize; 2], stride: Option<[usize; 2]> = NONE,
        padding: [usize; 2] = Value::Sizes(&[0]), dilation: [usize; 2] = Value::Sizes(&[1]),
        ceil_mode: bool = FALSE
    )
    in Map => max_pool2d_with_indices_out(
        context, x,
        &Pooling {
            kernel_size, stride: stride.unwrap_or(kernel_size), padding, dilation, ceil_mode
        },
        out, second_out.expect("the caller has looked at has_indices")
    );

    /// Where `x == other`. `other` is a number, or a tensor of the same dtype that broadcasts.
    ///
    /// >>> laneops.eq(numpy.array([1, 2, 3]), 2).tolist()
    /// [False, True, False]
    eq(x: Tensor, other: Operand) in Map => eq_out(context, x, other, out);

    /// Where `x != other`; see `eq`.
    ///
    /// >>> laneops.ne(numpy.array([1, 2, 3]), 2).tolist()
    /// [True, False, True]
    ne(x: Tensor, other: Operand) in Map => ne_out(context, x, other, out);

    /// Where `x < other`; see `eq`.
    ///
    /// >>> laneops.lt(numpy.array([1, 2, 3]), 2).tolist()
    /// [True, False, False]
    lt(x: Tensor, other: Operand) in Map => lt_out(context, x, other, out);

    /// Where `x <= other`; see `eq`.
    ///
    /// >>> laneops.le(numpy.array([1, 2, 3]), 2).tolist()
    /// [True, True, False]
    le(x: Tensor, other: Operand) in Map => le_out(context, x, other, out);

    /// Where `x > other`; see `eq`.
    ///
    /// >>> laneops.gt(numpy.array([1, 2, 3]), 2).tolist()
    /// [False, False, True]
    gt(x: Tensor, other: Operand) in Map => gt_out(context, x, other, out);

    /// Where `x >= other`; see `eq`.
    ///
    /// >>> laneops.ge(numpy.array([1, 2, 3]), 2).tolist()
    /// [False, True, True]
    ge(x: Tensor, other: Operand) in Map => ge_out(context, x, other, out);

    /// Where `x` is zero.
    ///
    /// >>> laneops.logical_not(numpy.array([0, 7])).tolist()
    /// [True, False]
    logical_not(x: Tensor) in Map => logical_not_out(context, x, out);

    /// Where neither `x` nor `other` is zero. The two have one dtype, and broadcast.
    ///
    /// >>> laneops.logical_and(numpy.array([0, 7]), numpy.array([1, 1])).tolist()
    /// [False, True]
    logical_and(x: Tensor, other: Tensor) in Map => logical_and_out(context, x, other, out);

    /// Where `x` or `other` is not zero. The two have one dtype, and broadcast.
    ///
    /// >>> laneops.logical_or(numpy.array([0, 7]), numpy.array([0, 0])).tolist()
    /// [False, True]
    logical_or(x: Tensor, other: Tensor) in Map => logical_or_out(context, x, other, out);

    /// `a` where `condition` is true, and elsewhere `b`. They are tensors of one dtype, or numbers.
    ///
    /// >>> laneops.where(numpy.array([True, False]), 0.0, -numpy.inf).tolist()
    /// [0.0, -inf]
    where(condition: Tensor, a: Operand, b: Operand)
    in Map => where_out(context, condition, a, b, out);

    /// `x`, with `value` where `mask` is true.
    ///
    /// >>> laneops.masked_fill(numpy.array([1, 2]), numpy.array([False, True]), -1).tolist()
    /// [1, -1]
    masked_fill(x: Tensor, mask: Tensor, value: Scalar)
    in Map => masked_fill_out(context, x, mask, value, out);

    /// Whether any element is not zero. `dim` is None for every dim, an int or a sequence. An empty
    /// one reduces nothing.
    ///
    /// >>> laneops.any(numpy.array([[0, 0], [0, 3]]), 1).tolist()
    /// [False, True]
    any(x: Tensor, dim: Option<&[isize]> = NONE, keepdim: bool = FALSE)
    in Reduce => any_dims_out(context, x, dim, keepdim, out);

    /// Whether no element is zero; see `any`.
    ///
    /// >>> bool(laneops.all(numpy.array([1, 2])))
    /// True
    all(x: Tensor, dim: Option<&[isize]> = NONE, keepdim: bool = FALSE)
    in Reduce => all_dims_out(context, x, dim, keepdim, out);

    /// Whether no element is NaN or infinite; see `any`.
    ///
    /// >>> bool(laneops.all_finite(numpy.array([1.0, numpy.nan])))
    /// False
    all_finite(x: Tensor, dim: Option<&[isize]> = NONE, keepdim: bool = FALSE)
    in Reduce => all_finite_dims_out(context, x, dim, keepdim, out);

    /// Each index `i`, `repeats[i]` times. `output_size`, if given, must be their sum.
    ///
    /// >>> laneops.repeat_indices(numpy.array([2, 0, 1])).tolist()
    /// [0, 0, 2]
    repeat_indices(repeats: Tensor; output_size: Option<usize> = NONE)
    in Repeat => repeat_indices_out(context, repeats, output_size, out);

    /// Repeats the slices of `x` along `dim`, or without one its elements. `repeats` is one count
    /// for all, or a tensor or list with one for each. With only the counts, it is
    /// `repeat_indices`.
    ///
    /// >>> laneops.repeat_interleave(numpy.array([5, 6]), [1, 3]).tolist()
    /// [5, 6, 6, 6]
    repeat_interleave(
        x: Option<Tensor> = NONE, repeats: Counts = NONE, dim: Option<isize> = NONE;
        output_size: Option<usize> = NONE
    )
    in Repeat => repeat(context, x, repeats, dim, output_size, out);

    /// A tensor in which every element is `value`: by default bool, int64 or float32, as the value
    /// is.
    ///
    /// >>> laneops.full((1, 2), 1.5).tolist()
    /// [[1.5, 1.5]]
    full(shape: &[usize], value: Scalar; dtype: ResultType = NONE)
    in Fill => full_out(context, shape, value, out);

    /// Floats, by default float32, uniform on `[low, high)`.
    ///
    /// `generator` is one `Generator`, or a list with one for each index of the first dim. Without
    /// any, each call takes a seed from the operating system.
    ///
    /// >>> bool((laneops.rand(100, low=2, high=3, generator=laneops.Generator(1)) >= 2).all())
    /// True
    rand(
        shape: &[usize]; low: f64 = float(0.0), high: f64 = float(1.0), dtype: ResultType = NONE,
        generator: Randomness = NONE
    )
    in Random => uniform_out(context, low, high, shape, generators, out);

    /// Floats, by default float32, from a normal distribution; see `rand`.
    ///
    /// >>> round(float(laneops.randn(10_000, mean=5, generator=laneops.Generator(1)).mean()))
    /// 5
    randn(
        shape: &[usize]; mean: f64 = float(0.0), std: f64 = float(1.0), dtype: ResultType = NONE,
        generator: Randomness = NONE
    )
    in Random => normal_out(context, mean, std, shape, generators, out);

    /// Integers, by default int64, uniform on `[low, high)`; see `rand`.
    ///
    /// >>> sorted(set(laneops.randint(1, 4, 100, generator=laneops.Generator(1)).tolist()))
    /// [1, 2, 3]
    randint(
        low: i64, high: i64, shape: &[usize]; dtype: ResultType = NONE, generator: Randomness = NONE
    )
    in Random => integers_out(context, low, high, shape, generators, out);

    /// Positive floats, by default float32, from the exponential distribution; see `rand`.
    ///
    /// >>> round(float(laneops.exponential(10_000, rate=0.5, generator=laneops.Generator(1)).mean()))
    /// 2
    exponential(
        shape: &[usize], rate: f64 = float(1.0); dtype: ResultType = NONE,
        generator: Randomness = NONE
    )
    in Random => exponential_out(context, rate, shape, generators, out);

    /// Draws one int64 index from each row of `[rows, n]` weights, giving `[rows, 1]`. The weights
    /// need not add up to 1. With a list of generators, a row does not depend on the rest of the
    /// batch.
    ///
    /// >>> laneops.multinomial(numpy.array([[0, 3, 0], [1, 0, 0]], "float32")).tolist()
    /// [[1], [0]]
    multinomial(weights: Tensor; generator: Randomness = NONE)
    in Reduce => multinomial_out(context, weights, generators, out);
}

struct Source<'a> {
    generators: &'a mut [Generator],
    per_row: bool,
}

impl<'a> From<Source<'a>> for Generators<'a> {
    fn from(Source { generators, per_row }: Source<'a>) -> Self {
        if per_row { generators.into() } else { (&mut generators[0]).into() }
    }
}

/// The one mode of padding that there is. The parameter keeps PyTorch's order of arguments.
struct Mode;

impl<'a> Argument<'a> for Mode {
    const KIND: crate::Kind = crate::Kind::Text;

    fn from(value: &Value<'a>, name: &str) -> Result<Self> {
        match value {
            Value::Text("constant") => Ok(Self),
            _ => Err(error!(InvalidArgument, "{name}: must be \"constant\", not {value}")),
        }
    }
}

fn resize(size: Option<[usize; 2]>, scale_factor: Option<[f64; 2]>) -> Result<Resize> {
    let resize = size.map(Resize::To).xor(scale_factor.map(Resize::By));
    resize.ok_or_else(|| {
        error!(InvalidArgument, "size: exactly one of it and scale_factor must be given")
    })
}

fn repeat(
    context: &Context,
    x: Option<Tensor<'_>>,
    Counts(repeats): Counts<'_>,
    dim: Option<isize>,
    size: Option<usize>,
    out: &mut TensorViewMut<'_>,
) -> Result<()> {
    Ok(match (x, repeats, dim) {
        (Some(counts), Value::None, None) | (None, Value::Tensor(counts), None) => {
            repeat_indices_out(context, counts, size, out)
        }
        (Some(x), Value::Tensor(counts), _) => {
            repeat_interleave_out(context, x, counts, dim, size, out)
        }
        (Some(x), Value::Ints(counts), _) => {
            let counts: Vec<_> = counts.iter().map(|&count| count as i64).collect();
            repeat_interleave_out(
                context,
                x,
                &TensorView::new(&counts, &[counts.len()])?,
                dim,
                size,
                out,
            )
        }
        (Some(x), Value::Number(_), _) => repeat_interleave_out(
            context,
            x,
            <usize as Argument>::from(&repeats, "repeats")?,
            dim,
            size,
            out,
        ),
        _ => return Err(error!(DType, "takes (repeats) or (x, repeats, dim=None)")),
    }?)
}
