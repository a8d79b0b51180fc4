//! What the tensors of a case hold. The seeds are fixed, so every run does the same work.

use laneops::{Context, DType, Generator, Result, Scalar, Tensor, TensorView};

use crate::{Case, Spec};

impl Spec {
    /// The elements that its memory spans, and how many of them come before its first.
    pub(crate) fn extent(&self) -> (usize, usize) {
        let reaches = || {
            self.shape
                .iter()
                .zip(self.strides())
                .map(|(&size, stride)| size.saturating_sub(1) as isize * stride)
        };
        let before: usize = reaches().map(|reach| reach.min(0).unsigned_abs()).sum();
        (reaches().map(isize::unsigned_abs).sum::<usize>() + 1, before)
    }
}

/// Memory whose pages have all been written, so that none is the system's shared page of zeros.
pub(crate) fn touched(context: &Context, spec: &Spec) -> Result<Tensor> {
    let len = [spec.extent().0 * spec.dtype.size()];
    let mut memory = laneops::empty(context, &len, DType::U8)?;
    laneops::full_out(context, &len, 0, &mut memory)?;
    Ok(memory)
}

/// The memory of the input at `place`. Past the last is a repeat's tensor of counts.
pub(crate) fn input(context: &Context, case: &Case, place: usize, spec: &Spec) -> Result<Tensor> {
    let (len, dtype, density) = (spec.extent().0, spec.dtype, case.density.unwrap_or(1.0));
    let below = |end: usize, dtype| {
        laneops::randint(
            context,
            0,
            end as i64,
            &[len],
            dtype,
            &mut Generator::new(1 + 4 * place as u64),
        )
    };
    let size_of = |tensor: &Spec, dim: i64| {
        tensor
            .shape
            .get(dim.rem_euclid(tensor.shape.len().max(1) as i64) as usize)
            .copied()
            .unwrap_or(1)
    };
    match (case.operator.name, place, case.counts) {
        ("any" | "all", ..) => sprinkle(context, len, dtype, density, 0.into()),
        ("all_finite", ..) => sprinkle(context, len, dtype, density, f32::NAN.into()),
        ("repeat_indices", _, Some(range)) | ("repeat_interleave", 1, Some(range)) => {
            draw_counts(context, len, dtype, range, density)
        }
        ("embedding", 0, _) => below(size_of(&case.tensors[1], 0), dtype),
        ("index_select", 1, _) => {
            below(size_of(case.first(), case.integer(&["dim"]).unwrap_or(0)), dtype)
        }
        ("multinomial", ..) => {
            laneops::exponential(context, 1.0, &[len], dtype, &mut Generator::new(1))
        }
        _ if dtype == DType::Bool => below(2, dtype),
        _ => below(128, if dtype.is_float8() { DType::U8 } else { dtype }),
    }
}

/// About `density` of the elements are 1, and the others are `rest`.
fn sprinkle(
    context: &Context,
    len: usize,
    dtype: DType,
    density: f64,
    rest: Scalar,
) -> Result<Tensor> {
    if density == 0.0 || density == 1.0 {
        let mut all = laneops::empty(context, &[len], dtype)?;
        return laneops::full_out(
            context,
            &[len],
            if density == 1.0 { 1.into() } else { rest },
            &mut all,
        )
        .map(|()| all);
    }
    let ones = laneops::full(context, &[len], 1, dtype)?;
    thin_out(context, &ones, density, rest, &mut Generator::new(2))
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
    let counts =
        laneops::randint(context, low.into(), i64::from(high) + 1, &[len], dtype, generator)?;
    if density < 1.0 {
        thin_out(context, &counts, density, 0.into(), generator)
    } else {
        Ok(counts)
    }
}

fn thin_out(
    context: &Context,
    x: &Tensor,
    density: f64,
    rest: Scalar,
    generator: &mut Generator,
) -> Result<Tensor> {
    let dice = laneops::rand(context, x.sizes(), DType::F32, generator)?;
    let dropped: Vec<_> =
        dice.as_slice::<f32>()?.iter().map(|&die| f64::from(die) >= density).collect();
    laneops::masked_fill(context, x, &TensorView::new(&dropped, x.sizes())?, rest)
}
