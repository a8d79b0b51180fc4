//! Makes a Python function of each operator in the catalog.

use std::ffi::CString;
use std::panic::{AssertUnwindSafe, catch_unwind};

use laneops_catalog::{MAX_PARAMETERS, OPERATORS, Operator};
use pyo3::exceptions::PyRuntimeError;
use pyo3::prelude::*;
use pyo3::types::{PyString, PyTuple};
use pyo3::{Borrowed, ffi, intern};

use crate::call::{Given, call};
use crate::failure::{Result, named, refuse};

/// A function learns which operator it is only from its own address, so each has an entry.
macro_rules! entries {
    ($($eights:literal)+) => { [$(entries!($eights: 0 1 2 3 4 5 6 7)),+] };
    ($eights:literal: $($ones:literal)+) => { [$(entry::<{ 8 * $eights + $ones }>),+] };
}

static ENTRIES: [[ffi::PyCFunctionFastWithKeywords; 8]; 8] = entries!(0 1 2 3 4 5 6 7);

pub fn add_operators(module: &Bound<'_, PyModule>) -> PyResult<()> {
    let package = PyString::new(module.py(), "laneops");
    for (index, operator) in OPERATORS.iter().enumerate() {
        let lines: Vec<_> =
            operator.doc.lines().map(|line| line.strip_prefix(' ').unwrap_or(line)).collect();
        let doc = format!("{}({})\n--\n\n{}", operator.name, signature(operator), lines.join("\n"));
        let definition = Box::leak(Box::new(ffi::PyMethodDef {
            ml_name: CString::new(operator.name)?.into_raw(),
            ml_meth: ffi::PyMethodDefPointer {
                PyCFunctionFastWithKeywords: ENTRIES[index / 8][index % 8],
            },
            ml_flags: ffi::METH_FASTCALL | ffi::METH_KEYWORDS,
            ml_doc: CString::new(doc)?.into_raw(),
        }));
        // SAFETY: the definition and its texts are never freed, and the flags match the entry's
        // type.
        let function = unsafe {
            Bound::from_owned_ptr_or_err(
                module.py(),
                ffi::PyCFunction_NewEx(definition, module.as_ptr(), package.as_ptr()),
            )
        };
        module.add(operator.name, function?)?;
    }
    Ok(())
}

fn signature(operator: &Operator) -> String {
    let mut words: Vec<_> = (operator.parameters.iter())
        .map(|parameter| {
            parameter
                .default
                .map_or(parameter.name.into(), |value| format!("{}={value}", parameter.name))
        })
        .collect();
    words.insert(operator.positional, "*".into());
    words.join(", ") + ", out=None"
}

/// Each operator's name, with the kind of each parameter.
#[pyfunction]
pub fn _operators() -> Vec<(&'static str, Vec<String>)> {
    let kinds = |operator: &Operator| {
        operator.parameters.iter().map(|parameter| format!("{:?}", parameter.kind)).collect()
    };
    OPERATORS.iter().map(|operator| (operator.name, kinds(operator))).collect()
}

unsafe extern "C" fn entry<const INDEX: usize>(
    _: *mut ffi::PyObject,
    arguments: *const *mut ffi::PyObject,
    count: ffi::Py_ssize_t,
    keywords: *mut ffi::PyObject,
) -> *mut ffi::PyObject {
    // SAFETY: Python has called this as its flags say.
    unsafe { enter(&OPERATORS[INDEX], arguments, count as usize, keywords) }
}

/// # Safety
///
/// The GIL is held. `keywords` is null or a tuple, and `arguments` has `count` objects and then one
/// for each keyword.
#[inline(never)]
unsafe fn enter(
    operator: &'static Operator,
    arguments: *const *mut ffi::PyObject,
    count: usize,
    keywords: *mut ffi::PyObject,
) -> *mut ffi::PyObject {
    Python::attach(|py| {
        // SAFETY: the caller vouches for the tuple.
        let keywords = unsafe {
            Borrowed::from_ptr_or_opt(py, keywords).map(|tuple| tuple.cast_unchecked::<PyTuple>())
        };
        let all = count + keywords.map_or(0, |keywords| keywords.len());
        // SAFETY: the caller vouches for this many objects.
        let objects =
            (0..all).map(|index| unsafe { Borrowed::from_ptr(py, *arguments.add(index)) });
        let run = || {
            named(operator.name, || {
                call(py, operator, &sort(operator, objects, count, keywords.as_deref())?)
            })
        };
        // A panic must not unwind into the interpreter.
        let result = catch_unwind(AssertUnwindSafe(run)).unwrap_or_else(|_| {
            Err(PyRuntimeError::new_err(format!("{}: met a bug in laneops", operator.name)))
        });
        result.map(Bound::into_ptr).unwrap_or_else(|error| {
            error.restore(py);
            std::ptr::null_mut()
        })
    })
}

/// Puts each argument in its parameter's place.
#[inline(always)]
fn sort<'a, 'py>(
    operator: &Operator,
    mut objects: impl Iterator<Item = Borrowed<'a, 'py, PyAny>>,
    count: usize,
    keywords: Option<&Bound<'py, PyTuple>>,
) -> Result<Given<'a, 'py>> {
    let mut places = [None; MAX_PARAMETERS + 1];
    if count > operator.positional {
        refuse!(
            DType,
            "takes at most {} positional arguments, but {count} were given",
            operator.positional
        );
    }
    places[..count].iter_mut().for_each(|place| *place = objects.next());
    for keyword in keywords.into_iter().flat_map(|keywords| keywords.iter_borrowed()) {
        // Python interns the keywords in a program's text.
        if keyword.is(intern!(keyword.py(), "out")) {
            places[MAX_PARAMETERS] = objects.next();
            continue;
        }
        let keyword: &str = &keyword.extract::<std::borrow::Cow<'_, str>>()?;
        let place = match operator.parameters.iter().position(|parameter| parameter.name == keyword)
        {
            Some(place) => place,
            None if keyword == "out" => MAX_PARAMETERS,
            None => refuse!(DType, "got an unexpected keyword argument '{keyword}'"),
        };
        if std::mem::replace(&mut places[place], objects.next()).is_some() {
            refuse!(DType, "got multiple values for argument '{keyword}'");
        }
    }
    let [arguments @ .., out] = places;
    Ok(Given { arguments, out: out.filter(|out| !out.is_none()) })
}
