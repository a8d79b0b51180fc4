//! Compares instruction counts with stored ones.

use std::collections::BTreeMap;

use anyhow::{Context, Result, ensure};
use laneops::Backend;
use laneops_workloads::{Case, Workloads};
use serde::{Deserialize, Serialize};

use super::probe::{Counter, Probe};
use super::{Finding, Options, Subject, Verdict};
use crate::files;
use crate::progress::Progress;

const DEFAULT_TOLERANCE: f64 = 0.02;

#[derive(Debug, Serialize, Deserialize)]
struct Baseline {
    version: u32,
    /// None for the HiFi model, whose counts do not depend on it.
    compiler: Option<String>,
    cases: BTreeMap<String, Entry>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
struct Entry {
    /// What was counted, so that an edited case is not compared with its old self.
    call: String,
    instructions: u64,
}

/// Compares the counts, or with `--update` stores them and finds nothing.
pub(super) fn compare(
    options: &Options,
    workloads: &Workloads,
    subject: &Subject,
) -> Result<Vec<Finding>> {
    let mut backends = options.backend.clone();
    if backends.is_empty() {
        backends.extend(Backend::available().filter(|&backend| backend != Backend::Scalar));
    }
    // Naming NEON on another machine moves the backends that run anywhere to Arm with it.
    let shared_arch =
        if backends.contains(&Backend::Neon) { "aarch64" } else { std::env::consts::ARCH };
    let (filter, mut findings) =
        (options.selection.filter.as_deref().unwrap_or_default(), Vec::new());
    let progress = Progress::new(backends.len());
    for backend in backends {
        let (arch, name) = match backend {
            Backend::Hifi => (std::env::consts::ARCH, "hifi".into()),
            Backend::Avx2 | Backend::Avx512 => ("x86_64", format!("x86_64-{backend}")),
            _ => (shared_arch, format!("{shared_arch}-{backend}")),
        };
        progress.start(&format!("counting {} cases on {name}", workloads.cases.len()));
        let (counter, path) =
            (Counter::of(subject, backend, arch), options.baselines.join(format!("{name}.json")));
        // Baselines from before this backend, or from a CPU without it, are still whole.
        if backend == Backend::Avx512
            && options.backend.is_empty()
            && !options.update
            && !path.exists()
        {
            println!(
                "avx512 is not gated, since there is no {}; `gate --update` adds it",
                path.display()
            );
            continue;
        }
        ensure!(
            backend != Backend::Avx512 || backend.is_available(),
            "avx512 can only be counted on a CPU that has it"
        );
        ensure!(
            options.update || path.exists(),
            "there is no baseline {}; run `gate --update` and commit it",
            path.display()
        );
        // Without a filter, an update replaces the whole file, even one that cannot be read.
        let keeps_old = !options.update || (!filter.is_empty() && path.exists());
        let stored: Option<Baseline> = keeps_old.then(|| files::read_json(&path)).transpose()?;

        let probe = Probe::build(subject, arch)?;
        probe.load(&workloads.text)?;
        let counted = probe.count(counter, backend, &workloads.cases)?;
        let entry = |(case, instructions): (&Case, u64)| {
            (case.name.clone(), Entry { call: case.to_string(), instructions })
        };
        let mut current = Baseline {
            version: files::VERSION,
            compiler: (counter != Counter::Model).then_some(counted.compiler),
            cases: workloads.cases.iter().zip(counted.values).map(entry).collect(),
        };
        if let Some(stored) = &stored {
            check_compiler(stored, &current).with_context(|| path.display().to_string())?;
        }
        match stored {
            Some(stored) if !options.update => {
                // The built-in suite grows with each release, which is no fault of a stored
                // baseline.
                if options.selection.workloads.is_none() {
                    let all = current.cases.len();
                    current.cases.retain(|name, _| stored.cases.contains_key(name));
                    ensure!(
                        !current.cases.is_empty(),
                        "{} has none of these cases; run `gate --update`",
                        path.display()
                    );
                    if current.cases.len() < all {
                        println!(
                            "{} built-in cases are not gated, since {} lacks them; `gate --update` adds them",
                            all - current.cases.len(),
                            path.display()
                        );
                    }
                }
                findings.extend(judge(
                    backend,
                    &stored,
                    &current,
                    filter,
                    options.tolerance.unwrap_or(DEFAULT_TOLERANCE),
                ));
            }
            _ => {
                current.cases.extend(
                    stored
                        .into_iter()
                        .flat_map(|stored| stored.cases)
                        .filter(|(name, _)| !name.contains(filter)),
                );
                files::write_json(&path, &current)?;
                println!("wrote {}", path.display());
            }
        }
    }
    Ok(findings)
}

fn check_compiler(stored: &Baseline, current: &Baseline) -> Result<()> {
    let [old, new] =
        [stored, current].map(|baseline| baseline.compiler.as_deref().unwrap_or("no compiler"));
    ensure!(
        old == new,
        "counted with {old}, but this is {new}; use that compiler, or run `gate --update` without a filter on a commit that you trust"
    );
    Ok(())
}

fn judge(
    backend: Backend,
    stored: &Baseline,
    current: &Baseline,
    filter: &str,
    tolerance: f64,
) -> Vec<Finding> {
    let dropped = stored
        .cases
        .keys()
        .filter(|name| name.contains(filter) && !current.cases.contains_key(*name));
    let finding = |name: &String| {
        let unmeasured = |cause: &str| {
            (Verdict::Unmeasured, Some(format!("{cause}; run `gate --update` if that is intended")))
        };
        let (verdict, remark) = match (stored.cases.get(name), current.cases.get(name)) {
            (None, _) => unmeasured("is not in the baseline"),
            (_, None) => unmeasured("is in the baseline but not in the workloads"),
            (Some(old), Some(new)) if old.call != new.call => {
                unmeasured(&format!("was {}, and is now {}", old.call, new.call))
            }
            (Some(old), Some(new)) => {
                let change = new.instructions as f64 / old.instructions as f64 - 1.0;
                let advice =
                    if change < -tolerance { "; `gate --update` keeps the gain" } else { "" };
                let remark = format!(
                    "{:>10} -> {:>10}  {:+.1}%{advice}",
                    old.instructions,
                    new.instructions,
                    100.0 * change
                );
                let verdict = if change > tolerance { Verdict::Regression } else { Verdict::Pass };
                (verdict, (change.abs() > tolerance.min(0.005)).then_some(remark))
            }
        };
        Finding { case: name.clone(), backend, verdict, remark }
    };
    current.cases.keys().chain(dropped).map(finding).collect()
}

#[cfg(test)]
mod tests {
    use super::{Verdict::*, *};

    fn baseline(cases: &[(&str, &str, u64)]) -> Baseline {
        let entry = |&(name, call, instructions): &(&str, &str, u64)| {
            (name.into(), Entry { call: call.into(), instructions })
        };
        Baseline {
            version: 1,
            compiler: Some("rustc 1".into()),
            cases: cases.iter().map(entry).collect(),
        }
    }

    fn verdicts(current: &[(&str, &str, u64)], filter: &str) -> Vec<Verdict> {
        let stored = baseline(&[("a", "f32", 1000), ("b", "u8", 1000)]);
        judge(Backend::Portable, &stored, &baseline(current), filter, 0.02)
            .iter()
            .map(|finding| finding.verdict)
            .collect()
    }

    #[test]
    fn only_growth_past_the_tolerance_regresses() {
        assert_eq!(verdicts(&[("a", "f32", 1019), ("b", "u8", 1021)], ""), [Pass, Regression]);
        assert_eq!(verdicts(&[("a", "f32", 500), ("b", "u8", 1000)], ""), [Pass, Pass]);
    }

    #[test]
    fn new_edited_and_dropped_cases_do_not_pass() {
        assert_eq!(verdicts(&[("a", "f64", 1000), ("c", "u8", 1000)], ""), [Unmeasured; 3]);
        assert_eq!(verdicts(&[("a", "f32", 1000)], "a"), [Pass]);
    }

    #[test]
    fn another_compiler_is_refused() {
        let other = Baseline { compiler: Some("rustc 2".into()), ..baseline(&[]) };
        assert!(check_compiler(&baseline(&[]), &baseline(&[])).is_ok());
        assert!(
            check_compiler(&baseline(&[]), &other).unwrap_err().to_string().contains("--update")
        );
    }
}
