//! The file system as the node sees it: `/`, or the folder given with `--root`.

use std::fs::{self, File};
use std::io::{self, Read};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use anyhow::Context;
use nix::sys::statvfs::statvfs;

#[derive(Clone, Debug)]
pub struct Root(PathBuf);

/// A file system's bytes, as measured at `folder`.
pub struct Space<'a> {
    pub folder: &'a Path,
    pub free: u64,
    pub total: u64,
}

impl Root {
    pub fn new(folder: Option<PathBuf>) -> Self {
        Self(folder.unwrap_or_else(|| "/".into()))
    }

    /// Whether this is the running system, whose units, accounts and network we may use.
    pub fn is_live(&self) -> bool {
        self.0 == Path::new("/")
    }

    /// Where the node's absolute `path` really is.
    pub fn join(&self, path: impl AsRef<Path>) -> PathBuf {
        let path = path.as_ref();
        self.0.join(path.strip_prefix("/").unwrap_or(path))
    }

    /// False only if the path is surely absent. Using one that cannot be looked at then gives the real error.
    pub fn exists(&self, path: impl AsRef<Path>) -> bool {
        !matches!(self.look(path, fs::metadata), Ok(None))
    }

    /// Calls `look` with where `path` really is. `None` means that there is no such path.
    pub fn look<T>(
        &self,
        path: impl AsRef<Path>,
        look: impl FnOnce(PathBuf) -> io::Result<T>,
    ) -> io::Result<Option<T>> {
        match look(self.join(path)) {
            Err(error) if error.kind() == io::ErrorKind::NotADirectory => Ok(None),
            other => absent_as_none(other),
        }
    }

    /// A file's bytes. A pipe or device is refused, because reading one could block for ever.
    pub fn read(&self, path: impl AsRef<Path>) -> io::Result<Option<Vec<u8>>> {
        self.look(path, |path| {
            // A link to /dev/null is how systemd's config files are masked.
            if fs::metadata(&path)?.is_file() || path.canonicalize()? == Path::new("/dev/null") {
                fs::read(path)
            } else {
                Err(io::Error::other("it is not a regular file"))
            }
        })
    }

    /// A small system file's trimmed text.
    pub fn text(&self, path: impl AsRef<Path>) -> io::Result<Option<String>> {
        Ok(self.read(path)?.map(|bytes| String::from_utf8_lossy(&bytes).trim().to_owned()))
    }

    /// A folder's entries as node paths, in name order. An absent folder has none.
    pub fn list(&self, folder: impl AsRef<Path>) -> io::Result<Vec<PathBuf>> {
        let folder = folder.as_ref();
        let entries = self.look(folder, fs::read_dir)?.into_iter().flatten();
        let mut paths =
            entries.map(|entry| Ok(folder.join(entry?.file_name()))).collect::<io::Result<Vec<_>>>()?;
        paths.sort();
        Ok(paths)
    }

    /// Of the file system that holds `path`, or would. sysinfo would measure every mount, and so hang on one
    /// pod's dead network volume.
    pub fn space<'a>(&self, path: &'a Path) -> anyhow::Result<Space<'a>> {
        let folder = path.ancestors().find(|path| self.exists(path)).unwrap_or(path);
        let system =
            statvfs(&self.join(folder)).with_context(|| format!("cannot measure {}", folder.display()))?;
        let bytes = |blocks: u64| blocks.saturating_mul(system.fragment_size());
        Ok(Space { folder, free: bytes(system.blocks_available()), total: bytes(system.blocks()) })
    }
}

pub fn absent_as_none<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        other => other.map(Some),
    }
}

/// Reads UTF-8 text, and gives up as soon as it passes `limit` bytes.
pub fn read_limited(source: impl Read, limit: usize) -> io::Result<String> {
    let mut bytes = Vec::new();
    source.take(limit as u64 + 1).read_to_end(&mut bytes)?;
    if bytes.len() > limit {
        let size =
            if limit >> 20 > 0 { format!("{} MiB", limit >> 20) } else { format!("{} KiB", limit >> 10) };
        return Err(io::Error::other(format!("it is over the limit of {size}")));
    }
    String::from_utf8(bytes).map_err(|_| io::Error::other("it is not UTF-8 text; save it as UTF-8"))
}

/// `read_limited` for a path. A pipe or device is refused, because opening one could block for ever.
pub fn read_file_limited(path: &Path, limit: usize) -> io::Result<String> {
    if !fs::metadata(path)?.is_file() {
        return Err(io::Error::other("it is not a regular file"));
    }
    read_limited(File::open(path)?, limit)
}

/// When the inode last changed. A copy or a package can keep a file's modification time, but not this one.
pub fn change_time(file: &fs::Metadata) -> Option<SystemTime> {
    SystemTime::UNIX_EPOCH
        .checked_add(Duration::new(file.ctime().try_into().ok()?, file.ctime_nsec().try_into().ok()?))
}
