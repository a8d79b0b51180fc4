//! `tune`: finds the best backend here, and the sizes from which threads and streaming stores pay.

use std::path::PathBuf;
use std::time::{Duration, Instant};

use anyhow::Result;
use clap::Args;
use laneops::{Backend, Context, Profile};
use laneops_workloads::timing::{self, geometric_mean};
use laneops_workloads::{Case, Family, Prepared};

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
    threshold!(streaming_copy_bytes: Copy, Map, Repeat),
    threshold!(streaming_fill_bytes: Fill),
    threshold!(parallel_copy_bytes: Copy, Map, Repeat),
    threshold!(parallel_reduce_bytes: Reduce),
    threshold!(parallel_fill_bytes: Fill),
    threshold!(parallel_random_bytes: Random),
];

pub fn run(options: &Options) -> Result<()> {
    let cases = options.selection.load()?.cases;
    let progress = Progress::new(1 + THRESHOLDS.len());
    let (mut profile, mut lines) = (Profile::default(), Vec::new());

    progress.start("backend");
    let others = Backend::available()
        .filter(|other| ![Backend::detect(), Backend::Scalar, Backend::Hifi].contains(other));
    for backend in others {
        let mut changed = profile.clone();
        changed.backend = Some(backend);
        lines.push(format!(
            "backend {backend}: {}",
            keep_if_it_gains(&mut profile, changed, &cases)?
        ));
    }
    for threshold in &THRESHOLDS {
        progress.start(threshold.name);
        let users: Vec<_> = cases
            .iter()
            .filter(|case| threshold.families.contains(&case.family()))
            .cloned()
            .collect();
        let typical =
            users.iter().filter(|case| case.is_memory_bound() || case.family() == Family::Random);
        let Some(case) = typical.max_by(|a, b| a.bytes().total_cmp(&b.bytes())) else {
            lines.push(format!("{}: no case uses it", threshold.name));
            continue;
        };
        let (bytes, mut changed) =
            (first_lasting_win(&gains_by_size(&profile, threshold, case)?), profile.clone());
        let old = std::mem::replace((threshold.field)(&mut changed), bytes);
        // A case on the same side of both thresholds would only add noise.
        let between = old.min(bytes) as f64 / 2.0..old.max(bytes) as f64 * 2.0;
        let moved: Vec<_> = users
            .into_iter()
            .filter(|case| bytes != old && between.contains(&case.bytes()))
            .collect();
        let choice =
            if bytes == Profile::NEVER { "never".into() } else { format!("{} KiB", bytes >> 10) };
        lines.push(format!(
            "{} {choice}: {}",
            threshold.name,
            keep_if_it_gains(&mut profile, changed, &moved)?
        ));
    }
    drop(progress);
    println!("{}\n", lines.join("\n"));
    if profile == Profile::default() {
        // A script may go on to load the file.
        files::write(&options.out, "# The defaults stand.\nversion = 1\n")?;
        println!(
            "The defaults stand: no change gained twice in a row, so there is nothing to set."
        );
    } else {
        files::write(&options.out, &profile.to_string())?;
        println!("Wrote {0}. To use it, set LANEOPS_PROFILE={0}", options.out.display());
    }
    Ok(())
}

/// Takes the `changed` profile if `cases` gain by it in two separate runs. Returns what was found.
fn keep_if_it_gains(profile: &mut Profile, changed: Profile, cases: &[Case]) -> Result<String> {
    if cases.is_empty() {
        return Ok("would change no case".into());
    }
    let mut least = f64::MAX;
    for _ in 0..2 {
        let contexts = || {
            [&*profile, &changed].map(|profile| Context::default().with_profile(profile.clone()))
        };
        let timed = cases.iter().map(|case| {
            Ok((case.calls, times(case, contexts(), changed.backend == profile.backend)?))
        });
        least = least.min(overall_gain(&timed.collect::<Result<Vec<_>>>()?));
        if least < MARGIN {
            return Ok(format!("{least:.2}x, not taken"));
        }
    }
    *profile = changed;
    Ok(format!("{least:.2}x or more in two runs, over {} of the cases", cases.len()))
}

/// Recorded calls count by their time, and other cases all alike.
fn overall_gain(timed: &[(Option<u64>, [f64; 2])]) -> f64 {
    let total = |side: usize| {
        timed.iter().map(|(calls, times)| Some((*calls)? as f64 * times[side])).sum::<Option<f64>>()
    };
    match (total(0), total(1)) {
        (Some(before), Some(after)) => before / after,
        _ => geometric_mean(timed.iter().map(|(_, [before, after])| before / after)),
    }
}

/// What turning the setting on gains, at sizes that double.
fn gains_by_size(
    profile: &Profile,
    threshold: &Threshold,
    case: &Case,
) -> Result<Vec<(usize, f64)>> {
    let threads = threshold.name.starts_with("parallel");
    let context = if threads { Context::default() } else { Context::default().serial() };
    // Random work is counted in Philox's bytes, which are those of `rand` in f32.
    let case = match case.family() {
        Family::Random => "rand.tuned = { dtype = 'f32', shape = [1024] }".parse()?,
        _ => case.clone(),
    };
    let gain_at = |bytes: usize| {
        let contexts = [Profile::NEVER, bytes / 2].map(|setting| {
            let mut profile = profile.clone();
            *(threshold.field)(&mut profile) = setting;
            context.clone().with_profile(profile)
        });
        let [off, on] = times(&case.resized(bytes), contexts, threads)?;
        Ok((bytes, off / on))
    };
    (17..=26).map(|bits| 1 << bits).map(gain_at).collect()
}

/// The median nanoseconds of the case in each context.
fn times(case: &Case, contexts: [Context; 2], pause: bool) -> Result<[f64; 2]> {
    let mut prepared = Prepared::new(case)?;
    if !pause || prepared.bytes() < 1 << 17 {
        let samples = timing::race(2, 5, Duration::from_millis(6), |contestant| {
            prepared.run(&contexts[contestant])
        })?;
        return Ok([samples[0].median(), samples[1].median()]);
    }
    let mut times = [[Duration::MAX; 15]; 2];
    for round in 0..15 {
        for (times, context) in times.iter_mut().zip(&contexts) {
            for _ in 0..3 {
                // Spinning lets the pool sleep, as other work would, without giving up this core.
                let paused = Instant::now();
                while paused.elapsed() < PAUSE {}
                let start = Instant::now();
                prepared.run(context)?;
                times[round] = start.elapsed();
            }
        }
    }
    Ok(times.map(|mut times| times.select_nth_unstable(7).1.as_nanos() as f64))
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
    fn recorded_calls_weigh_by_their_time() {
        assert_eq!(overall_gain(&[(Some(1), [100.0, 50.0]), (Some(100), [1.0, 2.0])]), 0.8);
        assert_eq!(overall_gain(&[(None, [100.0, 50.0]), (None, [1.0, 2.0])]), 1.0);
    }

    #[test]
    fn a_threshold_needs_a_win_that_lasts() {
        assert_eq!(first_lasting_win(&[(1, 0.5), (2, 1.02), (4, 1.3), (8, 1.0), (16, 1.9)]), 4);
        assert_eq!(first_lasting_win(&[(1, 1.4), (2, 0.7), (4, 1.3)]), 4);
        assert_eq!(first_lasting_win(&[(1, 1.4), (2, 0.7)]), Profile::NEVER);
        assert_eq!(first_lasting_win(&[(1, 1.06), (2, 1.0), (4, 0.99)]), Profile::NEVER);
    }
}
