//! Moves the two windows of a lookup side by side, so that one load takes both.
//!
//! Where bytes stay near their neighbours, as when pixels are mirrored or lose a channel, a block
//! of output needs little more than one window of input. So its two windows have room to move.

use laneops_simd::{BLOCK, Pairing, SKIP};

use super::Table;

const WINDOW: isize = BLOCK as isize;

/// Where the windows of a chunk start, by lookup and then by block.
type Starts = [[isize; 2]; 2];

/// Where each byte of a chunk comes from, by block.
type Origins = [[isize; BLOCK]; 2];

impl Table {
    /// Takes the first pairing that all chunks allow. `sources` are the tile's bytes, sorted.
    pub(super) fn pair_windows(&mut self, sources: &[isize], loads_gaps: bool) {
        // A kernel makes any chunks past the last three with their windows apart.
        let chunks = 0..self.chunks.len() / 3 * 3;
        if chunks.is_empty() || self.lookups.iter().any(|&lookups| lookups != 2) {
            return;
        }
        let suits = |&pairing: &Pairing| {
            chunks.clone().all(|chunk| {
                let origins = self.origins(chunk);
                let starts = starts(&origins, chunk, pairing);
                starts.as_flattened().iter().all(|&start| may_load(sources, start, loads_gaps))
                    && picks(&origins, starts).is_some()
            })
        };
        let Some(pairing) = [Pairing::Ascending, Pairing::Descending].into_iter().find(suits)
        else {
            return;
        };
        for chunk in chunks {
            let origins = self.origins(chunk);
            let starts = starts(&origins, chunk, pairing);
            let picks = picks(&origins, starts).expect("the pairing suits every chunk");
            for (window, &start) in self.windows[4 * chunk..].iter_mut().zip(starts.as_flattened())
            {
                window.offset = start;
            }
            self.picks[4 * BLOCK * chunk..][..4 * BLOCK]
                .copy_from_slice(picks.as_flattened().as_flattened());
        }
        self.pairing = pairing;
    }

    fn origins(&self, chunk: usize) -> Origins {
        let mut origins = [[0; BLOCK]; 2];
        for window in 4 * chunk..4 * (chunk + 1) {
            let picks = &self.picks[window * BLOCK..];
            for (origin, &pick) in origins[window % 2].iter_mut().zip(picks) {
                if pick != SKIP {
                    *origin = self.windows[window].offset + isize::from(pick);
                }
            }
        }
        origins
    }
}

/// One lookup takes the lowest bytes that each block needs, and the other the highest. They come in
/// the order in which the source is read.
fn starts(origins: &Origins, chunk: usize, pairing: Pairing) -> Starts {
    let low = origins.map(|block| block.into_iter().fold(isize::MAX, isize::min));
    let high = origins.map(|block| block.into_iter().fold(isize::MIN, isize::max) + 1 - WINDOW);
    let is_descending = pairing == Pairing::Descending;
    let distance = if is_descending { -WINDOW } else { WINDOW };
    std::array::from_fn(|lookup| {
        let is_low = (lookup == 0) != is_descending;
        let [first, second] = if is_low { low } else { high };
        if pairing.of_lookup(chunk % 3 * 2 + lookup) == Pairing::Apart {
            return [first, second];
        }
        let start =
            if is_low { first.min(second - distance) } else { first.max(second - distance) };
        [start, start + distance]
    })
}

/// The picks for each of the windows, if they hold every byte.
fn picks(origins: &Origins, starts: Starts) -> Option<[[[u8; BLOCK]; 2]; 2]> {
    let mut picks = [[[SKIP; BLOCK]; 2]; 2];
    for (block, origins) in origins.iter().enumerate() {
        for (byte, origin) in origins.iter().enumerate() {
            let place = |lookup: usize| origin - starts[lookup][block];
            let lookup = (0..2).find(|&lookup| (0..WINDOW).contains(&place(lookup)))?;
            picks[lookup][block][byte] = place(lookup) as u8;
        }
    }
    Some(picks)
}

/// Whether a window at `start` lies among the `sources`, and covers only gaps that it may.
fn may_load(sources: &[isize], start: isize, loads_gaps: bool) -> bool {
    let first = sources.partition_point(|&source| source <= start).checked_sub(1);
    let last = sources.partition_point(|&source| source < start + WINDOW - 1);
    let widest_step = if loads_gaps { WINDOW } else { 1 };
    first
        .and_then(|first| sources.get(first..=last))
        .is_some_and(|around| around.windows(2).all(|pair| pair[1] - pair[0] <= widest_step))
}

#[cfg(test)]
mod tests {
    use super::*;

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
}
