//! The memory limit: the fastest way to copy, read or fill the bytes of a case on one thread.

use std::hint::black_box;

use laneops::{Context, DType, Result, Tensor};
use laneops_simd::{Kernels, Nest, Source, Stores, Target, Transfer};

use crate::{Family, Prepared};

/// Buffers as large as a case's, and the ways to move their bytes.
pub struct Limit {
    family: Family,
    kernels: &'static dyn Kernels,
    source: Tensor,
    target: Tensor,
}

impl Limit {
    /// Shuffles and permutes copy, reductions read, and everything else fills its output.
    pub fn new(prepared: &Prepared) -> Result<Self> {
        let (family, context) = (prepared.case().family(), Context::new()?);
        let buffer = |needed: bool| {
            laneops::ones(&context, &[if needed { prepared.bytes() } else { 0 }], DType::U8)
        };
        let (source, target) = (
            buffer(matches!(family, Family::Copy | Family::Reduce))?,
            buffer(family != Family::Reduce)?,
        );
        let kernels =
            laneops_simd::avx2().or(laneops_simd::neon()).unwrap_or(laneops_simd::portable());
        Ok(Self { family, kernels, source, target })
    }

    /// The names of the ways. The limit is the fastest of them.
    pub fn ways(&self) -> &'static [&'static str] {
        match self.family {
            Family::Copy => &["memcpy", "vector copy", "streaming copy"],
            Family::Reduce => &["read"],
            _ => &["memset", "vector fill", "streaming fill"],
        }
    }

    /// Moves the bytes once, in one of the [`ways`](Self::ways).
    pub fn run(&mut self, way: usize) -> Result<()> {
        let (source, target) = (
            black_box(self.source.as_slice::<u8>()?),
            black_box(self.target.as_mut_slice::<u8>()?),
        );
        let stores = if way == 2 { Stores::Streaming } else { Stores::Cached };
        match (self.family, way) {
            (Family::Reduce, _) => _ = black_box(read(source)),
            (Family::Copy, 0) => target.copy_from_slice(source),
            (Family::Copy, _) => {
                let nest = Nest { source: 0, target: 0, axes: &[] };
                let transfer = Transfer {
                    source: Source::new(source),
                    target: Target::new(target),
                    nest,
                    stores,
                };
                self.kernels.copy_runs(transfer, source.len());
            }
            (_, 0) => target.fill(2),
            _ => self.kernels.fill(target, u64::MAX, stores),
        }
        Ok(())
    }
}

#[multiversion::multiversion(targets("x86_64+avx2"))]
fn read(bytes: &[u8]) -> u64 {
    let (words, rest) = bytes.as_chunks::<8>();
    let union = words.iter().fold(0, |union, &word| union | u64::from_ne_bytes(word));
    rest.iter().fold(union, |union, &byte| union | u64::from(byte))
}
