//! Makes bytes of planes of floats, and interleaves them into pixels.
//!
//! Many planes take two rounds. For an RGB image that is upscaled by 2, the planes `r g b R G B` first
//! become the three rows `rR..`, `gG..` and `bB..`, and those become `rgbRGB..`.

use super::{STRIP, stores_for, strips, with_float};
use crate::kernels::map::singles::{FAR_AHEAD, load};
use crate::kernels::{PREFETCH_BYTES, prefetch_output};
use crate::memory::{Reads, Strided, UpTo, Writes};
use crate::vector::integers::Lanes;
use crate::vector::{Simd, each_position, vectorize, vectors, with_const};
use crate::{CACHE_LINE, Channel, Float, MAX_PLANES, Number, Out, Planes};
use crate::{Scratch, Source, Stores, Transfer};

/// As from [`strips`].
type Strip = (usize, usize);

pub(crate) fn to_pixels<S: Simd>(s: S, transfer: Transfer<'_>, planes: Planes<'_>) {
    let Planes { float, offsets, channels, pixel, len } = planes;
    assert!(channels.iter().map(|channel| channel.place).eq(0..pixel));
    let (first_ways, last_ways) = Planes::rounds(pixel).expect("too many planes");
    let stores = stores_for::<S>(&transfer, &[], len, pixel);
    let mut scratch = Scratch::<{ 2 * MAX_PLANES * STRIP }>::UNINIT;
    let rounds = if first_ways > 1 { 2 } else { 1 };
    let (apart, halfway) = scratch.zeroed(rounds * pixel * STRIP).split_at_mut(pixel * STRIP);
    with_float!(s, float, {
        let (size, last) = (FLOAT.width().bytes(), len - S::BYTES);
        let reads = ((offsets, UpTo { last, step: size }), size * S::BYTES);
        let writes = (UpTo { last, step: pixel }, pixel * S::BYTES);
        each_position!(transfer, reads, writes, |source, target| {
            for strip in strips::<S>(len) {
                for (index, channel) in channels.iter().enumerate() {
                    let bytes = Out::new(&mut apart[index * STRIP..][..STRIP]);
                    convert(s, FLOAT, source.at(index), channel, strip, bytes);
                }
                if first_ways > 1 {
                    with_const!(N = first_ways, [2, 3, 4], {
                        first_round::<S, N>(s, apart, last_ways, strip, halfway)
                    });
                }
                let rows: &[u8] = if first_ways > 1 { halfway } else { apart };
                with_const!(N = last_ways, [2, 3, 4], {
                    last_round::<S, N>(s, rows, first_ways, strip, stores, &mut target)
                });
            }
        });
        s.fence(stores);
    });
}

#[inline(always)]
fn convert<S: Simd>(
    s: S,
    from: Number,
    plane: Reads<'_, UpTo>,
    channel: &Channel,
    (first, groups): Strip,
    out: &mut Out,
) {
    let (scale, bias) = (s.splat_f32(channel.scale), s.splat_f32(channel.bias));
    // The longer lead helps Zen 5, and costs Zen 3 a tenth.
    let ahead = s.lead(if S::BYTES == CACHE_LINE { FAR_AHEAD } else { PREFETCH_BYTES });
    for at in (0..groups).map(|group| group * S::BYTES) {
        let x = load(s, from, true, plane.get(first + at), Some(ahead));
        // Adding zero changes only the sign of a zero, which a byte does not have.
        let y = match channel.bias == 0.0 {
            true => vectors!(s, |i| s.mul_f32(x[i], scale)),
            false => vectors!(s, |i| s.add_f32(s.mul_f32(x[i], scale), bias)),
        };
        s.store(s.floats_to_bytes(false, Lanes::ToRound, y), &mut out[at..]);
    }
}

/// Makes `count` rows, each of `N` planes that are `count` apart.
#[inline(always)]
fn first_round<S: Simd, const N: usize>(
    s: S,
    planes: &[u8],
    count: usize,
    (_, groups): Strip,
    rows: &mut [u8],
) {
    for (row, out) in Out::new(rows).chunks_exact(N * STRIP).enumerate() {
        for at in (0..groups).map(|group| group * S::BYTES) {
            let loaded = vectors!(s, |i| s.load(&planes[(row + i * count) * STRIP + at..]));
            s.store_interleaved::<1, N>(Stores::Cached, loaded, &mut out[N * at..]);
        }
    }
}

/// Interleaves `N` rows that have `depth` bytes for each pixel.
#[inline(always)]
fn last_round<S: Simd, const N: usize>(
    s: S,
    rows: &[u8],
    depth: usize,
    (first, groups): Strip,
    stores: Stores,
    pixels: &mut Writes<'_, UpTo>,
) {
    let starts = Strided { len: N, step: (depth * STRIP) as isize };
    let within = UpTo { last: depth * STRIP - S::BYTES, step: 1 };
    let rows = Source::new(rows).pieces(0, (within, starts), S::BYTES);
    for at in (0..groups).map(|group| group * S::BYTES) {
        for (part, out) in pixels.get(first + at).chunks_exact(N * S::BYTES).enumerate() {
            if stores == Stores::Cached {
                prefetch_output(s, out);
            }
            let rows = rows.at(at * depth + part * S::BYTES);
            s.store_interleaved::<1, N>(stores, vectors!(s, |i| s.load(rows.get(i))), out);
        }
    }
}
