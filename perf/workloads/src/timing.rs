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
    for round in 0..rounds {
        for contestant in order(contestants, round) {
            let samples = &mut all[contestant];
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

/// The order of one round's turns. What a contestant leaves in the cache can slow the next by a
/// sixth, so each follows each other in some round. This is a Williams design: it steps out from
/// the first to either side in turn, and backwards in every other round.
fn order(contestants: usize, round: usize) -> impl Iterator<Item = usize> {
    (0..contestants).map(move |turn| {
        let turn = if round.is_multiple_of(2) { turn } else { contestants - 1 - turn };
        let step = if turn.is_multiple_of(2) { contestants - turn / 2 } else { turn.div_ceil(2) };
        (round / 2 + step) % contestants
    })
}

/// The geometric mean.
pub fn geometric_mean(values: impl IntoIterator<Item = f64>) -> f64 {
    let (sum, count) =
        values.into_iter().fold((0.0, 0.0), |(sum, count), value| (sum + value.ln(), count + 1.0));
    (sum / count).exp()
}

#[cfg(test)]
mod tests {
    use super::order;

    #[test]
    fn each_contestant_follows_each_other_equally_often() {
        for count in 1..12 {
            let mut followed = vec![vec![0; count]; count];
            for round in 0..2 * count {
                let mut turns: Vec<_> = order(count, round).collect();
                turns.windows(2).for_each(|pair| followed[pair[1]][pair[0]] += 1);
                turns.sort();
                assert!(turns.into_iter().eq(0..count));
            }
            for (one, others) in followed.into_iter().enumerate() {
                assert!(others.into_iter().eq((0..count).map(|other| 2 * i32::from(other != one))));
            }
        }
    }
}
