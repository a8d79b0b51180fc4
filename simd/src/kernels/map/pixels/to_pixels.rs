//! Makes bytes of planes of floats, and interleaves them into pixels.
//!
//! Narrowing takes four vectors to make one, so it can take them from two or four planes, and
//! interleave those on the way. Their bytes of a pixel are a *unit*. For an RGB image that is
//! upscaled by 2, the planes `r g b R G B` become three rows of units `rg`, `bR` and `GB`.

use super::{STRIP, stores_for, strips, with_float};
use crate::kernels::map::singles::{FAR_AHEAD, load_floats};
use crate::kernels::prefetch::{PREFETCH_BYTES, prefetch_by, prefetch_output};
use crate::memory::{Reads, Strided, UpTo};
use crate::vector::integers::Lanes;
use crate::vector::{Simd, each_position, table, unrolled, vectorize, vectors, with_const};
use crate::{BLOCK, CACHE_LINE, Channel, Float, MAX_PLANES, Number, Out, Planes};
use crate::{Scratch, Source, Stores, Transfer};

/// With more planes, those a power of two apart could evict each other's half-read cache lines.
const MOST_PLANES_AT_ONCE: usize = 6;

pub(crate) fn to_pixels<S: Simd>(s: S, transfer: Transfer<'_>, planes: Planes<'_>) {
    assert!(planes.channels.iter().map(|channel| channel.place).eq(0..planes.pixel));
    if const { S::BLOCKS > 2 } && planes.len < S::BYTES {
        return to_pixels(s.narrow(), transfer, planes);
    }
    let index = Planes::PIXELS.iter().position(|&pixel| pixel == planes.pixel);
    with_const!(
        INDEX = index.expect("there is a kernel for the size"),
        [0, 1, 2, 3, 4, 5, 6, 7],
        {
            const PIXEL: usize = Planes::PIXELS[INDEX];
            // The most planes, of one, two or four, that divide a pixel.
            const UNIT: usize = 1 << (PIXEL | 4).trailing_zeros();
            with_float!(planes.float, {
                vectorize!(s, rows::<S, UNIT, { PIXEL / UNIT }>(s, FLOAT, transfer, planes))
            })
        }
    );
}

/// A pixel has `N` units of `U` bytes.
#[inline(always)]
fn rows<S: Simd, const U: usize, const N: usize>(
    s: S,
    from: Number,
    transfer: Transfer<'_>,
    Planes { offsets, channels, len, .. }: Planes<'_>,
) {
    s.align_spills();
    let (pixel, size, last) = (U * N, from.width().bytes(), len - S::BYTES);
    let stores = stores_for::<S>(&transfer, &[], len, pixel);
    let reads = ((UpTo { last, step: size }, &offsets[..pixel]), size * S::BYTES);
    let writes = (UpTo { last, step: pixel }, pixel * S::BYTES);
    // Adding zero changes only the sign of a zero, which a byte does not have.
    let adds = channels.iter().any(|channel| channel.bias != 0.0);
    let narrowing = |row: usize| Narrowing::<S, U>::new(s, from, row * U, channels);
    if const { N == 1 || !S::PERMUTES && U * N <= MOST_PLANES_AT_ONCE } {
        let mut rows = [narrowing(0); N];
        for row in 1..N {
            rows[row] = narrowing(row);
        }
        each_position!(transfer, reads, writes, |source, target| {
            macro_rules! convert {
                ($adds:literal) => {
                    for first in (0..len.div_ceil(S::BYTES)).map(|group| group * S::BYTES) {
                        let (planes, out) = (source.at(first), target.get(first));
                        unrolled!(part in U, {
                            let units = vectors!(s, |i| rows[i].units(s, planes, part, $adds));
                            store::<S, U, N>(s, stores, units, &mut out[part * N * S::BYTES..]);
                        });
                    }
                };
            }
            if adds { convert!(true) } else { convert!(false) }
        });
        return s.fence(stores);
    }

    let mut scratch = Scratch::<{ MAX_PLANES * STRIP }>::UNINIT;
    let staged = scratch.zeroed(pixel * STRIP);
    each_position!(transfer, reads, writes, |source, target| {
        for (first, groups) in strips::<S>(len) {
            for (row, out) in Out::new(staged).chunks_exact(U * STRIP).enumerate() {
                let row = narrowing(row);
                macro_rules! convert {
                    ($adds:literal) => {
                        for at in (0..groups).map(|group| group * S::BYTES) {
                            let (planes, out) = (source.at(first + at), &mut out[U * at..]);
                            unrolled!(part in U, {
                                let units = row.units(s, planes, part, $adds);
                                s.store(units, &mut out[part * S::BYTES..]);
                            });
                        }
                    };
                }
                if adds { convert!(true) } else { convert!(false) }
            }
            let starts = Strided { len: N, step: (U * STRIP) as isize };
            let within = UpTo { last: U * STRIP - S::BYTES, step: 1 };
            let rows = Source::new(staged).pieces(0, (within, starts), S::BYTES);
            for at in (0..groups).map(|group| group * S::BYTES) {
                for (part, out) in target.get(first + at).chunks_exact(N * S::BYTES).enumerate() {
                    let rows = rows.at(U * at + part * S::BYTES);
                    store::<S, U, N>(s, stores, vectors!(s, |i| s.load(rows.get(i))), out);
                }
            }
        }
    });
    s.fence(stores);
}

/// Converts `U` adjacent planes.
#[derive(Clone, Copy)]
struct Narrowing<S: Simd, const U: usize> {
    from: Number,
    first_plane: usize,
    scales: [S::Vector; U],
    biases: [S::Vector; U],
}

impl<S: Simd, const U: usize> Narrowing<S, U> {
    #[inline(always)]
    fn new(s: S, from: Number, first_plane: usize, channels: &[Channel]) -> Self {
        let channels = &channels[first_plane..][..U];
        let scales = vectors!(s, |i| s.splat_f32(channels[i].scale));
        Self { from, first_plane, scales, biases: vectors!(s, |i| s.splat_f32(channels[i].bias)) }
    }

    /// One of the `U` vectors of units that a group of pixels makes.
    #[inline(always)]
    fn units(&self, s: S, planes: Reads<'_, &[isize]>, part: usize, adds: bool) -> S::Vector {
        let planes = planes.part(self.first_plane, U);
        // The longer lead helps Zen 5, and costs Zen 3 a tenth.
        let ahead = s.lead(if S::BYTES == CACHE_LINE { FAR_AHEAD } else { PREFETCH_BYTES });
        // A group has as many parts as planes, so each part prefetches for one.
        let fetched = planes.get(part);
        prefetch_by(s, Some(ahead), fetched.as_ptr(), fetched.len());
        let floats = vectors!(s, |i| {
            let (plane, quarter) = (planes.get(i % U), (4 * part + i) / U);
            let x = load_floats(s, self.from, &plane[quarter * plane.len() / 4..]);
            let y = s.mul_f32(x, self.scales[i % U]);
            if adds { s.add_f32(y, self.biases[i % U]) } else { y }
        });
        // Each block now has four bytes of each plane in turn.
        let packed = s.pack_floats(false, Lanes::ToRound, floats);
        let picks =
            const { table!(|byte| byte % BLOCK / (4 * U) * 4 * U + byte % U * 4 + byte / U % 4) };
        let units = if U == 1 { packed } else { s.shuffle(packed, s.load(&picks)) };
        if U == 4 { units } else { s.zip_blocks(4 * U, units) }
    }
}

#[inline(always)]
fn store<S: Simd, const U: usize, const N: usize>(
    s: S,
    stores: Stores,
    rows: [S::Vector; N],
    out: &mut Out,
) {
    if stores == Stores::Cached {
        prefetch_output(s, &out[..N * S::BYTES]);
    }
    s.store_interleaved::<U, N>(stores, rows, out);
}
