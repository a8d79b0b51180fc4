//! Samples an index from each row of weights.

use std::sync::Mutex;

use laneops_simd::Source;

use super::Generators;
use super::allocated;
use crate::context::Context;
use crate::dtype::DType;
use crate::error::{Error, Result, ensure, error, named};
use crate::execute::{self, Engine, sample};
use crate::parallel::{self, lock};
use crate::plan::NestBuf;
use crate::reference;
use crate::tensor::{Destination, Input, Output, Storage, StorageMut, Tensor, TensorBase, Wanted};

/// The results of this many rows wait on the stack until every row has proved valid. Any further
/// rows are read twice: to check them, and then to sample them.
const HELD_ROWS: usize = 4096;

/// Draws one index from each row of `[rows, n]` weights, as i64s of sizes `[rows, 1]`. A single row
/// `[n]` gives `[1]`.
///
/// The weights are f32, f16 or bf16, and need not add up to 1. One that is 0 is never drawn. A
/// negative, NaN or infinite weight, or a row of zeros, is an error. If the calling thread flushes
/// subnormals to zero, such weights count as 0.
///
/// ```
/// use laneops::{Context, Generator, TensorView};
///
/// let weights = TensorView::new(&[0.0f32, 3.0, 0.0, 0.5, 0.0, 0.5], &[2, 3])?;
/// // With a generator for each request, its token does not depend on the rest of the batch.
/// let mut generators = [Generator::new(7), Generator::new(8)];
/// let tokens = laneops::multinomial(&Context::default(), &weights, &mut generators[..])?;
/// assert!(matches!(tokens.as_slice::<i64>()?, [1, 0 | 2]));
/// # Ok::<(), laneops::Error>(())
/// ```
pub fn multinomial<'a>(
    context: &Context,
    weights: &TensorBase<impl Storage>,
    generators: impl Into<Generators<'a>>,
) -> Result<Tensor> {
    allocated(None, |out| draw_indices(context, weights.input(), generators.into(), out))
}

/// [`multinomial`] into `out`, which is i64.
///
/// ```
/// use laneops::{Context, Generator, TensorView, TensorViewMut};
///
/// let weights = TensorView::new(&[0.0f32, 0.0, 3.0], &[3])?;
/// let mut result = [0i64; 1];
/// let mut out = TensorViewMut::new(&mut result, &[1])?;
/// laneops::multinomial_out(&Context::default(), &weights, &mut Generator::new(7), &mut out)?;
/// assert_eq!(result, [2]);
/// # Ok::<(), laneops::Error>(())
/// ```
pub fn multinomial_out<'a>(
    context: &Context,
    weights: &TensorBase<impl Storage>,
    generators: impl Into<Generators<'a>>,
    out: &mut TensorBase<impl StorageMut>,
) -> Result<()> {
    draw_indices(context, weights.input(), generators.into(), out.destination())
}

fn draw_indices(
    context: &Context,
    weights: Input<'_>,
    mut generators: Generators<'_>,
    mut out: Destination<'_>,
) -> Result<()> {
    named("multinomial", || {
        let (layout, dtype) = (weights.layout, weights.layout.dtype);
        ensure!(
            matches!(dtype, DType::F32 | DType::F16 | DType::BF16),
            DType,
            "weights",
            "is {dtype}, but must be f32, f16 or bf16"
        );
        let (rows, sizes) = match *layout.sizes {
            [len] if len > 0 => (1, &[1][..]),
            [rows, len] if len > 0 => (rows, &[rows, 1][..]),
            _ => {
                return Err(error!(
                    Shape,
                    "weights",
                    "has sizes {:?}, but must be one row or several, not empty",
                    layout.sizes
                ));
            }
        };
        generators.check(rows)?;
        let wanted = Wanted::new(DType::I64, sizes);
        let mut held = arrayvec::ArrayVec::<u64, HELD_ROWS>::new();
        out.check(wanted)?;
        let sampler = Rows { context, weights, generators: &generators };
        for first in (0..rows).step_by(HELD_ROWS).rev().filter(|_| !out.is_measured()) {
            held.clear();
            held.extend(std::iter::repeat_n(0, HELD_ROWS.min(rows - first)));
            let pass = if first == 0 { Pass::Sample } else { Pass::Check };
            sampler.sample(pass, first, &mut held).map_err(|_| first_fault(weights))?;
        }
        let mut is_written = false;
        out.write(context.allocation_limit(), wanted, [weights], |mut out| {
            record!(context, "multinomial", layout => out.layout);
            for first in (0..rows).step_by(HELD_ROWS) {
                held.truncate(rows - first);
                is_written = first == 0 || sampler.sample(Pass::Sample, first, &mut held).is_ok();
                write(context, first, &held, out.reborrow());
            }
        })?;
        if is_written {
            generators.advance(rows.div_ceil(2), 1);
        }
        Ok(())
    })
}

/// Whether the indices of some rows are wanted, or only their validity.
#[derive(Clone, Copy, PartialEq)]
enum Pass {
    Check,
    Sample,
}

struct Rows<'a> {
    context: &'a Context,
    weights: Input<'a>,
    generators: &'a Generators<'a>,
}

impl Rows<'_> {
    /// Fills `indices` for the rows from `first` on, unless one of them is not valid.
    fn sample(&self, pass: Pass, first: usize, indices: &mut [u64]) -> Result<(), ()> {
        let Some(engine) = self.context.engine() else {
            return (first..).zip(indices).try_for_each(|(row, index)| {
                let (generator, draw) = self.generators.of_row(row);
                reference::multinomial(self.weights, row, generator, draw)
                    .map(|found| *index = found as u64)
                    .ok_or(())
            });
        };
        let bytes =
            indices.len().saturating_mul(4 * self.weights.layout.sizes.last().unwrap_or(&0));
        let team = engine
            .threads
            .team(bytes, engine.profile.parallel_reduce_bytes)
            .map(parallel::Team::for_arithmetic);
        let (part, outcome) =
            (team.map_or(indices.len(), |team| team.piece(indices.len())), Mutex::new(Ok(())));
        parallel::run(team, indices.chunks_mut(part).enumerate(), |(index, indices)| {
            if self
                .sample_here(engine.for_piece(team), pass, first + index * part, indices)
                .is_none()
            {
                *lock(&outcome) = Err(());
            }
        });
        *lock(&outcome)
    }

    fn sample_here(
        &self,
        engine: Engine<'_>,
        pass: Pass,
        first: usize,
        indices: &mut [u64],
    ) -> Option<()> {
        if pass == Pass::Check {
            return sample::with_sampler(engine, self.weights, |rows| rows.check(first, indices));
        }
        // Each index takes the place of the uniform number that picks it.
        let batch = if self.generators.is_shared() { indices.len() } else { 1 };
        for (row, units) in (first..).zip(indices.chunks_mut(batch)) {
            let (generator, draw) = self.generators.of_row(row);
            sample::units(engine, generator, draw, units);
        }
        sample::with_sampler(engine, self.weights, |rows| rows.sample(first, indices))
    }
}

fn write(context: &Context, first: usize, indices: &[u64], mut out: Output<'_>) {
    let mut nest =
        NestBuf::at(0, out.layout.origin.wrapping_add_signed(first as isize * out.layout.step(0)));
    nest.push(indices.len(), 8, out.layout.step(0));
    let source = Source::new(bytemuck::cast_slice(indices));
    match context.engine() {
        Some(engine) if indices.len() > 16 => {
            execute::copy::copy(engine, source, out.target, &nest, 8)
        }
        _ => nest
            .as_nest()
            .for_each(|from, to| out.target.bytes(to, 8).copy_from(source.bytes(from, 8))),
    }
}

fn weight(dtype: DType, bytes: &[u8]) -> f32 {
    let bits = dtype.width().read(bytes);
    match dtype {
        DType::F16 => half::f16::from_bits(bits as u16).to_f32_const(),
        DType::BF16 => f32::from_bits((bits as u32) << 16),
        _ => f32::from_bits(bits as u32),
    }
}

/// Looks again, slowly, for the first row that is not valid and what is wrong with it.
#[cold]
fn first_fault(weights: Input<'_>) -> Error {
    let (layout, size) = (weights.layout, weights.layout.dtype.size());
    let (last, rows) =
        (layout.sizes.len() - 1, layout.numel / layout.sizes[layout.sizes.len() - 1]);
    for row in 0..rows {
        let mut is_zero = true;
        for column in 0..layout.sizes[last] {
            let at = layout.origin.wrapping_add_signed(
                row as isize * layout.step(0) + column as isize * layout.step(last),
            );
            let weight = weight(layout.dtype, weights.source.bytes(at, size));
            if !weight.is_finite() || weight.to_bits() > 1 << 31 {
                return error!(
                    InvalidArgument,
                    "weights", "row {row} has {weight} at index {column}"
                );
            }
            is_zero &= f64::from(weight) == 0.0;
        }
        if is_zero {
            return error!(InvalidArgument, "weights", "row {row} is all zeros");
        }
    }
    error!(InvalidArgument, "weights", "changed during the call")
}
