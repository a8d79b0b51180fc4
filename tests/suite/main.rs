//! The tests that can share a process.

mod bad_arguments;
mod buffer;
mod casts;
mod equivalence;
mod explanations;
mod fixtures;
mod flush_denormals;
mod joins;
mod kernel_sweeps;
mod masks;
#[cfg(feature = "ndarray")]
mod ndarray_views;
mod profiles;
mod random_streams;
mod sampling;
mod semantics;
mod strategies;
mod tensors;

use std::sync::LazyLock;

use laneops::{Backend, Context, Profile};

fn on(backend: Backend) -> Context {
    Context::new().unwrap().with_backend(backend).unwrap().serial()
}

/// Whether QEMU or valgrind runs the tests. The backends that are themselves software are then left
/// out, since they are slow twice over and run the same on every CPU.
fn is_under_emulation() -> bool {
    std::env::var_os("LANEOPS_TEST_EXPECT_BACKEND").is_some()
}

/// Every backend on one thread, and again with threads and streaming stores for any size. The last
/// three that call themselves portable run on 64-byte vectors in software.
static CONTEXTS: LazyLock<Vec<Context>> = LazyLock::new(|| {
    let mut eager = Profile::default();
    eager.parallel_copy_bytes = 0;
    eager.parallel_reduce_bytes = 0;
    eager.parallel_fill_bytes = 0;
    eager.parallel_random_bytes = 0;
    eager.streaming_copy_bytes = 0;
    eager.streaming_fill_bytes = 0;
    let variants = |context: Context| {
        let eager = context.clone().with_profile(eager.clone());
        [context, eager.clone(), eager.with_num_threads(3).unwrap()]
    };
    let is_hardware = |backend: &Backend| !matches!(backend, Backend::Scalar | Backend::Hifi);
    let mut kernels: Vec<_> = Backend::available().filter(is_hardware).map(on).collect();
    if !is_under_emulation() {
        kernels.extend([on(Backend::Hifi), on(Backend::Portable).with_emulated_vectors()]);
    }
    kernels.into_iter().flat_map(variants).chain([on(Backend::Scalar)]).collect()
});

/// Runs under emulation say which backend they are for, lest they quietly test another.
#[test]
fn the_expected_backend_is_detected() {
    #[cfg(target_arch = "x86_64")]
    let best = if is_x86_feature_detected!("avx512vbmi2") {
        "avx512"
    } else if is_x86_feature_detected!("avx2") {
        "avx2"
    } else {
        "portable"
    };
    #[cfg(not(target_arch = "x86_64"))]
    let best = if cfg!(target_arch = "aarch64") { "neon" } else { "portable" };
    let expected = std::env::var("LANEOPS_TEST_EXPECT_BACKEND").unwrap_or(best.into());
    assert_eq!(Backend::detect().name(), expected);
    if cfg!(target_arch = "x86_64") && expected != "avx512" {
        // The test harness would swallow `eprintln!`.
        let note =
            "not checked: this CPU has no AVX-512, so 64-byte vectors ran only in software\n";
        std::io::Write::write_all(&mut std::io::stderr(), note.as_bytes()).unwrap();
    }
    let model = (!is_under_emulation()).then_some(Backend::Hifi);
    for backend in [Backend::detect(), Backend::Portable, Backend::Scalar].into_iter().chain(model)
    {
        assert!(
            CONTEXTS.iter().any(|context| context.backend() == backend),
            "{backend} is not tested"
        );
    }
}
