//! Times several contestants in turns, so that a noisy machine slows them alike.

use std::time::{Duration, Instant};

/// Calls shorter than this are timed several at once, since the clock itself takes some 30 ns.
const SHORTEST_SAMPLE: Duration = Duration::from_micros(3);

/// The nanoseconds that each of a contestant's calls took, in ascending order.
#[derive(Clone, Debug, Default)]
pub struct Samples(Vec<f64>);

impl Samples {
    /// The time that this share of the calls did not exceed.
    pub fn quantile(&self, share: f64) -> f64 {
        self.0[((self.0.len() as f64 * share).ceil() as usize).clamp(1, self.0.len()) - 1]
    }

    /// The median.
    pub fn median(&self) -> f64 {
        self.quantile(0.5)
    }
}

/// Gives each of the contestants `rounds` turns of about `turn` each, and at least one sample a
/// turn. A turn starts with untimed calls, which bring its own data back into the cache.
pub fn race<E>(
    contestants: usize,
    rounds: usize,
    turn: Duration,
    mut call: impl FnMut(usize) -> Result<(), E>,
) -> Result<Vec<Samples>, E> {
    let mut all = vec![Samples::default(); contestants];
    for _ in 0..rounds {
        for (contestant, samples) in all.iter_mut().enumerate() {
            let (start, mut calls) = (Instant::now(), 0);
            while start.elapsed() < turn / 2 {
                call(contestant)?;
                calls += 1;
            }
            let batch = (SHORTEST_SAMPLE * calls).div_duration_f64(start.elapsed()).ceil().max(1.0);
            let (start, before) = (Instant::now(), samples.0.len());
            while samples.0.len() == before || start.elapsed() < turn {
                let sample = Instant::now();
                (0..batch as usize).try_for_each(|_| call(contestant))?;
                samples.0.push(sample.elapsed().as_nanos() as f64 / batch);
            }
        }
    }
    all.iter_mut().for_each(|samples| samples.0.sort_by(f64::total_cmp));
    Ok(all)
}

/// The geometric mean.
pub fn geometric_mean(values: impl IntoIterator<Item = f64>) -> f64 {
    let (sum, count) =
        values.into_iter().fold((0.0, 0.0), |(sum, count), value| (sum + value.ln(), count + 1.0));
    (sum / count).exp()
}
