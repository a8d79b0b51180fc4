//! The arguments of the searching kernels.

use crate::memory::Steps;
use crate::{Source, Width};

/// The bytes past its results that [`fold_rows`](crate::Kernels::fold_rows) may overwrite.
pub const FOLD_SLACK: usize = 32;

/// Which elements are hits. Masks and values fill all 64 bits, by [`Width::repeat`].
#[derive(Clone, Copy, Debug)]
pub struct Probe {
    /// The size of an element.
    pub width: Width,
    /// The bits of an element that matter.
    pub mask: u64,
    /// A hit's masked bits equal this. With `None`, a hit has any masked bit set. Of single bytes,
    /// only zero can be looked for, and with a full mask.
    pub equals: Option<u64>,
}

impl Probe {
    /// Looks for elements with any bit set.
    pub const fn nonzero(width: Width) -> Self {
        Self { width, mask: u64::MAX, equals: None }
    }
}

/// Runs of elements, evenly spaced.
#[derive(Clone, Copy, Debug)]
pub struct Rows<'a> {
    /// The memory that holds them.
    pub source: Source<'a>,
    /// The offset of the first row.
    pub start: usize,
    /// The bytes in a row; not zero.
    pub len: usize,
    /// The bytes from one row's start to the next.
    pub stride: usize,
    /// The number of rows; not zero.
    pub count: usize,
}

impl<'a> Rows<'a> {
    /// `count` adjacent rows of `len` bytes, from the start of `bytes`.
    pub fn adjacent(bytes: &'a [u8], len: usize, count: usize) -> Self {
        Self { source: Source::new(bytes), start: 0, len, stride: len, count }
    }

    #[inline(always)]
    pub(crate) fn steps(self) -> Steps {
        Steps { len: self.count, step: self.stride as isize }
    }

    #[inline(always)]
    pub(crate) fn row(self, index: usize) -> &'a [u8] {
        self.source.bytes(self.start + index * self.stride, self.len)
    }
}

/// One byte of result per row, 0 or 1.
#[derive(Debug)]
pub struct Marks<'a> {
    /// The results.
    pub bytes: &'a mut [u8],
    /// The byte that stands for a row without a hit.
    pub miss: u8,
    /// Whether `bytes` holds earlier results, whose hits must stay.
    pub merge: bool,
}
