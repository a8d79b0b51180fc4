//! A call shares its pool with the server, and must neither wait for the server's jobs nor run
//! them.

use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, Barrier, mpsc};
use std::time::Duration;

use laneops::{Context, DType};
use rayon::{ThreadPool, ThreadPoolBuilder};

/// Long enough that only a call that is stuck reaches it.
const STUCK: Duration = Duration::from_secs(60);

fn pool_and_context() -> (Arc<ThreadPool>, Context) {
    let pool = Arc::new(ThreadPoolBuilder::new().num_threads(2).build().unwrap());
    (Arc::clone(&pool), Context::new().unwrap().with_pool(pool))
}

fn large_call_is_right(context: &Context) -> bool {
    let ones = laneops::ones(context, &[8 << 20], DType::U8).unwrap();
    laneops::all(context, &ones).unwrap().as_slice::<bool>() == Ok(&[true])
}

/// Keeps `workers` of the pool's threads in unrelated jobs until the returned barrier is passed.
fn occupy(pool: &ThreadPool, workers: usize) -> Arc<Barrier> {
    let barrier = Arc::new(Barrier::new(workers + 1));
    for barrier in vec![Arc::clone(&barrier); workers] {
        pool.spawn(move || _ = [barrier.wait(), barrier.wait()]);
    }
    barrier.wait();
    barrier
}

#[test]
fn a_call_does_not_wait_for_a_busy_pool() {
    let ((pool, context), (sender, receiver)) = (pool_and_context(), mpsc::channel());
    let busy = occupy(&pool, 2);
    std::thread::spawn(move || sender.send(large_call_is_right(&context)));
    assert_eq!(receiver.recv_timeout(STUCK), Ok(true));
    busy.wait();
}

#[test]
fn a_call_on_a_worker_runs_no_other_job() {
    let (pool, context) = pool_and_context();
    let (busy, ran) = (occupy(&pool, 1), Arc::new(AtomicBool::new(false)));
    // A worker that waits takes jobs from its own queue, whichever pool it is waiting for.
    let ran_during_the_call = pool.install(|| {
        let flag = Arc::clone(&ran);
        rayon::spawn(move || flag.store(true, SeqCst));
        let private = context.clone().with_num_threads(2).unwrap();
        assert!(large_call_is_right(&context) && large_call_is_right(&private));
        ran.load(SeqCst)
    });
    busy.wait();
    assert!(!ran_during_the_call);
}

/// Runs one of this program's ignored tests in a process of its own.
fn passes_with(test: &str, variable: &str, value: &str) -> bool {
    let runner = std::env::vars().find(|(name, _)| name.ends_with("_LINUX_GNU_RUNNER"));
    let runner = runner.map(|(_, command)| command).unwrap_or_default();
    let mut child = std::process::Command::new("env");
    child.args(runner.split_whitespace()).arg(std::env::current_exe().unwrap());
    child.args(["--ignored", "--exact", test, "--test-threads=1"]).env(variable, value);
    let output = child.env("RAYON_NUM_THREADS", "4").output().unwrap();
    output.status.success() && String::from_utf8_lossy(&output.stdout).contains("1 passed")
}

#[test]
fn without_threads_a_call_runs_on_its_caller() {
    // No system can give a thread a stack of this size.
    assert!(passes_with("one_thread_does_it", "RUST_MIN_STACK", &(1usize << 60).to_string()));
}

#[test]
fn the_hosts_thread_count_is_followed_until_ours_is_set() {
    assert!(passes_with("one_thread_until_more_are_set", "OMP_NUM_THREADS", "1"));
    assert!(passes_with("one_thread_until_more_are_set", "OMP_NUM_THREADS", " 1,4"));
    assert!(!passes_with("one_thread_until_more_are_set", "OMP_NUM_THREADS", ""));
}

#[test]
#[ignore = "another test runs it, in its own environment"]
fn one_thread_does_it() {
    let context = Context::new().unwrap();
    assert!(large_call_is_right(&context));
    assert_eq!(context.num_threads(), 1);
}

#[test]
#[ignore = "another test runs it, in its own environment"]
fn one_thread_until_more_are_set() {
    one_thread_does_it();
    assert_eq!(Context::new().unwrap().with_num_threads(3).unwrap().num_threads(), 3);
    assert_eq!(pool_and_context().1.num_threads(), 2);
}
