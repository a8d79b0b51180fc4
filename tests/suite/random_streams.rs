//! The random streams: their bits, which never change, and their distributions.

use laneops::DType::{self, *};
use laneops::{Backend, Context, Generator, Result, Tensor, bf16, f16};

use crate::{CONTEXTS, on};

#[derive(Clone, Copy, Debug)]
enum Maker {
    Rand,
    Randn,
    Randint(i64, i64),
}
use Maker::*;

fn make(
    context: &Context,
    maker: Maker,
    len: usize,
    dtype: DType,
    generator: &mut Generator,
) -> Tensor {
    match maker {
        Rand => laneops::rand(context, &[len], dtype, generator),
        Randn => laneops::randn(context, &[len], dtype, generator),
        Randint(low, high) => laneops::randint(context, low, high, &[len], dtype, generator),
    }
    .unwrap()
}

/// The FNV-1a hash of 4099 values and the blocks that they cover. Released streams are frozen:
/// if this table fails, the code is wrong.
const GOLDEN: &[(Maker, DType, u64, u64)] = &[
    (Rand, F16, 0x874413c794ef1b62, 1025),
    (Rand, BF16, 0x1b32d5476647d138, 1025),
    (Rand, F32, 0x620d309ea63d1a79, 1025),
    (Rand, F64, 0x5a2f43ce361e5fb7, 2050),
    (Randn, F16, 0x5c8c418581d759f6, 1025),
    (Randn, BF16, 0x0c9c7467af32d74e, 1025),
    (Randn, F32, 0xc6280a18687862ed, 1025),
    (Randn, F64, 0xe447706aba9c7853, 2050),
    (Randint(5, 6), I8, 0x90ae168427490dae, 257),
    (Randint(0, 2), Bool, 0x2fc1797509104753, 257),
    (Randint(-5, 5), F16, 0xa1071b0da643bbac, 257),
    (Randint(0, 256), U8, 0x19669e9c36fc178a, 257),
    (Randint(-100, 100), BF16, 0xdfb0e97dd9fca179, 513),
    (Randint(0, 65536), U16, 0xbc5ed8fcf7ba9a63, 513),
    (Randint(0, 50257), I64, 0x56ba6f21d391a266, 1025),
    (Randint(0, 1 << 32), U32, 0xc32cb289a3376fb0, 1025),
    (Randint(-70_000, 70_000), F32, 0x4e74a72a335684e7, 2050),
    (Randint(0, 1 << 62), U64, 0xf4d4b3ef12e0c66e, 2050),
    (Randint(0, 1_000_000_000_000_000), F64, 0xdc229d5dc8f9e937, 4099),
    (Randint(i64::MIN, i64::MAX), I64, 0xd501e812b2440a7b, 4099),
];

#[test]
fn streams_match_their_golden_hashes() {
    for context in CONTEXTS.iter() {
        for &(maker, dtype, golden, blocks) in GOLDEN {
            let start = u64::from(u32::MAX) - 100;
            let generator = &mut Generator::new(0x0123_4567_89ab_cdef).with_offset(start);
            let values = make(context, maker, 4099, dtype, generator);
            let hash = values
                .as_bytes()
                .unwrap()
                .iter()
                .fold(0xcbf2_9ce4_8422_2325, |hash: u64, &byte| {
                    (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3)
                });
            assert_eq!(
                (hash, generator.offset() - start),
                (golden, blocks),
                "{maker:?} {dtype} on {context:?}"
            );
        }
    }
}

/// A range of 2^32 gives the words themselves.
fn words(context: &Context, len: usize, mut generator: Generator) -> Vec<u32> {
    make(context, Randint(0, 1 << 32), len, U32, &mut generator).to_vec().unwrap()
}

#[test]
fn words_are_philox() {
    for context in CONTEXTS.iter() {
        assert_eq!(
            words(context, 4, Generator::new(42)),
            [0x9ceaf053, 0x77f5493b, 0x12bf50ad, 0x5742b3d7]
        );
        let wrapped = words(context, 8, Generator::new(0).with_offset(u64::MAX));
        assert_eq!(wrapped[4..], [0x6627e8d5, 0xe169c58d, 0xbc57ac4c, 0x9b00dbd8]);
    }
}

#[test]
fn normals_are_box_muller_on_adjacent_words() -> Result<()> {
    let (c, len) = (&on(Backend::Scalar), 200_000);
    let words = words(c, 2 * len, Generator::new(7));
    let exact = |u: f64, v: f64| {
        let (r, (sin, cos)) = ((-2.0 * u.ln()).sqrt(), (std::f64::consts::TAU * v).sin_cos());
        (r, [r * cos, r * sin])
    };
    let singles = make(c, Randn, len, F32, &mut Generator::new(7)).to_vec::<f32>()?;
    for (pair, words) in singles.chunks(2).zip(words.chunks(2)) {
        let unit = |word: u32| (f64::from(word) + 0.5) / 2f64.powi(32);
        let (r, exact) = exact(unit(words[0]), unit(words[1]));
        let tolerance = if r < 0.01 { 4e-4 } else { 1e-5 };
        assert!(
            (0..2).all(|i| (f64::from(pair[i]) - exact[i]).abs() <= tolerance),
            "{pair:?} for {exact:?}"
        );
    }
    let doubles = make(c, Randn, len, F64, &mut Generator::new(7)).to_vec::<f64>()?;
    for (pair, words) in doubles.chunks(2).zip(words.chunks(4)) {
        let unit = |words: &[u32]| {
            (f64::from(words[0]) + (f64::from(words[1]) + 0.5) / 2f64.powi(32)) / 2f64.powi(32)
        };
        let (_, exact) = exact(unit(words), unit(&words[2..]));
        assert!((0..2).all(|i| (pair[i] - exact[i]).abs() <= 1e-14), "{pair:?} for {exact:?}");
    }
    let halves = make(c, Randn, len, F16, &mut Generator::new(7)).to_vec::<f16>()?;
    let brains = make(c, Randn, len, BF16, &mut Generator::new(7)).to_vec::<bf16>()?;
    assert!(
        (0..len)
            .all(|i| halves[i] == f16::from_f32(singles[i])
                && brains[i] == bf16::from_f32(singles[i]))
    );
    Ok(())
}

/// Asserts that `cells` fit `probabilities`: chi-squared within five standard deviations.
#[track_caller]
fn assert_fits(cells: impl Iterator<Item = usize>, probabilities: &[f64]) {
    let mut counts = vec![0.0; probabilities.len()];
    cells.for_each(|cell| counts[cell] += 1.0);
    let (total, freedom) = (counts.iter().sum::<f64>(), probabilities.len() as f64 - 1.0);
    let chi2: f64 = counts
        .iter()
        .zip(probabilities)
        .map(|(count, p)| (count - total * p).powi(2) / (total * p))
        .sum();
    assert!(
        chi2 < freedom + 5.0 * (2.0 * freedom).sqrt(),
        "chi-squared {chi2} with {freedom} degrees of freedom"
    );
}

#[test]
fn distributions_fit() -> Result<()> {
    let (c, generator, len) = (&on(Backend::Scalar), &mut Generator::new(11), 200_000);
    assert_fits(
        make(c, Rand, len, F32, generator).to_vec::<f32>()?.iter().map(|u| (u * 64.0) as usize),
        &[1.0 / 64.0; 64],
    );
    assert_fits(
        make(c, Rand, len, F64, generator).to_vec::<f64>()?.iter().map(|u| (u * 64.0) as usize),
        &[1.0 / 64.0; 64],
    );
    let coarse = make(c, Rand, len, BF16, generator).to_vec::<bf16>()?;
    assert_fits(coarse.iter().map(|u| (u.to_f32() * 256.0) as usize), &[1.0 / 256.0; 256]);

    let bands =
        [0.0013499, 0.0214002, 0.1359051, 0.3413447, 0.3413447, 0.1359051, 0.0214002, 0.0013499];
    let band = |z: f64| (z.floor().clamp(-4.0, 3.0) + 4.0) as usize;
    assert_fits(
        make(c, Randn, len, F32, generator).to_vec::<f32>()?.iter().map(|&z| band(z.into())),
        &bands,
    );
    assert_fits(
        make(c, Randn, len, F64, generator).to_vec::<f64>()?.iter().map(|&z| band(z)),
        &bands,
    );

    // Neighbours may share a word, so pairs are tested, by their top and their bottom digits.
    for range in [6, 12, 252, 60_000, 3 << 30, 3 << 61] {
        let values = make(c, Randint(-3, range - 3), len, I64, generator).to_vec::<i64>()?;
        for digit in [&(|value: i64| (value + 3) / (range / 6)) as &dyn Fn(i64) -> i64, &|value| {
            (value + 3) % 6
        }] {
            assert_fits(
                values.chunks(2).map(|pair| (6 * digit(pair[0]) + digit(pair[1])) as usize),
                &[1.0 / 36.0; 36],
            );
        }
    }
    Ok(())
}

#[test]
fn unseeded_generators_differ() -> Result<()> {
    assert_ne!(Generator::from_entropy()?, Generator::from_entropy()?);
    Ok(())
}
