//! Repeats each item by its own count.
//!
//! A loop per count mispredicts nearly every exit. So each item is stored a fixed number of times
//! whatever its count, enough for a typical one, and the next item overwrites the excess.

use super::fill::fill_run;
use super::runs::copy_run;
use super::{PREFETCH_BYTES, bytes_to_align, covering, overlapping, prefetch, width};
use crate::vector::{Simd, vectorize, vectors, with_const};
use crate::{BLOCK, CountSum, Out, Stores, Target};

/// Zero counts are skipped this many at a time.
const GROUP: usize = 8;

/// The vectors of a long run that are held in registers.
const STRIP: usize = 8;

pub(super) fn sum_counts<S: Simd, const C: usize>(s: S, counts: &[u8]) -> CountSum {
    vectorize!(s, {
        let [mut sums, mut unions, mut greatest] = [s.splat(0); 3];
        let chunks = counts.chunks_exact(S::BYTES);
        let tail = chunks.remainder();
        for chunk in chunks {
            let v = s.load(chunk);
            (unions, greatest) = (s.or(unions, v), s.max_i32(greatest, v));
            let pairs = s.add64(s.and(v, s.splat(u32::MAX.into())), s.shr64::<32>(v));
            sums = s.add64(sums, if C == 4 { pairs } else { v });
        }
        let (sums, unions, greatest) = (s.to_bytes(sums), s.to_bytes(unions), s.to_bytes(greatest));
        let sum = values::<8>(&sums).chain(values::<C>(tail)).fold(0, u64::wrapping_add);
        let union = values::<C>(&unions).fold(0, |a, b| a | b);
        // The maximum of 32-bit words means nothing once a count needs more than 31 bits.
        let greatest = if union >> 31 == 0 { &greatest } else { &unions };
        CountSum { sum, most: values::<C>(greatest).chain(values::<C>(tail)).fold(0, u64::max) }
    })
}

#[inline(always)]
fn values<const C: usize>(counts: &[u8]) -> impl Iterator<Item = u64> {
    counts.as_chunks::<C>().0.iter().map(|count| width::<C>().read(count))
}

/// The things that are repeated.
trait Items: Copy {
    /// The bytes in an item.
    fn size(self) -> usize;
    /// How many leading bytes of a [`vector`](Self::vector) are whole copies of its item.
    fn step<S: Simd>(self) -> usize;
    /// Item `index` in a vector, if it can be had cheaply.
    fn vector<S: Simd>(self, s: S, index: usize) -> Option<S::Vector>;
    /// Fills `out` with item `index`, exactly.
    fn repeat<S: Simd>(self, s: S, index: usize, out: &mut Out);
}

/// Items of `W` bytes, which a function computes from their index.
#[derive(Clone, Copy)]
struct Elements<F, const W: usize>(F);

impl<F: Fn(usize) -> u64 + Copy, const W: usize> Items for Elements<F, W> {
    #[inline(always)]
    fn size(self) -> usize {
        W
    }

    #[inline(always)]
    fn step<S: Simd>(self) -> usize {
        S::BYTES
    }

    #[inline(always)]
    fn vector<S: Simd>(self, s: S, index: usize) -> Option<S::Vector> {
        let element = self.0(index);
        Some(if W == 8 { s.splat(element) } else { s.splat32(width::<W>().repeat(element) as u32) })
    }

    #[inline(always)]
    fn repeat<S: Simd>(self, s: S, index: usize, out: &mut Out) {
        fill_run(s, out, width::<W>().repeat(self.0(index)));
    }
}

/// Adjacent items of any size up to a vector.
#[derive(Clone, Copy)]
struct ShortRuns<'a> {
    bytes: &'a [u8],
    run: usize,
}

impl Items for ShortRuns<'_> {
    #[inline(always)]
    fn size(self) -> usize {
        self.run
    }

    #[inline(always)]
    fn step<S: Simd>(self) -> usize {
        self.run.min(S::BYTES)
    }

    #[inline(always)]
    fn vector<S: Simd>(self, s: S, index: usize) -> Option<S::Vector> {
        Some(s.load(self.bytes[index * self.run..].get(..S::BYTES)?))
    }

    #[inline(always)]
    fn repeat<S: Simd>(self, _: S, index: usize, out: &mut Out) {
        for copy in out.chunks_exact(self.run) {
            copy.copy_from(&self.bytes[index * self.run..][..self.run]);
        }
    }
}

pub(super) fn indices<S: Simd, const C: usize>(s: S, counts: &[u8], first: u64, out: &mut Out) {
    elements::<S, C>(s, counts, Elements::<_, C>(move |index| first + index as u64), out);
}

pub(super) fn runs<S: Simd, const C: usize>(
    s: S,
    counts: &[u8],
    bytes: &[u8],
    run: usize,
    out: &mut Out,
) {
    if crate::Width::of(run).is_some() {
        with_const!(W = run, [1, 2, 4, 8], {
            let elements = bytes.as_chunks::<W>().0;
            let element = move |index: usize| width::<W>().read(&elements[index]);
            self::elements::<S, C>(s, counts, Elements::<_, W>(element), out);
        });
    } else if run <= <S::Narrow as Simd>::BYTES {
        expand::<_, C>(s.narrow(), counts, ShortRuns { bytes, run }, out);
    } else if run <= STRIP * <S::Narrow as Simd>::BYTES {
        match run.div_ceil(<S::Narrow as Simd>::BYTES) {
            2 => expand_held::<_, C, 2>(s.narrow(), counts, bytes, run, out),
            3 => expand_held::<_, C, 3>(s.narrow(), counts, bytes, run, out),
            4 => expand_held::<_, C, 4>(s.narrow(), counts, bytes, run, out),
            5 | 6 => expand_held::<_, C, 6>(s.narrow(), counts, bytes, run, out),
            _ => expand_held::<_, C, STRIP>(s.narrow(), counts, bytes, run, out),
        }
    } else if run >= STRIP * S::BYTES
        && (run | bytes_to_align(out.as_ptr(), S::BYTES)).is_multiple_of(S::BYTES)
    {
        expand_in_strips::<S, C>(s, counts, bytes, run, out);
    } else {
        vectorize!(s, {
            let mut copies = out.chunks_exact(run);
            for (count, item) in values::<C>(counts).zip(bytes.chunks_exact(run)) {
                for copy in copies.by_ref().take(count as usize) {
                    copy_run(s, item, copy);
                }
            }
        });
    }
}

fn elements<S: Simd, const C: usize>(s: S, counts: &[u8], items: impl Items, out: &mut Out) {
    // A wide store nearly always straddles two cache lines, so it must replace several.
    if const { S::BLOCKS > 2 } && typical::<C>(counts, out) > S::BYTES {
        expand::<_, C>(s, counts, items, out);
    } else {
        expand::<_, C>(s.narrow(), counts, items, out);
    }
}

/// Runs of at least `N / 2` vectors and at most `N`, which are loaded once for all their copies.
fn expand_held<S: Simd, const C: usize, const N: usize>(
    s: S,
    counts: &[u8],
    bytes: &[u8],
    run: usize,
    out: &mut Out,
) {
    vectorize!(s, {
        let mut copies = out.chunks_exact(run);
        for (count, item) in values::<C>(counts).zip(bytes.chunks_exact(run)) {
            let held: [_; N] = vectors!(s, |i| s.load(&item[covering::<S, N>(run, i)..]));
            for copy in copies.by_ref().take(count as usize) {
                prefetch(s, copy.as_ptr(), N * S::BYTES);
                for i in 0..N {
                    s.store(held[i], &mut copy[covering::<S, N>(run, i)..]);
                }
            }
        }
    });
}

/// Long runs whose copies are all aligned alike: a strip is loaded once for several of them.
fn expand_in_strips<S: Simd, const C: usize>(
    s: S,
    counts: &[u8],
    bytes: &[u8],
    run: usize,
    out: &mut Out,
) {
    // More copies at a time are more streams than the prefetcher follows.
    let at_once = if s.foresees_short_runs() { 1 } else { 8 };
    vectorize!(s, {
        let mut rest = Target::over(out);
        for (count, item) in values::<C>(counts).zip(bytes.chunks_exact(run)) {
            for done in (0..count as usize).step_by(at_once) {
                let len = at_once.min(count as usize - done) * run;
                let mut copies = rest.take_front(len);
                overlapping!(first in run, by STRIP * S::BYTES, {
                    let strip = &item[first..][..STRIP * S::BYTES];
                    let strip: [_; STRIP] = vectors!(s, |i| s.load(&strip[i * S::BYTES..]));
                    let mut at = first;
                    while at < len {
                        s.store_all(Stores::Cached, strip, copies.bytes(at, STRIP * S::BYTES));
                        at += run;
                    }
                });
            }
        }
    });
}

/// The bytes that cover a typical item's copies: twice the mean, as for counts spread evenly.
fn typical<const C: usize>(counts: &[u8], out: &Out) -> usize {
    (2 * out.len()).div_ceil((counts.len() / C).max(1))
}

fn expand<S: Simd, const C: usize>(s: S, counts: &[u8], items: impl Items, out: &mut Out) {
    let typical = typical::<C>(counts, out);
    match typical.div_ceil(items.step::<S>()) {
        // A store that straddles two vectors costs double, and a block does that less often.
        _ if (items.size()..=BLOCK).contains(&typical) && S::BLOCKS > 1 => {
            expand_by::<S, C, 0>(s, counts, items, out)
        }
        0 | 1 => expand_by::<S, C, 1>(s, counts, items, out),
        2 => expand_by::<S, C, 2>(s, counts, items, out),
        _ => expand_by::<S, C, 4>(s, counts, items, out),
    }
}

/// Stores `VECTORS` vectors, or with none one block, for every item that they cover. The other
/// items take a slower path.
fn expand_by<S: Simd, const C: usize, const VECTORS: usize>(
    s: S,
    counts: &[u8],
    items: impl Items,
    out: &mut Out,
) {
    vectorize!(s, {
        let (items, len, mut target, mut at) = (items, out.len(), Target::over(out), 0);
        let (size, step) = (items.size(), items.step::<S>());
        let (covered, reach) = match VECTORS {
            0 => (step.min(BLOCK) / size, BLOCK),
            _ => (VECTORS * step / size, (VECTORS - 1) * step + S::BYTES),
        };
        let (groups, _) = counts.as_chunks::<C>().0.as_chunks::<GROUP>();
        let groups = if len < reach { &[] } else { groups };
        for (first, group) in (0..).step_by(GROUP).zip(groups) {
            if all_zero(s.narrow(), group.as_flattened()) {
                continue;
            }
            for (index, count) in (first..).zip(values::<C>(group.as_flattened())) {
                let fits = count <= covered as u64 && at <= len - reach;
                let bytes = count as usize * size;
                match if fits { items.vector(s, index) } else { None } {
                    Some(v) => {
                        let out = target.bytes(at, reach);
                        if VECTORS == 0 {
                            s.store_block(v, 0, out);
                        } else {
                            s.prefetch(out.as_ptr(), s.lead(PREFETCH_BYTES));
                        }
                        for i in 0..VECTORS {
                            s.store(v, &mut out[i * step..]);
                        }
                    }
                    None => expand_one(s, items, index, bytes, target.bytes(at, len - at)),
                }
                at += bytes;
            }
        }
        let done = groups.len() * GROUP;
        for (index, count) in
            (done..).zip(values::<C>(&counts[done * C..])).filter(|item| item.1 > 0)
        {
            expand_one(s, items, index, count as usize * size, target.bytes(at, len - at));
            at += count as usize * size;
        }
    });
}

/// Writes `len` bytes of one item, and perhaps some more.
#[cold]
#[inline(never)]
fn expand_one<S: Simd>(s: S, items: impl Items, index: usize, len: usize, out: &mut Out) {
    /// Longer outputs are worth aligning.
    const LONG: usize = 512;
    vectorize!(s, {
        let step = items.step::<S>();
        let reach = 3 * step + S::BYTES;
        match items.vector(s, index) {
            Some(v) if len < LONG && out.len() >= len + reach => {
                for at in (0..len).step_by(4 * step) {
                    for i in 0..4 {
                        s.store(v, &mut out[at..][..reach][i * step..]);
                    }
                }
            }
            // Items that are not elements are slow to copy exactly, so only the last few are.
            Some(v) if crate::Width::of(items.size()).is_none() && len > S::BYTES => {
                let exact = (len - S::BYTES) / step * step;
                for at in (0..exact).step_by(step) {
                    s.store(v, &mut out[at..]);
                }
                items.repeat(s, index, &mut out[exact..len]);
            }
            _ => items.repeat(s, index, &mut out[..len]),
        }
    });
}

#[inline(always)]
fn all_zero<S: Simd>(s: S, bytes: &[u8]) -> bool {
    assert!(bytes.len().is_multiple_of(S::BYTES), "a group of counts is not whole vectors");
    let mut union = s.splat(0);
    for chunk in bytes.chunks_exact(S::BYTES) {
        union = s.or(union, s.load(chunk));
    }
    s.is_zero(union)
}
