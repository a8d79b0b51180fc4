//! The functions that make tensors of random numbers.

use super::distribution::Law;
use super::makers::{like, strided};
use super::{Generators, allocated};
use crate::context::Context;
use crate::dtype::DType;
use crate::error::{Result, named};
use crate::generator::Generator;
use crate::tensor::{Dynamism, Layout, Storage, StorageMut, Tensor, TensorBase};

/// Defines the four forms of a random maker.
macro_rules! maker {
    (
        $(#[$doc:meta])+
        $plain:ident, $out:ident, $strided:ident, $like:ident ($($bound:ident = $sample:literal),*)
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
        #[doc = example!(
            ["let generator = &mut laneops::Generator::new(0);"]
            ["let mut out = laneops::empty(&context, &[8], laneops::DType::F32)?;"]
            ["laneops::", stringify!($out), "(&context, ",
             $($sample, ", ",)* "&[8], generator, &mut out)?;"]
            ["assert_ne!(out.as_slice::<f32>()?, [0.0; 8]);"]
        )]
        pub fn $out(
            context: &Context,
            $($bound: i64,)*
            sizes: &[usize],
            generator: &mut Generator,
            out: &mut TensorBase<impl StorageMut>,
        ) -> Result<()> {
            named(stringify!($plain), || {
                $distribution.draw(context, sizes, generator.into(), out.destination())
            })
        }

        #[doc = concat!("[`", stringify!($plain), "`], laid out as by")]
        /// [`empty_strided`](crate::empty_strided).
        #[doc = example!(
            ["let generator = &mut laneops::Generator::new(0);"]
            ["let (dtype, fixed) = (laneops::DType::F32, laneops::Dynamism::Static);"]
            ["let out ="]
            ["    laneops::", stringify!($strided), "(&context, ",
             $($sample, ", ",)* "&[2, 3], &[1, 2], dtype, fixed, generator)?;"]
            ["assert_eq!(out.strides(), [1, 2]);"]
        )]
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
        #[doc = example!(
            ["let generator = &mut laneops::Generator::new(0);"]
            ["let x = laneops::TensorView::new(&[0.0f32; 6], &[2, 3])?;"]
            ["let out = laneops::", stringify!($like), "(&context, &x, ",
             $($sample, ", ",)* "None, generator)?;"]
            ["assert_eq!(out.sizes(), [2, 3]);"]
        )]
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
    rand, rand_out, rand_strided, rand_like() => Law::Uniform(0.0, 1.0)
}

maker! {
    /// A contiguous tensor of floats from the standard normal distribution.
    ///
    /// ```
    /// use laneops::{Context, DType, Generator};
    ///
    /// let noise =
    ///     laneops::randn(&Context::new()?, &[10_000], DType::F64, &mut Generator::new(1))?;
    /// let mean = noise.as_slice::<f64>()?.iter().sum::<f64>() / 10_000.0;
    /// assert!(mean.abs() < 0.05);
    /// # Ok::<(), laneops::Error>(())
    /// ```
    randn, randn_out, randn_strided, randn_like() => Law::Normal(0.0, 1.0)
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
    /// let dice =
    ///     laneops::randint(&Context::new()?, 1, 7, &[50], DType::U8, &mut Generator::new(3))?;
    /// assert!(dice.as_slice::<u8>()?.iter().all(|face| (1..7).contains(face)));
    /// # Ok::<(), laneops::Error>(())
    /// ```
    randint, randint_out, randint_strided, randint_like(low = 1, high = 7)
    => Law::Between(low, high)
}

/// Defines the two forms of a maker whose distribution has parameters.
macro_rules! with_parameters {
    ($(
        $(#[$doc:meta])+
        $plain:ident, $out:ident($($parameter:ident: $type:ty = $sample:literal),+) => $law:ident;
    )+) => {$(
        $(#[$doc])+
        pub fn $plain<'a>(
            context: &Context,
            $($parameter: $type,)+
            sizes: &[usize],
            dtype: DType,
            generators: impl Into<Generators<'a>>,
        ) -> Result<Tensor> {
            let law = Law::$law($($parameter),+);
            named(stringify!($plain), || {
                allocated(Some(dtype), |out| law.draw(context, sizes, generators.into(), out))
            })
        }

        #[doc = concat!("[`", stringify!($plain), "`] into `out`, in its dtype.")]
        #[doc = example!(
            ["let generator = &mut laneops::Generator::new(0);"]
            ["let mut out = laneops::empty(&context, &[8], laneops::DType::F32)?;"]
            ["laneops::", stringify!($out), "(&context, ",
             $($sample, ", ",)* "&[8], generator, &mut out)?;"]
            ["assert_ne!(out.as_slice::<f32>()?, [0.0; 8]);"]
        )]
        pub fn $out<'a>(
            context: &Context,
            $($parameter: $type,)+
            sizes: &[usize],
            generators: impl Into<Generators<'a>>,
            out: &mut TensorBase<impl StorageMut>,
        ) -> Result<()> {
            let law = Law::$law($($parameter),+);
            named(stringify!($plain), || {
                law.draw(context, sizes, generators.into(), out.destination())
            })
        }
    )+};
}

with_parameters! {
    /// [`rand`] on `[low, high)`, perhaps with a generator for each row.
    ///
    /// No value reaches `high`. If the calling thread flushes subnormals to zero, so does this.
    ///
    /// ```
    /// use laneops::{Context, DType, Generator};
    ///
    /// let x = laneops::uniform(
    ///     &Context::default(),
    ///     -2.0,
    ///     2.0,
    ///     &[99],
    ///     DType::F32,
    ///     &mut Generator::new(1),
    /// )?;
    /// assert!(x.as_slice::<f32>()?.iter().all(|x| (-2.0..2.0).contains(x)));
    /// # Ok::<(), laneops::Error>(())
    /// ```
    uniform, uniform_out(low: f64 = 2.0, high: f64 = 3.0) => Uniform;

    /// [`randn`] times `std` plus `mean`, perhaps with a generator for each row.
    ///
    /// If the calling thread flushes subnormals to zero, so does this.
    ///
    /// ```
    /// use laneops::{Context, DType, Generator};
    ///
    /// let (context, mut seeds) = (Context::default(), [Generator::new(1), Generator::new(2)]);
    /// let batch = laneops::normal(&context, 5.0, 0.1, &[2, 3], DType::F32, &mut seeds[..])?;
    /// let alone = laneops::normal(&context, 5.0, 0.1, &[3], DType::F32, &mut Generator::new(2))?;
    /// assert_eq!(batch.as_slice::<f32>()?[3..], *alone.as_slice::<f32>()?);
    /// # Ok::<(), laneops::Error>(())
    /// ```
    normal, normal_out(mean: f64 = 5.0, std: f64 = 0.1) => Normal;

    /// [`randint`], perhaps with a generator for each row.
    ///
    /// ```
    /// use laneops::{Context, DType, Generator};
    ///
    /// let mut seeds = [Generator::new(1), Generator::new(1)];
    /// let dice =
    ///     laneops::integers(&Context::default(), 1, 7, &[2, 5], DType::U8, &mut seeds[..])?;
    /// assert_eq!(dice.as_slice::<u8>()?[..5], dice.as_slice::<u8>()?[5..]);
    /// # Ok::<(), laneops::Error>(())
    /// ```
    integers, integers_out(low: i64 = 1, high: i64 = 7) => Between;

    /// Positive, finite floats from the exponential distribution, whose mean is `1 / rate`.
    ///
    /// ```
    /// use laneops::{Context, DType, Generator};
    ///
    /// let waits = laneops::exponential(
    ///     &Context::default(),
    ///     4.0,
    ///     &[10_000],
    ///     DType::F64,
    ///     &mut Generator::new(1),
    /// )?;
    /// assert!((waits.as_slice::<f64>()?.iter().sum::<f64>() / 10_000.0 - 0.25).abs() < 0.01);
    /// # Ok::<(), laneops::Error>(())
    /// ```
    exponential, exponential_out(rate: f64 = 2.0) => Exponential;
}
