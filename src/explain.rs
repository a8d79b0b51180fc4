//! Tells how calls were done.

use std::fmt;
use std::sync::Mutex;

use crate::backend::Backend;
use crate::parallel::lock;

/// How some calls were done; see [`Context::explain`](crate::Context::explain).
///
/// It prints as a line such as `interleave on avx2, cached stores, 1 thread`. With `{:#}`, each
/// step's plan follows.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Explanation {
    /// The backend that ran them.
    pub backend: Backend,
    /// Each kind of step that they took, in order. The scalar backend takes none.
    pub steps: Vec<Step>,
}

/// One kind of work within a call.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Step {
    /// The strategy, such as `"transpose"`. A later release may choose another, or rename one.
    pub strategy: &'static str,
    /// Whether the kernels may write past the cache. They do where the output's alignment allows.
    pub streaming: bool,
    /// The most threads that share the work.
    pub threads: usize,
    /// The plan for the first piece of that work, as text for people.
    pub plan: String,
}

/// Collects steps while a call runs.
#[derive(Default)]
pub(crate) struct Trace(Mutex<Vec<Step>>);

impl Trace {
    #[cold]
    pub(crate) fn note(
        &self,
        strategy: &'static str,
        streaming: bool,
        threads: usize,
        plan: &dyn fmt::Debug,
    ) {
        let mut steps = lock(&self.0);
        if !steps.iter().any(|step| {
            (step.strategy, step.streaming, step.threads) == (strategy, streaming, threads)
        }) {
            steps.push(Step { strategy, streaming, threads, plan: format!("{plan:?}") });
        }
    }

    pub(crate) fn explanation(&self, backend: Backend) -> Explanation {
        Explanation { backend, steps: lock(&self.0).clone() }
    }
}

impl Explanation {
    /// The strategies of the steps, joined by ` + `.
    ///
    /// ```
    /// use laneops::{Context, DType};
    ///
    /// let (_, explanation) = Context::default().explain(|c| laneops::ones(c, &[100], DType::F32));
    /// assert_eq!(
    ///     (&*explanation.strategy(), explanation.streaming(), explanation.threads()),
    ///     ("fill", false, 1)
    /// );
    /// ```
    pub fn strategy(&self) -> String {
        let mut names = Vec::new();
        for Step { strategy, .. } in &self.steps {
            names.extend((!names.contains(strategy)).then_some(*strategy));
        }
        match (&names[..], self.backend) {
            ([], Backend::Scalar) => "reference".into(),
            ([], _) => "nothing".into(),
            _ => names.join(" + "),
        }
    }

    /// Whether any step may write past the cache. [`strategy`](Self::strategy) has an example.
    pub fn streaming(&self) -> bool {
        self.steps.iter().any(|step| step.streaming)
    }

    /// The most threads that any step used. [`strategy`](Self::strategy) has an example.
    pub fn threads(&self) -> usize {
        self.steps.iter().map(|step| step.threads).max().unwrap_or(1)
    }
}

impl fmt::Display for Explanation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (stores, threads) =
            (if self.streaming() { "streaming" } else { "cached" }, self.threads());
        let plural = if threads == 1 { "" } else { "s" };
        write!(
            f,
            "{} on {}, {stores} stores, {threads} thread{plural}",
            self.strategy(),
            self.backend
        )?;
        self.steps
            .iter()
            .filter({
                let all = f.alternate();
                move |_| all
            })
            .try_for_each(|step| write!(f, "\n  {}: {}", step.strategy, step.plan))
    }
}
