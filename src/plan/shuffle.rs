//! Copies whose inner loops are all too short for a vector: narrow images, few channels, reversals.
//!
//! The plan grows a block until both sides are made of runs of at least a lane. Every lane of the
//! block's output can then be put together from a few lanes of its input, by one table for all blocks.

use laneops_simd::{Axis, Chunk, LANE, Nest, Window};

use super::Walk;
use super::blocks::{self, Block};
use super::copy::Copier;

const MAX_BLOCK_BYTES: usize = 1024;
const MAX_CHUNKS: usize = 2 * MAX_BLOCK_BYTES / LANE;
const MAX_WINDOWS: usize = 512;

/// The table takes about as long to make as this many blocks take element by element.
const MIN_BLOCKS: usize = 32;

fn source_step(axis: &Axis) -> isize {
    axis.source.abs()
}

fn target_step(axis: &Axis) -> isize {
    axis.target
}

/// Copies `run` bytes at each position, if a table pays, and returns whether it did.
pub(super) fn shuffle(copier: &mut Copier<'_>, walk: &Walk, run: usize) -> bool {
    let Some(shuffler) = copier.kernels.byte_shuffler() else { return false };
    let most = MAX_BLOCK_BYTES.min(walk.count() * run / MIN_BLOCKS);
    if most < LANE {
        return false;
    }
    for enough in [whole_lanes, one_lane] {
        let mut block = blocks::NONE;
        let has_runs = grow(walk, &mut block, run, target_step, enough) >= LANE
            && grow(walk, &mut block, run, source_step, one_lane) >= LANE;
        if !has_runs || block.iter().product::<usize>() * run > most {
            continue;
        }
        let mut table = Table::EMPTY;
        if let Some(back) = table.build(walk, &block, run) {
            let (chunks, windows) =
                (&table.chunks[..table.chunk_count], &table.windows[..table.window_count]);
            blocks::for_each(walk, &block, run, |starts| {
                shuffler.shuffle(
                    copier.transfer(Nest { source: starts.source - back, ..starts }),
                    chunks,
                    windows,
                );
            });
            return true;
        }
    }
    false
}

/// How many runs of `bytes` make whole lanes, or failing that enough lanes to hide one overlap.
fn whole_lanes(bytes: usize) -> usize {
    let exact = LANE >> bytes.trailing_zeros().min(LANE.ilog2());
    if exact * bytes <= 8 * LANE { exact } else { (4 * LANE).div_ceil(bytes) }
}

fn one_lane(bytes: usize) -> usize {
    LANE.div_ceil(bytes)
}

/// Extends the block along adjacent memory by `enough` runs, and returns the bytes in its new run.
fn grow(
    walk: &Walk,
    block: &mut Block,
    mut run: usize,
    step: fn(&Axis) -> isize,
    enough: fn(usize) -> usize,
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

struct Table {
    chunks: [Chunk; MAX_CHUNKS],
    chunk_count: usize,
    windows: [Window; MAX_WINDOWS],
    window_count: usize,
}

impl Table {
    const EMPTY: Self = Self {
        chunks: [Chunk { target: 0, windows: 0 }; MAX_CHUNKS],
        chunk_count: 0,
        windows: [Window { source: 0, picks: [0; LANE] }; MAX_WINDOWS],
        window_count: 0,
    };

    /// Returns how far the block's lowest source byte lies before its first, if the table has room.
    fn build(&mut self, walk: &Walk, block: &Block, run: usize) -> Option<usize> {
        let (source_loops, source_run) = runs(walk, block, run, source_step);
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
            let mut lane = [(0, 0); LANE];
            let mut done = 0;
            Nest { source, target, ..along.nest() }.for_each(|from, within_run| {
                for byte in 0..run {
                    // This byte, and the last place where a window in its run can start.
                    lane[done % LANE] = (from + byte, from - within_run + source_run - LANE);
                    done += 1;
                    if done % LANE == 0 || done == target_run {
                        lane.rotate_left(done % LANE);
                        fits = fits && self.add_chunk(start + done - LANE, &lane).is_some();
                    }
                }
            });
        });
        fits.then_some(across.source)
    }

    /// Covers the bytes with windows from the lowest up, which takes the fewest.
    fn add_chunk(&mut self, target: usize, bytes: &[(usize, usize); LANE]) -> Option<()> {
        let (first, mut covered) = (self.window_count, 0);
        while let Some((lowest, last_start)) =
            bytes.iter().copied().filter(|&(from, _)| from >= covered).min()
        {
            let source = lowest.min(last_start);
            let is_new = |from: usize| (lowest..source + LANE).contains(&from);
            let picks = bytes
                .map(|(from, _)| if is_new(from) { (from - source) as u8 } else { Window::SKIP });
            *self.windows.get_mut(self.window_count)? = Window { source, picks };
            self.window_count += 1;
            covered = source + LANE;
        }
        *self.chunks.get_mut(self.chunk_count)? =
            Chunk { target, windows: self.window_count - first };
        self.chunk_count += 1;
        Some(())
    }
}
