//! Chooses how to write an output whose rows are each made of several pieces.
//!
//! The usual way is one piece after another, each as a strided copy.

use laneops_simd::{BLOCK, Capabilities, LONG_HALF, MAX_CHANNELS};

/// The most pieces that one pass over the rows writes.
pub(crate) const MAX_JOINED: usize = 8;

/// In a row of up to this many bytes, the cache lines that pieces share are a cost to reckon with.
pub(crate) const SHORT_ROW: usize = 4096;

/// Rows of `len` adjacent items of `size` bytes, which come from this many `pieces`.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Rows {
    pub count: usize,
    pub len: usize,
    pub size: usize,
    pub pieces: usize,
}

impl Rows {
    /// Whether each piece is one column of `element` bytes, of few enough to interleave as they are.
    /// No piece is empty.
    pub(crate) fn are_stacked(self, element: usize, capabilities: Capabilities) -> bool {
        capabilities.window_bytes > 0
            && (self.len, self.size) == (self.pieces, element)
            && (2..=MAX_CHANNELS).contains(&self.pieces)
    }

    /// Whether to put each column in a plane of its own first, and then interleave the planes. That
    /// takes two passes of whole vectors, in place of a load and a store for each piece of each row.
    pub(crate) fn go_by_planes(self, capabilities: Capabilities) -> bool {
        /// The most bytes that a piece has in a row, on average.
        const SHORT_PIECE: usize = 4;
        /// With more planes, a tile has too few rows to repay its calls.
        const MOST_PLANES: usize = 32;
        /// Fewer rows do not repay a second pass.
        const FEWEST_ROWS: usize = 512;
        capabilities.window_bytes > 0
            && self.count >= FEWEST_ROWS
            && (2..=self.len).contains(&self.pieces)
            && self.len <= MOST_PLANES
            && self.len * self.size <= SHORT_PIECE * self.pieces
    }

    /// Whether there are two short pieces of one length, the first of which has this many items.
    /// Those go in order too, since their loop looks at no lengths.
    pub(crate) fn are_short_halves(self, first: usize, capabilities: Capabilities) -> bool {
        let vector = usize::from(capabilities.vector_bytes);
        (self.pieces, self.len) == (2, 2 * first)
            && vector >= BLOCK
            && (vector..LONG_HALF).contains(&(first * self.size))
    }

    /// Whether to finish each row before the next. That writes memory in order and needs no plan for
    /// each piece, but its loop must look at the length of every run. It streams only pieces of whole
    /// cache lines and starts no threads, and an output that `is_small` needs neither.
    pub(crate) fn go_in_order(self, is_small: bool) -> bool {
        /// Looking at this many lengths costs less than finding a piece's plan.
        const FEW_ROWS: usize = 16;
        let row_bytes = self.len * self.size;
        // The fewest bytes that a piece has in a row, on average. An output that fits no cache pays
        // most for a pass over it for each piece.
        let long_piece = if self.count * row_bytes < 16 << 20 { 256 } else { 32 };
        let has_long_pieces =
            (2..=MAX_JOINED).contains(&self.pieces) && row_bytes >= long_piece * self.pieces;
        match is_small {
            true => self.count <= FEW_ROWS || has_long_pieces,
            false => self.count > 1 && has_long_pieces && row_bytes <= SHORT_ROW,
        }
    }
}
