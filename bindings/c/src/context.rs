//! Contexts.

use std::ffi::{CStr, CString, c_char, c_void};
use std::mem::MaybeUninit;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::{Arc, LazyLock, OnceLock};

use laneops::{Backend, Context, HostPool, Profile};
use laneops_catalog::{Result, convert, error};

use crate::status::{Status, guard, required};

/// # Safety
///
/// `text` is null or a C string.
unsafe fn text<'a>(text: *const c_char, argument: &str) -> Result<&'a str> {
    // SAFETY: the caller vouches for a pointer that is not null.
    let text = required((!text.is_null()).then(|| unsafe { CStr::from_ptr(text) }), argument)?;
    text.to_str().map_err(|_| error!(InvalidArgument, "{argument}: {text:?} is not UTF-8"))
}

/// Replaces the context only if `change` succeeds.
fn update(
    context: Option<&mut Context>,
    change: impl FnOnce(Context) -> Result<Context>,
) -> Result<()> {
    let context = required(context, "context")?;
    *context = change(context.clone())?;
    Ok(())
}

/// The best backend for this CPU, with a shared pool for large calls. It obeys the environment
/// variables LANEOPS_BACKEND, LANEOPS_PROFILE and OMP_NUM_THREADS.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn laneops_context_new(
    context: Option<&mut MaybeUninit<*mut Context>>,
) -> Status {
    guarded!("context_new", {
        required(context, "context")?.write(Box::into_raw(Box::new(Context::new()?)));
        Ok(())
    })
}

/// `context` may be null.
#[unsafe(no_mangle)]
pub extern "C" fn laneops_context_free(context: Option<Box<Context>>) {
    guard("context_free", || {
        drop(context);
        Ok(())
    });
}

/// "avx512", "avx2", "neon", "portable", "scalar" or "hifi". The message of an error lists those
/// available.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn laneops_context_set_backend(
    context: Option<&mut Context>,
    name: *const c_char,
) -> Status {
    guarded!("context_set_backend", {
        update(context, |context| Ok(context.with_backend(text(name, "name")?.parse()?)?))
    })
}

/// The name of the backend in use, which lasts for ever; null if `context` is.
#[unsafe(no_mangle)]
pub extern "C" fn laneops_context_backend(context: Option<&Context>) -> *const c_char {
    static NAMES: LazyLock<Vec<CString>> = LazyLock::new(|| {
        Backend::available().flat_map(|backend| CString::new(backend.name())).collect()
    });
    let name = context.and_then(|context| {
        NAMES.iter().find(|name| name.to_str() == Ok(context.backend().name()))
    });
    name.map_or(std::ptr::null(), |name| name.as_ptr())
}

/// From 1, which is serial, to 1024. A forked process runs serially until it calls this.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn laneops_context_set_num_threads(
    context: Option<&mut Context>,
    count: i64,
) -> Status {
    guarded!("context_set_num_threads", {
        update(context, |context| Ok(context.with_num_threads(convert(count, "count")?)?))
    })
}

/// Runs large calls on your own threads. The struct is copied, and its `pool` must outlive the
/// context.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn laneops_context_set_host_pool(
    context: Option<&mut Context>,
    pool: Option<&CHostPool>,
) -> Status {
    guarded!("context_set_host_pool", {
        update(context, |context| {
            Ok(context.with_host_pool(Arc::new(Pool::of(required(pool, "pool")?)?)))
        })
    })
}

/// The most threads that a call may use; 0 if `context` is null.
#[unsafe(no_mangle)]
pub extern "C" fn laneops_context_num_threads(context: Option<&Context>) -> i64 {
    // If the pool cannot even be asked, it has no threads to give.
    context.map_or(0, |context| {
        catch_unwind(AssertUnwindSafe(|| context.num_threads())).unwrap_or(1) as i64
    })
}

/// Uses the settings in a file from `laneops-perf tune`. `path` is UTF-8.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn laneops_context_load_profile(
    context: Option<&mut Context>,
    path: *const c_char,
) -> Status {
    guarded!("context_load_profile", {
        update(context, |context| Ok(context.with_profile(Profile::load(text(path, "path")?)?)))
    })
}

/// Likewise from the text of such a file.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn laneops_context_set_profile(
    context: Option<&mut Context>,
    toml: *const c_char,
) -> Status {
    guarded!("context_set_profile", {
        update(context, |context| Ok(context.with_profile(text(toml, "toml")?.parse()?)))
    })
}

/// The most bytes that laneops_repeat_indices accepts for a result; 16 GiB at first.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn laneops_context_set_allocation_limit(
    context: Option<&mut Context>,
    bytes: i64,
) -> Status {
    guarded!("context_set_allocation_limit", {
        update(context, |context| Ok(context.with_allocation_limit(convert(bytes, "bytes")?)))
    })
}

type Task = unsafe extern "C" fn(*const c_void);

#[repr(C)]
pub struct CHostPool {
    pool: *mut c_void,
    num_threads: Option<unsafe extern "C" fn(*mut c_void) -> i64>,
    run: Option<unsafe extern "C" fn(*mut c_void, i64, Task, *const c_void)>,
}

/// A [`CHostPool`] that has both its functions.
struct Pool {
    pool: *mut c_void,
    num_threads: unsafe extern "C" fn(*mut c_void) -> i64,
    run: unsafe extern "C" fn(*mut c_void, i64, Task, *const c_void),
}

// SAFETY: the header says that the functions may be called from any thread.
unsafe impl Send for Pool {}
// SAFETY: as above.
unsafe impl Sync for Pool {}

impl Pool {
    fn of(&CHostPool { pool, num_threads, run }: &CHostPool) -> Result<Self> {
        Ok(Self {
            pool,
            num_threads: required(num_threads, "num_threads")?,
            run: required(run, "run")?,
        })
    }
}

impl HostPool for Pool {
    fn num_threads(&self) -> usize {
        // SAFETY: the pool outlives the context.
        unsafe { (self.num_threads)(self.pool) }.max(1) as usize
    }

    fn run(&self, threads: usize, task: &(dyn Fn() + Sync)) {
        // SAFETY: the pool outlives the context, and `run` returns only once the task has.
        with_foreign_threads(task, |call, argument| unsafe {
            (self.run)(self.pool, threads as i64, call, argument)
        });
    }
}

/// Hands `run` a C function and its argument that together do `task`, for use until `run` returns.
/// A panic must not unwind through a foreign pool, so it is caught, and resumed here.
pub fn with_foreign_threads(
    task: &(dyn Fn() + Sync),
    run: impl FnOnce(unsafe extern "C" fn(*const c_void), *const c_void),
) {
    type Shared<'a> =
        (&'a (dyn Fn() + Sync), OnceLock<std::sync::Mutex<Box<dyn std::any::Any + Send>>>);
    unsafe extern "C" fn call(shared: *const c_void) {
        // SAFETY: the argument is the pair below, which lives until `run` returns.
        let (task, panic) = unsafe { &*shared.cast::<Shared<'_>>() };
        _ = catch_unwind(AssertUnwindSafe(task)).map_err(|caught| panic.set(caught.into()));
    }
    let shared: Shared<'_> = (task, OnceLock::new());
    run(call, (&raw const shared).cast());
    if let Some(panic) = shared.1.into_inner().and_then(|panic| panic.into_inner().ok()) {
        resume_unwind(panic);
    }
}
