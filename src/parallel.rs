//! Shares pieces of work between threads.

use std::fmt;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use laneops_simd::flushes_subnormals;

/// Threads that belong to the program around laneops, such as OpenMP's. See
/// [`Context::with_host_pool`](crate::Context::with_host_pool), which has an example.
pub trait HostPool: Send + Sync {
    /// How many threads the pool has now, the calling one included.
    fn num_threads(&self) -> usize;

    /// Calls `task` on up to `threads` threads at once, and returns when all those calls have.
    fn run(&self, threads: usize, task: &(dyn Fn() + Sync));
}

/// Where pieces of work may run.
#[derive(Clone)]
pub(crate) struct Threads {
    pool: Option<Arc<dyn HostPool>>,
    limit: usize,
}

impl Threads {
    pub(crate) const SERIAL: Self = Self { pool: None, limit: 1 };

    pub(crate) fn of(pool: Arc<dyn HostPool>) -> Self {
        Self { pool: Some(pool), limit: usize::MAX }
    }

    pub(crate) fn limited(self, limit: usize) -> Self {
        Self { limit: limit.clamp(1, self.limit), ..self }
    }

    pub(crate) fn count(&self) -> usize {
        let pool = self.pool.as_ref().filter(|_| self.limit > 1);
        pool.map_or(1, |pool| pool.num_threads().clamp(1, self.limit))
    }

    /// The team for a call of `bytes`, if that reaches `threshold` and there are several threads.
    #[inline(always)]
    pub(crate) fn team(&self, bytes: usize, threshold: usize) -> Option<Team<'_>> {
        if bytes < threshold { None } else { self.team_of_pool(bytes, threshold) }
    }

    fn team_of_pool(&self, bytes: usize, threshold: usize) -> Option<Team<'_>> {
        let pool = self.pool.as_deref()?;
        // Each further thread needs a share of the work that is worth waking it for.
        let size = self.count().min((bytes / threshold.max(1)).saturating_mul(2));
        (size > 1).then_some(Team { pool, size, flushes: None })
    }
}

impl fmt::Debug for Threads {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(if self.pool.is_some() && self.limit > 1 { "Pool" } else { "Serial" })
    }
}

/// The calling thread and some helpers from a pool.
#[derive(Clone, Copy)]
pub(crate) struct Team<'a> {
    pool: &'a dyn HostPool,
    pub size: usize,
    /// If set, only threads that treat subnormals this way may help.
    flushes: Option<bool>,
}

impl Team<'_> {
    /// The team for float arithmetic, whose results must not depend on the thread that does it.
    pub(crate) fn for_arithmetic(self) -> Self {
        Self { flushes: Some(flushes_subnormals()), ..self }
    }

    /// How much of `total` to put in a piece, so that a late helper still gets its share.
    pub(crate) fn piece(self, total: usize) -> usize {
        total.div_ceil(8 * self.size).max(1)
    }

    /// Whether this many equal pieces keep the threads about equally busy.
    pub(crate) fn evens_out(self, pieces: usize) -> bool {
        pieces.is_multiple_of(self.size) || pieces > 3 * self.size
    }

    /// Does `work` on every piece.
    pub(crate) fn run<T>(self, pieces: impl Iterator<Item = T> + Send, work: impl Fn(T) + Sync) {
        let pieces = Mutex::new(pieces.fuse());
        let drain = || std::iter::from_fn(|| lock(&pieces).next()).for_each(&work);
        self.pool.run(self.size, &|| {
            if self.flushes.is_none_or(|flushes| flushes == flushes_subnormals()) {
                drain();
            }
        });
        // A host's pool may have run the task on no thread that could take the work.
        drain();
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
