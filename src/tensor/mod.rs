//! Tensors: a layout over borrowed or owned memory.

mod access;
#[allow(unsafe_code)]
mod foreign;
mod layout;
#[cfg(feature = "ndarray")]
#[allow(unsafe_code)]
mod ndarray;
mod operand;
mod overlap;
mod shape;
mod storage;
mod wrap;

use std::fmt;

pub(crate) use layout::Layout;
pub(crate) use operand::{Input, Output, Resizable};
pub use shape::{MAX_RANK, Shape};
pub use storage::{Borrowed, BorrowedMut, Owned, Storage, StorageMut};

use crate::context::Context;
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

    /// Changes the shape, as an `_out` call would. The bytes stay where they are.
    pub fn resize(&mut self, context: &Context, sizes: &[usize]) -> Result<()> {
        named("resize", || self.resizable().resize(context, sizes, &[]).map(drop))
    }

    /// A view that writes the same elements. A [`Tensor`] that shares its memory first copies it.
    pub fn view_mut(&mut self) -> Result<TensorViewMut<'_>> {
        let storage = named("view_mut", || self.storage.writable(&unlimited(), 0))?;
        Ok(TensorBase { layout: self.layout.clone(), dynamism: Dynamism::Static, storage })
    }

    #[inline]
    pub(crate) fn resizable(&mut self) -> Resizable<'_> {
        Resizable { layout: &mut self.layout, dynamism: self.dynamism, storage: &mut self.storage }
    }
}

/// The context for copying memory that already exists, which no limit can reasonably forbid.
fn unlimited() -> Context {
    Context::plain().with_allocation_limit(usize::MAX)
}

impl Tensor {
    /// A tensor of zeros.
    pub(crate) fn zeroed(context: &Context, layout: Layout) -> Result<Self> {
        context.check_allocation(layout.span as u128, "sizes")?;
        overlap::check_distinct(&layout)?;
        Ok(Self {
            storage: Owned::zeroed(context, layout.span)?,
            layout,
            dynamism: Dynamism::Bounded,
        })
    }

    /// A new tensor, which `write` fills.
    pub(crate) fn written(
        context: &Context,
        layout: Layout,
        write: impl FnOnce(Output<'_>),
    ) -> Result<Self> {
        let sizes = layout.sizes;
        let mut tensor = Self::zeroed(context, layout)?;
        write(tensor.resizable().resize(context, &sizes, &[])?);
        Ok(tensor)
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
