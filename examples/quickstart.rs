//! Runs each family of operators on a real model's shapes, checks it against the reference, and
//! prints the speed-up.

use std::time::{Duration, Instant};

use laneops::{Backend, Context, DType, Generator, Result, Tensor};

fn main() -> Result<()> {
    let fast = Context::new()?.serial();
    let generator = &mut Generator::new(0);
    println!("backend: {}, on one thread\n", fast.backend());
    println!("{:<58}{:>12}{:>12}{:>10}", "", "reference", fast.backend(), "speed-up");

    let features = laneops::randn(&fast, &[1, 9, 224, 224], DType::F32, generator)?;
    let image = laneops::empty(&fast, &[1, 1, 672, 672], DType::F32)?;
    compare("pixel_shuffle      ESPCN's 3x upscale", &fast, image, |context, out| {
        laneops::pixel_shuffle_out(context, &features, 3, out)
    })?;

    let mask = laneops::randint(&fast, 0, 2, &[8, 1, 512, 1], DType::Bool, generator)?;
    let mask = laneops::repeat_interleave(&fast, &mask, 512, Some(-1), None)?;
    let rows = laneops::empty(&fast, &[8, 1, 512], DType::Bool)?;
    compare(
        "any                live rows of BERT's attention mask",
        &fast,
        rows,
        |context, out| laneops::any_dim_out(context, &mask, -1, false, out),
    )?;

    let lengths = laneops::randint(&fast, 1, 513, &[256], DType::I64, generator)?;
    let owners = laneops::empty(&fast, &[256 * 512], DType::I64)?;
    compare(
        "repeat_indices     each token's request in a ragged batch",
        &fast,
        owners,
        |context, out| laneops::repeat_indices_out(context, &lengths, None, out),
    )?;

    let logits = laneops::empty(&fast, &[1, 50257], DType::F32)?;
    compare("full               GPT-2's masked logits", &fast, logits, |context, out| {
        laneops::full_out(context, &[1, 50257], f32::NEG_INFINITY, out)
    })?;

    let latents = laneops::empty(&fast, &[1, 4, 128, 128], DType::F32)?;
    compare("randn              SDXL's first latents", &fast, latents, |context, out| {
        laneops::randn_out(context, &[1, 4, 128, 128], &mut Generator::new(42), out)
    })?;

    println!("\nEvery result equals the reference's, bit for bit.");
    Ok(())
}

fn compare(
    label: &str,
    fast: &Context,
    out: Tensor,
    call: impl Fn(&Context, &mut Tensor) -> Result<()>,
) -> Result<()> {
    let best_of_20 = |context: &Context| {
        let (mut out, mut best) = (out.clone(), Duration::MAX);
        for _ in 0..20 {
            let start = Instant::now();
            call(context, &mut out)?;
            best = best.min(start.elapsed());
        }
        Ok((out, best))
    };
    let (expected, slow) = best_of_20(&fast.clone().with_backend(Backend::Scalar)?)?;
    let (actual, quick) = best_of_20(fast)?;
    assert!(actual.as_bytes()? == expected.as_bytes()?, "{label}: differs from the reference");
    println!("{label:<58}{slow:>12.1?}{quick:>12.1?}{:>9.0}x", slow.div_duration_f64(quick));
    Ok(())
}
