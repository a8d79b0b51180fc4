//! The functions that make a tensor. It is PyTorch's for a PyTorch dtype, and otherwise NumPy's.

use laneops::{Context, DType, Scalar, TensorViewMut};
use pyo3::intern;
use pyo3::prelude::*;

use crate::arguments::{integers, scalar};
use crate::call::{Wanted, helpers, produce};
use crate::failure::{Result, named};
use crate::generator::Generator;
use crate::settings;

type Object<'py> = Bound<'py, PyAny>;

fn make<'py>(
    shape: &Object<'py>,
    dtype: Option<&Object<'py>>,
    default: DType,
    out: Option<&Object<'py>>,
    write: impl FnOnce(&Context, &[usize], &mut TensorViewMut<'_>) -> laneops::Result<()> + Send,
) -> Result<Object<'py>> {
    let (py, context, sizes) = (shape.py(), &*settings::context()?, &*integers(shape, "shape")?);
    let wanted = || {
        let (dtype, in_torch) = match dtype {
            None => (default, false),
            Some(dtype) => {
                let (name, in_torch): (String, _) = helpers(py)?
                    .call_method1(intern!(py, "describe_dtype"), (dtype,))?
                    .extract()?;
                (name.parse()?, in_torch)
            }
        };
        Ok(Wanted { sizes: sizes.into(), dtype, channels_last: false, in_torch, like: None })
    };
    produce(py, context, out, 0, wanted, |out| write(context, sizes, out))
}

/// A tensor in which every element is `value`: by default bool, int64 or float32, as the value is.
#[pyfunction]
#[pyo3(signature = (shape, value, *, dtype=None, out=None))]
pub fn full<'py>(
    shape: &Object<'py>,
    value: &Object<'py>,
    dtype: Option<&Object<'py>>,
    out: Option<&Object<'py>>,
) -> PyResult<Object<'py>> {
    named("full", || {
        let value = scalar(value)?;
        let default = match value {
            Scalar::Bool(_) => DType::Bool,
            Scalar::Int(_) => DType::I64,
            _ => DType::F32,
        };
        make(shape, dtype, default, out, |context, sizes, out| {
            laneops::full_out(context, sizes, value, out)
        })
    })
}

macro_rules! random_makers {
    ($($doc:literal $name:ident, $write:ident($($bound:ident),*) -> $default:ident;)+) => {$(
        #[doc = $doc]
        #[doc = "\nWithout a generator, each call takes a seed from the operating system."]
        #[pyfunction]
        #[pyo3(signature = ($($bound,)* shape, *, dtype=None, generator=None, out=None))]
        pub fn $name<'py>(
            $($bound: i64,)*
            shape: &Object<'py>,
            dtype: Option<&Object<'py>>,
            generator: Option<&Generator>,
            out: Option<&Object<'py>>,
        ) -> PyResult<Object<'py>> {
            named(stringify!($name), || {
                make(shape, dtype, DType::$default, out, |context, sizes, out| {
                    let mut draw = |stream: &mut _| {
                        laneops::$write(context, $($bound,)* sizes, stream, out)
                    };
                    match generator {
                        Some(generator) => generator.with(draw),
                        None => draw(&mut laneops::Generator::from_entropy()?),
                    }
                })
            })
        }
    )+};
}

random_makers! {
    "Floats, by default float32, uniform on `[0, 1)`." rand, rand_out() -> F32;
    "Floats, by default float32, from the standard normal distribution." randn, randn_out() -> F32;
    "Integers, by default int64, uniform on `[low, high)`." randint, randint_out(low, high) -> I64;
}
