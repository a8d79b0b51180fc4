//! Shares pieces of work between threads. This is the only user of rayon.

use std::hint::spin_loop;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};
use std::time::{Duration, Instant};

pub(crate) use rayon::ThreadPool;

use crate::error::{Result, ensure, error};

/// More threads than this is a mistake, and starting them could take minutes.
const MAX_THREADS: usize = 1024;

/// How long the caller waits for its helpers before it goes to sleep.
const LONGEST_SPIN: Duration = Duration::from_micros(100);

/// Where pieces of work may run.
#[derive(Clone, Debug)]
pub(crate) enum Threads {
    Serial,
    Pool {
        /// `None` is the pool that the caller runs in, or else rayon's global one.
        pool: Option<Arc<ThreadPool>>,
        /// The process that has the pool's threads. A forked child would wait for them for ever.
        process: u32,
    },
}

impl Threads {
    /// A pool that may have been started at any time, so it is taken to belong to the first
    /// process that got here.
    pub(crate) fn existing(pool: Option<Arc<ThreadPool>>) -> Self {
        static FIRST_PROCESS: OnceLock<u32> = OnceLock::new();
        Self::Pool { pool, process: *FIRST_PROCESS.get_or_init(std::process::id) }
    }

    pub(crate) fn start(count: usize) -> Result<Self> {
        ensure!(
            (1..=MAX_THREADS).contains(&count),
            InvalidArgument,
            "count",
            "must be from 1 to {MAX_THREADS} threads, got {count}"
        );
        if count == 1 {
            return Ok(Self::Serial);
        }
        let builder =
            rayon::ThreadPoolBuilder::new().thread_name(|index| format!("laneops-{index}"));
        let pool = builder
            .num_threads(count)
            .build()
            .map_err(|cause| error!(System, "count", "{cause}"))?;
        Ok(Self::Pool { pool: Some(Arc::new(pool)), process: std::process::id() })
    }

    pub(crate) fn count(&self) -> usize {
        match self {
            Self::Pool { pool, process } if *process == std::process::id() => pool
                .as_ref()
                .map_or_else(rayon::current_num_threads, |pool| pool.current_num_threads()),
            _ => 1,
        }
    }

    /// The team for a call of `bytes`, if that reaches `threshold` and there is more than one thread.
    #[inline]
    pub(crate) fn team(&self, bytes: usize, threshold: usize) -> Option<Team<'_>> {
        let Self::Pool { pool, .. } = self else { return None };
        if bytes < threshold {
            return None;
        }
        // Each further thread needs a share of the work that is worth waking it for.
        let size = self.count().min(2 * (bytes / threshold.max(1)));
        (size > 1).then_some(Team { pool: pool.as_deref(), size })
    }
}

/// The calling thread and some helpers from a pool.
#[derive(Clone, Copy)]
pub(crate) struct Team<'a> {
    pool: Option<&'a ThreadPool>,
    size: usize,
}

impl Team<'_> {
    /// How much of `total` to put in a piece, so that a late helper still evens out.
    pub(crate) fn piece(self, total: usize) -> usize {
        total.div_ceil(8 * self.size).max(1)
    }

    /// Whether this many equal pieces keep the threads about equally busy.
    pub(crate) fn evens_out(self, pieces: usize) -> bool {
        pieces.is_multiple_of(self.size) || pieces > 3 * self.size
    }

    /// Does `work` on every piece. The caller starts at once, so it hides the time that helpers
    /// take to wake.
    pub(crate) fn run<T>(self, pieces: impl Iterator<Item = T> + Send, work: impl Fn(T) + Sync) {
        let pieces = Mutex::new(pieces);
        let next = || lock(&pieces).next();
        self.on_each_thread(&|| std::iter::from_fn(next).for_each(&work));
    }

    fn on_each_thread(self, task: &(dyn Fn() + Sync)) {
        let busy = &AtomicUsize::new(0);
        let help = || {
            busy.fetch_add(1, Relaxed);
            task();
            busy.fetch_sub(1, Relaxed);
        };
        self.beside(&help, || {
            task();
            // A helper on its last piece finishes sooner than a sleeping thread wakes. One that
            // has not started may be waiting for this very core, so it is left to rayon.
            let start = Instant::now();
            while busy.load(Relaxed) > 0 && start.elapsed() < LONGEST_SPIN {
                spin_loop();
            }
            // Rayon learns of the last one a moment later.
            (0..8).for_each(|_| spin_loop());
        });
    }

    /// Runs `own` on this thread and `help` on each of the others.
    fn beside<'a>(self, help: &'a (dyn Fn() + Sync), own: impl FnOnce()) {
        let share = |scope: &rayon::Scope<'a>| {
            (1..self.size).for_each(|_| scope.spawn(move |_| help()));
            own();
        };
        match self.pool {
            Some(pool) => pool.in_place_scope(share),
            None => rayon::in_place_scope(share),
        }
    }
}

/// Does `work` on every piece, with the team if there is one.
pub(crate) fn run<T>(
    team: Option<Team<'_>>,
    pieces: impl Iterator<Item = T> + Send,
    work: impl Fn(T) + Sync,
) {
    match team {
        Some(team) => team.run(pieces, work),
        None => pieces.for_each(work),
    }
}

/// A panic in another thread reaches the caller anyway, so poison needs no handling.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
