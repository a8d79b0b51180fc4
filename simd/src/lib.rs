//! The kernels behind [`laneops`](https://docs.rs/laneops): bytes in, bytes out.
//!
//! This crate knows nothing of tensors. It is an implementation detail of `laneops`, which pins its
//! exact version, and its interface may change in any release.
//!
//! Every backend implements [`Kernels`]. Those for CPUs share one set of safe kernels, written
//! against a vector trait of any width. The [HiFi model](hifi) has its own, because that machine's
//! rules on alignment give its loops another shape.

#![no_std]

#[cfg(any(feature = "std", test))]
extern crate std;

mod arch;
mod backend;
pub mod coefficients;
mod draw;
mod elementwise;
mod kernels;
#[cfg(feature = "std")]
pub mod limit;
#[cfg(feature = "std")]
mod loan;
mod memory;
mod nest;
mod number;
mod pooling;
mod predicate;
mod strands;
mod vector;

pub use arch::*;
pub use backend::{
    BLOCK, CACHE_LINE, Capabilities, CountSum, Counts, JoinedRuns, Kernels, LONG_HALF, LookupTable,
    MAX_VECTOR, MAX_WAYS, Overrun, Pairing, RGB, RGB_SQUARE, SKIP, STREAMED_BURST, Stores,
    TILES_AT_ONCE, Transfer,
};
pub use draw::{Affine, Distribution, Draw, Integers, PHILOX_BYTES, PHILOX_GROUP};
pub use draw::{SUM_LANES, Segments};
pub use elementwise::{Channel, MAX_CHANNELS, MAX_PLANES, PixelRow, Planes};
pub use elementwise::{Elementwise, Map, Operand, Ranges, Relation};
pub use kernels::map::sparse::casts_sparsely;
pub use kernels::weights::{is_positive_and_finite, pick};
#[cfg(feature = "std")]
pub use loan::{Ticket, lend};
pub use memory::{Masked, Out, Scratch, Source, Target};
pub use nest::{Axis, MAX_AXES, Nest};
pub use number::{Float, Number, Width, flushes_subnormals, narrow_f64, widen_f32};
pub use pooling::{Chunk, Halving, MAX_TAPS, MAXIMA_STEP, Maxima, NO_TAP, Place, Pooled, Windows};
pub use predicate::{FOLD_SLACK, Predicate, Results, Rows};
