//! The operators. Each checks its arguments, says what its result is to be, and hands over to an
//! executor or to the reference. Nothing is written until every check has passed.
//!
//! An operator is one function that writes to a [`Destination`]. Its public forms only choose that.

/// Notes a call in the context's recording, if it has one. The keys are those of a workloads file.
macro_rules! record {
    (
        $context:expr, $operator:expr, $first:expr => $out:expr $(, $key:ident = $value:expr)* $(,)?
    ) => {
        if let Some(recording) = &$context.recording {
            // Lending copies lets the arguments stay in registers when nothing is recorded.
            recording.note($operator, $first, &[$((stringify!($key), &{ $value })),*], $out);
        }
    };
}

/// The text of an example for a function that a macro defines. Each line is a list of pieces.
macro_rules! example {
    ($([$($piece:expr),+])+) => {
        concat!(
            "\n```\nlet context = laneops::Context::default();\n",
            $($($piece,)+ "\n",)+
            "# Ok::<(), laneops::Error>(())\n```"
        )
    };
}

mod compare;
mod copy;
mod distribution;
mod full;
mod gather;
mod generators;
mod image;
mod join;
mod makers;
mod max_pool;
mod multinomial;
mod operand;
mod permute_copy;
mod pixel_shuffle;
mod random;
mod reduce;
mod repeat;
mod select;
pub mod shape;
mod upsample;

pub use compare::*;
pub use copy::*;
pub use full::*;
pub use gather::*;
pub use generators::Generators;
pub use image::*;
pub use join::*;
pub use makers::*;
pub use max_pool::*;
pub use multinomial::*;
pub use operand::Operand;
pub use permute_copy::*;
pub use pixel_shuffle::*;
pub use random::*;
pub use reduce::*;
pub use repeat::*;
pub use select::*;
pub use upsample::*;

use crate::dtype::DType;
use crate::error::{Result, ensure};
use crate::execute;
use crate::tensor::{Destination, Layout, Output, Tensor};

/// The new tensor that `operator` writes, in `dtype` if the operator leaves that to its caller.
fn allocated(
    dtype: Option<DType>,
    operator: impl FnOnce(Destination<'_>) -> Result<()>,
) -> Result<Tensor> {
    allocated_as(dtype, None, operator)
}

fn allocated_as(
    dtype: Option<DType>,
    layout: Option<&Layout>,
    operator: impl FnOnce(Destination<'_>) -> Result<()>,
) -> Result<Tensor> {
    let mut tensor = None;
    operator(Destination::New { dtype, layout, tensor: &mut tensor })?;
    Ok(tensor.expect("an operator that succeeds has made its result"))
}

/// Runs `write`, which copies elements, unless there is nothing to write. A foreign bool may hold
/// any byte, which must not be left in a Rust `bool`, so only inputs that `hold_bools` go
/// unchecked.
#[inline(always)]
fn move_elements(hold_bools: bool, mut out: Output<'_>, write: impl FnOnce(Output<'_>)) {
    if out.layout.numel > 0 {
        write(out.reborrow());
        if out.holds_bools && !hold_bools {
            execute::copy::clean_bools(out);
        }
    }
}

/// Refuses the dtypes whose elements can only be moved.
#[inline(always)]
fn check_has_values(dtype: DType, argument: &'static str) -> Result<()> {
    ensure!(
        !dtype.is_float8(),
        DType,
        argument,
        "is {dtype}, which laneops can move but not compute with"
    );
    Ok(())
}

fn check_same_dtype(first: DType, other: DType, argument: &'static str) -> Result<()> {
    ensure!(
        first == other,
        DType,
        argument,
        "is {other}, but must be {first} too; `copy` casts a tensor"
    );
    Ok(())
}

/// The dtype of a result that is true or false. A caller may ask for u8 instead of bool.
#[inline(always)]
fn truth_dtype(out: &Destination<'_>) -> Result<DType> {
    let dtype = out.dtype_or(DType::Bool);
    ensure!(
        matches!(dtype, DType::Bool | DType::U8),
        DType,
        "out",
        "is {dtype}, but must be bool or u8"
    );
    Ok(dtype)
}
