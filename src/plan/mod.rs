//! Turns shapes and strides into loop nests, splits them between threads, and picks kernels.
//!
//! Plans touch only the elements of their tensors, never the gaps between them. Scratch memory is
//! a few fixed buffers on the stack.

mod blocks;
pub(crate) mod copy;
mod gather;
pub(crate) mod random;
pub(crate) mod reduce;
pub(crate) mod repeat;
mod search;
mod shuffle;
mod transpose;
mod walk;

pub(crate) use walk::Walk;

/// Scratch memory that starts on a cache line.
#[repr(align(64))]
struct Scratch<const BYTES: usize>([u8; BYTES]);

impl<const BYTES: usize> Scratch<BYTES> {
    const ZEROED: Self = Self([0; BYTES]);
}
