//! Copies whose inner loops are all too short for a vector: narrow images, few channels, reversals.
//!
//! The plan grows a block until both sides are made of runs that fill registers. Every lane of the
//! block's output can then be put together from a few lanes of its input, by one table for all blocks.

use laneops_simd::{Axis, LANE, Nest, SKIP, ShuffleTable};

use super::Walk;
use super::blocks::{self, Block};
use super::copy::Copier;
use super::walk::target_step;

const MAX_BLOCK_BYTES: usize = 2048;
const MAX_CHUNKS: usize = 2 * MAX_BLOCK_BYTES / LANE;
const MAX_WINDOWS: usize = 768;

/// The most lanes in a vector.
const MAX_LANES: usize = 2;

/// The output of a band of blocks, which stays in the first-level cache with its input.
const BAND_BYTES: usize = 8 << 10;

/// A shorter band does not repay loading the table.
const SHORT_BAND: usize = 8;

/// The table takes about as long to make as this many blocks take element by element.
const MIN_BLOCKS: usize = 32;

/// A table can read a run backwards.
fn source_distance(axis: &Axis) -> isize {
    axis.source.abs()
}

/// Copies `run` bytes at each position, if a table pays, and returns whether it did.
pub(super) fn shuffle(copier: &mut Copier<'_>, walk: &Walk, run: usize) -> bool {
    let Some(shuffler) = copier.kernels.byte_shuffler() else { return false };
    let vector = copier.kernels.vector_bytes();
    let most = MAX_BLOCK_BYTES.min(walk.count() * run / MIN_BLOCKS);
    if most < vector {
        return false;
    }
    for enough in [whole_vectors, at_least] {
        let mut block = blocks::NONE;
        let has_runs = grow(walk, &mut block, run, target_step, |run| enough(vector, run))
            >= vector
            && grow(walk, &mut block, run, source_distance, |run| at_least(LANE, run)) >= LANE;
        let block_bytes = block.iter().product::<usize>() * run;
        if !has_runs || block_bytes > most {
            continue;
        }
        let mut table = Table::EMPTY;
        if let Some(back) = table.build(walk, &block, run, vector) {
            let band = add_band(walk, &mut block, (BAND_BYTES / block_bytes).max(2 * SHORT_BAND));
            blocks::for_each(walk, &block, run, |starts| {
                let starts = Nest { source: starts.source - back, ..starts };
                shuffler.shuffle(copier.transfer(starts), band, table.entries());
            });
            return true;
        }
    }
    false
}

/// Widens the block to a band of up to `most` of them, and returns the loop over those. The
/// innermost loop that is long enough keeps the accesses closest to their order.
fn add_band(walk: &Walk, block: &mut Block, most: usize) -> Axis {
    let blocks_along = |index: usize| walk.axis(index).len / block[index];
    // The last band of a ragged loop overlaps the one before it, so those need several.
    let longest_band = |index: usize| match walk.axis(index).len % block[index] {
        0 => blocks::even_part(blocks_along(index), most),
        _ => blocks::even_part(blocks_along(index) + 1, most.min(blocks_along(index))),
    };
    let best =
        (0..walk.axes().len()).rev().max_by_key(|&index| longest_band(index).min(SHORT_BAND));
    let index = best.unwrap_or_default();
    let (len, axis, turns) = (longest_band(index), walk.axis(index), block[index] as isize);
    block[index] *= len;
    Axis { len, source: axis.source.wrapping_mul(turns), target: axis.target.wrapping_mul(turns) }
}

/// How many runs make whole vectors, or failing that enough of them to hide one overlap.
fn whole_vectors(vector: usize, run: usize) -> usize {
    let exact = vector >> run.trailing_zeros().min(vector.ilog2());
    if exact * run <= 9 * vector { exact } else { at_least(4 * vector, run) }
}

/// How many runs make at least `bytes`.
fn at_least(bytes: usize, run: usize) -> usize {
    bytes.div_ceil(run)
}

/// Extends the block along adjacent memory by `enough` runs, and returns the bytes in its new run.
fn grow(
    walk: &Walk,
    block: &mut Block,
    mut run: usize,
    step: fn(&Axis) -> isize,
    enough: impl Fn(usize) -> usize,
) -> usize {
    for index in blocks::chain(walk, run, step) {
        let (len, wanted) = (walk.axis(index).len, enough(run));
        block[index] = block[index].max(if len < 2 * wanted { len } else { wanted });
        run *= block[index];
        if block[index] < len {
            break;
        }
    }
    run
}

/// The loops of the block that make up its runs on one side, as bits, and the bytes in a run.
fn runs(walk: &Walk, block: &Block, mut run: usize, step: fn(&Axis) -> isize) -> (u32, usize) {
    let mut loops = 0;
    for index in blocks::chain(walk, run, step) {
        loops |= 1 << index;
        run *= block[index];
        if block[index] < walk.axis(index).len {
            break;
        }
    }
    (loops, run)
}

/// The storage of a [`ShuffleTable`].
struct Table {
    chunks: [isize; MAX_CHUNKS],
    window_counts: [u8; MAX_CHUNKS],
    chunk_count: usize,
    windows: [isize; MAX_WINDOWS],
    picks: [[u8; LANE]; MAX_WINDOWS],
    window_count: usize,
}

impl Table {
    const EMPTY: Self = Self {
        chunks: [0; _],
        window_counts: [0; _],
        chunk_count: 0,
        windows: [0; _],
        picks: [[0; LANE]; _],
        window_count: 0,
    };

    fn entries(&self) -> ShuffleTable<'_> {
        ShuffleTable {
            chunks: &self.chunks[..self.chunk_count],
            window_counts: &self.window_counts[..self.chunk_count],
            windows: &self.windows[..self.window_count],
            picks: &self.picks[..self.window_count],
        }
    }

    /// Returns how far the block's lowest source byte lies before its first, if the table has room.
    fn build(&mut self, walk: &Walk, block: &Block, run: usize, vector: usize) -> Option<usize> {
        let (source_loops, source_run) = runs(walk, block, run, source_distance);
        let (target_loops, target_run) = runs(walk, block, run, target_step);
        // `along` goes through a target run, and `across` from run to run. Their `target` follows
        // the place within a source run instead, which keeps windows from reaching outside it.
        let (mut along, mut across, mut starts) = (Walk::at(0, 0), Walk::at(0, 0), Walk::at(0, 0));
        for (index, axis) in walk.axes().iter().enumerate() {
            let within_run = if source_loops >> index & 1 == 1 { axis.source } else { 0 };
            if target_loops >> index & 1 == 1 {
                along.push(block[index], axis.source, within_run);
            } else {
                across.push(block[index], axis.source, within_run);
                starts.push(block[index], 0, axis.target);
            }
            across.source += (block[index] - 1) * axis.source.min(0).unsigned_abs();
            across.target += (block[index] - 1) * within_run.min(0).unsigned_abs();
        }
        let mut targets = [0; MAX_BLOCK_BYTES / LANE];
        let mut slots = targets.iter_mut();
        starts.nest().for_each(|_, to| slots.next().into_iter().for_each(|slot| *slot = to));

        let (mut targets, mut fits) = (targets.into_iter(), true);
        across.nest().for_each(|source, target| {
            let start = targets.next().unwrap_or_default();
            let chunk = &mut [Origin::default(); MAX_LANES * LANE][..vector];
            let mut done = 0;
            Nest { source, target, ..along.nest() }.for_each(|from, within_run| {
                let last_window = from - within_run + source_run - LANE;
                for byte in from..from + run {
                    chunk[done & (vector - 1)] = Origin { byte, last_window };
                    done += 1;
                    if done & (vector - 1) == 0 || done == target_run {
                        chunk.rotate_left(done % vector);
                        fits = fits && self.add_chunk(start + done - vector, chunk).is_some();
                    }
                }
            });
        });
        fits.then_some(across.source)
    }

    /// Covers each lane with windows from the lowest up, which takes the fewest.
    fn add_chunk(&mut self, target: usize, chunk: &[Origin]) -> Option<()> {
        let (lanes, first) = (chunk.as_chunks::<LANE>().0, self.window_count);
        let mut covered = [0; MAX_LANES];
        while lanes.iter().zip(covered).any(|(lane, end)| lane.iter().any(|from| from.byte >= end))
        {
            for (lane, end) in lanes.iter().zip(&mut covered) {
                // A lane that needs no more windows reads one of its own again, and picks nothing.
                let uncovered = lane.iter().filter(|from| from.byte >= *end);
                let lowest = uncovered.min_by_key(|from| from.byte).unwrap_or(&lane[0]);
                let window = lowest.byte.min(lowest.last_window);
                let new = (*end).max(window)..window + LANE;
                *self.windows.get_mut(self.window_count)? = window as isize;
                self.picks[self.window_count] = lane.map(|from| match new.contains(&from.byte) {
                    true => (from.byte - window) as u8,
                    false => SKIP,
                });
                self.window_count += 1;
                *end = new.end.max(*end);
            }
        }
        *self.chunks.get_mut(self.chunk_count)? = target as isize;
        self.window_counts[self.chunk_count] = ((self.window_count - first) / lanes.len()) as u8;
        self.chunk_count += 1;
        Some(())
    }
}

/// Where a byte of output comes from.
#[derive(Clone, Copy, Default)]
struct Origin {
    byte: usize,
    /// The last place in its run where a window can start.
    last_window: usize,
}
