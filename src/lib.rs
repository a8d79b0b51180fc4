//! SIMD tensor kernels for latency-sensitive inference servers.
//!
//! ```
//! use laneops::{Context, TensorView};
//!
//! let data = [1.0f32, 2.0, 3.0, 4.0, 5.0, 6.0, 7.0, 8.0];
//! let x = TensorView::new(&data, &[4, 1, 2])?;
//! let y = laneops::pixel_shuffle(&Context::new()?, &x, 2)?;
//! assert_eq!(y.as_slice::<f32>()?, [1.0, 3.0, 2.0, 4.0, 5.0, 7.0, 6.0, 8.0]);
//! # Ok::<(), laneops::Error>(())
//! ```
//!
//! Every operator takes a [`Context`], which a server makes once. It comes in two forms: one that
//! returns a new [`Tensor`], and an `_out` form that writes into yours, resizes it as its
//! [`Dynamism`] allows, and on one thread allocates nothing. Inputs and outputs may have any
//! strides. Results never depend on the layout, the [`Backend`], the threads or the CPU.
//!
//! | To | Call |
//! |---|---|
//! | rearrange | [`pixel_shuffle`], [`pixel_unshuffle`], [`depth_to_space`], [`space_to_depth`], [`permute_copy`] |
//! | test | [`any`], [`all`], [`all_finite`], each also `_dim` and `_dims` |
//! | repeat | [`repeat_indices`], [`repeat_interleave`] |
//! | make | [`empty`], [`full`], [`zeros`], [`ones`], [`scalar_tensor`] |
//! | draw | [`rand`], [`randn`], [`randint`], from a [`Generator`] |
//!
//! Bad input gives an [`Error`], never a panic, and leaves the output and any generator as they were.

#![deny(unsafe_code)]

#[cfg(target_endian = "big")]
compile_error!("laneops supports little-endian targets only");

mod backend;
mod context;
mod dtype;
mod error;
mod generator;
mod ops;
mod parallel;
mod plan;
mod profile;
mod reference;
mod scalar;
mod tensor;

pub use backend::{Backend, HifiCost};
pub use context::Context;
pub use dtype::{DType, Element};
pub use error::{Error, ErrorKind, Result};
pub use generator::Generator;
pub use half::{bf16, f16};
pub use ops::*;
pub use profile::Profile;
pub use scalar::Scalar;
pub use tensor::{
    Borrowed, BorrowedMut, Dynamism, MAX_RANK, Owned, Shape, Storage, StorageMut, Tensor,
    TensorBase, TensorView, TensorViewMut,
};

#[cfg(doctest)]
#[doc = include_str!("../README.md")]
struct Readme;
