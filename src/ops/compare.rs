//! Makes masks: the comparisons and the logical operators.

use std::cmp::Ordering;

use laneops_simd::{Elementwise, Float, Number, Ranges, Relation};

use super::operand::{Kind, Operand, broadcast, constant, elementwise};
use super::{allocated, check_has_values, check_same_dtype, truth_dtype};
use crate::context::Context;
use crate::dtype::DType;
use crate::error::{Result, named};
use crate::scalar::Scalar;
use crate::tensor::{Destination, Input, Storage, StorageMut, Tensor, TensorBase};
use crate::{execute, reference};

/// The orderings of `x` and `other` for which a comparison is true. `None` stands for a NaN.
type Holds = fn(Option<Ordering>) -> bool;

macro_rules! comparisons {
    ($($name:ident, $out:ident, $symbol:literal, $example:literal: $holds:pat,)+) => {$(
        #[doc = concat!("Where `x ", $symbol, " other`, as bools.")]
        ///
        /// `other` is a number, or a tensor of the same dtype that broadcasts. As in PyTorch, a
        /// number is first cast to the dtype of `x`, but a float meets integers as `f32`s.
        ///
        /// ```
        /// let x = laneops::TensorView::new(&[1.0f32, 2.0, 3.0, f32::NAN], &[4])?;
        #[
            doc = concat!(
                "let mask = laneops::", stringify!($name), "(&laneops::Context::default(), &x, 2)?;"
            )
        ]
        #[doc = concat!("assert_eq!(mask.as_slice::<bool>()?, ", $example, ");")]
        /// # Ok::<(), laneops::Error>(())
        /// ```
        pub fn $name<'a>(
            context: &Context, x: &TensorBase<impl Storage>, other: impl Into<Operand<'a>>
        ) -> Result<Tensor> {
            allocated(None, |out| {
                compare(
                    context,
                    stringify!($name),
                    |order| matches!(order, $holds),
                    x.input(),
                    other.into(),
                    out,
                )
            })
        }

        #[doc = concat!("[`", stringify!($name), "`] into `out`, which is bool or u8.")]
        #[doc = example!(
            ["let x = laneops::TensorView::new(&[1.0f32, 2.0, 3.0, f32::NAN], &[4])?;"]
            ["let mut out = laneops::empty(&context, &[4], laneops::DType::Bool)?;"]
            ["laneops::", stringify!($out), "(&context, &x, 2, &mut out)?;"]
            ["assert_eq!(out.as_slice::<bool>()?, ", $example, ");"]
        )]
        pub fn $out<'a>(
            context: &Context,
            x: &TensorBase<impl Storage>,
            other: impl Into<Operand<'a>>,
            out: &mut TensorBase<impl StorageMut>,
        ) -> Result<()> {
            compare(
                context,
                stringify!($name),
                |order| matches!(order, $holds),
                x.input(),
                other.into(),
                out.destination(),
            )
        }
    )+};
}

comparisons! {
    eq, eq_out, "==", "[false, true, false, false]": Some(Ordering::Equal),
    ne, ne_out, "!=", "[true, false, true, true]": None | Some(Ordering::Less | Ordering::Greater),
    lt, lt_out, "<", "[true, false, false, false]": Some(Ordering::Less),
    le, le_out, "<=", "[true, true, false, false]": Some(Ordering::Less | Ordering::Equal),
    gt, gt_out, ">", "[false, false, true, false]": Some(Ordering::Greater),
    ge, ge_out, ">=", "[false, true, true, false]": Some(Ordering::Greater | Ordering::Equal),
}

fn compare(
    context: &Context,
    name: &'static str,
    holds: Holds,
    x: Input<'_>,
    other: Operand<'_>,
    mut out: Destination<'_>,
) -> Result<()> {
    named(name, || {
        let (dtype, inputs) = (x.layout.dtype, [x, other.tensor().unwrap_or(x)]);
        check_has_values(dtype, "x")?;
        check_same_dtype(dtype, inputs[1].layout.dtype, "other")?;
        let sizes = broadcast(&inputs, &["x", "other"])?;
        let wanted = elementwise(truth_dtype(&out)?, &sizes, &inputs);
        out.write(context.allocation_limit(), wanted, inputs, |out| {
            record!(context, name, x.layout => out.layout, other = other);
            // Kernels know three relations. The others are those negated, or with their sides
            // swapped.
            let negated = holds(None);
            let [less, equal, greater] = [Ordering::Less, Ordering::Equal, Ordering::Greater]
                .map(|order| holds(Some(order)) != negated);
            let relation = match (equal, less || greater) {
                (false, _) => Relation::Less,
                (true, true) => Relation::LessOrEqual,
                (true, false) => Relation::Equal,
            };
            let (number, room) = (dtype.number(), &mut None);
            let (engine, other) = match (context.engine(), other.0, number) {
                (None, Kind::Tensor(other), _) => return reference::compare(holds, x, other, out),
                (None, Kind::Number(other), _) => {
                    return reference::compare_with(holds, x, other, out);
                }
                (Some(engine), Kind::Tensor(other), _) => (engine, other),
                // CPUs have an instruction for these.
                (
                    Some(engine),
                    Kind::Number(other),
                    Number::Float(float @ (Float::F32 | Float::F64)),
                ) => (engine, constant(dtype, other.to_float(float), room)),
                (Some(engine), Kind::Number(other), _) => {
                    let ranges = ranges(dtype, other, [less, equal, greater]);
                    let ranges = Ranges { negated: ranges.negated != negated, ..ranges };
                    let operation = Elementwise::InRanges(dtype.width(), ranges);
                    return execute::map::map(engine, operation, &[x], out);
                }
            };
            let sides = if greater { [other, x] } else { [x, other] };
            execute::map::map(
                engine,
                Elementwise::Compare { number, relation, negated },
                &sides,
                out,
            );
        })
    })
}

/// The bit patterns of `dtype` that are less than `other`, equal to it or greater, as wanted.
///
/// Each pattern has a *key* that is ordered as its value is: an integer itself, or a float's
/// magnitude with its sign. The wanted keys are one interval, which is one or two ranges of bits.
fn ranges(dtype: DType, other: Scalar, [less, equal, greater]: [bool; 3]) -> Ranges {
    const NONE: Ranges = Ranges { bounds: [[0, u64::MAX]; 2], negated: true };
    let (sign, unused) = (dtype.width().sign_bit(), 64 - 8 * dtype.size());
    let keys = match dtype.number() {
        Number::Float(float) => -i128::from(float.infinity())..=float.infinity().into(),
        _ => dtype.exact_integers(),
    };
    // The first key that is not less than `other`, and the first that is greater.
    let [first, past] = match (dtype.number(), other) {
        (_, Scalar::Float(value)) if value.is_nan() => return NONE,
        (Number::Float(float), _) => {
            let bits = other.to_float(float);
            let key = i128::from(bits & (sign - 1)) * if bits & sign == 0 { 1 } else { -1 };
            [key, key + 1]
        }
        (_, Scalar::Float(_)) => {
            let value = f32::from_bits(other.to_float(Float::F32) as u32);
            // The total order does not depend on how the CPU treats subnormals, but has two zeros.
            let value = if value.to_bits() << 1 == 0 { 0.0 } else { value };
            [Ordering::Equal, Ordering::Greater].map(|order| {
                let (mut low, mut high) = (*keys.start(), keys.end() + 1);
                while low < high {
                    let middle = (low + high) >> 1;
                    (low, high) = if (middle as f32).total_cmp(&value) >= order {
                        (low, middle)
                    } else {
                        (middle + 1, high)
                    };
                }
                low
            })
        }
        (number, _) => {
            let key = match (number, other.to_integer()) {
                (Number::Signed(_), value) => i128::from((value as i64) << unused >> unused),
                (Number::Unsigned(_), value) => i128::from((value as u64) << unused >> unused),
                (_, value) => value,
            };
            [key, key + 1]
        }
    };
    let low = if less {
        i128::MIN
    } else if equal {
        first
    } else {
        past
    }
    .max(*keys.start());
    let high = if greater {
        i128::MAX
    } else if equal {
        past - 1
    } else {
        first - 1
    }
    .min(*keys.end());
    let bounds = match dtype.number() {
        _ if low > high => return NONE,
        Number::Bool => [[low as u64, 255 * high as u64]; 2],
        Number::Float(_) => {
            let (positive, negative) = (
                [low.max(0) as u64, high as u64],
                [(-high).max(0) as u64 | sign, -low as u64 | sign],
            );
            [
                if high >= 0 { positive } else { negative },
                if low <= 0 { negative } else { positive },
            ]
        }
        _ => [[low as u64, high as u64]; 2],
    };
    Ranges { bounds, negated: false }
}

/// Where `x` is zero, as bools.
///
/// ```
/// let x = laneops::TensorView::new(&[0, 7], &[2])?;
/// assert_eq!(
///     laneops::logical_not(&laneops::Context::default(), &x)?.as_slice::<bool>()?,
///     [true, false]
/// );
/// # Ok::<(), laneops::Error>(())
/// ```
pub fn logical_not(context: &Context, x: &TensorBase<impl Storage>) -> Result<Tensor> {
    allocated(None, |out| not(context, x.input(), out))
}

/// [`logical_not`] into `out`, which is bool or u8.
///
/// ```
/// use laneops::{Context, TensorView, TensorViewMut};
///
/// let x = TensorView::new(&[0, 7], &[2])?;
/// let mut result = [false; 2];
/// let mut out = TensorViewMut::new(&mut result, &[2])?;
/// laneops::logical_not_out(&Context::default(), &x, &mut out)?;
/// assert_eq!(result, [true, false]);
/// # Ok::<(), laneops::Error>(())
/// ```
pub fn logical_not_out(
    context: &Context,
    x: &TensorBase<impl Storage>,
    out: &mut TensorBase<impl StorageMut>,
) -> Result<()> {
    not(context, x.input(), out.destination())
}

fn not(context: &Context, x: Input<'_>, mut out: Destination<'_>) -> Result<()> {
    named("logical_not", || {
        let dtype = x.layout.dtype;
        check_has_values(dtype, "x")?;
        let wanted = elementwise(truth_dtype(&out)?, &x.layout.sizes, &[x]);
        out.write(context.allocation_limit(), wanted, [x], |out| {
            record!(context, "logical_not", x.layout => out.layout);
            let zeros = Ranges { negated: false, ..Ranges::nonzero(dtype.number()) };
            match context.engine() {
                Some(engine) => execute::map::map(
                    engine,
                    Elementwise::InRanges(dtype.width(), zeros),
                    &[x],
                    out,
                ),
                None => reference::logical(|x, _| !x, x, x, out),
            }
        })
    })
}

macro_rules! connectives {
    ($($doc:literal $name:ident, $out:ident, $example:literal: $either:literal;)+) => {$(
        #[doc = $doc]
        /// The two have one dtype, and broadcast.
        ///
        /// ```
        /// use laneops::{Context, TensorView};
        ///
        /// let (row, column) =
        ///     (TensorView::new(&[true, false], &[2])?, TensorView::new(&[true, false], &[2, 1])?);
        #[
            doc = concat!(
                "let mask = laneops::", stringify!($name), "(&Context::default(), &row, &column)?;"
            )
        ]
        #[doc = concat!("assert_eq!(mask.as_slice::<bool>()?, ", $example, ");")]
        /// # Ok::<(), laneops::Error>(())
        /// ```
        pub fn $name(
            context: &Context, x: &TensorBase<impl Storage>, other: &TensorBase<impl Storage>
        ) -> Result<Tensor> {
            allocated(None, |out| {
                connect(context, stringify!($name), $either, [x.input(), other.input()], out)
            })
        }

        #[doc = concat!("[`", stringify!($name), "`] into `out`, which is bool or u8.")]
        #[doc = example!(
            ["let x = laneops::TensorView::new(&[true, false], &[2])?;"]
            ["let mut out = laneops::empty(&context, &[2, 2], laneops::DType::Bool)?;"]
            ["laneops::", stringify!($out), "(&context, &x, &x.reshape(&[2, 1])?, &mut out)?;"]
            ["assert_eq!(out.as_slice::<bool>()?, ", $example, ");"]
        )]
        pub fn $out(
            context: &Context,
            x: &TensorBase<impl Storage>,
            other: &TensorBase<impl Storage>,
            out: &mut TensorBase<impl StorageMut>,
        ) -> Result<()> {
            connect(
                context,
                stringify!($name),
                $either,
                [x.input(), other.input()],
                out.destination(),
            )
        }
    )+};
}

connectives! {
    "Where neither `x` nor `other` is zero, as bools."
    logical_and, logical_and_out, "[true, false, false, false]": false;
    "Where `x` or `other` is not zero, as bools."
    logical_or, logical_or_out, "[true, true, true, false]": true;
}

fn connect(
    context: &Context,
    name: &'static str,
    either: bool,
    inputs: [Input<'_>; 2],
    mut out: Destination<'_>,
) -> Result<()> {
    named(name, || {
        let ([x, other], dtype) = (inputs, inputs[0].layout.dtype);
        check_has_values(dtype, "x")?;
        check_same_dtype(dtype, other.layout.dtype, "other")?;
        let sizes = broadcast(&inputs, &["x", "other"])?;
        let wanted = elementwise(truth_dtype(&out)?, &sizes, &inputs);
        out.write(context.allocation_limit(), wanted, inputs, |out| {
            record!(context, name, x.layout => out.layout, other = other);
            match context.engine() {
                Some(engine) => execute::map::map(
                    engine,
                    Elementwise::Logical { number: dtype.number(), either },
                    &inputs,
                    out,
                ),
                None => {
                    reference::logical(|a, b| if either { a || b } else { a && b }, x, other, out)
                }
            }
        })
    })
}
