//! Philox and the distributions. `f32` runs on the vector unit; `f64` and square roots on the core.

use super::machine::{Dr, Lanes, Machine, REGISTER, Select, is_aligned};
use super::moves;
use super::stream::{Reader, Writer};
use crate::coefficients::PHILOX_MULTIPLIERS;
use crate::kernels::{floats, integers::wide_digit, philox::round_keys};
use crate::vector::{Bits, Doubles, Words};
use crate::{BLOCK_BYTES, Draw, Float, GROUP_BLOCKS, Integers, Number, Width};

/// Each word of the block lives in the low lane of its own register, where `MUL32U_LL` reads it.
pub(super) fn philox(m: &Machine, key: u64, counter: u64, words: &mut [u8]) {
    let (keys, blocks) = (round_keys(key), words.len() / BLOCK_BYTES);
    let mut low = m.movda32x2(0, counter as u32);
    let high = m.movda32x2(0, (counter >> 32) as u32);
    let mut writer = Writer::open(m, Lanes::X32X2, words);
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

pub(super) fn draw(m: &Machine, draw: &Draw, words: &[u8], out: &mut [u8]) {
    let core = Core(m);
    match *draw {
        Draw::Integers(range) => integers(m, range, words, out),
        Draw::Uniform(Float::F64) => {
            doubles(m, words, out, |pair| pair.map(|d| floats::uniform_f64(core, d)))
        }
        Draw::Normal(Float::F64) => {
            doubles(m, words, out, |[r, angle]| floats::normal_f64(core, r, angle))
        }
        Draw::Uniform(float) => {
            singles(m, float, words, out, |pair| pair.map(|v| floats::uniform_f32(m, float, v)))
        }
        Draw::Normal(float) => singles(m, float, words, out, |[a, b]| {
            let [cos, sin] =
                floats::normal_f32(m, m.sel16(Select::P7632, a, b), m.sel16(Select::P5410, a, b));
            [m.sel16(Select::P7632, cos, sin), m.sel16(Select::P5410, cos, sin)]
        }),
    }
}

/// Maps each block to four `f32`s, and stores them as `float`s.
fn singles(
    m: &Machine,
    float: Float,
    words: &[u8],
    out: &mut [u8],
    map: impl Fn([Dr; 2]) -> [Dr; 2] + Copy,
) {
    let lanes = if float == Float::F32 { Lanes::X32X2 } else { Lanes::X16X4 };
    if !is_aligned(out, lanes.alignment()) {
        // No stream can split an element, so the values go through aligned memory.
        let mut aligned = [0u64; GROUP_BLOCKS * BLOCK_BYTES / REGISTER];
        let aligned =
            &mut bytemuck::cast_slice_mut(&mut aligned)[..GROUP_BLOCKS * 4 * lanes.alignment()];
        for (words, out) in
            words.chunks(GROUP_BLOCKS * BLOCK_BYTES).zip(out.chunks_mut(aligned.len()))
        {
            singles(m, float, words, aligned, map);
            moves::copy(m, aligned, out);
        }
        return;
    }
    let (mut reader, mut writer) =
        (Reader::open(m, Lanes::X32X2, words), Writer::open(m, lanes, out));
    for _ in 0..words.len() / BLOCK_BYTES {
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

fn round_to_half(m: &Machine, float: Float, v: Dr) -> Dr {
    if float == Float::F16 { floats::round_to_f16(m, v) } else { floats::round_to_bf16(m, v) }
}

/// Maps each block to two `f64`s.
fn doubles(m: &Machine, words: &[u8], out: &mut [u8], map: impl Fn([u64; 2]) -> [u64; 2]) {
    for (block, out) in words.chunks(BLOCK_BYTES).zip(out.chunks_mut(BLOCK_BYTES)) {
        let [first, second] = map([0, 8].map(|at| m.core_load(Width::W8, &block[at..])));
        m.core_store(Width::W8, first, out);
        m.core_store(Width::W8, second, &mut out[8..]);
    }
}

fn integers(m: &Machine, Integers { low, range, number }: Integers, words: &[u8], out: &mut [u8]) {
    let per_block = Integers::per_block(range);
    let mut slots = out.chunks_mut(number.width().bytes());
    let mut put = |digit: u64| {
        let value = m.core(2, low.wrapping_add(digit as i64));
        let bits = match number {
            Number::Integer(_) => value as u64,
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
        let draws = words.chunks(BLOCK_BYTES / per_block);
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

impl Bits for &Machine {
    type Vector = Dr;

    fn splat(self, pattern: u64) -> Dr {
        Dr(pattern)
    }

    fn and(self, a: Dr, b: Dr) -> Dr {
        Machine::and(self, a, b)
    }

    fn or(self, a: Dr, b: Dr) -> Dr {
        Machine::or(self, a, b)
    }

    fn xor(self, a: Dr, b: Dr) -> Dr {
        Machine::xor(self, a, b)
    }
}

impl Words for &Machine {
    fn add32(self, a: Dr, b: Dr) -> Dr {
        Machine::add32(self, a, b)
    }

    fn shl32<const BITS: i32>(self, v: Dr) -> Dr {
        self.slai32(v, BITS)
    }

    fn shr32<const BITS: i32>(self, v: Dr) -> Dr {
        self.srli32(v, BITS)
    }

    fn max_i32(self, a: Dr, b: Dr) -> Dr {
        self.movt32x2(a, b, self.lt32(a, b))
    }

    fn i32_to_f32(self, v: Dr) -> Dr {
        self.float_sx2(v)
    }

    /// A fused multiply by one rounds exactly as an add does.
    fn add_f32(self, a: Dr, b: Dr) -> Dr {
        self.madd_sx2(a, b, self.splat_f32(1.0))
    }

    fn mul_f32(self, a: Dr, b: Dr) -> Dr {
        self.mul_sx2(a, b)
    }

    fn sqrt_f32(self, v: Dr) -> Dr {
        let [high, low] =
            self.movad32(v).map(|lane| self.core(1, libm::sqrtf(f32::from_bits(lane))));
        self.movda32x2(high.to_bits(), low.to_bits())
    }
}

/// The scalar core as a vector of one 64-bit element. Its registers hold 32 bits, so an integer
/// operation counts twice. A float operation is a library call, and counts once.
#[derive(Clone, Copy)]
struct Core<'a>(&'a Machine);

impl Core<'_> {
    fn float(self, a: u64, b: u64, operation: impl Fn(f64, f64) -> f64) -> u64 {
        self.0.core(1, operation(f64::from_bits(a), f64::from_bits(b)).to_bits())
    }
}

impl Bits for Core<'_> {
    type Vector = u64;

    fn splat(self, pattern: u64) -> u64 {
        pattern
    }

    fn and(self, a: u64, b: u64) -> u64 {
        self.0.core(2, a & b)
    }

    fn or(self, a: u64, b: u64) -> u64 {
        self.0.core(2, a | b)
    }

    fn xor(self, a: u64, b: u64) -> u64 {
        self.0.core(2, a ^ b)
    }
}

impl Doubles for Core<'_> {
    fn add64(self, a: u64, b: u64) -> u64 {
        self.0.core(2, a.wrapping_add(b))
    }

    fn shl64<const BITS: i32>(self, v: u64) -> u64 {
        self.0.core(2, v << BITS)
    }

    fn shr64<const BITS: i32>(self, v: u64) -> u64 {
        self.0.core(2, v >> BITS)
    }

    fn add_f64(self, a: u64, b: u64) -> u64 {
        self.float(a, b, |a, b| a + b)
    }

    fn mul_f64(self, a: u64, b: u64) -> u64 {
        self.float(a, b, |a, b| a * b)
    }

    fn div_f64(self, a: u64, b: u64) -> u64 {
        self.float(a, b, |a, b| a / b)
    }

    fn sqrt_f64(self, v: u64) -> u64 {
        self.float(v, v, |v, _| libm::sqrt(v))
    }
}
