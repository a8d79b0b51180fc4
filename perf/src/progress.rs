//! Progress on standard error: a bar on a terminal, and a line for each step in a log.

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

pub struct Progress(ProgressBar);

impl Progress {
    pub fn new(steps: usize) -> Self {
        let style = ProgressStyle::with_template("{bar:30} {pos}/{len} {wide_msg}")
            .expect("the template is valid");
        Self(ProgressBar::new(steps as u64).with_style(style).with_finish(ProgressFinish::AndClear))
    }

    pub fn start(&self, step: &str) {
        self.0.inc(1);
        self.0.set_message(step.to_owned());
        if self.0.is_hidden() {
            eprintln!("[{}/{}] {step}", self.0.position(), self.0.length().unwrap_or_default());
        }
    }
}
