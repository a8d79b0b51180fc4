//! The errors of a binding.

use laneops::ErrorKind;

/// A [`laneops::Error`], or a fault that a binding found itself, in the same terms.
#[derive(Debug)]
pub struct Error {
    /// The broad cause.
    pub kind: ErrorKind,
    /// `argument: reason`. The binding adds the name of its function.
    pub message: String,
}

/// The result of a call through a binding.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Makes an [`Error`] of a kind, with a formatted message.
#[macro_export]
macro_rules! error {
    ($kind:ident, $($message:tt)+) => {
        $crate::Error { kind: laneops::ErrorKind::$kind, message: format!($($message)+) }
    };
}

impl From<laneops::Error> for Error {
    #[cold]
    fn from(error: laneops::Error) -> Self {
        Self { kind: error.kind(), message: format!("{}: {}", error.argument(), error.reason()) }
    }
}

impl std::fmt::Display for Error {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for Error {}

/// A foreign integer as a size, a count, a dim or a stride.
#[inline]
pub fn convert<T: TryFrom<i64>>(value: i64, argument: &str) -> Result<T> {
    T::try_from(value).map_err(|_| match value {
        ..0 => error!(InvalidArgument, "{argument}: {value} is negative"),
        _ => error!(Overflow, "{argument}: {value} is too large"),
    })
}
