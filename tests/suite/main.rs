//! The tests that can share a process.

mod bad_arguments;
mod buffer;
mod equivalence;
mod fixtures;
mod flush_denormals;
mod kernel_sweeps;
#[cfg(feature = "ndarray")]
mod ndarray_views;
mod profiles;
mod random_streams;
mod semantics;
mod strategies;
mod tensors;

use std::sync::LazyLock;

use laneops::{Backend, Context, Profile};

fn on(backend: Backend) -> Context {
    Context::new().unwrap().with_backend(backend).unwrap().serial()
}

/// Every backend on one thread, and again with threads and streaming stores for any size.
static CONTEXTS: LazyLock<Vec<Context>> = LazyLock::new(|| {
    let mut eager = Profile::default();
    eager.parallel_copy_bytes = 0;
    eager.parallel_reduce_bytes = 0;
    eager.parallel_fill_bytes = 0;
    eager.parallel_random_bytes = 0;
    eager.streaming_copy_bytes = 0;
    eager.streaming_fill_bytes = 0;
    let variants = |backend| {
        let eager = on(backend).with_profile(eager.clone());
        [on(backend), eager.clone(), eager.with_num_threads(3).unwrap()]
    };
    Backend::available()
        .flat_map(|backend| {
            variants(backend).into_iter().take(if backend == Backend::Scalar { 1 } else { 3 })
        })
        .collect()
});

/// Runs under emulation say which backend they are for, lest they quietly test another.
#[test]
fn the_expected_backend_is_detected() {
    #[cfg(target_arch = "x86_64")]
    let best = if is_x86_feature_detected!("avx2") { "avx2" } else { "portable" };
    #[cfg(not(target_arch = "x86_64"))]
    let best = if cfg!(target_arch = "aarch64") { "neon" } else { "portable" };
    let expected = std::env::var("LANEOPS_TEST_EXPECT_BACKEND").unwrap_or(best.into());
    assert_eq!(Backend::detect().name(), expected);
    for backend in [Backend::detect(), Backend::Portable, Backend::Scalar, Backend::Hifi] {
        assert!(
            CONTEXTS.iter().any(|context| context.backend() == backend),
            "{backend} is not tested"
        );
    }
}
