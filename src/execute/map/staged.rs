//! Runs a map a tile at a time, with some operands passing through scratch memory.

use std::mem::replace;

use arrayvec::ArrayVec;
use laneops_simd::{CACHE_LINE, MAX_AXES, Scratch, Source, Stores, Target};

use super::{Job, Rows};
use crate::execute::Engine;
use crate::execute::copy::{copy_piece, write_piece};
use crate::plan::NestBuf;
use crate::plan::map::{Loop, Loops, MapPlan, OPERANDS, OUT, STAGE_BYTES, len, step};

/// A number for each loop.
type Lens = ArrayVec<usize, MAX_AXES>;

/// Not inlined, so that a call without staging has no scratch memory on its stack.
#[inline(never)]
pub(super) fn run(
    job: &Job<'_>,
    engine: Engine<'_>,
    plan: &MapPlan,
    mut target: Target<'_>,
    stores: Stores,
) {
    let (sizes, (seen, extents)) = (job.sizes(), as_kernel_sees(plan, job.sizes()));
    let mut scratch = Scratch::<STAGE_BYTES>::UNINIT;
    let mut rest = scratch.zeroed(extents.iter().sum());
    let mut stages = extents.map(|extent| rest.split_off_mut(..extent).unwrap_or_default());
    // The loops between each operand and its stage, which change only with a tile's lengths.
    let (mut nests, mut last_lens) = ([const { NestBuf::at(0, 0) }; OPERANDS], Lens::new());
    let (last, mut last_tiles) = (plan.row_loops.saturating_sub(1), 0);

    for_each_tile(plan, job.starts_of(plan), |starts, lens, tiles| {
        if replace(&mut last_tiles, tiles) != tiles || !lens.iter().eq(&last_lens) {
            for operand in (0..OPERANDS).filter(|&operand| plan.is_staged(operand)) {
                nests[operand] = staging_loops(plan, &seen, (lens, tiles), operand);
            }
            last_lens = lens.iter().copied().collect();
        }
        for operand in (0..OUT).filter(|&operand| plan.is_staged(operand)) {
            // An input that stays the same is staged only once.
            if replace(&mut nests[operand].source, starts[operand]) != starts[operand] {
                let stage = Target::new(stages[operand]);
                copy_piece(engine, job.sources[operand], stage, &nests[operand], sizes[operand]);
            }
        }
        let [inputs @ .., staged_out] = &mut stages;
        let mut outer = Loops::new();
        if tiles > 1 {
            let [a, b, c, out] = std::array::from_fn(|i| match plan.differs_by_tile(last, i) {
                true => step(&seen[last], i) * lens[last] as isize,
                false => 0,
            });
            outer.push([tiles as isize, a, b, c, out]);
        }
        for (of, &len) in seen.iter().zip(lens).skip(plan.row_loops).filter(|(_, len)| **len > 1) {
            outer.push([len as isize, of[1], of[2], of[3], of[4]]);
        }
        let rows = Rows {
            sources: std::array::from_fn(|i| match plan.is_staged(i) {
                true => Source::new(inputs[i]),
                false => job.sources[i],
            }),
            starts: std::array::from_fn(|i| if plan.is_staged(i) { 0 } else { starts[i] }),
            len: lens[..plan.row_loops].iter().product(),
            loops: &outer,
        };
        if plan.is_staged(OUT) {
            rows.run(engine, &job.operation, plan, Target::new(staged_out), Stores::Cached);
            nests[OUT].target = starts[OUT];
            let stage = Source::new(staged_out);
            write_piece(engine, stage, target.reborrow(), &nests[OUT], sizes[OUT], stores);
        } else {
            rows.run(engine, &job.operation, plan, target.reborrow(), stores);
        }
    });
}

/// The loops that copy some `tiles` of an input to its stage, or of the output from its stage. The
/// operand's own side starts nowhere yet.
fn staging_loops(
    plan: &MapPlan,
    seen: &[Loop],
    (lens, tiles): (&[usize], usize),
    operand: usize,
) -> NestBuf {
    let mut nest = NestBuf::at(usize::MAX, 0);
    // Loops that stay in place on both sides would copy the same bytes again.
    for (index, (of, seen)) in plan.loops.iter().zip(seen).enumerate() {
        if step(seen, operand) != 0 {
            let len = lens[index] * if plan.differs_by_tile(index, operand) { tiles } else { 1 };
            nest.push(len, step(of, operand), step(seen, operand));
        }
    }
    if operand == OUT { nest.swapped() } else { nest }
}

/// The loops with each staged operand's steps in scratch memory, and the bytes that it takes there.
fn as_kernel_sees(plan: &MapPlan, sizes: [usize; OPERANDS]) -> (Loops, [usize; OPERANDS]) {
    let (mut seen, mut extents) = (plan.loops.clone(), [0; OPERANDS]);
    for operand in (0..OPERANDS).filter(|&operand| plan.is_staged(operand)) {
        let mut extent = sizes[operand];
        for (index, of) in seen.iter_mut().enumerate() {
            if index < plan.row_loops || step(of, operand) != 0 {
                of[1 + operand] = extent as isize;
                let tiles =
                    if plan.differs_by_tile(index, operand) { plan.tiles_at_once } else { 1 };
                extent *= plan.tile[index] * tiles;
            }
        }
        extents[operand] = extent.next_multiple_of(CACHE_LINE);
    }
    (seen, extents)
}

/// Calls `visit` with where a tile starts in every operand, its length along each loop, and how
/// many such tiles to take along the row.
fn for_each_tile(
    plan: &MapPlan,
    starts: [usize; OPERANDS],
    mut visit: impl FnMut([usize; OPERANDS], &[usize], usize),
) {
    let loops: &[Loop] = &plan.loops;
    let mut firsts: Lens = loops.iter().map(|_| 0).collect();
    loop {
        let (mut at, mut lens) = (starts, Lens::new());
        for ((of, &first), &most) in loops.iter().zip(&firsts).zip(&plan.tile) {
            at = super::advanced(at, of, first);
            lens.push(most.min(len(of) - first));
        }
        let last = plan.row_loops.saturating_sub(1);
        let whole_tiles = loops.get(last).map_or(1, |of| (len(of) - firsts[last]) / lens[last]);
        let tiles = plan.tiles_at_once.min(whole_tiles);
        visit(at, &lens, tiles);
        if let Some(len) = lens.get_mut(last) {
            *len *= tiles;
        }
        let Some(next) =
            (0..loops.len()).find(|&index| firsts[index] + lens[index] < len(&loops[index]))
        else {
            return;
        };
        firsts[..next].fill(0);
        firsts[next] += lens[next];
    }
}
