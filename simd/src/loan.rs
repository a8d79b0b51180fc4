//! Lends a borrowed task to threads that may turn up late, or never.
//!
//! A scoped spawn waits until every job has run, even one that a busy pool has not started. A loan
//! waits only for the threads that are inside the task. A thread that comes later finds it gone.

use core::any::Any;
use core::hint::spin_loop;
use core::panic::AssertUnwindSafe;
use core::time::Duration;
use std::boxed::Box;
use std::panic::{catch_unwind, resume_unwind};
use std::sync::{Arc, Mutex, PoisonError, RwLock};
use std::time::Instant;

/// A helper on its last piece of work finishes sooner than a sleeping thread wakes, so the lender
/// spins for this long before it sleeps.
const LONGEST_SPIN: Duration = Duration::from_micros(100);

type Task<'a> = &'a (dyn Fn() + Sync);

/// The right to run a lent task, for as long as the loan lasts.
#[derive(Clone)]
pub struct Ticket(Arc<Shared>);

struct Shared {
    /// Helpers hold the read lock while they run the task. The lender ends the loan by emptying it.
    task: RwLock<Option<Task<'static>>>,
    panic: Mutex<Option<Box<dyn Any + Send>>>,
}

impl Ticket {
    /// Runs the task, unless the loan is over. A panic in the task goes to the lender.
    pub fn redeem(self) {
        let Ok(loan) = self.0.task.try_read() else { return };
        if let Some(Err(panic)) = loan.map(|task| catch_unwind(AssertUnwindSafe(task))) {
            *self.0.panic.lock().unwrap_or_else(PoisonError::into_inner) = Some(panic);
        }
    }
}

/// Ends the loan, also when the lender unwinds.
struct Recall<'a>(&'a Shared);

impl Drop for Recall<'_> {
    fn drop(&mut self) {
        let start = Instant::now();
        while self.0.task.try_write().is_err() && start.elapsed() < LONGEST_SPIN {
            spin_loop();
        }
        *self.0.task.write().unwrap_or_else(PoisonError::into_inner) = None;
    }
}

/// Lends `task` out while `lender` runs, and then waits for the threads that are still inside it.
pub fn lend(task: Task<'_>, lender: impl FnOnce(&Ticket)) {
    // SAFETY: the reference is used only under the read lock, and `Recall` removes it under the
    // write lock before this function returns or unwinds.
    let task = unsafe { core::mem::transmute::<Task<'_>, Task<'static>>(task) };
    let ticket =
        Ticket(Arc::new(Shared { task: RwLock::new(Some(task)), panic: Mutex::default() }));
    let recall = Recall(&ticket.0);
    lender(&ticket);
    drop(recall);
    let panic = ticket.0.panic.lock().unwrap_or_else(PoisonError::into_inner).take();
    if let Some(panic) = panic {
        resume_unwind(panic);
    }
}

#[cfg(test)]
mod tests {
    use core::sync::atomic::{AtomicUsize, Ordering::Relaxed};

    use super::*;

    #[test]
    fn a_ticket_works_only_during_the_loan() {
        let (runs, mut kept) = (AtomicUsize::new(0), None);
        lend(&|| _ = runs.fetch_add(1, Relaxed), |ticket| {
            ticket.clone().redeem();
            kept = Some(ticket.clone());
        });
        kept.unwrap().redeem();
        assert_eq!(runs.into_inner(), 1);
    }

    #[test]
    #[should_panic(expected = "in a helper")]
    fn a_panic_reaches_the_lender() {
        lend(&|| panic!("in a helper"), |ticket| {
            let ticket = ticket.clone();
            std::thread::spawn(|| ticket.redeem()).join().unwrap();
        });
    }
}
