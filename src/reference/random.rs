//! The definition of the random streams, one element at a time.

use std::{f32::consts as single, f64::consts as double};

use half::{bf16, f16};
use laneops_simd::coefficients::*;
use laneops_simd::{Draw, Float, Integers, Number};

use super::{for_each_index, set};
use crate::generator::Generator;
use crate::tensor::Output;

pub(crate) fn random(draw: &Draw, generator: &Generator, mut out: Output<'_>) {
    let mut next = 0;
    for_each_index(&out.layout.sizes, |index| {
        set(&mut out, index, element(draw, generator, next));
        next += 1;
    });
}

fn philox(mut counter: [u32; 4], mut key: [u32; 2]) -> [u32; 4] {
    for _ in 0..PHILOX_ROUNDS {
        let first = u64::from(counter[0]) * u64::from(PHILOX_MULTIPLIERS[0]);
        let second = u64::from(counter[2]) * u64::from(PHILOX_MULTIPLIERS[1]);
        counter = [
            (second >> 32) as u32 ^ counter[1] ^ key[0],
            second as u32,
            (first >> 32) as u32 ^ counter[3] ^ key[1],
            first as u32,
        ];
        key = [key[0].wrapping_add(PHILOX_KEY_STEPS[0]), key[1].wrapping_add(PHILOX_KEY_STEPS[1])];
    }
    counter
}

/// Words `index * len..` of the stream, `len` of them, as one number with the first on top.
fn words(generator: &Generator, index: u64, len: u64) -> u128 {
    let (block, seed) = (generator.offset().wrapping_add(index * len / 4), generator.seed());
    let words =
        philox([block as u32, (block >> 32) as u32, 0, 0], [seed as u32, (seed >> 32) as u32]);
    let wanted = &words[(index * len % 4) as usize..][..len as usize];
    wanted.iter().fold(0, |number, &word| number << 32 | u128::from(word))
}

fn element(draw: &Draw, generator: &Generator, index: u64) -> u64 {
    match *draw {
        Draw::Uniform(Float::F64) => {
            ((words(generator, index, 2) % (1 << 53)) as f64 / (1u64 << 53) as f64).to_bits()
        }
        Draw::Uniform(float) => {
            let steps = 1 << float.precision();
            encode((words(generator, index, 1) as u32 % steps) as f32 / steps as f32, float)
        }
        Draw::Normal(Float::F64) => {
            let pair = words(generator, index / 2, 4);
            normal_f64((pair >> 64) as u64, pair as u64)[index as usize % 2].to_bits()
        }
        Draw::Normal(float) => {
            let pair = words(generator, index / 2, 2);
            encode(normal_f32((pair >> 32) as u32, pair as u32)[index as usize % 2], float)
        }
        Draw::Integers(Integers { low, range, number }) => {
            let value = low.wrapping_add_unsigned(digit(generator, index, range.into()));
            match number {
                Number::Integer(_) => value as u64,
                Number::Float(Float::F64) => (value as f64).to_bits(),
                Number::Float(float) => encode(value as f32, float),
            }
        }
    }
}

fn encode(value: f32, float: Float) -> u64 {
    match float {
        Float::F16 => f16::from_f32(value).to_bits().into(),
        Float::Bf16 => bf16::from_f32(value).to_bits().into(),
        _ => value.to_bits().into(),
    }
}

/// Reads some words as a fraction, and takes one of its digits in base `range`.
fn digit(generator: &Generator, index: u64, range: u128) -> u64 {
    let fair = |digits: u32, bits: u32| {
        range.checked_pow(digits).is_some_and(|values| {
            values <= 1 << (bits - 16) || (1u128 << bits).is_multiple_of(values)
        })
    };
    if let Some(digits) = [4, 2, 1].into_iter().find(|&digits| fair(digits, 32)) {
        let word = words(generator, index / u64::from(digits), 1);
        (((word * range.pow((index % u64::from(digits)) as u32 + 1)) >> 32) % range) as u64
    } else if fair(1, 64) {
        ((words(generator, index, 2) * range) >> 64) as u64
    } else {
        let fraction = words(generator, index, 4);
        (((fraction >> 64) * range + ((u128::from(fraction as u64) * range) >> 64)) >> 64) as u64
    }
}

fn polynomial<F>(coefficients: &[F], x: F) -> F
where
    F: Copy + std::ops::Mul<Output = F> + std::ops::Add<Output = F>,
{
    coefficients[1..].iter().fold(coefficients[0], |sum, &coefficient| sum * x + coefficient)
}

fn normal_f32(radius: u32, angle: u32) -> [f32; 2] {
    let (mut m, mut exponent) = ((f64::from(radius) + 0.5) as f32 / 4_294_967_296.0, 0.0);
    while m < single::FRAC_1_SQRT_2 {
        (m, exponent) = (m * 2.0, exponent - 1.0);
    }
    let r = (polynomial(&LOG_F32, m - 1.0) * (m - 1.0) + exponent * (-2.0 * single::LN_2)).sqrt();
    let half_turns = (u64::from(angle) + (1 << 30)) >> 31;
    let x = (i64::from(angle) - (half_turns << 31) as i64) as f32 / 2_147_483_648.0;
    let r = if half_turns == 1 { -r } else { r };
    [r * polynomial(&COS_F32, x * x), r * (polynomial(&SIN_F32, x * x) * x)]
}

fn normal_f64(radius: u64, angle: u64) -> [f64; 2] {
    let (mut m, mut exponent) = ((2 * u128::from(radius) + 1) as f64 / (1u128 << 65) as f64, 0.0);
    while m < double::FRAC_1_SQRT_2 {
        (m, exponent) = (m * 2.0, exponent - 1.0);
    }
    let s = (m - 1.0) / (m + 1.0);
    let r = (polynomial(&LOG_F64, s * s) * s + exponent * (-2.0 * double::LN_2)).sqrt();
    let (top, half_turn) = ((angle >> 11) as i64, 1 << 52);
    let half_turns = (top + half_turn / 2) / half_turn;
    let x = (top - half_turns * half_turn) as f64 / half_turn as f64;
    let r = if half_turns == 1 { -r } else { r };
    [r * polynomial(&COS_F64, x * x), r * (polynomial(&SIN_F64, x * x) * x)]
}

#[cfg(test)]
mod tests {
    use super::*;

    /// From Random123's `kat_vectors`.
    #[test]
    fn philox_gives_the_known_answers() {
        assert_eq!(philox([0; 4], [0; 2]), [0x6627e8d5, 0xe169c58d, 0xbc57ac4c, 0x9b00dbd8]);
        assert_eq!(philox([!0; 4], [!0; 2]), [0x408f276d, 0x41c83b0e, 0xa20bc7c6, 0x6d5451fd]);
        assert_eq!(
            philox([0x243f6a88, 0x85a308d3, 0x13198a2e, 0x03707344], [0xa4093822, 0x299f31d0]),
            [0xd16cfe09, 0x94fdcceb, 0x5001e420, 0x24126ea1]
        );
    }

    /// Words at both ends and around every power of two, which no seed would turn up.
    fn edge_words() -> impl Iterator<Item = u32> + Clone {
        let near_powers = (0..32).flat_map(|bit| [(1 << bit) - 1, 1 << bit, 3 << bit]);
        near_powers
            .chain((0..300).map(|i: u32| i.wrapping_mul(0x9e37_79b9)))
            .flat_map(|word| [word, !word])
    }

    #[test]
    fn normals_are_accurate_at_the_edges() {
        let unit = |word: u32| (f64::from(word) + 0.5) / 4_294_967_296.0;
        for (radius, angle) in
            edge_words().flat_map(|radius| edge_words().map(move |angle| (radius, angle)))
        {
            let (r, (sin, cos)) =
                ((-2.0 * unit(radius).ln()).sqrt(), (double::TAU * unit(angle)).sin_cos());
            let tolerance = if r < 0.01 { 4e-4 } else { 1e-5 };
            for (value, exact) in normal_f32(radius, angle).into_iter().zip([r * cos, r * sin]) {
                assert!(
                    (f64::from(value) - exact).abs() <= tolerance,
                    "{radius:#x} {angle:#x}: {value} for {exact}"
                );
            }
        }
    }
}
