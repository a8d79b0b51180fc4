//! Philox4x32-10, with one vector for each word of a block.

use crate::BLOCK_BYTES;
use crate::coefficients::{PHILOX_KEY_STEPS, PHILOX_MULTIPLIERS, PHILOX_ROUNDS};
use crate::vector::{Simd, vectorize, vectors};

/// Each round waits on a multiply, so as many sets of blocks are in flight as 16 registers hold.
const IN_FLIGHT: usize = 3;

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

pub(super) fn philox<S: Simd>(s: S, key: u64, counter: u64, words: &mut [u8]) {
    vectorize!(s, {
        let keys = round_keys(key);
        let keys = [
            vectors!(s, |round| s.splat32(keys[round][0])),
            vectors!(s, |round| s.splat32(keys[round][1])),
        ];
        let low = s.add32(s.splat32(counter as u32), s.philox_offsets());
        let (mut counters, set_bytes) =
            ([low, s.splat32((counter >> 32) as u32)], S::PHILOX_BLOCKS * BLOCK_BYTES);
        let mut chunks = words.chunks_exact_mut(IN_FLIGHT * set_bytes);
        for out in &mut chunks {
            write_sets::<S, IN_FLIGHT>(s, &keys, &mut counters, out);
        }
        for out in chunks.into_remainder().chunks_exact_mut(set_bytes) {
            write_sets::<S, 1>(s, &keys, &mut counters, out);
        }
    });
}

#[inline(always)]
fn write_sets<S: Simd, const N: usize>(
    s: S,
    [low_keys, high_keys]: &[[S::Vector; PHILOX_ROUNDS]; 2],
    [low, high]: &mut [S::Vector; 2],
    out: &mut [u8],
) {
    let mut sets = [[s.splat(0); 4]; N];
    for set in &mut sets {
        (set[0], set[1]) = (*low, *high);
        *low = s.add32(*low, s.splat32(S::PHILOX_BLOCKS as u32));
    }
    // Spelled out, because the compiler would not unroll a loop this large.
    macro_rules! round {
        ($($round:literal)+) => {$(
            for set in &mut sets {
                let [high0, low0] = s.philox_multiply(set[0], PHILOX_MULTIPLIERS[0]);
                let [high2, low2] = s.philox_multiply(set[2], PHILOX_MULTIPLIERS[1]);
                *set = [
                    s.xor(high2, s.xor(set[1], low_keys[$round])),
                    low2,
                    s.xor(high0, s.xor(set[3], high_keys[$round])),
                    low0,
                ];
            }
        )+};
    }
    round!(0 1 2 3 4 5 6 7 8 9);
    for (i, set) in sets.into_iter().enumerate() {
        s.philox_store(set, &mut out[i * S::PHILOX_BLOCKS * BLOCK_BYTES..]);
    }
}
