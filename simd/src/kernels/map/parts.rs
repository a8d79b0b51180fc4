//! Cuts the long rows of a map into parts that suit the memory: an aligned middle between ragged
//! ends, and within a cold row the turns of its [strands](crate::strands).

use core::ops::Range;

use super::{STREAMED_ROW, compute};
use crate::kernels::{bytes_to_align, streamed_parts};
use crate::strands::TURN;
use crate::vector::{Simd, vectorize};
use crate::{Axis, CACHE_LINE, Elementwise, Map, Stores, Target};

/// A row of this many elements repays a few kernel calls of its own.
const LONG_ROW: usize = 32 << 10;

/// The sizes of the inputs' elements, and of the output's.
type Sizes = ([usize; 3], usize);

#[inline(always)]
pub(super) fn compute_in_parts<S: Simd>(s: S, operation: &Elementwise, rows: Map<'_>) {
    match S::STREAMS && rows.stores == Stores::Streaming {
        true => stream(s, operation, rows),
        false => through_cache(s, operation, rows),
    }
}

#[inline(always)]
fn through_cache<S: Simd>(s: S, operation: &Elementwise, rows: Map<'_>) {
    let rows = Map { stores: Stores::Cached, ..rows };
    if rows.len < LONG_ROW { compute(s, operation, rows) } else { align(s, operation, rows) }
}

/// Does one group at the start of each row, and the rest from where its vectors are aligned.
#[inline(never)]
fn align<S: Simd>(s: S, operation: &Elementwise, mut rows: Map<'_>) {
    let (sizes @ ([size, ..], out_size), len, x) = (operation.sizes(), rows.len, rows.inputs[0]);
    for row in 0..rows.rows.len {
        // A store across two cache lines costs as much as several such loads.
        let head = match size >= 4 * out_size && !x.broadcast {
            true => bytes_to_align(x.get(row, len, size).as_ptr(), S::BYTES) / size,
            false => bytes_to_align(rows.out(row, out_size).as_ptr(), S::BYTES) / out_size,
        };
        if head > 0 {
            compute(s, operation, rows.part(sizes, row, 0..S::BYTES));
        }
        in_turns(s, operation, rows.part(sizes, row, head..len));
    }
}

#[inline(never)]
fn stream<S: Simd>(s: S, operation: &Elementwise, mut rows: Map<'_>) {
    let (out_size, len) = (operation.sizes().1, rows.len);
    let ends = rows.out(0, out_size).as_ptr().addr() | rows.rows.target as usize | (len * out_size);
    let is_whole = ends.is_multiple_of(CACHE_LINE) && len.is_multiple_of(S::BYTES);
    if !is_whole && len * out_size < STREAMED_ROW {
        return through_cache(s, operation, rows);
    }
    vectorize!(s, {
        match is_whole && len < LONG_ROW {
            true => compute(s, operation, rows),
            false => stream_each_row(s, operation, rows),
        }
        // A fence takes as long as writing a few thousand bytes, so all rows share one.
        s.fence(Stores::Streaming);
    });
}

fn stream_each_row<S: Simd>(s: S, operation: &Elementwise, mut rows: Map<'_>) {
    let (sizes @ (_, out_size), len) = (operation.sizes(), rows.len);
    for row in 0..rows.rows.len {
        let parts = streamed_parts(rows.out(row, out_size).as_ptr(), out_size, len, S::BYTES);
        for (part, stores) in parts.into_iter().filter(|(part, _)| !part.is_empty()) {
            in_turns(s, operation, Map { stores, ..rows.part(sizes, row, part) });
        }
    }
}

/// Takes a single row. If that is long and cold, it becomes a row for each turn.
fn in_turns<S: Simd>(s: S, operation: &Elementwise, mut row: Map<'_>) {
    let (sizes @ (input_sizes, out_size), len) = (operation.sizes(), row.len);
    let read = (0..3).map(|i| if row.inputs[i].broadcast { 0 } else { input_sizes[i] });
    let widest = read.fold(0, usize::max);
    // Where the output is wider, its stores bind, and turns would only add their cost.
    if !row.is_cold || len < LONG_ROW || widest < out_size {
        return compute(s, operation, row);
    }
    let turn = TURN / widest;
    let whole = len / turn * turn;
    let mut turns = row.part(sizes, 0, 0..whole);
    for (input, size) in turns.inputs.iter_mut().zip(input_sizes) {
        input.step = if input.broadcast { 0 } else { (turn * size) as isize };
    }
    let rows = Axis { len: whole / turn, source: 0, target: (turn * out_size) as isize };
    compute(s, operation, Map { rows, len: turn, ..turns });
    if whole < len {
        compute(s, operation, row.part(sizes, 0, whole..len));
    }
}

impl Map<'_> {
    /// Some `elements` of one `row`.
    fn part(&mut self, (sizes, out_size): Sizes, row: usize, elements: Range<usize>) -> Map<'_> {
        let Self { inputs, stores, is_cold, .. } = *self;
        let inputs = core::array::from_fn(|i| inputs[i].from(row, elements.start * sizes[i]));
        let (target, start) = (Target::over(self.out(row, out_size)), elements.start * out_size);
        Map { start, stores, is_cold, ..Map::row(inputs, target, elements.len()) }
    }
}
