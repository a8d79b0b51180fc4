//! Tensors of random numbers.

use laneops_simd::{Draw, Float, Integers, Number};

use super::full::fill;
use super::makers::{like, strided};
use crate::context::Context;
use crate::dtype::DType;
use crate::error::{Result, ensure, error, named};
use crate::generator::Generator;
use crate::scalar::Scalar;
use crate::tensor::{Dynamism, Layout, Output, Resizable, Storage, StorageMut, Tensor, TensorBase};
use crate::{plan, reference};

/// Defines the four forms of a random maker.
macro_rules! maker {
    (
        $(#[$doc:meta])+
        $plain:ident, $out:ident, $strided:ident, $like:ident ($($bound:ident),*)
        => $distribution:expr
    ) => {
        $(#[$doc])+
        pub fn $plain(
            context: &Context,
            $($bound: i64,)*
            sizes: &[usize],
            dtype: DType,
            generator: &mut Generator,
        ) -> Result<Tensor> {
            named(stringify!($plain), || {
                $distribution.allocate(context, Layout::contiguous(dtype, sizes)?, generator)
            })
        }

        #[doc = concat!("[`", stringify!($plain), "`] into `out`, in its dtype.")]
        pub fn $out(
            context: &Context,
            $($bound: i64,)*
            sizes: &[usize],
            generator: &mut Generator,
            out: &mut TensorBase<impl StorageMut>,
        ) -> Result<()> {
            named(stringify!($plain), || {
                $distribution.write_into(context, sizes, generator, out.resizable())
            })
        }

        #[doc = concat!("[`", stringify!($plain), "`], laid out as by")]
        /// [`empty_strided`](crate::empty_strided).
        #[allow(clippy::too_many_arguments)]
        pub fn $strided(
            context: &Context,
            $($bound: i64,)*
            sizes: &[usize],
            strides: &[isize],
            dtype: DType,
            dynamism: Dynamism,
            generator: &mut Generator,
        ) -> Result<Tensor> {
            named(stringify!($strided), || {
                let layout = strided(sizes, strides, dtype)?;
                Ok($distribution.allocate(context, layout, generator)?.with_dynamism(dynamism))
            })
        }

        #[doc = concat!("[`", stringify!($plain), "`], laid out as by")]
        /// [`empty_like`](crate::empty_like).
        pub fn $like(
            context: &Context,
            x: &TensorBase<impl Storage>,
            $($bound: i64,)*
            dtype: Option<DType>,
            generator: &mut Generator,
        ) -> Result<Tensor> {
            named(stringify!($like), || $distribution.allocate(context, like(x, dtype)?, generator))
        }
    };
}

maker! {
    /// A contiguous tensor of floats, uniform on `[0, 1)`.
    ///
    /// ```
    /// use laneops::{Context, DType, Generator};
    ///
    /// let mut generator = Generator::new(42);
    /// let x = laneops::rand(&Context::new()?, &[100], DType::F32, &mut generator)?;
    /// assert!(x.as_slice::<f32>()?.iter().all(|u| (0.0..1.0).contains(u)));
    /// assert_eq!(generator.offset(), 25);
    /// # Ok::<(), laneops::Error>(())
    /// ```
    rand, rand_out, rand_strided, rand_like() => Distribution::Uniform
}

maker! {
    /// A contiguous tensor of floats from the standard normal distribution.
    ///
    /// ```
    /// use laneops::{Context, DType, Generator};
    ///
    /// let noise = laneops::randn(&Context::new()?, &[10_000], DType::F64, &mut Generator::new(1))?;
    /// let mean = noise.as_slice::<f64>()?.iter().sum::<f64>() / 10_000.0;
    /// assert!(mean.abs() < 0.05);
    /// # Ok::<(), laneops::Error>(())
    /// ```
    randn, randn_out, randn_strided, randn_like() => Distribution::Normal
}

maker! {
    /// A contiguous tensor of integers, uniform from `low` up to but not including `high`.
    ///
    /// The dtype must hold every one of them exactly. No value's probability is off by more than
    /// 2^-16 of itself.
    ///
    /// ```
    /// use laneops::{Context, DType, Generator};
    ///
    /// let dice = laneops::randint(&Context::new()?, 1, 7, &[50], DType::U8, &mut Generator::new(3))?;
    /// assert!(dice.as_slice::<u8>()?.iter().all(|face| (1..7).contains(face)));
    /// # Ok::<(), laneops::Error>(())
    /// ```
    randint, randint_out, randint_strided, randint_like(low, high)
    => Distribution::Between(low, high)
}

#[derive(Clone, Copy)]
enum Distribution {
    Uniform,
    Normal,
    Between(i64, i64),
}

/// A distribution that suits its dtype.
enum Values {
    Drawn(Draw),
    /// The element for a range of one integer.
    Constant(u64),
}

impl Distribution {
    fn allocate(
        self,
        context: &Context,
        layout: Layout,
        generator: &mut Generator,
    ) -> Result<Tensor> {
        let values = self.check(layout.dtype)?;
        Tensor::written(context, layout, |out| values.write(context, generator, out))
    }

    fn write_into(
        self,
        context: &Context,
        sizes: &[usize],
        generator: &mut Generator,
        out: Resizable<'_>,
    ) -> Result<()> {
        self.check(out.layout.dtype)?.write(context, generator, out.resize(context, sizes, &[])?);
        Ok(())
    }

    fn check(self, dtype: DType) -> Result<Values> {
        match (self, dtype.number()) {
            (Self::Between(low, high), _) => check_range(low, high, dtype),
            (Self::Uniform, Number::Float(float)) => Ok(Values::Drawn(Draw::Uniform(float))),
            (Self::Normal, Number::Float(float)) => Ok(Values::Drawn(Draw::Normal(float))),
            _ => Err(error!(DType, "dtype", "is {dtype}, but must be a float")),
        }
    }
}

fn check_range(low: i64, high: i64, dtype: DType) -> Result<Values> {
    ensure!(low < high, InvalidArgument, "high", "{high} must be above low, {low}");
    let (range, number, exact) = (high.abs_diff(low), dtype.number(), dtype.exact_integers());
    // Past the run of exact integers, a float still holds some on their own.
    let is_lone_float = |float: Float| {
        let digits =
            u64::BITS.saturating_sub(low.unsigned_abs().leading_zeros() + low.trailing_zeros());
        range == 1 && digits <= float.precision() && Scalar::Int(low).to_bits(dtype).is_ok()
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
        1 => Values::Constant(Scalar::Int(low).to_bits(dtype)?),
        _ => Values::Drawn(Draw::Integers(Integers { low, range, number })),
    })
}

impl Values {
    fn write(&self, context: &Context, generator: &mut Generator, out: Output<'_>) {
        let count = out.layout.numel;
        match (self, context.engine()) {
            _ if count == 0 => {}
            (&Self::Constant(element), _) => fill(context, element, out),
            (Self::Drawn(draw), Some(engine)) => plan::random::random(engine, draw, generator, out),
            (Self::Drawn(draw), None) => reference::random(draw, generator, out),
        }
        generator.advance(count.div_ceil(match self {
            Self::Drawn(draw) => draw.per_block(),
            Self::Constant(_) => Integers::per_block(1),
        }));
    }
}
