//! Reads the C struct of a NumPy array.

use std::ffi::{c_int, c_long, c_void};
use std::mem::MaybeUninit;

use laneops::MAX_RANK;
use laneops_dlpack::{BOOL, DlTensor, FLOAT, INT, UINT};
use pyo3::ffi;
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;

use super::Lent;

/// The start of `PyArrayObject`, which NumPy 1 and 2 share.
#[repr(C)]
struct Array {
    header: ffi::PyObject,
    data: *mut c_void,
    ndim: c_int,
    sizes: *const isize,
    byte_strides: *const isize,
    base: *const ffi::PyObject,
    dtype: *const Descriptor,
    flags: c_int,
}

/// The start of `PyArray_Descr`, likewise.
#[repr(C)]
struct Descriptor {
    header: ffi::PyObject,
    scalar_type: *const ffi::PyObject,
    kind: u8,
    letter: u8,
    byte_order: u8,
    unused: u8,
    number: c_int,
}

const WRITEABLE: c_int = 0x400;

/// The DLPack code and the size of each of NumPy's numbered types that laneops has.
fn element(number: c_int) -> Option<(u8, usize)> {
    let integers = [1, 2, size_of::<c_int>(), size_of::<c_long>(), 8];
    Some(match number {
        0 => (BOOL, 1),
        1..=10 => (if number % 2 == 1 { INT } else { UINT }, integers[(number as usize - 1) / 2]),
        11 => (FLOAT, 4),
        12 => (FLOAT, 8),
        23 => (FLOAT, 2),
        _ => return None,
    })
}

/// Room for an array's sizes and strides, as DLPack wants them.
pub(super) struct Dims([[MaybeUninit<i64>; MAX_RANK]; 2]);

impl Dims {
    pub(super) fn new() -> Self {
        Self([[MaybeUninit::uninit(); MAX_RANK]; 2])
    }
}

/// Describes a plain array, with the help of `dims`. Anything unusual is left to `__dlpack__`.
pub(super) fn lend<'py>(
    object: &Bound<'py, PyAny>,
    dims: &mut Dims,
) -> PyResult<Option<Lent<'py>>> {
    static KNOWN_TYPE: PyOnceLock<Option<Py<PyAny>>> = PyOnceLock::new();
    let known = KNOWN_TYPE.get_or_try_init(object.py(), || {
        let numpy = object.py().import("numpy")?;
        let version: String = numpy.getattr("__version__")?.extract()?;
        let has_layout = version.starts_with("1.") || version.starts_with("2.");
        PyResult::Ok(has_layout.then_some(numpy.getattr("ndarray")?.unbind()))
    })?;
    if known.as_ref().is_none_or(|known| known.as_ptr() != object.get_type_ptr().cast()) {
        return Ok(None);
    }
    // SAFETY: the object is an array of a release with these layouts, and the GIL keeps it still.
    let (array, dtype) = unsafe {
        let array = &*object.as_ptr().cast::<Array>();
        (array, &*array.dtype)
    };
    let usual = dtype.byte_order != b'>' && array.ndim as usize <= MAX_RANK;
    let Some((code, size)) = element(dtype.number).filter(|_| usual) else { return Ok(None) };
    let [sizes, strides] = &mut dims.0;
    for dim in 0..array.ndim as usize {
        // SAFETY: both lists have an entry for each dim.
        let (len, step) = unsafe { (*array.sizes.add(dim), *array.byte_strides.add(dim)) };
        if step.trailing_zeros() < size.trailing_zeros() {
            return Ok(None);
        }
        sizes[dim].write(len as i64);
        strides[dim].write(step as i64 >> size.trailing_zeros());
    }
    let tensor = DlTensor {
        data: array.data,
        ndim: array.ndim,
        code,
        bits: 8 * size as u8,
        shape: sizes.as_ptr().cast(),
        strides: strides.as_ptr().cast(),
        ..DlTensor::ON_CPU
    };
    Ok(Some(Lent { tensor, writable: array.flags & WRITEABLE != 0, _capsule: None }))
}
