//! The memory limit: the fastest way to read and write the bytes of a case on one thread.

use std::hint::black_box;

use laneops_simd::limit::{Line, Way, sweep};

use crate::Prepared;

/// A smaller input stays in the cache from one run to the next, where strands gain nothing.
const CACHED_BYTES: usize = 8 << 20;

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

    /// Each way with its name. The limit is the fastest of them.
    pub fn ways(&self) -> Vec<(Way, &'static str)> {
        let names: &[_] = match (self.source.len(), self.target.len()) {
            (_, 0) => &["read"],
            (0, _) => &["memset", "vector fill", "streaming fill"],
            (read, written) if read == written => &["memcpy", "vector copy", "streaming copy"],
            _ => &["read and memset", "read and vector fill", "read and streaming fill"],
        };
        let in_order = [Way::Library, Way::Vectors, Way::Streaming];
        let may_be_cold = size_of_val(&self.source[..]) >= CACHED_BYTES;
        let strands = may_be_cold.then_some((Way::Strands, "strands"));
        in_order.into_iter().zip(names.iter().copied()).chain(strands).collect()
    }

    /// Moves the bytes once, in one of the [`ways`](Self::ways).
    pub fn run(&mut self, way: Way) {
        sweep(way, black_box(&self.source), black_box(&mut self.target));
    }
}
