//! One call to measure.

use anyhow::{Result, ensure};
use laneops::{BlockOrder, Context, DType, Generator, Scalar, TensorView, shape};

/// One call of an operator.
#[derive(Clone, Debug, PartialEq)]
pub struct Case {
    /// `operator.name`.
    pub name: String,
    /// The dtype of the input, or of a maker's output.
    pub dtype: DType,
    /// The shape of the input, or of a maker's output.
    pub shape: Vec<usize>,
    /// Whether that tensor, and a shuffle's output, are channels-last.
    pub channels_last: bool,
    /// The operator and its other arguments.
    pub operation: Operation,
}

/// An operator and its arguments, named as in a workloads file.
#[derive(Clone, Debug, PartialEq)]
#[allow(missing_docs)]
pub enum Operation {
    DepthToSpace { side: usize, order: BlockOrder },
    SpaceToDepth { side: usize, order: BlockOrder },
    Permute { dims: Vec<isize> },
    Any { dims: Option<Vec<isize>>, density: f64 },
    All { dims: Option<Vec<isize>>, density: f64 },
    AllFinite { dims: Option<Vec<isize>>, density: f64 },
    RepeatIndices { counts: [u32; 2], density: f64 },
    RepeatEach { dim: Option<isize>, counts: [u32; 2], density: f64 },
    Repeat { dim: Option<isize>, repeats: usize },
    Full { value: Scalar },
    Rand,
    Randn,
    Randint { low: i64, high: i64 },
}

/// Operators that share a limit and a threshold for threads.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum Family {
    Copy,
    Reduce,
    Repeat,
    Fill,
    Random,
}

impl Case {
    /// The family of its operator.
    pub fn family(&self) -> Family {
        use Operation::*;
        match self.operation {
            DepthToSpace { .. } | SpaceToDepth { .. } | Permute { .. } => Family::Copy,
            Any { .. } | All { .. } | AllFinite { .. } => Family::Reduce,
            RepeatIndices { .. } | RepeatEach { .. } | Repeat { .. } => Family::Repeat,
            Full { .. } => Family::Fill,
            Rand | Randn | Randint { .. } => Family::Random,
        }
    }

    /// Whether a reduction has reason to stop before it has read everything.
    pub fn stops_early(&self) -> bool {
        match self.operation {
            Operation::Any { density, .. } => density > 0.0,
            Operation::All { density, .. } | Operation::AllFinite { density, .. } => density < 1.0,
            _ => false,
        }
    }

    fn input_bytes(&self) -> f64 {
        self.shape.iter().map(|&size| size as f64).product::<f64>() * self.dtype.size() as f64
    }

    /// About how many bytes the larger of input and output has.
    pub fn bytes(&self) -> f64 {
        let growth = match self.operation {
            Operation::RepeatIndices { counts, density }
            | Operation::RepeatEach { counts, density, .. } => {
                (f64::from(counts[0]) + f64::from(counts[1])) / 2.0 * density
            }
            Operation::Repeat { repeats, .. } => repeats as f64,
            _ => 1.0,
        };
        self.input_bytes() * growth.max(1.0)
    }

    /// The same kind of work on about `bytes`. Outer dims change first, so inner loops keep their length.
    pub fn resized(&self, bytes: usize) -> Self {
        let (mut case, rank) = (self.clone(), self.shape.len());
        for floor in [16, 1] {
            for dim in 0..rank {
                let unit = match self.operation {
                    Operation::DepthToSpace { side, .. } if dim + 3 == rank => side * side,
                    Operation::SpaceToDepth { side, .. } if dim + 2 >= rank => side,
                    _ => 1,
                };
                let (units, ratio) = (case.shape[dim] / unit, bytes as f64 / case.bytes());
                let is_inner = self.channels_last && dim == 1;
                if !is_inner && !(0.9..1.1).contains(&ratio) {
                    case.shape[dim] =
                        unit * ((units as f64 * ratio).round() as usize).max(units.min(floor));
                }
            }
        }
        case
    }

    /// The case, [resized](Self::resized) if it has more than `bytes`.
    pub fn capped(&self, bytes: usize) -> Self {
        if self.bytes() > bytes as f64 { self.resized(bytes) } else { self.clone() }
    }

    /// Finds what the operator would refuse, without allocating its tensors.
    pub(crate) fn check(&self) -> Result<()> {
        let (context, sizes, dtype) = (&Context::new()?, &self.shape[..], self.dtype);
        ensure!(!sizes.contains(&0), "shape {sizes:?} has no elements to measure");
        ensure!(
            !self.channels_last || sizes.len() == 4,
            "a channels_last shape has 4 dims, not {}",
            sizes.len()
        );
        let makes = matches!(self.family(), Family::Fill | Family::Random);
        let (needed, cap) = (
            self.bytes() + if makes { 0.0 } else { self.input_bytes() },
            context.allocation_limit(),
        );
        ensure!(needed <= cap as f64, "needs {needed} bytes, past the memory cap of {cap}");
        let x = TensorView::from_bytes(&[0; 8], dtype, sizes, &vec![0; sizes.len()], 0)?;
        let generator = &mut Generator::new(0);
        match &self.operation {
            Operation::DepthToSpace { side, .. } => _ = shape::pixel_shuffle(sizes, *side)?,
            Operation::SpaceToDepth { side, .. } => _ = shape::pixel_unshuffle(sizes, *side)?,
            Operation::Permute { dims } => _ = shape::permute_copy(sizes, dims)?,
            Operation::Any { dims, .. } | Operation::All { dims, .. } => {
                _ = shape::any(sizes, dims.as_deref(), false)?
            }
            Operation::AllFinite { dims, .. } => {
                ensure!(
                    dtype.is_float(),
                    "{dtype} is always finite, so there is nothing to measure"
                );
                shape::all_finite(sizes, dims.as_deref(), false)?;
            }
            Operation::RepeatIndices { .. } => _ = shape::repeat_indices(context, &x, None)?,
            Operation::RepeatEach { dim, .. } | Operation::Repeat { dim, .. } => {
                shape::repeat_interleave(context, &x, 1, *dim, None)?;
            }
            Operation::Full { value } => drop(laneops::full(context, &[0], *value, dtype)?),
            Operation::Rand => drop(laneops::rand(context, &[0], dtype, generator)?),
            Operation::Randn => drop(laneops::randn(context, &[0], dtype, generator)?),
            Operation::Randint { low, high } => {
                drop(laneops::randint(context, *low, *high, &[0], dtype, generator)?)
            }
        }
        Ok(())
    }
}
