//! The workloads file.

use std::path::Path;

use anyhow::{Context, Result, anyhow, bail, ensure};
use laneops::{BlockOrder, Scalar};
use serde::de::DeserializeOwned;
use toml::{Table, Value};

use crate::{Case, Operation};

/// The text of the built-in suite.
pub const BUILT_IN: &str = include_str!("../../../benches/workloads.toml");

const VERSION: i64 = 1;

const OPERATORS: &str = "pixel_shuffle, pixel_unshuffle, depth_to_space, space_to_depth, permute_copy, any, all, \
    all_finite, repeat_indices, repeat_interleave, full, rand, randn, randint";

/// A checked workloads file.
#[derive(Clone, Debug)]
pub struct Workloads {
    /// The file as it was read.
    pub text: String,
    /// Its cases, in order.
    pub cases: Vec<Case>,
}

impl Workloads {
    /// Reads `path`, or the built-in suite.
    pub fn load(path: Option<&Path>) -> Result<Self> {
        let Some(path) = path else { return Self::parse(BUILT_IN) };
        let text = std::fs::read_to_string(path).map_err(anyhow::Error::from);
        text.and_then(|text| Self::parse(&text)).with_context(|| path.display().to_string())
    }

    /// Reads the text of a file, and checks every case.
    pub fn parse(text: &str) -> Result<Self> {
        let mut operators: Table = text.parse()?;
        if let Some(version) = operators.remove("version") {
            ensure!(
                version.as_integer() == Some(VERSION),
                "this release reads version {VERSION}, not {version}"
            );
        }
        let mut cases = Vec::new();
        for (operator, named) in operators {
            ensure!(
                OPERATORS.split(", ").any(|known| known == operator),
                "unknown key `{operator}`; the operators are {OPERATORS}"
            );
            let Value::Table(named) = named else {
                bail!("`{operator}` must be a table of named cases")
            };
            for (name, keys) in named {
                let name = format!("{operator}.{name}");
                cases.push(
                    read_case(&operator, &name, keys).with_context(|| format!("case {name:?}"))?,
                );
            }
        }
        ensure!(!cases.is_empty(), "there are no cases");
        Ok(Self { text: text.into(), cases })
    }

    /// Keeps the cases whose names contain `filter`.
    pub fn filtered(mut self, filter: &str) -> Result<Self> {
        self.cases.retain(|case| case.name.contains(filter));
        ensure!(!self.cases.is_empty(), "no case's name contains {filter:?}");
        Ok(self)
    }
}

/// The keys of a case that have not been read yet.
struct Keys {
    left: Table,
    known: Vec<&'static str>,
    missing: Option<&'static str>,
}

impl Keys {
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

    /// Whether `key` is the second of two words, rather than the first or left out.
    fn is_second(&mut self, key: &'static str, [first, second]: [&str; 2]) -> Result<bool> {
        let word = self.optional(key)?.unwrap_or(first.to_owned());
        let is = |other: &str| word.replace('-', "_").eq_ignore_ascii_case(other);
        ensure!(is(first) || is(second), "`{key}` must be {first:?} or {second:?}, not {word:?}");
        Ok(is(second))
    }

    fn order(&mut self) -> Result<BlockOrder> {
        Ok(if self.is_second("mode", ["DCR", "CRD"])? { BlockOrder::Crd } else { BlockOrder::Dcr })
    }

    fn density(&mut self, default: f64) -> Result<f64> {
        let density = self.optional("density")?.unwrap_or(default);
        ensure!((0.0..=1.0).contains(&density), "`density` must be from 0 to 1, not {density}");
        Ok(density)
    }

    fn counts(&mut self) -> Result<[u32; 2]> {
        match self.required::<Vec<i32>>("counts")?[..] {
            [low, high] if (0..=high).contains(&low) => Ok([low as u32, high as u32]),
            [] if self.missing.is_some() => Ok([0, 0]),
            ref other => bail!("`counts` must be [low, high] with 0 <= low <= high, not {other:?}"),
        }
    }

    fn value(&mut self) -> Result<Scalar> {
        match self.optional("value")? {
            Some(Value::Boolean(value)) => Ok(value.into()),
            Some(Value::Integer(value)) => Ok(value.into()),
            Some(Value::Float(value)) => Ok(value.into()),
            Some(other) => bail!("`value` must be a number or a bool, not {other}"),
            None => Ok(self.required::<i64>("value")?.into()),
        }
    }
}

fn read_case(operator: &str, name: &str, keys: Value) -> Result<Case> {
    ensure!(!name.contains(char::is_control), "a name cannot hold control characters");
    let Value::Table(left) = keys else {
        bail!("must be a table such as {{ dtype = \"f32\", shape = [8] }}")
    };
    let keys = &mut Keys { left, known: Vec::new(), missing: None };
    let (dtype, shape): (String, _) = (keys.required("dtype")?, keys.required("shape")?);
    let channels_last = keys.is_second("layout", ["contiguous", "channels_last"])?;
    let operation = match operator {
        "pixel_shuffle" => {
            Operation::DepthToSpace { side: keys.required("factor")?, order: BlockOrder::Crd }
        }
        "pixel_unshuffle" => {
            Operation::SpaceToDepth { side: keys.required("factor")?, order: BlockOrder::Crd }
        }
        "depth_to_space" => {
            Operation::DepthToSpace { side: keys.required("block")?, order: keys.order()? }
        }
        "space_to_depth" => {
            Operation::SpaceToDepth { side: keys.required("block")?, order: keys.order()? }
        }
        "permute_copy" => Operation::Permute { dims: keys.required("dims")? },
        "any" => Operation::Any { dims: keys.optional("dims")?, density: keys.density(0.0)? },
        "all" => Operation::All { dims: keys.optional("dims")?, density: keys.density(1.0)? },
        "all_finite" => {
            Operation::AllFinite { dims: keys.optional("dims")?, density: keys.density(1.0)? }
        }
        "repeat_indices" => {
            Operation::RepeatIndices { counts: keys.counts()?, density: keys.density(1.0)? }
        }
        "repeat_interleave" if keys.left.contains_key("counts") => Operation::RepeatEach {
            dim: keys.optional("dim")?,
            counts: keys.counts()?,
            density: keys.density(1.0)?,
        },
        "repeat_interleave" => {
            Operation::Repeat { dim: keys.optional("dim")?, repeats: keys.required("repeats")? }
        }
        "full" => Operation::Full { value: keys.value()? },
        "rand" => Operation::Rand,
        "randn" => Operation::Randn,
        _ => Operation::Randint { low: keys.required("low")?, high: keys.required("high")? },
    };
    if let Some(key) = keys.left.keys().next() {
        keys.known.dedup();
        bail!("unknown key `{key}`; the keys here are {}", keys.known.join(", "));
    }
    if let Some(key) = keys.missing {
        bail!("the key `{key}` is missing");
    }
    let case =
        Case { name: name.into(), dtype: dtype.trim().parse()?, shape, channels_last, operation };
    case.check()?;
    Ok(case)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Prepared;

    #[test]
    fn every_shipped_case_runs_scaled_down() {
        let context = laneops::Context::new().unwrap();
        for text in [BUILT_IN, include_str!("../../../benches/odd-shapes.toml")] {
            let cases = Workloads::parse(text).unwrap().cases;
            assert!(cases.len() > 40);
            for case in cases.iter().map(|case| case.capped(128 << 10)) {
                assert!(case.bytes() < f64::from(256 << 10), "{case:?}");
                Prepared::new(&case).unwrap().run(&context).unwrap();
            }
        }
    }

    #[test]
    fn a_typed_file_reads_like_a_clean_one() {
        let clean = Workloads::parse(
            "version = 1\n[any]\na = { dtype = \"f32\", shape = [4], density = 1.0 }",
        )
        .unwrap();
        for typed in [
            "\u{feff}[any]\r\na = { dtype = \"float32\", shape = [4], density = 1 }\r\n",
            "[any.a]\nshape = [ 4, ]\ndtype = 'F32' # mine\ndensity = 1\nlayout = 'Contiguous'",
        ] {
            assert_eq!(Workloads::parse(typed).unwrap().cases, clean.cases);
        }
    }

    #[test]
    fn mistakes_are_named() {
        for (text, words) in [
            ("version = 2", "not 2"),
            ("[anny]", "unknown key `anny`"),
            ("any.a = { dtype = 'f32', shapes = [4] }", "case \"any.a\": unknown key `shapes`"),
            ("any.a = { dtype = 'f32' }", "`shape` is missing"),
            ("any.a = { dtype = 'f33', shape = [4] }", "unknown dtype \"f33\""),
            ("any.a = { dtype = 'f32', shape = [-4] }", "`shape = [-4]`"),
            ("any.a = { dtype = 'f32', shape = [4], dims = [1] }", "out of range"),
            ("pixel_shuffle.a = { dtype = 'u8', shape = [3, 2, 2], factor = 2 }", "3 channels"),
            ("rand.a = { dtype = 'f64', shape = [1000000, 1000000] }", "memory cap"),
            (
                "repeat_indices.a = { dtype = 'i64', shape = [99], counts = [0, 2000000000] }",
                "memory cap",
            ),
            ("full.a = { dtype = 'u8', shape = [1], value = 256 }", "256 does not fit"),
            ("", "no cases"),
        ] {
            let message = format!("{:#}", Workloads::parse(text).unwrap_err());
            assert!(message.contains(words), "{text}: {message}");
        }
    }
}
