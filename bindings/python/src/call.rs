//! The steps of every call: read the arguments, find the outputs, run, and return them.

use arrayvec::ArrayVec;
use laneops::{Context, TensorViewMut};
use laneops_catalog::{Kind, MAX_PARAMETERS, Operator, Results, Value};
use pyo3::Borrowed;
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyTuple};

use crate::arguments::{self, Room};
use crate::failure::{Failure, Result, refuse};
use crate::generator::Source;
use crate::results::Library;
use crate::tensor::Loans;
use crate::{settings, torch};

/// Smaller calls take less time than handing the GIL over and getting it back.
const DETACH_BYTES: usize = 256 << 10;

/// No call under this size is shared among threads.
const SHARED_BYTES: usize = 32 << 10;

/// The objects of a call, by parameter.
pub struct Given<'a, 'py> {
    pub arguments: [Option<Borrowed<'a, 'py, PyAny>>; MAX_PARAMETERS],
    pub out: Option<Borrowed<'a, 'py, PyAny>>,
}

impl<'py> Given<'_, 'py> {
    fn of_kind(&self, operator: &Operator, kind: Kind) -> Option<&Bound<'py, PyAny>> {
        self.arguments[operator.position(kind)?].as_deref().filter(|object| !object.is_none())
    }
}

#[inline]
pub fn call<'py>(
    py: Python<'py>,
    operator: &'static Operator,
    given: &Given<'_, 'py>,
) -> Result<Bound<'py, PyAny>> {
    match call_on_memory(py, operator, given) {
        Err(Failure::Traced) => {
            let keywords = PyDict::new(py);
            for (parameter, object) in operator.parameters.iter().zip(given.arguments) {
                object.map_or(Ok(()), |object| keywords.set_item(parameter.name, object))?;
            }
            keywords.set_item("out", given.out)?;
            Ok(py
                .import("laneops._graphs")?
                .getattr("TRACED")?
                .get_item(operator.name)?
                .call((), Some(&keywords))?)
        }
        result => result,
    }
}

#[inline(always)]
fn call_on_memory<'py>(
    py: Python<'py>,
    operator: &'static Operator,
    given: &Given<'_, 'py>,
) -> Result<Bound<'py, PyAny>> {
    // Values are made in place. Moving them would cost as much as a small operator.
    let loans = Loans::default();
    let (mut rooms, mut values) =
        (ArrayVec::<_, MAX_PARAMETERS>::new(), ArrayVec::<_, MAX_PARAMETERS>::new());
    let count = given.arguments.iter().flatten().count();
    (0..count).for_each(|_| rooms.push(Room::Empty));
    let (mut rooms, mut input_bytes) = (rooms.iter_mut(), 0);
    for (parameter, object) in operator.parameters.iter().zip(&given.arguments) {
        let value = match (object, &parameter.default) {
            (Some(object), _) => {
                arguments::read(parameter, object, &loans, rooms.next().expect("each has a room"))?
            }
            (None, Some(default)) => *default,
            (None, None) => refuse!(DType, "missing the required argument '{}'", parameter.name),
        };
        if let Value::Tensor(tensor) = value {
            input_bytes = input_bytes.max(tensor.numel() * tensor.dtype().size());
        }
        values.push(value);
    }
    let source = match operator.position(Kind::Generator) {
        Some(_) => Source::of(given.of_kind(operator, Kind::Generator))?,
        None => Source::Unused,
    };
    let settings = settings::current();
    let run = |out: &mut TensorViewMut<'_>, indices: Option<&mut TensorViewMut<'_>>| {
        let bytes = input_bytes.max(out.numel() * out.dtype().size());
        let work = |context: &Context| {
            source.draw(|generators, per_row| {
                (operator.run)(context, &values, Results { out, indices, generators, per_row })
            })
        };
        if bytes < SHARED_BYTES {
            return Ok::<_, Failure>(work(&settings.context)?);
        }
        let context = settings.following_host(py)?;
        Ok(if bytes < DETACH_BYTES { work(&context) } else { py.detach(|| work(&context)) }?)
    };

    if let Some(out) = &given.out {
        if operator.has_indices {
            let Ok((first, second)) = out.extract::<(Bound<'_, PyAny>, Bound<'_, PyAny>)>() else {
                refuse!(DType, "out: must be a pair of tensors")
            };
            loans.write(&first, &mut |first| {
                loans.write(&second, &mut |second| run(first, Some(second)))
            })?;
        } else {
            loans.write(out, &mut |out| run(out, None))?;
        }
        return Ok(Bound::clone(out));
    }
    let dtype = given.of_kind(operator, Kind::DType).map(arguments::dtype).transpose()?;
    let library = match loans.first() {
        Some(library) => library,
        None if dtype.is_some_and(|(_, in_torch)| in_torch) => {
            Library::Torch(torch::unless_traced(py)?)
        }
        None => Library::NumPy,
    };
    let (dtype, mut second) = (dtype.map(|(dtype, _)| dtype), None);
    let described = operator.describe(&settings.context, &values, dtype, &mut second);
    let first = match described {
        Ok(ref first) => first,
        Err(error) => return Err(error.into()),
    };
    let limit = settings.context.allocation_limit();
    let Some(second) = &second else { return library.make(py, first, limit, |out| run(out, None)) };
    let mut indices = None;
    let maxima = library.make(py, first, limit, |out| {
        indices = Some(library.make(py, second, limit, |indices| run(out, Some(indices)))?);
        Ok(())
    })?;
    Ok(PyTuple::new(py, [Some(maxima), indices])?.into_any())
}
