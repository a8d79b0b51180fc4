//! Loop nests that can be simplified and cut into tiles.

use arrayvec::ArrayVec;
use laneops_simd::{Axis, MAX_AXES, Nest};

use crate::tensor::Layout;

/// An owned [`Nest`]: loops over a source and a target, innermost first. None is empty.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct NestBuf {
    pub source: usize,
    pub target: usize,
    axes: ArrayVec<Axis, MAX_AXES>,
}

pub(crate) fn source_step(axis: &Axis) -> isize {
    axis.source
}

pub(crate) fn target_step(axis: &Axis) -> isize {
    axis.target
}

impl NestBuf {
    /// A single position.
    #[inline]
    pub(crate) const fn at(source: usize, target: usize) -> Self {
        Self { source, target, axes: ArrayVec::new_const() }
    }

    /// Reads the elements of `layout` in logical order. The target stays in place.
    pub(crate) fn reading(layout: &Layout) -> Self {
        let mut nest = Self::at(layout.origin, 0);
        layout.steps().rev().for_each(|(len, source)| nest.push(len, source, 0));
        nest
    }

    /// Writes the elements of `layout` in logical order. The source stays in place.
    pub(crate) fn writing(layout: &Layout) -> Self {
        Self::reading(layout).swapped()
    }

    /// Adds a loop around the others, unless it has one iteration.
    #[inline]
    pub(crate) fn push(&mut self, len: usize, source: isize, target: isize) {
        if len != 1 {
            self.axes.push(Axis { len, source, target });
        }
    }

    pub(crate) fn extend(&mut self, axes: &[Axis]) {
        axes.iter().for_each(|axis| self.push(axis.len, axis.source, axis.target));
    }

    pub(crate) fn remove(&mut self, index: usize) -> Axis {
        self.axes.remove(index)
    }

    #[inline]
    pub(crate) fn axes(&self) -> &[Axis] {
        &self.axes
    }

    pub(crate) fn axes_mut(&mut self) -> &mut [Axis] {
        &mut self.axes
    }

    /// The loop at `index`, or one of a single iteration past the last.
    pub(crate) fn axis(&self, index: usize) -> Axis {
        self.axes().get(index).copied().unwrap_or(Axis::ONCE)
    }

    #[inline]
    pub(crate) fn as_nest(&self) -> Nest<'_> {
        self.outer(0)
    }

    /// All but the `inner` innermost loops.
    #[inline]
    pub(crate) fn outer(&self, inner: usize) -> Nest<'_> {
        Nest {
            source: self.source,
            target: self.target,
            axes: self.axes().get(inner..).unwrap_or_default(),
        }
    }

    /// The number of positions.
    pub(crate) fn count(&self) -> usize {
        self.axes().iter().map(|axis| axis.len).product()
    }

    /// The nest from target to source.
    pub(crate) fn swapped(mut self) -> Self {
        (self.source, self.target) = (self.target, self.source);
        self.axes_mut()
            .iter_mut()
            .for_each(|axis| (axis.source, axis.target) = (axis.target, axis.source));
        self
    }

    /// The same source positions, going to adjacent pieces of `size` bytes from offset zero.
    pub(crate) fn packing(mut self, mut size: usize) -> Self {
        self.target = 0;
        for axis in self.axes_mut() {
            axis.target = size as isize;
            size *= axis.len;
        }
        self
    }

    /// The same target positions, coming from adjacent pieces of `size` bytes from offset zero.
    pub(crate) fn unpacking(self, size: usize) -> Self {
        self.swapped().packing(size).swapped()
    }

    /// Whether the target positions are adjacent pieces of `size` bytes, in order.
    pub(crate) fn packs(&self, size: usize) -> bool {
        self.packed_loops(size) == self.axes.len()
    }

    /// How many of the inner loops do that.
    pub(crate) fn packed_loops(&self, mut size: usize) -> usize {
        let goes_on = |axis: &&Axis| {
            let adjacent = axis.target == size as isize;
            size *= axis.len;
            adjacent
        };
        self.axes().iter().take_while(goes_on).count()
    }

    /// Moves the start by some iterations of `axis`.
    pub(crate) fn advance(&mut self, axis: Axis, iterations: usize) {
        self.source = self.source.wrapping_add_signed(axis.source * iterations as isize);
        self.target = self.target.wrapping_add_signed(axis.target * iterations as isize);
    }

    /// Visits the same pairs, with no negative `stride` in the loops from the `first` on.
    pub(crate) fn turn_forwards(&mut self, first: usize, stride: impl Fn(&Axis) -> isize) {
        for index in first..self.axes.len() {
            let axis = self.axes[index];
            if stride(&axis) < 0 {
                self.advance(axis, axis.len - 1);
                self.axes[index] = axis.reversed();
            }
        }
    }

    /// Visits the same pairs, with the fewest loops, so that `stride` ascends from zero or more.
    pub(crate) fn sort_by(&mut self, stride: impl Fn(&Axis) -> isize) {
        self.turn_forwards(0, &stride);
        self.axes_mut().sort_unstable_by_key(stride);
        let mut last = 0;
        for index in 1..self.axes.len() {
            let (inner, axis) = (self.axes[last], self.axes[index]);
            let continues =
                |inner_step: isize, step| inner_step.checked_mul(inner.len as isize) == Some(step);
            if continues(inner.source, axis.source) && continues(inner.target, axis.target) {
                self.axes[last].len *= axis.len;
            } else {
                last += 1;
                self.axes[last] = axis;
            }
        }
        self.axes.truncate(last + 1);
    }

    /// Takes out the innermost loop if it is adjacent on both sides, and returns the bytes that
    /// can then be copied at each position.
    pub(crate) fn take_run(&mut self, size: usize) -> usize {
        let inner = self.axis(0);
        if inner.source == size as isize && inner.target == size as isize {
            size * self.remove(0).len
        } else {
            size
        }
    }

    /// Cuts the nest into consecutive tiles of at most `most` positions.
    pub(crate) fn tiles(&self, most: usize) -> impl ExactSizeIterator<Item = NestBuf> + Send {
        let (mut cut, mut room) = (0, most.max(1));
        while cut < self.axes.len() && self.axes[cut].len <= room {
            room /= self.axes[cut].len;
            cut += 1;
        }
        let axis = self.axis(cut);
        // Even parts, so that the last is no sliver, and round ones, so that they stay aligned.
        let even = axis.len.div_ceil(axis.len.div_ceil(room));
        let part = Some(even.next_multiple_of(64))
            .filter(|&round| even > 256 && round <= room)
            .unwrap_or(even);
        let (parts, outer) = (axis.len.div_ceil(part), self.outer(cut + 1).axes);
        (0..parts * outer.iter().map(|axis| axis.len).product::<usize>()).map(
            #[inline(always)]
            move |index| {
                // A nest has room for some 500 bytes, so it is built where it ends up and not cloned.
                let mut tile = Self::at(self.source, self.target);
                tile.extend(&self.axes[..cut]);
                let (first, mut rest) = (index % parts * part, index / parts);
                tile.push(part.min(axis.len - first), axis.source, axis.target);
                tile.advance(axis, first);
                for &axis in outer {
                    tile.advance(axis, rest % axis.len);
                    rest /= axis.len;
                }
                tile
            },
        )
    }

    /// Calls `visit` with nests that cover `count` positions from the `first` on, in order.
    pub(crate) fn for_range(&self, mut first: usize, count: usize, mut visit: impl FnMut(NestBuf)) {
        let end = first + count;
        while first < end {
            let (mut part, mut rest, mut inner, mut grows) =
                (Self::at(self.source, self.target), first, 1, true);
            for &axis in self.axes() {
                let index = rest % axis.len;
                part.advance(axis, index);
                if grows {
                    let len = (axis.len - index).min((end - first) / inner);
                    part.push(len, axis.source, axis.target);
                    (inner, grows) = (inner * len, len == axis.len);
                }
                rest /= axis.len;
            }
            visit(part);
            first += inner;
        }
    }

    /// Like [`tiles`](Self::tiles), each with the number of positions before it.
    pub(crate) fn numbered_tiles(
        &self,
        most: usize,
    ) -> impl Iterator<Item = (usize, NestBuf)> + Send {
        self.tiles(most)
            .scan(0, |next, tile| Some((std::mem::replace(next, *next + tile.count()), tile)))
    }
}
