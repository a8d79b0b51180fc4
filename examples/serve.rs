//! Serves concurrent upscaling requests from preallocated buffers, and prints their latency.
//!
//! Requests already keep every core busy, so the context is serial. Nothing on a request's path
//! allocates.

use std::time::{Duration, Instant};

use laneops::{Context, DType, Generator, Result, Tensor, TensorView};

const REQUESTS_PER_WORKER: usize = 3000;
const CHANNELS: usize = 12;

/// The heights and widths that requests come in, largest last.
const SIZES: [(usize, usize); 3] = [(90, 160), (135, 240), (180, 320)];

/// What a worker reuses for every request.
struct Worker {
    healthy: Tensor,
    image: Tensor,
}

impl Worker {
    fn new(context: &Context, most_elements: usize) -> Result<Self> {
        let healthy = laneops::empty(context, &[], DType::Bool)?;
        // A tensor is bounded: it takes any shape that fits, and refuses a request that does not.
        // Filling it now makes the system hand over its pages before the first request.
        let image = laneops::ones(context, &[most_elements], DType::F32)?;
        Ok(Self { healthy, image })
    }

    /// The upscaled image, unless the network's output is not finite.
    fn handle(
        &mut self,
        context: &Context,
        features: &[f32],
        (height, width): (usize, usize),
    ) -> Result<Option<&[f32]>> {
        let x =
            TensorView::new(&features[..CHANNELS * height * width], &[1, CHANNELS, height, width])?;
        laneops::all_finite_out(context, &x, &mut self.healthy)?;
        if !self.healthy.as_slice::<bool>()?[0] {
            return Ok(None);
        }
        laneops::pixel_shuffle_out(context, &x, 2, &mut self.image)?;
        self.image.as_slice().map(Some)
    }
}

fn serve(context: &Context, seed: u64) -> Result<Vec<Duration>> {
    let most_elements = CHANNELS * SIZES[2].0 * SIZES[2].1;
    let features =
        laneops::randn(context, &[most_elements], DType::F32, &mut Generator::new(seed))?;
    let mut worker = Worker::new(context, most_elements)?;
    let mut latencies = Vec::with_capacity(REQUESTS_PER_WORKER);
    for size in SIZES.into_iter().cycle().take(REQUESTS_PER_WORKER) {
        let start = Instant::now();
        assert!(worker.handle(context, features.as_slice()?, size)?.is_some());
        latencies.push(start.elapsed());
    }
    Ok(latencies)
}

fn main() -> Result<()> {
    let context = &Context::new()?.serial();
    let workers = std::thread::available_parallelism().map_or(1, usize::from);
    let mut latencies = std::thread::scope(|scope| {
        let threads: Vec<_> =
            (0..workers as u64).map(|seed| scope.spawn(move || serve(context, seed))).collect();
        threads
            .into_iter()
            .map(|thread| thread.join().expect("a worker panicked"))
            .collect::<Result<Vec<_>>>()
    })?
    .concat();
    latencies.sort();
    let (count, backend) = (latencies.len(), context.backend());
    println!(
        "{count} requests on {workers} workers ({backend}): p50 {:.1?}, p99 {:.1?}",
        latencies[count / 2],
        latencies[count * 99 / 100]
    );
    Ok(())
}
