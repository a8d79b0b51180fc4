//! Races laneops against candle and rten, and prints the race as JSON for `laneops-perf render`.

use std::time::Duration;

use anyhow::{Result, ensure};
use candle_core::{Device, Tensor};
use laneops::{Context, DType, Scalar, TensorView};
use laneops_workloads::{Argument, Family, Prepared, Workloads, timing};
use rten::ops::{DepthToSpaceMode, depth_to_space};
use rten_tensor::prelude::*;
use serde_json::json;

type Call<'a> = Box<dyn FnMut() -> Result<Option<Tensor>> + 'a>;

fn to_candle(tensor: &TensorView<'_>) -> Result<Tensor> {
    Ok(Tensor::from_raw_buffer(
        tensor.as_bytes()?,
        tensor.dtype().to_string().parse()?,
        tensor.sizes(),
        &Device::Cpu,
    )?)
}

/// Candle's way to run the case. It always allocates.
fn candle(prepared: &Prepared) -> Result<Option<Call<'static>>> {
    let (case, first, cpu) = (prepared.case(), prepared.case().first(), &Device::Cpu);
    let (Ok(dtype), false, None) = (
        first.dtype.to_string().parse::<candle_core::DType>(),
        first.channels_last,
        &first.strides,
    ) else {
        return Ok(None);
    };
    let (x, shape) = (|| to_candle(&prepared.inputs()[0]), first.shape.clone());
    let side = case.integer(&["factor"]).unwrap_or(1) as usize;
    let call: Box<dyn Fn() -> candle_core::Result<Tensor>> =
        match (case.operator.name, case.arguments.get(1)) {
            ("pixel_shuffle", _) => {
                let x = x()?;
                Box::new(move || candle_nn::ops::pixel_shuffle(&x, side))
            }
            ("pixel_unshuffle", _) => {
                let x = x()?;
                Box::new(move || candle_nn::ops::pixel_unshuffle(&x, side))
            }
            ("permute_copy", Some(Argument::Ints(dims))) => {
                let (x, dims): (_, Vec<_>) = (x()?, dims.iter().map(|&dim| dim as usize).collect());
                Box::new(move || x.permute(&dims[..])?.contiguous())
            }
            ("full", Some(&Argument::Number(Scalar::Float(value))))
                if first.dtype == DType::F32 =>
            {
                Box::new(move || Tensor::full(value as f32, &shape[..], cpu)?.contiguous())
            }
            ("rand", _) => Box::new(move || {
                Tensor::zeros((), dtype, cpu)?.broadcast_as(&shape[..])?.rand_like(0.0, 1.0)
            }),
            ("randn", _) => Box::new(move || {
                Tensor::zeros((), dtype, cpu)?.broadcast_as(&shape[..])?.randn_like(0.0, 1.0)
            }),
            _ => return Ok(None),
        };
    Ok(Some(Box::new(move || Ok(Some(call()?)))))
}

/// rten's way, with its output going back to its pool. The first call checks the result.
fn rten(prepared: &Prepared) -> Result<Option<Call<'static>>> {
    let (case, first) = (prepared.case(), prepared.case().first());
    let ("pixel_shuffle", DType::F32, false, Some(side)) =
        (case.operator.name, first.dtype, first.channels_last, case.integer(&["factor"]))
    else {
        return Ok(None);
    };
    let x = rten_tensor::Tensor::from_data(&first.shape, prepared.inputs()[0].to_vec::<f32>()?);
    let (pool, mut expected) = (rten::BufferPool::new(), Some(prepared.out().to_vec::<f32>()?));
    Ok(Some(Box::new(move || {
        let y = depth_to_space(&pool, x.view(), side as u32, DepthToSpaceMode::ColumnRowDepth)?;
        ensure!(expected.take().is_none_or(|expected| y.to_vec() == expected), "rten differs");
        pool.add(y.into_data());
        Ok(None)
    })))
}

fn main() -> Result<()> {
    ensure!(
        std::env::var("RAYON_NUM_THREADS").is_ok_and(|count| count == "1"),
        "set RAYON_NUM_THREADS=1"
    );
    let (context, mut rows) = (Context::new()?.serial(), Vec::new());
    for case in Workloads::load(None)?.cases {
        let mut prepared = Prepared::new(&case)?;
        prepared.run(&context)?;
        let mut peers = [candle(&prepared)?, rten(&prepared)?];
        let Some(candle) = &mut peers[0] else { continue };
        eprintln!("{}", case.name);
        if let Some(result) = candle()?.filter(|_| case.family() != Family::Random) {
            ensure!(
                result.ne(&to_candle(&prepared.out())?)?.max_all()?.to_scalar::<u8>()? == 0,
                "candle differs"
            );
        }
        let mut present: Vec<_> = peers.iter_mut().flatten().collect();
        let samples =
            timing::race(1 + present.len(), 7, Duration::from_millis(12), |contestant| {
                match contestant {
                    0 => Ok(prepared.run(&context)?),
                    _ => present[contestant - 1]().map(drop),
                }
            })?;
        let time =
            |contestant: usize| samples.get(contestant).map(|samples| samples.median().round());
        rows.push(
            json!({ "name": case.name, "laneops_ns": time(0), "peers_ns": [time(1), time(2)] }),
        );
    }
    let method = "Medians from Rust, taking turns in one process. candle allocates each result, and rten reuses a pool.";
    let peers = ["candle 0.11", "rten 0.28"];
    println!(
        "{:#}",
        json!(
            {
                "version": 1, "title": "Rust peers, one thread", "method": method, "peers": peers,
                "cases": rows
            }
        )
    );
    Ok(())
}
