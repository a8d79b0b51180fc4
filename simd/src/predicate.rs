//! The arguments of the reductions.

use crate::memory::Strided;
use crate::{Out, Source, Width};

/// The bytes past its results that [`fold_rows`](crate::Kernels::fold_rows) may overwrite.
pub const FOLD_SLACK: usize = crate::MAX_VECTOR;

/// Which elements match. Masks and values fill all 64 bits, by [`Width::repeat`].
#[derive(Clone, Copy, Debug)]
pub struct Predicate {
    /// The size of an element.
    pub width: Width,
    /// The bits of an element that matter.
    pub mask: u64,
    /// A match's masked bits equal this. With `None`, a match has any masked bit set. Of single
    /// bytes, only zero can be looked for, and with a full mask.
    pub equals: Option<u64>,
}

impl Predicate {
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
    /// Whether the call is too large for any cache. Kernels take this as a hint.
    pub is_cold: bool,
}

impl<'a> Rows<'a> {
    /// `count` adjacent rows of `len` bytes, from the start of `bytes`.
    pub fn adjacent(bytes: &'a [u8], len: usize, count: usize) -> Self {
        Self { source: Source::new(bytes), start: 0, len, stride: len, count, is_cold: false }
    }

    #[inline(always)]
    pub(crate) fn steps(self) -> Strided {
        Strided { len: self.count, step: self.stride as isize }
    }

    #[inline(always)]
    pub(crate) fn row(self, index: usize) -> &'a [u8] {
        self.source.bytes(self.start + index * self.stride, self.len)
    }
}

/// One byte for each row: `miss` if no element of the row matches, and otherwise its opposite.
#[derive(Debug)]
pub struct Results<'a> {
    bytes: Bytes<'a>,
    miss: u8,
}

#[derive(Debug)]
enum Bytes<'a> {
    Fresh(&'a mut Out),
    Earlier(&'a mut [u8]),
}

impl<'a> Results<'a> {
    /// Results that replace whatever `out` holds. `miss` is 0 or 1.
    pub fn fresh(out: &'a mut Out, miss: u8) -> Self {
        Self { bytes: Bytes::Fresh(out), miss }
    }

    /// Results that add their matches to `earlier` ones.
    pub fn merged(earlier: &'a mut [u8], miss: u8) -> Self {
        Self { bytes: Bytes::Earlier(earlier), miss }
    }

    /// The results from `first` on.
    #[inline(always)]
    pub fn tail(&mut self, first: usize) -> Results<'_> {
        let bytes = match &mut self.bytes {
            Bytes::Fresh(out) => Bytes::Fresh(&mut out[first..]),
            Bytes::Earlier(bytes) => Bytes::Earlier(&mut bytes[first..]),
        };
        Results { bytes, miss: self.miss }
    }

    /// The `len` results from `first` on. A constant length lets the compiler drop later checks.
    #[inline(always)]
    pub(crate) fn part(&mut self, first: usize, len: usize) -> Results<'_> {
        let bytes = match &mut self.bytes {
            Bytes::Fresh(out) => Bytes::Fresh(&mut out[first..][..len]),
            Bytes::Earlier(bytes) => Bytes::Earlier(&mut bytes[first..][..len]),
        };
        Results { bytes, miss: self.miss }
    }

    #[inline(always)]
    pub(crate) fn miss(&self) -> u8 {
        self.miss
    }

    #[inline(always)]
    pub(crate) fn earlier(&self) -> Option<&[u8]> {
        if let Bytes::Earlier(bytes) = &self.bytes { Some(bytes) } else { None }
    }

    #[inline(always)]
    pub(crate) fn out(&mut self) -> &mut Out {
        match &mut self.bytes {
            Bytes::Fresh(out) => out,
            Bytes::Earlier(bytes) => Out::new(bytes),
        }
    }
}
