//! `gate`: fails when a case has become slower.

mod baseline;
mod paired;
mod probe;
mod stepping;
mod subject;

use std::path::PathBuf;

use anyhow::Result;
use clap::Args;
use laneops::Backend;

use crate::{Host, Selection};
use subject::Subject;

#[derive(Args)]
pub struct Options {
    #[command(flatten)]
    selection: Selection,
    /// Gate these backends [default: those of this CPU but scalar; with --against, the best that
    /// both sides have]
    #[arg(long, value_name = "NAME", value_delimiter = ',')]
    backend: Vec<Backend>,
    /// Allow this much more [default: 2 for counts, 10 for time]
    #[arg(long, value_name = "PERCENT", value_parser = percent)]
    tolerance: Option<f64>,
    /// The folder of baselines
    #[arg(long, value_name = "DIR", default_value = "perf-reports/baselines")]
    baselines: PathBuf,
    /// Write the counts to the baselines instead of comparing
    #[arg(long)]
    update: bool,
    /// Guard the laneops that this Cargo project builds [default: the current folder's]
    #[arg(long, value_name = "DIR")]
    project: Option<PathBuf>,
    /// Compare wall-clock time with this git revision of the project, instead of counts. From
    /// Python, it is the interpreter of another environment
    #[arg(long, value_name = "REV", conflicts_with_all = ["update", "baselines"])]
    against: Option<String>,
}

fn percent(text: &str) -> Result<f64, &'static str> {
    let number =
        text.trim_end_matches('%').parse().ok().filter(|number| (0.0..=1000.0).contains(number));
    number.map(|number: f64| number / 100.0).ok_or("expected a percentage from 0 to 1000")
}

/// The outcome of a comparison, as its exit code.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verdict {
    Pass = 0,
    Regression = 1,
    Unmeasured = 2,
}

/// One case's comparison.
#[derive(Debug)]
struct Finding {
    case: String,
    backend: Backend,
    verdict: Verdict,
    /// What to print, if the case moved or could not be compared.
    remark: Option<String>,
}

pub fn run(options: &Options, host: &Host) -> Result<Verdict> {
    let workloads = options.selection.load()?;
    let subject = Subject::find(host, options.project.as_deref())?;
    let findings = match &options.against {
        Some(revision) => paired::compare(options, &workloads, [&subject.at(revision)?, &subject])?,
        None => baseline::compare(options, &workloads, &subject)?,
    };
    if options.update {
        return Ok(Verdict::Pass);
    }
    let width =
        findings.iter().map(|finding| finding.case.chars().count()).max().unwrap_or_default();
    for Finding { case, backend, verdict, remark } in &findings {
        let label = ["ok", "REGRESSION", "UNMEASURED"][*verdict as usize];
        remark
            .iter()
            .for_each(|remark| println!("{label:<10}  {case:<width$}  {backend:<8}  {remark}"));
    }
    let count = |verdict| findings.iter().filter(|finding| finding.verdict == verdict).count();
    let (regressed, unmeasured) = (count(Verdict::Regression), count(Verdict::Unmeasured));
    println!(
        "gate: {} within tolerance, {regressed} regressed, {unmeasured} not measured",
        count(Verdict::Pass)
    );
    Ok(overall(findings.iter().map(|finding| finding.verdict)))
}

/// A regression is certain, so it outranks a case that could not be measured.
fn overall(verdicts: impl Iterator<Item = Verdict> + Clone) -> Verdict {
    let worst = [Verdict::Regression, Verdict::Unmeasured]
        .into_iter()
        .find(|bad| verdicts.clone().any(|verdict| verdict == *bad));
    worst.unwrap_or(Verdict::Pass)
}

#[cfg(test)]
mod tests {
    use super::{Verdict::*, *};

    #[test]
    fn one_bad_case_fails_the_gate() {
        assert_eq!(overall([Pass, Pass].into_iter()), Pass);
        assert_eq!(overall([Pass, Unmeasured].into_iter()), Unmeasured);
        assert_eq!(overall([Unmeasured, Regression, Pass].into_iter()), Regression);
    }

    #[test]
    fn a_tolerance_cannot_switch_the_gate_off() {
        assert_eq!(percent("5%"), Ok(0.05));
        assert!(["NaN", "inf", "-1"].iter().all(|text| percent(text).is_err()));
    }
}
