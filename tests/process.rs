//! What depends on the whole process: its environment, and forking. One test, so that no other
//! thread reads the environment or holds a lock meanwhile.

use std::sync::Arc;

use laneops::{Backend, Context, DType, ErrorKind};

#[test]
fn the_environment_is_obeyed_and_a_forked_child_works() {
    environment();
    fork();
}

fn context_with(name: &str, value: &str) -> laneops::Result<Context> {
    // SAFETY: no other thread of this process touches the environment.
    unsafe { std::env::set_var(name, value) };
    let context = Context::new();
    // SAFETY: as above.
    unsafe { std::env::remove_var(name) };
    context
}

fn environment() {
    assert_eq!(context_with("LANEOPS_BACKEND", "").unwrap().backend(), Backend::detect());
    assert_eq!(context_with("LANEOPS_BACKEND", "HiFi").unwrap().backend(), Backend::Hifi);
    for name in ["avx1024", if cfg!(target_arch = "aarch64") { "avx2" } else { "neon" }] {
        let error = context_with("LANEOPS_BACKEND", name).unwrap_err();
        assert_eq!((error.kind(), error.argument()), (ErrorKind::Backend, "LANEOPS_BACKEND"));
        assert!(
            error.to_string().contains(name)
                && error.to_string().ends_with("portable, scalar, hifi"),
            "{error}"
        );
    }
    let profile = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/profile-v1.toml");
    assert_eq!(
        context_with("LANEOPS_PROFILE", profile).unwrap().profile().parallel_random_bytes,
        262_144
    );
    assert_eq!(
        context_with("LANEOPS_PROFILE", "missing.toml").unwrap_err().kind(),
        ErrorKind::Profile
    );
}

fn fills_in_parallel(context: &Context) -> bool {
    let ones = laneops::ones(context, &[32 << 20], DType::U8).unwrap();
    laneops::all(context, &ones).unwrap().as_slice::<bool>() == Ok(&[true])
}

fn fork() {
    let pool = Arc::new(rayon::ThreadPoolBuilder::new().num_threads(2).build().unwrap());
    let global = Context::new().unwrap();
    let contexts =
        [global.clone().with_pool(pool), global.clone().with_num_threads(2).unwrap(), global];
    assert!(contexts.iter().all(fills_in_parallel));
    // SAFETY: the pools' threads are idle, so the child inherits no held lock that it needs. The
    // alarm kills a child that hangs, and the child never returns into the test harness.
    let status = unsafe {
        let child = libc::fork();
        if child == 0 {
            libc::alarm(120);
            let fresh = Context::new().unwrap();
            let works = contexts
                .iter()
                .chain([&fresh])
                .all(|c| c.num_threads() == 1 && fills_in_parallel(c));
            libc::_exit(i32::from(!works));
        }
        let mut status = -1;
        libc::waitpid(child, &mut status, 0);
        status
    };
    assert_eq!(status, 0, "the child failed or hung");
}
