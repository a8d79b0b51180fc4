//! Tests over all of a tensor or some of its dims.

use laneops_simd::{Elementwise, Number, Predicate, Ranges, Source};

use super::{allocated, check_has_values, truth_dtype};
use crate::context::Context;
use crate::dtype::DType;
use crate::error::{Result, named};
use crate::execute::map::Job;
use crate::execute::{self, Engine};
use crate::reference;
use crate::tensor::{
    Destination, Input, Layout, Output, Shape, Storage, StorageMut, Tensor, TensorBase,
    TensorViewMut, Wanted, dim_set,
};

/// What a reduction asks of the elements.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Test {
    Any,
    All,
    AllFinite,
}

impl Test {
    /// The elements that decide the test, and its result where there are none. It is `None` if the
    /// test is true of every value of `dtype`.
    #[inline(always)]
    fn search(self, dtype: DType) -> Option<(Predicate, u8)> {
        let Masks { magnitude, exponent } = MASKS[dtype as usize];
        let (mask, equals, miss) = match self {
            Self::Any => (magnitude, None, 0),
            Self::All => (magnitude, Some(0), 1),
            Self::AllFinite if exponent == 0 => return None,
            Self::AllFinite => (exponent, Some(exponent), 1),
        };
        Some((Predicate { width: dtype.width(), mask, equals }, miss))
    }
}

/// Defines the seven forms of a reduction.
macro_rules! reduction {
    (
        $(#[$doc:meta])+
        Test::$test:ident =>
        $whole:ident, $whole_out:ident, $dim:ident, $dim_out:ident, $dims:ident, $dims_out:ident,
        $is:ident
    ) => {
        $(#[$doc])+
        pub fn $whole(context: &Context, x: &TensorBase<impl Storage>) -> Result<Tensor> {
            $dims(context, x, None, false)
        }

        #[doc = concat!("[`", stringify!($whole), "`] into `out`, which is bool or u8.")]
        #[doc = example!(
            ["let x = laneops::TensorView::new(&[1.0f32, 2.0, 3.0, 4.0], &[2, 2])?;"]
            ["let mut out = laneops::empty(&context, &[], laneops::DType::Bool)?;"]
            ["laneops::", stringify!($whole_out), "(&context, &x, &mut out)?;"]
            ["assert_eq!(out.as_slice::<bool>()?, [true]);"]
        )]
        pub fn $whole_out(
            context: &Context,
            x: &TensorBase<impl Storage>,
            out: &mut TensorBase<impl StorageMut>,
        ) -> Result<()> {
            $dims_out(context, x, None, false, out)
        }

        #[doc = concat!("[`", stringify!($whole), "`] as a `bool`. It allocates nothing.")]
        ///
        /// ```
        /// let x = laneops::TensorView::new(&[1.0f32, 2.0], &[2])?;
        #[
            doc = concat!(
                "assert!(laneops::", stringify!($is), "(&laneops::Context::default(), &x)?);"
            )
        ]
        /// # Ok::<(), laneops::Error>(())
        /// ```
        pub fn $is(context: &Context, x: &TensorBase<impl Storage>) -> Result<bool> {
            let mut result = [false];
            $whole_out(context, x, &mut TensorViewMut::new(&mut result, &[])?)?;
            Ok(result[0])
        }

        #[doc = concat!("[`", stringify!($whole), "`] along one dim,")]
        /// which `keepdim` leaves with size 1. A negative dim counts from the end.
        #[doc = example!(
            ["let x = laneops::TensorView::new(&[1.0f32, 2.0, 3.0, 4.0], &[2, 2])?;"]
            ["let out = laneops::", stringify!($dim), "(&context, &x, -1, true)?;"]
            ["assert_eq!(out.sizes(), [2, 1]);"]
        )]
        pub fn $dim(
            context: &Context,
            x: &TensorBase<impl Storage>,
            dim: isize,
            keepdim: bool,
        ) -> Result<Tensor> {
            $dims(context, x, Some(&[dim]), keepdim)
        }

        #[doc = concat!("[`", stringify!($dim), "`] into `out`, which is bool or u8.")]
        #[doc = example!(
            ["let x = laneops::TensorView::new(&[1.0f32, 2.0, 3.0, 4.0], &[2, 2])?;"]
            ["let mut out = laneops::empty(&context, &[2], laneops::DType::Bool)?;"]
            ["laneops::", stringify!($dim_out), "(&context, &x, 0, false, &mut out)?;"]
            ["assert_eq!(out.as_slice::<bool>()?, [true, true]);"]
        )]
        pub fn $dim_out(
            context: &Context,
            x: &TensorBase<impl Storage>,
            dim: isize,
            keepdim: bool,
            out: &mut TensorBase<impl StorageMut>,
        ) -> Result<()> {
            $dims_out(context, x, Some(&[dim]), keepdim, out)
        }

        #[doc = concat!("[`", stringify!($whole), "`] over some dims,")]
        /// which `keepdim` leaves with size 1.
        ///
        /// `None` reduces every dim. An empty list reduces none, and tests each element.
        #[doc = example!(
            ["let x = laneops::TensorView::new(&[1.0f32, 2.0, 3.0, 4.0], &[2, 2])?;"]
            ["let out = laneops::", stringify!($dims), "(&context, &x, Some(&[0, 1]), true)?;"]
            ["assert_eq!(out.sizes(), [1, 1]);"]
        )]
        pub fn $dims(
            context: &Context,
            x: &TensorBase<impl Storage>,
            dims: Option<&[isize]>,
            keepdim: bool,
        ) -> Result<Tensor> {
            named(stringify!($whole), || {
                allocated(None, |out| {
                    reduce(context, stringify!($whole), Test::$test, x.input(), dims, keepdim, out)
                })
            })
        }

        #[doc = concat!("[`", stringify!($dims), "`] into `out`, which is bool or u8.")]
        #[doc = example!(
            ["let x = laneops::TensorView::new(&[1.0f32, 2.0, 3.0, 4.0], &[2, 2])?;"]
            ["let mut out = laneops::empty(&context, &[2], laneops::DType::Bool)?;"]
            ["laneops::", stringify!($dims_out), "(&context, &x, Some(&[1]), false, &mut out)?;"]
            ["assert_eq!(out.as_slice::<bool>()?, [true, true]);"]
        )]
        pub fn $dims_out(
            context: &Context,
            x: &TensorBase<impl Storage>,
            dims: Option<&[isize]>,
            keepdim: bool,
            out: &mut TensorBase<impl StorageMut>,
        ) -> Result<()> {
            // The commonest call, and often a tiny one, has no shape to work out. It takes its
            // input in parts, which fit registers. Only a copy cares whether that holds bools.
            fn write_whole(
                context: &Context,
                layout: &Layout,
                source: Source<'_>,
                out: Destination<'_>,
            ) -> Result<()> {
                let x = Input { layout, source, holds_bools: false };
                let test = (stringify!($whole), Test::$test);
                reduce_to(context, test, x, (None, false), (u32::MAX, &[]), out)
            }
            let x = x.input();
            named(stringify!($whole), || match (dims, keepdim) {
                (None, false) => write_whole(context, x.layout, x.source, out.destination()),
                _ => reduce(
                    context, stringify!($whole), Test::$test, x, dims, keepdim, out.destination()
                ),
            })
        }
    };
}

reduction! {
    /// Whether any element is not zero, as a bool of rank 0. NaN is true, and -0.0 and no elements
    /// at all are false. Work stops early once the result is known.
    ///
    /// ```
    /// use laneops::{Context, TensorView};
    ///
    /// let (context, x) = (Context::new()?, TensorView::new(&[0.0, -0.0, 0.0, 0.5], &[2, 2])?);
    /// assert_eq!(laneops::any(&context, &x)?.as_slice::<bool>()?, [true]);
    /// assert_eq!(laneops::any_dim(&context, &x, -1, false)?.as_slice::<bool>()?, [false, true]);
    /// # Ok::<(), laneops::Error>(())
    /// ```
    Test::Any => any, any_out, any_dim, any_dim_out, any_dims, any_dims_out, is_any
}

reduction! {
    /// Whether no element is zero, as a bool of rank 0. It is true of no elements at all.
    ///
    /// ```
    /// use laneops::{Context, TensorView};
    ///
    /// let (context, x) = (Context::new()?, TensorView::new(&[1, 2, 0, 4], &[2, 2])?);
    /// assert_eq!(laneops::all(&context, &x)?.as_slice::<bool>()?, [false]);
    /// assert_eq!(laneops::all_dim(&context, &x, 0, false)?.as_slice::<bool>()?, [false, true]);
    /// # Ok::<(), laneops::Error>(())
    /// ```
    Test::All => all, all_out, all_dim, all_dim_out, all_dims, all_dims_out, is_all
}

reduction! {
    /// Whether no element is NaN or infinite, as a bool of rank 0. It is true of integers and
    /// bools.
    ///
    /// ```
    /// use laneops::{Context, TensorView};
    ///
    /// let logits = TensorView::new(&[0.5, 1e30, f32::NAN, 2.0], &[2, 2])?;
    /// let healthy = laneops::all_finite_dim(&Context::new()?, &logits, 1, false)?;
    /// assert_eq!(healthy.as_slice::<bool>()?, [true, false]);
    /// # Ok::<(), laneops::Error>(())
    /// ```
    Test::AllFinite =>
    all_finite, all_finite_out, all_finite_dim, all_finite_dim_out,
    all_finite_dims, all_finite_dims_out, is_all_finite
}

/// Appends the result's sizes to `shape`, and returns the reduced dims as bits.
#[inline(always)]
fn check(sizes: &[usize], dims: Option<&[isize]>, keepdim: bool, shape: &mut Shape) -> Result<u32> {
    let reduced = dims.map_or(Ok(u32::MAX), |dims| dim_set(dims, sizes.len(), "dims"))?;
    for (dim, &size) in sizes.iter().enumerate() {
        if reduced >> dim & 1 == 0 {
            shape.push(size);
        } else if keepdim {
            shape.push(1);
        }
    }
    Ok(reduced)
}

pub(super) fn shape(sizes: &[usize], dims: Option<&[isize]>, keepdim: bool) -> Result<Shape> {
    let mut shape = Shape::default();
    check(&Shape::new(sizes)?, dims, keepdim, &mut shape)?;
    Ok(shape)
}

fn reduce(
    context: &Context,
    name: &'static str,
    test: Test,
    x: Input<'_>,
    dims: Option<&[isize]>,
    keepdim: bool,
    out: Destination<'_>,
) -> Result<()> {
    let mut sizes = Shape::default();
    let reduced = check(&x.layout.sizes, dims, keepdim, &mut sizes)?;
    reduce_to(context, (name, test), x, (dims, keepdim), (reduced, &sizes), out)
}

/// `reduced` has the reduced dims as bits, and `sizes` are those of the result.
#[inline(always)]
fn reduce_to(
    context: &Context,
    (name, test): (&'static str, Test),
    x: Input<'_>,
    (dims, keepdim): (Option<&[isize]>, bool),
    (reduced, sizes): (u32, &[usize]),
    mut out: Destination<'_>,
) -> Result<()> {
    check_has_values(x.layout.dtype, "x")?;
    let wanted = Wanted::new(truth_dtype(&out)?, sizes);
    out.write(
        context.allocation_limit(),
        wanted,
        [x],
        #[inline(always)]
        move |mut out| {
            let keepdim = keepdim.then_some(true);
            record!(context, name, x.layout => out.layout, dims = dims, keepdim = keepdim);
            if let Some(engine) = context.engine()
                && let Some((predicate, miss)) = test.search(x.layout.dtype)
                && execute::reduce::is_one_scan(engine, x.layout, out.layout)
            {
                return execute::reduce::scan_whole(engine, &predicate, miss, x, out);
            }
            reduce_any_layout(context, test, x, reduced, out.reborrow());
        },
    )
}

/// It is kept out of line, so that a single scan does not pay to set it up.
#[inline(never)]
fn reduce_any_layout(context: &Context, test: Test, x: Input<'_>, reduced: u32, out: Output<'_>) {
    let Some(engine) = context.engine() else { return reference::reduce(test, x, reduced, out) };
    match test.search(x.layout.dtype) {
        None => execute::copy::fill(engine, out, 1),
        Some(_) if out.layout.numel == x.layout.numel && x.layout.numel > 1 => {
            test_each(engine, test, x, out)
        }
        Some((predicate, miss)) => {
            execute::reduce::reduce(engine, &predicate, miss, x, reduced, out)
        }
    }
}

/// With nothing to reduce, a test is an elementwise operator, whose plans suit any two layouts.
fn test_each(engine: Engine<'_>, test: Test, x: Input<'_>, out: Output<'_>) {
    let (number, sign) = (x.layout.dtype.number(), x.layout.dtype.width().sign_bit());
    let ranges = match (test, number) {
        (Test::AllFinite, Number::Float(float)) => Ranges {
            bounds: [0, sign].map(|zero| [zero, zero + float.infinity() - 1]),
            negated: false,
        },
        _ => Ranges::nonzero(number),
    };
    let loops = x
        .layout
        .steps()
        .zip(out.layout.steps())
        .map(|((len, from), (_, to))| [len as isize, from, 0, 0, to]);
    let (operation, starts) =
        (Elementwise::InRanges(number.width(), ranges), [x.layout.origin, 0, 0, out.layout.origin]);
    Job {
        operation,
        sources: [x.source; _],
        starts,
        loops: loops.collect(),
        in_place: [false; _],
        channels_held: 0,
    }
    .run(engine, out.target);
}

/// Fields of an element, repeated to fill 64 bits.
#[derive(Clone, Copy)]
struct Masks {
    /// All but a float's sign.
    magnitude: u64,
    exponent: u64,
}

const MASKS: [Masks; DType::ALL.len()] = {
    let mut masks = [Masks { magnitude: u64::MAX, exponent: 0 }; _];
    let mut index = 0;
    while index < masks.len() {
        let dtype = DType::ALL[index];
        if let Number::Float(float) = dtype.number() {
            let magnitude = u64::MAX >> (65 - 8 * dtype.size());
            let exponent = magnitude & u64::MAX << (float.precision() - 1);
            masks[dtype as usize] = Masks {
                magnitude: dtype.width().repeat(magnitude),
                exponent: dtype.width().repeat(exponent),
            };
        }
        index += 1;
    }
    masks
};
