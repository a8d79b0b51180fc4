//! Copies in which one long loop is adjacent in the target and another in the source.
//!
//! *Rows* are the runs that are read, one for each element of a written run. *Columns* are the runs
//! that are written. Either may come from several loops, so kernels take a list of their offsets.

use std::ops::RangeInclusive;

use arrayvec::ArrayVec;
use laneops_simd::{Axis, BLOCK, CACHE_LINE};

use super::{Conditions, Strategy};
use crate::plan::tiles::{self, Tile};
use crate::plan::{NestBuf, source_step, target_step};

/// The most rows or columns in a tile.
const MAX_LINES: usize = 256;

/// The offsets of rows or of columns.
pub(crate) type Lines = ArrayVec<isize, MAX_LINES>;

/// The innermost loop of `nest` is adjacent in the target.
pub(super) fn transpose(nest: &NestBuf, conditions: Conditions) -> Option<Strategy> {
    let (size, run) = (conditions.size, nest.axis(0).len * conditions.size);
    let (side, line) = (BLOCK / size, CACHE_LINE / size);
    // Streamed lines may be written in any order. One line's worth of rows is then read end to end.
    let by_source = conditions.streams(nest.outer(1).axes, &[], run);
    let most_rows = if by_source { line } else { MAX_LINES };
    // Columns may not take the innermost loop, which the rows start with.
    let mut tile = tiles::SINGLE;
    tile[0] = 0;
    let columns = take_lines(nest, &mut tile, size, source_step, target_step, side..=MAX_LINES);
    tile[0] = 1;
    let rows = take_lines(nest, &mut tile, size, target_step, source_step, 2 * side..=most_rows);
    (rows.len() >= side && columns.len() >= side).then_some(Strategy::Transpose {
        tile,
        rows,
        columns,
        by_source,
    })
}

/// Adds free loops that are `adjacent` to the tile, until there are as many lines as `wanted`.
fn take_lines(
    nest: &NestBuf,
    tile: &mut Tile,
    size: usize,
    adjacent: fn(&Axis) -> isize,
    other: fn(&Axis) -> isize,
    wanted: RangeInclusive<usize>,
) -> Lines {
    let mut lines = Lines::from_iter([0]);
    for index in tiles::chain(nest, size, adjacent) {
        let (axis, count) = (nest.axis(index), lines.len());
        if count >= *wanted.start() || tile[index] != 1 {
            break;
        }
        let room = wanted.end() / count;
        // Whole cache lines leave nothing to overlap but the very last tile. The least overlap
        // wins.
        let covered = |&len: &usize| axis.len.next_multiple_of(len);
        let whole_lines =
            (1..=room * size / CACHE_LINE).rev().map(|lines| lines * CACHE_LINE / size);
        tile[index] = match axis.len <= room {
            true => axis.len,
            false => whole_lines.filter(|&len| 4 * len >= room).min_by_key(covered).unwrap_or(room),
        };
        for line in count..count * tile[index] {
            lines.push(lines[line - count] + other(&axis));
        }
        if tile[index] < axis.len {
            break;
        }
    }
    lines
}
