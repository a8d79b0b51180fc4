//! Records the compiler's version, which instruction counts depend on.

use std::process::Command;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let version = Command::new(std::env::var("RUSTC")?).arg("--version").output()?.stdout;
    println!("cargo::rustc-env=LANEOPS_COMPILER={}", String::from_utf8(version)?.trim());
    println!("cargo::rerun-if-changed=build.rs");
    Ok(())
}
