//! Reading a tensor's elements back.

use bytemuck::checked::{self, CheckedCastError};

use super::{Layout, Storage, StorageMut, TensorBase};
use crate::dtype::Element;
use crate::error::{Error, Result, ensure, error, named};

impl<S: Storage> TensorBase<S> {
    /// The address of the element at index zero.
    pub fn as_ptr(&self) -> *const u8 {
        self.storage.source().pointers().start.wrapping_add(self.layout.origin)
    }

    /// The elements of a contiguous tensor of `T`.
    ///
    /// It is an error if the memory is misaligned for `T`, or if a bool is neither 0 nor 1.
    pub fn as_slice<T: Element>(&self) -> Result<&[T]> {
        named("as_slice", || {
            check_contiguous(&self.layout)?;
            self.as_slice_memory_order()
        })
    }

    /// Like [`as_slice`](Self::as_slice), for any layout without gaps, such as channels-last.
    pub fn as_slice_memory_order<T: Element>(&self) -> Result<&[T]> {
        named("as_slice_memory_order", || {
            self.layout.check_element::<T>()?;
            checked::try_cast_slice(self.as_bytes()?).map_err(cast_error)
        })
    }

    /// The bytes of a tensor without gaps, in memory order.
    pub fn as_bytes(&self) -> Result<&[u8]> {
        named("as_bytes", || {
            let Layout { sizes, span, .. } = self.layout;
            ensure!(
                self.layout.is_dense(),
                Shape,
                "self",
                "sizes {sizes:?} with strides {:?} are not dense",
                self.strides()
            );
            Ok(self.storage.source().bytes(0, span))
        })
    }
}

impl<S: StorageMut> TensorBase<S> {
    /// Like [`as_slice`](Self::as_slice), to write. A tensor that shares its memory first copies
    /// it.
    pub fn as_mut_slice<T: Element>(&mut self) -> Result<&mut [T]> {
        named("as_mut_slice", || {
            check_contiguous(&self.layout)?;
            self.layout.check_element::<T>()?;
            checked::try_cast_slice_mut(self.span_mut()?).map_err(cast_error)
        })
    }

    /// Like [`as_bytes`](Self::as_bytes), to write. It is an error for a view of Rust `bool`s,
    /// which must stay 0 or 1.
    pub fn as_mut_bytes(&mut self) -> Result<&mut [u8]> {
        named("as_mut_bytes", || {
            self.as_bytes()?;
            ensure!(
                !self.storage.holds_bools(),
                DType,
                "self",
                "views Rust bools; use as_mut_slice"
            );
            self.span_mut()
        })
    }

    fn span_mut(&mut self) -> Result<&mut [u8]> {
        Ok(self.storage.writable(usize::MAX, 0)?.target.into_initialised(self.layout.span))
    }
}

impl Layout {
    pub(crate) fn check_element<T: Element>(&self) -> Result<()> {
        ensure!(
            self.dtype == T::DTYPE,
            DType,
            "T",
            "is {}, but the tensor holds {}",
            T::DTYPE,
            self.dtype
        );
        Ok(())
    }
}

fn check_contiguous(layout: &Layout) -> Result<()> {
    let (sizes, strides) = (layout.sizes, layout.strides());
    ensure!(
        layout.contiguous,
        Shape,
        "self",
        "sizes {sizes:?} with strides {strides:?} are not contiguous; try to_vec"
    );
    Ok(())
}

pub(super) fn cast_error(cause: CheckedCastError) -> Error {
    match cause {
        CheckedCastError::InvalidBitPattern => {
            error!(DType, "self", "holds a bool that is neither 0 nor 1; try to_vec")
        }
        CheckedCastError::PodCastError(_) => {
            error!(InvalidArgument, "self", "is not aligned for its dtype; try to_vec")
        }
    }
}
