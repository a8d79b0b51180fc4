//! Turns errors and panics into a status and a message.

use std::cell::RefCell;
use std::ffi::{CString, c_char};
use std::panic::{AssertUnwindSafe, catch_unwind};

use laneops::ErrorKind;
use laneops_dlpack::{Result, refusal};

const INTERNAL: i32 = 11;

thread_local! {
    static LAST_ERROR: RefCell<CString> = RefCell::default();
}

pub(crate) fn guard(operator: &str, call: impl FnOnce() -> Result<()>) -> i32 {
    let (status, message) = match catch_unwind(AssertUnwindSafe(call)) {
        Ok(Ok(())) => return 0,
        Ok(Err(refusal)) => (status_of(refusal.kind), refusal.message),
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
    pointer.ok_or_else(|| refusal!(InvalidArgument, "{argument}: is a null pointer"))
}

#[unsafe(no_mangle)]
pub extern "C" fn laneops_last_error() -> *const c_char {
    LAST_ERROR.try_with(|last| last.borrow().as_ptr()).unwrap_or(c"".as_ptr())
}

#[unsafe(no_mangle)]
pub extern "C" fn laneops_version() -> *const c_char {
    concat!(env!("CARGO_PKG_VERSION"), "\0").as_ptr().cast()
}
