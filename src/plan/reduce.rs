//! Splits a reduction into tiles of the output and steps through what is reduced.
//!
//! A tile's results are one mark each, a byte. Steps add hits to the marks, and stop early once
//! every mark is a hit. Threads take whole tiles if there are enough, and steps of one tile if not.

use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use laneops_simd::{Marks, Probe, Width};

use super::gather::scatter;
use super::search::{MAX_MARKS, STEP_BYTES, Search};
use super::{Scratch, Walk, copy};
use crate::context::Engine;
use crate::parallel::{Team, lock};
use crate::tensor::{Input, Output};

/// Writes `miss` where no element that is reduced is a hit, and its opposite elsewhere. Bit `d` of
/// `dims` is set if dim `d` is reduced; `out` may have those dims or lack them.
#[inline(always)]
pub(crate) fn reduce(
    engine: Engine<'_>,
    probe: &Probe,
    miss: u8,
    x: Input<'_>,
    dims: u32,
    mut out: Output<'_>,
) {
    let bytes = x.layout.bytes();
    if out.layout.numel == 1 && x.layout.contiguous && bytes < engine.profile.parallel_reduce_bytes
    {
        out.target.bytes(0, 1)[0] =
            miss ^ u8::from(engine.kernels.find(probe, x.source.bytes(0, bytes)));
    } else if bytes == 0 {
        copy::fill(engine, out, miss.into());
    } else {
        reduce_in_tiles(engine, probe, miss, x, dims, out);
    }
}

#[inline(never)]
fn reduce_in_tiles(
    engine: Engine<'_>,
    probe: &Probe,
    miss: u8,
    x: Input<'_>,
    dims: u32,
    mut out: Output<'_>,
) {
    // A broadcast dim is read once. If it is kept, its results are `spread` afterwards.
    let (mut kept, mut reduced, mut spread) =
        (Walk::at(0, out.layout.origin), Walk::at(x.layout.origin, 0), Walk::at(0, 0));
    let mut out_steps = out.layout.steps().map(|(_, step)| step);
    for (dim, &len) in x.layout.sizes.iter().enumerate().filter(|&(_, &len)| len > 1) {
        match (dims >> dim & 1 == 1, x.layout.step(dim)) {
            (true, 0) => {}
            (true, step) => reduced.push(len, step, 0),
            (false, 0) => spread.push(len, 0, out_steps.next().unwrap_or_default()),
            (false, step) => kept.push(len, step, out_steps.next().unwrap_or_default()),
        }
    }
    reduced.sort_by(|axis| axis.source);
    kept.source = std::mem::take(&mut reduced.source);
    kept.sort_by(|axis| axis.source);

    let search = Search::new(engine.kernels, probe, x.source, &kept, &reduced);
    let bytes = kept.count() * reduced.count() * probe.width.bytes();
    let team = engine.threads.team(bytes, engine.profile.parallel_reduce_bytes);
    let step_bytes = team.map_or(STEP_BYTES, |team| team.piece(bytes).min(STEP_BYTES));
    let steps = Steps { search, reduced: &reduced, miss, step_bytes };
    let write_out = |marks: &[u8], tile: Walk, out: &mut Output<'_>| {
        scatter(engine.kernels, marks, out.target.reborrow(), tile, spread.axes(), 1);
    };

    // Marks that go straight to the output need no scratch memory, and one step needs no tiles.
    let in_one_go =
        team.is_none() && kept.packs(1) && spread.axes().is_empty() && search.is_one_row_each();
    let marks_per_tile = if in_one_go {
        usize::MAX
    } else {
        search.marks_per_tile(team.map(|team| team.piece(kept.count())))
    };
    let tiles = kept.tiles(marks_per_tile);
    match team {
        Some(team) if team.evens_out(tiles.len()) || reduced.axes().is_empty() => {
            let out = Mutex::new(out);
            team.run(tiles, |tile| {
                let marks = &mut Scratch::<MAX_MARKS>([0; _]).0[..tile.count()];
                search.with_scratch(marks.len(), |folded| steps.run(&tile, marks, folded));
                write_out(marks, tile, &mut lock(&out));
            });
        }
        _ => search.with_scratch(kept.count(), |folded| {
            for tile in tiles {
                let mut run = |marks: &mut [u8]| match team {
                    Some(team) => steps.share(team, &tile, marks, folded),
                    None => steps.run(&tile, marks, folded),
                };
                if tile.packs(1) && spread.axes().is_empty() {
                    run(out.target.bytes(tile.target, tile.count()));
                } else {
                    let marks = &mut Scratch::<MAX_MARKS>([0; _]).0[..tile.count()];
                    run(marks);
                    write_out(marks, tile, &mut out);
                }
            }
        }),
    }
}

struct Steps<'a> {
    search: Search<'a>,
    reduced: &'a Walk,
    miss: u8,
    step_bytes: usize,
}

impl Steps<'_> {
    fn of(&self, tile: &Walk) -> impl ExactSizeIterator<Item = Walk> + Send {
        self.reduced.tiles(self.search.positions_per_step(tile.count(), self.step_bytes))
    }

    fn mark(&self, tile: &Walk, step: &Walk, bytes: &mut [u8], merge: bool, folded: &mut [u8]) {
        self.search.mark(tile, step, Marks { bytes, miss: self.miss, merge }, folded);
    }

    fn all_hit(&self, marks: &[u8]) -> bool {
        let misses = Probe { equals: (self.miss == 0).then_some(0), ..Probe::nonzero(Width::W1) };
        !self.search.kernels.find(&misses, marks)
    }

    fn run(&self, tile: &Walk, marks: &mut [u8], folded: &mut [u8]) {
        for (index, step) in self.of(tile).enumerate() {
            if index > 0 && self.all_hit(marks) {
                return;
            }
            self.mark(tile, &step, marks, index > 0, folded);
        }
    }

    /// Takes the first step alone, since an early hit would not repay waking the team.
    fn share(&self, team: Team<'_>, tile: &Walk, marks: &mut [u8], folded: &mut [u8]) {
        let mut steps = self.of(tile);
        steps.next().into_iter().for_each(|first| self.mark(tile, &first, marks, false, folded));
        if steps.len() == 0 || self.all_hit(marks) {
            return;
        }
        let (shared, decided) = (Mutex::new(marks), AtomicBool::new(false));
        team.run(steps.take_while(|_| !decided.load(Relaxed)), |step| {
            let own = &mut Scratch::<MAX_MARKS>([0; _]).0[..tile.count()];
            own.copy_from_slice(&lock(&shared));
            self.search.with_scratch(own.len(), |folded| self.mark(tile, &step, own, true, folded));
            let mut shared = lock(&shared);
            for (mark, own) in shared.iter_mut().zip(own) {
                *mark = self.miss ^ ((*mark ^ self.miss) | (*own ^ self.miss));
            }
            decided.store(self.all_hit(&shared), Relaxed);
        });
    }
}
