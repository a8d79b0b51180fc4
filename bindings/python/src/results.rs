//! Allocates a result in the library that it belongs to.

use laneops::TensorViewMut;
use laneops::shape::Description;
use laneops_dlpack::about;
use pyo3::intern;
use pyo3::prelude::*;

use crate::failure::{Result, refuse};
use crate::helpers;
use crate::tensor::{Bf16Array, numpy};
use crate::torch::Torch;

#[derive(Clone)]
pub enum Library<'py> {
    NumPy,
    Torch(&'static Torch),
    /// That of this tensor.
    Other(Bound<'py, PyAny>),
}

impl<'py> Library<'py> {
    /// A new tensor of no more than `limit` bytes, which `write` has filled.
    #[inline]
    pub fn make(
        &self,
        py: Python<'py>,
        wanted: &Description,
        limit: usize,
        write: impl FnOnce(&mut TensorViewMut<'_>) -> Result<()>,
    ) -> Result<Bound<'py, PyAny>> {
        let (dtype, sizes) = (wanted.dtype(), wanted.sizes());
        let bytes =
            sizes.iter().try_fold(dtype.size(), |bytes, &size| bytes.checked_mul(size.max(1)));
        let Some(bytes) = bytes.filter(|&bytes| isize::try_from(bytes).is_ok()) else {
            refuse!(Overflow, "shape: {sizes:?} of {dtype} has too many bytes")
        };
        if bytes > limit && !sizes.contains(&0) {
            refuse!(
                OutOfMemory,
                "shape: {sizes:?} needs {bytes} bytes, past the allocation limit of {limit}"
            );
        }
        let (mut result, data) = match self {
            Self::Torch(torch) => torch.empty(py, wanted)?,
            _ => numpy::empty(py, wanted)?,
        };
        // SAFETY: the memory has just been allocated with this layout, and nothing else knows of
        // it.
        let view =
            unsafe { TensorViewMut::from_raw_parts(data, dtype, sizes, Some(wanted.strides())) };
        write(&mut view.map_err(|error| about("out", error))?)?;
        if !matches!(self, Self::Torch(_)) && numpy::lacks(dtype) {
            result = Bound::new(py, Bf16Array(result.unbind(), dtype))?.into_any();
        }
        Ok(match self {
            Self::Other(like) => {
                helpers(py)?.call_method1(intern!(py, "hand_over"), (result, like))?
            }
            _ => result,
        })
    }
}
