//! Borrows the memory of Python's tensors.
//!
//! Any DLPack producer will do. Its capsule costs more than a small call, so PyTorch's tensors and
//! NumPy's arrays are read more directly.
//!
//! As with any library that releases the GIL, a program must not change a tensor from another
//! thread while a call has it.

pub mod capsule;
pub mod numpy;

use std::cell::{OnceCell, RefCell};

use laneops::{TensorView, TensorViewMut};
use laneops_dlpack::DLTensor;
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::types::PySequence;
use smallvec::SmallVec;

use crate::failure::{Result, refuse};
use crate::helpers;
use crate::results::Library;
use crate::torch::{self, Torch};

pub use capsule::Bf16Array;

/// What one call knows of its tensors. The caller keeps the arguments themselves alive.
#[derive(Default)]
pub struct Loans<'py> {
    /// Items of lists, and capsules. No capsule is consumed, so its own destructor releases its
    /// tensor.
    lenders: RefCell<SmallVec<[Bound<'py, PyAny>; 2]>>,
    first: OnceCell<Library<'py>>,
    is_eager: OnceCell<bool>,
}

impl<'py> Loans<'py> {
    /// The library of the first tensor that was read.
    pub fn first(&self) -> Option<Library<'py>> {
        self.first.get().cloned()
    }

    /// Whether PyTorch is recording nothing, which `ask` tells once for the call.
    #[inline(always)]
    pub fn is_eager(&self, ask: impl FnOnce() -> bool) -> bool {
        self.is_eager.get().copied().unwrap_or_else(|| {
            let answer = ask();
            _ = self.is_eager.set(answer);
            answer
        })
    }

    /// The elements of each item of a list. The items are kept, since another thread could take
    /// them out during the call.
    pub fn read_items(
        &self,
        list: &Bound<'py, PyAny>,
        argument: &str,
    ) -> Result<Vec<TensorView<'_>>> {
        let items = list.cast::<PySequence>().map_err(PyErr::from)?.to_tuple()?;
        self.lenders.borrow_mut().push(items.clone().into_any());
        let mut views = Vec::with_capacity(items.len());
        for item in items.iter_borrowed() {
            let mut room = None;
            // SAFETY: the tuple holds the item for as long as `self` lives.
            unsafe { self.read(&item, argument, &mut room) }?;
            views.push(room.expect("it has been read"));
        }
        Ok(views)
    }

    /// Puts the elements of `object` in `room`.
    ///
    /// # Safety
    ///
    /// The object outlives `'a`.
    #[inline(always)]
    pub unsafe fn read<'a>(
        &'a self,
        object: &Bound<'py, PyAny>,
        argument: &str,
        room: &mut Option<TensorView<'a>>,
    ) -> Result<()> {
        let first = |library| _ = self.first.get().is_some() || self.first.set(library).is_ok();
        if let Some(array) = numpy::Array::of(object) {
            first(Library::NumPy);
            // SAFETY: the caller vouches for the array.
            return unsafe { array.view(argument, room) };
        }
        let torch = torch::of(object)?;
        if let Some(torch) = torch {
            first(Library::Torch(torch));
            // SAFETY: the caller vouches for the tensor.
            unsafe { torch.view(object, self, room) };
        }
        if room.is_none() {
            let tensor = self.describe_input(object, torch, argument)?;
            // SAFETY: the exporter vouches for the tensor, and its capsule lives as long as `self`.
            *room = Some(unsafe { laneops_dlpack::view(&tensor, argument) }?);
        }
        Ok(())
    }

    fn describe_input(
        &self,
        object: &Bound<'py, PyAny>,
        torch: Option<&Torch>,
        argument: &str,
    ) -> Result<DLTensor> {
        if let Some(torch) = torch {
            return torch.describe(object, argument, false, self);
        }
        helpers(object.py())?
            .call_method1(intern!(object.py(), "check_input"), (object, argument))?;
        self.first.get_or_init(|| Library::Other(object.clone()));
        Ok(self.export(object, argument)?.0)
    }

    /// Lends `write` the elements of `out`. Operators refuse an output that overlaps an input.
    #[inline(never)]
    pub fn write(
        &self,
        out: &Bound<'py, PyAny>,
        write: &mut dyn FnMut(&mut TensorViewMut<'_>) -> Result<()>,
    ) -> Result<()> {
        if let Some(array) = numpy::Array::of(out) {
            // SAFETY: the array outlives the view.
            return match unsafe { array.view_mut() } {
                Ok(ref mut view) => write(view),
                Err(failure) => Err(failure),
            };
        }
        let is_mutable = || {
            helpers(out.py())?.call_method1(intern!(out.py(), "is_mutable"), (out,))?.is_truthy()
        };
        let tensor = match torch::of(out)? {
            // SAFETY: the tensor outlives the view.
            Some(torch) => match unsafe { torch.view_mut(out, self) } {
                Some(ref mut view) => return write(view),
                None => torch.describe(out, "out", true, self)?,
            },
            None => match self.export(out, "out")? {
                (tensor, true) if is_mutable()? => tensor,
                _ => refuse!(InvalidArgument, "out: is read-only"),
            },
        };
        // SAFETY: the exporter vouches for the tensor, and it outlives the view.
        write(&mut unsafe { laneops_dlpack::view_mut(&tensor, "out") }?)
    }

    /// Describes `object` by its capsule, and says whether it may be written.
    pub fn export(&self, object: &Bound<'py, PyAny>, argument: &str) -> Result<(DLTensor, bool)> {
        let (capsule, tensor, writable) = capsule::export(object, argument)?;
        self.lenders.borrow_mut().push(capsule);
        Ok((tensor, writable))
    }
}
