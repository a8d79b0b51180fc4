//! The memory limit: the fastest way to read and write the bytes of a case on one thread.

use std::hint::black_box;

use laneops_simd::limit::{Line, Way, sweep};

use crate::Prepared;

/// Buffers as large as a case's, and the ways to move their bytes.
pub struct Limit {
    source: Vec<Line>,
    target: Vec<Line>,
}

impl Limit {
    /// Buffers for the bytes that the case must read and write.
    pub fn new(prepared: &Prepared) -> Self {
        let [source, target] = prepared.traffic().map(|bytes| {
            let mut lines = Vec::<Line>::with_capacity(bytes.div_ceil(size_of::<Line>()));
            // Tensors get huge pages, so the limit must have them too.
            laneops::advise_huge_pages(lines.as_ptr().cast(), bytes);
            lines.resize(lines.capacity(), Line([1; 8]));
            lines
        });
        Self { source, target }
    }

    /// The names of the ways. The limit is the fastest of them.
    pub fn ways(&self) -> &'static [&'static str] {
        match (self.source.len(), self.target.len()) {
            (_, 0) => &["read"],
            (0, _) => &["memset", "vector fill", "streaming fill"],
            (read, written) if read == written => &["memcpy", "vector copy", "streaming copy"],
            _ => &["read and memset", "read and vector fill", "read and streaming fill"],
        }
    }

    /// Moves the bytes once, in one of the [`ways`](Self::ways).
    pub fn run(&mut self, way: usize) {
        sweep(
            [Way::Library, Way::Vectors, Way::Streaming][way],
            black_box(&self.source),
            black_box(&mut self.target),
        );
    }
}
