//! Loop nests that can be simplified and cut into tiles.

use laneops_simd::{Axis, MAX_AXES, Nest};

use crate::tensor::Layout;

/// An owned [`Nest`]: loops over a source and a target, innermost first. None is empty.
#[derive(Clone, Debug)]
pub(crate) struct Walk {
    pub source: usize,
    pub target: usize,
    rank: usize,
    axes: [Axis; MAX_AXES],
}

pub(super) fn source_step(axis: &Axis) -> isize {
    axis.source
}

pub(super) fn target_step(axis: &Axis) -> isize {
    axis.target
}

impl Walk {
    /// A single position.
    #[inline]
    pub(crate) fn at(source: usize, target: usize) -> Self {
        Self { source, target, rank: 0, axes: [Axis::default(); MAX_AXES] }
    }

    /// Reads the elements of `layout` in logical order. The target stays in place.
    pub(crate) fn reading(layout: &Layout) -> Self {
        let mut walk = Self::at(layout.origin, 0);
        layout.steps().rev().for_each(|(len, source)| walk.push(len, source, 0));
        walk
    }

    /// Writes the elements of `layout` in logical order. The source stays in place.
    pub(crate) fn writing(layout: &Layout) -> Self {
        Self::reading(layout).swapped()
    }

    /// Adds a loop around the others, unless it has one turn.
    #[inline]
    pub(crate) fn push(&mut self, len: usize, source: isize, target: isize) {
        if len != 1 {
            self.axes[self.rank] = Axis { len, source, target };
            self.rank += 1;
        }
    }

    pub(super) fn extend(&mut self, axes: &[Axis]) {
        axes.iter().for_each(|axis| self.push(axis.len, axis.source, axis.target));
    }

    pub(super) fn remove(&mut self, index: usize) -> Axis {
        let axis = self.axes[index];
        self.axes.copy_within(index + 1..self.rank, index);
        self.rank -= 1;
        axis
    }

    #[inline]
    pub(super) fn axes(&self) -> &[Axis] {
        &self.axes[..self.rank]
    }

    pub(super) fn axes_mut(&mut self) -> &mut [Axis] {
        &mut self.axes[..self.rank]
    }

    /// The loop at `index`, or one of a single turn past the last.
    pub(super) fn axis(&self, index: usize) -> Axis {
        self.axes().get(index).copied().unwrap_or(Axis::ONCE)
    }

    #[inline]
    pub(super) fn nest(&self) -> Nest<'_> {
        self.outer(0)
    }

    /// All but the `inner` innermost loops.
    #[inline]
    pub(super) fn outer(&self, inner: usize) -> Nest<'_> {
        Nest {
            source: self.source,
            target: self.target,
            axes: self.axes().get(inner..).unwrap_or_default(),
        }
    }

    /// The number of positions.
    pub(super) fn count(&self) -> usize {
        self.axes().iter().map(|axis| axis.len).product()
    }

    /// The walk from target to source.
    pub(super) fn swapped(mut self) -> Self {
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
    pub(super) fn unpacking(self, size: usize) -> Self {
        self.swapped().packing(size).swapped()
    }

    /// Whether the target positions are adjacent pieces of `size` bytes, in order.
    pub(super) fn packs(&self, mut size: usize) -> bool {
        self.axes().iter().all(|axis| {
            let adjacent = axis.target == size as isize;
            size *= axis.len;
            adjacent
        })
    }

    /// Moves the start by some turns of `axis`.
    pub(super) fn advance(&mut self, axis: Axis, turns: usize) {
        self.source = self.source.wrapping_add_signed(axis.source * turns as isize);
        self.target = self.target.wrapping_add_signed(axis.target * turns as isize);
    }

    /// Visits the same pairs, with the fewest loops, so that `stride` ascends from zero or more.
    pub(super) fn sort_by(&mut self, stride: impl Fn(&Axis) -> isize) {
        for index in 0..self.rank {
            let axis = self.axes[index];
            if stride(&axis) < 0 {
                self.advance(axis, axis.len - 1);
                self.axes[index] =
                    Axis { len: axis.len, source: -axis.source, target: -axis.target };
            }
        }
        self.axes_mut().sort_unstable_by_key(stride);
        let mut last = 0;
        for index in 1..self.rank {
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
        self.rank = self.rank.min(last + 1);
    }

    /// Takes out the innermost loop if it is adjacent on both sides, and returns the bytes that
    /// can then be copied at each position.
    pub(super) fn take_run(&mut self, size: usize) -> usize {
        let inner = self.axis(0);
        if inner.source == size as isize && inner.target == size as isize {
            size * self.remove(0).len
        } else {
            size
        }
    }

    /// Cuts the walk into consecutive tiles of at most `most` positions.
    pub(super) fn tiles(&self, most: usize) -> impl ExactSizeIterator<Item = Walk> + Send {
        let (mut cut, mut room) = (0, most.max(1));
        while cut < self.rank && self.axes[cut].len <= room {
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
        (0..parts * outer.iter().map(|axis| axis.len).product::<usize>()).map(move |index| {
            let mut tile = Self { rank: cut, ..self.clone() };
            let (first, mut rest) = (index % parts * part, index / parts);
            tile.push(part.min(axis.len - first), axis.source, axis.target);
            tile.advance(axis, first);
            for &axis in outer {
                tile.advance(axis, rest % axis.len);
                rest /= axis.len;
            }
            tile
        })
    }

    /// Like [`tiles`](Self::tiles), each with the number of positions before it.
    pub(super) fn numbered_tiles(&self, most: usize) -> impl Iterator<Item = (usize, Walk)> + Send {
        self.tiles(most)
            .scan(0, |next, tile| Some((std::mem::replace(next, *next + tile.count()), tile)))
    }
}
