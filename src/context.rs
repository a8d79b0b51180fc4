//! What a call runs with.

use std::sync::{Arc, Mutex};
use std::{env, fmt};

use laneops_simd::hifi::{Hifi, Issued};
use laneops_simd::{Capabilities, Kernels};

use crate::backend::{Backend, HifiCost};
use crate::error::{Result, ensure, named};
use crate::execute::Engine;
use crate::explain::{Explanation, Trace};
use crate::parallel::{HostPool, Threads, lock};
#[cfg(feature = "threads")]
use crate::pool::RayonPool;
use crate::profile::Profile;
use crate::recording::Recording;

/// The backend, threads and limits that operators run with.
///
/// Make one at start-up and share it: it is `Sync`, and calls never change it.
/// [`Context::default`] cannot fail. [`Context::new`] also obeys laneops' environment variables.
///
/// ```
/// use laneops::{Backend, Context, Profile};
///
/// let context = Context::default()
///     .with_backend(Backend::Portable)?
///     .with_profile(Profile::default())
///     .with_allocation_limit(1 << 30)
///     .serial();
/// assert_eq!((context.backend(), context.num_threads()), (Backend::Portable, 1));
/// assert_eq!((context.profile(), context.allocation_limit()), (&Profile::default(), 1 << 30));
/// # Ok::<(), laneops::Error>(())
/// ```
#[derive(Clone)]
pub struct Context {
    backend: Backend,
    dispatch: Dispatch,
    capabilities: Capabilities,
    threads: Threads,
    profile: Profile,
    allocation_limit: usize,
    trace: Option<Arc<Trace>>,
    pub(crate) recording: Option<Recording>,
}

#[derive(Clone)]
enum Dispatch {
    Reference,
    Native(&'static dyn Kernels),
    Counted(Arc<dyn Kernels + Send>),
}

/// 16 GiB, or all there is on a 32-bit machine.
const DEFAULT_ALLOCATION_LIMIT: usize = 16usize.saturating_mul(1 << 30);

/// More threads than this is a mistake, and starting them could take minutes.
const MAX_THREADS: usize = 1024;

/// The best backend for this CPU, with rayon's global pool for large calls. It uses no more threads
/// than `OMP_NUM_THREADS` says, since that is how servers limit their other libraries.
impl Default for Context {
    fn default() -> Self {
        #[cfg(feature = "threads")]
        let context =
            Self { threads: Threads::of(Arc::new(RayonPool::existing(None))), ..Self::plain() };
        #[cfg(not(feature = "threads"))]
        let context = Self::plain();
        // OpenMP takes a list, whose first number is for the outermost level.
        let setting = env::var("OMP_NUM_THREADS").unwrap_or_default();
        let limit = setting.split(',').next().and_then(|count| count.trim().parse().ok());
        context.with_thread_limit(limit.filter(|&count| count > 0).unwrap_or(usize::MAX))
    }
}

impl Context {
    /// The [default](Self::default), changed by the environment.
    ///
    /// `LANEOPS_BACKEND` may name another backend, and `LANEOPS_PROFILE` a [`Profile`] file. It is
    /// an error if either is set to something that cannot be used.
    ///
    /// ```
    /// assert!(laneops::Context::new()?.backend().is_available());
    /// # Ok::<(), laneops::Error>(())
    /// ```
    pub fn new() -> Result<Self> {
        named("Context::new", || {
            let setting = |name| env::var_os(name).filter(|value| !value.is_empty());
            let mut context = Self::default();
            if let Some(path) = setting("LANEOPS_PROFILE") {
                context = context.with_profile(Profile::read(path.as_ref(), "LANEOPS_PROFILE")?);
            }
            if let Some(name) = setting("LANEOPS_BACKEND") {
                context = context
                    .using(Backend::find_available(&name.to_string_lossy(), "LANEOPS_BACKEND")?);
            }
            Ok(context)
        })
    }

    /// The defaults on one thread, whatever the environment says.
    pub(crate) fn plain() -> Self {
        let reference = Self {
            backend: Backend::Scalar,
            dispatch: Dispatch::Reference,
            capabilities: Capabilities::NONE,
            threads: Threads::SERIAL,
            profile: Profile::default(),
            allocation_limit: DEFAULT_ALLOCATION_LIMIT,
            trace: None,
            recording: None,
        };
        reference.using(Backend::detect())
    }

    fn using(self, backend: Backend) -> Self {
        self.with_kernels(backend, backend.kernels())
    }

    fn with_kernels(self, backend: Backend, kernels: Option<&'static dyn Kernels>) -> Self {
        let capabilities = kernels.map_or(Capabilities::NONE, Kernels::capabilities);
        Self {
            backend,
            dispatch: kernels.map_or(Dispatch::Reference, Dispatch::Native),
            capabilities,
            ..self
        }
    }

    /// Uses `backend`. It is an error if this CPU cannot run it.
    pub fn with_backend(self, backend: Backend) -> Result<Self> {
        named("Context::with_backend", || {
            Ok(self.using(Backend::find_available(backend.name(), "backend")?))
        })
    }

    /// Runs the kernels on 64-byte vectors in software, for this crate's own tests.
    #[cfg(feature = "emulated")]
    #[doc(hidden)]
    pub fn with_emulated_vectors(self) -> Self {
        self.with_kernels(Backend::Portable, laneops_simd::emulated())
    }

    /// Runs every call on the calling thread.
    #[must_use]
    pub fn serial(self) -> Self {
        Self { threads: Threads::SERIAL, ..self }
    }

    /// Starts a private pool, so that large calls use up to `count` threads: from 1 to 1024.
    ///
    /// A forked process runs inherited contexts serially. This gives it threads of its own. Without
    /// the feature `threads`, more than one is an error.
    ///
    /// ```
    /// let context = laneops::Context::default().with_num_threads(3)?;
    /// assert_eq!(context.num_threads(), 3);
    /// assert_eq!(context.with_thread_limit(2).num_threads(), 2);
    /// # Ok::<(), laneops::Error>(())
    /// ```
    pub fn with_num_threads(self, count: usize) -> Result<Self> {
        named("Context::with_num_threads", || {
            ensure!(
                (1..=MAX_THREADS).contains(&count),
                InvalidArgument,
                "count",
                "must be from 1 to {MAX_THREADS} threads, got {count}"
            );
            #[cfg(feature = "threads")]
            if count > 1 {
                return Ok(self.with_host_pool(Arc::new(RayonPool::start(count)?)));
            }
            ensure!(count == 1, System, "count", "{count} threads need laneops' feature `threads`");
            Ok(self.serial())
        })
    }

    /// Uses at most `count` threads of the pool that it has. Choosing another pool lifts the limit.
    /// [`with_num_threads`](Self::with_num_threads) has an example.
    #[must_use]
    pub fn with_thread_limit(self, count: usize) -> Self {
        Self { threads: self.threads.limited(count), ..self }
    }

    /// Takes helpers for large calls from `pool`. The calling thread works too, in place of one.
    ///
    /// ```
    /// let pool = laneops::ThreadPoolBuilder::new().num_threads(2).build()?;
    /// assert_eq!(laneops::Context::default().with_pool(pool.into()).num_threads(), 2);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    #[cfg(feature = "threads")]
    #[must_use]
    pub fn with_pool(self, pool: Arc<rayon::ThreadPool>) -> Self {
        self.with_host_pool(Arc::new(RayonPool::existing(Some(pool))))
    }

    /// Runs large calls on threads that are not rayon's, so that two pools do not fight for cores.
    ///
    /// ```
    /// struct Scoped;
    ///
    /// impl laneops::HostPool for Scoped {
    ///     fn num_threads(&self) -> usize {
    ///         2
    ///     }
    ///
    ///     fn run(&self, threads: usize, task: &(dyn Fn() + Sync)) {
    ///         std::thread::scope(|scope| (0..threads).for_each(|_| _ = scope.spawn(task)));
    ///     }
    /// }
    ///
    /// let context = laneops::Context::default().with_host_pool(std::sync::Arc::new(Scoped));
    /// let (_, how) = context.explain(|c| laneops::ones(c, &[8 << 20], laneops::DType::U8));
    /// assert_eq!(how.threads(), 2);
    /// ```
    #[must_use]
    pub fn with_host_pool(self, pool: Arc<dyn HostPool>) -> Self {
        Self { threads: Threads::of(pool), ..self }
    }

    /// Uses the thresholds of `profile`, and its backend if it names one that this CPU can run.
    #[must_use]
    pub fn with_profile(self, profile: Profile) -> Self {
        let backend = profile.backend.filter(|backend| backend.is_available());
        backend.into_iter().fold(Self { profile, ..self }, Self::using)
    }

    /// Refuses any call that would allocate more than `bytes`. The default is 16 GiB.
    #[must_use]
    pub fn with_allocation_limit(self, bytes: usize) -> Self {
        Self { allocation_limit: bytes, ..self }
    }

    /// Notes each call in `recording`, which has an example. That costs about a microsecond a call.
    #[must_use]
    pub fn with_recording(self, recording: &Recording) -> Self {
        Self { recording: Some(recording.clone()), ..self }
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
    #[inline]
    pub fn allocation_limit(&self) -> usize {
        self.allocation_limit
    }

    /// Runs `calls` with this context, and tells the strategy, stores and threads that they got.
    ///
    /// ```
    /// use laneops::{Context, DType};
    ///
    /// let context = Context::default();
    /// let x = laneops::zeros(&context, &[4, 64, 64], DType::F32)?;
    /// let (image, explanation) =
    ///     context.explain(|context| laneops::pixel_shuffle(context, &x, 2));
    /// assert_eq!(image?.sizes(), [1, 128, 128]);
    /// assert_eq!(explanation.strategy(), "interleave");
    /// println!("{explanation}"); // interleave on avx2, cached stores, 1 thread
    /// # Ok::<(), laneops::Error>(())
    /// ```
    pub fn explain<R>(&self, calls: impl FnOnce(&Context) -> R) -> (R, Explanation) {
        let trace = Arc::new(Trace::default());
        let result = calls(&Self { trace: Some(Arc::clone(&trace)), ..self.clone() });
        (result, trace.explanation(self.backend))
    }

    /// Hands `calls` a serial context on the HiFi model, and counts what they issue.
    ///
    /// ```
    /// use laneops::{Context, DType};
    ///
    /// let (ones, cost) =
    ///     Context::new()?.model_hifi(|hifi| laneops::ones(hifi, &[2048], DType::F32));
    /// assert_eq!(ones?.numel(), 2048);
    /// assert_eq!(cost.min_cycles, 1024); // One 64-bit store a cycle.
    /// # Ok::<(), laneops::Error>(())
    /// ```
    pub fn model_hifi<R>(&self, calls: impl FnOnce(&Context) -> R) -> (R, HifiCost) {
        let (context, total) = self.counting_hifi();
        let result = calls(&context);
        let issued = *lock(&total);
        let cost = HifiCost {
            instructions: issued.instructions(),
            scalar_instructions: issued.scalar_instructions(),
            min_cycles: issued.min_cycles(),
        };
        (result, cost)
    }

    fn counting_hifi(&self) -> (Self, Arc<Mutex<Issued>>) {
        let total = Arc::new(Mutex::new(Issued::default()));
        let sum = Arc::clone(&total);
        let dispatch = Dispatch::Counted(Arc::new(Hifi(move |issued| lock(&sum).add(issued))));
        (Self { dispatch, ..self.clone().serial().using(Backend::Hifi) }, total)
    }

    /// `None` means that the call goes to the reference.
    #[inline(always)]
    pub(crate) fn engine(&self) -> Option<Engine<'_>> {
        let kernels: &dyn Kernels = match &self.dispatch {
            Dispatch::Reference => return None,
            Dispatch::Native(kernels) => *kernels,
            Dispatch::Counted(kernels) => &**kernels,
        };
        let Self { capabilities, threads, profile, .. } = self;
        Some(Engine {
            kernels,
            capabilities: *capabilities,
            threads,
            profile,
            trace: self.trace.as_deref(),
            team_size: 1,
            computes: false,
            is_cold: false,
        })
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
