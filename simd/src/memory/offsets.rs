//! Lists of byte offsets that know how far they reach.

use core::ops::Range;

use super::check;
use crate::Axis;

/// How far some offsets reach before zero and after it. Sums saturate, and then fail any check.
#[derive(Clone, Copy, Default)]
pub(crate) struct Reach {
    before: usize,
    after: usize,
}

impl Reach {
    #[inline(always)]
    pub(super) fn plus(self, other: Self) -> Self {
        Self {
            before: self.before.saturating_add(other.before),
            after: self.after.saturating_add(other.after),
        }
    }

    /// Panics unless `len` bytes at every offset from `at` lie in a span of `span` bytes.
    #[inline(always)]
    pub(super) fn check(self, at: usize, len: usize, span: usize) {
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
pub(crate) struct Strided {
    pub len: usize,
    pub step: isize,
}

impl Strided {
    /// Zero alone.
    pub(crate) const ONE: Self = Self { len: 1, step: 0 };

    /// The same as `offsets`, if those are evenly spaced from zero.
    pub(crate) fn matching(offsets: &[isize]) -> Option<Self> {
        let &[first, step, ..] = offsets else { return None };
        // A loop that cannot stop early is one that the compiler can vectorise.
        let pairs = offsets.iter().zip(&offsets[1..]);
        let unevenness = pairs.fold(first, |bits, (a, b)| bits | (b.wrapping_sub(*a) ^ step));
        (unevenness == 0).then_some(Self { len: offsets.len(), step })
    }

    /// The same offsets in groups of `count`: by the first of a group, and then the place in it.
    #[inline(always)]
    pub(crate) fn in_groups(self, count: usize) -> (Starts, Self) {
        assert!((1..=self.len).contains(&count), "a step past the last");
        (Starts(Self { len: self.len - count + 1, ..self }), Self { len: count, ..self })
    }

    /// The offset that `index` would have, even past the last.
    #[inline(always)]
    pub(super) fn extrapolate(self, index: usize) -> isize {
        self.step.wrapping_mul(index as isize)
    }
}

impl Axis {
    #[inline(always)]
    pub(crate) fn in_source(self) -> Strided {
        Strided { len: self.len, step: self.source }
    }

    #[inline(always)]
    pub(crate) fn in_target(self) -> Strided {
        Strided { len: self.len, step: self.target }
    }
}

// SAFETY: an index below `len` gives an offset from zero to the last, which is the reach.
unsafe impl Offsets for Strided {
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
        self.extrapolate(index)
    }
}

/// Any multiple of `step`, up to the `last`, at which greater indices stop. It suits a row whose
/// last vector overlaps the one before, and needs no check.
#[derive(Clone, Copy)]
pub(crate) struct UpTo {
    pub last: usize,
    pub step: usize,
}

// SAFETY: no offset is past the last, which is the reach.
unsafe impl Offsets for UpTo {
    type Index = usize;

    #[inline(always)]
    fn reach(self) -> Reach {
        Reach { before: 0, after: self.last.saturating_mul(self.step) }
    }

    #[inline(always)]
    fn get(self, index: usize) -> isize {
        index.min(self.last).wrapping_mul(self.step) as isize
    }
}

/// The starts of the groups of adjacent offsets in a [`Strided`]. As with [`UpTo`], greater
/// indices stop at the last group, and none needs a check.
#[derive(Clone, Copy)]
pub(crate) struct Starts(Strided);

// SAFETY: there is at least one start, and no index is left past the last.
unsafe impl Offsets for Starts {
    type Index = usize;

    #[inline(always)]
    fn reach(self) -> Reach {
        self.0.reach()
    }

    #[inline(always)]
    fn get(self, index: usize) -> isize {
        self.0.extrapolate(index.min(self.0.len - 1))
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

/// Some of the 64 bytes from an offset on: byte `i` if bit `i` of the mask is set.
#[derive(Clone, Copy, Debug, Default)]
#[allow(missing_docs)]
pub struct Masked {
    pub offset: isize,
    pub mask: u64,
}

// SAFETY: as for a slice of offsets. The reach also covers every byte that a mask names.
unsafe impl Offsets for &[Masked] {
    type Index = usize;

    #[inline(always)]
    fn reach(self) -> Reach {
        let (low, high) = self.iter().fold((0, 0), |(low, high), &Masked { offset, mask }| {
            let end = offset.saturating_add(64 - mask.leading_zeros() as isize);
            (offset.min(low), end.max(high))
        });
        Reach { before: low.unsigned_abs(), after: high.unsigned_abs() }
    }

    #[inline(always)]
    fn get(self, index: usize) -> isize {
        self[index].offset
    }
}

impl Strided {
    /// The offset of the first of some `steps`, and theirs from there.
    #[inline(always)]
    pub(super) fn part(self, steps: &Range<usize>) -> (isize, Self) {
        assert!(steps.start < steps.end && steps.end <= self.len, "a step past the last");
        (self.get(steps.start), Self { len: steps.end - steps.start, ..self })
    }
}
