//! A case with its tensors.

use laneops::{Context, DType, Dynamism, Generator, Result, Scalar, Tensor, TensorView, shape};

use crate::{Case, Family, Operation};

/// A case that is ready to run into a preallocated output.
pub struct Prepared {
    case: Case,
    /// The input; for `repeat_indices`, the counts.
    pub x: Tensor,
    /// The counts of a `repeat_interleave` that has them.
    pub counts: Tensor,
    /// The output.
    pub out: Tensor,
    generator: Generator,
}

/// A tensor whose pages have all been written, so that none is the system's shared page of zeros.
fn touched(
    context: &Context,
    sizes: &[usize],
    dtype: DType,
    channels_last: bool,
) -> Result<Tensor> {
    let mut tensor = match *sizes {
        [_, c, h, w] if channels_last => {
            let strides = [h * w * c, 1, w * c, c].map(|stride| stride as isize);
            laneops::empty_strided(context, sizes, &strides, dtype, Dynamism::Static)?
        }
        _ => laneops::empty(context, sizes, dtype)?,
    };
    laneops::full_out(context, sizes, 0, &mut tensor)?;
    Ok(tensor)
}

/// Sets about `density` of the elements of `x` to `chosen`, and the others to `rest`.
fn sprinkle(
    context: &Context,
    x: &mut Tensor,
    density: f64,
    chosen: Scalar,
    rest: Scalar,
) -> Result<()> {
    let sizes = x.sizes().to_vec();
    if density == 0.0 || density == 1.0 {
        return laneops::full_out(context, &sizes, if density == 1.0 { chosen } else { rest }, x);
    }
    let element =
        |value| Ok(laneops::scalar_tensor(context, value, x.dtype())?.as_bytes()?.to_vec());
    let (chosen, rest) = (element(chosen)?, element(rest)?);
    let dice = laneops::rand(context, &[x.numel()], DType::F32, &mut Generator::new(2))?;
    let pick = |&die: &f32| if f64::from(die) < density { &chosen } else { &rest };
    let bytes: Vec<u8> = dice.as_slice()?.iter().flat_map(pick).copied().collect();
    let unchanged: Vec<_> = (0..sizes.len() as isize).collect();
    let source = TensorView::from_bytes(&bytes, x.dtype(), &sizes, x.strides(), 0)?;
    laneops::permute_copy_out(context, &source, &unchanged, x)
}

/// Counts from `low..=high`, of which all but `density` are then zeroed.
fn draw_counts(
    context: &Context,
    len: usize,
    dtype: DType,
    [low, high]: [u32; 2],
    density: f64,
) -> Result<Tensor> {
    let generator = &mut Generator::new(3);
    let mut counts =
        laneops::randint(context, low.into(), i64::from(high) + 1, &[len], dtype, generator)?;
    if density < 1.0 {
        let dice = laneops::rand(context, &[len], DType::F32, generator)?;
        for (i, _) in dice
            .as_slice::<f32>()?
            .iter()
            .enumerate()
            .filter(|&(_, &die)| f64::from(die) >= density)
        {
            match dtype {
                DType::I32 => counts.as_mut_slice::<i32>()?[i] = 0,
                _ => counts.as_mut_slice::<i64>()?[i] = 0,
            }
        }
    }
    Ok(counts)
}

impl Prepared {
    /// Allocates the tensors, and fills the inputs from fixed seeds.
    pub fn new(case: &Case) -> Result<Self> {
        use Operation::*;
        let context = &Context::new()?.with_backend(laneops::Backend::detect())?.serial();
        let (sizes, dtype, family) = (&case.shape[..], case.dtype, case.family());
        let makes = matches!(family, Family::Fill | Family::Random);
        let mut x = if makes {
            laneops::empty(context, &[0], dtype)?
        } else {
            touched(context, sizes, dtype, case.channels_last)?
        };
        let mut counts = laneops::empty(context, &[0], DType::I64)?;
        match case.operation {
            Any { density, .. } | All { density, .. } => {
                sprinkle(context, &mut x, density, 1.into(), 0.into())?
            }
            AllFinite { density, .. } => {
                sprinkle(context, &mut x, density, 1.into(), f32::NAN.into())?
            }
            RepeatIndices { counts, density } => {
                x = draw_counts(context, sizes[0], dtype, counts, density)?
            }
            _ if makes => {}
            _ => laneops::randint_out(
                context,
                0,
                if dtype == DType::Bool { 2 } else { 128 },
                sizes,
                &mut Generator::new(1),
                &mut x,
            )?,
        }
        let result = match &case.operation {
            DepthToSpace { side, .. } => shape::depth_to_space(sizes, *side)?.to_vec(),
            SpaceToDepth { side, .. } => shape::space_to_depth(sizes, *side)?.to_vec(),
            Permute { dims } => shape::permute_copy(sizes, dims)?.to_vec(),
            Any { dims, .. } | All { dims, .. } | AllFinite { dims, .. } => {
                shape::any(sizes, dims.as_deref(), false)?.to_vec()
            }
            RepeatIndices { .. } => shape::repeat_indices(context, &x, None)?.to_vec(),
            &RepeatEach { dim, counts: range, density } => {
                let len = dim
                    .map_or(x.numel(), |dim| sizes[dim.rem_euclid(sizes.len() as isize) as usize]);
                counts = draw_counts(context, len, DType::I64, range, density)?;
                shape::repeat_interleave(context, &x, &counts, dim, None)?.to_vec()
            }
            Repeat { dim, repeats } => {
                shape::repeat_interleave(context, &x, *repeats, *dim, None)?.to_vec()
            }
            Full { .. } | Rand | Randn | Randint { .. } => sizes.to_vec(),
        };
        let keeps_layout =
            makes || matches!(case.operation, DepthToSpace { .. } | SpaceToDepth { .. });
        let out_dtype = if family == Family::Reduce { DType::Bool } else { dtype };
        let out = touched(context, &result, out_dtype, case.channels_last && keeps_layout)?;
        Ok(Self { case: case.clone(), x, counts, out, generator: Generator::new(4) })
    }

    /// The case.
    pub fn case(&self) -> &Case {
        &self.case
    }

    /// The bytes that its speed is stated in: a reduction's input, and otherwise the output.
    pub fn bytes(&self) -> usize {
        let tensor = if self.case.family() == Family::Reduce { &self.x } else { &self.out };
        tensor.numel() * tensor.dtype().size()
    }

    /// Makes the call once.
    pub fn run(&mut self, context: &Context) -> Result<()> {
        use Operation::*;
        let Self { case, x, counts, out, generator } = self;
        match &case.operation {
            DepthToSpace { side, order } => {
                laneops::depth_to_space_out(context, x, *side, *order, out)
            }
            SpaceToDepth { side, order } => {
                laneops::space_to_depth_out(context, x, *side, *order, out)
            }
            Permute { dims } => laneops::permute_copy_out(context, x, dims, out),
            Any { dims, .. } => laneops::any_dims_out(context, x, dims.as_deref(), false, out),
            All { dims, .. } => laneops::all_dims_out(context, x, dims.as_deref(), false, out),
            AllFinite { dims, .. } => {
                laneops::all_finite_dims_out(context, x, dims.as_deref(), false, out)
            }
            RepeatIndices { .. } => laneops::repeat_indices_out(context, x, None, out),
            RepeatEach { dim, .. } => {
                laneops::repeat_interleave_out(context, x, &*counts, *dim, None, out)
            }
            Repeat { dim, repeats } => {
                laneops::repeat_interleave_out(context, x, *repeats, *dim, None, out)
            }
            Full { value } => laneops::full_out(context, &case.shape, *value, out),
            Rand => laneops::rand_out(context, &case.shape, generator, out),
            Randn => laneops::randn_out(context, &case.shape, generator, out),
            Randint { low, high } => {
                laneops::randint_out(context, *low, *high, &case.shape, generator, out)
            }
        }
    }
}
