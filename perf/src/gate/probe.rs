//! Takes counts and times from `laneops-probe`.

use std::collections::HashMap;
use std::ffi::{OsStr, OsString};
use std::io::{BufRead, BufReader, Read};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};
use laneops::Backend;
use laneops_workloads::Case;
use tempfile::TempDir;

use super::{Subject, stepping};
use crate::system;

/// What counts a backend's instructions.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Counter {
    Callgrind,
    Qemu,
    Stepping,
    Model,
}

impl Counter {
    pub fn of(subject: &Subject, backend: Backend, arch: &str) -> Self {
        match (backend, arch) {
            (Backend::Hifi, _) => Self::Model,
            (Backend::Avx512, _) => Self::Stepping,
            // QEMU would trace the whole start of the interpreter.
            (_, "aarch64") if matches!(subject, Subject::Wheel(_)) => Self::Stepping,
            (_, "aarch64") => Self::Qemu,
            _ => Self::Callgrind,
        }
    }

    /// Larger cases are scaled down to this. Callgrind's is large enough to reach streaming stores.
    pub fn max_bytes(self) -> usize {
        match self {
            Self::Callgrind => 20 << 20,
            Self::Qemu | Self::Model => 256 << 10,
            Self::Stepping => 64 << 10,
        }
    }
}

pub struct Probe {
    program: Vec<OsString>,
    /// Holds the workloads file and the tools' output.
    folder: TempDir,
}

/// Figures for some cases, and the compiler that built what was measured.
pub struct Figures<T> {
    pub compiler: String,
    pub values: Vec<T>,
}

impl Probe {
    /// The probe of `subject`, for this machine or for Linux on `arch`.
    pub fn build(subject: &Subject, arch: &str) -> Result<Self> {
        Ok(Self { program: subject.probe(arch)?, folder: TempDir::new()? })
    }

    /// Whether its release has `backend`.
    pub fn knows(&self, backend: Backend) -> Result<bool> {
        self.load("full.one = { dtype = 'u8', shape = [1], value = 1 }")?;
        Ok(system::output(&mut self.command(&[], "time", backend, 1, &[])).is_ok())
    }

    /// Sets the text of the workloads file that later cases come from.
    pub fn load(&self, workloads: &str) -> Result<()> {
        Ok(std::fs::write(self.folder.path().join("workloads.toml"), workloads)?)
    }

    fn command(
        &self,
        runner: &[&str],
        mode: &str,
        backend: Backend,
        max_bytes: usize,
        cases: &[Case],
    ) -> Command {
        let mut words = runner.iter().map(OsStr::new).chain(self.program.iter().map(AsRef::as_ref));
        let mut command = Command::new(words.next().unwrap_or_default());
        command.args(words).args([mode, backend.name(), &max_bytes.to_string(), "workloads.toml"]);
        command.args(cases.iter().map(|case| &case.name)).current_dir(self.folder.path());
        command
            .env_remove("LANEOPS_BACKEND")
            .env_remove("LANEOPS_PROFILE")
            .env_remove("RUST_BACKTRACE");
        command
    }

    /// The nanoseconds that one call takes, in a process of its own.
    pub fn time(&self, backend: Backend, case: &Case) -> Result<f64> {
        let printed = system::output(&mut self.command(
            &[],
            "time",
            backend,
            64 << 20,
            std::slice::from_ref(case),
        ))?;
        Ok(printed.lines().nth(1).context("the probe printed no time")?.parse()?)
    }

    pub fn count(
        &self,
        counter: Counter,
        backend: Backend,
        cases: &[Case],
    ) -> Result<Figures<u64>> {
        let command =
            |runner: &[&str], mode| self.command(runner, mode, backend, counter.max_bytes(), cases);
        let (printed, values) = match counter {
            Counter::Model => {
                let printed = system::output(&mut command(&[], "model"))?;
                let values = printed.lines().skip(1).map(str::parse).collect::<Result<_, _>>()?;
                (printed, values)
            }
            Counter::Callgrind => {
                let runner = [
                    "valgrind",
                    "--quiet",
                    "--tool=callgrind",
                    "--callgrind-out-file=counts",
                    "--toggle-collect=laneops_workloads::probe::counted_call",
                    "--dump-after=laneops_workloads::probe::counted_call",
                    // The same function, in releases before the probe was part of a library.
                    "--toggle-collect=laneops_probe::counted_call",
                    "--dump-after=laneops_probe::counted_call",
                ];
                let printed = system::output(&mut command(&runner, "count"))?;
                (
                    printed,
                    (1..=cases.len())
                        .map(|part| self.callgrind_total(part))
                        .collect::<Result<_>>()?,
                )
            }
            Counter::Stepping => stepping::count(command(&[], "step"))?,
            Counter::Qemu => trace(command(
                &["qemu-aarch64", "-cpu", "neoverse-n1", "-d", "in_asm,exec,nochain"],
                "count",
            ))?,
        };
        ensure!(
            values.len() == cases.len() && !values.contains(&0),
            "{counter:?} did not count every case of {backend}"
        );
        Ok(Figures { compiler: printed.lines().next().unwrap_or_default().into(), values })
    }

    fn callgrind_total(&self, part: usize) -> Result<u64> {
        let path = self.folder.path().join(format!("counts.{part}"));
        let dump = std::fs::read_to_string(&path)
            .context("callgrind counted no call; the probe must keep its symbols")?;
        std::fs::remove_file(path)?;
        Ok(dump
            .lines()
            .find_map(|line| line.strip_prefix("totals: "))
            .context("callgrind gave no total")?
            .parse()?)
    }
}

/// Runs QEMU, and returns what the program printed and each case's count.
fn trace(mut qemu: Command) -> Result<(String, Vec<u64>)> {
    if std::env::var_os("QEMU_LD_PREFIX").is_none() && std::env::consts::ARCH != "aarch64" {
        qemu.env("QEMU_LD_PREFIX", "/usr/aarch64-linux-gnu");
    }
    let spawned = qemu.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn();
    let mut child = spawned.context("cannot run `qemu-aarch64`; install qemu-user")?;
    let (counts, last_line) =
        count_trace(BufReader::with_capacity(1 << 16, child.stderr.take().context("no trace")?))?;
    let mut printed = String::new();
    child.stdout.take().context("no output")?.read_to_string(&mut printed)?;
    ensure!(child.wait()?.success(), "the probe failed under QEMU: {last_line}");
    Ok((printed, counts))
}

/// QEMU lists each block's instructions when it translates it, and names it each time that it runs.
fn count_trace(log: impl BufRead) -> Result<(Vec<u64>, String)> {
    let (mut sizes, mut listed) = (HashMap::new(), 0);
    let (mut counts, mut running, mut other) = (Vec::new(), None, String::new());
    for line in log.lines() {
        let line = line?;
        if line.starts_with("0x") {
            listed += 1;
        } else if let Some(block) =
            line.strip_prefix("Trace ").and_then(|rest| rest.split(' ').nth(1))
        {
            ensure!(
                listed > 0 || !sizes.is_empty(),
                "this QEMU lists no instructions; install one that was built with a disassembler"
            );
            if listed > 0 {
                sizes.insert(block.to_owned(), std::mem::take(&mut listed));
            }
            if line.contains("end_of_count") {
                counts.extend(running.take());
            } else if running.is_some() || line.contains("counted_call") {
                *running.get_or_insert(0) +=
                    sizes.get(block).context("QEMU ran a block that it did not list")?;
            }
        } else if !line.is_empty() && !line.starts_with(['-', 'I']) {
            other = line;
        }
    }
    Ok((counts, other))
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_trace_counts_blocks_between_the_markers() {
        let log = "IN: main\n0x10: nop\n\nTrace 0: 0xa [0/10] main\n\
                   IN: counted_call\n0x20: nop\n0x24: bl\n\nTrace 0: 0xb [0/20] counted_call\n\
                   Trace 0: 0xa [0/10] main\nTrace 0: 0xa [0/10] main\n\
                   IN: end_of_count\n0x30: ret\n\nTrace 0: 0xc [0/30] end_of_count\nTrace 0: 0xa [0/10] main\n";
        assert_eq!(super::count_trace(log.as_bytes()).unwrap().0, [4]);
        let unlisted = "IN: main\nOBJD-T: 1f2003d5\n\nTrace 0: 0xa [0/10] main\n";
        assert!(
            super::count_trace(unlisted.as_bytes())
                .unwrap_err()
                .to_string()
                .contains("disassembler")
        );
    }
}
