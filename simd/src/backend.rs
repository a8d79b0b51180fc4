//! What a backend can do.

use crate::{Axis, Draw, Marks, Nest, Probe, Rows, Source, Target};

/// The bytes that one shuffle instruction can rearrange.
pub const LANE: usize = 16;

/// The size of a cache line on the CPUs that the loops are tuned for.
pub const CACHE_LINE: usize = 64;

/// The most rows that [`Kernels::interleave`] and [`Kernels::deinterleave`] take.
pub const MAX_WAYS: usize = 8;

/// The kernels of one backend. Holding one proves that this CPU can run them.
///
/// Every backend gives the same bits. A kernel panics, and touches nothing outside its buffers, if
/// its arguments break the stated rules.
pub trait Kernels: Sync {
    /// The size of one vector register. Shorter rows still work, but not at vector speed.
    fn vector_bytes(&self) -> usize;

    /// Whether [`Stores::Streaming`] makes a difference.
    fn can_stream(&self) -> bool;

    /// The table-driven copy, on a backend with a byte shuffle.
    fn byte_shuffler(&self) -> Option<&dyn ByteShuffler>;

    /// Fills `out` with one element, which [`Width::repeat`] has spread over `pattern`.
    fn fill(&self, out: &mut [u8], pattern: u64, stores: Stores);

    /// At each position, copies `run` bytes.
    fn copy_runs(&self, transfer: Transfer<'_>, run: usize);

    /// At each position, writes one element `count` times in a row.
    fn broadcast(&self, transfer: Transfer<'_>, width: Width, count: usize);

    /// At each position, weaves rows of `len` elements into one run. `rows` holds from 2 to
    /// [`MAX_WAYS`] offsets from the position in the source.
    fn interleave(&self, transfer: Transfer<'_>, width: Width, rows: &[isize], len: usize);

    /// The inverse of [`interleave`](Self::interleave): `columns` holds offsets in the target.
    fn deinterleave(&self, transfer: Transfer<'_>, width: Width, columns: &[isize], len: usize);

    /// At each position, moves element `c` of the source run at `rows[r]` to element `r` of the
    /// target run at `columns[c]`.
    fn transpose(&self, transfer: Transfer<'_>, width: Width, rows: &[isize], columns: &[isize]);

    /// Whether any element of `bytes` is a hit. Stops soon after the first.
    fn find(&self, probe: &Probe, bytes: &[u8]) -> bool;

    /// Marks each row that holds a hit.
    fn find_in_rows(&self, probe: &Probe, rows: Rows<'_>, marks: Marks<'_>);

    /// Writes one row to `folded` whose elements are nonzero where their column holds a hit, and
    /// does so for each turn of `batch`. `folded` has [`FOLD_SLACK`](crate::FOLD_SLACK) bytes to
    /// spare. Rows shorter than a vector must be adjacent.
    fn fold_rows(&self, probe: &Probe, rows: Rows<'_>, batch: Axis, folded: &mut [u8]);

    /// Adds up `counts`.
    fn tally(&self, counts: Counts<'_>) -> Tally;

    /// Writes `first + i`, in the counts' own width, `counts[i]` times. That must fill `out`.
    fn expand_indices(&self, counts: Counts<'_>, first: u64, out: &mut [u8]);

    /// Writes the `i`th piece of `runs`, of `run` bytes, `counts[i]` times. That must fill `out`.
    fn expand_runs(&self, counts: Counts<'_>, runs: &[u8], run: usize, out: &mut [u8]);

    /// Fills `words` with the Philox4x32-10 blocks from `counter` on, in whole
    /// [groups](crate::GROUP_BLOCKS). The counter's low half must not wrap on the way.
    fn philox(&self, key: u64, counter: u64, words: &mut [u8]);

    /// Turns whole groups of Philox blocks into the values of `draw`, which must fill `out`.
    fn draw(&self, draw: &Draw, words: &[u8], out: &mut [u8]);
}

/// Rearranges small blocks by table, whatever the permutation.
pub trait ByteShuffler: Sync {
    /// At each position, rearranges a block for each turn of `band`.
    fn shuffle(&self, transfer: Transfer<'_>, band: Axis, table: ShuffleTable<'_>);
}

/// How to build a block's output. Each *chunk* of it is a vector, whose lanes pick their bytes from
/// *windows* of the input, which are lanes too.
#[derive(Clone, Copy, Debug)]
pub struct ShuffleTable<'a> {
    /// Each chunk's offset from the block in the target.
    pub chunks: &'a [isize],
    /// How many windows each lane of a chunk draws on; at least one.
    pub window_counts: &'a [u8],
    /// Each window's offset from the block in the source: chunk by chunk, with the lanes alternating.
    pub windows: &'a [isize],
    /// For each window, which of its bytes each byte of the lane takes, or [`SKIP`].
    pub picks: &'a [[u8; LANE]],
}

/// The pick that takes no byte.
pub const SKIP: u8 = 0x80;

/// The two sides of a copy, and the positions at which a kernel does its work.
#[derive(Debug)]
pub struct Transfer<'a> {
    /// Where bytes come from.
    pub source: Source<'a>,
    /// Where bytes go.
    pub target: Target<'a>,
    /// The positions.
    pub nest: Nest<'a>,
    /// How to write.
    pub stores: Stores,
}

impl Transfer<'_> {
    /// Whether this is to stream, and runs of `len` bytes at these `offsets` from each position are
    /// whole cache lines. Only then does streaming suit short runs, or runs side by side.
    pub fn streams_whole_lines(&self, offsets: &[isize], len: usize) -> bool {
        self.stores == Stores::Streaming && {
            let start = self.target.as_source().pointers().start.wrapping_add(self.nest.target);
            let steps = self.nest.axes.iter().map(|axis| &axis.target).chain(offsets);
            let bits = steps.fold(start.addr() | len, |bits, step| bits | step.unsigned_abs());
            bits.is_multiple_of(CACHE_LINE)
        }
    }
}

/// Whether an output should pass through the cache. Kernels take this as a hint.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stores {
    /// Ordinary stores.
    Cached,
    /// Stores that bypass the cache, for outputs too large to stay in it.
    Streaming,
}

/// The size of an element, which is all that most kernels know of its type.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Width {
    /// One byte.
    W1 = 1,
    /// Two bytes.
    W2 = 2,
    /// Four bytes.
    W4 = 4,
    /// Eight bytes.
    W8 = 8,
}

impl Width {
    /// The width of `bytes` bytes, if there is one.
    #[inline]
    pub const fn of(bytes: usize) -> Option<Self> {
        match bytes {
            1 => Some(Self::W1),
            2 => Some(Self::W2),
            4 => Some(Self::W4),
            8 => Some(Self::W8),
            _ => None,
        }
    }

    /// The size in bytes.
    #[inline(always)]
    pub const fn bytes(self) -> usize {
        self as usize
    }

    /// Fills 64 bits with copies of the low bytes of `element`.
    #[inline(always)]
    pub const fn repeat(self, element: u64) -> u64 {
        match self {
            Self::W1 => element as u8 as u64 * 0x0101_0101_0101_0101,
            Self::W2 => element as u16 as u64 * 0x0001_0001_0001_0001,
            Self::W4 => element as u32 as u64 * 0x0000_0001_0000_0001,
            Self::W8 => element,
        }
    }

    /// The element at the start of `bytes`, zero-extended.
    #[inline(always)]
    pub fn read(self, bytes: &[u8]) -> u64 {
        let mut element = [0; 8];
        match self {
            Self::W1 => element[..1].copy_from_slice(&bytes[..1]),
            Self::W2 => element[..2].copy_from_slice(&bytes[..2]),
            Self::W4 => element[..4].copy_from_slice(&bytes[..4]),
            Self::W8 => element.copy_from_slice(&bytes[..8]),
        }
        u64::from_le_bytes(element)
    }

    /// Writes the low bytes of `element` at the start of `out`.
    #[inline(always)]
    pub fn write(self, element: u64, out: &mut [u8]) {
        let element = element.to_le_bytes();
        match self {
            Self::W1 => out[..1].copy_from_slice(&element[..1]),
            Self::W2 => out[..2].copy_from_slice(&element[..2]),
            Self::W4 => out[..4].copy_from_slice(&element[..4]),
            Self::W8 => out[..8].copy_from_slice(&element),
        }
    }
}

/// Repeat counts, as adjacent integers.
#[derive(Clone, Copy, Debug)]
pub struct Counts<'a> {
    /// The integers.
    pub bytes: &'a [u8],
    /// Four or eight bytes each.
    pub width: Width,
}

/// What one pass over [`Counts`] shows, reading them as unsigned.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Tally {
    /// The sum, modulo 2^64.
    pub sum: u64,
    /// The bitwise OR, which bounds each count and shows any sign bit.
    pub union: u64,
}
