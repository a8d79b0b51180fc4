//! Max pooling that reads its input where it lies.
//!
//! Padding is never read, because a window at an edge just has fewer taps. If the channels are
//! adjacent, a vector holds some channels of one pixel. If the columns are, it holds some outputs of
//! one row, and a table picks each tap's candidates from two vectors of the input's row.
//! Without masks there is no such table, but a stride of two needs only the even and odd elements.

use std::ops::Range;

use arrayvec::ArrayVec;
use laneops_simd::{BLOCK, Capabilities, Chunk, MAX_TAPS, MAX_VECTOR, Width};

use super::{Dims, Sliding};
use crate::plan::tiles;

/// The most vectors of picks in a table.
const MAX_PICKS: usize = 128;

/// What the lanes of a vector are.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Lanes {
    Channels,
    /// So many adjacent outputs.
    Columns(usize),
    /// A vector of adjacent outputs, whose narrow windows are two columns apart.
    Halving,
}

/// The lanes to pool elements of `size` bytes in, if that can be done in place.
pub(crate) fn lanes(
    (x, out, indices): (Dims, Dims, Option<Dims>),
    size: usize,
    window: [Sliding; 2],
    capabilities: Capabilities,
) -> Option<Lanes> {
    // A lane carries its index along: in bytes of the input, or if it is narrow, within the window.
    let rows_under_window = window[0].kernel.saturating_mul(window[0].dilation).min(x.sizes[2]);
    let has_room = |indices: Dims| {
        (size >= 4 || size == 2 && rows_under_window * x.sizes[3] <= u16::MAX.into())
            && x.sizes[2] * x.sizes[3] <= u32::MAX as usize / size
            && out.steps.map(|step| step.checked_mul(8 / size as isize)) == indices.steps.map(Some)
    };
    // Only a dilated window can step over a whole input.
    let always_has_a_tap = |dim: usize| window[dim].dilation <= x.sizes[2 + dim];
    // With no step backwards, each tensor's first element is also the first in its memory.
    let goes_forwards = x.steps.iter().chain(&out.steps).all(|&step| step >= 0);
    let suits = capabilities.window_bytes > 0
        && window[0].kernel.saturating_mul(window[1].kernel) <= MAX_TAPS
        && (0..2).all(always_has_a_tap)
        && goes_forwards
        && indices.is_none_or(has_room);
    let is_adjacent = |dim: usize| [x.steps[dim], out.steps[dim]] == [size as isize; 2];
    let (vector, columns) = (usize::from(capabilities.vector_bytes), window[1]);
    if suits && is_adjacent(1) && x.sizes[1] * size >= vector.min(2 * BLOCK) {
        return Some(Lanes::Channels);
    }
    if !(suits && is_adjacent(3) && (size == 4 || indices.is_none())) {
        return None;
    }
    if !capabilities.masks {
        let halves = matches!(columns, Sliding { kernel: 2 | 3, stride: 2, dilation: 1, .. });
        return (halves && out.sizes[3] * size >= vector).then_some(Lanes::Halving);
    }
    // With a stride of one, a single plane serves every tap, and needs no lookups.
    if columns.stride == 1 || columns.kernel > MAX_PICKS {
        return None;
    }
    let reach = (columns.kernel - 1).saturating_mul(columns.dilation);
    let fitting = (2 * vector / size - 1).checked_sub(reach)? / columns.stride + 1;
    let lanes = tiles::even_part(out.sizes[3], fitting.min(vector / size));
    // Planes pack shorter rows together, and so fill their vectors.
    (lanes * size >= BLOCK).then_some(Lanes::Columns(lanes))
}

/// How some vectors of an output row are made from a row of the input.
#[derive(Default)]
pub(crate) struct RowTable {
    pub chunks: ArrayVec<Chunk, MAX_PICKS>,
    /// For each chunk, a vector for each column of the window.
    pub picks: ArrayVec<[u8; MAX_VECTOR], MAX_PICKS>,
}

impl RowTable {
    /// Becomes the table for as many of the `outputs` as fit, `lanes` to a chunk, and takes those
    /// off their front. A row of the input has `len` elements.
    pub(crate) fn build(
        &mut self,
        outputs: &mut Range<usize>,
        lanes: usize,
        sliding: Sliding,
        (len, width): (usize, Width),
    ) {
        self.chunks.clear();
        self.picks.clear();
        let size = width.bytes();
        while outputs.start < outputs.end && self.picks.remaining_capacity() >= sliding.kernel {
            let own = outputs.start..outputs.end.min(outputs.start + lanes);
            let first = sliding.input(own.start, 0).max(0) as usize;
            let end = len.min(sliding.input(own.end - 1, sliding.kernel - 1) as usize + 1);
            let start = self.picks.len();
            self.picks.extend((0..sliding.kernel).map(|_| [0; MAX_VECTOR]));
            for (stretch, taps) in sliding.stretches(own.clone(), len) {
                for (tap, picks) in self.picks[start..].iter_mut().enumerate() {
                    // A tap in the padding repeats its neighbour, which changes no result.
                    let tap = tap.clamp(taps.start, taps.end - 1);
                    for output in stretch.clone() {
                        let element = sliding.input(output, tap) as usize - first;
                        let lane = &mut picks[(output - own.start) * size..][..size];
                        (element * size..).zip(lane).for_each(|(byte, pick)| *pick = byte as u8);
                    }
                }
            }
            let (reads, writes) = (first * size..end * size, own.start * size..own.end * size);
            self.chunks.push(Chunk { reads, writes });
            outputs.start = own.end;
        }
    }
}
