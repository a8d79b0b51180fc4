//! The `laneops-perf` command.

use std::process::ExitCode;

fn main() -> ExitCode {
    laneops_perf::run(std::env::args_os(), laneops_perf::Host::Cargo).into()
}
