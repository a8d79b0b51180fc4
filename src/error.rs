//! The one error type.

use std::fmt;

/// The result of anything that can fail.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a call was refused. It prints as `operator: argument: reason`.
///
/// ```
/// let error = laneops::shape::pixel_shuffle(&[4, 2, 2], 0).unwrap_err();
/// assert_eq!(error.kind(), laneops::ErrorKind::InvalidArgument);
/// assert_eq!(
///     [error.operator(), error.argument(), error.reason()],
///     ["pixel_shuffle", "factor", "must be at least 1, got 0"]
/// );
/// ```
#[derive(Clone, PartialEq, Eq)]
pub struct Error(Box<Details>);

#[derive(Clone, PartialEq, Eq)]
struct Details {
    kind: ErrorKind,
    operator: &'static str,
    argument: &'static str,
    reason: String,
}

/// The broad cause of an [`Error`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ErrorKind {
    /// A value that the operator does not accept.
    InvalidArgument,
    /// A dtype that the operator does not accept.
    DType,
    /// A rank, sizes or strides that do not fit.
    Shape,
    /// A dim that the tensor does not have, or an index past its end.
    Dim,
    /// A size too large to compute, or a value that a dtype cannot hold.
    Overflow,
    /// An output that overlaps itself or an input.
    Overlap,
    /// An allocation past the context's limit, or one that the system refused.
    OutOfMemory,
    /// A backend that does not exist, or that this CPU cannot run.
    Backend,
    /// A tuning profile that cannot be read.
    Profile,
    /// The operating system gave no threads or no random seed.
    System,
}

impl Error {
    #[cold]
    pub(crate) fn new(kind: ErrorKind, argument: &'static str, reason: fmt::Arguments<'_>) -> Self {
        Self(Box::new(Details { kind, operator: "laneops", argument, reason: reason.to_string() }))
    }

    /// The same error, about another argument.
    pub(crate) fn about(mut self, argument: &'static str) -> Self {
        self.0.argument = argument;
        self
    }

    /// What was wrong with the argument.
    pub fn reason(&self) -> &str {
        &self.0.reason
    }

    /// The broad cause.
    pub fn kind(&self) -> ErrorKind {
        self.0.kind
    }

    /// The operator or constructor that refused, without any `_out` suffix.
    pub fn operator(&self) -> &str {
        self.0.operator
    }

    /// The argument that it refused.
    pub fn argument(&self) -> &str {
        self.0.argument
    }
}

/// Runs `call`, and puts the name of `operator` on its error.
#[inline(always)]
pub(crate) fn named<T>(operator: &'static str, call: impl FnOnce() -> Result<T>) -> Result<T> {
    call().map_err(|mut error| {
        error.0.operator = operator;
        error
    })
}

/// Formatting borrows what it shows, which forces that into memory even when no check fails. So a
/// check hands copies to this, and its own values can stay in registers.
#[cold]
pub(crate) fn out_of_line(build: impl FnOnce() -> Error) -> Error {
    build()
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}: {}", self.0.operator, self.0.argument, self.0.reason)
    }
}

impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{self} ({:?})", self.0.kind)
    }
}

impl std::error::Error for Error {}

/// Makes an [`Error`] of a kind, about an argument.
macro_rules! error {
    ($kind:ident, $argument:expr, $($reason:tt)+) => {
        $crate::Error::new($crate::ErrorKind::$kind, $argument, format_args!($($reason)+))
    };
}

/// Returns an [`error!`] unless the condition holds.
macro_rules! ensure {
    ($condition:expr, $($error:tt)+) => {
        let holds: bool = $condition;
        if !holds {
            return Err($crate::error::out_of_line(move || $crate::error::error!($($error)+)));
        }
    };
}

pub(crate) use {ensure, error};
