//! Orders the loops of a copy that moves one run at a time.

use laneops_simd::{BLOCK, CACHE_LINE, STREAMED_BURST};

use super::{Conditions, Strategy};
use crate::plan::{NestBuf, source_step, tiles};

/// A piece of a run that stays in the first-level cache while all its copies are made.
pub(crate) const CACHED_RUN: usize = 8192;

/// The most rows that are read side by side.
pub(super) const SIDE_BY_SIDE: usize = 32;

/// Shorter runs leave the prefetcher no time to start, unless their neighbours follow.
const SHORT_RUN: usize = 4 * CACHE_LINE;

/// A short run costs a load and a store, or two of each if its size is no power of two.
pub(super) fn cost(run: usize) -> usize {
    if run.is_power_of_two() { 2 } else { 4 }
}

pub(super) fn runs(nest: &mut NestBuf, conditions: Conditions) -> Strategy {
    let (inner, run) = (nest.axis(0), conditions.size);
    if inner.source == 0 && inner.len > 1 && run >= 4 * CACHED_RUN {
        return Strategy::RepeatedRuns;
    }
    if conditions.streams(nest.axes(), &[], run) {
        return streamed(nest, conditions);
    }
    // The loop that goes from a run to its neighbour in the source.
    let is_near = |step: usize| (1..=run.max(CACHE_LINE / 2)).contains(&step);
    let nearest =
        (0..nest.axes().len()).filter(|&index| is_near(nest.axis(index).source.unsigned_abs()));
    match nearest.min_by_key(|&index| nest.axis(index).source.unsigned_abs()) {
        Some(index @ 1..)
            if run < SHORT_RUN && inner.len >= 8 && (index > 1 || inner.len > SIDE_BY_SIDE) =>
        {
            let mut tile = tiles::SINGLE;
            (tile[0], tile[index]) =
                (tiles::even_part(inner.len, SIDE_BY_SIDE), nest.axis(index).len);
            Strategy::TiledRuns { tile }
        }
        _ if run < BLOCK
            && inner.len < 8
            && nest.axis(1).len > inner.len
            && nest.axis(1).len <= 1024 =>
        {
            // Swap the two inner loops when the inner one is short, to amortise its set-up.
            nest.axes_mut().swap(0, 1);
            Strategy::Runs
        }
        _ if run < BLOCK && inner.len < 8 && nest.axis(1).len > inner.len => {
            // Likewise a cached piece at a time, since a long outer loop would go through memory.
            nest.axes_mut().swap(0, 1);
            let mut tile = tiles::SINGLE;
            (tile[0], tile[1]) = (tiles::even_part(nest.axis(0).len, 256), inner.len);
            Strategy::TiledRuns { tile }
        }
        _ => Strategy::Runs,
    }
}

/// Streamed lines may be written in any order, so the reads get to choose, unless that makes the
/// streams collide.
fn streamed(
    nest: &mut NestBuf,
    Conditions { capabilities, size: run, .. }: Conditions,
) -> Strategy {
    let (inner, burst) = (nest.axis(0), STREAMED_BURST / run);
    let along_source = nest.axes().iter().position(|axis| axis.source == run as isize);
    if let Some(index @ 1..) = along_source
        && run < SHORT_RUN
        && inner.target == run as isize
        && inner.len.is_multiple_of(burst)
        && capabilities.streams_collide(nest.axis(index).target)
    {
        let mut tile = tiles::SINGLE;
        (tile[0], tile[index]) = (burst, nest.axis(index).len);
        return Strategy::TiledRuns { tile };
    }
    nest.sort_by(source_step);
    Strategy::Runs
}
