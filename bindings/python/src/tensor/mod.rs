//! Borrows the memory of Python's tensors.
//!
//! Any DLPack producer will do. Its capsule costs more than a small call, so PyTorch's tensors and
//! NumPy's arrays are read more directly.

mod capsule;
mod numpy;
mod torch;

use laneops::{TensorView, TensorViewMut};
use laneops_dlpack::{BFLOAT, DlTensor, refusal};
use pyo3::prelude::*;

use crate::failure::Result;

pub use capsule::Bf16Array;

pub fn is_torch(object: &Bound<'_, PyAny>) -> PyResult<bool> {
    Ok(torch::of(object)?.is_some())
}

/// Lends `read` the elements of `object`.
#[inline(always)]
pub fn reading<R>(
    object: &Bound<'_, PyAny>,
    argument: &str,
    read: impl FnOnce(&TensorView<'_>) -> Result<R>,
) -> Result<R> {
    let dims = &mut numpy::Dims::new();
    let lent = lend(object, argument, dims)?;
    // SAFETY: the exporter vouches for the tensor while `lent` and `object` live. As with any library
    // that releases the GIL, the program must not change it from another thread meanwhile.
    unsafe { lent.tensor.with_view(argument, read) }
}

/// Lends `write` the elements of `out`. With `as_bf16`, they are 16-bit integers that stand for those.
#[inline(always)]
pub fn writing(
    out: &Bound<'_, PyAny>,
    as_bf16: bool,
    write: impl FnOnce(&mut TensorViewMut<'_>) -> Result<()>,
) -> Result<()> {
    let dims = &mut numpy::Dims::new();
    let mut lent = lend(out, "out", dims)?;
    if !lent.writable {
        return Err(refusal!(InvalidArgument, "out: is read-only").into());
    } else if as_bf16 && lent.tensor.bits == 16 {
        lent.tensor.code = BFLOAT;
    }
    // SAFETY: as in `reading`. Operators refuse an output that overlaps an input.
    unsafe { lent.tensor.with_view_mut("out", write) }
}

/// A tensor's description, which holds until the tensor is resized.
struct Lent<'py> {
    tensor: DlTensor,
    writable: bool,
    /// Never consumed, so its own destructor releases the tensor.
    _capsule: Option<Bound<'py, PyAny>>,
}

fn lend<'py>(
    object: &Bound<'py, PyAny>,
    argument: &str,
    dims: &mut numpy::Dims,
) -> Result<Lent<'py>> {
    if let Some(lent) = numpy::lend(object, dims)? {
        return Ok(lent);
    }
    match torch::of(object)? {
        Some(torch) => torch.lend(object, argument),
        None => capsule::lend(object, argument),
    }
}
