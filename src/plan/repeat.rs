//! Repeats with a count for each slice. The kernels want counts, items and output all adjacent.

use laneops_simd::Axis;

use super::NestBuf;

/// Larger slices repay a copy of their own each.
const SMALL_SLICE: usize = 256;

/// The loops of a repeat.
#[derive(Debug)]
pub(crate) struct Slices {
    /// Goes from slice to slice in the source.
    pub items: NestBuf,
    /// Goes through one slice on both sides, in the target's order.
    pub slice: NestBuf,
    /// The bytes from one copy of a slice to the next in the target.
    pub step: isize,
    /// The sum of the counts.
    pub total: usize,
    /// The bytes in an element.
    pub size: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Strategy {
    /// The tensors are adjacent `rows` of items of `run` bytes, which kernels take as they are.
    Expand { rows: usize, run: usize },
    /// The counts are turned into indices once, and those are gathered from every row.
    Gather,
    /// Small slices pass through scratch memory.
    Staged,
    /// Each slice is a broadcast copy.
    Copies,
}

impl Slices {
    pub(crate) fn strategy(&self, counts_are_adjacent: bool) -> Strategy {
        let (mut rows, len) = (self.slice.clone(), self.items.count());
        let run = rows.take_run(self.size);
        let dense = self.items.clone().swapped().packs(run)
            && (self.step == run as isize || self.total == 1);
        let adjacent = |len: usize, total: usize| Axis {
            len: rows.axis(0).len,
            source: (len * run) as isize,
            target: (total * run) as isize,
        };
        let rows_are_adjacent =
            rows.axes().is_empty() || rows.axes() == [adjacent(len, self.total)];
        // Expanding reads every count again for each row, which is a waste where most are zero.
        let is_sparse = rows.count() > 1 && self.total < len;
        if dense && rows_are_adjacent && counts_are_adjacent && !is_sparse {
            Strategy::Expand { rows: rows.count(), run }
        } else if self.slice.count() * self.size <= SMALL_SLICE && !is_sparse {
            Strategy::Staged
        } else if self.total > 16 && self.step.abs() < rows.axis(0).target
            || self.slice.count() * self.size <= SMALL_SLICE
        {
            Strategy::Gather
        } else {
            Strategy::Copies
        }
    }
}
