//! The operators. Each checks its arguments, sizes the output, and hands over to a plan or to the
//! reference. Nothing is written until every check has passed.

mod full;
mod makers;
mod permute_copy;
mod pixel_shuffle;
mod random;
mod reduce;
mod repeat;
pub mod shape;

pub use full::*;
pub use makers::*;
pub use permute_copy::*;
pub use pixel_shuffle::*;
pub use random::*;
pub use reduce::*;
pub use repeat::*;

use crate::error::{Result, ensure};
use crate::plan;
use crate::tensor::{Input, Layout, Output};

/// Counts a negative `dim` from the end. A tensor of rank 0 takes 0 and -1.
#[inline]
fn wrap_dim(dim: isize, rank: usize, argument: &'static str) -> Result<usize> {
    let dims = rank.max(1) as isize;
    ensure!((-dims..dims).contains(&dim), Dim, argument, "{dim} is out of range for rank {rank}");
    Ok(if dim < 0 { dim + dims } else { dim } as usize)
}

/// The dims as a set of bits. None may come twice.
fn dim_set(dims: &[isize], rank: usize, argument: &'static str) -> Result<u32> {
    dims.iter().try_fold(0, |set, &dim| {
        let wrapped = wrap_dim(dim, rank, argument)?;
        ensure!(
            set >> wrapped & 1 == 0,
            InvalidArgument,
            argument,
            "dim {wrapped} comes twice in {dims:?}"
        );
        Ok(set | 1 << wrapped)
    })
}

fn check_same_dtype(x: Input<'_>, out: &Layout) -> Result<()> {
    ensure!(
        out.dtype == x.layout.dtype,
        DType,
        "out",
        "is {}, but must be {}",
        out.dtype,
        x.layout.dtype
    );
    Ok(())
}

/// Runs `write`, which copies elements of `x`, unless there is nothing to write. A foreign bool
/// may hold any byte, which must not be left in a Rust `bool`.
fn move_elements(x: Input<'_>, mut out: Output<'_>, write: impl FnOnce(Output<'_>)) {
    if out.layout.numel > 0 {
        write(out.reborrow());
        if out.holds_bools && !x.holds_bools {
            plan::copy::clean_bools(out);
        }
    }
}
