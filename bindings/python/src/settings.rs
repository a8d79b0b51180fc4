//! The module's settings. Reading them takes no lock, so a fork never finds one held.

use std::borrow::Cow;
use std::cell::RefCell;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use arc_swap::{ArcSwapOption, Guard};
use laneops::{Backend, Context, Profile, Recording};
use laneops_catalog::convert;
use pyo3::prelude::*;

use crate::failure::{Result, named};
use crate::torch::{self, pool::TorchPool};

/// PyTorch's threads are already awake when an operator starts, so they pay from this size.
const AWAKE_POOL_BYTES: usize = 192 << 10;

#[derive(Clone)]
pub struct Settings {
    /// What the user has set.
    pub chosen: Context,
    pub has_own_threads: bool,
    pub recording: Option<Recording>,
    /// For the module's functions.
    pub context: Context,
    /// For the kernels inside PyTorch.
    pub in_torch: Context,
}

static SHARED: ArcSwapOption<Settings> = ArcSwapOption::const_empty();

/// How many threads have settings of their own. While it is zero, none has to look.
static EXCEPTIONS: AtomicUsize = AtomicUsize::new(0);

thread_local!(static OWN: RefCell<Option<Arc<Settings>>> = const { RefCell::new(None) });

/// The settings as they were when a call started.
pub struct Current(Guard<Option<Arc<Settings>>>);

impl std::ops::Deref for Current {
    type Target = Settings;

    fn deref(&self) -> &Settings {
        self.0.as_ref().expect("the import has made the settings")
    }
}

#[inline]
pub fn current() -> Current {
    let own = (EXCEPTIONS.load(Relaxed) > 0).then(|| OWN.with_borrow(Clone::clone)).flatten();
    Current(own.map_or_else(|| SHARED.load(), |own| Guard::from_inner(Some(own))))
}

pub fn start() -> Result<()> {
    let chosen = Context::new()?;
    let settings = Settings {
        context: chosen.clone(),
        in_torch: chosen.clone(),
        chosen,
        has_own_threads: false,
        recording: None,
    };
    SHARED.store(Some(Arc::new(settings.with_context(settings.chosen.clone()))));
    Ok(())
}

/// The GIL orders the changes. Calls that are under way keep the settings that they started with.
pub fn update(function: &str, change: impl FnOnce(Settings) -> Result<Settings>) -> PyResult<()> {
    named(function, || {
        let changed = change(Settings::clone(&Current(SHARED.load())))?;
        let context =
            changed.recording.iter().fold(changed.chosen.clone(), Context::with_recording);
        SHARED.store(Some(Arc::new(changed.with_context(context))));
        Ok(())
    })
}

fn choose(function: &str, change: impl FnOnce(Context) -> Result<Context>) -> PyResult<()> {
    update(function, |settings| {
        Ok(Settings { chosen: change(settings.chosen.clone())?, ..settings })
    })
}

impl Settings {
    pub fn with_context(&self, context: Context) -> Self {
        let mut profile = context.profile().clone();
        profile.backend = None;
        for threshold in [&mut profile.parallel_copy_bytes, &mut profile.parallel_reduce_bytes] {
            *threshold = AWAKE_POOL_BYTES.min(*threshold);
        }
        let limit = if self.has_own_threads { context.num_threads() } else { usize::MAX };
        let in_torch = context
            .clone()
            .with_profile(profile)
            .with_host_pool(Arc::new(TorchPool))
            .with_thread_limit(limit);
        Self { context, in_torch, ..self.clone() }
    }

    /// Makes these the settings of the calls within `calls`.
    pub fn on_this_thread<R>(self, calls: impl FnOnce() -> R) -> R {
        EXCEPTIONS.fetch_add(1, Relaxed);
        let (outer, result) = (OWN.replace(Some(Arc::new(self))), calls());
        OWN.set(outer);
        EXCEPTIONS.fetch_sub(1, Relaxed);
        result
    }

    /// The context, with no more threads than PyTorch has been given, until the user sets ours.
    pub fn following_host(&self, py: Python<'_>) -> PyResult<Cow<'_, Context>> {
        Ok(match torch::loaded(py)?.filter(|_| !self.has_own_threads) {
            Some(torch) => {
                Cow::Owned(self.context.clone().with_thread_limit(torch.num_threads(py)?))
            }
            None => Cow::Borrowed(&self.context),
        })
    }
}

/// The profile in use as the text of a file, with the backend in use.
#[pyfunction]
pub fn _profile() -> String {
    let mut profile = current().context.profile().clone();
    profile.backend = Some(current().context.backend());
    profile.to_string()
}

/// The backends that this CPU can run, best first. All give the same bits.
///
/// >>> "portable" in laneops.backends()
/// True
#[pyfunction]
pub fn backends() -> Vec<&'static str> {
    Backend::available().map(Backend::name).collect()
}

/// The backend in use.
///
/// >>> laneops.backend() in laneops.backends()
/// True
#[pyfunction]
pub fn backend() -> &'static str {
    current().context.backend().name()
}

/// Uses one of `backends()` in all threads.
///
/// >>> laneops.set_backend(laneops.backends()[0])
#[pyfunction]
pub fn set_backend(name: &str) -> PyResult<()> {
    choose("set_backend", |context| Ok(context.with_backend(name.parse()?)?))
}

/// The most threads that a call may use. It follows `OMP_NUM_THREADS` and `torch.set_num_threads`
/// until `set_num_threads` is called.
///
/// >>> laneops.num_threads() >= 1
/// True
#[pyfunction]
pub fn num_threads(py: Python<'_>) -> PyResult<usize> {
    Ok(current().following_host(py)?.num_threads())
}

/// Lets large calls use up to `n` threads. A forked process has one until it calls this.
///
/// >>> laneops.set_num_threads(2)
#[pyfunction]
pub fn set_num_threads(n: i64) -> PyResult<()> {
    update("set_num_threads", |settings| {
        let chosen = settings.chosen.clone().with_num_threads(convert(n, "n")?)?;
        Ok(Settings { chosen, has_own_threads: true, ..settings })
    })
}

/// Uses the backend and the thresholds in a file from `python -m laneops tune`.
///
/// >>> laneops.load_profile("laneops-profile.toml")  # doctest: +SKIP
#[pyfunction]
pub fn load_profile(path: PathBuf) -> PyResult<()> {
    choose("load_profile", |context| Ok(context.with_profile(Profile::load(path)?)))
}

/// Refuses to allocate a result of more than `bytes`. The default is 16 GiB.
///
/// >>> laneops.set_allocation_limit(16 << 30)
#[pyfunction]
pub fn set_allocation_limit(bytes: i64) -> PyResult<()> {
    choose("set_allocation_limit", |context| {
        Ok(context.with_allocation_limit(convert(bytes, "bytes")?))
    })
}
