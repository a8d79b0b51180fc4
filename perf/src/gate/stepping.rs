//! Counts instructions by running them one at a time, where no emulator knows them.

use std::process::Command;

use anyhow::Result;

/// Runs a probe that stops before each call and after it. Returns what it printed, and the counts.
#[cfg(target_os = "linux")]
pub fn count(mut probe: Command) -> Result<(String, Vec<u64>)> {
    use nix::sys::ptrace;
    use nix::sys::signal::Signal::{SIGSTOP, SIGTRAP};
    use nix::sys::wait::{WaitStatus, waitpid};

    // The C library chooses its copies and fills by the CPU's maker, and a baseline must hold for
    // every maker. So it always takes whole vectors, and never a string instruction, each repeat
    // of which is a step.
    let tunables = [
        "glibc.cpu.hwcaps=-Prefer_No_AVX512",
        "glibc.cpu.x86_rep_movsb_threshold=0x7fffffff",
        "glibc.cpu.x86_rep_stosb_threshold=0x7fffffff",
    ];
    probe.env("GLIBC_TUNABLES", tunables.join(":"));
    #[allow(clippy::zombie_processes, reason = "the loop below waits for it")]
    let child = probe.stdout(std::process::Stdio::piped()).spawn()?;
    let (pid, mut counts, mut running) =
        (nix::unistd::Pid::from_raw(child.id().try_into()?), Vec::new(), None);
    loop {
        match (waitpid(pid, None)?, &mut running) {
            (WaitStatus::Stopped(_, SIGTRAP), Some(steps)) => *steps += 1,
            (WaitStatus::Stopped(_, SIGSTOP), None) => running = Some(0),
            (WaitStatus::Stopped(_, SIGSTOP), _) => counts.extend(running.take()),
            (WaitStatus::Exited(_, 0), _) => break,
            (status, _) => {
                _ = ptrace::kill(pid);
                anyhow::bail!("the probe failed while it was stepped: {status:?}");
            }
        }
        if running.is_some() { ptrace::step(pid, None) } else { ptrace::cont(pid, None) }?;
    }
    Ok((child.stdout.map(std::io::read_to_string).transpose()?.unwrap_or_default(), counts))
}

#[cfg(not(target_os = "linux"))]
pub fn count(_: Command) -> Result<(String, Vec<u64>)> {
    anyhow::bail!("only Linux can count this backend's instructions; use --against")
}
