//! Tensors over memory that is known only by a pointer.

use std::ptr::NonNull;

use laneops_simd::{Source, Target};

use super::{Layout, TensorView, TensorViewMut, overlap};
use crate::dtype::{DType, Element};
use crate::error::{Result, ensure, named};

/// The bytes of `data`. If they are `bool`s, the tensor must be marked as holding them.
pub(super) fn target_of<T: Element>(data: &mut [T]) -> Target<'_> {
    // SAFETY: the borrow is exclusive. Any bytes are a valid `T` unless it is `bool`, and operators
    // leave only 0 and 1 in a tensor that is marked as holding those.
    unsafe { Target::from_raw_parts(data.as_mut_ptr().cast(), size_of_val(data)) }
}

/// The layout, and the address of its lowest element.
#[inline(always)]
fn locate(
    data: *const u8,
    dtype: DType,
    sizes: &[usize],
    strides: Option<&[isize]>,
) -> Result<(Layout, *mut u8)> {
    let layout = match strides {
        Some(strides) => Layout::strided(dtype, sizes, strides)?,
        None => Layout::contiguous(dtype, sizes)?,
    };
    if data.is_null() {
        ensure!(
            layout.numel == 0,
            InvalidArgument,
            "data",
            "is null, but sizes {sizes:?} have elements"
        );
        return Ok((layout, NonNull::<u64>::dangling().as_ptr().cast()));
    }
    let addressable = data.addr() > layout.origin
        && data.addr().checked_add(layout.span - layout.origin).is_some();
    ensure!(
        addressable,
        Overflow,
        "strides",
        "{:?} reach outside the address space",
        layout.strides()
    );
    let lowest = data.wrapping_sub(layout.origin).cast_mut();
    Ok((layout, lowest))
}

impl<'a> TensorView<'a> {
    /// Views foreign memory. `data` points to the element at index zero and may have any
    /// alignment. Strides count elements, and `None` means row-major.
    ///
    /// # Safety
    ///
    /// The elements lie in one allocation, are initialised, and are not written during `'a`.
    /// Bytes between them are never touched.
    #[inline(always)]
    pub unsafe fn from_raw_parts(
        data: *const u8,
        dtype: DType,
        sizes: &[usize],
        strides: Option<&[isize]>,
    ) -> Result<Self> {
        let (layout, lowest) =
            named("TensorView::from_raw_parts", || locate(data, dtype, sizes, strides))?;
        // SAFETY: the caller vouches for the elements, and plans ask for nothing else.
        Ok(Self::over(unsafe { Source::from_raw_parts(lowest, layout.span) }, layout, false))
    }
}

impl<'a> TensorViewMut<'a> {
    /// Like [`TensorView::from_raw_parts`], to write. Strides must not overlap. A view with gaps
    /// cannot be resized, since the gaps are not its own.
    ///
    /// # Safety
    ///
    /// The elements lie in one allocation, are initialised and writable, and nothing else touches
    /// them during `'a`. They may overlap another raw view that is only passed to the same calls,
    /// which then return an error. A bool element may be left with any value that an input held.
    #[inline(always)]
    pub unsafe fn from_raw_parts(
        data: *mut u8,
        dtype: DType,
        sizes: &[usize],
        strides: Option<&[isize]>,
    ) -> Result<Self> {
        named("TensorViewMut::from_raw_parts", || {
            let (layout, lowest) = locate(data, dtype, sizes, strides)?;
            overlap::check_distinct(&layout)?;
            let capacity = if layout.span == layout.bytes() { layout.span } else { 0 };
            // SAFETY: the caller vouches for the elements, and plans ask for nothing else.
            Ok(Self::over(
                unsafe { Target::from_raw_parts(lowest, layout.span) },
                capacity,
                layout,
                false,
            ))
        })
    }
}
