//! Stands in for `masked_fill_`, by way of Python.
//!
//! PyTorch's stable interface cannot pass a number, so this kernel is registered as a Python
//! function. That costs each call up to 3 µs, which only an operator as slow as this one repays.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use laneops::DType;
use pyo3::prelude::*;

use super::drop_in::{FEWEST_ELEMENTS, flushes_subnormals};

/// The calls that were served, and those that were handed back.
pub static COUNTS: [AtomicU64; 2] = [const { AtomicU64::new(0) }; 2];

/// Serves a call from the dispatcher, or passes it on to the `stock` kernel.
#[pyfunction]
pub fn _masked_fill_<'py>(
    stock: &Bound<'py, PyAny>,
    keys: &Bound<'py, PyAny>,
    x: Bound<'py, PyAny>,
    mask: &Bound<'py, PyAny>,
    value: &Bound<'py, PyAny>,
) -> PyResult<Bound<'py, PyAny>> {
    let is_served = serve(&x, mask, value).is_some();
    COUNTS[usize::from(!is_served)].fetch_add(1, Relaxed);
    if is_served { Ok(x) } else { stock.call1((keys, x, mask, value)) }
}

fn serve(x: &Bound<'_, PyAny>, mask: &Bound<'_, PyAny>, value: &Bound<'_, PyAny>) -> Option<()> {
    let (py, torch) = (x.py(), super::loaded(x.py()).ok()??);
    torch.native.filter(|native| native.is_eager())?;
    // SAFETY: the objects are borrowed for the whole call.
    let (x, mask) = unsafe { (torch.dense(x)?.tensor, torch.dense(mask)?.tensor) };
    (x.numel() >= FEWEST_ELEMENTS.load(Relaxed) && !flushes_subnormals()).then_some(())?;
    let value = crate::arguments::scalar(value, "value").ok()?;
    // Asking to write may move a tensor's memory, so the inputs are looked at afterwards.
    // SAFETY: both are dense CPU tensors. An elementwise operator may write the view that it reads,
    // and refuses any other overlap.
    let (mut out, x, mask) = unsafe { (x.view_mut()?, x.view()?, mask.view()?) };
    (super::kernels::is_common(x.dtype()) && mask.dtype() == DType::Bool).then_some(())?;
    let settings = crate::settings::current();
    py.detach(|| laneops::masked_fill_out(&settings.in_torch, &x, &mask, value, &mut out)).ok()
}
