//! Copies in which one loop is adjacent in the target and another in the source.
//!
//! *Rows* are the runs that are read, one for each element of a written run. *Columns* are the runs
//! that are written. Either may come from several loops, so kernels take a table of their offsets.
//! Each function returns whether it fits the walk, whose innermost loop is adjacent in the target.

use std::ops::RangeInclusive;

use laneops_simd::{Axis, CACHE_LINE, LANE, MAX_WAYS, Width};

use super::Walk;
use super::blocks::{self, Block};
use super::copy::Copier;
use super::walk::{source_step, target_step};

/// The most rows or columns in a block of a transpose.
const MAX_LINES: usize = 128;

/// Offsets of rows or columns.
struct Lines<const CAPACITY: usize> {
    offsets: [isize; CAPACITY],
    len: usize,
}

impl<const CAPACITY: usize> Lines<CAPACITY> {
    const ONE: Self = Self { offsets: [0; CAPACITY], len: 1 };

    /// Repeats the lines so far `turns` times, `step` apart.
    fn repeat(&mut self, turns: usize, step: isize) {
        for line in self.len..self.len * turns {
            self.offsets[line] = self.offsets[line - self.len] + step;
        }
        self.len *= turns;
    }

    fn offsets(&self) -> &[isize] {
        &self.offsets[..self.len]
    }
}

/// The few lines that `woven` strides put between two turns of the loop that is adjacent on the
/// `other` side, the length of that loop, and the loops that are left.
fn ways(
    walk: &Walk,
    width: Width,
    woven: fn(&Axis) -> isize,
    other: fn(&Axis) -> isize,
) -> Option<(Lines<MAX_WAYS>, usize, Walk)> {
    let (mut lines, mut used) = (Lines::ONE, 0u32);
    for index in blocks::chain(walk, width.bytes(), woven) {
        let axis = walk.axis(index);
        used |= 1 << index;
        if other(&axis) == width.bytes() as isize && lines.len > 1 {
            let mut rest = Walk::at(walk.source, walk.target);
            (0..walk.axes().len())
                .filter(|i| used >> i & 1 == 0)
                .for_each(|i| rest.extend(&[walk.axis(i)]));
            return Some((lines, axis.len, rest));
        }
        if axis.len > MAX_WAYS / lines.len {
            break;
        }
        lines.repeat(axis.len, other(&axis));
    }
    None
}

/// Whether rows are long enough for the weaving kernels. Others are better off in a table, if there
/// is one, whose cost grows with the number of rows.
fn weaves_well(copier: &Copier<'_>, ways: usize, row_bytes: usize) -> bool {
    let enough = if ways == 2 { copier.kernels.vector_bytes() * 3 / 4 } else { 0 };
    row_bytes >= enough.max(LANE) || copier.kernels.byte_shuffler().is_none()
}

pub(super) fn interleave(copier: &mut Copier<'_>, walk: &Walk, width: Width) -> bool {
    /// Positions whose source lines stay in the first-level cache until they have all been used.
    const BAND: usize = 32;
    let Some((rows, len, rest)) = ways(walk, width, target_step, source_step) else { return false };
    let (kernels, inner) = (copier.kernels, rest.axis(0));
    if len * width.bytes() == LANE && inner.target == (rows.len * LANE) as isize && inner.len >= 4 {
        // Rows of one lane are still worth it if their outputs are adjacent.
        let mut block = blocks::NONE;
        block[0] = blocks::even_part(inner.len, BAND);
        if rest.axis(1).source.abs() < inner.source.abs() {
            block[1] = rest.axis(1).len;
        }
        blocks::for_each_whole(&rest, &block, rows.len * LANE, |nest| {
            kernels.interleave(copier.transfer(nest), width, rows.offsets(), len);
        });
        return true;
    }
    weaves_well(copier, rows.len, len * width.bytes()) && {
        kernels.interleave(copier.transfer(rest.nest()), width, rows.offsets(), len);
        true
    }
}

pub(super) fn deinterleave(copier: &mut Copier<'_>, walk: &Walk, width: Width) -> bool {
    let Some((columns, len, mut rest)) = ways(walk, width, source_step, target_step) else {
        return false;
    };
    weaves_well(copier, columns.len, len * width.bytes()) && {
        // Reading in order is best, unless that means writing more streams than a cache set holds.
        let mut in_order = rest.clone();
        in_order.sort_by(source_step);
        let (run, inner) = (columns.len * len * width.bytes(), in_order.axis(0));
        let streams = copier
            .transfer(rest.nest())
            .streams_whole_lines(columns.offsets(), len * width.bytes());
        if streams || run < 256 || columns.len * inner.len <= 16 {
            rest = in_order;
        }
        copier.kernels.deinterleave(copier.transfer(rest.nest()), width, columns.offsets(), len);
        true
    }
}

pub(super) fn transpose(copier: &mut Copier<'_>, walk: &Walk, width: Width) -> bool {
    let (size, kernels) = (width.bytes(), copier.kernels);
    let side = LANE / size;
    // Streamed lines may be written in any order. One line's worth of rows is then read end to end.
    let run = walk.axis(0).len * size;
    let streams = size > 1 && copier.transfer(walk.outer(1)).streams_whole_lines(&[], run);
    let most_rows = if streams { CACHE_LINE / size } else { MAX_LINES };
    // Columns may not take the innermost loop, which the rows start with.
    let mut block = blocks::NONE;
    block[0] = 0;
    let columns = take_lines(walk, &mut block, size, source_step, target_step, side..=MAX_LINES);
    block[0] = 1;
    let rows = take_lines(walk, &mut block, size, target_step, source_step, 2 * side..=most_rows);
    if rows.len < side || columns.len < side {
        return false;
    }
    blocks::for_each(walk, &block, size, |starts| {
        let mut order = Walk::at(starts.source, starts.target);
        order.extend(starts.axes);
        if streams {
            order.sort_by(source_step);
        }
        kernels.transpose(copier.transfer(order.nest()), width, rows.offsets(), columns.offsets());
    });
    true
}

/// Adds free loops that are `adjacent` to the block, until there are as many lines as `wanted`.
fn take_lines(
    walk: &Walk,
    block: &mut Block,
    size: usize,
    adjacent: fn(&Axis) -> isize,
    other: fn(&Axis) -> isize,
    wanted: RangeInclusive<usize>,
) -> Lines<MAX_LINES> {
    let mut lines = Lines::ONE;
    for index in blocks::chain(walk, size, adjacent) {
        let axis = walk.axis(index);
        if lines.len >= *wanted.start() || block[index] != 1 {
            break;
        }
        let room = wanted.end() / lines.len;
        // Whole cache lines leave nothing to overlap but the very last.
        block[index] = if axis.len <= room {
            axis.len
        } else {
            blocks::even_part(axis.len, room / 2).next_multiple_of(CACHE_LINE / size).min(room)
        };
        lines.repeat(block[index], other(&axis));
        if block[index] < axis.len {
            break;
        }
    }
    lines
}
