//! Carrying out a plan. Nothing is replaced until all of it is on disk.

pub mod actions;
mod batch;
mod kept;
mod lock;

use std::path::{Path, PathBuf};

pub use batch::Batch;
pub use lock::Lock;
use nix::time::{ClockId, clock_gettime};

use crate::facts::Survey;
use crate::plan::{Edit, Plan};
use crate::render::Files;
use crate::state::{Generation, ORIGIN_FILE, Origin, Revision, STATE_FILE, State, notes};
use crate::support::root::Root;

const PRIVATE: u32 = 0o600;
const MAX_REVISIONS: usize = 100;

/// Returns where the bytes that others wrote are kept, with the path that each came from.
pub fn commit(
    root: &Root,
    _lock: &Lock,
    survey: &Survey,
    plan: &Plan,
) -> anyhow::Result<Vec<(PathBuf, PathBuf)>> {
    let previous = survey.state();
    let mut batch = Batch::new(root);
    let kept = kept::stage(root, &mut batch, survey, &plan.changes)?;
    if let Some(generation) = plan.generation().filter(|generation| !root.exists(generation.path())) {
        sync_spec(root, survey);
        let own = Files(plan.files.own().cloned().collect());
        batch.write(&generation.path(), &serde_json::to_vec(&own)?, PRIVATE)?;
    }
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
    if previous.map(|state| &state.files) != Some(&plan.state.files) {
        let is_retained =
            |path: &PathBuf| plan.state.files.retained().any(|generation| generation.path() == *path);
        root.list(Generation::folder())
            .iter()
            .filter(|path| !is_retained(path) && !Batch::is_temporary(path))
            .for_each(|path| batch.remove(path));
    }
    note_revision(root, survey, plan)?;
    batch.commit()?;
    if interim != plan.state {
        save_state(root, &plan.state)?;
    }
    Ok(kept)
}

/// cloud-init writes the spec once and does not sync it, so a power cut could leave it empty for good.
fn sync_spec(root: &Root, survey: &Survey) {
    for path in survey.draft.files.iter().filter(|_| root.is_live()) {
        // One on a read-only medium cannot be synced, and need not be.
        let _ = std::fs::File::open(path).and_then(|file| file.sync_all());
    }
}

/// For what is learnt outside a pass, such as that RKE2 is ready.
pub async fn update_state(root: &Root, update: impl FnOnce(&mut State)) -> anyhow::Result<()> {
    let _lock = Lock::writer(root).await?;
    let Some(before) = State::load(root)? else { return Ok(()) };
    let mut after = before.clone();
    update(&mut after);
    if after == before { Ok(()) } else { save_state(root, &after) }
}

pub fn save_origin(root: &Root, _lock: &Lock, origin: &Origin) -> anyhow::Result<()> {
    let mut batch = Batch::new(root);
    batch.write(Path::new(ORIGIN_FILE), &serde_json::to_vec_pretty(origin)?, PRIVATE)?;
    batch.commit()
}

fn save_state(root: &Root, state: &State) -> anyhow::Result<()> {
    let mut batch = Batch::new(root);
    stage_state(&mut batch, state)?;
    batch.commit()
}

fn stage_state(batch: &mut Batch, state: &State) -> anyhow::Result<()> {
    batch.write(Path::new(STATE_FILE), (serde_json::to_string_pretty(state)? + "\n").as_bytes(), PRIVATE)
}

/// By these, anyone can later tell what a running RKE2 read when it started.
fn note_revision(root: &Root, survey: &Survey, plan: &Plan) -> anyhow::Result<()> {
    let before = survey.state().and_then(|state| state.files.current()).map(|generation| &generation.startup);
    if before == plan.generation().map(|generation| &generation.startup) {
        return Ok(());
    }
    let at = std::time::Duration::from(clock_gettime(ClockId::CLOCK_MONOTONIC)?).as_micros().try_into()?;
    let mut revisions = notes::REVISIONS.get(root).unwrap_or_default();
    // The oldest are those that a long-running RKE2 needs.
    revisions.truncate(MAX_REVISIONS - 1);
    revisions.push(Revision { at, replaced: before.cloned().unwrap_or_default() });
    notes::REVISIONS.set(root, Some(&revisions))
}
