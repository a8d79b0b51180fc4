//! This machine, this checkout, and other programs.

use std::path::Path;
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};
use sysinfo::{CpuRefreshKind, RefreshKind, System};

/// The checkout that this program was built from, if it was and that is still there.
pub fn checkout() -> Option<&'static Path> {
    Path::new(env!("CARGO_MANIFEST_DIR"))
        .parent()
        .filter(|folder| folder.join("perf/workloads").is_dir())
}

pub fn cpu() -> String {
    let system =
        System::new_with_specifics(RefreshKind::nothing().with_cpu(CpuRefreshKind::nothing()));
    let brand = system.cpus().first().map_or("", |cpu| cpu.brand().trim());
    format!("{brand} ({}, {} cores)", std::env::consts::ARCH, system.cpus().len())
}

/// Reports and baselines are outputs, so changes to them do not make the checkout dirty.
pub fn commit() -> String {
    let describe = || {
        let folder = checkout().context("there is no checkout")?;
        let git =
            |arguments: &[&str]| output(Command::new("git").current_dir(folder).args(arguments));
        let changes =
            git(&["status", "--porcelain", "--untracked-files=no", "--", ":!perf-reports"])?;
        let hash = git(&["rev-parse", "--short=12", "HEAD"])?;
        anyhow::Ok(format!("{}{}", hash.trim(), if changes.is_empty() { "" } else { "-dirty" }))
    };
    describe().unwrap_or(concat!("of version ", env!("CARGO_PKG_VERSION")).into())
}

/// What `command` prints, if it succeeds.
pub fn output(command: &mut Command) -> Result<String> {
    let program = command.get_program().display().to_string();
    let output = command
        .stdin(Stdio::null())
        .output()
        .with_context(|| format!("cannot run `{program}`; install it"))?;
    ensure!(
        output.status.success(),
        "`{program}` failed ({}):\n{}",
        output.status,
        String::from_utf8_lossy(&output.stderr).trim()
    );
    Ok(String::from_utf8(output.stdout)?)
}
