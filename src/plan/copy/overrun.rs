//! Copies whose output comes in short runs that fill no whole vectors, such as a channels-last
//! shuffle of three channels.
//!
//! The kernel loads and stores whole blocks, which overrun a run on both sides. That is harmless
//! where more of the input follows, and more of the output that has yet to be written. So the last
//! few iterations of one loop are held back, and copied afterwards by a plan of their own.

use arrayvec::ArrayVec;
use laneops_simd::{Axis, BLOCK, CACHE_LINE, Capabilities, MAX_VECTOR, MAX_WAYS, Overrun, SKIP};

use super::runs::SIDE_BY_SIDE;
use super::{Conditions, Strategy};
use crate::plan::NestBuf;

/// Fewer runs do not repay a second plan.
const FEWEST_RUNS: usize = 64;

/// What is held back is slow, so it is at most one part in this many.
const HELD_BACK_ONE_IN: usize = 12;

/// If more elements than this are held back, they get a table, and then cost little.
const MOST_MOVED_SINGLY: usize = 1500;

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
    for cut in cuts(nest, size) {
        let Some(alone) = table(nest.axes(), size, cut, Axis::ONCE) else { break };
        let Some([mut runs, held_back]) = split(nest, size, cut) else { continue };
        // The runs of rows that go side by side may all lie in the same few windows.
        let shares = alone.blocks == 1 && cut.beside(nest.axes()).is_some();
        let table = match shares.then(|| table(nest.axes(), size, cut, runs.axis(0))).flatten() {
            Some(shared) => {
                runs.remove(0);
                shared
            }
            None => alone,
        };
        let cost = cost(&table, capabilities, &runs, &held_back, size);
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

impl Cut {
    /// The bytes in a run.
    fn bytes(self, axes: &[Axis]) -> usize {
        self.group * axes[self.index].target as usize
    }

    /// The loop over some long rows that read the same cache lines, and so are best written side by
    /// side.
    fn beside(self, axes: &[Axis]) -> Option<usize> {
        let row = Some(axes[self.index]).filter(|row| row.len >= LONG_ROW * self.group)?;
        let near = row.source.abs().min(CACHE_LINE as isize);
        (self.index + 1..axes.len())
            .find(|&other| axes[other].len <= MAX_WAYS && axes[other].source.abs() < near)
    }
}

/// Every run that is adjacent in the target and fits a table, shortest first.
fn cuts(nest: &NestBuf, size: usize) -> impl Iterator<Item = Cut> {
    nest.axes()[..nest.packed_loops(size)].iter().enumerate().flat_map(|(index, axis)| {
        let most = (axis.len - 1).min(MAX_VECTOR / axis.target as usize);
        (1..=most).map(move |group| Cut { index, group })
    })
}

/// The table for a run, or for those of several `rows`, unless their bytes lie in too many windows.
/// With several rows, a run is at most a block.
fn table(axes: &[Axis], size: usize, cut: Cut, rows: Axis) -> Option<Overrun> {
    (rows.len * BLOCK <= MAX_VECTOR).then_some(())?;
    let mut within = NestBuf::at(0, 0);
    within.push(size, 1, 1);
    within.extend(&axes[..cut.index]);
    within.extend(&[Axis { len: cut.group, ..axes[cut.index] }]);
    within.push(rows.len, rows.source, BLOCK as isize);
    let mut moves = ArrayVec::<_, MAX_VECTOR>::new();
    within.as_nest().for_each(|source, target| moves.push((source as isize, target)));
    moves.sort_unstable();
    let mut table = Overrun {
        blocks: rows.len * cut.bytes(axes).div_ceil(BLOCK),
        pitch: if rows.len > 1 { rows.target } else { BLOCK as isize },
        count: 0,
        windows: [0; _],
        picks: [[SKIP; _]; _],
    };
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
fn split(nest: &NestBuf, size: usize, cut: Cut) -> Option<[NestBuf; 2]> {
    let (Cut { index, group }, axes) = (cut, nest.axes());
    let (row, beside) = (axes[index], cut.beside(axes));
    // Any loop will do that writes adjacent memory in order. The outermost holds back least.
    let in_order = match row.len.is_multiple_of(group) {
        true => nest.packed_loops(size).min(beside.unwrap_or(usize::MAX)),
        false => index + 1,
    };
    let (shortened, kept) = (index..in_order)
        .rev()
        .find_map(|shortened| Some((shortened, kept_iterations(nest, size, cut, shortened)?)))?;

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

/// How many iterations of the `shortened` loop are followed by enough of its own to overrun.
fn kept_iterations(nest: &NestBuf, size: usize, cut: Cut, shortened: usize) -> Option<usize> {
    let (axes, axis) = (nest.axes(), nest.axis(shortened));
    // The loops with shorter steps must leave no gap in the source, or a load might reach into it.
    let mut extent = size;
    while extent as isize != axis.source {
        extent *= axes.iter().find(|inner| inner.source.unsigned_abs() == extent)?.len;
    }
    let spare_for =
        |written: usize| written.div_ceil(axis.target as usize).max(BLOCK.div_ceil(extent));
    // Many rows hold back enough for a table, which needs two blocks of each.
    let spare = match spare_for(2 * BLOCK) {
        spare if nest.count() / axis.len > MOST_MOVED_SINGLY / spare => spare,
        _ => spare_for(cut.bytes(axes).wrapping_neg() % BLOCK),
    };
    let unit = if shortened == cut.index { cut.group } else { 1 };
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

/// The cost of some `runs` by `table`, and of the `held_back` elements. The weights are fitted to
/// times on Zen 3.
fn cost(
    table: &Overrun,
    capabilities: Capabilities,
    runs: &NestBuf,
    held_back: &NestBuf,
    size: usize,
) -> usize {
    let vectors = (table.blocks * BLOCK).div_ceil(capabilities.vector_bytes.into());
    // Adjacent stores hide behind the lookups, but those to several rows do not.
    let stores = if table.pitch == BLOCK as isize { 1 } else { 1 + table.blocks };
    // The kernel unrolls an innermost loop of two.
    let inner = usize::from(runs.axis(0).len == 2);
    let rows: usize = runs.outer(inner + 1).axes.iter().map(|axis| axis.len).product();
    let counts_and_weights = [
        (runs.count(), table.count * vectors + stores),
        (rows, 4),
        (rows / runs.axis(inner + 1).len, 6),
        (held_back.count().min(MOST_MOVED_SINGLY), 3),
        (held_back.count() * size / 4, 1),
    ];
    let costs = counts_and_weights.map(|(count, weight)| count.saturating_mul(weight));
    costs.into_iter().fold(0, usize::saturating_add)
}
