//! The workloads file.

use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use laneops_catalog::{OPERATORS, Operator};
use toml::{Table, Value};

use crate::Case;

/// The text of the built-in suite.
pub const BUILT_IN: &str = include_str!("../built-in.toml");

const VERSION: i64 = 1;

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
            let known = Operator::named(&operator).with_context(|| {
                let names: Vec<_> = OPERATORS.iter().map(|operator| operator.name).collect();
                format!("unknown key `{operator}`; the operators are {}", names.join(", "))
            })?;
            let Value::Table(named) = named else {
                bail!("`{operator}` must be a table of named cases")
            };
            for (name, keys) in named {
                let name = format!("{operator}.{name}");
                cases.push(
                    Case::read(known, name.clone(), keys)
                        .with_context(|| format!("case {name:?}"))?,
                );
            }
        }
        ensure!(!cases.is_empty(), "there are no cases");
        Ok(Self { text: text.into(), cases })
    }

    /// The text of a file with `case` and no other.
    pub fn only(&self, case: &Case) -> Result<String> {
        let mut operators: Table = self.text.parse()?;
        operators.retain(|operator, _| operator == case.operator.name);
        for (operator, named) in &mut operators {
            named.as_table_mut().into_iter().for_each(|named| {
                named.retain(|name, _| format!("{operator}.{name}") == case.name)
            });
        }
        Ok(operators.to_string())
    }

    /// Keeps the cases whose names contain `filter`.
    pub fn filtered(mut self, filter: &str) -> Result<Self> {
        self.cases.retain(|case| case.name.contains(filter));
        ensure!(!self.cases.is_empty(), "no case's name contains {filter:?}");
        Ok(self)
    }
}

impl std::str::FromStr for Case {
    type Err = anyhow::Error;

    /// Reads one case, written as `operator.name = { ... }`.
    fn from_str(text: &str) -> Result<Self> {
        Ok(Workloads::parse(text)?.cases.swap_remove(0))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Prepared;

    #[test]
    fn every_shipped_case_runs_scaled_down() {
        let context = laneops::Context::new().unwrap();
        let odd = include_str!("../../../benches/odd-shapes.toml");
        let large = include_str!("../../../benches/large-tensors.toml");
        for (text, fewest) in [(BUILT_IN, 100), (odd, 40), (large, 15)] {
            let cases = Workloads::parse(text).unwrap().cases;
            assert!(cases.len() > fewest);
            for case in cases.iter().map(|case| case.capped(128 << 10)) {
                assert!(case.bytes() < f64::from(256 << 10), "{}: {case}", case.name);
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
            assert_eq!(typed.parse::<Case>().unwrap().to_string(), clean.cases[0].to_string());
        }
    }

    #[test]
    fn the_suite_has_every_operator() {
        let cases = Workloads::parse(BUILT_IN).unwrap().cases;
        for operator in OPERATORS {
            assert!(
                cases.iter().any(|case| case.operator.name == operator.name),
                "{}",
                operator.name
            );
        }
    }

    /// Replaying a recording makes the calls that were recorded, and so records the same file.
    #[test]
    fn a_recording_opens_and_replays() {
        let record = |text: &str| {
            let recording = laneops::Recording::default();
            let context = laneops::Context::default().with_recording(&recording);
            for case in
                Workloads::parse(text).unwrap().cases.iter().filter(|case| case.counts.is_none())
            {
                let mut prepared = Prepared::new(&case.capped(if case.calls.is_some() {
                    usize::MAX
                } else {
                    64 << 10
                }))
                .unwrap();
                (0..case.calls.unwrap_or(2)).for_each(|_| prepared.run(&context).unwrap());
            }
            recording.to_string()
        };
        let recorded = record(BUILT_IN);
        assert!(recorded.matches("calls = ").count() > 80 && recorded.contains("strides = "));
        assert_eq!(record(&recorded), recorded);
    }

    /// Stored baselines hold these texts.
    #[test]
    fn a_case_is_described_as_in_version_1() {
        for (keys, text) in [
            (
                "pixel_shuffle.a = { factor = 2, layout = 'channels_last'",
                " channels_last block=2 CRD",
            ),
            ("depth_to_space.a = { block = 2", " block=2 DCR"),
            ("space_to_depth.a = { block = 2, mode = 'crd'", " block=2 CRD"),
            ("permute_copy.a = { dims = [3, 2, 1, 0]", " dims=[3, 2, 1, 0]"),
            ("any.a = { dims = [-1]", " dims=[-1] density=0"),
            (
                "repeat_interleave.a = { dim = 0, counts = [0, 12]",
                " dim=0 counts=[0, 12] density=1",
            ),
            ("repeat_interleave.a = { dim = 1, repeats = 4", " dim=1 repeats=4"),
            ("full.a = { value = 1.5", " value=1.5"),
            ("randint.a = { low = 0, high = 9", " low=0 high=9"),
        ] {
            let case: Case =
                format!("{keys}, dtype = 'f32', shape = [1, 4, 2, 2] }}").parse().unwrap();
            assert_eq!(case.to_string(), format!("f32 [1, 4, 2, 2]{text}"));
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
            ("copy.a = { dtype = 'u8', shape = [4, 4], strides = [1] }", "needs 2 strides"),
            (
                "eq.a = { dtype = 'u8', shape = [4], other = { dtype = 'u8' } }",
                "`other`: the key `shape`",
            ),
            ("copy.a = { dtype = 'u8', shape = [4], out = { shape = [5] } }", "shape is [4]"),
            ("", "no cases"),
        ] {
            let message = format!("{:#}", Workloads::parse(text).unwrap_err());
            assert!(message.contains(words), "{text}: {message}");
        }
    }
}
