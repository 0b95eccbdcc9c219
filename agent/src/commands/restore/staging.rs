//! From a snapshot's name to a checked, unpacked copy beside RKE2's data.

use std::fs::{self, DirBuilder, File};
use std::io::{self, BufRead, BufReader, Read, Write};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use anyhow::Context;
use zip::ZipArchive;

use super::refuse;
use super::server::{Server, spec_of};
use crate::finding::Finding;
use crate::finding::catalog::restore::{NEWER, ROOM, SNAPSHOT, TOKEN};
use crate::node::observe::Observation;
use crate::node::snapshots::{Snapshot, SnapshotScan, Snapshots};
use crate::rke2::paths;
use crate::state::restore::RestoreGoal;
use crate::util::exit::Exit;
use crate::util::print::{complain, say};
use crate::util::root::Space;
use crate::util::root::{Root, absent_as_none};

const MIB: u64 = 1 << 20;
/// Twice the largest database that etcd advises.
const MAX_SIZE: u64 = (16 << 10) * MIB;
/// For etcd's log, which is made in files of 64 MB.
const MARGIN: u64 = 256 * MIB;
/// Below the data directory: what was checked, and what is being checked.
const KEPT: &str = "rke2-init-restore";
const STAGED: &str = "rke2-init-restore.new";

/// A folder with the snapshot and its token. It is removed unless it is kept.
pub struct Staged {
    folder: PathBuf,
}

/// Real paths of what `Staged::keep` has left.
pub struct ResetInput {
    pub snapshot: PathBuf,
    pub token: PathBuf,
}

impl ResetInput {
    fn within(folder: &Path) -> Self {
        Self { snapshot: folder.join("snapshot"), token: folder.join("token") }
    }

    /// Stages the snapshot again if it has been removed, or replaced by that of a restore which never began.
    pub async fn of(server: &Server<'_>, goal: &RestoreGoal) -> anyhow::Result<Self> {
        let input = Self::within(&server.in_data_dir(KEPT));
        if fs::read_to_string(input.token.with_file_name("goal")).ok() != Some(goal.command()) {
            prepare(server, goal, false).await?.map(Staged::keep).transpose()?;
        }
        Ok(input)
    }

    pub fn remove(data_dir: &Path) -> io::Result<()> {
        absent_as_none(fs::remove_dir_all(data_dir.join(KEPT))).map(drop)
    }
}

impl Staged {
    fn new(server: &Server) -> anyhow::Result<Self> {
        let folder = server.root.join(server.in_data_dir(STAGED));
        absent_as_none(fs::remove_dir_all(&folder))?;
        fs::create_dir_all(server.root.join(&server.pins.data_dir))?;
        DirBuilder::new()
            .mode(0o700)
            .create(&folder)
            .with_context(|| format!("cannot create {}", folder.display()))?;
        Ok(Self { folder })
    }

    pub fn keep(self) -> io::Result<()> {
        let kept = self.folder.with_file_name(KEPT);
        absent_as_none(fs::remove_dir_all(&kept))?;
        nix::unistd::syncfs(File::open(&self.folder)?)?;
        fs::rename(&self.folder, kept)
    }
}

impl Drop for Staged {
    fn drop(&mut self) {
        // The next run removes what is left.
        let _ = fs::remove_dir_all(&self.folder);
    }
}

pub async fn list(root: &Root, configs: &[PathBuf]) -> anyhow::Result<Exit> {
    let observed = Observation::take(root, configs).await;
    let spec = spec_of(&observed)?;
    let snapshots = Snapshots::of(root, &spec, &observed.facts.effective(&spec));
    let (listed, unlisted) = snapshots.list(root).await?;
    let width = listed.iter().map(|snapshot| snapshot.name.len()).max().unwrap_or_default();
    if listed.is_empty() {
        say("No snapshot was found.");
    } else {
        say(format_args!("{:width$}  {:>8}  {:>10}  WHERE", "NAME", "AGE", "SIZE"));
    }
    for snapshot in &listed {
        let (name, age) = (snapshot.name.escape_debug().to_string(), snapshot.age_in_words());
        say(format_args!(
            "{name:width$}  {age:>8}  {:>10}  {}",
            in_mib(snapshot.size),
            place(&snapshots, snapshot)
        ));
    }
    Ok(unlisted.map(complain).map_or(Exit::Done, |()| Exit::Failed))
}

/// Checks that there is room for `goal`, and stages its snapshot if it has one.
pub async fn prepare(
    server: &Server<'_>,
    goal: &RestoreGoal,
    must_be_newest: bool,
) -> anyhow::Result<Option<Staged>> {
    let RestoreGoal::Snapshot(asked) = goal else {
        // The data is copied, or fetched anew beside what is set aside.
        let database = server.root.join(server.in_data_dir(paths::ETCD_DATABASE)).metadata();
        return check_room(server, paths::SERVER_DB, database.map_or(0, |file| file.len()) + MARGIN)
            .map(|()| None);
    };
    let snapshots = server.snapshots();
    let snapshot = choose(server.root, &snapshots, asked, must_be_newest).await?;
    let (name, from) = (snapshot.name.escape_debug(), place(&snapshots, &snapshot));
    say(format_args!(
        "Checking {name} in {from}: {} old, {}.",
        snapshot.age_in_words(),
        in_mib(snapshot.size)
    ));
    let unusable = |why: &dyn std::fmt::Display| {
        SNAPSHOT.found(format!("{name} cannot be restored: {why}"), "use another snapshot or another copy")
    };
    let check_size = |size| {
        if size > MAX_SIZE {
            return refuse(unusable(&format_args!("it is over the limit of {} GiB", MAX_SIZE >> 30)));
        }
        // Our copy, the database that etcd makes of it, and the same again while RKE2 defragments that.
        check_room(server, STAGED, 3 * size + MARGIN)
            .and_then(|()| check_room(server, paths::SERVER_DB, 2 * size + MARGIN))
    };
    check_size(snapshot.size)?;
    let staged = Staged::new(server)?;
    let (input, download) = (ResetInput::within(&staged.folder), staged.folder.join("download"));
    let path = snapshot.path.as_ref().map_or(download.clone(), |path| server.root.join(path));
    if let (None, Some(bucket)) = (&snapshot.path, snapshots.bucket()) {
        let downloaded = bucket.download(&snapshot.name, snapshot.size, &mut File::create(&path)?).await;
        downloaded.with_context(|| format!("cannot download {name}"))?;
    }
    let mut source =
        BufReader::new(File::open(&path).with_context(|| format!("cannot read {}", path.display()))?);
    let (mut contents, mut copy) = (SnapshotScan::new()?, File::create(&input.snapshot)?);
    if source.fill_buf()?.starts_with(b"PK\x03\x04") {
        let mut archive = match ZipArchive::new(source) {
            Ok(archive) if archive.len() == 1 => archive,
            Ok(_) => return refuse(unusable(&"the archive does not hold exactly one file")),
            Err(error) => {
                return refuse(unusable(&format_args!("the archive is damaged or cut short ({error})")));
            }
        };
        let entry = archive.by_index(0).or_else(|error| refuse(unusable(&error)))?;
        let size = entry.size();
        check_size(size)?;
        examine(entry.take(size), &mut contents, &mut copy, |error| unusable(&error))?;
    } else {
        examine(source.take(snapshot.size), &mut contents, &mut copy, |error| unusable(&error))?;
    }
    absent_as_none(fs::remove_file(download))?;
    if let Some(defect) = contents.defect() {
        return refuse(unusable(&defect));
    }
    let Some(token) = server.tokens().find(|token| contents.opens_with(token)) else {
        let fix = "put the token that the cluster had then into `cluster.token`";
        return refuse(TOKEN.found(format!("{name} was made with another token"), fix));
    };
    fs::write(&input.token, token.credential.secret())?;
    fs::write(staged.folder.join("goal"), goal.command())?;
    Ok(Some(staged))
}

async fn choose(
    root: &Root,
    snapshots: &Snapshots,
    asked: &str,
    must_be_newest: bool,
) -> anyhow::Result<Snapshot> {
    let is_latest = asked == "latest";
    let as_path = if is_latest { None } else { Snapshot::at(root, &std::path::absolute(asked)?)? };
    let as_path = as_path.or(if asked.contains('/') {
        None
    } else {
        Snapshot::at(root, &snapshots.folder.join(asked))?
    });
    if let (Some(snapshot), false) = (&as_path, must_be_newest || is_latest) {
        return Ok(snapshot.clone());
    }
    let (listed, unlisted) = snapshots.list(root).await?;
    if let Some(finding) = unlisted {
        let fix = if must_be_newest {
            finding.fix
        } else {
            format!("{}; or name a snapshot on this server", finding.fix)
        };
        return refuse(Finding { fix, ..finding });
    }
    let named = || listed.iter().find(|snapshot| snapshot.name == asked).cloned();
    let Some(snapshot) = (if is_latest { listed.first().cloned() } else { as_path.or_else(named) }) else {
        return refuse(
            SNAPSHOT.found(format!("there is no snapshot {asked}"), "`rke2-init restore` lists them"),
        );
    };
    match listed.first().filter(|newest| must_be_newest && newest.taken > snapshot.taken) {
        Some(newest) => {
            let message = format!(
                "{} is newer than {asked}, so `cluster.restore` may be left over",
                newest.name.escape_debug()
            );
            refuse(NEWER.found(message, format!("name the newest there, or run `rke2-init restore {asked}`")))
        }
        None => Ok(snapshot),
    }
}

/// One pass, which tells a snapshot that cannot be read from a disk that cannot be written.
fn examine(
    source: impl Read,
    contents: &mut SnapshotScan,
    copy: &mut File,
    unreadable: impl Fn(io::Error) -> Finding,
) -> anyhow::Result<()> {
    let mut source = BufReader::with_capacity(256 << 10, source);
    loop {
        let chunk = source.fill_buf().or_else(|error| refuse(unreadable(error)))?;
        if chunk.is_empty() {
            return Ok(());
        }
        contents.write_all(chunk)?;
        copy.write_all(chunk).context("cannot write the snapshot's copy")?;
        let length = chunk.len();
        source.consume(length);
    }
}

fn check_room(server: &Server, below_data_dir: &str, needed: u64) -> anyhow::Result<()> {
    let folder = server.in_data_dir(below_data_dir);
    let Space { folder, free, .. } = server.root.space(&folder)?;
    if free >= needed {
        return Ok(());
    }
    let message =
        format!("{} has {} free, and the restore needs {}", folder.display(), in_mib(free), in_mib(needed));
    refuse(ROOM.found(message, "make room there, or grow the disk"))
}

fn place(snapshots: &Snapshots, snapshot: &Snapshot) -> String {
    match (snapshot.path.as_deref().and_then(Path::parent), snapshots.bucket()) {
        (Some(folder), _) => folder.display().to_string(),
        (None, bucket) => bucket.map(|bucket| bucket.location()).unwrap_or_default(),
    }
}

fn in_mib(bytes: u64) -> String {
    format!("{:.1} MiB", bytes as f64 / MIB as f64)
}
