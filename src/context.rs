//! What a call runs with.

use std::sync::{Arc, Mutex};
use std::{env, fmt};

use laneops_simd::Kernels;
use laneops_simd::hifi::{Hifi, Issued};

use crate::backend::{Backend, HifiCost};
use crate::error::{Result, ensure, named};
use crate::parallel::{ThreadPool, Threads, lock};
use crate::profile::Profile;

/// The backend, threads and limits that operators run with.
///
/// Make one at start-up and share it: it is `Sync`, and calls never change it.
///
/// ```
/// use laneops::{Backend, Context};
///
/// let context = Context::new()?.with_backend(Backend::Portable)?.serial();
/// assert_eq!((context.backend(), context.num_threads()), (Backend::Portable, 1));
/// # Ok::<(), laneops::Error>(())
/// ```
#[derive(Clone)]
pub struct Context {
    backend: Backend,
    dispatch: Dispatch,
    threads: Threads,
    profile: Profile,
    allocation_limit: usize,
}

#[derive(Clone)]
enum Dispatch {
    Reference,
    Native(&'static dyn Kernels),
    Counted(Arc<dyn Kernels + Send>),
}

/// What a plan needs of a context.
#[derive(Clone, Copy)]
pub(crate) struct Engine<'a> {
    pub kernels: &'a dyn Kernels,
    pub threads: &'a Threads,
    pub profile: &'a Profile,
}

/// 16 GiB, or all there is on a 32-bit machine.
const DEFAULT_ALLOCATION_LIMIT: usize = 16usize.saturating_mul(1 << 30);

impl Context {
    /// The best backend for this CPU, with rayon's global pool for large calls.
    ///
    /// `LANEOPS_BACKEND` may name another backend, and `LANEOPS_PROFILE` a [`Profile`] file. It is
    /// an error if either is set to something that cannot be used.
    pub fn new() -> Result<Self> {
        named("Context::new", || {
            let setting = |name| env::var_os(name).filter(|value| !value.is_empty());
            let mut context = Self { threads: Threads::existing(None), ..Self::plain() };
            if let Some(name) = setting("LANEOPS_BACKEND") {
                context = context
                    .using(Backend::find_available(&name.to_string_lossy(), "LANEOPS_BACKEND")?);
            }
            if let Some(path) = setting("LANEOPS_PROFILE") {
                context.profile = Profile::read(path.as_ref(), "LANEOPS_PROFILE")?;
            }
            Ok(context)
        })
    }

    /// The defaults on one thread, whatever the environment says.
    pub(crate) fn plain() -> Self {
        let reference = Self {
            backend: Backend::Scalar,
            dispatch: Dispatch::Reference,
            threads: Threads::Serial,
            profile: Profile::default(),
            allocation_limit: DEFAULT_ALLOCATION_LIMIT,
        };
        reference.using(Backend::detect())
    }

    fn using(self, backend: Backend) -> Self {
        Self {
            backend,
            dispatch: backend.kernels().map_or(Dispatch::Reference, Dispatch::Native),
            ..self
        }
    }

    /// Uses `backend`. It is an error if this CPU cannot run it.
    pub fn with_backend(self, backend: Backend) -> Result<Self> {
        named("Context::with_backend", || {
            Ok(self.using(Backend::find_available(backend.name(), "backend")?))
        })
    }

    /// Runs every call on the calling thread.
    #[must_use]
    pub fn serial(self) -> Self {
        Self { threads: Threads::Serial, ..self }
    }

    /// Starts a private pool, so that large calls use up to `count` threads: from 1 to 1024.
    ///
    /// A forked process runs inherited contexts serially. This gives it threads of its own.
    pub fn with_num_threads(self, count: usize) -> Result<Self> {
        named("Context::with_num_threads", || Ok(Self { threads: Threads::start(count)?, ..self }))
    }

    /// Takes helpers for large calls from `pool`. The calling thread works too, in place of one.
    #[must_use]
    pub fn with_pool(self, pool: Arc<ThreadPool>) -> Self {
        Self { threads: Threads::existing(Some(pool)), ..self }
    }

    /// Uses the thresholds of `profile`.
    #[must_use]
    pub fn with_profile(self, profile: Profile) -> Self {
        Self { profile, ..self }
    }

    /// Refuses any call that would allocate more than `bytes`. The default is 16 GiB.
    #[must_use]
    pub fn with_allocation_limit(self, bytes: usize) -> Self {
        Self { allocation_limit: bytes, ..self }
    }

    /// The backend in use.
    pub fn backend(&self) -> Backend {
        self.backend
    }

    /// The most threads that a call may use.
    pub fn num_threads(&self) -> usize {
        self.threads.count()
    }

    /// The thresholds in use.
    pub fn profile(&self) -> &Profile {
        &self.profile
    }

    /// The most bytes that a call may allocate.
    pub fn allocation_limit(&self) -> usize {
        self.allocation_limit
    }

    /// Hands `calls` a serial context on the HiFi model, and counts what they issue.
    ///
    /// ```
    /// use laneops::{Context, DType};
    ///
    /// let (ones, cost) = Context::new()?.model_hifi(|hifi| laneops::ones(hifi, &[2048], DType::F32));
    /// assert_eq!(ones?.numel(), 2048);
    /// assert_eq!(cost.min_cycles, 1024); // One 64-bit store a cycle.
    /// # Ok::<(), laneops::Error>(())
    /// ```
    pub fn model_hifi<R>(&self, calls: impl FnOnce(&Context) -> R) -> (R, HifiCost) {
        let total = Arc::new(Mutex::new(Issued::default()));
        let sum = Arc::clone(&total);
        let dispatch = Dispatch::Counted(Arc::new(Hifi(move |issued| lock(&sum).add(issued))));
        let result = calls(&Self { backend: Backend::Hifi, dispatch, ..self.clone().serial() });
        let issued = *lock(&total);
        let cost = HifiCost {
            instructions: issued.instructions(),
            scalar_instructions: issued.scalar_instructions(),
            min_cycles: issued.min_cycles(),
        };
        (result, cost)
    }

    /// `None` means that the call goes to the reference.
    #[inline]
    pub(crate) fn engine(&self) -> Option<Engine<'_>> {
        let kernels: &dyn Kernels = match &self.dispatch {
            Dispatch::Reference => return None,
            Dispatch::Native(kernels) => *kernels,
            Dispatch::Counted(kernels) => &**kernels,
        };
        Some(Engine { kernels, threads: &self.threads, profile: &self.profile })
    }

    pub(crate) fn check_allocation(&self, bytes: u128, argument: &'static str) -> Result<()> {
        let limit = self.allocation_limit;
        ensure!(
            bytes <= limit as u128,
            OutOfMemory,
            argument,
            "{bytes} bytes is past the allocation limit of {limit}"
        );
        Ok(())
    }
}

impl fmt::Debug for Context {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Context")
            .field("backend", &self.backend)
            .field("threads", &self.threads)
            .field("profile", &self.profile)
            .field("allocation_limit", &self.allocation_limit)
            .finish()
    }
}
