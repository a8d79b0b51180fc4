//! Reductions to a truth value.
//!
//! The results are cut into *tiles*, and what is reduced into *steps*. A *row* is the adjacent
//! elements that share a result: the innermost loop if that is reduced, or else a single element.

use laneops_simd::{Axis, BLOCK, Capabilities, MAX_VECTOR};

use super::cache::Cached;
use super::{NestBuf, source_step};

/// The most results in a tile.
pub(crate) const MAX_RESULTS: usize = 8192;

/// The input that a step reads, before a look at whether all results are decided.
pub(crate) const STEP_BYTES: usize = 256 << 10;

pub(crate) const FOLD_BYTES: usize = 8192;
pub(crate) const STAGE_BYTES: usize = 16 << 10;

/// Rows of this many bytes are scanned as fast on their own as folded.
const LONG_ROW: usize = 512;

/// A scan of columns reads this many rows at once, at the most. More would crowd a cache's set.
const FEW_ROWS: usize = 8;

/// A kernel call that reads fewer bytes costs more than copying them next to others.
const SMALL_CALL: usize = 64;

// The tag comes first and the first variant's is zero, as `Cached::BLANK` needs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u8)]
pub(crate) enum Strategy {
    /// Scans each row.
    Scan,
    /// Short rows lie side by side, and so do further reduced copies of them. ORs those together,
    /// then scans the rows of the result.
    Fold,
    /// Likewise for single elements in a few long rows, which are ORed in registers.
    Columns,
    /// The pieces are small and scattered, so they are copied together first.
    Staged { rows_inside: bool },
}

#[derive(Debug)]
pub(crate) struct ReducePlan {
    /// The loops over the results. Its offsets count from those of the call.
    pub kept: NestBuf,
    /// The loops over what is behind one result.
    pub reduced: NestBuf,
    /// The kept loops that stay in place in the source. They are read once, and copied afterwards.
    pub spread: NestBuf,
    pub strategy: Strategy,
    /// The bytes in an element.
    pub size: usize,
    /// The elements in a row.
    row: usize,
}

impl Cached for ReducePlan {
    const BLANK: Self = Self {
        kept: NestBuf::at(0, 0),
        reduced: NestBuf::at(0, 0),
        spread: NestBuf::at(0, 0),
        strategy: Strategy::Scan,
        size: 0,
        row: 0,
    };
}

/// A tile and a step as the kernels see them.
#[derive(Clone, Copy)]
pub(crate) struct Geometry<'a> {
    pub row_bytes: usize,
    /// The innermost kept loop.
    pub across: Axis,
    /// The reduced loops outside the row.
    pub down: &'a [Axis],
}

impl<'a> Geometry<'a> {
    pub(crate) fn new(size: usize, kept: &NestBuf, reduced: &'a NestBuf) -> Self {
        let has_row = reduced.axis(0).source == size as isize;
        let row_bytes = if has_row { reduced.axis(0).len * size } else { size };
        let across = kept
            .axes()
            .first()
            .copied()
            .unwrap_or(Axis { source: row_bytes as isize, ..Axis::ONCE });
        Self { row_bytes, across, down: reduced.outer(has_row.into()).axes }
    }

    fn rows_adjacent(&self) -> bool {
        self.across.source == self.row_bytes as isize
    }

    /// Whether the kernel for columns takes these elements of `size` bytes.
    pub(crate) fn has_short_columns(&self, size: usize, capabilities: Capabilities) -> bool {
        matches!(self.down, [down] if down.len <= FEW_ROWS)
            && self.row_bytes == size
            && self.rows_adjacent()
            && self.across.len >= 4 * MAX_VECTOR
            && usize::from(capabilities.vector_bytes) >= BLOCK
    }

    /// Whether the fold kernel takes these rows.
    pub(crate) fn folds(&self, capabilities: Capabilities) -> bool {
        let len = self.across.len * self.row_bytes;
        let vector = usize::from(capabilities.vector_bytes).min(2 * BLOCK);
        let foldable = |down: &Axis| len >= vector || down.source == len as isize;
        self.rows_adjacent() && self.row_bytes < LONG_ROW && self.down.first().is_some_and(foldable)
    }
}

impl ReducePlan {
    /// A loop of `axes` is reduced if it stays in place in the target.
    pub(crate) fn new(axes: &[Axis], size: usize, capabilities: Capabilities) -> Self {
        let Self { mut kept, mut reduced, mut spread, .. } = Self::BLANK;
        for &axis in axes {
            match (axis.source, axis.target) {
                (0, 0) => {}
                (_, 0) => reduced.extend(&[axis]),
                (0, _) => spread.extend(&[axis]),
                _ => kept.extend(&[axis]),
            }
        }
        reduced.sort_by(source_step);
        kept.source = std::mem::take(&mut reduced.source);
        kept.sort_by(source_step);

        let geometry = Geometry::new(size, &kept, &reduced);
        let line = geometry.across.len * geometry.row_bytes;
        let (strategy, call_bytes) = if geometry.has_short_columns(size, capabilities) {
            (Strategy::Columns, line)
        } else if geometry.folds(capabilities) {
            (Strategy::Fold, line * geometry.down[0].len * kept.axis(1).len)
        } else if geometry.rows_adjacent() || geometry.row_bytes >= BLOCK {
            (Strategy::Scan, line)
        } else {
            (Strategy::Scan, 0)
        };
        let scattered =
            call_bytes < SMALL_CALL && kept.count() * reduced.count() * size >= 4 * SMALL_CALL;
        let rows_inside = kept.axes().is_empty() || reduced.axis(0).source < kept.axis(0).source;
        let strategy = if scattered { Strategy::Staged { rows_inside } } else { strategy };
        let row = geometry.row_bytes / size;
        Self { kept, reduced, spread, strategy, size, row }
    }

    pub(crate) fn name(&self) -> &'static str {
        match self.strategy {
            Strategy::Scan => "scan",
            Strategy::Fold => "fold",
            Strategy::Columns => "column scan",
            Strategy::Staged { .. } => "staged scan",
        }
    }

    /// Whether each result is the scan of a single row or column, and so needs no scratch memory.
    pub(crate) fn is_one_scan_each(&self) -> bool {
        self.strategy == Strategy::Columns
            || self.strategy == Strategy::Scan && self.row == self.reduced.count()
    }

    /// `wanted` is what threads would like, which is granted where tiles stay efficient.
    pub(crate) fn results_per_tile(&self, wanted: Option<usize>) -> usize {
        let (size, depth, wanted) =
            (self.size, self.reduced.count(), wanted.unwrap_or(MAX_RESULTS));
        let most = match self.strategy {
            Strategy::Scan => wanted,
            Strategy::Fold | Strategy::Columns => {
                // A batch is read in order only if one step takes all of its rows.
                let whole = (STEP_BYTES / size / depth).min(wanted);
                (FOLD_BYTES / (self.row * size)).min(whole.max(self.kept.axis(0).len))
            }
            Strategy::Staged { rows_inside: true } => STAGE_BYTES / size / depth,
            Strategy::Staged { rows_inside: false } => {
                (STAGE_BYTES / size / depth.min(8)).min(FOLD_BYTES / size)
            }
        };
        most.clamp(1, MAX_RESULTS)
    }

    /// The reduced positions in a step of about `bytes`, for a tile of `results`.
    pub(crate) fn positions_per_step(&self, results: usize, bytes: usize) -> usize {
        let elements = bytes / self.size;
        match self.strategy {
            Strategy::Scan => (elements / results).max(self.row.min(elements)),
            Strategy::Fold | Strategy::Columns => (elements / results).max(self.row),
            Strategy::Staged { .. } => STAGE_BYTES / self.size / results,
        }
    }

    /// The bytes that folding a tile of `results` takes.
    pub(crate) fn fold_bytes(&self, results: usize) -> usize {
        match self.strategy {
            Strategy::Scan => 0,
            Strategy::Fold | Strategy::Columns => (results * self.row * self.size).min(FOLD_BYTES),
            Strategy::Staged { .. } => FOLD_BYTES,
        }
    }
}
