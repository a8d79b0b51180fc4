//! Turns random words into integers in a range.
//!
//! Multiplying a fraction by the range moves its next digit into the high half of the product and
//! leaves the rest in the low half. These are plain loops, which the compiler vectorises well.

use super::{floats, width};
use crate::vector::{Simd, autovectorize, with_const};
use crate::{Float, Integers, Number, Out, PHILOX_BYTES, PHILOX_GROUP, Width};

pub(super) fn integers<S: Simd>(s: S, integers: Integers, words: &[u8], out: &mut Out) {
    let low = integers.low;
    match integers.number {
        Number::Bool | Number::Unsigned(_) | Number::Signed(_) => {
            with_const!(W = integers.number.width().bytes(), [1, 2, 4, 8], {
                digits::<S, W>(s, integers.range, words, out, move |digit| {
                    digit.wrapping_add(low as u64)
                })
            })
        }
        Number::Float(Float::F64) => digits::<S, 8>(s, integers.range, words, out, move |digit| {
            (low.wrapping_add(digit as i64) as f64).to_bits()
        }),
        // Neighbours are exact in an `f32` only up to 2^24, so the sum fits an `i32`.
        Number::Float(Float::F32) => digits::<S, 4>(s, integers.range, words, out, move |digit| {
            ((low as i32).wrapping_add(digit as i32) as f32).to_bits().into()
        }),
        Number::Float(half) => {
            const MOST_VALUES: usize = PHILOX_GROUP * 16;
            let values = PHILOX_GROUP * Integers::per_block(integers.range);
            let singles = &mut [0; 4 * MOST_VALUES][..4 * values];
            let as_singles = Integers { number: Number::Float(Float::F32), ..integers };
            for (words, out) in
                words.chunks(PHILOX_GROUP * PHILOX_BYTES).zip(out.chunks(2 * values))
            {
                self::integers(s, as_singles, words, Out::new(singles));
                floats::narrow(s, half, singles, out);
            }
        }
    }
}

/// Writes each digit as the `W` bytes that `encode` makes of it.
fn digits<S: Simd, const W: usize>(
    s: S,
    range: u64,
    words: &[u8],
    out: &mut Out,
    encode: impl Fn(u64) -> u64,
) {
    let per_block = Integers::per_block(range);
    if per_block < 4 {
        return with_const!(BYTES = PHILOX_BYTES / per_block, [8, 16], {
            for (draw, out) in words.as_chunks::<BYTES>().0.iter().zip(out.chunks_exact(W)) {
                width::<W>().write(encode(wide_digit(draw, range)), out);
            }
        });
    }
    let (bits, factor) = (range.trailing_zeros(), range as u32);
    with_const!(DIGITS = per_block / 4, [1, 2, 4], {
        if range.is_power_of_two() {
            let next = move |fraction: u32| (fraction >> (32 - bits), fraction.wrapping_shl(bits));
            word_digits::<S, W, DIGITS>(s, words, out, next, encode);
        } else {
            // The range is below 2^16, so half a word at a time keeps every product in 32 bits.
            let next = move |fraction: u32| {
                let low = (fraction & 0xffff) * factor;
                let high = (fraction >> 16) * factor + (low >> 16);
                (high >> 16, high << 16 | low & 0xffff)
            };
            word_digits::<S, W, DIGITS>(s, words, out, next, encode);
        }
    });
}

/// `next` splits a fraction into its first digit and the rest.
fn word_digits<S: Simd, const W: usize, const DIGITS: usize>(
    s: S,
    words: &[u8],
    out: &mut Out,
    next: impl Fn(u32) -> (u32, u32),
    encode: impl Fn(u64) -> u64,
) {
    autovectorize!(s, {
        for (word, out) in words.as_chunks().0.iter().zip(out.chunks_exact(DIGITS * W)) {
            // Small values share one store, which saves shuffling them into order.
            let (mut fraction, mut packed) = (u32::from_le_bytes(*word), 0u32);
            for (i, out) in out.chunks_exact(W).enumerate() {
                let digit;
                (digit, fraction) = next(fraction);
                let value = encode(digit.into());
                if DIGITS * W <= 4 {
                    packed |= (value as u32 & u32::MAX >> (32 - 8 * W.min(4))) << (8 * W * i);
                } else {
                    width::<W>().write(value, out);
                }
            }
            if let Some(all @ (Width::W1 | Width::W2 | Width::W4)) = Width::of(DIGITS * W) {
                all.write(packed.into(), out);
            }
        }
    });
}

/// The first digit of a fraction of two words or four, the first word on top.
#[inline(always)]
pub(crate) fn wide_digit(words: &[u8], range: u64) -> u64 {
    let times_range = |words| u128::from(Width::W8.read(words).rotate_left(32)) * u128::from(range);
    let carry = if words.len() > 8 { times_range(&words[8..]) >> 64 } else { 0 };
    ((times_range(words) + carry) >> 64) as u64
}
