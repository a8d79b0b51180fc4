//! Every workload on every backend, beside the memory limit.
//!
//! `LANEOPS_WORKLOADS` may name another workloads file. The HiFi model's time means nothing, so it
//! is left out.

use std::time::Duration;

use criterion::{Criterion, Throughput};
use laneops::{Backend, Context};
use laneops_workloads::{Limit, Prepared, Workloads};

fn main() -> anyhow::Result<()> {
    let mut criterion = Criterion::default()
        .warm_up_time(Duration::from_millis(200))
        .measurement_time(Duration::from_secs(1))
        .sample_size(20)
        .configure_from_args();
    let path = std::env::var_os("LANEOPS_WORKLOADS");
    for case in Workloads::load(path.as_ref().map(AsRef::as_ref))?.cases {
        let mut prepared = Prepared::new(&case)?;
        let mut limit = Limit::new(&prepared);
        let mut group = criterion.benchmark_group(&case.name);
        group.throughput(Throughput::Bytes(prepared.bytes() as u64));
        for (way, name) in limit.ways() {
            group.bench_function(format!("limit: {name}"), |bencher| {
                bencher.iter(|| limit.run(way))
            });
        }
        for backend in Backend::available().filter(|&backend| backend != Backend::Hifi) {
            let context = Context::new()?.with_backend(backend)?.serial();
            group.bench_function(backend.name(), |bencher| {
                bencher.iter(|| prepared.run(&context).unwrap())
            });
        }
        let context = Context::new()?;
        let name = format!("{}, {} threads", context.backend(), context.num_threads());
        group.bench_function(name, |bencher| bencher.iter(|| prepared.run(&context).unwrap()));
        group.finish();
    }
    criterion.final_summary();
    Ok(())
}
