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
//! | copy and cast | [`copy`], [`convert`], [`image_to_tensor`], [`tensor_to_image`] |
//! | rearrange | [`pixel_shuffle`], [`pixel_unshuffle`], [`depth_to_space`], [`space_to_depth`], [`permute_copy`], [`flip`], [`roll`] |
//! | join and gather | [`cat`], [`pad`], [`index_select`], [`embedding`], [`upsample_nearest2d`], [`max_pool2d`] |
//! | mask | [`eq`], [`ne`], [`lt`], [`le`], [`gt`], [`ge`], [`logical_not`], [`logical_and`], [`logical_or`], [`where_`], [`masked_fill`] |
//! | test | [`any`], [`all`], [`all_finite`], each also `_dim` and `_dims`; [`is_any`] and the like give a `bool` |
//! | repeat | [`repeat_indices`], [`repeat_interleave`] |
//! | make | [`empty`], [`full`], [`zeros`], [`ones`], [`scalar_tensor`] |
//! | draw | [`rand`], [`randn`], [`randint`], [`uniform`], [`normal`], [`exponential`], [`multinomial`], from a [`Generator`] |
//!
//! The `_out` form of an operator takes the same arguments, and then your tensor:
//!
//! ```
//! use laneops::{Context, TensorView, TensorViewMut};
//!
//! let (x, mut pixels) = (TensorView::new(&[1u8, 2, 3, 4], &[4, 1, 1])?, [0u8; 4]);
//! let mut out = TensorViewMut::new(&mut pixels, &[1, 2, 2])?;
//! laneops::pixel_shuffle_out(&Context::default(), &x, 2, &mut out)?;
//! assert_eq!(pixels, [1, 2, 3, 4]);
//! # Ok::<(), laneops::Error>(())
//! ```
//!
//! Bad input gives an [`Error`], never a panic, and leaves the output and any generator as they
//! were.

#![deny(unsafe_code)]

#[cfg(target_endian = "big")]
compile_error!("laneops supports little-endian targets only");

mod backend;
mod context;
mod dtype;
mod error;
mod execute;
mod explain;
mod generator;
mod ops;
mod parallel;
mod plan;
#[cfg(feature = "threads")]
mod pool;
mod profile;
mod recording;
mod reference;
mod scalar;
mod tensor;

pub use backend::{Backend, HifiCost};
pub use context::Context;
pub use dtype::{DType, Element};
pub use error::{Error, ErrorKind, Result};
pub use explain::{Explanation, Step};
pub use generator::Generator;
pub use half::{bf16, f16};
pub use ops::*;
pub use parallel::HostPool;
pub use profile::Profile;
#[cfg(feature = "threads")]
pub use rayon::{ThreadPool, ThreadPoolBuilder};
pub use recording::Recording;
pub use scalar::Scalar;
pub use tensor::{
    Borrowed, BorrowedMut, Dynamism, MAX_RANK, Owned, Shape, Storage, StorageMut, Tensor,
    TensorBase, TensorView, TensorViewMut, advise_huge_pages,
};

#[cfg(doctest)]
#[doc = include_str!("../README.md")]
struct Readme;
