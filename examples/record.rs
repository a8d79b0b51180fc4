//! Records a server's calls as a workloads file, for `laneops-perf` to report, tune and gate.
//!
//! `cargo run --example record -- calls.toml`

use laneops::{Context, Recording, TensorView};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let path = std::env::args().nth(1).ok_or("give the name of the file to write")?;
    let recording = Recording::default();
    let context = Context::new()?.with_recording(&recording);

    let mask = vec![false; 64 * 500];
    for rows in [64, 64, 16, 64] {
        let batch = TensorView::new(&mask, &[64, 500])?.slice(0, ..rows)?;
        laneops::any_dim(&context, &batch, 1, false)?;
    }
    Ok(std::fs::write(path, recording.to_string())?)
}
