//! Copies whose output comes in short runs that fill no whole vectors, such as a channels-last
//! shuffle of three channels.
//!
//! The kernel loads and stores whole blocks, which overrun a run on both sides. That is harmless
//! where more of the input follows, and more of the output that has yet to be written. So the last
//! few iterations of one loop are held back, and copied afterwards by a plan of their own.

use arrayvec::ArrayVec;
use laneops_simd::{Axis, BLOCK, CACHE_LINE, MAX_VECTOR, MAX_WAYS, Overrun, SKIP};

use super::runs::SIDE_BY_SIDE;
use super::{Conditions, Strategy};
use crate::plan::NestBuf;

/// Fewer runs do not repay a second plan.
const FEWEST_RUNS: usize = 64;

/// What is held back is slow, so it is at most one part in this many.
const HELD_BACK_ONE_IN: usize = 12;

/// Rows of this many runs repay being written side by side, although each holds back its own end.
const LONG_ROW: usize = 48;

/// The strategy, if it costs less than `to_beat`. A cost counts loads, and each store as two.
pub(super) fn overrun(
    nest: &mut NestBuf,
    Conditions { capabilities, size, .. }: Conditions,
    mut to_beat: usize,
) -> Option<Strategy> {
    // Wider windows come with masks, which leave nothing to hold back.
    (usize::from(capabilities.window_bytes) == BLOCK).then_some(())?;
    let mut best = None;
    for cut in cuts(nest.axes(), size) {
        let Some(table) = table(nest.axes(), size, cut) else { break };
        let Some([runs, held_back]) = split(nest, size, cut) else { continue };
        let lookups = table.count * table.len.div_ceil(capabilities.vector_bytes.into());
        let cost = cost(lookups, &runs, &held_back, size);
        if cost < to_beat && reads_few_places(&runs) {
            (to_beat, best) = (cost, Some((runs, Strategy::Overrun { table, held_back })));
        }
    }
    let strategy;
    (*nest, strategy) = best?;
    Some(strategy)
}

/// Where a run ends: it takes all loops before the one at `index`, and a `group` of its iterations.
#[derive(Clone, Copy)]
struct Cut {
    index: usize,
    group: usize,
}

/// Every run that is adjacent in the target and fits a table, shortest first.
fn cuts(axes: &[Axis], size: usize) -> impl Iterator<Item = Cut> {
    axes[..adjacent_loops(axes, size)].iter().enumerate().flat_map(|(index, axis)| {
        let most = (axis.len - 1).min(MAX_VECTOR / axis.target as usize);
        (1..=most).map(move |group| Cut { index, group })
    })
}

/// How many of the inner loops leave no gap in the target.
fn adjacent_loops(axes: &[Axis], mut size: usize) -> usize {
    let goes_on = |axis: &&Axis| {
        let is_adjacent = axis.target == size as isize;
        size *= axis.len;
        is_adjacent
    };
    axes.iter().take_while(goes_on).count()
}

/// The table for a run, unless its bytes lie in too many windows.
fn table(axes: &[Axis], size: usize, Cut { index, group }: Cut) -> Option<Overrun> {
    let mut within = NestBuf::at(0, 0);
    within.push(size, 1, 1);
    within.extend(&axes[..index]);
    within.extend(&[Axis { len: group, ..axes[index] }]);
    let mut moves = ArrayVec::<_, MAX_VECTOR>::new();
    within.as_nest().for_each(|source, target| moves.push((source as isize, target)));
    moves.sort_unstable();
    let mut table = Overrun { len: moves.len(), count: 0, windows: [0; _], picks: [[SKIP; _]; _] };
    for (source, target) in moves {
        if table.count == 0 || source >= table.windows[table.count - 1] + BLOCK as isize {
            *table.windows.get_mut(table.count)? = source;
            table.count += 1;
        }
        table.picks[table.count - 1][target] = (source - table.windows[table.count - 1]) as u8;
    }
    Some(table)
}

/// The positions of the runs, in the order to write them, and the elements that are held back.
fn split(nest: &NestBuf, size: usize, Cut { index, group }: Cut) -> Option<[NestBuf; 2]> {
    let (axes, row) = (nest.axes(), nest.axis(index));
    // Rows that read the same cache lines are best written side by side.
    let is_beside = |other: &Axis| {
        other.len <= MAX_WAYS && other.source.abs() < row.source.abs().min(CACHE_LINE as isize)
    };
    let beside = (index + 1..axes.len())
        .find(|&other| row.len >= LONG_ROW * group && is_beside(&axes[other]));
    // Any loop will do that writes adjacent memory in order. The outermost holds back least.
    let in_order = match row.len.is_multiple_of(group) {
        true => adjacent_loops(axes, size).min(beside.unwrap_or(usize::MAX)),
        false => index + 1,
    };
    let (shortened, kept) = (index..in_order).rev().find_map(|shortened| {
        let unit = if shortened == index { group } else { 1 };
        Some((shortened, kept_iterations(axes, size, axes[shortened], unit)?))
    })?;

    let (mut loops, mut held_back) = (nest.clone(), NestBuf::at(nest.source, nest.target));
    loops.axes_mut()[shortened].len -= kept;
    held_back.extend(loops.axes());
    held_back.advance(axes[shortened], kept);

    loops.axes_mut()[shortened].len = kept;
    loops.axes_mut()[index] = row.in_steps_of(group, loops.axis(index).len / group);
    loops.axes_mut()[index..=beside.unwrap_or(index)].rotate_right(1);
    let mut runs = NestBuf::at(nest.source, nest.target);
    runs.extend(&loops.axes()[index..]);
    (runs.count() >= FEWEST_RUNS).then_some([runs, held_back])
}

/// How many iterations of a loop, in whole `unit`s, are followed by enough of its own to overrun.
fn kept_iterations(axes: &[Axis], size: usize, axis: Axis, unit: usize) -> Option<usize> {
    // The loops with shorter steps must leave no gap in the source, or a load might reach into it.
    let mut extent = size;
    while extent as isize != axis.source {
        extent *= axes.iter().find(|inner| inner.source.unsigned_abs() == extent)?.len;
    }
    // A store overruns by less than a block, but what is held back needs two for a table of its own.
    let spare = (2 * BLOCK).div_ceil(axis.target as usize).max(BLOCK.div_ceil(extent));
    let kept = axis.len.checked_sub(spare)? / unit * unit;
    (axis.len - kept <= axis.len / HELD_BACK_ONE_IN).then_some(kept)
}

/// Whether a cache line of the source is still at hand when the loops come back to it. Other
/// strategies see to that by tiles.
fn reads_few_places(runs: &NestBuf) -> bool {
    let is_near = |axis: &Axis| (1..CACHE_LINE).contains(&axis.source.unsigned_abs());
    let inside = &runs.axes()[..runs.axes().iter().position(is_near).unwrap_or(0)];
    let places = inside.iter().filter(|axis| axis.source != 0).map(|axis| axis.len);
    places.product::<usize>() <= 2 * SIDE_BY_SIDE
}

/// The cost of some `runs` that take so many `lookups` each, and of the `held_back` elements.
/// The weights are fitted to times on Zen 3.
fn cost(lookups: usize, runs: &NestBuf, held_back: &NestBuf, size: usize) -> usize {
    /// More elements than this get a table, and then cost little.
    const MOST_MOVED_SINGLY: usize = 1500;
    // The kernel unrolls an innermost loop of two.
    let inner = usize::from(runs.axis(0).len == 2);
    let rows: usize = runs.outer(inner + 1).axes.iter().map(|axis| axis.len).product();
    let counts_and_weights = [
        (runs.count(), lookups + 1),
        (rows, 4),
        (rows / runs.axis(inner + 1).len, 6),
        (held_back.count().min(MOST_MOVED_SINGLY), 3),
        (held_back.count() * size / 4, 1),
    ];
    let costs = counts_and_weights.map(|(count, weight)| count.saturating_mul(weight));
    costs.into_iter().fold(0, usize::saturating_add)
}
