//! Chooses how to do a call, from its loops and from what the backend can do.
//!
//! A plan is plain data. It holds no tensor memory and no threads, so it can be printed, tested and
//! [kept](cache) for the next call of the same shape.

pub(crate) mod cache;
pub(crate) mod copy;
pub(crate) mod join;
pub(crate) mod map;
mod nest;
pub(crate) mod pixels;
pub(crate) mod pool;
pub(crate) mod reduce;
pub(crate) mod repeat;
pub(crate) mod tiles;

pub(crate) use nest::{NestBuf, source_step, target_step};

#[cfg(test)]
mod tests;
