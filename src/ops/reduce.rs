//! Tests over all of a tensor or some of its dims.

use laneops_simd::{Number, Probe};

use super::dim_set;
use crate::context::Context;
use crate::dtype::DType;
use crate::error::{Result, ensure, named};
use crate::plan;
use crate::reference::{self, Test};
use crate::tensor::{
    Input, Layout, Output, Resizable, Shape, Storage, StorageMut, Tensor, TensorBase,
};

/// Defines the six forms of a reduction.
macro_rules! reduction {
    (
        $(#[$doc:meta])+
        Test::$test:ident =>
        $whole:ident, $whole_out:ident, $dim:ident, $dim_out:ident, $dims:ident, $dims_out:ident
    ) => {
        $(#[$doc])+
        pub fn $whole(context: &Context, x: &TensorBase<impl Storage>) -> Result<Tensor> {
            $dims(context, x, None, false)
        }

        #[doc = concat!("[`", stringify!($whole), "`] into `out`, which is bool or u8.")]
        pub fn $whole_out(
            context: &Context,
            x: &TensorBase<impl Storage>,
            out: &mut TensorBase<impl StorageMut>,
        ) -> Result<()> {
            $dims_out(context, x, None, false, out)
        }

        #[doc = concat!("[`", stringify!($whole), "`] along one dim,")]
        /// which `keepdim` leaves with size 1. A negative dim counts from the end.
        pub fn $dim(
            context: &Context,
            x: &TensorBase<impl Storage>,
            dim: isize,
            keepdim: bool,
        ) -> Result<Tensor> {
            $dims(context, x, Some(&[dim]), keepdim)
        }

        #[doc = concat!("[`", stringify!($dim), "`] into `out`, which is bool or u8.")]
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
        pub fn $dims(
            context: &Context,
            x: &TensorBase<impl Storage>,
            dims: Option<&[isize]>,
            keepdim: bool,
        ) -> Result<Tensor> {
            named(stringify!($whole), || allocate(context, Test::$test, x.input(), dims, keepdim))
        }

        #[doc = concat!("[`", stringify!($dims), "`] into `out`, which is bool or u8.")]
        pub fn $dims_out(
            context: &Context,
            x: &TensorBase<impl Storage>,
            dims: Option<&[isize]>,
            keepdim: bool,
            out: &mut TensorBase<impl StorageMut>,
        ) -> Result<()> {
            // The commonest call, and often a tiny one, has no shape to work out.
            fn write_whole(context: &Context, x: Input<'_>, out: Resizable<'_>) -> Result<()> {
                write_shaped(context, Test::$test, x, u32::MAX, &[], out)
            }
            named(stringify!($whole), || match (dims, keepdim) {
                (None, false) => write_whole(context, x.input(), out.resizable()),
                _ => write_into(context, Test::$test, x.input(), dims, keepdim, out.resizable()),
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
    Test::Any => any, any_out, any_dim, any_dim_out, any_dims, any_dims_out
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
    Test::All => all, all_out, all_dim, all_dim_out, all_dims, all_dims_out
}

reduction! {
    /// Whether no element is NaN or infinite, as a bool of rank 0. It is true of integers and bools.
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
    all_finite_dims, all_finite_dims_out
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

fn allocate(
    context: &Context,
    test: Test,
    x: Input<'_>,
    dims: Option<&[isize]>,
    keepdim: bool,
) -> Result<Tensor> {
    let mut sizes = Shape::default();
    let reduced = check(&x.layout.sizes, dims, keepdim, &mut sizes)?;
    Tensor::written(context, Layout::contiguous(DType::Bool, &sizes)?, |out| {
        run(context, test, x, reduced, out)
    })
}

fn write_into(
    context: &Context,
    test: Test,
    x: Input<'_>,
    dims: Option<&[isize]>,
    keepdim: bool,
    out: Resizable<'_>,
) -> Result<()> {
    let mut sizes = Shape::default();
    let reduced = check(&x.layout.sizes, dims, keepdim, &mut sizes)?;
    write_shaped(context, test, x, reduced, &sizes, out)
}

#[inline(always)]
fn write_shaped(
    context: &Context,
    test: Test,
    x: Input<'_>,
    reduced: u32,
    sizes: &[usize],
    out: Resizable<'_>,
) -> Result<()> {
    let dtype = out.layout.dtype;
    ensure!(
        matches!(dtype, DType::Bool | DType::U8),
        DType,
        "out",
        "is {dtype}, but must be bool or u8"
    );
    run(context, test, x, reduced, out.resize(context, sizes, &[x])?);
    Ok(())
}

/// Each test is a search for the elements that decide it.
#[inline(always)]
fn run(context: &Context, test: Test, x: Input<'_>, reduced: u32, out: Output<'_>) {
    let Some(engine) = context.engine() else { return reference::reduce(test, x, reduced, out) };
    let Masks { magnitude, exponent } = MASKS[x.layout.dtype as usize];
    let (mask, equals, miss) = match test {
        Test::Any => (magnitude, None, 0),
        Test::All => (magnitude, Some(0), 1),
        Test::AllFinite if exponent == 0 => return plan::copy::fill(engine, out, 1),
        Test::AllFinite => (exponent, Some(exponent), 1),
    };
    plan::reduce::reduce(
        engine,
        &Probe { width: x.layout.dtype.width(), mask, equals },
        miss,
        x,
        reduced,
        out,
    );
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
