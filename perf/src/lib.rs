//! Benchmark reports, tuning and a performance gate for laneops.

#![forbid(unsafe_code)]

mod files;
mod gate;
mod progress;
mod report;
mod system;
mod tune;

use std::ffi::OsString;
use std::path::PathBuf;

use anyhow::Result;
use clap::{Args, Parser};
use laneops_workloads::Workloads;

/// Benchmark reports, tuning and a performance gate for laneops.
///
/// Exits with 0 on success, 1 if the gate finds a regression, and 2 if it could not measure.
#[derive(Parser)]
#[command(name = "laneops-perf", version)]
enum Command {
    /// Time every case on every backend, and write JSON, Markdown and charts
    Report(report::Options),
    /// Write a stored report's Markdown and charts again, without measuring
    Render(report::RenderOptions),
    /// Find the backend and the thresholds that suit this machine, and write a profile
    Tune(tune::Options),
    /// Fail if any case has become slower
    Gate(gate::Options),
}

/// The cases that a command works on.
#[derive(Args)]
struct Selection {
    /// Take only the cases whose name contains this
    filter: Option<String>,
    /// Read the cases from this file instead of the built-in suite
    #[arg(long, value_name = "FILE")]
    workloads: Option<PathBuf>,
}

impl Selection {
    fn load(&self) -> Result<Workloads> {
        Workloads::load(self.workloads.as_deref())?
            .filtered(self.filter.as_deref().unwrap_or_default())
    }
}

/// The program that the commands are part of.
#[derive(Debug)]
pub enum Host {
    /// `laneops-perf`, whose gate guards a Cargo project.
    Cargo,
    /// `python -m laneops` under this interpreter, whose gate guards the installed package.
    Python(PathBuf),
}

/// Runs a command line, which starts with the program's name. Returns its exit code.
pub fn run(words: impl IntoIterator<Item = OsString>, host: Host) -> u8 {
    let outcome = match Command::try_parse_from(words) {
        Ok(Command::Report(options)) => report::run(&options).map(|()| 0),
        Ok(Command::Render(options)) => report::render(&options).map(|()| 0),
        Ok(Command::Tune(options)) => tune::run(&options).map(|()| 0),
        Ok(Command::Gate(options)) => gate::run(&options, &host).map(|verdict| verdict as u8),
        Err(usage) => usage.print().map(|()| usage.exit_code() as u8).map_err(Into::into),
    };
    outcome.unwrap_or_else(|error| {
        eprintln!("error: {error:#}");
        gate::Verdict::Unmeasured as u8
    })
}
