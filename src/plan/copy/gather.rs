//! Gathers whose neighbouring offsets lie close together, as in an image that is resized.
//!
//! A row that is made half as long again takes the elements `0 0 1 2 2 3` and so on. One load then
//! holds all the elements of a chunk of output, and one lookup puts them in place. Every row has the
//! same offsets, so all rows share one [`Table`].

use laneops_simd::{Capabilities, MAX_VECTOR, Masked};

use super::Table;

/// A chunk costs about as much as moving this many runs one by one.
const FEWEST_RUNS_A_CHUNK: usize = 3;

/// Offsets that are scattered show early, so a table is given up once it is this many runs behind.
const PATIENCE: usize = 16;

/// Whether gathering runs of `run` bytes from so many `rows` may repay building a table.
pub(crate) fn repays_gather_table(run: usize, rows: usize, capabilities: Capabilities) -> bool {
    FEWEST_RUNS_A_CHUNK * run <= capabilities.window_bytes.into() && rows >= 4 * (run + 1)
}

impl Table {
    /// Becomes the table that lines up the `run` bytes at each of the `offsets`, unless too few of
    /// those share a window. All bytes from the lowest run to the highest must be readable.
    ///
    /// Gives how many of the runs it takes. A few at the end may be left, to be written after it.
    pub(crate) fn build_gather(
        &mut self,
        offsets: &[isize],
        run: usize,
        Capabilities { vector_bytes, window_bytes, masks, .. }: Capabilities,
    ) -> Option<usize> {
        self.clear();
        let (window, total) = (usize::from(window_bytes), offsets.len() * run);
        let (lowest, end) = (*offsets.iter().min()?, offsets.iter().max()? + run as isize);
        // Without masks, every load and store is a whole window.
        let last_window = if masks { end } else { end - window as isize };
        let last_chunk = if masks { total } else { total.checked_sub(window)? };
        (last_window >= lowest).then_some(())?;
        let mut done = 0;
        while done < total {
            let start = done.min(last_chunk);
            let (mut sources, mut low, mut high) = ([0; MAX_VECTOR], isize::MAX, isize::MIN);
            // A chunk takes as many bytes as fit one window.
            let (mut len, mut index, mut byte) = (0, start / run, start % run);
            while len < window.min(total - start) {
                let source = offsets[index] + byte as isize;
                if high.max(source) - low.min(source) >= window as isize {
                    break;
                }
                (sources[len], low, high) = (source, low.min(source), high.max(source));
                (index, byte) = if byte + 1 == run { (index + 1, 0) } else { (index, byte + 1) };
                len += 1;
            }
            (FEWEST_RUNS_A_CHUNK * self.chunks.len() <= index + PATIENCE).then_some(())?;
            // A last chunk that has been moved back may get no further than the one before.
            if start + len <= done {
                break;
            }
            let offset = low.min(last_window);
            let picks =
                sources.map(|source| source.wrapping_sub(offset) as u8 & (window_bytes - 1));
            let mask = |bytes: usize| if masks { u64::MAX >> (64 - bytes) } else { 0 };
            self.windows.try_push(Masked { offset, mask: mask((high - low) as usize + 1) }).ok()?;
            self.chunks.try_push(Masked { offset: start as isize, mask: mask(len) }).ok()?;
            self.picks.try_extend_from_slice(&picks[..window]).ok()?;
            done = start + len;
        }
        // The last chunk is made again until there are whole vectors of them.
        while !self.picks.len().is_multiple_of(vector_bytes.into()) {
            self.windows.try_push(*self.windows.last()?).ok()?;
            self.chunks.try_push(*self.chunks.last()?).ok()?;
            for _ in 0..window {
                self.picks.try_push(self.picks[self.picks.len() - window]).ok()?;
            }
        }
        Some(done / run).filter(|&taken| FEWEST_RUNS_A_CHUNK * self.chunks.len() <= taken)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Where each chunk starts, and where its window does.
    fn places(offsets: impl Iterator<Item = isize>, masks: bool) -> Option<Vec<[isize; 2]>> {
        let (vector_bytes, window_bytes) = if masks { (64, 64) } else { (32, 16) };
        let capabilities = Capabilities { vector_bytes, window_bytes, masks, ..Capabilities::NONE };
        let mut table = Table::default();
        table.build_gather(&Vec::from_iter(offsets), 1, capabilities)?;
        Some(table.chunks.iter().zip(&table.windows).map(|(a, b)| [a.offset, b.offset]).collect())
    }

    #[test]
    fn a_chunk_takes_what_fits_a_window() {
        assert_eq!(places((0..99).map(|i| i / 2), true).unwrap(), [[0, 0], [64, 32]]);
        assert_eq!(places((0..40).map(|i| i * 2), true).unwrap(), [[0, 0], [32, 64]]);
        assert_eq!(places((0..40).map(|i| i * 32), true), None);
    }

    #[test]
    fn without_masks_nothing_reaches_past_either_row() {
        let doubled = places((0..40).map(|i| i / 2), false).unwrap();
        assert_eq!(doubled, [[0, 0], [16, 4], [24, 4], [24, 4]]);
        assert_eq!(places((0..40).map(|i| i / 3), false), None, "no whole window to load");
    }

    #[test]
    fn without_masks_the_last_few_runs_may_be_left() {
        let capabilities =
            Capabilities { vector_bytes: 32, window_bytes: 16, ..Capabilities::NONE };
        let taken = |step: isize| {
            Table::default().build_gather(
                &Vec::from_iter((0..40).map(|i| i * step)),
                1,
                capabilities,
            )
        };
        assert_eq!([1, 2].map(taken), [Some(40), Some(32)]);
    }
}
