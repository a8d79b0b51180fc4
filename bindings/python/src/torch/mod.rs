//! PyTorch's tensors, which have traits that DLPack leaves out.

pub mod drop_in;
mod gains;
#[cfg(target_os = "linux")]
mod huge_pages;
mod kernels;
mod layouts;
pub mod masked_fill;
mod native;
mod objects;
pub mod pool;
mod stack;

use laneops::shape::Description;
use laneops::{TensorView, TensorViewMut};
use laneops_dlpack::DLTensor;
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::{PyDict, PyType};

use crate::failure::{Failure, Result, refuse};
use crate::helpers;
use crate::tensor::Loans;
use native::Native;
use objects::{Objects, Plain};

pub struct Torch {
    module: Py<PyModule>,
    tensor_type: Py<PyType>,
    parameter_type: Py<PyAny>,
    /// These two are there in the releases that have them, and only make calls faster.
    native: Option<&'static Native>,
    objects: PyOnceLock<Option<Objects>>,
}

static TORCH: PyOnceLock<Torch> = PyOnceLock::new();

/// PyTorch, if the program has imported it. It is never imported here.
#[inline]
pub fn loaded(py: Python<'_>) -> PyResult<Option<&'static Torch>> {
    TORCH.get(py).map_or_else(|| look_for_it(py), |torch| Ok(Some(torch)))
}

fn look_for_it(py: Python<'_>) -> PyResult<Option<&'static Torch>> {
    static MODULES: PyOnceLock<Py<PyDict>> = PyOnceLock::new();
    let module = MODULES.import(py, "sys", "modules")?.get_item(intern!(py, "torch"))?;
    if module.is_none_or(|torch| torch.is_none()) {
        return Ok(None);
    }
    let start = || {
        let module = py.import("torch")?;
        let tensor_type = module.getattr("Tensor")?.cast_into::<PyType>()?;
        PyResult::Ok(Torch {
            objects: PyOnceLock::new(),
            native: Native::load(&module)?.ok(),
            tensor_type: tensor_type.unbind(),
            parameter_type: module.getattr("nn")?.getattr("Parameter")?.unbind(),
            module: module.unbind(),
        })
    };
    TORCH.get_or_try_init(py, start).map(Some)
}

/// PyTorch, if `object` is one of its tensors.
#[inline(always)]
pub fn of(object: &Bound<'_, PyAny>) -> PyResult<Option<&'static Torch>> {
    Ok(loaded(object.py())?.filter(|torch| {
        object.get_type_ptr() == torch.tensor_type.as_ptr().cast()
            || object.is_instance(torch.tensor_type.bind(object.py())).unwrap_or(false)
    }))
}

/// PyTorch, if it is not recording a graph.
pub fn unless_traced(py: Python<'_>) -> Result<&'static Torch> {
    let Some(torch) = loaded(py)? else {
        refuse!(DType, "dtype: is PyTorch's, which is not loaded")
    };
    let is_traced = !torch.native.is_some_and(Native::is_eager)
        && helpers(py)?.call_method0(intern!(py, "is_traced"))?.is_truthy()?;
    if is_traced { Err(Failure::Traced) } else { Ok(torch) }
}

impl Torch {
    pub fn num_threads(&self, py: Python<'_>) -> PyResult<usize> {
        self.native.map_or_else(
            || self.module.bind(py).call_method0(intern!(py, "get_num_threads"))?.extract(),
            |native| Ok(native.num_threads()),
        )
    }

    /// The tensor, if it is quickly known to be plain memory. Nothing may be tracing this thread.
    ///
    /// # Safety
    ///
    /// The object outlives the result.
    #[inline(always)]
    unsafe fn dense(&self, object: &Bound<'_, PyAny>) -> Option<Plain> {
        let (own_type, native) = (object.get_type_ptr().cast(), self.native?);
        (own_type == self.tensor_type.as_ptr() || own_type == self.parameter_type.as_ptr())
            .then_some(())?;
        let find = || Objects::find(object.py(), native).ok().flatten();
        // SAFETY: the object is a tensor, and the caller vouches for its life.
        unsafe { self.objects.get_or_init(object.py(), find).as_ref()?.plain(object) }
    }

    /// Likewise if it needs no gradient, and nothing is tracing.
    ///
    /// # Safety
    ///
    /// The object outlives the result.
    #[inline(always)]
    unsafe fn plain(&self, object: &Bound<'_, PyAny>, loans: &Loans<'_>) -> Option<Plain> {
        let native = self.native.filter(|native| loans.is_eager(|| native.is_eager()))?;
        // SAFETY: the caller vouches for the object.
        unsafe { self.dense(object) }.filter(|plain| !native.tracks(&plain.tensor))
    }

    /// The quick way to put a tensor's elements in `room`, which serves nearly all.
    ///
    /// # Safety
    ///
    /// The object outlives `'v`.
    #[inline(always)]
    pub unsafe fn view<'v>(
        &self,
        object: &Bound<'_, PyAny>,
        loans: &Loans<'_>,
        room: &mut Option<TensorView<'v>>,
    ) -> Option<()> {
        // SAFETY: the caller vouches for the object.
        unsafe { self.plain(object, loans)?.tensor.with_view(|view| *room = Some(view)) }
    }

    /// Likewise to write it, which autograd is told.
    ///
    /// # Safety
    ///
    /// The object outlives `'v`.
    #[inline(always)]
    pub unsafe fn view_mut<'v>(
        &self,
        object: &Bound<'_, PyAny>,
        loans: &Loans<'_>,
    ) -> Option<TensorViewMut<'v>> {
        // SAFETY: the caller vouches for the object.
        let Plain { tensor, is_inference } = unsafe { self.plain(object, loans) }?;
        if !is_inference {
            self.native?.raise_version(&tensor);
        }
        // SAFETY: as above.
        unsafe { tensor.view_mut() }
    }

    /// The slow way, for any tensor that is plain memory. Autograd is told if it is `written`.
    #[cold]
    pub fn describe<'py>(
        &self,
        object: &Bound<'py, PyAny>,
        argument: &str,
        written: bool,
        loans: &Loans<'py>,
    ) -> Result<DLTensor> {
        let py = object.py();
        match helpers(py)?
            .call_method1(intern!(py, "torch_fault"), (object, written))?
            .extract::<Option<String>>()?
            .as_deref()
        {
            Some("traced") => return Err(Failure::Traced),
            Some(fault) => refuse!(InvalidArgument, "{argument}: {fault}"),
            None => {}
        }
        Ok(loans.export(&object.call_method0(intern!(py, "detach"))?, argument)?.0)
    }

    /// An uninitialised tensor, and its memory.
    pub fn empty<'py>(
        &self,
        py: Python<'py>,
        wanted: &Description,
    ) -> Result<(Bound<'py, PyAny>, *mut u8)> {
        let (dtype, sizes, strides) = (wanted.dtype(), wanted.sizes(), wanted.strides());
        let Some(native) = self.native else {
            let made = helpers(py)?
                .call_method1(intern!(py, "torch_empty"), (sizes, strides, dtype.long_name()))?;
            let (tensor, address): (_, usize) = made.extract()?;
            let data = std::ptr::with_exposed_provenance_mut(address);
            laneops::advise_huge_pages(data, sizes.iter().product::<usize>() * dtype.size());
            return Ok((tensor, data));
        };
        let Some((tensor, data)) = native.empty(dtype, sizes, strides) else {
            refuse!(OutOfMemory, "shape: PyTorch cannot allocate {sizes:?} of {dtype}")
        };
        Ok((tensor.to_python(py)?, data))
    }
}
