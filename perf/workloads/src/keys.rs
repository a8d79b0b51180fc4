//! Reads one case from its keys, which are the parameters of its operator.

use anyhow::{Context, Result, anyhow, bail, ensure};
use laneops::DType;
use laneops_catalog::{Family, Kind, Operator, Parameter};
use serde::de::DeserializeOwned;
use toml::{Table, Value};

use crate::{Argument, Case, Spec};

/// The keys of a table that have not been read yet.
struct Keys {
    left: Table,
    known: Vec<&'static str>,
    missing: Option<&'static str>,
}

impl Keys {
    fn new(table: Value) -> Result<Self> {
        let Value::Table(left) = table else {
            bail!("must be a table such as {{ dtype = \"f32\", shape = [8] }}")
        };
        Ok(Self { left, known: Vec::new(), missing: None })
    }

    fn optional<T: DeserializeOwned>(&mut self, key: &'static str) -> Result<Option<T>> {
        self.known.push(key);
        let read = |value: Value| {
            value
                .clone()
                .try_into()
                .map_err(|cause| anyhow!("`{key} = {value}`: {}", cause.message()))
        };
        self.left.remove(key).map(read).transpose()
    }

    /// A missing key is reported last, since it is often just misspelled.
    fn required<T: DeserializeOwned + Default>(&mut self, key: &'static str) -> Result<T> {
        let value = self.optional(key)?;
        self.missing = self.missing.or(value.is_none().then_some(key));
        Ok(value.unwrap_or_default())
    }

    /// A list, of which a single item needs no brackets.
    fn list<T: DeserializeOwned>(&mut self, key: &'static str) -> Result<Option<Vec<T>>> {
        match self.left.get(key) {
            Some(Value::Array(_)) => self.optional(key),
            _ => Ok(self.optional(key)?.map(|item| vec![item])),
        }
    }

    /// Which of two words `key` is, if it is given.
    fn word(
        &mut self,
        key: &'static str,
        words: [&'static str; 2],
    ) -> Result<Option<&'static str>> {
        let Some(word) = self.optional::<String>(key)? else { return Ok(None) };
        let found =
            words.into_iter().find(|other| word.replace('-', "_").eq_ignore_ascii_case(other));
        found.map(Some).with_context(|| {
            format!("`{key}` must be {:?} or {:?}, not {word:?}", words[0], words[1])
        })
    }

    fn number(&mut self, key: &'static str) -> Result<Option<Argument>> {
        Ok(Some(Argument::Number(match self.optional(key)? {
            Some(Value::Boolean(value)) => value.into(),
            Some(Value::Integer(value)) => value.into(),
            Some(Value::Float(value)) => value.into(),
            Some(other) => bail!("`{key}` must be a number or a bool, not {other}"),
            None => return Ok(None),
        })))
    }

    fn dtype(&mut self) -> Result<Option<DType>> {
        Ok(self.optional::<String>("dtype")?.map(|name| name.trim().parse()).transpose()?)
    }

    fn spec(&mut self) -> Result<Spec> {
        let dtype = self.dtype()?;
        self.missing = self.missing.or(dtype.is_none().then_some("dtype"));
        Ok(Spec {
            dtype: dtype.unwrap_or(DType::F32),
            shape: self.required("shape")?,
            channels_last: self.word("layout", ["contiguous", "channels_last"])?
                == Some("channels_last"),
            strides: self.optional("strides")?,
        })
    }

    fn finish(mut self) -> Result<()> {
        if let Some(key) = self.left.keys().next() {
            self.known.dedup();
            bail!("unknown key `{key}`; the keys here are {}", self.known.join(", "));
        }
        self.missing.map_or(Ok(()), |key| bail!("the key `{key}` is missing"))
    }
}

impl Case {
    /// Reads the case `name` of `operator` from a TOML table.
    pub(crate) fn read(operator: &'static Operator, name: String, table: Value) -> Result<Self> {
        ensure!(!name.contains(char::is_control), "a name cannot hold control characters");
        let mut keys = Keys::new(table)?;
        let (tensors, arguments) = (vec![keys.spec()?], Vec::new());
        let mut case = Self {
            name,
            operator,
            tensors,
            arguments,
            out_dtype: None,
            out_shape: None,
            out_strides: None,
            counts: None,
            density: None,
            calls: None,
        };
        case.read_contents(&mut keys)?;
        for (place, parameter) in operator.parameters.iter().enumerate() {
            let argument = case.read_argument(&mut keys, place, parameter)?;
            let is_required = parameter.default.is_none() || parameter.kind == Kind::Repeats;
            keys.missing =
                keys.missing.or((argument.is_none() && is_required).then_some(parameter.name));
            case.arguments.push(argument.unwrap_or(Argument::Default));
        }
        if operator.name == "copy" {
            case.out_shape = keys.optional("to")?;
        }
        let out: Option<Value> = keys.optional("out")?;
        case.calls = keys.optional("calls")?;
        keys.finish()?;
        if let Some(out) = out {
            case.read_out(out).context("`out`")?;
        }
        case.check()?;
        Ok(case)
    }

    /// The keys that say what the elements are like.
    fn read_contents(&mut self, keys: &mut Keys) -> Result<()> {
        let name = self.operator.name;
        if name == "repeat_indices"
            || name == "repeat_interleave" && keys.left.contains_key("counts")
        {
            self.counts = Some(match keys.required::<Vec<i32>>("counts")?[..] {
                [low, high] if (0..=high).contains(&low) => [low as u32, high as u32],
                [] if keys.missing.is_some() => [0, 0],
                ref other => {
                    bail!("`counts` must be [low, high] with 0 <= low <= high, not {other:?}")
                }
            });
        }
        if self.counts.is_some() || matches!(name, "any" | "all" | "all_finite") {
            let density =
                keys.optional("density")?.unwrap_or(if name == "any" { 0.0 } else { 1.0 });
            ensure!((0.0..=1.0).contains(&density), "`density` must be from 0 to 1, not {density}");
            self.density = Some(density);
        }
        Ok(())
    }

    fn read_argument(
        &mut self,
        keys: &mut Keys,
        place: usize,
        &Parameter { name, kind, .. }: &Parameter,
    ) -> Result<Option<Argument>> {
        let number = |number: Option<laneops::Scalar>| number.map(Argument::Number);
        Ok(match kind {
            Kind::Tensor if place == 0 => Some(Argument::Tensor(0)),
            Kind::Sizes if self.is_maker() => Some(Argument::Shape),
            Kind::Repeats if self.counts.is_some() => Some(Argument::Counts),
            Kind::DType | Kind::Generator => Some(Argument::Default),
            Kind::Tensors => {
                keys.required::<Vec<Value>>(name)?
                    .into_iter()
                    .try_for_each(|table| self.add_tensor(name, table).map(drop))?;
                Some(Argument::AllTensors)
            }
            Kind::Operand if !keys.left.get(name).is_some_and(Value::is_table) => {
                keys.number(name)?
            }
            Kind::Tensor | Kind::Operand => {
                keys.optional(name)?.map(|table| self.add_tensor(name, table)).transpose()?
            }
            Kind::Number => keys.number(name)?,
            Kind::Bool => number(keys.optional::<bool>(name)?.map(Into::into)),
            Kind::Int | Kind::Repeats => number(keys.optional::<i64>(name)?.map(Into::into)),
            Kind::Float => number(keys.optional::<f64>(name)?.map(Into::into)),
            Kind::Ints if self.family() == Family::Reduce => keys.list("dims")?.map(Argument::Ints),
            Kind::Ints => keys.list(name)?.map(Argument::Ints),
            Kind::Sizes => keys.list(name)?.map(Argument::Sizes),
            Kind::Floats => keys.list(name)?.map(Argument::Floats),
            Kind::Text if self.operator.name == "pad" => None,
            Kind::Text => keys.word(name, ["DCR", "CRD"])?.map(|word| Argument::Text(word.into())),
        })
    }

    fn add_tensor(&mut self, key: &str, table: Value) -> Result<Argument> {
        let spec = Keys::new(table)
            .and_then(|mut keys| keys.spec().and_then(|spec| keys.finish().map(|()| spec)));
        self.tensors.push(spec.with_context(|| format!("`{key}`"))?);
        Ok(Argument::Tensor(self.tensors.len() - 1))
    }

    fn read_out(&mut self, table: Value) -> Result<()> {
        let mut keys = Keys::new(table)?;
        (self.out_dtype, self.out_strides) = (keys.dtype()?, keys.optional("strides")?);
        let (shape, result) = (keys.optional::<Vec<usize>>("shape")?, self.result()?);
        ensure!(
            shape.as_ref().is_none_or(|shape| *shape == result.shape),
            "the result's shape is {:?}",
            result.shape
        );
        if keys.word("layout", ["contiguous", "channels_last"])? == Some("channels_last") {
            ensure!(
                result.shape.len() == 4,
                "a channels_last shape has 4 dims, not {}",
                result.shape.len()
            );
            self.out_strides = Some(Spec { channels_last: true, ..result }.strides());
        } else if shape.is_some() && self.out_strides.is_none() {
            self.out_strides = Some(result.strides());
        }
        keys.finish()
    }
}
