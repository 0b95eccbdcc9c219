//! The steps on RKE2's processes and data: stopping them, setting the data aside, and `--cluster-reset`.

use std::fs::{self, DirBuilder, File};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, bail, ensure};
use tokio::process::Command;

use super::server::Server;
use super::staging::ResetInput;
use crate::clients::etcd;
use crate::node::host::vip_release;
use crate::node::observe::setup::Launch;
use crate::node::render::assignment;
use crate::rke2::{Role, paths};
use crate::state::Boot;
use crate::state::restore::{RestoreGoal, RestoreRecord};
use crate::util::command;
use crate::util::reader::Reader;
use crate::util::root::absent_as_none;

const RESET_UNIT: &str = "rke2-init-reset.service";
/// Only this line proves a reset: RKE2 also exits 0 when it is interrupted, and writes its flag file beforehand.
const RESET_DONE: &str = "restart without --cluster-reset flag now";
/// Certificates and keys that are newer than the snapshot would make RKE2 refuse to start. Without the kubelet's,
/// the server counts as one that has yet to join.
const REPLACED: [&str; 5] =
    [paths::ETCD, paths::SERVER_CRED, paths::SERVER_TLS, paths::SERVER_TOKEN, paths::KUBELET_CERTIFICATE];

/// Where `path` is kept. It stays in its own folder, which may be a mount, so that no data must be copied.
pub fn aside(server: &Server, record: &RestoreRecord, path: &str) -> PathBuf {
    let path = server.in_data_dir(path);
    path.with_file_name(format!("before-restore-{}", record.began)).join(path.file_name().unwrap_or_default())
}

pub async fn stop_unit(server: &Server<'_>, unit: &str) -> anyhow::Result<()> {
    command::finish(Command::new("systemctl").args(["stop", unit]), server.timeout).await.map(drop)
}

/// RKE2's containers outlive its unit, and two old members of three would keep a quorum.
pub async fn stop(server: &Server<'_>) -> anyhow::Result<()> {
    stop_unit(server, Role::Server.unit()).await?;
    // The unit exists only if a run was killed during the reset.
    let _ = stop_unit(server, RESET_UNIT).await;
    // The script's exit code is that of its last clean-up, so its work is judged by etcd's port.
    let mut killall = Command::new(server.rke2()?.killall());
    let script = command::finish(killall.env("RKE2_DATA_DIR", &server.pins.data_dir), server.timeout).await;
    if let Some(address) = server.pins.addresses.first()
        && etcd::is_listening(*address).await
    {
        script?;
        bail!("etcd still runs here after rke2-killall.sh");
    }
    if let Some(vip) = &server.spec.cluster.vip {
        command::run("ip", vip_release(vip.address)).await?;
    }
    Ok(())
}

/// The snapshots stay where RKE2 looks for them.
pub async fn move_aside(server: &Server<'_>, record: &RestoreRecord) -> anyhow::Result<()> {
    let keeps_data = record.goal == RestoreGoal::KeepData;
    for name in if keeps_data { &[paths::ETCD][..] } else { &REPLACED } {
        let (from, to) = (server.in_data_dir(name), aside(server, record, name));
        let (Some(folder), true) = (to.parent(), from.exists()) else { continue };
        DirBuilder::new().recursive(true).mode(0o700).create(folder)?;
        if keeps_data {
            command::finish(Command::new("cp").arg("-aT").args([&from, &to]), server.timeout).await?;
        } else {
            set_aside(&from, &to)
                .with_context(|| format!("cannot move {} to {}", from.display(), to.display()))?;
        }
        nix::unistd::syncfs(File::open(folder)?)?;
    }
    Ok(())
}

fn set_aside(from: &Path, to: &Path) -> anyhow::Result<()> {
    ensure!(!to.exists(), "both exist");
    Ok(fs::rename(from, to)?)
}

/// In a unit of its own, with the settings of RKE2's, so that its containerd and kubelet end with it.
pub async fn reset(server: &Server<'_>, record: &RestoreRecord) -> anyhow::Result<()> {
    stop(server).await?;
    for marker in [paths::RESET_FLAG, paths::ETCD_TOMBSTONE] {
        absent_as_none(fs::remove_file(server.in_data_dir(marker)))?;
    }
    let launch = Reader::strict(server.root, |host| Launch::read(host, Role::Server))?;
    let mut words = vec![server.rke2()?.binary.display().to_string(), "server".into()];
    words.extend(launch.words);
    words.extend(["--cluster-reset", "--server=", "--etcd-s3=false", "--log="].map(Into::into));
    if let RestoreGoal::Snapshot(_) = record.goal {
        let ResetInput { snapshot, token } = ResetInput::of(server, &record.goal).await?;
        words.push(format!("--cluster-reset-restore-path={}", snapshot.display()));
        words.push(format!("--token-file={}", token.display()));
        // It can only be a failed attempt's copy of the snapshot, and RKE2 would keep each of those.
        absent_as_none(fs::remove_dir_all(server.in_data_dir(paths::ETCD)))?;
    }
    let variables = Boot::make_folder(server.root)?.join("reset.env");
    let assignments = launch.variables.iter().map(|(name, (value, _))| assignment(name, value));
    fs::write(&variables, assignments.collect::<String>())?;
    let tag = format!("rke2-reset-{:08x}", fastrand::u32(..));
    let properties = [
        "Delegate=yes".into(),
        format!("SyslogIdentifier={tag}"),
        format!("EnvironmentFile={}", variables.display()),
        format!("EnvironmentFile=-{}", paths::ENVIRONMENT_FILE),
    ];
    let mut run = Command::new("systemd-run");
    run.args(["--unit", RESET_UNIT, "--wait", "--collect", "--quiet"]);
    run.args(properties.map(|property| format!("--property={property}")));
    // systemd would take a `$` for a variable.
    run.arg("--").args(words.iter().map(|word| word.replace('$', "$$")));
    let ended = command::finish(&mut run, server.timeout).await;
    stop(server).await?;

    command::finish(Command::new("journalctl").arg("--sync"), server.timeout).await?;
    let log =
        command::run("journalctl", ["--boot", "--identifier", &tag, "--output=cat", "--all", "--quiet"])
            .await?;
    if log.contains(RESET_DONE) {
        return Ok(nix::unistd::syncfs(File::open(server.in_data_dir(paths::ETCD))?)?);
    }
    let is_last_word = |line: &&str| line.contains("level=fatal") || line.contains("Shutdown request");
    let Some(last) = log.lines().rfind(is_last_word).or(log.lines().next_back()) else {
        ended?;
        bail!("RKE2 has logged nothing, so it cannot be known whether it has reset the cluster");
    };
    let last = server.evaluation.observed.draft.mask(last);
    bail!("RKE2 has not reset the cluster; `journalctl -t {tag}` has its log, with this: {last}")
}
