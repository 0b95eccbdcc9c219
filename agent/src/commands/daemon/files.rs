//! Waking when a path that matters changes, whether or not it or its folder exists yet.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::time::Duration;

use futures_util::StreamExt;
use inotify::{EventMask, EventOwned, EventStream, Inotify, WatchDescriptor, WatchMask};

use crate::util::batch::Batch;
use crate::util::root::Root;

/// An editor saves in several steps, and the file may be missing between them.
const QUIET: Duration = Duration::from_millis(15);
/// A file of ours is put back whatever it holds, so its repair waits only for a program that is in mid-step.
const QUIET_BEFORE_REPAIR: Duration = Duration::from_millis(2);
const LONGEST_SETTLING: Duration = Duration::from_millis(200);

pub enum Interest {
    File(PathBuf),
    /// A file that we write.
    OwnFile(PathBuf),
    /// Every entry of it.
    Folder(PathBuf),
    /// Every entry of a folder that holds files of ours, and no part of the spec.
    OwnFolder(PathBuf),
}

#[derive(Clone, Default, PartialEq)]
struct Filter {
    folder: PathBuf,
    names: HashSet<OsString>,
    /// Those of `names` that we write.
    own: HashSet<OsString>,
    takes_all: bool,
    is_own: bool,
}

#[derive(Default)]
pub struct Watcher {
    /// `None` while the host has no inotify instance to spare, which is common on nodes.
    events: Option<EventStream<Vec<u8>>>,
    filters: HashMap<WatchDescriptor, Filter>,
}

impl Watcher {
    /// True if it now watches something new, whose changes until now it has missed.
    pub fn watch(&mut self, root: &Root, interests: Vec<Interest>) -> anyhow::Result<bool> {
        let events = match &mut self.events {
            Some(events) => events,
            none => none.insert(Inotify::init()?.into_event_stream(vec![0; 4096])?),
        };
        let mut filters: HashMap<WatchDescriptor, Filter> = HashMap::new();
        for (folder, filter) in by_folder(root, interests) {
            // Folders further up matter only if they move, and the likes of /var/lib are too busy to hear in full.
            let entries = WatchMask::CLOSE_WRITE
                | WatchMask::MOVE
                | WatchMask::CREATE
                | WatchMask::DELETE
                | WatchMask::ATTRIB;
            let has_entries = filter.takes_all || !filter.names.is_empty();
            let mask = WatchMask::MOVE_SELF | if has_entries { entries } else { WatchMask::empty() };
            filters.insert(events.watches().add(&folder, mask)?, Filter { folder, ..filter });
        }
        let is_covered = |(watch, filter): (&WatchDescriptor, &Filter)| {
            self.filters
                .get(watch)
                .is_some_and(|old| old.takes_all || (!filter.takes_all && filter.names.is_subset(&old.names)))
        };
        let has_grown = !filters.iter().all(is_covered);
        for (watch, _) in std::mem::replace(&mut self.filters, filters) {
            if !self.filters.contains_key(&watch) {
                // It is gone already if its folder is.
                let _ = events.watches().remove(watch);
            }
        }
        Ok(has_grown)
    }

    /// Returns once something has changed, with how long to let it settle. It loses nothing if it is cancelled.
    pub async fn changed(&mut self) -> Duration {
        loop {
            let Some(events) = &mut self.events else { return std::future::pending().await };
            let Some(Ok(event)) = events.next().await else { return QUIET };
            if let Some(quiet) = self.quiet_after(&event) {
                return quiet;
            }
        }
    }

    /// Lets a burst of changes end.
    pub async fn settle(&mut self, mut quiet: Duration) {
        let burst = async {
            while let Ok(next) = tokio::time::timeout(quiet, self.changed()).await {
                quiet = quiet.max(next);
            }
        };
        let _ = tokio::time::timeout(LONGEST_SETTLING, burst).await;
    }

    /// `None` if the event does not matter.
    fn quiet_after(&self, event: &EventOwned) -> Option<Duration> {
        let Some(filter) = self.filters.get(&event.wd) else {
            return event.mask.contains(EventMask::Q_OVERFLOW).then_some(QUIET);
        };
        let Some(name) = &event.name else { return Some(QUIET) };
        // A new file is still being written, and will be closed. A link or a folder will not.
        let is_half_written = || {
            event.mask.contains(EventMask::CREATE)
                && filter.folder.join(name).symlink_metadata().is_ok_and(|entry| entry.is_file())
        };
        let matters = (filter.takes_all || filter.names.contains(name))
            && !Batch::is_temporary(Path::new(name))
            && !is_half_written();
        // Moving the old file aside is an editor's first step.
        let is_repair = if filter.own.contains(name) {
            !event.mask.contains(EventMask::MOVED_FROM)
        } else {
            filter.is_own
        };
        matters.then_some(if is_repair { QUIET_BEFORE_REPAIR } else { QUIET })
    }
}

/// For each path, the deepest folder that exists, with the entry that leads on from it, and all above that.
fn by_folder(root: &Root, interests: Vec<Interest>) -> BTreeMap<PathBuf, Filter> {
    let mut filters = BTreeMap::<PathBuf, Filter>::new();
    let mut resolved = HashMap::new();
    let mut add = |folder: &Path, name: Option<&OsStr>, is_own: bool| {
        let folder = resolved.entry(folder.to_owned()).or_insert_with(|| folder.canonicalize().ok());
        let Some(folder) = folder.clone() else { return };
        for above in folder.ancestors() {
            filters.entry(above.into()).or_default();
        }
        let filter = filters.entry(folder).or_default();
        filter.takes_all |= name.is_none();
        filter.names.extend(name.map(Into::into));
        if is_own {
            filter.is_own |= name.is_none();
            filter.own.extend(name.map(Into::into));
        }
    };
    for interest in interests {
        let (Interest::File(path)
        | Interest::OwnFile(path)
        | Interest::Folder(path)
        | Interest::OwnFolder(path)) = &interest;
        let is_own = matches!(interest, Interest::OwnFile(_) | Interest::OwnFolder(_));
        let path = root.join(path);
        if matches!(interest, Interest::Folder(_) | Interest::OwnFolder(_)) && path.is_dir() {
            add(&path, None, is_own);
            continue;
        }
        // Both ends of a link can change.
        let target = path.is_symlink().then(|| path.canonicalize().ok()).flatten();
        for path in [Some(path), target].iter().flatten() {
            if let Some(entry) = path.ancestors().find(|entry| entry.parent().is_some_and(Path::is_dir)) {
                add(entry.parent().unwrap_or(entry), entry.file_name(), is_own);
            }
        }
    }
    filters
}
