//! Writes down the calls that a program makes, as a workloads file.

use std::collections::BTreeMap;
use std::fmt::{self, Write};
use std::sync::{Arc, Mutex};

use crate::dtype::DType;
use crate::parallel::lock;
use crate::scalar::Scalar;
use crate::tensor::{Input, Layout};

/// Past this many distinct calls, further ones are only counted, so memory stays bounded.
const MAX_CASES: usize = 10_000;

/// The calls made with a context, and how often each was. No element of any tensor is kept.
///
/// It prints as a workloads file for `laneops-perf`. Clones share the same calls.
///
/// ```
/// use laneops::{Context, DType, Recording};
///
/// let recording = Recording::default();
/// let context = Context::default().with_recording(&recording);
/// for _ in 0..3 {
///     laneops::full(&context, &[2, 8], 1.5, DType::F32)?;
/// }
/// let case = r#"{ dtype = "f32", shape = [2, 8], value = 1.5, calls = 3 }"#;
/// assert!(recording.to_string().contains(case));
/// # Ok::<(), laneops::Error>(())
/// ```
#[derive(Clone, Debug, Default)]
pub struct Recording(Arc<Mutex<Calls>>);

#[derive(Debug, Default)]
struct Calls {
    /// By operator, and then by the keys of the case.
    counts: BTreeMap<(&'static str, String), u64>,
    left_out: u64,
}

/// An argument that can be written as the value of a key.
pub(crate) trait Recorded {
    /// `None` leaves the key out.
    fn toml(&self) -> Option<String>;
}

pub(crate) type Keys<'a> = [(&'static str, &'a dyn Recorded)];

impl Recording {
    /// `first` is the first input, or a maker's output.
    #[cold]
    pub(crate) fn note(
        &self,
        operator: &'static str,
        first: &Layout,
        keys: &Keys<'_>,
        out: &Layout,
    ) {
        let mut case = tensor_keys(first);
        for (key, value) in keys.iter().filter_map(|(key, value)| Some((key, value.toml()?))) {
            _ = write!(case, ", {key} = {value}");
        }
        let is_usual = std::ptr::eq(first, out)
            || first.contiguous && out.contiguous && first.dtype == out.dtype;
        if !is_usual {
            _ = write!(case, ", out = {{ {} }}", tensor_keys(out));
        }
        let (mut calls, key) = (lock(&self.0), (operator, case));
        if calls.counts.len() < MAX_CASES || calls.counts.contains_key(&key) {
            *calls.counts.entry(key).or_default() += 1;
        } else {
            calls.left_out += 1;
        }
    }
}

fn tensor_keys(layout: &Layout) -> String {
    let keys = format!("dtype = \"{}\", shape = {:?}", layout.dtype, layout.sizes);
    if layout.contiguous { keys } else { format!("{keys}, strides = {:?}", layout.strides()) }
}

impl fmt::Display for Recording {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (calls, mut last, mut number) = (lock(&self.0), "", 0);
        writeln!(f, "version = 1")?;
        if calls.left_out > 0 {
            writeln!(
                f,
                "# {} calls are left out, past the limit of {MAX_CASES} distinct ones.",
                calls.left_out
            )?;
        }
        for (&(operator, ref keys), count) in &calls.counts {
            if std::mem::replace(&mut last, operator) != operator {
                writeln!(f, "\n[{operator}]")?;
                number = 0;
            }
            number += 1;
            writeln!(f, "call_{number} = {{ {keys}, calls = {count} }}")?;
        }
        Ok(())
    }
}

macro_rules! recorded_as_debugged {
    ($($type:ty),+) => {$(
        impl Recorded for $type {
            fn toml(&self) -> Option<String> {
                // Rust and TOML spell numbers and lists alike, but for this one word.
                Some(format!("{self:?}").replace("NaN", "nan"))
            }
        }
    )+};
}

recorded_as_debugged!(
    bool,
    usize,
    isize,
    i64,
    f64,
    &str,
    &[usize],
    &[isize],
    &[f64],
    [usize; 2],
    [f64; 2]
);

impl<T: Recorded> Recorded for Option<T> {
    fn toml(&self) -> Option<String> {
        self.as_ref()?.toml()
    }
}

impl Recorded for Scalar {
    fn toml(&self) -> Option<String> {
        match *self {
            // TOML's integers have a sign, and the value does not change the time.
            Self::UInt(value) => i64::try_from(value).unwrap_or(i64::MAX).toml(),
            _ => Some(self.to_string().replace("NaN", "nan")),
        }
    }
}

impl Recorded for DType {
    fn toml(&self) -> Option<String> {
        Some(format!("\"{self}\""))
    }
}

impl Recorded for Input<'_> {
    fn toml(&self) -> Option<String> {
        Some(format!("{{ {} }}", tensor_keys(self.layout)))
    }
}

/// A list of tensors.
pub(crate) struct Each<I>(pub I);

impl<'a, I: Iterator<Item = Input<'a>> + Clone> Recorded for Each<I> {
    fn toml(&self) -> Option<String> {
        Some(format!(
            "[{}]",
            self.0.clone().filter_map(|input| input.toml()).collect::<Vec<_>>().join(", ")
        ))
    }
}
