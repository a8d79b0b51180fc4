//! Many small pieces of a span, behind one bounds check.
//!
//! Checking a piece of one vector costs as much as moving it. Every piece here lies at a position
//! plus an offset, so checking the lowest and the highest vouches for them all.

use core::marker::PhantomData;
use core::slice;

use super::{Source, Target, check};
use crate::{Axis, Nest, Transfer};

/// How far some offsets reach before zero and after it. Sums saturate, and then fail any check.
#[derive(Clone, Copy, Default)]
pub(crate) struct Reach {
    before: usize,
    after: usize,
}

impl Reach {
    #[inline(always)]
    fn plus(self, other: Self) -> Self {
        Self {
            before: self.before.saturating_add(other.before),
            after: self.after.saturating_add(other.after),
        }
    }

    /// Panics unless `len` bytes at every offset from `at` lie in a span of `span` bytes.
    #[inline(always)]
    fn check(self, at: usize, len: usize, span: usize) {
        let whole = self.before.saturating_add(self.after).saturating_add(len);
        // If `at` is too low, the start wraps round to more than any span holds.
        check(at.wrapping_sub(self.before), whole, span);
    }
}

/// A list of byte offsets.
///
/// # Safety
///
/// [`get`](Self::get) panics or returns an offset within [`reach`](Self::reach).
pub(crate) unsafe trait Offsets: Copy {
    type Index;

    fn reach(self) -> Reach;
    fn get(self, index: Self::Index) -> isize;
}

/// The first `len` multiples of `step`, from zero.
#[derive(Clone, Copy)]
pub(crate) struct Steps {
    pub len: usize,
    pub step: isize,
}

impl Steps {
    /// Zero alone.
    pub(crate) const ONE: Self = Self { len: 1, step: 0 };
}

impl Axis {
    #[inline(always)]
    pub(crate) fn source_steps(self) -> Steps {
        Steps { len: self.len, step: self.source }
    }

    #[inline(always)]
    pub(crate) fn target_steps(self) -> Steps {
        Steps { len: self.len, step: self.target }
    }
}

// SAFETY: an index below `len` gives an offset from zero to the last, which is the reach.
unsafe impl Offsets for Steps {
    type Index = usize;

    #[inline(always)]
    fn reach(self) -> Reach {
        let far = self.len.saturating_sub(1).saturating_mul(self.step.unsigned_abs());
        if self.step < 0 {
            Reach { before: far, after: 0 }
        } else {
            Reach { before: 0, after: far }
        }
    }

    #[inline(always)]
    fn get(self, index: usize) -> isize {
        assert!(index < self.len, "a step past the last");
        self.step.wrapping_mul(index as isize)
    }
}

// SAFETY: the reach covers the least entry and the greatest, and a shared slice cannot change.
unsafe impl Offsets for &[isize] {
    type Index = usize;

    #[inline(always)]
    fn reach(self) -> Reach {
        let (low, high) = self.iter().fold((0, 0), |(low, high), &at| (at.min(low), at.max(high)));
        Reach { before: low.unsigned_abs(), after: high.unsigned_abs() }
    }

    #[inline(always)]
    fn get(self, index: usize) -> isize {
        self[index]
    }
}

// SAFETY: as for a slice.
unsafe impl<const N: usize> Offsets for [isize; N] {
    type Index = usize;

    #[inline(always)]
    fn reach(self) -> Reach {
        self.as_slice().reach()
    }

    #[inline(always)]
    fn get(self, index: usize) -> isize {
        self[index]
    }
}

// SAFETY: a sum of two offsets lies within the sum of their reaches.
unsafe impl<A: Offsets, B: Offsets> Offsets for (A, B) {
    type Index = (A::Index, B::Index);

    #[inline(always)]
    fn reach(self) -> Reach {
        self.0.reach().plus(self.1.reach())
    }

    #[inline(always)]
    fn get(self, (a, b): Self::Index) -> isize {
        self.0.get(a).wrapping_add(self.1.get(b))
    }
}

/// Pieces of `len` bytes to read, one at each offset. All lie inside a [`Source`].
#[derive(Clone, Copy)]
pub(crate) struct Reads<'a, O> {
    position: *const u8,
    offsets: O,
    len: usize,
    borrow: PhantomData<Source<'a>>,
}

/// Pieces of `len` bytes to write, one at each offset. All lie inside a [`Target`].
pub(crate) struct Writes<'a, O> {
    position: *mut u8,
    offsets: O,
    len: usize,
    borrow: PhantomData<Target<'a>>,
}

impl<'a, O: Offsets> Reads<'a, O> {
    #[inline(always)]
    pub(crate) fn get(self, index: O::Index) -> &'a [u8] {
        let start = self.position.wrapping_offset(self.offsets.get(index));
        // SAFETY: the piece is inside the span, whose constructor vouches for it.
        unsafe { slice::from_raw_parts(start, self.len) }
    }
}

impl<O: Offsets> Writes<'_, O> {
    #[inline(always)]
    pub(crate) fn get(&mut self, index: O::Index) -> &mut [u8] {
        let start = self.position.wrapping_offset(self.offsets.get(index));
        // SAFETY: the piece is inside the span, whose constructor vouches for it. Pieces may
        // overlap, but only one is borrowed at a time.
        unsafe { slice::from_raw_parts_mut(start, self.len) }
    }
}

impl<'a, A: Offsets, B: Offsets> Reads<'a, (A, B)> {
    /// The pieces whose first index is `index`.
    #[inline(always)]
    pub(crate) fn at(self, index: A::Index) -> Reads<'a, B> {
        let position = self.position.wrapping_offset(self.offsets.0.get(index));
        Reads { position, offsets: self.offsets.1, len: self.len, borrow: PhantomData }
    }
}

impl<A: Offsets, B: Offsets> Writes<'_, (A, B)> {
    /// The pieces whose first index is `index`.
    #[inline(always)]
    pub(crate) fn at(&mut self, index: A::Index) -> Writes<'_, B> {
        let position = self.position.wrapping_offset(self.offsets.0.get(index));
        Writes { position, offsets: self.offsets.1, len: self.len, borrow: PhantomData }
    }
}

impl Reads<'_, &[isize]> {
    /// The `count` pieces from `first` on.
    #[inline(always)]
    pub(crate) fn part(self, first: usize, count: usize) -> Self {
        Self { offsets: &self.offsets[first..][..count], ..self }
    }
}

impl<'t> Writes<'_, &'t [isize]> {
    /// The `count` pieces from `first` on.
    #[inline(always)]
    pub(crate) fn part(&mut self, first: usize, count: usize) -> Writes<'_, &'t [isize]> {
        Writes { offsets: &self.offsets[first..][..count], ..*self }
    }
}

impl<'a> Source<'a> {
    /// The `len` bytes at each of the `offsets` from `at`. Panics if any reach outside.
    #[inline(always)]
    pub(crate) fn pieces<O: Offsets>(self, at: usize, offsets: O, len: usize) -> Reads<'a, O> {
        offsets.reach().check(at, len, self.len);
        Reads { position: self.start.wrapping_add(at), offsets, len, borrow: PhantomData }
    }
}

impl Transfer<'_> {
    /// Calls `visit` at each position with the pieces to read and to write there, each given as
    /// offsets and a length. Panics first if any of them reach outside.
    #[inline(always)]
    pub(crate) fn for_each<R: Offsets, W: Offsets>(
        self,
        (reads, read_len): (R, usize),
        (writes, write_len): (W, usize),
        mut visit: impl FnMut(Reads<'_, R>, Writes<'_, W>),
    ) {
        let Self { source, target, nest, .. } = self;
        let [in_source, in_target] = reach_of(nest);
        in_source.plus(reads.reach()).check(nest.source, read_len, source.len);
        in_target.plus(writes.reach()).check(nest.target, write_len, target.len);
        nest.for_each(
            #[inline(always)]
            |from, to| {
                let (from, to) = (source.start.wrapping_add(from), target.start.wrapping_add(to));
                visit(
                    Reads { position: from, offsets: reads, len: read_len, borrow: PhantomData },
                    Writes { position: to, offsets: writes, len: write_len, borrow: PhantomData },
                );
            },
        );
    }
}

/// How far the positions reach from the first, in the source and in the target.
fn reach_of(nest: Nest<'_>) -> [Reach; 2] {
    nest.axes.iter().fold([Reach::default(); 2], |[source, target], axis| {
        [source.plus(axis.source_steps().reach()), target.plus(axis.target_steps().reach())]
    })
}

#[cfg(test)]
mod tests {
    use std::panic::catch_unwind;

    use super::*;
    use crate::Stores;

    /// Whether a transfer within 40 bytes is accepted, with `axis` and `offsets` on one side.
    fn accepts(
        start: usize,
        (len, step): (usize, isize),
        offsets: &[isize],
        writing: bool,
    ) -> bool {
        catch_unwind(|| {
            let (source, target) = if writing { (0, step) } else { (step, 0) };
            let axes = &[Axis::ONCE, Axis::ONCE, Axis { len, source, target }];
            let (source, target) = if writing { (0, start) } else { (start, 0) };
            let (reads, writes) = if writing { (&[0][..], offsets) } else { (offsets, &[0][..]) };
            let mut out = [0; 40];
            let transfer = Transfer {
                source: Source::new(&[0; 40]),
                target: Target::new(&mut out),
                nest: Nest { source, target, axes },
                stores: Stores::Cached,
            };
            transfer.for_each((reads, 4), (writes, 4), |_, _| {});
        })
        .is_ok()
    }

    #[test]
    fn pieces_may_touch_each_end_of_a_span_but_not_pass_it() {
        for writing in [false, true] {
            assert!(accepts(6, (3, 10), &[-6, 10], writing));
            assert!(!accepts(6, (3, 10), &[-7, 10], writing));
            assert!(!accepts(6, (3, 10), &[-6, 11], writing));
            assert!(accepts(36, (4, -12), &[0], writing));
            assert!(!accepts(35, (4, -12), &[0], writing));
            assert!(!accepts(37, (4, -12), &[0], writing));
        }
    }

    #[test]
    fn offsets_that_wrap_round_are_refused() {
        for writing in [false, true] {
            assert!(!accepts(0, (5, 1 << (isize::BITS - 2)), &[0], writing));
            assert!(!accepts(0, (2, isize::MIN), &[isize::MIN], writing));
            assert!(!accepts(usize::MAX, (1, 0), &[1], writing));
        }
    }
}
