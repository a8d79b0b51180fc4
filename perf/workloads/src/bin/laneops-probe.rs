//! The process that the gate measures: `laneops-probe MODE BACKEND MAX_BYTES WORKLOADS CASE...`.
//!
//! `gate --against` runs this program from older revisions too, so its arguments and its output
//! stay as they are. The first line is the compiler; each further line is one case's figure.

use std::hint::black_box;
use std::time::Duration;

use anyhow::{Context as _, Result, bail};
use laneops::{Context, Profile};
use laneops_workloads::{COMPILER, Prepared, Workloads, timing};

/// Callgrind counts what runs inside this function.
#[inline(never)]
fn counted_call(prepared: &mut Prepared, context: &Context) -> laneops::Result<()> {
    black_box(prepared.run(context))
}

/// QEMU's trace is counted from `counted_call` to here.
#[inline(never)]
fn end_of_count() {
    black_box("end of count");
}

fn main() -> Result<()> {
    let arguments: Vec<_> = std::env::args().skip(1).collect();
    let [mode, backend, max_bytes, workloads, names @ ..] = &arguments[..] else {
        bail!("this program is for `laneops-perf gate` to run");
    };
    let context =
        Context::new()?.with_backend(backend.parse()?)?.with_profile(Profile::default()).serial();
    let cases = Workloads::load(Some(workloads.as_ref()))?.cases;
    println!("{COMPILER}");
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
            other => bail!("unknown mode {other:?}"),
        }
    }
    Ok(())
}
