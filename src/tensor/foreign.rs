//! Tensors over memory that is known only by a pointer.

use std::ptr::NonNull;

use laneops_simd::{Source, Target};

use super::layout::Extent;
use super::{Layout, TensorView, TensorViewMut, overlap};
use crate::dtype::{DType, Element};
use crate::error::{Result, ensure, named};

/// The bytes of `data`. If they are `bool`s, the tensor must be marked as holding them.
pub(super) fn target_of<T: Element>(data: &mut [T]) -> Target<'_> {
    // SAFETY: the borrow is exclusive. Any bytes are a valid `T` unless it is `bool`, and operators
    // leave only 0 and 1 in a tensor that is marked as holding those.
    unsafe { Target::from_raw_parts(data.as_mut_ptr().cast(), size_of_val(data)) }
}

/// Checks a description, and hands `wrap` its layout and the address of its lowest element. The
/// layout is made last, so that it is made in place.
#[inline(always)]
fn locate<V>(
    (data, dtype, sizes, strides): (*const u8, DType, &[usize], Option<&[isize]>),
    must_be_distinct: bool,
    wrap: impl FnOnce(Layout, *mut u8) -> V,
) -> Result<V> {
    /// Knowing this bound, the compiler writes the rest of a layout as constants.
    const USUAL_RANK: usize = 4;
    if sizes.len() <= USUAL_RANK
        && let Some(strides) = strides
        && let Some(extent) = Extent::of_row_major(dtype, sizes, strides)
        && !data.is_null()
        && data.addr().checked_add(extent.span).is_some()
    {
        return Ok(wrap(extent.layout(dtype, sizes, strides), data.cast_mut()));
    }
    locate_any((data, dtype, sizes, strides), must_be_distinct, wrap)
}

#[inline(never)]
fn locate_any<V>(
    (data, dtype, sizes, strides): (*const u8, DType, &[usize], Option<&[isize]>),
    must_be_distinct: bool,
    wrap: impl FnOnce(Layout, *mut u8) -> V,
) -> Result<V> {
    let row_major;
    let strides = match strides {
        Some(strides) => strides,
        None => {
            row_major = Layout::contiguous(dtype, sizes)?;
            row_major.strides()
        }
    };
    let extent @ Extent { numel, origin, span, contiguous } = Extent::of(dtype, sizes, strides)?;
    let lowest = if data.is_null() {
        ensure!(numel == 0, InvalidArgument, "data", "is null, but sizes {sizes:?} have elements");
        NonNull::<u64>::dangling().as_ptr().cast()
    } else {
        let addressable = data.addr() > origin && data.addr().checked_add(span - origin).is_some();
        ensure!(addressable, Overflow, "strides", "{strides:?} reach outside the address space");
        data.wrapping_sub(origin).cast_mut()
    };
    if must_be_distinct && !contiguous {
        overlap::check_distinct(&Layout::strided(dtype, sizes, strides)?)?;
    }
    Ok(wrap(extent.layout(dtype, sizes, strides), lowest))
}

impl<'a> TensorView<'a> {
    /// Views foreign memory. `data` points to the element at index zero and may have any
    /// alignment. Strides count elements, and `None` means row-major.
    ///
    /// ```
    /// use laneops::{DType, TensorView};
    ///
    /// let data = [1i32, 2, 3, 4];
    /// // SAFETY: the two elements are in `data`, which outlives the view.
    /// let odd = unsafe {
    ///     TensorView::from_raw_parts(data.as_ptr().cast(), DType::I32, &[2], Some(&[2]))
    /// }?;
    /// assert_eq!(odd.to_vec::<i32>()?, [1, 3]);
    /// # Ok::<(), laneops::Error>(())
    /// ```
    ///
    /// # Safety
    ///
    /// The elements lie in one allocation, are initialised, and are not written during `'a`.
    /// Bytes between them never affect a result, and another thread may be writing those.
    pub unsafe fn from_raw_parts(
        data: *const u8,
        dtype: DType,
        sizes: &[usize],
        strides: Option<&[isize]>,
    ) -> Result<Self> {
        // SAFETY: the caller vouches for the elements.
        unsafe { Self::with_raw_parts(data, dtype, sizes, strides, |view| view) }
    }

    /// For the bindings: like [`from_raw_parts`](Self::from_raw_parts), but it hands the view to
    /// `keep`, so that the compiler makes it where `keep` puts it. Moving a view is slow.
    ///
    /// # Safety
    ///
    /// As for `from_raw_parts`.
    #[doc(hidden)]
    #[inline(always)]
    pub unsafe fn with_raw_parts<R>(
        data: *const u8,
        dtype: DType,
        sizes: &[usize],
        strides: Option<&[isize]>,
        keep: impl FnOnce(Self) -> R,
    ) -> Result<R> {
        named("TensorView::from_raw_parts", || {
            locate(
                (data, dtype, sizes, strides),
                false,
                #[inline(always)]
                |layout, lowest| {
                    // SAFETY: the caller vouches for the elements, and plans ask for nothing else.
                    let source = unsafe { Source::from_raw_parts(lowest, layout.span) };
                    keep(Self::over(source, layout, false))
                },
            )
        })
    }
}

impl<'a> TensorViewMut<'a> {
    /// Like [`TensorView::from_raw_parts`], to write. Strides must not overlap. A view with gaps
    /// cannot be resized, since the gaps are not its own.
    ///
    /// # Safety
    ///
    /// The elements lie in one allocation, are writable, and nothing else touches them during
    /// `'a`. They may be uninitialised as long as the view is only an operator's output. They may
    /// overlap another raw view that is only passed to the same calls, which then work in place or
    /// return an error. A bool element may be left with any value that an input held.
    pub unsafe fn from_raw_parts(
        data: *mut u8,
        dtype: DType,
        sizes: &[usize],
        strides: Option<&[isize]>,
    ) -> Result<Self> {
        named("TensorViewMut::from_raw_parts", || {
            locate(
                (data, dtype, sizes, strides),
                true,
                #[inline(always)]
                |layout, lowest| {
                    let capacity = if layout.span == layout.bytes() { layout.span } else { 0 };
                    // SAFETY: the caller vouches for the elements, and plans ask for nothing else.
                    let target = unsafe { Target::from_raw_parts(lowest, layout.span) };
                    Self::over(target, capacity, layout, false)
                },
            )
        })
    }
}
