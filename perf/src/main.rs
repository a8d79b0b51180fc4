//! Benchmark reports, tuning and a performance gate for laneops.

#![forbid(unsafe_code)]

mod files;
mod gate;
mod progress;
mod report;
mod system;
mod tune;

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use clap::{Args, Parser};
use laneops_workloads::Workloads;

/// Benchmark reports, tuning and a performance gate for laneops.
///
/// Exits with 0 on success, 1 if the gate finds a regression, and 2 if it could not measure.
#[derive(Parser)]
#[command(version)]
enum Command {
    /// Time every case on every backend, and write JSON, Markdown and charts
    Report(report::Options),
    /// Write a stored report's Markdown and charts again, without measuring
    Render(report::RenderOptions),
    /// Find where threads and streaming stores start to pay, and write a profile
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

fn main() -> ExitCode {
    let outcome = match Command::parse() {
        Command::Report(options) => report::run(&options).map(|()| ExitCode::SUCCESS),
        Command::Render(options) => report::render(&options).map(|()| ExitCode::SUCCESS),
        Command::Tune(options) => tune::run(&options).map(|()| ExitCode::SUCCESS),
        Command::Gate(options) => gate::run(&options).map(|verdict| ExitCode::from(verdict as u8)),
    };
    outcome.unwrap_or_else(|error| {
        eprintln!("error: {error:#}");
        ExitCode::from(gate::Verdict::Unmeasured as u8)
    })
}
