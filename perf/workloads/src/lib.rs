//! Benchmark cases: their file format, their tensors, the memory limit, and a fair way to time
//! them.

#![forbid(unsafe_code)]

mod case;
mod contents;
mod file;
mod keys;
mod limit;
mod prepared;
pub mod probe;
mod resize;
pub mod timing;

pub use case::{Argument, Case, Spec};
pub use file::{BUILT_IN, Workloads};
pub use laneops_catalog::Family;
pub use limit::Limit;
pub use prepared::Prepared;

/// The compiler that built this program.
pub const COMPILER: &str = env!("LANEOPS_COMPILER");
