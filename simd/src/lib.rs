//! The kernels behind [`laneops`](https://docs.rs/laneops): bytes in, bytes out.
//!
//! This crate knows nothing of tensors or dtypes. It is an implementation detail of `laneops`,
//! which pins its exact version, and its interface may change in any release.
//!
//! Every backend implements [`Kernels`]. The AVX2, NEON and portable backends share one set of
//! safe kernels, written against a small vector trait. The [HiFi model](hifi) has its own, because
//! that machine's rules on alignment give its loops another shape.

#![no_std]

#[cfg(any(feature = "std", test))]
extern crate std;

mod arch;
mod backend;
pub mod coefficients;
mod draw;
mod kernels;
mod memory;
mod nest;
mod probe;
mod vector;

pub use arch::{avx2, hifi, neon, portable};
pub use backend::{
    ByteShuffler, CACHE_LINE, Counts, Kernels, LANE, MAX_WAYS, SKIP, ShuffleTable, Stores, Tally,
    Transfer, Width,
};
pub use draw::{BLOCK_BYTES, Draw, Float, GROUP_BLOCKS, Integers, Number};
pub use memory::{Source, Target};
pub use nest::{Axis, MAX_AXES, Nest};
pub use probe::{FOLD_SLACK, Marks, Probe, Rows};
