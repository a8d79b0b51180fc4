//! Shares large calls among PyTorch's threads.

use std::ffi::c_void;

use laneops::HostPool;

use super::native::Native;

/// A pool of our own would compete with PyTorch's threads, since they spin between operators.
pub struct TorchPool;

impl HostPool for TorchPool {
    fn num_threads(&self) -> usize {
        Native::get().num_threads()
    }

    fn run(&self, threads: usize, task: &(dyn Fn() + Sync)) {
        type Task = (unsafe extern "C" fn(*const c_void), *const c_void);
        unsafe extern "C" fn run_task(_: i64, _: i64, task: *mut c_void) {
            // SAFETY: the pair below outlives the loop.
            unsafe { (*task.cast::<Task>()).0((*task.cast::<Task>()).1) }
        }
        laneops_c::with_foreign_threads(task, |function, argument| {
            let mut task: Task = (function, argument);
            // SAFETY: the loop returns when every call has.
            unsafe {
                (Native::get().call.parallel_for)(
                    0,
                    threads as i64,
                    1,
                    run_task,
                    (&raw mut task).cast(),
                )
            };
        });
    }
}
