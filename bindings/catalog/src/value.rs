//! Arguments whose types are known only at run time.

use std::fmt;

use laneops::{BlockOrder, Operand, Scalar, TensorView};

use crate::{Error, Result, convert, error};

/// What a parameter takes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum Kind {
    Tensor,
    Tensors,
    /// A tensor or a number.
    Operand,
    /// A count, a list of them or a tensor of them.
    Repeats,
    Bool,
    Int,
    Float,
    /// A bool, an integer or a float.
    Number,
    /// An integer, or a list of them.
    Ints,
    /// Likewise, none of them negative.
    Sizes,
    /// A float, or a list of them.
    Floats,
    Text,
    /// The dtype of the result. The binding allocates that, so an operator ignores the value.
    DType,
    /// A generator, or one for each row. The binding passes it on in [`Results`](crate::Results).
    Generator,
}

/// An argument.
#[derive(Clone, Copy, Debug)]
#[allow(missing_docs)]
pub enum Value<'a> {
    None,
    Number(Scalar),
    Ints(&'a [isize]),
    Sizes(&'a [usize]),
    Floats(&'a [f64]),
    Text(&'a str),
    Tensor(&'a TensorView<'a>),
    Tensors(&'a [TensorView<'a>]),
}

/// Prints a default as Python spells it.
impl fmt::Display for Value<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Number(Scalar::Bool(truth)) => f.write_str(if truth { "True" } else { "False" }),
            Self::Number(number) => number.fmt(f),
            Self::Sizes([one]) => one.fmt(f),
            Self::Floats([one]) => write!(f, "{one:?}"),
            Self::Text(text) => write!(f, "{text:?}"),
            _ => f.write_str("None"),
        }
    }
}

/// A Rust type that an operator takes.
pub(crate) trait Argument<'a>: Sized {
    const KIND: Kind;

    fn from(value: &Value<'a>, name: &str) -> Result<Self>;
}

#[cold]
fn mismatch(value: Value<'_>, name: &str, kind: Kind) -> Error {
    error!(DType, "{name}: {value} is not of the kind {kind:?}")
}

macro_rules! arguments {
    ($($type:ty: $kind:ident, |$name:ident| { $($value:pat => $result:expr),+ })+) => {$(
        impl<'a> Argument<'a> for $type {
            const KIND: Kind = Kind::$kind;

            #[inline(always)]
            #[allow(unreachable_patterns)]
            fn from(value: &Value<'a>, $name: &str) -> Result<Self> {
                match *value {
                    $($value => Ok($result),)+
                    _ => Err(mismatch(*value, $name, Self::KIND)),
                }
            }
        }
    )+};
}

/// Stands for a [`Kind::DType`].
pub(crate) struct ResultType;

/// Stands for a [`Kind::Generator`].
pub(crate) struct Randomness;

/// A [`Kind::Repeats`].
pub(crate) struct Counts<'a>(pub Value<'a>);

arguments! {
    &'a TensorView<'a>: Tensor, |name| { Value::Tensor(tensor) => tensor }
    &'a [TensorView<'a>]: Tensors, |name| { Value::Tensors(tensors) => tensors }
    Operand<'a>: Operand, |name| {
        Value::Tensor(tensor) => tensor.into(), Value::Number(number) => number.into()
    }
    Counts<'a>: Repeats, |name| { value => Counts(value) }
    bool: Bool, |name| { Value::Number(Scalar::Bool(truth)) => truth }
    i64: Int, |name| { Value::Number(Scalar::Int(integer)) => integer }
    isize: Int, |name| { Value::Number(Scalar::Int(integer)) => convert(integer, name)? }
    usize: Int, |name| { Value::Number(Scalar::Int(integer)) => convert(integer, name)? }
    f64: Float, |name| { Value::Number(Scalar::Float(float)) => float }
    Scalar: Number, |name| { Value::Number(number) => number }
    &'a [isize]: Ints, |name| { Value::Ints(integers) => integers }
    &'a [usize]: Sizes, |name| { Value::Sizes(sizes) => sizes }
    [usize; 2]: Sizes, |name| { Value::Sizes(sizes) => pair(sizes, name)? }
    &'a [f64]: Floats, |name| { Value::Floats(floats) => floats }
    [f64; 2]: Floats, |name| { Value::Floats(floats) => pair(floats, name)? }
    BlockOrder: Text, |name| {
        Value::Text("DCR") => BlockOrder::Dcr, Value::Text("CRD") => BlockOrder::Crd,
        Value::Text(other) => Err(
            error!(InvalidArgument, "{name}: must be \"DCR\" or \"CRD\", not {other:?}")
        )?
    }
    ResultType: DType, |name| { _ => ResultType }
    Randomness: Generator, |name| { _ => Randomness }
}

impl<'a, T: Argument<'a>> Argument<'a> for Option<T> {
    const KIND: Kind = T::KIND;

    #[inline(always)]
    fn from(value: &Value<'a>, name: &str) -> Result<Self> {
        if let Value::None = value { Ok(None) } else { T::from(value, name).map(Some) }
    }
}

/// One number for the height and the width, or one for each.
fn pair<T: Copy + fmt::Debug>(numbers: &[T], name: &str) -> Result<[T; 2]> {
    match *numbers {
        [both] => Ok([both; 2]),
        [height, width] => Ok([height, width]),
        _ => Err(error!(InvalidArgument, "{name}: {numbers:?} must be one number or two")),
    }
}
