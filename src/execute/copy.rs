//! Runs strided copies and fills.

use laneops_simd::{Axis, CACHE_LINE, Nest, RGB, Scratch, Source, Stores, Target, Transfer, Width};

use super::Engine;
use crate::parallel::Team;
use crate::plan::cache::{Cache, Key};
use crate::plan::copy::{CACHED_RUN, Conditions, CopyPlan, LONG_FILL, Strategy, Ways};
use crate::plan::{NestBuf, source_step, target_step, tiles};
use crate::tensor::{Layout, Output};

static PLANS: Cache<CopyPlan> = Cache::new();

/// The two sides of a copy, and how it writes.
struct Sides<'a> {
    source: Source<'a>,
    target: Target<'a>,
    stores: Stores,
}

/// Copies elements of `size` bytes along `nest`, on as many threads as pay.
#[inline]
pub(crate) fn copy(
    engine: Engine<'_>,
    source: Source<'_>,
    target: Target<'_>,
    nest: &NestBuf,
    size: usize,
) {
    // A repeat reads less than it writes, and so fits the cache at a larger size.
    let (read, written) = nest.axes().iter().fold((size, size), |(read, written), axis| {
        (if axis.source == 0 { read } else { read * axis.len }, written * axis.len)
    });
    let bytes = read.midpoint(written);
    let threshold = engine.profile.streaming_copy_bytes;
    let streams_sooner = bytes >= threshold / 4
        && engine.kernels.prefers_streams_to_evictions()
        && runs_evict_each_other(nest.axes(), size);
    let stores = engine.stores(bytes, if streams_sooner { 0 } else { threshold });
    let sides = Sides { source, target, stores };
    match engine.threads.team(bytes, engine.profile.parallel_copy_bytes) {
        Some(team) => share(engine, team, sides, nest, size),
        None => sides.copy(&engine, nest, size),
    }
}

/// Whether one cache line of the source goes to more lines of one set than a first-level cache has
/// ways.
fn runs_evict_each_other(axes: &[Axis], size: usize) -> bool {
    const TOO_MANY: usize = 16;
    const WAY_BYTES: usize = 4096;
    axes.iter().filter(|axis| axis.source.unsigned_abs() == size).any(|axis| {
        let sets = WAY_BYTES >> axis.target.trailing_zeros().min(WAY_BYTES.ilog2());
        axis.len.min(CACHE_LINE / size) >= TOO_MANY * sets
    })
}

/// Like [`copy`], for a piece of a larger job: on this thread and through the cache.
pub(super) fn copy_piece(
    engine: Engine<'_>,
    source: Source<'_>,
    target: Target<'_>,
    nest: &NestBuf,
    size: usize,
) {
    Sides { source, target, stores: Stores::Cached }.copy(&engine, nest, size);
}

/// Likewise with the `stores` that the whole job has chosen.
pub(super) fn write_piece(
    engine: Engine<'_>,
    source: Source<'_>,
    target: Target<'_>,
    nest: &NestBuf,
    size: usize,
    stores: Stores,
) {
    Sides { source, target, stores }.copy(&engine, nest, size);
}

/// Sets every element of `out` to the low bytes of `element`.
#[inline(never)]
pub(crate) fn fill(engine: Engine<'_>, out: Output<'_>, element: u64) {
    if is_one_fill(engine, out.layout) {
        fill_whole(engine, out, element);
    } else if out.layout.numel > 0 {
        let size = out.layout.dtype.size();
        fill_positions(engine, out.target, &NestBuf::writing(out.layout), size, element);
    }
}

/// Whether `out` is a single run for a single thread.
#[inline(always)]
pub(crate) fn is_one_fill(engine: Engine<'_>, out: &Layout) -> bool {
    out.contiguous && engine.threads.team(out.bytes(), engine.profile.parallel_fill_bytes).is_none()
}

/// [`fill`] without a plan, for a call that [`is_one_fill`].
#[inline(always)]
pub(crate) fn fill_whole(engine: Engine<'_>, mut out: Output<'_>, element: u64) {
    let (pattern, bytes) = (out.layout.dtype.width().repeat(element), out.layout.bytes());
    let stores = engine.stores(bytes, engine.profile.streaming_fill_bytes);
    engine.note("fill", stores, &{ bytes });
    engine.kernels.fill(out.target.bytes(0, bytes), pattern, stores);
}

/// Sets the element of `size` bytes at each target position of `nest`, whose source stays in place.
#[inline(never)]
pub(crate) fn fill_positions(
    engine: Engine<'_>,
    target: Target<'_>,
    nest: &NestBuf,
    size: usize,
    element: u64,
) {
    let (bytes, element) = (nest.count() * size, element.to_le_bytes());
    let stores = engine.stores(bytes, engine.profile.streaming_fill_bytes);
    let sides = Sides { source: Source::new(&element), target, stores };
    match engine.threads.team(bytes, engine.profile.parallel_fill_bytes) {
        Some(team) => share(engine, team, sides, nest, size),
        None => sides.copy(&engine, nest, size),
    }
}

/// Turns every nonzero byte of `out`, all of which have been written, into 1.
pub(crate) fn clean_bools(mut out: Output<'_>) {
    let (mut nest, mut cleaned) = (NestBuf::writing(out.layout), [0; 256]);
    nest.sort_by(target_step);
    let run = if nest.axis(0).target == 1 { nest.remove(0).len } else { 1 };
    nest.as_nest().for_each(|_, start| {
        for at in (start..start + run).step_by(cleaned.len()) {
            let len = cleaned.len().min(start + run - at);
            let bytes = out.target.as_source().bytes(at, len);
            cleaned.iter_mut().zip(bytes).for_each(|(clean, &byte)| *clean = u8::from(byte != 0));
            out.target.bytes(at, len).copy_from(&cleaned[..len]);
        }
    });
}

#[inline(never)]
fn share(engine: Engine<'_>, team: Team<'_>, sides: Sides<'_>, nest: &NestBuf, size: usize) {
    let mut nest = nest.clone();
    nest.sort_by(target_step);
    let most = team
        .piece(nest.count())
        .max(smallest_piece(nest.axes().iter().map(|axis| (axis.len, axis.source))));
    if most >= nest.count() || nested_extent(nest.axes(), size).is_none() {
        return sides.copy(&engine, &nest, size);
    }
    // Tiles come in the target's order, so each can take its memory off the front.
    let (Sides { source, mut target, stores }, mut taken) = (sides, 0);
    let pieces = nest.tiles(most).map(|mut tile| {
        tile.target -= taken;
        let len = tile.target + nested_extent(tile.axes(), size).unwrap_or_default();
        taken += len;
        (tile, target.take_front(len))
    });
    let engine = engine.for_piece(Some(team));
    team.run(pieces, |(tile, target)| Sides { source, target, stores }.copy(&engine, &tile, size));
}

/// The bytes that sorted loops span in the target, unless they interleave there.
fn nested_extent(axes: &[Axis], size: usize) -> Option<usize> {
    axes.iter().try_fold(size, |extent, axis| {
        (axis.target as usize >= extent).then(|| extent + axis.target as usize * (axis.len - 1))
    })
}

/// The fewest positions that keep a source's cache lines within one piece, given the length and
/// the source's step of each loop, in the target's order.
pub(super) fn smallest_piece(loops: impl Iterator<Item = (usize, isize)>) -> usize {
    let (mut inner, mut smallest) = (1, 1);
    for (len, step) in loops {
        if let step @ 1..CACHE_LINE = step.unsigned_abs() {
            smallest = inner * len.min(CACHE_LINE.div_ceil(step));
        }
        inner *= len;
    }
    smallest
}

/// A plan's `nest`, whose offsets count from those of the call.
#[inline(always)]
fn moved(nest: Nest<'_>, source: usize, target: usize) -> Nest<'_> {
    Nest {
        source: nest.source.wrapping_add(source),
        target: nest.target.wrapping_add(target),
        ..nest
    }
}

impl Sides<'_> {
    fn copy(mut self, engine: &Engine<'_>, nest: &NestBuf, size: usize) {
        let start = self.target.as_source().pointers().start.wrapping_add(nest.target);
        let streams_lines =
            self.stores == Stores::Streaming && start.addr().is_multiple_of(CACHE_LINE);
        let (capabilities, axes) = (engine.capabilities, nest.axes());
        // An element of a staged repeat may be a whole slice, but never 2^56 bytes.
        let settings = ((size as u64) << 8 | u64::from(streams_lines)).to_le_bytes();
        PLANS.with(
            Key { loops: bytemuck::cast_slice(axes), capabilities, settings },
            |plan| plan.make(axes, Conditions { capabilities, size, streams_lines }),
            |plan| self.run(engine, plan, nest.source, nest.target),
        );
    }

    fn at<'a>(&'a mut self, nest: Nest<'a>) -> Transfer<'a> {
        Transfer { source: self.source, target: self.target.reborrow(), nest, stores: self.stores }
    }

    /// Runs `plan` for a call that starts at these offsets.
    fn run(&mut self, engine: &Engine<'_>, plan: &CopyPlan, source: usize, target: usize) {
        let (kernels, run) = (engine.kernels, plan.run);
        let width = || Width::of(run).expect("the strategy takes elements");
        let all = || moved(plan.nest.as_nest(), source, target);
        engine.note(plan.strategy.name(), self.stores, plan);
        match &plan.strategy {
            Strategy::Runs => kernels.copy_runs(self.at(all()), run),
            Strategy::TiledRuns { tile } => {
                tiles::for_each_whole(&plan.nest, tile, run, |nest| {
                    kernels.copy_runs(self.at(moved(nest, source, target)), run)
                });
            }
            Strategy::RepeatedRuns => self.repeat_runs(engine, all(), run),
            &Strategy::Broadcast { count } if count * run < LONG_FILL => {
                kernels.broadcast(self.at(all()), width(), count)
            }
            &Strategy::Broadcast { count } => all().for_each(|from, to| {
                let element = width().read(self.source.bytes(from, run));
                kernels.fill(
                    self.target.bytes(to, count * run),
                    width().repeat(element),
                    self.stores,
                );
            }),
            Strategy::Interleave { rows, len } => {
                kernels.interleave(self.at(all()), width(), rows, *len)
            }
            Strategy::InterleaveTwice { inner, outer, len } => {
                self.in_two_rounds(engine, all(), width(), ([inner, outer], *len), false)
            }
            Strategy::DeinterleaveTwice { inner, outer, len } => {
                self.in_two_rounds(engine, all(), width(), ([inner, outer], *len), true)
            }
            Strategy::Deinterleave { columns, len } => {
                kernels.deinterleave(self.at(all()), width(), columns, *len)
            }
            Strategy::Transpose { tile, last_tile, rows, columns, by_source } => {
                tiles::for_each_start_or_end(&plan.nest, tile, last_tile, run, |starts, ends| {
                    let (rows, columns) = (rows.offsets(ends), columns.offsets(ends));
                    let mut order = NestBuf::at(starts.source, starts.target);
                    order.extend(starts.axes);
                    if *by_source {
                        order.sort_by(source_step);
                    }
                    let transfer = self.at(moved(order.as_nest(), source, target));
                    match run {
                        RGB => kernels.transpose_rgb(transfer, rows, columns),
                        _ => kernels.transpose(transfer, width(), rows, columns),
                    }
                });
            }
            Strategy::Lookup { tile, along } => {
                tiles::for_each_start(&plan.nest, tile, run, |starts| {
                    kernels.look_up(
                        self.at(moved(starts, source, target)),
                        *along,
                        plan.table.entries(),
                    );
                })
            }
            Strategy::Overrun { table, held_back } => {
                kernels.look_up_overrunning(self.at(all()), table);
                let mut rest = held_back.clone();
                rest.advance(Axis { len: 1, source: source as isize, target: target as isize }, 1);
                copy_piece(*engine, self.source, self.target.reborrow(), &rest, run);
            }
        }
    }

    /// Makes every copy of a piece while that piece is in the first-level cache.
    fn repeat_runs(&mut self, engine: &Engine<'_>, nest: Nest<'_>, run: usize) {
        let (whole, mut pieces) =
            (run / CACHED_RUN * CACHED_RUN, NestBuf::at(nest.source, nest.target));
        pieces.extend(&nest.axes[..1]);
        pieces.push(run / CACHED_RUN, CACHED_RUN as isize, CACHED_RUN as isize);
        pieces.extend(&nest.axes[1..]);
        engine.kernels.copy_runs(self.at(pieces.as_nest()), CACHED_RUN);
        if whole < run {
            let rest = Nest { source: nest.source + whole, target: nest.target + whole, ..nest };
            engine.kernels.copy_runs(self.at(rest), run - whole);
        }
    }

    /// Interleaves the rows at every sum of an `inner` and an `outer` offset, or takes them
    /// `apart`. Between the two rounds, a part of each row waits in scratch memory.
    #[inline(never)]
    fn in_two_rounds(
        &mut self,
        Engine { kernels, .. }: &Engine<'_>,
        nest: Nest<'_>,
        width: Width,
        ([inner, outer], len): ([&Ways; 2], usize),
        apart: bool,
    ) {
        const BYTES: usize = 8 << 10;
        let (size, ways) = (width.bytes(), inner.len() * outer.len());
        let part = tiles::even_part(len, BYTES / (ways * size));
        let (mut scratch, row) = (Scratch::<BYTES>::UNINIT, part * outer.len() * size);
        let scratch = scratch.zeroed(inner.len() * row);
        let rows = Ways::from_iter((0..inner.len()).map(|i| (i * row) as isize));
        let (source, stores) = (self.source, Stores::Cached);
        let at = |source: usize, target: usize| Nest { source, target, axes: &[] };
        nest.for_each(|from, to| {
            for first in (0..len).step_by(part).map(|first| first.min(len - part) * size) {
                if apart {
                    let (target, nest) = (Target::new(scratch), at(from + first * ways, 0));
                    let halfway = Transfer { source, target, nest, stores };
                    kernels.deinterleave(halfway, width, &rows, part * outer.len());
                    for (&offset, &row) in inner.iter().zip(&rows) {
                        let nest = at(row as usize, (to + first).wrapping_add_signed(offset));
                        let transfer =
                            Transfer { source: Source::new(scratch), stores, ..self.at(nest) };
                        kernels.deinterleave(transfer, width, outer, part);
                    }
                    continue;
                }
                for (&offset, &row) in inner.iter().zip(&rows) {
                    let nest = at((from + first).wrapping_add_signed(offset), row as usize);
                    let halfway = Transfer { source, target: Target::new(scratch), nest, stores };
                    kernels.interleave(halfway, width, outer, part);
                }
                let nest = at(0, to + first * ways);
                let transfer = Transfer { source: Source::new(scratch), ..self.at(nest) };
                kernels.interleave(transfer, width, &rows, part * outer.len());
            }
        });
    }
}
