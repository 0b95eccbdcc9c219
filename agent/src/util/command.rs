//! Running another program, with no shell and with a deadline.

use std::ffi::OsStr;
use std::process::Stdio;
use std::time::Duration;

use anyhow::{Context, ensure};
use tokio::process::Command;

const DEADLINE: Duration = Duration::from_secs(10);

/// Its standard output, if it succeeds.
pub async fn run(
    program: impl AsRef<OsStr>,
    arguments: impl IntoIterator<Item = impl AsRef<OsStr>>,
) -> anyhow::Result<String> {
    finish(Command::new(program).args(arguments), DEADLINE).await
}

/// `run`, for a command that needs variables or more time. An error names the program and none of its arguments.
pub async fn finish(command: &mut Command, deadline: Duration) -> anyhow::Result<String> {
    let name = command.as_std().get_program().display().to_string();
    command.env_remove("NOTIFY_SOCKET").stdin(Stdio::null()).kill_on_drop(true);
    let output = tokio::time::timeout(deadline, command.output())
        .await
        .with_context(|| format!("{name} did not finish in {deadline:?}"))?
        .with_context(|| format!("cannot run {name}"))?;
    ensure!(output.status.success(), "{name} failed: {}", String::from_utf8_lossy(&output.stderr).trim());
    Ok(String::from_utf8_lossy_owned(output.stdout))
}
