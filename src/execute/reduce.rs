//! Runs reductions to a truth value.
//!
//! A tile's results are a byte each. Steps add matches to them, and stop early once every result
//! has one. Threads take whole tiles if there are enough, and steps of one tile if not.

use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use laneops_simd::{
    FOLD_SLACK, Nest, Out, Predicate, Results, Rows, Scratch, Source, Stores, Target, Width,
};

use super::staging::unpack;
use super::{Engine, copy};
use crate::parallel::{Team, lock};
use crate::plan::NestBuf;
use crate::plan::cache::{Cache, Key};
use crate::plan::reduce::{
    FOLD_BYTES, Geometry, MAX_RESULTS, ReducePlan, STAGE_BYTES, STEP_BYTES, Strategy,
};
use crate::tensor::{Input, Layout, Output};

static PLANS: Cache<ReducePlan> = Cache::new();

/// Whether all of `x` has one result, and is a single run for a single thread.
#[inline(always)]
pub(crate) fn is_one_scan(engine: Engine<'_>, x: &Layout, out: &Layout) -> bool {
    out.numel == 1 && x.contiguous && x.span < engine.profile.parallel_reduce_bytes
}

/// [`reduce`] without a plan, for a call that [`is_one_scan`].
#[inline(always)]
pub(crate) fn scan_whole(
    engine: Engine<'_>,
    predicate: &Predicate,
    miss: u8,
    x: Input<'_>,
    mut out: Output<'_>,
) {
    engine.note("scan", Stores::Cached, &x.layout.numel);
    let found = engine.kernels.find(predicate, x.source.bytes(0, x.layout.span));
    out.target.bytes(0, 1).copy_from(&[miss ^ u8::from(found)]);
}

/// Writes `miss` where no element that is reduced matches, and its opposite elsewhere. Bit `d` of
/// `dims` is set if dim `d` is reduced; `out` may have those dims or lack them.
pub(crate) fn reduce(
    engine: Engine<'_>,
    predicate: &Predicate,
    miss: u8,
    x: Input<'_>,
    dims: u32,
    mut out: Output<'_>,
) {
    if x.layout.numel == 0 {
        return copy::fill(engine, out, miss.into());
    }
    let (mut nest, mut out_steps) = (NestBuf::at(0, 0), out.layout.steps().map(|(_, step)| step));
    for (dim, &len) in x.layout.sizes.iter().enumerate().filter(|&(_, &len)| len > 1) {
        let target = if dims >> dim & 1 == 1 { 0 } else { out_steps.next().unwrap_or_default() };
        nest.push(len, x.layout.step(dim), target);
    }
    let (size, capabilities) = (predicate.width.bytes(), engine.capabilities);
    PLANS.with(
        Key {
            loops: bytemuck::cast_slice(nest.axes()),
            capabilities,
            settings: (size as u64).to_le_bytes(),
        },
        |plan| *plan = ReducePlan::new(nest.axes(), size, capabilities),
        |plan| {
            let bytes = plan.kept.count() * plan.reduced.count() * size;
            let team = engine.threads.team(bytes, engine.profile.parallel_reduce_bytes);
            let step_bytes = team.map_or(STEP_BYTES, |team| team.piece(bytes).min(STEP_BYTES));
            let (engine, mut kept) = (engine.for_piece(team).moving(bytes / 2), plan.kept.clone());
            kept.source = kept.source.wrapping_add(x.layout.origin);
            kept.target = kept.target.wrapping_add(out.layout.origin);
            engine.note(plan.name(), Stores::Cached, plan);
            Reducer { engine, predicate, miss, source: x.source, plan, step_bytes }.run(
                team,
                &kept,
                out.target.reborrow(),
            );
        },
    );
}

struct Reducer<'a> {
    engine: Engine<'a>,
    predicate: &'a Predicate,
    miss: u8,
    source: Source<'a>,
    plan: &'a ReducePlan,
    step_bytes: usize,
}

/// Where a step puts its results.
enum Sink<'a> {
    /// An output, which cannot be read back. It takes a step that is a single pass.
    Once(&'a mut Out),
    /// Scratch memory, which may hold `earlier` results to merge with.
    Scratch { bytes: &'a mut [u8], earlier: bool },
}

impl Sink<'_> {
    /// The results for the next pass over the tile.
    fn pass(&mut self, miss: u8) -> Results<'_> {
        match self {
            Self::Once(out) => Results::fresh(out, miss),
            Self::Scratch { bytes, earlier } => match std::mem::replace(earlier, true) {
                true => Results::merged(bytes, miss),
                false => Results::fresh(Out::new(bytes), miss),
            },
        }
    }
}

impl Reducer<'_> {
    fn run(&self, team: Option<Team<'_>>, kept: &NestBuf, mut target: Target<'_>) {
        let (plan, spread) = (self.plan, self.plan.spread.axes());
        if team.is_none() && kept.packs(1) && spread.is_empty() && plan.is_one_scan_each() {
            let sink = &mut Sink::Once(target.bytes(kept.target, kept.count()));
            return self.scan(self.source, kept, &plan.reduced, sink, &mut []);
        }
        let most = plan.results_per_tile(team.map(|team| team.piece(kept.count())));
        let tiles = kept.tiles(most);
        if let Some(team) =
            team.filter(|team| team.evens_out(tiles.len()) || plan.reduced.axes().is_empty())
        {
            let target = Mutex::new(target);
            return team.run(tiles, |tile| {
                self.with_scratch(tile.count(), |results, folded| {
                    self.take_steps(&tile, results, folded);
                    unpack(self.engine, results, lock(&target).reborrow(), tile, spread, 1);
                });
            });
        }
        self.with_scratch(most.min(kept.count()), |results, folded| {
            for tile in tiles {
                let (results, is_adjacent) =
                    (&mut results[..tile.count()], tile.packs(1) && spread.is_empty());
                if is_adjacent && self.is_one_pass(&tile, folded) {
                    self.scan(
                        self.source,
                        &tile,
                        &plan.reduced,
                        &mut Sink::Once(target.bytes(tile.target, tile.count())),
                        folded,
                    );
                    continue;
                }
                match team {
                    Some(team) => self.share_steps(team, &tile, results, folded),
                    None => self.take_steps(&tile, results, folded),
                }
                match is_adjacent {
                    true => target.bytes(tile.target, results.len()).copy_from(results),
                    false => unpack(self.engine, results, target.reborrow(), tile, spread, 1),
                }
            }
        });
    }

    /// Lends `work` the memory for the results of a tile, and for folding it.
    fn with_scratch(&self, results: usize, work: impl FnOnce(&mut [u8], &mut [u8])) {
        let (mut bytes, mut folded) =
            (Scratch::<MAX_RESULTS>::UNINIT, Scratch::<{ FOLD_BYTES + FOLD_SLACK }>::UNINIT);
        work(bytes.zeroed(results), folded.zeroed(self.plan.fold_bytes(results) + FOLD_SLACK));
    }

    fn steps(&self, tile: &NestBuf) -> impl ExactSizeIterator<Item = NestBuf> + Send {
        self.plan.reduced.tiles(self.plan.positions_per_step(tile.count(), self.step_bytes))
    }

    /// Whether one fold gives the final results of `tile`.
    fn is_one_pass(&self, tile: &NestBuf, folded: &[u8]) -> bool {
        let geometry = Geometry::new(self.plan.size, tile, &self.plan.reduced);
        matches!(self.plan.strategy, Strategy::Fold | Strategy::Columns)
            && geometry.down.len() == 1
            && self.folds(&geometry, tile, folded)
            && self.plan.positions_per_step(tile.count(), self.step_bytes)
                >= self.plan.reduced.count()
    }

    fn folds(&self, geometry: &Geometry<'_>, tile: &NestBuf, folded: &[u8]) -> bool {
        geometry.folds(self.engine.capabilities)
            && tile.count() * geometry.row_bytes + FOLD_SLACK <= folded.len()
    }

    fn all_match(&self, results: &[u8]) -> bool {
        let misses =
            Predicate { equals: (self.miss == 0).then_some(0), ..Predicate::nonzero(Width::W1) };
        !self.engine.kernels.find(&misses, results)
    }

    fn take_steps(&self, tile: &NestBuf, results: &mut [u8], folded: &mut [u8]) {
        for (index, step) in self.steps(tile).enumerate() {
            if index > 0 && self.all_match(results) {
                return;
            }
            self.take_step(tile, &step, results, index > 0, folded);
        }
    }

    /// Takes the first step alone, since an early match would not repay waking the team.
    fn share_steps(&self, team: Team<'_>, tile: &NestBuf, results: &mut [u8], folded: &mut [u8]) {
        let mut steps = self.steps(tile);
        steps
            .next()
            .into_iter()
            .for_each(|first| self.take_step(tile, &first, results, false, folded));
        if steps.len() == 0 || self.all_match(results) {
            return;
        }
        let (shared, decided) = (Mutex::new(results), AtomicBool::new(false));
        team.run(steps.take_while(|_| !decided.load(Relaxed)), |step| {
            self.with_scratch(tile.count(), |own, folded| {
                own.copy_from_slice(&lock(&shared));
                self.take_step(tile, &step, own, true, folded);
                let mut shared = lock(&shared);
                for (result, own) in shared.iter_mut().zip(own) {
                    *result = self.miss ^ ((*result ^ self.miss) | (*own ^ self.miss));
                }
                decided.store(self.all_match(&shared), Relaxed);
            });
        });
    }

    fn take_step(
        &self,
        tile: &NestBuf,
        step: &NestBuf,
        bytes: &mut [u8],
        earlier: bool,
        folded: &mut [u8],
    ) {
        let sink = &mut Sink::Scratch { bytes, earlier };
        let Strategy::Staged { rows_inside } = self.plan.strategy else {
            return self.scan(self.source, tile, step, sink, folded);
        };
        let (size, (inner, outer)) =
            (self.plan.size, if rows_inside { (step, tile) } else { (tile, step) });
        let mut both = NestBuf::at(tile.source + step.source, 0);
        both.extend(inner.axes());
        both.extend(outer.axes());
        let mut staged = Scratch::<STAGE_BYTES>::UNINIT;
        let staged = staged.zeroed(both.count() * size);
        copy::copy_piece(self.engine, self.source, Target::new(staged), &both.packing(size), size);

        let (mut within, mut between) = (NestBuf::at(0, 0), NestBuf::at(0, 0));
        within.push(inner.count(), size as isize, 0);
        between.push(outer.count(), (inner.count() * size) as isize, 0);
        let (step, tile) = if rows_inside { (within, between) } else { (between, within) };
        self.scan(Source::new(staged), &tile, &step, sink, folded);
    }

    /// Finds the results of `tile` for which `step` holds a match.
    fn scan(
        &self,
        source: Source<'_>,
        tile: &NestBuf,
        step: &NestBuf,
        sink: &mut Sink<'_>,
        folded: &mut [u8],
    ) {
        let Engine { kernels, is_cold, .. } = self.engine;
        let geometry = Geometry::new(self.plan.size, tile, step);
        let (Geometry { row_bytes, across, down }, start) = (geometry, tile.source + step.source);
        if geometry.has_short_columns(self.plan.size, self.engine.capabilities) {
            let (mut results, mut to) = (sink.pass(self.miss), 0);
            let (len, stride, count) =
                (across.len * row_bytes, down[0].source as usize, down[0].len);
            return Nest { source: start, ..tile.outer(1) }.for_each(|start, _| {
                let rows = Rows { source, start, len, stride, count, is_cold };
                kernels.find_in_columns(self.predicate, rows, results.tail(to));
                to += across.len;
            });
        }
        if self.folds(&geometry, tile, folded) {
            let (len, batch) = (across.len * row_bytes, tile.axis(1));
            return Nest { source: start, target: 0, axes: &down[1..] }.for_each(|start, _| {
                let mut to = 0;
                Nest { source: start, ..tile.outer(2) }.for_each(|start, _| {
                    let rows = Rows {
                        source,
                        start,
                        len,
                        stride: down[0].source as usize,
                        count: down[0].len,
                        is_cold,
                    };
                    kernels.fold_rows(self.predicate, rows, batch, &mut folded[to..]);
                    to += batch.len * len;
                });
                let rows = Rows::adjacent(folded, row_bytes, tile.count());
                kernels.find_in_rows(
                    &Predicate::nonzero(self.predicate.width),
                    rows,
                    sink.pass(self.miss),
                );
            });
        }
        Nest { source: start, target: 0, axes: down }.for_each(|start, _| {
            let (mut results, mut to) = (sink.pass(self.miss), 0);
            Nest { source: start, ..tile.outer(1) }.for_each(|start, _| {
                let rows = Rows {
                    source,
                    start,
                    len: row_bytes,
                    stride: across.source as usize,
                    count: across.len,
                    is_cold,
                };
                kernels.find_in_rows(self.predicate, rows, results.tail(to));
                to += across.len;
            });
        });
    }
}
