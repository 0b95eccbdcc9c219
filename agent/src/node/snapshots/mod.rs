//! The etcd snapshots that this server can reach without RKE2: those on its disk, and those in its bucket.

mod contents;

use std::cmp::Reverse;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use anyhow::Context;
pub use contents::{SnapshotScan, is_token_hash_of};

use crate::clients::s3::Bucket;
use crate::finding::Finding;
use crate::finding::catalog::restore::BUCKET;
use crate::rke2::{Settings, key, paths};
use crate::spec::Spec;
use crate::util::root::Root;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Snapshot {
    pub name: String,
    /// `None` for one in the bucket.
    pub path: Option<PathBuf>,
    pub size: u64,
    pub taken: SystemTime,
}

pub struct Snapshots {
    pub folder: PathBuf,
    bucket: Option<Result<Bucket, Finding>>,
}

impl Snapshot {
    /// RKE2 ends a name with the time, which a copy keeps.
    fn new(name: String, path: Option<PathBuf>, size: u64, modified: Option<SystemTime>) -> Self {
        let suffix = name.trim_end_matches(".zip").rsplit_once('-').map(|(_, suffix)| suffix);
        let seconds = suffix.filter(|suffix| suffix.len() == 10).and_then(|suffix| suffix.parse().ok());
        let named = seconds.map(|seconds| SystemTime::UNIX_EPOCH + Duration::from_secs(seconds));
        Self { taken: named.or(modified).unwrap_or(SystemTime::UNIX_EPOCH), name, path, size }
    }

    /// `None` if there is no such file.
    pub fn at(root: &Root, path: &Path) -> anyhow::Result<Option<Self>> {
        let file =
            root.look(path, std::fs::metadata).with_context(|| format!("cannot read {}", path.display()))?;
        let name = path.file_name().unwrap_or_default().to_string_lossy().into_owned();
        let file = file.filter(std::fs::Metadata::is_file);
        Ok(file.map(|file| Self::new(name, Some(path.into()), file.len(), file.modified().ok())))
    }

    pub fn age(&self) -> Duration {
        self.taken.elapsed().unwrap_or_default()
    }

    /// To the minute, or to the hour once it is days old.
    pub fn age_in_words(&self) -> String {
        match self.age().as_secs() / 60 {
            minutes @ ..60 => format!("{minutes}m"),
            minutes @ ..2880 => format!("{}h {}m", minutes / 60, minutes % 60),
            minutes => format!("{}d {}h", minutes / 1440, minutes % 1440 / 60),
        }
    }
}

impl Snapshots {
    pub fn of(root: &Root, spec: &Spec, settings: &Settings) -> Self {
        let folder = settings.text(key!("etcd-snapshot-dir")).map(PathBuf::from);
        Self {
            folder: folder.unwrap_or_else(|| settings.data_dir().join(paths::SNAPSHOTS)),
            bucket: Bucket::of(root, spec, settings)
                .map(|it| it.map_err(|error| unlisted("the bucket", &error))),
        }
    }

    pub fn bucket(&self) -> Option<&Bucket> {
        self.bucket.as_ref()?.as_ref().ok()
    }

    /// The newest first; of two copies, the one on this disk. The finding says that the bucket's are missing.
    pub async fn list(&self, root: &Root) -> anyhow::Result<(Vec<Snapshot>, Option<Finding>)> {
        let paths =
            root.list(&self.folder).with_context(|| format!("cannot list {}", self.folder.display()))?;
        let on_disk = paths.iter().filter_map(|path| Snapshot::at(root, path).transpose());
        let on_disk = on_disk.collect::<anyhow::Result<Vec<_>>>()?;
        Ok(match self.in_bucket().await {
            Ok(in_bucket) => (newest_first([on_disk, in_bucket].concat()), None),
            Err(finding) => (newest_first(on_disk), Some(finding)),
        })
    }

    /// The newest first.
    pub async fn in_bucket(&self) -> Result<Vec<Snapshot>, Finding> {
        let Some(bucket) = &self.bucket else { return Ok(Vec::new()) };
        let bucket = bucket.as_ref().map_err(Clone::clone)?;
        let objects = bucket.list().await.map_err(|error| unlisted(&bucket.location(), &error))?;
        Ok(newest_first(
            objects.into_iter().map(|it| Snapshot::new(it.name, None, it.size, it.modified)).collect(),
        ))
    }
}

/// etcd writes a snapshot as `.part`, and RKE2 keeps its notes under a name with a dot in front.
fn newest_first(mut snapshots: Vec<Snapshot>) -> Vec<Snapshot> {
    snapshots.retain(|it| it.size > 0 && !it.name.starts_with('.') && !it.name.ends_with(".part"));
    snapshots.sort_by_key(|snapshot| Reverse(snapshot.taken));
    snapshots
}

pub fn unlisted(what: &str, error: &anyhow::Error) -> Finding {
    BUCKET.found(
        format!("cannot list {what}: {error:#}"),
        "check the `rke2.etcd-s3-*` settings, and the way to the S3 server",
    )
}
