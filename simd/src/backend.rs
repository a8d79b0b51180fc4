//! What a backend can do.

use crate::{Axis, Draw, Elementwise, Map, Masked, Maxima, Nest, Number, Out};
use crate::{
    PixelRow, Planes, Pooled, Predicate, Results, Rows, Segments, Source, Target, Width, Windows,
};

/// Vectors are made of blocks of this many bytes. Most shuffle instructions stay within a block.
pub const BLOCK: usize = 16;

/// The size of the widest vector.
pub const MAX_VECTOR: usize = 64;

/// The size of a cache line on the CPUs that the loops are tuned for.
pub const CACHE_LINE: usize = 64;

/// The most rows that [`Kernels::interleave`] and [`Kernels::deinterleave`] take.
pub const MAX_WAYS: usize = 8;

/// The bytes in a pixel of a photo.
pub const RGB: usize = 3;

/// The side of the squares in which such pixels are transposed.
pub const RGB_SQUARE: usize = 8;

/// Where [streams collide](Capabilities::streams_collide), this many adjacent bytes of a run are
/// streamed before the next run's.
pub const STREAMED_BURST: usize = 512;

/// All that a plan may know of a backend.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Capabilities {
    /// The size of a vector register.
    pub vector_bytes: u8,
    /// The bytes that one lookup can pick from, or zero if there is no byte shuffle. Then there is
    /// no kernel that takes a table, and none for pixels or for pooling in place.
    pub window_bytes: u8,
    /// Whether loads and stores can be masked, byte by byte.
    pub masks: bool,
    /// Whether a window may cover small gaps between a tensor's elements.
    pub loads_gaps: bool,
    /// Whether [`Stores::Streaming`] makes a difference.
    pub streams: bool,
}

impl Capabilities {
    /// No vectors, and nothing else.
    pub const NONE: Self =
        Self { vector_bytes: 0, window_bytes: 0, masks: false, loads_gaps: false, streams: false };

    /// Whether it is slow to stream one cache line at a time to each of several runs that lie `step`
    /// bytes apart. On Zen 3 that takes two to three times as long as with other steps. The CPUs
    /// that have wider vectors need other orders, which their kernels choose.
    #[inline]
    pub fn streams_collide(self, step: isize) -> bool {
        self.streams
            && usize::from(self.vector_bytes) < CACHE_LINE
            && step.unsigned_abs().is_multiple_of(STREAMED_BURST)
    }
}

/// The kernels of one backend. Holding one proves that this CPU can run them.
///
/// Every backend gives the same bits. A kernel panics, and touches nothing outside its buffers, if
/// its arguments break the stated rules.
pub trait Kernels: Sync {
    /// What plans may count on.
    fn capabilities(&self) -> Capabilities;

    /// Whether lines that would evict each other are faster streamed, even if the last level of the
    /// cache could hold them. Streaming them takes half the time on Zen 5, and twice on Zen 3.
    fn prefers_streams_to_evictions(&self) -> bool {
        false
    }

    /// Fills `out` with one element, which [`Width::repeat`] has spread over `pattern`.
    fn fill(&self, out: &mut Out, pattern: u64, stores: Stores);

    /// At each position, copies `run` bytes.
    fn copy_runs(&self, transfer: Transfer<'_>, run: usize);

    /// At every `step` bytes of `out`, writes the next run of each of the `pieces` in turn. It can
    /// stream only runs that are whole cache lines.
    fn join(&self, pieces: &[JoinedRuns<'_>], out: &mut Out, step: usize, stores: Stores);

    /// At each position, copies the `run` bytes at each of the `offsets` in the source to places
    /// that are `step` apart in the target.
    fn gather(&self, transfer: Transfer<'_>, offsets: &[isize], step: isize, run: usize);

    /// Fills `out` with the pieces of `table` that `indices` name. An index has `width` bytes, four
    /// or eight, and a piece has `run`, less than a [`CACHE_LINE`].
    fn take(&self, table: &[u8], run: usize, indices: &[u8], width: Width, out: &mut Out);

    /// At each position, writes one element `count` times in a row.
    fn broadcast(&self, transfer: Transfer<'_>, width: Width, count: usize);

    /// At each position, interleaves rows of `len` elements, and at least a [`BLOCK`], into one
    /// run. `rows` holds from 2 to [`MAX_WAYS`] offsets from the position in the source.
    fn interleave(&self, transfer: Transfer<'_>, width: Width, rows: &[isize], len: usize);

    /// Likewise fills `out` from 2 to [`MAX_CHANNELS`](crate::MAX_CHANNELS) rows that lie anywhere,
    /// and are each at least [`MAX_VECTOR`] bytes. It needs a byte shuffle.
    fn stack(&self, width: Width, rows: &[&[u8]], out: &mut Out, stores: Stores);

    /// The inverse of [`interleave`](Self::interleave): `columns` holds offsets in the target.
    fn deinterleave(&self, transfer: Transfer<'_>, width: Width, columns: &[isize], len: usize);

    /// At each position, moves element `c` of the source run at `rows[r]` to element `r` of the
    /// target run at `columns[c]`. Both kinds of run are at least a [`BLOCK`].
    fn transpose(&self, transfer: Transfer<'_>, width: Width, rows: &[isize], columns: &[isize]);

    /// Likewise for pixels of [`RGB`] bytes, at least [`RGB_SQUARE`] of them in each run. It needs a
    /// byte shuffle.
    fn transpose_rgb(&self, transfer: Transfer<'_>, rows: &[isize], columns: &[isize]);

    /// At each position, rearranges one tile by `table` for each iteration of `along`.
    fn look_up(&self, transfer: Transfer<'_>, along: Axis, table: LookupTable<'_>);

    /// At each position in turn, builds some blocks by `table`, and stores them whole. Unlike with
    /// other kernels, what is stored at one position may overlap what is stored at a later one. It
    /// needs windows of one block.
    fn look_up_overrunning(&self, transfer: Transfer<'_>, table: &Overrun);

    /// Like [`gather`](Self::gather), but builds each run by `table`, in which a chunk is as long
    /// as a window and takes one. Chunks are written in order, and come in whole vectors.
    fn gather_by_table(
        &self,
        transfer: Transfer<'_>,
        offsets: &[isize],
        step: isize,
        table: LookupTable<'_>,
    );

    /// Computes each element of an output from those of some inputs.
    fn map(&self, operation: &Elementwise, map: Map<'_>);

    /// At each position, converts a row of pixels of 2 to [`MAX_CHANNELS`](crate::MAX_CHANNELS)
    /// bytes to at most as many `planes`. Every byte of a pixel is read. Without
    /// [masks](Capabilities::masks), the planes are of `f32`.
    fn pixels_to_planes(&self, transfer: Transfer<'_>, planes: Planes<'_>);

    /// At each position, converts a `row` of pixels by lookups. Half as many pixels as a vector has
    /// bytes must span a block. Bytes between its channels may be loaded, as by
    /// [`look_up`](Self::look_up).
    fn pixels_to_floats(&self, transfer: Transfer<'_>, row: PixelRow<'_>);

    /// At each position, converts `planes` to a row of pixels. There is a plane for each byte of a
    /// pixel, in order, and its size is among [`Planes::PIXELS`].
    fn planes_to_pixels(&self, transfer: Transfer<'_>, planes: Planes<'_>);

    /// Lets the candidates of each tap in turn challenge the maxima.
    fn fold_maxima(&self, number: Number, maxima: Maxima<'_>);

    /// Finds the greatest element under each of the `windows`. It needs a byte shuffle.
    fn pool_in_place(&self, number: Number, windows: Windows<'_>, pooled: Pooled<'_>);

    /// Whether any element of `bytes` matches. Stops soon after the first.
    fn find(&self, predicate: &Predicate, bytes: &[u8]) -> bool;

    /// Tells for each row whether any of its elements matches.
    fn find_in_rows(&self, predicate: &Predicate, rows: Rows<'_>, results: Results<'_>);

    /// Tells for each column of elements whether any of them matches. There are at least four times
    /// as many as a vector has bytes, and a vector is at least a block.
    fn find_in_columns(&self, predicate: &Predicate, rows: Rows<'_>, results: Results<'_>);

    /// Writes one row to `folded` whose elements are nonzero where their column holds a match, and
    /// does so for each iteration of `batch`. `folded` has [`FOLD_SLACK`](crate::FOLD_SLACK) bytes
    /// to spare. Rows shorter than a vector must be adjacent.
    fn fold_rows(&self, predicate: &Predicate, rows: Rows<'_>, batch: Axis, folded: &mut [u8]);

    /// Adds up `counts`.
    fn sum_counts(&self, counts: Counts<'_>) -> CountSum;

    /// Writes `first + i`, in the counts' own width, `counts[i]` times. That must fill `out`.
    fn expand_indices(&self, counts: Counts<'_>, first: u64, out: &mut Out);

    /// Writes the `i`th piece of `runs`, of `run` bytes, `counts[i]` times. That must fill `out`.
    fn expand_runs(&self, counts: Counts<'_>, runs: &[u8], run: usize, out: &mut Out);

    /// Fills `words` with the Philox4x32-10 blocks from `counter` on, in whole
    /// [groups](crate::PHILOX_GROUP). The counter's low half must not wrap on the way.
    fn philox(&self, key: u64, counter: u64, words: &mut [u8]);

    /// Turns whole groups of Philox blocks into the values of `draw`, which must fill `out`.
    fn draw(&self, draw: &Draw, words: &[u8], out: &mut Out);

    /// Gives the total of each segment, and tells whether no weight is negative.
    fn weigh(&self, segments: Segments<'_>, totals: &mut [f64]) -> bool;

    /// Replaces the bits of a uniform `f64` for each segment by the index that it picks there.
    /// Tells whether no weight is negative, and every total is positive and finite.
    fn sample(&self, segments: Segments<'_>, draws: &mut [u64]) -> bool;

    /// Likewise for short rows that lie side by side: segment `i` holds weight `i` of each. Its
    /// length is a multiple of [`SUM_LANES`](crate::SUM_LANES). A row's weights are added in order.
    fn sample_side_by_side(&self, columns: Segments<'_>, draws: &mut [u64]) -> bool;
}

/// How to build the output of a small tile. Each *chunk* of it is a vector, made by ORing together
/// some *lookups*. A lookup picks bytes from *windows* of the input, as many as fill a vector.
///
/// On a backend without masks every mask is zero, and stands for the whole chunk or window.
#[derive(Clone, Copy, Debug)]
pub struct LookupTable<'a> {
    /// Where each chunk goes, from the tile's position in the target.
    pub chunks: &'a [Masked],
    /// How many lookups each chunk takes.
    pub lookups: &'a [u8],
    /// Where each window starts, from the tile's position in the source.
    pub windows: &'a [Masked],
    /// For each byte of each lookup, which byte of its window it takes, or [`SKIP`].
    pub picks: &'a [u8],
    /// Unless it is `Apart`, a vector has two windows, and each three chunks take six lookups.
    pub pairing: Pairing,
}

/// Where the second window of a lookup lies. Two that are adjacent take one load.
///
/// It holds for the four inner lookups of each three chunks. The outer two are always apart, since
/// adjacent windows there would often reach out of the tile.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Pairing {
    /// Anywhere.
    #[default]
    Apart,
    /// Right after the first.
    Ascending,
    /// Right before the first.
    Descending,
}

impl Pairing {
    /// How it applies to a `lookup`, counted from the first of three chunks.
    #[inline(always)]
    pub const fn of_lookup(self, lookup: usize) -> Self {
        if matches!(lookup, 1..5) { self } else { Self::Apart }
    }
}

impl LookupTable<'_> {
    /// Whether each chunk's lookups fit the registers. If not, tiles are built [`TILES_AT_ONCE`].
    pub fn has_few_lookups(&self) -> bool {
        self.lookups.iter().all(|&lookups| lookups <= 4)
    }

    /// Whether the lookups of all chunks fit the registers at once. Without masks, a kernel then
    /// keeps them there from one position to the next, and takes any number of tiles at each.
    pub fn takes_one_pass(&self) -> bool {
        matches!(self.lookups, [1..=4] | [1, 1, 1] | [2, 2, 2])
    }
}

/// How to build a few blocks of output from a few windows of the input, each a [`BLOCK`] too.
#[derive(Clone, Debug)]
pub struct Overrun {
    /// The number of blocks.
    pub blocks: usize,
    /// The bytes from one block to the next in the target. They make one run, or a run each.
    pub pitch: isize,
    /// The number of windows.
    pub count: usize,
    /// Where each window starts, from the position in the source.
    pub windows: [isize; 4],
    /// For each window and each byte of the blocks, which byte of the window that takes, or [`SKIP`].
    pub picks: [[u8; MAX_VECTOR]; 4],
}

/// How many tiles a lookup builds side by side, and so the fewest in a band.
pub const TILES_AT_ONCE: usize = 4;

/// The pick that takes no byte.
pub const SKIP: u8 = 0x80;

/// [`Kernels::join`] has loops of its own for two pieces of one length, from a vector up to this.
pub const LONG_HALF: usize = 256;

/// What one input of [`Kernels::join`] has for each row: runs of bytes that are evenly spaced.
#[derive(Clone, Copy, Debug)]
pub struct JoinedRuns<'a> {
    /// The memory that holds them.
    pub source: Source<'a>,
    /// The offset of the first.
    pub start: usize,
    /// The bytes from one's start to the next's.
    pub step: isize,
    /// The bytes in each.
    pub len: usize,
}

/// The two sides of a copy, and the positions at which a kernel does its work.
#[derive(Debug)]
pub struct Transfer<'a> {
    /// Where bytes come from.
    pub source: Source<'a>,
    /// Where bytes go.
    pub target: Target<'a>,
    /// The positions. What is written at one must not overlap what is written at another.
    pub nest: Nest<'a>,
    /// How to write.
    pub stores: Stores,
}

impl Transfer<'_> {
    /// Whether this is to stream, and runs of `len` bytes at these `offsets` from each position are
    /// whole cache lines. Only then does streaming suit short runs, or runs side by side.
    pub(crate) fn streams_whole_lines(&self, offsets: &[isize], len: usize) -> bool {
        self.streams_aligned(offsets, len, CACHE_LINE)
    }

    /// Likewise for whole multiples of `alignment` bytes.
    pub(crate) fn streams_aligned(&self, offsets: &[isize], len: usize, alignment: usize) -> bool {
        self.stores == Stores::Streaming && {
            let start = self.target.as_source().pointers().start.wrapping_add(self.nest.target);
            let steps = self.nest.axes.iter().map(|axis| &axis.target).chain(offsets);
            let bits = steps.fold(start.addr() | len, |bits, step| bits | step.unsigned_abs());
            bits.is_multiple_of(alignment)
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

/// Repeat counts, as adjacent integers.
#[derive(Clone, Copy, Debug)]
pub struct Counts<'a> {
    /// The integers.
    pub bytes: &'a [u8],
    /// Four or eight bytes each.
    pub width: Width,
    /// No count is greater than this.
    pub most: u64,
}

/// What one pass over [`Counts`] shows, reading them as unsigned.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct CountSum {
    /// The sum, modulo 2^64.
    pub sum: u64,
    /// At least the greatest count. It is past 2^31 only if a count is.
    pub most: u64,
}
