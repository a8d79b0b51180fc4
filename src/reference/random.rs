//! The definition of the random streams, one element at a time.

use std::ops::Range;
use std::{f32::consts as single, f64::consts as double};

use half::{bf16, f16};
use laneops_simd::coefficients::*;
use laneops_simd::{Affine, Distribution, Draw, Float, Integers, Number};

use super::casts::Value;
use super::{for_each_index, get_broadcast, set};
use crate::generator::Generator;
use crate::tensor::{Input, Output};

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
        Draw::Floats(distribution, Float::F64, affine) => {
            let (own, pair) = (words(generator, index, 2) as u64, words(generator, index / 2, 4));
            let x = match distribution {
                Distribution::Uniform => (own % (1 << 53)) as f64 / (1u64 << 53) as f64,
                Distribution::Normal => {
                    normal_f64((pair >> 64) as u64, pair as u64)[index as usize % 2]
                }
                Distribution::Exponential => minus_two_log_f64(own) / 2.0,
            };
            affine
                .map_or(x, |Affine { scale, bias, least, most }| {
                    (x * scale + bias).clamp(least, most) + 0.0
                })
                .to_bits()
        }
        Draw::Floats(distribution, float, affine) => {
            let (own, steps) = (words(generator, index, 1) as u32, 1 << float.precision());
            let x = match distribution {
                Distribution::Uniform => (own % steps) as f32 / steps as f32,
                Distribution::Normal => {
                    let pair = words(generator, index / 2, 2);
                    normal_f32((pair >> 32) as u32, pair as u32)[index as usize % 2]
                }
                Distribution::Exponential => minus_two_log_f32(own) / 2.0,
            };
            let moved = |Affine { scale, bias, least, most }| {
                (x * scale as f32 + bias as f32).clamp(least as f32, most as f32) + 0.0
            };
            encode(affine.map_or(x, moved), float)
        }
        Draw::Integers(Integers { low, range, number }) => {
            let value = low.wrapping_add_unsigned(digit(generator, index, range.into()));
            match number {
                Number::Bool | Number::Unsigned(_) | Number::Signed(_) => value as u64,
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

fn minus_two_log_f32(word: u32) -> f32 {
    let (mut m, mut exponent) = ((f64::from(word) + 0.5) as f32 / 4_294_967_296.0, 0.0);
    while m < single::FRAC_1_SQRT_2 {
        (m, exponent) = (m * 2.0, exponent - 1.0);
    }
    polynomial(&LOG_F32, m - 1.0) * (m - 1.0) + exponent * (-2.0 * single::LN_2)
}

fn normal_f32(radius: u32, angle: u32) -> [f32; 2] {
    let r = minus_two_log_f32(radius).sqrt();
    let half_turns = (u64::from(angle) + (1 << 30)) >> 31;
    let x = (i64::from(angle) - (half_turns << 31) as i64) as f32 / 2_147_483_648.0;
    let r = if half_turns == 1 { -r } else { r };
    [r * polynomial(&COS_F32, x * x), r * (polynomial(&SIN_F32, x * x) * x)]
}

fn minus_two_log_f64(draw: u64) -> f64 {
    let (mut m, mut exponent) = ((2 * u128::from(draw) + 1) as f64 / (1u128 << 65) as f64, 0.0);
    while m < double::FRAC_1_SQRT_2 {
        (m, exponent) = (m * 2.0, exponent - 1.0);
    }
    let s = (m - 1.0) / (m + 1.0);
    polynomial(&LOG_F64, s * s) * s + exponent * (-2.0 * double::LN_2)
}

fn normal_f64(radius: u64, angle: u64) -> [f64; 2] {
    let r = minus_two_log_f64(radius).sqrt();
    let (top, half_turn) = ((angle >> 11) as i64, 1 << 52);
    let half_turns = (top + half_turn / 2) / half_turn;
    let x = (top - half_turns * half_turn) as f64 / half_turn as f64;
    let r = if half_turns == 1 { -r } else { r };
    [r * polynomial(&COS_F64, x * x), r * (polynomial(&SIN_F64, x * x) * x)]
}

/// The index for one `row` of weights, by uniform number `draw` of `generator`, if the row is
/// valid.
pub(crate) fn multinomial(
    weights: Input<'_>,
    row: usize,
    generator: &Generator,
    draw: usize,
) -> Option<usize> {
    let (dtype, len) = (weights.layout.dtype, *weights.layout.sizes.last()?);
    let single = |index| {
        f32::from_bits(
            Value::of(dtype, get_broadcast(weights, &[row, index])).cast(crate::DType::F32) as u32,
        )
    };
    (0..len)
        .all(|index| single(index).is_finite() && single(index).to_bits() <= 1 << 31)
        .then_some(())?;
    let members = |segment: &Range<usize>, lane| segment.clone().skip(lane).step_by(16);
    let exact = |segment: &_, lane| members(segment, lane).map(single).map(f64::from).sum::<f64>();
    let lanes = |segment: &_| -> [f64; 16] {
        let sums: [f32; 16] = std::array::from_fn(|lane| members(segment, lane).map(single).sum());
        let overflows = sums.contains(&f32::INFINITY);
        std::array::from_fn(|lane| if overflows { exact(segment, lane) } else { sums[lane].into() })
    };
    /// The sum of every `spacing`th lane, from `lane` on.
    fn folded(lanes: &[f64; 16], lane: usize, spacing: usize) -> f64 {
        match spacing {
            16 => lanes[lane],
            _ => folded(lanes, lane, 2 * spacing) + folded(lanes, lane + spacing, 2 * spacing),
        }
    }
    fn cut(range: Range<usize>, size: usize) -> impl Iterator<Item = Range<usize>> + Clone {
        range.clone().step_by(size).map(move |start| start..range.end.min(start + size))
    }
    let uniform = Draw::Floats(Distribution::Uniform, Float::F64, None);
    let (mut range, mut unit) = (0..len, f64::from_bits(element(&uniform, generator, draw as u64)));
    if len <= 64 {
        let weights = range.map(|index| (index, f64::from(single(index))));
        return Some(pick(weights.clone(), unit * weights.map(|weight| weight.1).sum::<f64>())?.0);
    }
    while range.len() > 512 {
        let sum = |part| cut(part, 512).map(|segment| folded(&lanes(&segment), 0, 1)).sum::<f64>();
        let parts = cut(range.clone(), range.len().div_ceil(256).next_multiple_of(512));
        let total = parts.clone().fold(0.0, |total, part| total + sum(part));
        let (part, rest) = pick(parts.map(|part| (part.clone(), sum(part))), unit * total)?;
        (range, unit) = (part.clone(), rest / sum(part));
    }
    let lanes = lanes(&range);
    let (mut lane, mut goal) = (0, unit * folded(&lanes, 0, 1));
    for spacing in [1, 2, 4, 8] {
        let halves = [lane, lane + spacing].map(|lane| (lane, folded(&lanes, lane, 2 * spacing)));
        (lane, goal) = pick(halves.into_iter(), goal)?;
    }
    let weights = members(&range, lane).map(|index| (index, single(index).into()));
    Some(pick(weights, goal / lanes[lane] * exact(&range, lane))?.0)
}

/// The last positive part whose predecessors add up to at most `goal`, and what is left of that.
fn pick<T>(parts: impl Iterator<Item = (T, f64)>, goal: f64) -> Option<(T, f64)> {
    let (mut before, mut chosen) = (0.0, None);
    for (index, part) in parts {
        if part > 0.0 && before <= goal {
            chosen = Some((index, goal - before));
        }
        before += part;
    }
    chosen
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
