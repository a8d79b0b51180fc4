//! Many small pieces of a span, behind one bounds check.
//!
//! Checking a piece of one vector costs as much as moving it. Every piece here lies at a position
//! plus an offset, so checking the lowest and the highest vouches for them all.

mod windows;

use core::marker::PhantomData;
use core::slice;

pub(crate) use windows::{Along, Window, WindowMut};

use super::offsets::{Offsets, Reach, Strided};
use super::{Out, Source, Target};
use crate::{Nest, Transfer};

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

    /// The first `len` bytes of each piece. A constant lets the compiler drop later checks.
    #[inline(always)]
    pub(crate) fn cut_to(self, len: usize) -> Self {
        assert!(len <= self.len);
        Self { len, ..self }
    }
}

impl<O: Offsets> Writes<'_, O> {
    #[inline(always)]
    pub(crate) fn reborrow(&mut self) -> Writes<'_, O> {
        Writes { ..*self }
    }

    #[inline(always)]
    pub(crate) fn get(&mut self, index: O::Index) -> &mut Out {
        let start = self.position.wrapping_offset(self.offsets.get(index));
        // SAFETY: the piece is inside the span, whose constructor vouches for it. Pieces may
        // overlap, but only one is borrowed at a time.
        unsafe { Out::from_raw_parts(start, self.len) }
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

impl<B: Offsets> Reads<'_, (Strided, B)> {
    /// The pieces whose first index is one of the `count` from `first` on.
    #[inline(always)]
    pub(crate) fn band(self, first: usize, count: usize) -> Self {
        let (start, rows) = self.offsets.0.part(&(first..first + count));
        let position = self.position.wrapping_offset(start);
        Self { position, offsets: (rows, self.offsets.1), ..self }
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

impl<'a> Target<'a> {
    /// The `len` bytes at each of the `offsets` from `at`. Panics if any reach outside.
    #[inline(always)]
    pub(crate) fn pieces<O: Offsets>(self, at: usize, offsets: O, len: usize) -> Writes<'a, O> {
        offsets.reach().check(at, len, self.len);
        Writes { position: self.start.wrapping_add(at), offsets, len, borrow: PhantomData }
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
        [source.plus(axis.in_source().reach()), target.plus(axis.in_target().reach())]
    })
}

#[cfg(test)]
mod tests {
    use std::panic::catch_unwind;

    use super::*;
    use crate::memory::UpTo;
    use crate::{Axis, Stores};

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
    fn indices_past_the_last_stop_there() {
        let bytes: [u8; 10] = core::array::from_fn(|i| i as u8);
        let pieces = |last| Source::new(&bytes).pieces(0, UpTo { last, step: 2 }, 4);
        assert_eq!([1, 3, usize::MAX].map(|index| pieces(3).get(index)[0]), [2, 6, 6]);
        assert!([4, usize::MAX].iter().all(|&last| catch_unwind(|| pieces(last).get(0)).is_err()));
    }

    #[test]
    fn groups_past_the_last_stop_there() {
        let bytes: [u8; 10] = core::array::from_fn(|i| i as u8);
        let pairs = |len| Source::new(&bytes).pieces(8, Strided { len, step: -2 }.in_groups(2), 2);
        assert_eq!([0, 3, usize::MAX].map(|first| pairs(5).get((first, 1))[0]), [6, 0, 0]);
        assert!([1, 6].iter().all(|&len| catch_unwind(|| pairs(len).get((0, 0))).is_err()));
    }

    #[test]
    fn evenly_spaced_offsets_start_at_zero() {
        let step = |offsets: &[isize]| Strided::matching(offsets).map(|even| even.step);
        assert_eq!(step(&[0, -3, -6]), Some(-3));
        assert_eq!([&[0][..], &[0, 3, 7], &[3, 3, 3], &[3, 3, 6]].map(step), [None; 4]);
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
