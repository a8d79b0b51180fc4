//! Takes pixels apart, and makes a plane of floats of each channel.

use super::{STRIP, stores_for, strips};
use crate::kernels::map::singles::{load, store, with_quiet_nans};
use crate::kernels::{prefetch, prefetch_output};
use crate::memory::UpTo;
use crate::vector::integers::Lanes;
use crate::vector::{Simd, each_position, picks, vectorize, vectors, with_const};
use crate::{Channel, Float, MAX_CHANNELS, MAX_VECTOR, Number, Out, Planes, Scratch, Stores};
use crate::{Transfer, Width};

pub(crate) fn to_planes<S: Simd>(s: S, transfer: Transfer<'_>, planes: Planes<'_>) {
    let Planes { float, channels, .. } = planes;
    if const { S::PERMUTES } && float != Float::F32 {
        return vectorize!(s, {
            let mut tables = [Table([[s.splat(0); 4]; 2]); MAX_CHANNELS];
            for (index, channel) in channels.iter().enumerate() {
                tables[index] = Table::new(s, float, channel);
            }
            each_channel(
                s,
                transfer,
                (planes, 2),
                #[inline(always)]
                |index| tables[index],
                #[inline(always)]
                |table, bytes, stores, out| table.convert(s, bytes, stores, out),
            );
        });
    }
    assert!(float == Float::F32, "16-bit planes without permutes");
    vectorize!(s, {
        each_channel(
            s,
            transfer,
            (planes, 4),
            #[inline(always)]
            |index| Scaling::new(s, &channels[index]),
            #[inline(always)]
            |scaling, bytes, stores, out| scaling.convert(s, Number::F32, bytes, stores, out),
        );
    });
}

/// Takes pixels apart, and calls `convert` on each group of each channel, with what `prepare` gives
/// for that channel. The planes' floats have `size` bytes.
#[inline(always)]
fn each_channel<S: Simd, C>(
    s: S,
    transfer: Transfer<'_>,
    (Planes { offsets, channels, pixel, len, .. }, size): (Planes<'_>, usize),
    prepare: impl Fn(usize) -> C,
    convert: impl Fn(&C, &[u8], Stores, &mut Out),
) {
    let (stores, last) = (stores_for::<S>(&transfer, offsets, len, size), len - S::BYTES);
    let mut scratch = Scratch::<{ MAX_CHANNELS * STRIP }>::UNINIT;
    let apart = scratch.zeroed(MAX_CHANNELS * STRIP);
    let reads = (UpTo { last, step: pixel }, pixel * S::BYTES);
    let writes = ((offsets, UpTo { last, step: size }), size * S::BYTES);
    each_position!(transfer, reads, writes, |source, target| {
        for (first, groups) in strips::<S>(len) {
            with_const!(N = pixel, [2, 3, 4], {
                for at in (0..groups).map(|group| group * S::BYTES) {
                    let pixels = &source.get(first + at)[..N * S::BYTES];
                    prefetch(s, pixels.as_ptr(), pixels.len());
                    for (i, v) in s.load_deinterleaved::<1, N>(pixels).into_iter().enumerate() {
                        s.store(v, Out::new(&mut apart[i * STRIP + at..]));
                    }
                }
            });
            for (index, channel) in channels.iter().enumerate() {
                let (prepared, mut plane) = (prepare(index), target.at(index));
                let bytes = &apart[channel.place * STRIP..][..STRIP];
                for at in (0..groups).map(|group| group * S::BYTES) {
                    convert(&prepared, &bytes[at..], stores, plane.get(first + at));
                }
            }
        }
    });
    s.fence(stores);
}

/// Converts a channel's bytes by arithmetic.
struct Scaling<S: Simd> {
    scale: S::Vector,
    bias: S::Vector,
    /// A byte is finite, so only a scale or a bias that is not can bring in a NaN.
    is_finite: bool,
    /// A plain cast needs no arithmetic.
    changes_nothing: bool,
}

impl<S: Simd> Scaling<S> {
    #[inline(always)]
    fn new(s: S, &Channel { scale, bias, .. }: &Channel) -> Self {
        let is_finite = scale.is_finite() && bias.is_finite();
        let changes_nothing = scale == 1.0 && bias.to_bits() == 0;
        Self { scale: s.splat_f32(scale), bias: s.splat_f32(bias), is_finite, changes_nothing }
    }

    #[inline(always)]
    fn convert(&self, s: S, to: Number, bytes: &[u8], stores: Stores, out: &mut Out) {
        let x = load(s, Number::Unsigned(Width::W1), true, bytes, None);
        let y = if self.changes_nothing {
            x
        } else {
            let y = vectors!(s, |i| s.add_f32(s.mul_f32(x[i], self.scale), self.bias));
            if self.is_finite { y } else { with_quiet_nans(s, y) }
        };
        store(s, to, Lanes::ToRound, y, stores, out);
    }
}

/// Converts a channel's bytes to 16-bit floats by looking them up, which takes a third of the
/// instructions. It holds the low bytes of all 256 results, and then their high bytes.
#[derive(Clone, Copy)]
struct Table<S: Simd>([[S::Vector; 4]; 2]);

impl<S: Simd> Table<S> {
    #[inline(always)]
    fn new(s: S, float: Float, channel: &Channel) -> Self {
        assert!(4 * S::BYTES == 256 && float.width() == Width::W2);
        let (scaling, mut table) = (Scaling::new(s, channel), [[s.splat(0); 4]; 2]);
        for quarter in 0..4 {
            let (bytes, mut floats) = (picks(|i| quarter * S::BYTES + i), [0; 2 * MAX_VECTOR]);
            scaling.convert(s, Number::Float(float), &bytes, Stores::Cached, Out::new(&mut floats));
            [table[0][quarter], table[1][quarter]] = s.load_deinterleaved::<1, 2>(&floats);
        }
        Self(table)
    }

    #[inline(always)]
    fn convert(&self, s: S, bytes: &[u8], stores: Stores, out: &mut Out) {
        let halves = vectors!(s, |half| s.look_up_in_four(self.0[half], s.load(bytes)));
        if stores == Stores::Cached {
            prefetch_output(s, out);
        }
        s.store_interleaved::<1, 2>(stores, halves, out);
    }
}
