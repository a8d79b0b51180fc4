//! What the kernels for max pooling take.

use core::ops::Range;

use crate::{MAX_VECTOR, Source, Target};

/// Marks a maximum that no tap has won.
pub const NO_TAP: u8 = u8::MAX;

/// The most taps in [`Maxima`] or in [`Windows`].
pub const MAX_TAPS: usize = NO_TAP as usize;

/// The length of [`Maxima::values`] is a multiple of this.
pub const MAXIMA_STEP: usize = 4 * MAX_VECTOR;

/// The greatest elements so far, and a row of candidates for each *tap*. A candidate wins if it is
/// greater, or if it is a NaN.
#[derive(Debug)]
pub struct Maxima<'a> {
    /// The memory that holds the rows, which may overlap.
    pub candidates: &'a [u8],
    /// Where each tap's row starts.
    pub offsets: &'a [isize],
    /// The maxima.
    pub values: &'a mut [u8],
    /// Laid out like `values`, and gets in each first byte the last tap that won, or [`NO_TAP`]. It
    /// may be empty instead.
    pub taps: &'a mut [u8],
}

/// Where a window is, or how far it moves.
#[derive(Clone, Copy, Debug, Default)]
pub struct Place {
    /// In bytes of the input.
    pub source: usize,
    /// In bytes of the maxima.
    pub target: usize,
    /// What it adds to the index of each tap.
    pub index: usize,
}

/// Windows that all have the same taps, and where their maxima go. Of equal candidates the first
/// wins, and of NaNs the last.
#[derive(Debug)]
pub struct Windows<'a> {
    /// The input.
    pub source: Source<'a>,
    /// The maxima.
    pub values: Target<'a>,
    /// The winners' indices, of eight bytes each, laid out like their values. Elements of one byte
    /// cannot have them. Those of two need all the `tap_indices` within 65,535 of the first.
    pub indices: Option<Target<'a>>,
    /// Where the first window's maxima start.
    pub target: usize,
    /// The length and the step of each loop, innermost first.
    pub loops: [(usize, Place); 3],
    /// Where each tap of the first window starts in the input.
    pub taps: &'a [isize],
    /// The index of each of those.
    pub tap_indices: &'a [u32],
}

/// What lies at each tap of some [`Windows`].
#[derive(Clone, Copy, Debug)]
pub enum Pooled<'a> {
    /// The channels of a pixel, which give as many maxima.
    Channels {
        /// Their bytes: at least a vector, or two blocks.
        run: usize,
    },
    /// A row, along which the window slides. It needs a backend with masks, and for indices
    /// elements of four bytes.
    Columns {
        /// The vectors that make up a row of maxima, in order.
        chunks: &'a [Chunk],
        /// For each chunk, and then each column of the window, the bytes of its candidates.
        picks: &'a [[u8; MAX_VECTOR]],
    },
    /// A row, along which the window moves by two. It needs a backend without masks, and for
    /// indices elements of four bytes.
    Halving(Halving),
}

/// A row of windows that are two elements apart.
#[derive(Clone, Copy, Debug)]
pub struct Halving {
    /// The elements in a row of the input.
    pub len: usize,
    /// The windows in a row, whose maxima fill at least a vector.
    pub outputs: usize,
    /// The adjacent columns in a window: 2 or 3.
    pub columns: usize,
    /// How many of the first window's lie before the row: 0 or 1.
    pub padding: usize,
}

/// Up to a vector of maxima, which come from up to two vectors of each row.
#[derive(Clone, Debug)]
pub struct Chunk {
    /// The bytes of a row of the input that picks count from.
    pub reads: Range<usize>,
    /// The bytes of a row of maxima.
    pub writes: Range<usize>,
}
