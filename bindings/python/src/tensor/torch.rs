//! PyTorch's tensors, which have traits that DLPack leaves out.

use std::ffi::{c_int, c_void};

use laneops_dlpack::{BOOL, DlTensor, INT, UINT, refusal};
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::{PyDict, PyType};
use pyo3::{ffi, intern};

use super::{Lent, capsule};
use crate::failure::Result;

type Describe = unsafe extern "C" fn(*mut ffi::PyObject, *mut DlTensor) -> c_int;

/// The start of DLPack's `DLPackExchangeAPI`.
#[repr(C)]
struct ExchangeApi {
    major: u32,
    minor: u32,
    previous: *const c_void,
    unused: [*const c_void; 3],
    describe: Option<Describe>,
}

pub(super) struct Torch {
    tensor_type: Py<PyType>,
    is_grad_enabled: Py<PyAny>,
    /// In the releases that have it.
    describe: Option<Describe>,
}

/// PyTorch, if `object` is one of its tensors. It is never imported for anything else.
pub(super) fn of(object: &Bound<'_, PyAny>) -> PyResult<Option<&'static Torch>> {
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
        let api = api.and_then(|api| capsule::pointer::<ExchangeApi>(&api, c"dlpack_exchange_api"));
        // SAFETY: a capsule of this name holds the table, which lives as long as the process.
        let describe = api
            .map(|api| unsafe { api.as_ref() })
            .filter(|api| api.major == 1)
            .and_then(|api| api.describe);
        PyResult::Ok(Torch {
            tensor_type: tensor_type.unbind(),
            is_grad_enabled: module.getattr("is_grad_enabled")?.unbind(),
            describe,
        })
    })?;
    let (own, wanted) = (object.get_type(), torch.tensor_type.bind(py));
    Ok((own.is(wanted) || own.is_subclass(wanted)?).then_some(torch))
}

impl Torch {
    pub(super) fn lend<'py>(
        &self,
        object: &Bound<'py, PyAny>,
        argument: &str,
    ) -> Result<Lent<'py>> {
        let Some(describe) = self.describe else {
            self.check(object, argument, true)?;
            return capsule::lend(&object.call_method0(intern!(object.py(), "detach"))?, argument);
        };
        let mut tensor = DlTensor::ON_CPU;
        // SAFETY: the function belongs to this object's type, and the GIL is held.
        if unsafe { describe(object.as_ptr(), &mut tensor) } != 0 {
            return Err(capsule::unexportable(object, argument, PyErr::fetch(object.py())));
        }
        // Each question costs as much as a small call, and masks can be neither negated nor trained.
        if tensor.code != BOOL {
            self.check(object, argument, !matches!(tensor.code, INT | UINT))?;
        }
        Ok(Lent { tensor, writable: true, _capsule: None })
    }

    fn check(&self, object: &Bound<'_, PyAny>, argument: &str, may_have_grad: bool) -> Result<()> {
        let py = object.py();
        let fault = if may_have_grad
            && object.getattr(intern!(py, "requires_grad"))?.is_truthy()?
            && self.is_grad_enabled.bind(py).call0()?.is_truthy()?
        {
            "requires grad, which laneops cannot track; use torch.no_grad() or detach()"
        } else if object.call_method0(intern!(py, "is_neg"))?.is_truthy()? {
            "is a lazily negated view; call resolve_neg()"
        } else {
            return Ok(());
        };
        Err(refusal!(InvalidArgument, "{argument}: {fault}").into())
    }
}
