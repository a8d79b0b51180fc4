//! Checks a distribution's parameters against a dtype, and draws from it.

use laneops_simd::{Affine, Distribution, Draw, Float, Integers, Number};

use super::full::fill;
use super::{Generators, allocated_as, check_has_values};
use crate::context::Context;
use crate::dtype::DType;
use crate::error::{Result, ensure, error};
use crate::generator::Generator;
use crate::scalar::{Scalar, largest};
use crate::tensor::{Destination, Layout, Output, Tensor, Wanted};
use crate::{execute, reference};

/// A distribution with its parameters.
#[derive(Clone, Copy)]
pub(super) enum Law {
    Uniform(f64, f64),
    Normal(f64, f64),
    Exponential(f64),
    Between(i64, i64),
}

/// A distribution that suits its dtype.
enum Values {
    Drawn(Draw),
    /// The element for a range of one integer.
    Constant(u64),
}

impl Law {
    pub(super) fn allocate(
        self,
        context: &Context,
        layout: Layout,
        generator: &mut Generator,
    ) -> Result<Tensor> {
        allocated_as(Some(layout.dtype), Some(&layout), |out| {
            self.draw(context, &layout.sizes, generator.into(), out)
        })
    }

    pub(super) fn draw(
        self,
        context: &Context,
        sizes: &[usize],
        mut generators: Generators<'_>,
        mut out: Destination<'_>,
    ) -> Result<()> {
        let dtype =
            out.dtype_or(if matches!(self, Self::Between(..)) { DType::I64 } else { DType::F32 });
        let values = self.check(dtype)?;
        ensure!(
            generators.is_shared() || !sizes.is_empty(),
            InvalidArgument,
            "generator",
            "is a list, but there are no rows"
        );
        generators.check(sizes.first().copied().unwrap_or(1))?;
        out.write(context.allocation_limit(), Wanted::new(dtype, sizes), [], |out| {
            let (layout, unless) =
                (out.layout, |value: f64, default: f64| (value != default).then_some(value));
            match self {
                Self::Uniform(low, high) => record!(
                    context, "rand", layout => layout, low = unless(low, 0.0),
                    high = unless(high, 1.0)
                ),
                Self::Normal(mean, std) => record!(
                    context, "randn", layout => layout, mean = unless(mean, 0.0),
                    std = unless(std, 1.0)
                ),
                Self::Exponential(rate) => record!(
                    context, "exponential", layout => layout, rate = rate
                ),
                Self::Between(low, high) => record!(
                    context, "randint", layout => layout, low = low, high = high
                ),
            }
            values.write(context, &generators, out);
            let per_block = if let Values::Drawn(draw) = &values {
                draw.per_block()
            } else {
                Integers::per_block(1)
            };
            generators.advance(
                layout.numel.div_ceil(per_block),
                (layout.numel / generators.count().max(1)).div_ceil(per_block),
            );
        })
    }

    fn check(self, dtype: DType) -> Result<Values> {
        check_has_values(dtype, "dtype")?;
        let float = match (self, dtype.number()) {
            (Self::Between(low, high), _) => return check_range(low, high, dtype),
            (_, Number::Float(float)) => float,
            _ => return Err(error!(DType, "dtype", "is {dtype}, but must be a float")),
        };
        // The arithmetic is in f32 for all but f64.
        let (working, most) =
            (if float == Float::F64 { Float::F64 } else { Float::F32 }, largest(float));
        let fitting = |value: f64, argument| {
            ensure!(value.abs() <= most, Overflow, argument, "{value} is no finite {dtype}");
            Ok(value_of(working, Scalar::Float(value).to_float(working)))
        };
        let (distribution, affine) = match self {
            Self::Uniform(0.0, 1.0) => (Distribution::Uniform, None),
            Self::Normal(0.0, 1.0) => (Distribution::Normal, None),
            Self::Uniform(low, high) => {
                let (bias, _, scale) = (fitting(low, "low")?, fitting(high, "high")?, high - low);
                ensure!(
                    scale <= largest(working),
                    Overflow,
                    "high",
                    "{high} is too far from low, {low}"
                );
                let (least, most) = (first_from(float, low, 0), first_from(float, high, -1));
                ensure!(
                    least <= most,
                    InvalidArgument,
                    "high",
                    "{high} must be above low, {low}, with a {dtype} between them"
                );
                (Distribution::Uniform, Some(Affine { scale, bias, least, most }))
            }
            Self::Normal(mean, std) => {
                ensure!(std >= 0.0, InvalidArgument, "std", "{std} must be at least 0");
                (
                    Distribution::Normal,
                    Some(Affine {
                        scale: fitting(std, "std")?,
                        bias: fitting(mean, "mean")?,
                        least: -most,
                        most,
                    }),
                )
            }
            Self::Exponential(rate) => {
                // The tail must fit, and the mean must lie well above the least value. That is a
                // normal number of the arithmetic, so flushing subnormals changes nothing.
                let least = value_of(
                    float,
                    if float == Float::F16 { 1 } else { 1 << (float.precision() - 1) },
                );
                ensure!(rate > 0.0, InvalidArgument, "rate", "{rate} must be above 0");
                ensure!(
                    (1024.0 * least..=most / 64.0).contains(&rate.recip()),
                    Overflow,
                    "rate",
                    "{rate} gives values that {dtype} cannot hold"
                );
                (
                    Distribution::Exponential,
                    Some(Affine { scale: rate.recip(), bias: 0.0, least, most }),
                )
            }
            Self::Between(..) => unreachable!("integers were dealt with first"),
        };
        Ok(Values::Drawn(Draw::Floats(distribution, float, affine)))
    }
}

fn value_of(float: Float, bits: u64) -> f64 {
    match float {
        Float::F16 => half::f16::from_bits(bits as u16).to_f64_const(),
        Float::Bf16 => half::bf16::from_bits(bits as u16).to_f64_const(),
        Float::F32 => laneops_simd::widen_f32(f32::from_bits(bits as u32)),
        Float::F64 => f64::from_bits(bits),
    }
}

/// The least `float` that is at least `bound`, moved on by some `steps` to its neighbours.
fn first_from(float: Float, bound: f64, steps: i64) -> f64 {
    // Floats are in the order of their magnitudes' bits, negated if the sign is set.
    let (sign, nearest) = (float.width().sign_bit(), Scalar::Float(bound).to_float(float));
    let rank = (nearest & (sign - 1)) as i64 * if nearest & sign == 0 { 1 } else { -1 };
    let rank = rank + i64::from(value_of(float, nearest) < bound) + steps;
    value_of(float, rank.unsigned_abs() | if rank < 0 { sign } else { 0 })
}

fn check_range(low: i64, high: i64, dtype: DType) -> Result<Values> {
    ensure!(low < high, InvalidArgument, "high", "{high} must be above low, {low}");
    let (range, number, exact) = (high.abs_diff(low), dtype.number(), dtype.exact_integers());
    // Past the run of exact integers, a float still holds some on their own.
    let is_lone_float = |float: Float| {
        let digits =
            u64::BITS.saturating_sub(low.unsigned_abs().leading_zeros() + low.trailing_zeros());
        range == 1 && digits <= float.precision() && Scalar::Int(low).encode(dtype).is_ok()
    };
    let fits = (exact.contains(&low.into()) && exact.contains(&(high - 1).into()))
        || matches!(number, Number::Float(float) if is_lone_float(float));
    let argument = if exact.contains(&low.into()) { "high" } else { "low" };
    ensure!(
        fits,
        Overflow,
        argument,
        "{dtype} does not hold every integer of [{low}, {high}), only {exact:?}"
    );
    Ok(match range {
        1 => Values::Constant(Scalar::Int(low).encode(dtype)?),
        _ => Values::Drawn(Draw::Integers(Integers { low, range, number })),
    })
}

impl Values {
    fn write(&self, context: &Context, generators: &Generators<'_>, mut out: Output<'_>) {
        let draw = match self {
            _ if out.layout.numel == 0 => return,
            &Self::Constant(element) => return fill(context, element, out),
            Self::Drawn(draw) => draw,
        };
        let rows = |engine: Option<execute::Engine<'_>>, first: usize, mut out: Output<'_>| {
            let count = if generators.is_shared() { 1 } else { out.layout.sizes[0] };
            for row in 0..count {
                let part = (!generators.is_shared()).then(|| out.layout.narrowed(0, row..row + 1));
                let (layout, skipped) =
                    part.as_ref().map_or((out.layout, 0), |(layout, skipped)| (layout, *skipped));
                let mut out = Output { layout, ..out.reborrow() };
                out.target.take_front(skipped);
                match engine {
                    Some(engine) => {
                        execute::random::random(engine, draw, generators.of_row(first + row).0, out)
                    }
                    None => reference::random(draw, generators.of_row(first + row).0, out),
                }
            }
        };
        match context.engine() {
            Some(engine) if !generators.is_shared() => {
                let engine = execute::Engine {
                    computes: matches!(draw, Draw::Floats(.., Some(_))),
                    ..engine
                };
                let work = (
                    execute::random::work(draw, out.layout.numel),
                    engine.profile.parallel_random_bytes,
                );
                execute::for_each_slab(
                    engine,
                    out.reborrow(),
                    work,
                    usize::MAX,
                    |dim| dim == 0,
                    |engine, slab, out| {
                        rows(Some(engine), slab.map_or(0, |(_, range)| range.start), out);
                    },
                );
            }
            engine => rows(engine, 0, out),
        }
    }
}
