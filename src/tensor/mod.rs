//! Tensors: a layout over borrowed or owned memory.

mod access;
mod destination;
#[allow(unsafe_code)]
mod foreign;
#[allow(unsafe_code)]
mod fresh;
mod layout;
#[cfg(feature = "ndarray")]
#[allow(unsafe_code)]
mod ndarray;
mod overlap;
mod shape;
mod storage;
mod views;
mod wrap;

use std::fmt;

pub(crate) use destination::{Destination, Input, Measurement, Order, Output, Wanted};
pub use fresh::advise_huge_pages;
pub(crate) use layout::Layout;
pub use shape::{MAX_RANK, Shape};
pub(crate) use shape::{dim_set, wrap_dim};
pub(crate) use storage::check_allocation;
pub use storage::{Borrowed, BorrowedMut, Owned, Storage, StorageMut};

use crate::dtype::DType;
use crate::error::{Result, named};

/// A tensor that reads a caller's memory.
pub type TensorView<'a> = TensorBase<Borrowed<'a>>;

/// A tensor that writes a caller's memory. Its dynamism starts as [`Dynamism::Static`].
pub type TensorViewMut<'a> = TensorBase<BorrowedMut<'a>>;

/// A tensor that owns its memory. Its dynamism starts as [`Dynamism::Bounded`].
///
/// Operators and makers align it to 64 bytes. Clones share the memory until one is written.
pub type Tensor = TensorBase<Owned>;

/// What [`Tensor`], [`TensorView`] and [`TensorViewMut`] have in common.
///
/// ```
/// use laneops::{DType, Dynamism, Tensor};
///
/// let mut x =
///     Tensor::from_vec(vec![1u8, 2, 3, 4, 5, 6], &[2, 3])?.with_dynamism(Dynamism::Static);
/// assert_eq!((x.dtype(), x.rank(), x.numel(), x.dynamism()), (DType::U8, 2, 6, Dynamism::Static));
/// assert_eq!((x.sizes(), x.strides()), (&[2, 3][..], &[3, 1][..]));
/// assert!(x.is_contiguous() && !x.is_channels_last());
/// x.view_mut()?.as_mut_slice::<u8>()?[0] = 9;
/// x.as_mut_bytes()?[1] = 8;
/// assert_eq!(x.view().as_slice::<u8>()?, [9, 8, 3, 4, 5, 6]);
/// assert_eq!((x.as_bytes()?, x.as_bytes()?.as_ptr()), (x.as_slice_memory_order()?, x.as_ptr()));
/// # Ok::<(), laneops::Error>(())
/// ```
#[derive(Clone)]
pub struct TensorBase<S> {
    layout: Layout,
    dynamism: Dynamism,
    storage: S,
}

/// The shapes that an output may be resized to.
///
/// A resize to another shape makes the tensor dense. It keeps the order of the dims in memory if
/// the rank stays the same, and is contiguous otherwise.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Dynamism {
    /// Only the shape that it has.
    Static,
    /// Any shape that fits its memory.
    Bounded,
    /// Any shape: a [`Tensor`] grows. A view cannot, and acts as bounded.
    Unbound,
}

impl<S: Storage> TensorBase<S> {
    /// The type of the elements.
    pub fn dtype(&self) -> DType {
        self.layout.dtype
    }

    /// The size of each dim.
    pub fn sizes(&self) -> &[usize] {
        &self.layout.sizes
    }

    /// The stride of each dim, in elements.
    pub fn strides(&self) -> &[isize] {
        self.layout.strides()
    }

    /// The number of dims.
    pub fn rank(&self) -> usize {
        self.layout.sizes.len()
    }

    /// The number of elements.
    pub fn numel(&self) -> usize {
        self.layout.numel
    }

    /// Whether the elements are adjacent, in row-major order.
    pub fn is_contiguous(&self) -> bool {
        self.layout.contiguous
    }

    /// Whether this is an `[N, C, H, W]` tensor whose dims lie in memory in the order N, H, W, C.
    pub fn is_channels_last(&self) -> bool {
        self.layout.is_channels_last()
    }

    /// A view of the same elements.
    pub fn view(&self) -> TensorView<'_> {
        let storage =
            Borrowed { source: self.storage.source(), holds_bools: self.storage.holds_bools() };
        TensorBase { layout: self.layout.clone(), dynamism: Dynamism::Static, storage }
    }

    #[inline]
    pub(crate) fn input(&self) -> Input<'_> {
        Input {
            layout: &self.layout,
            source: self.storage.source(),
            holds_bools: self.storage.holds_bools(),
        }
    }
}

impl<S: StorageMut> TensorBase<S> {
    /// The shapes that it may be resized to.
    pub fn dynamism(&self) -> Dynamism {
        self.dynamism
    }

    /// Sets the shapes that it may be resized to.
    #[must_use]
    pub fn with_dynamism(self, dynamism: Dynamism) -> Self {
        Self { dynamism, ..self }
    }

    /// A view that writes the same elements. A [`Tensor`] that shares its memory first copies it.
    pub fn view_mut(&mut self) -> Result<TensorViewMut<'_>> {
        let storage = named("view_mut", || self.storage.writable(usize::MAX, 0))?;
        Ok(TensorBase { layout: self.layout.clone(), dynamism: Dynamism::Static, storage })
    }

    #[inline]
    pub(crate) fn destination(&mut self) -> Destination<'_> {
        if self.storage.measurement().is_some() {
            return Destination::Measured(
                self.storage.measurement().expect("it has just been seen"),
            );
        }
        Destination::Existing {
            layout: &mut self.layout,
            dynamism: self.dynamism,
            storage: &mut self.storage,
        }
    }
}

impl<S: Storage> fmt::Debug for TensorBase<S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Tensor")
            .field("dtype", &self.dtype())
            .field("sizes", &self.sizes())
            .field("strides", &self.strides())
            .finish_non_exhaustive()
    }
}
