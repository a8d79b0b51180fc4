//! Borrows the memory of Python's tensors through DLPack.

use std::ffi::{CStr, c_int, c_void};
use std::ptr::{self, NonNull};

use laneops::{TensorView, TensorViewMut};
use laneops_dlpack::{BFLOAT, DlTensor, refusal};
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::{IntoPyDict, PyCapsule, PyDict, PyType};
use pyo3::{ffi, intern};

use crate::failure::{Failure, Result};

/// DLPack's `DLManagedTensorVersioned`.
#[repr(C)]
struct Managed {
    major: u32,
    minor: u32,
    manager: *mut c_void,
    deleter: Option<unsafe extern "C" fn(*mut Managed)>,
    flags: u64,
    tensor: DlTensor,
}

/// The flags for memory that must not be written, and for a copy, where writes would be lost.
const NOT_WRITABLE: u64 = 0b11;

type Export = unsafe extern "C" fn(*mut ffi::PyObject, *mut *mut Managed) -> c_int;

/// The start of DLPack's `DLPackExchangeAPI`.
#[repr(C)]
struct ExchangeApi {
    major: u32,
    minor: u32,
    previous: *const c_void,
    allocator: *const c_void,
    export: Export,
}

struct Torch {
    tensor_type: Py<PyType>,
    is_grad_enabled: Py<PyAny>,
    /// Far cheaper than `__dlpack__`, in the releases that have it.
    export: Option<Export>,
}

/// PyTorch, if `object` is one of its tensors. It is never imported for anything else.
fn torch_of(object: &Bound<'_, PyAny>) -> PyResult<Option<&'static Torch>> {
    static TORCH: PyOnceLock<Torch> = PyOnceLock::new();
    static MODULES: PyOnceLock<Py<PyDict>> = PyOnceLock::new();
    let py = object.py();
    if TORCH.get(py).is_none() && !object.hasattr(intern!(py, "is_neg"))? {
        return Ok(None);
    }
    if TORCH.get(py).is_none() && !MODULES.import(py, "sys", "modules")?.contains("torch")? {
        return Ok(None);
    }
    let torch = TORCH.get_or_try_init(py, || {
        let module = py.import("torch")?;
        let tensor_type = module.getattr("Tensor")?.cast_into::<PyType>()?;
        let api = tensor_type.getattr_opt("__dlpack_c_exchange_api__")?;
        let api = api.and_then(|capsule| pointer::<ExchangeApi>(&capsule, c"dlpack_exchange_api"));
        // SAFETY: a capsule of this name holds the table, which lives as long as the process.
        let export = api
            .map(|api| unsafe { api.as_ref() })
            .filter(|api| api.major == 1)
            .map(|api| api.export);
        PyResult::Ok(Torch {
            tensor_type: tensor_type.unbind(),
            is_grad_enabled: module.getattr("is_grad_enabled")?.unbind(),
            export,
        })
    })?;
    let (own, wanted) = (object.get_type(), torch.tensor_type.bind(py));
    Ok((own.is(wanted) || own.is_subclass(wanted)?).then_some(torch))
}

fn pointer<T>(capsule: &Bound<'_, PyAny>, name: &CStr) -> Option<NonNull<T>> {
    let capsule =
        capsule.cast::<PyCapsule>().ok().filter(|capsule| capsule.is_valid_checked(Some(name)))?;
    capsule.pointer_checked(Some(name)).ok().map(NonNull::cast)
}

/// The tensor in a capsule of either DLPack generation, and its flags.
fn open(capsule: &Bound<'_, PyAny>) -> Option<(NonNull<DlTensor>, u64)> {
    let Some(managed) = pointer::<Managed>(capsule, c"dltensor_versioned") else {
        // The older struct starts with its tensor, and has no flags.
        return Some((pointer(capsule, c"dltensor")?, 0));
    };
    let managed = managed.as_ptr();
    // SAFETY: a capsule of this name holds the struct, whose layout the major version fixes.
    unsafe {
        ((*managed).major == 1)
            .then(|| (NonNull::new_unchecked(&raw mut (*managed).tensor), (*managed).flags))
    }
}

enum Keeper<'py> {
    /// Never consumed, so its own destructor releases the tensor.
    Capsule {
        _capsule: Bound<'py, PyAny>,
    },
    Managed(NonNull<Managed>),
}

impl Drop for Keeper<'_> {
    fn drop(&mut self) {
        if let Self::Managed(managed) = self {
            // SAFETY: the exporter handed this tensor over, and it is released once.
            unsafe { managed.as_ref().deleter.inspect(|release| release(managed.as_ptr())) };
        }
    }
}

/// A Python tensor whose memory stays alive for as long as this does.
pub struct Lent<'py> {
    pub object: Bound<'py, PyAny>,
    pub in_torch: bool,
    argument: &'static str,
    tensor: NonNull<DlTensor>,
    flags: u64,
    _keeper: Keeper<'py>,
}

impl<'py> Lent<'py> {
    pub fn new(object: &Bound<'py, PyAny>, argument: &'static str) -> Result<Self> {
        let (py, torch) = (object.py(), torch_of(object)?);
        let lent = |(tensor, flags), _keeper| Self {
            object: object.clone(),
            in_torch: torch.is_some(),
            argument,
            tensor,
            flags,
            _keeper,
        };
        let mut exporter = object.clone();
        if let Some(torch) = torch {
            let requires_grad = object.getattr(intern!(py, "requires_grad"))?.is_truthy()?;
            if requires_grad && torch.is_grad_enabled.bind(py).call0()?.is_truthy()? {
                return Err(refusal!(InvalidArgument, "{argument}: requires grad, which laneops cannot track; use torch.no_grad() or detach()").into());
            } else if object.call_method0(intern!(py, "is_neg"))?.is_truthy()? {
                return Err(refusal!(
                    InvalidArgument,
                    "{argument}: is a lazily negated view; call resolve_neg()"
                )
                .into());
            }
            if let Some(export) = torch.export {
                let mut managed = ptr::null_mut();
                // SAFETY: the function belongs to this object's type, and the GIL is held.
                let status = unsafe { export(object.as_ptr(), &mut managed) };
                let managed = NonNull::new(managed)
                    .filter(|_| status == 0)
                    .ok_or_else(|| unexportable(object, argument, PyErr::fetch(py)))?;
                // SAFETY: a successful export gives a valid struct of version 1.
                let opened =
                    unsafe { (NonNull::from(&managed.as_ref().tensor), managed.as_ref().flags) };
                return Ok(lent(opened, Keeper::Managed(managed)));
            } else if requires_grad {
                exporter = object.call_method0("detach")?;
            }
        }
        let capsule = export_capsule(&exporter, argument)?;
        let opened = open(&capsule)
            .ok_or_else(|| refusal!(DType, "{argument}: __dlpack__ gave no DLPack 1 capsule"))?;
        Ok(lent(opened, Keeper::Capsule { _capsule: capsule }))
    }

    #[inline(always)]
    pub fn view(&self) -> Result<TensorView<'_>> {
        // SAFETY: the exporter vouches for the tensor while it is kept. As with any library that
        // releases the GIL, the program must not write it from another thread meanwhile.
        Ok(unsafe { self.tensor.as_ref().view(self.argument) }?)
    }

    #[inline(always)]
    pub fn view_mut(&mut self) -> Result<TensorViewMut<'_>> {
        if self.flags & NOT_WRITABLE != 0 {
            return Err(refusal!(InvalidArgument, "{}: is read-only", self.argument).into());
        }
        // SAFETY: as in `view`. Operators refuse an output that overlaps an input.
        Ok(unsafe { self.tensor.as_ref().view_mut(self.argument) }?)
    }

    /// Makes this view of 16-bit integers one of bf16.
    pub fn relabel_as_bf16(&mut self) {
        // SAFETY: the struct was made for this borrow alone, and its element size stays the same.
        unsafe { self.tensor.as_mut().code = BFLOAT };
    }
}

fn export_capsule<'py>(object: &Bound<'py, PyAny>, argument: &str) -> Result<Bound<'py, PyAny>> {
    static KEYWORDS: PyOnceLock<Py<PyDict>> = PyOnceLock::new();
    let py = object.py();
    let Some(method) = object.getattr_opt(intern!(py, "__dlpack__"))? else {
        return Err(refusal!(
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
        true => refusal!(DType, "{message}"),
        false => refusal!(InvalidArgument, "{message}"),
    }
    .into()
}

/// A bf16 result for a library other than PyTorch. It is a DLPack producer, stored by NumPy.
#[pyclass(frozen, module = "laneops")]
pub struct Bf16Array(pub Py<PyAny>);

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
            unsafe { tensor.as_mut().code = BFLOAT };
        }
        Ok(capsule)
    }

    fn __dlpack_device__(&self) -> (i32, i32) {
        (1, 0)
    }
}
