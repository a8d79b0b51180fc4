//! Repeats each item by its own count.
//!
//! A loop per count mispredicts nearly every exit. So each item is stored a fixed number of times
//! whatever its count, enough for a typical one, and the next item overwrites the excess.

use super::copy::copy_run;
use super::fill::fill_run;
use super::{PREFETCH_BYTES, bytes_to_align, overlapping, width};
use crate::vector::{Simd, vectorize, vectors, with_const};
use crate::{LANE, Stores, Tally, Target};

/// Zero counts are skipped this many at a time.
const GROUP: usize = 8;

/// The vectors of a long run that are held in registers.
const STRIP: usize = 8;

pub(super) fn tally<S: Simd, const C: usize>(s: S, counts: &[u8]) -> Tally {
    vectorize!(s, {
        let (mut sums, mut unions) = (s.splat(0), s.splat(0));
        let chunks = counts.chunks_exact(S::BYTES);
        let tail = chunks.remainder();
        for chunk in chunks {
            let v = s.load(chunk);
            unions = s.or(unions, v);
            let pairs = s.add64(s.and(v, s.splat(u32::MAX.into())), s.shr64::<32>(v));
            sums = s.add64(sums, if C == 4 { pairs } else { v });
        }
        let (mut sum_lanes, mut union_lanes) = ([0u64; 4], [0; 32]);
        s.store(sums, bytemuck::cast_slice_mut(&mut sum_lanes));
        s.store(unions, &mut union_lanes);
        let sum = sum_lanes.into_iter().chain(values::<C>(tail)).fold(0, u64::wrapping_add);
        let union = values::<C>(&union_lanes).chain(values::<C>(tail)).fold(0, |a, b| a | b);
        Tally { sum, union }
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
    fn repeat<S: Simd>(self, s: S, index: usize, out: &mut [u8]);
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
    fn repeat<S: Simd>(self, s: S, index: usize, out: &mut [u8]) {
        fill_run(s, out, width::<W>().repeat(self.0(index)), Stores::Cached);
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
    fn repeat<S: Simd>(self, _: S, index: usize, out: &mut [u8]) {
        if let Some(first) = out.get_mut(..self.run) {
            first.copy_from_slice(&self.bytes[index * self.run..][..self.run]);
        }
        let mut done = self.run;
        while done < out.len() {
            let more = done.min(out.len() - done);
            out.copy_within(..more, done);
            done += more;
        }
    }
}

pub(super) fn indices<S: Simd, const C: usize>(s: S, counts: &[u8], first: u64, out: &mut [u8]) {
    expand::<S, C>(s, counts, Elements::<_, C>(move |index| first + index as u64), out);
}

pub(super) fn runs<S: Simd, const C: usize>(
    s: S,
    counts: &[u8],
    bytes: &[u8],
    run: usize,
    out: &mut [u8],
) {
    if crate::Width::of(run).is_some() {
        with_const!(W = run, [1, 2, 4, 8], {
            let elements = bytes.as_chunks::<W>().0;
            let element = move |index: usize| width::<W>().read(&elements[index]);
            expand::<S, C>(s, counts, Elements::<_, W>(element), out);
        });
    } else if run <= S::BYTES {
        expand::<S, C>(s, counts, ShortRuns { bytes, run }, out);
    } else if run >= STRIP * S::BYTES
        && (run | bytes_to_align(out, S::BYTES)).is_multiple_of(S::BYTES)
    {
        expand_in_strips::<S, C>(s, counts, bytes, run, out);
    } else {
        vectorize!(s, {
            let mut copies = out.chunks_exact_mut(run);
            for (count, item) in values::<C>(counts).zip(bytes.chunks_exact(run)) {
                for copy in copies.by_ref().take(count as usize) {
                    copy_run(s, item, copy);
                }
            }
        });
    }
}

/// Long runs whose copies are all aligned alike: a strip is loaded once for several of them.
fn expand_in_strips<S: Simd, const C: usize>(
    s: S,
    counts: &[u8],
    bytes: &[u8],
    run: usize,
    out: &mut [u8],
) {
    /// More copies at a time are more streams than the prefetcher follows.
    const COPIES: usize = 8;
    vectorize!(s, {
        let mut rest = Target::new(out);
        for (count, item) in values::<C>(counts).zip(bytes.chunks_exact(run)) {
            for done in (0..count as usize).step_by(COPIES) {
                let len = COPIES.min(count as usize - done) * run;
                let mut copies = rest.take_front(len);
                overlapping!(first in run, by STRIP * S::BYTES, {
                    let strip = &item[first..][..STRIP * S::BYTES];
                    let strip: [_; STRIP] = vectors!(s, |i| s.load(&strip[i * S::BYTES..]));
                    let mut at = first;
                    while at < len {
                        s.store_all(strip, copies.bytes(at, STRIP * S::BYTES));
                        at += run;
                    }
                });
            }
        }
    });
}

fn expand<S: Simd, const C: usize>(s: S, counts: &[u8], items: impl Items, out: &mut [u8]) {
    // Twice the mean covers counts that are spread evenly.
    let typical = (2 * out.len()).div_ceil((counts.len() / C).max(1));
    match typical.div_ceil(items.step::<S>()) {
        // A store that straddles two vectors costs double, and a lane does that less often.
        _ if (items.size()..=LANE).contains(&typical) && S::LANES > 1 => {
            expand_by::<S, C, 0>(s, counts, items, out)
        }
        0 | 1 => expand_by::<S, C, 1>(s, counts, items, out),
        2 => expand_by::<S, C, 2>(s, counts, items, out),
        _ => expand_by::<S, C, 4>(s, counts, items, out),
    }
}

/// Stores `VECTORS` vectors, or with none one lane, for every item that they cover. The other items
/// take a slower path.
fn expand_by<S: Simd, const C: usize, const VECTORS: usize>(
    s: S,
    counts: &[u8],
    items: impl Items,
    out: &mut [u8],
) {
    vectorize!(s, {
        let (items, len, mut target, mut at) = (items, out.len(), Target::new(out), 0);
        let (size, step) = (items.size(), items.step::<S>());
        let (covered, reach) = match VECTORS {
            0 => (step.min(LANE) / size, LANE),
            _ => (VECTORS * step / size, (VECTORS - 1) * step + S::BYTES),
        };
        let (groups, _) = counts.as_chunks::<C>().0.as_chunks::<GROUP>();
        let groups = if len < reach { &[] } else { groups };
        for (first, group) in (0..).step_by(GROUP).zip(groups) {
            if all_zero(s, group.as_flattened()) {
                continue;
            }
            for (index, count) in (first..).zip(values::<C>(group.as_flattened())) {
                let fits = count <= covered as u64 && at <= len - reach;
                let bytes = count as usize * size;
                match if fits { items.vector(s, index) } else { None } {
                    Some(v) => {
                        let out = target.bytes(at, reach);
                        if VECTORS == 0 {
                            s.store_lane(v, 0, out);
                        } else {
                            s.prefetch(out, PREFETCH_BYTES);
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
        for (index, count) in (done..).zip(values::<C>(&counts[done * C..])) {
            expand_one(s, items, index, count as usize * size, target.bytes(at, len - at));
            at += count as usize * size;
        }
    });
}

/// Writes `len` bytes of one item, and perhaps some more.
#[cold]
#[inline(never)]
fn expand_one<S: Simd>(s: S, items: impl Items, index: usize, len: usize, out: &mut [u8]) {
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
            _ => items.repeat(s, index, &mut out[..len]),
        }
    });
}

#[inline(always)]
fn all_zero<S: Simd>(s: S, bytes: &[u8]) -> bool {
    let mut union = s.splat(0);
    for chunk in bytes.chunks_exact(S::BYTES) {
        union = s.or(union, s.load(chunk));
    }
    s.is_zero(union)
}
