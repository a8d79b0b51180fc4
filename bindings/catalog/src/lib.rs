//! Every operator of laneops, described once: its name, its parameters, and how to call it.
//!
//! The Python functions, their stubs and their PyTorch operators are made from this list. So are
//! the cases of a workloads file, and with them the report, the gate and the race. It is internal
//! to laneops, and its interface may change in any release.

#![forbid(unsafe_code)]

mod error;
mod operators;
mod value;

pub use error::{Error, Result, convert};
use laneops::shape::{self, Description};
use laneops::{Context, DType, Generator, TensorViewMut};
pub use operators::OPERATORS;
pub use value::{Kind, Value};

/// The most parameters that an operator has, besides `out`.
pub const MAX_PARAMETERS: usize = 8;

/// One operator.
#[derive(Debug)]
pub struct Operator {
    /// Its name in Python, and in a workloads file.
    pub name: &'static str,
    /// What it does, for Python's `help`.
    pub doc: &'static str,
    /// What bounds its speed.
    pub family: Family,
    /// Its parameters, in order.
    pub parameters: &'static [Parameter],
    /// How many of them may be given by position.
    pub positional: usize,
    /// Whether it has a second result.
    pub has_indices: bool,
    /// Runs it, with a value for each parameter.
    pub run: fn(&Context, &[Value<'_>], Results<'_, '_, '_>) -> Result<()>,
}

/// One parameter of an [`Operator`].
#[derive(Debug)]
pub struct Parameter {
    /// Its keyword.
    pub name: &'static str,
    /// What it takes.
    pub kind: Kind,
    /// Its value if none is given. Without one, it is required.
    pub default: Option<Value<'static>>,
}

/// What a call changes.
pub struct Results<'a, 'out, 'indices> {
    /// The result.
    pub out: &'a mut TensorViewMut<'out>,
    /// The second result, for an operator that [has one](Operator::has_indices).
    pub indices: Option<&'a mut TensorViewMut<'indices>>,
    /// The generator of an operator that draws, or one for each row.
    pub generators: &'a mut [Generator],
    /// Whether there is one for each row.
    pub per_row: bool,
}

/// Operators that share a memory limit and a threshold for threads.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Family {
    /// Each element of the result is read from one place.
    Copy,
    /// The inputs are read whole, and the result is computed from them.
    Map,
    /// The input is read, and the result is small.
    Reduce,
    /// The input is small, and the result repeats it.
    Repeat,
    /// There is no input.
    Fill,
    /// Arithmetic takes longer than memory.
    Random,
}

impl Operator {
    /// The operator of this name.
    pub fn named(name: &str) -> Option<&'static Self> {
        OPERATORS.iter().find(|operator| operator.name == name)
    }

    /// Where its parameter of this kind is, if it has one.
    #[inline]
    pub fn position(&self, kind: Kind) -> Option<usize> {
        self.parameters.iter().position(|parameter| parameter.kind == kind)
    }

    /// Describes the result of a call, without computing anything. `dtype` is the caller's choice.
    /// An operator that [has indices](Self::has_indices) describes them in `indices`.
    ///
    /// Descriptions are large, so returning both at once would cost a small call a tenth more.
    #[inline(always)]
    pub fn describe(
        &self,
        context: &Context,
        values: &[Value<'_>],
        dtype: Option<DType>,
        indices: &mut Option<Description>,
    ) -> Result<Description> {
        let generators = &mut [Generator::new(0)];
        shape::of(dtype, |out| {
            let mut run = |indices: Option<&mut TensorViewMut<'_>>| {
                (self.run)(context, values, Results { out, indices, generators, per_row: false })
            };
            if !self.has_indices {
                return run(None);
            }
            *indices = Some(shape::of(None, |indices| run(Some(indices)))?);
            Ok(())
        })
    }
}
