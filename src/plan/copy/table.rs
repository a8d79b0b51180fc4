//! The table that rearranges a tile: which input bytes make up each vector of its output.

use std::fmt;

use arrayvec::ArrayVec;
use laneops_simd::{BLOCK, LookupTable, MAX_VECTOR, Masked, Pairing, SKIP};

use super::Conditions;
use crate::plan::NestBuf;
use crate::plan::tiles::Tile;

pub(super) const MAX_TILE_BYTES: usize = 2048;
const MAX_CHUNKS: usize = 2 * MAX_TILE_BYTES / BLOCK;
const MAX_WINDOWS: usize = 512;

/// The storage of a [`LookupTable`].
#[derive(Default)]
pub(crate) struct Table {
    pub(super) chunks: ArrayVec<Masked, MAX_CHUNKS>,
    pub(super) lookups: ArrayVec<u8, MAX_CHUNKS>,
    pub(super) windows: ArrayVec<Masked, MAX_WINDOWS>,
    pub(super) picks: ArrayVec<u8, { 24 * MAX_WINDOWS }>,
    pub(super) pairing: Pairing,
}

/// A byte of the tile, by its offset on each side.
#[derive(Clone, Copy)]
struct Move {
    source: isize,
    target: isize,
}

impl Table {
    pub(super) const EMPTY: Self = Self {
        chunks: ArrayVec::new_const(),
        lookups: ArrayVec::new_const(),
        windows: ArrayVec::new_const(),
        picks: ArrayVec::new_const(),
        pairing: Pairing::Apart,
    };

    pub(crate) fn entries(&self) -> LookupTable<'_> {
        LookupTable {
            chunks: &self.chunks,
            lookups: &self.lookups,
            windows: &self.windows,
            picks: &self.picks,
            pairing: self.pairing,
        }
    }

    pub(super) fn clear(&mut self) {
        self.chunks.clear();
        self.lookups.clear();
        self.windows.clear();
        self.picks.clear();
        self.pairing = Pairing::Apart;
    }

    /// The loads, and twice the stores, that a tile takes. A masked load counts twice, since it
    /// nearly always touches two cache lines. A masked store costs more too, and most with gaps.
    pub(super) fn cost(&self, masks: bool) -> usize {
        let with_gaps =
            self.chunks.iter().filter(|chunk| chunk.mask & chunk.mask.wrapping_add(1) != 0).count();
        let partial = self.chunks.iter().filter(|chunk| masks && chunk.mask != u64::MAX).count();
        let stores = 2 * self.chunks.len() + 2 * (partial + with_gaps);
        self.windows.len() * if masks { 2 } else { 1 } + stores
    }

    /// Makes the windows' offsets count from the lowest, and returns where that is. A kernel checks
    /// the bounds of a window at offset zero, which a reversed tile need not have.
    pub(super) fn start_at_lowest_window(&mut self) -> isize {
        let lowest = self.windows.iter().map(|window| window.offset).min().unwrap_or_default();
        self.windows.iter_mut().for_each(|window| window.offset -= lowest);
        lowest
    }

    /// Becomes the table for a tile of `nest`, unless that has no room or the tile's runs are too
    /// short for whole loads and stores.
    pub(super) fn build(
        &mut self,
        nest: &NestBuf,
        tile: &Tile,
        conditions: Conditions,
    ) -> Option<()> {
        self.clear();
        let (capabilities, mut within) = (conditions.capabilities, NestBuf::at(0, 0));
        within.push(conditions.size, 1, 1);
        nest.axes()
            .iter()
            .zip(tile)
            .for_each(|(axis, &len)| within.push(len, axis.source, axis.target));
        let mut moves = ArrayVec::<_, MAX_TILE_BYTES>::new();
        within.as_nest().for_each(|source, target| {
            moves.push(Move { source: source as isize, target: target as isize })
        });
        moves.sort_unstable_by_key(|byte| byte.target);
        let mut sources: ArrayVec<_, MAX_TILE_BYTES> =
            moves.iter().map(|byte| byte.source).collect();
        sources.sort_unstable();

        let (vector, mut rest) = (usize::from(capabilities.vector_bytes), &moves[..]);
        while let Some(first) = rest.first() {
            let mut end = moves.len() - rest.len();
            let chunk = if capabilities.masks {
                let len = rest.partition_point(|byte| byte.target < first.target + vector as isize);
                end += len;
                &rest[..len]
            } else {
                // The last vector of a run overlaps the one before it.
                let adjacent = |(byte, place): &(&Move, isize)| byte.target == *place;
                end += rest.iter().zip(first.target..).take(vector).take_while(adjacent).count();
                let chunk = &moves[end.checked_sub(vector)?..end];
                (chunk[vector - 1].target - chunk[0].target < vector as isize).then_some(chunk)?
            };
            self.add_chunk(chunk, &sources, conditions)?;
            rest = &moves[end..];
        }
        if capabilities.vector_bytes / 2 == capabilities.window_bytes {
            self.pair_windows(&sources, capabilities.loads_gaps);
        }
        Some(())
    }

    /// Covers each part of a chunk with windows from the lowest up, which takes the fewest.
    fn add_chunk(
        &mut self,
        chunk: &[Move],
        sources: &[isize],
        Conditions { capabilities, .. }: Conditions,
    ) -> Option<()> {
        let (start, window) = (chunk[0].target, usize::from(capabilities.window_bytes));
        let mask_of = |places: &mut dyn Iterator<Item = isize>| match capabilities.masks {
            true => places.fold(0, |mask, place| mask | 1 << place),
            false => 0,
        };
        let on_grid = capabilities.masks && fits_grid(chunk, sources[0], window as isize);
        let (mut covered, mut lookups) = ([isize::MIN; MAX_VECTOR / BLOCK], 0u8);
        while chunk
            .chunks(window)
            .zip(covered)
            .any(|(part, end)| part.iter().any(|byte| byte.source >= end))
        {
            for (part, end) in chunk.chunks(window).zip(&mut covered) {
                // A part that needs no more windows loads one of its own again, and picks nothing.
                let uncovered = part.iter().map(|byte| byte.source).filter(|source| source >= end);
                let lowest = uncovered.min().unwrap_or(part[0].source);
                let offset = match capabilities.masks {
                    true if on_grid => lowest - (lowest - sources[0]) % window as isize,
                    true => lowest,
                    false => whole_window(sources, lowest, capabilities.loads_gaps)?,
                };
                let new = (*end).max(offset)..offset + window as isize;
                let taken = part.iter().filter(|byte| new.contains(&byte.source));
                let mut picks = [SKIP; MAX_VECTOR];
                for byte in taken.clone() {
                    picks[(byte.target - part[0].target) as usize] = (byte.source - offset) as u8;
                }
                let mask = mask_of(&mut taken.map(|byte| byte.source - offset));
                self.windows.try_push(Masked { offset, mask }).ok()?;
                self.picks.try_extend_from_slice(&picks[..window]).ok()?;
                *end = new.end.max(*end);
            }
            lookups += 1;
        }
        let mask = mask_of(&mut chunk.iter().map(|byte| byte.target - start));
        self.chunks.try_push(Masked { offset: start, mask }).ok()?;
        self.lookups.push(lookups);
        Some(())
    }
}

/// Whether a chunk takes no more windows if they start a whole number of windows from the tile's
/// `first` byte. In a tile that starts on a cache line, no load then touches two.
fn fits_grid(chunk: &[Move], first: isize, window: isize) -> bool {
    let mut bytes: ArrayVec<_, MAX_VECTOR> = chunk.iter().map(|byte| byte.source - first).collect();
    bytes.sort_unstable();
    let (mut fewest, mut end) = (0, 0);
    for &byte in &bytes {
        if byte >= end {
            (fewest, end) = (fewest + 1, byte + window);
        }
    }
    bytes.chunk_by(|a, b| a / window == b / window).count() == fewest
}

/// Where to load a block that holds `byte` and as much as possible after it.
fn whole_window(sources: &[isize], byte: isize, loads_gaps: bool) -> Option<isize> {
    (byte + 1 - BLOCK as isize..=byte).rev().find(|&start| may_load(sources, start, loads_gaps))
}

/// Whether a window at `start` lies among the tile's own `sources`, which are sorted. It may cover
/// small gaps between them only if `loads_gaps`.
pub(super) fn may_load(sources: &[isize], start: isize, loads_gaps: bool) -> bool {
    let first = sources.partition_point(|&source| source <= start).checked_sub(1);
    let last = sources.partition_point(|&source| source < start + BLOCK as isize - 1);
    let widest_step = if loads_gaps { BLOCK as isize } else { 1 };
    first
        .and_then(|first| sources.get(first..=last))
        .is_some_and(|around| around.windows(2).all(|pair| pair[1] - pair[0] <= widest_step))
}

impl fmt::Debug for Table {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} chunks from {} windows", self.chunks.len(), self.windows.len())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_window_covers_only_gaps_that_it_may() {
        let two_runs = |second: isize| Vec::from_iter((0..20).chain(second..second + 8));
        assert_eq!(whole_window(&two_runs(20), 24, false), Some(12));
        assert_eq!(whole_window(&two_runs(22), 24, false), None);
        assert_eq!(whole_window(&two_runs(22), 24, true), Some(14));
        assert_eq!(whole_window(&two_runs(60), 62, true), None);
        assert_eq!(whole_window(&Vec::from_iter((0..8).chain(60..80)), 2, true), None);
    }

    #[test]
    fn a_moved_window_stays_in_the_tile_and_covers_only_gaps_that_it_may() {
        let two_runs = |second: isize| Vec::from_iter((0..20).chain(second..second + 20));
        let loadable = |second, loads_gaps| {
            Vec::from_iter((-9..99).filter(|&start| may_load(&two_runs(second), start, loads_gaps)))
        };
        assert_eq!(loadable(20, false), Vec::from_iter(0..=24));
        assert_eq!(loadable(22, true), Vec::from_iter(0..=26));
        assert_eq!(loadable(22, false), Vec::from_iter((0..=4).chain(22..=26)));
        assert_eq!(loadable(60, true), Vec::from_iter((0..=4).chain(60..=64)));
    }

    #[test]
    fn windows_lie_on_a_grid_unless_that_takes_more() {
        let fits = |sources: &[isize]| {
            let chunk = sources.iter().map(|&source| Move { source, target: 0 });
            fits_grid(&Vec::from_iter(chunk), -4, 64)
        };
        assert!(fits(&[20, 59]) && fits(&[90, 20]) && fits(&[60, 123]));
        assert!(!fits(&[20, 60]) && !fits(&[59, 124, 60]));
    }

    #[test]
    fn a_masked_store_costs_more_and_one_with_gaps_most() {
        let cost = |mask| {
            let mut table = Table::EMPTY;
            table.chunks.push(Masked { offset: 0, mask });
            table.cost(true)
        };
        assert_eq!([u64::MAX, 0b0111, 0b1011].map(cost), [2, 4, 6]);
    }
}
