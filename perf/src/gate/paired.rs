//! Compares wall-clock time with another revision.
//!
//! The two sides run back to back, in alternating order, each time in fresh processes, so neither
//! drift nor the luck of one memory layout favours either. The median ratio of the pairs gets a
//! confidence interval that assumes nothing about the noise. Unclear cases get more pairs.

use anyhow::{Result, ensure};
use laneops::Backend;
use laneops_workloads::Workloads;

use super::probe::Probe;
use super::{Finding, Options, Subject, Verdict};
use crate::progress::Progress;

const DEFAULT_TOLERANCE: f64 = 0.10;

/// The fewest pairs whose range is a 99% interval for their median.
const ROUND: usize = 8;
const MAX_PAIRS: usize = 12 * ROUND;

pub(super) fn compare(
    options: &Options,
    workloads: &Workloads,
    subjects: [&Subject; 2],
) -> Result<Vec<Finding>> {
    for backend in &options.backend {
        ensure!(
            backend.is_available() && *backend != Backend::Hifi,
            "{backend} cannot be timed on this machine; gate its counts instead"
        );
    }
    let probes = [
        Probe::build(subjects[0], std::env::consts::ARCH)?,
        Probe::build(subjects[1], std::env::consts::ARCH)?,
    ];
    let mut backends = options.backend.clone();
    if backends.is_empty() {
        let is_new = Backend::detect() == Backend::Avx512 && !probes[0].knows(Backend::Avx512)?;
        backends.push(if is_new { Backend::Avx2 } else { Backend::detect() });
    }
    let tolerance = options.tolerance.unwrap_or(DEFAULT_TOLERANCE);
    let (progress, mut findings) =
        (Progress::new(backends.len() * workloads.cases.len()), Vec::new());
    for (backend, case) in
        backends.iter().flat_map(|&backend| workloads.cases.iter().map(move |case| (backend, case)))
    {
        progress.start(&case.name);
        // The other side may be an older release, which would refuse a file with a newer operator.
        let alone = workloads.only(case)?;
        probes.iter().try_for_each(|probe| probe.load(&alone))?;
        if options.selection.workloads.is_none() && probes[0].time(backend, case).is_err() {
            println!("{} is not compared, since the other side cannot run it", case.name);
            continue;
        }
        let (verdict, estimate) = decide(tolerance, |pair| {
            let mut times = [0.0; 2];
            for side in [pair % 2, 1 - pair % 2] {
                times[side] = probes[side].time(backend, case)?;
            }
            Ok(times[1] / times[0])
        })?;
        let [low, median, high] =
            [estimate.low, estimate.median, estimate.high].map(|ratio| 100.0 * (ratio - 1.0));
        let advice = if verdict == Verdict::Unmeasured {
            "; too noisy to call, so run it again when the machine is quieter"
        } else {
            ""
        };
        let remark = format!(
            "{median:+.1}% time (99% interval {low:+.1}% to {high:+.1}%, {} pairs){advice}",
            estimate.pairs
        );
        let moved = verdict != Verdict::Pass || low > 1.0 || high < -1.0;
        findings.push(Finding {
            case: case.name.clone(),
            backend,
            verdict,
            remark: moved.then_some(remark),
        });
    }
    ensure!(!findings.is_empty(), "the other side can run none of these cases");
    Ok(findings)
}

/// The median of new time over old, and its 99% confidence interval.
#[derive(Debug)]
struct Estimate {
    low: f64,
    median: f64,
    high: f64,
    pairs: usize,
}

impl Estimate {
    /// The median is below the `k`th smallest as often as fewer than `k` of that many coins show
    /// heads.
    fn new(ratios: &mut [f64]) -> Self {
        ratios.sort_by(f64::total_cmp);
        let pairs = ratios.len();
        let (mut dropped, mut chance) = (0, 0.5f64.powi(pairs as i32));
        let mut tail = chance;
        loop {
            chance *= (pairs - dropped) as f64 / (dropped + 1) as f64;
            tail += chance;
            if tail > 0.005 {
                break;
            }
            dropped += 1;
        }
        let median = (ratios[(pairs - 1) / 2] * ratios[pairs / 2]).sqrt();
        Self { low: ratios[dropped], median, high: ratios[pairs - 1 - dropped], pairs }
    }
}

/// Takes pairs until the interval is on one side of the tolerance, or there are [`MAX_PAIRS`].
fn decide(
    tolerance: f64,
    mut ratio: impl FnMut(usize) -> Result<f64>,
) -> Result<(Verdict, Estimate)> {
    let (limit, mut ratios) = (1.0 + tolerance, Vec::new());
    loop {
        for _ in 0..ROUND {
            ratios.push(ratio(ratios.len())?);
        }
        let estimate = Estimate::new(&mut ratios);
        let verdict = match estimate {
            Estimate { high, .. } if high <= limit => Verdict::Pass,
            // A burst of noise can fill one round, so a regression needs two.
            Estimate { low, pairs, .. } if low > limit && pairs > ROUND => Verdict::Regression,
            Estimate { pairs: ..MAX_PAIRS, .. } => continue,
            Estimate { low, median, .. } if median > limit && low > 1.0 => Verdict::Regression,
            Estimate { median, high, .. } if median <= limit && high <= limit + tolerance => {
                Verdict::Pass
            }
            _ => Verdict::Unmeasured,
        };
        return Ok((verdict, estimate));
    }
}

#[cfg(test)]
mod tests {
    use laneops::{DType, Generator};

    use super::*;

    /// The verdicts on 300 cases that are `slowdown` times as slow, under noise with outliers.
    fn verdicts(slowdown: f64, noise: f64) -> Vec<Verdict> {
        let normals = laneops::randn(
            &laneops::Context::new().unwrap(),
            &[300 * MAX_PAIRS],
            DType::F64,
            &mut Generator::new(1),
        );
        let normals = normals.unwrap().to_vec::<f64>().unwrap();
        let ratio =
            |z: f64| Ok(slowdown * (noise * z * if z.abs() > 1.8 { 5.0 } else { 1.0 }).exp());
        normals
            .chunks(MAX_PAIRS)
            .map(|noise| decide(0.1, |pair| ratio(noise[pair])).unwrap().0)
            .collect()
    }

    #[test]
    fn noise_alone_passes_and_a_fifth_more_time_fails() {
        assert!(verdicts(1.0, 0.1).iter().all(|&verdict| verdict == Verdict::Pass));
        assert!(verdicts(1.2, 0.1).iter().all(|&verdict| verdict == Verdict::Regression));
    }

    #[test]
    fn hopeless_noise_is_not_called() {
        let unmeasured =
            verdicts(1.1, 2.0).iter().filter(|&&verdict| verdict == Verdict::Unmeasured).count();
        assert!(unmeasured > 270, "{unmeasured}");
    }

    #[test]
    fn intervals_match_the_sign_test() {
        for (pairs, low, high) in [(8, 1.0, 8.0), (16, 3.0, 14.0), (40, 12.0, 29.0)] {
            let estimate = Estimate::new(&mut (1..=pairs).map(f64::from).collect::<Vec<_>>());
            assert_eq!((estimate.low, estimate.high), (low, high));
        }
    }
}
