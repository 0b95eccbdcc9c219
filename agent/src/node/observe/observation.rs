//! All that one pass reads from the disk: the spec, the host and our own record.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;
use std::time::{Duration, SystemTime};

use super::{Facts, History, Rke2State, Setup};
use crate::rke2::Installed;
use crate::rke2::paths::DEFAULT_DATA_DIR;
use crate::spec::{Draft, Inputs};
use crate::state::restore::RestoreRecord;
use crate::state::{Boot, Machine, PAUSE_FILE, Salt, State, TemplateRecord};
use crate::util::reader::Reader;
use crate::util::root::{Root, change_time};

pub struct Observation {
    pub draft: Draft,
    /// How long ago the spec last changed, if this process was running by then.
    pub spec_age: Option<Duration>,
    pub facts: Facts,
    pub stored: Result<Option<State>, UnusableState>,
    pub history: History,
    /// The state's own, or a new one.
    pub salt: Salt,
    pub boot: Boot,
    pub template: TemplateRecord,
    pub paused: bool,
    /// Or why its record cannot be read.
    pub restore: Option<Result<RestoreRecord, String>>,
    /// Where RKE2's state was looked for.
    pub data_dir: PathBuf,
    /// Read only for an adoption.
    pub setup: Option<Setup>,
}

pub struct UnusableState {
    pub cause: String,
    /// It may be whole, and only this user cannot read it.
    pub is_denied: bool,
    pub machine: Option<Machine>,
}

impl Observation {
    /// `configs` are the paths given with `--config`.
    pub async fn take(root: &Root, configs: &[PathBuf]) -> Self {
        Self::with_rke2(root, configs, Self::find_rke2(root).await)
    }

    /// The one part that can be slow, and so is done before the writer's lock is taken.
    pub async fn find_rke2(root: &Root) -> Option<Installed> {
        let known = State::load(root).ok().flatten().and_then(|state| state.rke2);
        Installed::find(root, known.or_else(|| TemplateRecord::read(root).rke2).as_ref()).await
    }

    pub fn with_rke2(root: &Root, configs: &[PathBuf], rke2: Option<Installed>) -> Self {
        Self::of_draft(root, Draft::new(&Inputs::read(root, configs)), rke2)
    }

    pub fn of_draft(root: &Root, draft: Draft, rke2: Option<Installed>) -> Self {
        let stored = State::load(root).map_err(|error| UnusableState {
            cause: format!("{error:#}"),
            is_denied: error
                .downcast_ref()
                .is_some_and(|it: &io::Error| it.kind() == io::ErrorKind::PermissionDenied),
            machine: Machine::recover(root),
        });
        let state = stored.iter().flatten().next();
        let boot = Boot::read(root);
        let wanted = draft.spec().map(|spec| spec.rke2.data_dir());
        let recorded = state.map(|state| state.pins.data_dir.as_path());
        let in_use = |folder: &&Path| {
            wanted.is_none_or(|wanted| wanted == *folder)
                || boot.started
                || Reader::strict(root, |host| Rke2State::read(host, folder).any()).unwrap_or(true)
        };
        let data_dir = recorded.filter(in_use).or(wanted).unwrap_or(Path::new(DEFAULT_DATA_DIR)).to_owned();
        let facts = Facts::gather(root, &data_dir, rke2, draft.spec());
        Self {
            history: state.map(|state| History::read(root, state, draft.stored())).unwrap_or_default(),
            salt: state.map_or_else(Salt::random, |state| state.salt.clone()),
            spec_age: age_of_change(root, &draft.files),
            draft,
            facts,
            stored,
            boot,
            template: TemplateRecord::read(root),
            paused: root.exists(PAUSE_FILE),
            restore: RestoreRecord::load(root).map_err(|error| format!("{error:#}")).transpose(),
            data_dir,
            setup: None,
        }
    }

    pub fn state(&self) -> Option<&State> {
        self.stored.as_ref().ok()?.as_ref()
    }
}

/// Files that were there at the first pass came together, from cloud-init or the template.
fn age_of_change(root: &Root, files: &[PathBuf]) -> Option<Duration> {
    static FIRST_PASS: LazyLock<SystemTime> = LazyLock::new(SystemTime::now);
    let first_pass = *FIRST_PASS;
    let changed = |path| change_time(&root.join(path).metadata().ok()?);
    files.iter().filter_map(changed).filter(|at| *at > first_pass).max()?.elapsed().ok()
}
