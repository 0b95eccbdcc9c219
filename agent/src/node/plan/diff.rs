//! A change as a person reads it.

use std::path::PathBuf;

use serde::Serialize;

use super::mask::masked;
use super::{Change, Edit, Plan};
use crate::rke2::paths::ADOPTED_DROP_IN;
use crate::spec::{Draft, Object};
use crate::util::diff::unified;

#[derive(Serialize)]
#[serde(rename_all = "kebab-case")]
pub struct Description {
    pub path: PathBuf,
    pub edit: Edit,
    pub mode: String,
    /// Empty where only secrets, comments or the mode change.
    pub diff: String,
    /// Deleting a manifest deletes none of its objects.
    pub stays_in_cluster: Vec<String>,
    /// RKE2 deletes the objects that leave a manifest which is still there.
    pub leaves_cluster: Vec<String>,
}

pub fn describe(plan: &Plan, change: &Change, draft: &Draft) -> Description {
    let after = if change.edit == Edit::Protect {
        None
    } else {
        plan.files.get(&change.path).map(|file| file.text.as_str())
    };
    let shown =
        |bytes: Option<&[u8]>| bytes.map(|bytes| masked(bytes, change.kind, draft)).unwrap_or_default();
    // What an adoption moves is somebody else's, with secrets that we cannot know.
    let is_moved = change.path == *ADOPTED_DROP_IN
        || plan.handover.replaced.iter().any(|(path, _)| *path == change.path);
    let (old, new) = if is_moved {
        Default::default()
    } else {
        (shown(change.before.as_deref()), shown(after.map(str::as_bytes)))
    };
    let diff = unified(&old, &new);

    let before =
        if change.kind.is_manifest() { change.before.as_deref().map(String::from_utf8_lossy) } else { None };
    let dropped: Vec<_> = before.map_or_else(Vec::new, |before| {
        let ours = plan.files.0.iter().filter(|file| file.kind.is_manifest()).map(|file| &*file.text);
        let successors = if is_moved { ours.collect() } else { Vec::from_iter(after) };
        Object::dropped(&before, successors).iter().map(Object::to_string).collect()
    });
    let (stays_in_cluster, leaves_cluster) =
        if change.edit == Edit::Remove { (dropped, Vec::new()) } else { (Vec::new(), dropped) };
    Description {
        path: change.path.clone(),
        edit: change.edit,
        mode: format!("{:04o}", change.mode),
        diff,
        stays_in_cluster,
        leaves_cluster,
    }
}

impl std::fmt::Display for Description {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let (path, mode) = (self.path.display(), &self.mode);
        match self.edit {
            Edit::Create => writeln!(out, "create {path} ({mode})")?,
            Edit::Replace if self.diff.is_empty() => {
                writeln!(out, "replace {path}: only what is not shown differs, such as a secret")?
            }
            Edit::Replace => writeln!(out, "replace {path}")?,
            Edit::Protect => writeln!(out, "reset {path} to root and {mode}")?,
            Edit::Remove => writeln!(out, "remove {path}")?,
        }
        out.write_str(&self.diff)?;
        for object in &self.stays_in_cluster {
            writeln!(out, "note: {object} stays in the cluster until you delete it with kubectl")?;
        }
        for object in &self.leaves_cluster {
            writeln!(out, "note: RKE2 will delete {object} from the cluster")?;
        }
        Ok(())
    }
}
