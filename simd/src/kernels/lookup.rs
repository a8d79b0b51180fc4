//! Rearranges small tiles by table, whatever the permutation.
//!
//! Each vector of a tile's output, a *chunk*, is put together from a few lookups in its input. All
//! tiles share the table. So one chunk is made for a whole band of tiles, with its entries in
//! registers, and then the next, while the band is in the first-level cache. Chunks of few lookups
//! are made three at a time, because adjacent stores are faster than scattered ones. Without
//! masks, a table of no more than that has [a loop of its own](in_one_pass), which is quick to start
//! and can stream.

use core::ops::Range;

use super::runs::STREAMED_RUN;
use super::{PREFETCH_BYTES, overlapping};
use crate::memory::{Along, Reads, Strided, Writes};
use crate::vector::{Simd, each_position, table, vectorize, vectors};
use crate::{Axis, BLOCK, CACHE_LINE, LookupTable, Masked, Pairing, Stores};
use crate::{TILES_AT_ONCE as TILES, Transfer, Width};

/// The output of a band.
const BAND_BYTES: usize = 8 << 10;

/// The bytes in a mirrored row that repays prefetching, and still stays cached until its turn.
const PREFETCHED_ROW: Range<usize> = 512..2 * BAND_BYTES;

pub(super) fn look_up<S: Simd>(s: S, transfer: Transfer<'_>, along: Axis, table: LookupTable<'_>) {
    if const { !S::PERMUTES } && table.takes_one_pass() {
        return in_one_pass(s, transfer, along, table);
    }
    let in_threes = matches!(table.lookups, [first @ (1 | 2), others @ ..]
            if others.len() >= 2 && others.iter().all(|lookups| lookups == first));
    let band = match table.chunks.len() {
        1 => along.len,
        3 if in_threes => along.len,
        chunks => (BAND_BYTES / (chunks * S::BYTES))
            .max(if S::PERMUTES { 8 } else { 4 } * TILES)
            .min(along.len),
    };
    assert!(band >= TILES, "too few tiles");
    macro_rules! each_band {
        (|$band:ident| $body:expr) => {
            vectorize!(s, {
                let (window, chunk) = if S::PERMUTES { (0, 0) } else { (S::WINDOW, S::BYTES) };
                let reads = ((table.windows, along.in_source()), window);
                let writes = ((table.chunks, along.in_target()), chunk);
                each_position!(transfer, reads, writes, |source, target| {
                    for first in (0..along.len).step_by(band) {
                        let tiles = first.min(along.len - TILES)..along.len.min(first + band);
                        let (target, picks) = (target.reborrow(), table.picks);
                        let mut $band = Band {
                            s,
                            source,
                            target,
                            picks,
                            tiles,
                            stores: Stores::Cached,
                            chunk: 0,
                            lookup: 0,
                        };
                        $body;
                    }
                })
            })
        };
    }
    // Loops that share a function take registers from each other, so each kind has its own.
    if in_threes && table.lookups[0] == 1 {
        each_band!(|band| band.make_in_threes::<1>(table.chunks.len(), Pairing::Apart));
    } else if const { S::BYTES == 2 * S::WINDOW }
        && in_threes
        && table.pairing == Pairing::Ascending
    {
        each_band!(|band| band.make_in_threes::<2>(table.chunks.len(), Pairing::Ascending));
    } else if const { S::BYTES == 2 * S::WINDOW }
        && in_threes
        && table.pairing == Pairing::Descending
    {
        each_band!(|band| band.make_in_threes::<2>(table.chunks.len(), Pairing::Descending));
    } else if in_threes {
        each_band!(|band| band.make_in_threes::<2>(table.chunks.len(), Pairing::Apart));
    } else if table.has_few_lookups() {
        each_band!(|band| for lookups in table.lookups {
            match lookups {
                1 => band.make::<1, 1>(Pairing::Apart),
                2 => band.make::<1, 2>(Pairing::Apart),
                3 => band.make::<1, 3>(Pairing::Apart),
                _ => band.make::<1, 4>(Pairing::Apart),
            }
        });
    } else {
        each_band!(|band| for &lookups in table.lookups {
            band.make_from_many(lookups.into());
        });
    }
}

/// Keeps the whole table in registers from one position to the next. A short row then costs little
/// to start, so rows can be taken in order.
fn in_one_pass<S: Simd>(s: S, transfer: Transfer<'_>, along: Axis, table: LookupTable<'_>) {
    macro_rules! make {
        ($chunks:literal, $lookups:literal, $pairing:expr) => {
            match const { S::STREAMS } && streams(&transfer, along, table.chunks, S::BYTES) {
                true => make!($chunks, $lookups, $pairing, Stores::Streaming),
                false => make!($chunks, $lookups, $pairing, Stores::Cached),
            }
        };
        ($chunks:literal, $lookups:literal, $pairing:expr, $stores:expr) => {
            vectorize!(s, {
                // The compiler cannot tell that stores leave the table alone. It can for a copy, and
                // so reads and checks that only once.
                let (mut chunks, mut windows) = ([table.chunks[0]; 3], [table.windows[0]; 12]);
                let (mut picks, lookups) = ([0; 6 * 2 * BLOCK], $chunks * $lookups);
                let chunks = copied(&table.chunks[..$chunks], &mut chunks);
                let windows = copied(&table.windows[..lookups * S::BLOCKS], &mut windows);
                let picks = copied(&table.picks[..lookups * S::BYTES], &mut picks);
                let reads = ((windows, along.in_source()), S::WINDOW);
                let writes = ((chunks, along.in_target()), S::BYTES);
                each_position!(transfer, reads, writes, |source, target| {
                    let (target, tiles) = (target.reborrow(), 0..along.len);
                    Band { s, source, target, picks, tiles, stores: $stores, chunk: 0, lookup: 0 }
                        .make::<$chunks, $lookups>($pairing);
                });
                s.fence($stores);
            })
        };
    }
    let mirrors_rows =
        along.target == -(S::BYTES as isize) && PREFETCHED_ROW.contains(&(along.len * S::BYTES));
    match (table.lookups, table.pairing) {
        ([1], _) if mirrors_rows => make!(1, 1, Pairing::Descending),
        ([1], _) => make!(1, 1, Pairing::Apart),
        ([2], _) => make!(1, 2, Pairing::Apart),
        ([3], _) => make!(1, 3, Pairing::Apart),
        ([4], _) => make!(1, 4, Pairing::Apart),
        ([1, ..], _) => make!(3, 1, Pairing::Apart),
        (_, Pairing::Ascending) if const { S::BLOCKS == 2 } => make!(3, 2, Pairing::Ascending),
        (_, Pairing::Descending) if const { S::BLOCKS == 2 } => make!(3, 2, Pairing::Descending),
        _ => make!(3, 2, Pairing::Apart),
    }
}

/// Whether this is to stream, and may: each row is a long run of aligned `vector`s, which no other
/// row overlaps.
fn streams(transfer: &Transfer<'_>, along: Axis, chunks: &[Masked], vector: usize) -> bool {
    let (tile, rows) = (chunks.len() * vector, transfer.nest.axes);
    transfer.streams_aligned(&[chunks[0].offset], tile, BLOCK)
        && along.target.unsigned_abs() == tile
        && chunks.windows(2).all(|pair| pair[1].offset - pair[0].offset == vector as isize)
        && along.len * tile >= STREAMED_RUN
        && rows.iter().all(|axis| axis.target.unsigned_abs() >= along.len * tile)
}

/// The `items`, copied to the front of `room`.
#[inline(always)]
fn copied<'a, T: Copy>(items: &[T], room: &'a mut [T]) -> &'a [T] {
    room[..items.len()].copy_from_slice(items);
    &room[..items.len()]
}

/// Each row is one long tile, too long for its entries to stay in registers. So rows are made a few
/// at a time, and each window of a vector makes a chunk of its own.
pub(super) fn gather<S: Simd>(
    s: S,
    transfer: Transfer<'_>,
    rows: &[isize],
    step: isize,
    table: LookupTable<'_>,
) {
    // Without masks a vector has twice the entries to read, so several rows share that.
    match const { !S::PERMUTES } && rows.len() >= TILES {
        true => gather_by::<S, TILES>(s, transfer, rows, step, table),
        false => gather_by::<S, 1>(s, transfer, rows, step, table),
    }
}

/// Takes `N` rows at a time.
fn gather_by<S: Simd, const N: usize>(
    s: S,
    transfer: Transfer<'_>,
    rows: &[isize],
    step: isize,
    table: LookupTable<'_>,
) {
    vectorize!(s, {
        let (count, len) = (S::BYTES / S::WINDOW, if S::PERMUTES { 0 } else { S::WINDOW });
        let vectors = table.picks.len() / S::BYTES;
        let (windows, chunks) =
            (&table.windows[..vectors * count], &table.chunks[..vectors * count]);
        let (picks, _) = table.picks.split_at(vectors * S::BYTES);
        let (reads, writes) =
            (((windows, rows), len), ((chunks, Strided { len: rows.len(), step }), len));
        each_position!(transfer, reads, writes, |source, target| {
            overlapping!(first_row in rows.len(), by N, {
                let band = first_row..first_row + N;
                for (vector, picks) in (0..vectors).zip(picks.chunks_exact(S::BYTES)) {
                    let (first, picks) = (vector * count, s.load(picks));
                    let built: [_; N] = vectors!(s, |row| {
                        let window = |i: usize| source.entry(first + i).window(first_row + row);
                        if S::PERMUTES {
                            s.prefetch(window(0).address(), s.lead(PREFETCH_BYTES));
                        }
                        s.permute(s.load_windows(window), picks)
                    });
                    for i in 0..count {
                        let mut chunk = target.entries::<1>(first + i, &band);
                        for row in 0..N {
                            if S::PERMUTES {
                                s.prefetch(chunk.entry(0).address(row), s.lead(PREFETCH_BYTES));
                                s.store_masked(built[row], chunk.entry(0).window(row));
                            } else {
                                s.store_block(built[row], i, chunk.entry(0).whole(row));
                            }
                        }
                    }
                }
            });
        });
    });
}

/// Some tiles, whose chunks are made in order.
struct Band<'a, S: Simd> {
    s: S,
    source: Windows<'a>,
    target: Writes<'a, (&'a [Masked], Strided)>,
    picks: &'a [u8],
    tiles: Range<usize>,
    stores: Stores,
    /// The number of the next chunk, and of its first lookup.
    chunk: usize,
    lookup: usize,
}

impl<'a, S: Simd> Band<'a, S> {
    /// Makes the next `CHUNKS` chunks, at most three, each from `N` lookups.
    #[inline(always)]
    fn make<const CHUNKS: usize, const N: usize>(&mut self, pairing: Pairing) {
        let (s, tiles) = (self.s, self.tiles.clone());
        // Made in a loop, they would keep checks that the compiler then repeats for each tile.
        let mut lookups = [self.lookups::<N>(0, pairing); CHUNKS];
        if let [_, second, ..] = &mut lookups[..] {
            *second = self.lookups(1, pairing);
        }
        if let [_, _, third] = &mut lookups[..] {
            *third = self.lookups(2, pairing);
        }
        let mut target = self.target.entries::<CHUNKS>(self.chunk, &tiles);
        let ahead = s.lead(PREFETCH_BYTES) / (CHUNKS * S::BYTES);
        let count = tiles.end - tiles.start;
        for tile in 0..count {
            if self.stores == Stores::Streaming {
                // The input then comes from main memory. Four lookups take a cache line or two.
                let input = lookups[0].windows[0][0].address(tile);
                for line in 0..(CHUNKS * N).div_ceil(4) {
                    s.prefetch(input, 2 * PREFETCH_BYTES + line * CACHE_LINE);
                }
            } else if CHUNKS == 1 && pairing == Pairing::Descending {
                // The hardware does not foresee rows that are written backwards, so a later one is
                // prefetched forwards. More chunks leave no register for that.
                s.prefetch(target.entry(0).address(count - 1 - tile), 2 * count * S::BYTES);
            }
            // Zen 5 does not prefetch masked loads and stores, which then take five times as long
            // outside the cache. With more lookups the loads bind, and a prefetch is one more.
            if S::PERMUTES && N <= 2 {
                let (windows, next) = (&lookups[0].windows, tile + ahead);
                for line in 0..CHUNKS {
                    s.prefetch(windows[0][0].address(next), line * S::BYTES);
                    s.prefetch(target.entry(0).address(next), line * S::BYTES);
                }
                if N == 2 {
                    s.prefetch(lookups[CHUNKS - 1].windows[N - 1][0].address(next), 0);
                }
            }
            // Large tensors often start at the same place in a page. A load would then wait for the
            // store of the chunk before it, whose address has the same low bits.
            let built: [_; CHUNKS] = vectors!(s, |i| lookups[i].build(s, tile));
            for i in 0..CHUNKS {
                // Mirrored tiles are written backwards, and stores merge only if they keep order.
                let i = if pairing == Pairing::Descending { CHUNKS - 1 - i } else { i };
                store(s, self.stores, built[i], target.entry(i), tile);
            }
        }
        (self.chunk, self.lookup) = (self.chunk + CHUNKS, self.lookup + CHUNKS * N);
    }

    /// The lookups of a chunk, which is counted from the next.
    #[inline(always)]
    fn lookups<const N: usize>(&self, chunk: usize, pairing: Pairing) -> Lookups<'a, S, N> {
        let (first, picks) = (self.lookup + chunk * N, self.picks);
        let mut lookups = Lookups::new(self.s, self.source, first, picks, &self.tiles);
        if N == 2 {
            lookups.pair(0, pairing.of_lookup(2 * chunk));
            lookups.pair(1, pairing.of_lookup(2 * chunk + 1));
        }
        lookups
    }

    /// Makes all the `chunks`, each from `N` lookups. Pixels of three channels take one pass.
    #[inline(always)]
    fn make_in_threes<const N: usize>(&mut self, chunks: usize, pairing: Pairing) {
        while self.chunk + 3 <= chunks {
            self.make::<3, N>(pairing);
        }
        match chunks - self.chunk {
            1 => self.make::<1, N>(Pairing::Apart),
            2 => self.make::<2, N>(Pairing::Apart),
            _ => {}
        }
    }

    /// Makes the next chunk from more lookups than fit the registers. Each is therefore loaded
    /// once for several tiles.
    #[inline(always)]
    fn make_from_many(&mut self, lookups: usize) {
        let (s, picks) = (self.s, &self.picks[self.lookup * S::BYTES..]);
        overlapping!(within in self.tiles.len(), by TILES, {
            let first = self.tiles.start + within;
            let (tiles, mut built) = (first..first + TILES, [s.splat(0); TILES]);
            for (lookup, picks) in picks.chunks_exact(S::BYTES).take(lookups).enumerate() {
                let windows = windows_of::<S>(self.source, self.lookup + lookup, &tiles);
                let picks = s.load(picks);
                for tile in 0..TILES {
                    let loaded = s.load_windows(|i| windows[i].window(tile));
                    built[tile] = s.look_up_onto(built[tile], loaded, picks);
                }
            }
            let mut target = self.target.entries::<1>(self.chunk, &tiles);
            for tile in 0..TILES {
                store(s, self.stores, built[tile], target.entry(0), tile);
            }
        });
        (self.chunk, self.lookup) = (self.chunk + 1, self.lookup + lookups);
    }
}

/// Every window of the table, in every tile.
type Windows<'a> = Reads<'a, (&'a [Masked], Strided)>;

/// The windows of a lookup in some `tiles`: one, or one for each of two blocks.
#[inline(always)]
fn windows_of<'a, S: Simd>(
    source: Windows<'a>,
    lookup: usize,
    tiles: &Range<usize>,
) -> [Along<Reads<'a, Strided>>; 2] {
    let count = const { S::BYTES / S::WINDOW };
    let first = lookup * count;
    [source.entry(first).part(tiles), source.entry(first + count - 1).part(tiles)]
}

/// The `N` lookups of a chunk, to be kept in registers.
#[derive(Clone, Copy)]
struct Lookups<'a, S: Simd, const N: usize> {
    windows: [[Along<Reads<'a, Strided>>; 2]; N],
    picks: [S::Vector; N],
    pairings: [Pairing; N],
}

impl<'a, S: Simd, const N: usize> Lookups<'a, S, N> {
    /// Those from number `first` on.
    #[inline(always)]
    fn new(s: S, source: Windows<'a>, first: usize, picks: &[u8], tiles: &Range<usize>) -> Self {
        let mut windows = [windows_of::<S>(source, first, tiles); N];
        for lookup in 1..N {
            windows[lookup] = windows_of::<S>(source, first + lookup, tiles);
        }
        let mut picks = vectors!(s, |lookup| s.load(&picks[(first + lookup) * S::BYTES..]));
        // Skipping takes a mask register, and there are few. So each lookup after the first picks
        // from two vectors instead: what it would skip from the one before, and else its window.
        for lookup in (1..N).filter(|_| S::PERMUTES) {
            let kept = if lookup == 1 { picks[0] } else { s.load(&const { table!(|byte| byte) }) };
            let own = s.or(picks[lookup], s.splat(Width::W1.repeat(S::BYTES as u64)));
            picks[lookup] = s.select_lanes(1, s.greater(1, s.splat(0), picks[lookup]), kept, own);
        }
        Self { windows, picks, pairings: [Pairing::Apart; N] }
    }

    /// Makes the first window of a `lookup` cover both, if they are adjacent.
    #[inline(always)]
    fn pair(&mut self, lookup: usize, pairing: Pairing) {
        let [first, second] = self.windows[lookup];
        self.windows[lookup][0] = match pairing {
            Pairing::Apart => first,
            Pairing::Ascending => first.joined(second),
            Pairing::Descending => second.joined(first),
        };
        self.pairings[lookup] = pairing;
    }

    #[inline(always)]
    fn build(&self, s: S, tile: usize) -> S::Vector {
        let loaded: [_; N] = vectors!(s, |lookup| {
            let window = |i: usize| self.windows[lookup][i].window(tile);
            match self.pairings[lookup] {
                Pairing::Apart => s.load_windows(window),
                pairing => s.load_wide_window(window(0), pairing == Pairing::Descending),
            }
        });
        let mut built = match (S::PERMUTES, N) {
            (false, _) => s.look_up(loaded[0], self.picks[0]),
            (true, 1) => s.permute(loaded[0], self.picks[0]),
            (true, _) => loaded[0],
        };
        for lookup in 1..N {
            built = match S::PERMUTES {
                true => s.look_up_in_two(built, loaded[lookup], self.picks[lookup]),
                false => s.look_up_onto(built, loaded[lookup], self.picks[lookup]),
            };
        }
        built
    }
}

#[inline(always)]
fn store<S: Simd>(
    s: S,
    stores: Stores,
    v: S::Vector,
    mut target: Along<Writes<'_, Strided>>,
    tile: usize,
) {
    if S::PERMUTES {
        s.store_masked(v, target.window(tile));
    } else {
        s.store_all(stores, [v], target.whole(tile));
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Nest, Scratch, Source, Target};

    #[test]
    fn rows_stream_only_if_they_are_long_aligned_and_apart() {
        let streams = |start: usize, tiles: usize, step: isize, chunks: [isize; 3]| {
            let mut out = Scratch::<1>::UNINIT;
            let transfer = Transfer {
                source: Source::new(&[]),
                target: Target::new(out.zeroed(1)),
                nest: Nest {
                    source: 0,
                    target: start,
                    axes: &[Axis { len: 2, source: 0, target: step }],
                },
                stores: Stores::Streaming,
            };
            let along = Axis { len: tiles, source: 0, target: -96 };
            streams(&transfer, along, &chunks.map(|offset| Masked { offset, mask: 0 }), 32)
        };
        assert!(streams(16, 20, 1920, [0, 32, 64]));
        assert!(!streams(16, 20, 1904, [0, 32, 64]), "rows that overlap");
        assert!(!streams(16, 20, 1920, [0, 32, 48]), "chunks that overlap");
        assert!(!streams(8, 20, 1920, [0, 32, 64]) && !streams(16, 20, 1928, [0, 32, 64]));
        assert!(!streams(16, 10, 1920, [0, 32, 64]), "short rows");
    }
}
