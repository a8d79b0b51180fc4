//! New tensors, whose memory comes uninitialised from the allocator.

use laneops_simd::Target;

use super::storage::{ALIGNMENT, check_allocation, refused};
use super::{Dynamism, Layout, Output, Owned, Tensor, overlap};
use crate::error::Result;

/// From this size on, faulting in small pages costs more than writing them.
const HUGE_ALLOCATION: usize = 4 << 20;

/// Asks the system to back a large new allocation with huge pages. It changes no contents.
#[doc(hidden)]
pub fn advise_huge_pages(start: *const u8, len: usize) {
    #[cfg(target_os = "linux")]
    if len >= HUGE_ALLOCATION {
        // This is a multiple of every size of page.
        let skipped = start.addr().wrapping_neg() % (64 << 10);
        // SAFETY: this advice neither reads nor changes memory, at any address. It may be refused.
        unsafe {
            libc::madvise(
                start.wrapping_add(skipped).cast_mut().cast(),
                len - skipped,
                libc::MADV_HUGEPAGE,
            )
        };
    }
    _ = (start, len, HUGE_ALLOCATION);
}

impl Tensor {
    /// A tensor of zeros, of no more than `limit` bytes.
    pub(crate) fn zeroed(limit: usize, layout: Layout) -> Result<Self> {
        check_allocation(limit, layout.span as u128, "sizes")?;
        overlap::check_distinct(&layout)?;
        Ok(Self {
            storage: Owned::zeroed(limit, layout.span)?,
            layout,
            dynamism: Dynamism::Bounded,
        })
    }

    /// A new tensor. `write` must set every one of its elements.
    pub(super) fn written(
        limit: usize,
        layout: Layout,
        write: &mut dyn FnMut(Output<'_>),
    ) -> Result<Self> {
        if !layout.is_dense() {
            let mut tensor = Self::zeroed(limit, layout)?;
            write(Output {
                layout: &tensor.layout,
                target: Target::new(tensor.storage.bytes_mut()),
                holds_bools: false,
            });
            return Ok(tensor);
        }
        let (len, mut bytes) = (layout.span, Vec::<u8>::new());
        check_allocation(limit, len as u128, "sizes")?;
        bytes.try_reserve_exact(len + ALIGNMENT - 1).map_err(|_| refused(len))?;
        let start = bytes.as_ptr().addr().wrapping_neg() % ALIGNMENT;
        bytes.resize(start, 0);
        advise_huge_pages(bytes.as_ptr(), len);
        // SAFETY: the vector has room for the span, and nothing else touches it. A dense layout's
        // elements are all of its span, and operators write every element, so then it is
        // initialised.
        unsafe {
            let target = Target::from_raw_parts(bytes.as_mut_ptr().add(start), len);
            write(Output { layout: &layout, target, holds_bools: false });
            bytes.set_len(start + len);
        }
        // A vector with no room to spare becomes a box where it is.
        bytes.resize(bytes.capacity(), 0);
        let storage = Owned::within(bytes.into_boxed_slice().into(), start..start + len);
        Ok(Self { storage, layout, dynamism: Dynamism::Bounded })
    }
}
