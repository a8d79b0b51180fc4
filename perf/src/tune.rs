//! `tune`: finds the sizes from which threads and streaming stores pay on this machine.

use std::path::PathBuf;
use std::time::{Duration, Instant};

use anyhow::Result;
use clap::Args;
use laneops::{Context, DType, Profile};
use laneops_workloads::timing::{self, geometric_mean};
use laneops_workloads::{Case, Family, Operation, Prepared};

use crate::progress::Progress;
use crate::{Selection, files};

/// A setting must win by this much to count, since less may be noise.
const MARGIN: f64 = 1.05;

/// A server's pool has usually gone to sleep by the time of the next call.
const PAUSE: Duration = Duration::from_micros(500);

#[derive(Args)]
pub struct Options {
    #[command(flatten)]
    selection: Selection,
    /// Write the profile here
    #[arg(long, value_name = "FILE", default_value = "laneops-profile.toml")]
    out: PathBuf,
}

struct Threshold {
    name: &'static str,
    field: fn(&mut Profile) -> &mut usize,
    families: &'static [Family],
}

macro_rules! threshold {
    ($field:ident: $($family:ident),+) => {
        Threshold {
            name: stringify!($field),
            field: |profile| &mut profile.$field,
            families: &[$(Family::$family),+],
        }
    };
}

/// Streaming comes first, since it changes what threads gain.
const THRESHOLDS: [Threshold; 6] = [
    threshold!(streaming_copy_bytes: Copy, Repeat),
    threshold!(streaming_fill_bytes: Fill),
    threshold!(parallel_copy_bytes: Copy, Repeat),
    threshold!(parallel_reduce_bytes: Reduce),
    threshold!(parallel_fill_bytes: Fill),
    threshold!(parallel_random_bytes: Random),
];

pub fn run(options: &Options) -> Result<()> {
    let (cases, context) = (options.selection.load()?.cases, Context::new()?);
    let (mut profile, mut lines) = (Profile::default(), Vec::new());
    let progress = Progress::new(THRESHOLDS.len() + cases.len());
    for threshold in &THRESHOLDS {
        progress.start(threshold.name);
        let typical = cases
            .iter()
            .filter(|case| threshold.families.contains(&case.family()) && !case.stops_early());
        let Some(case) = typical.max_by(|a, b| a.bytes().total_cmp(&b.bytes())) else {
            lines.push(format!("{}: left as it was, since no case uses it", threshold.name));
            continue;
        };
        let gains = gains_by_size(&context, &profile, threshold, case)?;
        let bytes = first_lasting_win(&gains);
        *(threshold.field)(&mut profile) = bytes;
        let curve: Vec<_> =
            gains.iter().map(|(bytes, gain)| format!("{} KiB {gain:.2}x", bytes >> 10)).collect();
        let choice =
            if bytes == Profile::NEVER { "never".into() } else { format!("{} KiB", bytes >> 10) };
        lines.push(format!(
            "{}: {choice}\n    gains on {}: {}",
            threshold.name,
            case.name,
            curve.join(", ")
        ));
    }

    let mut gains = Vec::new();
    for case in &cases {
        progress.start(&case.name);
        gains.push((
            gain(
                case,
                [Profile::default(), profile.clone()].map(|p| context.clone().with_profile(p)),
                true,
            )?,
            &case.name,
        ));
    }
    drop(progress);
    files::write(&options.out, &profile.to_string())?;
    println!("{}\n", lines.join("\n"));
    gains.sort_by(|a, b| a.0.total_cmp(&b.0));
    let (mean, (worst, best)) =
        (geometric_mean(gains.iter().map(|gain| gain.0)), (gains[0], gains[gains.len() - 1]));
    let verdict = if mean > 1.02 { "The profile gains" } else { "There was no gain overall:" };
    println!(
        "{verdict} {mean:.2}x over the defaults (geometric mean), from {:.2}x on {} to {:.2}x on {}.",
        worst.0, worst.1, best.0, best.1
    );
    println!("Wrote {0}. To use it, set LANEOPS_PROFILE={0}", options.out.display());
    Ok(())
}

/// What turning the setting on gains, at sizes that double.
fn gains_by_size(
    context: &Context,
    profile: &Profile,
    threshold: &Threshold,
    case: &Case,
) -> Result<Vec<(usize, f64)>> {
    let threads = threshold.name.starts_with("parallel");
    let context = if threads { context.clone() } else { context.clone().serial() };
    // Random work is counted in Philox's bytes, which are those of `rand` in f32.
    let case = match case.family() {
        Family::Random => Case { dtype: DType::F32, operation: Operation::Rand, ..case.clone() },
        _ => case.clone(),
    };
    let gain_at = |bytes: usize| {
        let contexts = [Profile::NEVER, bytes / 2].map(|setting| {
            let mut profile = profile.clone();
            *(threshold.field)(&mut profile) = setting;
            context.clone().with_profile(profile)
        });
        Ok((bytes, gain(&case.resized(bytes), contexts, threads)?))
    };
    (17..=26).map(|bits| 1 << bits).map(gain_at).collect()
}

/// How many times as fast the case runs in the second context as in the first.
fn gain(case: &Case, contexts: [Context; 2], pause: bool) -> Result<f64> {
    let mut prepared = Prepared::new(case)?;
    if !pause || prepared.bytes() < 1 << 17 {
        let samples = timing::race(2, 5, Duration::from_millis(12), |contestant| {
            prepared.run(&contexts[contestant])
        })?;
        return Ok(samples[0].median() / samples[1].median());
    }
    let mut ratios = Vec::new();
    for _ in 0..15 {
        let mut times = [Duration::MAX; 2];
        for (time, context) in times.iter_mut().zip(&contexts) {
            for _ in 0..3 {
                // Spinning lets the pool sleep, as other work would, without giving up this core.
                let paused = Instant::now();
                while paused.elapsed() < PAUSE {}
                let start = Instant::now();
                prepared.run(context)?;
                *time = start.elapsed();
            }
        }
        ratios.push(times[0].div_duration_f64(times[1]));
    }
    ratios.sort_by(f64::total_cmp);
    Ok(ratios[ratios.len() / 2])
}

/// The least size that wins, and above which nothing loses.
fn first_lasting_win(gains: &[(usize, f64)]) -> usize {
    let harmless = gains.iter().rev().take_while(|&&(_, gain)| gain > 1.0 / MARGIN);
    let pays_on = |first: usize| {
        geometric_mean(gains.iter().filter(|gain| gain.0 >= first).map(|gain| gain.1)) > MARGIN
    };
    harmless
        .filter(|&&(bytes, gain)| gain > MARGIN && pays_on(bytes))
        .last()
        .map_or(Profile::NEVER, |&(bytes, _)| bytes)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_threshold_needs_a_win_that_lasts() {
        assert_eq!(first_lasting_win(&[(1, 0.5), (2, 1.02), (4, 1.3), (8, 1.0), (16, 1.9)]), 4);
        assert_eq!(first_lasting_win(&[(1, 1.4), (2, 0.7), (4, 1.3)]), 4);
        assert_eq!(first_lasting_win(&[(1, 1.4), (2, 0.7)]), Profile::NEVER);
        assert_eq!(first_lasting_win(&[(1, 1.06), (2, 1.0), (4, 0.99)]), Profile::NEVER);
    }
}
