//! Compares instruction counts with stored ones.

use std::collections::BTreeMap;

use anyhow::{Context, Result, ensure};
use laneops::{Backend, BlockOrder};
use laneops_workloads::{Case, Operation, Workloads};
use serde::{Deserialize, Serialize};

use super::probe::{Counter, Probe};
use super::{Finding, Options, Verdict};
use crate::progress::Progress;
use crate::{files, system};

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

/// Stored baselines hold this text, so its form stays as it is.
fn describe(case: &Case) -> String {
    let mode = |order: &BlockOrder| if *order == BlockOrder::Crd { "CRD" } else { "DCR" };
    let dim = |dim: &Option<isize>| dim.map_or(String::new(), |dim| format!(" dim={dim}"));
    let arguments = match &case.operation {
        Operation::DepthToSpace { side, order } | Operation::SpaceToDepth { side, order } => {
            format!(" block={side} {}", mode(order))
        }
        Operation::Permute { dims } => format!(" dims={dims:?}"),
        Operation::Any { dims, density }
        | Operation::All { dims, density }
        | Operation::AllFinite { dims, density } => {
            format!(
                "{} density={density}",
                dims.as_ref().map_or(String::new(), |dims| format!(" dims={dims:?}"))
            )
        }
        Operation::RepeatIndices { counts, density } => {
            format!(" counts={counts:?} density={density}")
        }
        Operation::RepeatEach { dim: at, counts, density } => {
            format!("{} counts={counts:?} density={density}", dim(at))
        }
        Operation::Repeat { dim: at, repeats } => format!("{} repeats={repeats}", dim(at)),
        Operation::Full { value } => format!(" value={value}"),
        Operation::Rand | Operation::Randn => String::new(),
        Operation::Randint { low, high } => format!(" low={low} high={high}"),
    };
    format!(
        "{} {:?}{}{arguments}",
        case.dtype,
        case.shape,
        if case.channels_last { " channels_last" } else { "" }
    )
}

/// Compares the counts, or with `--update` stores them and finds nothing.
pub(super) fn compare(options: &Options, workloads: &Workloads) -> Result<Vec<Finding>> {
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
            Backend::Avx2 => ("x86_64", "x86_64-avx2".into()),
            _ => (shared_arch, format!("{shared_arch}-{backend}")),
        };
        progress.start(&format!("counting {} cases on {name}", workloads.cases.len()));
        let (counter, path) =
            (Counter::of(backend, arch), options.baselines.join(format!("{name}.json")));
        ensure!(
            options.update || path.exists(),
            "there is no baseline {}; run `gate --update` and commit it",
            path.display()
        );
        // Without a filter, an update replaces the whole file, even one that cannot be read.
        let keeps_old = !options.update || (!filter.is_empty() && path.exists());
        let stored: Option<Baseline> = keeps_old.then(|| files::read_json(&path)).transpose()?;

        let counted = Probe::build(system::checkout(), arch, workloads)?.count(
            counter,
            backend,
            &workloads.cases,
        )?;
        let entry = |(case, instructions): (&Case, u64)| {
            (case.name.clone(), Entry { call: describe(case), instructions })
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
