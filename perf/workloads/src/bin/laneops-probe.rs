//! The process that the gate measures.

fn main() -> anyhow::Result<()> {
    laneops_workloads::probe::main(&std::env::args().skip(1).collect::<Vec<_>>())
}
