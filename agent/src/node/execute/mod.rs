//! Carrying out a plan. Nothing is replaced until all of it is on disk.

pub mod actions;
mod admission;
mod backups;
mod credentials;
mod kept;
pub mod restart;
mod tools;

pub use admission::FirstStart;
pub use backups::Retries;
pub use credentials::CredentialTries;

use std::io;
use std::path::{Path, PathBuf};

use crate::finding::Finding;
use crate::node::observe::Observation;
use crate::node::plan::{Edit, Plan};
use crate::state::{Files, Generation, Revision, STATE_FILE, State, TEMPLATE_FILE, TemplateRecord, notes};
use crate::state::{MACHINE_FILE, monotonic_now, spec_folder, spec_path};
use crate::util::batch::Batch;
use crate::util::lock::Lock;
use crate::util::root::Root;
use kept::CopyLocation;
use tokio::time::Instant;

const PRIVATE: u32 = 0o600;
const MAX_REVISIONS: usize = 100;

/// What is left over from an effect.
#[derive(Default)]
pub struct FollowUp {
    pub findings: Vec<Finding>,
    /// When to look again, if nothing would announce the moment.
    pub again: Option<Instant>,
    /// The gate has just let the node through.
    pub is_admitted: bool,
}

impl FollowUp {
    pub fn again_by(&mut self, moment: Instant) {
        self.again = Some(self.again.map_or(moment, |again| again.min(moment)));
    }
}

/// Returns where the bytes that others wrote are kept, with the path that each came from.
pub fn commit(
    root: &Root,
    _lock: &Lock,
    observed: &Observation,
    plan: &Plan,
) -> anyhow::Result<Vec<(PathBuf, PathBuf)>> {
    let is_full = |error: &anyhow::Error| {
        error.downcast_ref().is_some_and(|it: &io::Error| it.kind() == io::ErrorKind::StorageFull)
    };
    match write(root, observed, plan, CopyLocation::StateFolder) {
        // A mere repair needs no room in the state folder but for the copies.
        Err(error) if is_full(&error) && observed.state() == Some(&plan.state) => {
            write(root, observed, plan, CopyLocation::Beside)
        }
        written => written,
    }
}

fn write(
    root: &Root,
    observed: &Observation,
    plan: &Plan,
    place: CopyLocation,
) -> anyhow::Result<Vec<(PathBuf, PathBuf)>> {
    let previous = observed.state();
    let mut batch = crate::state::batch(root);
    let kept = kept::stage(root, &mut batch, observed, &plan.changes, place)?;
    // Comparing the bytes also mends a copy that was damaged.
    let mut store = |path: &Path, bytes: Vec<u8>| {
        let is_stored = root.read(path).is_ok_and(|stored| stored.as_ref() == Some(&bytes));
        if is_stored { Ok(false) } else { batch.write(path, &bytes, PRIVATE).map(|()| true) }
    };
    if let Some(generation) = plan.generation() {
        store(&generation.path(), serde_json::to_vec(&Files(plan.files.own().cloned().collect()))?)?;
    }
    if let Some(spec) = observed.draft.stored().filter(|spec| Some(&spec.id) == plan.state.accepted.as_ref())
        && store(&spec_path(&spec.id), spec.bytes())?
    {
        sync_spec(root, observed);
    }
    store(Path::new(MACHINE_FILE), serde_json::to_vec(&plan.state.machine)?)?;
    batch.barrier();

    // The record comes first, so that a run which is cut short still knows every file as ours.
    let mut interim = plan.state.clone();
    let removals: Vec<_> = plan.changes.iter().filter(|change| change.edit == Edit::Remove).collect();
    interim.files.owned.extend(removals.iter().map(|change| (change.path.clone(), change.kind)));
    if previous != Some(&interim) {
        stage_state(&mut batch, &interim)?;
        batch.barrier();
    }
    for change in &plan.changes {
        if let Some(file) = plan.files.get(&change.path) {
            batch.write(&file.path, file.text.as_bytes(), change.mode)?;
        }
    }
    batch.barrier();
    removals.iter().for_each(|change| batch.remove(&change.path));
    if previous != Some(&plan.state) {
        let specs = plan.state.retained().map(|generation| &generation.spec).chain([&plan.state.accepted]);
        let mut retained: Vec<_> = specs.flatten().map(|id| spec_path(id)).collect();
        retained.extend(plan.state.retained().map(Generation::path));
        let stored = [root.list(Generation::folder())?, root.list(spec_folder())?].concat();
        let unused = stored.iter().filter(|path| !retained.contains(path) && !Batch::is_temporary(path));
        unused.for_each(|path| batch.remove(path));
    }
    note_revision(root, observed, plan)?;
    batch.commit()?;
    note_unreported(root, observed, plan)?;
    if interim != plan.state {
        save_state(root, &plan.state)?;
    }
    Ok(kept)
}

/// cloud-init writes the spec once and does not sync it, so a power cut could leave it empty permanently.
fn sync_spec(root: &Root, observed: &Observation) {
    if !root.is_live() {
        return;
    }
    for path in &observed.draft.files {
        // One on a read-only medium cannot be synced, and need not be.
        let _ = std::fs::File::open(path).and_then(|file| file.sync_all());
    }
}

/// For what is learnt outside a pass, such as that RKE2 is ready.
pub async fn update_state(root: &Root, update: impl FnOnce(&mut State)) -> anyhow::Result<()> {
    let _lock = crate::state::locks::writer(root).await?;
    let Some(before) = State::load(root)? else { return Ok(()) };
    let mut after = before.clone();
    update(&mut after);
    if after == before { Ok(()) } else { save_state(root, &after) }
}

pub fn save_template(root: &Root, _lock: &Lock, template: &TemplateRecord) -> anyhow::Result<()> {
    let mut batch = crate::state::batch(root);
    batch.write(Path::new(TEMPLATE_FILE), &serde_json::to_vec_pretty(template)?, PRIVATE)?;
    batch.commit()
}

fn save_state(root: &Root, state: &State) -> anyhow::Result<()> {
    let mut batch = crate::state::batch(root);
    stage_state(&mut batch, state)?;
    batch.commit()
}

fn stage_state(batch: &mut Batch, state: &State) -> anyhow::Result<()> {
    let state = State { format: crate::state::FORMAT, ..state.clone() };
    batch.write(Path::new(STATE_FILE), (serde_json::to_string_pretty(&state)? + "\n").as_bytes(), PRIVATE)
}

/// By these, anyone can later tell what a running RKE2 read when it started.
fn note_revision(root: &Root, observed: &Observation, plan: &Plan) -> anyhow::Result<()> {
    let before =
        observed.state().and_then(|state| state.files.current()).map(|generation| &generation.startup);
    if plan.handover.is_unchanged || before == plan.generation().map(|generation| &generation.startup) {
        return Ok(());
    }
    let mut revisions = notes::REVISIONS.get(root).unwrap_or_default();
    // The oldest are those that a long-running RKE2 needs.
    revisions.truncate(MAX_REVISIONS - 1);
    revisions.push(Revision { at: monotonic_now(), replaced: before.cloned().unwrap_or_default() });
    notes::REVISIONS.set(root, Some(&revisions))
}

/// The daemon is often quicker than the `apply` that follows an edit, which must still tell of the change.
fn note_unreported(root: &Root, observed: &Observation, plan: &Plan) -> anyhow::Result<()> {
    if plan.changes.is_empty() || observed.state().is_some_and(|state| state.accepted == plan.state.accepted)
    {
        return Ok(());
    }
    let mut paths = notes::UNREPORTED.get(root).unwrap_or_default();
    paths.extend(plan.changes.iter().map(|change| change.path.clone()));
    notes::UNREPORTED.set(root, Some(&paths))
}
