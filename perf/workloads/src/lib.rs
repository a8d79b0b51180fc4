//! Benchmark cases: their file format, their tensors, the memory limit, and a fair way to time them.

#![forbid(unsafe_code)]

mod case;
mod file;
mod limit;
mod prepared;
pub mod timing;

pub use case::{Case, Family, Operation};
pub use file::{BUILT_IN, Workloads};
pub use limit::Limit;
pub use prepared::Prepared;

/// The compiler that built this program.
pub const COMPILER: &str = env!("LANEOPS_COMPILER");
