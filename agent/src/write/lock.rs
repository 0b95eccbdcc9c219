//! Locks between the daemon and the commands. The kernel frees one when its holder dies.

use std::fs::{File, TryLockError};
use std::time::Duration;

use anyhow::{Context, bail};

use crate::state::Boot;
use crate::support::backoff::Backoff;
use crate::support::root::Root;

const PATIENCE: Duration = Duration::from_secs(20);

pub struct Lock(#[expect(dead_code, reason = "held until it is dropped")] File);

impl Lock {
    /// Held from reading the state to writing the last file. A folder is locked, so that taking it writes nothing.
    pub async fn writer(root: &Root) -> anyhow::Result<Self> {
        let folder = if root.is_live() { Boot::make_folder(root)? } else { root.join("/") };
        let (began, mut backoff) =
            (tokio::time::Instant::now(), Backoff::new(Duration::from_millis(2), Duration::from_millis(50)));
        loop {
            match Self::attempt(File::open(&folder)).context("cannot take the writer's lock")? {
                Some(lock) => return Ok(lock),
                None if began.elapsed() > PATIENCE => {
                    bail!("another rke2-init has held the writer's lock for {PATIENCE:?}")
                }
                None => backoff.wait().await,
            }
        }
    }

    /// Held from the gate's first question to RKE2's start, so that one process asks and acts on the answer.
    pub fn gate(root: &Root) -> anyhow::Result<Option<Self>> {
        let path = Boot::make_folder(root)?.join("gate.lock");
        Self::attempt(File::options().append(true).create(true).open(path))
            .context("cannot take the gate's lock")
    }

    fn attempt(file: std::io::Result<File>) -> std::io::Result<Option<Self>> {
        let file = file?;
        match file.try_lock() {
            Ok(()) => Ok(Some(Self(file))),
            Err(TryLockError::WouldBlock) => Ok(None),
            Err(TryLockError::Error(error)) => Err(error),
        }
    }
}
