//! The process that the gate measures: `laneops-probe MODE BACKEND MAX_BYTES WORKLOADS CASE...`.
//!
//! `gate --against` runs this program from older revisions too, so its arguments and its output
//! stay as they are. The first line is the compiler; each further line is one case's figure.

use std::hint::black_box;
use std::time::Duration;

use anyhow::{Context as _, Result, bail};
use laneops::{Context, Profile};

use crate::{COMPILER, Prepared, Workloads, timing};

/// Callgrind counts what runs inside this function.
#[inline(never)]
fn counted_call(prepared: &mut Prepared, context: &Context) -> laneops_catalog::Result<()> {
    black_box(prepared.run(context))
}

/// QEMU's trace is counted from `counted_call` to here.
#[inline(never)]
fn end_of_count() {
    black_box("end of count");
}

/// Stops for the parent, which then runs the call one instruction at a time.
#[cfg(target_os = "linux")]
fn stepped_call(prepared: &mut Prepared, context: &Context) -> Result<()> {
    use nix::sys::signal::{Signal, raise};

    raise(Signal::SIGSTOP)?;
    let result = counted_call(prepared, context);
    raise(Signal::SIGSTOP)?;
    Ok(result?)
}

/// Runs the probe with the arguments that follow its name.
pub fn main(arguments: &[String]) -> Result<()> {
    let [mode, backend, max_bytes, workloads, names @ ..] = arguments else {
        bail!("this program is for `laneops-perf gate` to run");
    };
    if mode != "time" {
        laneops_simd::ignore_cpu_model();
    }
    let context = Context::default()
        .with_backend(backend.parse()?)?
        .with_profile(Profile::default())
        .serial();
    let cases = Workloads::load(Some(workloads.as_ref()))?.cases;
    println!("{COMPILER}");
    #[cfg(target_os = "linux")]
    if mode == "step" {
        nix::sys::ptrace::traceme().context("this system does not let a process be traced")?;
    }
    for name in names {
        let case = cases
            .iter()
            .find(|case| case.name == *name)
            .with_context(|| format!("no case {name:?}"))?;
        let prepared = &mut Prepared::new(&case.capped(max_bytes.parse()?))?;
        match mode.as_str() {
            "time" => {
                let samples =
                    timing::race(1, 1, Duration::from_millis(12), |_| prepared.run(&context))?;
                // Noise only ever adds time, so the lower quartile is steadier than the median.
                println!("{}", samples[0].quantile(0.25));
            }
            "model" => {
                let (result, cost) = context.model_hifi(|hifi| prepared.run(hifi));
                println!("{}", result.map(|()| cost.instructions)?);
            }
            "count" => {
                // The first call detects CPU features and binds library functions.
                prepared.run(&context)?;
                let result = counted_call(prepared, &context);
                end_of_count();
                result?;
            }
            #[cfg(target_os = "linux")]
            "step" => {
                prepared.run(&context)?;
                stepped_call(prepared, &context)?;
            }
            other => bail!("unknown mode {other:?}"),
        }
    }
    Ok(())
}
