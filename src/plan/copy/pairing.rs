//! Moves the two windows of a lookup side by side, so that one load takes both.
//!
//! Where bytes stay near their neighbours, as when pixels are mirrored or lose a channel, a block
//! of output needs little more than one window of input. So its two windows have room to move.

use laneops_simd::{BLOCK, Pairing, SKIP};

use super::Table;
use super::table::may_load;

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
        let paired = |table: &Self, chunk: usize, pairing: Pairing| {
            let origins = table.origins(chunk);
            let starts = starts(&origins, chunk, pairing);
            let may_load = |&start: &isize| may_load(sources, start, loads_gaps);
            starts.as_flattened().iter().all(may_load).then_some((starts, picks(&origins, starts)?))
        };
        let Some(pairing) = [Pairing::Ascending, Pairing::Descending]
            .into_iter()
            .find(|&pairing| chunks.clone().all(|chunk| paired(self, chunk, pairing).is_some()))
        else {
            return;
        };
        for chunk in chunks {
            let (starts, picks) = paired(self, chunk, pairing).expect("it suits every chunk");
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
