//! An order in which to read memory that no cache holds.
//!
//! A CPU's prefetcher runs only so far ahead of each sequence of addresses that it follows, which
//! leaves the path to memory partly idle. So the work is cut into a few long *strands*, which take
//! short turns. Nine pieces go in the order 0 3 6, 1 4 7, 2 5 8.

/// A kernel may have four operands, and Zen 3 slows down badly once it has too many sequences to
/// follow. More strands than this gain little even for one.
const STRANDS: usize = 3;

/// The bytes in a turn. With more than twice as many, the other strands wait too long for theirs.
pub(crate) const TURN: usize = 1024;

/// In a shorter run, the strands would end before the CPU had found them.
pub(crate) const FEWEST_TURNS: usize = 48;

/// Each index below some count, once. Unsafe code relies on there being no others.
pub(crate) struct Turns {
    next: usize,
    /// The index that began this round of turns.
    round: usize,
    strand_len: usize,
    count: usize,
}

impl Turns {
    /// In strands, or else from first to last.
    #[inline(always)]
    pub(crate) fn new(count: usize, in_strands: bool) -> Self {
        // An odd length keeps the strands from lying a large power of two apart.
        let strand_len = if in_strands { count.div_ceil(STRANDS) | 1 } else { 1 };
        Self { next: 0, round: 0, strand_len, count }
    }
}

impl Iterator for Turns {
    type Item = usize;

    #[inline(always)]
    fn next(&mut self) -> Option<usize> {
        if self.next >= self.count {
            self.round += 1;
            if self.round >= self.strand_len {
                return None;
            }
            self.next = self.round;
        }
        let index = self.next;
        self.next += self.strand_len;
        Some(index)
    }
}

#[cfg(test)]
mod tests {
    use std::vec::Vec;

    use super::Turns;

    #[test]
    fn strands_take_turns() {
        assert!(Turns::new(9, true).eq([0, 3, 6, 1, 4, 7, 2, 5, 8]));
    }

    #[test]
    fn every_index_comes_once() {
        for count in 0..100 {
            let mut indices = Vec::from_iter(Turns::new(count, true));
            indices.sort_unstable();
            assert!(indices.into_iter().eq(0..count) && Turns::new(count, false).eq(0..count));
        }
    }
}
