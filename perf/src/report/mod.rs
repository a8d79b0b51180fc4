//! `report`: measures every case, and writes what it found.

mod chart;
mod data;
mod markdown;

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::Result;
use clap::Args;
use laneops::{Backend, Context};
use laneops_workloads::{COMPILER, Case, Limit, Prepared, timing};

use crate::progress::Progress;
use crate::{Selection, files, system};
use data::{CaseReport, HifiModel, Race, Report, Timing};

/// The HiFi model is slow, so larger cases are modelled at this size.
const MODELLED_BYTES: usize = 2 << 20;

#[derive(Args)]
pub struct Options {
    #[command(flatten)]
    selection: Selection,
    /// Write the report here
    #[arg(long, value_name = "DIR", default_value = "perf-reports")]
    out: PathBuf,
}

#[derive(Args)]
pub struct RenderOptions {
    #[command(flatten)]
    selection: Selection,
    /// The folder that holds report.json
    #[arg(long, value_name = "DIR", default_value = "perf-reports")]
    out: PathBuf,
}

pub fn run(options: &Options) -> Result<()> {
    let (cases, context) = (options.selection.load()?.cases, Context::new()?);
    let races = read_races(&options.out)?;
    std::fs::create_dir_all(&options.out)?;
    let progress = Progress::new(cases.len());
    let measured = cases.iter().map(|case| {
        progress.start(&case.name);
        measure(&context, case)
    });
    let report = Report {
        version: files::VERSION,
        cpu: system::cpu(),
        compiler: COMPILER.into(),
        commit: system::commit(),
        backend: context.backend().to_string(),
        threads: context.num_threads(),
        cases: measured.collect::<Result<_>>()?,
    };
    drop(progress);
    files::write_json(&options.out.join("report.json"), &report)?;
    write_pages(&options.out, &report, races)
}

pub fn render(options: &RenderOptions) -> Result<()> {
    let mut report: Report = files::read_json(&options.out.join("report.json"))?;
    let Selection { filter, workloads } = &options.selection;
    let listed = workloads.as_ref().map(|_| options.selection.load()).transpose()?;
    report.cases.retain(|case| {
        case.name.contains(filter.as_deref().unwrap_or_default())
            && listed
                .as_ref()
                .is_none_or(|listed| listed.cases.iter().any(|other| other.name == case.name))
    });
    anyhow::ensure!(!report.cases.is_empty(), "the report has none of the selected cases");
    write_pages(&options.out, &report, read_races(&options.out)?)
}

/// The races in `races/`, by file name.
fn read_races(folder: &Path) -> Result<Vec<(String, Race)>> {
    let mut races = Vec::new();
    for entry in std::fs::read_dir(folder.join("races")).into_iter().flatten() {
        let path = entry?.path();
        if let Some(name) = path.file_name().and_then(|name| name.to_str()?.strip_suffix(".json")) {
            races.push((name.to_owned(), files::read_json(&path)?));
        }
    }
    races.sort_by(|a, b| a.0.cmp(&b.0));
    Ok(races)
}

fn write_pages(folder: &Path, report: &Report, races: Vec<(String, Race)>) -> Result<()> {
    files::write(&folder.join("limit.svg"), &chart::share_of_limit(report)?)?;
    files::write(&folder.join("speed-up.svg"), &chart::speed_up(report)?)?;
    for (name, race) in &races {
        files::write(&folder.join(format!("races/{name}.svg")), &chart::race(race)?)?;
    }
    let page = folder.join("report.md");
    files::write(&page, &markdown::page(report, &races))?;
    println!("{}\nThe whole report is in {}.", markdown::summary(report), page.display());
    Ok(())
}

fn measure(base: &Context, case: &Case) -> Result<CaseReport> {
    let mut prepared = Prepared::new(case)?;
    let mut limit = Limit::new(&prepared);
    let mut contexts = Vec::new();
    for backend in
        Backend::available().filter(|backend| ![Backend::Scalar, Backend::Hifi].contains(backend))
    {
        let context = base.clone().with_backend(backend)?;
        contexts.push(context.clone().serial());
        contexts.extend((context.num_threads() > 1).then_some(context));
    }
    let (ways, ours) = (limit.ways(), contexts.len());
    // In twice as many rounds as there are contestants, each follows each other equally often.
    let (contestants, turn) = (ours + ways.len(), Duration::from_millis(8));
    let mut samples =
        timing::race(contestants, 2 * contestants, turn, |contestant| {
            match contexts.get(contestant) {
                Some(context) => prepared.run(context),
                None => {
                    limit.run(ways[contestant - ours].0);
                    Ok(())
                }
            }
        })?;
    let limits = samples.split_off(ours).into_iter().map(|samples| samples.median());
    let (limit_ns, (_, limit_way)) =
        limits.zip(ways).min_by(|a, b| a.0.total_cmp(&b.0)).expect("there is a way");
    // The reference is bound by arithmetic, and a few calls of it take as long as all the rest.
    let reference = base.clone().with_backend(Backend::Scalar)?.serial();
    samples.extend(timing::race(1, 2, Duration::from_millis(30), |_| prepared.run(&reference))?);
    contexts.push(reference);

    let (bytes, reference_ns) = (prepared.bytes(), samples[ours].median());
    let timing = |(context, samples): (&Context, &timing::Samples)| Timing {
        backend: context.backend().to_string(),
        threads: context.num_threads(),
        p50_ns: rounded(samples.median()),
        p99_ns: rounded(samples.quantile(0.99)),
        bytes_per_second: rounded(bytes as f64 / samples.median() * 1e9),
        speed_up: rounded(reference_ns / samples.median()),
        share_of_limit: rounded(limit_ns / samples.median()),
    };
    let mut modelled = Prepared::new(&case.capped(MODELLED_BYTES))?;
    let (result, cost) = base.model_hifi(|hifi| modelled.run(hifi));
    result?;
    let (result, explanation) = base.explain(|context| prepared.run(context));
    result?;
    let streams = if explanation.streaming() { ", streaming" } else { "" };
    let shared = if explanation.threads() > 1 {
        format!(", {} threads", explanation.threads())
    } else {
        String::new()
    };
    Ok(CaseReport {
        strategy: format!("{}{streams}{shared}", explanation.strategy()),
        calls: case.calls,
        name: case.name.clone(),
        dtype: case.first().dtype.to_string(),
        shape: case.first().shape.clone(),
        bytes,
        memory_bound: case.is_memory_bound(),
        limit_ns: rounded(limit_ns),
        limit_way: (*limit_way).into(),
        timings: contexts.iter().zip(&samples).map(timing).collect(),
        hifi_modelled: HifiModel {
            bytes: modelled.bytes(),
            instructions: cost.instructions,
            min_cycles: cost.min_cycles,
        },
    })
}

/// Four significant digits are more than the machine repeats.
fn rounded(value: f64) -> f64 {
    format!("{value:.3e}").parse().unwrap_or(value)
}
