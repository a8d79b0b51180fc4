//! Philox4x32-10, with one vector for each word of a block.

use crate::coefficients::{PHILOX_KEY_STEPS, PHILOX_MULTIPLIERS, PHILOX_ROUNDS};
use crate::vector::{Bits, Simd, vectorize};
use crate::{MAX_VECTOR, Out, PHILOX_BYTES};

type Key<S> = [<S as Bits>::Vector; 2];

/// The two halves of the key in each round.
#[inline(always)]
pub(crate) fn round_keys(key: u64) -> [[u32; 2]; PHILOX_ROUNDS] {
    let mut keys = [[key as u32, (key >> 32) as u32]; PHILOX_ROUNDS];
    for (round, key) in (0..).zip(&mut keys) {
        for (half, step) in key.iter_mut().zip(PHILOX_KEY_STEPS) {
            *half = half.wrapping_add(step.wrapping_mul(round));
        }
    }
    keys
}

pub(super) fn philox<S: Simd>(s: S, key: u64, counter: u64, words: &mut Out) {
    vectorize!(s, {
        let mut keys = [[s.splat(0); 2]; PHILOX_ROUNDS];
        for (vectors, [low, high]) in keys.iter_mut().zip(round_keys(key)) {
            *vectors = [s.splat32(low), s.splat32(high)];
        }
        // The first rounds are unrolled, as half of their words are the same for every block. The
        // others must stay a loop: unrolled, they are scheduled so that registers spill.
        let keys = (&[keys[0], keys[1]], core::hint::black_box(&keys[2..]));
        let low = s.add32(s.splat32(counter as u32), s.philox_offsets());
        let (mut counters, set_bytes) =
            ([low, s.splat32((counter >> 32) as u32)], S::BYTES / 4 * PHILOX_BYTES);
        let mut rest = words;
        macro_rules! in_flight {
            ($sets:literal) => {
                while rest.len() >= $sets * set_bytes {
                    write_sets::<S, $sets>(
                        s,
                        keys,
                        &mut counters,
                        Out::take_front(&mut rest, $sets * set_bytes),
                    );
                }
            };
        }
        // Each round waits on a multiply, so as many sets of blocks are in flight as the registers
        // allow: 16 of them for narrower vectors, and 32 for the widest.
        if const { S::BYTES == MAX_VECTOR } {
            in_flight!(4);
        } else {
            in_flight!(3);
        }
        in_flight!(2);
        in_flight!(1);
    });
}

#[inline(always)]
fn write_sets<S: Simd, const N: usize>(
    s: S,
    (first_keys, later_keys): (&[Key<S>; 2], &[Key<S>]),
    [low, high]: &mut [S::Vector; 2],
    out: &mut Out,
) {
    let mut sets = [[s.splat(0); 4]; N];
    for set in &mut sets {
        (set[0], set[1]) = (*low, *high);
        *low = s.add32(*low, s.splat32(S::BYTES as u32 / 4));
    }
    round(s, &mut sets, first_keys[0]);
    round(s, &mut sets, first_keys[1]);
    // A round swaps words around, which costs moves between registers unless a second one follows.
    for &[first, second] in later_keys.as_chunks().0 {
        round(s, &mut sets, first);
        round(s, &mut sets, second);
    }
    for (i, set) in sets.into_iter().enumerate() {
        s.philox_store(set, &mut out[i * S::BYTES / 4 * PHILOX_BYTES..]);
    }
}

#[inline(always)]
fn round<S: Simd, const N: usize>(s: S, sets: &mut [[S::Vector; 4]; N], key: Key<S>) {
    for set in sets {
        let [high0, low0] = s.philox_multiply(set[0], PHILOX_MULTIPLIERS[0]);
        let [high2, low2] = s.philox_multiply(set[2], PHILOX_MULTIPLIERS[1]);
        *set =
            [s.xor(high2, s.xor(set[1], key[0])), low2, s.xor(high0, s.xor(set[3], key[1])), low0];
    }
}
