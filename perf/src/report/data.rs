//! What `report.json` and the files in `races/` hold.

use serde::{Deserialize, Serialize};

#[derive(Debug, Serialize, Deserialize)]
pub struct Report {
    pub version: u32,
    pub cpu: String,
    pub compiler: String,
    pub commit: String,
    /// The backend that a new context had.
    pub backend: String,
    /// The threads that a new context had.
    pub threads: usize,
    pub cases: Vec<CaseReport>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct CaseReport {
    pub name: String,
    pub dtype: String,
    pub shape: Vec<usize>,
    pub bytes: usize,
    /// Whether the limit applies: not to random numbers, nor to a reduction that stops early.
    pub memory_bound: bool,
    pub limit_ns: f64,
    pub limit_way: String,
    pub timings: Vec<Timing>,
    pub hifi_modelled: HifiModel,
    /// How a new context ran it.
    #[serde(default)]
    pub strategy: String,
    /// How often a recorded program made the call.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub calls: Option<u64>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Timing {
    pub backend: String,
    pub threads: usize,
    pub p50_ns: f64,
    pub p99_ns: f64,
    pub bytes_per_second: f64,
    pub speed_up: f64,
    pub share_of_limit: f64,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct HifiModel {
    /// The size at which the case was modelled.
    pub bytes: usize,
    pub instructions: u64,
    pub min_cycles: u64,
}

impl CaseReport {
    pub fn timing(&self, backend: &str, threads: usize) -> Option<&Timing> {
        self.timings.iter().find(|timing| timing.backend == backend && timing.threads == threads)
    }
}

/// laneops beside other libraries, as another program measured it.
#[derive(Debug, Deserialize)]
pub struct Race {
    pub title: String,
    pub method: String,
    pub peers: Vec<String>,
    pub cases: Vec<RaceCase>,
}

#[derive(Debug, Deserialize)]
pub struct RaceCase {
    pub name: String,
    pub laneops_ns: f64,
    /// One for each peer, if it has the operator.
    pub peers_ns: Vec<Option<f64>>,
}

impl RaceCase {
    /// The speed-up over the fastest peer.
    pub fn lead(&self) -> Option<f64> {
        self.peers_ns
            .iter()
            .flatten()
            .copied()
            .reduce(f64::min)
            .map(|fastest| fastest / self.laneops_ns)
    }
}
