//! Turns errors and panics into a status and a message.

use std::cell::RefCell;
use std::ffi::{CString, c_char};
use std::panic::{AssertUnwindSafe, catch_unwind};

use laneops::ErrorKind;
use laneops_catalog::{Result, error};

pub type Status = i32;

const INTERNAL: i32 = 11;

thread_local! {
    static LAST_ERROR: RefCell<CString> = RefCell::default();
}

pub(crate) fn guard(operator: &str, call: impl FnOnce() -> Result<()>) -> Status {
    let (status, message) = match catch_unwind(AssertUnwindSafe(call)) {
        Ok(Ok(())) => return 0,
        Ok(Err(error)) => (status_of(error.kind), error.message),
        Err(_) => (INTERNAL, "an internal error, described on standard error".into()),
    };
    let message =
        CString::new(format!("{operator}: {message}").replace('\0', " ")).unwrap_or_default();
    // A thread that is exiting has no place left for a message, but still gets its status.
    _ = LAST_ERROR.try_with(|last| last.replace(message));
    status
}

fn status_of(kind: ErrorKind) -> i32 {
    match kind {
        ErrorKind::InvalidArgument => 1,
        ErrorKind::DType => 2,
        ErrorKind::Shape => 3,
        ErrorKind::Dim => 4,
        ErrorKind::Overflow => 5,
        ErrorKind::Overlap => 6,
        ErrorKind::OutOfMemory => 7,
        ErrorKind::Backend => 8,
        ErrorKind::Profile => 9,
        ErrorKind::System => 10,
        _ => INTERNAL,
    }
}

pub(crate) fn required<T>(pointer: Option<T>, argument: &str) -> Result<T> {
    pointer.ok_or_else(|| error!(InvalidArgument, "{argument}: is a null pointer"))
}

/// The message of this thread's last failed call, or "". It lasts until the next one fails.
#[unsafe(no_mangle)]
pub extern "C" fn laneops_last_error() -> *const c_char {
    LAST_ERROR.try_with(|last| last.borrow().as_ptr()).unwrap_or(c"".as_ptr())
}

/// The library's version, such as "0.1.0".
#[unsafe(no_mangle)]
pub extern "C" fn laneops_version() -> *const c_char {
    concat!(env!("CARGO_PKG_VERSION"), "\0").as_ptr().cast()
}
