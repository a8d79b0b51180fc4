//! Picks the kernels for one step of a reduction.
//!
//! A *row* is the adjacent elements that share a result: the innermost loop if that is reduced, or
//! else a single element.

use laneops_simd::{Axis, FOLD_SLACK, Kernels, LANE, Marks, Nest, Probe, Rows, Source, Target};

use super::copy::copy_piece;
use super::{Scratch, Walk};

/// The most results in a tile.
pub(super) const MAX_MARKS: usize = 8192;

/// The input that a step reads between two looks at the marks.
pub(super) const STEP_BYTES: usize = 256 << 10;

const FOLD_BYTES: usize = 8192;
const STAGE_BYTES: usize = 16 << 10;

/// Rows of this many bytes are searched as fast on their own as folded.
const LONG_ROW: usize = 512;

/// A kernel call that reads fewer bytes costs more than copying them next to others.
const SMALL_CALL: usize = 64;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Method {
    /// Search each row.
    Rows,
    /// Short rows lie side by side, and so do further reduced copies of them: OR those together,
    /// then search the rows of the result.
    Fold,
    /// The pieces are small and scattered: copy them together first.
    Stage { rows_inside: bool },
}

#[derive(Clone, Copy)]
pub(super) struct Search<'a> {
    pub kernels: &'a dyn Kernels,
    probe: &'a Probe,
    source: Source<'a>,
    method: Method,
    /// The elements in a row.
    row: usize,
    /// The elements behind each result.
    depth: usize,
    /// The results along the innermost kept loop.
    across: usize,
}

/// A tile and a step as the kernels see them.
struct Geometry<'a> {
    row_bytes: usize,
    /// The innermost kept loop.
    across: Axis,
    /// The reduced loops outside the row.
    down: &'a [Axis],
}

impl<'a> Geometry<'a> {
    fn new(size: usize, kept: &Walk, reduced: &'a Walk) -> Self {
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

    /// Whether the fold kernel takes these rows.
    fn folds(&self, kernels: &dyn Kernels) -> bool {
        let len = self.across.len * self.row_bytes;
        let foldable = |down: &Axis| len >= kernels.vector_bytes() || down.source == len as isize;
        self.rows_adjacent() && self.row_bytes < LONG_ROW && self.down.first().is_some_and(foldable)
    }
}

impl<'a> Search<'a> {
    /// Both walks are sorted by source.
    pub(super) fn new(
        kernels: &'a dyn Kernels,
        probe: &'a Probe,
        source: Source<'a>,
        kept: &Walk,
        reduced: &Walk,
    ) -> Self {
        let size = probe.width.bytes();
        let geometry = Geometry::new(size, kept, reduced);
        let line = geometry.across.len * geometry.row_bytes;
        let (method, call_bytes) = if geometry.folds(kernels) {
            (Method::Fold, line * geometry.down[0].len * kept.axis(1).len)
        } else if geometry.rows_adjacent() || geometry.row_bytes >= LANE {
            (Method::Rows, line)
        } else {
            (Method::Rows, 0)
        };
        let depth = reduced.count();
        let scattered = call_bytes < SMALL_CALL && kept.count() * depth * size >= 4 * SMALL_CALL;
        let rows_inside = kept.axes().is_empty() || reduced.axis(0).source < kept.axis(0).source;
        let method = if scattered { Method::Stage { rows_inside } } else { method };
        Self {
            kernels,
            probe,
            source,
            method,
            row: geometry.row_bytes / size,
            depth,
            across: geometry.across.len,
        }
    }

    /// Whether each result is the search of a single row.
    pub(super) fn is_one_row_each(&self) -> bool {
        self.method == Method::Rows && self.row == self.depth
    }

    /// `wanted` is what threads would like, which is granted where tiles stay efficient.
    pub(super) fn marks_per_tile(&self, wanted: Option<usize>) -> usize {
        let size = self.probe.width.bytes();
        let most = match self.method {
            Method::Rows => wanted.unwrap_or(MAX_MARKS),
            Method::Fold => {
                // A batch is read in order only if one step takes all the rows of its turns.
                let whole_turns = (STEP_BYTES / size / self.depth).min(wanted.unwrap_or(MAX_MARKS));
                (FOLD_BYTES / (self.row * size)).min(whole_turns.max(self.across))
            }
            Method::Stage { rows_inside: true } => STAGE_BYTES / size / self.depth,
            Method::Stage { rows_inside: false } => {
                (STAGE_BYTES / size / self.depth.min(8)).min(FOLD_BYTES / size)
            }
        };
        most.clamp(1, MAX_MARKS)
    }

    /// The reduced positions in a step of about `bytes`, for a tile of `marks`.
    pub(super) fn positions_per_step(&self, marks: usize, bytes: usize) -> usize {
        let size = self.probe.width.bytes();
        match self.method {
            Method::Rows => (bytes / size / marks).max(self.row.min(bytes / size)),
            Method::Fold => (bytes / size / marks).max(self.row),
            Method::Stage { .. } => STAGE_BYTES / size / marks,
        }
    }

    /// Lends `work` the memory in which to fold tiles of up to `marks`. Clearing more than that
    /// would cost a small call as much as its search.
    #[inline]
    pub(super) fn with_scratch(&self, marks: usize, work: impl FnOnce(&mut [u8])) {
        const SMALL: usize = 1024;
        let (mut small, mut large);
        work(match self.method {
            Method::Rows => &mut [],
            Method::Fold if marks * self.row * self.probe.width.bytes() <= SMALL => {
                small = Scratch::<{ SMALL + FOLD_SLACK }>::ZEROED;
                &mut small.0
            }
            _ => {
                large = Scratch::<{ FOLD_BYTES + FOLD_SLACK }>::ZEROED;
                &mut large.0
            }
        });
    }

    /// Marks the results of `tile` for which `step` holds a hit.
    pub(super) fn mark(&self, tile: &Walk, step: &Walk, marks: Marks<'_>, folded: &mut [u8]) {
        match self.method {
            Method::Stage { rows_inside } => self.stage(tile, step, rows_inside, marks, folded),
            _ => self.search(self.source, tile, step, marks, folded),
        }
    }

    fn stage(
        &self,
        tile: &Walk,
        step: &Walk,
        rows_inside: bool,
        marks: Marks<'_>,
        folded: &mut [u8],
    ) {
        let size = self.probe.width.bytes();
        let (inner, outer) = if rows_inside { (step, tile) } else { (tile, step) };
        let mut both = Walk::at(tile.source + step.source, 0);
        both.extend(inner.axes());
        both.extend(outer.axes());
        let mut staged = Scratch::<STAGE_BYTES>::ZEROED;
        copy_piece(self.kernels, self.source, Target::new(&mut staged.0), both.packing(size), size);

        let (mut within, mut between) = (Walk::at(0, 0), Walk::at(0, 0));
        within.push(inner.count(), size as isize, 0);
        between.push(outer.count(), (inner.count() * size) as isize, 0);
        let (step, tile) = if rows_inside { (within, between) } else { (between, within) };
        self.search(Source::new(&staged.0), &tile, &step, marks, folded);
    }

    fn search(
        &self,
        source: Source<'_>,
        tile: &Walk,
        step: &Walk,
        marks: Marks<'_>,
        folded: &mut [u8],
    ) {
        let geometry = Geometry::new(self.probe.width.bytes(), tile, step);
        let Geometry { row_bytes, across, down } = geometry;
        let (Marks { bytes, miss, mut merge }, start) = (marks, tile.source + step.source);
        if geometry.folds(self.kernels) && bytes.len() * row_bytes + FOLD_SLACK <= folded.len() {
            let (len, batch) = (across.len * row_bytes, tile.axis(1));
            Nest { source: start, target: 0, axes: &down[1..] }.for_each(|start, _| {
                let mut to = 0;
                Nest { source: start, ..tile.outer(2) }.for_each(|start, _| {
                    let rows = Rows {
                        source,
                        start,
                        len,
                        stride: down[0].source as usize,
                        count: down[0].len,
                    };
                    self.kernels.fold_rows(self.probe, rows, batch, &mut folded[to..]);
                    to += batch.len * len;
                });
                let rows = Rows::adjacent(folded, row_bytes, bytes.len());
                self.kernels.find_in_rows(
                    &Probe::nonzero(self.probe.width),
                    rows,
                    Marks { bytes, miss, merge },
                );
                merge = true;
            });
        } else {
            Nest { source: start, target: 0, axes: down }.for_each(|start, _| {
                let mut to = 0;
                Nest { source: start, ..tile.outer(1) }.for_each(|start, _| {
                    let rows = Rows {
                        source,
                        start,
                        len: row_bytes,
                        stride: across.source as usize,
                        count: across.len,
                    };
                    self.kernels.find_in_rows(
                        self.probe,
                        rows,
                        Marks { bytes: &mut bytes[to..], miss, merge },
                    );
                    to += across.len;
                });
                merge = true;
            });
        }
    }
}
