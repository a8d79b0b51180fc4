//! Looks into PyTorch's Python objects directly, since its own ways cost more than a small call.
//!
//! That takes two facts about how PyTorch lays out its memory. Neither is assumed: both are found
//! on sample tensors when PyTorch is first met. Where they are not found, calls take the slow way.

use std::ffi::c_void;
use std::mem::ManuallyDrop;

use pyo3::prelude::*;

use super::native::{Native, Tensor, fetch};
use crate::helpers;

/// The dispatch keys lie within this many words of a `TensorImpl`.
const SEARCHED_WORDS: usize = 32;

/// Where a tensor says what kind it is, and what it says for the kinds that are plain memory.
pub struct Objects {
    /// The word of a `TensorImpl` that holds its dispatch keys.
    keys_at: usize,
    /// The keys of a dense CPU tensor, and of one that was made in inference mode.
    ordinary: u64,
    inference: u64,
}

/// A dense CPU tensor that no subclass, transform or lazy operation wraps.
pub struct Plain {
    /// It borrows the object's own handle.
    pub tensor: ManuallyDrop<Tensor>,
    pub is_inference: bool,
}

/// The handle that lies right after the header of a tensor's object, if [`Objects::find`] says so.
fn handle(object: &Bound<'_, PyAny>) -> *mut *mut c_void {
    object.as_ptr().wrapping_add(1).cast()
}

impl Objects {
    pub fn find(py: Python<'_>, native: &Native) -> PyResult<Option<Self>> {
        let samples: [(Bound<'_, PyAny>, u64); 3] =
            helpers(py)?.call_method0("sample_tensors")?.extract()?;
        let holds_its_handle = |object: &Bound<'_, PyAny>| {
            // SAFETY: the object is a tensor, which is more than a header.
            unsafe {
                let own =
                    fetch!(native.call.from_python, object.as_ptr()).map(|own| Tensor::new(own));
                own.is_some_and(|own| *own.handle() == *handle(object))
            }
        };
        if !samples.iter().all(|(object, _)| holds_its_handle(object)) {
            return Ok(None);
        }
        // SAFETY: a handle points to a `TensorImpl`, which holds its keys. The search ends there.
        let has_keys_at = |at, (object, keys): &(Bound<'_, PyAny>, u64)| unsafe {
            (*handle(object)).cast::<u64>().add(at).read_volatile() == *keys
        };
        let keys_at = (0..SEARCHED_WORDS).find(|&at| has_keys_at(at, &samples[0]));
        Ok(keys_at
            .filter(|&at| samples.iter().all(|sample| has_keys_at(at, sample)))
            .map(|keys_at| Self { keys_at, ordinary: samples[0].1, inference: samples[1].1 }))
    }

    /// # Safety
    ///
    /// The object is a `torch.Tensor`, and it outlives the result.
    #[inline(always)]
    pub unsafe fn plain(&self, object: &Bound<'_, PyAny>) -> Option<Plain> {
        // SAFETY: `find` has shown where the handle and the keys lie, and the GIL keeps them still.
        let (tensor, keys) = unsafe {
            let keys = (*handle(object)).cast::<u64>().add(self.keys_at).read();
            (ManuallyDrop::new(Tensor::new(handle(object))), keys)
        };
        let is_inference = keys == self.inference;
        (is_inference || keys == self.ordinary).then_some(Plain { tensor, is_inference })
    }
}
