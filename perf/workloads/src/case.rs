//! One call to measure.

use std::fmt;

use anyhow::{Result, ensure};
use laneops::shape::Description;
use laneops::{Context, DType, Scalar, TensorView};
use laneops_catalog::{Family, Kind, Operator, Value};

/// One call of an operator.
#[derive(Clone, Debug)]
pub struct Case {
    /// `operator.name`.
    pub name: String,
    /// What is called.
    pub operator: &'static Operator,
    /// Its inputs, in the order of its parameters. A maker has its result here instead.
    pub tensors: Vec<Spec>,
    /// One for each parameter.
    pub arguments: Vec<Argument>,
    /// The result's dtype, if the case chooses it.
    pub out_dtype: Option<DType>,
    /// The result's shape, if the input is broadcast to it.
    pub out_shape: Option<Vec<usize>>,
    /// The result's strides, if the case chooses them.
    pub out_strides: Option<Vec<isize>>,
    /// The range that a repeat's counts are drawn from.
    pub counts: Option<[u32; 2]>,
    /// The share of a reduction's elements that are true, or of the counts that are drawn.
    pub density: Option<f64>,
    /// How often a recorded program made the call.
    pub calls: Option<u64>,
}

/// A tensor without its elements.
#[derive(Clone, Debug, PartialEq)]
#[allow(missing_docs)]
pub struct Spec {
    pub dtype: DType,
    pub shape: Vec<usize>,
    pub channels_last: bool,
    /// These take the place of either usual layout.
    pub strides: Option<Vec<isize>>,
}

/// An owned [`Value`]. Tensors are places in [`Case::tensors`].
#[derive(Clone, Debug, PartialEq)]
#[allow(missing_docs)]
pub enum Argument {
    Default,
    Number(Scalar),
    Ints(Vec<isize>),
    Sizes(Vec<usize>),
    Floats(Vec<f64>),
    Text(String),
    Tensor(usize),
    AllTensors,
    /// A maker's shape.
    Shape,
    /// A tensor of counts, which follows the others.
    Counts,
}

impl Spec {
    pub(crate) fn contiguous(dtype: DType, shape: &[usize]) -> Self {
        Self { dtype, shape: shape.into(), channels_last: false, strides: None }
    }

    /// The stride of each dim, in elements.
    pub fn strides(&self) -> Vec<isize> {
        match (&self.strides, &self.shape[..]) {
            (Some(strides), _) => strides.clone(),
            (_, &[_, c, h, w]) if self.channels_last => {
                [h * w * c, 1, w * c, c].map(|stride| stride as isize).into()
            }
            (_, shape) => (0..shape.len())
                .map(|dim| shape[dim + 1..].iter().product::<usize>() as isize)
                .collect(),
        }
    }

    /// The bytes of its elements, with those that are broadcast counted once.
    pub fn bytes(&self) -> f64 {
        let is_broadcast =
            |dim: usize| self.strides.as_ref().is_some_and(|strides| strides[dim] == 0);
        let sizes = self.shape.iter().enumerate().filter(|&(dim, _)| !is_broadcast(dim));
        sizes.map(|(_, &size)| size as f64).product::<f64>() * self.dtype.size() as f64
    }

    /// The bytes from its lowest element to its highest.
    fn span_bytes(&self) -> f64 {
        let Some(strides) = &self.strides else { return self.bytes() };
        let reach =
            |(&size, stride): (&usize, &isize)| (size as f64 - 1.0) * stride.unsigned_abs() as f64;
        (self.shape.iter().zip(strides).map(reach).sum::<f64>() + 1.0) * self.dtype.size() as f64
    }

    fn check(&self) -> Result<()> {
        let (shape, rank) = (&self.shape, self.shape.len());
        ensure!(!shape.contains(&0), "shape {shape:?} has no elements to measure");
        ensure!(!self.channels_last || rank == 4, "a channels_last shape has 4 dims, not {rank}");
        let strides = self.strides.as_ref().map_or(rank, Vec::len);
        ensure!(strides == rank, "shape {shape:?} needs {rank} strides, not {strides}");
        Ok(())
    }
}

/// Stored baselines hold this text, so its form stays as it is.
impl fmt::Display for Spec {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "{} {:?}{}",
            self.dtype,
            self.shape,
            if self.channels_last { " channels_last" } else { "" }
        )?;
        self.strides.iter().try_for_each(|strides| write!(f, " strides={strides:?}"))
    }
}

impl Case {
    /// The family of its operator.
    pub fn family(&self) -> Family {
        self.operator.family
    }

    /// The first input, or a maker's result.
    pub fn first(&self) -> &Spec {
        &self.tensors[0]
    }

    /// The argument for the parameter of this name.
    pub fn argument(&self, name: &str) -> &Argument {
        let place = self.operator.parameters.iter().position(|parameter| parameter.name == name);
        place.map_or(&Argument::Default, |place| &self.arguments[place])
    }

    /// The integer given for the first of these parameters that has one.
    pub fn integer(&self, names: &[&str]) -> Option<i64> {
        names.iter().find_map(|name| match self.argument(name) {
            &Argument::Number(Scalar::Int(integer)) => Some(integer),
            _ => None,
        })
    }

    pub(crate) fn is_maker(&self) -> bool {
        matches!(self.family(), Family::Fill | Family::Random)
    }

    /// Whether memory is what bounds its speed. It is not for random numbers, nor for a reduction
    /// that has reason to stop before it has read everything.
    pub fn is_memory_bound(&self) -> bool {
        match (self.operator.name, self.density) {
            ("any", Some(density)) => density == 0.0,
            ("all" | "all_finite", Some(density)) => density == 1.0,
            _ => self.operator.position(Kind::Generator).is_none(),
        }
    }

    /// The tensor of counts that follows the inputs, if there is one.
    pub(crate) fn counts_spec(&self) -> Option<Spec> {
        let shape = &self.first().shape;
        let dim =
            self.integer(&["dim"]).map(|dim| dim.rem_euclid(shape.len().max(1) as i64) as usize);
        let len =
            dim.and_then(|dim| shape.get(dim).copied()).unwrap_or_else(|| shape.iter().product());
        self.arguments.contains(&Argument::Counts).then(|| Spec::contiguous(DType::I64, &[len]))
    }

    /// The arguments, given a view of each tensor.
    pub(crate) fn values<'a>(&'a self, views: &'a [TensorView<'a>]) -> Vec<Value<'a>> {
        let value =
            |(argument, parameter): (&'a Argument, &laneops_catalog::Parameter)| match argument {
                Argument::Default => parameter.default.unwrap_or(Value::None),
                Argument::Number(number) => Value::Number(*number),
                Argument::Ints(integers) => Value::Ints(integers),
                Argument::Sizes(sizes) => Value::Sizes(sizes),
                Argument::Floats(floats) => Value::Floats(floats),
                Argument::Text(text) => Value::Text(text),
                Argument::Tensor(place) => Value::Tensor(&views[*place]),
                Argument::AllTensors => Value::Tensors(views),
                Argument::Shape => Value::Sizes(&self.first().shape),
                Argument::Counts => Value::Tensor(&views[self.tensors.len()]),
            };
        self.arguments.iter().zip(self.operator.parameters).map(value).collect()
    }

    /// What the operator would allocate for these views.
    pub(crate) fn results(
        &self,
        views: &[TensorView<'_>],
    ) -> Result<(Description, Option<Description>)> {
        let dtype = if self.is_maker() { Some(self.first().dtype) } else { self.out_dtype };
        let (values, mut indices) = (self.values(views), None);
        Ok((self.operator.describe(&Context::default(), &values, dtype, &mut indices)?, indices))
    }

    /// The result, found without allocating any tensor. Counts are taken to be zero.
    pub(crate) fn result(&self) -> Result<Spec> {
        let specs = self.tensors.iter().cloned().chain(self.counts_spec());
        let zeros = |spec: Spec| {
            TensorView::from_bytes(&[0; 8], spec.dtype, &spec.shape, &vec![0; spec.shape.len()], 0)
        };
        let (result, _) = self.results(&specs.map(zeros).collect::<Result<Vec<_>, _>>()?)?;
        Ok(Spec::contiguous(result.dtype(), self.out_shape.as_deref().unwrap_or(result.sizes())))
    }

    /// About how many bytes the larger of the first input and the result has.
    pub fn bytes(&self) -> f64 {
        let result = match (self.counts, self.density) {
            (Some([low, high]), Some(density)) => {
                self.first().bytes() * f64::from(low).midpoint(high.into()) * density
            }
            _ => self.result().map_or(0.0, |result| result.bytes()),
        };
        result.max(self.first().bytes())
    }

    /// Finds what the operator would refuse, without allocating its tensors.
    pub(crate) fn check(&self) -> Result<()> {
        self.tensors.iter().try_for_each(Spec::check)?;
        let (inputs, cap) = (
            self.tensors.iter().map(Spec::span_bytes).sum::<f64>(),
            Context::default().allocation_limit(),
        );
        let fits = |needed: f64| {
            ensure!(needed <= cap as f64, "needs {needed} bytes, past the memory cap of {cap}");
            Ok(())
        };
        fits(inputs)?;
        let dtype = self.first().dtype;
        ensure!(
            self.operator.name != "all_finite" || dtype.is_float(),
            "{dtype} is always finite, so there is nothing to measure"
        );
        let out = Spec { strides: self.out_strides.clone(), ..self.result()? };
        if self.counts.is_none() && !out.shape.contains(&0) {
            out.check()?;
        }
        fits(if self.is_maker() { inputs } else { inputs + self.bytes().max(out.span_bytes()) })
    }
}

/// The call, without its name. Stored baselines hold this text, so its form stays as it is.
impl fmt::Display for Case {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.first().fmt(f)?;
        for (argument, parameter) in self.arguments.iter().zip(self.operator.parameters) {
            match (parameter.name, argument) {
                ("factor", Argument::Number(factor)) => write!(f, " block={factor} CRD"),
                ("mode", Argument::Text(mode)) => write!(f, " {mode}"),
                ("mode", _) if self.operator.name != "pad" => write!(f, " DCR"),
                ("dim", Argument::Ints(dims)) => write!(f, " dims={dims:?}"),
                ("repeats", _) => Ok(()),
                (name, Argument::Number(number)) => write!(f, " {name}={number}"),
                (name, Argument::Ints(list)) => write!(f, " {name}={list:?}"),
                (name, Argument::Sizes(list)) => write!(f, " {name}={list:?}"),
                (name, Argument::Floats(list)) => write!(f, " {name}={list:?}"),
                _ => Ok(()),
            }?;
        }
        self.integer(&["repeats"])
            .iter()
            .try_for_each(|repeats| write!(f, " repeats={repeats}"))?;
        self.counts.iter().try_for_each(|counts| write!(f, " counts={counts:?}"))?;
        self.density.iter().try_for_each(|density| write!(f, " density={density}"))?;
        self.tensors[1..].iter().try_for_each(|tensor| write!(f, ", {tensor}"))?;
        self.out_dtype.iter().try_for_each(|dtype| write!(f, " to {dtype}"))?;
        self.out_shape.iter().try_for_each(|shape| write!(f, " to {shape:?}"))?;
        self.out_strides.iter().try_for_each(|strides| write!(f, " to strides={strides:?}"))
    }
}
