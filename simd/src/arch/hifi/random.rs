//! Philox and the distributions. `f32` runs on the vector unit; `f64` and square roots on the core.

use super::arithmetic::Core;
use super::machine::{Dr, Lanes, Machine, REGISTER, Select, is_aligned};
use super::moves;
use super::stream::{Reader, Writer};
use crate::coefficients::PHILOX_MULTIPLIERS;
use crate::kernels::weights::{Tree, is_positive_and_finite, pick};
use crate::kernels::{floats, integers::wide_digit, philox::round_keys};
use crate::vector::halves;
use crate::{
    Distribution, Draw, Float, Integers, Number, Out, PHILOX_BYTES, PHILOX_GROUP, SUM_LANES,
    Segments, Width,
};

/// Each word of the block lives in the low lane of its own register, where `MUL32U_LL` reads it.
pub(super) fn philox(m: &Machine, key: u64, counter: u64, words: &mut [u8]) {
    let (keys, blocks) = (round_keys(key), words.len() / PHILOX_BYTES);
    let mut low = m.movda32x2(0, counter as u32);
    let high = m.movda32x2(0, (counter >> 32) as u32);
    let mut writer = Writer::open(m, Lanes::X32X2, Out::new(words));
    for _ in 0..blocks {
        let mut block = [low, high, Dr(0), Dr(0)];
        for key in keys {
            let first = m.mul32u_ll(block[0], Dr(PHILOX_MULTIPLIERS[0].into()));
            let second = m.mul32u_ll(block[2], Dr(PHILOX_MULTIPLIERS[1].into()));
            // There are too few registers to keep twenty keys.
            let key = m.movda32x2(key[1], key[0]);
            let mixed = m.xor(
                m.sel16(Select::P7632, first, second),
                m.sel16(Select::P5410, block[3], block[1]),
            );
            let mixed = m.xor(mixed, key);
            block = [mixed, second, m.srli64(mixed, 32), first];
        }
        writer.put(m.sel16(Select::P5410, block[0], block[1]));
        writer.put(m.sel16(Select::P5410, block[2], block[3]));
        low = m.add32(low, Dr(1));
    }
    writer.flush();
}

pub(super) fn draw(m: &Machine, draw: &Draw, words: &[u8], out: &mut Out) {
    let (distribution, float, affine) = match *draw {
        Draw::Integers(range) => return integers(m, range, words, out),
        Draw::Floats(distribution, float, affine) => (distribution, float, affine),
    };
    if float == Float::F64 {
        let core = Core(m);
        return doubles(m, words, out, |pair| {
            let values = match distribution {
                Distribution::Uniform => pair.map(|draw| floats::uniform_f64(core, float, draw)),
                Distribution::Exponential => pair.map(|draw| floats::exponential_f64(core, draw)),
                Distribution::Normal => floats::normal_f64(core, pair[0], pair[1]),
            };
            values.map(|v| affine.map_or(v, |affine| floats::affine_f64(core, &affine, v)))
        });
    }
    let zip = |[a, b]: [Dr; 2]| [m.sel16(Select::P7632, a, b), m.sel16(Select::P5410, a, b)];
    singles(m, float, words, out, |pair| {
        let values = match distribution {
            Distribution::Uniform => pair.map(|v| floats::uniform_f32(m, float, v)),
            Distribution::Exponential => pair.map(|v| floats::exponential_f32(m, v)),
            Distribution::Normal => {
                let [radii, angles] = zip(pair);
                zip(floats::normal_f32(m, radii, angles))
            }
        };
        values.map(|v| affine.map_or(v, |affine| floats::affine_f32(m, &affine, v)))
    });
}

/// Maps each block to four `f32`s, and stores them as `float`s.
fn singles(
    m: &Machine,
    float: Float,
    words: &[u8],
    out: &mut Out,
    map: impl Fn([Dr; 2]) -> [Dr; 2] + Copy,
) {
    let lanes = if float == Float::F32 { Lanes::X32X2 } else { Lanes::X16X4 };
    if !is_aligned(out, lanes.alignment()) {
        // No stream can split an element, so the values go through aligned memory.
        let mut aligned = [0u64; PHILOX_GROUP * PHILOX_BYTES / REGISTER];
        let aligned =
            &mut bytemuck::cast_slice_mut(&mut aligned)[..PHILOX_GROUP * 4 * lanes.alignment()];
        for (words, out) in words.chunks(PHILOX_GROUP * PHILOX_BYTES).zip(out.chunks(aligned.len()))
        {
            singles(m, float, words, Out::new(aligned), map);
            moves::copy(m, aligned, out);
        }
        return;
    }
    let (mut reader, mut writer) =
        (Reader::open(m, Lanes::X32X2, words), Writer::open(m, lanes, out));
    for _ in 0..words.len() / PHILOX_BYTES {
        let pair = map([reader.next(), reader.next()]);
        if float == Float::F32 {
            pair.into_iter().for_each(|v| writer.put(v));
        } else {
            let [a, b] = pair.map(|v| round_to_half(m, float, v));
            writer.put(m.sel16(Select::P6420, a, b));
        }
    }
    writer.flush();
}

pub(super) fn round_to_half(m: &Machine, float: Float, v: Dr) -> Dr {
    if float == Float::F16 { halves::to_f16(m, v) } else { halves::to_bf16(m, v) }
}

/// Maps each block to two `f64`s.
fn doubles(m: &Machine, words: &[u8], out: &mut Out, map: impl Fn([u64; 2]) -> [u64; 2]) {
    for (block, out) in words.chunks(PHILOX_BYTES).zip(out.chunks(PHILOX_BYTES)) {
        let [first, second] = map([0, 8].map(|at| m.core_load(Width::W8, &block[at..])));
        m.core_store(Width::W8, first, out);
        m.core_store(Width::W8, second, &mut out[8..]);
    }
}

fn integers(m: &Machine, Integers { low, range, number }: Integers, words: &[u8], out: &mut Out) {
    let per_block = Integers::per_block(range);
    let mut slots = out.chunks(number.width().bytes());
    let mut put = |digit: u64| {
        let value = m.core(2, low.wrapping_add(digit as i64));
        let bits = match number {
            Number::Bool | Number::Unsigned(_) | Number::Signed(_) => value as u64,
            Number::Float(Float::F64) => m.core(1, (value as f64).to_bits()),
            Number::Float(float) => {
                let single = m.float_sx2(m.movda32x2(0, value as u32));
                m.movad32(if float == Float::F32 {
                    single
                } else {
                    round_to_half(m, float, single)
                })[1]
                    .into()
            }
        };
        slots.next().into_iter().for_each(|slot| m.core_store(number.width(), bits, slot));
    };
    if per_block < 4 {
        // Two 32-bit multiplies and two adds for each word of the fraction.
        let draws = words.chunks(PHILOX_BYTES / per_block);
        return draws.for_each(|draw| put(m.core(draw.len() as u64, wide_digit(draw, range))));
    }
    let mut reader = Reader::open(m, Lanes::X32X2, words);
    for _ in 0..words.len() / REGISTER {
        let pair = reader.next();
        for mut fraction in [m.srli64(pair, 32), pair] {
            for _ in 0..per_block / 4 {
                fraction = match u32::try_from(range) {
                    Ok(range) => m.mul32u_ll(fraction, Dr(range.into())),
                    Err(_) => m.sel16(Select::P5432, fraction, Dr(0)),
                };
                put(m.movad32(fraction)[0].into());
            }
        }
    }
}

pub(super) fn weigh(m: &Machine, segments: Segments<'_>, totals: &mut [f64]) -> bool {
    (segments.weights.chunks(4 * segments.len).zip(totals))
        .all(|(weights, total)| tree(m, weights).map(|tree| *total = tree.total()).is_some())
}

pub(super) fn sample(m: &Machine, segments: Segments<'_>, draws: &mut [u64]) -> bool {
    segments.weights.chunks(4 * segments.len).zip(draws).all(|(weights, draw)| {
        let steps = SUM_LANES.ilog2() as usize + weights.len().div_ceil(4 * SUM_LANES);
        tree(m, weights).is_some_and(|tree| m.core(6 * steps as u64, tree.draw(weights, draw)))
    })
}

/// An `f64` sum is a library call on the core, so the rows take turns.
pub(super) fn sample_side_by_side(m: &Machine, columns: Segments<'_>, draws: &mut [u64]) -> bool {
    draws.iter_mut().enumerate().all(|(row, draw)| {
        let weights = columns.weights.chunks_exact(4 * columns.len).map(|all| {
            let bits = m.core(3, m.core_load(Width::W4, &all[4 * row..]) as u32);
            let is_negative = bits > (-0f32).to_bits();
            if is_negative { f64::NAN } else { f32::from_bits(bits).into() }
        });
        let total = weights.clone().sum();
        *draw = pick(weights, f64::from_bits(*draw) * total).0 as u64;
        is_positive_and_finite(total)
    })
}

/// The sums of some weights, unless one is negative.
fn tree(m: &Machine, weights: &[u8]) -> Option<Tree> {
    let mut lanes = [0f32; SUM_LANES];
    for (index, weight) in weights.chunks_exact(4).enumerate() {
        let bits = m.core(3, m.core_load(Width::W4, weight) as u32);
        (bits <= (-0f32).to_bits()).then_some(())?;
        lanes[index % SUM_LANES] += f32::from_bits(bits);
    }
    Some(m.core(SUM_LANES as u64, Tree::over(lanes.map(f64::from), weights)))
}
