//! Python's objects as the values that operators take.

use laneops::{DType, MAX_RANK, Scalar, TensorView};
use laneops_catalog::{Kind, Parameter, Value, convert, error};
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::{PyBool, PyDict, PyFloat, PyInt, PyList, PyTuple};
use smallvec::SmallVec;

use crate::failure::{Result, refuse};
use crate::helpers;
use crate::tensor::Loans;

type List<T> = SmallVec<[T; 8]>;

/// Where a [`Value`] is made, for it to borrow from.
// It lives on the stack so that a call allocates nothing.
#[allow(clippy::large_enum_variant)]
pub enum Room<'a> {
    Empty,
    Ints(List<isize>),
    Sizes(List<usize>),
    Floats(List<f64>),
    Text(String),
    Tensor(Option<TensorView<'a>>),
    Tensors(Vec<TensorView<'a>>),
}

/// Starts `room` as a variant that holds `empty`, and gives a reference to that.
macro_rules! occupy {
    ($room:ident, $variant:ident($empty:expr)) => {{
        // The room is empty, so there is nothing to drop.
        std::mem::forget(std::mem::replace($room, Room::$variant($empty)));
        let Room::$variant(held) = $room else { unreachable!() };
        held
    }};
}

/// The value of an argument that has been given.
#[inline(always)]
pub fn read<'room, 'a, 'py>(
    parameter: &Parameter,
    object: &'a Bound<'py, PyAny>,
    loans: &'a Loans<'py>,
    room: &'room mut Room<'a>,
) -> Result<Value<'room>> {
    let name = parameter.name;
    let is_tensor = || {
        Ok::<_, PyErr>(
            !object.is_instance_of::<PyInt>()
                && !object.is_instance_of::<PyFloat>()
                && (crate::torch::of(object)?.is_some()
                    || object.hasattr(intern!(object.py(), "__dlpack__"))?),
        )
    };
    Ok(match parameter.kind {
        _ if object.is_none() && matches!(parameter.default, Some(Value::None)) => Value::None,
        Kind::Tensors if is_list(object) => {
            Value::Tensors(occupy!(room, Tensors(loans.read_items(object, name)?)))
        }
        Kind::Tensors => refuse!(DType, "{name}: must be a list or a tuple of tensors"),
        Kind::Operand if !is_tensor()? => Value::Number(scalar(object, name)?),
        Kind::Number => Value::Number(scalar(object, name)?),
        Kind::Repeats if !is_list(object) && !is_tensor()? => {
            Value::Number(integer(object, name)?.into())
        }
        Kind::Ints => Value::Ints(integers(object, occupy!(room, Ints(List::new())), name)?),
        Kind::Repeats if is_list(object) => {
            Value::Ints(integers(object, occupy!(room, Ints(List::new())), name)?)
        }
        Kind::Tensor | Kind::Operand | Kind::Repeats => {
            let view = occupy!(room, Tensor(None));
            // SAFETY: the object is borrowed for as long.
            unsafe { loans.read(object, name, view) }?;
            view.as_ref().map_or(Value::None, Value::Tensor)
        }
        Kind::Int => Value::Number(integer(object, name)?.into()),
        Kind::Float => Value::Number(float(object, name)?.into()),
        Kind::Bool => match object.extract::<bool>() {
            Ok(truth) => Value::Number(truth.into()),
            Err(_) => refuse!(DType, "{name}: {object:?} is not a bool"),
        },
        Kind::Sizes if name == "shape" && object.len().is_ok_and(|rank| rank > MAX_RANK) => {
            refuse!(Shape, "{name}: has more than {MAX_RANK} dims")
        }
        Kind::Sizes => Value::Sizes(integers(object, occupy!(room, Sizes(List::new())), name)?),
        Kind::Floats => Value::Floats(list(object, occupy!(room, Floats(List::new())), |item| {
            float(item, name)
        })?),
        Kind::Text => match object.extract() {
            Ok(text) => Value::Text(occupy!(room, Text(text))),
            Err(_) => refuse!(DType, "{name}: {object:?} is not a string"),
        },
        Kind::DType | Kind::Generator => Value::None,
    })
}

pub fn is_list(object: &Bound<'_, PyAny>) -> bool {
    object.is_instance_of::<PyList>() || object.is_instance_of::<PyTuple>()
}

/// One item, or a sequence of them.
#[inline(always)]
fn list<'items, T>(
    object: &Bound<'_, PyAny>,
    items: &'items mut List<T>,
    read: impl Fn(&Bound<'_, PyAny>) -> Result<T>,
) -> Result<&'items [T]> {
    if let Ok(tuple) = object.cast::<PyTuple>() {
        for item in tuple.iter_borrowed() {
            items.push(read(&item)?);
        }
    } else if object.is_instance_of::<PyInt>()
        || object.is_instance_of::<PyFloat>()
        || object.len().is_err()
    {
        items.push(read(object)?);
    } else if object.len()? > 1 << 28 {
        refuse!(Shape, "a sequence of {} items is too long", object.len()?);
    } else {
        *items = object.try_iter()?.map(|item| read(&item?)).collect::<Result<_>>()?;
    }
    Ok(items)
}

#[inline(always)]
fn integers<'items, T: TryFrom<i64>>(
    object: &Bound<'_, PyAny>,
    items: &'items mut List<T>,
    name: &str,
) -> Result<&'items [T]> {
    list(object, items, |item| Ok(convert(integer(item, name)?, name)?))
}

#[inline]
fn integer(object: &Bound<'_, PyAny>, name: &str) -> Result<i64> {
    // Reading a symbolic size would fix it in the graph.
    if !object.is_instance_of::<PyInt>() && object.get_type().module()? == "torch" {
        crate::torch::unless_traced(object.py())?;
    }
    Ok(object.extract().map_err(|_| match object.is_instance_of::<PyInt>() {
        true => error!(Overflow, "{name}: {object} does not fit 64 signed bits"),
        false => error!(DType, "{name}: {object:?} is not an integer"),
    })?)
}

fn float(object: &Bound<'_, PyAny>, name: &str) -> Result<f64> {
    Ok(object.extract().map_err(|_| error!(DType, "{name}: {object:?} is not a number"))?)
}

pub fn scalar(object: &Bound<'_, PyAny>, name: &str) -> Result<Scalar> {
    if let Ok(float) = object.cast::<PyFloat>() {
        Ok(float.value().into())
    } else if let Ok(truth) = object.cast::<PyBool>() {
        Ok(truth.is_true().into())
    } else if object.is_instance_of::<PyInt>() {
        integer(object, name)
            .map(Scalar::Int)
            .or_else(|too_large| object.extract().map(Scalar::UInt).map_err(|_| too_large))
    } else {
        // NumPy's and PyTorch's scalars say which of Python's they stand for.
        match object.call_method0(intern!(object.py(), "item")) {
            Ok(plain) if !plain.get_type().is(object.get_type()) => scalar(&plain, name),
            _ => refuse!(DType, "{name}: {object:?} is not one bool, int or float"),
        }
    }
}

/// A dtype of any library, and whether it is PyTorch's.
pub fn dtype(object: &Bound<'_, PyAny>) -> Result<(DType, bool)> {
    #[pyclass(frozen)]
    struct Answer((DType, bool));

    /// Working an answer out takes as long as a small call, so this many are kept.
    const MOST_KNOWN: usize = 256;
    static KNOWN: PyOnceLock<Py<PyDict>> = PyOnceLock::new();
    let py = object.py();
    let known = KNOWN.get_or_init(py, || PyDict::new(py).unbind()).bind(py);
    if let Ok(Some(answer)) = known.get_item(object)
        && let Ok(answer) = answer.cast_exact::<Answer>()
    {
        return Ok(answer.get().0);
    }
    let (name, in_torch): (String, bool) =
        helpers(py)?.call_method1(intern!(py, "describe_dtype"), (object,))?.extract()?;
    let answer = (name.parse()?, in_torch);
    if known.len() < MOST_KNOWN {
        // An object that cannot be hashed is just not kept.
        _ = known.set_item(object, Answer(answer));
    }
    Ok(answer)
}
