//! Exponentials, moved and stretched draws, a generator for each row, and sampling from weights.

use laneops::{Context, DType, ErrorKind, Generator, Result, Tensor, TensorView, TensorViewMut};
use proptest::prelude::*;

use crate::CONTEXTS;
use crate::equivalence::{assert_described, generator};
use crate::semantics::refused;
use crate::strategies::*;

const WEIGHTS: [DType; 3] = [DType::F32, DType::F16, DType::BF16];

fn seeded(rows: usize) -> Vec<Generator> {
    (0..rows as u64).map(|row| Generator::new(row).with_offset(3 * row)).collect()
}

fn draw<'a>(
    law: u8,
    c: &Context,
    sizes: &[usize],
    generators: impl Into<laneops::Generators<'a>>,
    out: &mut TensorViewMut<'_>,
) -> Result<()> {
    match law % 4 {
        0 => laneops::uniform_out(c, -0.3, 1.7, sizes, generators, out),
        1 => laneops::normal_out(c, -2.0, 30_000.0, sizes, generators, out),
        2 => laneops::exponential_out(c, 0.7, sizes, generators, out),
        _ => laneops::integers_out(c, -5, 90, sizes, generators, out),
    }
}

proptest! {
    #![proptest_config(config())]

    #[test]
    fn draws_with_parameters(
        law: u8, dtype in dtype().prop_filter("floats", |dtype| dtype.is_float()),
        sizes in sizes(4000), each_row: bool, generator in generator(), out in arrangement()
    ) {
        assert_described(&out, Some(dtype), |context, out| match sizes.first().filter(|&&rows| each_row && rows < 99) {
            Some(&rows) => draw(law, context, &sizes, &mut seeded(rows)[..], out),
            None => draw(law, context, &sizes, &mut generator.clone(), out),
        });
    }

    #[test]
    fn multinomial(
        dtype in proptest::sample::select(&WEIGHTS[..]), rows in length(), len in length(),
        each_row: bool, lowered in 0..4u64, generator in generator(), x in arrangement(),
        out in arrangement()
    ) {
        let sizes = limit(vec![rows, len.max(1)], 20_000);
        // Below this, every pattern is a finite weight. Rows near the top overflow an `f32` sum.
        let most = if dtype == DType::F32 { 0x7f80_0000 } else { 0x7c00 };
        let top = most - lowered * most / 4;
        let zero = u64::from(lowered == 1) << (8 * dtype.size() - 1);
        // Few rows are long enough to risk zeros.
        let x = x.input(dtype, &sizes, |noise| {
            if len > 40 && !x.is_irregular() && noise.below(3) == 0 {
                zero
            } else {
                top - 1 - noise.below(most as usize / 16) as u64
            }
        });
        assert_described(&out, None, |context, out| match each_row {
            true => laneops::multinomial_out(context, &x.view(), &mut seeded(sizes[0])[..], out),
            false => laneops::multinomial_out(context, &x.view(), &mut generator.clone(), out),
        });
    }
}

#[test]
fn a_row_depends_on_its_own_generator_alone() -> Result<()> {
    let c = &CONTEXTS[2];
    let weights = laneops::rand(c, &[5, 3000], DType::F32, &mut Generator::new(1))?;
    let (mut together, mut apart) = (seeded(5), seeded(5));
    let noise = laneops::exponential(c, 1.0, &[5, 33], DType::F32, &mut together[..])?;
    let tokens = laneops::multinomial(c, &weights, &mut together[..])?;
    for (row, generator) in apart.iter_mut().enumerate() {
        let own = laneops::exponential(c, 1.0, &[33], DType::F32, &mut *generator)?;
        assert_eq!(own.as_slice::<f32>()?, &noise.as_slice::<f32>()?[33 * row..][..33]);
        let token = laneops::multinomial(c, &weights.view().slice(0, row..=row)?, generator)?;
        assert_eq!(token.as_slice::<i64>()?[0], tokens.as_slice::<i64>()?[row]);
    }
    assert_eq!(together, apart);
    Ok(())
}

/// FNV-1a of the bytes.
fn hash(tensor: Result<Tensor>) -> u64 {
    tensor.unwrap().as_bytes().unwrap().iter().fold(0xcbf2_9ce4_8422_2325, |hash, &byte| {
        (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3)
    })
}

/// These hashes are part of the promise of compatibility.
#[test]
fn the_streams_are_pinned() {
    const HASHES: [u64; 15] = [
        0xf9d6_b02f_b01f_07d4,
        0xb44a_ab77_d0a4_9a87,
        0xe6c5_99ed_76ee_e575,
        0x17f3_82f6_9038_fa53,
        0x8926_60fd_9f98_6cb5,
        0x35bb_7dbf_0bd4_6fc8,
        0x30c7_2f08_4e15_e2b6,
        0x70df_0340_46f4_79f6,
        0xac19_106c_cf3c_029e,
        0x4b12_704d_063e_fc9d,
        0x9aa7_a4b1_adf4_2195,
        0x69ed_2733_fc51_5d14,
        0x87a6_f2ba_38d3_b1c6,
        0x4715_065d_19fe_3306,
        0x73a9_15b1_3d8a_59fa,
    ];
    for c in CONTEXTS.iter() {
        let (start, mut hashes) = (|| Generator::new(42).with_offset(7), Vec::new());
        for dtype in [DType::F16, DType::BF16, DType::F32, DType::F64] {
            hashes.push(hash(laneops::exponential(c, 1.5, &[5000], dtype, &mut start())));
            hashes.push(hash(laneops::uniform(c, -1.0, 0.3, &[5000], dtype, &mut start())));
            hashes.push(hash(laneops::normal(c, 0.1, 2.5, &[5, 1001], dtype, &mut seeded(5)[..])));
        }
        for (dtype, sizes) in WEIGHTS.into_iter().zip([[2, 140_000], [5000, 7], [30, 1000]]) {
            let weights =
                laneops::exponential(&CONTEXTS[0], 1.0, &sizes, dtype, &mut start()).unwrap();
            hashes.push(hash(laneops::multinomial(c, &weights, &mut start())));
        }
        assert_eq!(hashes, HASHES, "{c:?}");
    }
}

/// Pearson's statistic of `counts` against the `expected` shares, in standard deviations above its
/// mean.
fn chi_square(counts: &[f64], expected: &[f64]) -> f64 {
    let (draws, total): (f64, f64) = (counts.iter().sum(), expected.iter().sum());
    let terms =
        counts.iter().zip(expected).filter(|term| *term.1 > 0.0).map(|(count, share)| {
            (count - draws * share / total).powi(2) / (draws * share / total)
        });
    let freedom = terms.clone().count() as f64 - 1.0;
    (terms.sum::<f64>() - freedom) / (2.0 * freedom).sqrt()
}

/// Whether `values` fit the unit exponential, in bins of a quarter out to a tail of 12 and up.
fn is_exponential(values: impl Iterator<Item = f64>) -> bool {
    let mut counts = [0.0; 49];
    values.for_each(|value| counts[((4.0 * value) as usize).min(48)] += 1.0);
    let above = |bin: usize| if bin > 48 { 0.0 } else { (bin as f64 / -4.0).exp() };
    chi_square(&counts, &Vec::from_iter((0..49).map(|bin| above(bin) - above(bin + 1)))) < 3.5
}

#[test]
fn exponentials_have_their_distribution_and_a_bias_would_show() -> Result<()> {
    for dtype in [DType::F32, DType::F64] {
        let drawn =
            laneops::exponential(&CONTEXTS[0], 4.0, &[4_000_000], dtype, &mut Generator::new(1))?;
        let drawn = laneops::copy(&CONTEXTS[0], &drawn, Some(DType::F64))?.into_vec::<f64>()?;
        let values = || drawn.iter().map(|value| 4.0 * value);
        assert!(values().all(|value| value > 0.0 && value.is_finite()));
        assert!(is_exponential(values()));
        assert!(!is_exponential(values().map(|value| value * 1.01)), "a rate that is 1% off");
        assert!(!is_exponential(values().filter(|&value| value < 10.0)), "a tail that is cut off");
    }
    Ok(())
}

/// The Kolmogorov-Smirnov statistic of `values` against the uniform on `[0, 1)`, times the root of
/// their number. It passes 1.95 once in a thousand times.
fn distance_from_uniform(values: impl Iterator<Item = f64>) -> f64 {
    let mut sorted: Vec<_> = values.collect();
    sorted.sort_by(f64::total_cmp);
    let count = sorted.len() as f64;
    sorted
        .iter()
        .enumerate()
        .map(|(rank, value)| (value - rank as f64 / count).abs())
        .fold(0.0, f64::max)
        * count.sqrt()
}

#[test]
fn moved_draws_have_their_distribution_and_a_bias_would_show() -> Result<()> {
    let (c, generator) = (&CONTEXTS[0], &mut Generator::new(2));
    let uniform = laneops::uniform(c, -3.0, 5.0, &[200_000], DType::F64, &mut *generator)?
        .into_vec::<f64>()?;
    assert!(distance_from_uniform(uniform.iter().map(|x| (x + 3.0) / 8.0)) < 1.95);
    assert!(distance_from_uniform(uniform.iter().map(|x| (x + 3.0) / 8.1)) > 1.95);
    // For two standard normals, `exp(-(x² + y²) / 2)` is uniform.
    let normal =
        laneops::normal(c, 7.0, 0.5, &[400_000], DType::F64, generator)?.into_vec::<f64>()?;
    let distance = |mean: f64, std: f64| {
        distance_from_uniform(normal[1..].chunks_exact(2).map(|pair| {
            (pair.iter().map(|x| ((x - mean) / std).powi(2)).sum::<f64>() / -2.0).exp()
        }))
    };
    assert!(distance(7.0, 0.5) < 1.95 && distance(7.0, 0.51) > 1.95 && distance(7.15, 0.5) > 1.95);
    let halves = laneops::uniform(c, 0.1, 0.102, &[10_000], DType::BF16, &mut Generator::new(3))?;
    assert!(
        halves
            .as_slice::<laneops::bf16>()?
            .iter()
            .all(|x| (0.1..0.102).contains(&x.to_f64_const()))
    );
    Ok(())
}

#[test]
fn tokens_have_their_weights_and_a_bias_would_show() -> Result<()> {
    // Each of these lengths is sampled in a way of its own.
    for (len, spacing) in [(50, 15), (400, 110), (1100, 300)] {
        // A few likely tokens, rare ones in every segment and lane, and many that are never drawn.
        let weight = |token: usize| match (token % spacing, token % (len / 48 + 1)) {
            (0, _) => 1.0,
            (_, 1) => 1e-3,
            _ => 0.0,
        };
        let weights: Vec<f32> = (0..len).map(weight).collect();
        let rows = TensorView::new(&weights, &[len])?.expand(&[200_000, len])?;
        let mut counts = vec![0.0; len];
        let tokens = laneops::multinomial(&CONTEXTS[0], &rows, &mut Generator::new(4))?;
        tokens.as_slice::<i64>()?.iter().for_each(|&token| counts[token as usize] += 1.0);
        assert!(counts.iter().zip(&weights).all(|(&count, &own)| (count == 0.0) == (own == 0.0)));
        let fit = |bias: &dyn Fn(usize, f64) -> f64| {
            let expected = (0..len).map(|token| bias(token, weights[token].into()));
            chi_square(&counts, &Vec::from_iter(expected))
        };
        assert!(fit(&|_, weight| weight) < 3.5);
        let likely = fit(&|token, weight| if token == spacing { weight * 1.05 } else { weight });
        let rare = fit(&|_, weight| if weight < 1.0 { weight * 0.7 } else { weight });
        assert!(likely > 3.5 && rare > 3.5, "{len} weights: {likely}, {rare}");
    }
    Ok(())
}

/// Beside a weight of 1, each of these is lost from an `f32` sum.
#[test]
fn a_rare_token_keeps_its_share_beside_a_likely_one() -> Result<()> {
    let mut weights = [0.0f32; 512];
    (0..512).step_by(16).for_each(|token| weights[token] = 5e-8);
    weights[0] = 1.0;
    // Together the other 31 have the top 1.55 millionths of the range.
    let is_high = |unit: &f64| *unit > 1.0 - 1e-6;
    let units = laneops::rand(&CONTEXTS[0], &[4_000_000], DType::F64, &mut Generator::new(0))?;
    let offset = units.as_slice::<f64>()?.iter().step_by(2).position(is_high).unwrap();
    for c in CONTEXTS.iter() {
        let generator = &mut Generator::new(0).with_offset(offset as u64);
        let token = laneops::multinomial(c, &TensorView::new(&weights, &[512])?, generator)?;
        assert!(token.as_slice::<i64>()?[0] >= 16, "{c:?}");
    }
    Ok(())
}

#[test]
fn a_bad_row_is_named_and_changes_nothing() -> Result<()> {
    for (turn, (c, (row, bad, words))) in (0..).zip(CONTEXTS.iter().flat_map(|c| {
        [
            (1, -1.0, "row 1 has -1"),
            (4500, f32::NAN, "row 4500 has NaN"),
            (2, f32::INFINITY, "row 2 has inf"),
            (4999, -0.0, "row 4999 is all zeros"),
        ]
        .map(|case| (c, case))
    })) {
        // Each of these lengths is sampled in a way of its own.
        let len = [2, 70, 600][turn % 3];
        let mut weights = vec![0.0; 5000 * len];
        weights.chunks_mut(len).for_each(|row| row[len - 1] = 1.0);
        weights[len * row + len - 1] = bad;
        let (mut out, mut generator) =
            (laneops::full(c, &[5000], 7, DType::I64)?, Generator::new(0));
        refused(
            laneops::multinomial_out(
                c,
                &TensorView::new(&weights, &[5000, len])?,
                &mut generator,
                &mut out,
            ),
            ErrorKind::InvalidArgument,
            words,
        );
        assert_eq!((out.as_slice::<i64>()?, generator.offset()), (&[7; 5000][..], 0));
    }
    let (c, generator) = (&CONTEXTS[0], &mut Generator::new(0));
    assert_eq!(
        laneops::multinomial(
            c,
            &TensorView::new(&[0.0, f32::MAX, 0.0], &[3])?.expand(&[2, 3])?,
            &mut *generator
        )?
        .as_slice::<i64>()?,
        [1, 1]
    );
    refused(
        laneops::exponential(c, 0.0, &[1], DType::F32, &mut *generator),
        ErrorKind::InvalidArgument,
        "rate",
    );
    refused(
        laneops::exponential(c, 1e-4, &[1], DType::F16, &mut *generator),
        ErrorKind::Overflow,
        "rate",
    );
    refused(
        laneops::uniform(c, 1.0, 1.0, &[1], DType::F32, &mut *generator),
        ErrorKind::InvalidArgument,
        "high",
    );
    refused(
        laneops::normal(c, f64::NAN, 1.0, &[1], DType::F32, generator),
        ErrorKind::Overflow,
        "mean",
    );
    refused(
        laneops::normal(c, 0.0, 1.0, &[3, 1], DType::F32, &mut seeded(2)[..]),
        ErrorKind::InvalidArgument,
        "2 generators for 3 rows",
    );
    Ok(())
}
