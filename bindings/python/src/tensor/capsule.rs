//! DLPack's capsules, which any library can make.

use std::ffi::CStr;
use std::ptr::NonNull;

use dlpark::DlpackFlags;
use dlpark::ffi::{DLManagedTensorVersioned, DLTensor};
use laneops::DType;
use laneops_catalog::error;
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::{IntoPyDict, PyCapsule, PyDict};

use crate::failure::{Failure, Result, refuse};

/// The capsule of `object`, the tensor in it, and whether that may be written.
pub(super) fn export<'py>(
    object: &Bound<'py, PyAny>,
    argument: &str,
) -> Result<(Bound<'py, PyAny>, DLTensor, bool)> {
    let capsule = ask(object, argument)?;
    let Some((tensor, flags)) = open(&capsule) else {
        refuse!(DType, "{argument}: __dlpack__ gave no DLPack 1 capsule")
    };
    // SAFETY: the capsule holds the struct.
    let tensor = unsafe { tensor.read() };
    // What is written to a copy would be lost.
    Ok((capsule, tensor, !flags.intersects(DlpackFlags::READ_ONLY | DlpackFlags::IS_COPIED)))
}

fn pointer<T>(capsule: &Bound<'_, PyAny>, name: &CStr) -> Option<NonNull<T>> {
    let capsule =
        capsule.cast::<PyCapsule>().ok().filter(|capsule| capsule.is_valid_checked(Some(name)))?;
    capsule.pointer_checked(Some(name)).ok().map(NonNull::cast)
}

/// The tensor in a capsule of either DLPack generation, and its flags.
fn open(capsule: &Bound<'_, PyAny>) -> Option<(NonNull<DLTensor>, DlpackFlags)> {
    let Some(managed) = pointer::<DLManagedTensorVersioned>(capsule, c"dltensor_versioned") else {
        // The older struct starts with its tensor, and has no flags.
        return Some((pointer(capsule, c"dltensor")?, DlpackFlags::empty()));
    };
    let managed = managed.as_ptr();
    // SAFETY: a capsule of this name holds the struct, whose layout the major version fixes.
    unsafe {
        ((*managed).version.major == 1)
            .then(|| (NonNull::new_unchecked(&raw mut (*managed).dl_tensor), (*managed).flags))
    }
}

fn ask<'py>(object: &Bound<'py, PyAny>, argument: &str) -> Result<Bound<'py, PyAny>> {
    static KEYWORDS: PyOnceLock<Py<PyDict>> = PyOnceLock::new();
    let py = object.py();
    let Some(method) = object.getattr_opt(intern!(py, "__dlpack__"))? else {
        return Err(error!(
            DType,
            "{argument}: {} is not a tensor: it has no __dlpack__",
            object.get_type().name()?
        )
        .into());
    };
    let keywords = KEYWORDS.get_or_try_init(py, || {
        [(intern!(py, "max_version"), (1, 0))].into_py_dict(py).map(Bound::unbind)
    })?;
    let capsule = match method.call((), Some(keywords.bind(py))) {
        // Producers from before DLPack 1 do not know the keyword.
        Err(error) if error.is_instance_of::<pyo3::exceptions::PyTypeError>(py) => method.call0(),
        other => other,
    };
    capsule.map_err(|error| unexportable(object, argument, error))
}

/// Exporters raise all kinds of exceptions. Ours says whether the dtype is to blame.
#[cold]
fn unexportable(object: &Bound<'_, PyAny>, argument: &str, error: PyErr) -> Failure {
    if !error.is_instance_of::<pyo3::exceptions::PyException>(object.py()) {
        return error.into();
    }
    let cause = error.value(object.py()).to_string();
    let cause = cause.lines().next().unwrap_or_default();
    let about = |name| object.getattr(name).map_or("unknown".into(), |value| value.to_string());
    let message = format!(
        "{argument}: cannot be read as CPU memory (dtype {}, device {}): {cause}",
        about("dtype"),
        about("device")
    );
    match ["type", "byte order"].iter().any(|word| cause.contains(word))
        && !cause.contains("device")
    {
        true => error!(DType, "{message}"),
        false => error!(InvalidArgument, "{message}"),
    }
    .into()
}

/// A result in bf16 or an 8-bit float, which NumPy lacks. It is a DLPack producer, stored by NumPy.
#[pyclass(frozen, module = "laneops")]
pub struct Bf16Array(pub Py<PyAny>, pub DType);

#[pymethods]
impl Bf16Array {
    #[pyo3(signature = (**keywords))]
    fn __dlpack__<'py>(
        &self,
        py: Python<'py>,
        keywords: Option<&Bound<'py, PyDict>>,
    ) -> PyResult<Bound<'py, PyAny>> {
        let capsule = self.0.bind(py).call_method("__dlpack__", (), keywords)?;
        if let Some((mut tensor, _)) = open(&capsule) {
            // SAFETY: NumPy has just made this struct, and its element size stays the same.
            unsafe { tensor.as_mut().dtype = laneops_dlpack::data_type(self.1) };
        }
        Ok(capsule)
    }

    fn __dlpack_device__(&self) -> (i32, i32) {
        (1, 0)
    }
}
