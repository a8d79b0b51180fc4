//! Helpers from a rayon pool. This is the only user of rayon.
//!
//! The calling thread starts on the work at once, and helpers join in as they wake. It never waits
//! for a helper that has not started, and never runs another job of the pool.

use std::error::Error;
use std::sync::{Arc, OnceLock};

use rayon::{ThreadPool, ThreadPoolBuilder};

use crate::error::{Result, error};
use crate::parallel::HostPool;

pub(crate) struct RayonPool {
    /// `None` is the pool that the caller runs in, or else rayon's global one.
    pool: Option<Arc<ThreadPool>>,
    /// The process that has the pool's threads. A forked child has none of them.
    process: u32,
}

impl RayonPool {
    /// A pool that may have been started at any time, so it is taken to belong to the first
    /// process that got here.
    pub(crate) fn existing(pool: Option<Arc<ThreadPool>>) -> Self {
        static FIRST_PROCESS: OnceLock<u32> = OnceLock::new();
        Self { pool, process: *FIRST_PROCESS.get_or_init(std::process::id) }
    }

    pub(crate) fn start(count: usize) -> Result<Self> {
        let builder = ThreadPoolBuilder::new().thread_name(|index| format!("laneops-{index}"));
        let pool = builder.num_threads(count).build();
        let pool = pool.map_err(|cause| error!(System, "count", "{cause}"))?;
        Ok(Self { pool: Some(Arc::new(pool)), process: std::process::id() })
    }
}

/// Starts the global pool if nobody has. Left to itself, rayon panics when it gets no threads.
fn global_pool_runs() -> bool {
    static RUNS: OnceLock<bool> = OnceLock::new();
    *RUNS.get_or_init(|| match ThreadPoolBuilder::new().build_global() {
        Ok(()) => true,
        Err(refused) if refused.source().is_some() => false,
        // Someone else has tried to start it, and only using it tells how that went.
        Err(_) => std::panic::catch_unwind(rayon::current_num_threads).is_ok(),
    })
}

impl HostPool for RayonPool {
    fn num_threads(&self) -> usize {
        match &self.pool {
            _ if self.process != std::process::id() => 1,
            Some(pool) => pool.current_num_threads(),
            None if rayon::current_thread_index().is_some() || global_pool_runs() => {
                rayon::current_num_threads()
            }
            None => 1,
        }
    }

    fn run(&self, threads: usize, task: &(dyn Fn() + Sync)) {
        laneops_simd::lend(task, |ticket| {
            for ticket in std::iter::repeat_n(ticket, threads - 1).cloned() {
                match &self.pool {
                    Some(pool) => pool.spawn(|| ticket.redeem()),
                    None => rayon::spawn(|| ticket.redeem()),
                }
            }
            task();
        });
    }
}
