//! The build of laneops that the gate guards, and how to get a probe of it.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, bail, ensure};
use serde_json::Value as Json;
use toml::{Table, Value, toml};

use crate::{Host, files, system};

pub enum Subject {
    /// A Cargo project, by a folder in it: laneops itself, or one that depends on it.
    Project(PathBuf),
    /// The package that this Python interpreter imports.
    Wheel(PathBuf),
}

impl Subject {
    /// By default it is the project of the current folder, if that has laneops in its lock file.
    pub fn find(host: &Host, project: Option<&Path>) -> Result<Self> {
        // `cargo run -p laneops-perf` guards the checkout that it runs, from any folder.
        let is_run_by_cargo = std::env::var("CARGO_MANIFEST_DIR")
            .is_ok_and(|folder| folder == env!("CARGO_MANIFEST_DIR"));
        let here = std::env::current_dir()?;
        let locks_laneops = |folder: &Path| {
            std::fs::read_to_string(folder.join("Cargo.lock"))
                .is_ok_and(|lock| lock.contains("name = \"laneops\""))
        };
        Ok(match (project, host) {
            (Some(folder), _) => Self::Project(
                std::fs::canonicalize(folder).with_context(|| folder.display().to_string())?
            ),
            (None, Host::Python(interpreter)) => Self::Wheel(interpreter.clone()),
            _ if !is_run_by_cargo && here.ancestors().any(locks_laneops) => Self::Project(here),
            _ => Self::Project(
                system::checkout().context(
                    "run this in a Cargo project that has been built with laneops, or name one with --project"
                )?.into()
            ),
        })
    }

    /// The same project at a git revision, or the package of another interpreter.
    pub fn at(&self, other: &str) -> Result<Self> {
        let Self::Project(folder) = self else {
            ensure!(
                Path::new(other).is_file(),
                "from Python, --against takes the interpreter of another environment, and {other:?} is none"
            );
            return Ok(Self::Wheel(std::path::absolute(other)?));
        };
        let git = |arguments: &[&str]| {
            Ok::<_, anyhow::Error>(
                system::output(Command::new("git").current_dir(folder).args(arguments))?
                    .trim()
                    .to_owned(),
            )
        };
        let commit =
            git(&["rev-parse", "--verify", "--end-of-options", &format!("{other}^{{commit}}")]);
        let commit = commit.with_context(|| {
            format!("{other:?} is no revision of this project; a shallow clone must fetch it first")
        })?;
        // The build is kept there for the next run.
        let root = git(&["rev-parse", "--show-toplevel"])?;
        let export = Path::new(&root).join("target/against").join(&commit);
        std::fs::create_dir_all(&export)?;
        system::output(
            Command::new("git")
                .current_dir(&root)
                .args(["archive", &commit, "--output"])
                .arg(export.join("source.tar")),
        )?;
        system::output(Command::new("tar").args(["-xf", "source.tar"]).current_dir(&export))?;
        Ok(Self::Project(export.join(git(&["rev-parse", "--show-prefix"])?)))
    }

    /// The words that run its probe, for this machine or for Linux on `arch`.
    pub fn probe(&self, arch: &str) -> Result<Vec<OsString>> {
        match self {
            Self::Project(folder) => Ok(vec![build(folder, arch)?.into()]),
            Self::Wheel(interpreter) => {
                ensure!(
                    arch == std::env::consts::ARCH,
                    "the Python package has no backend for {arch}"
                );
                Ok(vec![interpreter.into(), "-m".into(), "laneops".into(), "probe".into()])
            }
        }
    }
}

/// Cargo runs in the project's folder, and so takes its toolchain and its configuration.
fn build(folder: &Path, arch: &str) -> Result<PathBuf> {
    let cargo = |command: &str| {
        let mut cargo = Command::new("cargo");
        cargo.current_dir(folder).arg(command);
        // Two revisions that shared a target folder would overwrite each other's probe.
        if folder.ancestors().any(|above| above.ends_with("target/against")) {
            cargo.env("CARGO_TARGET_DIR", folder.join("target"));
        }
        cargo
    };
    let triple = format!("{arch}-unknown-linux-gnu");
    let members: Json = serde_json::from_str(&system::output(
        cargo("metadata").args(["--format-version=1", "--no-deps"]),
    )?)?;
    let mut build = cargo("build");
    build.args([
        "--release",
        "--message-format=json-render-diagnostics",
        "--package=laneops-workloads",
        "--bin=laneops-probe",
    ]);
    // The counters find the call by its symbol.
    build.arg("--config=profile.release.strip=false");
    if package(&members, "laneops-workloads").is_none() {
        let metadata = system::output(cargo("metadata").arg("--format-version=1"))?;
        build.arg("--manifest-path").arg(write_stand_in(&serde_json::from_str(&metadata)?)?);
    }
    if arch != std::env::consts::ARCH {
        build.args(["--target", &triple]);
    }
    eprintln!("building the probe for {arch} in {}", folder.display());
    let messages = system::output(&mut build)
        .context("cannot build the probe; docs/gate.md lists what each backend needs")?;
    let executable = |line| {
        Some(PathBuf::from(serde_json::from_str::<Json>(line).ok()?["executable"].as_str()?))
    };
    messages.lines().rev().find_map(executable).context("cargo built no probe")
}

fn package<'a>(metadata: &'a Json, name: &str) -> Option<&'a Json> {
    metadata["packages"].as_array()?.iter().find(|package| package["name"] == name)
}

/// Writes a project with the lock file, the profiles and the patches of the user's, which depends
/// on the probe that belongs to the same laneops. Returns its manifest.
fn write_stand_in(metadata: &Json) -> Result<PathBuf> {
    let path =
        |value: &Json| value.as_str().map(PathBuf::from).context("cargo's metadata lacks a path");
    let (root, folder) = (
        path(&metadata["workspace_root"])?,
        path(&metadata["target_directory"])?.join("laneops-gate"),
    );
    let laneops = package(metadata, "laneops")
        .with_context(|| format!("{} does not depend on laneops", root.display()))?;
    let version = format!("={}", laneops["version"].as_str().unwrap_or_default());
    let beside = path(&laneops["manifest_path"])?.with_file_name("perf/workloads");
    let source = match laneops["source"].as_str() {
        // A checkout, by git or by path, holds the probe too.
        _ if beside.is_dir() => ("path", beside.display().to_string()),
        Some(source) if source.starts_with("git+") => bail!("{source} has no probe"),
        _ => ("version", version),
    };
    let mut manifest = toml! {
        [package]
        name = "laneops-gate"
        edition = "2024"
        [lib]
        path = "lib.rs"
        [workspace]
    };
    let one = |key: &str, value: Value| Value::Table(Table::from_iter([(key.to_owned(), value)]));
    manifest
        .insert("dependencies".into(), one("laneops-workloads", one(source.0, source.1.into())));
    let users: Table = std::fs::read_to_string(root.join("Cargo.toml"))?.parse()?;
    manifest.extend(users.into_iter().filter(|(key, _)| key == "profile" || key == "patch"));
    let registries = manifest.get_mut("patch").and_then(Value::as_table_mut).into_iter().flatten();
    for (_, patch) in registries.filter_map(|(_, patches)| patches.as_table_mut()).flatten() {
        if let Some(Value::String(path)) = patch.get_mut("path") {
            *path = root.join(&*path).display().to_string();
        }
    }
    files::write(&folder.join("lib.rs"), "")?;
    files::write(&folder.join("Cargo.lock"), &std::fs::read_to_string(root.join("Cargo.lock"))?)?;
    files::write(&folder.join("Cargo.toml"), &manifest.to_string())?;
    Ok(folder.join("Cargo.toml"))
}
