//! Copies in which one long loop is adjacent in the target and another in the source.
//!
//! *Rows* are the runs that are read, one for each element of a written run. *Columns* are the runs
//! that are written. Either may come from several loops, so kernels take a list of their offsets.

use std::ops::RangeInclusive;

use arrayvec::ArrayVec;
use laneops_simd::{Axis, BLOCK, CACHE_LINE, RGB, RGB_SQUARE, STREAMED_BURST};

use super::{Conditions, Strategy};
use crate::plan::tiles::{self, Tile};
use crate::plan::{NestBuf, source_step, target_step};

/// The most rows and columns in a tile. Long runs give the hardware's prefetchers time to start.
pub(crate) const MAX_ROWS: usize = 512;
pub(crate) const MAX_COLUMNS: usize = 2 * MAX_ROWS;

/// A smaller source is likely to come from a cache, which serves many rows at once.
const CACHED_SOURCE: usize = 8 << 20;

/// The rows or the columns of a tile.
#[derive(Debug)]
pub(crate) struct Lines<const MOST: usize> {
    offsets: ArrayVec<isize, MOST>,
    /// The outermost loop that they come from, the only one that a tile may not take whole.
    cut: usize,
    /// How many there are in that loop's last tile.
    in_last: usize,
}

impl<const MOST: usize> Lines<MOST> {
    /// Their offsets in a tile that stands at the `ends` of some loops, a set of bits.
    pub(crate) fn offsets(&self, ends: u32) -> &[isize] {
        if ends >> self.cut & 1 == 1 { &self.offsets[..self.in_last] } else { &self.offsets }
    }
}

/// The innermost loop of `nest` is adjacent in the target.
pub(super) fn transpose(nest: &mut NestBuf, conditions: Conditions) -> Option<Strategy> {
    // A rotation has rows that run backwards. They are read forwards, and their columns are written
    // last first.
    let mut forwards = nest.clone();
    forwards.turn_forwards(1, source_step);
    in_tiles(&forwards, conditions).inspect(|_| *nest = forwards)
}

fn in_tiles(nest: &NestBuf, conditions: Conditions) -> Option<Strategy> {
    let (size, run) = (conditions.size, nest.axis(0).len * conditions.size);
    let (side, line) = (if size == RGB { RGB_SQUARE } else { BLOCK / size }, CACHE_LINE / size);
    // Streamed lines may be written in any order, so a few rows at a time are read end to end.
    let by_source = size != RGB && conditions.streams(nest.outer(1).axes, &[], run);
    let is_cached = nest.count() * size < CACHED_SOURCE;
    let most_columns = most_columns(nest, conditions);
    // Columns may not take the innermost loop, which the rows start with.
    let [mut tile, mut last_tile] = [tiles::SINGLE; 2];
    tile[0] = 0;
    let tiles = [&mut tile, &mut last_tile];
    let columns = take_lines(nest, tiles, size, source_step, target_step, side..=most_columns);
    let collides = |&step: &isize| conditions.capabilities.streams_collide(step);
    let most_rows = match by_source && !is_cached {
        true if columns.offsets.get(1).is_some_and(collides) => STREAMED_BURST / size,
        true => 2 * line,
        false => MAX_ROWS,
    };
    tile[0] = 1;
    let tiles = [&mut tile, &mut last_tile];
    let rows = take_lines(nest, tiles, size, target_step, source_step, 2 * side..=most_rows);
    let has_squares = rows.offsets.len() >= side && columns.offsets.len() >= side;
    has_squares.then_some(Strategy::Transpose { tile, last_tile, rows, columns, by_source })
}

/// How wide a tile may be. Each band of its rows writes to every column, so narrow tiles keep the
/// written lines cached until the next band, and wide ones read longer runs. On Zen 3 the first gains
/// about a tenth for short columns, and the second a twentieth for long ones.
fn most_columns(nest: &NestBuf, Conditions { capabilities, size, .. }: Conditions) -> usize {
    const SHORT_COLUMN: RangeInclusive<usize> = 2 * CACHE_LINE..=20 * CACHE_LINE;
    const NARROW: usize = 128;
    const SQUARE: usize = MAX_ROWS;
    let first = tiles::chain(nest, size, source_step).next();
    match first.map(|index| nest.axis(index).target.unsigned_abs()) {
        // Other widths of vector take their tiles in other orders.
        _ if usize::from(capabilities.vector_bytes) != CACHE_LINE / 2 => SQUARE,
        Some(pitch) if SHORT_COLUMN.contains(&pitch) => NARROW,
        // Many columns evict each other if they are a multiple of a large power of two apart.
        Some(pitch) if pitch > *SHORT_COLUMN.end() && !pitch.is_multiple_of(512) => MAX_COLUMNS,
        _ => SQUARE,
    }
}

/// Adds free loops that are `adjacent` to the tiles, until there are as many lines as `wanted`.
fn take_lines<const MOST: usize>(
    nest: &NestBuf,
    [tile, last_tile]: [&mut Tile; 2],
    size: usize,
    adjacent: fn(&Axis) -> isize,
    other: fn(&Axis) -> isize,
    wanted: RangeInclusive<usize>,
) -> Lines<MOST> {
    let mut lines = Lines { offsets: ArrayVec::from_iter([0]), cut: 0, in_last: 1 };
    let per_cache_line = CACHE_LINE / size;
    for index in tiles::chain(nest, size, adjacent) {
        let (axis, count) = (nest.axis(index), lines.offsets.len());
        if count >= *wanted.start() || tile[index] != 1 {
            break;
        }
        // Every tile but the last takes whole cache lines, and the last takes at least one.
        let room = wanted.end() / count;
        let part = match room / per_cache_line * per_cache_line {
            _ if axis.len <= room => axis.len,
            0 => room,
            most => tiles::even_part(axis.len, most).next_multiple_of(per_cache_line),
        };
        let last = (axis.len % part).max(per_cache_line.div_ceil(count)).min(part);
        (tile[index], last_tile[index]) = (part, last);
        (lines.cut, lines.in_last) = (index, count * last);
        for line in count..count * part {
            lines.offsets.push(lines.offsets[line - count] + other(&axis));
        }
        if part < axis.len {
            break;
        }
    }
    lines
}
