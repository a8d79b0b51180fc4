//! Copies that interleave a few long rows, or take them apart: shuffles, and images of few
//! channels.
//!
//! The rows may come from several loops, so kernels take a list of their offsets.

use arrayvec::ArrayVec;
use laneops_simd::{Axis, BLOCK, MAX_VECTOR, MAX_WAYS};

use super::{Conditions, Strategy, Ways};
use crate::plan::{NestBuf, source_step, target_step, tiles};

/// Some rows, and the loops that are left around them.
struct Rows {
    offsets: ArrayVec<isize, { 2 * BLOCK }>,
    len: usize,
    rest: NestBuf,
}

/// Finds the rows whose elements alternate on the `mixed` side, and are adjacent on the other.
fn rows(
    nest: &NestBuf,
    size: usize,
    mixed: fn(&Axis) -> isize,
    apart: fn(&Axis) -> isize,
) -> Option<Rows> {
    let (mut offsets, mut used) = (ArrayVec::from_iter([0]), 0u32);
    for index in tiles::chain(nest, size, mixed) {
        let (axis, ways) = (nest.axis(index), offsets.len());
        used |= 1 << index;
        if apart(&axis) == size as isize && ways > 1 {
            let mut rest = NestBuf::at(nest.source, nest.target);
            (0..nest.axes().len())
                .filter(|i| used >> i & 1 == 0)
                .for_each(|i| rest.extend(&[nest.axis(i)]));
            return Some(Rows { offsets, len: axis.len, rest });
        }
        if axis.len > offsets.capacity() / ways {
            break;
        }
        for row in ways..ways * axis.len {
            offsets.push(offsets[row - ways] + apart(&axis));
        }
    }
    None
}

impl Rows {
    /// Whether they are long enough for the kernels. Shorter ones are better off in a table, if
    /// there is one. A table's cost grows with the number of rows.
    fn are_long(&self, Conditions { capabilities, size, .. }: Conditions) -> bool {
        let (vector, window) =
            (usize::from(capabilities.vector_bytes), usize::from(capabilities.window_bytes));
        let enough = match self.offsets.len() {
            _ if window == 0 => 0,
            2 => vector * 3 / 4,
            3 | 4 if capabilities.masks => vector / 2,
            _ => 0,
        };
        self.len * size >= enough.max(BLOCK)
    }

    fn ways(&self) -> Option<Ways> {
        self.offsets.as_slice().try_into().ok()
    }

    /// The offsets as every sum of one from each of two short lists.
    fn factors(&self) -> Option<(Ways, Ways)> {
        let (all, count) = (&self.offsets, self.offsets.len());
        let splits = |&inner: &usize| {
            count.is_multiple_of(inner)
                && count / inner <= MAX_WAYS
                && (0..count).all(|row| all[row] == all[row % inner] + all[row - row % inner])
        };
        let inner = [4, 3, 2, 5, 6, 7].into_iter().find(splits)?;
        Some((all[..inner].iter().copied().collect(), all.iter().copied().step_by(inner).collect()))
    }
}

pub(super) fn interleave(nest: &mut NestBuf, conditions: Conditions) -> Option<Strategy> {
    let size = conditions.size;
    // Rows of one block have a kernel of their own, if the next position goes on with their output.
    let are_blocks = |rows: &Rows| {
        let next = rows.rest.axis(0);
        rows.len * size == BLOCK
            && next.len >= 4
            && next.target == (rows.offsets.len() * BLOCK) as isize
    };
    let rows = rows(nest, size, target_step, source_step)
        .filter(|rows| rows.are_long(conditions) || are_blocks(rows))?;
    let strategy = match rows.ways() {
        Some(ways) => Strategy::Interleave { rows: ways, len: rows.len },
        // A transpose is as good once its output runs fill two blocks.
        None if rows.offsets.len() * size >= 2 * BLOCK || rows.len * size < 4 * BLOCK => {
            return None;
        }
        None => rows.factors().map(|(inner, outer)| Strategy::InterleaveTwice {
            inner,
            outer,
            len: rows.len,
        })?,
    };
    let in_bands = are_blocks(&rows);
    *nest = rows.rest;
    if in_bands {
        cut_into_bands(nest, conditions);
    }
    // In a copy that fits the first-level cache, order is free. The longest loop then costs least
    // inside.
    if rows.len * size > BLOCK && nest.count() * rows.offsets.len() * rows.len * size <= 16 << 10 {
        nest.axes_mut().sort_by_key(|axis| std::cmp::Reverse(axis.len));
    }
    Some(strategy)
}

/// If the second loop goes on with the cache lines that the first has begun to read, it gets its
/// turn after a band of the first, while those are still in the first-level cache.
fn cut_into_bands(nest: &mut NestBuf, conditions: Conditions) {
    let (inner, next) = (nest.axis(0), nest.axis(1));
    let mut bands = (16..65).step_by(4).filter(|&band| inner.len.is_multiple_of(band));
    // Short bands spread the reads from memory evenly, but the widest vectors finish one too soon
    // to repay its start.
    let is_widest = usize::from(conditions.capabilities.vector_bytes) == MAX_VECTOR;
    let band = if is_widest { bands.next_back() } else { bands.next() };
    if let Some(band) = band.filter(|_| next.len > 1 && next.source.abs() < inner.source.abs()) {
        let mut banded = NestBuf::at(nest.source, nest.target);
        let bands = inner.in_steps_of(band, inner.len / band);
        banded.extend(&[Axis { len: band, ..inner }, next, bands]);
        banded.extend(&nest.axes()[2..]);
        *nest = banded;
    }
}

pub(super) fn deinterleave(nest: &mut NestBuf, conditions: Conditions) -> Option<Strategy> {
    // Reversed channels are read forwards, and written to their rows backwards.
    let mut forwards = nest.clone();
    forwards.sort_by(source_step);
    let size = conditions.size;
    let rows =
        rows(&forwards, size, source_step, target_step).filter(|rows| rows.are_long(conditions))?;
    let (Some(columns), len) = (rows.ways(), rows.len) else {
        // A transpose is better once its input runs fill a block, and a table for short rows.
        let suits = rows.offsets.len() * size < BLOCK && rows.len * size >= 16 * BLOCK;
        let (inner, outer) = rows.factors().filter(|_| suits)?;
        *nest = rows.rest;
        return Some(Strategy::DeinterleaveTwice { inner, outer, len: rows.len });
    };
    *nest = rows.rest;
    // Reading in order is best, unless that means writing more rows at once than a cache set holds.
    let in_order = conditions.streams(nest.axes(), &columns, len * size)
        || columns.len() * len * size < 256
        || columns.len() * nest.axis(0).len <= 16;
    if !in_order {
        nest.sort_by(target_step);
    }
    Some(Strategy::Deinterleave { columns, len })
}
