//! Runs a map a tile at a time, with some operands passing through scratch memory.

use arrayvec::ArrayVec;
use laneops_simd::{CACHE_LINE, MAX_AXES, Scratch, Source, Stores, Target};

use super::{Job, Rows};
use crate::execute::Engine;
use crate::execute::copy::{copy_piece, write_piece};
use crate::plan::NestBuf;
use crate::plan::map::{Loop, Loops, MapPlan, OPERANDS, OUT, STAGE_BYTES, len, step};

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
    // What each stage holds, so that an input that stays the same is staged only once.
    let mut held = [const { NestBuf::at(usize::MAX, 0) }; OUT];

    for_each_tile(plan, job.starts_of(plan), |starts, lens| {
        // Loops that stay in place on both sides would copy the same bytes again.
        let to_stage = |operand: usize| {
            let mut nest = NestBuf::at(starts[operand], 0);
            for ((of, seen), &len) in plan.loops.iter().zip(&seen).zip(lens) {
                if step(seen, operand) != 0 {
                    nest.push(len, step(of, operand), step(seen, operand));
                }
            }
            nest
        };
        for operand in (0..OUT).filter(|&operand| plan.is_staged(operand)) {
            let (nest, stage) = (to_stage(operand), Target::new(stages[operand]));
            if nest != held[operand] {
                copy_piece(engine, job.sources[operand], stage, &nest, sizes[operand]);
                held[operand] = nest;
            }
        }
        let [inputs @ .., staged_out] = &mut stages;
        let mut outer = Loops::new();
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
            let (stage, nest) = (Source::new(staged_out), to_stage(OUT).swapped());
            write_piece(engine, stage, target.reborrow(), &nest, sizes[OUT], stores);
        } else {
            rows.run(engine, &job.operation, plan, target.reborrow(), stores);
        }
    });
}

/// The loops with each staged operand's steps in scratch memory, and the bytes that it takes there.
fn as_kernel_sees(plan: &MapPlan, sizes: [usize; OPERANDS]) -> (Loops, [usize; OPERANDS]) {
    let (mut seen, mut extents) = (plan.loops.clone(), [0; OPERANDS]);
    for operand in (0..OPERANDS).filter(|&operand| plan.is_staged(operand)) {
        let mut extent = sizes[operand];
        for (index, of) in seen.iter_mut().enumerate() {
            if index < plan.row_loops || step(of, operand) != 0 {
                of[1 + operand] = extent as isize;
                extent *= plan.tile[index];
            }
        }
        extents[operand] = extent.next_multiple_of(CACHE_LINE);
    }
    (seen, extents)
}

/// Calls `visit` with where each tile starts in every operand, and with its length along each loop.
fn for_each_tile(
    plan: &MapPlan,
    starts: [usize; OPERANDS],
    mut visit: impl FnMut([usize; OPERANDS], &[usize]),
) {
    let loops: &[Loop] = &plan.loops;
    let mut firsts: ArrayVec<usize, MAX_AXES> = loops.iter().map(|_| 0).collect();
    loop {
        let (mut at, mut lens) = (starts, ArrayVec::<_, MAX_AXES>::new());
        for ((of, &first), &most) in loops.iter().zip(&firsts).zip(&plan.tile) {
            at = super::advanced(at, of, first);
            lens.push(most.min(len(of) - first));
        }
        visit(at, &lens);
        let Some(next) =
            (0..loops.len()).find(|&index| firsts[index] + lens[index] < len(&loops[index]))
        else {
            return;
        };
        firsts[..next].fill(0);
        firsts[next] += lens[next];
    }
}
