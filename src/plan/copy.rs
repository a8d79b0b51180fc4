//! The strided copy, which every shuffle, permute, uniform repeat and fill comes down to.
//!
//! The loops are put in the target's order and merged. What is innermost then picks the kernel:
//!
//! | innermost | kernel |
//! |---|---|
//! | a loop that is adjacent on both sides | copy runs |
//! | one loop adjacent in the source, another in the target | interleave, deinterleave or transpose |
//! | a loop that stays in place in the source | fill |
//! | several short loops | shuffle by table |
//! | anything else | copy runs of one element |

use laneops_simd::{CACHE_LINE, Kernels, LANE, Nest, Source, Stores, Target, Transfer, Width};

use super::walk::source_step;
use super::{Walk, blocks, shuffle, transpose};
use crate::context::Engine;
use crate::parallel::Team;
use crate::tensor::Output;

/// A fill of this many bytes repays a kernel call of its own, which lets it stream.
pub(super) const LONG_FILL: usize = 4096;

/// What a copy needs besides its loops.
pub(super) struct Copier<'a> {
    pub kernels: &'a dyn Kernels,
    pub source: Source<'a>,
    pub target: Target<'a>,
    pub stores: Stores,
}

/// Copies elements of `size` bytes along `walk`, on as many threads as pay.
pub(crate) fn copy(
    engine: Engine<'_>,
    source: Source<'_>,
    target: Target<'_>,
    walk: &mut Walk,
    size: usize,
) {
    // A repeat reads less than it writes, and so fits the cache at a larger size.
    let read: usize =
        walk.axes().iter().filter(|axis| axis.source != 0).map(|axis| axis.len).product();
    let bytes = (read * size).midpoint(walk.count() * size);
    let team = engine.threads.team(bytes, engine.profile.parallel_copy_bytes);
    let copier = Copier {
        kernels: engine.kernels,
        source,
        target,
        stores: stores(engine, bytes, engine.profile.streaming_copy_bytes),
    };
    split(team, copier, walk, size);
}

/// Sets every element of `out` to the low bytes of `element`.
#[inline]
pub(crate) fn fill(engine: Engine<'_>, mut out: Output<'_>, element: u64) {
    let (width, bytes) = (out.layout.dtype.width(), out.layout.bytes());
    let (kernels, stores) =
        (engine.kernels, stores(engine, bytes, engine.profile.streaming_fill_bytes));
    let team = engine.threads.team(bytes, engine.profile.parallel_fill_bytes);
    if out.layout.contiguous && team.is_none() {
        kernels.fill(out.target.bytes(0, bytes), width.repeat(element), stores);
    } else if bytes > 0 {
        let element = element.to_le_bytes();
        let copier = Copier { kernels, source: Source::new(&element), target: out.target, stores };
        split(team, copier, &mut Walk::writing(out.layout), width.bytes());
    }
}

/// Like [`copy`], for a piece of a larger job: on this thread and through the cache.
pub(super) fn copy_piece(
    kernels: &dyn Kernels,
    source: Source<'_>,
    target: Target<'_>,
    mut walk: Walk,
    size: usize,
) {
    walk.sort_by(|axis| axis.target);
    Copier { kernels, source, target, stores: Stores::Cached }.run(&mut walk, size);
}

/// Turns every nonzero byte of `out` into 1.
pub(crate) fn clean_bools(mut out: Output<'_>) {
    let mut walk = Walk::writing(out.layout);
    walk.sort_by(|axis| axis.target);
    let run = if walk.axis(0).target == 1 { walk.remove(0).len } else { 1 };
    walk.nest().for_each(|_, at| {
        out.target.bytes(at, run).iter_mut().for_each(|byte| *byte = u8::from(*byte != 0))
    });
}

#[inline]
pub(super) fn stores(engine: Engine<'_>, bytes: usize, threshold: usize) -> Stores {
    if bytes >= threshold && engine.kernels.can_stream() {
        Stores::Streaming
    } else {
        Stores::Cached
    }
}

fn split(team: Option<Team<'_>>, mut copier: Copier<'_>, walk: &mut Walk, size: usize) {
    walk.sort_by(|axis| axis.target);
    let Some(team) = team.filter(|_| nested_extent(walk, size).is_some()) else {
        return copier.run(walk, size);
    };
    let (Copier { kernels, source, mut target, stores }, count) = (copier, walk.count());
    // Tiles come in the target's order, so each can take its memory off the front.
    let mut taken = 0;
    let pieces = walk.tiles(team.piece(count).max(smallest_piece(walk))).map(|mut tile| {
        tile.target -= taken;
        let len = tile.target + nested_extent(&tile, size).unwrap_or_default();
        taken += len;
        (tile, target.take_front(len))
    });
    team.run(pieces, |(mut tile, target)| {
        Copier { kernels, source, target, stores }.run(&mut tile, size)
    });
}

/// The bytes that a sorted walk spans in the target, unless its loops interleave there.
fn nested_extent(walk: &Walk, size: usize) -> Option<usize> {
    walk.axes().iter().try_fold(size, |extent, axis| {
        (axis.target as usize >= extent).then(|| extent + axis.target as usize * (axis.len - 1))
    })
}

/// The fewest positions that keep the source's cache lines within one piece.
fn smallest_piece(walk: &Walk) -> usize {
    let (mut inner, mut smallest) = (1, 1);
    for axis in walk.axes() {
        if let step @ 1..CACHE_LINE = axis.source.unsigned_abs() {
            smallest = inner * axis.len.min(CACHE_LINE.div_ceil(step));
        }
        inner *= axis.len;
    }
    smallest
}

impl Copier<'_> {
    pub(super) fn transfer<'a>(&'a mut self, nest: Nest<'a>) -> Transfer<'a> {
        Transfer { source: self.source, target: self.target.reborrow(), nest, stores: self.stores }
    }

    /// `walk` is sorted by target.
    fn run(&mut self, walk: &mut Walk, size: usize) {
        let run = walk.take_run(size);
        let done = Width::of(run).is_some_and(|width| {
            walk.axis(0).target == run as isize
                && (transpose::interleave(self, walk, width)
                    || self.broadcast(walk, width)
                    || transpose::deinterleave(self, walk, width)
                    || transpose::transpose(self, walk, width))
        });
        if !(done || run < LANE && shuffle::shuffle(self, walk, run)) {
            self.copy_runs(walk, run);
        }
    }

    fn broadcast(&mut self, walk: &Walk, width: Width) -> bool {
        let (inner, kernels) = (walk.axis(0), self.kernels);
        let run = inner.len * width.bytes();
        if inner.source != 0 {
            return false;
        }
        // A table makes whole vectors of short runs.
        if run < CACHE_LINE && shuffle::shuffle(self, walk, width.bytes()) {
            return true;
        }
        if run < LONG_FILL {
            kernels.broadcast(self.transfer(walk.outer(1)), width, inner.len);
        } else {
            walk.outer(1).for_each(|from, to| {
                let element = width.read(self.source.bytes(from, width.bytes()));
                kernels.fill(self.target.bytes(to, run), width.repeat(element), self.stores);
            });
        }
        true
    }

    fn copy_runs(&mut self, walk: &mut Walk, run: usize) {
        const CACHED_RUN: usize = 8192;
        /// Rows that are read side by side.
        const BAND: usize = 32;
        /// Shorter runs leave the prefetcher no time to start, unless their neighbours follow.
        const SHORT_RUN: usize = 4 * CACHE_LINE;
        let (inner, kernels) = (walk.axis(0), self.kernels);
        if inner.source == 0 && inner.len > 1 && run >= 4 * CACHED_RUN {
            // Every copy of a piece is made while the piece is in the first-level cache.
            let (piece, mut pieces) = (CACHED_RUN as isize, Walk::at(walk.source, walk.target));
            pieces.extend(&[inner]);
            pieces.push(run / CACHED_RUN, piece, piece);
            pieces.extend(walk.outer(1).axes);
            kernels.copy_runs(self.transfer(pieces.nest()), CACHED_RUN);
            walk.advance(pieces.axis(1), run / CACHED_RUN);
            if let rest @ 1.. = run % CACHED_RUN {
                kernels.copy_runs(self.transfer(walk.nest()), rest);
            }
            return;
        }
        if self.transfer(walk.nest()).streams_whole_lines(&[], run) {
            // Streamed lines may be written in any order, so the reads get to choose.
            walk.sort_by(source_step);
            return kernels.copy_runs(self.transfer(walk.nest()), run);
        }
        let neighbours = walk.axes().iter().position(|axis| axis.source.unsigned_abs() == run);
        match neighbours {
            Some(index @ 1..) if run < SHORT_RUN && (index > 1 || inner.len > BAND) => {
                // Keep a band of the inner loop innermost, and go along the source right outside it.
                let mut block = blocks::NONE;
                (block[0], block[index]) =
                    (blocks::even_part(inner.len, BAND), walk.axis(index).len);
                blocks::for_each_whole(walk, &block, run, |nest| {
                    kernels.copy_runs(self.transfer(nest), run)
                });
            }
            _ => {
                // A loop of few turns costs more to enter than to run.
                if run < LANE && inner.len < 8 && walk.axis(1).len > inner.len {
                    walk.axes_mut().swap(0, 1);
                }
                kernels.copy_runs(self.transfer(walk.nest()), run);
            }
        }
    }
}
